"""Run the replicates of a plan, in this process or through joblib, and collect what they measured."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral

import numpy as np
from threadpoolctl import ThreadpoolController

from pyimpl.core.errors import InputError
from pyimpl.core.progress import report
from pyimpl.core.resampling import check_resampled_values
from pyimpl.core.types import Floats
from pyimpl.validation.plans import Block, Plan

# Error messages can differ in every replicate, so only this many are told apart.
_MAX_REASONS = 20
_OTHER_REASONS = "other reasons"


@dataclass(frozen=True, eq=False)
class Scores:
    """What some replicates measured in their training and their test rows, (B, quantities).

    A replicate that failed has no line: `failures` gives its position, from 0, and why. `tallies` counts anything
    else of note, such as infinite estimates.
    """

    training: Floats
    test: Floats
    failures: dict[int, str] = field(default_factory=dict)
    tallies: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of_failures(cls, n_quantities: int, failures: dict[int, str]) -> Scores:
        return cls(np.empty((0, n_quantities)), np.empty((0, n_quantities)), failures)


@dataclass(frozen=True, eq=False)
class Replicates:
    """The scores of a whole plan. `weights` are the plan's, for the replicates that did not fail."""

    plan: Plan
    training: Floats
    test: Floats
    weights: Floats
    failures: Counter[str]
    tallies: Counter[str]


def run_replicates(
    score: Callable[[Block], Scores],
    plan: Plan,
    n_quantities: int,
    *,
    n_jobs: int | None = None,
    block_size: int | None = None,
    may_fail: float = 1.0,
) -> Replicates:
    """Score every block. Blocks are drawn here and do not depend on `n_jobs`, so neither does the result.

    It is an error if every replicate fails, or as soon as more than the share `may_fail` have.
    """
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for one per processor, not {n_jobs!r}.")
    check_resampled_values(plan.size, n_quantities)
    training, test = np.empty((2, plan.size, n_quantities))
    usable, n_usable, done = np.ones(plan.size, dtype=bool), 0, 0
    failures: Counter[str] = Counter()
    tallies: Counter[str] = Counter()
    results = _in_order(score, plan.blocks(block_size), n_jobs)
    with closing(results):
        report("Resampling", 0, plan.size)
        for scores in results:
            lines = slice(n_usable, n_usable + len(scores.training))
            training[lines], test[lines], n_usable = scores.training, scores.test, lines.stop
            for line, reason in scores.failures.items():
                usable[done + line] = False
                failures[reason if reason in failures or len(failures) < _MAX_REASONS else _OTHER_REASONS] += 1
            tallies += scores.tallies
            done += len(scores.training) + len(scores.failures)
            report("Resampling", done, plan.size)
            if failures.total() > may_fail * plan.size or failures.total() == plan.size:
                raise InputError(
                    f"Most replicates fail ({failures.total():,} of the {done:,} tried), so the rest would say little "
                    f"about optimism. Remove the cause: {describe_failures(failures)}"
                )
    return Replicates(plan, training[:n_usable], test[:n_usable], plan.weights[usable], failures, tallies)


def describe_failures(failures: Counter[str]) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in failures.most_common(3))


def _in_order(score: Callable[[Block], Scores], blocks: Iterator[Block], n_jobs: int | None) -> Generator[Scores]:
    """joblib draws only a few blocks ahead of the workers, and stops them when this generator is closed."""
    from joblib import Parallel, delayed

    yield from Parallel(n_jobs, return_as="generator")(delayed(_single_threaded)(score, block) for block in blocks)


def _single_threaded(score: Callable[[Block], Scores], block: Block) -> Scores:
    """A threaded BLAS sums in another order, and joblib gives it more threads the fewer workers there are."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        return score(block)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
