"""What the converters share. Each model is tried against its source, and refused unless the risks agree."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import distinct_values
from pyimpl.core.errors import InputError, listing, warn
from pyimpl.core.inputs import as_binary
from pyimpl.core.types import Floats
from pyimpl.models.baselines import TabulatedBaseline
from pyimpl.models.model import LogisticModel

_AGREEMENT = 1e-10


def kind_of(item: object) -> str:
    """By name, so that no library is imported for the sake of another's fit."""
    return type(item).__name__


def of_event(model: LogisticModel, classes: list[Any], positive: Hashable | None) -> LogisticModel:
    """From a model of the second of two classes, the model of the event."""
    if all(isinstance(label, str) for label in classes) and positive is not None:
        # A formula keeps its levels as text only.
        positive = str(positive)
    if as_binary(pd.Series(classes), "The fit's outcome", positive)[1]:
        return model
    if model.link == "cloglog":
        raise InputError(
            f"The fit is a model of {classes[1]!r}, and its link is not symmetric, so it gives no such model of "
            f"{classes[0]!r}. Fit it again to an outcome that is 1 for the event, and otherwise 0."
        )
    return LogisticModel(replace(model.predictor, coef=0 - model.predictor.coef), link=model.link)


def check_status(status: pd.Series[Any], reading: str) -> None:
    codes = sorted(distinct_values(status))
    if codes == [1, 2]:
        raise InputError(
            f"The status has the codes 1 and 2, which R reads as censored and event, but {reading}. Recode it as 0 and "
            "1, and fit again."
        )
    if not set(codes) <= {0, 1}:
        warn(f"The status has the codes {listing(codes)}, and {reading}. Check that this is the event that you mean.")


def trial_horizons(baseline: TabulatedBaseline) -> Floats:
    times = baseline.time[baseline.hazard > 0]
    if not times.size:
        raise InputError("The fit's baseline hazard is 0 throughout. Fit it to data with more events.")
    return np.linspace(times[0], times[-1], 6)[1:]


def check_risks_agree(ours: pd.Series[float], theirs: Any, library: str) -> None:
    gaps = np.abs(ours.to_numpy() - np.asarray(theirs, dtype=float))
    if not (gaps.size and (gaps <= _AGREEMENT).all()):
        raise InputError(
            f"The converted model would not predict what {library} does (risks differ by up to "
            f"{gaps.max(initial=0):.2g}). Compute its transformed terms as columns, and fit it again on those."
        )
