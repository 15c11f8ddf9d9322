"""`rparity evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conformance.cli import options
from conformance.cli.analysis import check_folder, naming_flags, provenance, read_file
from conformance.cli.options import RESAMPLING, flag, option
from conformance.cli.terminal import console, print_columns

if TYPE_CHECKING:
    from pyimpl.reports.evaluation import EvaluationReport


def evaluate(
    context: typer.Context,
    file: options.Patients,
    outcome: options.Outcome,
    risk: Annotated[list[str], option("COL", "Predicted risks, from 0 to 1. Repeat it to compare models.")],
    threshold: Annotated[float | None, option("P", "The risk from which a patient would be treated.")] = None,
    positive: options.Positive = None,
    by: Annotated[str | None, option("COL", "Centres or subgroups, to evaluate apart and to pool.")] = None,
    weights: Annotated[str | None, option("COL", "Sampling weights, as of a case-cohort study.")] = None,
    full: Annotated[bool, flag("--full", "Print every measure, and draw every figure.")] = False,
    out: options.Out = Path("rparity-evaluation"),
    time: options.Time = None,
    horizon: options.Horizon = None,
    cause: options.Cause = None,
    censored: options.Censored = None,
    n_boot: options.NBoot = 1000,
    seed: options.Seed = None,
    level: Annotated[float, option("P", "The confidence level.", RESAMPLING)] = 0.95,
    like: Annotated[
        str | None,
        option("guidance", "The published percentile limits in every row, even where they do not cover.", RESAMPLING),
    ] = None,
    jobs: options.Jobs = None,
    drop_missing: options.DropMissing = False,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_line: options.HeaderLine = None,
    sheet: options.Sheet = None,
) -> None:
    """Evaluate predicted risks, and write report.html with its table as CSV and its figures as SVG and PNG."""
    import pyimpl as rp
    from conformance.cli.patients import read_patients
    from pyimpl.core import progress
    from pyimpl.reports.evaluation import TABLES, EvaluationReport
    from pyimpl.reports.parts import collected_notes

    with rp.show_progress(), naming_flags(context):
        progress.report("Reading", 0, 1)
        table = read_file(context, file)
        if (time is None) != (horizon is None):
            raise rp.InputError("--time and --horizon go together: the follow-up, and the time that risks are for.")
        patients = read_patients(
            table,
            outcome,
            risk,
            time=time,
            by=by,
            weights=weights,
            positive=positive,
            causes=(cause, censored),
            drop_missing=drop_missing,
        )
        check_folder(out, [file], TABLES)
        with collected_notes() as warnings:
            result = rp.evaluate(
                patients.outcome,
                patients.risks,
                horizon=horizon,
                threshold=threshold,
                n_boot=n_boot,
                seed=seed,
                by=patients.by,
                weights=patients.weights,
                level=level,
                like=like,
                nan_policy="omit",
                n_jobs=jobs or "auto",
            )
        groups = None if patients.by is None else str(patients.by.name)
        report = EvaluationReport(result, list(patients.risks.columns), patients.event, groups, full)
        page, notes = report.write(out, warnings, provenance(context, report.first.seed, table))
    _print_report(report, notes)
    console.print(f"Report: {page}")


def _print_report(report: EvaluationReport, notes: list[str]) -> None:
    console.print(f"{report.first.describe()}\n{report.event}")
    measures = report.measures(full=report.full)
    print_columns(measures.headings, measures.rows)
    for model, table in report.groups().items():
        console.print(f"{model}, by {report.by}")
        print_columns(table.headings, table.rows)
    for note in notes:
        console.print(f"Note: {note}")
    if report.first.threshold is None:
        console.print("Net benefit and the other measures at a threshold need --threshold.")
