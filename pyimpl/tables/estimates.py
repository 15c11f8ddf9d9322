"""The numbers of a regression table: each predictor's own fit, and the ratios and tests of any fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.types import Bools, Floats
from pyimpl.explanation.combinations import Differences, with_ratios
from pyimpl.imputation.analysis import pool_fits
from pyimpl.imputation.pooled_fit import PooledFit
from pyimpl.imputation.rubin import Analyses
from pyimpl.regression.estimates import coefficient_table
from pyimpl.regression.fit import Fit
from pyimpl.regression.hypotheses import Hypothesis, wald_tests
from pyimpl.regression.logistic_fit import FirthFit
from pyimpl.tables.entries import Entry, counts_of
from pyimpl.tables.printout import index_in_order

_COLUMNS = ["estimate", "se", "lower", "upper", "p_value"]


def alone(source: Fit, own: Bools) -> Fit:
    """The fit of some columns' terms. They may separate the outcome, where a selection kept the whole fit finite."""
    terms = dict.fromkeys(column.term for column, kept in zip(source.frame.design.columns, own, strict=True) if kept)
    fits = [
        fit.of_frame(
            type(fit.family), fit.frame.with_terms(list(terms)), fit.options, robust=fit.robust, separation="keep"
        )
        for fit in _of_each_data_set(source)
    ]
    return pool_fits(fits) if source.is_pooled else fits[0]


def columns_in(fit: Fit, source: Fit, values: Any) -> Any:
    """Values for the source's columns, along their last axis, as those of a fit that has some of them."""
    places = {name: k for k, name in enumerate(source.frame.design.names)}
    return values[..., [places[name] for name in fit.frame.design.names]]


def ratio_table(models: Sequence[tuple[str, Fit, Sequence[Entry]]], source: Fit, level: float) -> pd.DataFrame:
    """Of each model's entries."""
    rows: dict[tuple[str, ...], Floats] = {}
    for model, fit, entries in models:
        changes = {(model, entry.name, change.label): change.x for entry in entries for change in entry.changes}
        rows |= dict.fromkeys(changes, np.array([0, *[np.nan] * 4]))
        if moved := {key: x for key, x in changes.items() if x is not None}:
            x = columns_in(fit, source, np.array(list(moved.values())))
            rows |= dict(zip(moved, _differences(fit, x, level), strict=True))
    index = index_in_order(rows, ["model", "predictor", "comparison"])
    return with_ratios(source, pd.DataFrame(list(rows.values()), index, _COLUMNS, float))


def wald_table(models: Sequence[tuple[str, Fit, Sequence[Entry]]], source: Fit) -> pd.DataFrame:
    tests = [
        wald_tests(fit.predictor, [Hypothesis(entry.name, columns_in(fit, source, entry.columns)) for entry in entries])
        for _, fit, entries in models
    ]
    keys = [(model, entry.name) for model, _, entries in models for entry in entries]
    return pd.concat(tests).set_axis(index_in_order(keys, ["model", "predictor"]))


def count_table(source: Fit, entries: Sequence[Entry]) -> pd.DataFrame:
    """After imputation, the rounded means."""
    counts = np.mean([counts_of(fit, entries) for fit in _of_each_data_set(source)], axis=0).round().astype(int)
    keys = [(entry.name, change.label) for entry in entries for change in entry.changes]
    return pd.DataFrame(counts, index_in_order(keys, ["predictor", "comparison"]), ["n", "events"])


def has_profile_limits(fit: Fit) -> bool:
    """Whether its summary has other limits than Wald's, as Firth's has."""
    return isinstance(fit, FirthFit)


def _of_each_data_set(source: Fit) -> list[Fit]:
    return [fit.source for fit in source.fits] if isinstance(source, PooledFit) else [source]


def _differences(fit: Fit, x: Floats, level: float) -> Floats:
    """The _COLUMNS of each row of x. Those of a single coefficient are the ones in the fit's summary."""
    differences, names = Differences(x, np.zeros(len(x)), np.ones(len(x), dtype=bool)), fit.frame.design.names
    estimate, se = differences.estimate(fit.predictor), differences.se(fit.predictor)
    if isinstance(fit, PooledFit):
        each = fit.analyses
        weights = pd.DataFrame(x, columns=names).reindex(columns=each.names, fill_value=0).to_numpy()
        moments = np.nan_to_num(each.estimates) @ weights.T, weights @ np.nan_to_num(each.covariances) @ weights.T
        table = Analyses([""] * len(x), *moments, np.full(len(x), each.dfcom.min())).table(level)
    else:
        table = coefficient_table(pd.Series(estimate), pd.Series(se), level)
    found: Floats = table[_COLUMNS].to_numpy(copy=True)
    if has_profile_limits(fit):
        own = fit.summary(level=level).loc[names, ["lower", "upper", "p_value"]].to_numpy()
        for row in np.flatnonzero(np.count_nonzero(x, axis=1) == 1):
            *limits, p_value = own[x[row] != 0][0]
            found[row, 2:] = *np.sort(x[row].sum() * np.array(limits)), p_value
    # What has no error is infinite, or is no difference at all in this model.
    return np.where(se[:, None] > 0, found, np.nan)
