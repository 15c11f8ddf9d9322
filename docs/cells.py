"""The tables of the pages that are made from the cases, as Markdown."""

import re
from collections.abc import Callable, Iterable, Sequence

from conformance.runner import Result


def digits(results: list[Result], summary: Callable[[list[float]], float] = min) -> str:
    return str(int(summary([result.judgement.digits or 0 for result in results])))


def code(text: str) -> str:
    # Markdown's dialects disagree on a bar or a backtick inside a table's code.
    if "|" in text or "`" in text:
        return "<code>" + re.sub(r"[^A-Za-z0-9 (),.=]", lambda mark: f"&#{ord(mark[0])};", text) + "</code>"
    return f"`{text}`"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, ["---"] * len(headings), *rows])
