"""What the adapters of rms share. A fit's `kind` is "lrm", "cph" or "psm"."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from conformance.shadow.adapter import NotUnderstood
from conformance.shadow.adapters.fitting import Fitting, earlier_fit
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, literal
from conformance.shadow.steps import Step
from conformance.tolerance import Tolerance
from pyimpl import Fit, OrdinalFit

KINDS = ("lrm", "cph", "psm")
COMPLEMENT = Tolerance(
    "one less a probability", 1e-8, 1e-15, "rms takes a p-value as 1 - pchisq, which has no digits below 1e-16."
)
SEPARATED = Tolerance(
    "separated",
    1e-5,
    1e-9,
    "An estimate is infinite, so each step solves a nearly singular system, which magnifies the order of rounding.",
)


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


def under_separation(fit: Fit) -> dict[str, Tolerance]:
    return {"*": SEPARATED} if fit.infinite else {}


def without_offset(step: Step) -> None:
    if step.value.frame.design.offsets:
        raise NotUnderstood("The fit has an offset, which rms leaves out here, and Python does not.")


def unscored(step: Step) -> None:
    if step.notes.get("scored"):
        raise NotUnderstood("The fit has an ordered factor, which rms codes as a line and the departures from it.")


def level_of(call: Call, fit: Any, usual: int | None = None) -> Code | None:
    """For an ordinal fit, the level of the intercept `kint`, which is by default the `usual` one."""
    kint = call.peek("kint", usual)
    if not isinstance(fit, OrdinalFit) or kint is None:
        return None
    return call.constant(fit.levels[int(kint)], "level")


def with_levels_in_use(rows: Rows) -> Code:
    """The table to fit. rms chooses its `subset` before it places knots, and has no coefficient for an empty level."""
    table = rows.call.attempt(rows.table)
    factors = (name for name, column in rows.columns.items() if isinstance(column.dtype, pd.CategoricalDtype))
    names = [rows.call.constant(name, "column") for name in factors if not table[name].value_counts().all()]
    changes = {name: Code(f"lambda rows: rows[{name}].cat.remove_unused_categories()") for name in names}
    return Code(f"{rows.table}.assign(**{literal(changes)})") if names else rows.table
