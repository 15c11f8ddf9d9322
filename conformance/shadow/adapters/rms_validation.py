"""rms's validate and calibrate, its selection of terms and penalties, and its checks of risks in new patients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from conformance.cases.tolerances import HARE
from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import omitting
from conformance.shadow.adapters.options import confidence_level
from conformance.shadow.adapters.rms_fitting import (
    COMPLEMENT,
    intercept_level,
    rms_fit,
    unscored,
    without_offset,
)
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke, literal
from conformance.shadow.steps import Step
from conformance.tolerance import Tolerance
from pyimpl import OrdinalFit
from pyimpl.regression.ridge import KINDS

OPTIMISM = Tolerance(
    "optimism",
    1e-8,
    1e-10,
    "The steps are the same, but an optimism or a gap is a difference of values near 1, and is as exact as they are.",
)
PSM_REFITS = Tolerance(
    "psm's refits",
    0,
    1e-5,
    "rms stops each refit of a psm once its likelihood is steady to 1e-5, short of the maximum.",
)
ANY_HARE = Tolerance(
    "any hare", 0, 1e-4, f"{HARE.reason} Most curves are within 1e-8, and a rare one is only this near."
)
NO_GAIN = Tolerance(
    "no gain", 1e-8, 1e-8, "In the rows of the fit this is 0, as the difference of two deviances that may be large."
)
_EARLY_STOP = "validation.families:refits_stop_early"
_METHODS = {"boot": None, "crossvalidation": "crossvalidation", ".632": ".632"}
_PRINTING = ("pr", "estimates", "prmodsel", "debug", "Dxy.method")
# Scripts pass these where the method has no use for them, and they end among the dots of its helpers.
_FOR_FOLLOW_UP = ("cmethod", "u", "m", "dxy")
_COLUMNS = ("apparent", "training", "test", "optimism", "corrected", "lower", "upper", "n")
_OF_LOGITS = ("R2", "D", "D:*", "U", "U:*", "Q", "Intercept", "Slope")
_SET_TO_0 = ("R2", "D", "D:*", "Q", "Slope", "Emax", "E90")
_VAL_PROB = (
    "Dxy", "C (ROC)", "R2", "D", "D:Chi-sq", "D:p", "U", "U:Chi-sq", "U:p", "Q", "Brier", "Intercept", "Slope", "Emax",
    "E90", "Eavg", "S:z", "S:p",
)  # fmt: skip
_DRAWING = ("pl", "xlab", "ylab", "lim", "lty", "lwd", "col", "add", "cex*", "xlim", "ylim", "main")


@adapter(
    "rms::validate.lrm",
    "rms::validate.cph",
    "rms::validate.psm",
    python="rp.validate(fit, n_boot=, seed=)",
    r="rms_validated(value)",
    right="rms_validated_right(arguments)",
    harmless=_PRINTING,
)
def validate(call: Call) -> Repeat:
    step, options = _resampling(call)
    fit, kind = step.value, step.notes["fit"].kind
    stratified, has_dxy = bool(fit.frame.design.strata), kind == "lrm" or call.flag("dxy", True)
    options |= {"horizon": call.value("u") if stratified and has_dxy else None, "positive": intercept_level(call, step)}
    call.ignore(*_FOR_FOLLOW_UP)
    code = invoke("rp.validate", step.variable, **options)
    left_out = ["U", "Q"] if has_dxy or stratified else ["U", "Q", "Dxy"]
    quantities = {name: f'value.table["{name}"].drop({literal(left_out)})' for name in _COLUMNS}
    quantities |= {f"unreliability_{name}": f'value.table.loc[["U", "Q"], "{name}"]' for name in _COLUMNS}
    quantities["times_kept"] = 'value.kept["times_kept"]'
    if kind != "psm" and not isinstance(fit, OrdinalFit):
        return _resampled(call, step, "rp.validate", options, quantities)
    if options["bw"] or fit.penalty or call.has("kint"):
        raise NotUnderstood("For a parametric or an ordinal fit, `bw`, `kint` and a penalty are not understood.")
    defects = {"unreliability_*": f"validation.families:{'weibull' if kind == 'psm' else 'ordinal'}"}
    defects |= {"*": _EARLY_STOP} if kind == "psm" else {}
    return Repeat(
        code, quantities, defects=defects, ignore=_unmatched_limits(step, options), tolerances=_tolerances(step)
    )


@adapter(
    "rms::calibrate.default",
    "rms::calibrate.cph",
    "rms::calibrate.psm",
    python="rp.calibrate(fit, n_boot=, seed=)",
    r="rms_calibrated(value)",
    right="rms_calibrated_right(arguments)",
    facts="""list(time_inc = arguments$fit$time.inc, regrouped = rms_regrouped(value, arguments),
                  limited = !is.na(rms_calibrated(value)$lower))""",
    # It has no `data`, and always resamples the rows of the fit.
    harmless=(*_PRINTING, *_DRAWING, "data"),
)
def calibrate(call: Call) -> Repeat:
    step, options = _resampling(call)
    kind = step.notes["fit"].kind
    if kind == "lrm":
        call.ignore(*_FOR_FOLLOW_UP)
        call.only(smoother="lowess")
        options |= {"at": call.value("predy", several=True), "positive": intercept_level(call, step)}
    else:
        options |= _by_horizon(call, kind)
    if any(call.facts["regrouped"]):
        raise NotUnderstood(
            "A prediction lies on the cut between two groups, and rounding has put it on the wrong side."
        )
    if kind == "psm":
        options |= _in_tens(call, options["method"])
    table = "value.table" if kind == "lrm" else 'value.to_frame(scale="survival")'
    quantities = {name: f'{table}["{name}"]' for name in ("predicted", "apparent", "corrected", "optimism", "n", "se")}
    # rms has no limits at a point that some resample's curve does not reach.
    limited = np.array(call.facts["limited"] or (), dtype=bool)
    known = "" if limited.all() or step.value.like else f".where({call.prepared(limited, 'limited')})"
    quantities |= {name: f'({table}["{name}"] - {table}["predicted"]){known}' for name in ("lower", "upper")}
    quantities |= {"errors": "value.errors.iloc[:2]", "times_kept": 'value.kept["times_kept"]'}
    tolerances = _with_limits(ANY_HARE) if kind == "cph" and "smoother" not in options else {"*": OPTIMISM}
    if kind == "cph" and not np.isclose(call.facts["time_inc"][0], call.peek("u"), rtol=1e-8):
        code, defects = invoke("rp.calibrate", step.variable, **options), {"*": "validation.calibrate:other_time_inc"}
        return Repeat(code, quantities, defects=defects, tolerances=tolerances)
    repeat = _resampled(call, step, "rp.calibrate", options, quantities)
    if kind == "psm":
        return replace(repeat, defects={"*": _EARLY_STOP})
    return replace(repeat, tolerances=tolerances)


@adapter("rms::fastbw", python="rp.fastbw(fit)", r="rms_fastbw(value)")
def fastbw(call: Call) -> Repeat:
    step, _ = rms_fit(call, "fit")
    unscored(step)
    call.only(**{"k.aic": 2})
    code = invoke("rp.fastbw", step.variable, **_rule(call, step))
    terms = f"pd.unique(pd.Series([column.term for column in {step.variable}.frame.design.columns if column.parts]))"
    n_thresholds = len(step.value.levels) - 1 if isinstance(step.value, OrdinalFit) else 0
    quantities = {
        "dropped": f"pd.Index({terms}).get_indexer(value.table.index) + 1",
        "statistics": 'value.table[["statistic", "df", "residual", "residual_df", "aic"]]',
        "p_values": 'value.table[["p_value", "residual_p_value"]]',
        "coef": f"np.r_[-value.coef.iloc[:{n_thresholds}], value.coef.iloc[{n_thresholds}:]]",
        "se": "value.se",
    }
    return Repeat(code, quantities, tolerances={"p_values": COMPLEMENT})


@adapter(
    "rms::pentrace",
    python="rp.pentrace(fit, penalty)",
    r="rms_pentrace(value)",
    harmless=("pr", "verbose", "keep.coef", "maxit"),
)
def pentrace(call: Call) -> Repeat:
    step, _ = rms_fit(call, "fit", "lrm")
    unscored(step)
    if step.value.penalty or "weights" in step.notes["fit"].rows.extras or step.value.frame.design.offsets:
        raise NotUnderstood("The fit has a penalty, weights or an offset, which rms keeps for the penalty of 0 alone.")
    call.only(method="grid", noaddzero=False, **{"complex.more": True})
    given = call.argument("penalty", "array", "list")
    kinds = {kind.replace("_", "."): kind for kind in KINDS}
    if any(name not in kinds for name, _ in given.items):
        raise call.refusal("penalty")
    by_kind = {kinds[name]: call.value(item, several=True) for name, item in given.items}
    criterion = call.choice("which", {"aic.c": None, "aic": "aic", "bic": "bic"}, "aic.c")
    code = invoke("rp.pentrace", step.variable, by_kind or call.value("penalty", several=True), criterion=criterion)
    quantities = {
        "criteria": 'value.table[["df", "aic", "bic", "aic_c"]]',
        "penalty": f"[value.penalty[kind] for kind in {literal(list(by_kind))}]" if by_kind else "value.penalty",
        "df": "value.fit.effective_df",
    }
    return Repeat(code, quantities)


@adapter(
    "rms::val.prob",
    python="rp.val_prob(y, risk)",
    r="as.list(value[1:18])",
    right="rms_val_prob_right(value, arguments)",
    harmless=(
        *_DRAWING,
        "smooth",
        "logistic.cal",
        "m",
        "g",
        "cuts",
        "*loc",
        "riskdist",
        "mkh",
        "connect.*",
        "emax.lim",
    ),
)
def val_prob(call: Call) -> Repeat:
    name = "p" if call.has("p") else "logit"
    risk = call.column("p") if call.has("p") else Code(f"special.expit({call.column('logit')})")
    given = [call.argument(one).series for one in (name, "y")]
    code = invoke("rp.val_prob", call.column("y"), risk, nan_policy=omitting(*given))
    defects = dict.fromkeys(("Dxy", "C (ROC)"), "evaluation.binary_calibration:val_prob_risks_of_0_and_1")
    defects["S:*"], ignore = "evaluation.binary_calibration:val_prob_constant_risk", {}
    if name == "p" and given[0].isin([0, 1]).any():
        ignore = dict.fromkeys(
            _OF_LOGITS, "Risks of 0 or 1 have no logit. rms drops their rows, and Python has no value."
        )
    elif given[0].nunique() == 1:
        ignore = dict.fromkeys(
            _SET_TO_0, "Where all risks are the same, rms does not compute this, and takes 0 for it."
        )
    quantities = {name: f'value["{name}"]' for name in _VAL_PROB}
    tolerances = {"[DU]:p": COMPLEMENT, "U:Chi-sq": NO_GAIN, "Intercept": NO_GAIN}
    return Repeat(code, quantities, defects=defects, ignore=ignore, tolerances=tolerances)


@adapter(
    "rms::val.surv",
    python='rp.calibration_curve(surv, risk, horizon=, method="hare", like="val.surv")',
    r="if (!is.null(value[['u']])) rms_val_surv(value)",
    facts="list(at = 1 - value[['pseq']])",
)
def val_surv(call: Call) -> Repeat:
    step, fitting = rms_fit(call, "fit", "cph")
    without_offset(step)
    if not call.has("u"):
        raise NotUnderstood("It is understood only at a time `u`.")
    call.choice("method", ("hare",), "hare")
    call.only(maxdim=5)
    call.ignore("pred", "lim", "evaluate")
    surv, horizon = call.surv("S") if call.has("S") else Code(f"{step.variable}.outcome"), call.value("u")
    if call.has("est.surv"):
        call.ignore("newdata")
        risk = Code(f"1 - {call.column('est.surv')}")
    else:
        table = [fitting.new_rows(call)] if call.has("newdata") else []
        risk = invoke(f"{step.variable}.predict", *table, horizon=horizon)
        risk = risk if table or not call.has("S") else fitting.by_row(risk)
    risks = call.attempt(risk)
    options = {"horizon": horizon, "method": "hare", "like": "val.surv", "nan_policy": "omit"}
    # R's first and last points may be patients' risks, which Python has with other rounding.
    at = np.flip(call.facts["at"])
    inside = at.clip(risks.min(), risks.max())
    if not np.allclose(at, inside, rtol=0, atol=1e-9):
        raise NotUnderstood("Some points of its curve lie beyond all the predictions, where Python gives none.")
    code = invoke("rp.calibration_curve", surv, risk, at=call.prepared(inside, "at"), **options)
    quantities = {"observed": 'value.table["observed"]', "errors": 'value.errors()[["ici", "e90"]]', "n": "value.n"}
    return Repeat(code, quantities, tolerances={"observed": ANY_HARE, "errors": ANY_HARE})


@adapter(
    "rms::groupkm",
    python="rp.kaplan_meier(surv, by=group).at(horizon)",
    r="rms_grouped(value)",
    facts="rms_groups(arguments)",
    harmless=(*_DRAWING, "loglog", "conf.int", "errbar.col", "pch"),
)
def groupkm(call: Call) -> Repeat:
    if any(call.facts["few"]):
        raise NotUnderstood("One of its groups has fewer than two rows.")
    call.ignore("m", "g", "cuts")
    call.argument("u")
    group = call.prepared(pd.Series(call.facts["group"], dtype=float), "group")
    curves = invoke("rp.kaplan_meier", call.surv("Srv"), by=group, like="survfit", nan_policy="omit")
    means = f"{call.column('x')}.groupby({group}).mean()"
    quantities = {"survival": 'value["survival"]', "se": 'value["se"]', "mean": means}
    return Repeat(invoke(f"{curves}.at", call.value("u")), quantities)


def _resampling(call: Call) -> tuple[Step, dict[str, object]]:
    step, fitting = rms_fit(call, "fit")
    if "weights" in fitting.rows.extras:
        raise NotUnderstood("The fit has weights, which rms leaves out of every resample, and Python does not.")
    if step.notes.get("exponential"):
        raise NotUnderstood("The fit is exponential, but rms fits a Weibull model to every resample.")
    rule = {name: value for name, value in _rule(call, step).items() if value is not None}
    options: dict[str, object] = {
        "method": call.choice("method", _METHODS, "boot"),
        "n_boot": call.value("B", 40),
        "seed": call.seed(),
        "bw": (invoke("rp.Backward", **rule) if rule else True) if call.flag("bw") else None,
        "level": confidence_level(call),
    }
    if step.value.clusters is not None and not call.has("cluster"):
        raise NotUnderstood("The fit has a cluster. rms resamples its rows one by one, and Python whole clusters.")
    if options["bw"] and step.value.robust:
        raise NotUnderstood("With `bw`, it is not understood for a fit with robust errors.")
    return step, options | {
        name: Code(f"{call.column(name)}.to_numpy()") for name in ("cluster", "group") if call.has(name)
    }


def _rule(call: Call, step: Step) -> dict[str, object]:
    """Of a backward selection. R's `force` counts the columns after any intercepts."""
    rule = call.choice("rule", {"aic": None, "p": "p"}, "aic")
    limits = {"sls": call.value("sls"), "aics": call.value("aics")} | {"aics" if rule else "sls": None}
    terms = [column.term for column in step.value.frame.design.columns if column.parts]
    forced = dict.fromkeys(terms[int(place) - 1] for place in np.atleast_1d(call.peek("force", [])))
    kind = call.choice("type", {"residual": None, "total": None, "individual": "individual"}, "residual")
    return {"rule": rule, "type": kind, **limits, "force": call.constant(list(forced), "force") if forced else None}


def _by_horizon(call: Call, kind: str) -> dict[str, object]:
    """R's points and cuts are of survival, and ours of risk."""
    call.only(what="observed-predicted")
    call.argument("u")
    options: dict[str, object] = {"horizon": call.value("u")}
    if call.choice("cmethod", ("hare", "KM"), "hare") == "hare":
        if kind == "psm":
            raise NotUnderstood('For a parametric fit, only `cmethod = "KM"` is understood.')
        call.ignore("m", "cuts")
        at = Code(f"1 - np.flip({call.value('pred', several=True)})") if call.has("pred") else None
        return options | {"at": at, "max_terms": call.value("maxdim")}
    call.ignore("pred", "maxdim")
    if not call.has("cuts"):
        size = call.peek("m", 150)
        if size % 1:
            # Only the number of groups counts.
            n = call.earlier("fit").value.n
            return options | {"smoother": "km", "group_size": call.constant(n // max(int(n // size), 1), "group_size")}
        return options | {"smoother": "km", "group_size": call.value("m")}
    call.ignore("m")
    cuts = np.atleast_1d(call.peek("cuts"))
    if (cuts[0], cuts[-1]) != (0, 1):
        raise NotUnderstood("Its `cuts` do not run from 0 to 1.")
    return options | {"smoother": "km", "cuts": Code(f"1 - np.flip({call.value('cuts')})[1:-1]")}


def _in_tens(call: Call, method: object) -> dict[str, object]:
    """For a psm, rms takes the resamples ten at a time."""
    size = min(int(call.peek("B", 40)), 10)
    rounds = max(round(call.peek("B", 40) / size), 1)
    if method == ".632" and rounds > 1:
        raise NotUnderstood('For a parametric fit, `method = ".632"` is understood for ten resamples at most.')
    if method == "crossvalidation":
        return {"n_boot": size, "repeats": call.constant(rounds, "repeats") if rounds > 1 else None}
    return {"n_boot": call.constant(size * rounds, "n_boot")}


def _tolerances(step: Step) -> dict[str, Tolerance]:
    return _with_limits(PSM_REFITS) if step.notes["fit"].kind == "psm" else {"*": OPTIMISM}


def _with_limits(own: Tolerance) -> dict[str, Tolerance]:
    reason = f"{own.reason} A limit is 1.96 times the spread of one such value less 1.25 times another."
    limits = Tolerance(f"{own.name}, in limits", 0, 2.25 * 1.96 * own.atol, reason)
    return {"*lower": limits, "*upper": limits, "*": own}


def _unmatched_limits(step: Step, options: dict[str, object]) -> dict[str, str]:
    if step.value.like in ("lrm", "cph") or options["method"] is None:
        return {}
    return dict.fromkeys(("*lower", "*upper"), "The rule for these limits was made for the ordinary bootstrap alone.")


def _resampled(call: Call, step: Step, function: str, options: dict[str, Any], quantities: dict[str, str]) -> Repeat:
    """Where replicates are separated or fail, the right values are those of the same fit without `like`."""
    result = call.attempt(code := invoke(function, step.variable, **options))
    settings: dict[str, Any] = {"ignore": _unmatched_limits(step, options), "tolerances": _tolerances(step)}
    defect = "separated_replicates" if result.n_diverging else None
    defect = "failed_weights" if result.n_failed and options["method"] == ".632" else defect
    if not (defect and step.value.like in ("lrm", "cph") and "recipe" in step.notes):
        return Repeat(code, quantities, **settings)
    if function == "rp.calibrate":
        options = options | {"smoother": result.smoother}
    right = invoke(function, step.notes["recipe"].code(like=None), **options)
    return Repeat(code, quantities, right, {"corrected": f"validation.validate:{defect}"}, **settings)
