"""pROC."""

from conformance.shadow.adapter import Repeat, adapter
from conformance.shadow.call import Call
from conformance.shadow.source import invoke


@adapter(
    "pROC::roc.default",
    python="rp.roc(y, marker)",
    r="list(auc = as.numeric(value$auc))",
    facts="list(direction = value$direction)",
    harmless=("quiet",),
)
def roc(call: Call) -> Repeat:
    direction = None if call.facts["direction"] == ["<"] else "lower"
    given = call.column("response"), call.column("predictor")
    right = invoke("rp.roc", *given, direction=direction)
    return Repeat(invoke("rp.roc", *given, direction=direction, like="pROC"), {"auc": "value.auc.value"}, right=right)


@adapter("pROC::ci.auc.roc", python="curve.auc", r="list(limits = as.numeric(value)[-2])")
def ci_auc(call: Call) -> Repeat:
    curve = call.earlier("roc").variable
    if call.choice("method", ("delong", "bootstrap"), "delong") == "delong":
        code = f"{curve}.auc"
    else:
        code = invoke(f"{curve}.bootstrap_auc", n_boot=call.value("boot.n"), seed=call.seed())
    return Repeat(
        code, {"limits": "[value.lower, value.upper]"}, defects={"limits": "discrimination.roc:barely_overlapping"}
    )
