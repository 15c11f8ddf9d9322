"""A model as the plain data of a model file. `pyimpl.models.files` reads it back."""

import json
import re
from dataclasses import asdict
from typing import Any

import numpy as np

from pyimpl.core.errors import InputError
from pyimpl.fitting.baselines import Baseline, WeibullBaseline
from pyimpl.fitting.predictor import Predictor
from pyimpl.fitting.term_names import read_design

FORMAT, VERSION = "rparity-model", 1

_LIST_OF_NUMBERS = re.compile(r"\[\n((?: *(?:[-+.\de]+|null),?\n)+) *\]")


def predictor_record(kind: str, predictor: Predictor, own: dict[str, Any]) -> dict[str, Any]:
    design = predictor.design
    again = read_design(design.names, predictor.declared, design.offsets, design.strata)
    if [column.parts for column in again.columns] != [column.parts for column in design.columns]:
        raise InputError(
            "A factor's name and one of its levels together spell the name of another term, so a model file could "
            "not tell them apart. Rename the column, and fit again."
        )
    variables = {
        label: {key: value for key in ("levels", "unseen", "knots") if (value := getattr(variable, key))}
        for label, variable in predictor.declared.items()
    }
    collinear = predictor.coef.index[predictor.coef.isna()].tolist()
    optional = {
        "collinear": collinear,
        "relations": [asdict(relation) for relation in predictor.relations],
        "infinite": predictor.infinite,
        "variables": variables,
        "offsets": design.offsets,
        "strata": design.strata,
    }
    record = {
        "format": FORMAT,
        "format_version": VERSION,
        "kind": kind,
        "coefficients": dict(zip(design.names, predictor.values.tolist(), strict=True)),
        **{key: value for key, value in optional.items() if value},
        **own,
    }
    if predictor.covariance is not None:
        # JSON tools may reorder the keys of the coefficients, so the matrix names its own rows.
        matrix = [
            [None if np.isnan(value) else value for value in row] for row in predictor.covariance.to_numpy().tolist()
        ]
        record["covariance"] = {"terms": design.names, "matrix": matrix}
    return record


def baseline_record(stratum: str, baseline: Baseline) -> dict[str, Any]:
    record: dict[str, Any] = {"stratum": stratum} if stratum else {}
    if isinstance(baseline, WeibullBaseline):
        return record | {"shape": baseline.shape, "scale": baseline.scale}
    record |= {"curve": baseline.curve, **({"interpolated": True} if baseline.interpolated else {})}
    record["time"] = baseline.time.tolist()
    # Survival reads better, but is written only where no bit of the hazard is lost by it.
    survival = np.exp(-baseline.hazard).round(12)
    if survival.all() and np.array_equal(-np.log(survival), baseline.hazard):
        return record | {"survival": survival.tolist()}
    return record | {"cumulative_hazard": baseline.hazard.tolist()}


def json_text(record: dict[str, Any]) -> str:
    """Indented, with each list of numbers on one line."""
    text = json.dumps(record, indent=2, ensure_ascii=False, allow_nan=False)
    return _LIST_OF_NUMBERS.sub(lambda match: f"[{' '.join(match[1].split())}]", text) + "\n"
