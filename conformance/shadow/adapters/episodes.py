"""survSplit and finegray, which cut follow-up into pieces."""

from __future__ import annotations

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import variables
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke, literal
from pyimpl.formula.expressions import quote


@adapter(
    "survival::survSplit",
    python="rp.split_follow_up(outcome, data, times)",
    r="episodes_pieces(value, arguments)",
    facts="list(names = unname(episodes_names(arguments)))",
    in_data=("subset", "id"),
    harmless=("start", "end", "event", "id", "added"),
)
def surv_split(call: Call) -> Repeat:
    if not call.facts["names"]:
        raise NotUnderstood("It is understood for a formula that calls `Surv`.")
    call.only(zero=0, timefix=True)
    if call.has("na.action"):
        raise call.refusal("na.action")
    rows = Rows.of(call)
    start, stop, event = (call.constant(name, "column") for name in call.facts["names"])
    names = {"start": start, "stop": stop, "event": event, "episode": call.value("episode")}
    code = invoke(
        "rp.split_follow_up", rows.formula(rows.outcome), rows.table, call.value("cut", several=True), **names
    )
    columns = {"start": start, "end": stop, "event": event, "episode": names["episode"]}
    return Repeat(
        code, {part: f"value.dropna(subset=[{start}, {stop}])[{name}]" for part, name in columns.items() if name}
    )


@adapter(
    "survival::finegray",
    python='rp.fine_gray(formula, data, like="finegray")',
    r="episodes_risk_sets(value, arguments)",
    facts='list(cause = attr(value, "event"))',
    in_data=("subset", "weights", "id"),
    harmless=("etype", "prefix", "count"),
    of_columns=True,
)
def finegray(call: Call) -> Repeat:
    """Python fits the model without making these rows, so it is their weighted risk sets that are compared."""
    call.only(timefix=True)
    if call.has("na.action"):
        raise call.refusal("na.action")
    rows = Rows.of(call, "formula", "weights", "id")
    if len(rows.parts[0].columns) != 2 or variables(rows, "strata"):
        raise NotUnderstood("It is understood without entry times and without strata.")
    time, status = map(quote, rows.parts[0].columns)
    formula = rows.formula(f"Surv({time}, {status}, cause = {literal(call.facts['cause'][0])}) ~ 1")
    code = invoke("rp.fine_gray", formula, rows.table, like="finegray", weights=rows.name("weights"))
    steps = Code('value.baseline_hazard().query("cumulative_hazard > 0").drop_duplicates("cumulative_hazard")')
    quantities = {name: f"{steps}.{name}" for name in ("time", "cumulative_hazard")}
    return Repeat(code, quantities | {"loglik": "value.loglik"})
