"""An update that is repeated as patients arrive, and scored only on those who came after it."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_complete, as_floats, check_choice, check_fraction, is_number
from pyimpl.core.errors import NOTES, InputError, plural, warn
from pyimpl.core.progress import report
from pyimpl.core.replicates import in_order
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part, RowResult
from pyimpl.core.surv import Surv
from pyimpl.core.types import Bools, Column, Floats, Jobs, NanPolicy
from pyimpl.formula.frame import column_of
from pyimpl.models.model import Model
from pyimpl.regression.fit import Fit
from pyimpl.survival import aalen_johansen, kaplan_meier
from pyimpl.updating.causes import Problems
from pyimpl.updating.kinds import as_model, kind_of
from pyimpl.updating.measures import StepMeasures
from pyimpl.updating.one_step import Method, update
from pyimpl.updating.problem import Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PERIODS = 10_000
_END = "the end"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rolling(RowResult):
    """The result of `rolling_update`.

    Attributes:
        table: Both models' scores in each period. `lower` and `upper` are the limits of `oe_ratio`.
        risks: Each scored row's period, and its risks from the original and the updated model.
        models: The model in use from the start of each period.
        model: The one from the last window, for the patients to come.
        failures: Why an update was not made, which leaves the earlier model in use.
        method: The step that was taken.
        horizon: The time of the risks, or None.
    """

    table: pd.DataFrame
    risks: pd.DataFrame
    models: dict[Any, Model]
    model: Model
    failures: dict[Any, str]
    method: str
    horizon: float | None

    def plot(self, ax: Axes | None = None, *, measure: str = "oe_ratio") -> Axes:
        """Calibration over time: a measure of the original and of the updated model in each period.

        Parameters:
            ax: The axes to draw on. By default, new ones.
            measure: A measure in the table.

        Returns:
            The axes.
        """
        from pyimpl.plots.updating import plot_over_time

        check_choice(measure, self.table.columns[4:-2], "measure")
        return plot_over_time(self.table, measure, ax)

    def _parts(self) -> Iterable[Part]:
        at = "" if self.horizon is None else f", scored at {self.horizon:g}"
        failed = f"; {plural(len(self.failures), 'update')} not made" if self.failures else ""
        scored = f"{len(self.risks):,} are scored in {plural(len(self.models), 'period')}"
        yield f"Rolling update by {self.method}{at}\n{self._rows()}, of which {scored}{failed}"
        yield pd.DataFrame(self.table[["oe_ratio", "calibration_slope"]].unstack("model", sort=False))


def rolling_update(
    model: Model | Fit,
    outcome: str | Column | Surv,
    data: pd.DataFrame,
    method: Method = "recalibrate",
    *,
    entry: str | Column,
    every: float,
    window: float | None = None,
    delay: float = 0,
    horizon: float | None = None,
    level: float = 0.95,
    positive: Hashable | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
    **options: Any,
) -> Rolling:
    """At the start of each period of length `every`, `update` the original model with what was known by then.

    Follow-up is censored on the day of the update. The first period starts once a whole window has passed.

    Parameters:
        model: The model as it is, or a fit.
        outcome: One value per row of `data`, a `Surv`, a column's name, or text such as "Surv(time, status == 2)".
        data: The new patients.
        method: The step of `update`.
        entry: When each patient's risk was predicted: numbers in the unit of follow-up, or dates, which count in days.
        every: The length of a period.
        window: An update uses those who entered within this time before it. By default it uses all.
        delay: How long after entry a binary outcome is known. The window ends that much earlier.
        horizon: For follow-up, the time at which risks are scored.
        level: The confidence level.
        positive: The event of a binary outcome; or of an ordinal one the lowest level that counts as one, by default
            the middle.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto". It changes no number.
        **options: Any others of `update`.

    Returns:
        Each period's model, and its scores beside the original's.

    Examples:
        >>> from pyimpl import LogisticModel, load_dataset
        >>> model, cohort = LogisticModel({"(Intercept)": -1, "nodes": 0.2}), load_dataset("rotterdam")
        >>> result = rolling_update(model, "death", cohort, entry="year", every=4, window=8)
        >>> result.to_frame().oe_ratio.round(2).tolist()
        [1.13, 0.68, 0.78, 0.61]
    """
    original, level = as_model(model), check_fraction(level, "level")
    step, horizon = kind_of(original).step(method), original.check_horizon(horizon)
    if unknown := options.keys() - vars(Options()).keys():
        raise TypeError(f"rolling_update() got an unexpected keyword argument {min(unknown)!r}")
    for name, length in {"every": every, "window": every if window is None else window, "delay": delay or 1}.items():
        if not (is_number(length) and length > 0):
            raise InputError(
                f"{name} must be a length of time above 0 (in days, if entry is dates), not {length!r}.", name
            )
    if horizon is not None and (delay or (window or np.inf) <= horizon):
        message = f"For follow-up, window must be longer than the horizon, {horizon:g}, with no delay=."
        raise InputError(message, "delay" if delay else "window")
    settings = Options(**options, horizon=horizon, positive=positive, nan_policy=nan_policy)
    settings.check([step])
    problems = Problems(original, outcome, data, settings)
    cohort = problems.first
    entered, first_day = _entry(as_complete(column_of(data, entry, "entry"), "entry", cohort.kept))
    starts = _starts(entered, every, delay + (window or every + (horizon or 0)))
    options |= {"horizon": horizon} if step == "risk_groups" else {}
    labels = starts.tolist() if first_day is None else list(first_day + pd.to_timedelta(starts, unit="D"))
    # A factor's levels are read from all the rows, since one period may lack some.
    settled, reach = copy.copy(original), window or np.inf
    settled.predictor = original.predictor.settled(cohort.data)
    problems.check_risks(settled)

    attempt = partial(_attempt, settled, problems, entered, reach, delay, options | {"method": method})
    current, models, failures = settled, dict[Any, Model](), {}
    # The last update is for the patients to come, and can use every outcome in the data.
    for label, (found, notes) in zip([*labels, _END], in_order(attempt, iter([*starts, np.inf]), n_jobs), strict=True):
        report("Updating", len(models), len(starts) + 1)
        for note in notes:
            warn(note)
        if isinstance(found, str):
            failures[label] = found
        models[label] = current = current if isinstance(found, str) else found
    if failures:
        reason = f"The first, at {next(iter(failures))}: {next(iter(failures.values()))}"
        if len(failures) == len(models):
            raise InputError(f"No update can be made. {reason}")
        warn(f"{len(failures):,} of {len(models):,} updates cannot be made, so the earlier model stays. {reason}")
    final = models.pop(_END)

    period, target = np.searchsorted(starts, entered, side="right") - 1, problems.target()
    risks, scores = {"original": np.empty(cohort.n), "updated": np.empty(cohort.n)}, {}
    for position in np.unique(period[period >= 0]):
        rows, label = period == position, labels[position]
        for name, each in {"original": settled, "updated": models[label]}.items():
            predicted = problems.predictions_of(each, rows)
            risks[name][rows] = cohort.risks(predicted)
            scores[label, name] = _score(target[rows], predicted, risks[name][rows].mean(), horizon, level)
    return Rolling(
        table=pd.DataFrame(list(scores.values()), pd.MultiIndex.from_tuples(scores, names=["period", "model"])),
        risks=pd.DataFrame({"period": pd.Index(labels)[period], **risks}, cohort.data.index)[period >= 0],
        models=models,
        model=final,
        failures=failures,
        method=step,
        horizon=horizon,
        n=cohort.n,
        n_omitted=cohort.n_omitted,
    )


def _attempt(
    model: Model,
    problems: Problems,
    entered: Floats,
    reach: float,
    delay: float,
    options: dict[str, Any],
    start: float,
) -> tuple[Model | str, list[str]]:
    """The update on the day `start` or why there is none, and what was warned of, which a worker cannot show."""
    recent = entered > entered.max() - reach if start == np.inf else entered >= start - delay - reach
    if not (known := recent & (entered < start - delay)).any():
        return "No one entered in the window.", []
    token = NOTES.set(notes := list[str]())
    try:
        seen = _as_known(problems.outcome[known], start - entered[known])
        updated = update(model, seen, problems.first.data[known], **options).model
        problems.check_risks(updated)
        return updated, notes
    except InputError as error:
        return str(error), notes
    finally:
        NOTES.reset(token)


def _entry(column: pd.Series[Any]) -> tuple[Floats, pd.Timestamp | None]:
    """As numbers; and for dates, the day that they count from."""
    if pd.api.types.infer_dtype(column) not in ("datetime64", "datetime", "date"):
        return as_floats(column, "entry"), None
    dates = pd.to_datetime(column)
    return ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy(), dates.min()


def _starts(entered: Floats, every: float, wait: float) -> Floats:
    """Of each period that has begun by the last entry."""
    span = entered.max() - entered.min()
    if span < wait:
        raise InputError(
            f"Entry spans {span:g}, and the first update needs {wait:g}, so no one could be scored.", "entry"
        )
    if (span - wait) / every > MAX_PERIODS:
        raise InputError(f"every={every:g} makes more than {MAX_PERIODS:,} periods. Choose a longer one.", "every")
    starts: Floats = entered.min() + wait + every * np.arange((span - wait) // every + 2)
    return starts[: max(1, np.count_nonzero(starts <= entered.max()))]


def _as_known(outcome: Column | Surv, elapsed: Floats) -> Column | Surv:
    if not isinstance(outcome, Surv):
        return outcome
    return outcome.censored_at(elapsed)


def _score(
    outcome: Bools | Surv, predicted: Floats, expected: float, horizon: float | None, level: float
) -> dict[str, float]:
    """The limits of the observed risk are Clopper and Pearson's, or log-log limits of its curve."""
    n, measures = len(predicted), StepMeasures(outcome, horizon)
    events = measures.cohort.n_events
    if not isinstance(outcome, Surv):
        observed = events / n
        lower = float(special.betaincinv(events, n - events + 1, (1 - level) / 2)) if events else 0.0
        upper = float(special.betaincinv(events + 1, n - events, (1 + level) / 2)) if events < n else 1.0
    elif outcome.time.max() >= (horizon or 0):
        if outcome.has_competing_risks:
            curve = aalen_johansen(outcome, interval="log-log", level=level).at(horizon)
            observed, lower, upper = curve[["risk", "lower", "upper"]].to_numpy()[0]
        else:
            curve = kaplan_meier(outcome, interval="log-log", level=level).at(horizon)
            observed, lower, upper = 1 - curve[["survival", "upper", "lower"]].to_numpy()[0]
        upper = upper if events else np.nan
    else:
        observed = lower = upper = np.nan
    values = dict(zip(measures.names, measures(predicted[None], ones(n))[0], strict=True))
    ratios = {"oe_ratio": observed / expected, "lower": lower / expected, "upper": upper / expected}
    return {"n": n, "events": events, "observed": observed, "expected": expected} | values | ratios
