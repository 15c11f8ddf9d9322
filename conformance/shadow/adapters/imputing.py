"""mice's imputations, and what prepares them.

Later calls take the completed tables as R has them, like all data. So they are checked even if the imputation is not.
"""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NoStatistic, NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import prepared_for
from conformance.shadow.call import Call
from conformance.shadow.source import Code, invoke, literal
from conformance.shadow.steps import Step
from pyimpl import Imputation, InputError
from pyimpl.imputation.alphabet import alphabetical
from pyimpl.imputation.methods import METHODS, is_derived
from pyimpl.imputation.specification import ORDERS

_AS_TABLE = "list(data = as.data.frame(arguments$data))"
_NUMBERS = '.apply(lambda one: one.cat.codes.where(one.notna()) + 1 if one.dtype == "category" else one.astype(float))'
_PLAIN = re.compile(r"TRUE|[\W_]")
# mice no longer reads `imputationMethod`, and only warns of it.
_QUIET = ("imputationMethod", "printFlag", "print", "verbose", "MaxNWts", "nnet.MaxNWts", "nnet.trace")
_CHAINS = {
    "methods": "value.methods",
    "predictors": "value.predictors",
    "chain_mean": 'value.trace["mean"]',
    "chain_sd": 'value.trace["sd"]',
}
_SHAPES = ("all", "long", "broad", "repeated", "stacked")


@adapter(
    "mice::mice",
    python="rp.impute(data, m, seed)",
    r="imputing_mids(value)",
    right="imputing_with_ties(value, arguments)",
    facts="imputing_facts(value, arguments)",
    unpack=_AS_TABLE,
    harmless=_QUIET,
)
def mice(call: Call) -> Repeat:
    columns = _columns(call, "data")
    names, coded = list(columns), (item.about.get("contrasts", ()) for item in call.argument("data").columns.values())
    options: dict[str, Any] = {"method": _methods(call, columns)}
    if any(map(any, coded)) or not all(call.facts["usual_contrasts"]):
        raise NotUnderstood("Its factors have other contrasts than R's default ones, which change the draws.")
    if not all(call.facts["only_missing"]):
        raise call.refusal("where")
    if call.has("post") and any(call.argument("post", "array").series):
        raise call.refusal("post")
    call.ignore("where")
    options |= {
        "m": call.value("m"),
        "seed": _seed(call),
        "predictors": _predictors(call),
        "visit": _visit(call, names),
        "maxit": call.value("maxit"),
        "donors": call.value("donors"),
        "ignore": call.column("ignore") if call.has("ignore") else None,
    }
    data = _table(call, "data")
    code = invoke("rp.impute", data, **options)
    try:
        if any(column.dtype == object for column in columns.values()):
            raise InputError(
                "mice drops each column of text as constant, and imputes none. Python takes it as a factor."
            )
        call.attempt(code)
    except InputError as error:
        options["like"] = "mice"
        call.attempt(code := invoke("rp.impute", data, **options))
        warnings.warn(f"This call follows mice with like=. {error}", stacklevel=1)
    log = call.attempt(code).log
    for reason in ("constant", "collinear"):
        if not call.flag(f"remove.{reason}", True) and (log["method"] == reason).any():
            raise call.refusal(f"remove.{reason}")
    _check_path(call, call.attempt(code))
    defects = dict.fromkeys(("imputed", "chain_*"), "imputation.impute:tied_donors")
    return Repeat(code, _imputed(call) | _CHAINS, defects=defects, notes={"data": data, "options": options})


@adapter(
    "mice::mice.mids",
    python="rp.impute(data, m, seed, maxit=)",
    r="imputing_mids(value)",
    facts="c(imputing_facts(value, list()), list(maxit = value$iteration))",
    harmless=("maxit", *_QUIET),
)
def continued(call: Call) -> Repeat:
    """Further iterations are the last ones of a longer run."""
    step = call.earlier("obj", "mice::mice", "mice::mice.mids")
    data, options = step.notes["data"], step.notes["options"]
    if not step.agrees or options["visit"] == "monotone" or options["donors"]:
        raise NotUnderstood("It is understood after mice's own values, with the usual donors and no monotone order.")
    options = options | {"maxit": call.constant(call.facts["maxit"][0], "maxit")}
    _check_path(call, call.attempt(code := invoke("rp.impute", data, **options)))
    return Repeat(code, _imputed(call) | _CHAINS, notes={"data": data, "options": options})


@adapter(
    "mice::as.mids",
    python="rp.Imputation.from_datasets(long)",
    r="Filter(length, list(imputed = imputing_values(value), n_missing = unname(value$nmis)))",
    facts="list(columns = imputing_columns(value) - 1L, only_missing = all(value$where == is.na(value$data)))",
)
def as_mids(call: Call) -> Repeat:
    """As in mice, rows are matched by their order, and observed values are those of the incomplete data."""
    if not all(call.facts["only_missing"]):
        raise call.refusal("where")
    call.ignore("where")
    columns, table = _columns(call, "long"), _table(call, "long")
    number, label = (call.peek(name, name) for name in (".imp", ".id"))
    number, label = (
        list(columns)[int(one) - 1] if one in range(1, len(columns) + 1) else one for one in (number, label)
    )
    if label in columns:
        table = Code(f"{table}.drop(columns={call.constant(label, 'column')})")
    if number != ".imp":
        table = Code(f'{table}.rename(columns={{{call.constant(number, "column")}: ".imp"}})')
    return Repeat(invoke("rp.Imputation.from_datasets", table), _imputed(call))


@adapter(
    "mice::complete.mids",
    python="imputation.datasets[0]",
    r="imputing_complete(value, arguments)",
    facts="list(columns = imputing_completed(value, arguments$data, arguments$action)$columns - 1L)",
)
def complete(call: Call) -> Repeat:
    if (step := own_imputation(call, "data")) is None:
        raise NoStatistic
    imputation, m, include = step.variable, step.value.m, call.flag("include")
    action, first = call.peek("action", 1), call.choice("order", ("last", "first"), "last") == "first"
    shape = call.choice("action", _SHAPES, "stacked") if isinstance(action, str) else "stacked"
    shape = "all" if call.flag("mild") else shape
    if isinstance(action, str):
        tables = f"[{imputation}.data, *{imputation}.datasets]" if include else f"{imputation}.datasets"
    else:
        numbers = [int(one) for one in np.atleast_1d(action) if 0 <= int(one) <= m]
        numbers = [0, *numbers] if include and 0 not in numbers else numbers
        each = [f"{imputation}.datasets[{one - 1}]" if one else f"{imputation}.data" for one in numbers]
        tables, shape = (each[0], "one") if len(each) == 1 and shape != "all" else (f"[{', '.join(each)}]", shape)
    width = step.value.data.shape[1]
    by_column = f"np.arange({width * (m + include)}).reshape(-1, {width}).T.ravel()"
    code = {
        "stacked": f"pd.concat({tables}, ignore_index=True)",
        "long": invoke(f"{imputation}.long", include=include or None)
        + ('.set_index([".imp", ".id"]).reset_index()' if first else ""),
        "broad": f"pd.concat({tables}, axis=1)",
        "repeated": f"pd.concat({tables}, axis=1).iloc[:, {by_column}]",
    }.get(shape, tables)
    table = "pd.concat(value, ignore_index=True)" if shape == "all" else "value"
    compared = f"{table}.iloc[:, {literal(call.facts['columns'])}]"
    return Repeat(code, {"shape": f"list({table}.shape)", "values": compared + _NUMBERS})


@adapter("mice::quickpred", python="rp.quickpred(data)", r="list(predictors = unname(value))", unpack=_AS_TABLE)
def quickpred(call: Call) -> Repeat:
    names = list(call.argument("data", "table").columns)
    options = {
        "mincor": call.value("mincor"),
        "minpuc": call.value("minpuc"),
        "include": _partly_named(call, "include", names),
        "exclude": _partly_named(call, "exclude", names),
        "method": call.choice("method", {"pearson": None, "spearman": "spearman", "kendall": "kendall"}, "pearson"),
    }
    return Repeat(invoke("rp.quickpred", call.table("data", whole=True), **options), {"predictors": "value"})


@adapter(
    "mice::nelsonaalen",
    python="rp.nelsonaalen(surv)",
    r="list(hazard = value)",
    unevaluated=("timevar", "statusvar"),
    unpack="""
        time <- arguments$data[, as.character(arguments$timevar), drop = TRUE]
        list(surv = survival::Surv(time, arguments$data[, as.character(arguments$statusvar), drop = TRUE]))
    """,
    harmless=("data", "timevar", "statusvar"),
)
def nelsonaalen(call: Call) -> Repeat:
    array = call.argument("surv").array
    assert array is not None
    time, status = np.where(array.missing, np.nan, array.values).T
    if (np.isnan(status) & ~np.isnan(time)).any():
        raise NotUnderstood("Some rows have a time but no status, and R gives those the hazard of any equal time.")
    if np.isnan(time).any():
        code = f"{invoke('rp.nelsonaalen', call.surv('surv'), nan_policy='omit')}.reindex(range({len(time)}))"
        return Repeat(code, {"hazard": "value"})
    return Repeat(invoke("rp.nelsonaalen", call.surv("surv")), {"hazard": "value"})


@adapter(
    "mice::md.pattern",
    python="rp.missing_pattern(data)",
    r="""
        counts <- unname(value[-nrow(value), , drop = FALSE])
        list(patterns = counts[, -ncol(value), drop = FALSE], rows = as.numeric(rownames(value)[-nrow(value)]),
             columns_missing = counts[, ncol(value)], n_missing = unname(value[nrow(value), -ncol(value)]))
    """,
    unpack="list(x = as.data.frame(arguments$x))",
    harmless=("plot", "rotate.names"),
)
def md_pattern(call: Call) -> Repeat:
    quantities = {
        "patterns": "value.table",
        "rows": 'value.table.index.get_level_values("rows")',
        "columns_missing": 'value.table.index.get_level_values("missing")',
        "n_missing": "value.n_missing",
    }
    return Repeat(invoke("rp.missing_pattern", call.table("x", whole=True)), quantities)


def own_imputation(call: Call, name: str) -> Step | None:
    """Python's version of the imputation in an argument, if it has R's values."""
    try:
        step = call.earlier(name, "mice::mice", "mice::mice.mids", "mice::as.mids")
    except NotUnderstood:
        return None
    return step if step.agrees else None


def _check_path(call: Call, imputation: Imputation) -> None:
    """Two choices of R's that Python cannot be told, and that change the draws."""
    for (name, method), places in zip(imputation.methods.items(), call.facts["sorted"], strict=True):
        if method in ("logreg", "polyreg", "polr") and places != [-1]:
            keys = [alphabetical(str(label)) for label in imputation.data[name].cat.categories[places]]
            if keys != sorted(keys):
                raise NotUnderstood("R's locale sorts a factor's labels otherwise than an English one does.")
    log = imputation.log.query("iteration > 0 and dropped != '(a ridge was added)'")
    for own, theirs in zip(log.drop(columns="method").to_numpy(), call.facts["dropped"] or (), strict=False):
        place = " ".join(map(str, own[:3]))
        if _PLAIN.sub("", f"{place} {own[3]}") != _PLAIN.sub("", theirs):
            if theirs.startswith(f"{place} "):
                raise NotUnderstood(
                    "Some predictors depend wholly on each other, and rounding error decides which of them mice drops."
                )
            return


def _columns(call: Call, name: str) -> dict[str, pd.Series[Any]]:
    """mice tells text from factors."""
    items = call.argument(name, "table").columns
    if not all(
        item.kind == "array" and len(item.series) == call.argument(name).about["rows"][0] for item in items.values()
    ):
        raise call.refusal(name)
    return {key: item.series.astype(object) if "text" in item.about else item.series for key, item in items.items()}


def _table(call: Call, name: str) -> Code:
    table = call.prepared_table(_columns(call, name), call.name_for(name), whole=True)
    return call.sourced(table, call.argument(name))


def _imputed(call: Call) -> dict[str, str]:
    chosen = f".iloc[:, {literal(call.facts['columns'])}]"
    return {
        "imputed": f"value.long(){chosen}{_NUMBERS}.to_numpy()[np.tile(value.data{chosen}.isna(), (value.m, 1))]",
        "n_missing": "value.data.isna().sum()",
    }


def _methods(call: Call, columns: dict[str, pd.Series[Any]]) -> object:
    """Those of the incomplete columns."""
    call.ignore("defaultMethod")
    if (given := call.peek("method", call.facts["methods"])) is None:
        return None
    array = call.argument("method").array if call.has("method") else None
    if isinstance(given, list) and array and array.names and array.names[0] and list(array.names[0]) != list(columns):
        raise NotUnderstood("Its `method` names the columns in another order than the data have.")
    each = zip(columns, given if isinstance(given, list) else [given] * len(columns), strict=True)
    methods = {name: method for name, method in each if columns[name].hasnans}
    if not all(method in ("", *METHODS) or is_derived(method) for method in methods.values()):
        raise NotUnderstood("Python lacks its `method`. Later calls are checked on the values that R imputed.")
    codes = {name: call.constant(own, "formula") if is_derived(own) else own for name, own in methods.items()}
    if len(set(methods.values())) == 1 and not is_derived(only := next(iter(methods.values()))):
        return only
    return {call.constant(name, "column"): code for name, code in codes.items()}


def _seed(call: Call) -> Code:
    if pd.isna(seed := call.peek("seed")):
        return call.seed()
    kind, normal, sample = call.facts["generator"]
    if (kind, normal) != ("Mersenne-Twister", "Inversion"):
        raise NotUnderstood("It draws from another generator than R's default.")
    code = call.value("seed") if seed == int(seed) else call.constant(int(seed), "seed")
    assert code is not None
    return invoke("rp.Seed", code, sample_kind="rounding") if sample == "Rounding" else code


def _predictors(call: Call) -> Code | None:
    if not call.has("predictorMatrix"):
        return None
    argument = call.argument("predictorMatrix", "array")
    try:
        if (step := call.earlier(argument, "mice::quickpred")).agrees:
            return step.variable
    except NotUnderstood:
        pass
    assert argument.array is not None
    rows, columns = (names and list(names) for names in argument.array.names or (None, None))
    if rows != columns or (rows and rows != list(call.argument("data").columns)):
        raise NotUnderstood("Its `predictorMatrix` does not have the data's columns, in their order.")
    matrix = 1 * (argument.array.values != 0)
    found = pd.DataFrame(matrix, rows, columns) if rows else matrix
    return prepared_for(call, "predictorMatrix", found)


def _visit(call: Call, names: list[str]) -> object:
    given = call.peek("visitSequence")
    if given is None or (isinstance(given, str) and given not in names):
        return given and call.choice("visitSequence", ORDERS, "roman")
    listed = given if isinstance(given, list) else [given]
    return call.constant([one if isinstance(one, str) else names[int(one) - 1] for one in listed], "visit")


def _partly_named(call: Call, name: str, columns: list[str]) -> Code | None:
    """As R's pmatch: whole names first, and then the beginnings that fit only one of the other columns."""
    given = call.peek(name, [])
    listed = [one for one in (given if isinstance(given, list) else [given]) if one and isinstance(one, str)]
    found = [column for column in columns if column in listed]
    for start in (one for one in listed if one not in columns):
        fitting = [column for column in columns if column.startswith(start) and column not in found]
        found += fitting if len(fitting) == 1 else []
    return call.constant(found, name) if found else None
