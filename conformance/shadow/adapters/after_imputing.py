"""Rubin's rules: mice's pool and its tests, and Hmisc's fit.mult.impute.

`with` computes nothing itself. The fits inside it are the user's calls, and each is checked as such.
"""

import ast
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter, adapters
from conformance.shadow.adapters.fitting import Fitting
from conformance.shadow.adapters.imputing import own_imputation
from conformance.shadow.adapters.linear import LINEAR, linear_summary
from conformance.shadow.call import Call
from conformance.shadow.recording import Argument
from conformance.shadow.source import Code, applied_to, invoke, literal
from conformance.shadow.steps import Step
from pyimpl import Fit, GlmFit, InputError

_INFORMATION = ("estimate", "within", "between", "total", "dfcom", "df", "riv", "lambda", "fmi")
_KNOTS = {"*": "after_imputation.pool_fits:knots_that_differ"}
_TEST = ("statistic", "df1", "df2", "p_value", "riv")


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
    tolerances = {name: own for step in steps for name, own in step.repeat.tolerances.items() if name == "*"}
    notes = {"fits": steps}
    if all(_is_in_order(step) for step in steps):
        code, right = _pooled(call, steps, call.value("dfcom"))
        return Repeat(
            code, quantities, right=right, defects=_KNOTS if right else {}, tolerances=tolerances, notes=notes
        )
    if not all({"coef", "se"} <= step.repeat.quantities.keys() for step in steps):
        raise NotUnderstood(f"It is not understood for results of {steps[0].function}.")
    tables = [Code(f'pd.DataFrame({{"estimate": {_of(step, "coef")}, "se": {_of(step, "se")}}})') for step in steps]
    call.ignore("dfcom")
    code = invoke("rp.pool_fits", tables, dfcom=call.constant(call.facts["dfcom"][0], "dfcom"))
    if len(call.attempt(code).coef) != call.facts["n_terms"][0]:
        raise NotUnderstood(f"It is not understood for results of {steps[0].function}.")
    ignore = {"dfcom": "Python is told these, since it pools tables of estimates."}
    return Repeat(code, quantities, ignore=ignore, tolerances=tolerances, notes=notes)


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
    return Repeat(
        code, quantities, defects=step.repeat.defects, ignore=step.repeat.ignore, tolerances=step.repeat.tolerances
    )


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


@adapter(
    "mice::pool.r.squared",
    python="rp.pool_scalar(z, se)",
    r="list(r_squared = value[[1]], limits = unname(value[2:3]), fmi = value[[4]])",
)
def pool_r_squared(call: Call) -> Repeat:
    """On Fisher's scale of the multiple correlation."""
    pooled = "mipo" in call.argument("object").classes
    steps = call.earlier("object", "mice::pool").notes["fits"] if pooled else _fits(call, "object")
    name = "adjusted_r_squared" if call.flag("adjusted") else "r_squared"
    shares = f"np.array([{linear_summary('fit')[name]} for fit in {literal([step.variable for step in steps])}])"
    z = Code(f"np.arctanh(np.sign({shares}) * np.sqrt(abs({shares})))")
    code = invoke("rp.pool_scalar", z, [Code(f"({step.variable}.n - 3) ** -0.5") for step in steps])
    limits = "np.tanh(value.value + np.array([-1.96, 1.96]) * value.se) ** 2"
    return Repeat(code, {"r_squared": "np.tanh(value.value) ** 2", "limits": limits, "fmi": "value.fmi"})


@adapter(
    "mice::D1",
    "mice::D2",
    "mice::D3",
    python="rp.pooled_test(larger, smaller, method=)",
    r="after_imputing_tests(list(value))",
)
def test(call: Call) -> Repeat:
    dfcom = call.value("dfcom" if call.has("dfcom") else "df.com")
    models = [_pooled(call, _fits(call, name), dfcom) for name in ("fit1", "fit0") if call.has(name)]
    return _tested(call, [models], call.function.rpartition(":")[2])


@adapter("mice::anova.mira", python="rp.pooled_test(larger, smaller, method=)", r="after_imputing_tests(value$out)")
def anova(call: Call) -> Repeat:
    """Each model against the next smaller one."""
    models = (_fits(call, one) for one in (call.argument("object"), *call.dots()))
    each = sorted(models, key=lambda steps: -len(steps[0].value.coef))
    pairs = pairwise(_pooled(call, steps, None) for steps in each)
    return _tested(call, list(pairs), call.choice("method", ("D1", "D2", "D3"), "D1"))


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


def _fits(call: Call, name: str | Argument) -> list[Step]:
    """Those of a list, or of the result of `with`."""
    argument = call.argument(name, "list")
    return [call.earlier(item) for _, item in dict(argument.items).get("analyses", argument).items]


def _of(step: Step, quantity: str) -> str:
    return f"np.ravel({applied_to(step.repeat.quantities[quantity], step.variable)})"


def _is_in_order(step: Step) -> bool:
    """Whether Python's fit has R's coefficients, as they are."""
    if not isinstance(step.value, Fit | GlmFit) or step.repeat.quantities.get("coef") != "value.coef":
        return False
    return "fit" in step.notes and step.notes["fit"].kind in (*LINEAR, "coxph", "survreg")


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


def _tested(call: Call, tests: Sequence[Sequence[tuple[Code, Code | None]]], method: str) -> Repeat:
    """Each test is of one or two results of `_pooled`."""
    call.choice("use", ("wald",), "wald")

    def code(*, right: bool) -> Code:
        models = ([(other if right else None) or own for own, other in each] for each in tests)
        calls = [invoke("rp.pooled_test", *each, method=None if method == "D1" else method) for each in models]
        return literal(calls) if calls[1:] else calls[0]

    results = "value" if tests[1:] else "[value]"
    quantities = {name: f'[test.table["{name}"].iloc[-1] for test in {results}]' for name in _TEST}
    own, right, ignore = code(right=False), code(right=True), {}
    found = call.attempt(own) if tests[1:] else [call.attempt(own)]
    if method == "D1" and any(test.table["df1"].iloc[-1] * (test.m - 1) < 4 for test in found):
        reason = "Reiter's df2 does not exist for so few imputations and coefficients. Python takes a large sample's."
        ignore = dict.fromkeys(("df2", "p_value"), reason)
    if own == right:
        return Repeat(own, quantities, ignore=ignore)
    return Repeat(own, quantities, right=right, defects=_KNOTS, ignore=ignore)


def _parts_of(code: str) -> tuple[Code, list[Code], dict[str, object]]:
    """The function of a call, its arguments, and its options."""
    node = ast.parse(code, mode="eval").body
    if not isinstance(node, ast.Call) or len(node.args) != 2:
        raise NotUnderstood("The value of `fitter` is not understood.")

    def text(part: ast.expr) -> Code:
        return Code(ast.get_source_segment(code, part))

    return text(node.func), list(map(text, node.args)), {str(one.arg): text(one.value) for one in node.keywords}
