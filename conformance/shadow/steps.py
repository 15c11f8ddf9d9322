"""The calls that Python has repeated so far, and their results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from conformance.migration.allow_list import AllowList
from conformance.shadow.adapter import Repeat
from conformance.shadow.prepared import Prepared
from conformance.shadow.recording import Recorded, Recording
from conformance.shadow.seeds import Seeds
from conformance.shadow.source import Code, evaluate, identifier, names_in
from pyimpl import Fit, GlmFit, InputError, PooledFit

_NO_DEVIANCE = 1e-3


@dataclass(eq=False)
class Step:
    """A call in Python, whose result is `value`, and is called `variable`. It can name the steps that it `uses`.

    It `agrees` once all its quantities are known to be R's own. `followed` names the defects of R's that it met.
    """

    recorded: Recorded
    repeat: Repeat
    variable: Code
    value: Any
    uses: Mapping[str, Step]
    session: Session = field(repr=False)
    stands_for: Any = None
    agrees: bool = False
    followed: list[str] = field(default_factory=list)

    @property
    def function(self) -> str:
        return self.recorded.site.function

    @property
    def notes(self) -> Mapping[str, Any]:
        return self.repeat.notes

    @cached_property
    def right_value(self) -> Any:
        """The result if neither it nor an earlier call follows a defect of R's."""
        if not self.follows_defect:
            return self.value
        return self.session.evaluate(self.repeat.right or self.repeat.code, self.uses, right=True)

    @cached_property
    def follows_defect(self) -> bool:
        return self.repeat.right is not None or any(step.follows_defect for step in self.uses.values())

    @cached_property
    def fits(self) -> list[Fit | GlmFit]:
        """Those that it rests on. A vector goes on as R's own, and so rests on none."""
        named = (self.uses[name] for name in names_in(self.repeat.code) & self.uses.keys())
        own = [self.value] if isinstance(self.value, Fit | GlmFit) else []
        return own + [fit for step in named if not step.repeat.is_vector for fit in step.fits]

    @property
    def infinite_fits(self) -> list[Fit]:
        return [fit for fit in self.fits if isinstance(fit, Fit) and fit.infinite]

    @property
    def likelihoods(self) -> list[tuple[int, float]]:
        """The rows and the log-likelihood of each of its fits that has one, or of the first that a fit pools."""
        found = []
        for fit in self.fits:
            with suppress(InputError):
                found.append((fit.n, (fit.fits[0] if isinstance(fit, PooledFit) else fit).loglik))
        return found

    @property
    def rests_on_complete_separation(self) -> bool:
        return bool(self.infinite_fits) and any(abs(loglik) < _NO_DEVIANCE for _, loglik in self.likelihoods)


class Session:
    """`allowed` says which values may stand in code, since a report and a draft show it."""

    def __init__(self, recording: Recording, allowed: AllowList) -> None:
        self.recording, self.allowed = recording, allowed
        self.prepared, self.seeds = Prepared(), Seeds()
        self.steps: dict[int, Step] = {}
        self._holders: dict[str, int] = {}
        self._last_use: dict[int, int] = {}
        for call in reversed(recording.calls):
            for earlier in _used_by(call):
                self._last_use[earlier] = max(
                    self._last_use.get(earlier, 0), self._last_use.get(call.number, call.number)
                )

    def evaluate(self, code: str, uses: Mapping[str, Step], *, right: bool = False, **others: Any) -> Any:
        variables = {name: self.prepared[name] for name in names_in(code) if name in self.prepared}
        for name in names_in(code) & uses.keys():
            step = uses[name]
            variables[name] = step.stands_for if step.repeat.is_vector else step.right_value if right else step.value
        with np.errstate(all="ignore"):
            return evaluate(code, variables | others)

    def at_hand(self) -> list[Step]:
        """The steps whose variable no later one has taken, the last first."""
        return [self.steps[number] for number in sorted(self._holders.values(), reverse=True)]

    def add(self, recorded: Recorded, repeat: Repeat, value: Any, uses: Mapping[str, Step]) -> Step:
        """The result takes the script's name, unless that holds data, or a result that is needed later."""
        site = recorded.site
        wanted = identifier(site.variable or f"{site.called}_{site.line}", ())
        holder = self._holders.get(wanted)
        reusable = holder is not None and self._last_use.get(holder, 0) < recorded.number
        variable = wanted if reusable else identifier(wanted, self.prepared.taken)
        self.prepared.taken.add(variable)
        self._holders[variable] = recorded.number
        self.steps[recorded.number] = Step(recorded, repeat, variable, value, uses, self)
        return self.steps[recorded.number]


def _used_by(call: Recorded) -> Iterator[int]:
    for argument in call.arguments.values():
        yield from argument.results()
