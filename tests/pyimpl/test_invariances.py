"""What must not change the result of any public function."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from tests.pyimpl.public_calls import COHORT, COLUMNS, FITS, assert_same, call, plain, run, table, takes, taking

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

# There are many calls, so each gets few examples.
few = settings(max_examples=settings().max_examples // 8)
seeds, N = st.integers(0, 2**32), len(COHORT["y"])
# These take the marker's own scale: as a covariate, or for the distance between neighbours.
ESTIMATORS = "nearest_neighbour conditional_probability kernel_density heagerty_zheng cox_average absolute_risk"
ON_ITS_SCALE = ["interval_time_roc", *(f"time_roc: {name}" for name in ESTIMATORS.split())]


# These draw folds by position, or take each row as a step in time.
@pytest.mark.parametrize("name", taking(but=["combine_markers", "dynamic_logistic", "patient_folds"]))
@few
@given(seed=seeds)
def test_the_order_of_rows(name, seed):
    order = np.random.default_rng(seed).permutation(N)
    assert_same(run(name, lambda values: values[order]), plain(name))


@pytest.mark.parametrize("name", taking("time"))
@few
@given(unit=st.sampled_from([365.25, 1 / 24, 30.4375, 7]))
def test_the_unit_of_time(name, unit):
    found = run(name, time=COHORT["time"] / unit, horizon=COHORT["horizon"] / unit)
    # A Weibull intercept is a log time.
    rows = slice(name in ("weibull", "parametric_survival"), None)
    assert_same(found[rows], plain(name)[rows])


@pytest.mark.parametrize("name", taking("x", among=COLUMNS, but=ON_ITS_SCALE))
@few
@given(transform=st.sampled_from([np.exp, np.cbrt, np.arctan]), scale=st.floats(0.1, 3))
def test_a_rising_transform_of_a_marker(name, transform, scale):
    assert_same(run(name, x=transform(scale * COHORT["x"])), plain(name))


@pytest.mark.parametrize("name", [*FITS, *ON_ITS_SCALE, "combine_markers", "nri_from_fits", "validate", "calibrate"])
@few
@given(scale=st.sampled_from([1e9, 1e-6, 7]), shift=st.sampled_from([2000, -30, 0]))
def test_the_scale_and_origin_of_a_covariate(name, scale, shift):
    x = scale * (COHORT["x"] + shift)
    if name in FITS:
        horizon = {"horizon": 6} if "time" in takes(name) else {}
        assert_same(call(name, x=x).predict(**horizon), call(name).predict(**horizon))
    else:
        assert_same(run(name, x=x), plain(name))


# With Efron's ties, two rows are two tied events, and one row of weight 2 is one event, as in R.
WEIGHTED = {"logistic": {}, "cox": {"ties": "breslow"}, "weibull": {}, "concordance": {}, "compare_concordance": {}}


@pytest.mark.parametrize("name", [*WEIGHTED, "time_roc: ipcw"])
@few
@given(seed=seeds)
def test_repeated_rows_against_whole_weights(name, seed):
    counts, options = np.random.default_rng(seed).integers(1, 4, N), WEIGHTED.get(name, {})
    repeated = run(name, lambda values: values.repeat(counts), options)
    assert_same(run(name, options=options | {"weights": counts})[:, 0], repeated[:, 0])


@pytest.mark.parametrize("like", ["glm", "lrm", "coxph", "cph", "survreg"])
@few
@given(seed=seeds)
def test_repeated_rows_against_the_counts_of_a_resample(like, seed):
    data = table(**{name: COHORT[name] for name in ("y", "time", "event", "x", "z", "centre")})
    counts = np.random.default_rng(seed).poisson(1, (2, N))

    def fit(rows):
        if like in ("glm", "lrm"):
            return rp.logistic("y ~ x + z", rows, like=like)
        if like == "survreg":
            return rp.weibull("Surv(time, event) ~ x + z", rows)
        return rp.cox("Surv(time, event) ~ x + z + strata(centre)", rows, like=like)

    for line, coef in zip(counts, fit(data).refit(1.0 * counts).coef, strict=True):
        expected = fit(data.loc[data.index.repeat(line)]).coef
        assert_same(coef[: len(expected)], expected)
