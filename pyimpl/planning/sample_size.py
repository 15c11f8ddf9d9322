"""The size of an external validation of a model with a binary outcome."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.columns import as_numbers, check_choice, check_fraction, check_whole
from pyimpl.core.errors import InputError
from pyimpl.core.random_stream import RandomStream
from pyimpl.core.replicates import check_jobs
from pyimpl.core.results import Part, Result, normal_quantile
from pyimpl.core.types import Column, Jobs
from pyimpl.planning.assumptions import check_positive, read_accuracy, read_predictions
from pyimpl.planning.criteria import Precision, auc_precision, net_benefit_precision
from pyimpl.planning.population import Population, binormal, from_predictions, simulated_accuracy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SIMULATED = 10_000_000
_NET_BENEFIT = "standardized_net_benefit"
_R_MULTIPLE, _R_STEP = 1.96, 0.0001


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(Result):
    """The result of `validation_sample_size`.

    Attributes:
        table: A row for each measure. `se` is the standard error that gives the wanted `width`; for the O:E ratio, it
            is that of the logarithm.
        prevalence: The expected share of patients with the event.
        sensitivity: That assumed at the threshold.
        specificity: The same.
        threshold: The risk from which a patient would be treated, if one was given.
        level: The confidence level.
        like: The R package that was followed, if any.
        seed: That of the simulation, or None if there was none.
        assumption: The distribution of risks, in words.
        population: That distribution, as weighted values of the linear predictor.
        precisions: How each measure's variance falls with the number of patients.
    """

    table: pd.DataFrame
    prevalence: float
    sensitivity: float
    specificity: float
    threshold: float | None
    level: float
    like: str | None
    seed: int | None
    assumption: str
    population: Population
    precisions: Mapping[str, Precision]

    @property
    def n(self) -> int:
        """The number of patients that is enough for every measure."""
        return int(self.table["n"].max())

    @property
    def n_events(self) -> int:
        """Expected among `n` patients, rounded up."""
        return int(self.table["events"].max())

    def widths(self, n: Any) -> pd.DataFrame:
        """The width of each measure's interval in a study of a given size.

        Parameters:
            n: One number of patients, or several.

        Returns:
            A row for each size, and a column for each measure.
        """
        sizes = as_numbers(n, "n")
        if (sizes < 1).any():
            raise InputError("n must be a number of patients, 1 or more.", "n")
        z = _R_MULTIPLE if self.like else normal_quantile(self.level)
        widths = {name: precision.width(precision.se(sizes), z) for name, precision in self.precisions.items()}
        return pd.DataFrame(widths, pd.Index(np.atleast_1d(n), name="n"))

    def plot(self, ax: Axes | None = None) -> Axes:
        """The width of each interval against the number of patients.

        Parameters:
            ax: The axes to draw on, by default those of a new figure.

        Returns:
            The axes.
        """
        from pyimpl.plots.precision import plot_widths

        return plot_widths(self.widths(np.geomspace(1, 1.5 * self.n, 500)), self.table, ax, level=self.level)

    def _parts(self) -> Iterable[Part]:
        like = f", like {self.like}" if self.like else ""
        lines = [
            f"External validation needs {self.n:,} patients, {self.n_events:,} with the event{like}",
            f"For {100 * self.level:g}% intervals, a prevalence of {self.prevalence:g} and {self.assumption}"
            + ("" if self.seed is None else f" ({len(self.population.lp):,} simulated, seed {self.seed})"),
            f"That distribution implies a prevalence of {self.population.prevalence:.3g} and an AUC of "
            f"{self.population.auc():.2f}",
        ]
        if self.threshold is not None:
            accuracy = f"sensitivity {self.sensitivity:.3g}, specificity {self.specificity:.3g}"
            lines.append(f"At the threshold {self.threshold:g}: {accuracy}")
        return "\n".join(lines), self.table


def validation_sample_size(
    prevalence: float,
    auc: float,
    *,
    lp_normal: tuple[float, float] | None = None,
    risk_beta: tuple[float, float] | None = None,
    risk: Column | None = None,
    oe_ratio: float = 1.0,
    slope: float = 1.0,
    threshold: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    oe_width: float = 0.2,
    slope_width: float = 0.2,
    auc_width: float = 0.1,
    net_benefit_width: float = 0.2,
    n_simulated: int = 1_000_000,
    seed: int | None = 123456,
    level: float = 0.95,
    like: Literal["pmvalsampsize"] | None = None,
    n_jobs: Jobs = None,
) -> SampleSize:
    """The fewest patients for which each measure's confidence interval has the wanted width.

    The criteria are those of Riley et al. (Stat Med 2021): the O:E ratio, the calibration slope, the AUC and, given a
    threshold, the standardised net benefit. Expectations are integrated, and each criterion is solved exactly.

    The slope's precision depends on the spread of the model's risks. Give it as one of `lp_normal`, `risk_beta` and
    `risk`. With none, the linear predictor is taken as normal in each class, with the spread that `auc` implies.

    Parameters:
        prevalence: The expected share of patients with the event.
        auc: The expected AUC.
        lp_normal: The mean and standard deviation of a normal linear predictor.
        risk_beta: The two shapes of a beta distribution of risks.
        risk: The risks of some similar patients.
        oe_ratio: The expected O:E ratio.
        slope: The expected calibration slope.
        threshold: The risk from which a patient would be treated.
        sensitivity: That at the threshold, by default from the distribution of risks.
        specificity: The same. The two are given together.
        oe_width: The wanted width of the O:E ratio's interval.
        slope_width: That of the slope's.
        auc_width: That of the AUC's.
        net_benefit_width: That of the standardised net benefit's.
        n_simulated: The number of patients that `like` simulates.
        seed: As in R's `set.seed`, for that simulation. The default is pmvalsampsize's.
        level: The confidence level.
        like: "pmvalsampsize" gives that package's numbers. It simulates patients, rounds along the way, and assumes
            perfect calibration for the slope's precision whatever `slope` and `oe_ratio` are.
        n_jobs: The number of workers, -1 for one per processor, or "auto" for that if the run proves long. It changes
            no number.

    Returns:
        The size that each measure needs, and `n`, which is enough for all.

    Examples:
        >>> plan = validation_sample_size(0.43, 0.77, risk_beta=(1.33, 1.75), oe_width=0.22, slope_width=0.3)
        >>> plan.table["n"].to_dict()
        {'oe_ratio': 423, 'calibration_slope': 949, 'auroc': 347}
    """
    check_choice(like, (None, "pmvalsampsize"), "like")
    prevalence, level = check_fraction(prevalence, "prevalence"), check_fraction(level, "level")
    if check_fraction(auc, "auc") <= 0.5:
        raise InputError(f"auc must be above 0.5, the value of a model that ranks at random, not {auc!r}.", "auc")
    if like and level != 0.95:
        raise InputError(
            'pmvalsampsize plans for 95% intervals only. Leave out level=, or like="pmvalsampsize".', "level"
        )
    calibration = {"oe_ratio": check_positive(oe_ratio, "oe_ratio", 100), "slope": check_positive(slope, "slope", 10)}
    widths = {
        "oe_ratio": check_positive(oe_width, "oe_width", 100),
        "calibration_slope": check_positive(slope_width, "slope_width", 100),
        "auroc": check_positive(auc_width, "auc_width", 1),
        _NET_BENEFIT: check_positive(net_benefit_width, "net_benefit_width", 100),
    }
    cut = 0.0 if threshold is None else float(special.logit(check_fraction(threshold, "threshold")))
    accuracy = read_accuracy(threshold, sensitivity, specificity)
    stream, n_simulated = RandomStream(seed), check_whole(n_simulated, "n_simulated", low=2, high=MAX_SIMULATED)
    given = read_predictions(lp_normal, risk_beta, risk, stream if like else None, n_simulated, check_jobs(n_jobs))
    simulated = given.simulated if given else None

    assumed = dict.fromkeys(calibration, 1.0) if like else calibration
    population = (
        from_predictions(given.distribution, cut, **assumed) if given else binormal(prevalence, auc, cut, **assumed)
    )
    precisions = {
        "oe_ratio": Precision(oe_ratio, (1 - prevalence) / prevalence, log=True),
        "calibration_slope": Precision(slope, population.slope_variance()),
        "auroc": auc_precision(auc, prevalence),
    }
    if threshold is not None:
        if accuracy is None:
            found = population.accuracy(cut) if simulated is None else simulated_accuracy(stream, simulated, cut)
            accuracy = (round(found[0], 2), round(found[1], 2)) if like else found
        precisions[_NET_BENEFIT] = net_benefit_precision(*accuracy, prevalence, threshold)

    rows = {}
    for name, precision in precisions.items():
        exact = precision.se_for(widths[name], normal_quantile(level))
        se = _rounded_se(name, precision, widths[name]) if like else exact
        n = precision.n_for(se)
        events = math.ceil(round(n * prevalence, 8))
        rows[name] = {"n": n, "events": events, "anticipated": float(precision.value), "se": se, "width": widths[name]}
    return SampleSize(
        pd.DataFrame.from_dict(rows, orient="index"),
        prevalence,
        *(accuracy or (np.nan, np.nan)),
        threshold=threshold,
        level=level,
        like=like,
        seed=None if simulated is None else stream.seed,
        assumption=given.description if given else "a linear predictor that is normal in each class",
        population=population,
        precisions=precisions,
    )


def _rounded_se(name: str, precision: Precision, width: float) -> float:
    """pmvalsampsize steps up to the first standard error that is too large, for two of the measures."""
    se = precision.se_for(width, _R_MULTIPLE)
    if name not in ("oe_ratio", _NET_BENEFIT):
        return se
    steps = np.cumsum(np.full(int(se / _R_STEP) + 2, _R_STEP))
    se = float(steps[np.argmax(precision.width(steps, _R_MULTIPLE) >= width)])
    if name == _NET_BENEFIT and not (se := round(se, 3)):
        raise InputError('pmvalsampsize rounds so small a standard error to 0. Leave out like="pmvalsampsize".', "like")
    return se
