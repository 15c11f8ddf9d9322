"""A case: one question put to both languages, declared once."""

from __future__ import annotations

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from conformance.comparison import PRINTED
from conformance.data import Data, OutsideData
from conformance.excuses import look_up
from conformance.matching import Matching
from conformance.tolerance import ARITHMETIC, Tolerance
from rbridge.script import Script

_ID = re.compile(r"[A-Za-z0-9][\w-]*(/[A-Za-z0-9][\w.-]*)*", re.ASCII)
_R_PACKAGE = re.compile(r"""\b(?:library|require)\(["']?([\w.]+)|([A-Za-z][\w.]*)::""")


class Evidence(StrEnum):
    """Where the expected values come from. Only the first is independent agreement with an R package.

    In the second, Python calls the package's own compiled solver, so an error in that would be on both sides.
    """

    PACKAGE = "R package"
    SHARED_SOLVER = "R package, with R's own solver on both sides"
    PUBLISHED = "published table"
    CLOSED_FORM = "closed form"
    TRANSCRIPTION = "our R transcription"
    SCRIPT = "your R script"
    SAVED = "saved results"


@dataclass(frozen=True)
class Published:
    """Figures from a publication, by quantity. They are text, to keep their printed digits."""

    source: str
    figures: Mapping[str, Sequence[str]]
    tolerance: Tolerance = PRINTED


@dataclass(frozen=True)
class Deviation:
    """Python departs from R on these data. `right` is R code for its value of each quantity that deviates.

    Unless `convention`, R is wrong here. With it, both are defensible, and Python has made another choice.
    """

    reason: str
    right_source: str
    right: str
    convention: bool = False


@dataclass(frozen=True)
class Refusal:
    """Python must raise a ValueError whose message matches `message`. `reason` says why no answer is right."""

    message: str
    reason: str


@dataclass(frozen=True)
class Extra:
    """An optional part of rparity that a case needs, and a module that is there if it is installed."""

    name: str
    module: str

    @property
    def installed(self) -> bool:
        return find_spec(self.module) is not None


@dataclass(frozen=True)
class Case:
    """The R code sees `data` and ends in a named list. `python` takes the data and returns the same names.

    `options` are defined as variables in R, and passed as keywords to Python. `tolerances` overrides
    `tolerance` for the quantities that match a pattern such as `"*$se"`. `strategy` returns a hypothesis strategy
    for other data on which the two sides must also agree. Without its `extra`, a run names the case as left out.

    Four fields give a reason by pattern: to `ignore` a quantity, to `accept` that it differs, to expect that it is
    `missing` throughout, and to declare it `public`, so that a report may print it.

    Our own R code runs in the shared R, in `folder` if one is given. A user's runs as a `script`, and is `verbatim` if
    it is a whole file. Its golden is sealed and its report discreet, unless `keep_rows`.
    """

    id: str
    title: str
    requirement: str
    data: Data | OutsideData
    r: str
    python: Callable[..., object]
    evidence: Evidence = Evidence.PACKAGE
    tolerance: Tolerance = ARITHMETIC
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    published: Sequence[Published] = ()
    deviation: Deviation | None = None
    refusal: Refusal | None = None
    strategy: Callable[[], Any] | None = None
    ignore: Mapping[str, str] = field(default_factory=dict)
    accept: Mapping[str, str] = field(default_factory=dict)
    missing: Mapping[str, str] = field(default_factory=dict)
    public: Mapping[str, str] = field(default_factory=dict)
    matching: Matching = field(default_factory=Matching, compare=False)
    folder: Path | None = None
    script: Script | None = None
    verbatim: bool = False
    keep_rows: bool = False
    extra: Extra | None = None

    def __post_init__(self) -> None:
        if not _ID.fullmatch(self.id):
            raise ValueError(f"The id {self.id!r} names a golden's file, so it must be like 'family/what-it-asks'.")
        if self.evidence is Evidence.PUBLISHED and not self.published:
            raise ValueError(f"{self.id} has a published table as its evidence, but no published figures.")
        for reasons in (self.ignore, self.accept, self.missing, self.public):
            if lacking := [pattern for pattern, reason in reasons.items() if not str(reason).strip()]:
                raise ValueError(f"{self.id} needs a reason for {lacking[0]!r}.")

    @property
    def r_code(self) -> str:
        return self.r if self.verbatim else self._in_r(self.r)

    @property
    def right_code(self) -> str | None:
        return self._in_r(self.deviation.right) if self.deviation else None

    @property
    def python_code(self) -> str:
        """The body of `python`, as the report shows it. A port that is a whole file gives its `source`."""
        if hasattr(self.python, "source"):
            return str(self.python.source)
        if not inspect.isfunction(self.python):
            return repr(self.python)
        lines = textwrap.dedent(inspect.getsource(self.python)).splitlines()
        options = [f"{name} = {value!r}" for name, value in self.options.items()]
        if self.python.__name__ != "<lambda>":
            function = ast.parse("\n".join(lines)).body[0]
            assert isinstance(function, ast.FunctionDef)
            first = function.body[0]
            lines = lines[first.end_lineno if ast.get_docstring(function) else first.lineno - 1 :]
        return "\n".join([*options, textwrap.dedent("\n".join(lines)).strip()])

    @property
    def packages(self) -> list[str]:
        """The R packages that the code names, outside its lines of comment."""
        found = _R_PACKAGE.findall(re.sub(r"(?m)^ *#.*", "", f"{self.r_code}\n{self.right_code or ''}"))
        return sorted({attached or qualified for attached, qualified in found})

    def tolerance_of(self, quantity: str) -> Tolerance:
        return look_up(quantity, self.tolerances) or self.tolerance

    def _in_r(self, code: str) -> str:
        options = [f"{name} <- {r_literal(value)}" for name, value in self.options.items()]
        return "\n".join([*options, textwrap.dedent(code).strip()])


def case(
    *, variants: Mapping[str, Mapping[str, Any]] | None = None, **fields: Any
) -> Callable[[Callable[..., object]], tuple[Case, ...]]:
    """Declare a Case on its Python function. The id is module/function, and the title is the docstring.

    `variants` gives one case per entry: a suffix for the id, and its options. Under the key "case", an entry can
    also replace fields, such as `data` or `published`.
    """

    def declare(python: Callable[..., object]) -> tuple[Case, ...]:
        name = f"{python.__module__.rpartition('.')[2]}/{python.__name__}".replace("_", "-")
        title = " ".join((python.__doc__ or "").split())
        cases = []
        for suffix, variant in (variants or {"": {}}).items():
            options = {key: value for key, value in variant.items() if key != "case"}
            own = fields | variant.get("case", {})
            cases.append(Case(f"{name}-{suffix}".rstrip("-"), title, python=python, options=options, **own))
        return tuple(cases)

    return declare


def case_id(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "analysis"


def each(option: str, *values: Any) -> dict[str, dict[str, Any]]:
    """Variants with one value each of a single option."""
    return {str(value).lower().replace("_", "-"): {option: value} for value in values}


def r_literal(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(r_literal, value))})"
    # JSON's escapes are R's too, so text stays text.
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
