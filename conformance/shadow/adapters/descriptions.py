"""Quantiles, correlations and smooth curves."""

import numpy as np

from conformance.cases.tolerances import ROBUST_LOWESS
from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import as_floats, floats
from conformance.shadow.adapters.options import alternative_of
from conformance.shadow.adapters.samples import FEW, formula_columns, known
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke
from conformance.tolerance import Tolerance

_QUANTILES = """inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull linear
    median_unbiased normal_unbiased""".split()  # noqa: SIM905
_METHODS = ("pearson", "kendall", "spearman")
# Up to this size, R has another test of Spearman's rho if there are no ties.
_SPEARMAN_SERIES = 1290
# scikit-misc ends the process if a window has too few rows.
_FEWEST_ROWS = 5
# With fewer in a window, lowess can give weight to a single value, which has no slope.
_FEWEST_VALUES = 7


@adapter(
    "stats::quantile.default",
    python="x.quantile(probs), or np.quantile(x, probs, method=...)",
    r="list(cutoffs = as.numeric(value))",
    harmless=("na.rm", "names", "digits"),
)
def quantile(call: Call) -> Repeat:
    x, kind = floats(call, "x"), int(call.peek("type", 7))
    probs = call.value("probs", [0, 0.25, 0.5, 0.75, 1])
    if np.isinf(found := call.attempt(x)).any() or call.argument("x").series.dtype == "category":
        raise NotUnderstood("It is understood for finite numbers.")
    if np.isnan(call.peek("probs", 0)).any():
        raise call.refusal("probs")
    if kind == 7:
        return Repeat(invoke(f"{x}.quantile", probs), {"cutoffs": "value"})
    ranks = 2 * found.count() * np.array(call.peek("probs", 0))
    if kind <= 3 and ((gaps := np.abs(ranks - np.rint(ranks))) < 1e-9)[gaps > 0].any():
        raise NotUnderstood("A quantile lies on a step but for rounding error, which R allows for and NumPy does not.")
    return Repeat(invoke("np.quantile", known(call, x), probs, method=_QUANTILES[kind - 1]), {"cutoffs": "value"})


def _is_vector(call: Call, name: str) -> bool:
    array = call.argument(name, "array", "table").array
    return array is not None and array.values.ndim == 1


def _columns(call: Call, name: str) -> Code:
    """A vector, a matrix or a table, as a DataFrame."""
    if _is_vector(call, name):
        return Code(f"{floats(call, name)}.to_frame()")
    return invoke("pd.DataFrame", call.matrix(name), dtype=Code("float"))


@adapter(
    "stats::cor",
    python="x.corr(y, method), or data.corr(method)",
    r="list(correlation = if (is.null(arguments[['y']])) value[lower.tri(value)] else unname(value))",
)
def cor(call: Call) -> Repeat:
    method = call.choice("method", _METHODS, "pearson")
    uses = ("all.obs", "complete.obs", "pairwise.complete.obs", "everything", "na.or.complete")
    use, sides = call.choice("use", uses, "everything"), [_columns(call, name) for name in "xy" if call.has(name)]
    table = sides[0] if len(sides) == 1 else f"pd.concat([{', '.join(sides)}], axis=1)"
    found = call.attempt(table)
    if np.isinf(found).any(axis=None):
        raise NotUnderstood("It is understood for finite numbers.")
    if use == "everything" and found.notna().all().sum() < 2:
        raise NotUnderstood("Its missing values leave R with no correlation. Give it a `use`.")
    missing, options = found.isna().any(axis=None), {"method": None if method == "pearson" else method}
    if _is_vector(call, "x") and _is_vector(call, "y"):
        return Repeat(invoke(f"{floats(call, 'x')}.corr", floats(call, "y"), **options), {"correlation": "value"})
    if missing and use in ("complete.obs", "na.or.complete"):
        table = f"{table}.dropna()"
    code = invoke(f"{table}.corr", **options, min_periods=len(found) if missing and use == "everything" else None)
    if len(sides) == 1:
        return Repeat(code, {"correlation": "value.to_numpy()[np.triu_indices(len(value), 1)]"})
    width = call.attempt(sides[0]).shape[1]
    return Repeat(f"{code}.iloc[:{width}, {width}:]", {"correlation": "value"})


@adapter(
    "stats::cor.test.default",
    "stats::cor.test.formula",
    python="stats.pearsonr(x, y), stats.spearmanr(x, y) or stats.kendalltau(x, y)",
    # scipy has Kendall's z only through its p-value.
    r="found <- samples_test(value); if (names(value$statistic) == 'z' && value$p.value < 1e-300) found[-1] else found",
    in_data=("subset",),
    of_columns=True,
)
def cor_test(call: Call) -> Repeat:
    method, side, level = call.choice("method", _METHODS, "pearson"), alternative_of(call), call.value("conf.level")
    columns = formula_columns(call) if call.has("formula") else [call.column("x"), call.column("y")]
    x, y = (as_floats(call, column) for column in columns)
    if not call.attempt(complete := f"{x}.notna() & {y}.notna()").all():
        x, y = Code(f"{x}[{complete}]"), Code(f"{y}[{complete}]")
    n, size = f"len({x})", len(call.attempt(x))
    found = {"estimate": "value.statistic", "p_value": "value.pvalue"}
    if method == "pearson":
        call.ignore("exact", "continuity")
        found |= {"statistic": f"value.statistic * np.sqrt(({n} - 2) / (1 - value.statistic**2))", "df": f"{n} - 2"}
        found["limits"] = f"list(value.confidence_interval({level or ''}))"
        return Repeat(invoke("stats.pearsonr", x, y, alternative=side), found)
    call.only(continuity=False)
    untied = call.attempt(x).is_unique and call.attempt(y).is_unique
    if method == "spearman":
        if call.flag("exact", True) and untied and size <= _SPEARMAN_SERIES:
            raise NotUnderstood("With no ties R's p-value is from a series that scipy lacks, unless `exact` is FALSE.")
        found["statistic"] = f"({n} ** 3 - {n}) * (1 - value.statistic) / 6"
        return Repeat(invoke("stats.spearmanr", x, y, alternative=side), found)
    if exact := call.flag("exact", size < FEW) and untied:
        found["statistic"] = f"round((1 + value.statistic) * {n} * ({n} - 1) / 4)"
    else:
        two_sided = f"{invoke('stats.kendalltau', x, y, method='asymptotic')}.pvalue" if side else "value.pvalue"
        found["statistic"] = f"np.sign(value.statistic) * stats.norm.isf({two_sided} / 2)"
    return Repeat(invoke("stats.kendalltau", x, y, method="exact" if exact else "asymptotic", alternative=side), found)


@adapter(
    "stats::lowess",
    python='rp.calibration_curve(y, risk, method="lowess"), or sm.nonparametric.lowess(y, x)',
    r="list(fitted = value$y)",
)
def lowess(call: Call) -> Repeat:
    x, y, span, steps = floats(call, "x"), floats(call, "y"), call.value("f"), call.peek("iter", 3)
    xs, ys = call.attempt(x), call.attempt(y)
    if xs.isna().any() or ys.isna().any():
        raise NotUnderstood("It has missing values, which R's lowess does not leave out.")
    if not steps and not call.has("delta") and ys.isin([0, 1]).all() and xs.between(0, 1).all():
        code = invoke("rp.calibration_curve", y, x, method="lowess", span=span, at=Code(f"np.unique({x})"), n_boot=0)
        return Repeat(code, {"fitted": f'np.interp(np.sort({x}), np.unique({x}), value.to_frame()["observed"])'})
    if call.peek("f", 2 / 3) * xs.nunique() < _FEWEST_VALUES:
        raise NotUnderstood("Its windows have so few distinct values that R and statsmodels fit them differently.")
    delta = call.value("delta") or Code(f"0.01 * np.ptp({x})")
    code = invoke("sm.nonparametric.lowess", y, x, frac=span, it=call.value("iter"), delta=delta)
    reason = "R takes a neighbour's weight within 3e-9 of 0 or 1 for exactly that, and statsmodels does not."
    plain = Tolerance("lowess's neighbours", 1e-8, 3e-9 * 10 ** np.floor(np.log10(np.ptp(ys) or 1)), reason)
    return Repeat(code, {"fitted": "value[:, 1]"}, tolerances={"fitted": ROBUST_LOWESS if steps else plain})


@adapter(
    "stats::loess",
    python="loess(x, y, span=0.75), of scikit-misc",
    r="list(fitted = as.numeric(value$fitted))",
    facts="list(padded = inherits(value$na.action, 'exclude'))",
    in_data=("subset", "weights"),
    of_columns=True,
    harmless=("model",),
)
def loess(call: Call) -> Repeat:
    rows = Rows.of(call, "formula", "weights")
    if len(rows.parts) != 2 or any(part.function for part in rows.parts):
        raise NotUnderstood("It is understood for one predictor.")
    complete = f"{rows.table}[{call.constant(list(rows.columns), 'columns')}].dropna()"
    labels = [call.constant(part.columns[0], "column") for part in rows.parts]
    y, x = (Code(f"{complete}[{label}].to_numpy(float, copy=True)") for label in labels)
    if min(1, call.peek("span", 0.75)) * len(call.attempt(x)) < _FEWEST_ROWS or call.peek("degree", 2) == 0:
        raise NotUnderstood("Its windows have too few rows, or its `degree` is 0.")
    weights = Code(f"{complete}[{name}].to_numpy(float, copy=True)") if (name := rows.name("weights")) else None
    call.choice("family", ("gaussian",), "gaussian")
    # From 500 rows on, scikit-misc would approximate the trace that the standard errors rest on.
    trace = "exact" if len(call.attempt(x)) >= 500 else None
    code = invoke("loess", x, y, weights=weights, span=call.value("span"), degree=call.value("degree"), trace_hat=trace)
    try:
        call.attempt(f"{code}.fit()")
    except ValueError:
        raise NotUnderstood("Some window has too few distinct values, where R warns and scikit-misc stops.") from None
    notes = {"x": x, "column": rows.parts[1].columns[0], "padded": any(call.facts["padded"])}
    return Repeat(code, {"fitted": f"value.predict({x}).values"}, notes=notes)


@adapter(
    "stats::predict.loess",
    python="fit.predict(x)",
    r="if (is.list(value)) list(fitted = as.numeric(value$fit), se = as.numeric(value$se.fit)) else "
    "list(fitted = as.numeric(value))",
)
def predict_loess(call: Call) -> Repeat:
    step = call.earlier("object", "stats::loess")
    own, column, se = step.notes["x"], step.notes["column"], call.flag("se") or None
    if not call.has("newdata"):
        if step.notes["padded"]:
            raise NotUnderstood("R keeps a place for each incomplete row of the fit.")
        new = Code(f"pd.Series({own})")
    elif call.argument("newdata").kind == "table":
        new = Code(f"{call.table('newdata', [column])}[{call.constant(column, 'column')}]")
    else:
        new = floats(call, "newdata")
    inside = f"{new}[{new}.between({own}.min(), {own}.max())]"
    if not len(call.attempt(inside)):
        raise NotUnderstood("No new value lies within the range of the fit.")
    found = invoke(f"{step.variable}.predict", Code(f"{inside}.to_numpy(float, copy=True)"), stderror=se)
    columns = {"fitted": Code(f"{found}.values.copy()")} | ({"se": Code(f"{found}.stderr.copy()")} if se else {})
    code = f"{invoke('pd.DataFrame', columns, Code(f'{inside}.index'))}.reindex({new}.index)"
    if se:
        return Repeat(code, {name: f'value["{name}"]' for name in columns})
    return Repeat(f'{code}["fitted"]', {"fitted": "value"}, is_vector=True)
