"""The report of a run: a JSON record, and its views as HTML, JUnit XML and Markdown."""

import json
from pathlib import Path

from conformance.report.html import render_html
from conformance.report.junit import render_junit
from conformance.report.markdown import render_markdown
from conformance.report.record import Record
from pyimpl.core.files import write_together


def write_report(record: Record, folder: Path) -> Path:
    """Write report.json, report.html, junit.xml and summary.md, and return the path of the page."""
    text = json.dumps(record, indent=1, allow_nan=False) + "\n"
    contents = {
        "report.json": text,
        "junit.xml": render_junit(record),
        "summary.md": render_markdown(record),
        "report.html": render_html(text),
    }
    write_together(folder, contents)
    return folder / "report.html"
