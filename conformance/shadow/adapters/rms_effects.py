"""What rms says about a fit's predictors: anova, summary, contrast, Predict and survest."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.options import confidence_level
from conformance.shadow.adapters.rms_fitting import (
    COMPLEMENT,
    by_name,
    described_fit,
    intercept_level,
    is_same,
    pooled_centre,
    rms_fit,
    unscored,
    without_offset,
)
from conformance.shadow.call import Call
from conformance.shadow.source import invoke, literal
from conformance.shadow.steps import Step
from pyimpl.explanation.settings import Settings

_BAND = ("estimate", "lower", "upper")
_ROUGH = "These limits are rough in rms: it takes them from the average patient, or its baseline's are not robust."
_NO_BOOTSTRAP = ("usebootcoef", "boot.type", "posterior.summary")


@adapter(
    "rms::anova.rms",
    python="rp.anova(fit)",
    r="rms_anova(value)",
    in_data=("...",),
    harmless=("vnames", "ss", "tol"),
)
def anova(call: Call) -> Repeat:
    step = described_fit(call, "object")
    unscored(step)
    call.only(**{"main.effect": False, "india": True, "indnl": True})
    tests = {"F": None} if step.notes["fit"].kind == "ols" else {"Chisq": None, "LR": "lr"}
    code = invoke("rp.anova", step.variable, test=call.choice("test", tests, next(iter(tests))))
    quantities = {name: f'value.table["{name}"]' for name in ("statistic", "df", "p_value", "f", "sum_of_squares")}
    return Repeat(code, quantities, tolerances={"p_value": COMPLEMENT})


@adapter(
    "rms::summary.rms",
    python="rp.effects(fit)",
    r="rms_summary(value)",
    facts="rms_summary_facts(value, arguments)",
    in_data=("...",),
    harmless=("antilog", "abbrev", "vnames", "verbose", *_NO_BOOTSTRAP),
)
def summary(call: Call) -> Repeat:
    step, settings = _settings(call, "object")
    call.choice("conf.type", ("individual",), "individual")
    _compares_no_scores(call, call.facts["shown"])
    call.ignore("est.all", *(call.facts["given"] or ()))
    numbers = dict(call.facts["ends"] or {})
    ends = {name: pair for name, pair in numbers.items() if not is_same(pair, settings.effect_range(name) or ())}
    matter = [*settings.interacting(), *(name for name in settings.groups if name not in numbers)]
    compare, at = by_name(call, ends), by_name(call, _moved(call, settings, matter), single=True)
    code = invoke("rp.effects", step.variable, *filter(None, [compare]), at=at, level=call.value("conf.int"))
    found = call.attempt(code).predictors
    places = [place for name in call.facts["shown"] for place, own in enumerate(found) if own == name]
    table = "value.table" if places == list(range(len(found))) else f"value.table.iloc[{places}]"
    columns = {
        "effect": "estimate",
        "se": "se",
        "limits": ["lower", "upper"],
        "ratios": ["ratio", "ratio_lower", "ratio_upper"],
    }
    return Repeat(code, {name: f"{table}[{literal(own)}]" for name, own in columns.items()})


@adapter(
    "rms::contrast.rms",
    python="rp.contrast(fit, a, b)",
    r="rms_contrast(value)",
    facts="rms_contrast_facts(arguments)",
    harmless=("cnames", *_NO_BOOTSTRAP),
)
def contrast(call: Call) -> Repeat:
    step, settings = _settings(call, "fit")
    call.choice("conf.type", ("individual",), "individual")
    call.only(weights="equal", expand=True)
    call.argument("b")
    call.ignore(*(sides := call.facts["sides"]))
    for side in sides.values():
        _compares_no_scores(call, side)
        varying = [name for name, values in side.items() if values[1:]]
        if len(side) == len(settings.reference) and varying != [name for name in settings.reference if name in varying]:
            raise NotUnderstood("Its lists vary several predictors, in another order than the formula's.")
    held = _moved(call, settings, [*settings.interacting(), *(name for side in sides.values() for name in side)])
    average = call.choice("type", {"individual": None, "joint": None, "average": True}, "individual")
    lists = (by_name(call, held | side, single=True) for side in sides.values())
    code = invoke("rp.contrast", step.variable, *lists, average=average, level=call.value("conf.int"))
    quantities = {name: f'value.table["{name}"]' for name in ("se", "lower", "upper", "z", "p_value")}
    return Repeat(code, quantities | {"contrast": 'value.table["estimate"]', "joint": "value.joint.statistic"})


@adapter(
    "rms::Predict",
    python='rp.partial_effect(fit, "age")',
    r="rms_curves(value, arguments$object)",
    facts="rms_curves_facts(value, arguments)",
    in_data=("...",),
    harmless=("digits", "funint", *_NO_BOOTSTRAP),
)
def partial_effect(call: Call) -> Repeat:
    step, settings = _settings(call, "object")
    call.choice("type", ("predictions",), "predictions")
    call.choice("conf.type", ("mean",), "mean")
    call.only(**{"adj.zero": False, "loglog": False})
    call.ignore("name", "factors", *(call.facts["given"] or ()))
    scale, shown = _scale(call, step)
    if scale == "ratio" and step.notes["fit"].kind == "ols":
        return _differences(call, step, settings, "np.exp({})" if call.has("fun") else "{}")
    options = _layout(call, settings, to_reference=scale == "ratio")
    options |= {"scale": scale, "horizon": call.value("time"), "positive": intercept_level(call, step)}
    code = invoke("rp.partial_effect", step.variable, **options, level=confidence_level(call))
    ignore = {"strata": "Without a time, the rows that vary only a stratum repeat the reference patient's value."}
    if call.has("time"):
        band = {name: shown.format(own) for name, own in _survival(step, "value.table").items()}
        return Repeat(code, band, ignore=ignore | _rough_limits(call, step))
    shift = "" if scale else pooled_centre(step)
    return Repeat(code, {name: shown.format(f'value.table["{name}"]{shift}') for name in _BAND}, ignore=ignore)


@adapter(
    "rms::survest.cph",
    "rms::survest.psm",
    python="fit.predict_interval(data, horizon)",
    r="rms_survest(value)",
    facts="list(exact = rms_has_rows(arguments$fit))",
)
def survest(call: Call) -> Repeat:
    step, fitting = rms_fit(call, "fit", "cph", "psm")
    without_offset(step)
    call.only(what="survival", loglog=False, **{"conf.type": "log"})
    has_limits = call.flag("se.fit", True) and call.peek("conf.int", True)
    call.argument("times")
    if call.has("linear.predictors") and fitting.kind == "cph" and not step.value.frame.design.strata:
        call.ignore("conf.int")
        baseline = f"np.ravel({step.variable}.model.baseline_survival({call.value('times', several=True)}))"
        code = f"np.power.outer({baseline}, np.exp(np.ravel({call.column('linear.predictors')})))"
        return Repeat(code, {"estimate": "value.ravel()"}, ignore=dict.fromkeys(_BAND[1:], _ROUGH))
    if not call.has("newdata") and (step.value.n_omitted or (has_limits and any(call.facts["exact"]))):
        raise NotUnderstood("Without `newdata`, it is understood only for a fit to complete rows, and with no limits.")
    table = fitting.new_rows(call) if call.has("newdata") else None
    code = invoke(f"{step.variable}.predict_interval", table, call.value("times"), level=confidence_level(call))
    return Repeat(code, _survival(step, "value"), ignore=_rough_limits(call, step))


def _settings(call: Call, name: str) -> tuple[Step, Settings]:
    step = described_fit(call, name)
    if any(call.facts["resampled"]):
        raise NotUnderstood("The fit's limits are from a bootstrap.")
    return step, Settings(step.value, None)


def _compares_no_scores(call: Call, names: Iterable[str]) -> None:
    if set(names) & set(call.facts["scored"] or ()):
        raise NotUnderstood("It compares the levels of an ordered factor, which rms can get wrong. Use a plain factor.")


def _moved(call: Call, settings: Settings, names: Iterable[str]) -> dict[str, Any]:
    """Those of R's reference values that are not the fit's own, as where its datadist is of other rows."""
    given = call.facts["reference"]
    return {
        name: given[name] for name in names if name in given and not is_same(given[name], [settings.reference[name]])
    }


def _differences(call: Call, step: Step, settings: Settings, shown: str) -> Repeat:
    """A linear model's curve, less its value at the reference."""
    if any(call.facts["apart"]):
        raise NotUnderstood("For a linear model, `ref.zero` is understood only where the predictors are named.")
    call.ignore("np")
    held = {name: [one] for name, one in settings.reference.items()} | _moved(call, settings, settings.reference)
    values = dict(call.facts["values"])
    varying = [name for name, own in values.items() if own[1:]]
    if varying != [name for name in settings.reference if name in varying]:
        raise NotUnderstood("It varies several predictors, in another order than the formula's.")
    matter = [name for name, own in values.items() if not is_same(own, held[name])] + settings.interacting()
    moved = _moved(call, settings, matter)
    sides = moved | {name: own for name, own in values.items() if not is_same(own, held[name])}, moved
    lists = (by_name(call, side, single=True) or {} for side in sides)
    code = invoke("rp.contrast", step.variable, *lists, level=confidence_level(call))
    return Repeat(code, {name: shown.format(f'value.table["{name}"]') for name in _BAND})


def _scale(call: Call, step: Step) -> tuple[str | None, str]:
    """Ours, and a pattern that turns it into R's."""
    meaning = "".join(call.facts["fun"]["kind"]) if call.facts["fun"] else None
    if call.has("time") and meaning == "complement":
        call.ignore("fun")
        return None, "1 - ({})"
    if meaning and not call.has("time"):
        call.ignore("fun")
    scales: dict[str | None, tuple[str | None, str]]
    if call.flag("ref.zero"):
        scales = {None: ("ratio", "np.log({})"), "exp": ("ratio", "{}")}
    else:
        scales = {None: (None, "{}"), "exp": (None, "np.exp({})")}
        if meaning == "risk" and step.notes["fit"].kind in ("lrm", "orm") and call.facts["fun"]["place"] == [0]:
            return "risk", "{}"
    if meaning not in scales:
        raise call.refusal("fun")
    return scales[meaning]


def _layout(call: Call, settings: Settings, *, to_reference: bool) -> dict[str, object]:
    """The options that say what varies. A ratio is `to_reference`, so only the datadist may move that."""
    values: dict[str, list[Any]] = dict(call.facts["values"])
    held, by = _moved(call, settings, settings.reference), {}
    if not any(call.facts["apart"]):
        named = [
            name for name, own in values.items() if own[1:] or not is_same(own, call.facts["reference"][name])
        ] or list(values)[:1]
        first, *others = sorted(named, key=lambda name: len(values[name]) == 1)
        if first in settings.strata and others:
            raise NotUnderstood("The predictor that varies fastest is a stratum.")
        by = {name: values[name] for name in others if to_reference or values[name][1:]}
        held |= {name: values[name] for name in others if name not in by}
        held = {name: own for name, own in held.items() if to_reference or name not in (first, *by)}
        values = {first: values[first]}
    if len(by) > 1:
        raise NotUnderstood("It varies more than two predictors together.")
    n_points = int(call.peek("np", 200))
    names = [call.constant(name, "column") for name in values]
    usual = all(is_same(own, settings.plotted(name, n_points)) for name, own in values.items())
    return {
        "predictor": by_name(call, values) if not usual else names if names[1:] else names[0],
        "by": by_name(call, by),
        "at": by_name(call, held, single=True),
        "n_points": call.value("np") if usual else None,
    }


def _survival(step: Step, table: str) -> Mapping[str, str]:
    """From risks. The limits of a cph are symmetric in the cumulative hazard, and ours in its logarithm."""
    estimate, lower, upper = (f'{table}["{name}"]' for name in _BAND)
    if step.notes["fit"].kind != "cph":
        return {"estimate": f"1 - {estimate}", "lower": f"1 - {upper}", "upper": f"1 - {lower}"}
    margin = f"np.log(np.log1p(-{lower}) / np.log1p(-{estimate})).fillna(0)"
    limits = {"lower": f"(1 - {estimate}) ** (1 - {margin})", "upper": f"(1 - {estimate}) ** (1 + {margin}).clip(0)"}
    return {"estimate": f"1 - {estimate}"} | limits


def _rough_limits(call: Call, step: Step) -> dict[str, str]:
    if all(call.facts["exact"]) and not step.value.robust and np.isfinite(step.value.se).all():
        return {}
    return dict.fromkeys(_BAND[1:], _ROUGH)
