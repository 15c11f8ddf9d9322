"""Tests of counts and of proportions, by scipy and statsmodels."""

import numpy as np

from conformance.cases.tolerances import BRENT, UNIROOT
from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import prepared_for
from conformance.shadow.adapters.options import alternative_of
from conformance.shadow.adapters.samples import TEST
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke


def counts(call: Call, name: str = "x") -> Code:
    """An argument that is a table of counts, as an array."""
    argument = call.argument(name, "array", "table")
    if argument.array is None:
        return Code(f"{call.table(name, whole=True)}.to_numpy(float)")
    if argument.array.values.dtype == object or argument.array.values.ndim > 2:
        raise call.refusal(name)
    return prepared_for(call, name, argument.array.values.astype(float))


def crossed(rows: str, columns: str) -> Code:
    """The counts of two columns, with a place for each level of a factor."""
    return Code(f"{rows}.groupby([{rows}, {columns}], observed=False).size().unstack(fill_value=0).to_numpy()")


def _table(call: Call) -> Code:
    """The counts of `x` by `y`, or those in `x`. As in R, a table needs no `y`."""
    x = call.argument("x", "array", "table")
    if call.has("y") and x.array is not None and x.array.values.ndim == 1:
        return Code(f"{invoke('pd.crosstab', call.column('x'), call.column('y'))}.to_numpy()")
    call.ignore("y")
    return counts(call)


def _not_simulated(call: Call) -> None:
    if call.flag("simulate.p.value"):
        raise NotUnderstood("Its p-value is from random tables, which scipy draws in another way.")


@adapter(
    "stats::chisq.test",
    python="stats.chi2_contingency(table), or stats.chisquare(counts)",
    r="c(samples_test(value), list(expected = unname(unclass(value$expected))))",
    unpack="samples_factors(arguments)",
    harmless=("B",),
)
def chisq_test(call: Call) -> Repeat:
    _not_simulated(call)
    table, correct = _table(call), call.flag("correct", True)
    if (found := call.attempt(table)).ndim == 2 and min(found.shape) > 1:
        if not (found.any(axis=0).all() and found.any(axis=1).all()):
            raise NotUnderstood("A row or a column of its table is empty, so R has no p-value. Drop unused levels.")
        code = invoke("stats.chi2_contingency", table, correction=None if correct else False)
        return Repeat(code, TEST | {"df": "value.dof", "expected": "value.expected_freq"})
    observed, p = Code(f"{table}.ravel()") if found.ndim == 2 else table, call.value("p")
    call.ignore("rescale.p")
    expected = Code(f"{observed}.sum() * np.divide({p}, np.sum({p}))") if p else None
    quantities = {"df": f"len({observed}) - 1", "expected": expected or f"np.full(len({observed}), {observed}.mean())"}
    return Repeat(invoke("stats.chisquare", observed, f_exp=expected), TEST | quantities)


@adapter(
    "stats::fisher.test",
    python="stats.fisher_exact(table) and stats.contingency.odds_ratio(table), or rp.table_one(data, exact=...)",
    r="samples_test(value)",
    right="counts_fisher_right(value, arguments)",
    unpack="samples_factors(arguments)",
    harmless=("B", "workspace", "control", "conf.int"),
)
def fisher_test(call: Call) -> Repeat:
    call.only(**{"or": 1})
    table, side, level = _table(call), alternative_of(call), call.value("conf.level")
    if (np.asarray(found := call.attempt(table)) % 1).any():
        raise NotUnderstood("Its table has counts that are not whole.")
    table = table if found.dtype.kind == "i" else Code(f"{table}.astype(int)")
    if found.shape == (2, 2):
        call.ignore("simulate.p.value", "hybrid")
        ratio = invoke("stats.contingency.odds_ratio", table)
        limits = invoke(f"{ratio}.confidence_interval", confidence_level=level, alternative=side)
        if not (found.any(axis=0).all() and found.any(axis=1).all()):
            raise NotUnderstood("A row or a column of its table is empty, so there is no odds ratio.")
        return Repeat(
            invoke("stats.fisher_exact", table, alternative=side),
            {"p_value": "value.pvalue", "estimate": f"{ratio}.statistic", "limits": f"list({limits})"},
            tolerances=dict.fromkeys(("estimate", "limits"), UNIROOT),
            defects=dict.fromkeys(("estimate", "limits"), "libraries.basic_tests:fisher_test_far_limit"),
        )
    _not_simulated(call)
    call.only(hybrid=False)
    cells = Code(f"np.argwhere({table} >= 0).repeat({table}.ravel(), axis=0)")
    rows = invoke("pd.DataFrame", cells, columns=["row", "column"])
    code = invoke("rp.table_one", rows, "column", categorical="row", exact="row")
    return Repeat(code, {"p_value": 'value.tests["p_value"]'})


@adapter(
    "stats::mcnemar.test",
    python="sm.stats.mcnemar(table, exact=False)",
    r="samples_test(value)",
    unpack="if (!is.null(arguments[['y']]) && !is.matrix(arguments$x)) lapply(arguments[c('x', 'y')], as.factor)",
)
def mcnemar_test(call: Call) -> Repeat:
    table = crossed(call.column("x"), call.column("y")) if call.has("y") else counts(call)
    found, correct = call.attempt(table), call.flag("correct", True)
    if len(found) > 2:
        return Repeat(f"sm.stats.SquareTable({table}, shift_zeros=False).symmetry()", TEST | {"df": "value.df"})
    # statsmodels would correct a difference of 0 too.
    code = invoke("sm.stats.mcnemar", table, exact=False, correction=bool(correct and found[0, 1] != found[1, 0]))
    return Repeat(code, TEST | {"df": f"len({table}) - 1"})


@adapter(
    "stats::binom.test",
    python="stats.binomtest(k, n, p)",
    r="samples_test(value)[c('p_value', 'limits', 'estimate')]",
)
def binom_test(call: Call) -> Repeat:
    x = call.value("x")
    if np.size(call.peek("x")) == 2:
        call.ignore("n")
    k, n = (Code(f"{x}[0]"), Code(f"sum({x})")) if np.size(call.peek("x")) == 2 else (x, call.value("n"))
    code = invoke("stats.binomtest", k, n, p=call.value("p"), alternative=alternative_of(call))
    limits = f"list(value.proportion_ci({call.value('conf.level') or ''}))"
    quantities = {"p_value": "value.pvalue", "estimate": "value.statistic", "limits": limits}
    return Repeat(code, quantities, tolerances={"limits": BRENT})


@adapter(
    "stats::prop.test",
    python='stats.chi2_contingency(table), and sm.stats.proportion_confint(k, n, method="wilson")',
    r="samples_test(value)",
)
def prop_test(call: Call) -> Repeat:
    call.only(alternative="two.sided")
    table, correct, level = counts(call), call.flag("correct", True), call.value("conf.level", 0.95)
    if call.attempt(table).ndim == 2:
        call.ignore("n")
    elif call.has("n"):
        table = Code(f"np.column_stack([{table}, {counts(call, 'n')} - {table}])")
    else:
        table = Code(f"{table}[None]")
    k, n, size = f"{table}[:, 0]", f"{table}.sum(axis=1)", len(call.attempt(table))
    if size > 1:
        if not call.attempt(table).any(axis=0).all():
            raise NotUnderstood("All its proportions are 0, or all are 1, so R has no p-value.")
        p, reach = f"({k} / {n})", f"np.sum(1 / {n}) / 2"
        gap = f"({p} @ [1, -1])"
        margin = f"stats.norm.ppf((1 + {level}) / 2) * np.sqrt(np.sum({p} * (1 - {p}) / {n}))"
        margin += f" + min({reach}, abs({gap}))" if correct else ""
        limits = f"np.clip({gap} + np.array([-1, 1]) * ({margin}), -1, 1)"
        code = invoke("stats.chi2_contingency", table, correction=None if correct else False)
        return Repeat(code, TEST | {"df": "value.dof", "estimate": p, "limits": limits})
    k, n, p = f"{table}[0, 0]", f"{table}.sum()", str(call.value("p", 0.5))
    shift = f"min(0.5, abs({k} - {n} * {p}))" if correct else "0"
    moved = f"np.clip({k} + np.array([-1, 1]) * {shift}, 0, {n})"
    statistic = f"(abs({k} - {n} * {p}) - {shift}) ** 2 / ({n} * {p} * (1 - {p}))"
    quantities = {
        "statistic": "value.statistic",
        "df": "value.df",
        "p_value": "value.p_value",
        "estimate": f"{k} / {n}",
    }
    limits = f'np.diag(sm.stats.proportion_confint({moved}, {n}, 1 - {level}, method="wilson"))'
    return Repeat(f'rp.HypothesisTest.chi_squared("Proportion", {statistic}, 1)', quantities | {"limits": limits})
