"""The real data sets that ship with rparity."""

import csv
import json
from importlib.resources import files
from typing import Any

import pandas as pd

from pyimpl.core.errors import InputError, suggestion


def list_datasets() -> pd.DataFrame:
    """Each data set's description, R package, credit and licence."""
    return pd.DataFrame.from_dict(_index(), orient="index")[["description", "package", "credit", "licence"]]


def load_dataset(name: str) -> pd.DataFrame:
    """A data set as R has it: the same doubles, and factors as categoricals in R's level order.

    >>> load_dataset("pbc").sex.cat.categories.tolist()
    ['m', 'f']
    """
    index = _index()
    if name not in index:
        raise InputError(f"There is no data set named {name!r}. {suggestion(name, index)}")
    header, *rows = csv.reader(files("rparity_fixtures").joinpath(f"{name}.csv").read_text("utf-8").splitlines())
    cells = dict(zip(header, zip(*rows, strict=True), strict=True))
    return pd.DataFrame({column: _typed(cells[column], kind) for column, kind in index[name]["columns"].items()})


def _index() -> dict[str, Any]:
    return dict(json.loads(files("rparity_fixtures").joinpath("index.json").read_text("utf-8")))


def _typed(cells: tuple[str, ...], kind: dict[str, Any]) -> Any:
    if "levels" in kind:
        return pd.Categorical([cell or None for cell in cells], kind["levels"], ordered=kind["type"] == "ordered")
    if kind["type"] == "logical":
        return [cell == "True" for cell in cells]
    if kind["type"] == "integer" and all(cells):
        return [int(cell) for cell in cells]
    return [float(cell or "nan") for cell in cells]
