"""The report of an evaluation: its tables, its figures, and the page that holds them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from pyimpl.core.progress import report
from pyimpl.evaluation import CalibrationCurve, Evaluation, ModelComparison, Subgroups, pictures
from pyimpl.evaluation.catalogue import MEASURES
from pyimpl.evaluation.result import reportable
from pyimpl.plots.forest import rows_height
from pyimpl.reports.evaluation_methods import describe_curve, methods_paragraph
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

TABLES = _MEASURES_FILE, _GROUPS_FILE, _POOLED_FILE = "measures.csv", "groups.csv", "pooled.csv"

_FURTHER: dict[pictures.Picture, str] = {
    "grouped_calibration": "Observed against predicted risk, in groups cut at the deciles of risk.",
    "standardized_net_benefit": "Net benefit as a share of the event rate.",
    "interventions_avoided": "Interventions avoided against treating all, at no loss of true positives.",
}
_FURTHER_BINARY: dict[pictures.Picture, str] = {
    "partial_roc": "The ROC curve, with the partial area in which sensitivity is 0.8 or more.",
    "precision_recall": "Precision against recall.",
    "classification": "Sensitivity and specificity by threshold.",
    "predictive_values": "Positive and negative predictive value by threshold.",
    "expected_cost": "The least expected cost, by the normalised cost of a false negative.",
}


@dataclass(frozen=True)
class EvaluationReport:
    """`result` is what `evaluate` gave for the columns `risks`, and `by` names its column of groups.

    `event` is a sentence on how the outcome was read. With `full`, the figures go beyond the core four.
    """

    result: Evaluation | ModelComparison | Subgroups
    risks: list[str]
    event: str
    by: str | None
    full: bool

    @property
    def overall(self) -> Evaluation | ModelComparison:
        return self.result.overall if isinstance(self.result, Subgroups) else self.result

    @property
    def models(self) -> dict[str, Evaluation]:
        return self._models_of(self.overall)

    @property
    def first(self) -> Evaluation:
        return self.models[self.risks[0]]

    def measures(self, *, full: bool) -> Table:
        """The recommended core or every measure: a column for each model, each difference, and treating all."""
        names = tuple(self.first.table.index) if full else self.first.printed
        headings = [self._label(name) or "Estimate" for name, _ in self._tables]
        columns = [[with_limits(*row) for row in reportable(table, names).to_numpy()] for _, table in self._tables]
        if not (treat_all := self.first.treat_all).empty:
            headings.append("Treat all")
            columns.append([number(treat_all[name]) if name in treat_all else "" for name in names])
        rows = [[MEASURES[name].label, *cells] for name, *cells in zip(names, *columns, strict=True)]
        return Table(["Measure", *headings], rows)

    def annotated_measures(self) -> Table:
        """Every measure under its domain, with its name in the CSV file, its properness and the guidance's advice."""
        plain, rows = self.measures(full=True), list[list[str]]()
        for name, (label, *cells) in zip(self.first.table.index, plain.rows, strict=True):
            measure = MEASURES[name]
            if (heading := [measure.domain.capitalize()]) not in rows:
                rows.append(heading)
            proper = (measure.proper or "") + ("" if measure.clear_focus else ", unclear focus")
            rows.append([label, name, proper, measure.advice or "", *cells])
        return Table(["Measure", "Row", "Proper", "Advice", *plain.headings[1:]], rows, n_labels=4)

    def groups(self) -> dict[str, Table]:
        """For each model, the main measures in each group, and below them their random-effects summary."""
        if not isinstance(self.result, Subgroups):
            return {}
        names = [name for name in ("auroc", "auc", "oe_ratio", "calibration_slope") if name in self.first.table.index]
        tables = {}
        for model, pooled in self._pooled.items():
            rows = [
                [str(label), *self._group_cells(group, model, names)] for label, group in self.result.groups.items()
            ]
            rows += [[str(label), "", "", *["left out"] * len(names)] for label in self.result.left_out]
            rows.append(["All rows together", *self._group_cells(self.overall, model, names)])
            if not pooled.empty:
                summaries = [_pooled_cells(pooled, name) for name in names]
                titles = "Random-effects summary", "Prediction interval", "I-squared"
                rows += [[title, "", "", *cells] for title, *cells in zip(titles, *summaries, strict=True)]
            tables[model] = Table([str(self.by), "Rows", "Events", *(MEASURES[name].label for name in names)], rows)
        return tables

    def write(self, folder: Path, warnings: list[str], record: Mapping[str, str]) -> tuple[Path, list[str]]:
        """Write the page and its files, and give its path and the notes on it.

        `warnings` are those of `evaluate`. `record` has what is needed to repeat the run, by heading.
        """
        with collected_notes() as from_figures:
            core, forests, further = (list(part) for part in (self._core(), self._forests(), self._further()))
        notes = self._notes([*warnings, *from_figures])
        page = render_page(
            "pyimpl.reports",
            "evaluation.html",
            report=self,
            core_figures=core,
            forests=forests,
            further_figures=further,
            notes=notes,
            record=record,
            methods=methods_paragraph(self.models, self._curves, self.event, self.by),
            versions=versions(),
        )
        tables = {_MEASURES_FILE: self.overall.to_frame()}
        if isinstance(self.result, Subgroups):
            tables[_GROUPS_FILE] = self.result.to_frame()
        if pooled := {name: table for name, table in self._pooled.items() if not table.empty}:
            tables[_POOLED_FILE] = pd.concat(pooled, names=["model", "measure"])
        texts = {name: csv_text(table) for name, table in tables.items()}
        return write_report(folder, page, texts, [*core, *forests, *further]), notes

    @cached_property
    def _tables(self) -> list[tuple[str, pd.DataFrame]]:
        return self.overall.tables if isinstance(self.overall, ModelComparison) else [(self.risks[0], self.first.table)]

    @cached_property
    def _curves(self) -> dict[str, CalibrationCurve]:
        return {
            name: pictures.smooth_or_grouped(model.cohort, model.risk, model.level)
            for name, model in self.models.items()
        }

    @cached_property
    def _pooled(self) -> dict[str, pd.DataFrame]:
        if not isinstance(self.result, Subgroups):
            return {}
        return {name: self.result.summary(model=self._label(name)) for name in self.risks}

    def _core(self) -> Iterator[Picture]:
        def calibration(ax: Axes) -> None:
            for name, curve in self._curves.items():
                curve.plot(ax, label=self._label(name))

        horizon, steps = self.first.cohort.horizon, 3 + len(self.risks)
        when = "" if horizon is None else f" at the horizon of {horizon:g}"
        report("Drawing", 0, steps)
        yield self._overlay("roc", f"Discrimination: the ROC curve{when}.")
        report("Drawing", 1, steps)
        ways = "; or by ".join(dict.fromkeys(map(describe_curve, self._curves.values())))
        yield draw("calibration", f"Calibration{when}, by {ways}.", calibration)
        report("Drawing", 2, steps)
        yield self._overlay("net_benefit", f"Clinical utility: the decision curve{when}.")
        for done, (name, model) in enumerate(self.models.items(), 3):
            report("Drawing", done, steps)
            caption = f"Predicted risks by outcome{when}, from column {name}."
            yield draw(self._stem("risks", name), caption, partial(model.plot, kind="risks"))

    def _forests(self) -> Iterator[Picture]:
        for name, pooled in self._pooled.items():
            assert isinstance(self.result, Subgroups)
            for measure in pooled.index:
                yield draw(
                    self._stem(f"forest_{measure}", name),
                    f"{MEASURES[measure].label} of {name}, by {self.by}. Limits are from the standard errors.",
                    partial(self.result.plot, measure=measure, model=self._label(name)),
                    (7, 1.6 + rows_height(len(self.result.groups))),
                )

    def _further(self) -> Iterator[Picture]:
        captions = _FURTHER | (_FURTHER_BINARY if self.first.cohort.horizon is None else {}) if self.full else {}
        for done, (kind, caption) in enumerate(captions.items()):
            report("Drawing further figures", done, len(captions))
            yield self._overlay(kind, caption)

    def _overlay(self, kind: pictures.Picture, caption: str) -> Picture:
        return draw(kind, caption, partial(self.overall.plot, kind=kind))

    def _notes(self, warnings: list[str]) -> list[str]:
        """A warning is not repeated if it is a note already."""
        said = {
            text for name, model in self.models.items() for note in model.notes for text in (note, f"{name}: {note}")
        }
        return list(dict.fromkeys([*self.overall.notes, *(warning for warning in warnings if warning not in said)]))

    def _group_cells(self, group: Evaluation | ModelComparison, model: str, names: list[str]) -> list[str]:
        one = self._models_of(group)[model]
        return [
            f"{one.n:,}",
            f"{one.n_events:,}",
            *(with_limits(*row) for row in reportable(one.table, tuple(names)).to_numpy()),
        ]

    def _models_of(self, result: Evaluation | ModelComparison) -> dict[str, Evaluation]:
        return result.models if isinstance(result, ModelComparison) else {self.risks[0]: result}

    def _label(self, model: str) -> str | None:
        return model if len(self.risks) > 1 else None

    def _stem(self, figure: str, model: str) -> str:
        """Files number the models, since a column's name may not be fit for a file's."""
        return f"{figure}_{self.risks.index(model) + 1}" if len(self.risks) > 1 else figure


def _pooled_cells(pooled: pd.DataFrame, measure: str) -> list[str]:
    if measure not in pooled.index:
        return [""] * 3
    row = pooled.to_dict("index")[measure]
    lower, upper = row["prediction_lower"], row["prediction_upper"]
    return [
        with_limits(row["estimate"], row["lower"], row["upper"]),
        "too few groups" if pd.isna(lower) else f"{number(lower)} to {number(upper)}",
        f"{row['i_squared']:.0%}",
    ]
