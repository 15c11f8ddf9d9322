"""Prints the coverage of the default 95% intervals, and exits 1 if one is clearly under 90%."""

import argparse
import sys

from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.coverage import table
from benchmarks.coverage.scenario import discover, study

LEAST, CHANCE = 0.9, 0.01


def main() -> int:
    subjects = discover()
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("subjects", nargs="*", metavar="SUBJECT", help=f"by default all of {', '.join(subjects)}")
    parser.add_argument("--factor", type=float, default=1, help="multiplies the number of cohorts")
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("-k", metavar="TEXT", help="only the scenarios whose name contains this, with every quantity")
    scope.add_argument("--write", action="store_true", help="replace these subjects' lines in docs/coverage.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.subjects) - set(subjects):
        parser.error(f"There is no subject {min(unknown)!r}. Choose from {', '.join(subjects)}.")
    text = (arguments.k or "").casefold()
    chosen = {
        subject: scenarios
        for subject in arguments.subjects or subjects
        if (scenarios := [scenario for scenario in subjects[subject] if text in scenario.name.casefold()])
    }
    if not chosen:
        parser.error(f"No scenario's name contains {arguments.k!r}.")

    print(*table.HEAD, sep="\n")
    short = []
    for subject, scenarios in chosen.items():
        lines = []
        for scenario in scenarios:
            cohorts = max(1, round(scenario.cohorts * arguments.factor))
            with threadpool_limits(1):
                found = study(scenario, cohorts)
            new = table.lines(subject, scenario, cohorts, found, together=scenario.together and arguments.k is None)
            print(*new, sep="\n", flush=True)
            lines += new
            given = (found["given"] * cohorts).round()
            unlikely = stats.binom.cdf((found["coverage"] * given).round(), given, LEAST) < CHANCE
            short += [f"{scenario.name} {name}".strip() for name in found.index[unlikely] if scenario.default]
        if arguments.write:
            table.rewrite(table.PAGE, subject, lines)
    for name in short:
        print(f"Under {LEAST:.0%}: {name}", file=sys.stderr)
    return int(bool(short))


if __name__ == "__main__":
    sys.exit(main())
