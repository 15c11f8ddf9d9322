"""What a planner expects of the model's risks, checked and turned into a population."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pyimpl.core.columns import as_floats, as_numbers, is_number
from pyimpl.core.errors import InputError, plural
from pyimpl.core.inputs import check_risks
from pyimpl.core.random_stream import RandomStream, as_normals
from pyimpl.core.resampling import simulate
from pyimpl.core.types import Column, Floats, Jobs
from pyimpl.planning import population

_SMALLEST, _LARGEST = 1e-4, 1e4
_LARGEST_LOG_ODDS = 30


class AssumedRisks(NamedTuple):
    """The distribution of the linear predictor. `simulated` holds the values, if they were drawn at random."""

    description: str
    distribution: population.Distribution
    simulated: Floats | None = None


def read_predictions(
    lp_normal: Any, risk_beta: Any, risk: Column | None, stream: RandomStream | None, n_simulated: int, n_jobs: Jobs
) -> AssumedRisks | None:
    """None if nothing is given. With a `stream`, a named distribution is simulated and not integrated."""
    options = {"lp_normal": lp_normal, "risk_beta": risk_beta, "risk": risk}
    if len(given := [name for name, value in options.items() if value is not None]) > 1:
        raise InputError("Give at most one of lp_normal=, risk_beta= and risk=.", given[-1])
    if risk is not None:
        lp = _logits(risk)
        return AssumedRisks(f"the {len(lp):,} given risks", population.sampled(lp))
    if lp_normal is not None:
        mean, sd = _pair(lp_normal, "lp_normal", "(mean, standard deviation)")
        if abs(mean) > _LARGEST_LOG_ODDS:
            raise InputError(
                f"The mean in lp_normal is {mean:g}, which is no plausible log odds. Check its scale.", "lp_normal"
            )
        check_positive(sd, "lp_normal", part="The standard deviation in ")
        description = f"a normal linear predictor with mean {mean:g} and standard deviation {sd:g}"
        exact = population.normal(mean, sd)
        drawn = mean + sd * simulate(as_normals, stream, n_simulated, 2, n_jobs)[:, 0] if stream else None
    elif risk_beta is not None:
        shapes = _pair(risk_beta, "risk_beta", "(a, b)")
        a, b = (check_positive(shape, "risk_beta", part="A shape in ") for shape in shapes)
        description = f"risks that are Beta({a:g}, {b:g})"
        exact, drawn = (
            population.beta(a, b),
            population.beta_logits(stream, n_simulated, a, b, n_jobs) if stream else None,
        )
    else:
        return None
    return AssumedRisks(description, exact if drawn is None else population.sampled(drawn), drawn)


def check_positive(value: object, name: str, high: float = _LARGEST, *, part: str = "") -> float:
    """`part` says which of an option's numbers it is."""
    if not (is_number(value) and _SMALLEST <= value <= high):
        raise InputError(f"{part}{name} must be a number from {_SMALLEST:g} to {high:g}, not {value!r}.", name)
    return float(value)


def read_accuracy(threshold: float | None, sensitivity: Any, specificity: Any) -> tuple[float, float] | None:
    if sensitivity is None and specificity is None:
        return None
    for name, value in {"sensitivity": sensitivity, "specificity": specificity}.items():
        if value is not None and not (is_number(value) and 0 <= value <= 1):
            raise InputError(f"{name} must be a number from 0 to 1 (not a percentage), not {value!r}.", name)
    if threshold is None or sensitivity is None or specificity is None:
        raise InputError("sensitivity= and specificity= go together, with the threshold= at which they hold.")
    return float(sensitivity), float(specificity)


def _pair(values: Any, name: str, form: str) -> list[float]:
    numbers: list[float] = as_numbers(values, name).tolist()
    if len(numbers) != 2:
        raise InputError(f"{name} must be two numbers, {form}, not {values!r}.", name)
    return numbers


def _logits(risk: Column) -> Floats:
    values = as_floats(risk, "risk")
    if len(values) == 0 or np.isnan(values).any():
        raise InputError(
            f"risk has {np.isnan(values).sum():,} of {len(values):,} values missing. Give known ones only.", "risk"
        )
    if certain := int(np.isin(check_risks(values, "risk"), (0, 1)).sum()):
        raise InputError(
            f"risk has {plural(certain, 'value')} of exactly 0 or 1, where the calibration slope is undefined. "
            "Give the risks unrounded.",
            "risk",
        )
    return special.logit(values)
