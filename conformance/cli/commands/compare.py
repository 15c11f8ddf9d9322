"""`rparity compare`."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.options import flag, input_file
from conformance.cli.terminal import console


def compare(
    context: typer.Context,
    script: Annotated[Path, input_file("R code that sees `data` and ends in a named list.")],
    port: Annotated[Path, input_file("Python code that defines main(data).")],
    data: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="The table that both sides get.")],
    golden: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="R's answer: recorded if the file is absent, otherwise replayed without R."),
    ] = None,
    record: Annotated[bool, flag("--record", "Have R write the golden anew.")] = False,
    live: options.Live = False,
    settings: options.SettingsFile = None,
    key: options.Keys = None,
    seed: Annotated[int | None, typer.Option(help="Seed both sides.")] = None,
    keep_rows: options.KeepRows = False,
    out: options.Out = options.REPORT,
    baseline: options.Baseline = None,
    intended_use: options.IntendedUse = "",
    operator: options.Operator = "",
    timeout: options.Timeout = options.TIMEOUT,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_line: options.HeaderLine = None,
    sheet: options.Sheet = None,
) -> None:
    """Run your R script and your Python port on your data, and say how far they agree, and why not."""
    from conformance.cli.reporting import finish
    from conformance.migration.script import migration
    from conformance.report.baseline import read_baseline
    from conformance.report.record import build_record
    from conformance.scope import Scope
    from rbridge import RSession

    earlier = read_baseline(baseline) if baseline else None
    pair = migration(
        script,
        port,
        data,
        settings=settings,
        keys=key or (),
        seed=seed,
        keep_rows=keep_rows,
        timeout=timeout,
        read=options.table_reader(context),
    )
    out.mkdir(parents=True, exist_ok=True)
    with RSession(timeout=timeout) as r:
        result = pair.run(r, golden, live=live, record=record, record_option="--record")
    if result.golden and (result.golden is result.live or not result.live):
        console.print(f"{'Recorded' if result.live else 'Replaying'} R's answer in {golden}.")
    scope = Scope(live=result.live is not None or golden is None)
    report = build_record(
        [result], scope, [], command="compare", files=pair.files, intended_use=intended_use, operator=operator
    )
    finish(report, out, earlier)
