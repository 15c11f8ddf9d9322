"""One fit from those of all imputed data sets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self, cast

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_fraction
from pyimpl.core.errors import InputError
from pyimpl.core.results import HypothesisTest, Part, normal_quantile
from pyimpl.core.types import Floats, Ints
from pyimpl.imputation.pooled_baselines import pooled_hazards
from pyimpl.imputation.rubin import Analyses, Pooling, check_estimable
from pyimpl.imputation.shared_design import typical_ranges
from pyimpl.kernels.rubin import Rubin, mean_of
from pyimpl.models.competing import CauseSpecificModel
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import Model
from pyimpl.models.predictor import Predictor, describe_infinite
from pyimpl.regression.cause_specific import log_hazard_of
from pyimpl.regression.cause_specific_fit import CauseSpecificFit
from pyimpl.regression.cox_fit import CoxFit
from pyimpl.regression.fit import Fit

_LIKELIHOOD = 'no likelihood. To compare models, use pooled_test(), whose method="D3" pools likelihood ratios'
_ROWS = "no one set of rows, since each imputation has its own. Use each of its .fits"


def _refuse(lack: str) -> NoReturn:
    raise InputError(f"A pooled fit has {lack}.", "fit")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledFit(Pooling, Fit):
    """The result of `pool_fits` and `fit_imputed`: a `Fit` whose estimates and covariance are by Rubin's rules.

    It predicts for new rows, is saved, and goes into `anova`, `effects`, `contrast`, `partial_effect`, `nomogram`
    and `fastbw`. It has no likelihood and no residuals, and whatever needs those refuses it.

    Attributes:
        imputation: What made the data sets, if that is known. Validation repeats it.
    """

    is_pooled: ClassVar[bool] = True

    fits: tuple[Fit, ...]
    imputation: Any = None

    @classmethod
    def _of(cls, fits: Sequence[Fit], dfcom: Floats | float | None, imputation: Any = None) -> Self:
        """From fits on one design. A term that only some of them selected is 0 in the others."""
        shape = _with_all_terms(fits)
        analyses = analyses_of(fits, list(shape._estimates.index), dfcom)
        order, mean = np.argsort(shape._order), analyses.rules.mean
        covariance = (analyses.within + analyses.added)[np.ix_(order, order)]
        aliased = np.isnan(mean[order])
        solution = replace(
            shape.solution,
            coef=np.nan_to_num(mean[order])[None],
            covariance=np.where(aliased | aliased[:, None], 0, covariance)[None],
            aliased=aliased[None],
            loglik=np.full(1, np.nan),
        )
        own = {field.name: getattr(shape, field.name) for field in fields(Fit)}
        own |= {"solution": solution, "infinite": tuple(dict.fromkeys(term for fit in fits for term in fit.infinite))}
        own |= {"recipes": fits[0].recipes, "origin": None}
        return cls(**own, fits=tuple(fits), analyses=analyses, imputation=imputation)

    @cached_property
    def model(self) -> Model:
        """The fit without its data. A Cox baseline is the geometric mean of the imputations' cumulative hazards."""
        self.family.check_risks()
        first = self.fits[0]
        if isinstance(first, CauseSpecificFit):
            hazards = {cause: part._hazards for cause, part in zip(first.causes, self.parts, strict=True)}
            return CauseSpecificModel(hazards, product_limit=first.family.product_limit)
        if isinstance(first, CoxFit):
            return self._hazards
        return replace(first, frame=self.frame, solution=self.solution, robust=False, infinite=self.infinite).model

    @cached_property
    def parts(self) -> tuple[PooledFit, ...]:
        """The pooled fit of each linear predictor."""
        if len(self.fits[0].parts) == 1:
            return (self,)
        ends = np.cumsum([len(part.coef) for part in self.fits[0].parts])[:-1]
        each = zip(
            zip(*(fit.parts for fit in self.fits), strict=True), np.split(self.analyses.dfcom, ends), strict=True
        )
        return tuple(self._of(own, dfcom) for own, dfcom in each)

    @cached_property
    def predictor(self) -> Predictor:
        """The pooled coefficients on their design, with their covariance if they have one."""
        return super().predictor if _has_errors(self) else Predictor.of(self.frame.design, self.coef)

    @property
    def missing_information(self) -> pd.DataFrame:
        """The table of mice's `pool()`. A pooled lasso has none."""
        self.check_inference()
        return super().missing_information

    @property
    def ranges(self) -> pd.DataFrame:
        """As any fit's, with the middle one of the imputations' quartiles, and the extremes of them all."""
        return self._ranges.copy()

    @property
    def n_events(self) -> int:
        """The number of events; if the outcome was imputed too, its rounded mean."""
        return round(float(np.mean([fit.n_events for fit in self.fits])))

    @cached_property
    def c_index(self) -> float:
        """The mean of the imputations' apparent C."""
        return float(np.mean([fit.c_index for fit in self.fits]))

    @property
    def r_squared(self) -> float:
        """The mean of the imputations' Nagelkerke's R-squared."""
        return float(np.mean([fit.r_squared for fit in self.fits]))

    @property
    def effective_df(self) -> float:
        """The mean of the imputations' degrees of freedom of the predictors."""
        return float(np.mean([fit.effective_df for fit in self.fits]))

    @property
    def score(self) -> HypothesisTest:
        """Refused: there is no likelihood."""
        _refuse(_LIKELIHOOD)

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """The table of `summary(mice::pool(fits), conf.int = TRUE)`.

        Parameters:
            level: That of the limits, which are from Student's t.

        Returns:
            estimate, se, t, df, p_value, lower and upper; any ratios, as in every fit; and fmi, the fraction of missing
            information.
        """
        self.check_inference()
        table = self.analyses.table(level)
        if self.family.has_ratios:
            with np.errstate(over="ignore"):
                table[["ratio", "ratio_lower", "ratio_upper"]] = np.exp(
                    table[["estimate", "lower", "upper"]].to_numpy()
                )
        table = table.assign(fmi=self.fmi)
        return table.assign(infinite=table.index.isin(self.infinite)) if self.infinite else table

    def to_frame(self) -> pd.DataFrame:
        """The table of `summary`, without the ratios. After a lasso, the estimates and how often each was kept."""
        if _has_errors(self):
            return super().to_frame()
        table = pd.DataFrame({"estimate": self.coef, "times_kept": np.count_nonzero(self.analyses.estimates, axis=0)})
        return table[table["times_kept"] > 0]

    def predict(self, data: pd.DataFrame | None = None, *, horizon: Any = None, cause: Hashable | None = None) -> Any:
        """The risk of each row, by the pooled model.

        Parameters:
            data: The rows, such as new patients or one imputed data set.
            horizon: For follow-up, the time by which the event occurs, or several.
            cause: For a cause-specific fit, the code of the event. By default, the cause of interest.

        Returns:
            What each of the `fits` would.
        """
        return self.model.predict(self._given(data), horizon=horizon, **self._of_cause(cause))

    def predict_interval(
        self,
        data: pd.DataFrame | None = None,
        horizon: Any = None,
        *,
        level: float = 0.95,
        positive: Hashable | None = None,
        cause: Hashable | None = None,
    ) -> pd.DataFrame:
        """The risk of each row, with normal limits on the scale of the link from Rubin's total variance there.

        Parameters:
            data: The rows, whose own values are taken as known.
            horizon: For follow-up, the time by which the event occurs, or several.
            level: The confidence level.
            positive: For an ordinal outcome, the lowest level that counts as the event.
            cause: For a cause-specific fit, the code of the event. By default, the cause of interest.

        Returns:
            estimate, lower and upper. With several horizons, the index has the horizon first.
        """
        data = self._given(data)
        options: dict[str, Any] = {"level": level, "positive": positive} | self._of_cause(cause)
        if np.ndim(horizon):
            tables = {at: self.predict_interval(data, at, **options) for at in horizon}
            return pd.DataFrame(pd.concat(tables, names=["horizon"]))
        self.check_inference()
        self.family.check_risks()
        quantile, link = normal_quantile(check_fraction(level, "level")), self.family.link
        indexes, errors = np.stack([_on_link(fit, data, horizon, positive, cause) for fit in self.fits], axis=1)
        if isinstance(self.fits[0], CoxFit | CauseSpecificFit):
            risk = self.predict(data, horizon=horizon, cause=cause).to_numpy()
            # A risk that rounds to 1 has lost its log hazard, which the imputations still have.
            middle = np.where(risk > 1 - 1e-9, indexes.mean(axis=0), log_hazard_of(risk))
        else:
            middle = self._index(self._evaluate(data)[0], self._extra, self.fits[0]._at(horizon, positive))
            risk = link.risk(middle)
        with np.errstate(invalid="ignore"):
            margin = np.nan if self.infinite else quantile * np.sqrt(Rubin(indexes, errors**2).total)
        limits = {"lower": link.risk(middle - margin), "upper": link.risk(middle + margin)}
        return pd.DataFrame({"estimate": risk, **limits}, data.index)

    def check_inference(self) -> None:
        self.fits[0].check_inference()

    def check_maximum(self) -> None:
        """Refuse it for whatever would fit it again, or take its estimates for the maximum of one likelihood."""
        _refuse(_ROWS)

    def model_with(self, coef: Floats | pd.Series[float], extra: Floats | None = None) -> Model:
        _refuse(_ROWS)

    def moved_to(self, frames: Any) -> Self:
        _refuse(_ROWS)

    def on_frame(self, frame: Any) -> Self:
        _refuse(_ROWS)

    def _parts(self) -> Iterable[Part]:
        yield self._heading()
        if not _has_errors(self):
            yield from (self.to_frame(), "There are no standard errors or tests, which would ignore the selection.")
        elif len(self.parts) == 1:
            yield from self._findings()
        else:
            for cause, part in zip(self.outcome.causes, self.parts, strict=True):
                yield f"Cause {cause}{'' if part.frame.formula == self.frame.formula else f', {part.frame.formula}'}:"
                yield from part._findings()
        yield describe_infinite(self.infinite) if self.infinite else ""

    def _heading(self) -> str:
        title, formula, rows, *steps = super()._heading().split("\n")
        if (counts := sorted(fit.n_events for fit in self.fits))[0] < counts[-1]:
            rows = f"{self._rows()}, {counts[0]:,} to {counts[-1]:,} events"
        if self.recipes:
            steps = [f"In each imputation: {recipe}" for recipe in self.recipes]
        return "\n".join([f"{title}, pooled over {self.m:,} imputations", formula, rows, *steps])

    @cached_property
    def _hazards(self) -> CoxModel:
        return pooled_hazards(cast(Sequence[CoxFit], self.fits), self.predictor, self._center)

    @cached_property
    def _ranges(self) -> pd.DataFrame:
        return typical_ranges([fit.source for fit in self.fits]).loc[list(self.frame.sources)]

    @cached_property
    def _covariance(self) -> Floats:
        self.check_inference()
        return np.asarray(self.solution.covariance[0])

    @cached_property
    def _center(self) -> Floats:
        return mean_of([fit.source.center[self.frame.design.names] for fit in self.fits])

    @property
    def _order(self) -> Ints:
        return super()._order if len(self.fits[0].parts) == 1 else self.fits[0]._order

    @property
    def _slopes(self) -> Ints:
        return super()._slopes if len(self.fits[0].parts) == 1 else self.fits[0]._slopes

    def _reported(self, solution: Any) -> float:
        _refuse(_LIKELIHOOD)

    def _residuals(self) -> dict[str, Any]:
        _refuse("no residuals. Look at those of each of its .fits")

    def _eta(self, solution: Any) -> Floats:
        _refuse(_ROWS)

    def _evaluate(self, data: pd.DataFrame | None) -> tuple[Floats, Ints, pd.Index[Any]]:
        return super()._evaluate(self._given(data))

    def _of_cause(self, cause: Hashable | None) -> dict[str, Any]:
        if cause is not None and len(self.parts) == 1:
            raise InputError("cause= is for a cause-specific fit. This fit knows its event, so leave it out.", "cause")
        return {} if cause is None else {"cause": cause}

    @staticmethod
    def _given(data: pd.DataFrame | None) -> pd.DataFrame:
        if data is None:
            raise InputError(
                "A pooled fit's own rows have other values in each imputation. Pass new rows, or each imputed data "
                "set in turn, as in [fit.predict(data) for data in imputation.datasets].",
                "data",
            )
        return data


def analyses_of(fits: Sequence[Fit], names: list[str], dfcom: Floats | float | None) -> Analyses:
    estimates = np.array([fit._estimates.reindex(names, fill_value=0) for fit in fits])
    covariances = np.broadcast_to(np.nan, (len(fits), len(names), len(names)))
    if _has_errors(fits[0]):
        covariances = np.array([fit.full_covariance.reindex(names, columns=names, fill_value=0) for fit in fits])
    check_estimable(names, estimates)
    if dfcom is None:
        own = np.array([_complete_df(part) for part in fits[0].parts], dtype=float)
        dfcom = own[0] if len(own) == 1 else np.repeat(own, [len(part.coef) for part in fits[0].parts])
    return Analyses(names, estimates, covariances, np.full(len(names), dfcom, dtype=float))


def _complete_df(fit: Fit) -> int:
    """mice's: the events of a Cox fit, or else the rows, less the parameters."""
    if isinstance(fit, CoxFit):
        return max(fit.n_events - len(fit.coef), 1)
    return max(fit.n - int(fit._estimates.notna().sum()), 1)


def _has_errors(fit: Fit) -> bool:
    try:
        fit.check_inference()
    except InputError:
        return False
    return True


def _with_all_terms(fits: Sequence[Fit]) -> Fit:
    """A fit with the terms that any of them has kept, of which only the shape counts."""
    first = fits[0]
    if not first.recipes or len(first.parts) > 1:
        return first
    kept = {own.term for fit in fits for own in fit.frame.design.columns if own.parts and fit.coef[own.name] != 0}
    columns = [*first.frame.design.columns, *first.source.frame.design.columns]
    frame = first.source.frame.with_terms(list(dict.fromkeys(own.term for own in columns if own.term in kept)))
    zeros = np.zeros((1, frame.x.shape[1] + first.family.n_extra))
    return replace(first, frame=frame, solution=replace(first.solution, coef=zeros, aliased=zeros > 0))


def _on_link(
    fit: Fit, data: pd.DataFrame, horizon: Any, positive: Hashable | None, cause: Hashable | None
) -> tuple[Floats, Floats]:
    """One imputation's risks on the scale of the link, with their standard errors."""
    if isinstance(fit, CauseSpecificFit):
        found = fit.predict_interval(data, horizon, positive=positive, cause=cause)
        middle, lower = log_hazard_of(found[["estimate", "lower"]].to_numpy().T)
        return middle, (middle - lower) / normal_quantile(0.95)
    eta, stratum, _ = fit._evaluate(data)
    return fit._index_with_se(fit.predictor.columns(data)[0], eta, stratum, horizon, positive)
