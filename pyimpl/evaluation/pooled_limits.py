"""Rubin's rules for estimates whose limits need not be symmetric, and for the points of a calibration curve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.results import normal_quantile
from pyimpl.core.types import Floats
from pyimpl.evaluation.calibration import CalibrationCurve, calibration_curve
from pyimpl.evaluation.patients import Patients
from pyimpl.kernels.rubin import Rubin
from pyimpl.pooling.studies import SCALES

COLUMNS = ["estimate", "se", "lower", "upper"]


@np.errstate(all="ignore")
def pool_rows(found: Floats, scales: Sequence[str], level: float) -> Floats:
    """From the COLUMNS of some rows in m imputations (m, rows, 4), those pooled, with df and fmi: (rows, 6).

    Each side has its own variance within imputations, which is the one that gives that limit. So whatever made a limit
    reach further is kept, and symmetric limits give the usual rule. A row that reaches the end of its scale in some
    imputation is pooled as it is.
    """
    pooled = np.empty((len(scales), 6))
    for row, name in enumerate(scales):
        values, se = found[:, row, [0, 2, 3]], found[:, row, 1]
        inside = (np.isfinite(SCALES[name].forward(values)) | np.isnan(values)).all()
        scale = SCALES[name if inside else "identity"]
        middle, lower, upper = scale.forward(values).T
        reaches = np.maximum([middle - lower, upper - middle], 0) / normal_quantile(level)
        rules = Rubin(np.tile(middle[:, None], 3), np.column_stack([se / scale.slope(middle), *reaches]) ** 2)
        ends = scale.backward(rules.mean + [0, -1, 1] * np.append(0, rules.margin(level)[1:]))
        error, about = scale.slope(rules.mean[:1])[0] * np.sqrt(rules.total[0]), rules.information()
        pooled[row] = ends[0], error, *ends[1:].clip(*SCALES[name].domain), about["df"][0], about["fmi"][0]
    return pooled


def curve_of(cohort: Patients, risk: Floats, **options: Any) -> CalibrationCurve:
    """`calibration_curve` of these rows. With imputations, each has its curve, and each point is pooled."""
    given: dict[str, Any] = {"horizon": cohort.horizon, "weights": cohort.weights}
    if not cohort.imputations:
        return calibration_curve(cohort.outcome, risk, **given, **options)
    # The curve of all rows gives the points and the histogram, and needs no limits.
    unsampled: dict[str, Any] = {"n_boot": 0} if options.get("n_boot") or options.get("method") == "lowess" else {}
    whole = calibration_curve(cohort.outcome, risk, **given, **options | unsampled)
    table, m = whole.table, len(cohort.imputations)
    grid: dict[str, Any] = {} if "n" in table else {"at": table["predicted"].to_numpy()}
    curves = [
        curve_of(one, own, **options | grid) for one, own in zip(cohort.imputations, np.split(risk, m), strict=True)
    ]
    names = ["observed", *COLUMNS[1:]]
    if all(len(curve.table) == len(table) for curve in curves):
        found = np.array([curve.table.reindex(columns=names) for curve in curves])
        pooled = pd.DataFrame(pool_rows(found, ["identity"] * len(table), whole.level)[:, :4], table.index, names)
        band = curves[0].band and f"{curves[0].band}, pooled by Rubin's rules"
    else:
        # Tied risks have made other groups in some imputation.
        pooled, band = table[["observed"]].reindex(columns=names), None
    table = table.assign(**{name: pooled[name] for name in names if name in table})
    if not grid:
        table = table.assign(n=table["n"] / m, events=table["events"] / m, **table[["lower", "upper"]].clip(0, 1))
    return replace(whole, table=table, cohort=cohort, band=band, n=curves[0].n, seed=curves[0].seed)
