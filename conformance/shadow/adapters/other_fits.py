"""MASS's polr, logistf, and metafor's rma."""

from dataclasses import replace
from typing import Any

import numpy as np

from conformance.cases.tolerances import LOGISTF, PAULE_MANDEL, POLR
from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import floats, omitting
from conformance.shadow.adapters.fitting import Fitting, earlier_fit
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke
from conformance.tolerance import Tolerance

_STOPS_SHORT = {"*": "fitting.ordinal:polr_stops_short"}
_TAU = {"REML": None, "ML": "ml", "DL": "dl", "PM": "pm", "SJ": "sj", "FE": "fixed", "EE": "fixed", "CE": "fixed"}
_TRANSFORMS = {"exp": "np.exp", "plogis": "special.expit", "transf.ilogit": "special.expit"}
_FIRTH_P = Tolerance(
    "logistf's p-values",
    LOGISTF.rtol,
    1e-15,
    "logistf stops once a likelihood is steady to 1e-5, which moves a small p-value by about that share of itself. It "
    "takes it as 1 - pchisq, which has no digits below 1e-16.",
)
# Cochran's Q does not depend on the root.
_OF_TAU = ("estimate", "se", "p_value", "lower", "upper", "*_squared", "moderator_test", "prediction_limits")
_FEW_STUDIES = dict.fromkeys(("lower", "upper", "prediction_limits"), "pooling.pool:few_studies")


@adapter(
    "MASS::polr",
    python="rp.proportional_odds(formula, data)",
    r="c(other_polr(value), list(deviance = value$deviance))",
    right="other_polr_right(value)",
    facts="fitting_facts(value)",
    in_data=("subset", "weights"),
    harmless=("Hess", "model"),
)
def polr(call: Call) -> Repeat:
    call.choice("method", ("logistic",), "logistic")
    fitting = Fitting.of(Rows.of(call, "formula", "weights"), "polr")
    if fitting.coding is not None:
        raise NotUnderstood("Its thresholds are understood for treatment contrasts, and an ordered factor has others.")
    quantities = {"coef": "value.coef.dropna()", "se": "value.se.dropna()", "deviance": "-2 * value.loglik"}
    code = fitting.code("rp.proportional_odds")
    return Repeat(code, quantities, tolerances={"*": POLR}, defects=_STOPS_SHORT, notes=fitting.notes)


@adapter(
    "MASS::summary.polr",
    python="fit.summary()",
    r="""table <- value$coefficients[names(c(value$zeta, coef(arguments$object))), ]
        list(coef = table[, 1], se = table[, 2])""",
    right="other_polr_right(arguments$object, TRUE)",
    harmless=("digits",),
)
def summary_polr(call: Call) -> Repeat:
    quantities = {"coef": 'value["estimate"].dropna()', "se": 'value["se"].dropna()'}
    step, _ = earlier_fit(call, "object", "polr")
    return Repeat(f"{step.variable}.summary()", quantities, tolerances={"*": POLR}, defects=_STOPS_SHORT)


@adapter(
    "MASS::predict.polr",
    python="fit.predict(data)",
    r="list(predicted = if (is.factor(value)) as.integer(value) else unname(value))",
)
def predict_polr(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "polr")
    code = invoke(f"{step.variable}.predict", *([fitting.new_rows(call)] if call.has("newdata") else []))
    code = code if call.has("newdata") else fitting.by_row(code)
    if call.choice("type", ("class", "probs"), "class") == "probs":
        return Repeat(code, {"predicted": "value"}, tolerances={"*": POLR})
    if not (np.diff(np.sort(call.attempt(code))[:, -2:]) > 2 * POLR.atol).all():
        raise NotUnderstood("Some row has no likeliest level, within the precision of polr. Ask for the chances.")
    return Repeat(code, {"predicted": "value.to_numpy().argmax(axis=1) + 1"})


@adapter(
    "MASS::confint.polr",
    python="rp.profile_limits(fit)",
    r="linear_limits(value)",
    harmless=("trace",),
)
def confint_polr(call: Call) -> Repeat:
    step, _ = earlier_fit(call, "object", "polr")
    code = invoke("rp.profile_limits", step.variable, level=call.value("level"))
    return Repeat(code, {end: f'value["{end}"]' for end in ("lower", "upper")}, tolerances={"*": POLR})


def _firth(fit: str, level: Code | None) -> dict[str, str]:
    table = invoke(f"{fit}.summary", level=level)
    found = {name: f'{table}["{name}"]' for name in ("p_value", "lower", "upper")}
    return found | {"coef": f"{fit}.coef", "se": f"{fit}.se", "statistic": f"{fit}.likelihood_ratio.statistic"}


@adapter(
    "logistf::logistf",
    python="rp.logistic(formula, data, firth=True)",
    r="other_logistf(value)",
    facts="""c(fitting_facts(value), list(levels = levels(model.response(value$model)),
        stopped = other_logistf_stopped(value, arguments),
        ordered = any(vapply(value$model[-1], function(x) is.ordered(x) || !is.null(attr(x, "contrasts")), NA))))""",
    in_data=("weights", "offset"),
    harmless=("model",),
)
def logistf(call: Call) -> Repeat:
    call.only(pl=True, firth=True, flic=False)
    call.ignore("control", "plcontrol")
    if any(call.facts["stopped"]):
        raise NotUnderstood("R's search for an estimate or a limit did not converge. Raise its `maxit`.")
    if any(call.facts["ordered"]):
        raise NotUnderstood("Python has profile limits for treatment contrasts alone, and this fit has others.")
    fitting, levels = Fitting.of(Rows.of(call, "formula", "weights", "offset"), "logistf"), call.facts["levels"]
    code = fitting.code("rp.logistic", positive=call.constant(levels[1], "positive") if levels else None, firth=True)
    level = Code(f"1 - {call.value('alpha')}") if call.has("alpha") else None
    tolerances = {"p_value": _FIRTH_P, "*": LOGISTF}
    return Repeat(code, _firth("value", level), tolerances=tolerances, notes=fitting.notes | {"level": level})


@adapter("logistf::summary.logistf", python="fit.summary()", r="other_logistf(arguments$object)")
def summary_logistf(call: Call) -> Repeat:
    """R prints the fit and gives it back, so later calls work on this result."""
    step, _ = earlier_fit(call, "object", "logistf")
    return replace(step.repeat, code=step.variable)


@adapter("logistf::confint.logistf", python="fit.summary()", r="linear_limits(value)", harmless=("level", "parm"))
def confint_logistf(call: Call) -> Repeat:
    """R gives all the limits of the fit, whatever `parm` and `level` say."""
    step, _ = earlier_fit(call, "object", "logistf")
    ends = {end: f'np.exp(value["{end}"])' if call.flag("exp") else f'value["{end}"]' for end in ("lower", "upper")}
    return Repeat(invoke(f"{step.variable}.summary", level=step.notes["level"]), ends, tolerances={"*": LOGISTF})


def _pooled(fit: str, regressed: bool) -> dict[str, str]:
    table = f"{fit}.table" if regressed else f"{fit}.coefficients"
    found = {name: f'{table}["{name}"]' for name in ("estimate", "se", "p_value", "lower", "upper")}
    tests = {"heterogeneity_test": f"{fit}.heterogeneity", "moderator_test": f"{fit}.moderator_test"}
    found |= {name: f"[{test}.statistic, {test}.p_value]" for name, test in tests.items()}
    return found | {"tau_squared": f"{fit}.tau2", "i_squared": f"{fit}.i_squared"}


@adapter(
    "metafor::rma",
    "metafor::rma.uni",
    python='rp.pool(estimate, se, like="metafor")',
    r="other_rma(value)",
    facts="list(regressed = !value$int.only)",
    in_data=("yi", "vi", "sei", "subset", "slab"),
    harmless=("slab", "digits", "verbose", "measure"),
)
def rma(call: Call) -> Repeat:
    spread = "vi" if call.has("vi") else "sei"
    rows = Rows.of(call, "mods", "yi", spread) if call.has("mods") else None
    if rows:
        estimate, se = rows.extra("yi"), rows.extra(spread)
    else:
        call.ignore("data")
        estimate, se = floats(call, "yi"), floats(call, spread)
        if call.has("subset"):
            if call.argument("subset", "array").series.dtype != bool:
                raise call.refusal("subset")
            estimate, se = (Code(f"{column}[{call.column('subset')}]") for column in (estimate, se))
    columns = estimate, Code(f"np.sqrt({se})") if spread == "vi" else se
    test = call.choice("test", {"z": None, "t": "t", "knha": "knha", "hksj": "knha", "adhoc": "adhoc"}, "z")
    options: dict[str, Any] = {"method": call.choice("method", _TAU, "REML"), "test": test}
    if call.has("level"):
        options["level"] = Code(f"{call.value('level')}{' / 100' if call.peek('level') > 1 else ''}")
    options["nan_policy"] = omitting(*(call.attempt(str(column)) for column in columns))
    regressed = any(call.facts["regressed"])
    further = invoke(".regress", rows.table, rows.formula(rows.terms)) if rows and regressed else ""
    code, right = (invoke("rp.pool", *columns, **options, like=like) + further for like in ("metafor", None))
    return Repeat(
        code,
        _pooled("value", regressed),
        right=right,
        defects=({} if test else _FEW_STUDIES) | {"i_squared": "pooling.pool:small_units"},
        negligible=0.01,
        tolerances=dict.fromkeys(_OF_TAU, PAULE_MANDEL) if options["method"] == "pm" else {},
        notes={"regressed": regressed},
    )


@adapter("metafor::summary.rma", python="print(pooled)", r="other_rma(value)", harmless=("digits",))
def summary_rma(call: Call) -> Repeat:
    step = call.earlier("object", "metafor::rma", "metafor::rma.uni")
    return replace(step.repeat, code=step.variable, right=None)


@adapter(
    "metafor::predict.rma",
    python="pooled.to_frame()",
    r="""c(list(estimate = value$pred, lower = value$ci.lb, upper = value$ci.ub),
        if (!is.null(value$pi.lb)) list(prediction_limits = cbind(value$pi.lb, value$pi.ub)))""",
    harmless=("digits",),
)
def predict_rma(call: Call) -> Repeat:
    step = call.earlier("object", "metafor::rma", "metafor::rma.uni")
    code = f"{step.variable}.{'predict' if step.notes['regressed'] else 'to_frame'}()"
    if call.has("transf"):
        if (function := _TRANSFORMS.get(call.argument("transf").code.rpartition("::")[2])) is None:
            raise call.refusal("transf")
        code = f"{function}({code})"
    quantities = {name: f'value["{name}"]' for name in ("estimate", "lower", "upper")}
    quantities["prediction_limits"] = 'value[["prediction_lower", "prediction_upper"]]'
    return replace(step.repeat, code=code, quantities=quantities, right=None)
