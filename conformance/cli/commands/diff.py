"""`rparity diff`."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.options import input_file


def diff(
    context: typer.Context,
    reference: Annotated[Path, input_file("The expected results, usually R's.")],
    other: Annotated[Path, input_file("The results to check.")],
    settings: options.SettingsFile = None,
    key: options.Keys = None,
    keep_rows: options.KeepRows = False,
    out: options.Out = options.REPORT,
    baseline: options.Baseline = None,
    intended_use: options.IntendedUse = "",
    operator: options.Operator = "",
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_line: options.HeaderLine = None,
    sheet: options.Sheet = None,
) -> None:
    """Compare two saved results or data sets: .rds, .RData, JSON or any table. It needs no R."""
    from conformance.cli.reporting import begin, finish
    from conformance.migration.saved import compare_saved, sides_of
    from conformance.report.record import build_record
    from conformance.scope import Scope

    earlier = begin(out, baseline)
    read = options.table_reader(context, of_two_files=True)
    result = compare_saved(
        reference, other, settings=settings, keys=key or (), keep_rows=keep_rows, read=read, encoding=encoding
    )
    report = build_record(
        [result],
        Scope(),
        [],
        command="diff",
        sides=sides_of(reference, other),
        files={other: "checked", reference: "reference"} | ({settings: "settings"} if settings else {}),
        intended_use=intended_use,
        operator=operator,
    )
    finish(report, [result], out, earlier)
