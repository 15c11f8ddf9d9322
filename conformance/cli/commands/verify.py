"""`rparity verify`."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from conformance.cli import options
from conformance.cli.options import flag


def verify(
    live: options.Live = False,
    without_cran: options.WithoutCran = False,
    keyword: options.Keyword = "",
    data_dir: options.DataDir = None,
    out: options.Out = options.REPORT,
    goldens: options.Goldens = None,
    timeout: options.Timeout = options.TIMEOUT,
    folder: options.Cases = None,
    rscript: options.Rscript = None,
    keep_rows: options.KeepRows = False,
    witnesses: Annotated[
        bool, flag("--witnesses", "Also run statsmodels and lifelines. They never change the verdict.")
    ] = False,
    baseline: options.Baseline = None,
    intended_use: options.IntendedUse = "",
    operator: options.Operator = "",
) -> None:
    """Compare Python with R's recorded answers, and write report.html, report.json, junit.xml and summary.md."""
    from conformance.cli.reporting import begin, finish
    from conformance.migration.folder import find_cases
    from conformance.report.record import build_record
    from conformance.runner import Result, run_case
    from conformance.scope import Scope
    from pyimpl.core.progress import progress_display
    from rbridge import RSession
    from rbridge.environment import pins
    from rbridge.errors import BridgeError

    earlier = begin(out, baseline)
    everything, goldens = find_cases(folder, goldens, keep_rows=keep_rows, rscript=rscript, timeout=timeout)
    scope = Scope(keyword, live, without_cran, data_dir)
    cases = scope.select(everything)
    results: list[Result] = []
    with RSession(timeout=timeout) as session, progress_display() as update:
        if live and folder is None:
            wanted = pins().on_request
            # Without R, each case says so in the report.
            with suppress(BridgeError):
                scope = replace(scope, absent=frozenset(wanted.keys() - session.versions(wanted)))
        for case in cases:
            update("Comparing with live R" if live else "Replaying R's answers", len(results), len(cases))
            r = session if live and not scope.why_not_live(case) else None
            results.append(run_case(case, goldens, r=r, data_dir=data_dir))
    record = build_record(results, scope, scope.left_out(everything), intended_use=intended_use, operator=operator)
    if witnesses:
        from conformance.witnesses import testimonies

        record["witnesses"] = testimonies(results)
    finish(record, results, out, earlier)
