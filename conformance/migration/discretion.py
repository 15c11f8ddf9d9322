"""A result as a report may hold it: what the allow-list does not show to be safe is given by its position."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from itertools import groupby

from conformance.comparison import Comparison, Element, Lead
from conformance.excuses import look_up
from conformance.golden import Golden
from conformance.migration.alignment import parent_of
from conformance.migration.allow_list import WITHHELD, AllowList, pieces_of
from conformance.runner import Result
from pyimpl.core.errors import plural

# Names that say that a number sums up many rows; and those that say that it picks one out.
STATISTICS = set(
    """accuracy aic alpha auc auroc average avg beta bias bic brier chi chisq ci coef coefficient coefficients coefs
    concordance conf confint cor corr correlation count counts cov covariance deviance df dxy effect err estimate
    estimates events hr ici idi intercept ipa kappa lcl likelihood loglik lower lrt lsmean lsmeans mean means mse n nobs
    npv nri nrow odds oe or p parameter params ppv pr proportion pval pvalue pvalues ratio rmse rr sd se sensitivity
    sigma slope specificity squared stat statistic std stderr sum total ucl upper var variance vcov""".split()  # noqa: SIM905
)
ONE_ROW = set(
    """each first fitted highest individual last lowest max maximum median min minimum patient pred predict predicted
    quantile range resid residual residuals row subject""".split()  # noqa: SIM905
)
_MOST_LABELLED, _MOST_UNLABELLED = 100, 2
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_TRAIT = re.compile(r" \((?:levels|label|type|names of axis \d)\)$")
_LEADS_WITH_VALUES = ("scale", "offset")
_LOG_LINES = 2000


def discreet(result: Result, code: str) -> Result:
    """`code` is the text that the report prints anyway."""
    case = result.case
    quantities = [
        f"{name} = {expression}" for name, expression in (case.script.quantities if case.script else {}).items()
    ]
    code = "\n".join([code, *quantities])
    # Of the functions that R ran, the names are code. Their quoted text and their numbers may be data.
    helpers = re.sub(r"\b\d[\w.]*", "", _QUOTED.sub("", result.r.functions)) if result.r else ""
    files = [path.name for path in (*result.r_files(), *result.python.code, *result.inputs.files)]
    packages = [*(result.r.versions if result.r else ()), *result.python.versions]
    allowed = AllowList("\n".join([code, helpers, *files, *packages]), result.inputs, case.public)
    return shown_by(View(result, code, allowed), result)


def shown_by(view: View, result: Result) -> Result:
    """What a view lets a report hold of a result."""
    judgement, allowed = result.judgement, view.allowed
    judgement = replace(
        judgement,
        message=judgement.message if result.own_words else allowed.message(judgement.message),
        refusal=judgement.refusal and allowed.message(judgement.refusal),
        comparisons=view.of(judgement.comparisons),
        published=view.of(judgement.published),
        gaps=view.of(judgement.gaps),
        drift=view.of(judgement.drift),
    )
    golden, live = (answer and _without_values(answer, allowed) for answer in (result.golden, result.live))
    warned = [allowed.message(warning) for warning in result.python_warnings]
    return replace(result, judgement=judgement, golden=golden, live=live, python_warnings=warned)


def _without_values(answer: Golden, allowed: AllowList) -> Golden:
    lines, log = [line for line in answer.log.splitlines() if line.strip("# ")], []
    marked = [(False, line) for line in lines[:-_LOG_LINES]]
    marked += [(allowed.allows_line(line), line) for line in lines[-_LOG_LINES:]]
    for shown, run in groupby(marked, key=lambda item: item[0]):
        texts = [line for _, line in run]
        log += texts if shown else [f"<{plural(len(texts), 'line')} withheld>"]
    warnings, error = list(map(allowed.message, answer.warnings)), answer.error and allowed.message(answer.error)
    return replace(
        answer, values={}, right={}, warnings=warnings, error=error, log="\n".join(log), functions="", calls=b""
    )


class View:
    """The comparisons of a result, without the names and values that no rule allows."""

    def __init__(self, result: Result, code: str, allowed: AllowList) -> None:
        self._public, self._inputs, self._code, self.allowed = result.case.public, result.inputs, code, allowed
        self._places: dict[tuple[str, ...], dict[str, int]] = {}

    def of(self, comparisons: list[Comparison]) -> list[Comparison]:
        # Beside a name or a date that is withheld, the numbers of as many rows are that patient's too.
        records = {(parent_of(item.quantity), item.size) for item in comparisons if self._names_someone(item)}
        return [self._one(item, (parent_of(item.quantity), item.size) in records) for item in comparisons]

    def _one(self, item: Comparison, in_a_record: bool) -> Comparison:
        if look_up(item.quantity, self._public):
            return item
        name, allows = self._name(item.quantity), self.allowed.allows
        elements = [self._main(item), *item.worst] if item.element is not None else []
        shown = name == item.quantity and not in_a_record and all(self._shows(item, one) for one in elements)

        def placed(one: Element) -> Element:
            one = one if shown else replace(one, actual=None, expected=None)
            return one if allows(one.label or "") else replace(one, element=one.position, label=None)

        elements = list(map(placed, elements))
        return replace(
            item,
            **vars(elements[0]) if elements else {},
            quantity=name,
            problem=item.problem and self._problem(item),
            worst=tuple(elements[1:]),
            pairs=tuple(pair for pair in item.pairs if all(map(allows, pair))),
            leads=tuple(_lead(lead, item.quantity, name, shown) for lead in item.leads),
            withheld=None if shown or not elements else "values",
        )

    def _name(self, quantity: str) -> str:
        """A part that is withheld becomes its position in its list, as R would index it."""
        trait = found[0] if (found := _TRAIT.search(quantity)) else ""
        parts, shown = tuple(quantity.removesuffix(trait).split("$")), []
        for depth, part in enumerate(parts):
            siblings = self._places.setdefault(parts[:depth], {})
            place = siblings.setdefault(part, len(siblings) + 1)
            shown.append(part if part == str(place) or self.allowed.allows(part) else f"[[{place}]]")
        return "$".join(shown) + trait

    def _problem(self, item: Comparison) -> str:
        problem = item.problem or ""
        text = _QUOTED.sub(lambda quote: quote[0] if self.allowed.allows(quote[0]) else WITHHELD, problem)
        text = re.sub(f"{WITHHELD}(?:, {WITHHELD})+", WITHHELD, text)
        return text if text == problem or not item.position else f"{text}; the first is at {item.position}"

    def _names_someone(self, item: Comparison) -> bool:
        texts = [value for value in (item.actual, item.expected) if isinstance(value, str)]
        return not _TRAIT.search(item.quantity) and not all(map(self.allowed.allows, texts))

    def _shows(self, item: Comparison, one: Element) -> bool:
        values = [value for value in (one.actual, one.expected) if value is not None and value == value]
        if _TRAIT.search(item.quantity):
            return all(self.allowed.allows(str(value)) for value in values)
        if not self.allowed.allows(one.label or "") or any(part.isdecimal() for part in item.quantity.split("$")):
            return False
        few = self._are_few(item, one)
        if texts := [value for value in values if isinstance(value, str)]:
            return few and all(self.allowed.allows(text) and not self.allowed.is_a_cell(text) for text in texts)
        if self._inputs.are_results:
            return few and self._is_a_statistic(item, one)
        lengths = {float(len(table)) for table in self._inputs.tables}
        numbers = [float(value) for value in values if abs(float(value)) != float("inf")]
        if any(number not in lengths and self.allowed.may_be_an_input(number) for number in numbers):
            return False
        # 0, 1 and other small whole numbers stand in any code, and are also patients' outcomes.
        r = one.expected
        constant = isinstance(r, float) and self.allowed.is_in_code(r) and (r % 1 > 0 or abs(r) >= 1000)
        return constant or (few and self._is_a_statistic(item, one))

    def _are_few(self, item: Comparison, one: Element) -> bool:
        return item.size <= (_MOST_LABELLED if re.search(r"[^\W\d_]|%", one.label or "") else _MOST_UNLABELLED)

    def _is_a_statistic(self, item: Comparison, one: Element) -> bool:
        """By its name, its label, or the function that R's code gives it by."""
        if (one.label or "").isdecimal():
            return False
        whole = re.escape(item.quantity.partition("$")[0])
        calls = re.findall(rf"(?<![\w.]){whole}\s*=\s*((?:[\w.:]+\()+)", self._code)
        words = pieces_of(" ".join([item.quantity, one.label or "", *calls[:1]]))
        return bool(words & STATISTICS) and not words & ONE_ROW

    @staticmethod
    def _main(item: Comparison) -> Element:
        return Element(
            item.element or "", item.label, item.position or "", item.actual, item.expected, item.digits or 0
        )


def _lead(lead: Lead, quantity: str, name: str, shown: bool) -> Lead:
    """A lead may give a line of settings with the quantity's name, or a constant that the values differ by."""
    text = lead.text.replace(json.dumps(quantity, ensure_ascii=False), json.dumps(name, ensure_ascii=False))
    if lead.cause in _LEADS_WITH_VALUES and not shown:
        text = re.sub(r"[-+]?\d[\d.e+-]*(?= times R| throughout)", WITHHELD, text)
    return Lead(lead.cause, text)
