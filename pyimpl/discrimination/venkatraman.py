"""Permutation tests that two ROC curves are the same throughout (Venkatraman and Begg 1996; Venkatraman 2000)."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pyimpl.core.columns import check_choice, check_whole
from pyimpl.core.errors import InputError
from pyimpl.core.plans import MAX_REPLICATES, block_size
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import check_jobs, in_order
from pyimpl.core.resampling import simulate
from pyimpl.core.results import HypothesisTest, Part, RowResult
from pyimpl.core.types import Bools, Column, Floats, Ints, Jobs, NanPolicy
from pyimpl.discrimination.sample import Direction, read_two_samples

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VenkatramanTest(HypothesisTest, RowResult):
    """The result of `venkatraman_test`.

    Attributes:
        statistic: E, the summed distance between the two markers' errors of classification.
        p_value: The share of permutations with a statistic at least as large.
        permuted: The statistic in each permutation.
    """

    permuted: Floats

    def _parts(self) -> Iterable[Part]:
        p_value = f"p = {self.p_value:.4g}" if self.p_value else f"p < {1 / len(self.permuted):.4g}"
        yield (
            f"{self.method}: E = {self.statistic:.6g}, {p_value}\n"
            f"{self._rows()}; {len(self.permuted):,} permutations, seed {self.seed}"
        )


def venkatraman_test(
    y: Column,
    a: Column,
    b: Column,
    *,
    y_b: Column | None = None,
    n_permutations: int = 2000,
    direction: Direction = "higher",
    positive: Hashable | None = None,
    seed: int | None = None,
    like: Literal["pROC"] | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> VenkatramanTest:
    """Test whether two markers have the same ROC curve, as `roc.test(method = "venkatraman")`.

    Unlike a test of the areas, it can tell apart curves that cross. Tied markers are put in a random order.

    Parameters:
        y: The binary outcome.
        a: One marker.
        b: The other, of the same patients unless there is a `y_b`.
        y_b: The outcomes that go with `b`, if it is from other patients.
        n_permutations: The number of random permutations.
        direction: Whether "higher" or "lower" values mean higher risk. With "auto", each marker's medians decide.
        positive: The value of the outcome that is the event, unless that is 1 or True.
        seed: R's `set.seed`. If None, one is drawn and kept in the result.
        like: "pROC" orders ties as their rows, ignores the direction, and pools the ranks of two cohorts as they are.
        nan_policy: "omit" leaves out the incomplete rows. A paired test then uses those that have both markers.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.

    Returns:
        The statistic and its p-value.

    Examples:
        >>> from pyimpl import load_dataset
        >>> patients = load_dataset("aSAH")
        >>> test = venkatraman_test(patients.outcome, patients.s100b, patients.ndka, positive="Poor", seed=1)
        >>> test.p_value > 0.05
        True
    """
    check_choice(like, (None, "pROC"), "like")
    size = check_whole(n_permutations, "n_permutations", low=1, high=MAX_REPLICATES)
    stream, n_jobs = RandomStream(seed), check_jobs(n_jobs)
    first, second = read_two_samples(y, a, b, y_b, None, None, direction, positive, nan_policy)
    scores = [sample.score * (sample.sign if like else 1) for sample in (first, second)]
    shuffled = not like and any(len(np.unique(score)) < len(score) for score in scores)
    ranks = [_ranks(score, stream if shuffled else None) for score in scores]
    if y_b is None:
        statistic, permuted = _paired(first.y, ranks, stream, size, n_jobs)
    else:
        statistic, permuted = _unpaired([first.y, second.y], ranks, stream, size, like, n_jobs)
    cohorts = [first] if y_b is None else [first, second]
    return VenkatramanTest(
        f"Venkatraman's test of two {'paired' if y_b is None else 'unpaired'} ROC curves",
        statistic,
        float(np.mean(permuted >= statistic - _ROUNDING)),
        permuted=permuted,
        n=sum(len(cohort.y) for cohort in cohorts),
        n_omitted=sum(cohort.n_omitted for cohort in cohorts),
        seed=stream.seed,
    )


def _ranks(score: Floats, stream: RandomStream | None) -> Ints:
    """From 0. Ties keep their order, or are shuffled as by `rank(ties.method = "random")`."""
    return np.argsort(np.lexsort([stream.runif(len(score)), score] if stream else [score]))


def _paired(y: Bools, ranks: list[Ints], stream: RandomStream, size: int, n_jobs: Jobs) -> tuple[float, Floats]:
    """Each patient's two ranks are exchanged or not, at random. Those that stay are jittered, to break the ties."""

    def distance(a: Floats | Ints, b: Floats | Ints) -> Floats:
        # One more event below a cut is one more false negative, and one more false positive.
        gap = np.cumsum(y[np.argsort(a)].astype(np.int8) - y[np.argsort(b)], axis=-1)
        found: Floats = 2.0 * np.abs(gap).sum(axis=-1)
        return found

    def exchanged(uniforms: Floats) -> Floats:
        for_a, for_b, coin = np.hsplit(uniforms - 0.5, 3)
        return distance(np.where(coin <= 0, a + for_a, b), np.where(coin <= 0, b + for_b, a))

    a, b = ranks
    return float(distance(a, b)), simulate(exchanged, stream, size, 3 * len(y), n_jobs)


def _unpaired(
    outcomes: list[Bools], ranks: list[Ints], stream: RandomStream, size: int, like: str | None, n_jobs: Jobs
) -> tuple[float, Floats]:
    """Both cohorts are put on the scale of a population with the pooled prevalence, and exchanged within each class."""
    y, n = np.concatenate(outcomes), len(outcomes[0])
    if (prevalence := y.sum() / (2 * n if like else len(y))) >= 1:
        raise InputError("pROC's prevalence is 1 or more for cohorts of these sizes. Leave out like=.", "like")
    in_order_of_rank = [outcome[np.argsort(rank)] for outcome, rank in zip(outcomes, ranks, strict=True)]
    widths = [np.ones(len(each)) if like else _masses(each, prevalence) for each in in_order_of_rank]
    width = np.concatenate([each[rank] for each, rank in zip(widths, ranks, strict=True)])
    top = np.concatenate([np.cumsum(each)[rank] for each, rank in zip(widths, ranks, strict=True)])

    def draw() -> Floats:
        places: Floats = top + width * (stream.runif(len(y)) - 1)
        for rows in (~y, y):
            places[rows] = stream.sample(places[rows])
        return places

    def distances(block: list[Floats]) -> list[float]:
        return [_distance(y[:n][np.argsort(each[:n])], y[n:][np.argsort(each[n:])], prevalence) for each in block]

    step = block_size(len(y))
    blocks = ([draw() for _ in range(min(step, size - done))] for done in range(0, size, step))
    permuted = np.concatenate(list(in_order(distances, blocks, n_jobs)))
    return _distance(in_order_of_rank[0], in_order_of_rank[1], prevalence), permuted


def _masses(y: Bools, prevalence: float) -> Floats:
    """Each row's share of a population with that prevalence."""
    events = np.count_nonzero(y)
    return np.where(y, prevalence / events, (1 - prevalence) / (len(y) - events))


def _distance(first: Bools, second: Bools, prevalence: float) -> float:
    """For outcomes in the order of their markers, the area between the error rates, by the share called negative."""
    curves = []
    for y in (first, second):
        masses = _masses(y, prevalence)
        curves.append((np.cumsum(masses), np.cumsum(np.where(y, masses, -masses))))
    knots = np.sort(np.concatenate([negative for negative, _ in curves]))
    knots = knots[knots >= max(negative[0] for negative, _ in curves)]
    one, other = (np.interp(knots, negative, errors) for negative, errors in curves)
    return float(np.trapezoid(np.abs(one - other), knots))
