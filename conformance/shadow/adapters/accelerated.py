"""survreg, with its summaries, predictions and residuals."""

from __future__ import annotations

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.fitting import Fitting, check_coding, earlier_fit
from conformance.shadow.adapters.hazard_checks import check_models, residuals_of
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke

_DISTRIBUTIONS = {name: name for name in ("weibull", "exponential", "lognormal", "loglogistic")}
_DISTRIBUTIONS["loggaussian"] = "lognormal"
_CONTROLS = ("control", "maxiter", "iter.max", "iter", "rel.tolerance")
_PREDICTIONS = ("response", "link", "lp", "linear", "quantile", "uquantile")


@adapter(
    "survival::survreg",
    python="rp.parametric_survival(formula, data, distribution)",
    r="accelerated_fit(value)",
    facts="accelerated_facts(value, arguments)",
    in_data=("subset", "weights", "cluster"),
    harmless=("model", "x", "y", "score"),
)
def survreg(call: Call) -> Repeat:
    if other := call.facts.get("other"):
        raise NotUnderstood(f"Python has no parametric fit with {other[0]}.")
    call.ignore("dist", "robust", *_CONTROLS)
    if (distribution := _DISTRIBUTIONS.get("".join(call.facts["distribution"] or ()))) is None:
        raise NotUnderstood("Python has the Weibull, exponential, log-normal and log-logistic distributions.")
    if distribution == "weibull" and call.peek("scale") == 1:
        distribution = "exponential"
    elif call.peek("scale", 0) != 0:
        raise call.refusal("scale")
    fitting = Fitting.of(Rows.of(call, "formula", "weights", "cluster"), "survreg")
    if call.has("init"):
        check_coding(fitting)
    cluster, robust = fitting.rows.name("cluster"), any(call.facts["robust"])
    options = {"distribution": None if distribution == "weibull" else distribution, "cluster": cluster}
    options["init"] = call.value("init", several=True)
    code = fitting.code("rp.parametric_survival", **options)
    if call.attempt(code).robust != robust:
        code = fitting.code("rp.parametric_survival", **options, robust=robust)
    if any(map(call.has, _CONTROLS)) and call.facts["iterations"] != [call.attempt(code).iterations]:
        raise NotUnderstood(
            "Its `control` stops the fit at another step than survreg's own rule, which Python follows."
        )
    quantities = fitting.estimates(call) | {
        "scale": "value.scale",
        "log_scale_se": "value.summary().se.iloc[-1]",
        "loglik": "[value.null_loglik, value.loglik]",
        "n": "value.n",
    }
    notes = fitting.notes | {"distribution": distribution}
    return Repeat(code, quantities, notes=notes)


@adapter(
    "survival::summary.survreg",
    python="fit.summary()",
    r="accelerated_summary(value, arguments$object)",
)
def summary(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "survreg")
    call.only(correlation=False)
    fit = step.variable
    quantities = fitting.estimates(call, f"{fit}.coef", f"{fit}.covariance")
    quantities |= {"log_scale": "value.iloc[-1, :4]", "likelihood_ratio": f"{fit}.likelihood_ratio.statistic"}
    return Repeat(f"{fit}.summary()", quantities)


@adapter("survival::predict.survreg", python="fit.predict_time(data, risk)", r="cox_predicted(value)")
def predict(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "survreg")
    kind, with_se = call.choice("type", _PREDICTIONS, "response"), call.flag("se.fit")
    data = [fitting.new_rows(call)] if call.has("newdata") else []
    if step.value.frame.design.offsets and data:
        raise NotUnderstood("R leaves the fit's offset out of its predictions for new rows.")

    def placed(code: str) -> str:
        return code if data else fitting.by_row(code)

    if kind.endswith("quantile"):
        risks = call.value("p", [0.1, 0.9], several=True)
    else:
        call.ignore("p")
        if not with_se:
            code = placed(invoke(f"{step.variable}.linear_predictor", *data))
            return Repeat(f"np.exp({code})" if kind == "response" else code, {"predicted": "value"}, is_vector=True)
        # The risk whose time is the exponential of the linear predictor.
        risks = Code("[1 - np.exp(-1)]" if step.notes["distribution"] in ("weibull", "exponential") else "[0.5]")
    one = placed(invoke(f"{step.variable}.predict_time", *data, risk=Code("risk")))
    predicted, se = "np.log(time.estimate)", "np.log(time.upper / time.estimate) / stats.norm.ppf(0.975)"
    if kind in ("response", "quantile"):
        predicted, se = "time.estimate", f"time.estimate * {se}"
    parts = {"predicted": predicted, "se": se}
    quantities = {name: f"np.column_stack([{part} for time in value])" for name, part in parts.items()}
    return Repeat(f"[{one} for risk in {risks}]", quantities)


@adapter(
    "survival::residuals.survreg", python="fit.residuals(kind)", r="list(residuals = value)", in_data=("collapse",)
)
def residuals(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "survreg")
    call.only(rsigma=True)
    kind = call.choice("type", ("response", "deviance", "dfbeta", "dfbetas", "working"), "response")
    if kind.startswith("dfbeta"):
        check_coding(fitting)
    return Repeat(residuals_of(call, step, fitting, kind, weighted=False), {"residuals": "value"})


@adapter(
    "survival::anova.survreg",
    python="rp.sequential_tests(fit), or rp.sequential_tests(small, [large])",
    r="""Filter(length, list(deviance = value[["-2*LL"]], change = value$Deviance, df = value$Df,
        p_value = if (length(value[["Pr(>Chi)"]])) replace(value[["Pr(>Chi)"]], value$Df %in% 0, NA)))""",
    facts="list(n_models = nrow(value))",
    harmless=("test",),
)
def anova(call: Call) -> Repeat:
    step, _ = earlier_fit(call, "object", "survreg")
    later = [earlier_fit(call, other, "survreg")[0] for other in call.dots()]
    if any(other.notes["distribution"] != step.notes["distribution"] for other in later):
        raise NotUnderstood("Its fits have different distributions.")
    code = invoke("rp.sequential_tests", step.variable, *([[other.variable for other in later]] if later else []))
    check_models(call, code)
    return Repeat(code, {name: f'value["{name}"]' for name in ("deviance", "change", "df", "p_value")})
