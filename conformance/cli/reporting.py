"""The start and the end of a command that compares: write the report, print it in brief, and exit with its verdict."""

import textwrap
from pathlib import Path
from typing import NoReturn

import typer
from rich.table import Column

from conformance.ci import in_ci
from conformance.cli.terminal import console, errors, family_table, new_table, print_columns
from conformance.earlier_report import withdraw
from conformance.report import write_report
from conformance.report.baseline import changes, read_baseline
from conformance.report.calls import NOT_CHECKED, by_defect, places
from conformance.report.record import Record, unabridged
from conformance.report.summary import Group, grouped, headline, is_users, remarks
from conformance.report.text import describe_case, describe_changes, describe_pairs
from conformance.runner import Result
from pyimpl.core.extras import how_to_install
from pyimpl.core.files import check_writable

_MAX_ROWS = 60
_STYLES = {"agrees": None, "differs": "red"}


def begin(out: Path, baseline: Path | None = None) -> Record | None:
    """Read the baseline, which may lie in `out`, and clear `out` of the verdict of an earlier run."""
    earlier = read_baseline(baseline) if baseline else None
    check_writable(out)
    withdraw(out)
    return earlier


def finish(record: Record, results: list[Result], out: Path, baseline: Record | None = None) -> NoReturn:
    """The terminal shows what the report withholds, unless it is a CI server's log."""
    record["baseline"] = baseline and changes(baseline, record)
    page = write_report(record, out)
    record = record if in_ci() else unabridged(record, results)
    if record["command"] == "verify":
        _print_suite(record)
    elif "shadow" in record:
        _print_calls(record)
    else:
        _print_comparison(record)
    if record["baseline"]:
        console.print("\n".join(describe_changes(record["baseline"])))
    console.print(f"Report: {page}")
    raise typer.Exit(record["exit_code"])


def _print_comparison(record: Record) -> None:
    (case,) = record["cases"]
    if case["verdict"] == "not run":
        for line in remarks(case):
            errors.print(line)
        errors.print(f"Error: {case['reason']}", style="red")
        return
    numbers = [Column(heading, justify="right") for heading in ("Values", "Differing", "Digits")]
    table = new_table(Column("Quantity", overflow="fold"), *numbers, "Verdict")
    # If not all fit, those that differ come first.
    items = case["quantities"]
    for item in items if len(items) <= _MAX_ROWS else sorted(items, key=lambda item: item["agrees"])[:_MAX_ROWS]:
        size, digits = ("", "") if item["digits"] is None else (f"{item['size']:,}", str(item["digits"]))
        outside = f"{item['n_outside']:,}" if item["n_outside"] else ""
        table.add_row(
            item["quantity"], size, outside, digits, item["status"], style=_STYLES.get(item["status"], "yellow")
        )
    if len(items) > _MAX_ROWS:
        table.add_row(f"and {len(items) - _MAX_ROWS:,} more")
    console.print(table)
    for line in [*describe_pairs(case), *remarks(case), *describe_case(case, record["sides"])]:
        console.print(line)
    console.print(headline(record), style="bold")


def _print_calls(record: Record) -> None:
    found = places(record)
    if found:
        rows = [
            [one.name, one.function, f"{one.n_calls:,}", one.verdict, "" if one.digits is None else str(one.digits)]
            for one in found
        ]
        print_columns(["Where", "Function", "Calls", "Verdict", "Digits"], rows)
    for reason, members in by_defect(found).items():
        console.print(reason, style="yellow")
        for place in members:
            console.print(f"  {place.name}, {place.function}: {place.defects[reason]}", style="yellow")
    for place in found:
        start = f"{place.name}, {place.function}"
        for case in [case for case in place.cases if case["verdict"] == "differs"][:1]:
            console.print(f"{start} differs:", style="red")
            console.print(
                textwrap.indent("\n".join([case["python_code"], *describe_case(case, record["sides"])]), "  ")
            )
        for text in place.gaps:
            console.print(f"{start}: {text}")
    if failure := record["shadow"]["failure"]:
        errors.print(f"Error: {failure}", style="red")
    console.print(headline(record), style="bold")
    console.print(NOT_CHECKED)


def _print_suite(record: Record) -> None:
    cases, verdicts = record["cases"], list(record["counts"])
    table = family_table("Cases", *map(str.capitalize, verdicts), "Fewest digits")
    for group in [*grouped(cases, "family"), Group("all", cases)]:
        counts = [str(group.counts[verdict] or "") for verdict in verdicts]
        table.add_row(
            group.name,
            str(len(group.cases)),
            *counts,
            str(min(group.digits, default="")),
            style="bold" if group.cases is cases else None,
        )
    console.print(table)
    if any(case["digits"] == 0 and case["verdict"] != "differs" for case in cases):
        console.print(
            "A case that passes with 0 digits has a value that is 0 but for rounding, and is within its atol."
        )

    for verdict in ("differs", "not run"):
        for group in grouped([case for case in cases if case["verdict"] == verdict], "reason"):
            console.print(f"{verdict}: {', '.join(case['id'] for case in group.cases)}\n  {group.name}", style="red")
    for case in cases:
        found = [(item["quantity"], lead) for item in case["quantities"] for lead in item["leads"]]
        for name, lead in [*found, *(("known cause", lead) for lead in case["known_causes"])]:
            console.print(f"Lead for {case['id']}, {name}: {lead['text']}")
    for item in record["witnesses"]:
        digits = f"{item['default']} at its defaults, {item['tuned']} tuned"
        console.print(f"Witness: {item['package']}, {item['quantity']} in {item['case']}: {digits}")
    if any(item["package"] == "lifelines" and item["version"] is None for item in record["witnesses"]):
        console.print(f"lifelines is not installed. {how_to_install('lifelines')}")
    for group in grouped(record["left_out"], "reason"):
        # Those that -k leaves out would bury the rest, and the report names them.
        names = "" if group.name.startswith("-k") else f": {', '.join(case['id'] for case in group.cases)}"
        console.print(f"Left out ({len(group.cases)}), as {group.name}{names}")
    for case in filter(is_users, cases):
        for line in remarks(case):
            console.print(f"{case['id']}: {line}")
    print_columns(["Cases", "What the verdicts amount to"], [[str(n), kind] for kind, n in record["kinds"].items()])
    console.print(", ".join(f"{count} {verdict}" for verdict, count in record["counts"].items()))
