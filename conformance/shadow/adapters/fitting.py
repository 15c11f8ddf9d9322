"""What the adapters of all regressions share.

A fit's adapter has `facts="fitting_facts(value)"`, makes a `Fitting.of` its rows, writes its code with `code`, and
gives `notes=fitting.notes`. A later call asks `earlier_fit` for it, whichever call made that fit.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat
from conformance.shadow.call import Call
from conformance.shadow.recording import Argument
from conformance.shadow.rows import Rows
from conformance.shadow.source import VALUE, Code, invoke
from conformance.shadow.steps import Step
from pyimpl import OrdinalFit, PooledFit
from pyimpl.core.errors import InfiniteEstimateError
from pyimpl.core.types import Bools, Floats
from pyimpl.formula.expressions import Expression, quote
from pyimpl.formula.transforms import TRANSFORMS

_LEARNS = re.compile(rf"(?<![\w.])(?:{'|'.join(TRANSFORMS)})\(")
_FACTOR = re.compile(r"\bfactor\(")
_BY_TERM = re.compile(r"::(?:add1|[aA]nova|drop1|fastbw|step|summary\.aov)|car::vif")
# These read only what fit.mult.impute has pooled.
_OF_ESTIMATES = {
    *(f"rms::{name}" for name in ("anova.rms", "contrast.rms", "fastbw", "nomogram", "Predict", "summary.rms", "vif")),
    *(f"rms::predict.{kind}" for kind in ("cph", "lrm", "psm")),
}
LAST_IMPUTATION = (
    "After fit.mult.impute, R takes the rows, the likelihood and any baseline from the last imputation alone, and a "
    "scale as a plain mean. Python's pooled fit uses all imputations, and its validation imputes anew."
)


@dataclass(frozen=True)
class Fitting:
    """A regression. `kind` is the R function that fits it, such as "glm" or "coxph", even if `step` gave this one.

    `text` is its formula, with any `offset` argument as a term, and `table` is code for the data to fit. `coding` turns
    our estimated coefficients into those of R's contrasts, if they are not treatment contrasts. It is `padded` if R's
    results by row have a place for each incomplete row, and has `idle` rows if some weights are 0.
    """

    kind: str
    rows: Rows
    text: str
    table: Code
    coding: Floats | None
    padded: bool
    idle: bool

    @classmethod
    def of(cls, rows: Rows, kind: str) -> Self:
        """`rows` has "weights" and "offset" among its extras, if the function takes them."""
        call = rows.call
        call.ignore("contrasts")
        text = f"{rows.text} + offset({quote(rows.extras['offset'])})" if "offset" in rows.extras else rows.text
        idle = "weights" in rows.extras and bool((rows.columns[rows.extras["weights"]] == 0).any())
        return cls(kind, rows, text, _table(rows, idle), coding_of(call), any(call.facts["padded"]), idle)

    @property
    def notes(self) -> dict[str, Any]:
        return {"fit": self}

    def code(self, function: str, **options: object) -> Code:
        """The call of one of our fitters, with any weights. It keeps an infinite estimate, as R does."""
        arguments = self.rows.formula(self.text), self.table
        options = {"weights": self.rows.name("weights")} | options
        return kept_if_infinite(self.rows.call, function, *arguments, **options)

    def estimates(
        self, call: Call, coef: str = f"{VALUE}.coef", covariance: str = f"{VALUE}.covariance"
    ) -> dict[str, str]:
        """Expressions for coef, covariance, se, z and p_value in R's contrasts, from those for two of ours."""
        se = f"{VALUE}.se" if covariance == f"{VALUE}.covariance" else f"np.sqrt(np.diag({covariance}))"
        if self.coding is not None:
            coding = call.prepared(self.coding, "contrasts")
            if np.isnan(self.coding).any():
                coef, covariance = f"{coef}.dropna()", f'{covariance}.dropna(how="all").dropna(axis=1)'
            coef, covariance = f"({coding} @ {coef})", f"{coding} @ {covariance} @ {coding}.T"
            se = f"np.sqrt(np.diag({covariance}))"
        z = f"{coef} / {se}"
        return {"coef": coef, "covariance": covariance, "se": se, "z": z, "p_value": f"2 * stats.norm.sf(abs({z}))"}

    def by_row(self, code: str) -> Code:
        """A Series or a table for the rows of the fit, with the places that R keeps for the others."""
        if self.idle:
            raise NotUnderstood("R has a value for each row whose weight is 0, and Python's fit has no such rows.")
        if not self.padded:
            return Code(code)
        if self.rows.subset and self.rows.call.argument("subset").series.isna().any():
            raise NotUnderstood("The fit's `subset` has missing values, for which R keeps places too.")
        return Code(f"{code}.reindex({self.rows.table}.index)")

    def new_rows(self, call: Call, name: str = "newdata") -> Code:
        """The table to predict for. If the fit has an `offset` argument, `facts` has `offset = fitting_offset(...)`."""
        table = call.table(name, self.rows.columns)
        column = self.rows.extras.get("offset")
        if column is None or column in call.argument(name).columns:
            return table
        if len(offset := call.facts.get("offset") or ()) != call.argument(name).about["rows"][0]:
            raise NotUnderstood("The fit's `offset` has no value for each new row.")
        return Code(f"{table}.assign(**{{{self.rows.name('offset')}: {call.prepared(np.array(offset), 'offset')}}})")


def earlier_fit(call: Call, name: str | Argument, *kinds: str) -> tuple[Step, Fitting]:
    """The regression that an argument holds, which must be of one of these `kinds`, if any are given.

    A result with fits among its `parts` notes them as "fits": the code that follows its own name, and the Fitting.
    """
    step = call.earlier(name)
    if inner := step.notes.get("fits", {}).get("".join(call.argument(name).about.get("part", ()))):
        code = Code(step.variable + inner[0])
        step = replace(step, variable=code, value=call.attempt(code), repeat=Repeat(code, {}, notes=inner[1].notes))
    fitting = step.notes.get("fit")
    if not isinstance(fitting, Fitting) or (kinds and fitting.kind not in kinds):
        raise NotUnderstood(f"It is not understood for this result of {step.function}.")
    if "split" in fitting.rows.argument.about and (_BY_TERM.search(call.function) or call.flag("bw")):
        raise NotUnderstood("A term of its fit is a matrix, which Python takes for several terms.")
    if isinstance(step.value, PooledFit) and call.function not in _OF_ESTIMATES:
        raise NotUnderstood(LAST_IMPUTATION)
    if isinstance(step.value, PooledFit) and isinstance(step.value.fits[0], OrdinalFit):
        raise NotUnderstood("It is not understood for an ordinal fit to imputed data.")
    return step, fitting


def kept_if_infinite(call: Call, function: str, *arguments: object, **options: object) -> Code:
    """The call of a fitter, which keeps an infinite estimate as R does."""
    try:
        call.attempt(code := invoke(function, *arguments, **options))
    except InfiniteEstimateError:
        return invoke(function, *arguments, **options, separation="keep")
    return code


def check_coding(fitting: Fitting) -> None:
    if fitting.coding is not None:
        raise NotUnderstood("It is understood for treatment contrasts alone.")


def coding_of(call: Call) -> Floats | None:
    """What `fitting_facts` found."""
    if (coding := call.facts["coding"]) is None:
        return None
    if np.ndim(coding) != 2:
        raise NotUnderstood("Its contrasts give other coefficients than can be had from treatment contrasts.")
    return np.array(coding, dtype=float)


def _table(rows: Rows, idle: bool) -> Code:
    """R places knots and finds levels in all rows, and only then leaves some out. So those lose their outcome here."""
    learns = _LEARNS.search(rows.text) or (rows.outcome.startswith("Surv(") and _FACTOR.search(rows.terms))
    if not idle and not (learns and rows.subset):
        return rows.table
    chosen = _chosen(rows)
    masks = [rows.call.prepared(chosen, "subset")] if rows.subset else []
    if idle:
        _check_levels(rows.columns, chosen, chosen & (rows.columns[rows.extras["weights"]] != 0).to_numpy())
        masks.append(Code(f"({rows.whole}[{rows.name('weights')}] != 0)"))
    if not learns:
        return Code(f"{rows.whole}[{' & '.join(masks)}]")
    name = Expression(rows.outcome).columns[0]
    if "%in%" in rows.outcome or _LEARNS.search(rows.outcome):
        raise NotUnderstood("Its outcome is not understood together with a `subset`, or with weights of 0.")
    label = rows.call.constant(name, "column")
    column = f"{rows.whole}[{label}]" + ('.astype("boolean")' if rows.columns[name].dtype == bool else "")
    return Code(f"{rows.whole}.assign(**{{{label}: {column}.where({' & '.join(masks)})}})")


def _chosen(rows: Rows) -> Bools:
    n = len(next(iter(rows.columns.values())))
    if not rows.subset:
        return np.ones(n, dtype=bool)
    given = np.arange(n)[rows.call.attempt(rows.subset)]
    if (np.diff(given) <= 0).any():
        raise NotUnderstood(
            "Its `subset` repeats or reorders rows, beside a term that learns from all, or weights of 0."
        )
    return np.isin(np.arange(n), given)


def _check_levels(columns: Mapping[str, pd.Series[Any]], chosen: Bools, weighted: Bools) -> None:
    factors = (column for column in columns.values() if isinstance(column.dtype, pd.CategoricalDtype))
    if any(column[chosen].nunique() != column[weighted].nunique() for column in factors):
        raise NotUnderstood("All rows of some level have a weight of 0.")
