"""`rparity import-model`."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.options import flag, input_file
from conformance.cli.terminal import console


def import_model(
    context: typer.Context,
    fit: Annotated[Path, input_file("A glm, lrm, coxph, cph, CSC, FGR or crr from saveRDS().")],
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="The model file to write. Default: FIT.json, beside the fit.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Rows to check on. Default: the fit's own, or invented ones."),
    ] = None,
    replace: Annotated[bool, flag("--replace", "Overwrite the model file if it exists.")] = False,
    report: options.Out = options.REPORT,
    intended_use: options.IntendedUse = "",
    operator: options.Operator = "",
    timeout: options.Timeout = options.TIMEOUT,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_line: options.HeaderLine = None,
    sheet: options.Sheet = None,
) -> None:
    """Turn a fit that R saved into a model file, if its predictions equal R's."""
    from conformance.cli.reporting import begin, finish
    from conformance.migration.r_model import import_fit
    from conformance.report.record import build_record
    from conformance.runner import run_against
    from conformance.scope import Scope
    from conformance.verdict import Verdict
    from pyimpl import InputError
    from pyimpl.core.files import check_writable
    from rbridge import RSession

    out, files = out or fit.with_suffix(".json"), {fit: "fit"} | ({data: "data"} if data else {})
    if out.exists() and (not replace or any(map(out.samefile, files))):
        raise InputError(f"{out} exists. Name another file with --out, or pass --replace for an earlier model file.")
    check_writable(out.parent)
    begin(report)
    rows = options.table_reader(context)(data) if data else None
    with RSession(timeout=timeout) as r:
        model, case = import_fit(fit, rows, r)
        result = run_against(case, None, r=r)
    if result.verdict is Verdict.AGREES:
        model.save(out)
        files[out] = "model file"
        console.print(f"{model!r}\n\nWrote {out}, after a check on {case.data.description}.")
    else:
        console.print("No model file was written.")
    record = build_record(
        [result],
        Scope(live=True),
        [],
        command="import-model",
        files=files,
        intended_use=intended_use,
        operator=operator,
    )
    finish(record, [result], report)
