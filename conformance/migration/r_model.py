"""A fit that R saved, as one of our models; and the Case that checks its predictions against R's."""

from __future__ import annotations

import itertools
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from conformance.case import Case, case_id, r_literal
from conformance.data import Data
from conformance.migration.port_matching import PortMatching
from conformance.migration.r_terms import RVariable, declared_variables, invented_rows, our_columns
from conformance.tolerance import Tolerance
from pyimpl import CauseSpecificModel, CoxModel, FineGrayModel, InputError, LogisticModel, Model
from pyimpl.core.errors import RparityWarning, listing, plural, warn
from pyimpl.core.surv import Surv
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.variables import Variable
from pyimpl.io.tables import with_names
from pyimpl.models.baselines import TabulatedBaseline
from pyimpl.models.predictor import published_predictor
from pyimpl.models.relations import learn_relations
from pyimpl.regression.cox_fit import Cox
from rbridge import RArray, RError, RSession

_MAX_ROWS = 40
_TOLERANCE = Tolerance("sums of terms", 1e-9, 1e-11, "Large terms, such as a spline's, cancel in the linear predictor.")


def import_fit(path: Path, data: pd.DataFrame | None, r: RSession) -> tuple[Model, Case]:
    """`data` are rows to check on. Without them, those that the fit kept are used, or else invented ones."""
    helpers = "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in ("r_model.R", "r_competing.R"))
    folder = path.resolve().parent
    start = f"{helpers}\nfit <- load_fit({r_literal(path.name)})\n"
    load, given = f"setwd({r_literal(str(folder))})\n{start}", {"data": pd.DataFrame()}
    try:
        if data is not None:
            names = cast(RArray, r.run(f"{load}columns_of(fit)").value).values
            given["data"] = data = with_names(data, names)
        fit = cast("dict[str, Any]", r.run(f"{load}describe_fit(fit, data)", given).value)
    except RError as error:
        raise InputError(f"{path.name} cannot be imported: {error.message}") from error
    rows, source = data, "the data given"
    if data is None and fit["kept"]:
        rows, source = pd.DataFrame({name: _column(item) for name, item in fit["kept"].items()}), "the fit's own data"
    try:
        model, relearns = _READERS.get(fit["kind"].values[0], _regression)(fit, rows)
    except InputError as error:
        raise InputError(f"{path.name} cannot be imported. {error}") from error
    if rows is None:
        variables = {label: own for part in model.parts for label, own in part.predictor.design.variables.items()}
        rows, source = invented_rows(variables, fit.get("means"), _MAX_ROWS), "invented values"
    horizons = _horizons(model)
    causes = [{"cause": cause} for cause in model.causes] if isinstance(model, CauseSpecificModel) else [{}]
    # R gives a number even where the fit has none.
    with warnings.catch_warnings(action="ignore", category=RparityWarning):
        known = model.linear_predictor(rows).notna()
        if len(causes) > 1:
            # Where no one is left, a patient's hazards have passed 1, and R's sum goes on to more than all the risk.
            known &= sum(model.predict(rows, horizon=horizons[-1], **cause) for cause in causes) < 1 - 1e-9
        picked = np.flatnonzero(known)[:_MAX_ROWS]
    if not len(picked):
        raise InputError(f"The fit has no risk for any row of {source}. Give its rows with --data.")
    arguments = ", ".join(map(r_literal, (horizons, (picked + 1).tolist(), relearns)))

    def predictions(data: pd.DataFrame) -> object:
        rows = data.iloc[picked]
        risks = [model.predict(rows, horizon=at, **cause) for cause in causes for at in horizons] or [
            model.predict(rows)
        ]
        return {"lp": model.linear_predictor(rows), "risk": np.column_stack(risks)}

    return model, Case(
        id=case_id(path.stem),
        title=f"The {fit['kind'].values[0]} in {path.name} against the model that was made from it.",
        requirement="An imported model predicts what R does",
        data=Data(f"{plural(len(picked), 'row')} of {source}", lambda: rows),
        r=f"{start}predictions_of(fit, data, {arguments})",
        python=predictions,
        tolerance=_TOLERANCE,
        matching=PortMatching(),
        folder=folder,
    )


def _regression(fit: dict[str, Any], rows: pd.DataFrame | None) -> tuple[LogisticModel | CoxModel, bool]:
    """The model, and whether any of its terms had to learn from the rows."""
    found = [RVariable.of(item) for item in (fit["variables"] or {}).values()]
    variables, relearns = declared_variables(found, rows)
    model = _model(fit, found, variables)
    _limit(model, fit, found)
    return model, relearns


def _cause_specific(fit: dict[str, Any], rows: pd.DataFrame | None) -> tuple[Model, bool]:
    models, relearns = zip(*(_regression(own, rows) for own in fit["causes"].values()), strict=True)
    codes = [int(code) if re.fullmatch(r"[1-9][0-9]*", code) else code for code in fit["causes"]]
    return CauseSpecificModel(dict(zip(codes, models, strict=True))), any(relearns)


def _fine_gray(fit: dict[str, Any], rows: pd.DataFrame | None) -> tuple[Model, bool]:
    """It has only the names of its coefficients, which are read as a paper's are."""
    coef, known = pd.Series(fit["coef"].values, list(fit["coef"].names[0])), fit["covariance"].values
    predictor = published_predictor(coef, {}, offset=None, se=None, covariance=(known + known.T) / 2)
    if rows is not None:
        predictor = predictor.settled(rows)
    elif any(variable.levels for variable in predictor.design.variables.values()):
        raise InputError("It does not keep the levels of its factors. Give the rows that it was fitted to with --data.")
    time, hazard, end = fit["time"].values, fit["hazard"].values, fit["end"].values[0]
    if end > time[-1]:
        time, hazard = np.append(time, end), np.append(hazard, hazard[-1])
    return FineGrayModel(predictor, TabulatedBaseline(time, hazard, curve=True), 0.0), False


_READERS = {"CSC": _cause_specific, "FGR": _fine_gray, "crr": _fine_gray}


def _model(fit: dict[str, Any], found: list[RVariable], variables: dict[str, Variable]) -> LogisticModel | CoxModel:
    theirs, is_cox = fit["coef"], fit["baselines"] is not None
    if np.isnan(theirs.values).any() and any(item.contrasts is not None for item in found):
        raise InputError("It has collinear terms and an ordered factor. Make that factor unordered, and fit again.")
    change = our_columns(list(theirs.names[0]), found, variables, rms=fit["kind"].values[0] in ("lrm", "cph"))
    change = change.reindex(list(dict.fromkeys([INTERCEPT, *change.index])), fill_value=0)
    # A collinear term has no part in R's predictions either.
    coef = change @ np.nan_to_num(theirs.values)
    constant, change = coef[INTERCEPT], change.iloc[1:] if is_cox else change
    known = fit["covariance"].values
    covariance = change @ np.nan_to_num(known + known.T) @ change.T.to_numpy() / 2
    unknown = np.abs(change) @ np.isnan(np.diag(known)) > 0
    strata = [item for item in found if item.kind == "strata"]
    predictor = published_predictor(
        coef[change.index],
        variables,
        offset=[item.ours for item in found if item.kind == "offset"],
        strata=tuple(item.ours for item in strata),
        se=None,
        covariance=np.where(np.logical_or.outer(*[np.asarray(unknown)] * 2), np.nan, covariance),
    )
    if not is_cox:
        return LogisticModel(predictor, link=fit["link"].values[0])
    labels = dict(_stratum_labels(strata))
    baselines = {labels[label.rstrip()]: _baseline(curve) for label, curve in fit["baselines"].items()}
    return CoxModel(predictor, baselines, float(fit["centre"].values[0] - constant))


def _limit(model: LogisticModel | CoxModel, fit: dict[str, Any], variables: list[RVariable]) -> None:
    """Leave the model no risk for the rows that its collinear terms leave open."""
    names, design, rows = fit["coef"].names[0], model.predictor.design, fit["learnt_from"]
    if not (collinear := [name for name, value in zip(names, fit["coef"].values, strict=True) if np.isnan(value)]):
        return
    if rows is None:
        warn(
            f"The fit could not estimate {listing(collinear)}, and did not keep the rows that say why. So values that "
            "it never saw together get a risk that they should not. Give its rows with --data."
        )
        return
    # An intercept of 0 that was added here is no column of the fit.
    design, x = (
        replace(design, columns=tuple(column for column in design.columns if column.name in names)),
        rows["x"].values,
    )
    if isinstance(model, CoxModel):
        labels = dict(_stratum_labels([item for item in variables if item.kind == "strata"]))
        ours = pd.Index([labels[label.rstrip()] for label in rows["stratum"].values])
        stratum = pd.Index(design.stratum_labels()).get_indexer(ours)
        entry = None if rows["entry"] is None else rows["entry"].values
        relations = Cox(Surv(rows["time"].values, rows["event"].values, entry=entry), stratum=stratum).relations(
            design, x, collinear
        )
    else:
        relations = learn_relations(design, x, collinear)
    model.predictor = model.predictor.limited(relations)


def _stratum_labels(strata: list[RVariable]) -> Iterator[tuple[str, str]]:
    """Each way in which R may write a stratum, with ours."""
    if not strata:
        yield "all", ""
    for levels in itertools.product(*(item.levels for item in strata)):
        plain = [item.plain_level(level) for item, level in zip(strata, levels, strict=True)]
        in_rms = ".".join(f"{item.name}={level}" for item, level in zip(strata, plain, strict=True))
        yield from ((label.rstrip(), ", ".join(plain)) for label in (", ".join(levels), in_rms))


def _baseline(curve: dict[str, RArray]) -> TabulatedBaseline:
    """The steps and the end. The times of censoring are patients' data that a model does not need."""
    time, hazard = curve["time"].values, curve["hazard"].values
    kept = np.append(np.diff(hazard, prepend=0)[:-1] > 0, True)
    return TabulatedBaseline(time[kept], hazard[kept], curve=True)


def _horizons(model: Model) -> list[float]:
    """Times of events, and times between them, within the follow-up of every stratum."""
    baselines = [own for part in model.parts if isinstance(part, CoxModel) for own in part.baselines.values()]
    if not (curves := cast("list[TabulatedBaseline]", baselines)):
        return []
    times = np.unique(np.concatenate([curve.time[curve.hazard > 0] for curve in curves]))
    times = times[: max(1, np.searchsorted(times, min(curve.end for curve in curves)))]
    chosen = np.quantile(times, [0.1, 0.5, 0.9], method="lower")
    return list(np.unique([*chosen, *(chosen[1:] + chosen[:-1]) / 2]).tolist())


def _column(array: RArray) -> Any:
    if array.levels is not None:
        return pd.Categorical(array.values, array.levels, array.ordered)
    if array.values.dtype == bool and array.missing.any():
        return pd.arrays.BooleanArray(array.values, array.missing)
    return array.values
