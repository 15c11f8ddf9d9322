"""The report of a run: a JSON record, and its views as HTML, JUnit XML and Markdown."""

import json
from pathlib import Path

from conformance.report.html import render_html
from conformance.report.junit import render_junit
from conformance.report.markdown import render_markdown
from conformance.report.record import Record
from pyimpl.core.files import write_together


def write_report(record: Record, folder: Path) -> Path:
    """Write the report's files, and return the path of the page."""
    write_together(folder, report_files(record))
    return folder / "report.html"


def report_files(record: Record) -> dict[str, str]:
    text = json.dumps(record, indent=1, allow_nan=False) + "\n"
    return {
        "report.json": text,
        "junit.xml": render_junit(record),
        "summary.md": render_markdown(record),
        "report.html": render_html(text),
    }
