"""concordance, of scores and of fits."""

from __future__ import annotations

import re
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import factor_codes, labels, omitting, variables
from conformance.shadow.adapters.fitting import Fitting, earlier_fit
from conformance.shadow.adapters.life_tables import BY_ROW, check_times
from conformance.shadow.adapters.proportional import LOST_TIES
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke, literal
from conformance.shadow.steps import Step

_SHARED: dict[str, Any] = {"r": "ranking_concordance(value)", "harmless": ("keepstrata", "std.err")}
_TWO_WEIGHTED = dict.fromkeys(("se", "covariance"), "survival.concordance_of_fits:two_weighted_fits")


@adapter(
    "survival::concordance.formula",
    python="rp.concordance(surv, risk)",
    facts="list(unused = setdiff(names(arguments), names(formals(survival:::concordance.formula))))",
    in_data=("subset", "weights", "cluster"),
    of_columns=True,
    **_SHARED,
)
def of_formula(call: Call) -> Repeat:
    rows = Rows.of(call, "object", "weights", "cluster")
    call.ignore(*call.facts["unused"] or ())
    if re.search("[-:*^/%]", re.sub("`[^`]*`", "", rows.terms)):
        raise NotUnderstood("Its formula is not understood.")
    if rows.parts[0].function:
        check_times(call, rows)
        surv = rows.surv()
    else:
        call.ignore("timewt")
        surv = _uncensored(call, rows.column(rows.parts[0].columns[0]))
    scores = [score for name in variables(rows, "") for score in _scores(call, rows.column(name))]
    if len(scores) > 1 and omitting(*rows.columns.values()):
        complete = f"{rows.table}[{call.constant(list(rows.columns), 'columns')}].notna().all(axis=1)"
        scores = [Code(f"({score}).where({complete})") for score in scores]
    cluster = rows.extra("cluster") or _crossed_labels(rows, variables(rows, "cluster"))
    design = {
        "strata": _crossed_labels(rows, variables(rows, "strata")),
        "weights": rows.extra("weights"),
        "cluster": cluster,
    }
    return _repeat(call, surv, _as_risks(call, scores), **design, nan_policy=omitting(*rows.columns.values()))


@adapter("survival::concordancefit", python="rp.concordance(surv, risk)", **_SHARED)
def of_columns(call: Call) -> Repeat:
    call.only(timefix=True)
    surv = call.surv("y") if call.argument("y").kind == "surv" else _uncensored(call, call.column("y"))
    design = {name: call.column(name) for name in ("strata", "weights", "cluster") if call.has(name)}
    return _repeat(call, surv, _as_risks(call, [call.column("x")]), **design)


@adapter(
    "survival::concordance.coxph",
    "survival::concordance.survreg",
    "survival::concordance.lm",
    python="rp.concordance(fit), or rp.compare_concordance(a, b)",
    right="ranking_right(arguments)",
    # R finds the cluster of a Cox fit alone.
    facts="list(clustered = inherits(arguments$object, 'coxph') && !is.null(arguments$object$call$cluster))",
    **_SHARED,
)
def of_fits(call: Call) -> Repeat:
    call.only(timefix=True)
    fits = [earlier_fit(call, one, "coxph", "cph", "survreg", "glm") for one in (call.argument("object"), *call.dots())]
    (step, fitting), design = fits[0], dict[str, object]()
    fit, strata = step.variable, bool(step.value.frame.design.strata)
    if (
        not call.has("newdata")
        and not call.has("cluster")
        and call.facts["clustered"] == [step.value.clusters is not None]
    ):
        return _repeat(call, None, [one.variable for one, _ in fits], step)
    if call.has("cluster"):
        design["cluster"] = Code(f"{call.column('cluster')}.array")
    elif call.facts["clustered"] == [True]:
        raise NotUnderstood("Its `newdata` is not understood for a fit with clusters.")
    if call.has("newdata"):
        if "weights" in fitting.rows.extras:
            raise NotUnderstood("Its `newdata` is not understood for a fit with weights.")
        tables = [one.new_rows(call) for _, one in fits]
        surv, design["nan_policy"] = _new_outcome(call, step, fitting, tables[0]), "omit"
        design["strata"] = Code(f"{fit}.relative_to_baseline({tables[0]})[1]") if strata else None
    else:
        tables = [Code("")] * len(fits)
        surv = (
            Code(f"{fit}.outcome")
            if fitting.kind != "glm"
            else _uncensored(call, Code(f"pd.Series({fit}.outcome, {fit}.frame.index)"))
        )
        design["strata"] = Code(f"{fit}.frame.stratum") if strata else None
        design["weights"] = Code(f"{fit}.frame.weights") if "weights" in fitting.rows.extras else None
    sign = "" if fitting.kind in ("coxph", "cph") else "-"
    scores = [Code(f"{sign}{one.variable}.linear_predictor({new})") for (one, _), new in zip(fits, tables, strict=True)]
    return _repeat(call, surv, scores, **design)


def _new_outcome(call: Call, step: Step, fitting: Fitting, table: Code) -> Code:
    if fitting.kind in ("coxph", "cph"):
        return invoke(f"{step.variable}.outcome_in", table)
    if fitting.rows.outcome not in fitting.rows.columns:
        raise NotUnderstood("Its `newdata` is understood for a Cox fit, and where the outcome is a column.")
    return _uncensored(call, Code(f"{table}[{call.constant(fitting.rows.outcome, 'column')}]"))


def _uncensored(call: Call, y: Code) -> Code:
    """Any outcome that can be ranked is a time to an event that everyone has."""
    if call.has("ymax"):
        raise call.refusal("ymax")
    values = call.attempt(y)
    if isinstance(values.dtype, pd.CategoricalDtype):
        y = factor_codes(y)
    elif values.min() < 0:
        y = Code(f"({y} - {y}.min())")
    return invoke("rp.Surv", y, Code(f"np.ones(len({y}))"))


def _scores(call: Call, column: Code) -> list[Code]:
    """R takes a factor for the indicators of its later levels."""
    values = call.attempt(column)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return [Code(f"{column}.astype(float)") if pd.api.types.is_bool_dtype(values) else column]
    size, codes = len(values.cat.categories), f"{column}.cat.codes"
    coding = call.argument("object").about["contrasts"][int(bool(values.cat.ordered))]
    if coding != "contr.treatment" and (size > 2 or coding != "contr.poly"):
        raise NotUnderstood("A factor as its score is understood with treatment contrasts alone.")
    return [Code(f"({codes} == {level}).astype(float).where({column}.notna())") for level in range(1, size)]


def _as_risks(call: Call, scores: list[Code]) -> list[Code]:
    """Unless it is told to `reverse` them, R takes scores to rise with the outcome."""
    return scores if call.flag("reverse") else [Code(f"-{score}") for score in scores]


def _crossed_labels(rows: Rows, columns: list[str]) -> Code | None:
    if len(columns) < 2:
        return labels(rows, columns)
    return Code(f"{rows.table}.groupby({rows.call.constant(columns, 'columns')}, observed=True).ngroup()")


def _repeat(call: Call, surv: Code | None, scores: list[Code], fit: Step | None = None, /, **options: object) -> Repeat:
    """The `scores` are fits, if there is no `surv`. Each two of several are compared."""
    unread, first = call.unread, [] if surv is None else [surv]
    outcome = fit.value.outcome if fit else call.attempt(str(surv))
    if "timewt" in unread and call.choice("timewt", {"n": False, "n/G2": True}, "n"):
        options["method"] = "uno"
        strata = fit.value.frame.stratum if fit else call.attempt(str(options.get("strata") or "0"))
        events = pd.Series(outcome.event).groupby(np.resize(strata, len(outcome))).sum()
        if (events == 1).any():
            raise NotUnderstood("In a stratum with one event, R drops the censoring weight of Uno's C.")
    if call.has("ymax") and call.peek("ymax") not in (np.nanmax(outcome.time), np.inf):
        options["horizon"] = call.value("ymax")
    ignore = {}
    if any([call.peek("influence", 0), call.flag("ranks")]):
        ignore["by_row"] = BY_ROW
    if len(scores) == 1:
        code, each, covariance = invoke("rp.concordance", *first, *scores, **options), "[value]", "[]"
    elif len(scores) == 2:
        code = invoke("rp.compare_concordance", *first, *scores, **options)
        each, covariance = "[value.a, value.b]", "value.covariance"
    else:
        code = literal([invoke("rp.compare_concordance", *first, *two, **options) for two in combinations(scores, 2)])
        each, covariance = (
            f"[value[0].a, *(two.b for two in value[:{len(scores) - 1}])]",
            "[two.covariance for two in value]",
        )
    parts = {"concordance": "c.value", "se": "c.se", "pairs": "[c.concordant, c.discordant, c.tied]"}
    quantities = {name: f"[{part} for c in {each}]" for name, part in parts.items()}
    quantities |= {"n": f"{each}[0].n", "covariance": covariance}
    weighted = options.get("weights") or (fit and "weights" in fit.notes["fit"].rows.extras)
    defects = (_TWO_WEIGHTED if weighted and scores[1:] else {}) | {"*": LOST_TIES}
    return Repeat(code, quantities, defects=defects, ignore=ignore)
