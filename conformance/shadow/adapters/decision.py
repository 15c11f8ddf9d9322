"""dcurves."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import complete
from conformance.shadow.adapters.endpoints import causes, joined
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke, literal
from pyimpl.formula.expressions import quote

_SURVIVAL = "survival.survival_utility"
_OFF_GRID = "evaluation.binary_utility:default_grid"
_CONSEQUENCES = {
    "pos_rate": "({0}.tp + {0}.fn) / {n}",
    "neg_rate": "({0}.fp + {0}.tn) / {n}",
    "test_pos_rate": "({0}.tp + {0}.fp) / {n}",
    "test_neg_rate": "({0}.tn + {0}.fn) / {n}",
    **{f"{cell}_rate": f"{{0}}.{cell} / {{n}}" for cell in ("tp", "fp", "fn", "tn")},
    "ppv": "{0}.ppv",
    "npv": "{0}.npv",
    "sens": "{0}.sensitivity",
    "spec": "{0}.specificity",
    "lr_pos": "{0}.sensitivity / (1 - {0}.specificity)",
    "lr_neg": "(1 - {0}.sensitivity) / {0}.specificity",
}


@adapter(
    "dcurves::dca",
    python="rp.decision_curve(outcome, data[models], thresholds, horizon)",
    r="decision_quantities(value$dca)",
    right="decision_right(value, arguments)",
    facts="decision_facts(value$dca, arguments)",
    harmless=("label",),
    of_columns=True,
)
def dca(call: Call) -> Repeat:
    rows, names = _complete_rows(call)
    outcome, options = _outcome(rows)
    converted = list(call.argument("as_probability", "array").series) if call.has("as_probability") else []
    risks = Code(f"{rows.table}[{call.constant(names, 'models')}]")
    if converted:
        fitted = {call.constant(name, "column"): _as_probability(rows, name, options) for name in converted}
        risks = Code(f"{risks}.assign(**{literal(fitted)})")
    harm: Any = None
    if call.has("harm"):
        items = call.argument("harm", "list").items
        harm = {call.constant(name, "column"): call.value(item) for name, item in items if name in names}
        if any(name in ("all", "none") for name, _ in items):
            raise call.refusal("harm")
        harm = harm if names[1:] else next(iter(harm.values()), None)
    thresholds = call.constant(call.facts["thresholds"], "thresholds") if call.has("thresholds") else None
    call.ignore("thresholds")
    options |= {"thresholds": thresholds, "harm": harm, "prevalence": call.value("prevalence")}
    first = "value.table.groupby('threshold').head(1)"
    quantities = {
        "tp_rate": "value.table.true_positives",
        "fp_rate": "value.table.false_positives",
        "net_benefit": "value.table.net_benefit",
        "treat_all": f"{first}.treat_all",
        "treat_none": f"{first}.treat_none",
        "prevalence": "value.prevalence",
        "n": "value.n",
    }
    defect = _OFF_GRID if any(call.facts["off_grid"]) else f"{_SURVIVAL}:treated"
    if converted and "horizon" in options:
        defect = f"{_SURVIVAL}:marker_as_probability"
    return Repeat(invoke("rp.decision_curve", outcome, risks, **options), quantities, defects={"*": defect})


@adapter(
    "dcurves::net_intervention_avoided",
    "dcurves::standardized_net_benefit",
    python="curve.to_frame()",
    r="decision_quantities(value$dca)",
    right="decision_rescaled_right(value)",
)
def rescaled(call: Call) -> Repeat:
    step = call.earlier("x")
    if call.function.endswith("avoided"):
        added = {"net_intervention_avoided": f"{call.value('nper', 1)} * value.table.interventions_avoided"}
    else:
        added = {"standardized_net_benefit": "value.table.standardized_net_benefit"}
    return replace(step.repeat, code=step.variable, quantities={**step.repeat.quantities, **added})


@adapter(
    "dcurves::test_consequences",
    python="rp.classification_curve(y, risk, thresholds=)",
    r="lapply(decision_rows(value)[-(1:4)], unname)",
    facts="decision_facts(value, arguments)",
    harmless=("label", "statistics"),
    of_columns=True,
)
def consequences(call: Call) -> Repeat:
    rows, names = _complete_rows(call)
    outcome, options = _outcome(rows)
    if "horizon" in options:
        raise NotUnderstood("It is understood only for a binary outcome.")
    if any(call.facts["off_grid"]):
        raise NotUnderstood("One of its `thresholds` lies a rounding error above a risk, which R then does not treat.")
    call.ignore("thresholds")
    options["thresholds"] = call.constant(call.facts["thresholds"], "thresholds")
    curves = [invoke("rp.classification_curve", outcome, rows.column(name), **options) for name in names]
    quantities = {
        name: joined([text.format(f"value[{k}].table", n=f"value[{k}].n") for k in range(len(names))])
        for name, text in _CONSEQUENCES.items()
    }
    return Repeat(literal(curves), quantities)


def _complete_rows(call: Call) -> tuple[Rows, list[str]]:
    """The rows that R keeps, and the columns of its models."""
    rows = Rows.of(call)
    if any(part.function or len(part.columns) > 1 for part in rows.parts[1:]):
        raise NotUnderstood("Its formula is not understood.")
    return complete(rows), [part.columns[0] for part in rows.parts[1:]]


def _outcome(rows: Rows) -> tuple[Code, dict[str, object]]:
    """With the options that belong to it. Of competing events, dcurves takes the first."""
    call, (function, columns) = rows.call, rows.parts[0]
    status = rows.columns[columns[-1]]
    if function != "Surv":
        call.ignore("time")
        plain = pd.api.types.is_numeric_dtype(status) and set(status.dropna()) <= {0, 1}
        return rows.column(columns[0]), {} if plain else {"positive": call.constant(call.facts["event"][0], "event")}
    levels = list(status.cat.categories) if isinstance(status.dtype, pd.CategoricalDtype) else []
    options = causes(call, status, levels[1], levels[0]) if levels else {}
    return rows.surv(**options), {"horizon": call.value("time")}


def _as_probability(rows: Rows, name: str, options: dict[str, object]) -> Code:
    formula = rows.formula(f"{rows.outcome} ~ {quote(name)}")
    if "horizon" in options:
        return invoke(f"{invoke('rp.cox', formula, rows.table)}.predict", horizon=options["horizon"])
    return Code(f"{invoke('rp.logistic', formula, rows.table, **options)}.predict()")
