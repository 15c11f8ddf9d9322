"""glm."""

from dataclasses import replace

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.fitting import Fitting
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import literal
from pyimpl.kernels.links import LINKS


@adapter(
    "stats::glm",
    python="rp.logistic(formula, data)",
    r="linear_glm(value)",
    right="linear_glm_right(value)",
    facts="linear_facts(value)",
    in_data=("subset", "weights", "offset", "etastart", "mustart"),
    harmless=("model", "x", "y", "singular.ok", "trace"),
)
def glm(call: Call) -> Repeat:
    call.ignore("family", "control", "epsilon", "maxit")
    call.only(method="glm.fit")
    family, link = call.facts["family"]
    if family != "binomial" or link not in LINKS:
        raise call.refusal("family")
    rows = Rows.of(call, "formula", "weights", "offset")
    fitting, levels = Fitting.of(rows, "glm"), call.facts["levels"] or []
    if len(levels) > 2:
        fitting = replace(fitting, text=f"{rows.outcome} != {literal(levels[0])}{fitting.text[len(rows.outcome) :]}")
    positive = call.constant(levels[1], "positive") if len(levels) == 2 else None
    code = fitting.code("rp.logistic", positive=positive, link=None if link == "logit" else link)
    if call.facts["iterations"] not in (None, [call.attempt(code).iterations]):
        raise NotUnderstood("Its `control` stops the fit at another step than glm's own rule, which Python follows.")
    quantities = fitting.estimates(call) | {
        "deviance": "[value.null_deviance, value.deviance]",
        "df": "[value.n - value.n_intercepts, value.n - value.rank]",
        "loglik": "value.loglik",
        "aic": "value.aic",
        "fitted": "value.predict()",
    }
    defects = dict.fromkeys(("loglik", "aic"), "fitting.logistic:fractional_weights")
    if any(call.facts["ran_away"]):
        defects = {"*": "fitting.inference:large_weights"}
    return Repeat(code, quantities, defects=defects, notes=fitting.notes)
