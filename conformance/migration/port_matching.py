"""The rules for a user's analysis: names pair loosely, differences get leads, and patients' values stay out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from conformance.comparison import SIDES, Comparison, Lead, compare, compare_quantity
from conformance.excuses import ignored
from conformance.inputs import Inputs
from conformance.matching import Matching
from conformance.migration import alignment, dates
from conformance.migration.answers import read_answer
from conformance.migration.discretion import discreet
from conformance.migration.known_causes import Situation, known_causes
from conformance.migration.leads import ORDER, Setting, leads
from conformance.quantities import Quantities, Quantity
from conformance.runner import Result
from conformance.tolerance import EXACT, RELATIVE, Tolerance

_FITS = re.compile(r"\b(?:glm|glmer|lmer|lrm|orm|coxph|cph|survreg|polr|nls|optim\w*|glmnet|minimize)\(|\.fit\(")
_DRAWS = re.compile(r"\b(?:sample|sample\.int|runif|rnorm|rbinom|validate|calibrate|default_rng)\(|boot|\brandom")
_DESCRIBES_A_TEST = "It describes the test, and is none of its results."
_LEVELS = Lead("levels", "The two factors have other levels, or another order of them. The first is the reference.")


@dataclass(frozen=True)
class PortMatching(Matching):
    """`keys` are columns that identify the rows of a table, and `names` maps R's names to Python's.

    The code is searched for leads. A report may print its words, and those of `settings`, the text of the user's file.
    """

    r_code: str = ""
    python_code: str = ""
    keys: tuple[str, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    settings: str = ""

    def read(self, answer: object) -> Quantities:
        return read_answer(answer)

    def check_settings(self, python: Quantities, r: Quantities) -> None:
        alignment.check_keys(self.keys, [*r, *python], self.names)

    def compare(
        self,
        actual: Quantities,
        expected: Quantities,
        tolerance_of: Callable[[str], Tolerance],
        inputs: Inputs,
        sides: tuple[str, str] = SIDES,
    ) -> list[Comparison]:
        actual, pairs = alignment.renamed(actual, expected, self.names)
        traits = list(_differing_traits(actual, expected, sides))
        given = actual, expected
        actual, expected = (alignment.keyed(side, self.keys, self.names) for side in given)
        unmatched = list(_keys_on_one_side(given, (actual, expected), sides))
        actual, more_pairs = alignment.regrouped(actual, expected, self.names)
        actual, expected, descriptive = alignment.without_descriptions(actual, expected)
        setting, comparisons = cache(lambda: self._setting(inputs)), []
        for name in expected | actual:
            if name in actual and name in expected:
                result = self._compare_one(
                    name, actual[name], expected[name], tolerance_of(name), inputs, sides, setting
                )
                named = (*pairs.get(name, ()), *more_pairs.get(name, ()), *result.pairs)
                comparisons.append(replace(result, pairs=named, leads=_worded(result.leads, sides)))
            else:
                lone = [{name: side[name]} if name in side else {} for side in (actual, expected)]
                comparisons += compare(lone[0], lone[1], tolerance_of, sides)
        left_out = [ignored(Comparison(name, tolerance_of(name), False), _DESCRIBES_A_TEST) for name in descriptive]
        return [*comparisons, *unmatched, *traits, *left_out]

    def known_causes(self, comparisons: list[Comparison], inputs: Inputs) -> list[Lead]:
        code = _uncommented(self.python_code), _uncommented(self.r_code)
        return known_causes(Situation(*code, inputs.main, comparisons)) if comparisons else []

    def discreet(self, result: Result) -> Result:
        words = [self.r_code, self.python_code, self.settings, *self.keys]
        return result if result.case.keep_rows else discreet(result, "\n".join(words))

    def _compare_one(
        self,
        name: str,
        python: Quantity,
        r: Quantity,
        tolerance: Tolerance,
        inputs: Inputs,
        sides: tuple[str, str],
        setting: Callable[[], Setting],
    ) -> Comparison:
        python, r = dates.in_common_terms(alignment.reshaped(python, r), r)
        labelled = alignment.relabelled(python, r, self.names, inputs)
        if labelled is None:
            return Comparison(name, tolerance, False, "the rows are in another order", leads=(ORDER,))
        python, pairs = labelled
        # Nine-digit identifiers, and large counts, differ in digits that a relative tolerance would let go.
        limits = EXACT if tolerance == RELATIVE and _are_whole(python) and _are_whole(r) else tolerance
        result = compare_quantity(name, python, r, limits, sides)
        found = () if result.agrees else leads(name, python, r, limits, setting())
        return replace(result, tolerance=tolerance, pairs=tuple(pairs), leads=found)

    def _setting(self, inputs: Inputs) -> Setting:
        code, data = _uncommented(f"{self.r_code}\n{self.python_code}"), inputs.main
        fits_model = bool(_FITS.search(code)) or not code.strip()
        return Setting(len(data), int(data.isna().any(axis=1).sum()), fits_model, bool(_DRAWS.search(code)))


def _differing_traits(actual: Quantities, expected: Quantities, sides: tuple[str, str]) -> Iterator[Comparison]:
    """Each is a quantity of its own, such as "arm (levels)", so that the values are still compared."""
    for name in filter(actual.__contains__, expected):
        ours, theirs = actual[name].traits, expected[name].traits
        for trait in (trait for trait in theirs if ours.get(trait, theirs[trait]) != theirs[trait]):
            python, r = (Quantity(np.array(side[trait], dtype=object)) for side in (ours, theirs))
            found = compare_quantity(f"{name} ({trait})", python, r, EXACT, sides)
            yield replace(found, leads=(_LEVELS,) if trait == "levels" else ())


def _keys_on_one_side(
    given: tuple[Quantities, Quantities], keyed: tuple[Quantities, Quantities], sides: tuple[str, str]
) -> Iterator[Comparison]:
    """A key column becomes its table's labels. Against rows without any, its values would go unchecked."""
    for own, other in ((0, 1), (1, 0)):
        tables = alignment.families(keyed[other])
        for key in (name for name in given[own] if name not in keyed[own]):
            columns = [keyed[other][name] for name in tables.get(alignment.parent_of(key), ())]
            if columns and not any(column.labels or not column.values.size for column in columns):
                yield Comparison(key, EXACT, False, f"{sides[other]} has no such quantity")


def _are_whole(quantity: Quantity) -> bool:
    if quantity.is_text:
        return False
    numbers = quantity.values[np.isfinite(quantity.values)]
    return bool(((numbers == numbers.round()) & (np.abs(numbers) < 2**53)).all())


def _worded(found: tuple[Lead, ...], sides: tuple[str, str]) -> tuple[Lead, ...]:
    """Where the sides are not Python and R, the first sentence of a lead names them."""
    names = dict(zip(SIDES, sides, strict=True))

    def reworded(text: str) -> str:
        first, stop, rest = text.partition(". ")
        return re.sub(r"\b(?:Python|R)\b", lambda word: names[word[0]], first) + stop + rest

    return tuple(Lead(lead.cause, reworded(lead.text)) for lead in found)


def _uncommented(code: str) -> str:
    return re.sub(r'(?s:""".*?""")|#.*', "", code)
