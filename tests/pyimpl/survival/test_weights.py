"""Case weights in the curves, concordance and ROC."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pyimpl as rp

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")
cohorts = given(seed=st.integers(0, 2**32 - 1), n=st.integers(8, 80))
DRAWS = {"n_boot": 20, "seed": 1}


def cohort(seed, n):
    rng = np.random.default_rng(seed)
    status = np.r_[1, 1, 0, 2, rng.integers(0, 3, n - 4)]
    a, b = (rng.normal(size=(2, n)) + (status == 1)).round(1)
    time = np.r_[1, 2, 9, 3, rng.integers(1, 12, n - 4)]
    return pd.DataFrame({"time": time, "status": status, "y": status == 1, "a": a, "b": b, "w": rng.integers(1, 6, n)})


@settings(max_examples=15, deadline=None, derandomize=True)
@cohorts
def test_the_fleming_harrington_curve_is_the_baseline_of_a_cox_fit_without_predictors(seed, n):
    rows = cohort(seed, n)
    surv = rp.Surv(rows.time, rows.y)
    for ties in ("efron", "breslow"):
        curve = rp.fleming_harrington(surv, weights=rows.w, ties=ties).table
        baseline = rp.cox("Surv(time, y) ~ 1", rows, ties, weights="w").baseline_hazard()
        assert_allclose(curve.cumulative_hazard, baseline.cumulative_hazard)
        assert_allclose(rp.fleming_harrington(surv, weights=rows.w / 7, ties=ties).table.se, curve.se)


def estimates(rows, weights):
    surv, causes = rp.Surv(rows.time, rows.y), rp.Surv(rows.time, rows.status, cause=1)
    curve = rp.roc(rows.y, rows.a, weights=weights, direction="auto")
    return [
        rp.kaplan_meier(surv, weights=weights).to_frame()[["at_risk", "events", "censored", "survival"]],
        rp.aalen_johansen(causes, weights=weights).to_frame()[["competing", "risk", "competing_risk", "event_free"]],
        *(rp.concordance(causes, rows.a, method, weights=weights).value for method in ("harrell", "uno")),
        *(curve.to_frame(), curve.best(), curve.at(sensitivity=[0, 0.5, 0.8, 1])),
        *(curve.auc.value, curve.partial_auc(specificity=(0.7, 1))),
    ]


def with_limits(rows, weights):
    surv, causes = rp.Surv(rows.time, rows.y), rp.Surv(rows.time, rows.status, cause=1)
    curve = rp.roc(rows.y, rows.a, weights=weights, direction="auto")
    results = [
        rp.compare_concordance(causes, rows.a, rows.b, "uno", weights=weights),
        rp.compare_roc(rows.y, rows.a, rows.b, weights=weights),
        curve.bootstrap_auc(**DRAWS),
        curve.bootstrap_auc(sensitivity=(0.77, 1), **DRAWS),
        curve.bootstrap_at(0.25, **DRAWS),
    ]
    curves = rp.kaplan_meier(surv, weights=weights), rp.aalen_johansen(causes, weights=weights)
    return [result.to_frame() for result in results] + [each.at([0.5, 2, 4.5, 9]) for each in curves]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, rtol=1e-9, atol=1e-9)


@settings(max_examples=15)
@cohorts
def test_whole_weights_give_the_estimates_of_repeated_rows(seed, n):
    rows = cohort(seed, n)
    assert_same(estimates(rows, rows.w), estimates(rows.loc[rows.index.repeat(rows.w)], None))


@settings(max_examples=8)
@cohorts
def test_the_unit_of_the_weights_changes_no_limit(seed, n):
    rows = cohort(seed, n)
    assert_same(with_limits(rows, rows.w * 0.013), with_limits(rows, rows.w))
    assert_same(with_limits(rows, np.full(n, 0.7)), with_limits(rows, None))


@settings(max_examples=15)
@cohorts
def test_without_competing_events_the_two_curves_agree(seed, n):
    rows = cohort(seed, n)
    surv, times = rp.Surv(rows.time, rows.y), [0.5, 2, 4.5, 8]
    survival, risk = (curve(surv, weights=rows.w / 3).at(times) for curve in (rp.kaplan_meier, rp.aalen_johansen))
    assert_same([survival.survival, survival.se], [1 - risk.risk, risk.se])


def test_a_weighted_curve_has_survfits_value():
    r = np.random.RandomState(7)
    x, age = r.normal(size=160).round(2), r.randint(35, 85, 160)
    _, _, g, _ = r.choice(2, 160), r.choice(3, 160), r.randint(1, 4, 160), r.randint(1, 41, 160)
    w, _, _ = r.uniform(0.3, 2.4, 160).round(2), r.randint(1, 4, 160), r.normal(size=160)
    event = np.ceil(r.exponential(14, 160) / np.exp(0.7 * x + 0.02 * (age - 60) + 0.4 * (g - 2)))
    end = r.randint(2, 31, 160)
    curve = rp.kaplan_meier(rp.Surv(np.minimum(event, end), event <= end), weights=w)
    assert curve.at(10).survival.item() == pytest.approx(0.396470546893078, rel=1e-13)
    assert f"160 rows, weighted, {(event <= end).sum()} events" in repr(curve)


def test_two_cohorts_need_the_weights_of_both():
    rows = cohort(1, 30)
    for options in ({"y_b": rows.y, "weights": rows.w}, {"y_b": rows.y, "weights_b": rows.w}, {"weights_b": rows.w}):
        with pytest.raises(rp.InputError, match="weights_b") as caught:
            rp.compare_roc(rows.y, rows.a, rows.b, **options)
        assert caught.value.option == "weights_b"


def test_limits_along_a_long_run_of_censorings_are_those_of_single_times():
    time = np.arange(1.0, 3001)
    curve = rp.aalen_johansen(rp.Surv(time, np.isin(time, [700, 2900]) + 2 * (time == 1500), cause=1))
    times = time[[0, 400, 800, 1600, 2500, 2950, 2999]]
    assert_allclose(curve.table.loc[times, "upper"], curve.at(times).upper, rtol=1e-12)
