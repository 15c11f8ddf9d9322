"""What is known of each measure, and the measures of either kind of outcome by name.

The verdicts on binary measures are those of Van Calster et al. (Lancet Digital Health 2025). A survival measure has
that of its binary counterpart, except that a C index is not proper for risks at a horizon (Blanche et al. 2019).
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

import pandas as pd

from pyimpl.core.errors import InputError, suggestion

Better = Literal["higher", "lower", "nearer 0", "nearer 1"] | None


@dataclass(frozen=True)
class Measure:
    """A proper measure is best, in expectation, for the true risks. One with unclear focus mixes two questions."""

    label: str
    domain: str
    proper: str | None
    advice: str | None
    better: Better = "higher"
    clear_focus: bool = True


_DESCRIPTIVE, _ASYMPTOTIC = "descriptive, only in pairs", "asymptotically strictly"

MEASURES = {
    "auroc": Measure("AUROC", "discrimination", "semi", "recommended"),
    "auprc": Measure("Area under precision-recall", "discrimination", "semi", "inadvisable", clear_focus=False),
    "average_precision": Measure("Average precision", "discrimination", "semi", "inadvisable", clear_focus=False),
    "pauroc": Measure("Partial AUROC", "discrimination", "semi", "inadvisable", clear_focus=False),
    "auc": Measure("Time-dependent AUC", "discrimination", "semi", "recommended"),
    "harrell_c": Measure("Harrell's C", "discrimination", "improper", "descriptive"),
    "uno_c": Measure("Uno's C", "discrimination", "improper", "descriptive"),
    "oe_ratio": Measure("O:E ratio", "calibration", "semi", "optional", "nearer 1"),
    "calibration_intercept": Measure("Calibration intercept", "calibration", "semi", "optional", "nearer 0"),
    "calibration_slope": Measure("Calibration slope", "calibration", "semi", "optional", "nearer 1"),
    "eci": Measure("Estimated calibration index", "calibration", "semi", "optional", "lower"),
    "ici": Measure("Integrated calibration index", "calibration", "semi", "optional", "lower"),
    "ece": Measure("Expected calibration error", "calibration", "semi", "optional", "lower"),
    "e50": Measure("Median calibration error", "calibration", "semi", "optional", "lower"),
    "e90": Measure("90th percentile of calibration error", "calibration", "semi", "optional", "lower"),
    "emax": Measure("Largest calibration error", "calibration", "semi", "optional", "lower"),
    "loglik": Measure("Log-likelihood", "overall", "strictly", "optional"),
    "logloss": Measure("Log loss", "overall", "strictly", "optional", "lower"),
    "brier": Measure("Brier score", "overall", "strictly", "optional", "lower"),
    "scaled_brier": Measure("Scaled Brier score", "overall", _ASYMPTOTIC, "optional"),
    "r2_mcfadden": Measure("McFadden's R-squared", "overall", _ASYMPTOTIC, "optional"),
    "r2_cox_snell": Measure("Cox-Snell R-squared", "overall", _ASYMPTOTIC, "optional"),
    "r2_nagelkerke": Measure("Nagelkerke's R-squared", "overall", _ASYMPTOTIC, "optional"),
    "discrimination_slope": Measure("Discrimination slope", "overall", "improper", "inadvisable"),
    "mape": Measure("Mean absolute prediction error", "overall", "improper", "inadvisable", "lower"),
    "accuracy": Measure("Accuracy", "classification", "improper", "inadvisable"),
    "balanced_accuracy": Measure("Balanced accuracy", "classification", "improper", "inadvisable"),
    "youden": Measure("Youden's index", "classification", "improper", "inadvisable"),
    "dor": Measure("Diagnostic odds ratio", "classification", "improper", "inadvisable"),
    "kappa": Measure("Kappa", "classification", "improper", "inadvisable"),
    "f1": Measure("F1", "classification", "improper", "inadvisable", clear_focus=False),
    "mcc": Measure("Matthews correlation", "classification", "improper", "inadvisable"),
    "sensitivity": Measure("Sensitivity", "classification", "improper", _DESCRIPTIVE),
    "specificity": Measure("Specificity", "classification", "improper", _DESCRIPTIVE),
    "ppv": Measure("Positive predictive value", "classification", "improper", _DESCRIPTIVE),
    "npv": Measure("Negative predictive value", "classification", "improper", _DESCRIPTIVE),
    "net_benefit": Measure("Net benefit", "clinical utility", "semi", "recommended"),
    "standardized_net_benefit": Measure("Standardised net benefit", "clinical utility", "semi", "recommended"),
    "expected_cost": Measure("Expected cost", "clinical utility", "semi", "recommended", "lower"),
    "expected_cost_threshold": Measure("Threshold of least expected cost", "clinical utility", None, None, None),
}

BINARY_ROWS = [name for name in MEASURES if name not in ("auc", "harrell_c", "uno_c", "e50", "e90", "emax")]
CENSORED_ROWS = ["harrell_c", "uno_c", "auc", "brier", "scaled_brier", "oe_ratio", "calibration_slope"]
CENSORED_ROWS += ["ici", "e50", "e90", "emax", "net_benefit"]
CORE = {name for name, measure in MEASURES.items() if measure.advice in ("recommended", "descriptive", None)}
SURVIVAL_CORE = CORE | {"oe_ratio", "calibration_slope", "ici"}
AT_THE_THRESHOLD = {name for name, measure in MEASURES.items() if measure.domain == "classification"}
AT_THE_THRESHOLD |= {"net_benefit", "standardized_net_benefit"}

_SHARES = ("auroc", "auc", "harrell_c", "uno_c", "sensitivity", "specificity", "ppv", "npv")
POOLING_SCALES: dict[str, Literal["identity", "log", "logit"]] = {
    **dict.fromkeys(_SHARES, "logit"),
    "oe_ratio": "log",
    "dor": "log",
}
"""Those on which a measure is nearer to normal than on its own (Marshall et al. 2009, Debray et al. 2019)."""


def choose_rows(names: str | Iterable[str] | None, *, censored: bool, threshold: float | None) -> list[str]:
    """The measures that a user named, checked. With None, all that apply."""
    known = CENSORED_ROWS if censored else BINARY_ROWS
    needy = {name for name in known if MEASURES[name].domain in ("classification", "clinical utility")}
    if names is None:
        return [name for name in known if threshold is not None or name not in needy]
    rows = list(
        dict.fromkeys(map(str, [names] if isinstance(names, str) or not isinstance(names, Iterable) else names))
    )
    if not rows:
        raise InputError("measures names no measure. Name some, or leave it out for all.", "measures")
    for name in rows:
        if name not in known:
            kind = "survival" if censored else "binary"
            raise InputError(f"{name!r} is not a measure of a {kind} outcome. {suggestion(name, known)}", "measures")
        if threshold is None and name in needy:
            raise InputError(f"{name} needs threshold=, the risk from which a patient would be treated.", "threshold")
    return rows


def describe_measures(rows: Iterable[str]) -> pd.DataFrame:
    """The domain, properness, focus and advice of each measure."""
    table = pd.DataFrame.from_dict({name: asdict(MEASURES[name]) for name in rows}, orient="index")
    return table[["domain", "proper", "clear_focus", "advice"]]
