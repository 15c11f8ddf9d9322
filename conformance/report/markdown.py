"""The record in brief, as Markdown for a CI page."""

import re
from collections.abc import Iterable, Sequence

from conformance.report.calls import NOT_CHECKED, places
from conformance.report.record import Record
from conformance.report.summary import difference, failing, grouped, headline, is_users, remarks
from pyimpl.reports.pages import printable

_MAX_ROWS = 40
_MARKUP = re.compile(r"[\\`*_\[\]<>|&$~#@]|:(?=//)")


def render_markdown(record: Record) -> str:
    cases, verdicts = record["cases"], list(record["counts"])
    parts = [f"## {escaped(headline(record))}"]
    if record["command"] == "verify":
        rows = [
            [group.name, *(group.counts[verdict] or "" for verdict in verdicts), min(group.digits, default="")]
            for group in grouped(cases, "family")
        ]
        parts += table("", ["Family", *map(str.capitalize, verdicts), "Fewest digits"], rows, limit=len(rows))
        parts += table("", ["What the verdicts amount to", "Cases"], list(record["kinds"].items()))
    elif "shadow" in record:
        parts.append(NOT_CHECKED)
        parts += table(
            "Known defects of R",
            ["Where", "Function", "What"],
            [[one.name, one.function, f"{text} {why}"] for one in places(record) for why, text in one.defects.items()],
        )
        calls = [[one.name, one.function, one.n_calls, one.verdict, one.digits] for one in places(record)]
        parts += table("Calls", ["Where", "Function", "Calls", "Verdict", "Digits"], calls, limit=10 * _MAX_ROWS)
    else:
        quantities = sorted((item for case in cases for item in case["quantities"]), key=lambda item: item["agrees"])
        rows = [[q["quantity"], q["status"], q["digits"]] for q in quantities]
        parts += table("", ["Quantity", "Verdict", "Digits"], rows)
    attention = []
    for case in (case for case in cases if case["verdict"] in ("differs", "not run")):
        attention += [
            [case["id"], difference(item, record["sides"]), " ".join(lead["text"] for lead in item["leads"])]
            for item in failing(case)
        ] or [[case["id"], case["reason"], ""]]
        attention += [[case["id"], "Known cause", lead["text"]] for lead in case["known_causes"]]
    parts += table("What needs attention", ["Case", "What", "Lead"], attention)
    noted = [[case["id"], text] for case in cases if is_users(case) for text in remarks(case)]
    parts += table("Warnings and exceptions", ["Case", "What"], noted, limit=len(noted))
    if record["left_out"]:
        parts.append(f"Left out of this run: {len(record['left_out'])}. The report names them.")
    if changed := record["baseline"]:
        parts += [f"### Since {escaped(changed['created'])}", *(_changes(changed) or ["Nothing has changed."])]
    return printable("\n\n".join(parts)) + "\n"


def _changes(changed: Record) -> list[str]:
    parts = table("", ["Verdict of", "Before", "Now"], [list(item.values()) for item in changed["verdicts"]])
    rows = [list(item.values()) for item in changed["tolerances"]]
    parts += table("", ["Tolerance in", "Quantity", "Before", "Now", "Change"], rows)
    for kind in ("lost", "gained"):
        rows = [list(item.values()) for item in changed[f"digits_{kind}"]]
        parts += table("", [f"Digits {kind} in", "Quantity", "Before", "Now"], rows)
    parts += table("", ["Version of", "Before", "Now"], [list(item.values()) for item in changed["versions"]])
    return parts + [f"Cases {kind}: {len(changed[kind])}." for kind in ("added", "removed") if changed[kind]]


def table(title: str, headings: Sequence[str], rows: Sequence[Iterable[object]], limit: int = _MAX_ROWS) -> list[str]:
    """Its paragraphs, or none if there are no rows."""
    if not rows:
        return []
    lines = [headings, ["---"] * len(headings), *([escaped(cell) for cell in row] for row in rows[:limit])]
    more = [f"The report has {len(rows) - limit} more."] if len(rows) > limit else []
    return [*([f"### {title}"] if title else []), "\n".join(f"| {' | '.join(line)} |" for line in lines), *more]


def escaped(value: object) -> str:
    """Users' text stays text, on one line."""
    return "" if value is None else _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
