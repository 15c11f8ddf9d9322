"""`rparity shadow`."""

from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.options import flag, option
from conformance.cli.terminal import COULD_NOT_RUN, console, errors, print_columns

_A_DAY = 86_400
_PORTING = "Towards a port"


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
    draft: Annotated[Path | None, option("PORT.py", "Also write the Python of the checked calls.", _PORTING)] = None,
    save_prepared: Annotated[
        bool,
        flag("--save-prepared", "Save the data that R prepared beside the draft. They are patients' data.", _PORTING),
    ] = False,
    list_only: Annotated[
        bool, flag("--list", "Run nothing, and list which calls of this file, or folder, have an adapter.", _PORTING)
    ] = False,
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
    from conformance.shadow.draft import Draft
    from conformance.shadow.record import shadow_record
    from pyimpl import InputError

    if list_only:
        _list(script, rscript, timeout)
        return
    earlier = begin(out, baseline)
    if script.is_dir():
        raise InputError(f"{script} is a folder. Name the script to run, or list the folder's calls with --list.")
    port, choices = Draft.checked(draft, save_prepared), Choices.given(skip or (), sample)
    keeping = Keeping.checked(golden, record, require_golden, bundle, sign)
    whole = watched(script, choices, seed=seed, keep_rows=keep_rows, rscript=rscript, timeout=timeout)
    analysis = Analysis.of(keeping.run(whole, log=log, timeout=timeout), choices)
    report = shadow_record(analysis, whole.files, command="shadow", intended_use=intended_use, operator=operator)
    keeping.write_bundle(whole, analysis.script, report, {}, skip=choices.skip, sample=sample)
    if port and any(outcome.step for outcome in analysis.outcomes):
        port.write(analysis)
        console.print(f"Draft: {port.path}. Fill in prepare(), and check it with: {port.command(analysis, Path())}")
    elif port:
        console.print("No call could be repeated, so no draft was written.")
    finish(report, analysis.results, out, earlier)


def _list(path: Path, rscript: Path | None, timeout: float) -> None:
    from conformance.shadow.survey import BY_OBJECT, COVERED, NO_ADAPTER, Survey
    from pyimpl.core.errors import plural

    survey = Survey.of(path, rscript, timeout)
    rows = [[one.name, str(len(one.places)), one.covered, one.places[0], one.python] for one in survey.functions]
    print_columns(["Function", "Calls", "Adapter", "First at", "Python"], rows)
    covered, lacking, undecided = map(survey.count, (COVERED, NO_ADAPTER, BY_OBJECT))
    console.print(
        f"{plural(covered + lacking + undecided, 'statistical call')} in {plural(survey.n_files, 'file')}: {covered:,} "
        f"with an adapter, {lacking:,} without, and {undecided:,} like summary(), where it depends on the object. "
        "Only a run shows whether an adapter understands a call's arguments."
    )
    if survey.absent:
        console.print(f"This R lacks {', '.join(survey.absent)}, so their functions without an adapter are not listed.")
    if survey.unread:
        errors.print(f"Error: R could not read {', '.join(survey.unread)}, whose calls are not listed.", style="red")
        raise typer.Exit(COULD_NOT_RUN)
