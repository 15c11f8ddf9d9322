"""Limits stay in range and cover with few cases, and the smoothers are unbiased."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import pyimpl as rp
from benchmarks.populations import binormal, censored
from pyimpl.core.small_samples import area_limits, student_limits, student_p_value
from tests.pyimpl.public_calls import ESTIMATORS

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.RparityWarning")

POPULATION = binormal(0.7)


def cohort(seed, n, population=POPULATION, censoring=0.4):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return censored(population.time(rng.random(n), x), rng.exponential(1 / censoring, n)), x


def first_cases(n_cases, marker):
    """No censoring, and a horizon of 1."""
    return rp.Surv(np.where(np.arange(len(marker)) < n_cases, 0.5, 2), np.ones(len(marker))), marker, 1


@pytest.mark.parametrize("auc", [0.6, 0.8, 0.95])
def test_five_cases_are_covered(auc):
    """Plain limits cover 60 to 85%."""
    rng, shift = np.random.default_rng(1), np.sqrt(2) * special.ndtri(auc) * (np.arange(80) < 5)
    found = [rp.time_roc(*first_cases(5, shift + rng.normal(size=80)))[1] for _ in range(150)]
    assert np.mean([each.lower <= auc <= each.upper for each in found]) >= 0.92
    assert np.median([each.upper - each.lower for each in found]) < 0.5


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("sign", [1, -1])
def test_estimates_limits_and_bands_stay_in_range(estimator, sign):
    surv, x = cohort(4, 70, binormal(0.95))
    options = {"powers": [1]} if estimator == "fractional_polynomial" else {}
    result = rp.time_roc(surv, sign * x, [0.4, 1, 1.6], estimator, n_boot=30, seed=1, **options)
    band = result.band(n_sim=200).table
    for table in (result.table, band, *([] if result.concordance is None else [result.concordance])):
        values = table[["lower", "estimate", "upper"]].dropna().to_numpy()
        assert len(values) and values.min() >= 0 and values.max() <= 1 and (np.diff(values) >= 0).all()
    assert not ((band.lower > result.table.lower) | (band.upper < result.table.upper)).any()


def test_a_perfect_marker_has_limits_of_some_width():
    result = rp.time_roc(*first_cases(5, -np.arange(50.0)), cutoff=-4.5)
    assert (result[1].value, result[1].upper) == (1, 1) and 0.6 < result[1].lower < 0.8
    assert (result.accuracy.lower < 0.95).all() and (result.accuracy.upper == 1).all()


def test_two_cases_give_no_limits_and_no_test():
    a, b = (rp.time_roc(*first_cases(2, x)) for x in np.random.default_rng(1).normal(size=(2, 50)))
    assert np.isnan([a[1].lower, a[1].upper, a.band()[1].lower]).all() and "No limits at 1: fewer than 3" in repr(a)
    assert rp.compare_time_roc(a, b, adjusted=True).table[["lower", "p_value", "p_adjusted"]].isna().all(axis=None)
    surv, x, _ = first_cases(2, np.sin(np.arange(50.0)))
    assert np.isnan(rp.concordance(surv, x, horizon=1).lower)
    result = rp.nri(surv.time < 1, special.expit(x), special.expit(2 * x), min_change=0, n_boot=50, seed=1)
    assert np.isnan(result["nri"].lower) and result["nri_nonevents"].lower < 0 and "none from fewer" in repr(result)


def test_a_large_sample_keeps_the_limits_of_r(pbc):
    ours, plain = (rp.time_roc(rp.Surv(pbc.time, pbc.death), pbc.bili, 2000, like=o) for o in (None, "riskRegression"))
    pd.testing.assert_frame_equal(ours.table, plain.table)


@given(st.floats(0, 1), st.floats(0, 0.3), st.floats(3, 500), st.floats(3, 500))
def test_score_limits_hold_the_estimate_and_mirror_with_it(area, se, cases, controls):
    table = pd.concat([rp.Estimate.normal(value, se, 0.95).to_frame() for value in (area, 1 - area)])
    own, mirrored = area_limits(table, np.full(2, cases), np.full(2, controls), 1.96).to_numpy()[:, 2:]
    assert 0 <= own[0] <= area <= own[1] <= 1
    np.testing.assert_allclose(own, 1 - mirrored[::-1], atol=1e-6)


@given(st.floats(-0.5, 0.5), st.floats(0.001, 0.1), st.floats(3, 40))
def test_a_difference_is_significant_just_when_its_limits_leave_out_zero(difference, se, size):
    sizes, table = np.array([size]), rp.Estimate.normal(difference, se, 0.95).to_frame()
    lower, upper = student_limits(table, sizes, special.ndtri(0.975)).to_numpy()[0, 2:]
    assert (student_p_value(np.array([difference / se]), sizes)[0] < 0.05) == (lower > 0 or upper < 0)


@pytest.mark.parametrize("censoring", [1e-9, 0.4])
@pytest.mark.parametrize(
    ("estimator", "like"), [("nearest_neighbour", "survivalROC"), ("kernel_density", "smoothROCtime")]
)
def test_smoothing_leaves_no_bias_on_a_skewed_marker(estimator, like, censoring):
    surv, x = cohort(1, 3000, censoring=censoring)
    unsmoothed = rp.time_roc(surv, x, 1)[1].value
    assert rp.time_roc(surv, np.exp(2 * x), 1, estimator, n_boot=0)[1].value == pytest.approx(unsmoothed, abs=0.004)
    as_in_r = rp.time_roc(surv, np.exp(2 * x), 1, estimator, like=like)[1]
    assert as_in_r.value < unsmoothed - 0.02 and np.isnan(as_in_r.lower)


@pytest.mark.parametrize("estimator", ["mean_rank", "kernel_density"])
def test_an_early_incident_auc_is_not_that_of_later_events(estimator):
    """A window that reaches only forwards gives 0.02 too little."""
    results = (
        rp.time_roc(*cohort(seed, 4000), 0.15, estimator, definition="incident/dynamic", n_boot=0) for seed in range(20)
    )
    assert np.mean([r[0.15].value for r in results]) == pytest.approx(
        POPULATION.auc(0.15, "incident/dynamic"), abs=0.008
    )


def test_an_incident_auc_long_after_the_last_event_has_no_limits():
    surv, x = cohort(1, 300)
    result = rp.time_roc(rp.Surv(surv.time, surv.event & (surv.time < 1)), x, [0.8, 2], "mean_rank", n_boot=20, seed=1)
    assert result.table.lower.isna().tolist() == [False, True]


def test_like_names_the_estimators_that_follow_the_package():
    with pytest.raises(rp.InputError, match="choose from 'km', 'nearest_neighbour'"):
        rp.time_roc(*cohort(1, 50), 1, like="survivalROC")


def test_the_span_of_conditional_probabilities_shrinks_in_a_large_cohort():
    surv, x = cohort(1, 24_000, censoring=0.01)
    ours, as_in_r = (rp.time_roc(surv, x, 1, "conditional_probability", n_boot=0, like=o) for o in (None, "tdROC"))
    assert (ours.settings["span"], as_in_r.settings["span"]) == pytest.approx((0.05, 0.1))


def test_an_area_that_rounding_keeps_from_1_has_limits_of_some_width():
    table = pd.DataFrame([[1 - 2e-16, 1e-18, 1 - 2e-16, 1 - 2e-16]], columns=["estimate", "se", "lower", "upper"])
    lower, upper = area_limits(table, np.array([100.0]), np.array([100.0]), 1.96).to_numpy()[0, 2:]
    assert lower < 0.99 and upper == 1


def test_static_cases_that_thin_out_are_centred_on_the_horizon():
    """The plain window gives 0.026 too much."""
    strong, options = binormal(0.92), {"definition": "incident/static", "static_horizon": 2.8}
    found = [rp.time_roc(*cohort(seed, 2000, strong), 2.8, **options)[2.8].value for seed in range(60)]
    assert np.mean(found) == pytest.approx(strong.auc(2.8, **options), abs=0.01)


def test_the_mean_rank_at_the_first_events_counts_as_few_cases():
    surv, x = cohort(1, 2000)
    first = np.sort(surv.time[surv.event])[2]
    assert 3 < rp.time_roc(surv, x, first, "mean_rank", n_boot=0).sizes.cases.item() < 20


@pytest.mark.parametrize(
    "options", [{"weighting": "cox"}, {"estimator": "heagerty_zheng", "coefficient": "schoenfeld"}]
)
def test_workers_count_the_infinite_refits_too(options):
    surv, marker = rp.Surv(np.arange(1, 11), [1, 0, 1, 1, 0, 1, 0, 1, 0, 0]), [9, 7, 10, 5, 8, 6, 3, 1, 4, 2]
    with pytest.warns(rp.RparityWarning):
        one, two = (rp.time_roc(surv, marker, 4, n_boot=40, seed=1, n_jobs=n_jobs, **options) for n_jobs in (None, 2))
    assert one.n_diverging == two.n_diverging > 0 and one.replicates.equals(two.replicates)


@pytest.mark.parametrize("weighting", ["marginal", "cox", "aalen"])
@pytest.mark.parametrize("cycle", [[1.0], [1.0, 2.5, 0.4]])
def test_only_the_ratios_of_the_weights_matter(pbc, weighting, cycle):
    surv, weights = rp.Surv(pbc.time, pbc.death), np.resize(cycle, len(pbc))
    options = {"weighting": weighting, "cutoff": 2, "seed": 1} | ({} if weighting == "marginal" else {"n_boot": 20})
    plain, scaled = (rp.time_roc(surv, pbc.bili, 2000, weights=unit * weights, **options) for unit in (1, 370))
    # timeROC's Cox fit stops early, by a rule that depends on the size of the log-likelihood.
    rtol = 1e-4 if weighting == "cox" else 1e-9
    pd.testing.assert_frame_equal(plain.table, scaled.table, rtol=rtol)
    pd.testing.assert_frame_equal(plain.accuracy, scaled.accuracy, rtol=rtol)
