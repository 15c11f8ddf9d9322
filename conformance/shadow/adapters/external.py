"""Two packages that validation studies use beside rms and dcurves: CalibrationCurves and rmda."""

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import complete, floats, omitting
from conformance.shadow.adapters.rms_fitting import COMPLEMENT
from conformance.shadow.adapters.rms_validation import NO_GAIN
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke, literal

_AS_IN_RMS = ("Dxy", "C (ROC)", "U", "U:Chi-sq", "U:p", "Brier", "Slope")
_BENEFITS = ("net_benefit", "standardized_net_benefit", "true_positives", "treat_all")
_DRAWING = """
    pl CL.* lty.* col.* lwd* logistic.cal ?lab ?lim m g cuts *loc dostats roundstats riskdist cex* connect.* d?lab
    dist.label* line.bins cutoff las length.seg y.intersp main
"""


@adapter(
    "CalibrationCurves::val.prob.ci.2",
    python="rp.evaluate(y, risk), and rp.val_prob(y, risk)",
    r="""c(as.list(value$stats), lapply(list(c_limits = value$Cindex, intercept_limits = value$Calibration$Intercept,
                                             slope_limits = value$Calibration$Slope), function(x) unname(x[-1])))""",
    harmless=tuple(_DRAWING.split()),
)
def calibration(call: Call) -> Repeat:
    """Unlike val.prob's, its R2 and D are those of the recalibrated risks, and its intercept has a slope of 1."""
    call.choice("smooth", ("loess",), "loess")
    call.choice("method.ci", ("pepe",), "pepe")
    y, risk = floats(call, "y"), floats(call, "p") if call.has("p") else f"special.expit({floats(call, 'logit')})"
    if omitting(call.attempt(y), risks := call.attempt(risk)) or not risks.between(0, 1, "neither").all():
        raise NotUnderstood("It is understood for complete rows, with no risk of 0 or 1.")
    level, rows = call.value("cl.level", 0.95), f'pd.DataFrame({{"y": {y}, "logit": special.logit({risk})}})'
    parts = {
        "measures": invoke("rp.val_prob", y, Code(risk)),
        "auc": Code(f'rp.roc({y}, {risk}, like="pROC").auc'),
        "line": invoke("rp.logistic", "y ~ logit", Code(rows), like="lrm"),
        "shift": invoke("rp.logistic", "y ~ offset(logit)", Code(rows), like="lrm"),
        "gaps": Code(f"{risk} - loess({risk}.to_numpy(copy=True), {y}.to_numpy(copy=True)).predict({risk}).values"),
    }
    auc, line, grid = 'value["auc"]', 'value["line"]', "np.arange(1, 2000) / 2000"
    margins = f"np.array(stats.norm.interval({level})) * {auc}.se / {auc}.value / (1 - {auc}.value)"
    quantities = {name: f'value["measures"]["{name}"]' for name in _AS_IN_RMS} | {
        "R2": f"{line}.r_squared",
        "D": (index := f"({line}.likelihood_ratio.statistic - 1) / {line}.n"),
        "D:Chi-sq": f"{line}.likelihood_ratio.statistic",
        "D:p": f"{line}.likelihood_ratio.p_value",
        "Q": f'{index} - value["measures"]["U"]',
        "Intercept": 'value["shift"].coef.iloc[0]',
        "Emax": f"abs({grid} - special.expit(np.polyval({line}.coef.to_numpy()[::-1], special.logit({grid})))).max()",
        "Brier scaled": f'1 - value["measures"]["Brier"] / {y}.var(ddof=0)',
        "Eavg": 'value["gaps"].abs().mean()',
        "ECI": '100 * (value["gaps"] ** 2).mean()',
        "c_limits": f"special.expit(special.logit({auc}.value) + {margins})",
        "intercept_limits": f'value["shift"].summary(level={level})[["lower", "upper"]].iloc[0]',
        "slope_limits": f'{line}.summary(level={level})[["lower", "upper"]].iloc[1]',
    }
    if call.attempt(code := literal(parts))["line"].coef.iloc[1] <= 0:
        raise NotUnderstood("Its risks rank the patients backwards.")
    ignore = {"c_limits": "Its variance is DeLong's only if no two risks are tied."} if risks.duplicated().any() else {}
    tolerances = {"[DU]:p": COMPLEMENT, "U:Chi-sq": NO_GAIN, "Intercept": NO_GAIN}
    return Repeat(code, quantities, ignore=ignore, tolerances=tolerances)


@adapter(
    "rmda::decision_curve",
    python="rp.decision_curve(y, risk, thresholds, prevalence=)",
    r="external_benefits(value$derived.data)",
    facts="external_facts(value)",
    harmless=("thresholds", "confidence.intervals"),
)
def decision_curve(call: Call) -> Repeat:
    """It fits the model itself, also in each resample, and treats those whose risk is above a threshold."""
    rows, level = Rows.of(call), call.facts["level"]
    call.choice("policy", ("opt-in",), "opt-in")
    if call.has("family") and call.argument("family").about.get("link") != ["logit"]:
        raise call.refusal("family")
    call.choice("study.design", ("cohort",), "cohort")
    call.ignore("population.prevalence")
    if (np.diff(call.facts["thresholds"]) <= 0).any():
        raise call.refusal("thresholds")
    table = complete(rows).table
    y = f"rows_[{call.constant(rows.outcome.strip('`'), 'column')}]"
    if call.flag("fitted.risk"):
        gaps = np.subtract.outer(rows.columns[name := rows.terms.strip("`")].to_numpy(), call.facts["thresholds"])
        if ((gaps > 0) & (gaps < 2e-9)).any():
            raise NotUnderstood("A risk is above a threshold by rounding error alone.")
        risk = f"(rows_[{call.constant(name, 'column')}] - 1e-9).clip(0)"
    else:
        risk = f'rp.logistic({rows.formula()}, rows_, separation="keep").predict()'
    thresholds = call.constant(call.facts["thresholds"], "thresholds")
    samples, n_boot = f"[{table}]", call.value("bootstraps", 500)
    quantities = {name: f"value[0].{name}" for name in _BENEFITS}
    if level:
        n = f"len({table})"
        drawn = f"rp.RandomStream({call.seed()}).sample({n}, {n} * {n_boot}, replace=True).reshape(-1, {n}) - 1"
        samples = f"[{table}, *({table}.iloc[drawn_].reset_index(drop=True) for drawn_ in {drawn})]"
        tail = f"(1 - {call.constant(level[0], 'level')}) / 2"
        for end, share in {"lower": tail, "upper": f"1 - {tail}"}.items():
            quantities |= {
                f"{name}_{end}": f'np.quantile([one.{name} for one in value[1:]], {share}, 0, method="inverted_cdf")'
                for name in _BENEFITS
            }
    return Repeat(f"[rp.decision_curve({y}, {risk}, {thresholds}).to_frame() for rows_ in {samples}]", quantities)
