"""The AUC of an outcome with more than two classes (Hand and Till, Mach Learn 2001)."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_floats, as_series, check_choice, common_index
from pyimpl.core.errors import InputError, listing
from pyimpl.core.inputs import complete_rows
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Column, Floats, NanPolicy
from pyimpl.discrimination.curve import Range
from pyimpl.discrimination.partial import Region
from pyimpl.discrimination.sample import Direction, grades_as_numbers, read_samples

MAX_CLASSES = 100


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassAUC(RowResult):
    """The result of `multiclass_auc`.

    Attributes:
        table: The `auc` of each pair of classes, with the `direction` of the marker that points to the second.
    """

    table: pd.DataFrame

    @property
    def auc(self) -> float:
        """The mean over the pairs of classes."""
        return float(self.table["auc"].mean(skipna=False))

    def _parts(self) -> Iterable[Part]:
        return f"Multi-class AUC: {self.auc:.4g}, from {self._rows()}", self.table


def multiclass_auc(
    y: Column,
    scores: Column | pd.DataFrame,
    *,
    sensitivity: Range = None,
    specificity: Range = None,
    standardize: bool = False,
    direction: Direction = "higher",
    nan_policy: NanPolicy = "raise",
) -> MulticlassAUC:
    """The mean AUC over all pairs of classes, as pROC::multiclass.roc.

    Parameters:
        y: The classes. Their order is the sorted one, or a categorical's own.
        scores: One marker, which rises with the class. Or a table of chances, with a column named for each class; a
            pair's AUC is then the mean of those of its two columns.
        sensitivity: A range of sensitivity, such as (0.8, 1), for partial areas. The event is the later class of a
            pair, or with a table the class of the column.
        specificity: Or a range of specificity.
        standardize: Rescale each partial area so that the diagonal has 1/2 and a perfect marker 1 (McClish 1989).
        direction: "lower" turns the scores round. For one marker, "auto" lets the medians of each pair decide, which
            is pROC's default and flatters a marker that knows nothing.
        nan_policy: "omit" leaves out the incomplete rows, which are otherwise an error.

    Returns:
        The mean, and the AUC of each pair.

    Examples:
        >>> multiclass_auc([1, 1, 2, 2, 3, 3], [1, 3, 2, 4, 5, 6]).table["auc"].tolist()
        [0.75, 1.0, 1.0]
    """
    region = Region.from_options(sensitivity, specificity, standardize)
    by_class = isinstance(scores, pd.DataFrame) and scores.shape[1] > 1
    check_choice(direction, ("higher", "lower") if by_class else ("higher", "lower", "auto"), "direction")
    if np.ndim(scores) == 2 and np.shape(scores)[1] > 1 and not by_class:
        raise InputError("Several columns of scores must be a DataFrame, with the classes as its columns.", "scores")
    labels = as_series(y, "y")
    given = dict(pd.DataFrame(scores).items()) if by_class else {"marker": scores}
    columns = {name: as_floats(grades_as_numbers(column), "scores") for name, column in given.items()}
    common_index({"y": y, "scores": scores})
    missing = {"y": labels.isna().to_numpy(), "scores": pd.DataFrame(columns).isna().any(axis=1).to_numpy()}
    kept = complete_rows(missing, nan_policy)
    codes, found = pd.factorize(labels[kept], sort=True)
    classes = list(found.tolist())
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"y must have from 2 to {MAX_CLASSES} classes, but has {len(classes):,}.", "y")
    if by_class and (set(columns) != set(classes) or len(columns) < np.shape(scores)[1]):
        raise InputError(
            f"scores must have one column for each class of y ({listing(classes)}), but has {listing(columns)}.",
            "scores",
        )

    def area(score: Floats, low: int, high: int) -> tuple[float, str]:
        rows = (codes == low) | (codes == high)
        (sample,) = read_samples(codes[rows] == high, {"scores": score[kept][rows]}, None, direction, None, "raise")
        return region.estimate(sample.observed[1]), sample.direction

    def pair(low: int, high: int) -> tuple[float, str]:
        if not by_class:
            return area(columns["marker"], low, high)
        return (area(columns[classes[high]], low, high)[0] + area(columns[classes[low]], high, low)[0]) / 2, direction

    index = pd.MultiIndex.from_tuples(combinations(classes, 2), names=["first", "second"])
    table = pd.DataFrame([pair(*each) for each in combinations(range(len(classes)), 2)], index, ["auc", "direction"])
    return MulticlassAUC(table, n=len(codes), n_omitted=len(kept) - len(codes))
