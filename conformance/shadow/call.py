"""A recorded call, as its adapter reads it. Each argument must be read, or the call is not run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, overload

import numpy as np
import pandas as pd

from conformance.shadow.adapter import NotUnderstood
from conformance.shadow.recording import Argument, Recorded
from conformance.shadow.source import Code, invoke, literal
from conformance.shadow.steps import Session, Step

_Choice = TypeVar("_Choice")
_LONGEST_LITERAL = 30
_COLUMN_OF = re.compile(r"""([^\W\d][\w.]*)(?:\$`?([^`$\[\]()]+)`?|\[\["([^"]+)"\]\]|\[, "([^"]+)"\])""")
_NAMED = re.compile(r"[^\W\d][\w.]*(?:\[[\w.,$ \[\]]{,20}\]|\$[\w.]+)?")
_DRAWS = re.compile(r"\b(?:sample|sample\.int|jitter|r(?:unif|norm|binom|exp|pois))\(")


class Call:
    """Its methods take an argument's name, or an item of a list. Unnamed ones among R's dots are "..1" and so on.

    An argument that is NULL counts as not given.
    """

    def __init__(self, recorded: Recorded, session: Session) -> None:
        self.function, self.facts = recorded.site.function, recorded.facts
        self.uses: dict[str, Step] = {}
        self._recorded, self._session = recorded, session
        self._given = {name: item for name, item in recorded.arguments.items() if item.kind != "null"}
        self._unread = dict.fromkeys(self._given)
        self._attempts: dict[str, Any] = {}

    @property
    def unread(self) -> list[str]:
        return list(self._unread)

    def has(self, name: str) -> bool:
        return name in self._given

    def ignore(self, *names: str) -> None:
        """Only for what changes no number in this call."""
        for name in names:
            self._unread.pop(name, None)

    def argument(self, name: str | Argument, *kinds: str) -> Argument:
        """As R passed it, if it is of one of these `kinds`."""
        if isinstance(name, str):
            if name not in self._given:
                raise NotUnderstood(f"It has no argument `{name}`.")
            self.ignore(name)
        found = self._given[name] if isinstance(name, str) else name
        if kinds and found.kind not in kinds:
            raise self.refusal(name)
        return found

    def dots(self) -> list[Argument]:
        """The arguments that have no name."""
        return [self.argument(name) for name in self._given if name.startswith("..")]

    def refusal(self, name: str | Argument) -> NotUnderstood:
        label = name if isinstance(name, str) else next((key for key, one in self._given.items() if one is name), "")
        return NotUnderstood(f"The value of {f'`{label}`' if label else 'an argument'} is not understood.")

    def peek(self, name: str | Argument, default: Any = None) -> Any:
        """One value, or a list of several, for the adapter to decide by. To write it in code, use `value`."""
        if isinstance(name, str) and not self.has(name):
            return default
        column = self.argument(name, "array").series
        values = column.astype(object).where(column.notna(), np.nan).tolist()
        return values[0] if len(values) == 1 else values

    def flag(self, name: str, default: bool = False) -> bool:
        if (found := self.peek(name, default)) not in (True, False):
            raise self.refusal(name)
        return bool(found)

    @overload
    def choice(self, name: str, choices: Mapping[str, _Choice], default: str) -> _Choice: ...
    @overload
    def choice(self, name: str, choices: tuple[str, ...], default: str) -> str: ...
    def choice(self, name: str, choices: Mapping[str, Any] | tuple[str, ...], default: str) -> Any:
        """As match.arg: the one of `choices` that the text begins, or what it is mapped to. `default` is R's."""
        table = choices if isinstance(choices, Mapping) else {choice: choice for choice in choices}
        given = self.peek(name, default)
        fitting = [choice for choice in table if isinstance(given, str) and choice.startswith(given)]
        if given not in fitting and len(fitting) != 1:
            raise self.refusal(name) if self.has(name) else NotUnderstood(f"R's default `{name}` is not understood.")
        return table[given if given in fitting else fitting[0]]

    def only(self, **values: Any) -> None:
        """These arguments are understood at these values alone."""
        for name, value in values.items():
            if self.peek(name, value) != value:
                raise self.refusal(name)

    def value(self, name: str | Argument, default: Any = None, *, several: bool = False) -> Code | None:
        """A number or text, or a list of them; with `several`, always a list. None if it and `default` are absent."""
        if isinstance(name, str) and not self.has(name):
            return None if default is None else literal(default)
        found, argument = self.peek(name), self.argument(name)
        found = [found] if several and not isinstance(found, list) else found
        # Code that a script has put together may hold values that the script itself does not.
        if (
            argument.constant
            and len(argument.series) <= _LONGEST_LITERAL
            and self._session.allowed.allows(argument.code)
        ):
            return literal(found)
        return self.sourced(self.constant(found, self.name_for(name)), argument)

    def constant(self, value: Any, name: str) -> Code:
        """A literal if the allow-list shows it to be no patient's; and otherwise a prepared value of this `name`."""
        items = value if isinstance(value, list) else [value]
        allowed = self._session.allowed

        def shown(item: Any) -> bool:
            if isinstance(item, str):
                return allowed.allows(item)
            return bool(item in (0, 1) or not np.isfinite(item) or allowed.is_in_code(item))

        if len(items) <= _LONGEST_LITERAL and all(map(shown, items)):
            return literal(value)
        whole = [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]
        return self._session.prepared.value(name, whole if isinstance(value, list) else whole[0])

    def column(self, name: str | Argument) -> Code:
        """A Series, with one value per row."""
        argument = self.argument(name, "array")
        assert argument.array is not None
        if argument.array.values.ndim > 1 and argument.array.values.size != len(argument.array.values):
            raise self.refusal(name)
        if (
            step := self._session.steps.get(-1 if argument.result is None else argument.result)
        ) and step.repeat.is_vector:
            # Equal risks that differ in their last bit would break R's ties, so R's own, which were checked, go on.
            step.stands_for = argument.series
            return self._use(step).variable
        if found := _COLUMN_OF.fullmatch(argument.code):
            label = self.constant(key := next(filter(None, found.groups()[1:])), "column")
            return Code(f"{self._session.prepared.table(found[1], {key: argument.series})}[{label}]")
        return self.sourced(self.prepared(argument.series, self.name_for(name)), argument)

    def prepared(self, value: Any, name: str) -> Code:
        """Any value of R's making, such as an array."""
        return self._session.prepared.value(name, value)

    def matrix(self, name: str | Argument) -> Code:
        """A DataFrame if it has the names of its columns, and otherwise an array."""
        argument = self.argument(name, "array", "table")
        if argument.array is None:
            return self.table(name, whole=True)
        array = argument.array
        values = np.where(array.missing, np.nan, array.values)
        named = values.ndim == 2 and array.names[1]
        found = pd.DataFrame(values, columns=list(named)) if named else values
        return self.sourced(self.prepared(found, self.name_for(name)), argument)

    def table(self, name: str | Argument, columns: Iterable[str] | None = None, *, whole: bool = False) -> Code:
        """A DataFrame with those of `columns` that R's has, or with all. Unless `whole`, it may have others too."""
        argument = self.argument(name, "table")
        wanted = argument.columns if columns is None else [key for key in columns if key in argument.columns]
        found = {key: argument.columns[key] for key in wanted}
        if not all(item.kind == "array" and len(item.series) == argument.about["rows"][0] for item in found.values()):
            raise self.refusal(name)
        series = {key: item.series for key, item in found.items()}
        series = series or {"row": pd.Series(range(argument.about["rows"][0]))}
        return self.sourced(self.prepared_table(series, self.name_for(name), whole=whole), argument)

    def prepared_table(self, columns: Mapping[str, pd.Series[Any]], name: str, *, whole: bool = False) -> Code:
        return self._session.prepared.table(name, columns, closed=whole)

    def surv(self, name: str | Argument, cause: object = None) -> Code:
        """An object of R's class Surv. Where events compete, `cause` is the number of a state, from 1."""
        argument = self.argument(name, "surv")
        assert argument.array is not None
        kind = argument.about["type"][0]
        if kind not in ("right", "counting", "mright", "mcounting") or kind.startswith("m") != (cause is not None):
            raise self.refusal(name)
        keys = ("entry", "time", "status")[-argument.array.values.shape[1] :]
        columns = dict(zip(keys, map(pd.Series, argument.array.values.T), strict=True))
        table = self.sourced(self.prepared_table(columns, self.name_for(name)), argument)
        parts = {key: Code(f'{table}["{key}"]') for key in keys}
        return invoke("rp.Surv", parts["time"], parts["status"], cause=cause, entry=parts.get("entry"))

    def earlier(self, name: str | Argument, *functions: str) -> Step:
        """Python's own version of the result of an earlier call, which must be one of these `functions`."""
        argument = self.argument(name)
        if argument.result is None:
            raise NotUnderstood(
                "It works on an object that no checked call gave as it is. The script may have loaded or changed it."
            )
        step, site = self._session.steps.get(argument.result), self._session.recording.calls[argument.result].site
        if step is None:
            raise NotUnderstood(f"It works on the result of {site.place}, which was not run.")
        if functions and step.function not in functions:
            raise NotUnderstood(f"It is not understood for a result of {step.function}.")
        return self._use(step)

    def latest(self, wanted: Callable[[Step], bool]) -> Step | None:
        """The last such call whose result still has its name, for an argument that the script took out of it."""
        step = next(filter(wanted, self._session.at_hand()), None)
        return step and self._use(step)

    def seed(self) -> Code:
        """Where R's generator stood when the call began."""
        for name, argument in self._given.items():
            if argument.result is None and _DRAWS.search(argument.code):
                raise NotUnderstood(f"Its argument `{name}` draws random numbers too. Compute that before the call.")
        place = self._session.seeds.place_of(self._recorded.state, self._recorded.seeds)
        seed = self.constant(int(place), "seed") if len(self._recorded.seeds) > 1 else literal(int(place))
        if place.sample_kind == "rounding":
            return invoke("rp.Seed", seed, skip=place.skip, sample_kind="rounding")
        return invoke("rp.Seed", seed, skip=place.skip) if place.skip else seed

    def attempt(self, code: str) -> Any:
        """The result of some code, which is not computed again if it becomes the call's."""
        if code not in self._attempts:
            self._attempts[code] = self._session.evaluate(code, self.uses)
        return self._attempts[code]

    def name_for(self, name: str | Argument) -> str:
        """The script's name for an argument, as in `train` or `d[held_out, ]`; or else its own, with the line."""
        code = self.argument(name).code if not isinstance(name, str) or self.has(name) else ""
        if _NAMED.fullmatch(code) and self._session.allowed.allows(code):
            return code
        return f"{name if isinstance(name, str) and name[0] != '.' else 'values'}_{self._recorded.site.line}"

    def sourced(self, prepared: Code, argument: Argument) -> Code:
        """Notes which R code gave a prepared value, for the draft."""
        if prepared in self._session.prepared:
            self._session.prepared.sources.setdefault(prepared, argument.code)
        return prepared

    def _use(self, step: Step) -> Step:
        self.uses |= {**step.uses, step.variable: step}
        return step
