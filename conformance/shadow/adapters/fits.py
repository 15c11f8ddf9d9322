"""Fits of R's own and of survival, and the calls on them."""

from conformance.shadow.adapter import Repeat, adapter
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import invoke

_FIT = {"coef": "value.coef", "se": "value.se", "loglik": "value.loglik"}


@adapter(
    "survival::coxph",
    python="rp.cox(formula, data)",
    r="list(coef = coef(value), se = sqrt(diag(vcov(value))), loglik = value$loglik[2])",
    in_data=("subset", "weights", "id", "cluster", "istate"),
    harmless=("model", "x", "y"),
)
def coxph(call: Call) -> Repeat:
    rows = Rows.of(call, "formula", "weights", "cluster")
    ties = call.choice("ties", {"efron": None, "breslow": "breslow"}, "efron")
    options = {"ties": ties, "weights": rows.name("weights"), "cluster": rows.name("cluster")}
    return Repeat(invoke("rp.cox", rows.formula(), rows.table, **options), _FIT)


@adapter("stats::predict.glm", python="fit.predict(data)", r="list(predicted = value)")
def predict_glm(call: Call) -> Repeat:
    fit = call.earlier("object", "stats::glm")
    method = call.choice("type", {"link": "linear_predictor", "response": "predict"}, "link")
    return Repeat(invoke(f"{fit.variable}.{method}", call.table("newdata")), {"predicted": "value"}, is_vector=True)
