import textwrap

import pytest


@pytest.fixture
def shadow(rparity, write, cohort, r):
    """Runs the command on R code, which starts at line 2 and has the invented patients as `d`."""

    def run(code, *options):
        write("analysis.R", f"d <- read.csv('cohort.csv')\n{textwrap.dedent(code).lstrip()}")
        return rparity("shadow", "analysis.R", *options)

    return run


@pytest.fixture
def calls():
    """The line, the function and the verdict of each case in a run's record."""

    def listed(run):
        found = [case for case in run.record["cases"] if case["call"]]
        return [(case["call"]["line"], case["call"]["function"].split("::")[1], case["verdict"]) for case in found]

    return listed
