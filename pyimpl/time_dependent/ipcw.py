"""Inverse probability of censoring weighting, for cumulative and for incident cases.

A row whose status is known stands also for those like it who were censored: an event at Z weighs 1 / G(Z-), and a
row followed past the horizon t weighs 1 / G(t). Incident cases are the events near t, by an Epanechnikov kernel.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.errors import InfiniteEstimateError, InputError
from pyimpl.core.inputs import check_magnitude
from pyimpl.core.resampling import Statistic
from pyimpl.core.surv import CENSORED, COMPETING, ROUNDING, event_free
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.censoring import AalenCensoring, CensoringModel, CoxCensoring, MarginalCensoring
from pyimpl.kernels.life_table import LifeTable
from pyimpl.kernels.separation import check_estimates
from pyimpl.time_dependent.estimator import STATIC, Estimation, RocProblem
from pyimpl.time_dependent.groups import ACCURACY, CasesAndControls, Scoring
from pyimpl.time_dependent.influence import by_row, by_time, influences, non_case_influence_like_timeroc
from pyimpl.time_dependent.windows import EDGE, check_bandwidth, check_span


class _Cumulative:
    """Cases have the event by the horizon, and controls are followed past it. timeROC's cases are before it."""

    measures: tuple[str, ...] = ACCURACY

    def __init__(self, problem: RocProblem) -> None:
        self._problem, self.control_horizons, self.last = problem, problem.horizons, float(problem.horizons.max())
        self.settings: dict[str, object] = {}
        if problem.like == "timeROC" and (first := problem.time[problem.event].min()) >= problem.horizons.min():
            raise InputError(
                f'With like="timeROC" an event at the horizon is no case, and the first event is at {first:g}. '
                "Choose a later horizon.",
                "horizons",
            )

    def cases(self, k: int) -> Floats | Bools:
        return self._problem.event & _ended(self._problem, self._problem.horizons[k])


class _Incident:
    """Cases have the event within a bandwidth of the horizon, and controls are followed past a fixed time."""

    measures: tuple[str, ...] = ACCURACY[:2]

    def __init__(self, problem: RocProblem, static_horizon: object, bandwidth: object, span: object) -> None:
        self._problem, event_times = problem, problem.time[problem.event]
        low, high = problem.horizons.max(), problem.time.max()
        if not (is_number(static_horizon) and low <= static_horizon < high):
            raise InputError(
                "The incident/static definition needs static_horizon=, the time that controls stay free of the event: "
                f"from the last horizon ({low:g}) to the end of follow-up ({high:g}), not {static_horizon!r}.",
                "static_horizon",
            )
        self.control_horizons = np.full(len(problem.horizons), float(static_horizon))
        self.settings: dict[str, object] = {"static_horizon": float(static_horizon)}
        self.is_default, self._tilts = bandwidth is None and span is None, np.ones((len(problem.horizons), 1))
        if bandwidth is None:
            share = len(event_times) ** -0.2 / 2 if span is None else check_span(span)
            self.bandwidths = np.array([_reach(np.abs(event_times - t), share, high) for t in problem.horizons])
            if span is None:
                # A window that an end of follow-up cuts short has cases on one side only, and must stay close.
                least = [_reach(np.abs(event_times - t), share / 4, high) for t in problem.horizons]
                self.bandwidths = np.clip(np.minimum(problem.horizons, high - problem.horizons), least, self.bandwidths)
            self.settings["span"] = share
        elif span is not None:
            raise InputError("span= and bandwidth= both set the window of the cases. Give one of them.", "span")
        else:
            self.settings["bandwidth"] = width = check_bandwidth(bandwidth)
            self.bandwidths = np.full(len(problem.horizons), width)
        for k, horizon in enumerate(problem.horizons):
            if not self.cases(k).any():
                raise InputError(
                    f"No event is within the bandwidth of horizon {horizon:g}. Widen it, or use span=.", "bandwidth"
                )
        self.last = max(float(static_horizon), float((problem.horizons + self.bandwidths).max()))

    def cases(self, k: int) -> Floats | Bools:
        distance = (self._problem.time - self._problem.horizons[k]) / self.bandwidths[k]
        kernel: Floats = np.maximum(1 - distance**2, 0) * self._problem.event * self._tilts[k]
        return kernel

    def centre(self, observed: Floats) -> None:
        """Weigh the cases as a line fitted in the root of time would, but none below 0. `observed` is (n,).

        Where events thin out or crowd together, the plain mean of a window is the AUC of another time.
        """
        tilts = np.ones((len(self.bandwidths), self._problem.n))
        for k, horizon in enumerate(self._problem.horizons):
            weights, offset = observed * self.cases(k), np.sqrt(self._problem.time) - np.sqrt(horizon)
            if not 0 < weights.sum() < np.inf:
                continue
            mean = np.average(offset, weights=weights)
            # Cases that all share one time give no line.
            if (spread := np.average((offset - mean) ** 2, weights=weights)) > EDGE * mean**2:
                tilts[k] = np.maximum(1 - mean * (offset - mean) / spread, 0)
        self._tilts = tilts


def _ended(problem: RocProblem, horizon: float) -> Bools:
    return problem.time < horizon if problem.like == "timeROC" else problem.time <= horizon


def _reach(distances: Floats, share: float, follow_up: float) -> float:
    """The distance to the first event beyond the nearest `share` of them, so that all of those get some weight."""
    rank = max(int(np.ceil(share * len(distances))), 1) - 1
    nearest = np.partition(distances, rank)[rank] + ROUNDING * follow_up
    return float(distances.min(where=distances > nearest, initial=2 * follow_up))


def ipcw(
    problem: RocProblem,
    *,
    weighting: str = "marginal",
    covariates: Mapping[str, Floats] | None = None,
    sampling: Statistic | None = None,
    cutoff: float | None = None,
    static_horizon: float | None = None,
    bandwidth: float | None = None,
    span: float | None = None,
) -> Estimation:
    """`sampling` takes counts (B, n) to each row's sampling weight, which is 0 where the marker was not measured."""
    check_choice(weighting, ("marginal", "cox", "aalen"), "weighting")
    window, like_timeroc = _window(problem, static_horizon, bandwidth, span), problem.like == "timeROC"
    model = _censoring_model(problem, weighting, covariates, window.last, sampling is not None)
    scoring, competing = Scoring(problem.marker, cutoff, window.measures), problem.status == COMPETING
    has_competing, all_non_cases = bool(competing.any()), problem.controls == "non-cases"
    failed = (problem.status != CENSORED) & (problem.time <= window.last)

    def measured_of(counts: Floats) -> Floats:
        return counts if sampling is None else counts * sampling(counts)

    if isinstance(window, _Incident) and window.is_default:
        window.centre(_weigh(measured_of(problem.counts) * failed, model.fit(problem.counts).before_own)[0])

    def groups_of(counts: Floats) -> Iterator[CasesAndControls]:
        uncensored, measured = model.fit(counts), measured_of(counts)
        observed = _weigh(measured * failed, uncensored.before_own)
        for k, horizon in enumerate(window.control_horizons):
            late, chance = event_free(problem.time, problem.status, horizon, counts), uncensored.at(horizon)
            if (at_horizon := late & (problem.time == horizon)).any():
                chance = np.where(at_horizon, uncensored.before_own, chance)
            cases, controls = observed * window.cases(k), _weigh(measured * late, chance)
            others = observed * (competing & _ended(problem, horizon)) if has_competing else 0.0
            controls, neither = (controls + others, 0.0) if all_non_cases else (controls, others)
            yield CasesAndControls(cases, controls, neither, uncensored.diverging)

    martingale = None
    if weighting == "marginal" and sampling is None and (problem.counts == 1).all():
        assert isinstance(model, MarginalCensoring)
        martingale = by_row(problem.time, model.censored) if like_timeroc else by_time(model.life, model.censored)
    n_horizons, curves, sizes, tallies = len(problem.horizons), [], [], []
    influence = np.empty((1 + len(scoring.measures), n_horizons, 0 if martingale is None else problem.n))
    for k, groups in enumerate(groups_of(problem.counts)):
        horizon = window.control_horizons[k]
        late, other_causes = problem.time > horizon, competing & _ended(problem, horizon)
        _check_groups(groups, problem.horizons[k])
        curves.append(scoring.curve(groups))
        sizes.append(scoring.sizes(groups))
        known = [groups.cases[0] > 0, late & (groups.controls[0] > 0), other_causes]
        tallies.append([*map(np.count_nonzero, known), problem.n - np.count_nonzero(np.any(known, axis=0))])
        if martingale is not None:
            influence[:, k] = list(influences(scoring, groups, martingale, late, horizon))
            if like_timeroc and all_non_cases:
                if other_causes.any():
                    influence[0, k] = non_case_influence_like_timeroc(scoring, groups, martingale, late, horizon)
                if scoring.measures and (competing & _ended(problem, window.last)).any():
                    # timeROC's specificity, too, takes the share of non-cases to be 1 - F.
                    influence[2, k] *= groups.controls.sum() / (problem.n - groups.cases.sum())

    index = pd.Index(problem.horizons, name="horizon")
    diagnostics = pd.DataFrame(tallies, index, ["cases", "event_free", "competing", "unused"])
    if isinstance(window, _Incident):
        diagnostics["bandwidth"] = window.bandwidths
    settings = {"weighting": weighting, "covariates": covariates and list(covariates), "cutoff": cutoff}
    return Estimation(
        curves,
        np.stack(sizes, axis=2).reshape(2, -1),
        scoring.statistic(groups_of),
        measures=scoring.measures,
        influence=None if martingale is None else influence.reshape(-1, problem.n),
        settings={name: value for name, value in settings.items() if value is not None} | window.settings,
        diagnostics=diagnostics,
        refits=True,
    )


def _window(problem: RocProblem, static_horizon: object, bandwidth: object, span: object) -> _Cumulative | _Incident:
    if problem.definition == STATIC:
        if problem.like:
            raise InputError(f"{problem.like} has no incident/static form. Leave out like=.", "like")
        return _Incident(problem, static_horizon, bandwidth, span)
    for name, value in {"static_horizon": static_horizon, "bandwidth": bandwidth, "span": span}.items():
        if value is not None:
            raise InputError(
                f"The 'ipcw' estimator uses {name}= only with definition=\"{STATIC}\". Leave it out.", name
            )
    return _Cumulative(problem)


def _censoring_model(
    problem: RocProblem, weighting: str, covariates: Mapping[str, Floats] | None, last: float, sampled: bool
) -> CensoringModel:
    censored = np.equal(problem.status, CENSORED)
    if weighting == "marginal" and covariates is not None:
        raise InputError(
            'covariates= are for a model of censoring. Add weighting="cox" or "aalen", or leave them out.', "covariates"
        )
    if weighting != "marginal" and sampled:
        raise InputError(
            f'weighting="{weighting}" needs the marker in every row, which sampling= says is not there. Leave out '
            "weighting=, or pass the measured rows alone, with weights=.",
            "weighting",
        )
    # With no censoring by then, G is 1 under every model.
    if weighting == "marginal" or not censored[problem.time <= last].any():
        return MarginalCensoring(LifeTable(problem.time, last), censored)
    columns = {"marker": problem.marker} | {f"covariates[{name}]": x for name, x in (covariates or {}).items()}
    check_magnitude(x := np.column_stack(list(columns.values())), list(columns))
    if weighting == "aalen":
        return AalenCensoring(problem.time, censored, x, last)
    model = CoxCensoring(problem.time, censored, x, problem.counts[0], like_timeroc=problem.like == "timeROC")
    try:
        check_estimates(model.likelihood, model.solution, model.x, list(columns))
    except InfiniteEstimateError as error:
        raise InfiniteEstimateError(
            f'The Cox model of censoring cannot be fitted; weighting="marginal" needs no model. {error}', "weighting"
        ) from None
    return model


def _weigh(counts: Floats, uncensored: Floats) -> Floats:
    """A row that does not count may have a G too small to divide by."""
    with np.errstate(divide="ignore", over="ignore"):
        weights: Floats = np.divide(counts, uncensored, out=np.zeros(counts.shape), where=counts > 0)
    return weights


def _check_groups(groups: CasesAndControls, horizon: float) -> None:
    for name, weights in {"case": groups.cases, "control": groups.controls}.items():
        if not weights.any():
            raise InputError(
                f"No {name} at horizon {horizon:g} has a measured marker. Choose another horizon.", "horizons"
            )
        if not np.isfinite(weights.sum()):
            raise InputError(
                f"The model of censoring gives a {name} at horizon {horizon:g} no chance of being observed. Transform "
                'extreme values of the marker or the covariates, or use weighting="marginal".',
                "weighting",
            )
