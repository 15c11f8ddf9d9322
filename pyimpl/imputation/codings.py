"""A table's columns as numbers, and back: a factor's levels are counted from 0, and dates in days."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats
from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.functions import Factor, Values, as_column, as_factor, numbers, read_column

ColumnKind = Literal["number", "date", "logical", "factor", "ordered", "text"]
_DATES = ("datetime64", "datetime", "date")
_DURATIONS = ("timedelta64", "timedelta")
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True, eq=False)
class Coding:
    """How one column is read. `levels` are a factor's values or the dates that occur, and `labels` R's for a factor."""

    name: Hashable
    kind: ColumnKind
    levels: pd.Index[Any]
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, column: pd.Series[Any]) -> Coding:
        if _is_date(column):
            return cls(column.name, "date", pd.Index(column.dropna().unique()).sort_values())
        values = read_column(column, str(column.name))
        if not isinstance(values, Factor):
            return cls(column.name, "number", pd.Index([]))
        if isinstance(column.dtype, pd.CategoricalDtype):
            return cls(column.name, values.kind, column.cat.categories, values.levels)
        levels = pd.Index([False, True] if values.kind == "logical" else values.levels)
        return cls(column.name, values.kind, levels, values.levels)

    @property
    def is_factor(self) -> bool:
        return self.kind in ("factor", "ordered", "text")

    def encode(self, column: pd.Series[Any]) -> Floats:
        """With NaN where a value is missing."""
        if column.isna().all():
            return np.full(len(column), np.nan)
        if self.kind != "date":
            return self.numbered(read_column(column, str(self.name)))
        if not _is_date(column):
            raise InputError(f"{self.name} held dates when the imputation was learnt, and does not here.")
        return _days(column)

    def numbered(self, values: Values) -> Floats:
        """What a formula gives, as this column's numbers."""
        if not self.is_factor:
            if isinstance(values, Factor) and values.kind != "logical":
                raise InputError(f"{self.name} must be numbers, but holds {listing(values.present(), 3)}.")
            return np.asarray(numbers(values), dtype=float)
        given = as_factor(values)
        if new := [label for label in given.present() if label not in self.labels]:
            raise InputError(
                f"{self.name} has the unseen level {listing(new)}. The imputation knows {listing(self.labels, 12)}. "
                "Recode those rows, or drop them."
            )
        codes = given.among(self.labels).codes
        return np.where(codes < 0, np.nan, codes)

    def readable(self, values: Floats) -> Any:
        """As a column that a formula can read."""
        if self.kind == "number" or self.kind == "date":
            return values
        return as_column(Factor(np.nan_to_num(values, nan=-1).astype(np.intp), self.labels, self.kind))

    def filled(self, column: pd.Series[Any], rows: Ints, values: Floats) -> Any:
        """A copy of the column's array with these values. It keeps its type if that can hold them."""
        known = ~np.isnan(values)
        rows, values = rows[known], values[known]
        if self.kind == "number":
            return _with_numbers(column, rows, values)
        new = self.levels[np.searchsorted(self._dates, values) if self.kind == "date" else values.astype(np.intp)]
        if isinstance(column.dtype, pd.CategoricalDtype):
            if len(self.levels.difference(column.cat.categories, sort=False)):
                column = column.cat.set_categories(self.levels)
        elif column.dtype.kind == "f":
            if self.levels.dtype.kind in "fiub":
                return _with_numbers(column, rows, new.to_numpy(float))
            column = column.astype(object)
        array = column.array.copy()
        array[rows] = new.array
        return array

    @property
    def terms(self) -> list[str]:
        """R's names for its columns as a predictor."""
        suffixes = self.labels[1:] if self.labels else ("",)
        if self.kind == "ordered":
            suffixes = (".L", ".Q", ".C", *(f"^{power}" for power in range(4, len(self.labels))))[: len(suffixes)]
        return [f"{self.name}{suffix}" for suffix in suffixes]

    def basis(self, values: Floats) -> Floats:
        """Its columns as a predictor, (terms, n): indicators, or for an ordered factor orthogonal polynomials."""
        if not self.is_factor:
            return values[None]
        return self._contrasts.take(np.where(np.isnan(values), -1, values).astype(np.intp), axis=1)

    @cached_property
    def _contrasts(self) -> Floats:
        """A column for each level, and a last one for a missing value."""
        size = len(self.labels)
        contrasts = np.eye(size)
        if self.kind == "ordered":
            q, r = np.linalg.qr(np.vander(np.arange(size) - (size - 1) / 2, increasing=True))
            contrasts = (q * np.sign(np.diagonal(r))).T
        return np.pad(contrasts[1:], ((0, 0), (0, 1)), constant_values=np.nan)

    @cached_property
    def _dates(self) -> Floats:
        return _days(self.levels.to_series())


class Cells:
    """The values of some columns while they are being filled in, and the design matrix of those that predict."""

    def __init__(self, data: pd.DataFrame, codings: Mapping[Hashable, Coding], predictors: Iterable[Hashable]) -> None:
        self.codings = codings
        self.values = {name: coding.encode(data[name]) for name, coding in codings.items()}
        self._incomplete = {name for name, values in self.values.items() if np.isnan(values).any()}
        self.terms: list[str] = []
        self._lines: dict[Hashable, slice] = {}
        for name in predictors:
            self._lines[name] = slice(len(self.terms), len(self.terms) + len(codings[name].terms))
            self.terms += codings[name].terms
        self.design = np.empty((len(self.terms), len(data)))
        for name, lines in self._lines.items():
            self.design[lines] = codings[name].basis(self.values[name])

    def lines_of(self, predictors: Iterable[Hashable]) -> Ints:
        """Their places in the design."""
        return np.array([line for name in predictors for line in range(len(self.terms))[self._lines[name]]], np.intp)

    def has(self, names: Iterable[Hashable], rows: Ints) -> Bools:
        """Whether each of the rows has a value in all those columns."""
        gaps = [np.isnan(self.values[name][rows]) for name in names if name in self._incomplete]
        lacking: Bools = np.any([np.zeros(len(rows), dtype=bool), *gaps], axis=0)
        return ~lacking

    def put(self, name: Hashable, rows: Ints, values: Floats) -> None:
        """`rows` are all that the column lacked."""
        self.values[name][rows] = values
        self._incomplete = self._incomplete | {name} if np.isnan(values).any() else self._incomplete - {name}
        if name in self._lines:
            self.design[self._lines[name], rows] = self.codings[name].basis(values)

    def readable(self, names: Sequence[Hashable]) -> pd.DataFrame:
        return pd.DataFrame({name: self.codings[name].readable(self.values[name]) for name in names})


def completed(
    data: pd.DataFrame, codings: Mapping[Hashable, Coding], imputed: Mapping[Hashable, Floats]
) -> pd.DataFrame:
    """A copy, with those values where some are missing."""
    table = data.copy()
    for name, values in imputed.items():
        array = codings[name].filled(data[name], np.flatnonzero(data[name].isna()), values)
        table[name] = pd.Series(array, table.index, dtype=array.dtype)
    return table


def _is_date(column: pd.Series[Any]) -> bool:
    return column.dtype.kind not in "fiub" and pd.api.types.infer_dtype(column) in (*_DATES, *_DURATIONS)


def _days(column: pd.Series[Any]) -> Floats:
    if pd.api.types.infer_dtype(column) in _DURATIONS:
        return (pd.to_timedelta(column) / _DAY).to_numpy(float)
    return ((pd.to_datetime(column, utc=True) - pd.Timestamp("1970-01-01", tz="UTC")) / _DAY).to_numpy(float)


def _with_numbers(column: pd.Series[Any], rows: Ints, values: Floats) -> Any:
    floats = as_floats(column, str(column.name)) if column.notna().any() else np.full(len(column), np.nan)
    floats[rows] = values
    if column.dtype.kind not in "fiu":
        return floats
    if column.dtype.kind != "f":
        limits = np.iinfo(getattr(column.dtype, "numpy_dtype", np.int64))
        if (values != np.round(values).clip(limits.min, limits.max)).any():
            return pd.array(floats, "Float64")
    return pd.Series(floats).astype(column.dtype).array
