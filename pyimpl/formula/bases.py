"""The transforms that turn a number into several columns: splines and polynomials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyimpl.core.arrays import quantiles
from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.types import Floats
from pyimpl.formula.functions import numbers
from pyimpl.formula.splines import default_knots, spline_basis
from pyimpl.formula.transform import Transform, constants, flag, observed, shown, whole

_MAX_KNOTS, _MAX_DEGREE = 40, 20
_KNOTS = "knots. Write them in the call, or give them with knots="


class _LinearFirst(Transform):
    """One of rms's, whose first column is x itself."""

    def nonlinear(self) -> tuple[bool, ...]:
        return (False, *[True] * (len(self.names("")) - 1))


@dataclass(frozen=True)
class _Knotted(_LinearFirst):
    knots: tuple[float, ...]

    stored = ("knots",)
    knots_argument = "knots"

    def describe(self, digits: int) -> str:
        return f"has the knots {shown(self.knots, digits)}."

    def arguments(self) -> dict[str, Any]:
        return {"": self.knots}

    def landmarks(self) -> tuple[float, ...]:
        return self.knots


class RestrictedSpline(_Knotted):
    """`rms::rcs`."""

    definition = (
        "With knots t[1..k] and c(t) = max(x - t, 0)^3 / (t[k] - t[1])^2, the term with j primes is",
        "c(t[j]) - (c(t[k-1]) * (t[k] - t[j]) - c(t[k]) * (t[k-1] - t[j])) / (t[k] - t[k-1]).",
    )

    @classmethod
    def learn(cls, x: Any, parms: Any = 5.0, *, knots: Any = None) -> Transform:
        if knots is None:
            if not all(map(is_number, parms if isinstance(parms, list) else [parms])):
                raise InputError("the second argument must be the number of knots, or the knots, as in c(40, 55, 70).")
            if isinstance(parms, list):
                knots = sorted(set(parms))
            else:
                count = whole(parms, "the number of knots", 3, 20)
                knots = default_knots(observed(x, _KNOTS), count, "the column").tolist()
        knots = constants(knots, "the knots")
        if not 3 <= len(knots) <= _MAX_KNOTS or (np.diff(knots) <= 0).any():
            raise InputError(f"the knots must be 3 to {_MAX_KNOTS} increasing numbers, not {listing(knots)}.")
        return cls(knots)

    def basis(self, x: Any) -> Sequence[Any]:
        return list(spline_basis(numbers(x), np.array(self.knots)).T)

    def names(self, column: str) -> tuple[str, ...]:
        return tuple(column + "'" * order for order in range(len(self.knots) - 1))


class LinearSpline(_Knotted):
    """`rms::lsp`."""

    definition = ("In lsp(), the term with j primes is max(x - t[j], 0), where t[j] is knot j.",)

    @classmethod
    def learn(cls, x: Any, parms: Any = None, *, knots: Any = None) -> Transform:
        if knots is None and parms is None:
            raise InputError(f"the term needs its {_KNOTS}.")
        knots = constants(parms if knots is None else knots, "the knots")
        if not 1 <= len(set(knots)) == len(knots) <= _MAX_KNOTS:
            raise InputError(f"the knots must be 1 to {_MAX_KNOTS} different numbers, not {listing(knots)}.")
        return cls(knots)

    def basis(self, x: Any) -> Sequence[Any]:
        return [x := numbers(x), *(np.maximum(x - knot, 0) for knot in self.knots)]

    def names(self, column: str) -> tuple[str, ...]:
        return tuple(column + "'" * order for order in range(len(self.knots) + 1))


@dataclass(frozen=True)
class Powers(_LinearFirst):
    """`rms::pol`."""

    parms: int

    @classmethod
    def learn(cls, x: Any, parms: Any = 2.0) -> Transform:
        return cls(whole(parms, "the degree", 2, _MAX_DEGREE))

    def basis(self, x: Any) -> Sequence[Any]:
        return _powers(numbers(x), self.parms)

    def names(self, column: str) -> tuple[str, ...]:
        return (column, *(f"{column}^{power}" for power in range(2, self.parms + 1)))

    def describe(self, digits: int) -> str:
        return f"has the powers 1 to {self.parms}."


@dataclass(frozen=True)
class Polynomial(Transform):
    """`stats::poly`. `alpha` and `norm2` are R's `coefs`, and are empty if the powers are raw."""

    degree: int
    alpha: tuple[float, ...] = ()
    norm2: tuple[float, ...] = ()

    stored = ("coefs",)

    @classmethod
    def learn(cls, x: Any, degree: Any = 1.0, *, raw: Any = False, coefs: Any = None) -> Transform:
        degree = whole(degree, "the degree", 1, _MAX_DEGREE)
        if flag(raw, "raw"):
            return cls(degree)
        if coefs is None:
            x = observed(x, "coefs = list(alpha = c(...), norm2 = c(...)), or else raw = TRUE")
            coefs = _recurrence(x, degree)
        if not isinstance(coefs, dict) or coefs.keys() != {"alpha", "norm2"}:
            raise InputError("coefs must be a list of alpha and norm2.")
        alpha, norm2 = constants(coefs["alpha"], "alpha"), constants(coefs["norm2"], "norm2")
        if (len(alpha), len(norm2)) != (degree, degree + 2) or min(norm2) <= 0:
            raise InputError(f"coefs needs {degree} values of alpha, and {degree + 2} positive values of norm2.")
        return cls(degree, alpha, norm2)

    @property
    def coefs(self) -> dict[str, tuple[float, ...]] | None:
        return {"alpha": self.alpha, "norm2": self.norm2} if self.alpha else None

    def basis(self, x: Any) -> Sequence[Any]:
        x = numbers(x)
        if not self.alpha:
            return _powers(x, self.degree)
        p: list[Any] = [0.0, 1.0]
        for j, alpha in enumerate(self.alpha):
            p.append((x - alpha) * p[-1] - self.norm2[j + 1] / self.norm2[j] * p[-2])
        return [column / np.sqrt(norm2) for column, norm2 in zip(p[2:], self.norm2[2:], strict=True)]

    def names(self, column: str) -> tuple[str, ...]:
        return _numbered(self.degree)

    def describe(self, digits: int) -> str:
        if not self.alpha:
            return "has the power j of x as its term j."
        return (
            "has p[j] / sqrt(n[j]) as its term j, where p[-1] = 0, p[0] = 1, p[j] = (x - a[j]) * p[j-1] - n[j-1] / "
            f"n[j-2] * p[j-2], a[1..] = {shown(self.alpha, digits)} and n[-1..] = {shown(self.norm2, digits)}."
        )

    def landmarks(self) -> tuple[float, ...]:
        return self.alpha

    def arguments(self) -> dict[str, Any]:
        return {"": self.degree} | ({"coefs": self.coefs} if self.alpha else {"raw": True})


@dataclass(frozen=True)
class _Bounded(Transform):
    """One of the package splines, whose `knots` are the inner ones."""

    knots: tuple[float, ...]
    boundary_knots: tuple[float, ...]
    intercept: bool

    stored = ("knots", "boundary_knots")
    knots_argument = "all_knots"

    def describe(self, digits: int) -> str:
        inner = f"the inner knots {shown(self.knots, digits)}" if self.knots else "no inner knots"
        return (
            f"has the basis of R's package splines, with {inner} and the boundary {shown(self.boundary_knots, digits)}."
        )

    def landmarks(self) -> tuple[float, ...]:
        return self.boundary_knots

    def arguments(self) -> dict[str, Any]:
        return {key.replace("boundary_", "Boundary."): getattr(self, key) for key in self.__dataclass_fields__}


@dataclass(frozen=True)
class BSpline(_Bounded):
    """`splines::bs`. Past a boundary knot, the polynomial of the last interval goes on."""

    degree: int

    @classmethod
    def learn(
        cls,
        x: Any,
        df: Any = None,
        knots: Any = None,
        degree: Any = 3.0,
        intercept: Any = False,
        boundary_knots: Any = None,
        *,
        all_knots: Any = None,
    ) -> Transform:
        intercept, degree = flag(intercept, "intercept"), whole(degree, "the degree", 1, _MAX_DEGREE)
        return cls(*_place_knots(x, df, degree + intercept, knots, boundary_knots, all_knots), intercept, degree)

    def basis(self, x: Any) -> Sequence[Any]:
        x, (low, high) = numbers(x), self.boundary_knots
        if ((x < low) | (x > high)).any():
            warn(
                f"Some values are outside the boundary knots of bs(), {low:g} and {high:g}, where its polynomials can "
                "swing far. ns() and rcs() go on as straight lines."
            )
        return list(self._splines(x).T)

    def names(self, column: str) -> tuple[str, ...]:
        return _numbered(len(self.knots) + self.degree + self.intercept)

    @cached_property
    def _splines(self) -> Any:
        return _b_splines(self.knots, self.boundary_knots, self.degree, self.intercept)


class NaturalSpline(_Bounded):
    """`splines::ns`: the sums of cubic B-splines with no curvature at the boundary, past which they are straight."""

    @classmethod
    def learn(
        cls,
        x: Any,
        df: Any = None,
        knots: Any = None,
        intercept: Any = False,
        boundary_knots: Any = None,
        *,
        all_knots: Any = None,
    ) -> Transform:
        intercept = flag(intercept, "intercept")
        return cls(*_place_knots(x, df, 1 + intercept, knots, boundary_knots, all_knots), intercept)

    def basis(self, x: Any) -> Sequence[Any]:
        x, (low, high) = numbers(x), self.boundary_knots
        inside, slopes = x.clip(low, high), self._splines([low, high], 1)
        return list((self._splines(inside) + (x - inside)[:, None] * slopes[(x > high).astype(np.intp)]).T)

    def names(self, column: str) -> tuple[str, ...]:
        return _numbered(len(self.knots) + 1 + self.intercept)

    @cached_property
    def _splines(self) -> Any:
        splines = _b_splines(self.knots, self.boundary_knots, 3, self.intercept)
        return type(splines)(splines.t, splines.c @ _orthogonal_to(splines(self.boundary_knots, 2).T), 3)


def _numbered(count: int) -> tuple[str, ...]:
    """R adds nothing to the name of a matrix with one column."""
    return tuple(map(str, range(1, count + 1))) if count > 1 else ("",)


def _powers(x: Floats, degree: int) -> list[Floats]:
    powers = [x]
    while len(powers) < degree:
        powers.append(powers[-1] * x)
    return powers


def _recurrence(x: Floats, degree: int) -> dict[str, list[float]]:
    """The three-term recurrence of the monic polynomials that are orthogonal on x, by Stieltjes' procedure."""
    if len(np.unique(x)) <= degree:
        raise InputError(f"a degree of {degree} needs more than {degree} distinct values. Use a lower one.")
    centred, alpha, norm2 = x - x.mean(), [], [1.0, float(len(x))]
    before, last = np.zeros(len(x)), np.ones(len(x))
    for _ in range(degree):
        shift = centred @ last**2 / norm2[-1]
        before, last = last, (centred - shift) * last - norm2[-1] / norm2[-2] * before
        alpha.append(shift + x.mean())
        norm2.append(last @ last)
    return {"alpha": alpha, "norm2": norm2}


def _place_knots(
    x: Any, df: Any, fewest: int, knots: Any, boundary: Any, all_knots: Any
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The inner knots and the boundary. Each inner knot adds one column to the `fewest` that the spline can have."""
    count = 0 if df is None or knots is not None else whole(df, "df", fewest, fewest + _MAX_KNOTS) - fewest
    if all_knots is not None:
        stated = constants(all_knots, "the knots")
        if len(stated) < 2 or (df is not None and knots is None and len(stated) != count + 2):
            raise InputError(f"{count + 2} knots are needed, of which the first and the last are the boundary.")
        knots, boundary = stated[1:-1], (stated[0], stated[-1])
    if boundary is None or (knots is None and count):
        x = observed(x, "knots. Write knots and Boundary.knots in the call, or give them all with knots=")
    ends = (x.min(), x.max()) if boundary is None else sorted(constants(boundary, "Boundary.knots"))
    if len(ends) != 2 or ends[0] == ends[1]:
        raise InputError(f"the boundary knots must be two different numbers, not {listing(ends)}.")
    low, high = map(float, ends)
    if knots is None:
        knots = _even_quantiles(x[(x >= low) & (x <= high)], count, low, high) if count else []
    inner = tuple(sorted(constants(knots, "the knots")))
    if len(inner) > _MAX_KNOTS or not all(low < knot < high for knot in inner):
        raise InputError(f"the knots must be up to {_MAX_KNOTS} numbers between {low:g} and {high:g}, the boundary.")
    return inner, (low, high)


def _even_quantiles(x: Floats, count: int, low: float, high: float) -> list[float]:
    """As in R, one that ties put on the boundary moves an eighth of the way to the next."""
    knots = quantiles(x, np.linspace(0, 1, count + 2)[1:-1])
    for end in (low, high):
        if not len(x) or (knots == end).all():
            raise InputError(
                f"ties leave no room for knots between {low:g} and {high:g}. Use a linear term or a factor."
            )
        others = knots[knots != end]
        knots[knots == end] = end + (others[np.abs(others - end).argmin()] - end) / 8
    return list(knots.tolist())


def _b_splines(knots: tuple[float, ...], boundary: tuple[float, ...], degree: int, intercept: bool) -> Any:
    """A function from x (n,) to the B-splines (n, columns), less the first unless `intercept`."""
    from scipy import interpolate

    padded = np.sort([*knots, *boundary * (degree + 1)])
    return interpolate.BSpline(padded, np.eye(len(padded) - degree - 1)[:, 0 if intercept else 1 :], degree)


def _orthogonal_to(columns: Floats) -> Floats:
    """The rest of Householder's Q. For R's coefficients, a pivot of 0 or -0 must count as positive."""
    q = np.eye(len(columns))
    for step, column in enumerate(columns.T):
        normal = (column @ q)[step:]
        normal[0] += -np.linalg.norm(normal) if normal[0] < 0 else np.linalg.norm(normal)
        q[:, step:] -= 2 * np.outer(q[:, step:] @ normal, normal) / (normal @ normal)
    return q[:, columns.shape[1] :]
