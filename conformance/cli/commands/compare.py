"""`rparity compare`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.options import input_file, option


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
    golden: options.GoldenFile = None,
    record: options.RecordAnew = False,
    require_golden: options.RequireGolden = False,
    live: options.Live = False,
    rscript: options.Rscript = None,
    settings: options.SettingsFile = None,
    key: options.Keys = None,
    seed: Annotated[int | None, typer.Option(help="Seed both sides.")] = None,
    keep_rows: options.KeepRows = False,
    log: options.Log = False,
    out: options.Out = options.REPORT,
    baseline: options.Baseline = None,
    timeout: options.Timeout = options.TIMEOUT,
    bundle: options.BundleFile = None,
    sign: options.Sign = None,
    intended_use: options.IntendedUse = "",
    operator: options.Operator = "",
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_line: options.HeaderLine = None,
    sheet: options.Sheet = None,
) -> None:
    """Run your R analysis and your Python port, and say how far they agree, and why not."""
    from conformance.cli.keeping import Keeping
    from conformance.cli.reporting import begin, finish
    from conformance.migration.script import migration
    from conformance.report.record import build_record
    from conformance.scope import Scope
    from pyimpl.io.tables import OPTIONS

    earlier = begin(out, baseline)
    keeping = Keeping.checked(golden, record, require_golden, bundle, sign)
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
    result = keeping.run(pair, live=live, log=log, timeout=timeout, has_table=data is not None)
    scope = Scope(live=result.live is not None or golden is None)
    report = build_record(
        [result], scope, [], command="compare", files=pair.files, intended_use=intended_use, operator=operator
    )
    keeping.write_bundle(pair, result, report, {name: context.params[name] for name in OPTIONS})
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
