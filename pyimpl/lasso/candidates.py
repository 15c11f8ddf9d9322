"""The checks of the columns that a penalty chooses among, and the weight that it gives each."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import qr

from pyimpl.core.columns import is_number
from pyimpl.core.errors import InputError, listing, plural, suggestion, warn
from pyimpl.core.resampling import ones
from pyimpl.core.types import Floats
from pyimpl.formula.frame import ModelFrame
from pyimpl.kernels.separation import check_estimates
from pyimpl.lasso.paths import Net

_IDENTIFIER = re.compile(r"(?:.*[_. ])?(?i:id|pid|eid|patid|ptid|subjid|usubjid|mrn|seqn|(?:patient|subject|sample)id)")
# In fewer rows, values that all differ are no sign of an identifier.
_ENOUGH_ROWS = 30
# More columns than this are searched only for copies.
_MAX_DECOMPOSED = 500


def penalty_factors(given: Any, frame: ModelFrame, first: int) -> Floats:
    """One for each column after the `first`: in order, or by the name of a column or of its term, and otherwise 1."""
    columns = frame.design.columns[first:]
    if isinstance(given, Mapping | pd.Series):
        named, known = dict(given.items()), {key for c in columns for key in (c.name, c.term, c.term.strip("`"))}
        for name in named.keys() - known:
            raise InputError(
                f"penalty_factor names {name!r}, which is no term. {suggestion(str(name), known)}", "penalty_factor"
            )
        given = [named.get(c.name, named.get(c.term, named.get(c.term.strip("`"), 1))) for c in columns]
    factors = [1.0] * len(columns) if given is None else np.asarray(given, dtype=object).ravel().tolist()
    if len(factors) != len(columns):
        raise InputError(
            f"penalty_factor has {plural(len(factors), 'value')}, for {plural(len(columns), 'column')}. Give one for "
            "each, or a dict by term.",
            "penalty_factor",
        )
    if wrong := [factor for factor in factors if not (factor == np.inf or (is_number(factor) and factor >= 0))]:
        raise InputError(f"penalty_factor must be numbers from 0 up, not {listing(wrong)}.", "penalty_factor")
    return np.array(factors, dtype=float)


def identifiers(frame: ModelFrame, vouched: Collection[object]) -> list[str]:
    """Text with a level for most rows, and whole numbers that count the rows or are named as identifiers are."""
    design, n, found = frame.design, len(frame.x), list[str]()
    if n < _ENOUGH_ROWS:
        return found
    in_terms = set(design.in_terms)
    found += [
        label for label in design.variables if label in in_terms and 2 * len(design.variables[label].levels or ()) > n
    ]
    steps = frame.x[1:3] - frame.x[:2]
    for column, values, rises in zip(design.columns, frame.x.T, steps.min(axis=0) > 0, strict=True):
        name = column.name.strip("`")
        is_named = _IDENTIFIER.fullmatch(name) is not None
        if (rises or is_named) and column.parts == ((column.term, 0),) and "(" not in name and not (values % 1).any():
            counts_rows = bool((np.diff(values) > 0).all()) and np.median(np.diff(values)) == 1
            found += [column.term] if counts_rows or (is_named and 10 * len(np.unique(values)) > max(n, 200)) else []
    return [label for label in found if label not in vouched and label.strip("`") not in vouched]


def redundant(frame: ModelFrame, factors: Floats, *, standardize: bool, lasso: bool, drop: bool) -> dict[int, str]:
    """The columns that are left out, by their place among the factors, and why. Each kind gives a warning.

    Only a lasso lacks a unique optimum among collinear columns. Leaving out a copy of another changes no prediction.
    """
    first = frame.x.shape[1] - len(factors)
    x, names, candidates = frame.x[:, first:], frame.design.names[first:], np.isfinite(factors)
    constant = np.ptp(x, axis=0) <= 1e-13 * np.abs(x[0])
    dropped = dict.fromkeys(np.flatnonzero(constant & candidates).tolist(), "constant")
    if dropped:
        warn(f"Dropped {listing([names[k] for k in dropped])}: the same in every row.")
    places = np.flatnonzero(candidates & ~constant)
    if not lasso or not len(places):
        return dropped
    z = x.T[places]
    z -= z.mean(axis=1, keepdims=True)
    scale = np.sqrt(np.einsum("ij,ij->i", z, z))
    z /= scale[:, None]
    copies = _copies(z, factors[places] / (1 if standardize else scale))
    if copies:
        pairs = f"{listing(names[places[k]] for k in copies)} (as {listing(names[places[k]] for k in copies.values())})"
        if drop:
            warn(f"Dropped {pairs}: a lasso cannot tell a column from its copy, in whatever unit.")
            dropped |= {int(places[k]): f"a copy of {names[places[other]]}" for k, other in copies.items()}
        else:
            warn(f"A lasso cannot tell a column from its copy, so their shares of the effect mean nothing: {pairs}.")
    distinct = np.delete(np.arange(len(places)), list(copies))
    if len(distinct) < min(len(x) - 1, _MAX_DECOMPOSED):
        own = np.abs(np.diag(qr(z[distinct].T, mode="raw", check_finite=False)[1]))
        if collinear := [names[k] for k in places[distinct[own < 1e-9]]]:
            warn(
                f"{listing(collinear)} can be computed from the columns before it. All are kept, and the predictions "
                "are unique, but other coefficients may give the same ones."
            )
    return dropped


def check_unpenalised(net: Net, option: str) -> None:
    """The columns that have no penalty must have a fit of their own. At a lambda of 0, that is all of them."""
    family, frame, first = net.family, net.frame, int(net.family.has_intercept)
    free = net.candidates & ((net.factors == 0) | (net.lambdas is not None and net.lambdas[-1] == 0))
    if not free.any():
        return
    if free.sum() + first >= len(frame.x):
        raise InputError(
            f"{free.sum():,} columns have no penalty, which is too many for {len(frame.x):,} rows.", option
        )
    used = np.append(np.ones(first, dtype=bool), free)
    x, names = frame.x[:, used], np.array(frame.design.names, dtype=object)[used]
    solution = family.solve(x, ones(len(x)), offset=frame.offset)
    if solution.aliased.any():
        raise InputError(
            f"{listing(names[solution.aliased[0]])} has no penalty, and can be computed from other columns that have "
            "none. Leave it out.",
            option,
        )
    check_estimates(family, solution, x, names.tolist())


def _copies(z: Floats, cost: Floats) -> dict[int, int]:
    """Of columns (p, n) of length 1 that are equal but for their sign, all but the first of those that cost least."""
    mark = np.abs(z @ np.sin(np.arange(1.0, z.shape[1] + 1) ** 2))
    order, copies = np.argsort(mark, kind="stable"), dict[int, int]()
    alike = np.split(order, np.flatnonzero(np.diff(mark[order]) > 1e-10) + 1)
    for group in (
        sorted(group.tolist(), key=lambda k: (float(f"{cost[k]:.9g}"), k)) for group in alike if len(group) > 1
    ):
        for k in group[1:]:
            if min(np.abs(z[k] - z[group[0]]).max(), np.abs(z[k] + z[group[0]]).max()) < 1e-11:
                copies[k] = group[0]
    return dict(sorted(copies.items()))
