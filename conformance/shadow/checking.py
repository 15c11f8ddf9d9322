"""Every call of a recording as a Case with its result: checked, not run with a reason, or left out on request."""

from __future__ import annotations

import time
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from conformance.case import Case
from conformance.quantities import Unreadable
from conformance.runner import Result
from conformance.shadow.adapter import Adapter, NoStatistic, NotUnderstood, Repeat, adapters
from conformance.shadow.call import Call
from conformance.shadow.judging import judged
from conformance.shadow.recording import Recorded, Site, call_names
from conformance.shadow.steps import Session, Step
from conformance.verdict import Judgement, Verdict
from pyimpl import InputError
from pyimpl.core.errors import plural

_ELSEWHERE = ("parallel", "future", "callr")


@dataclass(frozen=True)
class Source:
    """The Python side of a call's Case."""

    source: str = ""

    def __call__(self, data: object) -> object:
        raise TypeError("A call runs among the other calls of its script.")


@dataclass
class Outcome:
    """What became of `count` calls at a site. Only those that were not checked are counted together.

    `left_out` names the option that excuses them.
    """

    site: Site
    result: Result
    count: int = 1
    step: Step | None = None
    left_out: str | None = None
    recorded: bool = True

    @property
    def name(self) -> str:
        return self.result.case.id.partition("/")[2]

    @property
    def checked(self) -> bool:
        return self.left_out is None and self.result.verdict is not Verdict.NOT_RUN


class _UnknownResult(Exception):
    """Its message is R's, and may quote a value."""


class Checker:
    """`blank` has what all cases share. `skip` are the user's patterns; `sampling` says that they chose a sample."""

    def __init__(self, session: Session, blank: Case, skip: Sequence[str] = (), sampling: bool = False) -> None:
        self._session, self._blank, self._skip, self._sampling = session, blank, skip, sampling

    def outcomes(self) -> list[Outcome]:
        """In the order of the calls, and then those that were not recorded."""
        recording, found = self._session.recording, dict[object, Outcome]()
        for recorded, name in zip(recording.calls, call_names(recording.calls), strict=True):
            if (outcome := self._checked(recorded, name)) is None:
                continue
            outcome.left_out = self._skipped(recorded.site)
            key = name if outcome.checked else (recorded.site, outcome.left_out or outcome.result.judgement.message)
            if found.setdefault(key, outcome) is not outcome:
                found[key].count += 1
        recorded_at, others = Counter(call.site for call in recording.calls), Counter[str]()
        for site in recording.sites:
            for count, reason, option in self._unrecorded(site, recorded_at[site]):
                others[name := f"{site.name}-not-recorded"] += 1
                case = self._case(name if others[name] == 1 else f"{name}-{others[name]}", site)
                result = Result(case, Judgement(Verdict.NOT_RUN, reason), own_words=True)
                found[case.id] = Outcome(site, result, count, left_out=self._skipped(site) or option, recorded=False)
        return list(found.values())

    def _checked(self, recorded: Recorded, name: str) -> Outcome | None:
        started, case, step = time.perf_counter(), self._case(name, recorded.site), None
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                step = self._repeated(recorded)
                case = replace(case, python=Source(f"{step.variable} = {step.repeat.code}"))
                case, judgement, golden = judged(case, step)
                if judgement.verdict is Verdict.DIFFERS and step.rests_on_complete_separation:
                    raise NotUnderstood("The fit predicts every outcome exactly, so rounding error decides its values.")
                result = Result(case, judgement, live=golden)
                step.agrees = judgement.verdict is Verdict.AGREES
            except NoStatistic:
                return None
            except NotUnderstood as error:
                result = Result(case, Judgement(Verdict.NOT_RUN, str(error)), own_words=True)
            except _UnknownResult as error:
                result = Result(case, Judgement(Verdict.NOT_RUN, str(error)))
            except (InputError, Unreadable) as error:
                result = Result(case, Judgement(Verdict.NOT_RUN, f"Python refuses it: {error}"))
            except Exception as error:
                result = Result(case, Judgement(Verdict.NOT_RUN, f"Python error: {type(error).__name__}: {error}"))
        result.python_warnings = list(dict.fromkeys(str(warning.message) for warning in caught or ()))
        result.seconds = time.perf_counter() - started
        return Outcome(recorded.site, result, step=step)

    def _repeated(self, recorded: Recorded) -> Step:
        if (adapter := adapters().get(recorded.site.function)) is None:
            raise NotUnderstood("There is no adapter for this function.")
        call = Call(recorded, self._session)
        if recorded.problem:
            # The arguments may give a plainer reason than R's error does.
            with suppress(AttributeError, LookupError, TypeError, ValueError):
                if recorded.arguments:
                    self._understood(adapter, call)
            raise _UnknownResult(f"Its arguments or its result are not understood: {recorded.problem}")
        repeat = self._understood(adapter, call)
        return self._session.add(recorded, repeat, call.attempt(repeat.code), call.uses)

    def _understood(self, adapter: Adapter, call: Call) -> Repeat:
        call.ignore(*adapter.harmless)
        repeat = adapter.repeat(call)
        if unread := [name for name in call.unread if not any(fnmatchcase(name, one) for one in adapter.harmless)]:
            names = ", ".join(f"`{name}`" if self._session.allowed.allows(name) else "another" for name in unread)
            raise NotUnderstood(
                f"The argument{'s' if unread[1:] else ''} {names} {'are' if unread[1:] else 'is'} not understood."
            )
        return repeat

    def _unrecorded(self, site: Site, n_recorded: int) -> Iterator[tuple[int, str, str | None]]:
        """Their count, the reason, and the option that excuses them."""
        if site.unsampled:
            which = (
                f"Only the first {plural(n_recorded, 'call')} at this place" if n_recorded else "Not all earlier calls"
            )
            reason = f"{which} were recorded. `--sample all` checks them all, and `--sample N` accepts the first N."
            yield site.unsampled, reason, "--sample" if self._sampling else None
        if rest := site.made - site.failed - site.unsampled - n_recorded:
            if site.forked:
                yield rest, "It ran in a forked process. Run the script on one core to check it.", None
            elif site.function.partition("::")[0] in _ELSEWHERE:
                yield (
                    rest,
                    "The calls in other processes cannot be watched. Run the script on one core to check them.",
                    None,
                )
            elif site.function in adapters():
                yield rest, "R did not report the end of the call.", None
            else:
                yield rest, "There is no adapter for this function.", None

    def _case(self, name: str, site: Site) -> Case:
        title, requirement = f"{site.function} at {site.place}.", f"Python gives the results of {site.function}"
        return replace(self._blank, id=f"{self._blank.id}/{name}", title=title, requirement=requirement, r=site.text)

    def _skipped(self, site: Site) -> str | None:
        function = site.function.partition("::")[2]
        written = [site.function, function, f"{site.file}:{site.line}".removeprefix(":")]
        # A method also goes by the name of its generic.
        written += [name[:end] for name in written[:2] for end in range(len(name)) if name[end] == "."]
        return next((f"--skip {one}" for one in self._skip if any(fnmatchcase(name, one) for name in written)), None)
