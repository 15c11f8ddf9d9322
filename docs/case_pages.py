"""Rewrites what the manual takes from the cases: the table of calls, the known deviations, and the README's counts."""

import ast
import inspect
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from statistics import median

import pyimpl
from conformance.case import Case, Evidence
from conformance.catalogue import GOLDENS, builtin_cases
from conformance.data import OutsideData
from conformance.report.markdown import escaped
from conformance.runner import Result, run_case
from conformance.tally import Kind, kind_of
from conformance.tolerance import ITERATIVE
from conformance.verdict import Verdict
from pyimpl.core.files import write_atomically

ROOT = Path(__file__).parents[1]

# Which package a function is from, where a case calls it without `package::`. The pages are made without R.
_EXPORTS = {
    "base": "sample",
    "stats": "anova binom.test glm lm loess lowess prop.test p.adjust quantile rnorm runif step",
    "cmprsk": "crr cuminc",
    "logistf": "logistf",
    "lme4": "glmer",
    "metafor": "rma rma.mv",
    "nricens": "get.risk.coxph nribin nricens",
    "predRupdate": "pred_predict pred_stacked_regression pred_update",
    "pROC": "auc ci.auc ci.coords ci.se ci.sp ci.thresholds coords cov roc roc.test var",
    "prodlim": "jackknife",
    "riskRegression": "CSC FGR plotCalibration Score",
    "rms": "calibrate contrast cph fastbw lrm nomogram pentrace Predict psm val.prob validate",
    "survIDINRI": "IDI.INF",
    "survival": "basehaz concordance cox.zph coxph finegray royston survdiff survfit survreg survSplit",
    "timeROC": "compare confint SeSpPPVNPV timeROC",
}
# R's generic functions are filed under the method that a function of ours stands for.
_GENERICS = {
    "anova": ("anova", "rms::anova.rms"),
    "effects": ("summary", "rms::summary.rms"),
    "profile_limits": ("confint", "stats::confint"),
}
# The folders of cases that are not named after a subject.
_FOLDERS = {"fitting": "regression", "smoothing": "evaluation"}
# A case is filed under a function of a later rank only if it calls none of an earlier one. All others come first.
_LATER_RANKS = [
    {"anova", "cph", "coxph", "glm", "lm", "loess", "lowess", "lrm", "ns", "psm", "roc", "survfit", "survreg"},
    {
        "Miwa",
        "pmvnorm",
        "pred_input_info",
        "quantile",
        "rcs",
        "rcspline.eval",
        "rnorm",
        "runif",
        "sample",
        "Surv",
        "timepoints",
    },
]
_KINDS = {Kind.R_IS_WRONG: "R is wrong", Kind.CONVENTION: "Convention", Kind.PYTHON_REFUSES: "Refusal"}
_MOST_SHOWN = 4
_R_CALL = re.compile(r"(?<![\w.$:])(do\.call\()?(?:(\w+)::)?([A-Za-z][\w.]*)(?(1),|\()")
_PYTHON_CALL = re.compile(r"\brp\.(\w+)")
_R_TEXT = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")
_SUBJECT = {name: subject for subject in pyimpl.SUBJECTS for name in import_module(f"pyimpl.{subject}").__all__}
_METHODS = {method for name in _SUBJECT if inspect.isclass(item := getattr(pyimpl, name)) for method in dir(item)} - {
    "to_frame"
}

_MADE_BY = "<!-- Written by `make pages`. Do not edit. -->"
_CALLS = """\
# From R to Python

Find the R function below, and follow it to the calls that the cases make in both languages, with `import pyimpl as rp`.
`rparity verify -k CASE` reports a case's whole code and data.

The [digits of agreement](conformance.md#tolerances) are those of the value that agrees least in a case, rounded down.
Past ten they are rounding error, and vary between machines. They are relative, so a value that is 0 but for
rounding shows none, and meets an absolute tolerance. A case with a wide tolerance gives the reason. Where R is
wrong, see the [known deviations](deviations.md). What no R package computes is listed
[apart](#other-evidence)."""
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
    return sorted(results, key=lambda result: pyimpl.SUBJECTS.index(_subject(result.case)))


def pages(results: list[Result]) -> dict[Path, str]:
    """What each file should hold."""
    readme = (ROOT / "README.md").read_text("utf-8")
    return {
        ROOT / "README.md": re.sub(
            r"(?<=\n\n)`rparity verify` replays .*?(?=\n\n)", _counts(results), readme, flags=re.S
        ),
        ROOT / "docs/r-to-python.md": "\n\n".join([_CALLS, _MADE_BY, *_calls(results)]) + "\n",
        ROOT / "docs/deviations.md": "\n\n".join([_DEVIATIONS, _MADE_BY, *_deviations(results)]) + "\n",
    }


def r_calls(case: Case) -> dict[str, list[str]]:
    """The calls that a case is about, as it writes them, by `package::function`."""
    code = case.r_code
    blanked = _R_TEXT.sub(lambda text: " " * len(text[0]), code)
    exports = {
        name: f"{package}::{name}"
        for package in ("base", "stats", *case.packages)
        for name in _EXPORTS.get(package, "").split()
    }
    exports |= dict(_GENERICS[name] for name in _PYTHON_CALL.findall(case.python_code) if name in _GENERICS)
    ranks: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for call in _R_CALL.finditer(blanked):
        name, depth, end = call[3], 1, call.end()
        if function := f"{call[2]}::{name}" if call[2] else exports.get(name):
            while depth:
                depth, end = depth + (blanked[end] == "(") - (blanked[end] == ")"), end + 1
            rank = next((rank for rank, names in enumerate(_LATER_RANKS, 1) if function.partition("::")[2] in names), 0)
            ranks[rank][function].append(_one_line(code[call.start() : end]))
    return dict(ranks[min(ranks)]) if ranks else {}


def python_calls(case: Case) -> list[str]:
    """Its calls of pyimpl's functions, and of the methods of what they return."""
    code, ours = case.python_code, {"rp"}
    calls: list[ast.AST] = []

    def is_ours(node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="rp"))):
                return True
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _METHODS:
                while isinstance(owner, ast.Attribute):
                    owner = owner.value
                return owner.id in ours if isinstance(owner, ast.Name) else is_ours(owner)
        return False

    def visit(node: ast.AST) -> None:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if is_ours(value):
                ours.add(name)
                calls.append(node)
            case _ if is_ours(node):
                calls.append(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    visit(child)

    visit(ast.parse(code))
    written = [_one_line(str(ast.get_source_segment(code, node))) for node in calls]
    return [call for call in written if not (names := _PYTHON_CALL.findall(call)) or {*names} & {*_main_names(case)}]


def _main_names(case: Case) -> list[str]:
    """The names that a case uses from the last of its subjects. The others prepare the input."""
    names = _PYTHON_CALL.findall(case.python_code)
    last = max((_SUBJECT[name] for name in names), key=pyimpl.SUBJECTS.index, default=None)
    return list(dict.fromkeys(name for name in names if _SUBJECT[name] == last))


def _one_line(code: str) -> str:
    return re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])", "", " ".join(code.split()))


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


def _calls(results: list[Result]) -> Iterator[str]:
    agreeing = [result for result in results if result.verdict is Verdict.AGREES and not result.case.refusal]
    by_function = _grouped((result for result in agreeing if result.case.evidence is Evidence.PACKAGE), r_calls)
    deviating = {
        name for result in results if result.verdict is Verdict.KNOWN_DEVIATION for name in r_calls(result.case)
    }
    index, sections = [], []
    for name in sorted(by_function, key=str.casefold):
        members = by_function[name]
        uses = Counter(used for result in members for used in _main_names(result.case))
        members.sort(key=lambda result: -max(uses[used] for used in _main_names(result.case)))
        python = ", ".join(_code(used) for used, _ in uses.most_common(_MOST_SHOWN))
        link = f"[`{name}`](#{re.sub('[.:]', '', name).lower()})"
        index.append([link, python, _digits(members, median), _digits(members)])
        sections += [f"### `{name}`", *["See also the [known deviations](deviations.md)."] * (name in deviating)]
        rows = []
        for group in _declarations(members):
            calls = _lines(r_calls(group[0].case)[name]), _lines(python_calls(group[0].case))
            rows.append([*calls, _digits(group), _about(group, "".join(calls))])
        sections.append(_table(["R", "Python", "Digits", "Case"], rows))
    yield from ("## Agreement with R packages", _table(["R", "Python", "Median digits", "Fewest"], index), *sections)

    yield _OTHER_EVIDENCE
    for heading, members in _by_subject(result for result in agreeing if result.case.evidence is not Evidence.PACKAGE):
        rows = []
        for group in _declarations(members):
            python = _lines(python_calls(group[0].case))
            rows.append([group[0].case.evidence, python, _digits(group), _about(group, python)])
        yield from (f"### {heading}", _table(["Evidence", "Python", "Digits", "Case"], rows))


def _deviations(results: list[Result]) -> Iterator[str]:
    for heading, members in _by_subject(result for result in results if result.verdict is Verdict.KNOWN_DEVIATION):
        rows = []
        for group in _grouped(members, lambda case: [repr(_departure(case))]).values():
            functions = dict.fromkeys(name for result in group for name in r_calls(result.case))
            cases = "<br>".join(escaped(result.case.id) for result in group)
            rows.append(
                [
                    "<br>".join(map(_code, functions)),
                    _KINDS[kind_of(group[0])],
                    *map(escaped, _departure(group[0].case)),
                    cases,
                ]
            )
        yield f"## {heading}"
        yield _table(["R", "Kind", "Why", "What rparity gives", "Cases"], rows)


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
            parts.append(f"{_code(option)} is {' or '.join(map(_code, values))}.")
    tolerances = [tolerance for case in cases for tolerance in (case.tolerance, *case.tolerances.values())]
    parts += dict.fromkeys(escaped(one.reason) for one in tolerances if max(one.rtol, one.atol) > ITERATIVE.rtol)
    return " ".join(parts)


def _digits(results: list[Result], summary: Callable[[list[float]], float] = min) -> str:
    return str(int(summary([result.judgement.digits or 0 for result in results])))


def _lines(calls: list[str]) -> str:
    distinct = list(dict.fromkeys(calls))
    return "<br>".join([*map(_code, distinct[:_MOST_SHOWN]), *["…"] * (len(distinct) > _MOST_SHOWN)])


def _code(text: str) -> str:
    # Markdown's dialects disagree on a bar or a backtick inside a table's code.
    if "|" in text or "`" in text:
        return "<code>" + re.sub(r"[^A-Za-z0-9 (),.=]", lambda mark: f"&#{ord(mark[0])};", text) + "</code>"
    return f"`{text}`"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, ["---"] * len(headings), *rows])


if __name__ == "__main__":
    for path, content in pages(replay()).items():
        write_atomically(path, content)
