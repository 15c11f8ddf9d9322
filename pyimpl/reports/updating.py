"""The report of `rparity update`: the ladder of updates, and the model that was kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from pyimpl.core.errors import InputError, plural, warn
from pyimpl.core.results import describe_rows
from pyimpl.reports.pages import render_page
from pyimpl.reports.parts import (
    Picture,
    Table,
    collected_notes,
    csv_text,
    draw,
    number,
    versions,
    with_limits,
    write_report,
)
from pyimpl.updating import Ladder, Update
from pyimpl.updating.kinds import STEP_TITLES, kind_of

MODEL_FILE = "updated-model.json"
TABLES = _STEPS_FILE, _PERFORMANCE_FILE = "steps.csv", "performance.csv"

_CHANGES = {
    "original": "Nothing changes",
    "correction": "The intercept is moved by a correction factor",
    "intercept": "The intercept is fitted anew",
    "means": "The baseline is the Kaplan-Meier curve, at the new means",
    "baseline": "The baseline is estimated anew",
    "risk_groups": "Risks follow a line through Kaplan-Meier risk groups",
    "recalibrate": "The level and one common slope are fitted anew",
    "weibull": "The level, the slope and the baseline's shape are fitted anew",
    "revise": "After recalibration, some coefficients are fitted anew",
    "refit": "All coefficients are fitted anew",
    "extend": "Predictors are added",
    "closed_test": "The simplest step that a full refit does not beat",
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
        name, at = kind_of(ladder.original).name, "" if ladder.horizon is None else f", scored at {ladder.horizon:g},"
        rows = describe_rows(ladder.n, ladder.n_omitted)
        return f"A{name[1:]}{at} updated in {rows} with {plural(ladder.n_events, 'event')}."

    def verdict(self) -> str:
        step = self.kept.step
        if step == "original":
            return "The closed test kept the original model: a full refit does not fit these patients clearly better."
        how = "The closed test chose" if self.method == "closed_test" else "As asked, the model is from"
        return f'{how} the step "{STEP_TITLES[step]}". {_CHANGES[step]}.'

    def glossary(self) -> Table:
        rows = [[STEP_TITLES[step], _CHANGES[step], step] for step in self.ladder.updates]
        return Table(["Step", "What it does", "--method"], rows, 3)

    def steps(self) -> Table:
        rows = []
        for step, row in self.ladder.steps.iterrows():
            against, test = "", ["", "", ""]
            # The closed test's have a table of their own.
            if pd.notna(row["against"]) and step != "closed_test":
                against = STEP_TITLES[row["against"]]
                test = [f"{row['statistic']:.2f}", f"{row['test_df']:.0f}", _p_value(row["p_value"])]
            rows.append([self._title(str(step)), against, str(row["df"]), f"{row['deviance']:,.2f}", *test])
        return Table(["Step", "Tested against", "Parameters", "Deviance", "Chi-squared", "df", "p"], rows, 2)

    def corrected(self) -> Table:
        """What to expect in new patients, with limits."""
        return self._performance(with_limits, ["corrected", "lower", "upper"])

    def apparent(self) -> Table:
        return self._performance(number, ["apparent"])

    def coefficients(self) -> Table:
        table = self.ladder.coefficients
        rows = [[str(term), *("" if pd.isna(v) else f"{v:.4g}" for v in row)] for term, row in table.iterrows()]
        return Table(["Term", *(STEP_TITLES[step] for step in table.columns)], rows)

    def tests(self) -> dict[str, Table]:
        """Those of each selection, and of the closed test, in their order."""
        tables = {}
        for step, result in self.ladder.updates.items():
            if result.details is None or "significant" not in result.details:
                continue
            closed = step == "closed_test"
            rows = [
                [
                    STEP_TITLES[name.split()[-1]] if closed else name,
                    *(f"{statistic:.2f}", str(df), _p_value(p), "yes" if significant else "no"),
                ]
                for name, statistic, df, p, significant in result.details.itertuples()
            ]
            first, last = ("Full refit against", "Refit is better") if closed else ("Term tried", "Added")
            tables[STEP_TITLES[step]] = Table([first, "Chi-squared", "df", "p", last], rows)
        return tables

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

    def _title(self, step: str) -> str:
        if step == "closed_test":
            return f"{STEP_TITLES[step]}: {STEP_TITLES[self.ladder.chosen].lower()}"
        return STEP_TITLES[step]

    def _performance(self, cell: Callable[..., str], columns: list[str]) -> Table:
        table = self.ladder.performance
        rows = [
            [self._title(step), *(cell(*values) for values in table.loc[step, columns].to_numpy().round(6) + 0)]
            for step in table.index.unique("step")
        ]
        return Table(["Step", *(_MEASURES[name] for name in table.index.unique("measure"))], rows)

    def _figures(self) -> Iterator[Picture]:
        for step in self.ladder.risks.columns:
            try:
                curve = self.ladder.calibration_curve(step)
            except InputError as error:
                warn(f"The step {STEP_TITLES[step]!r} has no calibration plot. {error}")
            else:
                caption = f"{self._title(step)}. {_CHANGES[step]}."
                yield draw(f"calibration_{step}", caption, partial(self.ladder.plot_step, step, curve), (4, 4.2))


def _p_value(p: float) -> str:
    return "" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"
