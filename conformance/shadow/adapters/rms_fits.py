"""The fits of rms, with their robust errors, collinearity and comparison."""

from dataclasses import replace
from typing import Any

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.fitting import Fitting, coding_of, earlier_fit
from conformance.shadow.adapters.linear import linear_summary
from conformance.shadow.adapters.proportional import LOST_TIES
from conformance.shadow.adapters.rms_fitting import (
    ALL_KINDS,
    COMPLEMENT,
    Recipe,
    rms_fit,
    unscored,
    with_levels_in_use,
)
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import VALUE, Code, invoke, literal
from pyimpl import Fit
from pyimpl.regression.ridge import KINDS

INDEXES = ["R2", "R2(n)", "R2(p,n)", "R2(m)", "R2(p,m)", "g", "C", "Gamma", "Tau-a", "Brier", "gp"]
_FIT: dict[str, Any] = {"r": "rms_fit(value)", "facts": "rms_facts(value)", "in_data": ("subset", "weights")}
_STORED = ("model", "x", "y", "se.fit", "linear.predictors")
_INDEXES_OF_LRM = {
    "dxy": 'rp.fit_indexes(value)["Dxy"]',
    "c_index": "value.c_index",
    "fit": 'rp.fit_indexes(value)[["R2", "Brier"]]',
    "likelihood_ratio": "[value.likelihood_ratio.statistic, value.likelihood_ratio.df]",
    "likelihood_ratio_p": "value.likelihood_ratio.p_value",
}
_ROUNDING = "Some linear predictors are equal but for rounding error, which then decides whether they are concordant."
_BLANK_TEXT = "fitting.formulas:blank_text_in_rms"
_DISTRIBUTIONS = {"weibull": None} | {name: name for name in ("exponential", "lognormal", "loglogistic")}


@adapter(
    "rms::lrm",
    python='rp.logistic(formula, data, like="lrm"), or rp.proportional_odds(formula, data)',
    harmless=(*_STORED, "trace", "var.penalty", "scale", "maxit", "tol"),
    **_FIT,
)
def lrm(call: Call) -> Repeat:
    """Its `maxit` and `tol` only decide whether it fails."""
    call.only(method="lrm.fit", normwt=False)
    if call.peek("maxit") == 1:
        raise call.refusal("maxit")
    call.ignore("penalty")
    fitting, levels = _fitting(call, "lrm"), call.facts["levels"]
    options: dict[str, object] = {"penalty": _penalty(call)}
    if len(levels) > 2:
        return _fitted(call, Recipe(fitting, "rp.proportional_odds", options))
    positive = None if levels == [0, 1] else call.constant(levels[1], "positive")
    return _fitted(call, Recipe(fitting, "rp.logistic", {"like": "lrm", "positive": positive} | options))


@adapter(
    "rms::lrm.fit",
    python='rp.logistic(formula, data, like="lrm")',
    r="rms_bare_fit(value, 'offset' %in% names(arguments$data))",
    facts="list(padded = FALSE, coding = NULL, levels = value$yunique, lost_ties = rms_lost_ties(value))",
    unpack="rms_bare_formula(arguments)",
    harmless=("x", "y", "offset", "trace", "maxit", "tol", "compstats"),
)
def lrm_fit(call: Call) -> Repeat:
    """Its `x`, `y` and `offset` are the columns of a formula."""
    call.only(normwt=False)
    if call.peek("maxit") == 1:
        raise call.refusal("maxit")
    if len(levels := call.facts["levels"]) != 2:
        raise NotUnderstood("It is understood for a binary outcome.")
    fitting = _fitting(call, "lrm")
    positive = None if levels == [0, 1] else call.constant(levels[1], "positive")
    code = fitting.code("rp.logistic", like="lrm", positive=positive)
    quantities = fitting.estimates(call) | _INDEXES_OF_LRM | {"loglik": "value.loglik"}
    ignore = dict.fromkeys(("dxy", "c_index"), _ROUNDING) if any(call.facts["lost_ties"]) else {}
    return Repeat(code, quantities, ignore=ignore, tolerances={"*_p": COMPLEMENT})


@adapter(
    "rms::orm",
    python="rp.proportional_odds(formula, data)",
    r="if (value$non.slopes <= 200) c(rms_fit(value), rho = value$stats[['rho']])",
    facts="if (value$non.slopes <= 200) c(rms_facts(value), kint = value$interceptRef)",
    in_data=("subset",),
    harmless=(*_STORED, "lpe", "trace", "scale", "maxit", "tol"),
)
def orm(call: Call) -> Repeat:
    call.choice("family", ("logistic",), "logistic")
    if not call.facts or len(call.facts["levels"]) < 3:
        raise NotUnderstood("It is understood for an outcome with 3 to 201 values.")
    repeat = _fitted(call, Recipe(_fitting(call, "orm"), "rp.proportional_odds", {}))
    if len(call.attempt(repeat.code).levels) != len(call.facts["levels"]):
        raise NotUnderstood("rms joins values of the outcome that are equal to seven decimals, and Python does not.")
    rho = "stats.spearmanr(value.linear_predictor(), value.outcome.codes).statistic"
    notes = {**repeat.notes, "kint": int(call.facts["kint"][0])}
    return replace(repeat, quantities={**repeat.quantities, "rho": rho}, notes=notes)


@adapter(
    "rms::ols",
    python="rp.glm(formula, data)",
    r="rms_ols(value)",
    facts="rms_facts(value)",
    in_data=("subset", "weights"),
    harmless=(*_STORED, "var.penalty"),
)
def ols(call: Call) -> Repeat:
    call.only(method="qr", penalty=0)
    if any(call.facts["offset"]):
        raise NotUnderstood("The fit has an offset, which rms counts among what the predictors explain.")
    fitting = _fitting(call, "ols")
    quantities = fitting.estimates(call) | linear_summary(VALUE)
    quantities |= {
        "p_value": f"2 * stats.t.sf(abs({quantities['z']}), value.df)",
        "n": "value.n",
        "likelihood_ratio": "[-value.n * np.log1p(-value.r_squared), value.rank - 1]",
        "g": "2 * np.sort(value.predict()) @ np.arange(1 - value.n, value.n, 2) / (value.n * (value.n - 1))",
        "fitted": "value.predict()",
    }
    notes = fitting.notes | {"scored": any(call.facts["scored"])}
    return _with_blanks(Repeat(fitting.code("rp.glm"), quantities, notes=notes))


@adapter(
    "rms::cph",
    python='rp.cox(formula, data, like="cph")',
    harmless=(*_STORED, "residuals", "nonames", "surv", "time.inc", "singular.ok", "debug", "ties", "na.rm"),
    right="rms_cph_right(value)",
    **_FIT,
)
def cph(call: Call) -> Repeat:
    """It takes coxph's `ties` among its dots, and makes no use of them."""
    call.only(eps=1e-4, tol=1e-9)
    options = {
        "ties": call.choice("method", {"efron": None, "breslow": "breslow"}, "efron"),
        "like": "cph",
        "robust": call.flag("robust") or None,
        "init": call.value("init", several=True),
        "max_iterations": call.value("iter.max"),
    }
    repeat = _fitted(call, Recipe(_fitting(call, "cph"), "rp.cox", options))
    if not any(call.facts["lost_ties"]) or "dxy" in repeat.ignore:
        return repeat
    if call.peek("y"):
        return _with_mended_dxy(repeat, LOST_TIES)
    return replace(repeat, ignore={**repeat.ignore, "dxy": _ROUNDING})


@adapter(
    "rms::psm",
    python="rp.parametric_survival(formula, data, distribution)",
    right="rms_psm_right(value)",
    harmless=(*_STORED, "time.inc"),
    **_FIT,
)
def psm(call: Call) -> Repeat:
    distribution = call.choice("dist", _DISTRIBUTIONS, "weibull")
    function = "rp.parametric_survival" if distribution else "rp.weibull"
    repeat = _fitted(call, Recipe(_fitting(call, "psm"), function, {"distribution": distribution}))
    if "dxy" not in repeat.ignore:
        repeat = _with_mended_dxy(repeat, "fitting.effects:parametric_dxy")
    return replace(repeat, notes={**repeat.notes, "exponential": distribution == "exponential"})


@adapter(
    "rms::robcov",
    python="rp.logistic(formula, data, cluster=)",
    r='rms_fit(value)[c("coef", "se", "z", "p_value", "covariance")]',
)
def robcov(call: Call) -> Repeat:
    step, fitting = rms_fit(call, "fit", "lrm", "cph")
    call.only(method="huber")
    if "recipe" not in step.notes or "weights" in fitting.rows.extras or step.value.penalty:
        raise NotUnderstood("It is not understood for a fit with weights, a penalty or imputations.")
    change = {"cluster": Code(f"{call.column('cluster')}.to_numpy()")} if call.has("cluster") else {"robust": True}
    recipe = replace(step.notes["recipe"], options={**step.notes["recipe"].options, **change})
    return Repeat(recipe.code(), fitting.estimates(call), notes={**step.notes, "recipe": recipe})


@adapter("rms::vif", python="rp.vif(fit)", r="list(vif = value)")
def vif(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "fit", *ALL_KINDS, "glm", "other glm", "lm", "coxph")
    if fitting.kind == "orm":
        raise NotUnderstood("For an orm, rms mistakes the first predictors for intercepts, and leaves them out.")
    unscored(step)
    if fitting.coding is not None and fitting.kind != "lrm":
        raise NotUnderstood("It is understood for treatment contrasts alone.")
    return Repeat(invoke("rp.vif", step.variable), {"vif": "value"})


@adapter(
    "rms::lrtest",
    python="rp.likelihood_ratio_test(smaller, larger)",
    r="list(statistic = value$stats[1:2], p_value = value$stats[[3]])",
)
def lrtest(call: Call) -> Repeat:
    steps = [earlier_fit(call, name)[0] for name in ("fit1", "fit2")]
    if not all(isinstance(step.value, Fit) for step in steps):
        raise NotUnderstood("It is not understood for linear models.")
    fits = (step.variable for step in steps)
    quantities = {"statistic": "[value.statistic, value.df]", "p_value": "value.p_value"}
    return Repeat(invoke("rp.likelihood_ratio_test", *fits), quantities, tolerances={"p_value": COMPLEMENT})


def _fitting(call: Call, kind: str) -> Fitting:
    rows = Rows.of(call, "formula", "weights")
    if "weights" in rows.extras and (rows.columns[rows.extras["weights"]] == 0).any():
        raise NotUnderstood("Some of its `weights` are 0.")
    return Fitting(kind, rows, rows.text, with_levels_in_use(rows), coding_of(call), any(call.facts["padded"]), False)


def _penalty(call: Call) -> object:
    """rms has filled in the amount of each kind."""
    if not (amounts := call.facts["penalty"]):
        return None
    if any(call.facts["scored"]):
        raise NotUnderstood("Its `penalty` is not understood beside an ordered factor.")
    codes = [call.constant(amount, "penalty") for amount in amounts]
    return codes[0] if len(set(amounts)) == 1 else dict(zip(KINDS, codes, strict=True))


def _fitted(call: Call, recipe: Recipe) -> Repeat:
    fitting = recipe.fitting
    quantities = fitting.estimates(call) | {
        "n": "value.n",
        "events": "value.n_events",
        "loglik": "value.loglik",
        "indexes": f"rp.fit_indexes(value)[{literal(INDEXES if fitting.kind == 'lrm' else INDEXES[:6])}]",
        "dxy": 'rp.fit_indexes(value)["Dxy"]',
        "likelihood_ratio": "[value.likelihood_ratio.statistic, value.likelihood_ratio.df]",
        "likelihood_ratio_p": "value.likelihood_ratio.p_value",
        "score": "value.score.statistic",
        "score_p": "value.score.p_value",
        "center": "value.center @ value.coef",
        "scale": "value.scale",
    }
    ignore = {}
    if any(call.facts["offset"]) and fitting.kind in ("lrm", "orm"):
        ignore = dict.fromkeys(("indexes", "dxy"), "lrm leaves the offset out of the predictions that these describe.")
    elif "weights" in fitting.rows.extras and fitting.kind != "lrm":
        ignore = dict.fromkeys(("indexes", "dxy"), "For follow-up, rms leaves the weights out of Dxy and of some R2.")
    elif any(call.facts["lost_ties"]) and fitting.kind == "lrm":
        ignore = dict.fromkeys(("indexes", "dxy"), _ROUNDING)
    if any(call.facts["scored"]) and fitting.kind == "cph":
        ignore["center"] = "It depends on how rms codes an ordered factor, and no prediction does."
    notes = fitting.notes | {"recipe": recipe, "scored": any(call.facts["scored"])}
    return _with_blanks(Repeat(recipe.code(), quantities, ignore=ignore, tolerances={"*_p": COMPLEMENT}, notes=notes))


def _with_mended_dxy(repeat: Repeat, defect: str) -> Repeat:
    return replace(repeat, defects=repeat.defects or {"dxy": defect}, mended={"dxy": defect})


def _with_blanks(repeat: Repeat) -> Repeat:
    fitting = repeat.notes["fit"]
    if (table := with_levels_in_use(fitting.rows, right=True)) == fitting.table:
        return repeat
    return replace(repeat, right=repeat.code.replace(fitting.table, table), defects={"*": _BLANK_TEXT})
