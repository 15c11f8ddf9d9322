"""The real data sets that ship with rparity."""

import json
from importlib.resources import files
from typing import Any

import pandas as pd

from pyimpl.core.errors import InputError, suggestion


def list_datasets() -> pd.DataFrame:
    """The data sets that `load_dataset` has.

    Returns:
        A row for each, with its description, R package, credit and licence.
    """
    return pd.DataFrame.from_dict(_index(), orient="index")[["description", "package", "credit", "licence"]]


def load_dataset(name: str) -> pd.DataFrame:
    """A data set as R has it.

    Parameters:
        name: One of those that `list_datasets` gives, such as "pbc".

    Returns:
        A new table, with R's doubles, and factors as categoricals in R's level order.

    Examples:
        >>> load_dataset("pbc").sex.cat.categories.tolist()
        ['m', 'f']
    """
    index = _index()
    if name not in index:
        raise InputError(f"There is no data set named {name!r}. {suggestion(name, index)}", "name")
    types = {column: _type(kind) for column, kind in index[name]["columns"].items() if kind["type"] != "integer"}
    with files("rparity_fixtures").joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, dtype=types, na_values=[""], keep_default_na=False, float_precision="round_trip")


def _index() -> dict[str, Any]:
    return dict(json.loads(files("rparity_fixtures").joinpath("index.json").read_text("utf-8")))


def _type(kind: dict[str, Any]) -> Any:
    if "levels" in kind:
        return pd.CategoricalDtype(kind["levels"], ordered=kind["type"] == "ordered")
    return bool if kind["type"] == "logical" else float
