"""survminer's curves, tests, medians and cutoffs, and the numbers in its plot."""

from __future__ import annotations

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import variables
from conformance.shadow.adapters.life_tables import SURVFIT, Curves, earlier_curves, survfit
from conformance.shadow.adapters.log_rank import log_rank_test
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke
from conformance.shadow.steps import Step

_ADJUSTMENTS = {name: name for name in ("BH", "BY", "holm", "hochberg", "hommel", "bonferroni", "none")} | {"fdr": "BH"}
_SAME_ROWS = "same_rows = survminer_same_rows(arguments$fit, arguments[['data']])"


@adapter("survminer::surv_fit", python="rp.kaplan_meier(surv, by)", **SURVFIT)
def surv_fit(call: Call) -> Repeat:
    if call.has("group.by") or "data.frame" not in call.argument("data").classes:
        raise NotUnderstood("It is understood for one formula and one table.")
    return survfit(call)


@adapter(
    "survminer::surv_pvalue",
    python="curves.test()",
    r="list(p_value = value$pval)",
    facts=f"list({_SAME_ROWS})",
    harmless=("data", "combine"),
)
def surv_pvalue(call: Call) -> Repeat:
    return Repeat(_test(call, *earlier_curves(call, "fit", "survival"), "method"), {"p_value": "value.p_value"})


def _test(call: Call, step: Step, curves: Curves, method: str) -> Code:
    if call.peek(method, "survdiff") not in ("survdiff", "log-rank", "LR", "1"):
        raise call.refusal(method)
    call.only(**{"test.for.trend": False})
    if not all(call.facts["same_rows"]):
        raise NotUnderstood("It tests its `data`, which are not the rows of its curves.")
    if curves.rows is None or not curves.grouped or variables(curves.rows, "strata"):
        raise NotUnderstood("Its test is understood for curves by group, without `strata`.")
    if "weights" in curves.rows.extras or curves.rows.call.has("start.time"):
        raise NotUnderstood("Its test takes no account of the `weights` or the `start.time` of its curves.")
    return invoke(f"{step.variable}.test")


@adapter(
    "survminer::ggsurvplot",
    python="curves.plot()",
    r="survminer_plot(value, arguments)",
    facts=f"list({_SAME_ROWS}, ticks = unique(value$data.survtable$time))",
    harmless=("*",),
)
def ggsurvplot(call: Call) -> Repeat:
    """Any argument that is not read here only says how to draw."""
    step, curves = earlier_curves(call, "fit", "survival", "cox")
    call.only(**{"add.all": False, "combine": False})
    for name in filter(call.has, ("group.by", "facet.by")):
        raise call.refusal(name)
    fit = step.variable
    table = f"{fit}.table" if step.notes.get("censored", True) else f"{fit}.summary()"
    quantities = {"survival": f"{table}.survival", "p_value": 'float(f"{max(value.p_value, 1e-4):.2g}")'}
    if ticks := call.facts["ticks"]:
        quantities["at_risk"] = f"np.ravel({fit}.at_risk({call.constant(ticks, 'ticks')}))"
    tested = call.peek("pval") is True and (curves.grouped or curves.kind == "cox")
    return Repeat(_test(call, step, curves, "log.rank.weights") if tested else table, quantities)


@adapter(
    "survminer::surv_median",
    python="curves.median",
    r="list(median = value$median, median_lower = value$lower, median_upper = value$upper)",
    right="survfit_fit_right(arguments$fit)[c('median_lower', 'median_upper')]",
    harmless=("combine",),
)
def surv_median(call: Call) -> Repeat:
    step, curves = earlier_curves(call, "fit", "survival", "cox")
    return Repeat(
        f"{step.variable}.median", curves.medians(step.variable), defects=curves.defects, ignore=curves.ignore
    )


@adapter(
    "survminer::pairwise_survdiff",
    python="rp.log_rank_test(surv, by).pairwise()",
    r="list(p_value = value$p.value[lower.tri(value$p.value, diag = TRUE)])",
    of_columns=True,
)
def pairwise_survdiff(call: Call) -> Repeat:
    adjust = call.choice("p.adjust.method", _ADJUSTMENTS, "BH")
    code = invoke(f"{log_rank_test(call)}.pairwise", *([] if adjust == "BH" else [adjust]))
    return Repeat(code, {"p_value": "value.p_value"})


@adapter(
    "survminer::surv_cutpoint",
    python="rp.best_cutoff(surv, marker)",
    r="list(cutoff = value$cutpoint$cutpoint, statistic = value$cutpoint$statistic)",
    facts="list(markers = rownames(value$cutpoint))",
    harmless=("progressbar", "variables"),
)
def surv_cutpoint(call: Call) -> Repeat:
    outcome, markers = [call.peek(name, name) for name in ("time", "event")], call.facts["markers"]
    table = call.table("data", [*outcome, *markers])
    surv = invoke("rp.Surv", *(Code(f"{table}[{call.constant(name, 'column')}]") for name in outcome))
    share = call.value("minprop")
    options = {"min_share": share, "max_share": share and Code(f"1 - {share}"), "method": "lausen_1992"}
    one = invoke("rp.best_cutoff", surv, Code(f"{table}[marker]"), **options, nan_policy="omit")
    quantities = {name: f"[best.{name} for best in value.values()]" for name in ("cutoff", "statistic")}
    return Repeat(f"{{marker: {one} for marker in {call.constant(markers, 'columns')}}}", quantities)
