"""The draft of a port: the Python of each checked call in order, and the settings with which to compare it."""

from __future__ import annotations

import json
import pickle
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from conformance.migration.allow_list import WITHHELD, AllowList
from conformance.provenance import relative_path
from conformance.shadow.analysis import Analysis
from conformance.shadow.checking import Outcome
from conformance.shadow.source import IMPORTS, applied_to, literal, names_in
from conformance.shadow.steps import Session
from conformance.shadow.tolerances import EIGHT_DIGITS
from conformance.verdict import Verdict
from pyimpl import InputError
from pyimpl.core.errors import plural
from pyimpl.core.files import check_writable, write_together
from pyimpl.reports.pages import printable

_WIDTH = 116
_MOST_COLUMNS = 40
_PREPARE = '''\
def prepare():
    """FILL THIS IN. Return a dict of the data below, prepared as the R script prepares them.

    A categorical's first level is the reference, so give it R's order of levels.
    """
'''
_SAVED = """\
    # Meanwhile, these are the data as R prepared them. The file holds patients' values.
    return pd.read_pickle(Path(__file__).with_name({name}))"""
_NOT_SAVED = (
    '    raise NotImplementedError("Fill in prepare(). To use the data of R meanwhile, draft with --save-prepared.")'
)
_RETURN = """\
    # Values are compared by their position, and not by their labels.
    return {call: {name: np.asarray(item) for name, item in found.items()} for call, found in results.items()}"""


@dataclass(frozen=True)
class Draft:
    """`path` is the port's. Its settings lie beside it, and so do the prepared data, if they are to be `saved`."""

    path: Path
    saved: bool

    @classmethod
    def checked(cls, path: Path | None, saved: bool) -> Self | None:
        """Before the run. Nothing is replaced, since a draft is there to be edited."""
        if path is None:
            if saved:
                raise InputError("--save-prepared saves the data for a draft. Name its file with --draft.")
            return None
        if path.suffix != ".py":
            raise InputError(f"A draft is a Python file, so name it like port.py, and not {path.name}.")
        draft = cls(path, saved)
        for file in (path, draft.settings, *([draft.data] if saved else [])):
            if file.exists():
                raise InputError(f"{file} exists, and a draft replaces nothing. Remove it, or name another draft.")
        check_writable(path.parent)
        return draft

    @property
    def settings(self) -> Path:
        return self.path.with_suffix(".toml")

    @property
    def data(self) -> Path:
        return self.path.with_suffix(".prepared.pickle")

    def command(self, analysis: Analysis, start: Path) -> str:
        """What compares the finished port with the script, from the folder `start`."""
        script = analysis.script.case.script
        assert script is not None
        paths = [relative_path(path, start) for path in (script.path, self.path, self.settings)]
        seed = [] if script.seed is None else ["--seed", str(script.seed)]
        return shlex.join(["rparity", "compare", *paths[:2], "--settings", paths[2], *seed])

    def write(self, analysis: Analysis) -> None:
        session = analysis.session
        assert session is not None
        body = [line for outcome in _in_order(analysis.outcomes) for line in ("", *_lines(outcome))]
        codes = [code for outcome in analysis.outcomes for code in _expressions(outcome)]
        names = dict.fromkeys(name for code in codes for name in sorted(names_in(code)))
        data = {str(name): session.prepared[name] for name in names if name in session.prepared}
        libraries = {*names, "np", *(["pd"] if self.saved else [])}
        imports = ["from pathlib import Path\n"] if self.saved else []
        imports += [("\n" if name == "rp" else "") + line for name, line in IMPORTS.items() if name in libraries]
        heading = (
            f"A port of {analysis.script.case.title} `rparity shadow` checked each call on the data that R prepared."
        )
        lines = [
            *_comment(heading),
            *_comment("Fill in prepare(), and check the whole from this folder with:"),
            *_comment(f"    {self.command(analysis, self.path.parent)}"),
            "",
            *imports,
            "\n",
            _PREPARE.rstrip("\n"),
            *(f"    {line}" for name in data for line in _described(name, session)),
            _SAVED.format(name=literal(self.data.name)) if self.saved else _NOT_SAVED,
            "\n",
            "def main():",
            "    prepared, results = prepare(), {}",
            *(f"    {name} = prepared[{literal(name)}]" for name in data),
            *(f"    {line}".rstrip() for line in body),
            "",
            _RETURN,
        ]
        contents: dict[str, str | bytes] = {self.path.name: "\n".join(lines) + "\n"}
        contents[self.settings.name] = _settings(analysis.outcomes)
        if self.saved:
            contents[self.data.name] = pickle.dumps(data)
        write_together(self.path.parent, contents)


def _in_order(outcomes: list[Outcome]) -> list[Outcome]:
    """A call that was not recorded goes before the first one of a later line."""
    ordered = [one for one in outcomes if one.recorded]
    for one in (one for one in outcomes if not one.recorded):
        later = (
            at
            for at, other in enumerate(ordered)
            if other.site.file == one.site.file and other.site.line > one.site.line
        )
        ordered.insert(next(later, len(ordered)), one)
    return ordered


def _compared(outcome: Outcome) -> dict[str, str]:
    """The expression of each quantity that had to equal R's own value."""
    step, result = outcome.step, outcome.result
    if not (step and outcome.checked and result.r):
        return {}
    names = [item.quantity for item in result.judgement.comparisons if not item.excused]
    known = step.repeat.quantities
    return {
        name: applied_to(known[name], step.variable) for name in names if name in known and name not in result.r.right
    }


def _expressions(outcome: Outcome) -> list[str]:
    return [outcome.step.repeat.code, *_compared(outcome).values()] if outcome.step else []


def _lines(outcome: Outcome) -> Iterator[str]:
    site, step, result = outcome.site, outcome.step, outcome.result
    yield from _comment(f"{site.place}: {site.text or site.function}", wrap=False)
    if step is None:
        reason = result.judgement.message if result.own_words else "Python could not repeat it. The report says why."
        yield from _comment(f"NOT PORTED ({plural(outcome.count, 'call')}). {reason}")
        return
    if not outcome.checked or result.verdict is Verdict.DIFFERS:
        yield from _comment("DIFFERS FROM R. See the report." if outcome.checked else "NOT CHECKED. See the report.")
    if deviation := result.case.deviation:
        remedy = "This line follows R; without like= here and above, it gives our value." if step.follows_defect else ""
        yield from _comment(
            f"{'ANOTHER CONVENTION' if deviation.convention else 'R IS WRONG HERE'}. {deviation.reason} {remedy}"
        )
    yield f"{step.variable} = {step.repeat.code}"
    if items := [f"{literal(name)}: {code}" for name, code in _compared(outcome).items()]:
        start = f"results[{literal(outcome.name)}] = {{"
        whole = f"{start}{', '.join(items)}}}"
        yield from [whole] if len(whole) <= _WIDTH else [start, *(f"    {item}," for item in items), "}"]


def _described(name: str, session: Session) -> list[str]:
    source = session.prepared.sources.get(name, "")
    known = source not in ("", ".", name) and session.allowed.allows(source)
    return _comment(
        f"{name}: {_kind_of(session.prepared[name], session.allowed)}{f'. In R: {source}' if known else ''}"
    )


def _kind_of(item: Any, allowed: AllowList) -> str:
    if isinstance(item, pd.DataFrame):
        columns = [
            f"{key if allowed.allows(str(key)) else WITHHELD}{' (categorical)' if column.dtype == 'category' else ''}"
            for key, column in item.iloc[:, :_MOST_COLUMNS].items()
        ]
        more = f", and {item.shape[1] - _MOST_COLUMNS:,} more" if item.shape[1] > _MOST_COLUMNS else ""
        return f"a DataFrame of {plural(len(item), 'row')}, with {', '.join(columns)}{more}"
    if isinstance(item, pd.Series | np.ndarray | list):
        kind = "a Series" if isinstance(item, pd.Series) else "a list" if isinstance(item, list) else "an array"
        return f"{kind} of {' by '.join(f'{size:,}' for size in np.shape(item))} values"
    return "text" if isinstance(item, str) else "one value"


def _comment(text: str, *, wrap: bool = True) -> list[str]:
    """Users' text stays a comment, whatever ends its lines."""
    lines = printable(text).splitlines()
    parts = [
        part for line in lines for part in (textwrap.wrap(line, _WIDTH - 2) if wrap and line[:1] != " " else [line])
    ]
    return [f"# {part}".rstrip() for part in parts]


def _settings(outcomes: list[Outcome]) -> str:
    calls, tolerances = [], []
    for outcome in outcomes:
        if names := list(_compared(outcome)):
            calls.append(f"{outcome.name} = {json.dumps(names)}")
        for name in names:
            if (own := outcome.result.case.tolerance_of(name)) is not EIGHT_DIGITS:
                entry = f"rtol = {own.rtol!r}, atol = {own.atol!r}, reason = {json.dumps(own.reason)}"
                tolerances.append(f"{json.dumps(f'{outcome.name}${name}')} = {{ {entry} }}")
    parts = [
        "# The script's calls, by their lines, and the quantities of each that the port must return.",
        "[calls]",
        *calls,
    ]
    return "\n".join([*parts, *(["", "[tolerances]", *tolerances] if tolerances else [])]) + "\n"
