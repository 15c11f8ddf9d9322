"""rms's nomogram, and the functions that give its axes of survival."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.rms_fitting import (
    KINDS,
    at_intercept,
    by_name,
    described_fit,
    is_same,
    rms_fit,
    without_offset,
)
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke, literal
from conformance.shadow.steps import Step
from pyimpl import InputError, OrdinalFit, PooledFit, WeibullFit

_LOOKS = ("lp", "funlabel", "abbrev", "minlength", "vnames", "varname.label*", "verbose", "conf.lp", "adj.to")
# rms places the ticks of a function by joining its values at so many points.
_GRID = 1000


@adapter(
    "rms::nomogram",
    python="rp.nomogram(fit, horizons)",
    r="rms_nomogram(value, arguments)",
    facts="rms_nomogram_facts(value, arguments)",
    in_data=("...",),
    harmless=_LOOKS,
)
def nomogram(call: Call) -> Repeat:
    """The ticks that R chose, by its datadist or on request, are among the facts."""
    step, facts = described_fit(call, "fit", *KINDS), call.facts
    call.only(**{"conf.int": False, "est.all": True})
    call.ignore("fun", "fun.at", "lp.at", "nint", "interact", *(facts["given"] or ()))
    readings = facts["readings"] or []
    if any(reading["kind"] in (["other"], ["complement"]) for reading in readings):
        raise NotUnderstood("Its `fun` is not exp, nor this fit's risk, survival, or quantile of survival time.")
    times = list(dict.fromkeys(reading["time"][0] for reading in readings if "time" in reading))
    code = _chart(call, step, [call.constant(times, "horizons")] if times else [])

    table, fit = step.notes["fit"].table, step.variable
    total = f'value.points({table}.loc[{fit}.frame.index])["total"]'
    per_unit = f"value.points_per_unit / {fit}.scale" if isinstance(step.value, WeibullFit) else "value.points_per_unit"
    if (is_pooled := isinstance(step.value, PooledFit)) and isinstance(step.value.fits[0], WeibullFit):
        per_unit += f" / stats.gmean([one.scale for one in {fit}.fits])"
    order = literal([call.constant(name, "column") for name in facts["ticks"]])
    points = f'value.table.set_index("predictor").loc[{order}, "points"]'
    quantities = {"points": points, "per_unit": per_unit, "total": total}
    grid, kint = (
        call.prepared(np.linspace(facts["span"][0], facts["span"][1], _GRID), "totals"),
        int(call.peek("kint", 1)),
    )
    shift = f"({grid} - {total}.iloc[0]) / ({per_unit})"
    for number, reading in enumerate(readings, 1):
        if reading["kind"] == ["time"]:
            curve = _times(call, step, reading, shift)
        elif reading["kind"] == ["exp"]:
            curve = f"np.exp({at_intercept(step, f'{fit}.linear_predictor()', kint)}.iloc[0] + {shift})"
        else:
            curve = _risks(step, reading, grid, times, kint)
        inverse = f"pd.Series({grid}).groupby(np.asarray({curve})).mean().reset_index().to_numpy().T"
        quantities[f"reading_{number}"] = f"np.interp({call.prepared(np.array(reading['ticks']), 'ticks')}, *{inverse})"
    ignore = {"total": "A pooled fit has no one set of rows to give points to."} if is_pooled else {}
    return Repeat(code, quantities, ignore=ignore)


@adapter(
    "rms::Survival.cph",
    "rms::Survival.psm",
    python="fit.model",
    r="rms_survival(value, arguments$object)",
    facts="list(times = rms_times(arguments$object))",
)
def survival(call: Call) -> Repeat:
    step, fitting = rms_fit(call, "object", "cph", "psm")
    without_offset(step)
    times = call.prepared(np.array(call.facts["times"]), "times")
    of_rows = f"1 - value.predict({fitting.table}.loc[{step.variable}.frame.index], horizon={times})"
    found = f"value.baseline_survival({times})" if fitting.kind == "cph" else of_rows
    return Repeat(f"{step.variable}.model", {"survival": found})


@adapter(
    "rms::Quantile.cph", "rms::Quantile.psm", python="fit.predict_time(data)", r="rms_medians(value, arguments$object)"
)
def quantile(call: Call) -> Repeat:
    """The function that it makes is checked by the medians of the first rows."""
    step, fitting = rms_fit(call, "object", "cph", "psm")
    without_offset(step)
    fit, rows = step.variable, f"{fitting.table}.loc[{step.variable}.frame.index[:20]]"
    code = f"rp.survival_curves({fit}, {rows}).median" if fitting.kind == "cph" else f"{fit}.predict_time({rows})"
    return Repeat(code, {"median": 'value["estimate"]'})


def _chart(call: Call, step: Step, horizons: list[Code]) -> Code:
    """With `at` for only those axes whose ticks are not the fit's own."""
    ticks = {name: own if isinstance(own[0], str) else sorted(own) for name, own in call.facts["ticks"].items()}
    lines = dict(call.facts["lines"] or {})
    if any(own != sorted(own) for own in lines.values() if not isinstance(own[0], str)):
        raise NotUnderstood("The numbers in its `interact` are not in increasing order.")
    chosen = [name for name, _ in call.argument("interact").items] if call.has("interact") else []
    lines = {name: own for name, own in lines.items() if name in chosen or not isinstance(own[0], str)}
    options = {"interact": by_name(call, lines), "max_points": call.value("maxscale")}

    def code(at: Mapping[str, list[Any]]) -> Code:
        return invoke("rp.nomogram", step.variable, *horizons, at=by_name(call, at), **options)

    try:
        usual = call.attempt(code({})).table.groupby("predictor")["value"].unique()
    except InputError:
        return code(ticks)
    if set(usual.index) != set(ticks):
        raise NotUnderstood("Of the predictors that interact, rms gives the axis to another than Python does.")
    return code({name: own for name, own in ticks.items() if not is_same(own, usual[name])})


def _risks(step: Step, reading: Mapping[str, Any], grid: Code, times: list[float], kint: int) -> str:
    """Our axes of risk are by horizon and then stratum, or by level."""
    place = int(reading["place"][0])
    if isinstance(step.value, OrdinalFit):
        place += kint - 1
    elif times:
        place += times.index(reading["time"][0]) * len(np.unique(step.value.frame.stratum))
    risk = f"value.risk({grid}).iloc[:, {place}]"
    return f"1 - {risk}" if reading["kind"] == ["survival"] else risk


def _times(call: Call, step: Step, reading: Mapping[str, Any], shift: str) -> str:
    """When survival falls to some share, where the linear predictor is that of the first row and a `shift`."""
    fit, share = step.variable, call.constant(reading["survival"][0], "survival")
    if step.notes["fit"].kind == "psm":
        return f'{fit}.predict_time(risk=1 - {share})["estimate"].iloc[0] * np.exp({shift})'
    hazard = f"-np.log({share}) / np.exp({fit}.linear_predictor().iloc[0] + {shift})"
    steps = f'{fit}.baseline_hazard()["cumulative_hazard"].searchsorted({hazard})'
    return f'{fit}.baseline_hazard()["time"].reindex({steps})'
