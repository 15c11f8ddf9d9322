"""`rparity update`."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from conformance.cli import terminal
from conformance.cli.analysis import as_options, check_folder, option, print_table, provenance, read_file
from conformance.cli.terminal import console

if TYPE_CHECKING:
    import pandas as pd

    from pyimpl import CoxModel, LogisticModel

_SURVIVAL, _STEPS, _OPTIMISM = "Cox models", "Revision and extension", "Optimism"


def update(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL.json", help="A model file, from save() or import-model.")],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="One row per patient: CSV, Excel, R, SAS and more.")],
    outcome: Annotated[str, option("COL", "The outcome, or with --time the status at the end of follow-up.")],
    positive: Annotated[str | None, option("VALUE", "The event, if the outcome is not 0/1 or TRUE/FALSE.")] = None,
    method: Annotated[str, option("STEP", "The step whose model is written, such as recalibrate.")] = "closed_test",
    alpha: Annotated[float, option("P", "The level of the closed test and of forward selection.")] = 0.05,
    drop_missing: Annotated[bool, typer.Option("--drop-missing", help="Leave out rows with a missing value.")] = False,
    out: Annotated[Path, option("DIR", "The folder for the report and the updated model.")] = Path("rparity-update"),
    time: Annotated[str | None, option("COL", "The length of follow-up, in the model's unit.", _SURVIVAL)] = None,
    horizon: Annotated[float | None, option("T", "The time at which risks are scored.", _SURVIVAL)] = None,
    ties: Annotated[str, option("NAME", "efron or breslow.", _SURVIVAL)] = "efron",
    n_groups: Annotated[int, option("N", "The number of risk groups.", _SURVIVAL)] = 4,
    terms: Annotated[list[str] | None, option("TERMS", "Revise these terms, and select none.", _STEPS)] = None,
    interactions: Annotated[list[str] | None, option("TERMS", "Let a revision try these too.", _STEPS)] = None,
    add: Annotated[list[str] | None, option("TERMS", "New predictors, as in 'log(bili) + sex'.", _STEPS)] = None,
    base: Annotated[str, option("STEP", "The step that new predictors are added to.", _STEPS)] = "recalibrate",
    select: Annotated[
        bool, typer.Option("--select", help="Add only the new predictors that pass the test.", rich_help_panel=_STEPS)
    ] = False,
    shrink: Annotated[
        bool, typer.Option("--shrink", help="Shrink the changes toward recalibration.", rich_help_panel=_STEPS)
    ] = False,
    n_boot: Annotated[int, option("N", "Bootstrap samples; 0 for none.", _OPTIMISM)] = 200,
    seed: Annotated[int | None, option("N", "As in R's set.seed. By default one is drawn.", _OPTIMISM)] = None,
    encoding: terminal.Encoding = None,
    separator: terminal.Separator = None,
    decimal: terminal.Decimal = None,
    header_line: terminal.HeaderLine = None,
    sheet: terminal.Sheet = None,
) -> None:
    """Update a model for new patients by every step of the ladder, and write report.html and updated-model.json."""
    import pyimpl as rp
    from conformance.cli.patients import read_patients
    from pyimpl.reports.parts import collected_notes
    from pyimpl.reports.updating import MODEL_FILE, UpdateReport
    from pyimpl.updating.problem import step_name

    original = rp.load_model(model)
    with rp.show_progress():
        table = read_file(context, data)
        try:
            if isinstance(original, rp.CoxModel) != (time is not None):
                raise rp.InputError(
                    "--time names the follow-up, which a Cox model needs and a logistic model cannot use."
                )
            if (method := step_name(original, method)) == "extend" and not add:
                raise rp.InputError("--method extend needs the new predictors, as in --add 'log(bili) + sex'.")
            check_folder(out)
            if (out / MODEL_FILE).exists() and (out / MODEL_FILE).samefile(model):
                raise rp.InputError(f"The updated model would overwrite {model}. Choose another --out.")
            codes = positive, None, None
            patients = read_patients(table, outcome, [], time=time, by=None, codes=codes, drop_missing=drop_missing)
            options: dict[str, Any] = {"terms": terms, "interactions": interactions, "add": add, "base": base}
            options |= {"select": select, "alpha": alpha, "shrink": shrink, "n_groups": n_groups, "ties": ties}
            with collected_notes() as warnings:
                ladder = rp.update_ladder(
                    original,
                    patients.outcome,
                    _predictors(table, original, add or []),
                    horizon,
                    n_boot,
                    seed,
                    nan_policy="omit" if drop_missing else "raise",
                    **options,
                )
            if method not in ladder.updates:
                reason, others = ladder.skipped.get(method, "It does not suit this model."), ", ".join(ladder.updates)
                raise rp.InputError(f"The step {method!r} cannot be taken. {reason} Or choose a --method: {others}.")
            if add and method != "extend":
                warnings.append("The model that is kept lacks the new predictors. For them, give --method extend.")
        except rp.InputError as error:
            raise rp.InputError(as_options(context, str(error))) from None
        report = UpdateReport(ladder, method, patients.event)
        warnings = [as_options(context, warning) for warning in warnings]
        page, notes = report.write(out, warnings, provenance(context, ladder.seed))
    console.print(f"{report.describe()}\n{report.event}")
    steps = report.steps()
    print_table(replace(steps, headings=["Step", *steps.headings[2:]], rows=[[r[0], *r[2:]] for r in steps.rows]))
    console.print(f"Apparent (corrected for optimism, seed {ladder.seed})" if n_boot else "Apparent, and so optimistic")
    print_table(report.performance())
    console.print(f"{report.verdict()}\n\n{report.kept.model!r}\n")
    for note in notes:
        console.print(f"Note: {note}")
    console.print(f"Model: {out / MODEL_FILE}\nReport: {page}")


def _predictors(table: pd.DataFrame, model: LogisticModel | CoxModel, add: list[str]) -> pd.DataFrame:
    """The table with each column that is used under the model's name for it, and no stray text among numbers."""
    from pyimpl import InputError
    from pyimpl.core.tables import find_column, label_column, number_column
    from pyimpl.formula.expressions import Expression, quote
    from pyimpl.formula.terms import parse_formula

    texts = [quote(text) if text in table else text for text in add]
    labels = [
        *model.predictor.design.variables,
        *(v for text in texts for v in parse_formula(f"y ~ {text}", ()).variables),
    ]
    for name in {name for label in labels for name in Expression(label).columns} - set(table.columns):
        # What is still missing may be a factor's level; if not, the model says so.
        with contextlib.suppress(InputError):
            table = table.assign(**{name: find_column(table, name)})
    design = model.predictor.settled(table).design
    factors = {n for label, v in design.variables.items() if v.levels for n in Expression(label).columns}
    for name in dict.fromkeys(n for label in [*design.variables, *labels] for n in Expression(label).columns):
        if name in table:
            mostly_numbers = table[name].dropna().astype(str).str.fullmatch(r"[-+<>]?\s*[\d.,]+%?").mean() > 0.5
            (number_column if mostly_numbers and name not in factors else label_column)(table, name)
    return table
