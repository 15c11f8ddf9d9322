import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.core.arrays import quantiles
from pyimpl.core.plans import Plan

seeds = st.integers(-(2**31) + 1, 2**31 - 1)


@given(seeds, st.integers(1, 70_000), st.integers(0, 300), st.sampled_from(["Rejection", "Rounding"]))
def test_any_sequence_of_draws_is_rs(r, seed, n, size, kind):
    code = """
        set.seed(seed, sample.kind = kind)
        c(sample.int(n, size, TRUE), runif(3), sample.int(n, min(n, size)), rnorm(size))
    """
    stream = rp.RandomStream(seed, sample_kind=kind.lower())
    ours = [stream.sample(n, size, replace=True), stream.runif(3), stream.sample(n, min(n, size)), stream.rnorm(size)]
    theirs = r.run(code, {"seed": seed, "n": n, "size": size, "kind": kind}).value.values
    np.testing.assert_allclose(np.concatenate(ours), theirs, rtol=1e-15)


@given(seeds, st.integers(1, 40_000), st.integers(0, 50))
def test_how_draws_are_split_changes_nothing(seed, n, split):
    stream = rp.RandomStream(seed)
    parts = [stream.indices(n, size, replace=True) for size in (split, 50 - split)]
    assert np.concatenate(parts).tolist() == rp.RandomStream(seed).indices(n, 50, replace=True).tolist()


def test_a_drawn_seed_is_kept_and_repeats_the_stream():
    stream = rp.RandomStream()
    assert stream.runif(3).tolist() == rp.RandomStream(stream.seed).runif(3).tolist()
    assert len({rp.RandomStream().seed for _ in range(5)}) > 1


def test_stratified_counts_are_rs(r):
    counts = next(Plan(5, 4, rp.RandomStream(1), groups=[np.array([0, 3]), np.array([1, 2, 4])]).blocks()).training
    code = "set.seed(1); t(replicate(4, tabulate(c(sample(c(1, 4), 2, TRUE), sample(c(2, 3, 5), 3, TRUE)), 5)))"
    np.testing.assert_array_equal(counts, r.run(code).value.values)


@given(st.sampled_from([1, 2, 7, 40, 200, 1000]), st.sampled_from([0.5, 0.8, 0.9, 0.95, 0.99]), st.sampled_from([2, 7]))
def test_quantiles_are_rs_to_the_bit(r, n, level, kind):
    values, alpha = rp.RandomStream(n).rnorm(n), round(1 - level, 2)
    theirs = r.run(
        "quantile(x, c(0, alpha / 2, 1 - alpha / 2, 1), type = type)", {"x": values, "alpha": alpha, "type": kind}
    )
    tails = [alpha / 2, 1 - alpha / 2] if kind == 7 else [(1 - level) / 2, (1 + level) / 2]
    assert quantiles(values, [0, *tails, 1], kind).tolist() == theirs.value.values.tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: rp.RandomStream(1.5),
        lambda: rp.RandomStream(2**31),
        lambda: rp.RandomStream(1).sample(3, 4),
        lambda: rp.RandomStream(1).sample(0),
        lambda: rp.RandomStream(1).runif(-1),
        lambda: rp.RandomStream(1).rnorm(1, sd=-1),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(rp.InputError):
        call()
