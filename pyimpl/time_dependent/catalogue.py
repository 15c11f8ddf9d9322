"""The table of the estimators, with what each declares. See `estimator.py` for what each one supplies."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pyimpl.time_dependent import lddp, local_survival
from pyimpl.time_dependent.chambless_diao import chambless_diao
from pyimpl.time_dependent.estimator import CUMULATIVE, INCIDENT, STATIC, Definition, Estimation
from pyimpl.time_dependent.hazard_models import absolute_risk, cox_average
from pyimpl.time_dependent.heagerty_zheng import heagerty_zheng
from pyimpl.time_dependent.ipcw import ipcw
from pyimpl.time_dependent.kernel_density import kernel_density
from pyimpl.time_dependent.risk_set_ranks import fractional_polynomial, mean_rank


@dataclass(frozen=True)
class Estimator:
    """One line of the table behind `time_roc(estimator=name)`.

    `prepare(problem, *, option=default, ...)` returns an `Estimation`. Its keyword-only parameters are the options
    of `time_roc` that the estimator uses. It gets those that the user gave, unchecked; any other is refused.
    The first of the `definitions` is the default. More than `max_rows` rows are refused before any work, and so
    are competing events without `competing_risks`. With `weighted`, counts may be any numbers from 0 up, and
    sampling weights are accepted; otherwise counts are whole numbers. `likes` are the R packages that it can follow.
    """

    name: str
    title: str
    definitions: tuple[Definition, ...]
    prepare: Callable[..., Estimation]
    max_rows: int | None = None
    competing_risks: bool = False
    weighted: bool = False
    likes: tuple[str, ...] = ()

    def uses(self, option: str, value: object) -> bool:
        """Whether it takes that option of `time_roc`."""
        if option == "like":
            return value in self.likes
        return self.weighted if option == "weights" else option in inspect.signature(self.prepare).parameters


_local = partial(Estimator, max_rows=local_survival.MAX_ROWS, likes=("survivalROC",))
_ALL = (
    Estimator(
        "ipcw",
        "censoring weights",
        (CUMULATIVE, STATIC),
        ipcw,
        competing_risks=True,
        weighted=True,
        likes=("timeROC", "riskRegression"),
    ),
    _local("km", "Kaplan-Meier", (CUMULATIVE,), local_survival.kaplan_meier),
    _local("nearest_neighbour", "nearest neighbours", (CUMULATIVE,), local_survival.nearest_neighbour),
    Estimator("chambless_diao", "Chambless and Diao's recursion", (CUMULATIVE,), chambless_diao),
    _local(
        "conditional_probability",
        "conditional-probability weights",
        (CUMULATIVE,),
        local_survival.conditional_probability,
        competing_risks=True,
        likes=("tdROC",),
    ),
    Estimator("mean_rank", "weighted mean rank", (INCIDENT,), mean_rank),
    Estimator(
        "kernel_density", "bivariate kernel density", (CUMULATIVE, INCIDENT), kernel_density, likes=("smoothROCtime",)
    ),
    Estimator("heagerty_zheng", "Heagerty and Zheng's risk sets", (INCIDENT,), heagerty_zheng),
    Estimator("cox_average", "Cox average survival", (CUMULATIVE, INCIDENT), cox_average),
    Estimator("absolute_risk", "conditional absolute risk", (CUMULATIVE,), absolute_risk),
    Estimator("fractional_polynomial", "fractional polynomials", (INCIDENT,), fractional_polynomial),
    Estimator("lddp", "a Bayesian LDDP mixture", (CUMULATIVE, INCIDENT), lddp.lddp, max_rows=lddp.MAX_ROWS),
)
ESTIMATORS = {estimator.name: estimator for estimator in _ALL}
