"""What the model of one column learns from: the rows that have it, and the predictors that are of use in them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from pyimpl.core.random_stream import RandomStream
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.imputation.codings import Cells, Coding
from pyimpl.kernels.newton import invert

# mice's limits: on a variance, and on the ratio of the extreme eigenvalues; and on a correlation with the column.
_SMALL, _TOO_CLOSE = 1e-4, 0.99

Draw: TypeAlias = Callable[[Floats, RandomStream], Floats]
"""A model with its parameters drawn. It takes the predictors (p, n) of rows that lack the column, and gives values."""


class Moments(NamedTuple):
    """Of the predictors, and last the column itself: the means, and the sums of products about them."""

    mean: Floats
    products: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats) -> Moments:
        centred = np.vstack([x, y])
        mean = centred.mean(axis=1)
        centred -= mean[:, None]
        return cls(mean, centred @ centred.T)

    def of_kept(self, kept: Bools) -> Moments:
        both = np.append(kept, True)
        return Moments(self.mean[both], self.products[both][:, both])


@dataclass(frozen=True, eq=False)
class Training:
    """`x` (p, n) and `y` are those of the `rows` that have the column. `lines` are the places of x in the design.

    `notes` is what was dropped or changed, for the log. A method may add to it.
    """

    cells: Cells
    coding: Coding
    lines: Ints
    x: Floats
    y: Floats
    moments: Moments
    donors: int
    notes: list[str]

    @classmethod
    def of(cls, cells: Cells, name: Hashable, lines: Ints, rows: Ints, donors: int) -> Training:
        x, y = cells.design[lines].take(rows, axis=1), cells.values[name][rows]
        moments, notes = Moments.of(x, y), []
        if not (kept := _of_use(moments, len(y))).all():
            notes.append(", ".join(cells.terms[line] for line in lines[~kept]))
            lines, x, moments = lines[kept], x[kept], moments.of_kept(kept)
        return cls(cells, cells.codings[name], lines, x, y, moments, donors, notes)


def _of_use(moments: Moments, n: int) -> Bools:
    """The predictors that vary, are not the column over again, and do not depend on each other."""
    spread = np.sqrt(np.diagonal(moments.products))
    varies = spread**2 > _SMALL * max(n - 1, 1)
    if not varies[-1]:
        return np.zeros(len(spread) - 1, dtype=bool)
    scale = np.where(varies, spread, 1)
    correlation = moments.products / np.outer(scale, scale)
    kept: Bools = (varies & (correlation[-1] < _TOO_CLOSE))[:-1]
    if kept.sum() > 1:
        kept[np.flatnonzero(kept)] = _independent(correlation[:-1, :-1][kept][:, kept])
    return kept


def _independent(correlation: Floats) -> Bools:
    """For each small eigenvalue, the predictor with the largest part in its vector goes.

    mice looks that position up among the predictors that are left, though it is one among all. So with several small
    eigenvalues it can drop the wrong ones, and any that then still depend wholly on earlier ones go too.
    """
    kept = np.ones(len(correlation), dtype=bool)
    values = np.linalg.eigvalsh(correlation)
    if n_small := int((values < _SMALL * values[-1]).sum()):
        for order, vector in enumerate(np.linalg.eigh(correlation)[1].T[:n_small]):
            # Rounding error is not to choose between equal parts.
            if (largest := np.abs(vector).round(10).argmax()) < len(kept) - order:
                kept[np.flatnonzero(kept)[largest]] = False
        kept &= ~invert(correlation[None], skip=~kept[None])[1][0]
    return kept
