"""glmnet: its paths, their cross-validation, and the coefficients and predictions at any lambda."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import prepared_for
from conformance.shadow.adapters.options import unless_default
from conformance.shadow.call import Call
from conformance.shadow.source import VALUE, Code, invoke
from conformance.shadow.steps import Step
from pyimpl import InputError
from pyimpl.core.extras import how_to_install
from pyimpl.lasso.frames import as_table

_KINDS = {"lognet": "logistic", "coxnet": "cox", "elnet": "linear"}
# Python takes the first seven. The next five must be as they are here, and the others change no number of these fits.
_SETTINGS = {"thresh": 1e-7, "maxit": 1e5, "dfmax": None, "pmax": None, "fdev": 1e-5, "devmax": 0.999, "mnlam": 5}
_FIXED = {"eps": 1e-6, "big": 9.9e35, "pmin": 1e-9, "exmx": 250, "mxit": 100}
_HARMLESS = ("trace.it", "parallel", "standardize.response", "type.multinomial")
_EARLY, _BETWEEN = "lasso.elastic_net:glmnet_stops_early", "lasso.elastic_net:beyond_the_path"
NEGLIGIBLE = 0.01
_TYPES = ("link", "response", "coefficients", "nonzero", "class")


@dataclass(frozen=True)
class Path:
    """A fit of glmnet's. `names` are those of its matrix's columns, if Python's has them, and `chosen` R's lambdas."""

    kind: str
    names: list[str] | None
    has_offset: bool
    has_strata: bool
    chosen: list[float]

    def slopes(self, coef: str) -> str:
        return coef if self.kind == "cox" else f"{coef}.iloc[1:]"


@dataclass(frozen=True)
class Chosen:
    """An earlier fit, with the lambdas `s` that a call asks of it. None stands for the whole path."""

    step: Step
    path: Path
    s: Code | None
    several: bool
    on_path: bool

    @classmethod
    def of(cls, call: Call, name: str) -> Chosen:
        step = call.earlier(name, "glmnet::glmnet", "glmnet::cv.glmnet")
        s, lambdas = _lambda_of(call, name, step), step.value.lambdas
        amounts = np.atleast_1d(call.peek("s") if s and not s.startswith('"') else [])
        on_path = all(np.isclose(one, lambdas, rtol=1e-11, atol=0).any() for one in amounts)
        return cls(step, step.notes["path"], s, len(amounts if s else lambdas) > 1, on_path)

    @property
    def fit(self) -> str:
        """At the one lambda; or if there are several, at that of the loop in `each`."""
        one = "lambda_" if self.several else self.s
        return f"{self.step.variable}.at({one})" if one else self.step.variable

    def each(self, code: str) -> str:
        return f"[{code} for lambda_ in {self.s or f'{self.step.variable}.lambdas'}]"

    def defects(self, *quantities: str) -> dict[str, str]:
        return dict.fromkeys(quantities, _EARLY if self.on_path else _BETWEEN)


@adapter(
    "glmnet::glmnet",
    python='rp.elastic_net(x, y, n_folds=0, like="glmnet")',
    r="nets_glmnet(value)",
    facts="nets_facts(value, arguments)",
    # It takes any further argument, and uses none.
    harmless=(*_HARMLESS, "nfolds", "nfold", "foldid", "type.measure", "keep", "grouped", "gamma"),
)
def glmnet(call: Call) -> Repeat:
    path, code, right = _fit(call, n_folds=0)
    defects = {"coef": _EARLY}
    return Repeat(code, _of_path(path), right, defects, negligible=NEGLIGIBLE, notes={"path": path})


@adapter(
    "glmnet::cv.glmnet",
    python='rp.elastic_net(x, y, seed=seed, like="glmnet")',
    r="nets_cv(value)",
    facts="nets_facts(value, arguments)",
    parts="list(path = value$glmnet.fit)",
    harmless=(*_HARMLESS, "keep", "gamma"),
)
def cv_glmnet(call: Call) -> Repeat:
    (measure,), n = call.facts["measure"], len(matrix_values(call, "x"))
    options: dict[str, Any] = {"measure": None if measure == "deviance" else measure}
    call.ignore("type.measure", "nfolds")
    if call.has("foldid"):
        options["folds"], n_folds = call.column("foldid"), max(call.peek("foldid"))
    else:
        n_folds = call.peek("nfolds", 10)
        options = {"n_folds": None if n_folds == 10 else call.value("nfolds"), "seed": call.seed()} | options
    is_cox = call.facts["kind"] == ["coxnet"]
    # Where the folds are small, glmnet decides for itself whether to take the spread between them or between rows.
    if not call.flag("grouped", True) and measure not in ("auc", "C") and n >= (10 if is_cox else 3) * n_folds:
        raise call.refusal("grouped")
    if not call.has("lambda"):
        call.choice("alignment", ("lambda",), "lambda")
    call.ignore("alignment")
    path, code, right = _fit(call, **options)
    quantities = _of_path(path) | {"cv_mean": 'value.path["cv_mean"]', "cv_se": 'value.path["cv_se"]'}
    for rule in ("min", "1se"):
        quantities[f"lambda_{rule}"] = f"value.lambda_{rule}"
        quantities[f"coef_at_lambda_{rule}"] = path.slopes(f'value.at("{rule}").coef')
    quantities |= {"held_out": "value.held_out()", "folds": "value.folds"}
    defects = dict.fromkeys(("lambda_*", "coef_at_*"), _EARLY)
    return Repeat(code, quantities, right, defects, negligible=NEGLIGIBLE, notes={"path": path})


@adapter(
    "glmnet::coef.glmnet",
    "glmnet::coef.cv.glmnet",
    python="fit.at(lambda_).coef",
    r='nets_predicted(value, arguments, "coefficients")',
)
def coef(call: Call) -> Repeat:
    return _at_lambdas(call, "coefficients")


@adapter(
    *(f"glmnet::predict.{name}" for name in ("glmnet", "cv.glmnet", *_KINDS)),
    python="fit.at(lambda_).predict(x)",
    r="nets_predicted(value, arguments)",
)
def predict(call: Call) -> Repeat:
    return _at_lambdas(call, call.choice("type", _TYPES, "link"))


def _lambda_of(call: Call, name: str, step: Step) -> Code | None:
    """The argument `s` for the fit `name`: a rule of the cross-validation, one number, a list, or None for the path."""
    is_cv = "cv.glmnet" in call.argument(name).classes
    if isinstance(call.peek("s", "" if is_cv else None), str):
        return Code(call.choice("s", {"lambda.1se": '"1se"', "lambda.min": '"min"'}, "lambda.1se"))
    found = _lambdas(call, "s")
    own = f"{step.variable}.lambda_"
    return Code(f'"{found.removeprefix(own)}"') if found and found.startswith(own) else found


def new_rows(call: Call, path: Path) -> Code:
    """glmnet takes the columns of `newx` in order, whatever their names. A row's stratum changes no prediction."""
    given = _matrix(call, "newx")
    extras = {"offset": call.column("newoffset")} if path.has_offset else {}
    if extras and len(call.argument("newoffset").series) not in (1, len(given)):
        raise call.refusal("newoffset")
    call.ignore("newoffset")
    values = np.asarray(given)
    if path.names is not None or extras or path.has_strata:
        given = pd.DataFrame(values, columns=path.names or [f"V{k + 1}" for k in range(values.shape[1])])
    code = prepared_for(call, "newx", given if path.names or extras or path.has_strata else values)
    if extras and len(call.argument("newoffset").series) == 1:
        extras = {"offset": Code(f"{extras['offset']}[0]")}
    return (
        invoke(f"{code}.assign", **extras, strata=1 if path.has_strata else None) if extras or path.has_strata else code
    )


def _fit(call: Call, **options: Any) -> tuple[Path, Code, Code]:
    """The call as glmnet makes it, and as it is at the optimum."""
    if (kind := _KINDS.get(call.facts["kind"][0])) is None:
        if call.flag("relax"):
            raise call.refusal("relax")
        raise NotUnderstood('Of its `family`, only the names "gaussian", "binomial" and "cox" are understood.')
    if find_spec("glmnet") is None:
        raise NotUnderstood(f"To stop where glmnet does, Python needs the extra `glmnet`. {how_to_install('glmnet')}")
    call.ignore("family", "cox.ties", *(["intercept"] if kind == "cox" else []))
    if kind != "cox":
        call.only(intercept=True)
    call.only(relax=False, **{"lower.limits": -np.inf, "upper.limits": np.inf})
    x, strata = _matrix(call, "x"), call.facts["strata"]
    _check_solver(call, kind, x.shape[1])
    code = prepared_for(call, "x", x)
    outcome, of_outcome = _outcome(call, kind)
    alpha = call.peek("alpha", 1)
    options = {"alpha": None if alpha >= 1 else call.value("alpha") if alpha > 0 else 0} | options | of_outcome
    options |= {name: call.column(name) for name in ("weights", "offset") if call.has(name)}
    options["strata"] = call.prepared(pd.Series(strata), "strata") if strata else None
    options |= _sequence(call) | {"penalty_factor": _factors(call, x.shape[1])}
    options["standardize"] = None if call.flag("standardize", True) else False
    control = _control(call)
    sparse = any(name.endswith(("CMatrix", "TMatrix", "RMatrix")) for name in call.argument("x").classes)
    given = Code(f"{code}.astype(pd.SparseDtype(float, 0))") if sparse and isinstance(x, pd.DataFrame) else code
    given = invoke("sparse.csc_array", code) if sparse and not isinstance(x, pd.DataFrame) else given
    like = invoke("rp.elastic_net", given, outcome, **options, like="glmnet", control=control or None)
    if control.keys() - {"thresh", "maxit"} and not call.has("lambda"):
        # These settings say where the path is to end.
        lambdas = call.prepared(call.attempt(like).lambdas, "lambdas")
        options |= {"lambdas": lambdas, "n_lambdas": None, "lambda_min_ratio": None}
    right = invoke("rp.elastic_net", code, outcome, **options, ties="breslow" if kind == "cox" else None)
    names = list(x.columns) if isinstance(x, pd.DataFrame) else None
    return Path(kind, names, call.has("offset"), bool(strata), call.facts["chosen"] or []), like, right


def _of_path(path: Path) -> dict[str, str]:
    return {
        "lambda": "value.lambdas",
        "coef": path.slopes("value.coef_at()"),
        "intercept": "value.coef_at().iloc[0]",
        "deviance_left": '1 - value.path["explained"]',
    }


def _at_lambdas(call: Call, wanted: str) -> Repeat:
    chosen = Chosen.of(call, "object")
    path, several = chosen.path, chosen.several
    if call.flag("exact"):
        if not chosen.on_path:
            raise NotUnderstood("With `exact`, R fits the path anew. Give that lambda to the fit itself to check it.")
        call.ignore("x", "y", "weights", "offset", "penalty.factor")
    if wanted in ("coefficients", "nonzero"):
        call.ignore("newx", "newoffset")
        code = f"{chosen.step.variable}.coef_at({chosen.s or ''})" if several else f"{chosen.fit}.coef"
        slopes = path.slopes(VALUE)
        quantities = {"coef": slopes, "intercept": "value.iloc[0]", "count_selected": f"(abs({slopes}) > 1e-12).sum()"}
        quantities["columns_kept"] = f"1 * ({slopes} != 0)"
        suspects = ("coef", "count_selected") if several else ("coef", "count_selected", "columns_kept")
    else:
        # Called by its own name, the method for all families gives the linear predictor whatever is asked.
        wanted = "link" if call.function == "glmnet::predict.glmnet" else wanted
        code = _prediction(chosen.fit, new_rows(call, path), path.kind, wanted)
        if several:
            code = f"np.column_stack({chosen.each(code)})"
        quantities, suspects = {"predicted": VALUE, "predicted_class": f"1 * {VALUE}"}, ("predicted", "predicted_class")
    is_vector = wanted in ("link", "response") and not several
    return Repeat(code, quantities, defects=chosen.defects(*suspects), negligible=NEGLIGIBLE, is_vector=is_vector)


def _prediction(fit: str, rows: Code, kind: str, wanted: str) -> str:
    if kind == "linear" or (kind == "logistic" and wanted == "response"):
        return f"{fit}.predict({rows})"
    if kind == "logistic":
        return f"{fit}.linear_predictor({rows})" + (" > 0" if wanted == "class" else "")
    eta = f"{fit}.linear_predictor({rows}, centered=False)"
    return f"np.exp({eta})" if wanted == "response" else eta


def matrix_values(call: Call, name: str) -> Any:
    """As glmnet reads a matrix: text as the numbers that it spells, and a data frame's factors as their codes."""
    argument = call.argument(name, "array", "table")
    if argument.array is None:
        columns = (item.series for item in argument.columns.values())
        return np.column_stack([own.cat.codes + 1.0 if own.dtype == "category" else own * 1.0 for own in columns])
    values = np.where(argument.array.missing, np.nan, argument.array.values).astype(float)
    return values if values.ndim == 2 else values[None]


def _matrix(call: Call, name: str) -> Any:
    """A DataFrame, if a model can have its columns' names."""
    argument, values = call.argument(name), matrix_values(call, name)
    names = argument.columns if argument.array is None else argument.array.names[-1]
    table = pd.DataFrame(values, columns=[label.replace("`", "") for label in names]) if names else None
    try:
        return values if table is None or {"offset", "strata"} & set(table) else as_table(table)
    except InputError:
        return values


def follow_up(call: Call, name: str) -> Code:
    """A Surv, or a matrix with the columns time and status."""
    if call.argument(name).kind == "surv":
        return call.surv(name)
    table = call.matrix(name)
    # Surv reads the codes 1 and 2 as well.
    event = f'{table}["status"]' + (" == 2" if call.attempt(table)["status"].max() == 2 else "")
    return invoke("rp.Surv", Code(f'{table}["time"]'), Code(event))


def _outcome(call: Call, kind: str) -> tuple[Code, dict[str, Any]]:
    if kind == "cox":
        return follow_up(call, "y"), {}
    code, values = call.column("y"), call.argument("y").series
    if kind == "linear":
        return code, {"family": "linear" if values.nunique() < 5 else None}
    levels = list(values.cat.categories) if values.dtype == "category" else sorted(values.unique().tolist())
    if values.dtype == object:
        levels = call.facts["classes"]
    return code, {"positive": None if levels == [0, 1] else call.constant(levels[-1], "positive")}


def _lambdas(call: Call, name: str) -> Code | None:
    """The choice of an earlier cross-validation stays that, and is not written as a number."""
    if not call.has(name) or isinstance(amount := call.peek(name), list):
        return call.value(name)
    step = call.latest(lambda step: amount in getattr(step.notes.get("path"), "chosen", ()))
    if step is None:
        return call.value(name)
    is_1se = amount == step.notes["path"].chosen[1] and (
        "1se" in call.argument(name).code or amount != step.notes["path"].chosen[0]
    )
    return Code(f"{step.variable}.lambda_{'1se' if is_1se else 'min'}")


def _sequence(call: Call) -> dict[str, Any]:
    if call.has("lambda"):
        call.ignore("nlambda", "lambda.min.ratio")
        return {"lambdas": _lambdas(call, "lambda")}
    size = unless_default(call, "nlambda", 100)
    return {"n_lambdas": size, "lambda_min_ratio": call.value("lambda.min.ratio")}


def _factors(call: Call, size: int) -> Code | None:
    if not call.has("exclude") or call.peek("exclude") == []:
        return call.value("penalty.factor")
    factors = np.array(call.peek("penalty.factor", [1.0] * size), dtype=float)
    factors[np.array(call.peek("exclude"), dtype=int) - 1] = np.inf
    return call.prepared(factors, "penalty_factor")


def _control(call: Call) -> dict[str, Code]:
    """What `nets_facts` found in the arguments and in glmnet.control()."""
    call.ignore("control", *_SETTINGS)
    found = {name: values[0] for name, values in call.facts["control"].items()}
    if any(found[name] != usual for name, usual in _FIXED.items()):
        raise NotUnderstood("Some settings of glmnet.control() are not understood.")
    return {
        name: call.constant(found[name], name) for name, usual in _SETTINGS.items() if found.get(name, usual) != usual
    }


def _check_solver(call: Call, kind: str, size: int) -> None:
    """Another of glmnet's algorithms would stop elsewhere."""
    if kind == "cox" and call.facts["ties"] != ["breslow"]:
        raise NotUnderstood(
            "Python stops where glmnet's Cox solver does only for Breslow's `cox.ties`, and from glmnet 5.0 on."
        )
    usual = {
        "linear": ("type.gaussian", "covariance" if size < 500 else "naive"),
        "logistic": ("type.logistic", "Newton"),
    }
    if kind in usual:
        name, value = usual[kind]
        call.choice(name, (value,), value)
    call.ignore("type.gaussian", "type.logistic")
