"""survivalROC."""

from conformance.shadow.adapter import Repeat, adapter
from conformance.shadow.adapters.columns import omitting
from conformance.shadow.adapters.endpoints import event_is_one, numbers
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke

_LOCAL = "time_dependent.time_roc_local"


@adapter(
    "survivalROC::survivalROC",
    python='rp.time_roc(surv, marker, horizon, "nearest_neighbour", span=, like="survivalROC")',
    r="local_roc_curve(value)",
    right="local_roc_right(arguments)",
    facts="list(on_edge = local_roc_on_edge(arguments))",
)
def survival_roc(call: Call) -> Repeat:
    if call.choice("method", ("KM", "NNE"), "NNE") == "KM":
        call.ignore("span", "lambda", "window")
        return _repeat(call, "km", None, like="survivalROC")
    if not call.has("span"):
        call.ignore("window")
        bandwidth = Code(f"{call.value('lambda')} / np.sqrt(2)")
        options = {"kernel": "gaussian", "bandwidth": bandwidth, "n_boot": 0}
        return _repeat(call, "nearest_neighbour", "neighbours_by_kernel", **options)
    call.ignore("lambda")
    call.only(window="symmetric")
    defect = "edge_of_the_window" if any(call.facts["on_edge"]) else "neighbours_by_rank"
    return _repeat(call, "nearest_neighbour", defect, span=call.value("span"), like="survivalROC")


@adapter(
    "survivalROC::survivalROC.C",
    python='rp.time_roc(surv, marker, horizon, "nearest_neighbour", span=, like="survivalROC")',
    r="list(auc = value$AUC)",
    right="local_roc_right(arguments, compiled = TRUE)",
)
def compiled(call: Call) -> Repeat:
    return _repeat(call, "nearest_neighbour", "compiled_neighbours", span=call.value("span", 0.05), like="survivalROC")


def _repeat(call: Call, estimator: str, defect: str | None, **options: object) -> Repeat:
    time, status, marker = (numbers(call, name) for name in ("Stime", "status", "marker"))
    surv, horizon = invoke("rp.Surv", call.column("Stime"), event_is_one(call, "status")), call.value("predict.time")
    given = surv, call.column("marker"), horizon, estimator
    options["nan_policy"] = omitting(time, status, marker)
    curve, rows = f"value.curve({horizon})", "rp.Surv(value.follow_up.time, value.follow_up.status)"
    quantities = {name: f"{curve}.{name}" for name in ("sensitivity", "specificity")} | {
        "auc": "value.table.estimate",
        "thresholds": f"{curve}.threshold",
        "survival": f"rp.kaplan_meier({rows}).at({horizon}).survival",
    }
    right = invoke("rp.time_roc", *given, **options | {"like": None, "n_boot": 0})
    return Repeat(
        invoke("rp.time_roc", *given, **options),
        quantities,
        right if defect == "neighbours_by_rank" else None,
        dict.fromkeys(("auc", "sensitivity", "specificity"), f"{_LOCAL}:{defect}") if defect else {},
    )
