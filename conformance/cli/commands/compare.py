"""`rparity compare`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.options import flag, input_file, option
from conformance.cli.terminal import console

_AUDIT = "For an auditor"


def compare(
    context: typer.Context,
    script: Annotated[Path, input_file("An .R, .Rmd or .qmd file, as it is.", "ANALYSIS")],
    port: Annotated[Path, input_file("Python code that defines main(), or with --data main(data).")],
    data: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A table that both sides get, as `data`.")
    ] = None,
    quantity: Annotated[
        list[str] | None,
        option("NAME=R_EXPRESSION", "What to compare. It can be repeated. Default: the script's last value."),
    ] = None,
    golden: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="R's answer: recorded if the file is absent, otherwise replayed without R."),
    ] = None,
    record: Annotated[bool, flag("--record", "Have R write the golden anew.")] = False,
    require_golden: Annotated[bool, flag("--require-golden", "Exit 2 if the golden is absent, as in CI.")] = False,
    live: options.Live = False,
    rscript: options.Rscript = None,
    settings: options.SettingsFile = None,
    key: options.Keys = None,
    seed: Annotated[int | None, typer.Option(help="Seed both sides.")] = None,
    keep_rows: options.KeepRows = False,
    log: Annotated[bool, flag("--log", "Print all that R printed, also in a replay.")] = False,
    out: options.Out = options.REPORT,
    baseline: options.Baseline = None,
    timeout: options.Timeout = options.TIMEOUT,
    bundle: Annotated[Path | None, option("FILE.zip", "Also write all the evidence, without the data.", _AUDIT)] = None,
    sign: Annotated[Path | None, option("KEY", "Sign the bundle with this private key.", _AUDIT)] = None,
    intended_use: options.IntendedUse = "",
    operator: options.Operator = "",
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_line: options.HeaderLine = None,
    sheet: options.Sheet = None,
) -> None:
    """Run your R analysis and your Python port, and say how far they agree, and why not."""
    from conformance.ci import in_ci
    from conformance.cli.reporting import begin, finish
    from conformance.migration.bundle import check_target, write_bundle
    from conformance.migration.script import migration
    from conformance.migration.signatures import private_key
    from conformance.report.record import build_record
    from conformance.scope import Scope
    from pyimpl import InputError
    from pyimpl.core.files import check_writable
    from pyimpl.io.tables import OPTIONS
    from rbridge import RSession

    earlier = begin(out, baseline)
    if sign and not bundle:
        raise InputError("--sign needs a bundle to sign. Name its file with --bundle.")
    if require_golden and not golden:
        raise InputError("--require-golden needs a golden. Name its file with --golden.")
    signer = private_key(sign) if sign else None
    if bundle:
        check_target(bundle)
    if golden and (record or not golden.exists()):
        check_writable(golden.parent)
    pair = migration(
        script,
        port,
        data,
        quantities=_quantities(quantity or []),
        settings=settings,
        keys=key or (),
        seed=seed,
        keep_rows=keep_rows,
        rscript=rscript,
        timeout=timeout,
        read=options.table_reader(context),
    )
    with RSession(timeout=timeout) as r:
        required = require_golden or in_ci()
        result = pair.run(r, golden, live=live, record=record, record_option="--record", required=required)
    if log and result.r:
        console.print(result.r.log)
    if result.golden and (result.golden is result.live or not result.live):
        console.print(f"{'Recorded' if result.live else 'Replaying'} R's answer in {golden}.")
    if result.live and result.golden is result.live and not (keep_rows or data or "data" in result.r_files().values()):
        console.print("R was seen to read no data file, so the script alone opens this golden, unless a secret is set.")
    scope = Scope(live=result.live is not None or golden is None)
    report = build_record(
        [result], scope, [], command="compare", files=pair.files, intended_use=intended_use, operator=operator
    )
    if bundle and report["exit_code"] < 2:
        reading = {name: context.params[name] for name in OPTIONS}
        write_bundle(bundle, pair, result, report, golden=golden, reading=reading, signer=signer)
        console.print(f"Bundle: {bundle}")
    elif bundle:
        console.print("No bundle was written.")
    finish(report, [result], out, earlier)


def _quantities(given: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given:
        name, equals, expression = (part.strip() for part in text.partition("="))
        # A bare name stands for that variable.
        if not re.fullmatch(r"[\w. -]+", name) or expression.startswith("=") or (equals and not expression):
            raise typer.BadParameter(f"{text!r} is not like coef=coef(fit).", param_hint="--quantity")
        if name in found:
            raise typer.BadParameter(f"{name!r} is given twice.", param_hint="--quantity")
        found[name] = expression or name
    return found
