"""survfit, for groups and for the patients of a Cox fit, with its summaries and quantiles."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import labels, omitting, variables
from conformance.shadow.adapters.fitting import earlier_fit
from conformance.shadow.adapters.proportional import check_center, inherited
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import VALUE, Code, invoke
from conformance.shadow.steps import Step
from pyimpl.formula.expressions import Expression

_SCALES = ("log", "log-log", "plain", "none", "logit", "arcsin")
_COLUMNS = ("at_risk", "events", "censored", "survival", "risk", "se", "lower", "upper", "cumulative_hazard")
_MEDIANS = {"median": "estimate", "median_lower": "lower", "median_upper": "upper"}
_LIMITS = ("lower", "upper", "median_lower", "median_upper")
BY_ROW = "Python does not give each row's influence or rank, only the errors that rest on them."
_OUTLIER = "fitting.cox:outlier_moves_the_centre"


@dataclass(frozen=True)
class Curves:
    """What a call of survfit gave. The `kind` is "survival", "cox", or "causes" for a result under each cause.

    `rows` are those of a formula. `defects` and `ignore` hold for later calls on the curves too.
    """

    kind: str
    defects: Mapping[str, str]
    grouped: bool = False
    rows: Rows | None = None
    ignore: Mapping[str, str] = field(default_factory=dict)

    def each(self, variable: str, expression: str) -> str:
        """A list with an expression of `curve` for each group."""
        return f"[{expression} for curve in {f'{variable}.curves.values()' if self.grouped else f'[{variable}]'}]"

    def columns(self, table: str) -> dict[str, str]:
        """Quantities from a table, in which {} stands for the result."""
        if self.kind != "causes":
            own = table.format(VALUE)
            return {name: f"{own}.{name}" for name in _COLUMNS} | {"time": f'{own}.index.get_level_values("time")'}
        first = table.format("next(iter(value.values()))")
        found = {
            name: f"np.column_stack([{table.format('one')}.{name} for one in value.values()])" for name in _COLUMNS
        }
        return found | {"time": f'{first}.index.get_level_values("time")', "at_risk": f"{first}.at_risk"}

    def medians(self, variable: str) -> dict[str, str]:
        one = self.kind == "survival" and not self.grouped
        found = {name: f"{variable}.median.{side}" for name, side in _MEDIANS.items()}
        return found | ({"median": f"{variable}.median.value"} if one else {}) | {"n": self.each(variable, "curve.n")}


def earlier_curves(call: Call, name: str, *kinds: str) -> tuple[Step, Curves]:
    step = call.earlier(name)
    curves = step.notes.get("curves")
    if not isinstance(curves, Curves) or (kinds and curves.kind not in kinds):
        raise NotUnderstood(f"It is not understood for this result of {step.function}.")
    return step, curves


def check_times(call: Call, rows: Rows) -> None:
    if not call.flag("timefix", True):
        surv = call.attempt(rows.surv())
        if not np.array_equal(surv.time, surv.raw_time, equal_nan=True):
            raise NotUnderstood("Without `timefix`, R keeps apart times that differ by rounding error.")


SURVFIT: dict[str, Any] = {
    "r": "survfit_fit(value)",
    "right": "survfit_fit_right(value)",
    "facts": "survfit_facts(value, arguments)",
    "in_data": ("subset", "weights", "id", "cluster", "istate"),
    "harmless": ("model", "error", "se.fit"),
    "of_columns": True,
}


@adapter("survival::survfit.formula", python="rp.kaplan_meier(surv, by), or rp.aalen_johansen(surv, by)", **SURVFIT)
def survfit(call: Call) -> Repeat:
    if any(call.facts["multistate"]) or call.has("istate"):
        raise NotUnderstood("Python has no multistate model.")
    rows = Rows.of(call, "formula", "weights", "id")
    if variables(rows, "cluster", "offset") or any(call.facts["masked"]):
        raise NotUnderstood("Its formula is not understood.")
    check_times(call, rows)
    call.only(entry=False, time0=False)
    call.choice("conf.lower", ("usual",), "usual")
    ignore = {"by_row": BY_ROW}
    if "id" in rows.extras and rows.columns[rows.extras["id"]].duplicated().any():
        rows, ignore["n"] = _by_patient(call, rows), "R counts the rows, and Python the patients."
    causes, groups = call.facts["causes"], labels(rows, variables(rows, "", "strata"))
    from_hazard, ties = _estimator(call)
    if causes and (from_hazard or ties != "breslow"):
        raise NotUnderstood("Under competing events, Python has Aalen and Johansen's estimate alone.")
    weights, late = rows.extra("weights"), len(rows.parts[0].columns) == 3
    whole = weights is None or bool((call.attempt(weights).dropna() % 1 == 0).all())
    robust = call.flag("robust", bool(call.peek("influence", 0) or causes) or not whole)
    if not robust and (causes or not whole):
        raise call.refusal("robust")
    if robust and (late or from_hazard) and weights is None and not causes:
        weights = Code(f"pd.Series(1, {rows.table}.index)")
    scale = call.choice("conf.type", _SCALES, "log")
    level = call.value("conf.int") if not isinstance(call.peek("conf.int"), bool) else None
    options: dict[str, object] = {"by": groups, "weights": weights, "start": call.value("start.time")}
    options |= {
        "interval": None if scale in ("log", "none") else scale,
        "level": level,
        "nan_policy": omitting(*rows.columns.values()),
    }
    if from_hazard:
        options["ties"] = ties

    def written(**others: object) -> str:
        if not causes:
            return invoke(
                "rp.fleming_harrington" if from_hazard else "rp.kaplan_meier", rows.surv(), **options | others
            )
        one = invoke("rp.aalen_johansen", rows.surv(cause=Code("cause")), **options | others)
        return f"{{cause: {one} for cause in {call.constant(causes, 'causes')}}}"

    defects = dict.fromkeys(_LIMITS, f"{'survival.aalen_johansen' if causes else 'fitting.kaplan_meier'}:few_patients")
    if weights and not causes:
        defects |= {"mean_se": "survival.curves_by_group:weighted_mean", "se": "survival.weighted_curves:whole_weights"}
    if robust and from_hazard != (ties == "efron"):
        defects |= dict.fromkeys(("se", *_LIMITS), "survival.hazard_curves:robust_error_on_the_wrong_scale")
    code, right = written(like="survfit"), written()
    if robust and whole and weights and not causes:
        code = written(interval=options["interval"] or "log")
        ignore["mean_se"] = "R takes any weights for numbers of patients here, even beside robust errors."
    elif options["interval"] and not (weights or late):
        code = right
    curves = Curves("causes" if causes else "survival", defects, groups is not None, rows, ignore)
    if late and _has_gap(call, curves, right):
        curves = replace(curves, defects={"*": "survival.curves_by_group:gap_in_the_risk_set"})
    if robust and not causes and (call.attempt(code).table["survival"] == 0).any():
        ignore |= dict.fromkeys(_LIMITS[2:], "Where a curve reaches 0, rounding decides whether R's robust limits do.")
    quantities = curves.columns("{}.table") | curves.medians(VALUE)
    if not from_hazard:
        design = {name: options[name] for name in ("by", "weights", "start", "nan_policy")}
        hazard = invoke("rp.fleming_harrington", rows.surv(), **design, ties=ties, like="survfit")
        quantities["cumulative_hazard"] = f"{hazard}.table.cumulative_hazard"
    right_code, notes = None if code == right else right, {"curves": curves}
    return Repeat(code, quantities, right=right_code, defects=curves.defects, ignore=ignore, notes=notes)


def _estimator(call: Call) -> tuple[bool, str]:
    """Whether the curve comes from the cumulative hazard, and how that takes tied events."""
    stype, ctype = call.peek("stype", 1), call.peek("ctype", 1)
    if call.has("type"):
        stype, ctype = call.choice("type", {"kaplan-meier": (1, 1), "fleming-harrington": (2, 1), "fh2": (2, 2)}, "")
    return stype == 2, "efron" if ctype == 2 else "breslow"


def _by_patient(call: Call, rows: Rows) -> Rows:
    """With one row for each `id`, if its rows only split one stretch of follow-up."""
    outcome, patient = rows.parts[0].columns, rows.extras["id"]
    fixed = [name for name in rows.columns if name not in (*outcome, patient)]
    table = call.attempt(rows.table)[list(rows.columns)]
    if len(outcome) != 3 or patient in variables(rows, "", "strata") or table.isna().any(axis=None):
        raise NotUnderstood("Its `id` gives a patient several rows, which lack an entry time or another value.")
    (start, stop, status), table = outcome, table.sort_values(outcome[1])
    before = table.groupby(patient, observed=True).shift().dropna()
    later, ends = table.loc[before.index], table[status]
    censored = ends.cat.categories[0] if isinstance(ends.dtype, pd.CategoricalDtype) else int(ends.max() == 2)
    if not (
        (later[start] == before[stop]) & (before[status] == censored) & (later[fixed] == before[fixed]).all(axis=1)
    ).all():
        raise NotUnderstood("Its `id` gives a patient a gap, another group or weight, or time after an event.")
    ways = {call.constant(name, "column"): "first" if name == start else "last" for name in (*outcome, *fixed)}
    patients = invoke(
        f"{rows.table}.sort_values({call.constant(stop, 'column')}).groupby", rows.name("id"), observed=True
    )
    return replace(rows, table=invoke(f"{patients}.agg", ways))


def _has_gap(call: Call, curves: Curves, code: str) -> bool:
    found = call.attempt(code)
    table = (next(iter(found.values())) if curves.kind == "causes" else found).table
    return bool(table["risk" if curves.kind == "causes" else "survival"].isna().any())


@adapter(
    "survival::survfit.coxph",
    python='rp.survival_curves(fit, data, interval="log")',
    r="survfit_fit(value)",
    right="survfit_right(value)",
    in_data=("id",),
    harmless=("se.fit", "na.action", "time0", "influence"),
)
def survfit_coxph(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "formula", "coxph", "cph")
    fit, design = step.variable, step.value.frame.design
    own = 2 if step.value.ties == "efron" else 1
    types = dict.fromkeys(("aalen", "breslow", "greenwood", "tsiatis", "exact"), 1) | {
        "efron": 2,
        "fleming-harrington": 2,
    }
    call.only(stype=2)
    if call.peek("ctype", call.choice("type", types, step.value.ties)) != own and (
        step.value.family.sets.n_ties < step.value.n_events
    ):
        raise NotUnderstood("Its baseline takes tied events in another way than the fit.")
    scale, options = call.choice("conf.type", _SCALES, "log"), dict[str, object]()
    data = [_patients(call, step, options)] if call.has("newdata") else []
    if not data:
        check_center(step)
    if not data and fitting.coding is not None:
        raise NotUnderstood("Without `newdata`, it is understood only with treatment contrasts.")
    if data and design.strata and "patient" not in options:
        strata = {column for label in design.strata for column in Expression(label).columns}
        options["each_stratum"] = not strata <= set(call.attempt(data[0]).columns) or None
    options |= {"start": call.value("start.time"), "level": call.value("conf.int")}
    options["interval"] = None if scale in ("log-log", "none") else scale
    right = invoke("rp.survival_curves", fit, *data, **options)
    code = invoke("rp.survival_curves", fit, *data, **options, like="survfit") if step.value.robust else right
    robust = dict.fromkeys(("se", *_LIMITS) if step.value.robust else (), "fitting.inference:limits_robust_cox")
    curves = Curves("cox", inherited(step) or robust | {"*": _OUTLIER})
    censored = call.flag("censor", True)
    table = "{}.table" if censored else "{}.summary()"
    if censored and "patient" in options:
        # Our curve also has a row for the end of the patient's last period.
        table = f'{{0}}.table[{{0}}.table.index.isin({fit}.outcome.time, level="time")]'
    quantities = curves.columns(table) | curves.medians(VALUE)
    notes = {"curves": curves, "censored": censored}
    return Repeat(code, quantities, right=None if code == right else right, defects=curves.defects, notes=notes)


def _patients(call: Call, step: Step, options: dict[str, object]) -> Code:
    """R takes a list or a named vector for a table too, and leaves out the incomplete rows."""
    given = call.argument("newdata", "table", "list", "array")
    if given.kind == "table":
        table: Code = step.notes["fit"].new_rows(call)
    else:
        if given.array is None:
            columns = {name: item.series for name, item in given.items if item.kind == "array"}
        else:
            columns = {
                name: pd.Series([one]) for name, one in zip(given.array.names[0] or (), given.series, strict=False)
            }
        if not columns:
            raise call.refusal("newdata")
        size = max(map(len, columns.values()))
        columns = {name: one.iloc[np.arange(size) % len(one)].reset_index(drop=True) for name, one in columns.items()}
        table = call.prepared_table(columns, call.name_for("newdata"))
    used = {column for label in step.value.frame.design.variables for column in Expression(label).columns}
    present = [name for name in call.attempt(table).columns if name in used]
    if call.attempt(table)[present].isna().any(axis=None):
        table = invoke(f"{table}.dropna", subset=call.constant(present, "columns"))
    if call.has("id"):
        options["patient"] = Code(f"{call.column('id')}.array")
    elif call.flag("individual"):
        options["patient"] = Code(f"np.ones(len({table}))")
    return table


_SUMMARY = {"r": "survfit_summary(value, arguments)", "harmless": ("data.frame", "dosum")}


@adapter(
    "survival::summary.survfit",
    "survival::summary.survfitms",
    python="curves.summary(times)",
    right="survfit_summary_right(value, arguments)",
    facts='list(rmean = if (is.null(arguments[["rmean"]])) getOption("survfit.rmean"))',
    **_SUMMARY,
)
def summary(call: Call) -> Repeat:
    step, curves = earlier_curves(call, "object")
    fit, extend = step.variable, call.flag("extend") or None
    times = [call.value("times", several=True)] if call.has("times") else []
    if call.facts["rmean"] or (times and not extend and step.notes.get("censored") is False):
        raise NotUnderstood("It is not understood with the option `survfit.rmean`, or for curves without `censor`.")
    if curves.kind == "causes" and call.flag("data.frame"):
        raise call.refusal("data.frame")
    whole = call.flag("censored") and not times and step.notes.get("censored", True)

    def table(variable: str, extend: bool | None = extend) -> str:
        return f"{variable}.table" if whole else invoke(f"{variable}.summary", *times, extend=extend if times else None)

    code = f"{{cause: {table('one')} for cause, one in {fit}.items()}}" if curves.kind == "causes" else table(fit)
    quantities = curves.columns("{}") | curves.medians(fit) | _means(call, curves, fit)
    if call.has("scale"):
        scaled = ("time", *_MEDIANS, "mean", "mean_se")
        quantities |= {name: f"np.divide({quantities[name]}, {call.value('scale')})" for name in scaled}
    right, defects = None, dict(curves.defects)
    if curves.kind == "cox" and extend and times and len(call.attempt(code)) > len(call.attempt(table(fit, None))):
        right, defects = invoke(f"{fit}.at", *times), {"*": "fitting.unknown_risks:past_a_stratum"}
    return Repeat(code, quantities, right=right, defects=defects, ignore=curves.ignore)


def _means(call: Call, curves: Curves, fit: str) -> dict[str, str]:
    """The restricted means. By default R takes them to the end of the longest curve."""
    variable = "one" if curves.kind == "causes" else fit
    horizon = call.value("rmean")
    if horizon is None or isinstance(call.peek("rmean"), str):
        common = call.choice("rmean", {"common": True, "individual": False, "none": True}, "common")
        horizon = Code(f'{variable if common else "curve"}.table.index.get_level_values("time").max()')
    mean = f"curve.restricted_mean({horizon}, extend=True)"
    found = {"mean": curves.each(variable, f"{mean}.value"), "mean_se": curves.each(variable, f"{mean}.se")}
    if curves.kind == "causes":
        return {name: f"np.transpose([{one} for one in {fit}.values()])" for name, one in found.items()}
    return found


@adapter(
    "survival::quantile.survfit",
    python="curves.quantile(probabilities)",
    r="survfit_quantiles(value)",
    right="survfit_quantiles_right(arguments)",
)
def quantile(call: Call) -> Repeat:
    step, curves = earlier_curves(call, "x", "survival")
    call.ignore("conf.int")
    code = invoke(f"{step.variable}.quantile", *([call.value("probs", several=True)] if call.has("probs") else []))
    unit = f" / {call.value('scale')}" if call.has("scale") else ""
    quantities = {"quantile": f"value.estimate{unit}", "lower": f"value.lower{unit}", "upper": f"value.upper{unit}"}
    ignore = {side: curves.ignore[f"median_{side}"] for side in _LIMITS[:2] if f"median_{side}" in curves.ignore}
    return Repeat(code, quantities, defects=curves.defects, ignore=ignore)
