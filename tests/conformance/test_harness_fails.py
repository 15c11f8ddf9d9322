"""The harness can fail, and each failure gives its own verdict and exit code."""

import inspect
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from conformance.case import Deviation, Published, Refusal
from conformance.data import Data
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.risk_sets import Denominators
from pyimpl.reclassification.movement import Movement
from pyimpl.reclassification.risks import RiskPair


def outcome(run):
    (case,) = run.record["cases"]
    return run.code, case["verdict"], case["reason"]


def answering(answer):
    def python(data):
        return answer

    return python


def test_the_right_answer_agrees(rparity, recorded):
    assert outcome(rparity("verify", cases=[recorded()])) == (0, "agrees", "")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ({"mean": 3 + 1e-9, "double": [2, 4, 12]}, "mean is 3.000000001 against 3.0"),
        ({"mean": 3, "double": [2, np.nan, 12]}, "double[2] is nan against 4.0"),
        ({"mean": np.inf, "double": [2, 4, 12]}, "mean is inf"),
        ({"mean": 3}, "double: Python has no such quantity"),
        ({"mean": 3, "double": [2, 4, 12], "sd": 1}, "sd: R has no such quantity"),
        ({"mean": [3, 3], "double": [2, 4, 12]}, "the shape is 2 in Python and 1 in R"),
        ({"mean": 3, "double": [[2], [4], [12]]}, "the shape is 3 x 1 in Python and 3 in R"),
        ({"mean": "3", "double": [2, 4, 12]}, "only Python has text"),
        ({}, "Python has no such quantity"),
        (None, "Python has no such quantity"),
    ],
)
def test_a_wrong_answer_differs(rparity, recorded, answer, reason):
    code, verdict, found = outcome(rparity("verify", cases=[recorded(python=answering(answer))]))
    assert (code, verdict) == (1, "differs")
    assert reason in found


@pytest.mark.parametrize(
    ("r_code", "answer"),
    [("list()", {}), ("NULL", None), ("list(a = numeric())", {"a": []}), ("list(a = NA)", {"a": np.nan})],
)
def test_nothing_against_nothing_differs(rparity, recorded, r_code, answer):
    code, verdict, reason = outcome(rparity("verify", cases=[recorded(r=r_code, python=answering(answer))]))
    assert (code, verdict) == (1, "differs")
    assert "nothing to compare" in reason


@pytest.mark.parametrize("live", [[], ["--live"]])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"r": "list(mean = sum(data$x) / 3, double = 2 * data$x)"}, "stale: the R code has changed"),
        ({"data": Data.of("one bit off", x=[1.0, 2.0, np.nextafter(6, 7)])}, "stale: the data have changed"),
        ({"id": "toy/new"}, "No golden has been recorded"),
    ],
)
def test_a_stale_or_missing_golden_is_not_run(rparity, recorded, change, reason, live):
    code, verdict, found = outcome(rparity("verify", *live, cases=[replace(recorded(), **change)]))
    assert (code, verdict) == (2, "not run")
    assert reason in found


@pytest.mark.parametrize("stop", [lambda: 1 / 0, lambda: sys.exit(0)])
def test_a_python_error_is_not_run(rparity, recorded, stop):
    def python(data):
        return stop()

    assert outcome(rparity("verify", cases=[recorded(python=python)]))[:2] == (2, "not run")


def breaking(recorded, tmp_path, r_code, **fields):
    """A case whose R code was sound when it was recorded, and now runs `r_code`."""
    switch = tmp_path / "broken"
    case = recorded(r=f"if (file.exists('{switch}')) {r_code} else list(mean = 3, double = 2 * data$x)", **fields)
    switch.touch()
    return case


@pytest.mark.parametrize(
    ("r_code", "reason"),
    [("stop('no luck')", "no luck"), ("quit(status = 0)", "quit()"), ("repeat {}", "within 2 seconds")],
)
def test_r_failing_is_not_run_and_the_next_case_runs(rparity, recorded, tmp_path, r_code, reason):
    cases = [breaking(recorded, tmp_path, r_code), recorded(id="toy/next")]
    run = rparity("verify", "--live", "--timeout", 2, cases=cases)
    assert (run.code, run.verdicts) == (2, {"toy/mean": "not run", "toy/next": "agrees"})
    assert reason in run.output


def test_r_drifting_from_its_golden_differs_even_if_python_follows_it(rparity, recorded, tmp_path):
    moved = answering({"mean": 4, "double": [2, 4, 12]})
    run = rparity(
        "verify", "--live", cases=[breaking(recorded, tmp_path, "list(mean = 4, double = 2 * data$x)", python=moved)]
    )
    assert outcome(run) == (1, "differs", "R drifted from its golden: mean is 4.0 against 3.0")
    assert run.record["cases"][0]["drift"][0]["expected"] == 3


def test_live_without_r_is_not_run(rparity, tmp_path, monkeypatch):
    monkeypatch.setenv("RPARITY_HOME", str(tmp_path / "empty"))
    monkeypatch.delenv("RPARITY_R_PYTHON", raising=False)
    run = rparity("verify", "--live", "-k", "cox/tutorial-old")
    assert outcome(run)[:2] == (2, "not run")
    assert "rparity setup-r" in run.output


def test_a_missing_package_is_named(rparity, toy, r):
    run = rparity("record", cases=[toy(r="library(notapackage); list(mean = 3)")])
    assert run.code == 2
    assert "lacks the package notapackage" in run.output


def test_published_figures_must_be_met_to_their_digits(rparity, recorded):
    case = recorded(r="list(third = 1 / 3)", python=answering({"third": 1 / 3}))
    for printed, code in [("0.333", 0), ("0.334", 1), ("0.3330", 1)]:
        assert (
            rparity("verify", cases=[replace(case, published=[Published("A book", {"third": [printed]})])]).code == code
        )


@pytest.mark.parametrize(
    ("mean", "right", "expected"),
    [
        (4, "list(mean = 4)", (0, "known deviation", "")),
        (5, "list(mean = 4)", (1, "differs", "mean is 5.0 against 4.0")),
        (3, "list(mean = 3)", (1, "differs", "mean no longer deviates from R")),
    ],
)
def test_a_known_deviation_fails_if_its_gap_moves_or_closes(rparity, recorded, mean, right, expected):
    python = answering({"mean": mean, "double": [2, 4, 12]})
    assert (
        outcome(rparity("verify", cases=[recorded(python=python, deviation=Deviation("Why", "Whence", right))]))
        == expected
    )


@pytest.mark.parametrize(
    ("r_code", "message", "expected"),
    [
        ("stop('too few')", "too few rows", (0, "agrees")),
        ("list(mean = 3)", "too few rows", (0, "known deviation")),
        ("list(mean = 3)", "something else", (1, "differs")),
        ("stop('too few')", None, (1, "differs")),
    ],
)
def test_a_refusal_must_happen_and_for_its_reason(rparity, recorded, r_code, message, expected):
    def python(data):
        if message:
            raise ValueError(message)
        return {"mean": pd.Series([3])}

    case = recorded(r=r_code, python=python, refusal=Refusal("too few", "Three rows say nothing."))
    assert outcome(rparity("verify", cases=[case]))[:2] == expected


@pytest.mark.parametrize(
    ("owner", "method", "right", "wrong", "case"),
    [
        (Denominators, "__init__", "* efron", "* 0", "cox/coxph-tied-efron"),
        (Denominators, "__init__", "* efron", "* 0", "cox/tutorial-new"),
        (Movement, "category", "risk >= cut", "risk > cut", "nri/risk-exactly-on-cut"),
        (LifeTable, "__init__", "time > horizon", "time >= horizon", "nri/tied-risks-change-km"),
        (RiskPair, "known_status", "time <= horizon", "time < horizon", "nri/tied-risks-change-ipw"),
    ],
)
def test_a_fault_planted_in_the_statistics_is_caught(rparity, monkeypatch, owner, method, right, wrong, case):
    assert outcome(rparity("verify", "-k", case))[:2] == (0, "agrees")
    source, faulty = textwrap.dedent(inspect.getsource(getattr(owner, method))), {}
    assert source.count(right) == 1
    exec(source.replace(right, wrong), vars(sys.modules[owner.__module__]), faulty)
    monkeypatch.setattr(owner, method, faulty[method])
    assert outcome(rparity("verify", "-k", case))[:2] == (1, "differs")
