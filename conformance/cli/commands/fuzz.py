"""`rparity fuzz`."""

import secrets
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from conformance.cli import options
from conformance.cli.terminal import COULD_NOT_RUN, console, errors, family_table


def fuzz(
    keyword: options.Keyword = "",
    examples: Annotated[int, typer.Option(min=1, help="Generated data sets per family of cases.")] = 100,
    seed: Annotated[int | None, typer.Option(help="Repeat a run. Default: a new seed, which is printed.")] = None,
    without_cran: options.WithoutCran = False,
    out: options.Out = Path("rparity-fuzz"),
    timeout: options.Timeout = 60,
) -> None:
    """Run Python against live R on generated data: ties, near-ties, heavy censoring, tiny samples, extreme risks."""
    from conformance.catalogue import builtin_cases
    from conformance.fuzzing import Outcome, family_of, fuzz_case, plan, save_failure
    from conformance.scope import Scope, cran_packages
    from pyimpl.core.progress import progress_display
    from rbridge import RSession

    seed = secrets.randbelow(2**31) if seed is None else seed
    cases = Scope(keyword).select(builtin_cases())
    shares = plan([case for case in cases if not (without_cran and cran_packages(case))], examples)
    counts: dict[str, Counter[Outcome]] = {family_of(case): Counter() for case, _ in shares}
    total, done = sum(share for _, share in shares), 0
    console.print(f"Seed {seed}")
    with RSession(timeout=timeout) as r, progress_display() as update:
        for case, share in shares:
            update(f"Fuzzing {family_of(case)}", done, total)
            campaign = fuzz_case(case, r, share, seed)
            counts[family_of(case)] += campaign.counts
            done += share
            if failure := campaign.failure:
                path = save_failure(case, failure, out)
                differing = f"{campaign.counts[Outcome.DIFFERS]} of {campaign.counts.total()}"
                console.print(f"differs: {case.id} in {differing}; shrunk to {len(failure.data)} rows", style="red")
                console.print(f"  {failure.reason[:500]}\n  Saved in {path}")

    table = family_table("Examples", *(outcome[0].upper() + outcome[1:] for outcome in Outcome))
    for family, count in counts.items():
        table.add_row(family, str(count.total()), *(str(count[outcome] or "") for outcome in Outcome))
    console.print(table)
    if left_out := [family for family in dict.fromkeys(map(family_of, cases)) if family not in counts]:
        console.print(f"No case in scope can take generated data in: {', '.join(left_out)}")
    compared = {Outcome.AGREES, Outcome.ROUNDING, Outcome.DIFFERS}
    untested = [family for family, count in counts.items() if not count.keys() & compared]
    if untested or not counts:
        errors.print(f"Error: nothing was compared in {', '.join(untested) or 'any family'}.", style="red")
        raise typer.Exit(COULD_NOT_RUN)
    raise typer.Exit(int(any(count[Outcome.DIFFERS] for count in counts.values())))
