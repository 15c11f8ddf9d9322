"""An outcome that is named in text, outside a formula."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pyimpl.core.errors import InputError, suggestion
from pyimpl.core.surv import Surv
from pyimpl.formula.expressions import Expression
from pyimpl.formula.functions import as_column


def named_outcome(outcome: str, data: pd.DataFrame) -> pd.Series[Any] | Surv:
    """A column, or the left side of a formula. Its rows are labelled by position."""
    if not isinstance(outcome, str):
        raise InputError(
            'outcome must be text: a column\'s name, or an expression such as "Surv(time, status == 2)".', "outcome"
        )
    if (name := outcome.strip("`")) in data.columns:
        return data[name].reset_index(drop=True)
    if not any(symbol in outcome for symbol in "(=<>!&|+-"):
        raise InputError(f"The outcome {outcome!r} is not a column. {suggestion(outcome, data.columns)}", "outcome")
    values = as_column(Expression(outcome).evaluate(data))
    if not isinstance(values, pd.Series | Surv):
        raise InputError(f"outcome={outcome!r} does not give one value per row.", "outcome")
    return values
