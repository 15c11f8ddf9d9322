"""The limits of `evaluate`: percentiles, moved out in the rows where those would not cover."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import quantiles
from pyimpl.core.resampling import Statistic, draw_cells, percentile_table
from pyimpl.core.small_samples import barely_overlap, score_limits
from pyimpl.core.surv import Surv
from pyimpl.core.types import Floats
from pyimpl.evaluation.binary import PARTIAL_SENSITIVITY
from pyimpl.evaluation.catalogue import AT_THE_THRESHOLD
from pyimpl.evaluation.result import Evaluation
from pyimpl.evaluation.small_cells import SMALL, cell_counts, measures_of_cells
from pyimpl.evaluation.utility import event_rate

Reach = tuple[str, Iterable[float]]
"""A row, and values that its limits must hold."""

_AREAS = ["auroc", "auc", "harrell_c", "uno_c"]
_FEW_IN_RANGE = 10


def covering_table(result: Evaluation, optimism: Floats | None) -> pd.DataFrame:
    """The table of one model, from that of its percentiles. `optimism` (B,) is each resample's, in expected cost."""
    reaches = [*_distances(result), *_least_cost(result, optimism), *_areas(result), *_cells(result)]
    return _widened(result.table, reaches)


def difference_table(a: Evaluation, b: Evaluation) -> pd.DataFrame:
    """The table of one model less another that had the same resamples."""
    with np.errstate(invalid="ignore"):
        estimate = a.table["estimate"].to_numpy() - b.table["estimate"].to_numpy()
        replicates = a.replicates.to_numpy() - b.replicates.to_numpy()
    table = percentile_table(estimate, replicates, list(a.table.index), level=a.level).rename_axis("measure")
    if a.like or not a.n_boot or np.array_equal(a.risk, b.risk):
        return table
    reaches: list[Reach] = [
        (name, one.minus(b.distances[name])) for name, one in a.distances.items() if name in b.distances
    ]
    if (name := "expected_cost_threshold") in table.index:
        reaches.append((name, [2 * table["estimate"][name] - table[end][name] for end in ("lower", "upper")]))
    return _widened(table, [*reaches, *_paired_cells(a, b, table)])


def _widened(table: pd.DataFrame, reaches: list[Reach]) -> pd.DataFrame:
    """Limits also hold their estimate, which percentiles of few or biased resamples may not."""
    estimate, lower, upper = table[["estimate", "lower", "upper"]].to_numpy(copy=True).T
    for name, values in reaches:
        row = table.index.get_loc(name)
        held = [lower[row], upper[row], *values]
        lower[row], upper[row] = np.fmin.reduce(held), np.fmax.reduce(held)
    return table.assign(lower=np.minimum(lower, estimate), upper=np.maximum(upper, estimate))


def _distances(result: Evaluation) -> Iterator[Reach]:
    for name, distance in result.distances.items():
        yield name, [distance.lower, 2 * distance.estimate - result[name].lower]


def _least_cost(result: Evaluation, optimism: Floats | None) -> Iterator[Reach]:
    """The least of many costs is too low. The true least is at most the true cost of the threshold that was chosen."""
    if optimism is not None:
        yield "expected_cost", result["expected_cost"].value + quantiles(optimism, [(1 + result.level) / 2])
    if (name := "expected_cost_threshold") in result.table.index:
        # Resamples choose among the cohort's own dips in cost, which may all lie to one side of the true threshold.
        middle, *ends = special.logit([result[name].value, result[name].lower, result[name].upper])
        with np.errstate(invalid="ignore"):
            yield name, special.expit(2 * middle - np.array(ends)).clip(result.risk.min(), result.risk.max())
        # Nor can they choose below the lowest event.
        if result[name].lower <= result.risk[np.asarray(result.cohort.outcome)].min():
            yield name, [result.risk.min()]


def _areas(result: Evaluation) -> Iterator[Reach]:
    status = result.cohort.status()
    cases, controls = result.n_events, int(status.isin(["nonevent", "competing"]).sum())
    for name in result.table.index.intersection(_AREAS):
        if barely_overlap(result[name].value, cases, controls):
            yield name, score_limits(result[name].value, cases, controls, result.level)
    # A partial area is the whole area of the cases in its range, times the width of that range.
    width = PARTIAL_SENSITIVITY[1] - PARTIAL_SENSITIVITY[0]
    if "pauroc" in result.table.index and round(width * cases, 9) < _FEW_IN_RANGE:
        area = min(result["pauroc"].value / width, 1)
        yield "pauroc", width * np.array(score_limits(area, width * cases, controls, result.level))


def _cells(result: Evaluation) -> Iterator[Reach]:
    if not (rows := _rows_at_the_threshold(result)):
        return
    threshold = result.threshold or 0
    counts = cell_counts(np.asarray(result.cohort.status() == "event"), result.risk >= threshold)
    if counts.min() < SMALL:
        yield from _drawn(result, counts, result.table, lambda cells: measures_of_cells(cells, rows, threshold))


def _paired_cells(a: Evaluation, b: Evaluation, table: pd.DataFrame) -> Iterator[Reach]:
    """A difference rests on the patients whom the two models classify differently, and those may be few."""
    if not (rows := _rows_at_the_threshold(a)):
        return
    threshold = a.threshold or 0
    counts = cell_counts(np.asarray(a.cohort.status() == "event"), a.risk >= threshold, b.risk >= threshold)

    def difference(cells: Floats) -> Floats:
        first, second = (measures_of_cells(cells.sum(axis=other), rows, threshold) for other in (3, 2))
        return first - second

    discordant = counts[:, 0, 1] + counts[:, 1, 0]
    if min(discordant.min(), counts.sum(axis=1).min(), counts.sum(axis=2).min()) < SMALL:
        yield from _drawn(a, counts, table, difference)


def _drawn(result: Evaluation, counts: Floats, table: pd.DataFrame, statistic: Statistic) -> Iterator[Reach]:
    """The percentiles of the rows at the threshold, over tables that are drawn about these counts."""
    rows, draws = _rows_at_the_threshold(result), statistic(draw_cells(counts, result.n_boot, result.seed))
    if isinstance(result.cohort.outcome, Surv):
        # The table takes the censored for non-events. So only its spread is used, scaled up for the events unseen.
        unseen = event_rate(result.cohort, None) * result.n / result.n_events
        draws = table["estimate"][rows].to_numpy() + unseen * (draws - statistic(counts[None]))
    for name, column in zip(rows, draws.T, strict=True):
        yield name, quantiles(column, [(1 - result.level) / 2, (1 + result.level) / 2])


def _rows_at_the_threshold(result: Evaluation) -> list[str]:
    return [name for name in result.table.index if name in AT_THE_THRESHOLD]
