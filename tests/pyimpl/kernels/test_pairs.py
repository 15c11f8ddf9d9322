import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyimpl.kernels.pairs import Pairs


@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from([2, 6, 1000]), st.booleans(), st.booleans())
def test_sums_equal_those_over_every_pair(seed, n, distinct, stratified, shared):
    rng = np.random.default_rng(seed)
    time, event = rng.integers(0, distinct, n).astype(float), rng.random(n) < 0.6
    stratum = 2 * rng.integers(0, 3, n) if stratified else None
    scores, counts = rng.integers(0, distinct, (1 if shared else 3, n)) / 7, rng.poisson(1, (3, n)).astype(float)
    comparable = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    if stratified:
        comparable &= stratum[:, None] == stratum
    credit = (1 + np.sign(scores[:, :, None] - scores[:, None])) / 2
    weight = counts[:, :, None] * counts[:, None] * comparable
    pairs = Pairs(time, event, stratum)

    with np.errstate(invalid="ignore"):
        expected = (weight * credit).sum(axis=(1, 2)) / weight.sum(axis=(1, 2))
    np.testing.assert_allclose(pairs.harrell(scores, counts), expected)
    for stack in (np.array([counts, 2 * counts]), np.array([counts, counts / 4, 2**31 * counts])):
        np.testing.assert_allclose(pairs.harrell(scores, stack), [expected] * len(stack))
    np.testing.assert_allclose(pairs.outlasted(counts * event), counts @ comparable)
    higher, tied = pairs.rank(scores[0]).above(counts[0] * event)
    np.testing.assert_allclose(higher + tied / 2, counts[0] @ (comparable * credit[0]))
