"""broom's tables of a fit."""

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.linear import ROUNDED_WEIGHTS, coefficients, limits, linear_fit, linear_summary
from conformance.shadow.call import Call

_LIMITS = {"broom::tidy.glm": "profile", "broom::tidy.lm": "t", "broom::tidy.coxph": "normal"}


@adapter(
    *_LIMITS,
    python="fit.summary()",
    r="""
        names <- c(estimate = "estimate", se = if ("robust.se" %in% names(value)) "robust.se" else "std.error",
                   statistic = "statistic", p_value = "p.value", lower = "conf.low", upper = "conf.high")
        found <- lapply(names[names %in% names(value)], function(name) setNames(value[[name]], value$term))
        # coxph gives a collinear term an error of 0.
        replace(found, "se", list(replace(found$se, is.na(found$estimate), NA)))
    """,
)
def tidy(call: Call) -> Repeat:
    step, fitting = linear_fit(call, "x", "coxph")
    quantities, level = coefficients(call, step, fitting), call.value("conf.level")
    if call.flag("conf.int"):
        table = limits(call, step, fitting, _LIMITS[call.function], level)
        quantities |= {end: f'{table}["{end}"]' for end in ("lower", "upper")}
    if call.flag("exponentiate"):
        quantities |= {
            name: f"np.exp({quantities[name]})" for name in quantities.keys() & {"estimate", "lower", "upper"}
        }
    return Repeat(f"{step.variable}.summary()", quantities, tolerances=step.repeat.tolerances)


@adapter(
    "broom::glance.glm",
    "broom::glance.lm",
    "broom::glance.coxph",
    python="fit.loglik, fit.aic, fit.deviance",
    r="""
        found <- Filter(function(column) !is.na(column), lapply(value, unname))
        if (inherits(arguments$x, "coxph")) found[names(found) != "nobs"] else found
    """,
    right="""if (gap <- linear_aic_gap(arguments$x))
        list(logLik = value$logLik - gap / 2, AIC = value$AIC + gap, BIC = value$BIC + gap)""",
)
def glance(call: Call) -> Repeat:
    step, fitting = linear_fit(call, "x", "coxph")
    fit = step.variable
    size = f"{fit}.n_events" if fitting.kind == "coxph" else f"{fit}.n"
    if (fitting.kind == "coxph" and step.value.robust) or fitting.idle:
        raise NotUnderstood("It is not understood for a fit with robust errors, or with weights of 0.")
    found = {"logLik": f"{fit}.loglik", "AIC": f"{fit}.aic"}
    found["BIC"] = f"({fit}.aic / 2 + {fit}.loglik) * np.log({size}) - 2 * {fit}.loglik"
    if fitting.kind == "coxph":
        for name, test in {"log": "likelihood_ratio", "sc": "score", "wald": "wald"}.items():
            found |= {f"statistic.{name}": f"{fit}.{test}.statistic", f"p.value.{name}": f"{fit}.{test}.p_value"}
        found |= {
            "statistic.wald": f"round({fit}.wald.statistic, 2)",
            "n": f"{fit}.n",
            "nevent": size,
            "r.squared": f"-np.expm1(-{fit}.likelihood_ratio.statistic / {fit}.n)",
            "r.squared.max": f"-np.expm1(2 * {fit}.null_loglik / {fit}.n)",
            "concordance": f"rp.concordance({fit}).value",
            "std.error.concordance": f"rp.concordance({fit}).se",
        }
    else:
        found |= {"deviance": f"{fit}.deviance", "df.residual": f"{fit}.n - {fit}.rank", "nobs": size}
        found |= {"null.deviance": f"{fit}.null_deviance", "df.null": f"{fit}.n - {fit}.n_intercepts"}
    if fitting.kind == "lm":
        names = {"r.squared": "r_squared", "adj.r.squared": "adjusted_r_squared", "sigma": "sigma"}
        names |= {"statistic": "f", "p.value": "f_p_value", "df": "f_df"}
        found |= {name: linear_summary(fit)[ours] for name, ours in names.items()}
    code = f'{{"loglik": {fit}.loglik, "aic": {fit}.aic}}'
    return Repeat(code, found, defects=dict.fromkeys(("logLik", "AIC", "BIC"), ROUNDED_WEIGHTS))
