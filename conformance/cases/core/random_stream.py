"""R's random numbers."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case, each
from conformance.data import NO_DATA
from conformance.tolerance import ARITHMETIC, EXACT

STREAM = "RandomStream draws what R draws after set.seed"


@case(
    requirement=STREAM,
    data=NO_DATA,
    variants=each("seed", 1, 0, -77, 2147483647),
    tolerance=EXACT,
    tolerances={"*normal": ARITHMETIC},
    r="""
        set.seed(seed)
        list(uniform = runif(20), normal = rnorm(20), permutation = sample(10), constant = runif(2, 3, 3),
             scaled_uniform = runif(5, -2, 6), scaled_normal = rnorm(5, 10, 2), later = tail(runif(5000), 5))
    """,
)
def draws(data: pd.DataFrame, seed: int) -> object:
    """Uniforms, normals and a permutation, one after the other from the same stream."""
    stream = rp.RandomStream(seed)
    return {
        "uniform": stream.runif(20),
        "normal": stream.rnorm(20),
        "permutation": stream.sample(10),
        "constant": stream.runif(2, low=3, high=3),
        "scaled_uniform": stream.runif(5, low=-2, high=6),
        "scaled_normal": stream.rnorm(5, mean=10, sd=2),
        "later": stream.runif(5000)[-5:],
    }


@case(
    requirement=STREAM,
    data=NO_DATA,
    variants=each("sampler", "Rejection", "Rounding"),
    tolerance=EXACT,
    r="""
        before <- RNGkind()
        suppressWarnings(set.seed(5, sample.kind = sampler))
        invisible(c(runif(1000), rnorm(150)))
        drawn <- sample(50)
        RNGkind(sample.kind = before[3])
        list(permutation = drawn)
    """,
)
def midstream(data: pd.DataFrame, sampler: Any) -> object:
    """A place in the stream after other draws, with either sampler."""
    return {"permutation": rp.RandomStream(rp.Seed(5, skip=1300, sample_kind=sampler.lower())).sample(50)}


@case(
    requirement=STREAM,
    data=NO_DATA,
    variants={"rejection": {"kind": "Rejection"}, "rounding": {"kind": "Rounding"}},
    tolerance=EXACT,
    r="""
        set.seed(1, sample.kind = kind)
        sizes <- c(1, 2, 10, 256, 257, 32768, 32769, 100000, 20000000, 2147483647)
        list(replaced = t(sapply(sizes, sample, size = 12, replace = TRUE)),
             distinct = t(sapply(sizes[-(1:2)], sample, size = 8)),
             items = sample(c("a", "b", "c", "d")), positions = sample(50, 5) - 1)
    """,
)
def sample(data: pd.DataFrame, kind: Any) -> object:
    """sample() with and without replacement, at each size where R changes its method; and as before R 3.6."""
    stream = rp.RandomStream(1, sample_kind=kind.lower())
    sizes = [1, 2, 10, 256, 257, 32768, 32769, 100000, 20000000, 2147483647]
    return {
        "replaced": [stream.sample(n, 12, replace=True) for n in sizes],
        "distinct": [stream.sample(n, 8) for n in sizes[2:]],
        "items": stream.sample(["a", "b", "c", "d"]),
        "positions": stream.indices(50, 5),
    }


@case(
    requirement=STREAM,
    data=NO_DATA,
    tolerance=EXACT,
    tolerances={"*gamma": ARITHMETIC, "chi_squared": ARITHMETIC},
    r="""
        set.seed(1)
        shapes <- c(0.1, 0.5, 1, 3, 5, 14, 2000)
        list(exponential = tail(rexp(300, 3), 20), chi_squared = rchisq(10, 7),
             gamma = t(sapply(shapes, function(shape) tail(rgamma(400, shape, 2), 5))), next_uniform = runif(1))
    """,
)
def gamma(data: pd.DataFrame) -> object:
    """Exponential, chi-squared and gamma numbers, with a shape in each range where the algorithm changes."""
    stream = rp.RandomStream(1)
    return {
        "exponential": stream.rexp(300, rate=3)[-20:],
        "chi_squared": stream.rchisq(10, 7),
        "gamma": [stream.rgamma(400, shape, rate=2)[-5:] for shape in (0.1, 0.5, 1, 3, 5, 14, 2000)],
        "next_uniform": stream.runif(1),
    }


@case(
    requirement=STREAM,
    data=NO_DATA,
    tolerance=EXACT,
    r="""
        set.seed(2)
        list(whole = sample(5000)[seq(1, 5000, 200)], part = tail(sample(70000, 6000), 20), next_uniform = runif(1))
    """,
)
def long_permutations(data: pd.DataFrame) -> object:
    """sample() without replacement, of so many items that all draws are resolved together."""
    stream = rp.RandomStream(2)
    return {
        "whole": stream.sample(5000)[::200],
        "part": stream.sample(70000, 6000)[-20:],
        "next_uniform": stream.runif(1),
    }


@case(
    requirement=STREAM,
    data=NO_DATA,
    evidence=Evidence.CLOSED_FORM,
    tolerance=EXACT,
    r="""
        set.seed(3)
        list(picked = floor(7 * runif(15)) + 1)
    """,
)
def rounding_rule(data: pd.DataFrame) -> object:
    """The sampler before R 3.6 picks item floor(n u) + 1 for a uniform u."""
    return {"picked": rp.RandomStream(3, sample_kind="rounding").sample(7, 15, replace=True)}
