"""Tests of one, two or more samples of numbers, by scipy."""

from typing import Any

import numpy as np
import pandas as pd

from conformance.cases.tolerances import KOLMOGOROV, SHAPIRO
from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import as_floats, floats
from conformance.shadow.adapters.options import alternative_of
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke

TEST = {"statistic": "value.statistic", "p_value": "value.pvalue"}
# Below this size, R's rank tests are exact if there are no ties.
FEW = 50
_OF_FORMULA: dict[str, Any] = {"r": "samples_test(value)", "in_data": ("subset",), "of_columns": True}


def known(call: Call, column: str) -> Code:
    """Without the missing values."""
    return Code(f"{column}.dropna()" if call.attempt(column).isna().any() else column)


def formula_columns(call: Call) -> list[Code]:
    rows = Rows.of(call)
    if any(part.function for part in rows.parts):
        raise NotUnderstood("Its formula is not understood.")
    return [rows.column(part.columns[0]) for part in rows.parts]


def _one_or_two(call: Call) -> list[Code]:
    """The samples. Pairs are one sample, of their differences."""
    if not call.has("formula"):
        found = [floats(call, name) for name in ("x", "y") if call.has(name)]
        return [known(call, one) for one in ([f"({found[0]} - {found[1]})"] if call.flag("paired") else found)]
    call.only(paired=False)
    y, *by = formula_columns(call)
    y = as_floats(call, y)
    if not by:
        return [known(call, y)]
    levels = call.attempt(f"{by[0]}[{y}.notna()]").dropna().drop_duplicates().sort_values().tolist()
    if len(levels) != 2:
        raise NotUnderstood("It does not have two groups with values.")
    return [known(call, f"{y}[{by[0]} == {call.constant(level, 'group')}]") for level in levels]


def _groups(call: Call) -> Code:
    """A list of samples."""
    if call.has("formula"):
        y, *by = formula_columns(call)
    elif (x := call.argument("x")).kind == "list":
        return Code(f"[{', '.join(known(call, floats(call, item)) for _, item in x.items)}]")
    else:
        y, by = call.column("x"), [call.column("g")]
    key = by[0] if len(by) == 1 else f"[{', '.join(by)}]"
    return Code(f"[group for _, group in {known(call, as_floats(call, y))}.groupby({key}, observed=True)]")


def _shifted(call: Call, sample: Code) -> Code:
    return Code(f"{sample} - {call.value('mu')}") if call.peek("mu", 0) else sample


def _has_ties(call: Call, *samples: str) -> bool:
    return bool(pd.concat(map(call.attempt, samples)).duplicated().any())


@adapter(
    "stats::t.test.default", "stats::t.test.formula", python="stats.ttest_ind(x, y, equal_var=False)", **_OF_FORMULA
)
def t_test(call: Call) -> Repeat:
    samples, side, pooled = _one_or_two(call), alternative_of(call), call.flag("var.equal")
    limits = f"value.confidence_interval({call.value('conf.level') or ''})"
    if len(samples) == 1:
        code = invoke("stats.ttest_1samp", samples[0], call.value("mu", 0), alternative=side)
    else:
        code = invoke("stats.ttest_ind", _shifted(call, samples[0]), samples[1], equal_var=pooled, alternative=side)
        limits = f"np.add({limits}, {call.value('mu')})" if call.peek("mu", 0) else limits
    means = f"[{', '.join(f'{sample}.mean()' for sample in samples)}]"
    return Repeat(code, TEST | {"df": "value.df", "limits": f"list({limits})", "estimate": means})


@adapter(
    "stats::wilcox.test.default",
    "stats::wilcox.test.formula",
    python="stats.mannwhitneyu(x, y), or stats.wilcoxon(x - y)",
    harmless=("conf.level", "tol.root"),
    **_OF_FORMULA,
)
def wilcox_test(call: Call) -> Repeat:
    if call.flag("conf.int"):
        raise NotUnderstood("scipy has no Hodges-Lehmann estimate, which `conf.int` asks for.")
    (first, *second), side, correct = _one_or_two(call), alternative_of(call), call.flag("correct", True)
    first = _shifted(call, first)
    exact = call.flag("exact", all(len(call.attempt(sample)) < FEW for sample in (first, *second)))
    if second:
        method = "exact" if exact and not _has_ties(call, first, *second) else "asymptotic"
        options = {"use_continuity": None if correct else False, "alternative": side, "method": method}
        return Repeat(invoke("stats.mannwhitneyu", first, *second, **options), TEST)
    method = "exact" if exact and call.attempt(first).all() and not _has_ties(call, f"abs({first})") else "asymptotic"
    code = invoke("stats.wilcoxon", first, correction=correct, alternative=side, method=method)
    # R's statistic is the sum of the positive ranks, on whichever side the test is.
    positive = invoke("stats.wilcoxon", first, alternative="greater", method="asymptotic")
    return Repeat(code, TEST | ({} if side else {"statistic": f"{positive}.statistic"}))


@adapter("stats::kruskal.test.default", "stats::kruskal.test.formula", python="stats.kruskal(*groups)", **_OF_FORMULA)
def kruskal_test(call: Call) -> Repeat:
    groups = _groups(call)
    return Repeat(f"stats.kruskal(*{groups})", TEST | {"df": f"len({groups}) - 1"})


@adapter(
    "stats::bartlett.test.default", "stats::bartlett.test.formula", python="stats.bartlett(*groups)", **_OF_FORMULA
)
def bartlett_test(call: Call) -> Repeat:
    groups = _groups(call)
    return Repeat(f"stats.bartlett(*{groups})", TEST | {"df": f"len({groups}) - 1"})


@adapter("stats::oneway.test", python='sm.stats.anova_oneway(groups, use_var="unequal")', **_OF_FORMULA)
def oneway_test(call: Call) -> Repeat:
    code = invoke("sm.stats.anova_oneway", _groups(call), use_var="equal" if call.flag("var.equal") else "unequal")
    return Repeat(code, TEST | {"df": "list(value.df)"})


@adapter("stats::var.test.default", "stats::var.test.formula", python="x.var() / y.var(), and stats.f", **_OF_FORMULA)
def var_test(call: Call) -> Repeat:
    call.only(ratio=1, alternative="two.sided")
    (x, y), level = _one_or_two(call), call.value("conf.level", 0.95)
    df = f"len({x}) - 1, len({y}) - 1"
    quantities = {
        "df": f"[{df}]",
        "p_value": f"2 * min(stats.f.cdf(value, {df}), stats.f.sf(value, {df}))",
        "limits": f"value / np.flip(stats.f.interval({level}, {df}))",
    }
    return Repeat(f"{x}.var() / {y}.var()", quantities | {"statistic": "value", "estimate": "value"})


@adapter("stats::shapiro.test", python="stats.shapiro(x)", r="samples_test(value)")
def shapiro_test(call: Call) -> Repeat:
    return Repeat(invoke("stats.shapiro", known(call, floats(call, "x"))), TEST, tolerances={"*": SHAPIRO})


@adapter(
    "stats::ks.test.default",
    "stats::ks.test.formula",
    python='stats.kstest(x, y), or stats.kstest(x, "norm", (mean, sd))',
    facts="list(exact = value$exact)",
    **_OF_FORMULA,
)
def ks_test(call: Call) -> Repeat:
    call.only(alternative="two.sided", **{"simulate.p.value": False})
    call.ignore("exact")
    exact, tolerances = any(call.facts["exact"]), {"p_value": KOLMOGOROV}
    if call.has("y") and ((y := call.argument("y")).kind != "array" or y.series.dtype == object):
        if y.code.strip('"') != "pnorm":
            raise call.refusal("y")
        unnamed = iter(call.dots())
        given = [name if call.has(name) else next(unnamed, None) for name in ("mean", "sd")]
        normal = invoke("stats.norm", *(call.value(one) if one else usual for usual, one in enumerate(given)))
        x, method = known(call, floats(call, "x")), "exact" if exact else "asymp"
        return Repeat(invoke("stats.kstest", x, Code(f"{normal}.cdf"), method=method), TEST, tolerances=tolerances)
    x, other = _one_or_two(call)
    if exact and _has_ties(call, x, other):
        raise NotUnderstood("With ties, R's exact test is conditional on them, and scipy's is not.")
    code = invoke("stats.kstest", x, other, method="exact" if exact else "asymp")
    limiting = f"stats.kstwobign.sf(value.statistic / np.sqrt(1 / len({x}) + 1 / len({other})))"
    return Repeat(code, TEST | ({} if exact else {"p_value": limiting}), tolerances=tolerances)


@adapter("stats::p.adjust", python='sm.stats.multipletests(p, method="holm")', r="list(p_value = as.numeric(value))")
def p_adjust(call: Call) -> Repeat:
    methods = {"holm": "holm", "hochberg": "simes-hochberg", "hommel": "hommel", "bonferroni": "bonferroni"}
    method = call.choice("method", methods | {"BH": "fdr_bh", "fdr": "fdr_bh", "BY": "fdr_by", "none": ""}, "holm")
    whole = floats(call, "p")
    p, given = known(call, whole), call.attempt(whole).count()
    if call.peek("n", given) != given and method:
        # The tests that are not given count as if their p-values were 1.
        padded = Code(f"np.append({p}, np.ones({call.value('n')} - len({p})))")
        adjusted = f"{invoke('sm.stats.multipletests', padded, method=method)}[1][: len({p})]"
    else:
        adjusted = f"{invoke('sm.stats.multipletests', p, method=method)}[1]" if method and given else p
    if np.isnan(call.attempt(whole)).any():
        adjusted = f"pd.Series({adjusted}, {p}.index).reindex({whole}.index)"
    return Repeat(adjusted, {"p_value": "value"})
