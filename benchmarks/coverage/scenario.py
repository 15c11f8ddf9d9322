"""One scenario, declared once, and what its simulated cohorts show."""

import pkgutil
import warnings
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.coverage import subjects

Truth = float | Mapping[Any, float]
Limits = rp.Estimate | pd.DataFrame


@dataclass(frozen=True)
class Scenario:
    """`simulate` draws a cohort, and `interval` gives its 95% limits.

    The limits are an `Estimate`, with a number as the `truth`. Or they are a table with the columns estimate, lower
    and upper, and the truth maps each row that is judged to its value. `truth` may be a function of the cohort, where
    it varies with that or is slow to compute. With `together`, the rows share one line of the page, but for
    those `apart`. An interval that is not the `default` is shown for comparison, and may fall short.
    """

    name: str
    simulate: Callable[[np.random.Generator], Any]
    truth: Truth | Callable[[Any], Truth]
    interval: Callable[[Any], Limits]
    cohorts: int = 400
    together: bool = False
    apart: Sequence[str] = ()
    default: bool = True


def discover() -> dict[str, list[Scenario]]:
    """The scenarios by subject."""
    names = (module.name for module in pkgutil.iter_modules(subjects.__path__))
    return {name: import_module(f"{subjects.__name__}.{name}").SCENARIOS for name in names}


def study(scenario: Scenario, cohorts: int) -> pd.DataFrame:
    """By quantity: the mean truth and bias, the shares of cohorts with limits and covered, and the median width.

    Coverage is among the cohorts with limits. A cohort that is refused has none.
    """
    found = pd.concat([_judged(scenario, number) for number in range(cohorts)])
    given = found["lower"].notna() & found["upper"].notna()
    covered = (found["lower"] <= found["truth"]) & (found["truth"] <= found["upper"])
    columns = found.assign(
        bias=found["estimate"] - found["truth"],
        given=given,
        coverage=covered.where(given).astype(float),
        width=found["upper"] - found["lower"],
    )
    means = dict.fromkeys(("truth", "bias", "given", "coverage"), "mean")
    return columns.groupby(level=0, sort=False).agg(means | {"width": "median"})


def _judged(scenario: Scenario, number: int) -> pd.DataFrame:
    """The truth, estimate and limits in one cohort, whose seed is its number and the scenario's name."""
    with warnings.catch_warnings(action="ignore", category=rp.RparityWarning):
        cohort = scenario.simulate(np.random.default_rng([zlib.crc32(scenario.name.encode()), number]))
        truth = scenario.truth(cohort) if callable(scenario.truth) else scenario.truth
        table = pd.DataFrame({"truth": dict(truth) if isinstance(truth, Mapping) else {"": truth}})
        try:
            limits = scenario.interval(cohort)
        except rp.InputError:
            return table.assign(estimate=np.nan, lower=np.nan, upper=np.nan)
    rows = limits.to_frame().set_axis([""]) if isinstance(limits, rp.Estimate) else limits
    return table.join(rows.loc[table.index, ["estimate", "lower", "upper"]])
