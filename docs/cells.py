"""The tables of the pages that are made from the cases, as Markdown."""

import re
from collections.abc import Iterable, Sequence
from statistics import median

from conformance.runner import Result


def digits(results: list[Result]) -> str:
    return str(int(min(result.judgement.digits or 0 for result in results)))


def median_digits(results: list[Result]) -> str:
    quantities = (one for result in results for one in result.judgement.comparisons if one.size and not one.excused)
    return str(int(median(quantity.digits or 0 for quantity in quantities)))


def code(text: str) -> str:
    # Markdown's dialects disagree on a bar or a backtick inside a table's code.
    if "|" in text or "`" in text:
        return "<code>" + re.sub(r"[^A-Za-z0-9 (),.=]", lambda mark: f"&#{ord(mark[0])};", text) + "</code>"
    return f"`{text}`"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, ["---"] * len(headings), *rows])
