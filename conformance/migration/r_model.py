"""A fit that R saved, as one of our models; and the Case that checks its predictions against R's."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from conformance.case import Case, r_literal
from conformance.data import Data
from conformance.migration.port_matching import PortMatching
from conformance.migration.script import case_id
from conformance.tolerance import Tolerance
from pyimpl import CoxModel, InputError, LogisticModel
from pyimpl.core.errors import listing, plural, suggestion, warn
from pyimpl.core.surv import Surv
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.expressions import quote
from pyimpl.io.tables import with_names
from pyimpl.models.baselines import TabulatedBaseline
from pyimpl.models.relations import learn_relations
from pyimpl.regression.cox_fit import Cox
from rbridge import RArray, RError, RSession

_MAX_ROWS = 40
_TOLERANCE = Tolerance("sums of terms", 1e-9, 1e-11, "Large terms, such as a spline's, cancel in the linear predictor.")


@dataclass(frozen=True)
class _Variable:
    """As r_model.R describes it. `name` and most values of `kind` are rms's."""

    label: str
    inputs: list[str]
    kind: str
    call: list[str]
    name: str
    levels: list[str]
    parms: list[float]

    @classmethod
    def of(cls, found: dict[str, RArray | None]) -> _Variable:
        def items(key: str) -> list[Any]:
            return [] if (array := found.get(key)) is None else list(array.values.tolist())

        label, kind, name = ("".join(items(key)) for key in ("label", "kind", "name"))
        return cls(label, items("inputs"), kind, items("call"), name, items("levels"), items("parms"))

    @property
    def ours(self) -> str:
        return f"factor({self.call[1]})" if self.call[:1] == ["catg"] else self.label

    def rms_columns(self) -> Iterator[tuple[str, str]]:
        """Each column's name in rms, and in our model."""
        primes = ["'" * order for order in range(len(self.parms) + 1)]
        match self.kind:
            case "asis":
                yield self.name, self.call[1] if self.call[:1] == ["asis"] else self.label
            case "category":
                yield from ((f"{self.name}={level}", self.ours + level) for level in self.levels)
            case "rcspline":
                yield from ((self.name + prime, self.label + self.inputs[0] + prime) for prime in primes)
            case "polynomial":
                yield self.name, f"I({self.call[1]})"
                yield from ((f"{self.name}^{n}", f"I(({self.call[1]})^{n})") for n in range(2, int(self.parms[0]) + 1))
            case "lspline":
                yield self.name, f"I({self.call[1]})"
                for prime, knot in zip(primes[1:], self.parms, strict=True):
                    yield self.name + prime, f"pmax({self.call[1]} - ({knot!r}), 0)"

    def plain_level(self, level: str) -> str:
        """strata() writes "trt=1" and pads with spaces, where our strata have the values alone."""
        if self.kind != "strata":
            return level
        names = "|".join(map(re.escape, [*self.call[1:], *self.inputs]))
        return ", ".join(re.sub(f"^(?:{names})=", "", part.rstrip()) for part in level.split(", "))


def import_fit(path: Path, data: pd.DataFrame | None, r: RSession) -> tuple[LogisticModel | CoxModel, Case]:
    """`data` are rows to check on. Without them, those that the fit kept are used, or else invented ones."""
    helpers, folder = files(__package__).joinpath("r_model.R").read_text("utf-8"), path.resolve().parent
    start = f"{helpers}\nfit <- load_fit({r_literal(path.name)})\n"
    load, given = f"setwd({r_literal(str(folder))})\n{start}", {"data": pd.DataFrame()}
    try:
        if data is not None:
            names = cast(RArray, r.run(f"{load}all.vars(formula(fit))").value).values
            given["data"] = data = with_names(data, names)
        fit = cast("dict[str, Any]", r.run(f"{load}describe_fit(fit, data)", given).value)
    except RError as error:
        raise InputError(f"{path.name} cannot be imported: {error.message}") from error
    variables = [_Variable.of(found) for found in fit["variables"].values()]
    try:
        model = _model(fit, variables)
        _limit(model, fit, variables)
    except InputError as error:
        raise InputError(f"{path.name} cannot be imported. {error}") from error

    inputs = list(dict.fromkeys(name for variable in variables for name in variable.inputs))
    if data is not None:
        rows, source = data, "the data given"
        if absent := [name for name in inputs if name not in data]:
            raise InputError(f"The data have no column {listing(absent)}. {suggestion(absent[0], data.columns)}")
    elif fit["kept"]:
        rows, source = pd.DataFrame({name: _column(item) for name, item in fit["kept"].items()}), "the fit's own data"
    else:
        rows, source = _invented_rows(variables, fit["means"]), "invented values"
    # R gives a number even where the fit has none.
    if (rows := rows[~model.predictor.unknown(rows)]).empty:
        raise InputError(
            f"The fit has collinear terms, and no risk for any row of {source}. Give its rows with --data."
        )
    horizons = _horizons(model)

    def predictions(data: pd.DataFrame) -> object:
        rows = data.dropna(subset=inputs).head(_MAX_ROWS)
        risks = [model.predict(rows, horizon=horizon) for horizon in horizons] or [model.predict(rows)]
        return {"lp": model.linear_predictor(rows), "risk": np.column_stack(risks)}

    return model, Case(
        id=case_id(path.stem),
        title=f"The {fit['kind'].values[0]} in {path.name} against the model that was made from it.",
        requirement="An imported model predicts what R does",
        data=Data(f"{plural(min(len(rows.dropna(subset=inputs)), _MAX_ROWS), 'row')} of {source}", lambda: rows),
        r=f"{start}predictions_of(fit, data, {r_literal(horizons)}, {_MAX_ROWS})",
        python=predictions,
        tolerance=_TOLERANCE,
        matching=PortMatching(),
        folder=folder,
    )


def _model(fit: dict[str, Any], variables: list[_Variable]) -> LogisticModel | CoxModel:
    names = list(fit["coef"].names[0])
    if fit["kind"].values[0] in ("lrm", "cph"):
        columns = {"Intercept": INTERCEPT} | {rms: ours for item in variables for rms, ours in item.rms_columns()}
        if unknown := [part for name in names for part in name.split(" * ") if part not in columns]:
            raise InputError(f"Its term {listing(unknown)} has no equal here. Compute it as a column, and fit again.")
        names = [":".join(columns[part] for part in name.split(" * ")) for name in names]
    # A collinear term has no part in R's predictions either.
    coef, covariance = pd.Series(fit["coef"].values, names).fillna(0), fit["covariance"].values
    used = [item for item in variables if item.kind != "strata" and any(item.ours in name for name in names)]
    options: dict[str, Any] = {
        "levels": {item.ours: item.levels for item in used if item.levels},
        "knots": {item.label: item.parms for item in used if item.kind == "rcspline"},
        "offset": [item.call[1] for item in variables if item.kind == "offset"] or None,
        "covariance": (covariance + covariance.T) / 2,
    }
    if fit["baselines"] is None:
        if INTERCEPT not in coef:
            coef[INTERCEPT], options["covariance"] = 0.0, np.pad(options["covariance"], (0, 1))
        return LogisticModel(coef, link=fit["link"].values[0], **options)

    strata = [item for item in variables if item.kind == "strata"]
    labels = dict(_stratum_labels(strata))
    baselines = {labels[label.rstrip()]: _baseline(curve) for label, curve in fit["baselines"].items()}
    columns_of_strata = [argument for item in strata for argument in item.call[1:]]
    return CoxModel(coef, baselines, float(fit["centre"].values[0]), strata=columns_of_strata or None, **options)


def _limit(model: LogisticModel | CoxModel, fit: dict[str, Any], variables: list[_Variable]) -> None:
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
        relations = Cox(Surv(rows["time"].values, rows["event"].values), stratum=stratum).relations(
            design, x, collinear
        )
    else:
        relations = learn_relations(design, x, collinear)
    model.predictor = model.predictor.limited(relations)


def _stratum_labels(strata: list[_Variable]) -> Iterator[tuple[str, str]]:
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


def _horizons(model: LogisticModel | CoxModel) -> list[float]:
    """Times of events, and times between them, within the follow-up of every stratum."""
    if not isinstance(model, CoxModel):
        return []
    curves = cast("list[TabulatedBaseline]", list(model.baselines.values()))
    times = np.unique(np.concatenate([curve.time[curve.hazard > 0] for curve in curves]))
    times = times[: max(1, np.searchsorted(times, min(curve.end for curve in curves)))]
    chosen = np.quantile(times, [0.1, 0.5, 0.9], method="lower")
    return list(np.unique([*chosen, *(chosen[1:] + chosen[:-1]) / 2]).tolist())


def _invented_rows(variables: list[_Variable], means: RArray | None) -> pd.DataFrame:
    """Every level of each factor, and numbers across a spline's knots or around a term's mean."""
    rng, columns = np.random.default_rng(1), dict[str, Any]()
    centres = dict(zip(means.names[0] or (), means.values, strict=False)) if means else {}
    for variable in sorted(variables, key=lambda item: (not item.levels, item.kind != "rcspline")):
        is_test = variable.levels == ["FALSE", "TRUE"]
        bare = not variable.call or (not is_test and variable.call[0] != "I")
        if variable.levels and bare:
            levels = [variable.plain_level(level) for level in variable.levels]
            drawn = rng.permutation(np.resize(levels, _MAX_ROWS)).tolist()
            split = [level.split(", ") if len(variable.inputs) > 1 else [level] for level in drawn]
            for name, values in zip(variable.inputs, zip(*split, strict=False), strict=False):
                column = pd.Series(values)
                numeric = variable.call and pd.to_numeric(column, errors="coerce").notna().all()
                columns.setdefault(name, column == "TRUE" if is_test else column.astype(float) if numeric else column)
        for name in variable.inputs:
            centre = abs(centres.get(quote(name)) or 1)
            across_knots = variable.kind in ("rcspline", "lspline") and variable.call[1] == quote(name)
            low, high = (variable.parms[0], variable.parms[-1]) if across_knots else (centre / 2, 1.5 * centre)
            columns.setdefault(name, rng.uniform(low, high + (high - low) / 4, _MAX_ROWS))
    return pd.DataFrame(columns, index=range(_MAX_ROWS))


def _column(array: RArray) -> Any:
    if array.levels is not None:
        return pd.Categorical(array.values, array.levels, array.ordered)
    if array.values.dtype == bool and array.missing.any():
        return pd.arrays.BooleanArray(array.values, array.missing)
    return array.values
