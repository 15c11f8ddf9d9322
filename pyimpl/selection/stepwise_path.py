"""Stepwise selection by an information criterion."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_choice, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.resampling import ones
from pyimpl.core.results import Part, RowResult
from pyimpl.core.types import Bools, Floats
from pyimpl.kernels.newton import Solutions
from pyimpl.regression.fit import Fit
from pyimpl.regression.glm_fit import GlmFit
from pyimpl.selection.moves import Path
from pyimpl.selection.terms import Selection, Terms, check_coding, check_selectable, widened, widened_frame

Direction = Literal["backward", "forward", "both"]
_Selected = TypeVar("_Selected", Fit, GlmFit)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stepwise(RowResult, Generic[_Selected]):
    """The result of `stepwise`.

    Attributes:
        fit: The selected model. It remembers the selection, which `validate` and `calibrate` repeat.
        terms: Its terms.
        table: A row for the start and for each step: the `change`, its `df`, its likelihood ratio `statistic`, and the
            `criterion` after it.
        method: The direction and the criterion, in words.
    """

    fit: _Selected
    terms: tuple[str, ...]
    table: pd.DataFrame
    method: str

    def _parts(self) -> Iterable[Part]:
        # Four digits would not tell the steps apart.
        table = self.table.assign(criterion=self.table["criterion"].map("{:.2f}".format))
        yield from (f"{self.method}, in {self._rows()}:", table, self.fit.frame.formula)


@dataclass(frozen=True)
class _Steps(Selection):
    """Without a `start`, it is all the terms."""

    direction: Direction
    k: float | str
    force: tuple[str, ...]
    start: tuple[str, ...] | None

    def __str__(self) -> str:
        by = self.k.upper() if isinstance(self.k, str) else f"a penalty of {self.k:g} for each parameter"
        return f"Stepwise selection ({'both directions' if self.direction == 'both' else self.direction}) by {by}"

    def apply(self, fit: Fit) -> Fit:
        return self.result(fit).fit

    def choose(self, source: Fit, terms: Terms, counts: Floats, allowed: Bools) -> Bools:
        path = self._path(source, terms, counts, allowed)
        for _ in path.moves():
            pass
        return path.kept

    def result(self, fit: Fit) -> Stepwise[Fit]:
        terms, counts = Terms(fit), ones(fit.n)
        path = self._path(fit, terms, counts, np.ones((1, len(terms.names)), dtype=bool))
        names = [name for name, kept in zip(terms.names, path.kept[0], strict=True) if kept]
        changes, fits = ["start"], [path.solution.take(np.array([0]))]
        for move in path.moves():
            name = terms.names[move.term[0]]
            changes.append(f"{'-' if name in names else '+'} {name}")
            names = [other for other in names if other != name] if name in names else [*names, name]
            fits.append(move.solution)
        steps = Solutions.joined(fits)
        rank, deviance = pd.Series((~steps.aliased).sum(axis=1)), -2 * pd.Series(steps.loglik)
        criterion = deviance - 2 * fit.family.constant(counts)[0] + path.price[0] * rank
        table = {"change": changes, "df": rank.diff().abs(), "statistic": deviance.diff().abs(), "criterion": criterion}
        # R lists the terms as they came, but each interaction after all simpler terms.
        names.sort(key=lambda name: len(terms.variables[terms.names.index(name)]))
        return Stepwise(
            fit=self.selected(fit, names),
            terms=tuple(names),
            table=pd.DataFrame(table).rename_axis("step"),
            method=str(self),
            n=fit.n,
            n_omitted=fit.n_omitted,
        )

    def of_glm(self, largest: GlmFit) -> Stepwise[GlmFit]:
        """Each move is fitted. The criterion counts any dispersion at a price of 2, as R's does."""
        terms, price = Terms(largest), 2.0 if self.k == "aic" else np.log(largest.n) if self.k == "bic" else self.k
        first = terms.with_margins(terms.marked(terms.names if self.start is None else self.start + self.force))
        names = [name for name, kept in zip(terms.names, first, strict=True) if kept]

        def criterion(fit: GlmFit) -> float:
            return fit.aic + (float(price) - 2) * fit.rank

        def moved(name: str | None) -> GlmFit:
            chosen = [other for other in names if other != name] if name in names or not name else [*names, name]
            chosen.sort(key=lambda other: len(terms.variables[terms.names.index(other)]))
            return largest.on_frame(largest.frame.with_terms(chosen))

        changes, fits = ["start"], [moved(None)]
        while True:
            kept, now = terms.marked(names), fits[-1]
            leaving = kept & ~terms.marked(self.force) & ~(kept @ terms.margins.T) & (self.direction != "forward")
            entering = ~kept & ~(~kept @ terms.margins) & (self.direction != "backward")
            moves = {f"- {name}": moved(name) for name in names if leaving[terms.names.index(name)]}
            idle = [change for change, fit in moves.items() if fit.rank == now.rank]
            moves |= {f"+ {name}": moved(name) for name, may in zip(terms.names, entering, strict=True) if may}
            gains = {change: criterion(now) - criterion(fit) for change, fit in moves.items() if fit.rank != now.rank}
            if not idle and not max(gains.values(), default=0) > 0:
                break
            changes.append(idle[-1] if idle else max(gains, key=gains.__getitem__))
            fits.append(moves[changes[-1]])
            names = Terms(fits[-1]).names
        steps = pd.DataFrame([(fit.rank, -2 * fit.loglik) for fit in fits], columns=["df", "statistic"]).diff().abs()
        table = pd.DataFrame({"change": changes}).join(steps).assign(criterion=list(map(criterion, fits)))
        rows: dict[str, Any] = {"n": largest.n, "n_omitted": largest.n_omitted}
        return Stepwise(fit=fits[-1], terms=tuple(names), table=table.rename_axis("step"), method=str(self), **rows)

    def _path(self, fit: Fit, terms: Terms, counts: Floats, allowed: Bools) -> Path:
        kept = allowed & (True if self.start is None else terms.with_margins(terms.marked(self.start + self.force)))
        may_drop = ~terms.marked(self.force) & (self.direction != "forward")
        if self.k == "bic":
            # A partial likelihood has a factor for each event, and no other.
            partial = fit.family.survival and not fit.family.has_intercept
            price = np.log(np.maximum(counts @ fit.family.events() if partial else counts.sum(axis=1), 1))
        else:
            price = np.full(len(counts), 2.0 if self.k == "aic" else float(self.k))
        return Path(fit, terms, counts, kept, may_drop, allowed & (self.direction != "backward"), price)


def stepwise(
    fit: _Selected,
    direction: Direction | None = None,
    *,
    k: float | Literal["aic", "bic"] = "aic",
    force: str | Sequence[str] = (),
    scope: str | None = None,
    data: pd.DataFrame | None = None,
) -> Stepwise[_Selected]:
    """Drop or add one term at a time while that lowers -2 log L + k (parameters), as `step` and `MASS::stepAIC`.

    No term leaves before its interactions, and none enters before its parts. Strata and offsets always stay. All
    models are fitted to the rows of `fit`.

    Parameters:
        fit: The model to start from. Without a `scope` it is the largest one, and "forward" starts from `force`.
        direction: "backward", "forward" or "both". As in R, the default is "both" if there is a scope, and otherwise
            "backward".
        k: The price of a parameter. "aic" is 2. "bic" is the log of the number of rows; for a Cox fit, of events.
        force: The terms that always stay: the lower scope of R.
        scope: Further terms that may enter, such as "age * sex" or ".^2": the upper scope of R.
        data: With a scope, the table that the fit was made from.

    Returns:
        The path, and the selected fit. Its p-values and limits take no account of the selection.

    Examples:
        >>> from pyimpl import cox, load_dataset
        >>> fit = cox("Surv(time, status == 2) ~ age + sex + log(bili) + albumin", load_dataset("pbc"))
        >>> stepwise(fit).terms
        ('age', 'log(bili)', 'albumin')
    """
    check_choice(direction, (None, "backward", "forward", "both"), "direction")
    if not (k in ("aic", "bic") if isinstance(k, str) else is_number(k) and 0 <= k < np.inf):
        raise InputError(f'k must be "aic", "bic" or a number from 0 up, not {k!r}.', "k")
    if isinstance(fit, GlmFit):
        if not np.isfinite(fit.aic):
            raise InputError("This fit has no AIC. Test its terms with drop_terms.", "fit")
        # Only the columns of this one are read.
        largest = replace(fit, frame=widened_frame(fit, scope, data))
    elif check_selectable(fit, "stepwise").robust and (fit.family.weights is not None or "cluster" in fit.frame.groups):
        raise InputError("With clusters or sampling weights, the likelihood gives no AIC. Use fastbw.", "fit")
    else:
        largest = widened(fit, scope, data)
    check_coding(largest, terms := Terms(largest))
    start = terms.named(Terms(fit).names, "scope") if scope is not None else () if direction == "forward" else None
    direction = direction or ("backward" if scope is None else "both")
    steps = _Steps(direction, k, terms.named(force, "force"), start)
    return steps.of_glm(largest) if isinstance(largest, GlmFit) else steps.result(largest)
