"""Performance by subgroup or centre, and its random-effects summary."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.errors import InputError, check_key, listing, suggestion, warn
from pyimpl.core.results import Part, RowResult
from pyimpl.discrimination import roc
from pyimpl.evaluation.catalogue import MEASURES, POOLING_SCALES
from pyimpl.evaluation.comparison import ModelComparison, with_limits
from pyimpl.evaluation.distances import SIZES
from pyimpl.evaluation.measures import Measures
from pyimpl.evaluation.result import Evaluation
from pyimpl.evaluation.sampling import sandwich
from pyimpl.kernels.rubin import Rubin
from pyimpl.pooling import Pooled, pool
from pyimpl.pooling.studies import SCALES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_USUAL = ("auroc", "auc", "oe_ratio", "calibration_slope")
_BIASED = {*SIZES, "expected_cost", "expected_cost_threshold"}
_IDEAL = {"nearer 0": 0.0, "nearer 1": 1.0}


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups(RowResult):
    """The result of `evaluate(by=)`. `result[label]` is one group.

    Attributes:
        overall: The result for all rows together.
        groups: By label, what `evaluate` gives on the rows of each group, with the same seed.
        left_out: The groups that could not be evaluated, each with the reason.
    """

    overall: Evaluation | ModelComparison
    groups: dict[Hashable, Evaluation | ModelComparison]
    left_out: dict[Hashable, str]

    __iter__: ClassVar[None] = None

    def __getitem__(self, label: Hashable) -> Evaluation | ModelComparison:
        if label in self.left_out:
            raise KeyError(f"Group {label!r} was left out. {self.left_out[label]}")
        check_key(label, self.groups, "group")
        return self.groups[label]

    def to_frame(self) -> pd.DataFrame:
        """Every group's table, with the group as the first level of the index."""
        return pd.concat({label: result.to_frame() for label, result in self.groups.items()}, names=["group"])

    def estimates(self, measure: str, *, model: str | None = None) -> pd.DataFrame:
        """The estimates and standard errors that are pooled.

        For a binary outcome the standard error of auroc is DeLong's, that of oe_ratio is binomial, and those of the
        calibration intercept and slope are the fits' own, as is that of a survival slope. With weights, those are the
        sandwich's. All others are from the bootstrap.

        Parameters:
            measure: The name of a row.
            model: The name of one model, if there are several.

        Returns:
            By group: n, events, estimate and se; for clinical utility, also treat_all.
        """
        results = [_of_model(result, model) for result in self.groups.values()]
        if measure not in results[0].table.index:
            raise InputError(
                f"There is no measure {measure!r} here. {suggestion(str(measure), results[0].table.index)}", "measure"
            )
        rows = [[r.n, r.n_events, r[measure].value, _standard_error(r, measure)] for r in results]
        table = pd.DataFrame(rows, pd.Index(list(self.groups), name="group"), ["n", "events", "estimate", "se"])
        if measure in results[0].treat_all:
            table["treat_all"] = [r.treat_all[measure] for r in results]
        return table

    def pool(self, measure: str | None = None, *, model: str | None = None, **options: Any) -> Pooled:
        """The random-effects summary of a measure.

        Areas and proportions are pooled as logits, ratios as logarithms, and the rest as they are (Debray et al., Stat
        Methods Med Res 2019). A calibration error or a least cost is biased in each group, and is pooled only under
        `like`.

        Parameters:
            measure: The name of a row, by default the AUC.
            model: The name of one model, if there are several.
            **options: Those of `pool`.

        Returns:
            The summary, with the prediction interval, `regress()` and the forest plot.
        """
        measure = measure or self._main_measures(model)[0]
        options = {
            "scale": POOLING_SCALES.get(measure, "identity"),
            "level": _of_model(self.overall, model).level,
        } | options
        table = self.estimates(measure, model=model)
        if measure in _BIASED and not (options.get("like") or _of_model(self.overall, model).like):
            raise InputError(
                f"Noise biases {measure} the same way in every group, so its pooled limits would miss the truth. Pool "
                'oe_ratio, calibration_slope or net_benefit, or pass like="metafor" to pool it all the same.',
                "measure",
            )
        if table["se"].isna().all() and not _of_model(self.overall, model).n_boot:
            raise InputError(
                f"Pooling {measure} needs its bootstrap standard errors. Evaluate with n_boot=1000.", "measure"
            )
        usable = _poolable(table, options["scale"])
        if not usable.all():
            warn(
                f"The summary of {measure} leaves out {listing(table.index[~usable].tolist())}: the estimate is "
                "undefined, at the end of its range, or without a standard error."
            )
        return pool(table["estimate"].where(usable), table["se"], nan_policy="omit", **options)

    def summary(self, *, model: str | None = None, like: Literal["metafor"] | None = None) -> pd.DataFrame:
        """The random-effects summaries of the AUC, the O:E ratio and the slope, or of the measures asked for.

        Parameters:
            model: The name of one model, if there are several.
            like: That of `pool`.

        Returns:
            A row for each measure that can be pooled.
        """
        rows, overall = {}, _of_model(self.overall, model)
        for measure in self._main_measures(model):
            table, scale = self.estimates(measure, model=model), POOLING_SCALES.get(measure, "identity")
            if len(table := table[_poolable(table, scale)]) > 1 and (like or overall.like or measure not in _BIASED):
                pooled = pool(table["estimate"], table["se"], scale=scale, level=overall.level, like=like)
                rows[measure] = pooled.to_frame().assign(**_pooled_treat_all(table, pooled))
        return pd.concat(rows, names=["measure"]).droplevel(1) if rows else pd.DataFrame()

    def plot(self, ax: Axes | None = None, *, measure: str | None = None, model: str | None = None) -> Axes:
        """The forest plot of a measure.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            measure: The name of a row, by default the AUC.
            model: The name of one model, if there are several.

        Returns:
            The axes.
        """
        measure = measure or self._main_measures(model)[0]
        pooled, about = self.pool(measure, model=model), MEASURES[measure]
        treat_all = _pooled_treat_all(self.estimates(measure, model=model), pooled).get("treat_all")
        if treat_all is not None:
            return pooled.plot(ax, label=f"{about.label} (the line is that of treating all)", reference=treat_all)
        return pooled.plot(ax, label=about.label, reference=_IDEAL.get(about.better or ""))

    def _parts(self) -> Iterable[Part]:
        names = list(self.overall.models) if isinstance(self.overall, ModelComparison) else [None]
        yield f"Model performance in {len(self.groups):,} groups\n{_of_model(self.overall, names[0]).describe()}"
        for name in names:
            yield from self._tables(name)
        notes = [f"Group {label!r} is left out. {reason}" for label, reason in self.left_out.items()]
        yield "\n".join([*notes, "to_frame() has every measure in every group."])

    def _main_measures(self, model: str | None) -> list[str]:
        rows = list(_of_model(self.overall, model).table.index)
        return [name for name in rows if name in _USUAL] or rows

    def _tables(self, model: str | None) -> Iterable[Part]:
        measures = self._main_measures(model)
        results = [_of_model(result, model) for result in (*self.groups.values(), self.overall)]
        rows = [[r.n, r.n_events, *with_limits(r.table.loc[measures])] for r in results]
        table = pd.DataFrame(rows, [*self.groups, "(all rows)"], ["n", "events", *measures])
        for name in results[0].treat_all.filter(measures).index:
            after = table.columns.tolist().index(name) + 1
            table.insert(after, "treat_all", [f"{r.treat_all[name]:.3g}" for r in results], allow_duplicates=True)
        yield from ("" if model is None else f"{model}:", table)
        if not (pooled := self.summary(model=model)).empty:
            yield "Random-effects summary (REML, Q-profile limits):"
            yield (
                pooled.drop(columns=["se", "q", "q_p_value"]).rename(columns={"n_studies": "groups"}).rename_axis(None)
            )


def _of_model(result: Evaluation | ModelComparison, model: str | None) -> Evaluation:
    if isinstance(result, Evaluation):
        if model is not None:
            raise InputError("model= picks one of several models, and this result has only one. Leave it out.", "model")
        return result
    if model is None or model not in result.models:
        raise InputError(f"Name one of the models with model=: {listing(result.models)}.", "model")
    return result[model]


def _standard_error(result: Evaluation, measure: str) -> float:
    if each := getattr(result, "imputations", ()):
        values, errors = np.array([[one[measure].value, _standard_error(one, measure)] for one in each]).T
        return float(np.sqrt(Rubin(values, errors**2).total))
    cohort, y, estimate = result.cohort, result.cohort.event, result[measure].value
    match measure:
        case _ if np.isnan(estimate):
            return np.nan
        case "auroc":
            varies = 0 < estimate < 1 and np.ptp(result.risk) > 0 and min(y.sum(), (~y).sum()) > 1
            return roc(y, result.risk, weights=cohort.uneven).auc.se if varies else np.nan
        case "oe_ratio" if cohort.horizon is None:
            # Weights make the expected risk vary with the observed one, so without them alone it is taken as given.
            gaps = y - (cohort.event_rate if cohort.uneven is None else estimate * result.risk)
            return estimate * float(np.linalg.norm(cohort.row_weights * gaps) / (cohort.row_weights @ y))
        case "calibration_intercept" | "calibration_slope":
            # In a small group a few resamples have a huge slope, and would make its bootstrap error meaningless.
            return _error_of_fit(result, measure)
    return result[measure].se


def _error_of_fit(result: Evaluation, measure: str) -> float:
    """The fit's own, or with case weights the sandwich's."""
    cohort, whole = result.cohort, Measures(result.cohort, result.risk).whole
    if cohort.uneven is None:
        return float((whole.slope if measure == "calibration_slope" else whole.recalibration.intercept).se[0])
    if cohort.horizon is not None:
        return float(whole.robust_slope_se())
    x = np.column_stack([np.ones(cohort.n), special.logit(result.risk)])
    if measure == "calibration_slope":
        return float(np.sqrt(sandwich(cohort, x, x @ whole.recalibration.line.coef[0])[1, 1]))
    return float(np.sqrt(sandwich(cohort, x[:, :1], x[:, 1] + result[measure].value)[0, 0]))


def _pooled_treat_all(table: pd.DataFrame, pooled: Pooled) -> dict[str, float]:
    """The mean value of treating all, with the weights of the summary, if the measure has one."""
    return {name: (pooled.studies["weight"] * table[name]).sum() for name in table.filter(["treat_all"]).columns}


def _poolable(table: pd.DataFrame, scale: str) -> pd.Series[bool]:
    low, high = SCALES.get(scale, SCALES["identity"]).domain
    return table["estimate"].between(low, high, inclusive="neither") & (table["se"] > 0)
