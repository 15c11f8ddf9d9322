"""Tests of a fit's terms, their selection and their collinearity: anova, drop1, step, and those of car and lmtest."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.fitting import Fitting, coding_of, earlier_fit
from conformance.shadow.adapters.linear import ROUNDED_WEIGHTS, coefficients, linear_fit
from conformance.shadow.adapters.options import unless_default
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import VALUE, Code, invoke, literal
from conformance.shadow.steps import Step
from pyimpl import Fit
from pyimpl.selection.terms import Terms

_COLUMNS = ("df", "change", "residual_df", "deviance", "statistic", "p_value")
_TESTS = {"Chisq": "chi_squared", "LRT": "chi_squared", "F": "f"}


def _columns(rows: str = "") -> dict[str, str]:
    found = {name: f'{VALUE}["{name}"]{rows}' for name in _COLUMNS}
    return found | {"mean_square": f"{found['change']} / {found['df']}"}


def _of_squares(fit: str, rows: str) -> dict[str, str]:
    return _columns(rows) | {"residuals": f"[{fit}.df, {fit}.deviance]"}


def _test(step: Step, test: str | None) -> str | None:
    """None if it is the default."""
    by_f = not isinstance(step.value, Fit) and np.isfinite(step.value.df)
    return None if test == ("f" if by_f else "chi_squared") else test


def _criterion_gap(fit: str, fitting: Fitting) -> str:
    """For an lm, R's criterion leaves out the constants of the likelihood, and the variance."""
    if fitting.kind != "lm":
        return ""
    if fitting.idle:
        raise NotUnderstood("R counts the rows whose weight is 0 in its criterion.")
    return f" - ({fit}.aic - {fit}.n * np.log({fit}.deviance / {fit}.n) - 2 * {fit}.rank)"


def _term_names(call: Call, step: Step, places: list[float]) -> list[Code]:
    names = Terms(step.value).names
    if [len(names)] != call.facts["n_terms"]:
        raise NotUnderstood("A term of its fit is a matrix, which Python takes for several terms.")
    if np.isnan(np.array(places, dtype=float)).any():
        raise call.refusal("scope")
    return [call.constant(names[int(place)], "term") for place in places]


@adapter(
    "stats::anova.glm",
    "stats::anova.lm",
    "stats::summary.aov",
    python="rp.sequential_tests(fit), or rp.sequential_tests(small, [large])",
    r="terms_with_residuals(if (is.data.frame(value)) value else value[[1]])",
)
def anova(call: Call) -> Repeat:
    (step, fitting), later = linear_fit(call, "object"), [linear_fit(call, other)[0] for other in call.dots()]
    if (fitting.kind == "lm") == (call.function == "stats::anova.glm"):
        raise NotUnderstood("It is the method of another kind of fit.")
    test = call.choice("test", _TESTS, "") if call.has("test") else None
    if fitting.kind == "lm" and not later:
        quantities = _of_squares(step.variable, f'[{VALUE}["df"] > 0]')
        return Repeat(invoke("rp.sequential_tests", step.variable), quantities)
    others = [[other.variable for other in later]] if later else []
    return Repeat(invoke("rp.sequential_tests", step.variable, *others, test=_test(step, test)), _columns())


@adapter(
    "stats::drop1.glm",
    "stats::drop1.lm",
    "stats::drop1.default",
    python="rp.drop_terms(fit)",
    r="terms_table(value)",
    right="if (gap <- linear_aic_gap(arguments$object)) list(aic = value$AIC + gap)",
    facts="""list(terms = terms_places(rownames(value)[-1], terms_labels(arguments$object)),
        n_terms = length(terms_labels(arguments$object)))""",
    harmless=("trace",),
)
def drop1(call: Call) -> Repeat:
    call.only(scale=0)
    step, fitting = linear_fit(call, "object", "coxph")
    fit, test = step.variable, call.choice("test", {"none": None, **_TESTS}, "none")
    if fitting.kind == "coxph" and (step.value.frame.design.strata or step.value.n_omitted):
        raise NotUnderstood("R drops strata as terms, and takes back the incomplete rows. Python does neither.")
    if fitting.kind == "other glm" and step.value.family in ("gamma", "inverse_gaussian"):
        raise NotUnderstood("For this family R approximates the AIC of each model.")
    terms = _term_names(call, step, call.facts["terms"]) if call.has("scope") else None
    if terms is not None and fitting.coding is not None and ":" in fitting.rows.terms:
        raise NotUnderstood("With interactions, what its `scope` leaves out depends on R's contrasts.")
    call.ignore("scope")
    aic = f'{VALUE}["aic"]{_criterion_gap(fit, fitting)}'
    if call.has("k"):
        aic += f' + ({call.value("k")} - 2) * ({fit}.n - {VALUE}["residual_df"])'
    code = invoke("rp.drop_terms", fit, terms=terms, test=_test(step, test))
    return Repeat(code, _columns() | {"aic": aic}, defects={"aic": ROUNDED_WEIGHTS})


@adapter(
    "stats::add1.glm",
    "stats::add1.default",
    python="rp.screen(fit, force=its_terms, scope=..., data=data)",
    r="terms_table(value, -1)",
    facts="list(n_terms = length(terms_labels(arguments$object)))",
    unpack="terms_added(arguments)",
    harmless=("trace",),
)
def add1(call: Call) -> Repeat:
    call.only(scale=0)
    call.ignore("scope")
    call.choice("test", ("none", "LRT", "Chisq"), "none")
    step, fitting = earlier_fit(call, "object", "glm", "coxph")
    fit, size = step.variable, int(call.facts["n_terms"][0])
    if fitting.kind == "glm" and (step.value.frame.weights % 1).any():
        raise NotUnderstood("R rounds the weights for the AIC of each model.")
    force = _term_names(call, step, list(range(size)))
    fitting, scope = _widened(call, fitting)
    code = invoke("rp.screen", fit, force=force or None, scope=scope, data=fitting.table)
    found = {name: f'{VALUE}["{name}"]' for name in ("df", "statistic", "p_value")}
    aic = f"{call.value('k', 2)} * ({fit}.rank + {found['df']}) - 2 * {fit}.loglik - {found['statistic']}"
    found |= {"deviance": f"{fit}.deviance - {found['statistic']}", "aic": aic}
    return Repeat(f"{code}.table.drop({literal(force)})", found, tolerances=step.repeat.tolerances)


@adapter(
    "car::Anova.glm",
    "car::Anova.lm",
    python="rp.drop_terms(fit)",
    r="terms_with_residuals(value[rownames(value) != '(Intercept)', ])",
)
def anova_of_car(call: Call) -> Repeat:
    step, fitting = linear_fit(call, "mod")
    if call.peek("type", 2) not in (2, "2", "II", *(() if fitting.kind == "lm" else (3, "3", "III"))):
        raise call.refusal("type")
    call.only(**{"test.statistic": "F" if fitting.kind == "lm" else "LR"})
    if any(len(variables) > 1 for variables in Terms(step.value).variables):
        raise NotUnderstood("It is understood for a fit without interactions.")
    if fitting.kind == "lm":
        return Repeat(invoke("rp.drop_terms", step.variable), _of_squares(step.variable, "[1:]"))
    if fitting.kind == "other glm" and step.value.family == "gaussian":
        raise NotUnderstood("For a Gaussian fit, it is understood after lm.")
    return Repeat(invoke("rp.drop_terms", step.variable, test=_test(step, "chi_squared")), _columns("[1:]"))


@adapter(
    "stats::step",
    "MASS::stepAIC",
    python="rp.stepwise(fit).fit",
    r="""coef <- c(numeric(), coef(value, complete = TRUE))
    list(coef = coef, se = if (length(coef)) sqrt(diag(vcov(value, complete = TRUE))) else numeric(),
        loglik = as.numeric(logLik(value)), criterion = value$anova$AIC)""",
    facts="terms_selection(value, arguments)",
    unpack="terms_largest(arguments)",
    harmless=("trace",),
)
def step(call: Call) -> Repeat:
    call.only(scale=0, **{"use.start": False})
    start, fitting = linear_fit(call, "object", "coxph")
    fit, frame = start.variable, start.value.frame
    if frame.design.strata and call.function == "stats::step":
        raise NotUnderstood("step takes the strata out of the model first. MASS::stepAIC keeps them, as Python does.")
    if fitting.kind == "other glm" and start.value.family in ("gamma", "inverse_gaussian"):
        raise NotUnderstood("For this family R chooses each step by an approximate AIC.")
    if fitting.kind == "glm" and (frame.weights % 1).any():
        raise NotUnderstood("R rounds the weights for the AIC of each step, and not for its choice of that step.")
    direction = call.choice("direction", ("both", "backward", "forward"), "both" if call.has("scope") else "backward")
    if call.has("scope") and not any(call.facts["adds"]) and direction == "both":
        direction = "backward"
    call.ignore("scope")
    force, scope, data = _term_names(call, start, call.facts["lower"] or []), None, None
    if call.has("upper"):
        fitting, scope = _widened(call, fitting)
        data = fitting.table
    elif direction == "forward":
        force = _term_names(call, start, list(range(int(call.facts["n_terms"][0]))))
    usual = direction == ("backward" if scope is None else "both")
    options = {"k": unless_default(call, "k", 2), "force": force or None, "scope": scope}
    path = invoke("rp.stepwise", fit, *([] if usual else [direction]), **options, data=data)
    if len(call.attempt(path).table) > call.peek("steps", 1000) + 1:
        raise call.refusal("steps")
    fitting = replace(fitting, text=call.attempt(path).fit.frame.formula, coding=coding_of(call))
    criterion = f'{path}.table["criterion"]{_criterion_gap(fit, fitting)}'
    quantities = fitting.estimates(call) | {"loglik": f"{VALUE}.loglik", "criterion": criterion}
    return Repeat(f"{path}.fit", quantities, notes={**start.notes, **fitting.notes})


def _widened(call: Call, fitting: Fitting) -> tuple[Fitting, Code]:
    """The fit's table with the columns of the largest model too, and that model's terms."""
    old, upper = fitting.rows, Rows.of(call, "upper")
    shared = old.columns.keys() & upper.columns.keys()
    if not shared or not all(old.columns[name].equals(upper.columns[name]) for name in shared):
        raise NotUnderstood("The data have changed since the fit was made.")
    columns = {**old.columns, **upper.columns}
    whole = call.prepared_table(columns, old.call.name_for("data"))
    table, of_rows = (Code(re.sub(rf"\b{old.whole}\b", whole, code)) for code in (fitting.table, old.table))
    rows = replace(old, columns=columns, whole=whole, table=of_rows)
    return replace(fitting, rows=rows, table=table), upper.formula(upper.terms)


@adapter(
    "lmtest::lrtest.default",
    python="rp.likelihood_ratio_test(small, large)",
    r="list(loglik = value$LogLik, df = abs(value$Df[-1]), statistic = value$Chisq[-1], p_value = value[[5]][-1])",
    harmless=("name",),
)
def lrtest(call: Call) -> Repeat:
    steps = [earlier_fit(call, one)[0] for one in (call.argument("object"), *call.dots())]
    fits = [one.variable for one in steps]
    if any((one.value.frame.weights % 1).any() and one.notes["fit"].kind == "glm" for one in steps):
        raise NotUnderstood("R rounds the weights for the likelihood of each fit.")
    if len(fits) == 1 and isinstance(steps[0].value, Fit) and not steps[0].value.frame.design.offsets:
        tests, logliks = [f"{fits[0]}.likelihood_ratio"], f"[{fits[0]}.loglik, {fits[0]}.null_loglik]"
    elif len(fits) == 1:
        raise NotUnderstood("For this fit, it is understood with a second one to compare.")
    else:
        tests, logliks = [_ratio(*pair) for pair in pairwise(steps)], f"[{', '.join(f'{fit}.loglik' for fit in fits)}]"
    each = VALUE if tests[1:] else f"[{VALUE}]"
    quantities = {name: f"[test.{name} for test in {each}]" for name in ("df", "statistic", "p_value")}
    return Repeat(f"[{', '.join(tests)}]" if tests[1:] else tests[0], quantities | {"loglik": logliks})


def _ratio(first: Step, second: Step) -> str:
    """lrtest compares fits that are not nested too."""
    a, b = first.variable, second.variable
    terms = sorted((set(Terms(one.value).names) for one in (first, second)), key=len)
    if isinstance(first.value, Fit) and terms[0] < terms[1]:
        return f"rp.likelihood_ratio_test({a}, {b})"
    statistic, df = f"2 * abs({b}.loglik - {a}.loglik)", f"abs({b}.rank - {a}.rank)"
    return f'rp.HypothesisTest.chi_squared("Likelihood ratio test", {statistic}, {df})'


@adapter(
    "lmtest::coeftest.glm",
    "lmtest::coeftest.default",
    python="fit.summary()",
    r="lapply(c(estimate = 1, se = 2, statistic = 3, p_value = 4), function(column) unclass(value)[, column])",
    harmless=("save",),
)
def coeftest(call: Call) -> Repeat:
    step, fitting = linear_fit(call, "x", "coxph")
    found = coefficients(call, step, fitting)
    if step.value.coef.isna().any():
        raise NotUnderstood("It is understood for a fit with no collinear term.")
    if fitting.kind != "lm":
        # It takes the dispersion of a glm as known.
        found["p_value"] = f"2 * stats.norm.sf(abs({found['statistic']}))"
    return Repeat(f"{step.variable}.summary()", found, tolerances=step.repeat.tolerances)


@adapter(
    "car::vif.lm",
    "car::vif.default",
    python="rp.vif(fit, by_term=True)",
    r="if (is.matrix(value)) list(vif = value[, 1], adjusted = value[, 3]) else list(vif = value)",
)
def vif(call: Call) -> Repeat:
    call.only(type="terms")
    step, fitting = linear_fit(call, "mod", "coxph")
    if fitting.coding is not None and ":" in fitting.text:
        raise NotUnderstood("With interactions, the factors depend on R's contrasts.")
    df = Terms(step.value).columns.sum(axis=1).tolist()
    adjusted = f"{VALUE} ** (1 / (2 * np.array({df})))"
    return Repeat(invoke("rp.vif", step.variable, by_term=True), {"vif": VALUE, "adjusted": adjusted})
