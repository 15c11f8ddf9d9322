"""Reading a model file. It is data: its terms can call only the functions that a formula can."""

import json
import math
import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pyimpl.core.columns import as_numbers
from pyimpl.core.errors import InputError, listing, suggestion, warn
from pyimpl.fitting.baselines import Baseline, WeibullBaseline, tabulate
from pyimpl.fitting.model import CoxModel, LogisticModel
from pyimpl.fitting.model_record import FORMAT, VERSION
from pyimpl.fitting.predictor import Predictor, published_predictor
from pyimpl.fitting.relations import Relation
from pyimpl.fitting.term_names import check_knots, label_of
from pyimpl.formula.design import INTERCEPT, Design, Variable
from pyimpl.formula.functions import level_label

MAX_BYTES = 200_000_000
_MAX_STRATA = 100_000
_SHARED = (
    "format",
    "format_version",
    "kind",
    "coefficients",
    "collinear",
    "relations",
    "infinite",
    "variables",
    "offsets",
    "covariance",
    "note",
)
_FIELDS = {"logistic": (*_SHARED, "link"), "cox": (*_SHARED, "strata", "center", "baselines")}
_BASELINE_OPTIONS = ("stratum", "curve", "interpolated")
_JSON_TYPES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


def load_model(path: str | os.PathLike[str]) -> LogisticModel | CoxModel:
    """The model in a file that `save` wrote, or that was written by hand in that format. No code in it is run.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     LogisticModel({"(Intercept)": -2, "log(bili)": 1.1}).save(f"{folder}/model.json")
    ...     load_model(f"{folder}/model.json")
    logit(risk) = - 2
                + 1.1 * log(bili)
    """
    file = Path(path)
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the model file {file}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{file} is larger than the {MAX_BYTES // 10**6} MB that a model file can be.")
    try:
        return _model(json.loads(content, object_pairs_hook=_without_repeats, parse_constant=_refuse_constant))
    except InputError as error:
        raise InputError(f"In {file}: {error}") from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{file} is not a model file: it cannot be read as JSON ({error}).") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = pd.Index([key for key, _ in pairs])
    if keys.has_duplicates:
        raise InputError(f"{listing(keys[keys.duplicated()])} is given more than once. Keep one.")
    return dict(pairs)


def _refuse_constant(name: str) -> None:
    raise InputError(f"{name} is not a number that a model can have.")


def _model(record: Any) -> LogisticModel | CoxModel:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f'This is not a model file, which has "format": "{FORMAT}".')
    if (version := record.get("format_version")) != VERSION:
        raise InputError(
            f"The file has version {version!r} of the format, and this rparity reads version {VERSION}. "
            "If the file is newer, upgrade rparity."
        )
    if (kind := _field(record, "kind", str)) not in _FIELDS:
        raise InputError(f'"kind" must be one of {listing(_FIELDS)}, not {kind!r}.')
    _check_fields(record, _FIELDS[kind])
    predictor = _predictor(record)
    if kind == "logistic":
        # Only a fit can lack an intercept, and the file of a fit declares every variable.
        if INTERCEPT not in predictor.coef and predictor.design.variables.keys() - predictor.declared.keys():
            raise InputError(f'"coefficients" has no "{INTERCEPT}". If the model has none, give it as 0.')
        return LogisticModel(predictor, link=_field(record, "link", str, "logit"))
    entries = _field(record, "baselines", list)
    baselines = dict(map(_baseline, entries))
    if not baselines or len(baselines) < len(entries) or not set(baselines) <= set(predictor.design.stratum_labels()):
        raise InputError('"baselines" must have one entry, or one for each stratum, named as its levels are.')
    if "center" not in record:
        raise InputError('"center" is missing. Give 0 if the baseline is for all terms at 0.')
    return CoxModel(predictor, baselines, record["center"])


def _predictor(record: dict[str, Any]) -> Predictor:
    coef = _field(record, "coefficients", dict)
    if wrong := [name for name, value in coef.items() if type(value) not in (int, float)]:
        raise InputError(f"The coefficient of {listing(wrong)} must be a number.")
    variables = [_variable(label, entry) for label, entry in _field(record, "variables", dict, {}).items()]
    declared = {variable.label: variable for variable in variables}
    strata = tuple(map(label_of, _field(record, "strata", list, [])))
    sizes = [len(declared[label].levels or ()) if label in declared else 0 for label in strata]
    if not 0 < math.prod(sizes) <= _MAX_STRATA:
        raise InputError(f'Each of "strata" needs its levels under "variables", for at most {_MAX_STRATA:,} strata.')
    predictor = published_predictor(
        coef,
        declared,
        offset=_field(record, "offsets", list, []),
        strata=strata,
        se=None,
        covariance=_covariance(record["covariance"]) if "covariance" in record else None,
    )
    collinear, zeros = _field(record, "collinear", list, []), predictor.coef.index[predictor.coef == 0].tolist()
    if not all(name in zeros for name in collinear):
        raise InputError('Each of "collinear" must be a term whose coefficient is 0.')
    predictor.coef[collinear] = math.nan
    relations = [_relation(entry, predictor) for entry in _field(record, "relations", list, [])]
    explained = {*(relation.term for relation in relations), *_of_unseen_levels(predictor.design)}
    if unexplained := [name for name in collinear if name not in explained]:
        warn(
            f"The file does not say why its fit could not estimate {listing(unexplained)}, so a row with values that "
            "the fit never saw together gets a risk that it should not. Fit the model again, and save it."
        )
    infinite = _field(record, "infinite", list, [])
    if not all(name in predictor.design.names for name in infinite):
        raise InputError('Each of "infinite" must be a term.')
    return predictor.limited(relations, infinite)


def _of_unseen_levels(design: Design) -> Iterator[str]:
    """The columns of levels that are refused anyway."""
    for column in design.columns:
        variables = [(design.variables[label], part) for label, part in column.parts]
        if any(variable.suffixes()[part] in variable.unseen for variable, part in variables):
            yield column.name


def _relation(entry: Any, predictor: Predictor) -> Relation:
    _check_fields(entry, ("term", "weights", "constants", "tolerance"))
    term, weights, constants = (
        _field(entry, "term", str),
        _field(entry, "weights", dict),
        _field(entry, "constants", dict),
    )
    design = predictor.design
    if not ({term, *weights} <= set(design.names) and constants and constants.keys() <= set(design.stratum_labels())):
        raise InputError('Each of "relations" must be among the terms of the model, with "constants" by stratum.')
    numbers = [entry.get("tolerance"), *weights.values(), *constants.values()]
    if not all(type(number) in (int, float) and math.isfinite(number) for number in numbers) or numbers[0] < 0:
        raise InputError('The "weights" and "constants" of a relation must be numbers, and its "tolerance" 0 or more.')
    return Relation(term, weights, constants, entry["tolerance"])


def _covariance(entry: Any) -> pd.DataFrame:
    _check_fields(entry, ("terms", "matrix"))
    terms, matrix = list(map(str, _field(entry, "terms", list))), _field(entry, "matrix", list)
    if [len(row) if isinstance(row, list) else None for row in matrix] != [len(set(terms))] * len(terms):
        raise InputError('The "matrix" of "covariance" needs a row and a column for each of its "terms".')
    return pd.DataFrame(matrix, terms, terms, dtype=object)


def _variable(text: str, entry: Any) -> Variable:
    label = label_of(text)
    _check_fields(entry, ("levels", "unseen", "knots"))
    if "knots" in entry:
        if "levels" in entry or not label.startswith("rcs("):
            raise InputError(f"Only a spline, such as rcs(age), can have knots, and {label} is not one.")
        return Variable(label, knots=check_knots(_field(entry, "knots", list), label))
    if label.startswith("rcs("):
        raise InputError(f'{label} needs its "knots".')
    levels, unseen = (tuple(map(level_label, _field(entry, key, list, []))) for key in ("levels", "unseen"))
    if len(set(levels)) < len(levels):
        raise InputError(f"The levels of {label} have repeats.")
    return Variable(label, levels=levels or None, unseen=unseen)


def _baseline(entry: Any) -> tuple[str, Baseline]:
    _check_fields(entry, (*_BASELINE_OPTIONS, "time", "survival", "cumulative_hazard", "shape", "scale"))
    stratum, fields = _field(entry, "stratum", str, ""), entry.keys() - set(_BASELINE_OPTIONS)
    if fields == {"shape", "scale"}:
        shape, scale = as_numbers([entry["shape"], entry["scale"]], "A baseline's shape and scale").tolist()
        if min(shape, scale) <= 0:
            raise InputError("A baseline's shape and scale must be above 0.")
        return stratum, WeibullBaseline(shape, scale)
    for kind in ("survival", "cumulative_hazard"):
        if fields == {"time", kind}:
            curve, interpolated = (_field(entry, key, bool, False) for key in ("curve", "interpolated"))
            baseline = tabulate(_field(entry, "time", list), _field(entry, kind, list), kind, curve or interpolated)
            return stratum, replace(baseline, interpolated=interpolated)
    raise InputError('A baseline has "time" with "survival" or "cumulative_hazard"; or else "shape" and "scale".')


def _check_fields(entry: Any, known: Collection[str]) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"An object with some of {listing(known, 12)} is expected, not {entry!r:.60}.")
    for key in entry:
        if key not in known:
            raise InputError(f"There is no field {key!r}. {suggestion(key, known)}")


def _field(entry: dict[str, Any], key: str, kind: type, default: Any = None) -> Any:
    value = entry.get(key, default)
    if not isinstance(value, kind):
        raise InputError(f'"{key}" must be {_JSON_TYPES[kind]}.' if key in entry else f'"{key}" is missing.')
    return value
