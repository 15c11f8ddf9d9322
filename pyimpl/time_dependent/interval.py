"""The cumulative/dynamic ROC curve when event times are known only to lie in intervals."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_series, check_choice, common_index
from pyimpl.core.errors import InfiniteEstimateError, InputError, plural
from pyimpl.core.inputs import Rows, check_magnitude, survival_rows
from pyimpl.core.resampling import ones
from pyimpl.core.surv import Surv
from pyimpl.core.types import Column, Floats, Jobs, NanPolicy
from pyimpl.kernels.distributions import DISTRIBUTIONS
from pyimpl.kernels.interval_likelihood import IntervalLikelihood
from pyimpl.time_dependent.estimator import CUMULATIVE, Estimation
from pyimpl.time_dependent.groups import CasesAndControls, Scoring
from pyimpl.time_dependent.inference import Inference
from pyimpl.time_dependent.inputs import distinct_times
from pyimpl.time_dependent.result import TimeROC


def interval_time_roc(
    left: Column,
    right: Column,
    marker: Column,
    horizons: Any,
    *,
    distribution: Literal["weibull", "lognormal", "loglogistic"] = "weibull",
    cutoff: float | None = None,
    n_boot: int = 1000,
    seed: int | None = None,
    level: float = 0.95,
    nan_policy: NanPolicy = "raise",
    n_jobs: Jobs = None,
) -> TimeROC:
    """`time_roc` for event times that are known only to lie in (left, right].

    A row whose interval holds the horizon t is a case with the weight W = (S(left) - S(t)) / (S(left) - S(right)), and
    a control with 1 - W. S comes from an accelerated failure time model on the marker, which is fitted anew in each
    resample (Beyene and El Ghouch 2022).

    Parameters:
        left: The last time at which each row was seen free of the event, or 0 if it never was.
        right: The first time at which it was seen with the event, or inf. It equals `left` where the time is exact.
        marker: One number for each row. A higher one means a higher risk.
        horizons: One time or several.
        distribution: That of the event times in the model.
        cutoff: Adds `.accuracy`: the sensitivity, specificity, PPV and NPV of a marker above this value.
        n_boot: The number of resamples, or 0 for no limits.
        seed: As in R's `set.seed`. By default one is drawn, and kept in the result.
        level: The confidence level.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.
        n_jobs: The number of workers, -1 for one per processor, or "auto" for that if the run proves long. It changes
            no number.

    Returns:
        The cumulative/dynamic AUC at each horizon with its limits, and the curves.

    Examples:
        >>> left, right = [0, 1, 2, 2, 4, 5], [2, 3, 6, np.inf, 7, np.inf]
        >>> round(interval_time_roc(left, right, [3, 5, 1, 4, 2, 0], 3.5, n_boot=0)[3.5].value, 3)
        0.951
    """
    check_choice(distribution, DISTRIBUTIONS, "distribution")
    inference = Inference(n_boot, seed, level, None, n_jobs)
    rows, opens, closes = _rows(left, right, marker, nan_policy)
    values, everyone = rows.columns["marker"], ones(rows.n)
    at = distinct_times(horizons, "horizons", len(values))
    known = [(closes <= horizon, (opens >= horizon) & (closes > horizon)) for horizon in at]
    for horizon, (cases, controls) in zip(at, known, strict=True):
        if not (cases.any() and controls.any()):
            raise InputError(
                f"No row is known to be a {'control' if cases.any() else 'case'} at horizon {horizon:g}. The first "
                f"interval closes at {closes.min():g}, and the last opens at {opens.max():g}. Choose one between them.",
                "horizons",
            )

    check_magnitude(values[:, None], ["marker"])
    likelihood = IntervalLikelihood(opens, closes, values, DISTRIBUTIONS[distribution])
    own, converged = likelihood.solve(everyone)
    if not converged[0]:
        raise InfiniteEstimateError(
            f"The {distribution} model of the event time on 'marker' has no finite estimate: the marker separates the "
            "intervals, or their ends are too few to show the spread of the times. Transform the marker if it has "
            "extreme values; otherwise more rows or visits are needed."
        )

    def groups_of(counts: Floats) -> Iterator[CasesAndControls]:
        coef, converged = likelihood.solve(counts, own[0])
        for horizon, (cases, controls) in zip(at, known, strict=True):
            chance = np.where(cases | controls, cases, likelihood.chance_by(coef, horizon))
            yield CasesAndControls(counts * chance, counts * (1 - chance), diverging=~converged)

    scoring = Scoring(values, cutoff)
    tallies = [(cases.sum(), controls.sum(), (~cases & ~controls).sum()) for cases, controls in known]
    observed = list(groups_of(everyone))
    # Shares of many rows are worth no more than the cases, or the controls, that they add up to.
    sizes = np.stack([scoring.sizes(groups) for groups in observed], axis=2)
    sizes[:, 0] = np.array([[groups.cases.sum(), groups.controls.sum()] for groups in observed]).T
    estimation = Estimation(
        [scoring.curve(groups) for groups in observed],
        sizes.reshape(2, -1),
        scoring.statistic(groups_of),
        measures=scoring.measures,
        settings={"distribution": distribution} | ({} if cutoff is None else {"cutoff": cutoff}),
        diagnostics=pd.DataFrame(tallies, pd.Index(at, name="horizon"), ["cases", "event_free", "modelled"]),
        refits=True,
    )
    ends = pd.DataFrame({"left": opens, "right": closes}, rows.index)
    return inference.result(estimation, rows, ends, at, ("interval", "weights for interval censoring", CUMULATIVE))


def _rows(left: Column, right: Column, marker: Column, nan_policy: NanPolicy) -> tuple[Rows[Surv], Floats, Floats]:
    opens, ends = as_floats(left, "left"), as_series(right, "right")
    unbounded = ends.isin([np.inf]).to_numpy()
    closes = np.where(unbounded, np.inf, as_floats(ends.mask(unbounded), "right"))
    as_floats(marker, "marker")
    index = common_index({"left": left, "right": right, "marker": marker})
    if nan_policy == "raise" and (missing := int((np.isnan(opens) | np.isnan(closes)).sum())):
        raise InputError(
            f"An end of the interval is missing in {plural(missing, 'row')}. Write 0 for an open left end and inf for "
            'an open right end, or pass nan_policy="omit" to leave those rows out.',
            "nan_policy",
        )
    if faulty := int(((opens < 0) | (opens > closes) | (closes == 0)).sum()):
        raise InputError(f"Intervals need 0 <= left <= right and right > 0, which fails in {plural(faulty, 'row')}.")
    follow_up = Surv(pd.Series(np.where(np.isnan(closes), np.nan, opens), index), ~unbounded)
    rows = survival_rows(follow_up, {"marker": marker}, nan_policy=nan_policy)
    return rows, opens[rows.kept], closes[rows.kept]
