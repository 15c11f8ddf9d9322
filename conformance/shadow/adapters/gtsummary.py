"""gtsummary's tables of the patients and of a fit. What its selectors chose is among the facts."""

import re

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.endpoints import joined
from conformance.shadow.adapters.linear import coefficients, limits, linear_fit
from conformance.shadow.adapters.samples import FEW
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke, literal

_SELECTORS = ("by", "label", "statistic", "digits", "type", "value", "sort", "include", "show_single_row", "test")
_LOOKS = ("missing", "missing_text", "missing_stat", "estimate_fun", "pvalue_fun", "add_estimate_to_reference_rows")
_METHODS = {name: name for name in ("mean", "median", "min", "max", "sum", "var")} | {"sd": "std"}
_LIMITS = {"lm": "t", "coxph": "normal"}


@adapter(
    "gtsummary::tbl_summary",
    python="data.groupby(by), or rp.table_one(data, by)",
    r="gtsummary_summary(value, arguments$data)",
    facts="gtsummary_summary_facts(value, arguments$data)",
    unevaluated=_SELECTORS,
    harmless=(*_SELECTORS, *_LOOKS, "percent"),
)
def summary(call: Call) -> Repeat:
    """Its quantiles are by R's rule 2, which `table_one` does not have."""
    wanted, by = dict(call.facts["statistics"]), call.facts["by"] or []
    if call.facts["percent"] != ["column"]:
        raise call.refusal("percent")
    data = call.table("data", [*dict.fromkeys(name for names in wanted.values() for name in names), *by])
    key = f"{data}[{call.constant(by[0], 'by')}]" if by else f'np.full(len({data}), "Overall")'
    grouped = f".groupby({key}, observed=True)"
    found: dict[str, Code] = {}
    quantities: dict[str, str] = {}
    for statistic, names in wanted.items():
        columns = call.constant(names, "columns")
        quantities[statistic] = f'value["{statistic}"].to_numpy(float, na_value=np.nan).ravel("F")'
        if statistic in _METHODS:
            found[statistic] = Code(f"{data}[{columns}]{grouped}.{_METHODS[statistic]}()")
        elif statistic in ("N_obs", "N_miss"):
            found[statistic] = Code(
                f"{data}[{columns}].isna(){grouped}.{'sum' if statistic == 'N_miss' else 'count'}()"
            )
        elif re.fullmatch(r"p\d+", statistic):
            one = f'np.nanquantile(x, {int(statistic[1:]) / 100}, method="averaged_inverted_cdf")'
            found[statistic] = Code(f"{data}[{columns}].astype(float){grouped}.agg(lambda x: {one})")
        elif statistic in ("n", "p"):
            found["n"] = Code(f"[pd.get_dummies({data}[name]){grouped}.sum() for name in {columns}]")
            cells = "counts" if statistic == "n" else "counts.div(counts.sum(axis=1), axis=0)"
            places = literal([call.facts["places"][name] or [] for name in names])
            each = f'{cells}.to_numpy(float)[:, places].ravel("F") for counts, places in zip(value["n"], {places})'
            quantities[statistic] = f"np.concatenate([{each}])"
        else:
            raise call.refusal("statistic")
    return Repeat(literal(found), quantities)


@adapter(
    "gtsummary::add_p.tbl_summary",
    python="scipy.stats, or rp.table_one(data, by).tests",
    r="list(p_value = gtsummary_tests(value)$p.value)",
    facts="""c(as.list(gtsummary_tests(value)[c("variable", "test_name")]), by = value$inputs$by)""",
    unpack="list(x = arguments$x$inputs$data)",
    unevaluated=_SELECTORS,
    harmless=("test", "include", "pvalue_fun"),
)
def add_p(call: Call) -> Repeat:
    """It tests the rows that its table keeps, however the script has styled that."""
    names, tests = call.facts["variable"] or [], call.facts["test_name"] or []
    data, by = call.table("x", [*names, *call.facts["by"]]), call.constant(call.facts["by"][0], "by")
    codes = [
        _p_value(call, test, data, call.constant(name, "column"), by) for name, test in zip(names, tests, strict=True)
    ]
    return Repeat(joined(codes), {"p_value": "value"})


def _p_value(call: Call, test: str, data: Code, name: Code, by: Code) -> str:
    samples = f"*(x for _, x in {data}[{name}].dropna().astype(float).groupby({data}[{by}], observed=True))"
    if test == "wilcox.test":
        a, b = call.attempt(f"[{samples}]")
        exact = max(len(a), len(b)) < FEW and len({*a, *b}) == len(a) + len(b)
        return f"{invoke('stats.mannwhitneyu', Code(samples), method='exact' if exact else 'asymptotic')}.pvalue"
    counts = f"pd.crosstab({data}[{name}], {data}[{by}])"
    exact_table = invoke("rp.table_one", data, by, columns=name, categorical=name, exact=name)
    known = {
        "kruskal.test": f"stats.kruskal({samples}).pvalue",
        "t.test": f"stats.ttest_ind({samples}, equal_var=False).pvalue",
        "chisq.test": f"stats.chi2_contingency({counts}).pvalue",
        "chisq.test.no.correct": f"stats.chi2_contingency({counts}, correction=False).pvalue",
        "fisher.test": f'{exact_table}.tests["p_value"].item()',
    }
    if test not in known:
        raise NotUnderstood("One of its tests is not understood.")
    return known[test]


@adapter(
    "gtsummary::tbl_regression.default",
    python="fit.summary(), or rp.regression_table(fit)",
    r="gtsummary_regression(value, arguments$x)",
    facts="c(list(places = gtsummary_terms(value, arguments$x)$place), value$inputs[c('conf.int', 'conf.level')])",
    unevaluated=_SELECTORS,
    harmless=("label", "include", "show_single_row", "intercept", "conf.int", "conf.level", *_LOOKS),
)
def regression(call: Call) -> Repeat:
    step, fitting = linear_fit(call, "x", "coxph")
    places = call.facts["places"] or []
    if not all(place in range(len(step.value.coef)) for place in places):
        raise NotUnderstood("One of its rows is no coefficient of the fit.")
    found, level = coefficients(call, step, fitting), call.facts["conf.level"][0]
    if any(call.facts["conf.int"]):
        shown = None if level == 0.95 else call.constant(level, "level")
        table = limits(call, step, fitting, _LIMITS.get(fitting.kind, "profile"), shown)
        found |= {end: f'{table}["{end}"]' for end in ("lower", "upper")}
    quantities = {name: f"np.asarray({own})[{literal(places)}]" for name, own in found.items()}
    if call.flag("exponentiate"):
        quantities |= {name: f"np.exp({quantities[name]})" for name in found.keys() & {"estimate", "lower", "upper"}}
    return Repeat(f"{step.variable}.summary()", quantities, tolerances=step.repeat.tolerances)
