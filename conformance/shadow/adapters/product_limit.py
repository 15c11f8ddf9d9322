"""prodlim and pec."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from conformance.cases.tolerances import JACKKNIFE
from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.absolute_risk import COMPETING, Predicting, predicted
from conformance.shadow.adapters.columns import omitting
from conformance.shadow.adapters.endpoints import History, as_code, joined, loop_variable
from conformance.shadow.adapters.scoring import Scored, models_in
from conformance.shadow.call import Call
from conformance.shadow.recording import Argument
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, applied_to, invoke, literal

_KEEPING = ("verbose", "keep.*")
_EARLIER = 1e-6


@adapter(
    "prodlim::prodlim",
    python='rp.kaplan_meier(surv, group, interval="plain")',
    r="product_limit_quantities(value)",
    facts="product_limit_facts(value)",
    harmless=("x", "discrete.level", "type"),
    of_columns=True,
)
def prodlim(call: Call) -> Repeat:
    if call.has("subset"):
        raise call.refusal("subset")
    rows, facts = Rows.of(call), call.facts
    history, competing = History.of(rows), any(facts["competing"])
    if facts["kind"][0] > 2 or len(history.covariates) > 1:
        raise NotUnderstood("Its formula is understood only with one group, or none.")
    given = call.peek("conf.int", 0.95)
    options = {"interval": "plain", "level": call.value("conf.int") if 0 < given < 1 and given != 0.95 else None}
    options["nan_policy"] = omitting(*rows.columns.values())
    by, function = list(map(rows.column, history.covariates)), "rp.aalen_johansen" if competing else "rp.kaplan_meier"
    survs = {history.cause(label): history.as_written(label) for label in facts["causes"]}
    if reverse := call.flag("reverse"):
        survs = {cause: _censoring(call, surv, competing) for cause, surv in survs.items()}
    curves = {cause: invoke(function, surv, *by, **options) for cause, surv in survs.items()}
    results = [f"value[{cause}]" for cause in curves] if competing else ["value"]
    groups = [
        f"[{call.constant(as_code(rows.columns[history.covariates[0]], label), 'group')}]"
        for label in facts["groups"] or ()
    ]
    table = f"at(np.unique({rows.column(history.time)}))" if reverse else "table"
    tables = [f"{result}{group}.{table}" for result in results for group in groups or [""]]
    if reverse and (groups or options["nan_policy"]):
        raise NotUnderstood("`reverse` is understood for one curve of complete rows.")
    estimate, free = ("risk", "event_free") if competing else ("survival", "survival")
    quantities = {"estimate": joined([f"{table}.{estimate}" for table in tables])}
    for name in ("se", "lower", "upper"):
        quantities[name] = joined([f'{table}.query("{free} > 0").{name}' for table in tables])
    first = tables[: len(groups) or 1]
    quantities |= {
        name: joined([f"{table}.{column}" for table in first])
        for name, column in (("time", "index"), ("at_risk", "at_risk"))
    }
    notes = {"history": history, "causes": facts["causes"], "competing": competing, "omitting": options["nan_policy"]}
    ignore = {"at_risk": "R counts those whose event comes before the censoring at the same time."} if reverse else {}
    code = literal(curves) if competing else next(iter(curves.values()))
    return Repeat(code, quantities, ignore=ignore, notes=notes | {"tables": tables, "reverse": reverse})


def _censoring(call: Call, surv: Code, competing: bool) -> Code:
    """The time to censoring. At a tie the event comes first, so events are moved a little earlier."""
    times = np.unique(call.attempt(surv).time)
    if competing or times[0] <= 0 or (np.diff(times) < 2 * _EARLIER * times[1:]).any():
        raise NotUnderstood("`reverse` is not understood for competing events, or for times that are 0 or nearly tied.")
    return Code(f"rp.Surv({surv}.time * (1 - {_EARLIER} * {surv}.event), ~{surv}.event)")


@adapter(
    "prodlim::quantile.prodlim",
    python="curves.quantile(probabilities)",
    r="as.list(value)[c('quantile', 'lower', 'upper')]",
)
def quantile(call: Call) -> Repeat:
    """It is the first time at which a curve is below that height, with no regard to where it is 0 or 1."""
    step = call.earlier("x", "prodlim::prodlim")
    if step.notes["competing"]:
        raise NotUnderstood("It is not understood for competing events.")
    tables = ", ".join(applied_to(table, step.variable) for table in step.notes["tables"])
    heights = f"1 - np.array({call.value('q', [1, 0.75, 0.5, 0.25, 0], several=True)})"

    def times(column: str) -> Code:
        curves = f'[table_.query("0 < {column} < 1").{column} for table_ in [{tables}]]'
        if any(
            np.isclose(one.to_numpy()[:, None], call.attempt(heights), 1e-12, 0).any() for one in call.attempt(curves)
        ):
            raise NotUnderstood("A curve is level at one of its `q`, where rounding error decides R's time.")
        time = "np.append(curve_.index, np.nan)[(curve_ >= height_).sum()]"
        return Code(f"[{time} for curve_ in {curves} for height_ in {heights}]")

    found = {"quantile": times("survival"), "lower": times("lower"), "upper": times("upper")}
    return Repeat(invoke("pd.DataFrame", found), {name: f'value["{name}"]' for name in found})


@adapter("prodlim::jackknife", python="rp.pseudo_values(surv, horizon)", r="list(values = unname(value))")
def jackknife(call: Call) -> Repeat:
    call.only(keepResponse=False)
    notes = call.earlier("object", "prodlim::prodlim").notes
    if notes["history"].covariates or notes["reverse"]:
        raise NotUnderstood("It is understood only for a curve of the events of all rows.")
    cause = call.peek("cause", notes["causes"][0])
    surv = notes["history"].as_written(cause if notes["competing"] else notes["causes"][0])
    code = invoke("rp.pseudo_values", surv, call.value("times"), nan_policy=notes["omitting"])
    return Repeat(code if notes["competing"] else f"1 - {code}", {"values": "value"}, tolerances={"*": JACKKNIFE})


@adapter(
    "pec::pec",
    python="rp.brier_curve(surv, risks)",
    r="list(brier = unlist(lapply(value$AppErr, `[`, product_limit_times(value, arguments)), use.names = FALSE))",
    right="product_limit_brier_right(value, arguments)",
    facts="product_limit_horizons(value, arguments)",
    unpack="product_limit_defaults(arguments)",
    harmless=_KEEPING,
    of_columns=True,
    whole_data=True,
)
def prediction_error(call: Call) -> Repeat:
    call.ignore("times", "start", "maxtime", "exact", "exactness", "reference")
    scored, models = _scored(call, "cox")
    risks = [_risks(scored, model) for model in models]
    names = [call.constant(name, "model") for name in call.facts["names"][-len(models) :]]
    results = [f"value[{name}]" for name in names]
    scores = [f'{result}["brier"]' for result in results]
    if len(call.facts["names"]) > len(models):
        scores.insert(0, f'{results[0]}["reference"]')
    code = literal({name: scored.brier(risk) for name, risk in zip(names, risks, strict=True)})
    defects = {"*": f"{COMPETING}:{met[0]}"} if (met := call.facts["defect"]) else {}
    quantities = {"brier": joined([f"{score}.estimate" for score in scores])}
    return Repeat(code, quantities, defects=defects, notes={"scores": scores})


@adapter(
    "pec::crps",
    "pec::ibs",
    python="result.integrated",
    r="list(integrated = c(unname(unclass(value))))",
    facts="""
        last <- arguments$object$maxtime
        times <- if (is.null(arguments$times)) last else arguments$times[arguments$times <= last]
        list(times = pmin(times, max(arguments$object$time)), start = arguments$object$start, unknown = anyNA(value))
    """,
)
def integrated(call: Call) -> Repeat:
    step = call.earlier("object", "pec::pec")
    call.only(start=0, what="AppErr")
    if not step.agrees:
        raise NotUnderstood("It is the integral of curves that are not Python's.")
    call.ignore("times")
    if call.facts["start"] != [0]:
        raise NotUnderstood("It is understood only for curves that start at 0.")
    if any(call.facts["unknown"]):
        raise NotUnderstood("One of its `times` lies past the follow-up of a fit, for which R has no integral.")
    # The integral may end between two horizons, or at the end of follow-up, and so is taken from the scores.
    mean = "np.diff(np.minimum([*score_.index, np.inf], end_)) @ score_.estimate / (end_ or 1)"
    each = (
        f"for end_ in {call.constant(call.facts['times'], 'times')} for score_ in [{', '.join(step.notes['scores'])}]"
    )
    return Repeat(step.variable, {"integrated": f"[{mean} {each}]"})


@adapter(
    "pec::cindex",
    python='rp.concordance(surv, risk, "uno", horizon=)',
    r="list(concordance = unlist(value$AppCindex, use.names = FALSE))",
    right="product_limit_concordance(value, arguments)",
    unpack="product_limit_defaults(arguments)",
    facts="c(product_limit_cause(arguments), list(times = value$time, all_times = value$time))",
    harmless=_KEEPING,
    of_columns=True,
    whole_data=True,
)
def cindex(call: Call) -> Repeat:
    call.ignore("eval.times")
    scored, models = _scored(call, "marginal")
    if scored.covariates:
        raise call.refusal("cens.model")
    if any(((call.attempt(_risks(scored, model)) > 1 - 1e-12).sum() > 1).any() for model in models):
        raise NotUnderstood("Several risks are 1 but for rounding, and R tells them apart by the chance of survival.")
    horizon, risk = (loop_variable(name, scored.surv) for name in ("horizon", "risk"))
    one = invoke("rp.concordance", scored.surv, risk, "uno", horizon=horizon)
    code = literal([Code(f"[{one} for {horizon}, {risk} in {_risks(scored, model)}.items()]") for model in models])
    quantities = {"concordance": "[one.value for model in value for one in model]"}
    return Repeat(code, quantities, defects={"concordance": "survival.concordance:ties_in_pec"})


@adapter(
    *(f"pec::predictSurvProb.{kind}" for kind in ("coxph", "cph")),
    python="1 - fit.predict(data, horizon=)",
    r="list(survival = unname(value))",
)
def survival(call: Call) -> Repeat:
    return Repeat(f"1 - {predicted(call).code}", {"survival": "value"})


def _scored(call: Call, censoring: str) -> tuple[Scored, list[Predicting | Argument]]:
    """`censoring` is R's default model."""
    if call.peek("splitMethod", "none") not in ("none", "noPlan"):
        raise NotUnderstood("Python does not repeat the resampling of its `splitMethod`.")
    call.ignore("B", "M", "cause")
    rows, cause = Rows.of(call), call.facts["cause"][0]
    by_cox = call.choice("cens.model", ("cox", "marginal"), censoring) == "cox"
    scored = Scored.of(rows, call.facts["times"], cause, by_cox=by_cox)
    return replace(scored, surv=History.of(rows).as_written(cause)), models_in(call, "data", cause)


def _risks(scored: Scored, model: Predicting | Argument) -> Code:
    """A matrix has a column for each of R's times, and holds chances of survival unless events compete."""
    call = scored.call
    if isinstance(model, Predicting):
        return model.risks(call, scored.times)
    table = f"pd.DataFrame(np.asarray({call.matrix(model)}), columns={call.constant(call.facts['all_times'], 'times')})"
    table = f"{table}[{call.constant(scored.times, 'times')}]"
    return Code(table if any(call.facts["competing"]) else f"(1 - {table})")
