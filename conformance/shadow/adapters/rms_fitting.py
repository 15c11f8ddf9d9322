"""What the adapters of rms share. A fit's `kind` is "lrm", "cph", "psm", "orm" or "ols"."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from conformance.shadow.adapter import NotUnderstood
from conformance.shadow.adapters.fitting import LAST_IMPUTATION, Fitting, earlier_fit
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke, literal
from conformance.shadow.steps import Step
from conformance.tolerance import Tolerance
from pyimpl import OrdinalFit, PooledFit
from pyimpl.formula.expressions import Expression, quote
from pyimpl.formula.functions import level_label

# Those that are validated and drawn as nomograms, and all.
KINDS = ("lrm", "cph", "psm")
ALL_KINDS = (*KINDS, "orm", "ols")
COMPLEMENT = Tolerance(
    "one less a probability", 1e-8, 1e-15, "rms takes a p-value as 1 - pchisq, which has no digits below 1e-16."
)
_BLANKS = ("", " ")


@dataclass(frozen=True)
class Recipe:
    """Our fitter with its options, for the calls that need the same fit made otherwise."""

    fitting: Fitting
    function: str
    options: Mapping[str, object]

    def code(self, **changes: object) -> Code:
        return self.fitting.code(self.function, **{**self.options, **changes})


def rms_fit(call: Call, name: str, *kinds: str) -> tuple[Step, Fitting]:
    return earlier_fit(call, name, *(kinds or KINDS))


def described_fit(call: Call, name: str, *kinds: str) -> Step:
    """A fit whose effects Python can give, under the same names. `facts` may have rms's `predictors`."""
    step, _ = rms_fit(call, name, *(kinds or ALL_KINDS))
    without_offset(step)
    reads_curves = call.has("time") or (call.facts or {}).get("readings")
    if isinstance(step.value, PooledFit) and step.value.family.survival and reads_curves:
        raise NotUnderstood(LAST_IMPUTATION)
    if step.value.predictor.infinite:
        raise NotUnderstood("An estimate of the fit is infinite. rms goes on with the value at which it stopped.")
    if not set((call.facts or {}).get("predictors", ())) <= set(step.value.ranges.index):
        raise NotUnderstood("The fit has a term that R computed, so Python cannot vary the predictor in it.")
    return step


def is_same(given: Iterable[Any], ours: Iterable[Any]) -> bool:
    """Whether R's values of a predictor are ours, as numbers or as levels."""

    def same(a: Any, b: Any) -> bool:
        if isinstance(a, str) or isinstance(b, str):
            return level_label(a) == level_label(b)
        return a is not None and math.isclose(a, b, rel_tol=1e-13)

    given, ours = list(given), list(ours)
    return len(given) == len(ours) and all(map(same, given, ours))


def by_name(call: Call, values: Mapping[str, list[Any]], *, single: bool = False) -> dict[Code, Code] | None:
    """Lists of values by predictor, if there are any. With `single`, a list of one is that value."""
    return {
        call.constant(name, "column"): call.constant(own[0] if single and len(own) == 1 else own, "values")
        for name, own in values.items()
    } or None


def pooled_centre(step: Step) -> str:
    """What to add to a linear predictor. fit.mult.impute centres a cph's at the mean of the fits' own centres."""
    if not (isinstance(step.value, PooledFit) and step.notes["fit"].kind == "cph"):
        return ""
    fit = step.variable
    return f" + {fit}.center @ {fit}.coef - np.mean([one.center @ one.coef for one in {fit}.fits])"


def without_offset(step: Step) -> None:
    if step.value.frame.design.offsets:
        raise NotUnderstood("The fit has an offset, which rms leaves out here, and Python does not.")


def unscored(step: Step) -> None:
    if step.notes.get("scored"):
        raise NotUnderstood("The fit has an ordered factor, which rms codes as a line and the departures from it.")


def intercept_level(call: Call, step: Step) -> Code | None:
    """For an ordinal fit, the level of the intercept `kint`, if that is given or the fit has its own."""
    fit, kint = step.value, call.peek("kint", step.notes.get("kint"))
    if not isinstance(fit, OrdinalFit) or kint is None:
        return None
    return call.constant(fit.levels[int(kint)], "level")


def at_intercept(step: Step, linear_predictor: str, kint: int) -> Code:
    """That of rms has one of an ordinal fit's intercepts in it, which are minus our thresholds."""
    is_ordinal = isinstance(step.value, OrdinalFit)
    return Code(f"({linear_predictor} - {step.variable}.coef.iloc[{kint - 1}])" if is_ordinal else linear_predictor)


def with_levels_in_use(rows: Rows, *, right: bool = False) -> Code:
    """The table to fit. rms chooses its `subset` before it places knots, and has no coefficient for an empty level.

    Blank text is missing if the table is to be `right`, or in catg and strat. Else it has rms's first level.
    """
    call, changes = rows.call, {}
    texts = {name for name, column in rows.argument.columns.items() if "text" in column.about}
    for name in (name for name, column in rows.columns.items() if isinstance(column.dtype, pd.CategoricalDtype)):
        counts = call.attempt(rows.table)[name].value_counts(sort=False)
        used = counts.index[counts > 0].tolist()
        blanks = [one for one in used if one in _BLANKS and name in texts - set(Expression(rows.outcome).columns)]
        if counts.all() and not blanks:
            continue
        column = f"rows[{(label := call.constant(name, 'column'))}]"
        if blanks:
            missing = right or re.search(rf"\b(?:catg|strat)\({re.escape(quote(name))}\)", rows.terms)
            first = [] if missing else [call.constant(next(one for one in used if one not in blanks), "level")]
            column = invoke(f"{column}.mask", invoke(f"{column}.isin", blanks), *first)
        changes[label] = Code(f"lambda rows: {column}.cat.remove_unused_categories()")
    return Code(f"{rows.table}.assign(**{literal(changes)})") if changes else rows.table
