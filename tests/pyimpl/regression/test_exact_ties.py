"""The exact likelihood of tied events."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.core.errors import InfiniteEstimateError

FORMULA = "Surv(time, status) ~ x + z + strata(g)"


def rows(seed, n):
    rng = np.random.default_rng(seed)
    columns = {"time": rng.integers(1, 4, n), "status": np.arange(n) % 3 > 0, "g": np.arange(n) % 2}
    return pd.DataFrame(columns | {"x": rng.normal(size=n), "z": rng.normal(size=n)})


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1))
def test_the_likelihood_sums_over_every_subset(seed):
    data, expected = rows(seed, 14), 0
    eta = 0.7 * data.x - 0.4 * data.z
    for (g, time), events in data[data.status].groupby(["g", "time"]):
        subsets = combinations(eta[(data.g == g) & (data.time >= time)], len(events))
        expected += eta[events.index].sum() - np.log(sum(np.exp(sum(one)) for one in subsets))
    assert rp.cox(FORMULA, data, "exact", init=[0.7, -0.4], max_iterations=0).loglik == pytest.approx(expected)


def test_a_resample_is_fitted_as_its_repeated_rows():
    data = rows(1, 40)
    counts = np.random.default_rng(2).integers(0, 3, (2, 40))
    found = rp.cox(FORMULA, data, "exact").refit(counts.astype(float))
    for line, own in enumerate(counts):
        repeated = rp.cox(FORMULA, data.loc[data.index.repeat(own)].reset_index(), "exact")
        np.testing.assert_allclose(found.coef[line], repeated.coef, rtol=1e-7)


def test_a_large_tie_does_not_overflow_and_nears_logistic_regression():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"time": 1, "x": rng.normal(size=1200)})
    data["status"] = data.x + rng.logistic(size=1200) > 0
    exact = rp.cox("Surv(time, status) ~ x", data, "exact")
    assert exact.coef["x"] == pytest.approx(rp.logistic("status ~ x", data).coef["x"], rel=2e-3)


def test_tied_events_that_differ_do_not_hide_an_infinite_estimate():
    data = pd.DataFrame({"time": 1, "status": [1, 1, 0, 0], "x": [3, 2, 1, 0]})
    with pytest.raises(InfiniteEstimateError):
        rp.cox("Surv(time, status) ~ x", data, "exact")


def test_the_tests_against_zero_are_the_fits_own():
    fit = rp.cox(FORMULA, rows(4, 40), "exact")
    assert rp.global_tests(fit).statistic["score"] == pytest.approx(fit.score.statistic)
    assert rp.global_tests(fit, against=fit.coef).statistic["score"] == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize(
    "asked",
    [
        lambda data: rp.cox(FORMULA, data, "exact", weights="time"),
        lambda data: rp.cox(FORMULA, data, "exact", cluster="time"),
        lambda data: rp.cox(FORMULA, data, "exact", robust=True),
        lambda data: rp.cox(FORMULA, data, "exact", penalty=1),
        lambda data: rp.cox(FORMULA, data, "exact").residuals("dfbeta"),
        lambda data: rp.proportional_hazards_test(rp.cox(FORMULA, data, "exact")),
    ],
)
def test_what_needs_another_likelihood_is_refused(asked):
    with pytest.raises(rp.InputError, match="exact"):
        asked(rows(5, 40))
