"""glmnet's measures in new patients, and its survival curves."""

from __future__ import annotations

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.nets import NEGLIGIBLE, Chosen, follow_up, matrix_values, new_rows
from conformance.shadow.call import Call
from conformance.shadow.source import VALUE, Code, invoke

_MEASURES = ("deviance", "class", "auc", "mse", "mae", "C")


@adapter(
    "glmnet::assess.glmnet",
    python="fit.at(lambda_).assess(x, y)",
    # With under 10 rows it gives the deviance again, under the name of the AUC.
    r='lapply(value[names(value) != "auc" | NROW(arguments$newy) >= 10], as.vector)',
)
def assess(call: Call) -> Repeat:
    chosen = Chosen.of(call, "object")
    if chosen.path.has_strata:
        raise NotUnderstood("It is not understood for a fit with strata.")
    call.ignore("family")
    outcome = follow_up(call, "newy") if chosen.path.kind == "cox" else call.column("newy")
    weights = call.column("weights") if call.has("weights") else None
    code = invoke(f"{chosen.fit}.assess", new_rows(call, chosen.path), outcome, weights=weights)
    code = Code(f"pd.DataFrame({chosen.each(code)})") if chosen.several else code
    quantities = {name: f'value["{name}"]' for name in _MEASURES}
    return Repeat(code, quantities, defects=chosen.defects(*_MEASURES), negligible=NEGLIGIBLE)


@adapter("glmnet::Cindex", python="rp.concordance(surv, risk)", r="list(C = value)")
def cindex(call: Call) -> Repeat:
    weights = call.column("weights") if call.has("weights") else None
    return Repeat(
        invoke("rp.concordance", follow_up(call, "y"), call.column("pred"), weights=weights), {"C": "value.value"}
    )


@adapter(
    "glmnet::survfit.coxnet",
    "glmnet::survfit.cv.glmnet",
    python="np.exp(-fit.at(lambda_).model.cumulative_hazard(x, horizon=times))",
    r='if (inherits(value, "survfit")) list(survival = c(value$surv))',
)
def survfit(call: Call) -> Repeat:
    chosen = Chosen.of(call, "formula")
    if chosen.several or chosen.path.has_strata or not call.has("newx"):
        raise NotUnderstood("It is understood for one lambda, with `newx`, and without strata.")
    _check_own_rows(call, chosen)
    rows = new_rows(call, chosen.path)
    if isinstance(call.attempt(rows), np.ndarray):
        rows = Code(f"pd.DataFrame({rows}, columns={chosen.fit}.coef.index)")
    times = f'{chosen.fit}.baseline_hazard()["time"].tolist()'
    code = f"np.exp(-{chosen.fit}.model.cumulative_hazard({rows}, horizon={times}))"
    return Repeat(code, {"survival": f"{VALUE}.to_numpy().ravel()"})


def _check_own_rows(call: Call, chosen: Chosen) -> None:
    """R takes the baseline from whatever rows it is given."""
    frame, surv = chosen.step.value.frame, call.attempt(follow_up(call, "y"))
    pairs = [(matrix_values(call, "x"), frame.x)]
    pairs += [(getattr(surv, part), getattr(frame.response, part)) for part in ("time", "event", "entry")]
    pairs += [(call.argument(name).series, getattr(frame, name)) for name in ("weights", "offset") if call.has(name)]
    if not all(np.array_equal(given, own) for given, own in pairs):
        raise NotUnderstood("It takes the baseline from other rows than those of the fit.")
