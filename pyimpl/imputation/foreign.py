"""Data sets that were imputed elsewhere: a list of tables, mice's long table, or its saved `mids` object."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, listing, suggestion
from pyimpl.imputation.specification import check_table
from pyimpl.io.r_format import RObject, attribute, damage_refused, read_r_object
from pyimpl.io.r_frames import as_table


def from_long(table: pd.DataFrame) -> tuple[list[pd.DataFrame], pd.DataFrame | None]:
    """The completed data sets, and the incomplete one if it is there, as imputation 0."""
    check_table(table)
    if ".imp" not in table.columns:
        raise InputError(
            "A single table must have the column .imp, as from complete(imp, 'long'). Or pass a list of tables.",
            "datasets",
        )
    number = pd.to_numeric(table[".imp"].astype(object), errors="coerce").to_numpy(float)
    if np.isnan(number).any():
        raise InputError(".imp must be the number of the imputation in every row.", "datasets")
    parts = {own: table[number == own].drop(columns=".imp") for own in np.unique(number).tolist()}
    if ".id" in table.columns:
        parts = {own: part.set_index(".id").rename_axis(None) for own, part in parts.items()}
        first = next(iter(parts.values())).index
        if first.is_unique and all(part.index.sort_values().equals(first.sort_values()) for part in parts.values()):
            parts = {own: part.loc[first] for own, part in parts.items()}
    else:
        parts = {own: part.reset_index(drop=True) for own, part in parts.items()}
    return [part for own, part in parts.items() if own != 0], parts.get(0)


def from_file(path: Path, name: str | None) -> tuple[list[pd.DataFrame], pd.DataFrame, dict[str, Any]]:
    """The completed data sets of a `mids`, the incomplete one, and each column's method."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.", "datasets")
    try:
        with damage_refused():
            mids = _members(_chosen(read_r_object(path), name))
            data, left_out = as_table(mids["data"])
            if left_out:
                raise InputError(f"Its columns {listing(left_out)} cannot be read. Save complete(imp, 'long') instead.")
            where = np.reshape(mids["where"]["data"], (-1, len(data))).astype(bool)
            datasets = [data.copy() for _ in range(int(mids["m"]["data"][0]))]
            for (column, imputed), rows in zip(_members(mids["imp"]).items(), where, strict=True):
                if rows.any() and imputed["type"] == "list":
                    for dataset, (_, values) in zip(datasets, as_table(imputed)[0].items(), strict=True):
                        dataset[column] = _filled(data[column], rows, values)
            return datasets, data, dict(zip(attribute(mids["method"], "names"), mids["method"]["data"], strict=True))
    except InputError as error:
        raise InputError(f"Cannot read an imputation from {path.name}. {error}", error.option) from error


def incomplete(datasets: Sequence[pd.DataFrame], data: pd.DataFrame | None) -> pd.DataFrame:
    """The data, once they are seen to be those of all the data sets. Without them, the values that all agree on."""
    first = datasets[0]
    for dataset in [*datasets, *([] if data is None else [data])]:
        check_table(dataset)
        if not (dataset.columns.equals(first.columns) and dataset.index.equals(first.index)):
            raise InputError("The data sets must have the same columns and rows, in the same order.", "datasets")
    given = first if data is None else data
    differs = np.any([_differences(given, dataset) for dataset in datasets], axis=0)
    if data is None:
        return first.mask(differs)
    if len(changed := data.columns[(differs & data.notna().to_numpy()).any(axis=0)]):
        raise InputError(
            f"The data sets do not keep the observed values of {listing(changed)}. Check the order of their rows.",
            "datasets",
        )
    return data.copy()


def _differences(one: pd.DataFrame, other: pd.DataFrame) -> Any:
    first, second = (table.astype(object).where(table.notna(), None).to_numpy() for table in (one, other))
    return first != second


def _members(item: RObject) -> dict[str, RObject]:
    return dict(zip(attribute(item, "names"), item["data"], strict=False)) if item["type"] == "list" else {}


def _chosen(saved: RObject, name: str | None) -> RObject:
    if "mids" in attribute(saved, "class"):
        return saved
    found = {key: item for key, item in _members(saved).items() if "mids" in attribute(item, "class")}
    if not found:
        raise InputError("It holds no result of mice(). For a long table, pass what read_table gives.", "datasets")
    if name is None and len(found) > 1:
        raise InputError(f"It has the imputations {listing(found)}. Choose one with name=.", "name")
    if name is not None and name not in found:
        raise InputError(f"It has no imputation {name!r}. {suggestion(name, found)}", "name")
    return found[name or next(iter(found))]


def _filled(column: pd.Series[Any], rows: Any, values: pd.Series[Any]) -> pd.Series[Any]:
    """mice keeps an imputed level as a factor or as text, and an imputed logical as a number."""
    known = values.notna().to_numpy()
    places, new = np.flatnonzero(rows)[known], values[known].to_numpy()
    if column.dtype.kind == "b":
        new = new.astype(bool)
    filled = column.astype(float) if column.dtype.kind == "i" else column.copy()
    filled.array[places] = new
    return filled
