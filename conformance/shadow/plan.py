"""What R is told to watch."""

import math
import tomllib
from importlib.resources import files
from typing import Any

import pandas as pd

from conformance.shadow.adapter import adapters
from pyimpl.formula.functions import FUNCTIONS, OPERATORS
from pyimpl.formula.transforms import TRANSFORMS

SAMPLE = 100
"""How many of the calls at one place are recorded by default."""
_MOST_VALUES = 2e6
_AROUND_COLUMNS = ("Surv", "Hist", "strata", "strat", "cluster", "offset")


def statistical() -> dict[str, Any]:
    """The lists of statistical.toml."""
    lists = tomllib.loads(files(__package__).joinpath("statistical.toml").read_text("utf-8"))
    pattern = lists.pop("plain_names")
    return {name: _words(entry) for name, entry in lists.items()} | {"plain_names": pattern}


def plan(sample: float | None = None) -> dict[str, Any]:
    """For rbridge/calls.R. Without a `sample`, fewer calls are recorded where each brings many new values."""
    scripts = sorted(files(f"{__package__}.adapters").iterdir(), key=lambda file: file.name)
    return statistical() | {
        "functions": pd.DataFrame([one.plan() for one in adapters().values()]),
        "helpers": "\n".join(file.read_text("utf-8") for file in scripts if file.name.endswith(".R")),
        "formula_functions": [*FUNCTIONS, *OPERATORS, *TRANSFORMS, "Hist"],
        "around_columns": _AROUND_COLUMNS,
        "sample": float(sample or SAMPLE),
        "most_values": math.inf if sample else _MOST_VALUES,
    }


def _words(entry: str | dict[str, str]) -> list[str] | dict[str, list[str]]:
    return entry.split() if isinstance(entry, str) else {name: text.split() for name, text in entry.items()}
