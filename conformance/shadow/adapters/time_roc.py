"""timeROC."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import omitting
from conformance.shadow.adapters.endpoints import FEW_CASES, causes, has_few_cases, joined, numbers, predictors
from conformance.shadow.adapters.options import unless_default
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke, literal
from conformance.shadow.steps import Step
from conformance.tolerance import Tolerance
from pyimpl import Surv

_CONTROLS = ("event-free", "non-cases")
_HARD = "time_dependent.time_roc_hard"
_RANDOM_INTEGRAL = Tolerance(
    "timeROC's integral",
    0,
    1e-3,
    "timeROC stops integrating a multivariate normal at 25,000 random points. Its error grows with the number of "
    "horizons, and two runs of R differ as much.",
)


@dataclass(frozen=True)
class TimeCurves:
    """A call of `time_roc`; or where events are `competing`, a dict with one for each of timeROC's kinds of controls.

    `moved` names the defect that changes its estimates on these rows, if one does, and its times may be `tied`.
    """

    arguments: tuple[Code, Code, Code]
    options: dict[str, object]
    competing: bool
    moved: str | None
    tied: bool

    @classmethod
    def of(cls, call: Call, **options: object) -> Self:
        time, status, marker = (numbers(call, name) for name in ("T", "delta", "marker"))
        call.ignore("times", "iid", "ROC")
        weighting, others = call.choice("weighting", ("marginal", "cox", "aalen"), "marginal"), {}
        if weighting == "marginal":
            call.ignore("other_markers")
        else:
            options |= {"weighting": weighting, "n_boot": 0}
            if call.has("other_markers"):
                others = predictors(call, "other_markers")
                options["covariates"] = call.prepared_table(others, call.name_for("other_markers"), whole=True)
        rows = pd.DataFrame(dict(enumerate([time, status, marker, *others.values()])))
        options["nan_policy"], used = omitting(rows), rows.dropna()
        tied, horizons = bool(used[0].duplicated().any()), call.facts["times"]
        if weighting == "aalen" and tied:
            raise NotUnderstood('With `weighting = "aalen"`, timeROC breaks tied times at random.')
        if not horizons and call.facts.get("end"):
            raise NotUnderstood("Follow-up is cut off at its only horizon, where timeROC finds no controls.")
        if not horizons:
            raise NotUnderstood("It has no AUC at any of its `times`, for want of cases or controls.")
        surv = invoke("rp.Surv", call.column("T"), call.column("delta"), **causes(call, status, call.peek("cause")))
        moved = None
        if used[0][used[1] != 0].isin(horizons).any():
            moved = f"{_HARD}:horizon_on_event_time"
        elif (Surv(used[0], used[1] != 0).time != used[0]).any():
            moved = f"{_HARD}:near_equal_times"
        given = surv, call.column("marker"), call.constant(horizons, "times")
        return cls(given, options, any(call.facts["competing"]), moved, tied)

    def code(self, **more: object) -> Code:
        return self.by_controls(lambda controls: self.one(controls, **more))

    def one(self, controls: str | None, **more: object) -> Code:
        chosen = controls if controls == "event-free" else None
        return invoke("rp.time_roc", *self.arguments, controls=chosen, **self.options, **more)

    def by_controls(self, write: Callable[[str | None], Code]) -> Code:
        return literal({controls: write(controls) for controls in _CONTROLS}) if self.competing else write(None)

    def each(self, expression: str) -> str:
        """An expression of `{}` for every kind of controls, end to end."""
        kinds = _CONTROLS if self.competing else (None,)
        return joined([expression.format(_part("value", controls)) for controls in kinds])

    @property
    def first(self) -> str:
        return _part("value", _CONTROLS[0] if self.competing else None)

    def defects(self, estimates: Sequence[str], errors: Sequence[str]) -> dict[str, str]:
        if self.moved:
            return dict.fromkeys([*estimates, *errors], self.moved)
        return dict.fromkeys(errors, f"{_HARD}:row_order") if self.tied else {}


def _part(result: str, controls: str | None) -> Code:
    return Code(result if controls is None else f"{result}[{literal(controls)}]")


@adapter(
    "timeROC::timeROC",
    python='rp.time_roc(surv, marker, horizons, like="timeROC")',
    r="time_roc_quantities(value, arguments)",
    right="time_roc_right(value, arguments)",
    facts="time_roc_facts(value, arguments)",
)
def time_roc(call: Call) -> Repeat:
    if any(call.facts["only_competing"]):
        raise NotUnderstood("At one of its `times`, timeROC finds no controls but those with a competing event.")
    curves = TimeCurves.of(call)
    counts = ["cases", "event_free", *(["competing"] if curves.competing else []), "unused"]
    along = 'np.hstack([{0}.curve(at)["%s"] for at in {0}.horizons])'
    quantities = {
        "auc": curves.each("{}.table.estimate"),
        "se": curves.each("{}.table.se"),
        "counts": f"{curves.first}.diagnostics[{literal(counts)}]",
        "sensitivity": (along % "sensitivity").format(curves.first),
        "specificity": curves.each(along % "specificity"),
    }
    defects = curves.defects(["auc"], ["se"])
    if end := call.facts["end"]:
        at_end = (*curves.arguments[:2], call.constant(end[0], "horizon"))
        result = invoke("rp.time_roc", *at_end, controls="event-free", **curves.options, like="timeROC")
        quantities["auc_at_end"], defects["auc_at_end"] = f"{result}.table.estimate", f"{_HARD}:end_of_follow_up"
    return Repeat(curves.code(like="timeROC"), quantities, curves.code(), defects, notes={"curves": curves})


@adapter(
    "timeROC::SeSpPPVNPV",
    python='rp.time_roc(surv, marker, horizons, cutoff=, like="timeROC").accuracy',
    r="time_roc_accuracy(value)",
    facts="list(times = unique(unname(value$times[value$times > 0])), competing = !is.null(value$FP_2))",
)
def accuracy(call: Call) -> Repeat:
    curves, quantities = TimeCurves.of(call, cutoff=call.value("cutpoint")), {}
    for measure in ("sensitivity", "specificity", "ppv", "npv"):
        for name, column in {measure: "estimate", f"{measure}_se": "se"}.items():
            read = f'{{}}.accuracy.xs("{measure}", level="measure").{column}'
            quantities[name] = curves.each(read) if measure in ("specificity", "npv") else read.format(curves.first)
    defects = curves.defects(["*"], ["*_se"])
    return Repeat(curves.code(like="timeROC"), quantities, curves.code(), defects)


@adapter(
    "timeROC::confint.ipcwsurvivalROC",
    "timeROC::confint.ipcwcompetingrisksROC",
    python="result.band(n_sim=, seed=)",
    r="""
        rows <- !duplicated(rownames(value[[1]]))
        read <- function(x) c(x[rows, ])
        list(limits = time_roc_both(value, "CI_AUC", read), band = time_roc_both(value, "CB_AUC", read),
             critical_value = time_roc_both(value, "C.alpha", c))
    """,
    harmless=("parm",),
)
def confint(call: Call) -> Repeat:
    step = call.earlier("object", "timeROC::timeROC")
    curves: TimeCurves = step.notes["curves"]
    level = unless_default(call, "level", 0.95)
    n_sim, seed = call.value("n.sim"), call.seed()

    def limits(like: str | None) -> Code:
        def write(controls: str | None) -> Code:
            result = curves.one(controls, level=level, like=like) if level else _part(step.variable, controls)
            return literal({"pointwise": result, "band": invoke(f"{result}.band", n_sim=n_sim, seed=seed)})

        return curves.by_controls(write)

    percent = '(100 * {}["%s"].table[["lower", "upper"]]).round(2).unstack()'
    quantities = {
        "limits": curves.each(percent % "pointwise"),
        "band": curves.each(percent % "band"),
        "critical_value": curves.each('{}["band"].critical_value'),
    }
    defects = _inference_defects([step], "limits")
    return Repeat(limits("timeROC"), quantities, limits(None), defects)


@adapter(
    "timeROC::compare",
    python="rp.compare_time_roc(a, b)",
    r="time_roc_tests(value, time_roc_known(arguments$x))",
    harmless=("abseps",),
)
def compare(call: Call) -> Repeat:
    a, b = (call.earlier(name, "timeROC::timeROC") for name in ("x", "y"))
    curves: TimeCurves = a.notes["curves"]
    adjusted = call.flag("adjusted") or None

    def write(controls: str | None) -> Code:
        return invoke("rp.compare_time_roc", *(_part(step.variable, controls) for step in (a, b)), adjusted=adjusted)

    quantities = {
        "p_value": curves.each("{}.table.p_value"),
        "p_adjusted": curves.each("{}.table.p_adjusted"),
        "correlation": curves.each("{}.correlation().unstack()"),
    }
    defects = _inference_defects([a, b], "p_value")
    return Repeat(curves.by_controls(write), quantities, defects=defects, tolerances={"p_adjusted": _RANDOM_INTEGRAL})


def _inference_defects(steps: Sequence[Step], name: str) -> dict[str, str]:
    curves: TimeCurves = steps[0].notes["curves"]
    results = [one for step in steps for one in (step.value.values() if curves.competing else [step.value])]
    return {name: FEW_CASES} if has_few_cases(results) else curves.defects([], [name])
