"""Every case, replayed and live; and the rules that the set of cases must keep."""

import ast
import dataclasses
import inspect
import re
from collections import defaultdict

import pytest

import pyimpl
from conformance.case import Evidence
from conformance.catalogue import GOLDENS, builtin_cases
from conformance.data import OutsideData
from conformance.runner import run_against
from conformance.scope import cran_packages
from conformance.verdict import Verdict
from rbridge.environment import pins

CASES = builtin_cases()
BY_ID = {case.id: case for case in CASES}
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)

# Public functions that compute no statistic, and options that change no number.
NO_STATISTIC = {"show_progress", "read_table"}
# These are held to their source library in tests/pyimpl/models. A case would need it on every machine that verifies.
NO_STATISTIC |= {"from_lifelines", "from_sklearn"}
NO_NUMBER = {"n_jobs"}

# Inputs on which R, or a port of it, is known to go wrong; and the cases that hold us to each.
HARD_INPUTS = {
    "cox-heavy-ties": ["cox/heavy-ties-efron", "cox/heavy-ties-breslow"],
    "cph-does-not-merge-near-equal-times": ["cox/near-equal-times"],
    "km-horizon-one-ulp-before-event": ["kaplan-meier/horizon-one-ulp-before-event"],
    "km-at-awkward-horizons": ["kaplan-meier/awkward-horizons", "kaplan-meier/past-follow-up"],
    "timeroc-horizon-on-event-time": ["time-roc-hard/horizon-on-event-time"],
    "timeroc-horizon-outside-follow-up": [f"time-roc-hard/outside-follow-up-{horizon}" for horizon in (1, 50)],
    "nricens-interpolates-baseline-hazard": ["nri/interpolated-baseline"],
    "cox-centring-skips-binary-columns": ["cox/centring-skips-binary-columns"],
    "status-coded-1-2": ["cox/status-coded-1-2"],
    "auto-direction-hides-reversed-model": ["roc/reversed-model-auto", "roc/reversed-model-higher"],
    "roc-infinite-marker": ["roc/infinite-marker"],
    "dca-risks-of-0-and-1": ["binary-utility/risks-of-0-and-1"],
    "nri-risk-exactly-on-cut": ["nri/risk-exactly-on-cut"],
    "dca-default-grid-misses-equal-risk": ["binary-utility/default-grid"],
    "roc-one-class": ["roc/one-class"],
    "valprob-constant-risk-shifts-names": ["binary-calibration/val-prob-constant-risk"],
    "logistic-complete-separation": ["logistic/separation-glm", "logistic/separation-lrm"],
    "cox-monotone-likelihood": ["cox/monotone-likelihood-coxph", "cox/monotone-likelihood-cph"],
    "logistic-column-is-a-sum": ["logistic/column-is-a-sum"],
    "paired-delong-different-missing-rows": ["roc-comparison/different-missing-rows"],
    "reference-level-depends-on-locale": ["formulas/reference-level-of-text"],
    "lrm-fails-on-huge-covariate": ["logistic/huge-covariate"],
    "nricens-survreg-exponentiates-time": ["nri-weibull/nricens-exponentiates-time"],
    "dca-marker-converted-to-survival": ["survival-utility/marker-as-probability"],
    "rms-calibrate-given-a-glm": ["calibrate/like-glm"],
    "km-median-on-a-final-plateau": ["kaplan-meier/median-on-a-final-plateau"],
    "unpaired-delong-uses-t": ["roc-comparison/unpaired-uses-t"],
    "calibration-intercept-has-two-meanings": ["binary-measures/two-intercepts", "binary-calibration/val-prob-small"],
}


def check(run, case, data_dir, r=None):
    if isinstance(case.data, OutsideData) and data_dir is None:
        pytest.skip(f"{case.id} needs {case.data.file}: set DATA_DIR")
    if case.extra and not case.extra.installed:
        pytest.skip(f"{case.id} needs the extra {case.extra.name}")
    result = run(case, GOLDENS, r=r, data_dir=data_dir)
    assert result.verdict in (Verdict.AGREES, Verdict.KNOWN_DEVIATION), result.judgement.reason


@every_case
def test_replay(run_builtin_case, case, data_dir):
    check(run_builtin_case, case, data_dir)


@every_case
def test_live(run_builtin_case, case, data_dir, r):
    needed = cran_packages(case)
    if absent := needed and sorted(set(needed) - set(r.versions(needed))):
        pytest.skip(f"{case.id} was replayed, not run live: R lacks {', '.join(absent)}")
    check(run_builtin_case, case, data_dir, r)


def test_every_hard_input_has_its_cases():
    assert [name for name, ids in HARD_INPUTS.items() if not set(ids) <= BY_ID.keys()] == []


def test_a_glm_handed_to_rms_calibrate_is_no_pass(r):
    case = BY_ID["calibrate/like-glm"]
    given_a_glm = dataclasses.replace(case, r=case.r.replace("lrm(y ~ x,", "glm(y ~ x, binomial,"))
    result = run_against(given_a_glm, None, r=r)
    assert result.verdict is Verdict.NOT_RUN
    assert "fit must be from lrm or ols" in result.judgement.reason


def uncovered(cases):
    """The public functions that no case calls, and the options of the others that no case passes."""
    passed = defaultdict(set)
    for case in cases:
        for node in ast.walk(ast.parse(case.python_code)):
            match node:
                case ast.Call(func=ast.Attribute(value=ast.Name(id="rp"), attr=name)):
                    positional = list(inspect.signature(getattr(pyimpl, name)).parameters)[: len(node.args)]
                    passed[name] |= {*positional, *(keyword.arg for keyword in node.keywords)}
    gaps = []
    for name in sorted(set(pyimpl.__all__) - NO_STATISTIC):
        item = getattr(pyimpl, name)
        if name in passed:
            options = [p.name for p in inspect.signature(item).parameters.values() if p.default is not p.empty]
            gaps += [f"{name}({option}=)" for option in options if option not in passed[name] | NO_NUMBER]
        elif inspect.isfunction(item):
            gaps.append(name)
    return gaps


def test_every_public_function_and_option_has_a_case():
    assert uncovered(CASES) == []


def test_a_function_or_option_without_a_case_is_noticed():
    assert "idi_from_fits" in uncovered([case for case in CASES if "rp.idi_from_fits" not in case.python_code])
    assert "cox(cluster=)" in uncovered([case for case in CASES if "cluster=" not in case.python_code])


def test_each_subject_has_a_closed_form():
    subjects = defaultdict(set)
    for case in CASES:
        subjects[case.python.__module__.split(".")[2]].add(case.evidence)
    assert [subject for subject, kinds in subjects.items() if Evidence.CLOSED_FORM not in kinds] == []


def test_a_procedure_that_we_wrote_in_r_is_not_counted_as_a_package():
    """A loop is the plainest sign of one. These two only repeat a package's own call."""
    repeated_calls = ("calibrate/resampling", "validate/repeated-folds")
    counted = [case for case in CASES if case.evidence is Evidence.PACKAGE and not (case.deviation or case.refusal)]
    looping = [case.id for case in counted if re.search(r"\b(?:for|while) \(|\breplicate\(", case.r_code)]
    assert [name for name in looping if not name.startswith(repeated_calls)] == []


def test_no_two_cases_ask_the_same_question():
    asked = defaultdict(list)
    for case in CASES:
        for data in filter(None, [case.data, case.strategy]):
            asked[data, case.r_code, case.python_code].append(case.id)
    assert [ids for ids in asked.values() if len(ids) > 1] == []


def test_no_golden_is_left_without_its_case():
    recorded = {path.relative_to(GOLDENS).as_posix().removesuffix(".json") for path in GOLDENS.rglob("*.json")}
    assert recorded == BY_ID.keys()


def test_cases_use_only_pinned_packages():
    with_r = {"base", "stats", "utils", "splines", "methods", "tools"}
    used = {package for case in CASES for package in case.packages}
    assert used <= {*pins().conda_forge, *pins().cran, *pins().on_request, *with_r}
