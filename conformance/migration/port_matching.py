"""The rules for a user's analysis: names pair loosely, differences get leads, and patients' values stay out."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from conformance.comparison import SIDES, Comparison, Element, Lead, compare, compare_quantity
from conformance.golden import GoldenUnusable
from conformance.matching import Matching
from conformance.migration import alignment, patients
from conformance.migration.answers import read_answer
from conformance.migration.known_causes import Situation, known_causes
from conformance.migration.leads import Setting, leads, summary_leads
from conformance.quantities import Quantities, Quantity
from conformance.tolerance import Tolerance

_FITS = re.compile(r"\b(?:glm|glmer|lmer|lrm|orm|coxph|cph|survreg|polr|nls|optim\w*|glmnet|minimize)\(|\.fit\(")
_DRAWS = re.compile(r"\b(?:sample|sample\.int|runif|rnorm|rbinom|validate|calibrate|default_rng)\(|boot|\brandom")


@dataclass(frozen=True)
class PortMatching(Matching):
    """`keys` are columns that identify the rows of a table, and `names` maps R's names to Python's.

    The code is only searched, for leads. There is none when saved results are compared.
    """

    r_code: str = ""
    python_code: str = ""
    keys: tuple[str, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    keep_rows: bool = False

    @property
    def fingerprint(self) -> str:
        return ", ".join(self.keys)

    def read(self, answer: object) -> Quantities:
        return read_answer(answer)

    def check_settings(self, python: Quantities, r: Quantities) -> None:
        alignment.check_keys(self.keys, [*r, *python], self.names)

    def stored(self, answer: Quantities, data: pd.DataFrame) -> Quantities:
        answer = self._arranged(answer, data)
        if self.keep_rows:
            return answer
        patients.check_storable(answer, data)
        withheld = self.by_patient(answer, data)
        return {name: patients.summarised(item) if name in withheld else item for name, item in answer.items()}

    def discreet(self, message: str, data: pd.DataFrame) -> str:
        return message if self.keep_rows else patients.masked(message, data)

    def compare(
        self,
        actual: Quantities,
        expected: Quantities,
        tolerance_of: Callable[[str], Tolerance],
        data: pd.DataFrame,
        sides: tuple[str, str] = SIDES,
    ) -> list[Comparison]:
        actual, expected = self._arranged(actual, data), self._arranged(expected, data)
        if not self.keep_rows:
            for answer in (actual, expected):
                patients.check_storable(answer, data)
        actual, pairs = alignment.renamed(actual, expected, self.names)
        actual, more_pairs = alignment.regrouped(actual, expected, self.names)
        by_patient = self.by_patient(expected, data) | self.by_patient(actual, data)
        setting, comparisons = self._setting(data), []
        for name in expected | actual:
            tolerance = tolerance_of(name)
            if name not in actual or name not in expected:
                lone = [{name: side[name]} if name in side else {} for side in (actual, expected)]
                comparisons += compare(lone[0], lone[1], tolerance_of, sides)
                continue
            if patients.is_summary(expected[name]):
                result = self._against_summary(name, actual[name], expected[name], tolerance, setting, sides)
            else:
                own, labels = alignment.relabelled(
                    actual[name], expected[name], self.names, keyed=bool(self.keys), by_patient=name in by_patient
                )
                result = compare_quantity(name, own, expected[name], tolerance, sides)
                found = () if result.agrees else leads(own, expected[name], tolerance, setting)
                result = dataclasses.replace(result, pairs=tuple(labels), leads=found)
                if name in by_patient and not self.keep_rows:
                    result = _without_values(result, expected[name])
            named = (*pairs.get(name, ()), *more_pairs.get(name, ()), *result.pairs)
            comparisons.append(dataclasses.replace(result, pairs=named, leads=_worded(result.leads, sides)))
        failed = [comparison for comparison in comparisons if not comparison.agrees]
        if failed and all(comparison.problem == patients.UNDECIDED for comparison in failed):
            raise GoldenUnusable(f"{failed[0].quantity}: {patients.UNDECIDED}. Run live, or record with --keep-rows.")
        return comparisons

    def known_causes(self, comparisons: list[Comparison], data: pd.DataFrame) -> list[Lead]:
        differing = [comparison for comparison in comparisons if not comparison.agrees]
        return known_causes(Situation(_uncommented(self.python_code), _uncommented(self.r_code), data, differing))

    def by_patient(self, answer: Quantities, data: pd.DataFrame) -> set[str]:
        return patients.per_patient(answer, data)

    def _arranged(self, answer: Quantities, data: pd.DataFrame) -> Quantities:
        return patients.packed(alignment.keyed(answer, self.keys, self.names), data)

    def _setting(self, data: pd.DataFrame) -> Setting:
        code = _uncommented(f"{self.r_code}\n{self.python_code}")
        fits_model = bool(_FITS.search(code)) or not code.strip()
        return Setting(len(data), int(data.isna().any(axis=1).sum()), fits_model, bool(_DRAWS.search(code)))

    def _against_summary(
        self, name: str, actual: Quantity, r: Quantity, tolerance: Tolerance, setting: Setting, sides: tuple[str, str]
    ) -> Comparison:
        result = patients.compare_summary(name, actual, r, tolerance, sides, keyed=bool(self.keys))
        if result.agrees or result.problem:
            return result
        means = patients.summary_means(actual, r, keyed=bool(self.keys))
        return dataclasses.replace(result, leads=summary_leads(*means, tolerance, setting))


def _without_values(result: Comparison, r: Quantity) -> Comparison:
    """Rows are given by their position in R's result, since a label may be an identifier."""
    positions = {label: position for position, label in enumerate(r.labels or (), 1)}

    def row(element: str | None) -> str:
        inside = (element or "")[1:-1]
        first = inside if r.values.ndim == 1 else inside.rsplit(", ", r.values.ndim - 1)[0]
        position = positions.get(first) if r.labels else first if first.isdigit() else None
        return f"[{position}{inside.removeprefix(first)}]" if position else ""

    problem = result.problem and re.sub(r"has no element .*", "lacks some of the rows", result.problem, flags=re.DOTALL)
    worst = tuple(Element(row(item.element), None, None) for item in result.worst)
    hidden = {"element": row(result.element), "actual": None, "expected": None, "worst": worst, "pairs": ()}
    return dataclasses.replace(result, problem=problem, withheld="values", **hidden)  # type: ignore[arg-type]


def _worded(found: tuple[Lead, ...], sides: tuple[str, str]) -> tuple[Lead, ...]:
    """Where the sides are not Python and R, the first sentence of a lead names them."""
    names = dict(zip(SIDES, sides, strict=True))

    def reworded(text: str) -> str:
        first, stop, rest = text.partition(". ")
        return re.sub(r"\b(?:Python|R)\b", lambda word: names[word[0]], first) + stop + rest

    return tuple(Lead(lead.cause, reworded(lead.text)) for lead in found)


def _uncommented(code: str) -> str:
    return re.sub(r'(?s:""".*?""")|#.*', "", code)
