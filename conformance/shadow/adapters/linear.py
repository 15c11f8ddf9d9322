"""glm and lm, with their summaries, predictions, residuals and limits."""

from dataclasses import replace

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.fitting import Fitting, earlier_fit
from conformance.shadow.call import Call
from conformance.shadow.recording import Argument
from conformance.shadow.rows import Rows
from conformance.shadow.source import VALUE, Code, invoke, literal
from conformance.shadow.steps import Step
from pyimpl import GlmFit, OrdinalFit
from pyimpl.kernels.links import LINKS
from pyimpl.regression import glm_families
from pyimpl.regression.glm_families import KINDS

# The fits of kind "glm" are those of rp.logistic. The others are those of rp.glm.
LINEAR = ("glm", "other glm", "lm")
ROUNDED_WEIGHTS = "fitting.logistic:fractional_weights"
_STATSMODELS_LINKS = glm_families.LINKS | {"cauchit": "Cauchy"}
_IN_DATA = ("subset", "weights", "offset", "etastart", "mustart")


def linear_fit(call: Call, name: str | Argument, *others: str) -> tuple[Step, Fitting]:
    """An earlier glm or lm, or a fit of one of the `others`."""
    step, fitting = earlier_fit(call, name, *LINEAR, *others)
    if step.notes.get("ran_away"):
        raise NotUnderstood("R's fit ran away from the maximum, so nothing that R derives from it is right.")
    return step, fitting


def fit_quantities(call: Call, fitting: Fitting) -> dict[str, str]:
    """Those of linear_glm and linear_lm."""
    found = fitting.estimates(call) | {"loglik": "value.loglik", "aic": "value.aic", "fitted": "value.predict()"}
    if fitting.kind == "lm":
        return found | {"deviance": "value.deviance", "df": "value.n - value.rank"}
    return found | {
        "deviance": "[value.null_deviance, value.deviance]",
        "df": "[value.n - value.n_intercepts, value.n - value.rank]",
    }


def coefficients(call: Call, step: Step, fitting: Fitting) -> dict[str, str]:
    """The columns of a fit's summary, in R's contrasts."""
    fit, by_t = step.variable, isinstance(step.value, GlmFit)
    if fitting.coding is None:
        columns = {"estimate": "estimate", "se": "se", "statistic": "statistic" if by_t else "z", "p_value": "p_value"}
        return {name: f'{VALUE}["{column}"]' for name, column in columns.items()}
    found = fitting.estimates(call, f"{fit}.coef", f"{fit}.covariance")
    p_value = f"2 * stats.t.sf(abs({found['z']}), {fit}.df)" if by_t else found["p_value"]
    return {"estimate": found["coef"], "se": found["se"], "statistic": found["z"], "p_value": p_value}


def limits(call: Call, step: Step, fitting: Fitting, kind: str, level: Code | None) -> Code:
    """A table with lower and upper. They are of `kind` "profile", "t" or "normal"."""
    fit = step.variable
    if kind == "profile":
        if fitting.coding is not None:
            raise NotUnderstood("Python has profile limits for treatment contrasts alone, and this fit has others.")
        return invoke("rp.profile_limits", fit, level=level, like="confint")
    if (
        fitting.coding is None
        and (kind == "t") == isinstance(step.value, GlmFit)
        and fitting.kind in (*LINEAR, "coxph")
    ):
        return invoke(f"{fit}.summary", level=level)
    found = fitting.estimates(call, f"{fit}.coef", f"{fit}.covariance")
    quantile = f"{fit}.quantile({level or 0.95})" if kind == "t" else f"stats.norm.ppf((1 + {level or 0.95}) / 2)"
    ends = {
        end: Code(f"{found['coef']} {sign} {quantile} * {found['se']}")
        for end, sign in (("lower", "-"), ("upper", "+"))
    }
    return invoke("pd.DataFrame", ends)


def linear_summary(fit: str) -> dict[str, str]:
    """What summary.lm has below its table."""
    df = f"{fit}.rank - {fit}.n_intercepts"
    return {
        "sigma": f"np.sqrt({fit}.dispersion)",
        "r_squared": f"{fit}.r_squared",
        "adjusted_r_squared": f"1 - (1 - {fit}.r_squared) * ({fit}.n - {fit}.n_intercepts) / {fit}.df",
        "f": (f := f"({fit}.null_deviance - {fit}.deviance) / ({df}) / {fit}.dispersion"),
        "f_df": df,
        "f_p_value": f"stats.f.sf({f}, {df}, {fit}.df)",
        "df": f"{fit}.df",
    }


@adapter(
    "stats::glm",
    python="rp.logistic(formula, data), or rp.glm(formula, data, family)",
    r="linear_glm(value)",
    right="linear_glm_right(value)",
    facts="linear_facts(value)",
    in_data=_IN_DATA,
    harmless=("model", "x", "y", "singular.ok", "trace"),
)
def glm(call: Call) -> Repeat:
    call.ignore("family", "control", "epsilon", "maxit")
    call.only(method="glm.fit")
    family, link = call.facts["family"]
    family, link = family.lower().replace(".", "_"), link.replace("1/mu^2", "inverse_squared")
    binary = family == "binomial" and link in LINKS and not any(call.facts["shares"])
    if not binary and (family not in KINDS or link not in KINDS[family].links):
        raise call.refusal("family")
    rows = Rows.of(call, "formula", "weights", "offset")
    fitting, levels = Fitting.of(rows, "glm" if binary else "other glm"), call.facts["levels"] or []
    if len(levels) > (2 if binary else 0):
        fitting = replace(fitting, text=f"{rows.outcome} != {literal(levels[0])}{fitting.text[len(rows.outcome) :]}")
    if binary:
        positive = call.constant(levels[1], "positive") if len(levels) == 2 else None
        code = fitting.code("rp.logistic", positive=positive, link=None if link == "logit" else link)
    elif fitting.idle and family == "gaussian":
        raise NotUnderstood("With weights of 0, R's likelihood of a Gaussian glm is infinite. lm's is not.")
    else:
        usual = link == KINDS[family].links[0]
        code = fitting.code("rp.glm", family=None if family == "gaussian" else family, link=None if usual else link)
    if call.facts["iterations"] not in (None, [call.attempt(code).iterations]):
        raise NotUnderstood("Its `control` stops the fit at another step than glm's own rule, which Python follows.")
    defects = dict.fromkeys(("loglik", "aic"), ROUNDED_WEIGHTS)
    if ran_away := any(call.facts["ran_away"]):
        defects = {"*": "fitting.inference:large_weights"}
    notes = fitting.notes | {"ran_away": ran_away}
    return Repeat(code, fit_quantities(call, fitting), defects=defects, notes=notes)


@adapter(
    "stats::lm",
    "stats::aov",
    python="rp.glm(formula, data)",
    r="linear_lm(structure(value, class = 'lm'))",
    facts="linear_facts(structure(value, class = setdiff(class(value), c('maov', 'aov'))))",
    in_data=_IN_DATA,
    harmless=("model", "x", "y", "qr", "singular.ok", "projections"),
)
def lm(call: Call) -> Repeat:
    call.only(method="qr")
    fitting = Fitting.of(Rows.of(call, "formula", "weights", "offset"), "lm")
    return Repeat(fitting.code("rp.glm"), fit_quantities(call, fitting), notes=fitting.notes)


@adapter(
    "stats::summary.glm",
    python="fit.summary()",
    r="""c(linear_coefficients(value), with(value, list(
        dispersion = dispersion, deviance = c(null.deviance, deviance), df = c(df.null, df.residual), aic = aic)))""",
    right="list(aic = value$aic + linear_aic_gap(arguments$object))",
    harmless=("digits",),
)
def summary_glm(call: Call) -> Repeat:
    call.only(correlation=False)
    step, fitting = linear_fit(call, "object")
    fit = step.variable
    quantities = coefficients(call, step, fitting) | {
        "dispersion": "1" if fitting.kind == "glm" else f"{fit}.dispersion",
        "deviance": f"[{fit}.null_deviance, {fit}.deviance]",
        "df": f"[{fit}.n - {fit}.n_intercepts, {fit}.n - {fit}.rank]",
        "aic": f"{fit}.aic",
    }
    return Repeat(f"{fit}.summary()", quantities, defects={"aic": ROUNDED_WEIGHTS}, tolerances=step.repeat.tolerances)


@adapter(
    "stats::summary.lm",
    python="fit.summary()",
    r="linear_summary(value)",
    harmless=("digits",),
)
def summary_lm(call: Call) -> Repeat:
    call.only(correlation=False)
    step, fitting = earlier_fit(call, "object", "lm")
    return Repeat(f"{step.variable}.summary()", coefficients(call, step, fitting) | linear_summary(step.variable))


@adapter(
    "stats::predict.glm",
    "stats::predict.lm",
    python="fit.predict(data), or fit.linear_predictor(data)",
    r="linear_predicted(value)",
    right="linear_predicted_right(value, arguments)",
    facts="with(arguments, list(offset = fitting_offset(object, arguments$newdata), learns = linear_learns(object)))",
    unpack="linear_as_table(arguments$newdata)",
    # R has no such argument, and predicts for the rows of the fit.
    harmless=("data",),
)
def predict(call: Call) -> Repeat:
    step, fitting = linear_fit(call, "object")
    fit, of_lm = step.variable, call.function == "stats::predict.lm"
    if of_lm != (fitting.kind == "lm"):
        raise NotUnderstood("It is the method of another kind of fit.")
    if call.has("na.action") and not call.argument("na.action").code.endswith("na.pass"):
        raise call.refusal("na.action")
    on_link = (
        call.choice("type", ("response",) if of_lm else ("link", "response"), "response" if of_lm else "link") == "link"
    )
    rows = [fitting.new_rows(call)] if call.has("newdata") else []

    def by_row(method: str) -> Code:
        code = invoke(f"{fit}.{method}", *rows)
        return code if rows else fitting.by_row(code)

    predicted, se = by_row("linear_predictor" if on_link else "predict"), by_row("linear_predictor_se")
    if not (on_link or of_lm):
        link = step.value.link
        slope = f"sm.families.links.{_STATSMODELS_LINKS[link]}().inverse_deriv({by_row('linear_predictor')})"
        se = Code(f"{se} * np.abs({slope})")
    columns = {"predicted": predicted} | ({"se": se} if call.flag("se.fit") else {})
    interval = call.choice("interval", ("none", "confidence", "prediction"), "none") if of_lm else "none"
    level = call.value("level", 0.95) if of_lm else None
    if interval != "none":
        if interval == "prediction" and "weights" in fitting.rows.extras and not rows:
            raise NotUnderstood("Its prediction intervals depend on the weights of the fit.")
        spread = se if interval == "confidence" else f"np.sqrt({se} ** 2 + {fit}.dispersion)"
        margin = f"{fit}.quantile({level}) * {spread}"
        columns |= {"lower": Code(f"{predicted} - {margin}"), "upper": Code(f"{predicted} + {margin}")}
    learns = any(call.facts["learns"]) and not step.value.coef.isna().any()
    defects = {"*": "fitting.transforms:learnt_once" if learns else "fitting.unknown_risks:empty_cell"}
    if len(columns) == 1:
        return Repeat(predicted, {"predicted": VALUE}, defects=defects, is_vector=True)
    return Repeat(invoke("pd.DataFrame", columns), {name: f'{VALUE}["{name}"]' for name in columns}, defects=defects)


@adapter(
    "stats::residuals.glm",
    "stats::residuals.lm",
    python="fit.residuals(kind)",
    r="list(residuals = unname(value))",
)
def residuals(call: Call) -> Repeat:
    step, fitting = linear_fit(call, "object")
    usual = "deviance" if call.function == "stats::residuals.glm" else "working"
    kind = call.choice("type", ("deviance", "pearson", "working", "response"), usual)
    kind = "response" if (kind, fitting.kind) == ("working", "lm") else kind
    code = invoke(f"{step.variable}.residuals", *([] if kind == "deviance" else [kind]))
    return Repeat(fitting.by_row(code), {"residuals": VALUE}, is_vector=True)


@adapter(
    "stats::confint.glm",
    "stats::confint.lm",
    "stats::confint.default",
    python='rp.profile_limits(fit, like="confint"), or fit.summary()',
    r="linear_limits(value)",
    facts="linear_chosen(arguments)",
    harmless=("trace",),
)
def confint(call: Call) -> Repeat:
    call.only(test="LRT")
    call.ignore("parm")
    step, fitting = linear_fit(call, "object", "coxph", "cph", "lrm", "ols", "survreg", "psm")
    if isinstance(step.value, OrdinalFit):
        raise NotUnderstood(f"It is not understood for this result of {step.function}.")
    kind = {"glm": "profile", "lm": "t", "default": "normal"}[call.function.rpartition(".")[2]]
    code = limits(call, step, fitting, kind, call.value("level"))
    if (chosen := call.facts["chosen"]) is not None:
        if np.isnan(np.array(chosen, dtype=float)).any():
            raise call.refusal("parm")
        code = Code(f"{code}.iloc[{literal(chosen)}]")
    defects = {"*": next(iter(step.repeat.defects.values()))} if step.repeat.right and step.repeat.defects else {}
    return Repeat(code, {end: f'{VALUE}["{end}"]' for end in ("lower", "upper")}, defects=defects)
