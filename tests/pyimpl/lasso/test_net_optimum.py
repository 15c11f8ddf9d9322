"""Each solution against the optimality conditions, with gradients that are written out here."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import pyimpl as rp

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")


def cohort(seed, n, p, kind):
    """Correlated columns on unlike scales, and tied times."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    x, signal = (z + rng.integers(5, size=p)) * 10.0 ** rng.integers(-1, 2, p), z[:, 0] - z[:, 1] + rng.normal(size=n)
    if kind == "cox":
        return x, rp.Surv(1 + np.argsort(np.argsort(-signal)) // 3, np.arange(n) % 4 > 0)
    return x, 1.0 * (signal > np.median(signal)) if kind == "logistic" else signal


def residuals(kind, outcome, eta, weights, ties):
    """The derivative of the log-likelihood by each row's linear predictor."""
    if kind != "cox":
        return weights * (outcome - (expit(eta) if kind == "logistic" else eta))
    hazard, found = weights * np.exp(eta - eta.mean()), weights * outcome.event
    for time in np.unique(outcome.time[outcome.event]):
        dying = outcome.event & (outcome.time == time)
        for k in range(size := dying.sum()):
            at_risk = hazard * ((outcome.time >= time) - dying * (k / size if ties == "efron" else 0))
            found = found - weights[dying].mean() * at_risk / at_risk.sum()
    return found


@pytest.mark.parametrize("kind", ["logistic", "cox", "linear"])
@settings(max_examples=settings().max_examples // 2)
@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(60, 3), (60, 12), (30, 45), (24, 130)]),
    alpha=st.sampled_from([1, 0.5, 0.02, 0]),
    standardize=st.booleans(),
    ties=st.sampled_from(["efron", "breslow"]),
)
def test_every_solution_meets_the_optimality_conditions(kind, seed, shape, alpha, standardize, ties):
    (x, outcome), rng = cohort(seed, *shape, kind), np.random.default_rng(seed + 1)
    weights, offset = rng.uniform(0.5, 2, len(x)), rng.normal(0, 0.3, len(x))
    factors = np.append(rng.uniform(0.5, 2, shape[1] - 1), 0)
    options = {"weights": weights, "offset": offset, "penalty_factor": factors, "standardize": standardize}
    fit = rp.elastic_net(x, outcome, alpha, 0, None, ties, n_lambdas=5, lambda_min_ratio=0.02, **options)

    def spread(values):
        return np.sqrt(np.diag(np.atleast_2d(np.cov(values.T, aweights=weights, ddof=0))))

    scale, factors = spread(x) if standardize else np.ones(shape[1]), factors / factors.mean()
    unit = spread(outcome - offset) if kind == "linear" else 1
    assert len(fit.lambdas) == 5
    for amount, coef in fit.coef_at([*fit.lambdas, 0.8 * fit.lambdas[2]]).items():
        slopes = coef.to_numpy()[-shape[1] :]
        eta = x @ slopes + offset + (0 if kind == "cox" else coef.iloc[0])
        score = residuals(kind, outcome, eta, weights, ties) / weights.sum()
        gradient = score @ (x - x.mean(axis=0)) - amount * (1 - alpha) * factors * scale**2 * slopes / unit
        bound = amount * alpha * factors * scale
        excess = np.where(slopes == 0, np.abs(gradient) - bound, np.abs(gradient - bound * np.sign(slopes)))
        assert max(abs(score.sum()), (excess / spread(x)).max()) < 1e-7


@pytest.mark.parametrize(("kind", "plain"), [("logistic", rp.logistic), ("cox", rp.cox)])
def test_no_penalty_gives_the_maximum_likelihood(kind, plain):
    trial = rp.load_dataset("pbc").head(150)
    formula = ("Surv(time, status == 2)" if kind == "cox" else "status == 2") + " ~ age + log(bili) + sex"
    np.testing.assert_allclose(rp.elastic_net(formula, trial, lambdas=0).coef, plain(formula, trial).coef, rtol=1e-6)


def test_a_whole_weight_is_as_many_rows():
    x, y = cohort(1, 50, 5, "logistic")
    weights, folds = 1 + np.arange(50) % 3, np.arange(50) % 4
    rows = np.repeat(np.arange(50), weights)
    weighted = rp.elastic_net(x, y, weights=weights, folds=folds, n_lambdas=10)
    repeated = rp.elastic_net(x[rows], y[rows], folds=folds[rows], n_lambdas=10)
    np.testing.assert_allclose(weighted.path.reset_index(), repeated.path.reset_index(), atol=1e-7)


def test_workers_change_nothing():
    x, y = cohort(2, 50, 5, "cox")
    one, two = (rp.elastic_net(x, y, seed=1, n_folds=3, n_lambdas=6, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one.path, two.path, check_exact=True)


def test_memory_does_not_grow_with_the_square_of_the_columns():
    x, y = cohort(3, 40, 4000, "logistic")
    tracemalloc.start()
    fit = rp.elastic_net(x, y, n_folds=3, seed=1, n_lambdas=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(fit.coef) == 4001
    assert peak < 8 * 4000**2 / 4
