"""The record of a shadowed script: the usual one, with the place of each call and the count of those checked."""

from collections import Counter
from pathlib import Path
from typing import Any

from conformance.report import origin
from conformance.report.record import Record, build_record
from conformance.scope import Scope
from conformance.shadow.analysis import Analysis
from conformance.shadow.checking import Outcome
from conformance.tally import Kind, kind_of
from pyimpl.core.errors import plural

# What is said of one call, and of several.
_SAID = {
    Kind.OWN: ("agrees", "agree"),
    Kind.R_IS_WRONG: ("meets a known defect of R", "meet a known defect of R"),
    Kind.CONVENTION: ("follows another convention", "follow another convention"),
    Kind.DIFFERS: ("differs", "differ"),
}


def shadow_record(analysis: Analysis, files: dict[Path, str], **options: Any) -> Record:
    """`options` are those of `build_record`."""
    script, outcomes = analysis.script, analysis.outcomes
    kept, left_out = ([one for one in outcomes if (one.left_out is None) == keep] for keep in (True, False))
    scope, used = Scope(live=script.golden is None or script.live is not None), origin.files_of([script], files)
    reasons = [(one.result.case, f"You chose {one.left_out}.") for one in left_out]
    record = build_record(analysis.results, scope, reasons, files=used, **options)
    sites = {site: number for number, site in enumerate(dict.fromkeys(one.site for one in outcomes))}

    def call(one: Outcome) -> Record:
        place = {"site": sites[one.site], "file": one.site.file, "line": one.site.line}
        return place | {"function": one.site.function, "r_code": one.site.text, "count": one.count}

    for entries, members in ((record["cases"], kept), (record["left_out"], left_out)):
        for entry, about in zip(entries, [*map(call, members), None], strict=False):
            entry["call"] = about
    for entry in record["cases"]:
        entry["live"] = scope.live
    record["versions"] |= {"r_recorded": origin.r_versions([script.golden]), "r_live": origin.r_versions([script.live])}
    n_calls, checked = sum(one.count for one in outcomes), [one for one in outcomes if one.checked]
    if not checked:
        record["exit_code"] = 2
    record["shadow"] = {
        "script": script.case.script and script.case.script.path.name,
        "headline": _headline(analysis, n_calls, checked, sum(one.count for one in left_out)),
        "n_calls": n_calls,
        "n_checked": len(checked),
        "n_failed_in_r": sum(site.failed for site in analysis.session.recording.sites) if analysis.session else 0,
        "failure": record["cases"][-1]["reason"] if analysis.failure else None,
        "golden_sha256": script.golden_sha256,
        "r_code": script.case.r,
        "r_settings": script.r.settings if script.r else {},
        "r_outside": script.r.outside if script.r else [],
    }
    return record


def _headline(analysis: Analysis, n_calls: int, checked: list[Outcome], n_left_out: int) -> str:
    stopped = ["The script did not run to its end."] if analysis.failure else []
    if not n_calls:
        return " ".join([*stopped, "No statistical call was seen, so nothing was checked."])
    kinds = Counter(kind_of(one.result) for one in checked)
    said = [f"{kinds[kind]:,} {words[kinds[kind] > 1]}" for kind, words in _SAID.items() if kinds[kind]]
    parts = [
        f"Checked {len(checked):,} of {plural(n_calls, 'statistical call')}{': ' if said else ''}{', '.join(said)}."
    ]
    for count, what in ((n_calls - len(checked) - n_left_out, "not run"), (n_left_out, "left out at your request")):
        if count:
            parts.append(f"{count:,} {'was' if count == 1 else 'were'} {what}.")
    return " ".join([*stopped, *parts])
