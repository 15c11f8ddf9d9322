"""Pseudo-values, and the measures over all of follow-up."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.evaluation.squared_errors import SquaredErrors
from pyimpl.kernels.follow_up import FollowUp
from tests.pyimpl.public_calls import COHORT

TIME, RISK, X = COHORT["time"], COHORT["risk"], COHORT["x"]
SURV = rp.Surv(TIME, np.where((COHORT["event"] == 0) & (COHORT["centre"] == 0), 2, COHORT["event"]), cause=1)
FOLLOW_UP = st.lists(st.tuples(st.integers(1, 6), st.integers(0, 2)), min_size=1, max_size=14)


def with_an_event(rows):
    return rp.Surv(*np.array([(1, 1), *rows]).T, cause=1, censored=0)


def observed(surv, horizon):
    follow_up = FollowUp(surv, horizon)
    return follow_up.incidence(np.ones((1, len(surv))), follow_up.case)[0, -1]


@given(FOLLOW_UP, st.integers(1, 6))
def test_pseudo_values_are_those_of_leaving_each_row_out(rows, horizon):
    surv = with_an_event(rows)
    n, horizon = len(surv), min(horizon, surv.time.max())
    without = np.array([observed(surv[np.arange(n) != row], horizon) for row in range(n)])
    expected = n * observed(surv, horizon) - (n - 1) * without
    np.testing.assert_allclose(rp.pseudo_values(surv, horizon), expected, atol=1e-12)


@given(FOLLOW_UP)
def test_without_censoring_pseudo_values_and_the_brier_score_are_those_of_a_binary_outcome(rows):
    surv = with_an_event([(time, max(status, 1)) for time, status in [*rows, (7, 1)]])
    y, risk = surv.event & (surv.time <= 3), np.linspace(0.1, 0.9, len(surv))
    np.testing.assert_allclose(rp.pseudo_values(surv, 3), y, atol=1e-12)
    errors = pd.Series((y - risk) ** 2)
    found = rp.brier_curve(surv, risk, 3)["brier"].iloc[0]
    assert [found.estimate, found.se] == pytest.approx([errors.mean(), errors.sem()])


@pytest.mark.parametrize(("covariates", "error"), [({"x": X}, 1e-4), (None, 0.01)])
def test_a_rows_influence_is_the_derivative_of_the_brier_score_by_its_weight(covariates, error):
    follow_up = FollowUp(rp.Surv(TIME + np.arange(len(X)) / 1000, SURV.status, cause=1))
    weights = 1 + COHORT["centre"] / 2

    def score(weights):
        return SquaredErrors(follow_up, weights / weights.mean(), covariates).scores(6, RISK)[0]

    slopes = [(score(weights * (1 + 1e-4 * row)).value - score(weights).value) / 1e-4 for row in np.eye(len(X))[:12]]
    # Kaplan and Meier's curve is linearised as its cumulative hazard is, with an error of 1 over those at risk.
    np.testing.assert_allclose(score(weights).influence[:12], len(X) * np.array(slopes), atol=error)


def test_limits_without_resampling_are_there_for_a_surv():
    result = rp.evaluate(SURV, RISK, 6, n_boot=0, weights=1 + COHORT["centre"])
    assert list(result.to_frame().lower.dropna().index) == ["brier", "scaled_brier", "oe_ratio", "calibration_slope"]
    assert "limits without resampling" in repr(result)
    scaled = rp.brier_curve(SURV, RISK, 6, weights=7 + 7 * COHORT["centre"])["scaled_brier"]
    np.testing.assert_allclose(result["scaled_brier"].to_frame(), scaled)


def test_horizons_may_come_in_any_order_and_before_the_first_event():
    risks = pd.DataFrame({6: RISK, 0.5: RISK / 9, 3: RISK / 2})
    result = rp.brier_curve(SURV, risks)
    pd.testing.assert_frame_equal(result.to_frame(), rp.brier_curve(SURV, risks.sort_index(axis=1)).to_frame())
    assert result["brier"].estimate[0.5] == pytest.approx(np.mean((RISK / 9) ** 2))
    assert np.isnan(result["scaled_brier"].estimate[0.5])
    assert result.integrated.estimate["brier"] == pytest.approx(result["brier"].estimate @ [2.5, 3, 0] / 6)


def test_reversing_a_score_turns_d_round_and_keeps_its_r_squared():
    one, other = rp.royston_d(SURV, X), rp.royston_d(SURV, -X)
    assert other["d"].upper == pytest.approx(-one["d"].lower)
    np.testing.assert_allclose(other["r2"].to_frame(), one["r2"].to_frame())
    assert rp.royston_d(SURV, COHORT["centre"])["r2"].lower == 0


def test_rows_that_expect_no_event_are_left_out_and_counted():
    expected = np.where(TIME == 1, 0, TIME * np.exp(X) / 10)
    with pytest.warns(rp.RparityWarning, match="where the model expects none"):
        result = rp.poisson_calibration(SURV, expected, X)
    assert (result.n, result.n_unexposed) == ((TIME > 1).sum(), (TIME == 1).sum())
    assert result["oe_ratio"].value == pytest.approx(SURV.event[TIME > 1].sum() / expected.sum())
    assert result.curve([0, 99]).estimate.isna().tolist() == [False, True]


def test_the_errors_of_a_curve_are_those_of_evaluate_and_survive_pickling():
    result = rp.evaluate(SURV, RISK, 6, n_boot=0, weights=1 + COHORT["centre"])
    errors = pickle.loads(pickle.dumps(result.calibration_curve())).errors().head(4)
    np.testing.assert_allclose(errors, result.to_frame().estimate[errors.index])
    groups = rp.calibration_curve(COHORT["y"], RISK, method="groups")
    assert groups.errors()["ici"] == pytest.approx(rp.evaluate(COHORT["y"], RISK, n_boot=0)["ece"].value)


def test_curves_at_several_horizons_are_named_by_them():
    ax = None
    for horizon in (3, 6, 9):
        ax = rp.calibration_curve(SURV, RISK, horizon=horizon).plot(ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Ideal", "By 3", "By 6", "By 9"]
    assert (ax.get_ylabel(), len(ax.patches)) == ("Observed risk", 0)


def test_overlaid_brier_curves_share_one_reference():
    one, other = (rp.brier_curve(SURV, {3: risk / 2, 6: risk}) for risk in (RISK, COHORT["other"]))
    ax = other.plot(one.plot(label="One"), label="Other")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["The observed risk for all", "One", "Other"]
    assert rp.poisson_calibration(SURV, TIME * np.exp(X) / 10, X).plot().get_yscale() == "log"


def curve(**options):
    return lambda: rp.calibration_curve(SURV, RISK, horizon=6, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (curve(method="loess", weights=1 + RISK), "Pseudo-values take no weights"),
        (curve(like="FGR", weights=1 + RISK), "does not hold under sampling weights"),
        (curve(like="loess"), "does not apply"),
        (curve(knots=[0.2, 0.5]), "from 3 to 7 risks"),
        (curve(knots=[0.2, 0.5, 0.7], n_knots=3), "not both"),
        (curve(method="nearest_neighbour", bandwidth=5), "between 0 and 1"),
        (lambda: rp.brier_curve(SURV, np.c_[RISK, RISK]), "Give horizons="),
        (lambda: rp.brier_curve(SURV, RISK, [3, 6]), "1 column for 2 horizons"),
        (lambda: rp.brier_curve(SURV, {3: RISK, 6: RISK}, [6, 3]), "Make them agree"),
        (lambda: rp.brier_curve(SURV, {3: RISK, 6: RISK}, reference={3: RISK, 5: RISK}), "columns of reference"),
        (lambda: rp.brier_curve(SURV, RISK, 99), "No one is followed past"),
        (lambda: rp.brier_curve(SURV, RISK, 6, covariates=SURV.status == 0), "model of censoring cannot be fitted"),
        (lambda: rp.pseudo_calibration(SURV, np.full(len(X), 0.3), 6), "same risk"),
        (lambda: rp.pseudo_calibration(rp.Surv([1, 2, 8, 9], [1, 1, 0, 0]), [0.8, 0.7, 0.3, 0.2], 6), "infinite"),
        (lambda: rp.poisson_calibration(SURV, -TIME, X), "negative"),
        (lambda: rp.poisson_calibration(SURV, TIME, SURV.event), "infinite"),
        (lambda: rp.royston_d(SURV, 0 * X), "same score"),
        (lambda: rp.oe_ratio(SURV, 0 * X, 6), "Every risk is 0"),
    ],
)
def test_what_has_no_answer_is_refused(call, message):
    with pytest.raises(rp.InputError, match=message):
        call()
