"""Rubin's rules: mice's pool and its tests, and Hmisc's fit.mult.impute.

`with` computes nothing itself. The fits inside it are the user's calls, and each is checked as such.
"""

import ast
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter, adapters
from conformance.shadow.adapters.fitting import Fitting
from conformance.shadow.adapters.imputing import own_imputation
from conformance.shadow.call import Call
from conformance.shadow.source import Code, applied_to, invoke
from conformance.shadow.steps import Step
from pyimpl import Fit, InputError
from pyimpl.imputation.statsmodels_results import is_statsmodels

_INFORMATION = ("estimate", "within", "between", "total", "dfcom", "df", "riv", "lambda", "fmi")
_KNOTS = {"*": "after_imputation.pool_fits:knots_that_differ"}
_TEST: dict[str, Any] = {
    "r": 'as.list(setNames(as.numeric(value$result), c("statistic", "df1", "df2", "p_value", "riv")))'
}


@adapter(
    "mice::pool",
    python="rp.pool_fits(fits)",
    r="if (inherits(value, 'mipo')) after_imputing_table(value$pooled)",
    facts="if (inherits(value, 'mipo')) after_imputing_facts(value)",
)
def pool(call: Call) -> Repeat:
    if not call.facts:
        raise NotUnderstood("There is only one fit, so R pools nothing.")
    call.choice("rule", ("rubin1987",), "rubin1987")
    steps = _fits(call, "object")
    if not all(call.facts["same_terms"]):
        raise NotUnderstood("The fits have different terms, and R pools each term over the fits that have it.")
    quantities = {name: f'value.missing_information["{name}"]' for name in _INFORMATION}
    if all(_is_in_order(step) for step in steps):
        code, right = _pooled(call, steps, call.value("dfcom"))
        return Repeat(code, quantities, right=right, defects=_KNOTS if right else {})
    if not all({"coef", "se"} <= step.repeat.quantities.keys() for step in steps):
        raise NotUnderstood(f"It is not understood for results of {steps[0].function}.")
    tables = [Code(f'pd.DataFrame({{"estimate": {_of(step, "coef")}, "se": {_of(step, "se")}}})') for step in steps]
    call.ignore("dfcom")
    code = invoke("rp.pool_fits", tables, dfcom=call.constant(call.facts["dfcom"][0], "dfcom"))
    if len(call.attempt(code).coef) != call.facts["n_terms"][0]:
        raise NotUnderstood(f"It is not understood for results of {steps[0].function}.")
    return Repeat(code, quantities, ignore={"dfcom": "Python is told these, since it pools tables of estimates."})


@adapter(
    "mice::summary.mipo",
    "mice::tidy.mipo",
    python="pooled.summary()",
    r="after_imputing_table(value)",
    harmless=("type", "conf.int", "digits"),
)
def summary(call: Call) -> Repeat:
    step = call.earlier("object" if call.has("object") else "x", "mice::pool")
    around = "np.exp({})" if call.flag("exponentiate") else "{}"
    quantities = {name: f'{step.variable}.missing_information["{name}"]' for name in _INFORMATION}
    quantities |= {name: f'value["{name}"]' for name in ("se", "df", "p_value")} | {"statistic": 'value["t"]'}
    quantities |= {name: around.format(f'value["{name}"]') for name in ("estimate", "lower", "upper")}
    code = invoke(f"{step.variable}.summary", level=call.value("conf.level"))
    return Repeat(code, quantities, defects=step.repeat.defects)


@adapter(
    "mice::pool.scalar",
    python="rp.pool_scalar(estimates, se)",
    r="with(value, list(estimate = qbar, within = ubar, between = b, total = t, df = df, riv = r, fmi = fmi))",
)
def pool_scalar(call: Call) -> Repeat:
    call.choice("rule", ("rubin1987",), "rubin1987")
    n, k = call.peek("n", np.inf), call.value("k", 1)
    dfcom = Code(f"{call.value('n')} - {k}") if np.isfinite(n) else None
    code = invoke("rp.pool_scalar", call.column("Q"), Code(f"np.sqrt({call.column('U')})"), dfcom=dfcom)
    return Repeat(code, {name: f'value.missing_information["{name}"]' for name in _INFORMATION})


@adapter("mice::D1", "mice::D2", "mice::D3", python="rp.pooled_test(larger, smaller, method=)", **_TEST)
def test(call: Call) -> Repeat:
    method = call.function.rpartition(":")[2]
    call.choice("use", ("wald",), "wald")
    dfcom = call.value("dfcom" if call.has("dfcom") else "df.com")
    models = [_pooled(call, _fits(call, name), dfcom) for name in ("fit1", "fit0") if call.has(name)]
    options = {"method": None if method == "D1" else method}
    code = invoke("rp.pooled_test", *(own for own, _ in models), **options)
    quantities = {name: f'value.table["{name}"].iloc[-1]' for name in ("statistic", "df1", "df2", "p_value", "riv")}
    if not any(right for _, right in models):
        return Repeat(code, quantities)
    right = invoke("rp.pooled_test", *(right or own for own, right in models), **options)
    return Repeat(code, quantities, right=right, defects=_KNOTS)


@adapter(
    "Hmisc::fit.mult.impute",
    python="rp.fit_imputed(fitter, formula, imputation)",
    r="after_imputing_fit(value)",
    facts="after_imputing_fit_facts(value, arguments)",
    unpack="after_imputing_unpack(arguments)",
    harmless=("fitter", "fitargs", "dtrans", "n.impute", "pr", "fit.reps", "fun", "funstack", "x", "y", "surv"),
)
def fit_mult_impute(call: Call) -> Repeat:
    """The fitter's own adapter reads the formula and the options, on all the completed tables together."""
    if not (fitter := adapters().get(call.facts["fitter"][0])):
        raise call.refusal("fitter")
    if call.flag("lrt") or not "ordinary".startswith(call.peek("pooling", "")):
        raise NotUnderstood("Its `method` or `lrt` fits the stacked data sets, which Python does not.")
    call.only(robmethod="huber")
    call.ignore(*fitter.harmless)
    numbers, robust = call.argument("imputation").series.to_numpy(), call.flag("robust")
    single = fitter.repeat(call)
    fitting: Fitting = single.notes["fit"]
    function, (formula, table), options = _parts_of(single.code)
    options |= {"robust": True} if robust else {}
    if call.has("cluster"):
        options["cluster"] = Code(f"{call.column('cluster')}.to_numpy()")
    step, changed = own_imputation(call, "xtrans"), call.flag("changed")
    datasets = Code(f"[rows for _, rows in {table}.groupby({call.prepared(numbers, 'imputation')})]")
    if step and not changed and table == fitting.rows.whole and step.value.m == numbers.max():
        known = step.value.data.select_dtypes(exclude=object)
        datasets = step.variable if fitting.rows.columns.keys() <= {*known} else datasets
    code = invoke("rp.fit_imputed", function, formula, datasets, **options)
    quantities = fitting.estimates(call)
    within = fitting.estimates(call, covariance="(sum(one.covariance for one in value.fits) / value.m)")["se"]
    inflation = f"({quantities['se']} / {within}) ** 2"
    quantities |= {"variance_inflation": inflation, "missing_information": f"1 - 1 / {inflation}"}
    for name in single.quantities.keys() - quantities.keys():
        quantities[name] = f"np.mean([{applied_to(single.quantities[name], 'one')} for one in value.fits], axis=0)"
    ignore = dict.fromkeys(single.defects, "It is a mean over the fits of a value that R has wrong in each.")
    notes = {name: note for name, note in single.notes.items() if name != "recipe"}
    notes["fit"] = replace(fitting, padded=False)
    return Repeat(code, quantities, ignore={**single.ignore, **ignore}, tolerances=single.tolerances, notes=notes)


def _fits(call: Call, name: str) -> list[Step]:
    """Those of a list, or of the result of `with`."""
    argument = call.argument(name, "list")
    return [call.earlier(item) for _, item in dict(argument.items).get("analyses", argument).items]


def _of(step: Step, quantity: str) -> str:
    return f"np.ravel({applied_to(step.repeat.quantities[quantity], step.variable)})"


def _is_in_order(step: Step) -> bool:
    """Whether Python's fit has R's coefficients, as they are."""
    own = step.repeat.quantities.get("coef")
    if isinstance(step.value, Fit):
        return own == "value.coef" and step.notes["fit"].kind in ("glm", "coxph", "survreg", "lm")
    return own == "value.params" and is_statsmodels(step.value)


def _pooled(call: Call, steps: list[Step], dfcom: Code | None) -> tuple[Code, Code | None]:
    """The code that follows mice; and the right code, if the fits learnt different knots."""
    fits = [step.variable for step in steps]
    usual, like = (invoke("rp.pool_fits", fits, dfcom=dfcom, like=like) for like in (None, "mice"))
    try:
        if all(own is step.value for own, step in zip(call.attempt(usual).fits, steps, strict=True)):
            return usual, None
    except InputError:
        pass
    return like, usual


def _parts_of(code: str) -> tuple[Code, list[Code], dict[str, object]]:
    """The function of a call, its arguments, and its options."""
    node = ast.parse(code, mode="eval").body
    if not isinstance(node, ast.Call) or len(node.args) != 2:
        raise NotUnderstood("The value of `fitter` is not understood.")

    def text(part: ast.expr) -> Code:
        return Code(ast.get_source_segment(code, part))

    return text(node.func), list(map(text, node.args)), {str(one.arg): text(one.value) for one in node.keywords}
