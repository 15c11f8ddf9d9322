"""`rparity update`."""

from functools import reduce
from pathlib import Path
from typing import Annotated, Any

import typer

from conformance.cli import options
from conformance.cli.analysis import check_folder, naming_flags, provenance, read_file
from conformance.cli.options import SURVIVAL, flag, input_file, option
from conformance.cli.terminal import console, print_columns

_STEPS = "Revision and extension"


def update(
    context: typer.Context,
    model: Annotated[Path, input_file("A model file, from save() or import-model.", "MODEL.json")],
    data: options.Patients,
    outcome: options.Outcome,
    positive: options.Positive = None,
    method: Annotated[str, option("STEP", "The step whose model is written, such as recalibrate.")] = "closed_test",
    alpha: Annotated[float, option("P", "The level of the closed test and of forward selection.")] = 0.05,
    drop_missing: options.DropMissing = False,
    out: options.Out = Path("rparity-update"),
    time: options.Time = None,
    horizon: options.Horizon = None,
    cause: options.Cause = None,
    censored: options.Censored = None,
    ties: Annotated[str, option("NAME", "efron or breslow.", SURVIVAL)] = "efron",
    n_groups: Annotated[int, option("N", "The number of risk groups.", SURVIVAL)] = 4,
    terms: Annotated[list[str] | None, option("TERMS", "Revise these terms, and select none.", _STEPS)] = None,
    interactions: Annotated[list[str] | None, option("TERMS", "Let a revision try these too.", _STEPS)] = None,
    add: Annotated[list[str] | None, option("TERMS", "New predictors, as in 'log(bili) + sex'.", _STEPS)] = None,
    base: Annotated[str, option("STEP", "The step that new predictors are added to.", _STEPS)] = "recalibrate",
    select: Annotated[bool, flag("--select", "Add only the new predictors that pass the test.", _STEPS)] = False,
    shrink: Annotated[bool, flag("--shrink", "Shrink the changes toward recalibration.", _STEPS)] = False,
    n_boot: options.NBoot = 200,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_line: options.HeaderLine = None,
    sheet: options.Sheet = None,
) -> None:
    """Update a model for new patients by every step of the ladder, and write report.html and updated-model.json."""
    import pyimpl as rp
    from conformance.cli.patients import read_patients, read_predictors
    from pyimpl.reports.parts import collected_notes
    from pyimpl.reports.updating import MODEL_FILE, TABLES, UpdateReport
    from pyimpl.updating.kinds import kind_of

    original = rp.load_model(model)
    if not isinstance(original, rp.LogisticModel | rp.CoxModel | rp.CauseSpecificModel):
        raise rp.InputError("This command takes a logistic or a Cox model. For another, call update_ladder in Python.")
    if original.competing_risks != (cause is not None) or (censored is not None and cause is None):
        raise rp.InputError("--cause names the event of a model of competing risks, which no other model can use.")
    with rp.show_progress(), naming_flags(context):
        table = read_file(context, data)
        if isinstance(original, rp.LogisticModel) == (time is not None):
            raise rp.InputError("--time names the follow-up, which a Cox model needs and a logistic model cannot use.")
        if (method := kind_of(original).step(method)) == "extend" and not add:
            raise rp.InputError("--method extend needs the new predictors, as in --add 'log(bili) + sex'.")
        check_folder(out, [model, data], [MODEL_FILE, *TABLES])
        causes = (cause, censored) if original.competing_risks else None
        patients = read_patients(
            table, outcome, [], time=time, positive=positive, drop_missing=drop_missing, causes=causes
        )
        settings: dict[str, Any] = {"terms": terms, "interactions": interactions, "add": add, "base": base}
        settings |= {"select": select, "alpha": alpha, "shrink": shrink, "n_groups": n_groups, "ties": ties}
        with collected_notes() as warnings:
            ladder = rp.update_ladder(
                original,
                patients.outcome,
                reduce(lambda rows, part: read_predictors(rows, part, add or []), original.parts, table),
                horizon,
                n_boot,
                seed,
                nan_policy="omit" if drop_missing else "raise",
                n_jobs=jobs or "auto",
                **settings,
            )
        if method not in ladder.updates:
            reason, others = ladder.skipped.get(method, "It does not suit this model."), ", ".join(ladder.updates)
            raise rp.InputError(f"The step {method!r} cannot be taken. {reason} Or choose a --method: {others}.")
        if add and method != "extend":
            warnings.append("The model that is kept lacks the new predictors. For them, give --method extend.")
        report = UpdateReport(ladder, method, patients.event)
        page, notes = report.write(out, warnings, provenance(context, ladder.seed, table))
    console.print(f"{report.describe()}\n{report.event}")
    steps, performance = report.steps(), report.corrected() if n_boot else report.apparent()
    print_columns(steps.headings, steps.rows)
    console.print(
        f"Corrected for optimism (95% limits), seed {ladder.seed}" if n_boot else "Apparent, and so optimistic"
    )
    print_columns(performance.headings, performance.rows)
    console.print(f"{report.verdict()}\n\n{report.kept.model!r}\n")
    for note in notes:
        console.print(f"Note: {note}")
    console.print(f"Model: {out / MODEL_FILE}\nReport: {page}")
