"""The report of `rparity update`: the ladder of updates, and the model that was kept."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from pyimpl.core.errors import InputError, plural, warn
from pyimpl.core.results import describe_rows
from pyimpl.plots.updating import plot_step
from pyimpl.reports.pages import render_page
from pyimpl.reports.parts import Picture, Table, collected_notes, csv_text, draw, number, versions, write_report
from pyimpl.updating import Ladder, Update

MODEL_FILE = "updated-model.json"
TABLES = _STEPS_FILE, _PERFORMANCE_FILE = "steps.csv", "performance.csv"

_STEPS = {
    "original": "The model as it was given",
    "correction": "Intercept, by a correction factor",
    "intercept": "Intercept, fitted anew",
    "means": "Kaplan-Meier baseline at the new means",
    "baseline": "Baseline, estimated anew",
    "risk_groups": "A line through Kaplan-Meier risk groups",
    "recalibrate": "Level and slope",
    "weibull": "Level, slope and shape of the baseline",
    "revise": "Recalibration, and selected terms",
    "refit": "All coefficients anew",
    "extend": "New predictors",
    "closed_test": "The simplest step that the refit does not beat",
}
_MEASURES = {
    "auroc": "AUROC",
    "harrell_c": "Harrell's C",
    "brier": "Brier score",
    "oe_ratio": "O:E ratio",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}
_FEW = 100


@dataclass(frozen=True)
class UpdateReport:
    """`method` is the step whose model is kept. `event` says how the outcome was read."""

    ladder: Ladder
    method: str
    event: str

    @property
    def kept(self) -> Update:
        return self.ladder.updates[self.method]

    def describe(self) -> str:
        ladder = self.ladder
        kind = "A logistic model" if ladder.horizon is None else f"A Cox model, scored at {ladder.horizon:g},"
        return f"{kind} updated in {describe_rows(ladder.n, ladder.n_omitted)} with {plural(ladder.n_events, 'event')}."

    def verdict(self) -> str:
        if self.method != "closed_test":
            return f'The step "{self.method}" is kept, as asked. {_STEPS[self.method]}.'
        return f'The closed test chose the step "{self.kept.step}". {_STEPS[self.kept.step]}.'

    def steps(self) -> Table:
        rows = []
        for step, row in self.ladder.steps.iterrows():
            test = ["", "", "", ""]
            if pd.notna(row["against"]):
                test = [row["against"], f"{row['statistic']:.2f}", f"{row['test_df']:.0f}", _p_value(row["p_value"])]
            rows.append([str(step), _STEPS[str(step)], str(row["df"]), f"{row['deviance']:,.2f}", *test])
        return Table(["Step", "What changes", "Parameters", "Deviance", "Against", "Chi-squared", "df", "p"], rows, 2)

    def performance(self) -> Table:
        """Apparent values, with the corrected ones in brackets."""
        table, rows = self.ladder.performance, []
        for step in table.index.unique("step"):
            pairs = table.loc[step, ["apparent", "corrected"]].to_numpy().round(6) + 0
            corrects = self.ladder.n_boot and step != "original"
            rows.append([step, *(number(a) + (f" ({number(c)})" if corrects else "") for a, c in pairs)])
        return Table(["Step", *(_MEASURES[name] for name in table.index.unique("measure"))], rows)

    def coefficients(self) -> Table:
        table = self.ladder.coefficients
        rows = [[str(term), *("" if pd.isna(v) else f"{v:.4g}" for v in row)] for term, row in table.iterrows()]
        return Table(["Term", *table.columns], rows)

    def tests(self) -> dict[str, Table]:
        """Those of each selection, and of the closed test, in their order."""
        found = {step: result.details for step, result in self.ladder.updates.items()}
        return {
            step: Table(
                ["Test", "Chi-squared", "df", "p", "Significant"],
                [
                    [name, f"{statistic:.2f}", str(df), _p_value(p), "yes" if significant else "no"]
                    for name, statistic, df, p, significant in details.itertuples()
                ],
            )
            for step, details in found.items()
            if details is not None and "significant" in details
        }

    def write(self, folder: Path, warnings: list[str], record: Mapping[str, str]) -> tuple[Path, list[str]]:
        """Write the page, its files and the updated model, and give the page's path and the notes on it."""
        with collected_notes() as from_figures:
            figures = list(self._figures())
        notes = list(dict.fromkeys([*warnings, *from_figures]))
        ladder = self.ladder
        fewer = ladder.n_events if ladder.horizon else min(ladder.n_events, ladder.n - ladder.n_events)
        if fewer < _FEW:
            notes.append(f"With fewer than {_FEW} events, or non-events, the tests have little power to find a fault.")
        context = {"figures": figures, "notes": notes, "record": record, "versions": versions(), "file": MODEL_FILE}
        page = render_page("pyimpl.reports", "updating.html", report=self, ladder=ladder, **context)
        texts = {_STEPS_FILE: csv_text(ladder.to_frame()), _PERFORMANCE_FILE: csv_text(ladder.performance)}
        return write_report(folder, page, texts | {MODEL_FILE: self.kept.model.to_json()}, figures), notes

    def _figures(self) -> Iterator[Picture]:
        slopes = pd.DataFrame(self.ladder.performance.xs("calibration_slope", level="measure"))
        for step in self.ladder.risks.columns:
            try:
                curve = self.ladder.calibration_curve(step)
            except InputError as error:
                warn(f"The step {step!r} has no calibration plot. {error}")
            else:
                yield draw(f"calibration_{step}", f"{_STEPS[step]}.", partial(plot_step, step, curve, slopes), (4, 4.2))


def _p_value(p: float) -> str:
    return "" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"
