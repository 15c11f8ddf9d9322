"""The simulation of coverage: its arithmetic, its page, and one cohort of every scenario."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import pyimpl as rp
from benchmarks.coverage import subjects, table
from benchmarks.coverage.scenario import Scenario, discover, study

SCENARIOS = [scenario for scenarios in discover().values() for scenario in scenarios]


def normal_mean(se):
    return Scenario("mean", lambda rng: rng.normal(), 0.0, lambda x: rp.Estimate.normal(x, se, 0.95))


@pytest.mark.parametrize(("se", "coverage"), [(1, 0.95), (0.5, 0.673)])
def test_coverage_and_width_are_those_of_theory(se, coverage):
    found = study(normal_mean(se), 300).iloc[0]
    assert found["coverage"] == pytest.approx(coverage, abs=3 * np.sqrt(coverage * (1 - coverage) / 300))
    assert found["width"] == pytest.approx(3.92 * se, rel=1e-4)


def test_a_refused_cohort_has_no_limits_and_does_not_count_as_covered():
    def interval(x):
        if x > 0:
            raise rp.InputError("refused")
        return rp.Estimate(x, 1, 5, 6)

    found = study(Scenario("half", lambda rng: rng.normal(), 0.0, interval), 40).iloc[0]
    assert 0.25 < found["given"] < 0.75
    assert found["coverage"] == 0


def test_only_the_subjects_lines_are_rewritten(tmp_path):
    page, scenario = tmp_path / "page.md", normal_mean(1)
    page.write_text("<!-- coverage -->\n<!-- end of coverage -->\n", encoding="utf-8")
    for subject, cohorts in (("b", 2), ("a", 3), ("b", 4)):
        table.rewrite(page, subject, table.lines(subject, scenario, cohorts, study(scenario, cohorts), together=False))
    written = [line.split(" | ")[:4] for line in page.read_text(encoding="utf-8").splitlines()[4:-2]]
    assert written == [["| a", "mean", "", "3"], ["| b", "mean", "", "4"]]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_each_scenario_runs(scenario):
    assert np.isfinite(study(scenario, 1)["truth"]).all()


def test_every_function_with_a_level_is_in_a_scenario():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(subjects.__file__).parent.glob("*.py"))
    functions = {name: found for name in rp.__all__ if inspect.isfunction(found := getattr(rp, name))}
    with_level = {name for name, function in functions.items() if "level" in inspect.signature(function).parameters}
    # It plans the width of limits, and gives none.
    assert with_level - set(re.findall(r"\brp\.(\w+)", source)) == {"validation_sample_size"}


def test_every_scenario_is_on_the_page():
    page = table.PAGE.read_text(encoding="utf-8")
    written = {(name, scenario.name) for name, scenarios in discover().items() for scenario in scenarios}
    assert written == set(re.findall(r"^\| ([a-z_]+) \| ([^|]+) \|", page, re.MULTILINE))
