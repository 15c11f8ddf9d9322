"""The table of calls: a line for each R function, with the cases that are evidence for it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from conformance.case import Case, Evidence
from conformance.runner import Result
from conformance.verdict import Verdict
from docs.case_code import formulas, main_names, python_calls, r_calls
from docs.cells import code, digits, median_digits, table
from docs.functions import Function, functions, method_of

INTRODUCTION = """\
# From R to Python

Each line has an R function and the Python that does its job. Search the page for your function, or choose its package.
A link leads to the calls that its cases make in both languages, with their options.

- **Python.** `rp` is `pyimpl`, `stats` is `scipy.stats`, `sm` is `statsmodels.api`, and `smf` is
  `statsmodels.formula.api`. A name such as `fit` or `curve` is the result of an earlier call.
- **Digits** is the median of the [digits of agreement](conformance.md#tolerances) over the quantities in the
  function's cases, and **Fewest** the least. Past ten they are rounding error, and a value that is 0 but for rounding
  shows none. A dash means that no case of `rparity verify` is seen to call both, as for a function that only draws.
- **Shadow** says whether `rparity shadow` checks the function where your own R script calls it.

Where R is wrong, see the [known deviations](deviations.md)."""

# A case is filed under a function of a later rank only if it calls none of an earlier one. All others come first.
_LATER_RANKS = [
    {"anova", "cph", "coxph", "glm", "lm", "loess", "lowess", "lrm", "psm", "roc", "survfit", "survreg"},
    {"Miwa", "pmvnorm", "quantile", "rcspline.eval", "rnorm", "runif", "sample", "Surv", "timepoints"},
]
_FORMULA_TERMS = {"bs", "cut", "lsp", "ns", "pol", "poly", "rcs", "strata"}


def has_section(function: str) -> bool:
    """Not the terms of a formula, nor the methods of a fit: their cases are about something else, and stand there."""
    _, maker = method_of(function) or (None, None)
    return not maker and _name(function) not in _FORMULA_TERMS


def subjects(case: Case) -> list[str]:
    """The R functions that a case is about."""
    called = list(filter(has_section, r_calls(case)))
    shared = [name for name in _on_both_sides(case, called) if _name(name) not in _LATER_RANKS[-1]]
    return _first_rank(shared or [name for name in called if not method_of(name)])


def by_function(results: list[Result]) -> dict[str, list[Result]]:
    """The cases that agree with each function.

    These are the cases about it that use its Python; or else any that call both; or else those about it that use other
    Python of ours. So a function that the table lacks is added by its case.
    """
    about, in_passing, otherwise = (defaultdict[str, list[Result]](list) for _ in range(3))
    for result in results:
        case = result.case
        if result.verdict is Verdict.AGREES and case.evidence is Evidence.PACKAGE and not case.refusal:
            shared = _on_both_sides(case, r_calls(case))
            for name in subjects(case):
                if name in shared or python_calls(case):
                    (about if name in shared else otherwise)[name].append(result)
            for name in shared:
                in_passing[name].append(result)
    return {**otherwise, **in_passing, **about}


def by_package(evidence: dict[str, list[Result]]) -> Iterator[str]:
    names = sorted({*functions(), *evidence}, key=lambda name: name.casefold().split("::"))
    packages = {package: list(members) for package, members in groupby(names, lambda name: name.partition("::")[0])}
    yield " · ".join(f"[{package}](#{_anchor(package)})" for package in packages)
    for package, members in packages.items():
        yield f"## {package}"
        yield table(["R", "Python", "Digits", "Fewest", "Shadow"], (_row(one, evidence.get(one)) for one in members))


def _row(name: str, results: list[Result] | None) -> list[str]:
    function = functions().get(name, Function(()))
    others = [result.case for result in results or () if not _on_both_sides(result.case, [name])]
    used = dict.fromkeys(call for case in others for call in _main_calls(case))
    in_r = code(_name(name))
    return [
        f"[{in_r}](cases.md#{_anchor(name)})" if results and has_section(name) else in_r,
        "<br>".join(map(code, [*function.python, *used])),
        *([median_digits(results), digits(results)] if results else ["-", "-"]),
        "yes" if function.shadowed else "no",
    ]


def _main_calls(case: Case) -> list[str]:
    return [f"rp.{name}(...)" for name in main_names(case)] or python_calls(case)[:1]


def _on_both_sides(case: Case, called: Iterable[str]) -> list[str]:
    python = f"{case.python_code} {formulas(case)}"
    return [name for name in called if name in functions() and functions()[name].is_used_in(python)]


def _first_rank(called: list[str]) -> list[str]:
    ranks = {name: sum(n * (_name(name) in rank) for n, rank in enumerate(_LATER_RANKS, 1)) for name in called}
    return [name for name in called if ranks[name] == min(ranks.values())]


def _name(function: str) -> str:
    return function.partition("::")[2]


def _anchor(heading: str) -> str:
    return re.sub("[.:]", "", heading).lower()
