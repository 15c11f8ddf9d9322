"""riskRegression's Score and IPA."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from conformance.cases.tolerances import JACKKNIFE
from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.absolute_risk import COMPETING, Predicting
from conformance.shadow.adapters.endpoints import FEW_CASES, History, has_few_cases, joined, loop_variable
from conformance.shadow.adapters.fitting import earlier_fit
from conformance.shadow.call import Call
from conformance.shadow.recording import Argument
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke, literal
from conformance.tolerance import Tolerance
from pyimpl.formula.expressions import quote

_COLUMNS = {"": "estimate", "_se": "se", "_lower": "lower", "_upper": "upper"}
# The square of the number of rows no longer fits an integer.
_MOST_ROWS = 46_340
_OF_SCORE = re.compile(r"(?i)ipa|rr|r2.*|.*rsquared|ibs|crps|risks?")


@dataclass(frozen=True)
class Scored:
    """The outcome that risks are scored against, at some `times`; or a binary one, which is `event`.

    A binary outcome is also follow-up that ends at 1 with the event, and lasts longer without.
    """

    call: Call
    surv: Code
    times: list[float] | None
    event: Code | None = None
    covariates: Code | None = None

    @classmethod
    def of(cls, rows: Rows, times: list[float] | None, cause: Any, *, by_cox: bool = False) -> Self:
        """Without `times`, `cause` is the value that is the event. Censoring may be modelled `by_cox`."""
        call = rows.call
        if times is None:
            event = rows.column(name := rows.outcome.strip("`"))
            if not (cause == 1 and set(rows.columns[name]) <= {0, 1}):
                event = Code(f"({event} == {call.constant(cause, 'event')})")
            return cls(call, Code(f"rp.Surv(2 - {event}, {event})"), None, event)
        history, covariates = History.of(rows), None
        if by_cox and history.covariates:
            if re.search(r"[(:*^-]", re.sub(r"`[^`]*`", "", rows.terms)):
                raise NotUnderstood("Its model of censoring has other terms than plain columns.")
            covariates = Code(f"{rows.table}[{call.constant(history.covariates, 'covariates')}]")
            if not all(pd.api.types.is_numeric_dtype(rows.columns[name]) for name in history.covariates):
                covariates = invoke("pd.get_dummies", covariates, drop_first=True)
        return cls(call, history.surv(cause), times, covariates=covariates)

    def risks(self, model: Predicting | Argument, times: Sequence[float] | None) -> Code:
        """A table with a column for each of these of its times, or for a binary outcome a Series."""
        call = self.call
        if isinstance(model, Predicting):
            return model.risks(call, times)
        assert model.array is not None
        if model.array.levels is not None:
            raise NotUnderstood("One of its models is a factor.")
        if times is None or self.times is None:
            return call.column(model)
        wanted = call.constant(list(times), "times")
        if model.array.values.size == len(model.array.values):
            return Code(f"pd.DataFrame(dict.fromkeys({wanted}, {call.column(model)}))")
        table = f"pd.DataFrame(np.asarray({call.matrix(model)}), columns={call.constant(self.times, 'times')})"
        return Code(table if times == self.times else f"{table}[{wanted}]")

    def brier(self, risks: Code, reference: Code | None = None, **options: object) -> Code:
        horizons = 1 if self.times is None else self.call.constant(self.times, "times")
        given = {"reference": reference, "covariates": self.covariates}
        return invoke("rp.brier_curve", self.surv, risks, horizons, **given, **options)

    def areas(self, risks: Code, level: Code | None, *, like: bool) -> Code:
        """A ROC curve, or a list with one for each horizon."""
        if self.event is not None:
            return invoke("rp.roc", self.event, risks, level=level, like="pROC")
        horizon, risk = (loop_variable(name, self.surv, level or "0") for name in ("horizon", "risk"))
        curve = invoke("rp.time_roc", self.surv, risk, horizon, level=level, like="riskRegression" if like else None)
        return Code(f"[{curve} for {horizon}, {risk} in {risks}.items()]")


def models_in(call: Call, rows: str, cause: Any) -> list[Predicting | Argument]:
    """The fits and the given risks of the argument `object`."""
    given = call.argument("object")
    items = [item for _, item in given.items] if given.kind == "list" else [given]
    return [item if item.kind == "array" else Predicting.of(call, item, rows, cause) for item in items]


@adapter(
    "riskRegression::Score.list",
    python='rp.time_roc(surv, risk, horizon, like="riskRegression"), rp.brier_curve(surv, risks)',
    r="scoring_quantities(value)",
    right="scoring_right(value, arguments)",
    facts="scoring_facts(value, arguments)",
    harmless=("verbose", "progress.bar", "keep", "censoring.save.memory", "parallel", "ncpus", "errorhandling"),
    of_columns=True,
    whole_data=True,
)
def score(call: Call) -> Repeat:
    scored, facts = _read_score(call), call.facts
    models = models_in(call, "data", facts["cause"][0])
    names = [call.constant(name, "model") for name in facts["names"]]
    level = None if facts["level"] in (None, [0.95]) else call.constant(facts["level"][0], "level")
    auc = [scored.risks(model, facts["auc_times"]) for model in models] if "auc" in facts["tables"] else []
    brier = [scored.risks(model, scored.times) for model in models] if "brier" in facts["tables"] else []
    if not auc and not brier:
        raise NotUnderstood("It has no score at any of its `times`.")
    if auc and scored.covariates:
        raise NotUnderstood('Python has no AUC under its Cox model of censoring. Use `cens.model = "km"`.')
    if auc and scored.times and facts["level"] and call.argument("data").about["rows"][0] > _MOST_ROWS:
        raise NotUnderstood("From about 47,000 rows, Score's standard error of an AUC is wrong.")

    def code(like: bool) -> Code:
        own = "Score" if like and scored.covariates else None
        parts = {
            "auc": [scored.areas(risks, level, like=like) for risks in auc],
            "brier": [scored.brier(risks, level=level, like=own) for risks in brier],
        }
        return literal({key: dict(zip(names, part, strict=True)) for key, part in parts.items() if part})

    quantities: dict[str, str] = {}
    defects: dict[str, str] = {}
    if auc:
        results = [f'value["auc"][{name}]' for name in names]
        quantities |= _binary_areas(scored, results, auc, level) if scored.event else _areas(call, results)
        if scored.times and has_few_cases([one for each in call.attempt(code(True))["auc"].values() for one in each]):
            defects = dict.fromkeys(("auc*_lower", "auc*_upper", "auc_difference_p"), FEW_CASES)
    if brier:
        quantities |= _briers(scored, [f'value["brier"][{name}]' for name in names], brier, level)
    if facts["pseudo_times"]:
        pseudo = invoke("rp.pseudo_values", scored.surv, call.constant(facts["pseudo_times"], "times"))
        quantities["pseudo_values"] = f"np.sort({pseudo}, axis=0)"
    if scored.covariates:
        defects = {f"*{ending}": "survival.over_time:cox_censoring" for ending in (*list(_COLUMNS)[1:], "_p")}
    right = code(False) if defects else None
    if any(facts["second_cause"]):
        defects = {f"*{end}": "time_dependent.time_roc_hard:second_cause" for end in (*list(_COLUMNS)[1:], "_p")}
    if facts["of_risks"]:
        defects, right = {"*": f"{COMPETING}:{facts['of_risks'][0]}"}, None
    if any(facts["reversed"]):
        defects = {"*": "evaluation.binary_measures:logical_outcome_in_score"}
    return Repeat(code(True), quantities, right, defects, tolerances={"pseudo_values": JACKKNIFE})


def _read_score(call: Call) -> Scored:
    """Its facts tell what R made of the arguments that choose the measures."""
    call.ignore("metrics", "cause", "times", "use.event.times", "null.model", "se.fit", "conf.int", "contrasts")
    if str(call.peek("split.method", "none")).lower() not in ("none", "noplan"):
        raise NotUnderstood("Python does not repeat the resampling of its `split.method`.")
    call.ignore("B", "M", "seed")
    for name, known in {"summary": _OF_SCORE, "plots": re.compile(r"(?i)roc|cal.*")}.items():
        if call.has(name) and not all(map(known.fullmatch, call.argument(name, "array").series)):
            raise call.refusal(name)
    times, model = call.facts["times"], call.peek("cens.model", "cox")
    if times and call.facts["level"]:
        call.only(conservative=False)
    call.ignore("conservative")
    call.choice("cens.method", ("ipcw", "pseudo"), "ipcw")
    rows, marginal = Rows.of(call), re.match(r"(?i)km|kaplan|marg", model)
    if not (marginal or model == "cox" or rows.terms == "1"):
        raise call.refusal("cens.model")
    cause = True if any(call.facts["reversed"]) else call.facts["cause" if times else "event"][0]
    return Scored.of(rows, times, cause, by_cox=not marginal)


def _pairs(call: Call, name: str) -> list[tuple[int, int]]:
    """The position of each reference and its model, where the null model has -1."""
    numbers = [int(number) - 1 for number in call.facts[name] or ()]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _by_column(name: str, tables: Sequence[str], *, tested: bool = False) -> dict[str, str]:
    table = f"pd.concat([{', '.join(tables)}])"
    quantities = {f"{name}{ending}": f'{table}["{column}"]' for ending, column in _COLUMNS.items()}
    return quantities | ({f"{name}_p": f'2 * stats.norm.sf(abs({table}.eval("estimate / se")))'} if tested else {})


def _areas(call: Call, results: Sequence[str]) -> dict[str, str]:
    differences = [
        f"*(rp.compare_time_roc(*pair).table for pair in zip({results[model]}, {results[reference]}))"
        for reference, model in _pairs(call, "auc_pairs")
    ]
    curves = {
        name: joined([f"*(one.curve(one.horizons[0]).{name}[:-1] for one in {result})" for result in results])
        for name in ("sensitivity", "specificity")
    }
    tests = _by_column("auc_difference", differences) | {
        "auc_difference_p": f"pd.concat([{', '.join(differences)}]).p_value"
    }
    return _by_column("auc", [f"*(one.table for one in {result})" for result in results]) | tests | curves


def _binary_areas(scored: Scored, results: Sequence[str], risks: Sequence[Code], level: Code | None) -> dict[str, str]:
    differences = [
        invoke("rp.compare_roc", scored.event, risks[model], risks[reference], level=level, like="pROC") + ".table[2:]"
        for reference, model in _pairs(scored.call, "auc_pairs")
    ]
    fields = {ending: "value" if column == "estimate" else column for ending, column in _COLUMNS.items()}
    quantities = {f"auc{end}": joined([f"{one}.auc.{field}" for one in results]) for end, field in fields.items()}
    curves = {
        name: joined([f"{one}.to_frame().{name}[:-1]" for one in results]) for name in ("sensitivity", "specificity")
    }
    return quantities | curves | _by_column("auc_difference", differences, tested=True)


def _briers(scored: Scored, results: Sequence[str], risks: Sequence[Code], level: Code | None) -> dict[str, str]:
    call, options = scored.call, {"level": level, "like": "Score" if scored.covariates else None}
    null, differences = [results[0]] if any(call.facts["null"]) else [], []
    for reference, model in _pairs(call, "brier_pairs"):
        if model < 0:
            raise call.refusal("contrasts")
        result = results[model] if reference < 0 else scored.brier(risks[model], risks[reference], **options)
        differences.append(f'{result}["difference"]')
    scores = [*((one, "reference") for one in null), *((one, "brier") for one in results)]
    scaled = [f'{one}["scaled_brier"].dropna()' for one in results]
    return (
        _by_column("brier", [f'{one}["{row}"]' for one, row in scores])
        | _by_column("brier_difference", differences, tested=True)
        | _by_column("ipa", scaled)
        | {"integrated": joined([f'{one}.integrated.estimate["{row}"]' for one, row in scores])}
    )


@adapter(
    "riskRegression::summary.Score",
    python="result.to_frame()",
    r="scoring_summary(value, arguments$object)",
    right="scoring_summary_right(arguments)",
    facts="scoring_summary(value, arguments$object, places = TRUE)",
    harmless=("times", "what", "models", "pvalue.digits"),
)
def summary(call: Call) -> Repeat:
    step = call.earlier("object", "riskRegression::Score.list")
    quantities = {
        f"{name}{ending}": f"100 * np.asarray({step.repeat.quantities[name + ending]})[{list(map(int, places))}]"
        for name, places in call.facts.items()
        for ending in ("", "_lower", "_upper")
    }
    printed = Tolerance("printed", 1e-8, 0.5 * 10.0 ** -call.peek("digits", 1), "R gives text, with rounded numbers.")
    return Repeat(step.variable, quantities, defects=step.repeat.defects, tolerances={"*": printed})


@adapter(
    *(f"riskRegression::IPA.{kind}" for kind in ("glm", "coxph", "CauseSpecificCox")),
    python='rp.brier_curve(surv, risks)["scaled_brier"]',
    r="scoring_dropped(value)",
    right="scoring_dropped_right(arguments)",
    facts="list(terms = levels(value$Variable)[-(1:2)], times = sort(unique(value$times)))",
    harmless=("verbose",),
)
def dropping_terms(call: Call) -> Repeat:
    step, fitting = earlier_fit(call, "object", "glm", "coxph", "CSC")
    formula, rows = fitting.rows.formula(fitting.text), fitting.rows
    terms = [
        ":".join(quote(part) if part in rows.columns else part for part in term.split(":"))
        for term in call.facts["terms"] or ()
    ]
    written = all(part in fitting.text for term in terms for part in term.split(":"))
    if not written or formula not in step.repeat.code or step.notes.get("own_formulas"):
        raise NotUnderstood("Its fit is not understood without each of its terms.")
    if call.has("formula") and Rows.of(call).outcome != rows.outcome:
        raise call.refusal("formula")
    call.ignore("times")
    table = fitting.new_rows(call) if call.has("newdata") else rows.whole
    cause = call.peek("cause", step.notes["first_cause"] if fitting.kind == "CSC" else 1)
    used = replace(rows, call=call, table=table, columns=dict(call.attempt(table).items()))
    if fitting.kind == "coxph" and "==" in rows.outcome:
        scored = Scored(call, invoke(f"{step.variable}.outcome_in", table), call.facts["times"])
    else:
        scored = Scored.of(used, call.facts["times"], cause)
    model = Predicting.of_fit(call, step, table, cause)
    fits = {"full": model.fit} | {
        call.constant(term, "term"): Code(
            step.repeat.code.replace(formula, call.constant(f"{fitting.text} - {term}", "formula"), 1)
        )
        for term in terms
    }
    curves = {key: scored.brier(replace(model, fit=fit).risks(call, scored.times)) for key, fit in fits.items()}
    each = 'np.hstack([{}, *(one["{}"].estimate for one in value.values())])'
    null = 'value["full"]["reference"].estimate'
    ipa = each.format(f"1 - {null} / {null}", "scaled_brier")
    drop = f'np.tile(value["full"]["scaled_brier"].estimate, len(value) + 1) - {ipa}'
    quantities = {"brier": each.format(null, "brier"), "ipa": ipa, "drop": drop}
    return Repeat(literal(curves), quantities, defects={"*": f"{COMPETING}:only_factors"})
