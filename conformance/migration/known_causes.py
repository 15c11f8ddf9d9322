"""Known reasons why a Python package differs from R, and the code and data in which each can act."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from conformance.comparison import Comparison, Lead
from pyimpl.core.surv import ROUNDING

_SURV = re.compile(r"Surv\(\s*(?:time\s*=\s*)?(?:\w+\$)?([\w.]+)[^,]*,\s*(?:event\s*=\s*)?(?:\w+\$)?([\w.]+)")
_LATE_DIGITS = 3


@dataclass(frozen=True)
class Situation:
    """The code of both sides without its comments, the data, and the quantities that differ."""

    python: str
    r: str
    data: pd.DataFrame
    differing: list[Comparison]

    def _column(self, argument: int, guess: str) -> pd.Series[Any]:
        """The column that R's Surv() names, or one whose name suggests it."""
        named = [found[argument] for found in _SURV.findall(self.r) if found[argument] in self.data]
        names = named or [name for name in self.data if re.search(guess, str(name), re.IGNORECASE)]
        numeric = [name for name in names if pd.api.types.is_numeric_dtype(self.data[name])]
        return self.data[numeric[0]].dropna().astype(float) if numeric else pd.Series(dtype=float)

    def tied_times(self) -> bool:
        return bool(self._column(0, "time|days|months|years").duplicated().any())

    def nearly_tied_times(self) -> bool:
        times = np.unique(self._column(0, "time|days|months|years"))
        return bool((np.diff(times) <= ROUNDING * np.maximum(times[1:], 1)).any())

    def status_as_it_is(self) -> bool:
        """The port hands over a status that is not 0/1."""
        status = self._column(1, "status|event")
        recoded = re.search(rf"\b{re.escape(str(status.name))}\b\W*(?:[=!]=|[<>-]|eq\b|isin|map|replace)", self.python)
        return bool((status > 1).any()) and str(status.name) in self.python and not recoded

    def incomplete_rows(self) -> bool:
        return bool(self.data.isna().any(axis=None))

    def unsorted_levels(self) -> bool:
        factors = [list(column.cat.categories) for _, column in self.data.select_dtypes("category").items()]
        return any(levels != sorted(levels) for levels in factors) or bool(re.search(r"levels\s*=|relevel", self.r))

    def late_digits(self) -> bool:
        return any((comparison.digits or 0) >= _LATE_DIGITS for comparison in self.differing)


@dataclass(frozen=True)
class KnownCause:
    """It can act if the port matches `uses` and not `unless`, R's code matches `r_uses`, and `when` holds."""

    package: str
    cause: str
    remedy: str
    uses: str
    unless: str = r"(?!)"
    r_uses: str = ""
    when: Callable[[Situation], bool] = lambda situation: True

    def applies(self, situation: Situation) -> bool:
        in_port = re.search(self.uses, situation.python) and not re.search(self.unless, situation.python)
        return bool(in_port and re.search(self.r_uses, situation.r, re.DOTALL) and self.when(situation))


_NO_OPTION = "No option closes the gap."
_R_USES_EFRON = r"\A(?!.*breslow)"

KNOWN_CAUSES = {
    "lifelines stops early": KnownCause(
        "lifelines",
        "CoxPHFitter stops iterating earlier than coxph.",
        'Pass fit_options={"precision": 1e-14, "r_precision": 1e-18}.',
        uses="CoxPHFitter",
        unless="r_precision",
        when=Situation.late_digits,
    ),
    "lifelines baseline": KnownCause(
        "lifelines",
        "Its risks use Breslow's baseline under Efron's coefficients, and straight lines between event times.",
        f"{_NO_OPTION} pyimpl.cox(...).predict() gives survfit's risks.",
        uses="predict_survival_function|predict_cumulative_hazard|baseline_survival_|baseline_cumulative_hazard_",
    ),
    "lifelines ties": KnownCause(
        "lifelines",
        "CoxPHFitter has only Efron's method for tied times, and the R code asks for Breslow's.",
        f'{_NO_OPTION} pyimpl.cox has ties="breslow".',
        uses="CoxPHFitter",
        r_uses="breslow",
        when=Situation.tied_times,
    ),
    "log-log interval": KnownCause(
        "lifelines and scikit-survival",
        "Their Kaplan-Meier interval is on the log-log scale, and survfit's on the log scale.",
        'Pass conf.type = "log-log" in R.',
        uses=r"confidence_interval_(?!s)|conf_type",
        r_uses=r"\A(?!.*log-log).*survfit",
    ),
    "lifelines status": KnownCause(
        "lifelines",
        "It takes every status but 0 for an event, and the status here is not 0/1.",
        "Recode the status first.",
        uses="lifelines|CoxPHFitter|KaplanMeierFitter",
        when=Situation.status_as_it_is,
    ),
    "lifelines jitter": KnownCause(
        "lifelines",
        "AalenJohansenFitter moves tied times apart at random.",
        f"{_NO_OPTION} pyimpl.aalen_johansen keeps ties.",
        uses="AalenJohansenFitter",
        when=Situation.tied_times,
    ),
    "near-equal times": KnownCause(
        "lifelines, statsmodels and scikit-survival",
        "They keep apart times that differ by rounding error, which R's survival merges.",
        "Round the times first.",
        uses="lifelines|CoxPHFitter|KaplanMeierFitter|PHReg|phreg|SurvfuncRight|sksurv",
        when=Situation.nearly_tied_times,
    ),
    "statsmodels ties": KnownCause(
        "statsmodels",
        "PHReg uses Breslow's method for tied times, and coxph Efron's.",
        'Pass ties="efron".',
        uses="PHReg|phreg",
        unless="efron",
        r_uses=_R_USES_EFRON,
        when=Situation.tied_times,
    ),
    "statsmodels diverges": KnownCause(
        "statsmodels",
        "PHReg takes full Newton steps, which can diverge to NaN.",
        'Fit with method="bfgs" first, and pass that as start_params.',
        uses="PHReg|phreg",
        unless="bfgs",
        when=lambda situation: any(item.actual != item.actual for item in situation.differing),
    ),
    "statsmodels baseline": KnownCause(
        "statsmodels",
        "PHReg's baseline hazard lags one step, and is Breslow's under either method for ties.",
        _NO_OPTION,
        uses="baseline_cumulative_hazard(?!_\\b)",
    ),
    "glm standard errors": KnownCause(
        "statsmodels",
        "R's glm stops early, and its standard errors use the weights from before its last step.",
        "Use GLM(...).fit(atol=1e-9, rtol=1e-8), or pass epsilon = 1e-14 to glm in R.",
        uses=r"\b(?:Logit|logit|GLM|glm)\b",
        unless=r"fit\([^)]*rtol",
        r_uses=r"\bglm\(",
        when=Situation.late_digits,
    ),
    "statsmodels lowess": KnownCause(
        "statsmodels",
        "Its lowess makes three robustness iterations and fits at every point. R's skips points closer than 1% of "
        "the range, and calibration curves use no iterations.",
        "Pass it= as R's iter, and delta=0.01 * np.ptp(x).",
        uses=r"(?<!rp\.)(?<!pyimpl\.)\blowess\(",
        unless=r"(?s)\A(?=.*\bit\s*=)(?=.*\bdelta\s*=)",
    ),
    "scikit-survival ties": KnownCause(
        "scikit-survival",
        "CoxPHSurvivalAnalysis uses Breslow's method for tied times, and coxph Efron's.",
        'Pass ties="efron".',
        uses="CoxPHSurvivalAnalysis",
        unless="efron",
        r_uses=_R_USES_EFRON,
        when=Situation.tied_times,
    ),
    "scikit-survival weights": KnownCause(
        "scikit-survival",
        "Its AUC(t) and Brier score weigh an event by G(T), and R's packages by G(T-).",
        f"{_NO_OPTION} pyimpl.time_roc and pyimpl.evaluate follow R.",
        uses=r"cumulative_dynamic_auc|\b(?:integrated_)?brier_score\(",
        when=Situation.tied_times,
    ),
    "scikit-learn penalty": KnownCause(
        "scikit-learn",
        "LogisticRegression is penalised by default.",
        'Pass C=np.inf, solver="newton-cholesky" and tol=1e-12.',
        uses="LogisticRegression",
        unless=r"\bC\s*=\s*(?:\S*inf|1e\d\d)|penalty\s*=\s*None",
    ),
    "pROC direction": KnownCause(
        "scikit-learn",
        "roc_auc_score takes higher for riskier, and pROC picks the direction from the medians.",
        'Pass direction = "<" in R.',
        uses="roc_auc_score|roc_curve",
        r_uses=r"\A(?!.*direction).*pROC",
    ),
    "scikit-learn partial AUC": KnownCause(
        "scikit-learn",
        "Its partial AUC is standardised.",
        "Pass partial.auc.correct = TRUE in R.",
        uses="max_fpr",
    ),
    "scikit-learn log loss": KnownCause(
        "scikit-learn", "log_loss is a mean, not a sum.", "Pass normalize=False.", uses="log_loss", unless="normalize"
    ),
    "level order": KnownCause(
        "pandas",
        "The levels of text are sorted, so the reference level may not be R's.",
        "Keep the column a categorical, with its levels in R's order.",
        uses=r"get_dummies|\bC\(|~|OneHotEncoder",
        when=lambda s: s.unsorted_levels() and any(x.cause == "reference level" for c in s.differing for x in c.leads),
    ),
    "pandas cut": KnownCause(
        "pandas",
        "cut is closed on the right, and the R code puts a value on a boundary in the higher group.",
        "Pass right=False.",
        uses=r"\bcut\(",
        unless=r"right\s*=\s*False",
        r_uses=r"nricens|nribin|findInterval|cut2|right\s*=\s*F",
    ),
    "pandas dropna": KnownCause(
        "pandas",
        "dropna() drops a row that lacks any column, and R's models only one that lacks a variable of theirs.",
        "Pass subset=.",
        uses=r"\bdata\.dropna\(\)",
        r_uses=r"\A(?!.*(?:na\.omit|complete\.cases)\(data\))",
        when=Situation.incomplete_rows,
    ),
    "random stream": KnownCause(
        "NumPy",
        "Its random stream is not R's, so a bootstrap shares about one digit whatever the seed.",
        "Draw with pyimpl.RandomStream(seed).",
        uses=r"\brandom\b|default_rng|random_state|\.sample\(|\bresample\(",
        unless="RandomStream",
        r_uses=r"sample|boot|runif|rnorm|rbinom",
    ),
}


def known_causes(situation: Situation) -> list[Lead]:
    return [
        Lead(name, f"{known.package}: {known.cause} {known.remedy}")
        for name, known in KNOWN_CAUSES.items()
        if known.applies(situation)
    ]
