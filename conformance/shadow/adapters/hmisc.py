"""Hmisc's rank correlations, and its measures of improvement."""

from typing import Any

import pandas as pd

from conformance.shadow.adapter import NotUnderstood, Repeat, adapter
from conformance.shadow.adapters.columns import as_floats
from conformance.shadow.call import Call
from conformance.shadow.rows import Rows
from conformance.shadow.source import Code, invoke, literal

_PAIRS = "2 * ({0}.concordant + {0}.discordant + {0}.tied)"


@adapter(
    "Hmisc::rcorr.cens",
    python="rp.concordance(surv, -x)",
    r="list(c_index = value[[1]], dxy = value[[2]], sd = value[[3]], n = value[4:5], pairs = value[7:8])",
)
def rcorr_cens(call: Call) -> Repeat:
    call.only(outx=False)
    quantities = {
        "c_index": "value.value",
        "dxy": "2 * value.value - 1",
        "sd": "2 * value.se",
        "n": "[value.n, value.n_omitted]",
        "pairs": f"[{_PAIRS.format('value')}, 2 * value.concordant + value.tied]",
    }
    return Repeat(_concordance(_outcome(call), _score(call, "x")), quantities)


@adapter(
    "Hmisc::rcorrcens.formula",
    python="rp.concordance(surv, -x)",
    r="hmisc_correlations(value)",
    of_columns=True,
)
def rcorrcens(call: Call) -> Repeat:
    call.only(outx=False)
    rows = Rows.of(call)
    outcome, *parts = rows.parts
    if any(part.function for part in parts) or not rows.outcome:
        raise NotUnderstood("Its formula is not understood.")
    surv = rows.surv() if outcome.function else _uncensored(as_floats(call, rows.column(outcome.columns[0])))
    if any(len(_levels(rows.columns[part.columns[0]])) > 2 for part in parts):
        raise NotUnderstood("It has a factor of more than two levels, of which Hmisc picks one.")
    codes = [_concordance(surv, as_floats(call, rows.column(part.columns[0]))) for part in parts]
    z = "abs(one.value - 0.5) / one.se"
    of_one = {"c_index": "one.value", "dxy": "2 * one.value - 1", "sd": "2 * one.se", "z": z, "n": "one.n"}
    of_one["p_value"] = f"2 * stats.norm.sf({z})"
    each = "value" if codes[1:] else "[value]"
    return Repeat(
        literal(codes) if codes[1:] else codes[0], {name: f"[{one} for one in {each}]" for name, one in of_one.items()}
    )


@adapter(
    "Hmisc::rcorrp.cens",
    python="rp.concordance(surv, x2 - x1)",
    r="hmisc_paired(value)",
)
def rcorrp_cens(call: Call) -> Repeat:
    """One score is more concordant than the other in a pair just where their difference is concordant."""
    call.only(outx=False, method=1)
    surv, first, second = _outcome(call), _score(call, "x1"), _score(call, "x2")
    scores = [f"({first} - {second})", f"{first}.where({second}.notna())", f"{second}.where({first}.notna())"]
    quantities = {
        "dxy": "2 * value[0].value - 1",
        "sd": "2 * value[0].se",
        "shares": f"2 * np.array([value[0].concordant, value[0].discordant]) / ({_PAIRS.format('value[0]')})",
        "n": "[value[0].n, value[0].n_omitted]",
        "pairs": _PAIRS.format("value[0]"),
        "c_index": "[value[1].value, value[2].value]",
    }
    return Repeat(literal([_concordance(surv, score) for score in scores]), quantities)


@adapter(
    "Hmisc::somers2",
    python="rp.roc(y, x).auc",
    r='list(c_index = value[["C"]], dxy = value[["Dxy"]])',
    harmless=("normwt", "na.rm"),
)
def somers2(call: Call) -> Repeat:
    weights = call.column("weights") if call.has("weights") else None
    curve = invoke("rp.roc", call.column("y"), call.column("x"), weights=weights, nan_policy="omit")
    return Repeat(f"{curve}.auc", {"c_index": "value.value", "dxy": "2 * value.value - 1"})


@adapter(
    "Hmisc::improveProb", python="rp.nri(y, old, new, min_change=0), rp.idi(y, old, new)", r="hmisc_improved(value)"
)
def improve_prob(call: Call) -> Repeat:
    given = [call.column(name) for name in ("y", "x1", "x2")]
    nri = invoke("rp.nri", *given, min_change=0, n_boot=0, nan_policy="omit")
    rows = '("nri", "nri_events", "nri_nonevents")'
    quantities = {
        "n": "[value[0].n, value[0].n_events, value[0].n_nonevents]",
        "nri": 'value[0].table["estimate"].iloc[:3]',
        "moves": 'value[0].table["estimate"].iloc[3:7]',
        "nri_z": f'[value[0].z_test(row, variance="estimated").statistic for row in {rows}]',
        "idi": 'value[1].table["estimate"].iloc[:3]',
        "idi_z": 'value[1].z_test(variance="estimated").statistic',
    }
    return Repeat(literal((nri, invoke("rp.idi", *given, n_boot=0, nan_policy="omit"))), quantities)


def _concordance(surv: Code, score: str) -> Code:
    """Hmisc counts a pair as concordant if the higher score goes with the longer time."""
    return invoke("rp.concordance", surv, Code(f"-{score}"), nan_policy="omit")


def _outcome(call: Call) -> Code:
    return call.surv("S") if call.argument("S").kind == "surv" else _uncensored(_score(call, "S"))


def _uncensored(outcome: str) -> Code:
    """Only its order counts."""
    return Code(f"rp.Surv({outcome}.rank(), np.ones(len({outcome})))")


def _score(call: Call, name: str) -> str:
    return as_floats(call, call.column(name))


def _levels(column: "pd.Series[Any]") -> list[Any]:
    return list(column.cat.categories) if isinstance(column.dtype, pd.CategoricalDtype) else []
