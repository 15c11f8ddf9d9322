"""What a report and a draft may show of a script's calls."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from conformance.comparison import Comparison, Element
from conformance.inputs import Inputs
from conformance.migration.allow_list import AllowList, pieces_of
from conformance.migration.discretion import ONE_ROW, STATISTICS, View
from conformance.runner import Result
from conformance.shadow.recording import Argument, Recording

# More words that, in a name of an adapter's, say that a number sums up many rows.
_SUMMARIES = set(
    """benefit corrected coverage curve fmi hazard incidence index indexes interval lambda lambdas limits optimism
    sensitivities specificities statistics stats survival test tests vif z""".split()  # noqa: SIM905
)
_PATIENTS = {
    "cutoff",
    "cutoffs",
    "imputed",
    "predictor",
    "residuals",
    "risk",
    "risks",
    "threshold",
    "thresholds",
    "time",
    "times",
}


class Shown:
    """The allow-list of the data that the calls were given. `code` is what the user wrote."""

    def __init__(self, recording: Recording, code: str) -> None:
        arguments = [argument for call in recording.calls for argument in call.arguments.values()]
        distinct = {tuple(id(item.array) for item in table.values()): table for table in _tables(arguments)}
        self.inputs = Inputs(
            [pd.DataFrame({name: item.series for name, item in table.items()}) for table in distinct.values()]
        )
        self.in_code, self._code = AllowList(code, self.inputs, {}), code

    @cached_property
    def in_results(self) -> AllowList:
        return _Summaries(self._code, self.inputs, {})

    @cached_property
    def lengths(self) -> set[int]:
        return {len(table) for table in self.inputs.tables}


class _Summaries(AllowList):
    def may_be_an_input(self, number: float) -> bool:
        """Most data have a 0 and a 1, and so has a limit that R gets wrong."""
        return number not in (0, 1) and super().may_be_an_input(number)


class CallView(View):
    """An adapter chose the names of the quantities, so they can be printed, and say truly what sums up many rows."""

    def __init__(self, result: Result, shown: Shown) -> None:
        super().__init__(result, "", shown.in_results)
        self._inputs, self._lengths = shown.inputs, shown.lengths

    def _name(self, quantity: str) -> str:
        return quantity if quantity.partition("$")[0] == quantity else super()._name(quantity)

    def _are_few(self, item: Comparison, one: Element) -> bool:
        return item.size not in self._lengths or super()._are_few(item, one)

    def _is_a_statistic(self, item: Comparison, one: Element) -> bool:
        words = pieces_of(item.quantity)
        return bool(words & (STATISTICS | _SUMMARIES)) and not words & (ONE_ROW | _PATIENTS)


def _tables(arguments: list[Argument]) -> Iterator[dict[str, Argument]]:
    for argument in arguments:
        if argument.array is not None and not argument.constant:
            yield {"": argument}
        elif columns := {name: item for name, item in argument.columns.items() if item.array is not None}:
            yield columns
        yield from _tables([item for _, item in argument.items])
