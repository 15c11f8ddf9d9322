"""What has changed since an earlier report: verdicts, tolerances, digits and versions."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from conformance.inputs import Inputs
from conformance.migration.allow_list import WITHHELD, AllowList
from conformance.report.record import FORMAT, FORMAT_VERSION, Record
from pyimpl import InputError

# The order of rounding alone moves the last digit between machines.
_SMALLEST_CHANGE = 0.5
_NO_LIMITS = (math.inf, math.inf)


def read_baseline(path: Path) -> Record:
    try:
        record: Record = json.loads(path.read_bytes())
        if record["format"] != FORMAT:
            raise ValueError("it is another kind of file")
        if record["format_version"] == FORMAT_VERSION:
            # What is taken from it must fit into the next record.
            json.dumps(record, allow_nan=False)
            changes(record, record)
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is not the report.json of an earlier run ({error}).") from error
    if (version := record["format_version"]) != FORMAT_VERSION:
        raise InputError(f"{path} has format {version!r}, which this rparity cannot read. Upgrade it.")
    return record


def changes(old: Record, new: Record) -> Record:
    before, after = ({case["id"]: case for case in record["cases"]} for record in (old, new))
    shared = [name for name in after if name in before]
    digits = []
    for name in shared:
        was, now = (_digits(cases[name]) for cases in (before, after))
        digits += [
            {"id": name, "quantity": quantity, "before": was[quantity], "after": now[quantity]}
            for quantity in now
            if quantity in was and abs(now[quantity] - was[quantity]) >= _SMALLEST_CHANGE
        ]
    digits.sort(key=lambda item: -abs(item["after"] - item["before"]))
    versions = [_versions(old), _versions(new)]
    return {
        "created": old["created"],
        "verdicts": [
            {"id": name, "before": before[name]["verdict"], "after": after[name]["verdict"]}
            for name in shared
            if before[name]["verdict"] != after[name]["verdict"]
        ],
        "tolerances": [change for name in shared for change in _demands_changed(before[name], after[name])],
        "digits_lost": [item for item in digits if item["after"] < item["before"]],
        "digits_gained": [item for item in digits if item["after"] > item["before"]],
        "versions": [
            {"name": name, "before": versions[0].get(name), "after": versions[1].get(name)}
            for name in versions[0] | versions[1]
            if versions[0].get(name) != versions[1].get(name)
        ],
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
    }


def _demands_changed(old: Record, new: Record) -> Iterator[Record]:
    """To ignore or accept a quantity, or to compare it no more, asks less of it too."""
    was, now = ({item["quantity"]: _demand(item) for item in case["quantities"]} for case in (old, new))
    # The earlier report may have held patients' names, which this one must not take over.
    allowed = AllowList(f"{new['r_code']}\n{new['python_code']}", Inputs(), {})
    for quantity, (limits, text) in was.items() if now else ():
        new_limits, new_text = now.get(quantity, (_NO_LIMITS, "not compared"))
        if new_limits != limits:
            looser = any(after > before for before, after in zip(limits, new_limits, strict=True))
            change = "tolerance loosened" if looser else "tolerance tightened"
            name = quantity if quantity in now or allowed.allows(quantity) else WITHHELD
            yield {"id": new["id"], "quantity": name, "before": text, "after": new_text, "change": change}


def _demand(item: Record) -> tuple[tuple[float, float], str]:
    if item.get("excuse"):
        return _NO_LIMITS, item["status"]
    rtol, atol = item["tolerance"]["rtol"], item["tolerance"]["atol"]
    return (rtol, atol), f"rtol {rtol:g}, atol {atol:g}"


def _digits(case: Record) -> dict[str, float]:
    compared = (quantity for quantity in case["quantities"] if quantity["size"] or quantity["problem"])
    return {quantity["quantity"]: quantity["digits"] or 0.0 for quantity in compared}


def _versions(record: Record) -> dict[str, str]:
    """Of all that took part. Code and data have no version but their hash."""
    versions = record["versions"]
    r = {name: ", ".join(found) for name, found in (versions["r_recorded"] | versions["r_live"]).items()}
    files, hashes = record.get("files", []), {"pyimpl's source": record["pyimpl_sha256"]}
    names = Counter(file["name"] for file in files)
    hashes |= {
        file["name" if names[file["name"]] == 1 or "path" not in file else "path"]: file["sha256"] for file in files
    }
    python: dict[str, str] = versions["python"]
    return python | r | {"platform": record["platform"]} | {name: digest[:12] for name, digest in hashes.items()}
