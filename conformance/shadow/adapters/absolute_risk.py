"""riskRegression's fits, and its predicted risks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.endpoints import History, as_code, joined
from conformance.shadow.adapters.fitting import Fitting, earlier_fit, kept_if_infinite
from conformance.shadow.adapters.incidence import FINE_GRAY, SUMMARY, fine_gray, summary
from conformance.shadow.call import Call
from conformance.shadow.recording import Argument
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke
from conformance.shadow.steps import Step

COMPETING = "fitting.competing_risks"
_BINARY, _SURVIVAL = ("glm", "lrm"), ("coxph", "cph", "survreg", "psm", "CSC", "FGR")
_OF_CAUSES = "CauseSpecificCox", "FGR"


@dataclass(frozen=True)
class Predicting:
    """A `fit` as code, and the `table` whose risks are wanted. It gives no risk before `first`."""

    fit: Code
    table: Code
    cause: Code | None
    first: float | None

    @classmethod
    def of(cls, call: Call, name: str | Argument, rows: str, cause: Any = None) -> Self:
        """`rows` names the argument with the table. Only a CSC fit has risks of another `cause` than its own."""
        step, fitting = earlier_fit(call, name, *_BINARY, *_SURVIVAL)
        return cls.of_fit(call, step, fitting.new_rows(call, rows), cause)

    @classmethod
    def of_fit(cls, call: Call, step: Step, table: Code, cause: Any = None) -> Self:
        if step.notes["fit"].kind in _BINARY:
            if step.value.n_intercepts > 1:
                raise NotUnderstood("It is not understood for an ordinal fit.")
            return cls(step.variable, table, None, None)
        outcome, other = step.value.outcome, None
        if step.notes["fit"].kind == "CSC" and cause is not None:
            code = as_code(step.notes["status"], cause)
            other = None if code == outcome.causes[0] else call.constant(code, "cause")
        if step.notes["fit"].kind in ("survreg", "psm"):
            return cls(step.variable, table, None, np.finfo(float).tiny.item())
        ended = outcome.status > 0 if step.notes["fit"].kind == "CSC" else outcome.event
        return cls(step.variable, table, other, float(outcome.time[ended].min()))

    def risks(self, call: Call, times: Sequence[float] | None) -> Code:
        """A table with a column for each time, or for a binary fit a Series."""
        if self.first is None and times is None:
            return invoke(f"{self.fit}.predict", self.table)
        if self.first is None or times is None:
            raise NotUnderstood("Its outcome is of another kind than its fit's.")
        later = sorted({time for time in times if time >= self.first}) or list(times)
        code = invoke(f"{self.fit}.predict", self.table, horizon=call.constant(later, "times"), cause=self.cause)
        if later == list(times):
            return code
        return invoke(f"{code}.reindex", columns=call.constant(list(times), "times"), fill_value=0)


@adapter(
    "riskRegression::CSC",
    python="rp.cause_specific_cox(formula, data)",
    r="absolute_risk_fit(value)",
    facts="absolute_risk_facts(value)",
    parts="value$models",
)
def cause_specific(call: Call) -> Repeat:
    call.choice("surv.type", ("hazard",), "hazard")
    fitter = call.choice("fitter", ("coxph", "cph"), "coxph")
    call.ignore("cause")
    labels = call.facts["causes"]
    each = [
        Rows.of(call, name) for name in ("formula", *(f"formula{k + 2}" for k in range(len(labels)))) if call.has(name)
    ]
    if len({rows.whole for rows in each}) > 1 or (len(each) > 1 and any(call.facts["ordered"])):
        raise NotUnderstood("Its list of formulas is not understood.")
    history = History.of(each[0])
    texts = [f"{history.text(label)} ~ {rows.terms}" for rows, label in zip(each, labels, strict=False)]
    rows = replace(each[0], columns={name: column for one in each for name, column in one.columns.items()})
    fitting = replace(Fitting.of(rows, "CSC"), text=texts[0])
    if len(each) > 1 and pd.DataFrame(rows.columns).isna().to_numpy().any():
        raise NotUnderstood("It has incomplete rows, and R fits each formula to its own complete ones.")
    # cph takes `ties` among its dots, and makes no use of them.
    named = "ties" if call.has("ties") and fitter == "coxph" else "method"
    options = {"ties": call.choice(named, {"efron": None, "breslow": "breslow"}, "efron")}
    options["like"] = "cph" if fitter == "cph" else None
    formulas = [rows.formula(text) for text in texts]
    code = kept_if_infinite(
        call, "rp.cause_specific_cox", formulas if texts[1:] else formulas[0], rows.table, **options
    )
    parts = {label: f".causes[{history.cause(label)}]" for label in labels}
    estimates = [fitting.estimates(call, f"value{part}.coef", f"value{part}.covariance") for part in parts.values()]
    quantities = {name: joined([one[name] for one in estimates]) for name in ("coef", "se")}
    quantities["loglik"] = joined([f"value{part}.null_loglik, value{part}.loglik" for part in parts.values()])
    own = {
        f"Cause {label}": (part, replace(fitting, kind=fitter, text=f"{history.text(label)} ~ {one.terms}"))
        for (label, part), one in zip(parts.items(), cycle(each), strict=False)
    }
    notes = {"status": rows.columns[history.status], "first_cause": call.facts["states"][0]}
    return Repeat(code, quantities, notes=fitting.notes | notes | {"own_formulas": len(each) > 1, "fits": own})


@adapter(
    "riskRegression::FGR",
    python="rp.fine_gray(formula, data)",
    r="incidence_fit(value$crrFit)",
    facts="c(incidence_fit_facts(value$crrFit), list(cause = value$cause, padded = FALSE, coding = NULL))",
    harmless=("y",),
)
def subdistribution(call: Call) -> Repeat:
    call.ignore("cause")
    if any(call.facts["stalled"]):
        raise NotUnderstood("crr stopped at coefficients of 0, as it does for terms in a tiny unit. Rescale them.")
    history = History.of(rows := Rows.of(call))
    if any(getattr(rows.columns[name].dtype, "ordered", False) for name in history.covariates):
        raise NotUnderstood("It has an ordered factor, whose contrasts are not understood here.")
    fitting = replace(Fitting.of(rows, "FGR"), text=f"{history.text(call.facts['cause'][0])} ~ {rows.terms}")
    return Repeat(fine_gray(call, rows.formula(fitting.text), rows.table), FINE_GRAY, notes=fitting.notes)


@adapter("riskRegression::summary.FGR", **SUMMARY)
def subdistribution_summary(call: Call) -> Repeat:
    return summary(call)


@adapter(
    *(f"riskRegression::predictRisk.{kind}" for kind in ("glm", "lrm", "coxph", "cph", "psm", "survreg", *_OF_CAUSES)),
    *(f"pec::predictEventProb.{kind}" for kind in _OF_CAUSES),
    "riskRegression::predict.FGR",
    python="fit.predict(data, horizon=)",
    r="list(risk = unname(cbind(value)))",
    right='absolute_risk_of(arguments)["risk"]',
    facts='absolute_risk_of(arguments)["defect"]',
)
def predicted(call: Call) -> Repeat:
    model = Predicting.of(call, "object", "newdata", call.peek("cause"))
    step, fitting = earlier_fit(call, "object")
    if fitting.kind != "CSC":
        call.only(**{"product.limit": False})
    elif not call.flag("product.limit", True):
        model = replace(model, fit=Code(f"{step.repeat.code[:-1]}, product_limit=False)"))
    times = np.atleast_1d(call.peek("times", [])).tolist()
    if model.first is None:
        return Repeat(model.risks(call, None), {"risk": "value"}, is_vector=True)
    if not times:
        raise NotUnderstood("It is understood only with `times`.")
    code = model.risks(call, times)
    if len(times) == 1:
        code = invoke(f"{model.fit}.predict", model.table, horizon=call.value("times"), cause=model.cause)
    defects = {"risk": f"{COMPETING}:{met[0]}"} if (met := call.facts.get("defect")) else {}
    return Repeat(code, {"risk": "value"}, defects=defects, is_vector=len(times) == 1)


@adapter(
    "riskRegression::predict.CauseSpecificCox",
    python="fit.predict(data, horizon=, cause=)",
    r="list(risk = unname(value$absRisk))",
    right='absolute_risk_of(arguments)["risk"]',
    facts='absolute_risk_of(arguments)["defect"]',
    harmless=("keep.times", "keep.newdata", "keep.strata"),
)
def predict_cause_specific(call: Call) -> Repeat:
    call.only(se=False, band=False, iid=False, type="absRisk")
    return replace(predicted(call), is_vector=False)
