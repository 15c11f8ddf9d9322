"""The baseline of a Cox model after imputation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.core.types import Floats
from pyimpl.kernels.rubin import mean_of
from pyimpl.models.baselines import TabulatedBaseline
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.predictor import Predictor
from pyimpl.regression.cox_fit import CoxFit


def pooled_hazards(fits: Sequence[CoxFit], predictor: Predictor, center: Floats) -> CoxModel:
    """The model in which every patient's log cumulative hazard is the mean of those that the fits give.

    That is Rubin's rule on the scale of log(-log(survival)) (Marshall et al. 2009). It does not depend on the centre.
    """
    models, at = [fit._hazards for fit in fits], pd.Series(center, predictor.coef.index)
    offset = float(np.mean([fit._mean_offset for fit in fits]))
    ratios = [np.exp((at * model.predictor.coef).sum() + offset - model.origin) for model in models]
    if any(model.baselines.keys() != models[0].baselines.keys() for model in models):
        raise InputError("Some imputation has no row in a stratum, which then has no baseline. Merge sparse strata.")
    baselines = {
        label: _geometric_mean([cast(TabulatedBaseline, model.baselines[label]) for model in models], ratios)
        for label in models[0].baselines
    }
    origin = float(center @ predictor.values + offset) if predictor.design.offsets else at
    return type(models[0])(predictor, baselines, origin)


def _geometric_mean(curves: Sequence[TabulatedBaseline], ratios: Sequence[float]) -> TabulatedBaseline:
    """It ends with the shortest curve.

    With imputed events or strata, some curves start later than others. Until all have, the logarithm would make the
    risk 0, so the plain mean stands in.
    """
    time = np.unique(np.concatenate([curve.time for curve in curves]))
    time = time[time <= min(curve.end for curve in curves)]
    hazards = np.array([ratio * curve.at(time) for curve, ratio in zip(curves, ratios, strict=True)])
    started = (hazards > 0).all(axis=0)
    later = np.exp(mean_of(np.log(hazards[:, started])))
    earlier = np.minimum(hazards[:, ~started].mean(axis=0), later.min(initial=np.inf))
    return TabulatedBaseline(time, np.append(earlier, later), curve=True)
