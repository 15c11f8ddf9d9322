"""The steps that are no regression on the model's own likelihood: they map its risks onto the observed ones."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from pyimpl.core.arrays import group_sums, quantiles, row_dots
from pyimpl.core.errors import InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import HypothesisTest
from pyimpl.core.surv import Surv
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.design import INTERCEPT
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.newton import Solutions
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.kernels.separation import check_estimates
from pyimpl.models.baselines import Baseline, TabulatedBaseline, reaches
from pyimpl.models.model import CoxModel, LogisticModel
from pyimpl.models.predictor import Predictor
from pyimpl.regression.weibull_fit import Weibull
from pyimpl.updating.cohort import Cohort, CoxCohort, LogisticCohort
from pyimpl.updating.steps import Settings, likelihood_ratio
from pyimpl.updating.terms import restricted


class Correction(ABC):
    """`model`, `estimates`, `test` and `details` are for the data as they are, and `predictions` for any counts."""

    model: LogisticModel | CoxModel
    estimates: dict[str, tuple[float, float]]
    """Each with its standard error, or NaN."""
    test: HypothesisTest | None = None
    details: pd.DataFrame | None = None

    @abstractmethod
    def predictions(self, counts: Floats) -> Floats:
        """As those of a Cohort. They are NaN in a resample that has no such correction."""


class CorrectionFactor(Correction):
    """logit(mean outcome) - logit(mean risk), added to the intercept."""

    def __init__(self, cohort: LogisticCohort, original: LogisticModel, settings: Settings) -> None:
        self._cohort = cohort
        factor = float(self._factor(ones(cohort.n))[0])
        coef = cohort.old + factor * (np.arange(len(cohort.old)) == 0)
        self.model = cohort.model(_on_own_terms(cohort, settings, coef))
        self.estimates = {"intercept": (factor, np.nan)}

    def predictions(self, counts: Floats) -> Floats:
        return self._cohort.link.risk(self._cohort.lp + self._factor(counts)[:, None])

    def _factor(self, counts: Floats) -> Floats:
        cohort, shares = self._cohort, counts / counts.sum(axis=1, keepdims=True)
        return cohort.link.link(shares @ cohort.event) - cohort.link.link(shares @ cohort.link.risk(cohort.lp))


class Means(Correction):
    """The cohort's Kaplan-Meier curve as the baseline, at the cohort's means."""

    def __init__(self, cohort: CoxCohort, original: CoxModel, settings: Settings) -> None:
        if cohort.predictor.design.strata:
            raise InputError('One Kaplan-Meier curve cannot replace the baselines of strata. Use method="baseline".')
        self._cohort, self._horizon, self._life = cohort, settings.horizon, LifeTable(cohort.time)
        survival = self._life.survival(ones(cohort.n), cohort.event)[0]
        if not (alive := survival > 0).any():
            raise InputError("Everyone has the event at the same time, so there is no curve of survival.")
        time, hazard = self._life.times[alive], 0 - np.log(survival[alive])
        kept = (np.diff(hazard, prepend=0) > 0) | (time == time[-1])
        baseline = TabulatedBaseline(time[kept], hazard[kept], curve=True)
        predictor = _on_own_terms(cohort, settings, cohort.old)
        self.model = CoxModel(predictor, baseline, pd.Series(cohort.means[list(settings.own)], predictor.coef.index))
        self.estimates = {}

    def predictions(self, counts: Floats) -> Floats:
        assert self._horizon is not None
        survival = self._life.at(self._life.survival(counts, self._cohort.event), self._horizon)
        center = counts @ self._cohort.lp / counts.sum(axis=1)
        hazard: Floats = -np.log(survival[:, None]) * relative_hazard(self._cohort.lp - center[:, None])
        return hazard


class _LogHazardLine(Correction):
    """The new log cumulative hazard is shift + power log H0(t) + slope LP, with the old H0 and centred LP."""

    def __init__(self, cohort: CoxCohort, original: CoxModel, settings: Settings) -> None:
        self._cohort, self._original, self._settings = cohort, original, settings
        self._lp = cohort.lp - original.origin

    @abstractmethod
    def _line(self, counts: Floats) -> Floats:
        """Shift, power and slope: (3, B)."""

    def predictions(self, counts: Floats) -> Floats:
        shift, power, slope = self._line(counts)[..., None]
        hazard: Floats = np.exp(shift + power * np.log(self._old_baseline()) + slope * self._lp)
        return hazard

    def _old_baseline(self) -> Floats:
        return self._original.hazard_at(self._original.check_horizon(self._settings.horizon), self._cohort.stratum)

    def _model(self, baselines: dict[str, Baseline]) -> CoxModel:
        shift, power, slope = self._line(ones(self._cohort.n))[:, 0].tolist()
        if not power > 0:
            raise InputError("Those with higher risks have fewer events here, so the model cannot be calibrated so.")
        predictor = _on_own_terms(self._cohort, self._settings, slope * self._cohort.old)
        new = {stratum: baseline.transformed(shift, power) for stratum, baseline in baselines.items()}
        return CoxModel(predictor, new, slope * self._original.origin)


class RiskGroups(_LogHazardLine):
    """Least squares of log(-log S), Kaplan-Meier's on the mean prediction's, over groups (van Houwelingen 2000)."""

    def __init__(self, cohort: CoxCohort, original: CoxModel, settings: Settings) -> None:
        super().__init__(cohort, original, settings)
        cohort.check_risks(original, settings.horizon)
        self._at, self._n_groups = original.check_horizon(settings.horizon), settings.n_groups
        self._fix_slope, self._life = settings.fix_slope, LifeTable(cohort.time, self._at)
        self._hazard = self._old_baseline() * relative_hazard(self._lp)
        size, predicted, observed = (values[0] for values in self._survival(ones(cohort.n)))
        if not size.all():
            raise InputError(f"The risks are too tied to form {self._n_groups} groups. Ask for fewer, with n_groups=.")
        if (unusable := np.flatnonzero(~((observed > 0) & (observed < 1) & (predicted > 0)))).size:
            raise InputError(
                f"Risk group {unusable[0] + 1} of {self._n_groups} has no event by {self._at:g}, or no one who is "
                "followed that long. Ask for fewer groups, or another horizon."
            )
        self.details = pd.DataFrame(
            {"n": size.astype(int), "predicted": 1 - predicted, "observed": 1 - observed},
            pd.RangeIndex(1, self._n_groups + 1, name="group"),
        )
        at = np.array([self._at])
        known = {
            stratum: baseline for stratum, baseline in original.baselines.items() if reaches(baseline.end, self._at)
        }
        self.model = self._model({k: TabulatedBaseline(at, baseline.at(at), False) for k, baseline in known.items()})
        shift, _, slope = self._line(ones(cohort.n))[:, 0]
        self.estimates = {"intercept": (shift, np.nan)} | ({} if self._fix_slope else {"slope": (slope, np.nan)})

    def _line(self, counts: Floats) -> Floats:
        with np.errstate(all="ignore"):
            x, y = (np.log(-np.log(survival)) for survival in self._survival(counts)[1:])
            centred = x - x.mean(axis=1, keepdims=True)
            slope = np.ones(len(x)) if self._fix_slope else row_dots(centred, y) / row_dots(centred, centred)
            line = np.array([y.mean(axis=1) - slope * x.mean(axis=1), slope, slope])
        return np.where(np.isfinite(line).all(axis=0), line, np.nan)

    def _survival(self, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """Each group's size, mean predicted survival and Kaplan-Meier survival: (B, groups)."""
        cohort, shares = self._cohort, np.arange(1, self._n_groups) / self._n_groups
        cuts = (quantiles(np.repeat(self._hazard, line), shares) for line in counts.astype(np.intp))
        group: Ints = np.array([np.searchsorted(line, self._hazard, side="right") for line in cuts])
        size = group_sums(counts, group, self._n_groups)
        curves = (self._life.survival(counts * (group == k), cohort.event) for k in range(self._n_groups))
        observed = np.column_stack([self._life.at(curve, self._at) for curve in curves])
        followed = group_sums(counts * (cohort.time >= self._at), group, self._n_groups) > 0
        predicted = group_sums(counts * np.exp(-self._hazard), group, self._n_groups) / np.where(size, size, np.nan)
        return size, predicted, np.where(followed, observed, np.nan)


class WeibullCalibration(_LogHazardLine):
    """log H0(T) = a + b LP + g W, as `survreg`. A calibrated model has a = 0, b = -1 and g = 1."""

    def __init__(self, cohort: CoxCohort, original: CoxModel, settings: Settings) -> None:
        super().__init__(cohort, original, settings)
        if original.horizons:
            raise InputError("Weibull calibration needs the model's whole baseline curve, and it has single horizons.")
        exposure, event = np.zeros(cohort.n), cohort.event.copy()
        labels = cohort.predictor.design.stratum_labels()
        for code in np.unique(cohort.stratum):
            baseline, rows = original.baseline_of(labels[code]), cohort.stratum == code
            exposure[rows] = _exposure(baseline, cohort.time[rows])
            event[rows] &= cohort.time[rows] <= baseline.end
        if (event & (exposure == 0)).any() or not event.any():
            raise InputError(
                "Weibull calibration needs events, all after time 0 and some within the model's baseline. Check the "
                "unit of time."
            )
        self._used = used = exposure > 0
        self._x = np.column_stack([np.ones(cohort.n), self._lp])[used]
        self._family = family = Weibull(Surv(exposure[used], event[used]))
        solution = self._solve(ones(cohort.n))
        check_estimates(family, solution, self._x, [INTERCEPT, "slope", *family.extra_names])
        (a, b, log_scale), se = solution.coef[0], np.sqrt(np.diag(solution.covariance[0]))
        scale = np.exp(log_scale)
        self.estimates = {"intercept": (a, se[0]), "slope": (b, se[1]), "scale": (scale, scale * se[2])}
        calibrated = event @ self._lp - exposure @ relative_hazard(self._lp)
        self.test = likelihood_ratio(2 * (solution.loglik[0] + family.constant(ones(len(self._x)))[0] - calibrated), 3)
        self.model = self._model(original.baselines)

    def _solve(self, counts: Floats) -> Solutions:
        return self._family.solve(self._x, counts[:, self._used])

    def _line(self, counts: Floats) -> Floats:
        solution = self._solve(counts)
        a, b, log_scale = np.where(solution.converged, solution.coef.T, np.nan)
        line: Floats = np.array([-a, np.ones(len(a)), -b]) / np.exp(log_scale)
        return line


def _on_own_terms(cohort: Cohort, settings: Settings, coef: Floats) -> Predictor:
    """Without the columns that the cohort has for the sake of other steps."""
    own = [*range(cohort.n_intercepts), *settings.own]
    return Predictor.of(restricted(cohort.predictor.design, own), coef[own]).built_on(cohort.predictor)


def _exposure(baseline: Baseline, time: Floats) -> Floats:
    """H0 at each time, or at its end. Up to a curve's first step it rises in a line, so that it has a log."""
    hazard = baseline.at(np.minimum(time, baseline.end))
    if isinstance(baseline, TabulatedBaseline) and baseline.hazard[-1] > 0:
        first = int((baseline.hazard > 0).argmax())
        early = hazard == 0
        hazard[early] = baseline.hazard[first] * time[early] / baseline.time[first]
    return hazard


CORRECTIONS = {"correction": CorrectionFactor, "means": Means, "risk_groups": RiskGroups, "weibull": WeibullCalibration}
