"""A fit made anew in each replicate, with any selection or search for a penalty repeated."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.errors import InputError, listing, suggestion, warn
from pyimpl.core.plans import Block, Method, Plan, make_plan
from pyimpl.core.replicates import Replicates, Scores, run_replicates
from pyimpl.core.results import Part
from pyimpl.core.surv import check_horizon
from pyimpl.core.types import Bools, Column, Floats, Ints, Jobs
from pyimpl.kernels.newton import Solutions, invert
from pyimpl.kernels.partial_likelihood import STOPPING_RULES
from pyimpl.regression.family import Refits, Target
from pyimpl.regression.fit import Fit, check_fit
from pyimpl.selection.backward import Backward, select
from pyimpl.validation.correction import Resampled, resampled_fields
from pyimpl.validation.labelled_rows import LabelledRows

_SEPARATED, _KEPT = "separated", "kept "
_INFINITE = "an estimate is infinite (separation)"
_LIKE_RMS = ("lrm", "cph")
_MOST_PRINTED = 50


@dataclass(frozen=True, eq=False)
class Trained(Refits):
    """The models of the replicates that did not fail, with their `test` counts and the terms that they `kept`."""

    test: Floats
    solution: Solutions
    kept: Bools


Measure: TypeAlias = Callable[[Trained], tuple[Floats, Floats, Bools]]
"""Training and test values (B, quantities), and which of them rest on an infinite estimate of its own."""


class Refitter:
    """Repeats the fit. `like_rms` says whether it was made like lrm or cph, and so keeps the quirks of rms.

    Its `fit` is the one given, made anew without any rows that lack their `cluster` or `group`.
    """

    def __init__(
        self, fit: Fit, bw: bool | Backward, cluster: Column | None = None, group: Column | None = None
    ) -> None:
        if not isinstance(bw, bool | Backward):
            raise InputError(f"bw must be True, False or a Backward(...), not {bw!r}.", "bw")
        self._rows = LabelledRows.of_fit(check_fit(fit), cluster, group)
        fit.family.check_risks()
        fit.check_maximum()
        self.fit = fit = fit if self._rows.kept.all() else fit.on_rows(self._rows.kept)
        self.like_rms, self.backward = fit.like in _LIKE_RMS, Backward() if bw is True else bw or None
        if fit.infinite and not self.like_rms:
            raise InputError(
                f"The estimate for {listing(fit.infinite)} is infinite, as it would be in every replicate, so there is "
                "nothing to go by. Drop the term, or merge its sparse levels.",
                "fit",
            )
        if self.like_rms and fit.frame.design.offsets:
            raise InputError(
                "The fit has an offset, which rms drops from every replicate. Fit it without like=.", "fit"
            )
        if self.backward and fit.family.weights is not None:
            raise InputError("bw= selects by tests that do not hold under case weights. Use optimism().", "bw")
        if self.backward and (fit.recipes or fit.like == "logistf"):
            raise InputError("bw= is not for Firth's fit, nor for one whose own selection is repeated already.", "bw")
        self._estimated, self.terms = ~fit.source.solution.aliased[0], dict[str, Ints]()
        # A column that is collinear among all terms need not be so among those that were chosen.
        places = {name: place for place, name in enumerate(_parameters(fit.source))}
        self._places = [places[name] for name in _parameters(fit)] if fit.recipes else []
        self._estimated[self._places] |= ~fit.solution.aliased[0] if fit.recipes else False
        labels = [
            *(column.term if column.parts else "" for column in fit.source.frame.design.columns),
            *fit.family.extra_terms,
        ]
        self._n_columns = len(labels)
        for position, term in enumerate(labels):
            if term and self._estimated[position]:
                self.terms[term] = np.array([*self.terms.get(term, ()), position])
        if not self.terms:
            raise InputError("The fit has no predictors, so there is nothing to correct.", "fit")
        for term in self.backward.force if self.backward else ():
            if term not in self.terms:
                raise InputError(
                    f"force names {term!r}, which is no term of the fit. {suggestion(str(term), self.terms)}", "bw"
                )
        self.fewest_events, self.iteration_limit = 1, np.inf
        self._asked: dict[str, Any] = {"horizon": None, "positive": None}

    def target(self, horizon: object, positive: Hashable | None, *, needs_controls: bool) -> Target:
        family = self.fit.family
        if family.survival:
            horizon = check_horizon(family.outcome, horizon, needs_controls=needs_controls)
        self._asked = {"horizon": horizon, "positive": family.usual_positive if positive is None else positive}
        target = family.target(**self._asked)
        if short := self.fit.short_strata(horizon):
            warn(
                f"Follow-up ends before {horizon:g} in the stratum {listing(short)}, so its rows have no risk by then, "
                "and are left out of what needs one."
            )
        return target

    def plan(self, method: Method, n_boot: int, seed: int | None, repeats: int) -> Plan:
        clusters, groups = self._rows.clusters, self._rows.groups
        return make_plan(method, self.fit.n, n_boot, seed, repeats=repeats, clusters=clusters, groups=groups)

    def whole(self, *, selects: bool = True) -> Trained:
        """The model of all rows."""
        block, solution = Block.whole(self.fit.n), self.fit.solution
        kept: Bools = np.ones((1, len(self.terms)), dtype=bool)
        if self.backward and selects:
            solution, kept, _ = self._fit(block.training)
        elif self.fit.recipes:
            coef = np.zeros((1, len(self._estimated)))
            coef[:, self._places] = solution.coef
            solution, kept = replace(solution, coef=coef), np.array([[coef[0, at].any() for at in self.terms.values()]])
        return self._trained(solution, block.training, block.test, kept)

    def score(self, measure: Measure, block: Block) -> Scores:
        solution, kept, reasons = self._fit(block.training)
        usable = reasons == ""
        failures = {int(line): str(reasons[line]) for line in np.flatnonzero(~usable)}
        if not usable.any():
            return Scores(np.empty(0), failures)
        trained = self._trained(solution.take(usable), block.training[usable], block.test[usable], kept[usable])
        training, test, infinite = measure(trained)
        separated = infinite.any(axis=1)
        if self.like_rms:
            separated |= self._infinite_for_rms(trained)
        else:
            test = np.where(infinite, np.nan, test)
        return Scores(np.stack([training, test], axis=1), failures, self._tallies(kept[usable], separated))

    def target_in(self, fit: Fit) -> Target:
        """The `target` in the rows of a fit that `in_data` or `run` hands over."""
        return fit.family.target(**self._asked)

    def in_data(self, find: Callable[[Fit, Trained], Floats], fit: Fit, whole: Trained) -> Floats:
        """What is found of the model of all rows: one line, or after imputation one for each data set."""
        return find(fit, whole)[None]

    def run(self, measure_of: Callable[[Fit], Measure], plan: Plan, n_jobs: Jobs) -> Replicates:
        return run_replicates(partial(self.score, measure_of(self.fit)), plan, n_jobs=n_jobs)

    def fields(self, replicates: Replicates, level: float, whole: Trained) -> dict[str, Any]:
        """The fields of a Refitted, with a warning of replicates that failed or were separated."""
        fit, fields = self.fit, resampled_fields(replicates, level, self.fit.n_omitted) | self._asked
        n_diverging = replicates.tallies[_SEPARATED] + replicates.failures[_INFINITE]
        if n_diverging and self.like_rms:
            warn(
                f"In {n_diverging:,} of {replicates.plan.size:,} replicates an estimate is infinite (separation). "
                "As in rms they are kept, which can distort every corrected value that does not rest on ranks alone. "
                "A fit made without like= leaves them out."
            )
        times = pd.Series({term: replicates.tallies[_KEPT + term] for term in self.terms})
        kept = pd.DataFrame({"selected": whole.kept[0], "times_kept": times, "share": times / len(replicates.values)})
        estimates = np.where(self._estimated, whole.solution.coef[0], np.nan)
        coef = fit.coef if fit.recipes else pd.Series(estimates, _parameters(fit), name="coef")[fit.coef.index]
        return fields | {"fit": fit, "coef": coef, "backward": self.backward, "kept": kept, "n_diverging": n_diverging}

    def _tallies(self, kept: Bools, separated: Any) -> Counter[str]:
        times = {_KEPT + term: int(n) for term, n in zip(self.terms, kept.sum(axis=0), strict=True)}
        return Counter(times | {_SEPARATED: int(separated.sum())})

    def _trained(self, solution: Solutions, training: Floats, test: Floats, kept: Bools) -> Trained:
        return Trained(**vars(self.fit.source.refitted(solution, training)), test=test, solution=solution, kept=kept)

    def _fit(self, counts: Floats) -> tuple[Solutions, Bools, Any]:
        """The solutions, the terms kept (B, terms), and why each replicate failed, or ""."""
        if self.fit.recipes:
            solution, used = self.fit.repeat(counts)
            chosen = np.column_stack([used[:, columns].any(axis=1) for columns in self.terms.values()])
            in_use = self._in_use(chosen) & np.pad(used, [(0, 0), (0, self.fit.family.n_extra)], constant_values=True)
            return solution, chosen, self._failures(solution, counts, in_use)
        kept: Bools = np.ones((len(counts), len(self.terms)), dtype=bool)
        solution = self.fit.refit(counts, exact_covariance=self.backward is not None)
        reasons = self._failures(solution, counts, self._in_use(kept))
        if self.backward is None:
            return solution, kept, reasons
        used = self._in_use(kept := select(self.backward, solution.coef, solution.covariance, self.terms))
        solution = self.fit.refit(counts, used=used[:, : self._n_columns], exact_covariance=False)
        return solution, kept, np.where(reasons == "", self._failures(solution, counts, used), reasons)

    def _in_use(self, kept: Bools) -> Bools:
        """The parameters (B, p + k) of the terms that are kept."""
        used = np.tile(self._estimated, (len(kept), 1))
        for columns, stays in zip(self.terms.values(), kept.T, strict=True):
            used[:, columns] = stays[:, None]
        return used

    def _failures(self, solution: Solutions, counts: Floats, used: Bools) -> Any:
        """rms keeps a replicate with an infinite estimate, at the value where its fitter stopped."""
        fit, never = self.fit.source, np.zeros(len(counts), dtype=bool)
        causes = fit.family.why_unfit(counts) | {
            "too few events": counts @ fit.family.events() < self.fewest_events,
            "a term is constant or collinear in the sample": (solution.aliased & used).any(axis=1),
            "an estimate is infinite, and its information singular": self._singular_for_cph(solution, counts, used),
            _INFINITE: never if self.like_rms else fit.diverged(solution, counts),
            "the fit did not converge": (solution.iterations >= self.iteration_limit)
            | (~solution.converged & (fit.like == "lrm")),
        }
        return np.select(list(causes.values()), list(causes), "")

    def _infinite_for_rms(self, trained: Trained) -> Bools:
        """cph can stop far from a finite maximum, so coxph goes on from there, to see whether there is none."""
        lines = trained.solution.diverging
        if self.fit.like == "cph" and lines.any():
            options = {
                "start": trained.solution.coef[lines],
                "rule": STOPPING_RULES["coxph"],
                "exact_covariance": False,
            }
            used = self._in_use(trained.kept[lines]) if self.backward or self.fit.recipes else None
            lines[lines] = self.fit.source.refit(trained.counts[lines], used=used, **options).diverging
        return lines

    def _singular_for_cph(self, solution: Solutions, counts: Floats, used: Bools) -> Bools:
        """cph fails on a pivot under 1e-9 of the largest variance, with columns scaled by their mean deviation."""
        fit, singular = self.fit.source, np.zeros(len(counts), dtype=bool)
        if fit.like == "cph" and (lines := solution.diverging).any():
            x, shares, used = fit.frame.x, counts[lines] / counts[lines].sum(axis=1, keepdims=True), used[lines]
            scale = reciprocal(np.array([row_dots(np.abs(x - share @ x).T, share) for share in shares])) * used
            found = fit.family.derivatives(fit.predictors, solution.coef[lines], counts[lines], fit.frame.offset)
            scaled = fit.predictors.loadings * scale[:, None]
            singular[lines] = (invert(scaled.mT @ found.information @ scaled, tolerance=1e-9)[1] & used).any(axis=1)
        return singular


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Refitted(Resampled):
    """What `validate` and `calibrate` share.

    Attributes:
        fit: The one that was repeated.
        horizon: For follow-up, the time by which risks are judged.
        positive: For an ordinal fit, the lowest level that counts as the event.
        coef: The model of all rows after any selection, with 0 for a term that was dropped.
        backward: The rule of any selection.
        kept: For each term, whether it is `selected` in all rows, and in how many replicates it was kept.
        n_diverging: The replicates with an infinite estimate. Unless the fit is like rms, they have failed; or if only
            a regression on their predictions is infinite, they lack the values that come from that.
        imputed: How any imputation was dealt with, in words.
    """

    fit: Fit
    horizon: float | None
    positive: Hashable | None
    coef: pd.Series[float]
    backward: Backward | None
    kept: pd.DataFrame
    n_diverging: int
    imputed: str = ""

    def _report(self, title: str, body: Iterable[Part]) -> Iterator[Part]:
        fit, like_rms = self.fit, self.fit.like in _LIKE_RMS and not self.imputed
        lines = [f"{title}: {fit.family.title}" + (f", like {fit.like}" if fit.like else ""), fit.frame.formula]
        if self.positive is not None:
            lines.append(f"The event is the level {self.positive!r} or a higher one")
        lines += filter(None, [self._describe(like_rms or self.plan.method == "boot"), self.imputed])
        if like_rms and self.n_diverging:
            lines.append(f"Replicates with an infinite estimate (separation), which were kept: {self.n_diverging:,}")
        elif partly := self.n_diverging - self.failures[_INFINITE]:
            lines.append(f"Replicates left out only of what needs a finite recalibration: {partly:,}")
        yield from ("\n".join(lines), *body)
        if self.backward:
            yield from (f"Terms dropped while {self.backward}, in every replicate:", self.kept)
        if fit.recipes:
            yield "\n".join(["Repeated in every replicate:", *map(str, fit.recipes)])
            if len(self.kept) > _MOST_PRINTED:
                yield f"The {_MOST_PRINTED} of {len(self.kept):,} terms that were kept most often:"
                yield self.kept.nlargest(_MOST_PRINTED, "times_kept")
            elif (self.kept["share"] < 1).any():
                yield self.kept
        elif fit.penalty is not None:
            yield f"{fit.penalty} in every replicate"


def _parameters(fit: Fit) -> list[str]:
    return [*fit.frame.design.names, *fit.family.extra_names]
