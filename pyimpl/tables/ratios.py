"""The regression table of a paper: each predictor's crude and adjusted ratios."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, check_fraction, check_whole
from pyimpl.core.errors import InputError, plural
from pyimpl.core.types import Floats
from pyimpl.explanation.combinations import measure_of, notes_on
from pyimpl.explanation.settings import Setting
from pyimpl.formula.expressions import quote
from pyimpl.regression.fit import Fit, check_fit_with_errors
from pyimpl.tables.entries import Change, Entries, Entry
from pyimpl.tables.estimates import alone, columns_in, count_table, has_profile_limits, ratio_table, wald_table
from pyimpl.tables.printout import MAX_DIGITS, Line, PaperTable, Printout, by_name, check_in_table, fixed, p_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIMITS, _RATIOS = ["estimate", "lower", "upper"], ["ratio", "ratio_lower", "ratio_upper"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionTable(PaperTable):
    """The result of `regression_table`. It prints as the paper's table, and `save` writes that.

    Attributes:
        table: A row for each `model`, "crude" or "adjusted", each `predictor` and each `comparison`. It has the
            estimate, se, lower, upper and p_value on the scale of the linear predictor; and ratio, ratio_lower and
            ratio_upper, if the fit has ratios. A reference level has the estimate 0, and no limits.
        tests: For each model, and each predictor or interaction, the Wald statistic, df and p_value of all its columns.
        counts: The `n` and the `events` of each predictor and comparison: those of a level, or else of all rows.
        measure: The name of the ratio.
        level: The confidence level.
    """

    table: pd.DataFrame
    tests: pd.DataFrame
    counts: pd.DataFrame
    measure: str
    level: float
    _labels: Mapping[tuple[str, str], str]
    _held: str

    def plot(self, ax: Axes | None = None, *, crude: bool = False) -> Axes:
        """The forest plot, with the reference levels, as `survminer::ggforest`.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.
            crude: Whether to draw the crude ratios, and not the adjusted.

        Returns:
            The axes.
        """
        from pyimpl.plots.forest import plot_estimates

        model, ratios = "crude" if crude else "adjusted", "ratio" in self.table
        if model not in self.table.index:
            raise InputError(f"The table has no {model} ratios.", "crude")
        own = pd.DataFrame(self.table.xs(model))[_RATIOS if ratios else _LIMITS].set_axis(_LIMITS, axis=1)
        label, note = f"{model.capitalize()} {self.measure.lower()}", "" if crude else self._held
        rows = own.set_axis([self._labels[key] for key in own.index])
        return plot_estimates(rows, ax, label, self.level, log=ratios, note=note and f"(others at {note})")


def regression_table(
    fit: Fit,
    *,
    crude: bool = True,
    per: Mapping[str, float] | None = None,
    compare: Setting | None = None,
    at: Setting | None = None,
    labels: Mapping[str, str] | None = None,
    digits: int = 2,
    level: float = 0.95,
) -> RegressionTable:
    """Each predictor's crude and adjusted ratios, as `gtsummary::tbl_uvregression` and `tbl_regression`.

    A straight line has a ratio per unit, and each level of a factor is compared with the first. A curve has the ratio
    of its upper to its lower quartile, as in `effects`, and an interaction has a test alone. A crude ratio is from the
    predictor's own terms, with the fit's rows, strata, offsets, weights, clusters and any fixed penalty. If the fit's
    terms were selected, every candidate has its crude ratio. Limits are made as in the fit's `summary`.

    Parameters:
        fit: Any fit, a pooled one too. Of one with several causes, the cause of interest is shown.
        crude: Whether to fit and show each predictor alone.
        per: Other units for the straight lines, by predictor, such as {"age": 10}.
        compare: Other pairs of values for numbers, low and high, by predictor.
        at: Other reference levels. Also the values at which predictors are held in the ratios of those that they
            interact with, which are otherwise the first level or the median.
        labels: What to print for some of the predictors.
        digits: The decimals of a ratio. It gets more if its limits would look equal, or like 0.
        level: The confidence level.

    Returns:
        The table.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ age + sex + rcs(bili, 4)", load_dataset("pbc"))
        >>> regression_table(fit, per={"age": 10}).to_frame().loc["adjusted", "ratio"].round(2).to_dict()
        {('age', 'per 10'): 1.56, ('sex', 'm'): 1.0, ('sex', 'f'): 1.11, ('bili', '3.4 vs 0.8'): 5.65}
    """
    check_choice(crude, (True, False), "crude")
    check_whole(digits, "digits", low=0, high=MAX_DIGITS)
    check_fraction(level, "level")
    if not check_fit_with_errors(fit, pooled=True).is_pooled:
        fit.check_maximum()
    final, source = fit.parts[0], fit.source.parts[0]
    if crude and source.family.has_intercept and not source.n_intercepts:
        raise InputError("Without an intercept, a predictor alone has no ratio. Add one, or pass crude=False.", "crude")
    found = Entries(source, by_name(per, "per"), compare, at)
    every = list(found)
    kept = [entry for entry in every if columns_in(final, source, entry.columns).any()]
    if not (entries := every if crude else kept):
        raise InputError("The fit has no predictor to show.", "fit")
    titles = {name: str(title) for name, title in by_name(labels, "labels").items()}
    check_in_table(titles, [name for entry in every for name in (entry.name, *entry.members)], "labels")

    fits = [("crude", alone(source, entry.own), [entry]) for entry in entries if crude and entry.own.any()]
    fits += [("adjusted", final, kept)] if kept else []
    table, tests, counts = ratio_table(fits, source, level), wald_table(fits, source), count_table(source, entries)
    shown = _Layout(source, table, tests, counts, digits)
    named = [(entry, _title(entry, titles)) for entry in entries]
    lines = [line for entry, title in named for line in shown.lines(entry, title)]
    headings, held = shown.headings(level), found.held(kept)
    notes = _notes(fit, held, [line.cells for line in lines], headings)
    return RegressionTable(
        table=table,
        tests=tests,
        counts=counts,
        measure=measure_of(fit),
        level=level,
        _labels={(entry.name, own.label): _label(entry, title, own) for entry, title in named for own in entry.changes},
        _held=held,
        _printout=Printout("Predictor", headings, lines, list(notes)).without_blank_columns(),
        n=fit.n,
        n_omitted=fit.n_omitted,
    )


class _Layout:
    """The numbers as text."""

    def __init__(self, fit: Fit, table: pd.DataFrame, tests: pd.DataFrame, counts: pd.DataFrame, digits: int) -> None:
        self._fit, self._digits, self._ratios = fit, digits, fit.family.has_ratios
        shown = table[[*(_RATIOS if self._ratios else _LIMITS), "p_value"]]
        self._numbers = dict(zip(shown.index, shown.to_numpy(), strict=True))
        self._tests, self._counts = tests.to_dict("index"), counts.to_dict("index")
        self._models = ["crude", "adjusted"]
        self._has_crude = "crude" in tests.index

    def headings(self, level: float) -> list[str]:
        measure = f"{_initials(self._fit)} ({100 * level:g}% CI)"
        if not self._has_crude:
            return [self._size(), "Events", "", "", measure[0].upper() + measure[1:], "p"]
        return [self._size(), "Events", f"Crude {measure}", "Crude p", f"Adjusted {measure}", "Adjusted p"]

    def lines(self, entry: Entry, title: str) -> Iterator[Line]:
        """A straight line takes one. All others have a heading, with the test of their several columns."""
        if entry.linear:
            (change,) = entry.changes
            yield Line(_label(entry, title, change), self._cells((entry.name, change.label), reference=False))
            return
        tests = (self._tests.get((model, entry.name)) for model in self._models)
        several = (p_text(own["p_value"]) if own and (own["df"] > 1 or not entry.changes) else "" for own in tests)
        yield Line(title, ["", "", *(cell for text in several for cell in ("", text))])
        for change in entry.changes:
            yield Line(change.label, self._cells((entry.name, change.label), reference=change.x is None), nested=True)

    def _size(self) -> str:
        """A patient may have several rows."""
        return "n" if self._fit.entry is None and "cluster" not in self._fit.frame.groups else "Rows"

    def _cells(self, key: tuple[str, str], *, reference: bool) -> list[str]:
        family, counts = self._fit.family, self._counts[key]
        # An ordinal outcome has no events to count.
        cells = [str(counts["n"]), str(counts["events"]) if family.survival or family.has_intercept else ""]
        for model in self._models:
            if (numbers := self._numbers.get((model, *key))) is None:
                cells += ["", ""]
            else:
                cells += ["Reference" if reference else self._with_limits(numbers[:3]), p_text(numbers[3])]
        return cells

    def _with_limits(self, numbers: Floats) -> str:
        if np.isnan(numbers).any():
            return "Not estimable"
        for digits in range(self._digits, self._digits + 5):
            texts = [fixed(value, digits) if abs(value) < 1e6 else f"{value:.1e}" for value in numbers]
            if texts[1] != texts[2] and (float(texts[1]) or not self._ratios):
                break
        return "{} ({}, {})".format(*texts)


def _title(entry: Entry, titles: Mapping[str, str]) -> str:
    """A predictor's label stands for it in a term such as log(bili) too."""
    if entry.name in titles:
        return titles[entry.name]
    if len(entry.members) > 1:
        return " \N{MULTIPLICATION SIGN} ".join(titles.get(name, name) for name in entry.members)
    (name,) = entry.members
    return re.sub(rf"(?<![\w.]){re.escape(quote(name))}(?![\w.(])", lambda _: titles.get(name, name), entry.name)


def _label(entry: Entry, title: str, change: Change) -> str:
    """One that needs no heading above it."""
    if entry.linear:
        return title if change.label == "per 1" else f"{title}, {change.label}"
    return f"{title}: {change.label}"


def _initials(fit: Fit) -> str:
    return "".join(word[0] for word in measure_of(fit).upper().split()) if fit.family.has_ratios else "coefficient"


def _notes(
    fit: Fit, held: str, cells: Sequence[Sequence[str]], headings: Sequence[str]
) -> Iterator[tuple[Sequence[str], str]]:
    own, design = fit.parts[0], fit.frame.design
    weighted = ", weighted" if (own.frame.weights != 1).any() else ""
    left_out = f"; {fit.n_omitted:,} with missing values were left out" if fit.n_omitted else ""
    yield [], f"{fit.family.title}{weighted}{notes_on(fit)}, in {plural(fit.n, 'row')}{left_out}."
    yield [], f"{_initials(fit)}: {measure_of(fit).lower()}." if fit.family.has_ratios else ""
    yield [], "CI: confidence interval."
    if has_profile_limits(own):
        yield [], "Limits and tests of one coefficient are from the profile likelihood, and the others are Wald's."
    else:
        yield [], "Limits and tests are " + ("by Rubin's rules, and counts are means." if fit.is_pooled else "Wald's.")
    tested = any(any(line[3::2]) and not any(line[2::2]) for line in cells)
    yield headings[3::2], "A p-value in a row without an estimate tests all terms with that name." if tested else ""
    penalty = ", with the same penalty" if fit.source.penalty else ", with no penalty" if fit.penalty else ""
    yield headings[2:3], f"Crude: each predictor alone, in the same rows{penalty}."
    if fixed_terms := [*design.strata, *design.offsets]:
        yield [], f"Every model has {' and '.join(fixed_terms)}."
    if held:
        yield headings[4:5], f"Where predictors interact, the others are held at {held}."
    for step in (*fit.recipes, fit.penalty):
        yield [], f"{str(step).rstrip('.')}." if step else ""
    yield [], "Limits and tests take no account of that choice." if fit.recipes else ""
