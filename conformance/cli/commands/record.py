"""`rparity record`."""

from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.options import flag
from conformance.cli.terminal import COULD_NOT_RUN, console, errors


def record(
    keyword: options.Keyword = "",
    replace: Annotated[bool, flag("--replace", "Also record anew the goldens that are current.")] = False,
    data_dir: options.DataDir = None,
    goldens: options.Goldens = None,
    timeout: options.Timeout = options.TIMEOUT,
    folder: options.Cases = None,
    rscript: options.Rscript = None,
    keep_rows: options.KeepRows = False,
) -> None:
    """Have R write the goldens that are missing or stale."""
    from conformance import runner
    from conformance.ci import in_ci
    from conformance.migration.folder import find_cases
    from conformance.scope import Scope
    from conformance.verdict import Judgement, Verdict
    from pyimpl.core.progress import progress_display
    from rbridge import RSession

    everything, goldens = find_cases(folder, goldens, keep_rows=keep_rows, rscript=rscript, timeout=timeout)
    cases = Scope(keyword, data_dir=data_dir).select(everything)
    written = failed = 0
    with RSession(timeout=timeout) as r, progress_display() as update:
        for done, case in enumerate(cases):
            update("Recording", done, len(cases))
            try:
                if runner.record_case(case, goldens, r, data_dir=data_dir, replace=replace):
                    console.print(f"recorded {case.id}")
                    written += 1
            except runner.COULD_NOT_RUN as error:
                failure = runner.Result(case, Judgement(Verdict.NOT_RUN, str(error)))
                reason = (case.matching.discreet(failure) if in_ci() else failure).judgement.reason
                errors.print(f"not recorded: {case.id}\n  {reason}", style="red")
                failed += 1
    console.print(f"{written} recorded, {len(cases) - written - failed} unchanged, {failed} not recorded")
    raise typer.Exit(COULD_NOT_RUN if failed else 0)
