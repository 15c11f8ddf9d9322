"""How sampling weights change the precision of a share, of a two-by-two table and of a logistic fit."""

import numpy as np
from scipy import special

from pyimpl.core.arrays import reciprocal
from pyimpl.core.types import Bools, Floats
from pyimpl.evaluation.patients import Patients
from pyimpl.kernels.newton import invert


def class_sums(y: Bools, weights: Floats) -> Floats:
    """(4, n), to be summed over rows: the weights of events and of the others, and then their squares."""
    return np.array([y * weights, ~y * weights, y * weights**2, ~y * weights**2])


def typical_weight(share: Floats, sums: Floats) -> Floats:
    """The total weight over this is the effective size behind a share of events (Korn and Graubard 1998).

    `sums` are those of `class_sums`. Where events are oversampled, it is their small weights that set the precision of
    a small share. A class with no rows is taken to weigh as the other does.
    """
    of_events, of_others = sums[2:] * reciprocal(sums[:2])
    mixed = (1 - share) * of_events + share * of_others
    weight: Floats = np.where((sums[:2] > 0).all(axis=0), mixed, of_events + of_others)
    return weight


def effective_cells(cohort: Patients, *marks: Bools) -> tuple[Floats, Floats]:
    """For a table by event and by each mark: the effective number of rows in each cell, and the weight of one of them.

    A row in an empty cell would weigh as the others of its outcome do.
    """
    shape = (2,) * (1 + len(marks))
    cell, weights = np.ravel_multi_index((cohort.event, *marks), shape), cohort.row_weights
    total, squares = (np.bincount(cell, values, 2 ** len(shape)).reshape(2, -1) for values in (weights, weights**2))
    of_outcome = squares.sum(axis=1, keepdims=True) / total.sum(axis=1, keepdims=True)
    unit = np.where(total > 0, squares / np.where(total > 0, total, 1), of_outcome)
    return (total / unit).reshape(shape), unit.reshape(shape)


def sandwich(cohort: Patients, x: Floats, logit: Floats) -> Floats:
    """The robust covariance of the coefficients of x (n, p), in a weighted logistic fit with these logits."""
    risk, weights = special.expit(logit), cohort.row_weights
    inverse = invert(((x.T * (weights * risk * (1 - risk))) @ x)[None])[0][0]
    influences = (weights * (cohort.event - risk))[:, None] * x @ inverse
    covariance: Floats = influences.T @ influences
    return covariance
