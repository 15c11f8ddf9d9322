"""`python -m benchmarks` prints a Markdown table for each family of jobs, and exits 1 if a target is missed."""

import argparse
import sys
import warnings

from threadpoolctl import threadpool_limits

from benchmarks import page
from benchmarks.harness import Line, measure
from benchmarks.job import Job
from benchmarks.jobs import FAMILIES
from rbridge import RSession


def measure_family(jobs: list[Job]) -> list[tuple[Job, list[Line]]]:
    """Each family has a new R, whose collector has not adapted to the data of the last. R's BLAS has one thread."""
    measured = []
    with RSession() as r, threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for job in jobs:
            print(f"{job.name} ...", file=sys.stderr, flush=True)
            measured.append((job, list(measure(job, r))))
    return measured


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=f"by default all of {', '.join(FAMILIES)}")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("-k", default="", metavar="TEXT", help="only the jobs whose name contains this")
    scope.add_argument("--write", action="store_true", help="replace these families' tables in docs/benchmarks.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.families) - set(FAMILIES):
        parser.error(f"There is no family {min(unknown)!r}. Choose from {', '.join(FAMILIES)}.")
    chosen = {
        family: jobs
        for family in arguments.families or FAMILIES
        if (jobs := [job for job in FAMILIES[family] if arguments.k.casefold() in job.name.casefold()])
    }
    if not chosen:
        parser.error(f"No job's name contains {arguments.k!r}.")

    verdicts = []
    for family, jobs in chosen.items():
        measured = measure_family(jobs)
        table = page.table(measured)
        print(f"## {family}\n\n{table}\n", flush=True)
        if arguments.write:
            page.rewrite(page.PAGE, family, table)
        verdicts += [met for _, lines in measured for line in lines for met in line.verdicts.values()]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
