"""The record as JUnit XML, for a CI server."""

from xml.etree import ElementTree

from conformance.report.record import Record
from conformance.report.summary import remarks
from conformance.verdict import Verdict
from pyimpl.reports.pages import printable

_ELEMENTS = {Verdict.DIFFERS: "failure", Verdict.NOT_RUN: "error"}


def render_junit(record: Record) -> str:
    """A case that differs is a failure, one that did not run an error, and one that was left out is skipped."""
    ran = {case["id"] for case in record["cases"]}
    skipped = [item for item in record["left_out"] if item["id"] not in ran]
    totals = {
        "tests": len(ran) + len(skipped),
        "failures": record["counts"][Verdict.DIFFERS],
        "errors": record["counts"][Verdict.NOT_RUN],
        "skipped": len(skipped),
    }
    root = ElementTree.Element("testsuites")
    attributes = {"name": f"rparity {record['mode']}", "timestamp": record["created"]}
    suite = ElementTree.SubElement(root, "testsuite", attributes | {key: str(count) for key, count in totals.items()})
    for case in [*record["cases"], *skipped]:
        family, _, name = case["id"].rpartition("/")
        test = ElementTree.SubElement(suite, "testcase", classname=family, name=name, time=str(case.get("seconds", 0)))
        if kind := _ELEMENTS.get(case["verdict"]) if "verdict" in case else "skipped":
            ElementTree.SubElement(test, kind, message=case["reason"])
        if notes := _notes(case) if "verdict" in case else []:
            ElementTree.SubElement(test, "system-out").text = "\n".join(notes)
    ElementTree.indent(root)
    return printable(ElementTree.tostring(root, "unicode", xml_declaration=True)) + "\n"


def _notes(case: Record) -> list[str]:
    departure = (case["deviation"] or case["refusal"]) if case["verdict"] == Verdict.KNOWN_DEVIATION else None
    return [*([f"Known deviation: {departure['reason']}"] if departure else []), *remarks(case)]
