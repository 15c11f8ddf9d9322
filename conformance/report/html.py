"""The record as one self-contained page."""

import json

from conformance.data import sha256
from conformance.report.calls import NOT_CHECKED, by_defect, places
from conformance.report.summary import Group, grouped, headline, is_users, remarks
from pyimpl.reports.pages import render_page


def render_html(record_text: str) -> str:
    """The page shows the text of report.json and nothing else, and states its hash."""
    record = json.loads(record_text)
    cases = record["cases"]
    return render_page(
        "conformance.report",
        "shadow.html"
        if "shadow" in record
        else "conformance.html"
        if record["command"] == "verify"
        else "comparison.html",
        headline=headline(record),
        record=record,
        record_sha256=sha256(record_text),
        everything=Group("all", cases),
        families=grouped(cases, "family"),
        requirements=grouped(cases, "requirement"),
        remarks={case["id"]: remarks(case) for case in cases if is_users(case)},
        not_checked=NOT_CHECKED,
        places=(found := places(record) if "shadow" in record else []),
        defects=by_defect(found),
    )
