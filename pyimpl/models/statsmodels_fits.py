"""Models from the fits of statsmodels."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.expressions import quote
from pyimpl.models.baselines import TabulatedBaseline
from pyimpl.models.conversion import check_risks_agree, check_status, kind_of, of_event, trial_horizons
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.foreign_terms import translate
from pyimpl.models.model import LogisticModel
from pyimpl.models.relations import collinear_columns, learn_relations

_LINKS = {"logit": "logit", "probit": "probit", "cloglog": "cloglog", "cauchy": "cauchit"}
_LEVEL = re.compile(r"(?P<outcome>.+?)\[(?P<level>.*)\]")


def from_statsmodels(result: Any, *, positive: Hashable | None = None) -> LogisticModel | CoxModel:
    """The model of a fitted Logit, Probit, binomial GLM or PHReg, with or without a formula.

    Given a boolean or text outcome, a statsmodels formula models its first level, and the coefficients then change
    their sign where that is not the event. The baseline of a PHReg lags one event behind R's.

    Parameters:
        result: The fit, with its data, and with no offset or strata.
        positive: The value of a binary outcome that is the event. By default 1 or True.

    Returns:
        The model of the event, with the covariance of `result`, robust or not.

    Examples:
        >>> import statsmodels.formula.api as smf
        >>> from pyimpl import load_dataset
        >>> data = load_dataset("gbsg")
        >>> from_statsmodels(smf.logit("status ~ np.log(nodes) + C(grade)", data).fit(disp=0)).coef.index.tolist()
        ['(Intercept)', 'factor(grade)2', 'factor(grade)3', 'log(nodes)']
    """
    source = getattr(result, "model", None)
    kind, family = kind_of(source), getattr(source, "family", None)
    link = _LINKS.get(kind_of(family.link if kind == "GLM" and kind_of(family) == "Binomial" else source).lower())  # type: ignore[union-attr]
    if source is None or (link is None and kind != "PHReg"):
        found = kind_of(result) if source is None else kind
        raise InputError(f"A fitted Logit, Probit, binomial GLM or PHReg is needed, not this {found}.", "result")
    if any(getattr(source, extra, None) is not None for extra in ("offset", "exposure", "strata")):
        raise InputError(
            "The fit has an offset or strata, and statsmodels does not keep their names. Refit it here.", "result"
        )
    if source.exog is None:
        raise InputError("The fit has had its data removed, so a conversion cannot be checked. Fit it again.", "result")
    names, levels = list(map(str, source.exog_names)), dict[str, list[str]]()
    if (data := getattr(source.data, "frame", None)) is None:
        data = pd.DataFrame(source.exog, columns=names)
        terms = [INTERCEPT if (data[name] == 1).all() else quote(name) for name in names]
    else:
        data = _rows_used(source, pd.DataFrame(data))
        terms, levels = translate(names, data)
    coef = pd.Series(np.asarray(result.params), terms)
    covariance = np.asarray(result.cov_params()) if getattr(result, "normalized_cov_params", None) is not None else None
    if link is not None:
        if INTERCEPT not in coef:
            coef[INTERCEPT], covariance = 0.0, None if covariance is None else np.pad(covariance, (0, 1))
        model = LogisticModel(coef, levels=levels, covariance=covariance, link=link)
        check_risks_agree(model.predict(data), result.predict(source.exog, transform=False), "statsmodels")
        if covariance is not None and not kind_of(result).startswith("L1"):
            # Without a penalty, statsmodels gives a collinear term one of the many values that fit equally well.
            design, x = model.predictor.design, model.predictor.columns(data)[0]
            if INTERCEPT not in terms:
                design, x = replace(design, columns=design.columns[1:]), x[:, 1:]
            model.predictor = model.predictor.limited(learn_relations(design, x, collinear_columns(design, x)))
        return of_event(model, _modelled_classes(source), positive)
    if positive is not None:
        raise InputError("positive= is for a binary outcome. The event of a PHReg is a status of 1.", "positive")
    check_status(pd.Series(source.status), "statsmodels takes 1 alone for the event")
    time, hazard, _ = result.baseline_cumulative_hazard[0]
    end = max(source.endog.max(), np.nextafter(time[-1], np.inf))
    baseline = TabulatedBaseline(np.append(time, end), np.append(hazard, hazard[-1]), curve=True)
    cox = CoxModel(coef, baseline, 0.0, levels=levels, covariance=covariance)
    for horizon in trial_horizons(baseline):
        survival = result.predict(endog=np.full(len(data), horizon), pred_type="surv").predicted_values
        check_risks_agree(cox.predict(data, horizon=horizon), 1 - survival, "statsmodels")
    return cox


def _rows_used(source: Any, data: pd.DataFrame) -> pd.DataFrame:
    if len(data) == len(source.exog):
        return data
    if not data.index.is_unique or source.data.row_labels is None:
        raise InputError("The fit left out some rows, and does not say which. Drop incomplete rows, and fit again.")
    return data.reindex(source.data.row_labels)


def _modelled_classes(source: Any) -> list[Any]:
    """The two values of the outcome, with the one that statsmodels modelled last.

    A formula makes a column of each level of a boolean or text, and a binomial GLM takes the first for its successes.
    """
    if not ((source.endog >= 0) & (source.endog <= 1)).all():
        raise InputError("The fit's outcome is not between 0 and 1, so it gives no risks. Recode it, and fit again.")
    names = source.endog_names
    found = [_LEVEL.fullmatch(str(name)) for name in ([] if isinstance(names, str) else names)]
    if len(found) != 2 or not (found[0] and found[1]) or found[0]["outcome"] != found[1]["outcome"]:
        return [0, 1]
    levels = [found[1]["level"], found[0]["level"]]
    truths = [{"False": 0, "True": 1, "0": 0, "1": 1, "0.0": 0, "1.0": 1}.get(level) for level in levels]
    return levels if None in truths else truths
