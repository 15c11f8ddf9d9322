"""Follow-up cut into episodes, so that an effect or a predictor can change from one to the next."""

from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_rows
from pyimpl.core.errors import InputError, listing, plural
from pyimpl.core.surv import CENSORED, Surv
from pyimpl.formula.design import check_data
from pyimpl.formula.expressions import Expression
from pyimpl.formula.outcome import named_outcome

_USUAL_NAMES = {"start": "tstart", "stop": "tstop", "event": "event"}


def split_follow_up(
    outcome: str,
    data: pd.DataFrame,
    times: Any,
    *,
    start: str | None = None,
    stop: str | None = None,
    event: str | None = None,
    episode: str | None = None,
    patient: str | None = None,
) -> pd.DataFrame:
    """Cut each row at the `times` that fall inside its follow-up, as `survSplit(outcome ~ ., data, cut = times)`.

    Every piece but a row's last is censored. As in R, a column that the `Surv` names gets the pieces' values, and any
    other part is added as "tstart", "tstop" or "event". A row that lacks a time stays whole.

    Parameters:
        outcome: Text such as "Surv(time, status == 2)" or "Surv(start, stop, event)".
        data: The patients.
        times: Where to cut.
        start: Another name for the column of entry times.
        stop: Another name for that of exit times.
        event: Another name for that of the status, which is 0, 1, or 2 for a competing event.
        episode: The name of a new column that numbers the periods between the `times`, from 1.
        patient: The name of a new column with the label that each piece's row has in `data`.

    Returns:
        The pieces in the order of the rows, with all other columns repeated.

    Examples:
        >>> rows = pd.DataFrame({"time": [3, 8], "died": [1, 1]})
        >>> split_follow_up("Surv(time, died)", rows, [5], episode="period").to_dict("list")
        {'time': [3.0, 5.0, 8.0], 'died': [1, 0, 1], 'tstart': [0.0, 0.0, 5.0], 'period': [1, 1, 2]}
    """
    check_data(data)
    surv, cuts = named_outcome(outcome, data), as_numbers(times, "times")
    if not isinstance(surv, Surv):
        raise InputError(f"outcome must be a Surv(time, event), not {outcome!r}.", "outcome")
    if cuts.min() < 0:
        raise InputError("times cannot be negative. Follow-up starts at 0.", "times")
    given = {"start": start, "stop": stop, "event": event, "episode": episode, "patient": patient}
    names = _names(Expression(outcome), data, {part: name for part, name in given.items() if name is not None})
    entry = np.zeros(len(surv)) if surv.raw_entry is None else surv.raw_entry
    # A cut that is a rounding error away from a row's end must leave no sliver.
    every = np.concatenate([entry, surv.raw_time, cuts])
    entry, time, cuts = np.split(Surv(every, np.zeros(len(every))).time, [len(surv), 2 * len(surv)])
    if empty := int((entry >= time).sum()):
        raise InputError(f"Follow-up ends at 0 in {plural(empty, 'row')}, which cannot start before that. Drop them.")

    cuts = np.unique(cuts)
    first = cuts.searchsorted(np.nan_to_num(entry), side="right")
    sizes = np.where(np.isnan(entry + time), 1, cuts.searchsorted(time) - first + 1)
    check_rows(int(sizes.sum()), "The split table")
    row = np.repeat(np.arange(len(surv)), sizes)
    position = np.arange(len(row)) - (np.cumsum(sizes) - sizes)[row]
    period, is_last, edges = first[row] + position, position == sizes[row] - 1, np.pad(cuts, 1)
    status = np.where(is_last, surv.status[row], CENSORED)
    pieces = {
        "start": np.where(position == 0, entry[row], edges[period]),
        "stop": np.where(is_last, time[row], edges[period + 1]),
        "event": status if np.isnan(status).any() else status.astype(int),
        "episode": period + 1,
        "patient": data.index.to_flat_index().take(row),
    }
    return data.take(row).reset_index(drop=True).assign(**{name: pieces[part] for part, name in names.items()})


def _names(outcome: Expression, data: pd.DataFrame, given: dict[str, str]) -> dict[str, str]:
    """The column of each part. It may replace one that the outcome reads, and no other."""
    call = outcome.root
    named = {name: call.options[name] for name in ("time", "time2", "event") if name in call.options}
    unnamed = iter(call.arguments)
    nodes = [node for name in ("time", "time2", "event") if (node := named.get(name) or next(unnamed, None))]
    parts = ["start", "stop", "event"] if len(nodes) == 3 else ["stop", "event"]
    plain = {part: node.tokens[0].value for part, node in zip(parts, nodes, strict=False) if node.function is None}
    if "cause" in call.options:
        # The codes change, so that the old name would mislead.
        plain.pop("event", None)
    names = _USUAL_NAMES | plain | given
    for part, name in names.items():
        if not isinstance(name, str):
            raise InputError(f"{part} must be the name of a column, not {name!r}.", part)
        if list(names.values()).count(name) > 1:
            raise InputError(f"The new columns need different names, not {listing(names.values())}.", part)
        if name in data.columns and (name not in outcome.columns or part not in _USUAL_NAMES):
            raise InputError(f"The data already have a column {name!r}. Give another name as {part}=.", part)
    return names
