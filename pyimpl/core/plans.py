"""Which rows each replicate has, and which test it, drawn from R's stream in the order in which R draws them."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np

from pyimpl.core.columns import check_choice, check_whole
from pyimpl.core.errors import InputError, plural
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Floats, Ints

Method = Literal["boot", ".632", "crossvalidation"]

MAX_REPLICATES = 1_000_000
# Blocks of this many counts keep a kernel's working arrays in the processor's cache.
_BLOCK_CELLS = 80_000
# Small data would otherwise make one block of all replicates, which workers could not share.
_MAX_IN_BLOCK = 250


def block_size(n: int) -> int:
    """How many lines of n values to work on at once."""
    return max(1, _BLOCK_CELLS // n)


@dataclass(frozen=True, eq=False)
class Block:
    """Some replicates, numbered from `first`. `rows` has each one's training rows, in the order drawn."""

    first: int
    n: int
    rows: Sequence[Ints]
    tests_all_rows: bool

    @cached_property
    def training(self) -> Floats:
        """Row counts, (B, n)."""
        size = len(self.rows)
        cells = np.concatenate(self.rows) + np.repeat(self.n * np.arange(size), [len(rows) for rows in self.rows])
        return np.bincount(cells, minlength=size * self.n).reshape(size, self.n).astype(np.float64)

    @property
    def test(self) -> Floats:
        """Row counts, (B, n): of all rows, or of those that training left out."""
        return np.ones(self.training.shape) if self.tests_all_rows else (self.training == 0).astype(np.float64)

    @classmethod
    def whole(cls, n: int) -> Block:
        """The data as they are, on which performance is apparent. It comes before replicate 0."""
        return cls(-1, n, [np.arange(n)], tests_all_rows=True)


@dataclass(frozen=True, eq=False)
class Plan:
    """`n_boot` counts bootstrap samples, or folds. `clusters` and `groups` list row positions.

    A sample draws from one group after the other. rms draws no random number for a group of one, and pROC does.
    """

    n: int
    n_boot: int
    stream: RandomStream
    method: Method = "boot"
    repeats: int = 1
    clusters: Sequence[Ints] | None = None
    groups: Sequence[Ints] | None = None
    draws_for_one: bool = True

    @property
    def seed(self) -> int:
        return self.stream.seed

    @property
    def size(self) -> int:
        """The number of replicates."""
        return self.n_boot * self.repeats

    def blocks(self, size: int | None = None) -> Iterator[Block]:
        """All replicates, `size` at a time. Every call gives the same ones."""
        size = size or min(block_size(self.n), _MAX_IN_BLOCK)
        stream = copy.deepcopy(self.stream)
        samples = (
            self._folds(stream) if self.method == "crossvalidation" else self._samples(stream, min(size, self.size))
        )
        for first in range(0, self.size, size):
            rows = list(islice(samples, min(size, self.size - first)))
            yield Block(first, self.n, rows, tests_all_rows=self.method == "boot")

    @cached_property
    def weights(self) -> Floats:
        """Each replicate's share of the mean test value. With .632, they give every row the same say."""
        if self.method != ".632":
            return np.ones(self.size) / self.size
        times_tested = sum((block.test.sum(axis=0) for block in self.blocks()), np.zeros(self.n))
        if never := int((times_tested == 0).sum()):
            raise InputError(
                f"With n_boot={self.n_boot}, {plural(never, 'row')} would be in every sample, and never tested. "
                "Raise n_boot.",
                "n_boot",
            )
        return np.concatenate([(block.test / times_tested).mean(axis=1) for block in self.blocks()])

    def __str__(self) -> str:
        if self.method == "crossvalidation":
            text = f"{self.n_boot:,}-fold cross-validation"
        else:
            text = plural(self.n_boot, "bootstrap sample")
        if self.repeats > 1:
            text += f", repeated {self.repeats:,} times"
        if self.method == ".632":
            text += " (.632 method)"
        if self.clusters is not None and len(self.clusters) < self.n:
            text += f" of {plural(len(self.clusters), 'cluster')}"
        if self.groups is not None:
            text += f" within {plural(len(self.groups), 'group')}"
        return f"{text}, seed {self.seed}"

    def _samples(self, stream: RandomStream, size: int) -> Iterator[Ints]:
        while True:
            if self.clusters is not None:
                yield np.concatenate([self.clusters[k] for k in stream.indices(len(self.clusters), replace=True)])
            elif self.groups is not None:
                drawn = np.arange(self.n)
                for rows in self.groups:
                    if len(rows) > 1 or self.draws_for_one:
                        drawn[rows] = rows[stream.indices(len(rows), replace=True)]
                yield drawn
            else:
                yield from stream.indices(self.n, size * self.n, replace=True).reshape(size, self.n)

    def _folds(self, stream: RandomStream) -> Iterator[Ints]:
        while True:
            if self.clusters is None:
                folds = _folds_like_rms(stream.indices(self.n), self.n_boot)
            else:
                folds = whole_cluster_folds(stream, self.clusters, self.n_boot)
            yield from (np.delete(np.arange(self.n), fold) for fold in folds)


def make_plan(
    method: Method,
    n: int,
    n_boot: int,
    seed: int | None,
    *,
    repeats: int = 1,
    clusters: Sequence[Ints] | None = None,
    groups: Sequence[Ints] | None = None,
) -> Plan:
    """The plan of rms for these options, once they are checked."""
    check_choice(method, ("boot", ".632", "crossvalidation"), "method")
    n_boot = check_whole(n_boot, "n_boot", low=1, high=MAX_REPLICATES)
    repeats = check_whole(repeats, "repeats", low=1, high=MAX_REPLICATES // n_boot)
    if groups is not None and (clusters is not None or method != "boot"):
        raise InputError('group= works only with method="boot", and without cluster=. Leave one of them out.', "group")
    if clusters is not None and len(clusters) < 2:
        raise InputError("All rows are in one cluster, so there is nothing to resample. Check cluster=.", "cluster")
    if method == "crossvalidation":
        most, units = (
            (n // 2, plural(n, "row")) if clusters is None else (len(clusters), plural(len(clusters), "patient"))
        )
        if not 2 <= n_boot <= most:
            raise InputError(
                f"In cross-validation n_boot is the number of folds, from 2 to {most:,} for {units}, not {n_boot:,}. "
                "Pass n_boot=10, say, and repeats= for more replicates.",
                "n_boot",
            )
    elif repeats != 1:
        raise InputError(
            'repeats= is for method="crossvalidation". For more bootstrap samples, raise n_boot.', "repeats"
        )
    plan = Plan(n, n_boot, RandomStream(seed), method, repeats, clusters, groups, draws_for_one=False)
    # Weights that do not exist are refused before any model is fitted.
    _ = plan.weights
    return plan


def whole_cluster_folds(stream: RandomStream, clusters: Sequence[Ints], n_folds: int) -> list[Ints]:
    """The rows of each fold. Clusters are dealt out as by `sample(rep(1:n_folds, length.out = clusters))`."""
    fold = stream.indices(len(clusters)) % n_folds
    return [np.sort(np.concatenate([clusters[k] for k in np.flatnonzero(fold == f).tolist()])) for f in range(n_folds)]


def _folds_like_rms(shuffled: Ints, n_folds: int) -> list[Ints]:
    """rms rounds both ends of each fold, so a few rows are in no fold, or in two."""
    width = len(shuffled) / n_folds
    starts = [round(fold * width) for fold in range(n_folds)]
    return [shuffled[start : round(start + 1 + width - 1)] for start in starts]
