"""survIDINRI."""

import numpy as np

from conformance.cases.tolerances import SUMS_IN_SINGLE_PRECISION
from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.endpoints import fitted_to, predictors
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke

_MEASURES = '["idi", "half_nri", "median_improvement"]'


@adapter(
    "survIDINRI::IDI.INF",
    python='rp.idi_from_fits(old, new, horizon=, like="survIDINRI")',
    r="""
        table <- unname(rbind(value$m1, value$m2, value$m3))
        list(estimate = table[, 1], lower = table[, 2], upper = table[, 3], p_value = table[, 4],
             idi_parts = value$m1.est[2:3] * c(1, -1))
    """,
)
def idi(call: Call) -> Repeat:
    outcome = list(predictors(call, "indata").values())
    if len(outcome) != 2 or not np.isin(outcome[1], (0, 1)).all():
        raise NotUnderstood("Its `indata` is understood only as two columns: the time, and a status of 0 or 1.")
    own = dict(zip(("time", "event"), outcome, strict=True))
    fits = [fitted_to(call, name, own, "rp.cox", "Surv(time, event)") for name in ("covs0", "covs1")]
    options = {"n_boot": call.value("npert", 300), "seed": call.value("seed1") or call.seed()}
    options["level"] = None if call.peek("alpha", 0.05) == 0.05 else Code(f"1 - {call.value('alpha')}")
    quantities = {name: f'value.table.loc[{_MEASURES}, "{name}"]' for name in ("estimate", "lower", "upper")} | {
        "idi_parts": 'value.table.estimate[["idi_events", "idi_nonevents"]]',
        "p_value": f"[value.percentile_test(row).p_value for row in {_MEASURES}]",
    }
    code = invoke("rp.idi_from_fits", *fits, horizon=call.value("t0"), **options, like="survIDINRI")
    return Repeat(code, quantities, tolerances={"*": SUMS_IN_SINGLE_PRECISION})
