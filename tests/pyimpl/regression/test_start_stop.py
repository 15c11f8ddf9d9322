"""Cox fits with entry times, the splitting of follow-up, and fits that start or stop where they are told."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from conformance.cases.fitting.episode_data import TIED_EPISODES
from pyimpl.kernels.risk_sets import RiskSets
from pyimpl.kernels.spans import Spans

SEEDS = st.integers(0, 2**32 - 1)
FORMULA = "Surv(start, stop, death) ~ age + log(bili) + albumin"


@pytest.fixture(scope="module")
def episodes():
    return TIED_EPISODES.load()


@given(SEEDS, st.integers(0, 40))
def test_sums_over_spans_keep_their_digits_whatever_has_left(seed, size):
    rng = np.random.default_rng(seed)
    first, end = rng.integers(0, size + 1, (2, 30))
    inside = (first[:, None] <= np.arange(size)) & (np.arange(size) < end[:, None])
    by_row, by_position = (np.exp(rng.normal(0, 60, (length, 2))) for length in (30, size))
    spans = Spans(first, end, size)
    np.testing.assert_allclose(spans.by_position(by_row), inside.T @ by_row, rtol=1e-13)
    np.testing.assert_allclose(spans.by_row(by_position), inside @ by_position, rtol=1e-13)


@given(SEEDS, st.booleans())
def test_the_few_pairs_imply_exactly_the_order_that_all_risk_sets_do(seed, late):
    rng = np.random.default_rng(seed)
    entry, stratum, event = rng.integers(0, 8, 16) * late, rng.integers(0, 2, 16), rng.random(16) < 0.6
    time = entry + rng.integers(1, 6, 16)
    every = event[:, None] & (stratum[:, None] == stratum) & (entry < time[:, None]) & (time[:, None] <= time)
    few = np.zeros_like(every)
    few[RiskSets(time, event, stratum, entry if late else None).pairs()] = True
    closures = [np.linalg.matrix_power(1.0 * pairs + np.eye(16), 16) > 0 for pairs in (every, few)]
    np.testing.assert_array_equal(*closures)


@settings(max_examples=4)
@given(st.lists(st.integers(0, 5000), min_size=1, max_size=4), st.sampled_from(["efron", "breslow"]))
def test_splitting_follow_up_changes_nothing(cuts, ties):
    data = rp.load_dataset("pbc").head(80).eval("time = time // 300 * 300 + 300")
    pieces = rp.split_follow_up("Surv(time, status == 2)", data, cuts)
    whole = rp.cox("Surv(time, status == 2) ~ age + bili + strata(trt)", data, ties, weights="stage", cluster="id")
    split = rp.cox("Surv(tstart, time, event) ~ age + bili + strata(trt)", pieces, ties, weights="stage", cluster="id")
    for numbers in (
        lambda fit: fit.summary(),
        lambda fit: fit.residuals("deviance", collapse=True),
        lambda fit: fit.predict_interval(data.head(3), 2000),
        lambda fit: rp.concordance(fit).to_frame(),
        lambda fit: rp.proportional_hazards_test(fit).smooth(),
        lambda fit: rp.proportional_hazards_test(fit).to_frame(),
    ):
        np.testing.assert_allclose(numbers(split), numbers(whole), rtol=1e-8)


@pytest.mark.parametrize("terms", ["age", "age + log(bili) + albumin + strata(trt)"])
def test_a_batch_of_refits_equals_fits_to_repeated_rows(episodes, terms):
    fit = rp.cox(f"Surv(start, stop, death) ~ {terms}", episodes, weights="whole")
    counts = np.random.default_rng(1).poisson(1, (9, fit.n))
    for coef, line in zip(fit.refit(counts.astype(float)).coef[:3], counts, strict=False):
        repeated = rp.cox(fit.frame.formula, episodes.loc[episodes.index.repeat(line)], weights="whole")
        np.testing.assert_allclose(coef, repeated.coef, rtol=1e-9)


def test_validation_resamples_whole_patients(episodes):
    plain, clustered = rp.cox(FORMULA, episodes), rp.cox(FORMULA, episodes, cluster="id")
    with pytest.raises(rp.InputError, match="resampled together"):
        rp.validate(plain)
    found = rp.validate(clustered, n_boot=5, seed=1)
    pd.testing.assert_frame_equal(
        found.to_frame(), rp.validate(plain, n_boot=5, seed=1, cluster=episodes.id).to_frame()
    )
    assert found.to_frame().apparent["Dxy"] == pytest.approx(2 * rp.concordance(plain).value - 1)


def test_a_model_of_episodes_is_saved_like_any_other(episodes, tmp_path):
    fit = rp.cox(f"{FORMULA} + I(2 * age) + I(stop > 0)", episodes)
    fit.save(tmp_path / "model.json")
    loaded = rp.load_model(tmp_path / "model.json").predict(episodes, horizon=2000)
    np.testing.assert_allclose(loaded, rp.cox(FORMULA, episodes).predict(horizon=2000), rtol=1e-9)


def test_a_patient_with_several_events_has_a_poisson_deviance(episodes):
    fit, family = rp.cox(FORMULA, episodes), episodes.id // 10
    observed, expected = (values.groupby(family).sum() for values in (episodes.death, fit.expected_events()))
    squares = 2 * (observed * np.log(observed.clip(lower=1) / expected) - observed + expected)
    assert observed.max() > 1
    np.testing.assert_allclose(fit.residuals("deviance", collapse=family) ** 2, squares)


def test_expected_events_are_unknown_past_the_baseline(episodes):
    new = episodes.head(4).assign(stop=[600, 300, 9000, np.nan])
    with pytest.warns(rp.RparityWarning, match="1 row followed past"):
        assert rp.cox(FORMULA, episodes).expected_events(new).isna().tolist() == [False, False, True, True]


def test_a_start_changes_no_refit_and_a_stopped_fit_has_none(pbc):
    formula = "Surv(time, death) ~ age + bili"
    usual, started = rp.cox(formula, pbc), rp.cox(formula, pbc, init=rp.cox(formula, pbc).coef, max_iterations=1)
    tables = [rp.validate(fit, n_boot=5, seed=1).to_frame().corrected for fit in (usual, started)]
    np.testing.assert_allclose(*tables, rtol=1e-7)
    with pytest.warns(rp.RparityWarning, match="did not converge in 2"):
        stopped = rp.cox(formula, pbc, max_iterations=2)
    assert "stopped after 2 iterations" in repr(stopped) and not started.stopped
    smaller = rp.cox("Surv(time, death) ~ age", pbc)
    for ask in (
        lambda: rp.validate(stopped),
        lambda: rp.calibrate(stopped, horizon=2000),
        lambda: rp.nri_from_fits(smaller, stopped, [0.3], horizon=2000),
        lambda: rp.likelihood_ratio_test(smaller, stopped),
        lambda: rp.proportional_hazards_test(stopped),
    ):
        with pytest.raises(rp.InputError, match="max_iterations=2"):
            ask()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda d: rp.cox(FORMULA, d, init=[0, 0]), "needs one for 'age'"),
        (lambda d: rp.cox(FORMULA, d, init={"age": 0}), "must have the terms"),
        (lambda d: rp.cox(FORMULA, d, init=[300, 0, 0]), "flat at init"),
        (lambda d: rp.cox(FORMULA, d, max_iterations=-1), "whole number"),
        (lambda d: rp.cox(FORMULA, d).residuals(collapse=True), "has no cluster"),
        (lambda d: rp.cox(FORMULA, d).residuals("schoenfeld", collapse=d.id), "do not add up"),
        (lambda d: rp.concordance(rp.cox(FORMULA, d), method="uno"), "Uno's C does not allow for entry"),
        (lambda d: rp.split_follow_up("death", d, 1), "must be a Surv"),
        (lambda d: rp.split_follow_up("Surv(stop, death)", d, -1), "negative"),
        (lambda d: rp.split_follow_up("Surv(start, death)", d, 1), "ends at 0"),
        (lambda d: rp.split_follow_up("Surv(stop, death)", d, 1, episode="age"), "already have a column 'age'"),
        (lambda d: rp.split_follow_up("Surv(stop, death)", d, 1, start="stop"), "different names"),
    ],
)
def test_bad_input_is_refused(episodes, ask, message):
    with pytest.raises(rp.InputError, match=message):
        ask(episodes)


def test_a_competing_event_stays_one_in_its_last_piece():
    data = pd.DataFrame({"t": [3, 8], "s": [2, 1]}, ["a", "b"])
    pieces = rp.split_follow_up("Surv(event = s, time = t, cause = 2, censored = 0)", data, 5, patient="id")
    assert pieces[["id", "t", "event"]].to_numpy().tolist() == [["a", 3, 1], ["b", 5, 0], ["b", 8, 2]]
