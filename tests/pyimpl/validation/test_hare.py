import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

import pyimpl as rp
from pyimpl.kernels.hazard_regression import hazard_regression
from pyimpl.kernels.hazard_splines import ABSENT, LINEAR, HazardSplines, exponential_moments

seeds = st.integers(0, 2**31 - 1)
FORMULA = "Surv(time, death) ~ age + log(bili)"


def samples(seed, size, n=150):
    """Tied times, and hazards that are neither proportional nor linear."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n).round(1)
    time = np.ceil(30 * rng.exponential(np.exp(-np.abs(x))) ** np.exp(0.5 * x))
    counts = rng.multinomial(n, np.full(n, 1 / n), size).astype(float)
    return time.clip(max=60), time < 60, np.tile(x, (size, 1)), counts


@pytest.mark.parametrize("slope", [0, 1e-9, -0.0149, 0.0151, 3, -400])
def test_the_moments_are_the_integrals(slope):
    exposure, widths = np.array([[[2.0], [1.5]]]), np.array([[2, np.inf]])
    with np.errstate(all="ignore"):
        found = exponential_moments(np.full((1, 2, 1), -1.0), np.full((1, 1, 1), slope), exposure, widths)[0, ..., 0]
    sloped = [integrate.quad(lambda u, k=k: u**k * np.exp(slope * u - 1), 0, 2, epsabs=0)[0] for k in range(3)]
    np.testing.assert_allclose(found, [sloped, np.array([1.5, 1.125, 1.125]) / np.e], rtol=1e-9)


def test_the_cumulative_hazard_is_the_integral_of_the_hazard():
    time_knot, x_knot = [ABSENT, 4, ABSENT, 1, ABSENT, 4, 4], [ABSENT, ABSENT, LINEAR, ABSENT, 0.5, LINEAR, 0.5]
    splines = HazardSplines(np.array([time_knot]), np.array([x_knot]), np.array([[-2, 1, 0.5, -3, 1, -1, 0.4]]))
    x = np.array([-1, 0.7, 2])
    for time in (0.5, 4, 7):
        area = integrate.quad_vec(lambda t: np.exp(splines.log_hazard(t, x)), 0, time, points=[1, 4])[0]
        np.testing.assert_allclose(splines.cumulative_hazard(time, x), area, rtol=1e-10)


@settings(max_examples=3)
@given(seed=seeds)
def test_counts_are_repeated_rows_in_any_order_and_any_batch(seed):
    time, event, x, counts = samples(seed, 6)
    rows, at = np.random.default_rng(seed).permutation(np.repeat(np.arange(150), counts[2].astype(int))), np.arange(2.0)
    alone = hazard_regression(time[rows], event[rows], x[:1, rows], np.ones((1, 150)), 5)
    among = hazard_regression(time, event, x, counts, 5).take(np.array([2]))
    np.testing.assert_array_equal([alone.time_knot, alone.x_knot], [among.time_knot, among.x_knot])
    np.testing.assert_allclose(alone.cumulative_hazard(10, at), among.cumulative_hazard(10, at), rtol=1e-5)


@settings(max_examples=3)
@given(seed=seeds, max_terms=st.integers(4, 8))
def test_knots_are_values_of_the_sample_and_products_have_their_factors(seed, max_terms):
    time, event, x, counts = samples(seed, 10)
    splines = hazard_regression(time, event, x, counts, max_terms)
    assert splines.sizes.max() > 2
    for line, size in enumerate(splines.sizes):
        terms, drawn = set(zip(splines.time_knot[line], splines.x_knot[line], strict=True)), counts[line] > 0
        assert len(terms) == size <= max_terms
        for time_knot, x_knot in terms:
            assert time_knot in {ABSENT, *time[drawn & event]}
            assert x_knot in {ABSENT, LINEAR, 0, *x[line, drawn].astype(np.float32).tolist()}
            assert {(time_knot, ABSENT), (ABSENT, x_knot), (time_knot, ABSENT if x_knot == ABSENT else LINEAR)} <= terms


@pytest.mark.parametrize("unit", [86_400, 1 / 365.25])
def test_the_unit_of_time_changes_nothing(pbc, unit):
    fits = {u: rp.cox(FORMULA, pbc.assign(time=pbc.time * u)) for u in (1, unit)}
    tables = [rp.calibrate(fit, 5, 1, horizon=2000.5 * u, smoother="hare").to_frame() for u, fit in fits.items()]
    pd.testing.assert_frame_equal(*tables, atol=1e-6)


def test_it_is_the_default_only_where_rms_would_use_it(pbc):
    like_cph, weighted = rp.cox(FORMULA, pbc, like="cph"), rp.cox(FORMULA, pbc, like="cph", weights=pbc.age)
    result = rp.calibrate(like_cph, 2, 1, horizon=2000)
    assert result.smoother == "hare"
    assert "from hazard regression" in repr(result)
    for fit, options in [(like_cph, {"n_knots": 4}), (weighted, {}), (rp.cox(FORMULA, pbc), {})]:
        assert rp.calibrate(fit, 2, 1, horizon=2000, **options).smoother == "spline"


def test_test_samples_that_are_too_small_give_no_curve(pbc):
    with pytest.warns(rp.RparityWarning, match="100 of 100 points: hare needs 25 rows"):
        result = rp.calibrate(rp.cox(FORMULA, pbc), 20, 1, horizon=2000, smoother="hare", method="crossvalidation")
    assert result.table.apparent.notna().all()


@pytest.mark.parametrize(
    ("rows", "fitted", "options", "message"),
    [
        (312, {"weights": "age"}, {}, "do not hold under case weights"),
        (24, {}, {}, "needs 25 rows and 5 events, and the fit has 24 rows"),
        (312, {}, {"max_terms": 1}, "max_terms must be"),
        (312, {}, {"n_knots": 3}, "no effect"),
        (312, {}, {"smoother": "spline", "max_terms": 4}, "no effect"),
    ],
)
def test_what_it_cannot_do_is_refused(pbc, rows, fitted, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.calibrate(rp.cox(FORMULA, pbc.head(rows), **fitted), 2, **{"horizon": 2000, "smoother": "hare"} | options)


def test_competing_risks_are_refused(pbc):
    fit = rp.fine_gray("Surv(time, status, cause = 2) ~ age", pbc)
    with pytest.raises(rp.InputError, match="cannot allow for competing events"):
        rp.calibrate(fit, 2, horizon=2000, smoother="hare")
