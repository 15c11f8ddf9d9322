"""Rewrites what the manual takes from the cases: the table of calls, its cases, the deviations, the README's counts."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyimpl
from conformance.case import Case, Evidence
from conformance.catalogue import GOLDENS, builtin_cases
from conformance.data import OutsideData
from conformance.report.markdown import escaped
from conformance.runner import Result, run_case
from conformance.tally import Kind, kind_of
from conformance.tolerance import ITERATIVE
from conformance.verdict import Verdict
from docs.call_table import INTRODUCTION, by_function, by_package, has_section, subjects
from docs.case_code import python_calls, r_calls
from docs.cells import code, digits, table
from docs.functions import LISTED, without_adapted
from pyimpl.core.files import write_atomically

ROOT = Path(__file__).parents[1]

# The folders of cases that belong to a subject of another name. Any other folder comes after the subjects.
_FOLDERS = {"after_imputation": "imputation", "fitting": "regression", "smoothing": "evaluation"}
_KINDS = {Kind.R_IS_WRONG: "R is wrong", Kind.CONVENTION: "Convention", Kind.PYTHON_REFUSES: "Refusal"}
_MOST_SHOWN = 4
_MADE_BY = "<!-- Written by `make pages`. Do not edit. -->"
_CASES = """\
# The cases behind each R function

For each function in the [table of calls](r-to-python.md), these are the calls that its cases make in both languages.
`rparity verify -k CASE` reports a case's whole code and data.

The [digits of agreement](conformance.md#tolerances) are those of the value that agrees least in a case, rounded down.
A case with a wide tolerance gives the reason. What no R package computes is listed [apart](#other-evidence)."""
_COMBINED = """\
## Other uses of R packages

In these cases an R package gives the answer, but the Python is not that of its line in the table of calls."""
_OTHER_EVIDENCE = """\
## Other evidence

These cases are **not agreement with an R package**. Their reference is a formula that we wrote out in R, an answer in
closed form, or a published table."""
_DEVIATIONS = """\
# Known deviations from R

Here rparity departs from R on purpose: where R is wrong, where it has another convention, and where it answers input
that we refuse. `rparity verify -k CASE` reports both values, and fails if the gap moves or closes.
Each guide also lists where its conventions differ from R's."""


def replay() -> list[Result]:
    """The cases that every installation can run."""
    cases = [case for case in builtin_cases() if not (isinstance(case.data, OutsideData) or case.extra)]
    results = [run_case(case, GOLDENS) for case in cases]
    if failed := [result.case.id for result in results if result.verdict in (Verdict.DIFFERS, Verdict.NOT_RUN)]:
        raise SystemExit(f"These cases do not agree with R: {', '.join(failed)}. Run `rparity verify`.")
    order = [*pyimpl.SUBJECTS, *sorted(_subject(case) for case in cases)]
    return sorted(results, key=lambda result: order.index(_subject(result.case)))


def pages(results: list[Result]) -> dict[Path, str]:
    """What each file should hold."""
    readme, evidence = (ROOT / "README.md").read_text("utf-8"), by_function(results)
    return {
        ROOT / "README.md": re.sub(
            r"(?<=\n\n)`rparity verify` replays .*?(?=\n\n)", _counts(results), readme, flags=re.S
        ),
        LISTED: without_adapted(LISTED.read_text("utf-8")),
        ROOT / "docs/r-to-python.md": "\n\n".join([INTRODUCTION, _MADE_BY, *by_package(evidence)]) + "\n",
        ROOT / "docs/cases.md": "\n\n".join([_CASES, _MADE_BY, *_cases(results, evidence)]) + "\n",
        ROOT / "docs/deviations.md": "\n\n".join([_DEVIATIONS, _MADE_BY, *_deviations(results)]) + "\n",
    }


def _counts(results: list[Result]) -> str:
    n = Counter(map(kind_of, results))
    published = f"in {n[Kind.PUBLISHED]} with a published table, " if n[Kind.PUBLISHED] else ""
    text = (
        f"`rparity verify` replays {len(results):,} cases. In {n[Kind.PACKAGE]}, rparity "
        "[agrees with an R package](docs/r-to-python.md), mostly to ten digits or more. "
        f"In {n[Kind.CLOSED_FORM]} it agrees with a closed form, {published}and in "
        f"{n[Kind.TRANSCRIPTION]} with R code that we wrote. It [departs from R](docs/deviations.md) in "
        f"{n[Kind.R_IS_WRONG]} where R is wrong, and in {n[Kind.CONVENTION]} by another convention. The others compare "
        f"no number: in {n[Kind.BOTH_REFUSE]} both refuse the input, and in {n[Kind.PYTHON_REFUSES]} only rparity does."
    )
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False)


def _cases(results: list[Result], evidence: dict[str, list[Result]]) -> Iterator[str]:
    deviating = {
        name for result in results if result.verdict is Verdict.KNOWN_DEVIATION for name in subjects(result.case)
    }
    yield "## Agreement with R packages"
    for name in sorted(filter(has_section, evidence), key=str.casefold):
        yield from [f"### `{name}`", *["See also the [known deviations](deviations.md)."] * (name in deviating)]
        rows = []
        for group in _declarations(evidence[name]):
            calls = _lines(r_calls(group[0].case)[name]), _lines(python_calls(group[0].case))
            rows.append([*calls, digits(group), _about(group, "".join(calls))])
        yield table(["R", "Python", "Digits", "Case"], rows)

    agreeing = [result for result in results if result.verdict is Verdict.AGREES and not result.case.refusal]
    filed = {result.case.id for name in filter(has_section, evidence) for result in evidence[name]}
    packaged = [one for one in agreeing if one.case.evidence is Evidence.PACKAGE and one.case.id not in filed]
    yield from (_COMBINED, _other_cases(packaged), _OTHER_EVIDENCE)
    for heading, members in _by_subject(result for result in agreeing if result.case.evidence is not Evidence.PACKAGE):
        yield from (f"### {heading}", _other_cases(members))


def _other_cases(results: list[Result]) -> str:
    rows = []
    for group in _declarations(results):
        case, python = group[0].case, _lines(python_calls(group[0].case))
        evidence = _lines(subjects(case)) if case.evidence is Evidence.PACKAGE else ""
        rows.append([evidence or case.evidence, python, digits(group), _about(group, python)])
    return table(["Evidence", "Python", "Digits", "Case"], rows)


def _deviations(results: list[Result]) -> Iterator[str]:
    for heading, members in _by_subject(result for result in results if result.verdict is Verdict.KNOWN_DEVIATION):
        rows = []
        for group in _grouped(members, lambda case: [repr(_departure(case))]).values():
            functions = dict.fromkeys(name for result in group for name in subjects(result.case))
            cases = "<br>".join(escaped(result.case.id) for result in group)
            rows.append(
                [
                    "<br>".join(map(code, functions)),
                    _KINDS[kind_of(group[0])],
                    *map(escaped, _departure(group[0].case)),
                    cases,
                ]
            )
        yield f"## {heading}"
        yield table(["R", "Kind", "Why", "What rparity gives", "Cases"], rows)


def _departure(case: Case) -> tuple[str, str]:
    if case.refusal:
        return case.refusal.reason, "An error"
    assert case.deviation
    return case.deviation.reason, case.deviation.right_source


def _grouped(results: Iterable[Result], keys: Callable[[Case], Iterable[str]]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        for key in keys(result.case):
            groups[key].append(result)
    return groups


def _subject(case: Case) -> str:
    folder = case.python.__module__.split(".")[2]
    return _FOLDERS.get(folder, folder)


def _by_subject(results: Iterable[Result]) -> Iterable[tuple[str, list[Result]]]:
    return _grouped(results, lambda case: [_subject(case).replace("_", " ").capitalize()]).items()


def _declarations(results: list[Result]) -> Iterable[list[Result]]:
    """The variants of one declaration together."""
    return _grouped(results, lambda case: [f"{id(case.python)} {case.evidence}"]).values()


def _about(variants: list[Result], calls: str) -> str:
    """What the case asks, the values of the options in `calls`, and the reason for a wide tolerance."""
    cases = [result.case for result in variants]
    family, function = cases[0].id.partition("/")[0], cases[0].python.__name__.replace("_", "-").rstrip("-")
    parts = [f"**{family}/{function}**<br>{escaped(cases[0].title)}"]
    for option in dict.fromkeys(name for case in cases for name in case.options):
        values = dict.fromkeys(repr(case.options[option]) for case in cases if option in case.options)
        if re.search(rf"\b{option}\b(?! ?=)", calls):
            parts.append(f"{code(option)} is {' or '.join(map(code, values))}.")
    tolerances = [tolerance for case in cases for tolerance in (case.tolerance, *case.tolerances.values())]
    parts += dict.fromkeys(escaped(one.reason) for one in tolerances if max(one.rtol, one.atol) > ITERATIVE.rtol)
    return " ".join(parts)


def _lines(calls: list[str]) -> str:
    distinct = list(dict.fromkeys(calls))
    return "<br>".join([*map(code, distinct[:_MOST_SHOWN]), *["…"] * (len(distinct) > _MOST_SHOWN)])


if __name__ == "__main__":
    for path, content in pages(replay()).items():
        write_atomically(path, content)
