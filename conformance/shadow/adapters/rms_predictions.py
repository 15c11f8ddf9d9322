"""What rms reads off a fit for each row: predictions, residuals and curves of survival."""

from collections.abc import Mapping
from dataclasses import replace

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.life_tables import SURVFIT, survfit, survfit_coxph
from conformance.shadow.adapters.rms_fitting import (
    ALL_KINDS,
    at_intercept,
    pooled_centre,
    rms_fit,
    unscored,
    without_offset,
)
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke
from conformance.shadow.steps import Step
from pyimpl import GlmFit, LogisticFit, OrdinalFit, PooledFit

_RESIDUALS = ("martingale", "deviance", "score", "schoenfeld", "dfbeta", "dfbetas", "scaledsch")


@adapter(
    "rms::predict.lrm",
    "rms::predict.cph",
    "rms::predict.psm",
    "rms::predict.orm",
    "rms::predict.ols",
    python="fit.linear_predictor(data)",
    r="rms_predicted(value)",
    # rms has no such argument, and predicts for the rows of the fit.
    harmless=("data",),
)
def predict(call: Call) -> Repeat:
    step, fitting = rms_fit(call, "object", *ALL_KINDS)
    without_offset(step)
    fit, name = step.value, "newdata" if call.has("newdata") else "..1"
    kind = call.choice("type", ("lp", "fitted", "fitted.ind"), "lp")
    table = [fitting.new_rows(call, name)] if call.has(name) else []
    code = invoke(f"{step.variable}.{'linear_predictor' if kind == 'lp' else 'predict'}", *table)
    kint, is_ordinal = int(call.peek("kint", step.notes.get("kint", 1))), isinstance(fit, OrdinalFit)
    if isinstance(fit, PooledFit) and not table:
        mean = f"(sum(one.linear_predictor() for one in {step.variable}.fits) / {step.variable}.m)"
        code = Code(mean if kind == "lp" else f"special.expit{mean}")
    elif kind == "lp" and (shift := pooled_centre(step)):
        code = Code(f"({code}{shift})")
    elif kind == "lp":
        code = at_intercept(step, code, kint)
    elif is_ordinal and kind == "fitted":
        code = Code(f"{code}.iloc[:, :0:-1].cumsum(axis=1).iloc[:, ::-1]")
    code = code if table else fitting.by_row(code)
    if any([call.flag("se.fit"), call.peek("conf.int")]):
        if kind != "lp":
            raise NotUnderstood("Its standard errors are understood for the linear predictor alone.")
        if isinstance(fit, PooledFit):
            raise NotUnderstood("Its standard errors are not understood for a fit to imputed data.")
        return _with_errors(call, step, code, table)
    return Repeat(code, {"predicted": "value"}, is_vector=kind == "lp" or not is_ordinal)


@adapter(
    "rms::residuals.lrm",
    "rms::residuals.cph",
    "rms::residuals.ols",
    python="fit.residuals(kind)",
    r="rms_predicted(value)",
    harmless=("pl", "xlim", "ylim", "label.curves"),
)
def residuals(call: Call) -> Repeat:
    step, fitting = rms_fit(call, "object", "lrm", "cph", "ols")
    without_offset(step)
    if fitting.kind == "ols":
        call.choice("type", ("ordinary",), "ordinary")
        return Repeat(fitting.by_row(f'{step.variable}.residuals("response")'), {"predicted": "value"})
    if isinstance(step.value, LogisticFit) and call.peek("type") == "gof":
        return _lack_of_fit(step)
    kinds: Mapping[str, str]
    if fitting.kind == "cph":
        kinds = {kind: kind for kind in _RESIDUALS}
    elif isinstance(step.value, OrdinalFit):
        kinds = {"li.shepherd": "probability"}
    else:
        kinds = {"li.shepherd": "response", "ordinary": "response"} | {
            kind: kind for kind in ("score", "pearson", "deviance")
        }
    kind = call.choice("type", kinds, next(iter(kinds)))
    if "weights" in fitting.rows.extras or step.value.penalty:
        raise NotUnderstood("It is not understood for a fit with weights or a penalty.")
    if kind not in ("martingale", "deviance", "response", "pearson", "probability"):
        unscored(step)
    code = invoke(f"{step.variable}.residuals", kind)
    unpadded = kind in ("schoenfeld", "scaledsch") or (fitting.kind == "lrm" and call.peek("type", "li")[:1] == "l")
    return Repeat(code if unpadded else fitting.by_row(code), {"predicted": "value"})


@adapter("rms::npsurv", python="rp.kaplan_meier(surv, by)", **SURVFIT)
def npsurv(call: Call) -> Repeat:
    if set(call.unread) - {"formula", "data", "subset", "weights", "na.action"}:
        raise NotUnderstood("It has options for survfit, which rms does not pass on.")
    return survfit(call)


@adapter(
    "rms::survfit.cph",
    python='rp.survival_curves(fit, data, interval="log")',
    r="survfit_fit(structure(unclass(value), class = c('survfitcox', 'survfit')))",
    harmless=("se.fit",),
)
def survfit_cph(call: Call) -> Repeat:
    step, _ = rms_fit(call, "formula", "cph")
    without_offset(step)
    if step.value.frame.design.strata or step.value.robust:
        raise NotUnderstood("It is not understood for a fit with strata or robust errors.")
    if others := set(call.unread) - {"newdata", "conf.int", "conf.type", "censor"}:
        raise call.refusal(min(others))
    return replace(survfit_coxph(call), notes={})


def _lack_of_fit(step: Step) -> Repeat:
    risk = f"{step.variable}.predict()"
    squares, expected = f"(({step.variable}.outcome - {risk}) ** 2).sum()", f"({risk} * (1 - {risk})).sum()"
    found = f"[{squares}, {expected}, ({squares} - {expected}) / value.statistic, value.statistic, value.p_value]"
    return Repeat(invoke("rp.sum_of_squares_test", step.variable), {"predicted": found})


def _with_errors(call: Call, step: Step, predicted: Code, table: list[Code]) -> Repeat:
    """The linear predictor, with its standard error and limits."""
    fit, fitting = step.variable, step.notes["fit"]
    if fitting.kind == "cph" and not step.notes.get("scored"):
        se = f'{invoke("rp.log_hazard_ratios", fit, *table)}["se"]'
    elif isinstance(step.value, LogisticFit | GlmFit):
        se = invoke(f"{fit}.linear_predictor_se", *table)
    else:
        raise NotUnderstood("Its standard errors are not understood for this fit.")
    call.choice("conf.type", ("mean",), "mean")
    columns = {"predicted": predicted, "se": Code(se) if table else fitting.by_row(se)}
    quantities = {name: f'value["{name}"]' for name in columns}
    if call.peek("conf.int"):
        level = call.value("conf.int")
        quantile = f"{fit}.quantile({level})" if fitting.kind == "ols" else f"stats.norm.ppf((1 + {level}) / 2)"
        for end, sign in (("lower", "-"), ("upper", "+")):
            quantities[end] = f'value["predicted"] {sign} {quantile} * value["se"]'
    return Repeat(invoke("pd.DataFrame", columns), quantities)
