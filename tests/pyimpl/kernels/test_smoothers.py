import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyimpl.core.arrays import quantiles
from pyimpl.core.resampling import ones
from pyimpl.kernels.local_linear import lowess
from pyimpl.kernels.local_quadratic import Loess, approximate_residual_df
from pyimpl.kernels.ranks import weighted_quantiles

seeds = st.integers(0, 2**32 - 1)


def sample(seed, n=60, digits=12):
    rng = np.random.default_rng(seed)
    x = rng.beta(1, 3, n).round(digits)
    return x, 1.0 * (rng.random(n) < x), rng.poisson(1.2, (4, n)).astype(float)


def loess(x, y, counts):
    values, step = np.unique(x, return_inverse=True)
    rows, sums = (np.array([np.bincount(step, line) for line in weights]) for weights in (counts, counts * y))
    return Loess.fit(values, rows, sums), values, rows


@given(seeds, st.sampled_from([2, 12]), st.sampled_from([0.2, 2 / 3, 1]))
def test_lowess_on_counts_is_lowess_on_repeated_rows(seed, digits, span):
    x, y, counts = sample(seed, digits=digits)
    shifted, at = x + np.arange(4)[:, None] / 50, np.linspace(0, 1, 30)
    for line, own, curve in zip(counts.astype(int), shifted, lowess(shifted, y, counts, at, span=span), strict=True):
        alone = lowess(own.repeat(line), y.repeat(line), ones(line.sum()), at, span=span)[0]
        np.testing.assert_allclose(curve, alone, atol=1e-12)


@given(seeds, st.sampled_from([2, 12]))
def test_loess_on_counts_is_loess_on_repeated_rows(seed, digits):
    x, y, counts = sample(seed, digits=digits)
    together = loess(x, y, counts)[0]
    for position, line in enumerate(counts.astype(int)):
        alone, values, _ = loess(x.repeat(line), y.repeat(line), ones(line.sum()))
        np.testing.assert_allclose(together.at(values)[position], alone.at(values)[0], atol=1e-9)


@given(seeds)
def test_each_smoother_reproduces_polynomials_of_its_degree(seed):
    x = np.sort(sample(seed)[0])
    np.testing.assert_allclose(lowess(x, 1 - 2 * x, ones(60), x)[0], 1 - 2 * x, atol=1e-10)
    np.testing.assert_allclose(loess(x, x - 3 * x**2, ones(60))[0].at(x)[0], x - 3 * x**2, atol=1e-10)


@given(seeds)
def test_batched_quantiles_have_the_same_bits(seed):
    x, _, counts = sample(seed)
    x, shares = np.sort(x), np.linspace(0, 1, 11)
    expected = [quantiles(x.repeat(line), shares) for line in counts.astype(int)]
    np.testing.assert_array_equal(weighted_quantiles(x, counts, shares), expected)


def test_loess_variance_and_df_are_those_of_its_matrix():
    x = np.sort(sample(1)[0])
    matrix = Loess.fit(x, np.ones((60, 60)), np.eye(60)).at(x).T
    variance, df = Loess.fit(x, ones(60), ones(60)).sampling(x, np.ones(60), x)
    np.testing.assert_allclose(variance, (matrix**2).sum(axis=1))
    assert df == pytest.approx(((np.eye(60) - matrix) ** 2).sum())


def test_the_exact_df_takes_over_from_r_s_smoothly():
    x = np.sort(sample(1, n=10_000)[0])
    exact = Loess.fit(x, ones(len(x)), ones(len(x))).sampling(x, np.ones(len(x)), x[:1])[1]
    assert approximate_residual_df(x, 0.75) == pytest.approx(exact, rel=4e-5)
    assert approximate_residual_df(np.append(x, 1), 0.75) is None
    assert approximate_residual_df(x[:1], 0.75) is None


@pytest.mark.parametrize(
    "x",
    [
        [0.3],
        [0.3] * 5,
        [0.1, 0.4],
        [0.1] * 18 + [0.2, 0.9],
        [*(10.0 ** -np.linspace(40, 41, 30)), 0.2, 0.5, 0.9],
        [*np.linspace(0.001, 0.01, 40), 0.95],
    ],
    ids=["one row", "constant", "two rows", "one value fills the window", "tiny risks", "an outlier"],
)
def test_lowess_equals_r_on_degenerate_samples(r, x):
    data = pd.DataFrame({"x": np.sort(x), "y": np.arange(len(x)) % 3 // 2 * 1.0})
    expected = r.run("lowess(data$x, data$y, iter = 0)$y", {"data": data}).value.values
    x, y = data.to_numpy().T
    np.testing.assert_allclose(lowess(x, y, ones(len(x)), x)[0], expected, atol=1e-11)


@pytest.mark.parametrize(("n", "digits"), [(6, 12), (9, 12), (40, 1), (300, 1), (300, 2)])
def test_loess_equals_r_on_small_and_coarse_samples(r, n, digits):
    x, y, _ = sample(3, n, digits)
    data = pd.DataFrame({"x": np.sort(x), "y": y})
    expected = r.run("unname(fitted(loess(y ~ x, data)))", {"data": data}).value.values
    np.testing.assert_allclose(loess(np.sort(x), y, ones(n))[0].at(np.sort(x))[0], expected, atol=1e-9)
