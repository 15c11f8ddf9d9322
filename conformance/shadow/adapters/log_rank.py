"""survdiff."""

from __future__ import annotations

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import labels, omitting, variables
from conformance.shadow.adapters.life_tables import check_times
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke


@adapter(
    "survival::survdiff",
    python="rp.log_rank_test(surv, by)",
    r="log_rank_survdiff(value)",
    in_data=("subset",),
    of_columns=True,
)
def survdiff(call: Call) -> Repeat:
    quantities = {name: f"value.{name}" for name in ("statistic", "p_value", "observed", "expected", "covariance")}
    return Repeat(log_rank_test(call), quantities | {"n": "value.table.n"})


def log_rank_test(call: Call) -> Code:
    rows = Rows.of(call)
    if variables(rows, "offset", "cluster"):
        raise NotUnderstood("Python tests groups against each other, and not against expected survival.")
    check_times(call, rows)
    groups, strata = (labels(rows, variables(rows, function)) for function in ("", "strata"))
    options = {"strata": strata, "rho": call.value("rho"), "nan_policy": omitting(*rows.columns.values())}
    return invoke("rp.log_rank_test", rows.surv(), groups, **options)
