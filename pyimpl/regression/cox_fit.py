"""Cox regression."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums
from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.errors import InputError, listing
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest
from pyimpl.core.surv import Surv, check_horizon
from pyimpl.core.types import Bools, Column, Floats, Ints
from pyimpl.formula.design import Design
from pyimpl.formula.frame import ModelFrame, model_frame
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import STOPPING_RULES, AtEstimate, PartialLikelihood, relative_hazard
from pyimpl.kernels.predictors import linear_predictor
from pyimpl.models.baselines import TabulatedBaseline, reaches, warn_of_no_event, warn_of_short_strata
from pyimpl.models.model import CoxModel
from pyimpl.models.predictor import Predictor
from pyimpl.models.relations import Relation, learn_relations
from pyimpl.regression.fit import Fit, check_events, labelled_solution
from pyimpl.regression.separation import POLICIES, Separation, check_cox, diverged_cox


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(Fit):
    """The result of `cox`. The linear predictor is 0 at `center`; `robust` says whether `se` is a sandwich."""

    ties: str
    center: pd.Series[float]
    robust: bool
    likelihood: PartialLikelihood

    @property
    def outcome(self) -> Surv:
        return cast(Surv, self.frame.response)

    @property
    def model(self) -> CoxModel:
        return self._model(self._predictor(self.coef, self.covariance))

    def model_with(self, coef: Floats | pd.Series[float]) -> CoxModel:
        """The model with other coefficients, in the order of `coef`, and the baseline that they give in these rows."""
        return self._model(self._predictor(coef))

    @property
    def time(self) -> Floats:
        """The follow-up times as the fit used them."""
        return _time(self.outcome, self.like)

    @cached_property
    def relations(self) -> tuple[Relation, ...]:
        frame, collinear = self.frame, self.coef.index[self.coef.isna()]
        return cox_relations(frame.design, frame.x, collinear, self.time, self.outcome.event, frame.stratum)

    @property
    def wald(self) -> HypothesisTest:
        """The Wald test against the model with no predictors."""
        z = (self.coef / self.se).dropna()
        correlation = (self.covariance / np.outer(self.se, self.se)).loc[z.index, z.index]
        statistic = float(z.to_numpy() @ np.linalg.pinv(correlation, hermitian=True) @ z.to_numpy())
        return HypothesisTest.chi_squared("Wald test", statistic, self.rank)

    @property
    def score(self) -> HypothesisTest:
        """The score (log-rank) test against the model with no predictors."""
        x = self.frame.x
        score, information, *_ = self.likelihood.derivatives(
            x, np.zeros((1, x.shape[1])), ones(len(x)), self.frame.offset
        )
        statistic = score[0] @ np.linalg.pinv(information[0], hermitian=True) @ score[0]
        return HypothesisTest.chi_squared("Score test", statistic, self.rank)

    def predict(self, data: pd.DataFrame | None = None, *, horizon: float | None = None) -> pd.Series[float]:
        """The risk by `horizon`, 1 - exp(-H0(horizon) exp(lp)), for `data` or for the rows that were used.

        H0 is a step function that is 0 before the first event, and each stratum has its own. The risk is NaN where
        the linear predictor is, and in a stratum whose follow-up ends before the horizon.
        """
        horizon = self._check_horizon(horizon)
        eta, stratum = self.linear_predictor(data), self.frame.strata(data)
        short = self.short_strata(horizon, stratum)
        warn_of_short_strata(list(short.values()), horizon)
        baseline = self.likelihood.cumulative_hazard(self._jumps(), horizon)[0]
        hazard = np.where(np.isin(stratum, [-1, *short]), np.nan, baseline[stratum])
        risk = -np.expm1(-hazard * relative_hazard(eta.to_numpy() - self._mean_offset))
        return pd.Series(risk, eta.index, name="risk")

    def short_strata(self, horizon: float, stratum: Ints) -> dict[int, str]:
        """The labels, by position, of those among the rows' strata whose follow-up ends before the horizon."""
        labels = self.frame.design.stratum_labels()
        last = pd.Series(self.time).groupby(self.frame.stratum).max().reindex(np.unique(stratum[stratum >= 0]))
        if unseen := [labels[code] for code in last.index[last.isna()]]:
            raise InputError(f"The fit had no rows in the stratum {listing(unseen)}. Drop those rows.")
        return {code: labels[code] for code in last.index[~reaches(last.to_numpy(), horizon)]}

    def baseline_hazard(self, *, centered: bool = True) -> pd.DataFrame:
        """The cumulative hazard at each time of follow-up, as `basehaz`: at `center`, or with all columns at 0.

        Either way any offset is at its mean. Ties are handled as in the fit.
        """
        sets = self.likelihood.sets
        jumps = self._jumps()[0] * (1 if centered else np.exp(-(self.center * self.coef).sum()))
        steps = pd.Series(jumps, pd.MultiIndex.from_arrays([sets.tie_stratum, sets.tie_time]))
        observed = pd.MultiIndex.from_arrays([self.frame.stratum, self.time], names=["stratum", "time"])
        hazard = steps.reindex(observed.unique().sort_values(), fill_value=0).groupby("stratum").cumsum()
        table = hazard.rename("cumulative_hazard").reset_index()
        if not self.frame.design.strata:
            return table.drop(columns="stratum")
        return table.assign(
            stratum=pd.Categorical.from_codes(table["stratum"], pd.Index(self.frame.design.stratum_labels()))
        )

    def residuals(
        self, kind: Literal["martingale", "schoenfeld", "score"] = "martingale"
    ) -> pd.Series[float] | pd.DataFrame:
        """As `residuals(fit, kind)`, labelled by row. Schoenfeld's are one per event, by stratum and time."""
        check_choice(kind, ("martingale", "schoenfeld", "score"), "kind")
        at = AtEstimate(self.likelihood, self.frame.x, self._eta)
        martingale, schoenfeld, score = self.outcome.event - at.expected(), at.schoenfeld(), at.score()
        if kind == "martingale":
            return pd.Series(martingale, self.frame.index, name=kind)
        if kind == "score":
            return pd.DataFrame(score, self.frame.index, self.coef.index)
        order = np.lexsort((self.time, self.frame.stratum))
        return pd.DataFrame(schoenfeld, self.frame.index, self.coef.index).iloc[order[self.outcome.event[order]]]

    def refit(self, counts: Floats) -> Solutions:
        return self.likelihood.solve(self.frame.x, counts, offset=self.frame.offset, rule=STOPPING_RULES[self.like])

    def diverged(self, solution: Solutions, counts: Floats) -> Bools:
        return diverged_cox(solution, self.frame.x, self.time, self.outcome.event, self.frame.stratum, counts)

    @property
    def _mean_offset(self) -> float:
        return float(np.average(self.frame.offset, weights=self.frame.weights))

    @property
    def _eta(self) -> Floats:
        """Of the rows that were used, with any offset centred. Unlike a prediction, it is never NaN."""
        eta = linear_predictor(self.frame.x - self._origin(), self.coef.fillna(0).to_numpy()) + self.frame.offset
        return eta - self._mean_offset

    def _model(self, predictor: Predictor) -> CoxModel:
        frame = self.frame
        return estimated_model(predictor, self.center, self.likelihood, frame.x, frame.offset, self.time, frame.stratum)

    def _jumps(self) -> Floats:
        return self.likelihood.hazard_jumps(self._eta[None], ones(self.n))

    def _check_horizon(self, horizon: object) -> float:
        if is_number(horizon) and 0 < horizon < self.outcome.time[self.outcome.event].min():
            warn_of_no_event(float(horizon), self.time.max())
            return float(horizon)
        return check_horizon(self.outcome, horizon, needs_controls=False)

    def _origin(self) -> Floats:
        return self.center.to_numpy()

    def _title(self) -> str:
        return f"Cox regression, {self.ties.title()} ties, like {self.like}{', robust standard errors' * self.robust}"


def cox(
    formula: str,
    data: pd.DataFrame,
    ties: Literal["efron", "breslow"] = "efron",
    like: Literal["coxph", "cph"] = "coxph",
    *,
    weights: str | Column | None = None,
    cluster: str | Column | None = None,
    robust: bool | None = None,
    separation: Separation = "raise",
) -> CoxFit:
    """Fit h(t | x) = h0(t) exp(x'b + offset) by partial likelihood, as `survival::coxph`.

    The formula may have `strata()` and `offset()`. `weights` and `cluster` are a column's name, or one value per
    row. As in coxph, standard errors are robust if there is a `cluster` or any weight is not whole, unless
    `robust` says otherwise. `like="cph"` follows rms::cph: it stops earlier, centres 0/1 columns too, and keeps
    nearly equal times apart. Rows that lack a value, a weight or a cluster are dropped with a warning.

    An infinite estimate is an error, unless `separation` is "keep": the fit is then returned where R's
    stops, with a warning, and its `infinite` names those terms.

    >>> from pyimpl import load_dataset
    >>> fit = cox("Surv(time, status == 2) ~ age + log(bili) + sex", load_dataset("pbc"))
    >>> fit.coef.round(3).to_dict()
    {'age': 0.044, 'log(bili)': 1.015, 'sexf': 0.012}
    """
    check_choice(ties, ("efron", "breslow"), "ties")
    check_choice(like, STOPPING_RULES, "like")
    check_choice(robust, (None, True, False), "robust")
    check_choice(separation, POLICIES, "separation")
    if cluster is not None and robust is False:
        raise InputError("cluster= asks for robust standard errors, and robust=False for none. Leave one out.")
    frame = model_frame(formula, data, weights=weights, survival=True, intercept=False, groups={"cluster": cluster})
    if robust is None:
        robust = cluster is not None or (like == "coxph" and bool((frame.weights % 1).any()))
    return fit_cox(frame, ties, like, robust=robust, separation=separation)


def fit_cox(frame: ModelFrame, ties: str, like: str, *, robust: bool, separation: Separation | None = None) -> CoxFit:
    """`cox`, for rows that are chosen already."""
    surv, names = cast(Surv, frame.response), frame.design.names
    check_events(surv, frame.response_label)
    time, counts = _time(surv, like), ones(len(surv))
    likelihood = PartialLikelihood(
        time, surv.event, stratum=frame.stratum, weights=frame.weights, efron=ties == "efron"
    )
    solution = likelihood.solve(frame.x, counts, offset=frame.offset, rule=STOPPING_RULES[like])
    infinite = check_cox(solution, frame.x, time, surv.event, frame.stratum, names, separation)

    center = np.average(frame.x, axis=0, weights=frame.weights) if names else np.empty(0)
    if like == "coxph":
        center[uncentred(frame.x)] = 0
    covariance = _sandwich(likelihood, frame, solution) if robust else None
    return CoxFit(
        **labelled_solution(solution, names, covariance),
        null_loglik=float(likelihood.loglik(frame.offset, counts)[0]),
        like=like,
        frame=frame,
        infinite=infinite,
        ties=ties,
        center=pd.Series(center, names, name="center"),
        robust=robust,
        likelihood=likelihood,
    )


def uncentred(x: Floats) -> Bools:
    """The columns that coxph takes for indicators, and leaves at 0 where it puts the others at their mean."""
    return np.array([np.isin(column, (-1, 0, 1)).all() for column in x.T], bool)


def cox_relations(
    design: Design, x: Floats, collinear: Collection[str], time: Floats, event: Bools, stratum: Ints
) -> tuple[Relation, ...]:
    """A row that left before the first event of its stratum is in no risk set, and tells the fit nothing."""
    if not len(collinear):
        return ()
    at_risk = time >= pd.Series(np.where(event, time, np.inf)).groupby(stratum).transform("min").to_numpy()
    return learn_relations(design, x[at_risk], collinear, stratum[at_risk])


def estimated_model(
    predictor: Predictor,
    center: pd.Series[float],
    likelihood: PartialLikelihood,
    x: Floats,
    offset: Floats,
    time: Floats,
    stratum: Ints,
) -> CoxModel:
    """The model with these coefficients, and the baselines that they give in the rows of the likelihood."""
    eta = linear_predictor(x - center.to_numpy(), predictor.values) + offset - offset.mean()
    jumps, sets = likelihood.hazard_jumps(eta[None], ones(len(x)))[0], likelihood.sets
    labels, baselines = predictor.design.stratum_labels(), {}
    ends = pd.Series(time).groupby(stratum).max()
    for code, last in zip(ends.index, ends, strict=True):
        # Ties come by stratum, in order of falling time.
        ties = np.arange(*sets.tie_stratum.searchsorted([code, code + 1]))[::-1]
        steps, hazard = sets.tie_time[ties], np.cumsum(jumps[ties])
        if last not in steps[-1:]:
            steps, hazard = np.append(steps, last), np.append(hazard, hazard.max(initial=0))
        baselines[labels[code]] = TabulatedBaseline(steps, hazard, curve=True)
    has_offset = bool(predictor.design.offsets)
    return CoxModel(predictor, baselines, float(center @ predictor.values + offset.mean()) if has_offset else center)


def _time(surv: Surv, like: str) -> Floats:
    return surv.raw_time if like == "cph" else surv.time


def _sandwich(likelihood: PartialLikelihood, frame: ModelFrame, solution: Solutions) -> Floats:
    """The sum of squares of each cluster's influence on the coefficients (Lin and Wei 1989)."""
    cluster = pd.factorize(frame.groups["cluster"])[0] if "cluster" in frame.groups else np.arange(len(frame.x))
    eta = linear_predictor(frame.x, solution.coef[0]) + frame.offset
    score = AtEstimate(likelihood, frame.x, eta - eta.mean()).score() * frame.weights[:, None]
    influence: Floats = solution.covariance[0] @ group_sums(score.T, cluster, int(cluster.max()) + 1)
    covariance: Floats = influence @ influence.T
    return covariance
