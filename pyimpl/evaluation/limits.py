"""The limits of `evaluate`: percentiles, moved out in the rows where those would not cover."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import special

from pyimpl.core.arrays import quantiles
from pyimpl.core.resampling import draw_cells, percentile_table
from pyimpl.core.small_samples import barely_overlap, effective_size, score_limits
from pyimpl.core.types import Floats
from pyimpl.evaluation.binary import PARTIAL_SENSITIVITY, BinaryResamples
from pyimpl.evaluation.catalogue import AT_THE_THRESHOLD
from pyimpl.evaluation.measures import FORMULAS
from pyimpl.evaluation.resamples import Predictions
from pyimpl.evaluation.result import Evaluation
from pyimpl.evaluation.sampling import effective_cells

Reach = tuple[str, Iterable[float]]
"""A row, and values that its limits must hold."""

_AREAS = ["auroc", "auc", "harrell_c", "uno_c"]
_FEW_IN_RANGE, _FEW_IN_CELL = 10, 5


def covering_table(result: Evaluation, optimism: Floats | None) -> pd.DataFrame:
    """The table of one model, from that of its percentiles. `optimism` (B,) is each resample's, in expected cost."""
    reaches = [*_distances(result), *_least_cost(result, optimism), *_areas(result), *_cells(result.table, result)]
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
    return _widened(table, [*reaches, *_cells(table, a, b)])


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
        if result[name].lower <= result.risk[result.cohort.event].min():
            yield name, [result.risk.min()]


def _areas(result: Evaluation) -> Iterator[Reach]:
    status, weights = result.cohort.status(), result.cohort.row_weights
    cases, controls = (effective_size(weights[status.isin(kinds)]) for kinds in (["event"], ["nonevent", "competing"]))
    for name in result.table.index.intersection(_AREAS):
        if barely_overlap(result[name].value, cases, controls):
            yield name, score_limits(result[name].value, cases, controls, result.level)
    # A partial area is the whole area of the cases in its range, times the width of that range.
    width = PARTIAL_SENSITIVITY[1] - PARTIAL_SENSITIVITY[0]
    if "pauroc" in result.table.index and round(width * cases, 9) < _FEW_IN_RANGE:
        area = min(result["pauroc"].value / width, 1)
        yield "pauroc", width * np.array(score_limits(area, width * cases, controls, result.level))


def _cells(table: pd.DataFrame, *models: Evaluation) -> Iterator[Reach]:
    """At the threshold, for one model or a difference, where a cell of the two-by-two table is nearly empty.

    No resample has a false negative if the cohort has none, so percentiles would give a sensitivity of 1 no width.
    The cells are then also drawn from their Dirichlet distribution under Jeffreys's prior, which adds a half to each.
    """
    first, rows = models[0], [name for name in table.index if name in AT_THE_THRESHOLD]
    if not rows:
        return
    cohort, threshold = first.cohort, first.threshold or 0
    counts, unit = effective_cells(cohort, *(model.risk >= threshold for model in models))

    def statistic(cells: Floats) -> Floats:
        """From tables (B, outcome, positive by each model) to the values (B, rows)."""
        if cells.ndim == 4:
            return statistic(cells.sum(axis=3)) - statistic(cells.sum(axis=2))
        resamples = BinaryResamples(
            Predictions(cohort, first.risk, threshold), np.array([0.0, 1.0]), cells[:, 1], cells[:, 0], None
        )
        return np.column_stack([FORMULAS[name](resamples) for name in rows])

    # A difference also rests on the patients whom the two models classify differently.
    parts = [counts] if len(models) == 1 else [counts.sum(1), counts.sum(2), counts[:, 0, 1] + counts[:, 1, 0]]
    if min(part.min() for part in parts) >= _FEW_IN_CELL:
        return
    draws = statistic(unit * draw_cells(counts, first.n_boot, first.seed))
    if cohort.horizon is not None:
        # The table takes the censored for non-events. So only its spread is used, scaled up for the events unseen.
        unseen = cohort.event_rate / np.average(cohort.event, weights=cohort.uneven)
        draws = table["estimate"][rows].to_numpy() + unseen * (draws - statistic(unit * counts[None]))
    for name, column in zip(rows, draws.T, strict=True):
        yield name, quantiles(column, [(1 - first.level) / 2, (1 + first.level) / 2])
