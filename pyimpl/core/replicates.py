"""The one driver: it runs the replicates of a plan, here or in workers, and collects what they measured."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from pyimpl.core.errors import InputError
from pyimpl.core.plans import Block, Plan
from pyimpl.core.progress import report
from pyimpl.core.types import Floats, Jobs

MAX_RESAMPLED_VALUES = 100_000_000
# Error messages can differ in every replicate, so only this many are told apart.
_MAX_REASONS = 20
_OTHER_REASONS = "other reasons"
# Workers take a second or two to start, which a run that has already taken this many seconds is likely to repay.
_LONG_RUN = 2.0

Task = TypeVar("Task")
Done = TypeVar("Done")


@dataclass(frozen=True, eq=False)
class Scores:
    """What some replicates measured, a line for each. Any axes after the first are the caller's own.

    A replicate that failed has no line: `failures` gives its position in the block, and why. `tallies` counts
    anything else of note, such as infinite estimates.
    """

    values: Floats
    failures: dict[int, str] = field(default_factory=dict)
    tallies: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True, eq=False)
class Replicates:
    """The scores of a whole plan. `weights` are the plan's, for the replicates that did not fail."""

    plan: Plan
    values: Floats
    weights: Floats
    failures: Counter[str]
    tallies: Counter[str]


def run_replicates(
    score: Callable[[Block], Scores],
    plan: Plan,
    *,
    n_jobs: Jobs = None,
    block_size: int | None = None,
    may_fail: float = 1.0,
) -> Replicates:
    """Score every block. Blocks are drawn here and do not depend on `n_jobs`, so neither does the result.

    `score` may run in another process, so all that it finds must be in what it returns. It is an error if every
    replicate fails, or as soon as more than the share `may_fail` have.
    """
    values: Floats = np.empty(0)
    usable, n_usable, done = np.ones(plan.size, dtype=bool), 0, 0
    failures: Counter[str] = Counter()
    tallies: Counter[str] = Counter()
    keep_freed_memory()
    with closing(in_order(score, plan.blocks(block_size), n_jobs)) as results:
        report("Resampling", 0, plan.size)
        for scores in results:
            if size := len(scores.values):
                if not n_usable:
                    check_resampled_values(plan.size, scores.values[0].size)
                    values = np.empty((plan.size, *scores.values.shape[1:]))
                values[n_usable : n_usable + size], n_usable = scores.values, n_usable + size
            for line, reason in scores.failures.items():
                usable[done + line] = False
                failures[reason if reason in failures or len(failures) < _MAX_REASONS else _OTHER_REASONS] += 1
            tallies += scores.tallies
            done += size + len(scores.failures)
            report("Resampling", done, plan.size)
            if failures.total() > may_fail * plan.size or failures.total() == plan.size:
                raise InputError(
                    f"Most replicates fail ({failures.total():,} of the {done:,} tried), so the rest would say little. "
                    f"Remove the cause: {describe_failures(failures)}"
                )
    return Replicates(plan, values[:n_usable], plan.weights[usable], failures, tallies)


def in_order(work: Callable[[Task], Done], tasks: Iterator[Task], n_jobs: Jobs) -> Generator[Done]:
    """joblib draws only a few tasks ahead of the workers, and stops them when this generator is closed."""
    # Until joblib is loaded, no one can have given it workers by `parallel_config`.
    if check_jobs(n_jobs) in ("auto", 1) or (n_jobs is None and "joblib" not in sys.modules):
        deadline, n_jobs = time.monotonic() + (_LONG_RUN if n_jobs == "auto" else np.inf), -1
        for task in tasks:
            yield single_threaded(work, task)
            if time.monotonic() > deadline:
                break
        else:
            return
    from joblib import Parallel, delayed

    yield from Parallel(n_jobs, return_as="generator")(delayed(single_threaded)(work, task) for task in tasks)


def check_jobs(n_jobs: Jobs) -> Jobs:
    if n_jobs not in (None, "auto") and (isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            f'n_jobs must be a number of workers, -1 for one per processor, or "auto", not {n_jobs!r}.', "n_jobs"
        )
    return n_jobs


def check_resampled_values(n_boot: int, n_values: int) -> None:
    if n_boot * n_values > MAX_RESAMPLED_VALUES:
        raise InputError(
            f"{n_boot:,} replicates of {n_values:,} values are past the limit of {MAX_RESAMPLED_VALUES:,} in all. "
            "Ask for fewer points, or fewer replicates.",
            "n_boot",
        )


def describe_failures(failures: Counter[str]) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in failures.most_common(3))


def keep_freed_memory() -> None:
    """glibc returns freed arrays to the system, and faults them in again, until it has seen a larger one freed."""
    np.empty(3_200_000)


def single_threaded(work: Callable[[Task], Done], task: Task) -> Done:
    """A threaded BLAS sums in another order, and joblib gives it more threads the fewer workers there are."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        return work(task)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
