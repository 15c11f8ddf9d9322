"""`rparity shadow`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.options import option

_A_DAY = 86_400


def shadow(
    script: Annotated[
        Path, typer.Argument(metavar="ANALYSIS", exists=True, help="An .R, .Rmd or .qmd file, as it is.")
    ],
    skip: Annotated[
        list[str] | None, option("WHAT", "Leave out a function, as in lme4::lmer or 'lme4::*', or a line. Repeatable.")
    ] = None,
    sample: Annotated[
        str | None, option("N|all", "Check the first N calls at each place, and leave out the rest of a loop.")
    ] = None,
    rscript: options.Rscript = None,
    seed: Annotated[int | None, typer.Option(help="Seed R before the script.")] = None,
    keep_rows: options.KeepRows = False,
    golden: options.GoldenFile = None,
    record: options.RecordAnew = False,
    require_golden: options.RequireGolden = False,
    log: options.Log = False,
    out: options.Out = options.REPORT,
    baseline: options.Baseline = None,
    timeout: options.Timeout = _A_DAY,
    bundle: options.BundleFile = None,
    sign: options.Sign = None,
    intended_use: options.IntendedUse = "",
    operator: options.Operator = "",
) -> None:
    """Run your R analysis as it is, repeat each statistical call in Python, and say how far they agree."""
    from conformance.cli.keeping import Keeping
    from conformance.cli.reporting import begin, finish
    from conformance.shadow.analysis import Analysis, Choices, watched
    from conformance.shadow.record import shadow_record

    earlier = begin(out, baseline)
    keeping, choices = (
        Keeping.checked(golden, record, require_golden, bundle, sign),
        Choices(tuple(skip or ()), _sample(sample)),
    )
    whole = watched(script, choices, seed=seed, keep_rows=keep_rows, rscript=rscript, timeout=timeout)
    analysis = Analysis.of(keeping.run(whole, log=log, timeout=timeout), choices)
    report = shadow_record(analysis, whole.files, command="shadow", intended_use=intended_use, operator=operator)
    keeping.write_bundle(whole, analysis.script, report, {}, skip=choices.skip, sampled=sample is not None)
    finish(report, analysis.results, out, earlier)


def _sample(text: str | None) -> float | None:
    if text is None or text == "all":
        return None if text is None else math.inf
    if not (text.isdecimal() and int(text)):
        raise typer.BadParameter(f"{text!r} is neither a count of calls nor 'all'.", param_hint="--sample")
    return float(text)
