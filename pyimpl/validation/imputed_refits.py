"""A fit to imputed data, made anew in each replicate from an imputation of that replicate's own rows.

The replicate stands to the data as the data stand to new patients. So its pooled model is trained in its own imputed
data sets, and tested in those of all rows. Rows that it has left out are instead imputed on their own, so that no
training row informs them (Wahl et al. 2016).
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.core.plans import Block, Plan
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import Replicates, Scores, run_replicates
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Ints, Jobs
from pyimpl.formula.frame import ModelFrame
from pyimpl.formula.outcome import named_outcome
from pyimpl.imputation import Imputation, PooledFit, pool_fits
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.rubin import mean_of
from pyimpl.regression.fit import Fit, check_fit
from pyimpl.selection.backward import Backward
from pyimpl.validation.any_pipeline import seed_of
from pyimpl.validation.refits import Measure, Refitter, Trained

Imputing: TypeAlias = Imputation | Literal["fixed"] | None
_FIXED = 'imputation="fixed" resamples the completed rows, which leaves out the optimism of the imputation itself'


def refitter_of(
    fit: Fit, bw: bool | Backward, cluster: Column | None, group: Column | None, imputation: Imputing
) -> Refitter:
    if not (
        imputation is None
        or isinstance(imputation, Imputation)
        or (isinstance(imputation, str) and imputation == "fixed")
    ):
        raise InputError('imputation must be the result of impute(), or "fixed".', "imputation")
    if isinstance(check_fit(fit, pooled=True), PooledFit):
        imputation = imputation or getattr(fit, "imputation", None)
        if imputation is None:
            raise InputError(
                "This fit is pooled over imputed data sets, and does not know how they were made. Give the result of "
                f"impute() as imputation=, to repeat it in every replicate. Or {_FIXED}.",
                "imputation",
            )
    elif not isinstance(imputation, Imputation):
        return Refitter(fit, bw, cluster, group)
    return ImputedRefitter(fit, bw, cluster, group, imputation if isinstance(imputation, Imputation) else None)


class ImputedRefitter(Refitter):
    """Its `fit` is that of the first imputation. Without an `imputation`, every replicate has the same imputed values.

    The copies of a patient in a resample share their imputed values, and so remain one row with a count, which keeps
    them in one fold of any cross-validation within the fit.
    """

    def __init__(
        self, fit: Fit, bw: bool | Backward, cluster: Column | None, group: Column | None, imputation: Imputation | None
    ) -> None:
        fits = fit.fits if isinstance(fit, PooledFit) else (fit,)
        self._each = [Refitter(own, bw, cluster, group) for own in fits]
        for refitter in self._each:
            # rms has no such validation, and so no quirks to keep.
            refitter.like_rms = False
        vars(self).update(vars(self._each[0]))
        if self.fit.n < fit.n:
            fit = pool_fits(own.fit for own in self._each) if fit.is_pooled else self.fit
        self._given, self._imputation = fit, imputation
        if imputation is not None:
            _check_imputation(imputation, [own.fit.source for own in self._each])
            rows = self.fit.frame.kept
            self._data, *self._datasets = (table[rows] for table in (imputation.data, *imputation.datasets))
        wholes = [own.whole() for own in self._each]
        self._coef = mean_of([whole.solution.coef for whole in wholes])
        self._kept: Bools = np.any([whole.kept for whole in wholes], axis=0)

    def whole(self, *, selects: bool = True) -> Trained:
        return self._whole_of(self.fit)

    def in_data(self, find: Callable[[Fit, Trained], Floats], fit: Fit, whole: Trained) -> Floats:
        return np.array([find(own.fit, self._whole_of(own.fit)) for own in self._each])

    def run(self, measure_of: Callable[[Fit], Measure], plan: Plan, n_jobs: Jobs) -> Replicates:
        return run_replicates(partial(self._score, measure_of, plan.seed), plan, n_jobs=n_jobs, block_size=1)

    def fields(self, replicates: Replicates, level: float, whole: Trained) -> dict[str, Any]:
        fields, m = super().fields(replicates, level, whole), len(self._each)
        made = "kept as they are" if self._imputation is None else "made anew in every replicate"
        note = f"The {f'{m:,} imputations are' if m > 1 else 'imputed values are'} {made}"
        coef = self._given.coef if self._given.recipes else fields["coef"]
        return fields | {"fit": self._given, "coef": coef, "imputed": note}

    def _whole_of(self, fit: Fit) -> Trained:
        block = Block.whole(fit.n)
        return _pooled_model(fit.source, fit.solution, self._coef, block.training, block.test, self._kept)

    def _score(self, measure_of: Callable[[Fit], Measure], seed: int, block: Block) -> Scores:
        """Of one replicate: the means over its imputations."""
        try:
            rows = self._completed(block, RandomStream(seed_of(seed, block.first)))
        except InputError as error:
            return Scores(np.empty(0), {0: f"the imputation failed: {error}"})
        counts, found = block.training, list[tuple[Solutions, Bools]]()
        for refitter, (trained_on, _) in zip(self._each, rows, strict=True):
            own = copy.copy(refitter)
            own.fit = replace(refitter.fit, origin=trained_on) if refitter.fit.origin else trained_on
            solution, kept, (reason,) = own._fit(counts)
            if reason:
                return Scores(np.empty(0), {0: str(reason)})
            found.append((solution, kept))
        coef, kept = mean_of([solution.coef for solution, _ in found]), np.any([kept for _, kept in found], axis=0)
        training, test = counts, block.test
        if self._imputation is not None:
            training, test = np.hstack([counts, 0 * counts]), np.hstack([0 * counts, test])
        measured = [
            measure_of(replace(both, recipes=self.fit.recipes))(
                _pooled_model(both, found[0][0], coef, training, test, kept)
            )
            for _, both in rows
        ]
        values, infinite = mean_of([each[:2] for each in measured]), np.any([each[2] for each in measured], axis=0)
        values[1][infinite] = np.nan
        return Scores(values.swapaxes(0, 1), {}, self._tallies(kept, infinite.any(axis=1)))

    def _completed(self, block: Block, stream: RandomStream) -> list[tuple[Fit, Fit]]:
        """For each imputation, the fit in the training rows, and in those followed by the test rows."""
        sources = [own.fit.source for own in self._each]
        if self._imputation is None:
            return list(zip(sources, sources, strict=True))
        training = self._imputed(block.rows[0], stream)
        test = self._datasets if block.tests_all_rows else self._imputed(np.flatnonzero(block.test[0]), stream)
        fits, first = [], np.arange(2 * block.n) < block.n
        for source, *tables in zip(sources, training, test, strict=True):
            frames = [_doubled(part.frame, pd.concat(tables, ignore_index=True)) for part in source.parts]
            fits.append((source.moved_to([frame.take(first) for frame in frames]), source.moved_to(frames)))
        return fits

    def _imputed(self, rows: Ints, stream: RandomStream) -> list[pd.DataFrame]:
        """All rows, of which these are imputed from themselves alone. The others are not counted."""
        assert self._imputation is not None
        fresh = self._imputation.again(self._data.iloc[rows].reset_index(drop=True), seed=stream).datasets
        (drawn, first), n = np.unique(rows, return_index=True), len(self._data)
        places = np.arange(n)
        places[drawn] = n + first
        return [pd.concat(pair, ignore_index=True).take(places) for pair in zip(self._datasets, fresh, strict=True)]


def _pooled_model(fit: Fit, like: Solutions, coef: Floats, training: Floats, test: Floats, kept: Bools) -> Trained:
    """The pooled coefficients in the rows of one imputation, with any baseline that they have there."""
    refits = fit.refitted(solution := replace(like, coef=coef), training)
    solution = replace(solution, loglik=fit.family.loglik(refits.eta.copy(), training, refits.extra))
    return Trained(**vars(refits), test=test, solution=solution, kept=kept)


def _doubled(frame: ModelFrame, data: pd.DataFrame) -> ModelFrame:
    """Its patients twice over, with the values in `data`."""
    return replace(
        frame.with_values(data, frame.design),
        response=named_outcome(frame.response_label, data),
        weights=np.tile(frame.weights, 2),
        index=data.index,
        kept=np.ones(len(data), dtype=bool),
        groups={name: pd.concat([labels, labels], ignore_index=True) for name, labels in frame.groups.items()},
    )


def _check_imputation(imputation: Imputation, fits: Sequence[Fit]) -> None:
    if imputation._learnt is None:
        raise InputError(
            f"These data sets were imputed elsewhere, so that cannot be repeated. Use impute(). Or {_FIXED}.",
            "imputation",
        )
    if imputation.m != len(fits) or not all(map(_is_of, fits, imputation.datasets)):
        raise InputError(
            "The fit must be of all data sets of this imputation, in order and as they are. Derive any further columns "
            "in the formula, or in impute().",
            "imputation",
        )


def _is_of(fit: Fit, data: pd.DataFrame) -> bool:
    if len(data) != len(fit.frame.kept):
        return False
    rows = data[fit.frame.kept]
    try:
        pairs = [(part.frame, part.frame.with_values(rows, part.frame.design)) for part in fit.parts]
        outcomes = fit.frame.response, named_outcome(fit.frame.response_label, rows)
    except InputError:
        return False
    same = [np.array_equal(getattr(a, name), getattr(b, name)) for a, b in pairs for name in ("x", "offset", "stratum")]
    own, other = (np.asarray(each.to_frame() if isinstance(each, Surv) else each) for each in outcomes)
    return all(same) and np.array_equal(own, other)
