"""Differential fuzzing: a case's two sides, run on generated data against live R."""

from __future__ import annotations

import json
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

import pandas as pd

from conformance.case import Case
from conformance.data import data_hash
from conformance.golden import Golden
from conformance.inputs import Inputs
from conformance.runner import describe_error, source_file
from conformance.tolerance import EXACT
from conformance.verdict import describe
from pyimpl import InputError
from pyimpl.core.extras import import_extra
from pyimpl.core.files import write_atomically
from rbridge import RCrash, RError, RSession, RTimeout

# A case's tolerance suits its own data. On generated data with an extreme outlier rounding error grows, so a
# miss that keeps this many digits is counted apart.
_ROUNDING_DIGITS = 8
_SHRINKING_STEPS = 80


class Outcome(StrEnum):
    AGREES = "agree"
    ROUNDING = "8 digits"
    BOTH_REFUSE = "both refuse"
    PYTHON_REFUSES = "Python refuses"
    R_FAILS = "R fails"
    DIFFERS = "differ"


@dataclass(frozen=True)
class Example:
    """`symptom` is the first quantity that differs, or the type of Python's error. Shrinking keeps it."""

    data: pd.DataFrame
    outcome: Outcome
    reason: str = ""
    symptom: str = ""


@dataclass
class Campaign:
    """The examples of one case, counted by outcome, and the first that differed, shrunk."""

    case: Case
    counts: Counter[Outcome] = field(default_factory=Counter)
    failure: Example | None = None


def family_of(case: Case) -> str:
    return case.id.split("/")[0]


def plan(cases: list[Case], examples: int) -> list[tuple[Case, int]]:
    """Share `examples` among the cases of each family that can take generated data."""
    shares = []
    for family in dict.fromkeys(map(family_of, cases)):
        chosen = [case for case in cases if family_of(case) == family and case.strategy]
        shares += [(case, len(range(i, examples, len(chosen)))) for i, case in enumerate(chosen[:examples])]
    return shares


def fuzz_case(case: Case, r: RSession, examples: int, seed: int) -> Campaign:
    """Every example is run and counted, also after a failure."""
    import_extra("hypothesis", "fuzz", "Fuzzing")
    import hypothesis

    assert case.strategy is not None
    campaign, versions, seen = Campaign(case), r.versions(case.packages), set()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(case.strategy())
    def run(data: pd.DataFrame) -> None:
        # Different draws can build the same table, which must not count twice.
        hypothesis.assume((digest := data_hash(data)) not in seen)
        seen.add(digest)
        try:
            example = try_example(case, data, r, versions)
        except Exception as error:
            # hypothesis would run the example again, and call the failure flaky.
            raise _Stop from error
        campaign.counts[example.outcome] += 1
        if example.outcome is Outcome.DIFFERS and campaign.failure is None:
            campaign.failure = example

    try:
        run()
    except _Stop as stop:
        raise stop.__cause__ or stop from None
    if campaign.failure:
        campaign.failure = _shrunk(campaign.failure, lambda data: try_example(case, data, r, versions))
    return campaign


def try_example(case: Case, data: pd.DataFrame, r: RSession, versions: dict[str, str] | None = None) -> Example:
    """Python may refuse with an InputError, and R may fail. Any other error in Python counts as a difference."""
    python = None
    with warnings.catch_warnings(action="ignore"):
        try:
            python = case.matching.read(case.python(data.copy(), **case.options))
        except InputError as error:
            refusal = str(error)
        except (Exception, SystemExit) as error:
            return Example(data, Outcome.DIFFERS, describe_error(error, source_file(case.python)), type(error).__name__)
    try:
        answer = Golden.ask(r, case, data, versions)
    except (RError, RCrash, RTimeout) as error:
        return Example(data, Outcome.BOTH_REFUSE if python is None else Outcome.R_FAILS, str(error))
    if python is None:
        return Example(data, Outcome.PYTHON_REFUSES, refusal)
    # Other data need not show a known deviation, nor give the published figures.
    comparisons = case.matching.compare(python, answer.values | answer.right, case.tolerance_of, Inputs([data]))
    outside = [comparison for comparison in comparisons if not comparison.agrees]
    if differing := [item for item in outside if item.tolerance == EXACT or (item.digits or 0) < _ROUNDING_DIGITS]:
        return Example(data, Outcome.DIFFERS, "; ".join(map(describe, differing)), differing[0].quantity)
    return Example(data, Outcome.ROUNDING if outside else Outcome.AGREES)


def save_failure(case: Case, failure: Example, folder: Path) -> Path:
    """Write the example in the form that `Data.saved` reads: every bit, type and level."""
    columns: dict[str, dict[str, Any]] = {}
    for name, column in failure.data.items():
        kind: dict[str, Any] = {"type": str(column.dtype)}
        if isinstance(column.dtype, pd.CategoricalDtype):
            kind = {"levels": column.cat.categories.tolist(), "ordered": column.cat.ordered}
        columns[str(name)] = kind | {"values": [None if pd.isna(value) else value for value in column.tolist()]}
    path = folder / f"{case.id}-{data_hash(failure.data)[:8]}.json"
    write_atomically(path, json.dumps({"case": case.id, "reason": failure.reason, "columns": columns}) + "\n")
    return path


class _Stop(BaseException):
    """Carries an error that is no finding, such as a missing R, past hypothesis."""


def _shrunk(failure: Example, attempt: Callable[[pd.DataFrame], Example]) -> Example:
    """Delete ever shorter runs of rows while the symptom stays.

    A generated table comes from one seed, so hypothesis's own shrinking would give another table, not a part of it.
    """
    length, start = len(failure.data) // 2, 0
    for _ in range(_SHRINKING_STEPS):
        if start >= len(failure.data):
            length, start = length // 2, 0
        length = min(length, len(failure.data) - 1)
        if length < 1:
            break
        rows = failure.data.reset_index(drop=True)
        smaller = attempt(rows.drop(rows.index[start : start + length]).reset_index(drop=True))
        if (smaller.outcome, smaller.symptom) == (failure.outcome, failure.symptom):
            failure = smaller
        else:
            start += length
    return failure
