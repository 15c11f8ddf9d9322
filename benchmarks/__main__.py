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

TABLES = {"realistic": True, "others": False}
"""Those of the manual, by whether their jobs are realistic."""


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
    scope.add_argument("--write", choices=TABLES, help="time one table of docs/benchmarks.md, and replace it")
    arguments = parser.parse_args()
    if unknown := set(arguments.families) - set(FAMILIES):
        parser.error(f"There is no family {min(unknown)!r}. Choose from {', '.join(FAMILIES)}.")
    chosen = {
        family: [job for job in FAMILIES[family] if arguments.k.casefold() in job.name.casefold()]
        for family in arguments.families or FAMILIES
    }
    if arguments.write:
        wanted = TABLES[arguments.write]
        chosen = {
            name: [job.at_one_size() for job in jobs if job.realistic == wanted] for name, jobs in FAMILIES.items()
        }
    if not any(chosen.values()):
        parser.error(f"No job's name contains {arguments.k!r}.")

    measured = []
    for family, jobs in chosen.items():
        if jobs:
            measured += (found := measure_family(jobs))
            print(f"## {family}\n\n{page.table(found)}\n", flush=True)
    if arguments.write:
        page.rewrite(page.PAGE, arguments.write, page.for_the_manual(measured))
    return int(not all(met for _, lines in measured for line in lines for met in line.verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
