"""A logistic or Cox fit made anew in each replicate, with any backward selection repeated."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pyimpl.core.arrays import reciprocal, row_dots
from pyimpl.core.errors import InputError, listing, suggestion, warn
from pyimpl.core.plans import Block, Method, Plan, make_plan
from pyimpl.core.replicates import Replicates, Scores
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.design import INTERCEPT
from pyimpl.kernels.binomial import intercept_loglik, solve_like_glm, solve_like_lrm
from pyimpl.kernels.newton import Solutions, invert
from pyimpl.kernels.partial_likelihood import STOPPING_RULES
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.regression.cox_fit import CoxFit
from pyimpl.regression.fit import Fit
from pyimpl.regression.logistic_fit import LogisticFit
from pyimpl.regression.separation import diverged_cox, diverged_logistic
from pyimpl.validation.correction import Resampled, resampled_fields
from pyimpl.validation.labelled_rows import LabelledRows
from pyimpl.validation.selection import Backward, select

_SEPARATED, _KEPT = "separated", "kept "
_INFINITE = "an estimate is infinite (separation)"
_LIKE_RMS = ("lrm", "cph")
# rms counts a Cox fit that needs this many iterations as failed.
CPH_GIVES_UP = STOPPING_RULES["cph"].max_iterations


@dataclass(frozen=True, eq=False)
class Refits:
    """The models of the replicates that did not fail, with their training and test counts, (B, n).

    `eta` is each one's linear predictor for every row. A Cox model's is centred, and `origin` (B,) is what that
    took away. `kept` (B, terms) says which terms it has.
    """

    training: Floats
    test: Floats
    eta: Floats
    origin: Floats
    loglik: Floats
    null_loglik: Floats
    coef: Floats
    kept: Bools

    @property
    def empty(self) -> Bools:
        """The models that selection left with no term."""
        return np.logical_not(self.kept.any(axis=1))


Measure: TypeAlias = Callable[[Refits], tuple[Floats, Floats, Bools]]
"""Training and test values (B, quantities), and which of them rest on an infinite estimate of its own."""


class Refitter:
    """Repeats the fit. `like_rms` says whether it was made like lrm or cph, and so keeps the quirks of rms.

    Its `fit` is the one given, made anew without any rows that lack their `cluster` or `group`.
    """

    def __init__(
        self, fit: Fit, bw: bool | Backward, caller: str, cluster: Column | None = None, group: Column | None = None
    ) -> None:
        fit = check_fit(fit, caller)
        if not isinstance(bw, bool | Backward):
            raise InputError(f"bw must be True, False or a Backward(...), not {bw!r}.")
        self._rows = LabelledRows.of_fit(fit, cluster, group)
        fit = self._rows.refitted(fit)
        self.fit, self.like_rms = fit, fit.like in _LIKE_RMS
        if fit.infinite and not self.like_rms:
            raise InputError(
                f"The estimate for {listing(fit.infinite)} is infinite, as it would be in every replicate, so {caller} "
                "has nothing to go by. Drop the term, or merge its sparse levels."
            )
        self.backward = Backward() if bw is True else bw or None
        estimated = fit.coef.notna().to_numpy()
        self.x = fit.frame.x[:, estimated]
        of_column = np.array([column.term for column in fit.frame.design.columns], dtype=object)[estimated]
        self.terms: dict[str, Ints] = {
            term: np.flatnonzero(of_column == term) for term in dict.fromkeys(of_column) if term != INTERCEPT
        }
        if not self.terms:
            raise InputError(f"The fit has no predictors, so {caller} has nothing to correct.")
        for term in self.backward.force if self.backward else ():
            if term not in self.terms:
                raise InputError(
                    f"force names {term!r}, which is no term of the fit. {suggestion(str(term), self.terms)}"
                )
        self.likelihood = fit.likelihood if isinstance(fit, CoxFit) else None
        self.fewest_events, self.iteration_limit = 1, np.inf

    def plan(self, method: Method, n_boot: int, seed: int | None, repeats: int) -> Plan:
        clusters, groups = self._rows.clusters, self._rows.groups
        return make_plan(method, self.fit.n, n_boot, seed, repeats=repeats, clusters=clusters, groups=groups)

    def whole(self) -> Refits:
        """The model of all rows."""
        block = Block.whole(self.fit.n)
        return self._refits(block, *self._fit(block.training)[:2], np.ones(1, dtype=bool))

    def score(self, measure: Measure, block: Block) -> Scores:
        solution, kept, reasons = self._fit(block.training)
        usable = reasons == ""
        failures = {int(line): str(reasons[line]) for line in np.flatnonzero(~usable)}
        if not usable.any():
            return Scores(np.empty(0), failures)
        training, test, infinite = measure(self._refits(block, solution, kept, usable))
        tallies = Counter({_KEPT + term: int(n) for term, n in zip(self.terms, kept[usable].sum(axis=0), strict=True)})
        separated = infinite.any(axis=1)
        if self.like_rms:
            separated |= self._infinite_for_rms(solution, block.training, kept)[usable]
        else:
            test = np.where(infinite, np.nan, test)
        tallies[_SEPARATED] = int(separated.sum())
        return Scores(np.stack([training, test], axis=1), failures, tallies)

    def fields(self, replicates: Replicates, level: float, whole: Refits) -> dict[str, Any]:
        """The fields of a Refitted, with a warning of replicates that failed or were separated."""
        fields = resampled_fields(replicates, level, self.fit.n_omitted)
        n_diverging = replicates.tallies[_SEPARATED] + replicates.failures[_INFINITE]
        if n_diverging and self.like_rms:
            warn(
                f"In {n_diverging:,} of {replicates.plan.size:,} replicates an estimate is infinite (separation). "
                "As in rms they are kept, which can distort every corrected value that does not rest on ranks alone. "
                "A fit made without like= leaves them out."
            )
        times = pd.Series({term: replicates.tallies[_KEPT + term] for term in self.terms})
        kept = pd.DataFrame({"selected": whole.kept[0], "times_kept": times, "share": times / len(replicates.values)})
        coef = pd.Series(whole.coef[0], self.fit.coef.dropna().index, name="coef").reindex(self.fit.coef.index)
        return fields | {
            "fit": self.fit,
            "coef": coef,
            "backward": self.backward,
            "kept": kept,
            "n_diverging": n_diverging,
        }

    def _fit(self, counts: Floats) -> tuple[Solutions, Bools, Any]:
        """The solutions, the terms kept (B, terms), and why each replicate failed, or ""."""
        solution = self._solve(self.x, counts)
        used = np.ones(solution.coef.shape, dtype=bool)
        reasons = self._failures(solution, counts, used)
        if self.backward is None:
            return solution, np.ones((len(counts), len(self.terms)), dtype=bool), reasons
        kept = select(self.backward, solution.coef, solution.covariance, self.terms)
        # A column of zeros gets a coefficient of 0, and leaves the path of the others as it would be without it.
        used = self._columns_of(kept)
        solution = self._solve(self.x * used[:, None], counts)
        return (
            solution,
            kept,
            np.where(reasons == "", self._failures(solution, counts, used), reasons),
        )

    def _columns_of(self, kept: Bools) -> Bools:
        used = np.ones((len(kept), self.x.shape[1]), dtype=bool)
        for columns, stays in zip(self.terms.values(), kept.T, strict=True):
            used[:, columns] = stays[:, None]
        return used

    def _infinite_for_rms(self, solution: Solutions, counts: Floats, kept: Bools) -> Bools:
        """cph can stop far from a finite maximum, so coxph decides whether there is none."""
        infinite = solution.diverging
        if self.likelihood is not None and infinite.any():
            x = self.x * self._columns_of(kept[infinite])[:, None] if self.backward else self.x
            infinite[infinite] = self.likelihood.solve(x, counts[infinite]).diverging
        return infinite

    def _solve(self, x: Floats, counts: Floats) -> Solutions:
        if self.likelihood is not None:
            rule = STOPPING_RULES[self.fit.like]
            return self.likelihood.solve(x, counts, rule=rule, exact_covariance=self.backward is not None)
        return (solve_like_lrm if self.like_rms else solve_like_glm)(x, self._events, counts)

    def _failures(self, solution: Solutions, counts: Floats, used: Bools) -> Any:
        events, logistic = row_dots(counts, self._events), self.likelihood is None
        causes = {
            "too few events": events < self.fewest_events,
            "no non-events": (events == counts.sum(axis=1)) & logistic,
            "a term is constant or collinear in the sample": (solution.aliased & used).any(axis=1),
            "an estimate is infinite, and its information singular": self._singular_for_cph(solution, counts, used),
            _INFINITE: self._diverged(solution, counts),
            "the fit did not converge": (solution.iterations >= self.iteration_limit)
            | (~solution.converged & (self.fit.like == "lrm")),
        }
        return np.select(list(causes.values()), list(causes), "")

    def _diverged(self, solution: Solutions, counts: Floats) -> Bools:
        """rms keeps such a replicate at the value where its fitter stopped."""
        fit = self.fit
        if self.like_rms:
            return np.zeros(len(counts), dtype=bool)
        if isinstance(fit, CoxFit):
            return diverged_cox(solution, self.x, fit.time, self._events, fit.frame.stratum, counts)
        return diverged_logistic(solution, self.x, self._events, counts)

    def _singular_for_cph(self, solution: Solutions, counts: Floats, used: Bools) -> Bools:
        """cph fails on a pivot under 1e-9 of the largest variance, with columns scaled by their mean deviation."""
        singular = np.zeros(len(counts), dtype=bool)
        if self.likelihood is not None and self.like_rms and (lines := solution.diverging).any():
            shares, used = counts[lines] / counts[lines].sum(axis=1, keepdims=True), used[lines]
            spread = row_dots(np.abs(self.x.T - (shares @ self.x)[..., None]), shares[:, None])
            scale = reciprocal(spread) * used
            information = self.likelihood.derivatives(self.x, solution.coef[lines], counts[lines]).information
            left_out = invert(information * scale[:, None] * scale[..., None], tolerance=1e-9)[1]
            singular[lines] = (left_out & used).any(axis=1)
        return singular

    def _refits(self, block: Block, solution: Solutions, kept: Bools, usable: Bools) -> Refits:
        coef = solution.coef[usable]
        center = np.zeros(self.x.shape[1]) if self.likelihood is None else self.x.mean(axis=0)
        eta = linear_predictor(self.x - center, coef)
        training, test, origin = block.training[usable], block.test[usable], row_dots(coef, center)
        null_loglik = (
            self.likelihood.loglik(np.zeros(eta.shape), training)
            if self.likelihood is not None
            else intercept_loglik(row_dots(training, self._events), training.sum(axis=1))
        )
        return Refits(training, test, eta, origin, solution.loglik[usable], null_loglik, coef, kept[usable])

    @property
    def _events(self) -> Bools:
        outcome = self.fit.outcome
        return outcome if isinstance(outcome, np.ndarray) else outcome.event


@dataclass(frozen=True, eq=False, repr=False)
class Refitted(Resampled):
    """What `validate` and `calibrate` share. `n_diverging` counts the replicates with an infinite estimate.

    Unless the fit is like rms, such a replicate has failed; or if only a regression on its predictions is infinite, it
    lacks the values that come from that.

    `kept` says of each term whether it is `selected` in all rows, and in how many replicates it was kept. `coef` is
    the model of all rows after that selection, with 0 for a term that was dropped.
    """

    fit: Fit
    coef: pd.Series[float]
    backward: Backward | None
    kept: pd.DataFrame
    n_diverging: int

    def _report(self, title: str, body: str) -> str:
        model = "Cox" if isinstance(self.fit, CoxFit) else "logistic"
        like_rms = self.fit.like in _LIKE_RMS
        text = f"{title} of a {model} fit, like {self.fit.like}\n{self.fit.frame.formula}\n"
        text += self._describe(like_rms or self.plan.method == "boot")
        if like_rms and self.n_diverging:
            text += f"\nReplicates with an infinite estimate (separation), which were kept: {self.n_diverging:,}"
        elif partly := self.n_diverging - self.failures[_INFINITE]:
            text += f"\nReplicates left out only of what needs a finite recalibration: {partly:,}"
        text += f"\n\n{body}"
        if self.backward:
            text += f"\n\nTerms dropped while {self.backward}, in every replicate\n{self.kept.round(3).to_string()}"
        return text


def check_fit(fit: object, caller: str) -> LogisticFit | CoxFit:
    if not isinstance(fit, LogisticFit | CoxFit):
        raise InputError(
            f"{caller} needs a fit from logistic() or cox(), not a {type(fit).__name__}. For any other model, use "
            "optimism()."
        )
    unsupported = {
        "case weights": (fit.frame.weights != 1).any(),
        "an offset": bool(fit.frame.design.offsets),
        "a link other than the logit": isinstance(fit, LogisticFit) and fit.link != "logit",
        "no intercept": isinstance(fit, LogisticFit) and INTERCEPT not in fit.coef.index,
    }
    for feature, present in unsupported.items():
        if present:
            raise InputError(f"The fit has {feature}, which {caller} does not allow for. Use optimism().")
    return fit
