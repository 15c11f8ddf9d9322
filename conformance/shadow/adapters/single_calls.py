"""Packages of which analyses use one function: ResourceSelection, caret and pmsampsize."""

from typing import Any

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import floats
from conformance.shadow.adapters.counts import counts, crossed
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke

_OF_OUTCOME = {
    "b": {"prevalence": "prevalence", "csrsquared": "r2", "nagrsquared": "nagelkerke_r2", "cstatistic": "auc"},
    "s": {"rate": "rate", "meanfup": "mean_follow_up", "timepoint": "horizon"}
    | {"csrsquared": "r2", "nagrsquared": "nagelkerke_r2"},
    "c": {"intercept": "mean", "sd": "sd", "rsquared": "r2"},
}


@adapter("ResourceSelection::hoslem.test", python="rp.hosmer_lemeshow(y, risk)", r="samples_test(value)")
def hoslem_test(call: Call) -> Repeat:
    if call.argument("x", "array").series.dtype == "category":
        raise NotUnderstood("Its outcome is a factor, for which R's test is meaningless. Give it 0 and 1.")
    code = invoke("rp.hosmer_lemeshow", floats(call, "x"), floats(call, "y"), n_groups=call.value("g"))
    return Repeat(code, {name: f"value.{name}" for name in ("statistic", "df", "p_value")})


@adapter(
    "caret::confusionMatrix.default",
    "caret::confusionMatrix.table",
    python="rp.evaluate(y, risk, threshold=...), or the table of counts",
    r="""
        names <- c(sensitivity = "Sensitivity", specificity = "Specificity", ppv = "Pos Pred Value",
                   npv = "Neg Pred Value", precision_ppv = "Precision", f1_statistic = "F1", proportion = "Prevalence",
                   detected_proportion = "Detection Rate", positive_proportion = "Detection Prevalence",
                   balanced_accuracy = "Balanced Accuracy")
        overall <- unname(value$overall)
        c(list(counts = unname(unclass(value$table)), accuracy = overall[c(1, 3:5)], kappa = overall[2],
               p_value = overall[6], mcnemar_p_value = overall[7]),
          lapply(names, function(name) unname(rbind(value$byClass)[, name])))
    """,
    facts="list(positive = match(value$positive, rownames(value$table)) - 1)",
    unpack="if (is.factor(arguments$data)) list(data = factor(arguments$data, levels(arguments$reference)))",
    harmless=("dnn", "mode"),
)
def confusion_matrix(call: Call) -> Repeat:
    """Predictions are in the rows."""
    call.ignore("positive")
    table = crossed(call.column("data"), call.column("reference")) if call.has("reference") else counts(call, "data")
    found = call.attempt(table)
    chosen = f"[{int(call.facts['positive'][0])}]" if len(found) == 2 else ""
    n, right = "value.sum()", "np.trace(value)"
    hits, called, true = (f"{one}{chosen}" for one in ("np.diag(value)", "value.sum(axis=1)", "value.sum(axis=0)"))
    sensitivity, specificity = f"({hits} / {true})", f"(1 - ({called} - {hits}) / ({n} - {true}))"
    prevalence, precision = call.value("prevalence") or f"({true} / {n})", f"({hits} / {called})"
    if call.has("prevalence") and not (chosen and isinstance(call.peek("prevalence"), float)):
        raise call.refusal("prevalence")
    found_ill, missed = f"{sensitivity} * {prevalence}", f"(1 - {sensitivity}) * {prevalence}"
    cleared, alarmed = f"{specificity} * (1 - {prevalence})", f"(1 - {specificity}) * (1 - {prevalence})"
    commonest, chance = f"value.sum(axis=0).max() / {n}", "value.sum(axis=0) @ value.sum(axis=1)"
    symmetry = f"sm.stats.mcnemar(value, exact=False, correction={found[0, 1] != found[1, 0]})"
    if not chosen:
        symmetry = "sm.stats.SquareTable(value, shift_zeros=False).symmetry()"
    # R has no test if two classes are never confused.
    untested = any(found[i, j] + found[j, i] == 0 for i in range(len(found)) for j in range(i))
    quantities = {
        "counts": "value",
        "accuracy": f"[{right} / {n}, *stats.binomtest(int({right}), int({n})).proportion_ci(), {commonest}]",
        "kappa": f"({right} * {n} - {chance}) / ({n} ** 2 - {chance})",
        "p_value": f"stats.binom.sf({right} - 1, {n}, {commonest})",
        "mcnemar_p_value": "np.nan" if untested else f"{symmetry}.pvalue",
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": f"{found_ill} / ({found_ill} + {alarmed})",
        "npv": f"{cleared} / ({cleared} + {missed})",
        "precision_ppv": precision,
        "f1_statistic": f"2 * {precision} * {sensitivity} / ({precision} + {sensitivity})",
        "proportion": prevalence,
        "detected_proportion": f"{hits} / {n}",
        "positive_proportion": f"{called} / {n}",
        "balanced_accuracy": f"({sensitivity} + {specificity}) / 2",
    }
    return Repeat(table, quantities)


@adapter(
    "pmsampsize::pmsampsize",
    python='rp.development_sample_size(n_parameters, ..., like="pmsampsize")',
    r="""c(list(n_by_criterion = unname(utils::head(value$results_table[, 1], -1)), n = value$sample_size),
        if (value$type != "continuous") list(events = value$events, r_squared = c(value$max_r2a, value$nag_r2)))""",
)
def pmsampsize(call: Call) -> Repeat:
    names = call.choice("type", _OF_OUTCOME, "") | {"shrinkage": "shrinkage"}
    options: dict[str, Any] = {ours: call.value(name) for name, ours in names.items()}
    if options.get("auc"):
        options["seed"] = call.value("seed")
    if "sd" in options and call.has("mmoe"):
        options["margin"] = Code(f"{call.value('mmoe')} - 1")
    call.ignore("seed")
    arguments = "rp.development_sample_size", call.value("parameters")
    quantities = {"n_by_criterion": 'value.table["n"]', "n": "value.n", "events": 'value.table["events"].max()'}
    quantities["r_squared"] = "[value.max_r2, value.nagelkerke_r2]"
    code = invoke(*arguments, **options, like="pmsampsize")
    if "prevalence" in options:
        return Repeat(code, quantities)
    # Without like= an R² is not rounded either, which moves a size a little.
    defects = {"n": "planning.development_size:margin_decides"}
    return Repeat(code, quantities, right=invoke(*arguments, **options), defects=defects, negligible=0.05)
