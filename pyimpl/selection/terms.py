"""The terms of a fit, and the fit with only some of them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, concerning, listing, suggestion
from pyimpl.core.plans import block_size
from pyimpl.core.resampling import ones
from pyimpl.core.types import Bools, Floats, Ints
from pyimpl.formula.frame import ModelFrame, model_frame
from pyimpl.kernels.newton import Rule, Solutions
from pyimpl.regression.fit import Fit, check_fit
from pyimpl.regression.glm_fit import GlmFit
from pyimpl.regression.recipes import Recipe, Repeated


class Terms:
    """Those of a fit's design.

    Attributes:
        names: As the formula has them.
        columns: Marks the columns of each, (terms, p).
        variables: The labels of what each one multiplies.
        margins: At [i, j], whether term i is a part of the interaction j.
    """

    def __init__(self, fit: Fit | GlmFit) -> None:
        columns, variables = fit.frame.design.columns, fit.frame.design.term_variables
        self.names, self.variables, size = list(variables), list(variables.values()), len(variables)
        self.columns = np.array([[c.term == name for c in columns] for name in self.names], bool).reshape(
            size, len(columns)
        )
        self.margins = np.array([[a < b for b in self.variables] for a in self.variables], bool).reshape(size, size)

    def marked(self, names: Collection[str]) -> Bools:
        return np.array([name in names for name in self.names], dtype=bool)

    def named(self, names: str | Sequence[str], option: str) -> tuple[str, ...]:
        """An option that lists terms. Neither spaces nor the order within an interaction matter."""
        spellings = {_spelling(name): name for name in self.names}
        given = np.atleast_1d(np.asarray(names, dtype=object)).tolist()
        for name in given:
            if _spelling(name) not in spellings:
                hint = suggestion(str(name), self.names)
                raise InputError(f"{option} names {name!r}, which is no term of the fit. {hint}", option)
        return tuple(spellings[_spelling(name)] for name in given)

    def with_margins(self, kept: Bools) -> Bools:
        whole: Bools = kept | (kept @ self.margins.T)
        return whole

    def used(self, kept: Bools) -> Bools:
        """The columns (B, p) of some terms (B, terms), and any intercept."""
        used: Bools = (kept @ self.columns) | ~self.columns.any(axis=0)
        return used

    def kept(self, used: Bools) -> Bools:
        kept: Bools = used @ self.columns.T
        return kept


class Selection(Recipe):
    """A recipe that keeps some terms, and fits them as usual."""

    @abstractmethod
    def choose(self, source: Fit, terms: Terms, counts: Floats, allowed: Bools) -> Bools:
        """The terms (B, terms) that each resample keeps, among those that it is allowed."""

    def repeat(self, source: Fit, counts: Floats, used: Bools) -> Repeated:
        terms = Terms(source)
        used = terms.used(self.choose(source, terms, counts, terms.kept(used)))
        return Repeated(source.refit(counts, used=used, exact_covariance=False), used)

    def selected(self, fit: Fit, names: Sequence[str]) -> Fit:
        """The fit of some terms, in that order."""
        return fit.on_frame(fit.frame.with_terms(names)).made_by(self, fit)


def check_selectable(fit: Fit, method: str, *, penalised: bool = False) -> Fit:
    if len(check_fit(fit).parts) > 1:
        raise InputError(f"{method} takes one linear predictor, and this fit has one for each cause.", "fit")
    fit.check_maximum()
    if fit.penalty is not None and not penalised:
        raise InputError(f"{method} compares likelihoods, so it needs a fit without a penalty.", "fit")
    if any(recipe.penalises for recipe in fit.recipes):
        raise InputError(f"The penalty was chosen for all of these terms. Use {method} first.", "fit")
    return fit


def check_coding(fit: Fit | GlmFit, terms: Terms) -> None:
    """Refuse a design in which a factor's columns in one term depend on whether some other term is there."""
    design = fit.frame.design
    present = [*terms.variables, *({label} for label in design.strata)]
    present += [set()] if fit.n_intercepts or (isinstance(fit, Fit) and not fit.family.has_intercept) else []
    for name, labels in zip(terms.names, terms.variables, strict=True):
        for rest in (labels - {label} for label in labels if design.variables[label].levels is not None):
            if rest not in present and any(rest <= other and not labels <= other for other in terms.variables):
                lacking = f"the term {':'.join(sorted(rest))}" if rest else "an intercept"
                raise InputError(f"Without {lacking}, what {name} means depends on the other terms. Add it.", "fit")


def widened(fit: Fit, scope: str | None, data: pd.DataFrame | None) -> Fit:
    """The fit with all terms of the scope, in the same rows. It need have no finite estimates."""
    if (frame := widened_frame(fit, scope, data)) is fit.frame:
        return fit
    solution = fit.family.solve(frame.x, ones(fit.n), offset=frame.offset)
    return replace(fit, frame=frame, solution=solution, infinite=(), init=None)


def widened_frame(fit: Fit | GlmFit, scope: str | None, data: pd.DataFrame | None) -> ModelFrame:
    if (scope is None) != (data is None):
        raise InputError(
            "A fit does not keep its data, so scope and data go together.", "scope" if data is None else "data"
        )
    if scope is None or data is None:
        return fit.frame
    if not isinstance(scope, str):
        raise InputError(f'scope must be text such as "age + sex", not {scope!r}.', "scope")
    if isinstance(fit, Fit) and fit.recipes:
        raise InputError(
            "The fit's terms were selected already, so it takes no scope. Start from a plain fit.", "scope"
        )
    old, own = fit.frame, Terms(fit).names
    if not isinstance(data, pd.DataFrame) or len(data) != len(old.kept) or not data.index[old.kept].equals(old.index):
        raise InputError("data must be the table that the fit was made from.", "data")
    further = scope.split("~")[-1].strip()
    # As in R's update(), a dot stands for the terms that the fit has.
    further = f"({' + '.join(own) or 1}){further[1:]}" if further[:2].strip(" +*^:") == "." else further
    shape = {"survival": False}
    if isinstance(fit, Fit):
        shape = {"survival": fit.family.survival, "intercept": fit.family.has_intercept}
    with concerning("scope"):
        new = model_frame(f"{old.formula} + {further}", data, weights=None, groups={"cluster": None}, **shape)
    if lost := int((old.kept & ~new.kept).sum()):
        raise InputError(f"{lost:,} of the fit's rows lack a term of the scope. Drop them, and fit again.", "scope")
    new = new.take(old.kept[new.kept])
    if (new.design.strata, new.design.offsets) != (old.design.strata, old.design.offsets):
        raise InputError("Strata and offsets are not selected. Put them in the fit's own formula.", "scope")
    names = new.design.names
    for name, values in zip(old.design.names, old.x.T, strict=True):
        if name not in names or not np.allclose(new.x[:, names.index(name)], values, rtol=1e-10, atol=0):
            raise InputError(f"With these data and this scope, {listing([name])} is not the fit's column.", "data")
    return replace(old, formula=new.formula, design=new.design, x=new.x, sources=new.sources)


def refit_each(fit: Fit, counts: Floats, lines: Ints, used: Bools, start: Floats | None = None) -> Solutions:
    """Many models, in blocks. Each has its line of the counts, its columns and any start."""
    size, found = block_size(fit.n), []
    for block in (slice(first, first + size) for first in range(0, len(lines), size)):
        options: dict[str, Any] = (
            {} if start is None else {"start": start[block], "rule": Rule(), "exact_covariance": False}
        )
        found.append(fit.refit(counts[lines[block]], used=used[block], **options))
    return Solutions.joined(found)


def _spelling(term: object) -> tuple[str, ...]:
    return tuple(sorted(str(term).replace(" ", "").split(":")))
