"""The end of a command that compares: write the report, print it in brief, and exit with its verdict."""

from pathlib import Path
from typing import NoReturn

import typer
from rich.table import Column

from conformance.cli.terminal import console, errors, family_table, new_table
from conformance.report import write_report
from conformance.report.baseline import changes
from conformance.report.record import Record
from conformance.report.summary import Group, grouped, headline
from conformance.report.text import describe_case, describe_changes, describe_pairs
from pyimpl.core.extras import how_to_install

_MAX_ROWS = 60


def finish(record: Record, out: Path, baseline: Record | None = None) -> NoReturn:
    record["baseline"] = baseline and changes(baseline, record)
    page = write_report(record, out)
    if record["command"] == "verify":
        _print_suite(record)
    else:
        _print_comparison(record)
    if record["baseline"]:
        console.print("\n".join(describe_changes(record["baseline"])))
    console.print(f"Report: {page}")
    raise typer.Exit(record["exit_code"])


def _print_comparison(record: Record) -> None:
    (case,) = record["cases"]
    if case["verdict"] == "not run":
        errors.print(f"Error: {case['reason']}", style="red")
        return
    numbers = Column("Values", justify="right"), Column("Digits", justify="right")
    table = new_table(Column("Quantity", overflow="fold"), *numbers, "Verdict")
    for item in case["quantities"][:_MAX_ROWS]:
        verdict = ("agrees" if item["agrees"] else "differs") + (", by summary" * (item["withheld"] == "summary"))
        counts = ("", "") if item["problem"] else (f"{item['size']:,}", str(item["digits"]))
        table.add_row(item["quantity"], *counts, verdict, style=None if item["agrees"] else "red")
    if len(case["quantities"]) > _MAX_ROWS:
        table.add_row(f"and {len(case['quantities']) - _MAX_ROWS:,} more")
    console.print(table)
    warned = [f"{side} warned: {text}" for side in ("R", "Python") for text in case[f"{side.lower()}_warnings"][:5]]
    for line in [*describe_pairs(case), *warned, *describe_case(case, record["sides"])]:
        console.print(line)
    console.print(headline(record), style="bold")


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
    console.print(", ".join(f"{count} {verdict}" for verdict, count in record["counts"].items()))
