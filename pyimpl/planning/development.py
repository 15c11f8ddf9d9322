"""The size of a study that develops a model, for a binary, survival or continuous outcome."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import check_choice, check_fraction, check_whole, is_number
from pyimpl.core.errors import InputError, plural
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import check_jobs
from pyimpl.core.results import Part, Result, normal_quantile
from pyimpl.core.types import Jobs
from pyimpl.planning import overfitting
from pyimpl.planning.overfitting import fewest, linear_shrinkage, size_for_shrinkage

MAX_PARAMETERS = 100_000
_OPTIMISM, _RISK_MARGIN, _MEAN_MARGIN = 0.05, 0.05, 0.1
# The degrees of freedom that Riley et al. give for a residual standard deviation within 10%, and one for the intercept.
_FOR_RESIDUAL_SD = 234
_R_MULTIPLE, _R_PATIENTS = 1.96, 10_000
_OUTCOMES = {
    "binary": ("prevalence",),
    "survival": ("rate", "mean_follow_up", "horizon"),
    "continuous": ("mean", "sd"),
}


@dataclass(frozen=True, eq=False, repr=False)
class DevelopmentSize(Result):
    """The result of `development_sample_size`.

    Attributes:
        table: A row for each criterion: its `n`, the `events` expected, and those (or, for a continuous outcome, the
            patients) `per_parameter`.
        outcome: "binary", "survival" or "continuous".
        n_parameters: The number of candidate parameters.
        r2: The expected R² that was used, which is Cox and Snell's.
        max_r2: The most that it could be for this outcome.
        shrinkage: The shrinkage factor that the size provides for.
        like: The R package that was followed, if any.
        seed: That of the simulation, or None if there was none.
    """

    table: pd.DataFrame
    outcome: str
    n_parameters: int
    r2: float
    max_r2: float
    shrinkage: float
    like: str | None
    seed: int | None

    @property
    def n(self) -> int:
        """The fewest patients who meet every criterion."""
        return int(self.table["n"].max())

    @property
    def n_events(self) -> int | None:
        """Expected among `n` patients, rounded up. None for a continuous outcome."""
        return None if self.outcome == "continuous" else math.ceil(round(self.table["events"].max(), 8))

    @property
    def nagelkerke_r2(self) -> float:
        """`r2` as a share of `max_r2`."""
        return self.r2 / self.max_r2

    def _parts(self) -> Iterable[Part]:
        events = "" if self.n_events is None else f", {self.n_events:,} with the event"
        like = f", like {self.like}" if self.like else ""
        r2 = f"an R² of {self.r2:.4g}"
        if self.outcome != "continuous":
            r2 = f"a Cox-Snell R² of {self.r2:.4g} (at most {self.max_r2:.3g}; Nagelkerke's {self.nagelkerke_r2:.3g})"
        yield (
            f"Developing the model needs {self.n:,} patients{events}{like}\n"
            f"For a {self.outcome} outcome, {plural(self.n_parameters, 'parameter')} and {r2}"
            + ("" if self.seed is None else f", simulated with seed {self.seed}")
        )
        yield self.table.assign(events=self.table["events"].round(8).apply(np.ceil).astype("Int64"))


def development_sample_size(
    n_parameters: int,
    *,
    prevalence: float | None = None,
    rate: float | None = None,
    mean_follow_up: float | None = None,
    horizon: float | None = None,
    mean: float | None = None,
    sd: float | None = None,
    r2: float | None = None,
    nagelkerke_r2: float | None = None,
    auc: float | None = None,
    shrinkage: float = 0.9,
    margin: float | None = None,
    seed: int | None = 123456,
    like: Literal["pmsampsize"] | None = None,
    n_jobs: Jobs = None,
) -> DevelopmentSize:
    """The fewest patients with whom a new model overfits little, and has a precise mean, as pmsampsize.

    The criteria are those of Riley et al. (Stat Med 2019): the expected shrinkage factor, an optimism in Nagelkerke's
    R² of at most 0.05, the margin of the mean risk or outcome and, for a continuous outcome, a residual standard
    deviation within 10%. Describe one kind of outcome, and give one of `r2`, `nagelkerke_r2` and `auc`.

    Parameters:
        n_parameters: The number of candidate coefficients, before any selection and without the intercept.
        prevalence: For a binary outcome, the share of patients with the event.
        rate: For a survival outcome, the events for each unit of time at risk.
        mean_follow_up: The mean time at risk, in that unit.
        horizon: The time at which risks will be predicted, in that unit.
        mean: For a continuous outcome, its mean.
        sd: Its standard deviation.
        r2: The model's expected R², adjusted for optimism. For a binary or survival outcome it is Cox and Snell's.
        nagelkerke_r2: Or that as a share of its maximum.
        auc: Or, for a binary outcome, the expected AUC, with a linear predictor that is normal in each class.
        shrinkage: The least expected shrinkage factor.
        margin: How far the 95% limits may lie from the mean risk, by default 0.05. For a continuous outcome it is a
            share of the mean, by default 0.1.
        seed: As in R's `set.seed`, for the patients that `like` simulates from `auc`. The default is pmsampsize's.
        like: "pmsampsize" gives that package's sizes. It rounds an R² that it derives, and does not hold a survival or
            continuous outcome to the margin.
        n_jobs: The number of workers for that simulation, -1 for one per processor, or "auto". It changes no number.

    Returns:
        The size that each criterion needs, and `n`, which is enough for all.

    Examples:
        >>> development_sample_size(24, prevalence=0.174, r2=0.288).table["n"].to_dict()
        {'shrinkage': 623, 'optimism': 662, 'mean_risk': 221}
    """
    check_choice(like, (None, "pmsampsize"), "like")
    n_parameters = check_whole(n_parameters, "n_parameters", low=1, high=MAX_PARAMETERS)
    shrinkage, stream, n_jobs = check_fraction(shrinkage, "shrinkage"), RandomStream(seed), check_jobs(n_jobs)
    outcome, given = _read_outcome(
        prevalence=prevalence, rate=rate, mean_follow_up=mean_follow_up, horizon=horizon, mean=mean, sd=sd
    )
    measure, value = _read_performance(outcome, r2=r2, nagelkerke_r2=nagelkerke_r2, auc=auc)
    if like and margin is not None and outcome != "continuous":
        raise InputError("pmsampsize has no margin for a risk. Leave out margin=, or like=.", "margin")
    if margin is None:
        margin = _MEAN_MARGIN if outcome == "continuous" else _RISK_MARGIN
    margin = check_fraction(margin, "margin")

    if outcome == "continuous":
        sizes = _linear_sizes(n_parameters, value, shrinkage, given["sd"] / given["mean"], margin, like)
        factor = linear_shrinkage(max(sizes.values()), n_parameters, value)
        return DevelopmentSize(_table(sizes, None, n_parameters), outcome, n_parameters, value, 1.0, factor, like, None)

    if outcome == "binary":
        events = check_fraction(prevalence, "prevalence")
        most = overfitting.binary_max_r2(events)
    elif (events := given["rate"] * given["mean_follow_up"]) > 1:
        raise InputError(
            f"rate= times mean_follow_up= gives {events:.3g} events for each patient, and 1 is the most. "
            "Give both in the same unit of time.",
            "rate",
        )
    else:
        most = overfitting.survival_max_r2(events)

    if measure == "nagelkerke_r2":
        value = round(value * most, 3) if like else value * most
    elif measure == "auc" and like:
        value = round(overfitting.simulated_r2(events, value, stream, n_jobs), 4)
    elif measure == "auc":
        value = overfitting.binormal_r2(events, value)
    if like and outcome == "survival":
        rounded_up = math.ceil(given["rate"] * (given["mean_follow_up"] * _R_PATIENTS))
        most = overfitting.survival_max_r2(rounded_up / _R_PATIENTS)
    _check_r2(value, most, shrinkage, measure)

    for_optimism = value / (value + _OPTIMISM * most)
    sizes = {
        "shrinkage": size_for_shrinkage(n_parameters, value, shrinkage),
        "optimism": size_for_shrinkage(n_parameters, value, for_optimism),
    }
    if outcome == "binary":
        z = _R_MULTIPLE if like else normal_quantile(0.95)
        sizes["mean_risk"] = math.ceil((z / margin) ** 2 * (events * (1 - events)))
    else:
        hazard = given["rate"] * given["horizon"]
        sizes["mean_risk"] = max(sizes.values()) if like else _size_for_risk_by_horizon(hazard, events, margin)
    table, factor = _table(sizes, events, n_parameters), max(shrinkage, for_optimism)
    drawn = stream.seed if like and measure == "auc" else None
    return DevelopmentSize(table, outcome, n_parameters, value, most, factor, like, drawn)


def _read_outcome(**options: float | None) -> tuple[str, dict[str, float]]:
    given = {}
    for name, value in options.items():
        if value is None:
            continue
        if name == "mean" and not (is_number(value) and value):
            raise InputError(f"mean must be a number other than 0, as margin= is a share of it, not {value!r}.", name)
        if name != "mean" and not (is_number(value) and value > 0):
            raise InputError(f"{name} must be a positive number, not {value!r}.", name)
        given[name] = float(value)
    for outcome, names in _OUTCOMES.items():
        if set(given) == set(names):
            return outcome, given
    kinds = "; or ".join(f"{', '.join(f'{name}=' for name in names)} ({kind})" for kind, names in _OUTCOMES.items())
    raise InputError(f"Describe one kind of outcome, in full: {kinds}. You gave {', '.join(given) or 'none of these'}.")


def _read_performance(outcome: str, **options: float | None) -> tuple[str, float]:
    given = {name: check_fraction(value, name) for name, value in options.items() if value is not None}
    allowed = list(options)[: {"continuous": 1, "survival": 2, "binary": 3}[outcome]]
    if len(given) != 1 or not set(given) <= set(allowed):
        raise InputError(
            f"For a {outcome} outcome, give exactly one measure of the expected performance: "
            f"{' or '.join(f'{name}=' for name in allowed)}.",
            list(given)[-1] if given else None,
        )
    if given.get("auc", 1) <= 0.5:
        raise InputError("auc must be above 0.5, the value of a model that ranks at random.", "auc")
    return given.popitem()


def _check_r2(r2: float, most: float, shrinkage: float, measure: str) -> None:
    if r2 <= 0:
        raise InputError(f"{measure}= gives an R² that rounds to 0, for which no study is large enough.", measure)
    if r2 >= most:
        raise InputError(
            f"Cox and Snell's R² is under {most:.3g} for this outcome, so it cannot be {r2:g}. "
            "If that is Nagelkerke's, pass it as nagelkerke_r2=.",
            measure,
        )
    if r2 >= shrinkage:
        raise InputError(f"shrinkage must be above Cox and Snell's R², which is {r2:.3g}. Raise it.", "shrinkage")


def _size_for_risk_by_horizon(hazard: float, events: float, margin: float) -> int:
    """The cumulative `hazard` has the relative error 1 / sqrt(n events). The risk's lower limit is the further one."""
    z = normal_quantile(0.95)
    return fewest(lambda n: hazard * (z / math.sqrt(n * events) - 1) <= math.log(math.exp(-hazard) + margin), 1)


def _linear_sizes(
    n_parameters: int, r2: float, shrinkage: float, variation: float, margin: float, like: str | None
) -> dict[str, int]:
    """`variation` is the outcome's standard deviation over its mean."""
    least = n_parameters + 2
    for_optimism = 1 + n_parameters * (1 - r2) / _OPTIMISM
    sizes = {
        "shrinkage": overfitting.linear_size_for_shrinkage(n_parameters, r2, shrinkage),
        "optimism": math.ceil(for_optimism if like else round(for_optimism, 8)),
        "residual_sd": _FOR_RESIDUAL_SD + n_parameters,
    }

    def reach(n: int) -> float:
        return float(special.stdtrit(n - n_parameters - 1, 0.975)) * variation * math.sqrt((1 - r2) / n)

    if not like:
        return sizes | {"mean": fewest(lambda n: abs(reach(n)) <= margin, least)}
    if linear_shrinkage(least, n_parameters, r2) > shrinkage:
        sizes["shrinkage"] = least
    # pmsampsize's search takes the lower limit for the upper after one step, and so ends there.
    n = max(sizes.values())
    return sizes | {"mean": n + 1 if reach(n) > margin else n}


def _table(sizes: Mapping[str, int], events: float | None, n_parameters: int) -> pd.DataFrame:
    n = pd.Series(sizes)
    expected = n * (np.nan if events is None else events)
    return pd.DataFrame(
        {"n": n, "events": expected, "per_parameter": (n if events is None else expected) / n_parameters}
    )
