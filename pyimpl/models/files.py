"""Reading a model file. It is data: its terms can call only the functions that a formula can."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from pyimpl.core.columns import as_numbers
from pyimpl.core.errors import InputError, listing
from pyimpl.formula.design import INTERCEPT
from pyimpl.models.baselines import Baseline, WeibullBaseline, tabulate
from pyimpl.models.competing import CauseSpecificModel, FineGrayModel
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import LogisticModel, Model
from pyimpl.models.predictor import Predictor
from pyimpl.models.predictor_record import PREDICTOR_FIELDS, read_predictor
from pyimpl.models.records import FORMAT, VERSION, check_fields, field

MAX_BYTES = 200_000_000
_SHARED = ("format", "format_version", "kind", *PREDICTOR_FIELDS, "note")
_BASELINE_OPTIONS = ("stratum", "curve", "interpolated")


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file. No code in it is run.

    Parameters:
        path: A file that `save` wrote, or that was written by hand in that format.

    Returns:
        The model, of the kind that the file names.

    Examples:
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


def _model(record: Any) -> Model:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f'This is not a model file, which has "format": "{FORMAT}".')
    if (version := field(record, "format_version", Real)) != VERSION:
        raise InputError(
            f"The file has version {version} of the format, and this rparity reads version {VERSION}. "
            "If the file is newer, upgrade rparity."
        )
    if (kind := field(record, "kind", str)) not in READERS:
        # A family adds its reader when it is defined.
        import_module("pyimpl.lasso")
    if kind not in READERS:
        raise InputError(
            f'"kind" must be one of {listing(READERS, 20)}, not {kind!r}. Import a family of your own first.'
        )
    return READERS[kind](record)


def read_fields(record: dict[str, Any], *own: str) -> Predictor:
    """The predictor of a model whose kind has these fields of its own."""
    check_fields(record, (*_SHARED, *own))
    return read_predictor(record)


def _logistic(record: dict[str, Any]) -> LogisticModel:
    predictor = read_fields(record, "link")
    # Only a fit can lack an intercept, and the file of a fit declares every variable.
    if INTERCEPT not in predictor.coef and predictor.design.variables.keys() - predictor.declared.keys():
        raise InputError(f'"coefficients" has no "{INTERCEPT}". If the model has none, give it as 0.')
    return LogisticModel(predictor, link=field(record, "link", str, "logit"))


def _cox(record: dict[str, Any], kind: type[CoxModel] = CoxModel) -> CoxModel:
    predictor = read_fields(record, "strata", "center", "baselines")
    entries = field(record, "baselines", list)
    baselines = dict(map(_baseline, entries))
    if not baselines or len(baselines) < len(entries) or not set(baselines) <= set(predictor.design.stratum_labels()):
        raise InputError('"baselines" must have one entry, or one for each stratum, named as its levels are.')
    if "center" not in record:
        raise InputError('"center" is missing. Give 0 if the baseline is for all terms at 0.')
    return kind(predictor, baselines, record["center"])


def _cause_specific(record: dict[str, Any]) -> CauseSpecificModel:
    check_fields(record, ("format", "format_version", "kind", "note", "product_limit", "causes"))
    causes = {}
    for entry in field(record, "causes", list):
        cause = entry.get("cause") if isinstance(entry, dict) else None
        if not isinstance(cause, str | int | float) or cause in causes:
            raise InputError('Each of "causes" must be a Cox model with its own "cause", which is a number or text.')
        causes[cause] = _cox({key: value for key, value in entry.items() if key != "cause"})
    return CauseSpecificModel(causes, product_limit=field(record, "product_limit", bool, True))


def _baseline(entry: Any) -> tuple[str, Baseline]:
    check_fields(entry, (*_BASELINE_OPTIONS, "time", "survival", "cumulative_hazard", "shape", "scale"))
    stratum, fields = field(entry, "stratum", str, ""), entry.keys() - set(_BASELINE_OPTIONS)
    if fields == {"shape", "scale"}:
        shape, scale = as_numbers([entry["shape"], entry["scale"]], "A baseline's shape and scale").tolist()
        if min(shape, scale) <= 0:
            raise InputError("A baseline's shape and scale must be above 0.")
        return stratum, WeibullBaseline(shape, scale)
    for kind in ("survival", "cumulative_hazard"):
        if fields == {"time", kind}:
            curve, interpolated = (field(entry, key, bool, False) for key in ("curve", "interpolated"))
            baseline = tabulate(field(entry, "time", list), field(entry, kind, list), kind, curve or interpolated)
            return stratum, replace(baseline, interpolated=interpolated)
    raise InputError('A baseline has "time" with "survival" or "cumulative_hazard"; or else "shape" and "scale".')


READERS: dict[str, Callable[[dict[str, Any]], Model]] = {
    "logistic": _logistic,
    "cox": _cox,
    "fine_gray": partial(_cox, kind=FineGrayModel),
    "cause_specific": _cause_specific,
}
"""By the kind of model. A family adds its own."""
