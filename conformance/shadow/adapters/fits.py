"""Fits of R's own and of survival, and the calls on them."""

from conformance.shadow.adapter import Repeat, adapter
from conformance.shadow.call import Call
from conformance.shadow.source import invoke


@adapter("stats::predict.glm", python="fit.predict(data)", r="list(predicted = value)")
def predict_glm(call: Call) -> Repeat:
    fit = call.earlier("object", "stats::glm")
    method = call.choice("type", {"link": "linear_predictor", "response": "predict"}, "link")
    return Repeat(invoke(f"{fit.variable}.{method}", call.table("newdata")), {"predicted": "value"}, is_vector=True)
