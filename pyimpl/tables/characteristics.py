"""Table 1: the patients' characteristics, overall and by group."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_whole
from pyimpl.core.errors import InputError, concerning, ignoring, plural
from pyimpl.core.results import Part
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.design import check_data
from pyimpl.formula.functions import Factor, Values, as_factor, is_missing, read_column
from pyimpl.tables import differences
from pyimpl.tables.differences import ANOVA, CHI_SQUARED, FISHER, KRUSKAL
from pyimpl.tables.printout import (
    MAX_DIGITS,
    Line,
    PaperTable,
    Printout,
    by_name,
    check_in_table,
    fixed,
    index_in_order,
    level_names,
    p_text,
)

MAX_LEVELS, MAX_GROUPS = 200, 50
OVERALL, MISSING = "Overall", "(missing)"
_SUMMARIES = ["mean", "sd", "median", "q25", "q75", "min", "max"]
_COLUMNS = ["variable", "level", "group", "n", "n_missing", "count", "percent", *_SUMMARIES]
_SHOWN_AS = {ANOVA: "mean (SD)", KRUSKAL: "median [Q1, Q3]", CHI_SQUARED: "n (%)", FISHER: "n (%)"}
_DASH = "\N{EN DASH}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableOne(PaperTable):
    """The result of `table_one`. It prints as the paper's table, and `save` writes that.

    Attributes:
        table: A row for each variable, level and group, "Overall" first: `n` with a value, and `n_missing`. A level has
            its `count`, and its `percent` of n. A number has mean, sd, median, q25, q75, min and max, and no level.
        tests: For each variable, its `test`, `p_value` and `smd`, which is the mean over all pairs of groups.
        smd: The absolute standardised mean difference of each variable, with a column for each pair of groups.
        sparse: The variables whose chi-squared test expects a count under 5.
    """

    table: pd.DataFrame
    tests: pd.DataFrame
    smd: pd.DataFrame
    sparse: tuple[str, ...]

    def _parts(self) -> Iterable[Part]:
        yield from super()._parts()
        if self.sparse and "p" in self._printout.headings:
            yield f"A count under 5 is expected for {', '.join(self.sparse)}. For Fisher's test, name them in exact=."


@dataclass(frozen=True)
class _Characteristic:
    """One variable's numbers. `summary` is (groups, levels) of counts, or (groups, _SUMMARIES); all rows come first."""

    name: str
    test: str
    levels: Sequence[str] | None
    n: Ints
    summary: Any
    p_value: float
    smd: Floats

    @property
    def mean_smd(self) -> float:
        return float(self.smd.mean()) if len(self.smd) else np.nan

    def records(self, groups: Sequence[str], sizes: Ints) -> Iterator[list[Any]]:
        for k, level in enumerate(self.levels or [""]):
            for group, size, n, own in zip(groups, sizes, self.n, self.summary, strict=True):
                numbers = [np.nan] * 2 + own.tolist() if self.levels is None else [own[k], _percent(own[k], n)]
                yield [self.name, level, group, n, size - n, *numbers, *[np.nan] * (9 - len(numbers))]

    def lines(self, label: str, digits: int, n_rows: int) -> Iterator[Line]:
        label, smd = f"{label}, {_SHOWN_AS[self.test]}", "" if np.isnan(self.mean_smd) else fixed(self.mean_smd, 3)
        last = [p_text(self.p_value), smd, str(n_rows - self.n[0] or "")]
        if self.levels is None:
            yield Line(label, [*(self._numbers(own, digits) for own in self.summary), *last])
            return
        yield Line(label, [*[""] * len(self.n), *last])
        for level, counts in zip(self.levels, self.summary.T, strict=True):
            cells = [f"{k} ({_percent(k, n):.1f})" if n else _DASH for k, n in zip(counts, self.n, strict=True)]
            yield Line(level, [*cells, "", "", ""], nested=True)

    def _numbers(self, summary: Floats, digits: int) -> str:
        mean, sd, median, low, high, *_ = (_DASH if np.isnan(value) else fixed(value, digits) for value in summary)
        if mean == _DASH:
            return _DASH
        return f"{mean} ({sd})" if self.test == ANOVA else f"{median} [{low}, {high}]"


def table_one(
    data: pd.DataFrame,
    by: str | Sequence[str] | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    categorical: str | Sequence[str] = (),
    nonnormal: str | Sequence[str] = (),
    exact: str | Sequence[str] = (),
    missing_as_level: bool = False,
    labels: Mapping[str, str] | None = None,
    digits: int | Mapping[str, int] = 2,
) -> TableOne:
    """Describe each variable, overall and by group, as `tableone::CreateTableOne`.

    A number has its mean and standard deviation, and an analysis of variance with equal variances. Text, logicals and
    categoricals have counts, and a chi-squared test, with Yates's correction if there are four cells. A missing value
    is left out of its own variable alone.

    Parameters:
        data: The patients.
        by: The column that has the groups, or several, to combine. A row that lacks its group is only in "Overall".
        columns: The variables, in order. By default, all but `by`.
        categorical: Those that are numbers, and are to be counted as levels.
        nonnormal: The numbers that get their median and quartiles, and the Kruskal-Wallis test.
        exact: The categorical variables that get Fisher's exact test.
        missing_as_level: Whether a categorical variable's missing values are a level, in percentages and tests too.
        labels: What to print for some of the names.
        digits: The decimals of means and quantiles, or those of some variables by name.

    Returns:
        The table.

    Examples:
        >>> from pyimpl import load_dataset
        >>> table = table_one(load_dataset("pbc").head(312), "trt", columns=["age", "sex", "bili"], nonnormal="bili")
        >>> table.tests[["p_value", "smd"]].round(3).to_numpy().tolist()
        [[0.018, 0.27], [0.421, 0.111], [0.842, 0.171]]
    """
    check_data(data)
    check_choice(missing_as_level, (True, False), "missing_as_level")
    if not len(data):
        raise InputError("There are no rows.", "data")
    data = data.rename(columns=str)
    strata = _names(by, data, "by")
    names = (
        [name for name in data.columns if name not in strata] if columns is None else _names(columns, data, "columns")
    )
    if not names:
        raise InputError("There is no variable to describe.", "columns")
    counted = _names(categorical, data, "categorical")
    values = {name: _read(data, name, name in counted, missing_as_level) for name in names}
    tests = _tests(values, _names(nonnormal, data, "nonnormal"), _names(exact, data, "exact"))
    check_in_table(titles := by_name(labels, "labels"), list(data.columns), "labels")
    places = _digits(digits, list(data.columns))
    group = _groups(data, strata, titles)

    summaries = _summaries({name: own for name, own in values.items() if not isinstance(own, Factor)}, group)
    described = [
        _of_levels(name, own, group, tests[name])
        if isinstance(own, Factor)
        else _of_numbers(name, own, group, tests[name], summaries[name])
        for name, own in values.items()
    ]
    headings, sizes = [OVERALL, *group.levels], _sizes(group, np.ones(len(data), dtype=bool))
    lines = [Line("n", [*map(str, sizes), "", "", ""])]
    for own in described:
        lines += own.lines(str(titles.get(own.name, own.name)), places[own.name], len(data))
    notes = _notes(described, titles, strata, group)
    index, pairs = pd.Index(names, name="variable"), map(" vs ".join, itertools.combinations(group.levels, 2))
    rows = [record for own in described for record in own.records(headings, sizes)]
    keys = index_in_order([tuple(row[:3]) for row in rows], _COLUMNS[:3])
    found = [[own.test if strata else "", own.p_value, own.mean_smd] for own in described]
    return TableOne(
        table=pd.DataFrame([row[3:] for row in rows], keys, _COLUMNS[3:]),
        tests=pd.DataFrame(found, index, ["test", "p_value", "smd"]),
        smd=pd.DataFrame([own.smd for own in described], index, list(pairs)),
        sparse=tuple(
            own.name for own in described if own.test == CHI_SQUARED and differences.is_sparse(own.summary[1:])
        ),
        _printout=Printout(
            "Characteristic", [*headings, "p", "SMD", "Missing"], lines, list(notes)
        ).without_blank_columns(),
        n=len(data),
        n_omitted=0,
    )


def _names(given: object, data: pd.DataFrame, option: str) -> list[str]:
    """An option that lists columns."""
    if given is None:
        return []
    if isinstance(given, pd.Series | pd.DataFrame):
        raise InputError(f"{option} takes the names of columns, not their values.", option)
    names = list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]
    check_in_table(names, list(data.columns), option)
    return list(dict.fromkeys(names))


def _read(data: pd.DataFrame, name: str, counted: bool, missing_as_level: bool) -> Values:
    if list(data).count(name) > 1:
        raise InputError(f"data has several columns named {name!r}. Rename them.", "data")
    values = read_column(data[name], name)
    if not (counted or isinstance(values, Factor)):
        return values
    factor = as_factor(values)
    if len(factor.levels) > MAX_LEVELS:
        raise InputError(
            f"{name} has {len(factor.levels):,} levels, and the limit is {MAX_LEVELS}. Is it an identifier, or a "
            "number stored as text? Choose the variables with columns=."
        )
    levels = level_names(factor.levels)
    if missing_as_level and is_missing(factor).any():
        if MISSING in levels:
            raise InputError(f"{name} has a level {MISSING!r} already. Rename it.", "missing_as_level")
        return Factor(np.where(factor.codes < 0, len(levels), factor.codes.astype(np.intp)), (*levels, MISSING))
    return replace(factor, levels=levels)


def _tests(values: Mapping[str, Values], nonnormal: Sequence[str], exact: Sequence[str]) -> dict[str, str]:
    tests = {name: CHI_SQUARED if isinstance(own, Factor) else ANOVA for name, own in values.items()}
    if wrong := [name for name in nonnormal if tests.get(name) == CHI_SQUARED]:
        raise InputError(f"{wrong[0]} is categorical, so it has no median. Take it out of nonnormal.", "nonnormal")
    if wrong := [name for name in exact if tests.get(name) == ANOVA]:
        raise InputError(f"{wrong[0]} is a number. For an exact test, name it in categorical too.", "exact")
    return tests | dict.fromkeys(nonnormal, KRUSKAL) | dict.fromkeys(exact, FISHER)


def _digits(digits: object, names: Sequence[str]) -> dict[str, int]:
    given = digits if isinstance(digits, Mapping) else dict.fromkeys(names, digits)
    check_in_table(given, names, "digits")
    return {name: check_whole(given.get(name, 2), "digits", low=0, high=MAX_DIGITS) for name in names}


def _groups(data: pd.DataFrame, strata: Sequence[str], titles: Mapping[str, object]) -> Factor:
    """The combinations that occur, with the first column varying fastest. Without `strata` no row is in a group."""
    codes, labels = np.full(len(data), 0 if strata else -1), [""]
    for name in strata:
        with concerning("by"):
            own = as_factor(_read(data, name, True, False))
        # A bare code would say nothing as a heading.
        named = data[name].dtype.kind in "fiub" or OVERALL in own.levels
        levels = [f"{titles.get(name, name)} = {level}" if named else level for level in own.levels]
        known = (codes >= 0) & (own.codes >= 0)
        present, codes[known] = np.unique((own.codes.astype(np.intp) * len(labels) + codes)[known], return_inverse=True)
        codes[~known] = -1
        labels = [", ".join(filter(None, [labels[k % len(labels)], levels[k // len(labels)]])) for k in present]
    if strata and not 2 <= len(labels) <= MAX_GROUPS:
        raise InputError(f"by gives {plural(len(labels), 'group')}, and a table takes from 2 to {MAX_GROUPS}.", "by")
    return Factor(codes, tuple(labels) if strata else ())


def _sizes(group: Factor, rows: Any) -> Ints:
    """The number of those rows, and of those in each group."""
    return np.append(rows.sum(), np.bincount(group.codes[rows] + 1, minlength=len(group.levels) + 1)[1:])


def _summaries(numbers: Mapping[str, Floats], group: Factor) -> dict[str, Floats]:
    """Those of each variable, (1 + groups, _SUMMARIES). The package sees no name of the user's: it reserves some."""
    import tableone

    found = {name: np.full((1 + len(group.levels), len(_SUMMARIES)), np.nan) for name in numbers}
    keys = {f"v{k}": name for k, name in enumerate(numbers) if not np.isnan(numbers[name]).all()}
    if not keys:
        return found
    # All rows are one more group, since the package takes longer over its own column for them.
    rows = np.append(np.arange(len(group.codes)), np.flatnonzero(group.codes >= 0))
    frame = pd.DataFrame({key: numbers[name][rows] for key, name in keys.items()})
    frame["group"] = np.append(np.zeros_like(group.codes), group.codes[group.codes >= 0] + 1)
    # It warns of a group with no value, whose cell is left empty.
    with ignoring(RuntimeWarning):
        options = {"categorical": [], "groupby": "group", "overall": False, "missing": False}
        described = tableone.TableOne(frame, list(keys), **options).cont_describe
    wanted = pd.MultiIndex.from_product([["mean", "std", *_SUMMARIES[2:]], range(1 + len(group.levels))])
    values = described.reindex(index=list(keys), columns=wanted).to_numpy(float).reshape(len(keys), len(_SUMMARIES), -1)
    return found | {name: own.T.copy() for name, own in zip(keys.values(), values, strict=True)}


def _of_numbers(name: str, values: Floats, group: Factor, test: str, summary: Floats) -> _Characteristic:
    n = _sizes(group, known := ~np.isnan(values))
    # The package gives one value the deviation 0, and equal values their mean's rounding error.
    constant = summary[:, -2] == summary[:, -1]
    mean, sd = np.where(constant, summary[:, -1], summary[:, 0]), np.where(constant, 0, summary[:, 1])
    summary = np.column_stack([mean, sd := np.where(n > 1, sd, np.nan), summary[:, 2:]])
    groups = [values[known & (group.codes == code)] for code in range(len(group.levels))]
    p_value = differences.p_value_of_numbers(groups, test)
    return _Characteristic(name, test, None, n, summary, p_value, differences.smd_of_numbers(mean[1:], sd[1:]))


def _of_levels(name: str, values: Factor, group: Factor, test: str) -> _Characteristic:
    known, shape = values.codes >= 0, (1 + len(group.levels), len(values.levels) or 1)
    cells = (group.codes[known] + 1) * shape[1] + values.codes[known]
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    counts[0] = counts.sum(axis=0)
    try:
        p_value = differences.p_value_of_counts(counts[1:], test)
    except InputError as error:
        raise InputError(f"For {name}: {error} Merge some levels, or take it out of exact.", "exact") from None
    smd = differences.smd_of_counts(counts[1:])
    return _Characteristic(name, test, values.levels or (MISSING,), counts.sum(axis=1), counts, p_value, smd)


def _percent(count: int, n: int) -> float:
    return 100 * (count / n) if n else np.nan


def _notes(
    described: Sequence[_Characteristic], titles: Mapping[str, object], strata: Sequence[str], group: Factor
) -> Iterator[tuple[list[str], str]]:
    if strata:
        groups, lacking = " and ".join(str(titles.get(name, name)) for name in strata), int((group.codes < 0).sum())
        yield [], f"Groups are by {groups}."
        yield [OVERALL], f"Overall includes {plural(lacking, 'row')} with no group." if lacking else ""
    tested = [own for own in described if not np.isnan(own.p_value)]
    exact = ", ".join(str(titles.get(own.name, own.name)) for own in tested if own.test == FISHER)
    uses = {ANOVA: "means", KRUSKAL: "medians", CHI_SQUARED: "counts", FISHER: exact}
    yield ["p"], f"p: {'; '.join(f'{test} for {uses[test]}' for test in uses if any(o.test == test for o in tested))}."
    mean = ", averaged over all pairs of groups" if len(group.levels) > 2 else ""
    yield ["SMD"], f"SMD: absolute standardised mean difference{mean}."
    if any(own.n[0] < len(group.codes) for own in described):
        yield [], "Each variable is described in the rows that have it."
