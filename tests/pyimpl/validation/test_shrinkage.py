import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp


@settings(max_examples=8)
@given(factor=st.floats(0, 1))
def test_a_shrunken_model_keeps_the_event_rate(pbc, factor):
    fit = rp.logistic("death ~ age + I(2 * age) + log(bili)", pbc)
    model = rp.shrink(fit, factor).model
    assert model.predict(pbc).mean() == pytest.approx(pbc.death.mean(), rel=1e-7)
    np.testing.assert_allclose(model.coef[1:], factor * fit.coef[1:])


def test_a_factor_of_one_changes_no_risk_in_any_stratum(pbc):
    fit = rp.cox("Surv(time, death) ~ age + log(bili) + strata(sex)", pbc)
    np.testing.assert_allclose(rp.shrink(fit, 1).model.predict(pbc, horizon=2000), fit.predict(horizon=2000))


def test_after_selection_it_is_the_selected_model_that_is_shrunk(pbc):
    validation = rp.validate(fit := rp.logistic("death ~ trt + age + log(bili)", pbc), n_boot=30, seed=1, bw=True)
    result = rp.shrink(fit, validation)
    expected = rp.shrink(rp.logistic("death ~ age + log(bili)", pbc), validation["Slope"].value).model
    np.testing.assert_allclose(result.model.predict(pbc), expected.predict(pbc), rtol=1e-8)
    assert "seed 1" in repr(result)


def test_a_factor_is_from_0_to_1_and_of_this_fit(pbc):
    fit, other = (rp.logistic(f"death ~ {term}", pbc) for term in ("age", "bili"))
    for factor, message in [(90, "from 0 to 1"), ("0.9", "from 0 to 1"), (rp.validate(other, n_boot=2), "another fit")]:
        with pytest.raises(rp.InputError, match=message):
            rp.shrink(fit, factor)
    with pytest.warns(rp.RparityWarning, match="set to 1"):
        assert rp.shrink(fit, n_boot=200, seed=1).factor == 1


@pytest.mark.parametrize("smoother", ["ridge", "kernel"])
def test_the_exact_optimism_is_that_of_a_simulation(smoother):
    rng, n, sigma = np.random.default_rng(1), 40, 1.5
    x = rng.normal(size=(n, 12))
    truth, centred = np.sin(2 * x[:, 0]) + x[:, 1], x - x.mean(axis=0)
    if smoother == "ridge":
        hat = 1 / n + centred @ np.linalg.solve(centred.T @ centred + 10 * np.eye(12), centred.T)
        exact = rp.ridge_optimism(truth, x, 10, sigma=sigma)
    else:
        kernel = np.exp(-8 * (x[:, :1] - x[:, 0]) ** 2)
        exact = rp.smoother_optimism(truth, hat := kernel / kernel.sum(axis=1, keepdims=True), sigma=sigma)
    seen, new = truth + rng.normal(0, sigma, (2, 20_000, n))
    gaps = ((seen - seen @ hat.T) ** 2 - (new - seen @ hat.T) ** 2).mean(axis=1)
    assert exact.to_frame().optimism.item() == pytest.approx(gaps.mean(), abs=3 * gaps.std() / np.sqrt(len(gaps)))


@given(seed=st.integers(0, 2**31), p=st.integers(1, 15))
def test_a_penalty_takes_ridge_from_least_squares_to_the_mean(seed, p):
    y, *columns = np.random.default_rng(seed).normal(size=(p + 1, 10))
    table = rp.ridge_optimism(y, np.transpose(columns), [0, 1, 10, 1e15], sigma=1).to_frame()
    assert table.df.is_monotonic_decreasing and table.apparent.is_monotonic_increasing
    assert (table.df.iloc[0], table.df.iloc[-1], table.apparent.iloc[-1]) == pytest.approx((min(p + 1, 10), 1, y.var()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rp.ridge_optimism([1, 2, 3], [1, 2, 4], -1), "0 or more"),
        (lambda: rp.ridge_optimism([1, 2, 3], [1, 2], 1), "different lengths"),
        (lambda: rp.ridge_optimism([1, 2, 3], [1, None, 2], 1), "1 in x"),
        (lambda: rp.ridge_optimism([1, 2], [1, 2], 1), "Give sigma="),
        (lambda: rp.smoother_optimism([1, 2, 3], np.eye(2)), "3 by 3"),
        (lambda: rp.smoother_optimism([1, 2], np.eye(2), sigma=-1), "standard deviation"),
        (lambda: rp.ordinal_log_loss(["low", "high"], np.eye(2)), "no order"),
        (lambda: rp.ordinal_log_loss([1, 2], np.full((2, 3), 1 / 3)), "one column for each"),
        (lambda: rp.ordinal_log_loss([1, 2], [[0.5, 1], [0.2, 1]]), "not cumulative"),
        (lambda: rp.ordinal_log_loss([1, 2], pd.DataFrame(np.eye(2))), "no column for the level 2"),
        (lambda: rp.ordinal_log_loss([1, None, 2], np.full((3, 2), 0.5)), "1 in outcome"),
        (lambda: rp.proportional_odds("age ~ s100b", rp.load_dataset("aSAH").assign(age=range(113))), "113 levels"),
        (lambda: rp.proportional_odds("wfns ~ age - 1", rp.load_dataset("aSAH")), "cannot be left out"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(rp.InputError, match=message):
        call()


def test_a_level_that_was_given_no_chance_leaves_no_log_loss():
    with pytest.warns(rp.RparityWarning, match="given no chance"):
        assert np.isnan(rp.ordinal_log_loss([1, 2], [[1, 0], [1, 0]]))


@settings(max_examples=6)
@given(scale=st.sampled_from([1e-8, -1, 1e8]), shift=st.sampled_from([0, 1e5]))
def test_units_and_a_collinear_term_change_no_ordinal_prediction(pbc, scale, shift):
    changed = pbc.assign(age=scale * (pbc.age + shift), stage=-pbc.stage)
    fit = rp.proportional_odds("stage ~ age + bili + I(3 * bili)", changed)
    assert fit.coef.isna().tolist() == [False] * 5 + [True]
    expected = rp.proportional_odds("stage ~ age + bili", pbc).predict()
    np.testing.assert_allclose(fit.predict().iloc[:, ::-1], expected, rtol=1e-8)


def test_after_a_selection_the_table_compares_the_selected_model_with_itself(pbc):
    fit = rp.logistic("death ~ trt + age + log(bili) + hepato", pbc)
    result = rp.shrink(fit, rp.validate(fit, n_boot=20, seed=1, bw=True))
    table = result.to_frame().drop("(Intercept)")
    np.testing.assert_allclose(table.shrunken, result.factor * table.original)
    assert table.full.equals(fit.coef.iloc[1:]) and table.original["trt"] == 0
    assert "dropped 'trt'" in repr(result) and "before selection" in repr(result)
