"""Everything about a run, as plain data. docs/formats.md describes it."""

import dataclasses
import platform
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from conformance.case import Case
from conformance.comparison import SIDES, Comparison
from conformance.quantities import json_number
from conformance.report import origin
from conformance.runner import Result, exit_code
from conformance.scope import Scope
from conformance.tally import kind_of, tally
from conformance.verdict import Verdict

FORMAT = "rparity-report"
FORMAT_VERSION = 1
_SHOWN_VALUES = 8
# Warnings after which two equal numbers may both be wrong.
_ALERTS = {
    "non-convergence": r"(?i)converg|iteration|infinite|singular|separation|numerically 0 or 1",
    "dropped rows": r"(?i)^(?=.*\b(?:row|obs|case|record|patient|subject|value|missing))"
    r"(?=.*(?:drop|remov|delet|omit|exclu|left out))",
}

Record = dict[str, Any]


def build_record(
    results: list[Result],
    scope: Scope,
    left_out: Sequence[tuple[Case, str]],
    *,
    command: str = "verify",
    sides: tuple[str, str] = SIDES,
    files: Mapping[Path, str] | None = None,
    start: Path | None = None,
    intended_use: str = "",
    operator: str = "",
) -> Record:
    """It holds of a user's results only what a report may.

    `sides` names what is checked and its reference. `files` are those that the user named, with their roles, and
    their paths are given from `start`, or else from the current folder.
    """
    cases = [_case(result, result.case.matching.discreet(result)) for result in results]
    counts, used = Counter(result.verdict for result in results), origin.files_of(results, files or {})
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": command,
        "command_line": origin.command_line(),
        "git": origin.commit_of(next(iter(used)).parent) if used else None,
        "sides": list(sides),
        "intended_use": intended_use,
        "operator": operator,
        "mode": "live" if scope.live else "replay",
        "exit_code": exit_code(results),
        "counts": {verdict.value: counts[verdict] for verdict in Verdict},
        "kinds": tally(case["kind"] for case in cases),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": {
            "python": origin.python_versions(results),
            "r_recorded": origin.r_versions([result.golden for result in results]),
            "r_live": origin.r_versions([result.live for result in results]),
        },
        "pyimpl_sha256": origin.source_hash(),
        "files": origin.described_files(used, start or Path.cwd()),
        "baseline": None,
        "witnesses": [],
        "left_out": [{"id": case.id, "requirement": case.requirement, "reason": reason} for case, reason in left_out],
        "cases": cases,
    }


def unabridged(record: Record, results: list[Result]) -> Record:
    """With all that the report leaves out. It is for the user's own terminal, and is never written."""
    cases = zip(record["cases"], results, strict=True)
    return record | {"cases": [shown | _case(result, result) for shown, result in cases]}


def joined(records: list[Record]) -> Record:
    """The records of separate comparisons in one run, as one."""
    cases = sorted((case for record in records for case in record["cases"]), key=lambda case: case["id"])
    versions = {"python": {name: found for record in records for name, found in record["versions"]["python"].items()}}
    for kind in ("r_recorded", "r_live"):
        pairs = {(name, one) for record in records for name, found in record["versions"][kind].items() for one in found}
        versions[kind] = origin.by_name(pairs)
    files = {(file["path"], file["sha256"]): file for record in records for file in record["files"]}
    return records[0] | {
        "git": next((record["git"] for record in records if record["git"]), None),
        "mode": "live" if all(record["mode"] == "live" for record in records) else "replay",
        "exit_code": max(record["exit_code"] for record in records),
        "counts": {verdict.value: sum(record["counts"][verdict] for record in records) for verdict in Verdict},
        "kinds": tally(case["kind"] for case in cases),
        "versions": versions,
        "files": [files[key] for key in sorted(files)],
        "cases": cases,
    }


def _case(whole: Result, result: Result) -> Record:
    """`result` is what may be shown of `whole`."""
    case, judgement, golden, r = result.case, result.judgement, result.golden, result.r
    return {
        "id": case.id,
        "title": case.title,
        "requirement": case.requirement,
        "verdict": judgement.verdict.value,
        "kind": kind_of(result).value,
        "reason": judgement.reason,
        "evidence": case.evidence.value,
        "digits": judgement.digits,
        "live": result.live is not None,
        "seconds": round(result.seconds, 3),
        "data": case.data.description,
        "r_code": case.r_code,
        "r_quantities": dict(case.script.quantities) if case.script else {},
        "seed": case.script and case.script.seed,
        "python_code": case.python_code,
        "quantities": _comparisons(judgement.comparisons),
        "public": dict(case.public),
        "known_causes": [dataclasses.asdict(lead) for lead in judgement.known_causes],
        "published": _comparisons(judgement.published),
        "sources": list(dict.fromkeys(published.source for published in case.published)),
        "drift": _comparisons(judgement.drift),
        "deviation": case.deviation
        and {
            "reason": case.deviation.reason,
            "convention": case.deviation.convention,
            "right_source": case.deviation.right_source,
            "right_code": case.right_code,
            "gaps": _comparisons(judgement.gaps),
        },
        "refusal": case.refusal
        and {
            "reason": case.refusal.reason,
            "python_error": judgement.refusal,
            "r_error": r and r.error,
            "r_values": {
                name: [json_number(value) for value in quantity.values.ravel()[:_SHOWN_VALUES].tolist()]
                for name, quantity in (r.values if r else {}).items()
            },
        },
        "r_warnings": _warnings(result)["R"],
        "python_warnings": result.python_warnings,
        "alerts": _alerts(whole, result) if case.script else [],
        "r_settings": r.settings if r else {},
        "r_outside": r.outside if r else [],
        "r_log": r.log if r else "",
        "golden": golden
        and {
            "recorded": golden.recorded,
            "versions": golden.versions,
            "sha256": result.golden_sha256,
            # A user's files have their own hashes, which sha256sum confirms.
            "data_sha256": None if case.verbatim and case.data.in_files else golden.data_sha256,
            "code_sha256": None if case.verbatim else golden.code_sha256,
        },
    }


def _warnings(result: Result) -> dict[str, list[str]]:
    return {"R": result.r.warnings if result.r else [], "Python": result.python_warnings}


def _alerts(whole: Result, result: Result) -> list[Record]:
    """A warning is classed by its whole text, and given as it may be shown."""
    return [
        {"side": side, "kind": kind, "text": shown}
        for side, texts in _warnings(whole).items()
        for text, shown in zip(texts, _warnings(result)[side], strict=True)
        for kind, pattern in _ALERTS.items()
        if re.search(pattern, " ".join(text.split())[:500])
    ]


def _comparisons(comparisons: list[Comparison]) -> list[Record]:
    items = [dataclasses.asdict(item, dict_factory=_for_json) | {"status": item.status.value} for item in comparisons]
    return [{key: value for key, value in item.items() if key != "excused"} for item in items]


def _for_json(fields: list[tuple[str, Any]]) -> Record:
    return {key: list(value) if isinstance(value, tuple) else json_number(value) for key, value in fields}
