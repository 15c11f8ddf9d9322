"""The optimum of a penalised likelihood, followed from one lambda to the next, in B sets of row counts at once.

Each step goes to the exact minimum of a quadratic with the penalty (Lee, Sun and Saunders 2014). The gradient is always
that of the likelihood itself, so the optimum is exact, however old the quadratic's matrix is. That matrix costs far
more than a step, and is made anew only once the steps that its age has added would have paid for it.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from pyimpl.core.arrays import row_dots
from pyimpl.core.types import Bools, Floats
from pyimpl.lasso.dual import Dual
from pyimpl.lasso.losses import Columns, Loss
from pyimpl.lasso.tableau import Tableau

NEVER = 1e100
"""The threshold of a column that must stay at 0."""

# The distance from the optimum at which to stop, for columns with a standard deviation of 1.
_TOLERANCE = 1e-9
_MAX_STEPS, _MAX_HALVINGS = 100, 40
# With a new matrix, a lambda takes this many steps.
_USUAL_STEPS = 3
# Up to this many columns, all are worked on. Of more, only those whose gradient is this near its threshold.
_FEW_COLUMNS, _NEAR = 100, 0.9


class Descent:
    """For columns z (p, n), and the penalty lambda * sum(lasso |b| + ridge b^2 / 2), with those weights (B, p).

    Attributes:
        coef: Where it stands, (B, p).
        loglik: The log-likelihood there, for each unit of weight.
        gradient: Its derivatives, (B, p).
        failed: The lines that have missed an optimum, and have not moved since.
    """

    def __init__(self, loss: Loss, z: Floats, offset: Floats | None, lasso: Floats, ridge: Floats, unit: float) -> None:
        self._loss, self._z, self._offset, self._unit = loss, z, offset, unit
        self._lasso, self._ridge, self._free = lasso, ridge, (lasso == 0) & (ridge == 0)
        self.coef: Floats = np.zeros(lasso.shape)
        self.failed = np.zeros(len(lasso), dtype=bool)
        self._columns, self._places = Columns(z[None]), None if len(z) <= _FEW_COLUMNS else np.empty((0, 0), np.intp)
        self._model: Tableau | Dual | None = None
        self._dual: Dual | None = None
        self._wasted = 0
        self.loglik, self.gradient = self._evaluate(self.coef)

    def fit_free(self, free: Bools) -> None:
        """With all columns at 0 but some of those that have no penalty."""
        unpenalised, self._free = self._free, self._free & free
        self._reach(np.where(self._free, 0, NEVER), np.zeros(self.coef.shape), np.ones(len(self.coef), dtype=bool))
        self._free, self._model = unpenalised, None

    def go_to(self, lambdas: Floats, moving: Bools) -> None:
        """One lambda for each line. Those that are not `moving` must have their last one."""
        threshold = np.where(self._lasso < NEVER, lambdas[:, None] * self._lasso, NEVER)
        self._reach(threshold, lambdas[:, None] * self._ridge, moving)

    def _reach(self, threshold: Floats, ridge: Floats, moving: Bools) -> None:
        if self._places is None and (self._dual is None or ridge.any(axis=1).all()):
            self.coef, self.gradient = self._iterate(self.coef, self.gradient, threshold, ridge, moving)
            return
        if self._places is None or not self._places.size or self._overlooked(threshold, moving):
            self._screen(threshold, ridge)
        while (places := self._places) is not None:
            own = partial(np.take_along_axis, indices=places, axis=1)
            coef = self._iterate(own(self.coef), own(self.gradient), own(threshold), own(ridge), moving)[0]
            np.put_along_axis(self.coef, places, coef, 1)
            self.gradient = self._loss.at(self._eta(coef))[1] @ self._z.T
            if not self._overlooked(threshold, moving):
                return
            self._screen(threshold, ridge)
        self._reach(threshold, ridge, moving)

    def _overlooked(self, threshold: Floats, moving: Bools) -> bool:
        """Whether a column that is not worked on would leave 0."""
        assert self._places is not None
        beyond = np.abs(self.gradient) > threshold
        np.put_along_axis(beyond, self._places, False, 1)
        return bool(beyond[moving & ~self.failed].any())

    def _screen(self, threshold: Floats, ridge: Floats) -> None:
        """Choose the columns to work on: as many in each line, and those that are not 0 among them."""
        kept = (self.coef != 0) | self._free
        nearness = np.where(kept, np.inf, np.abs(self.gradient) / np.maximum(threshold, 1 / NEVER))
        n_kept, n_near = int(kept.sum(axis=1).max()), int((nearness > _NEAR).sum(axis=1).max())
        size, self._model = min(max(n_near, n_kept + 10), n_kept + max(n_kept // 2, 50), len(self._z)), None
        if size > 1.5 * self._z.shape[1] and ridge.any(axis=1).all():
            self._places, self._columns, self._dual = None, Columns(self._z[None]), Dual(self._z, self._ridge)
            return
        self._places, self._dual = np.sort(np.argpartition(-nearness, size - 1, axis=1)[:, :size], axis=1), None
        self._columns = Columns(self._z[self._places])

    def _iterate(
        self, coef: Floats, gradient: Floats, threshold: Floats, ridge: Floats, moving: Bools
    ) -> tuple[Floats, Floats]:
        """The optimum among the columns that are worked on, and the gradient there."""

        def objective(loglik: Floats, at: Floats) -> Floats:
            return loglik - row_dots(threshold, np.abs(at)) - row_dots(ridge, at * at) / 2

        model, moving = self._model or self._renew(coef), moving & ~self.failed
        value, last = objective(self.loglik, coef), np.zeros(len(coef))
        for count in range(1, _MAX_STEPS + 1):
            # A line that rests is given the gradient at which it is at its optimum.
            slope = np.where(moving[:, None], gradient, threshold * np.sign(coef) + ridge * coef)
            step = (model.minimum(coef, slope, threshold, ridge) - coef) * moving[:, None]
            size = np.sqrt(row_dots(step, step)) / self._unit
            # Steps shrink by a steady ratio, so what is left after this one is about that ratio times its size.
            unsettled = ~(size * size <= _TOLERANCE * np.maximum(last, size))
            if not unsettled.any():
                self.loglik = self.loglik + row_dots(gradient, step)
                return coef + step, gradient - model.change(step)
            slow = count > 2 and bool((unsettled & (size > last / 3)).any())
            for _ in range(_MAX_HALVINGS):
                loglik, gradient = self._evaluate(new := coef + step)
                reached = objective(loglik, new)
                if not (worse := ~(reached >= value - 1e-11 * (np.abs(value) + self._unit**2))).any():
                    break
                step[worse], slow = np.nan_to_num(step[worse], posinf=0, neginf=0) / 2, True
            coef, value, last, self.loglik = new, reached, size, loglik
            self._wasted += count >= _USUAL_STEPS
            if slow or (count == 1 and self._wasted > 2 + min(coef.shape[1], 100) // 5):
                model = self._renew(coef)
        self.failed |= unsettled
        return coef, gradient

    def _renew(self, coef: Floats) -> Tableau | Dual:
        eta, self._wasted = self._eta(coef), 0
        if self._dual is not None:
            self._dual.renew(self._loss.information(Columns(np.eye(eta.shape[1])[None]), eta))
        free = self._free if self._places is None else np.take_along_axis(self._free, self._places, 1)
        self._model = self._dual or Tableau(self._loss.information(self._columns, eta), coef, free)
        return self._model

    def _eta(self, coef: Floats) -> Floats:
        eta = self._columns.combine(coef)
        return eta if self._offset is None else eta + self._offset

    def _evaluate(self, coef: Floats) -> tuple[Floats, Floats]:
        loglik, score = self._loss.at(self._eta(coef))
        return loglik, self._columns.project(score)
