"""The Markdown table of some jobs, and the shorter ones in the manual."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import NOT_TRIED, Line, Measurement
from benchmarks.job import Job
from pyimpl.core.files import write_atomically

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
_TEXT_COLUMNS = ("Job", "Fastest peer", "Target")

Measured = Sequence[tuple[Job, Sequence[Line]]]


def table(measured: Measured, left_out: Sequence[str] = ()) -> str:
    """A column that no job fills is left out."""
    rows = [
        {"Job": "" if position else _title(job)} | cells(line)
        for job, lines in measured
        for position, line in enumerate(lines)
    ]
    columns = [name for name in rows[0] if name not in left_out and any(row[name] for row in rows)]
    rule = "".join("---|" if name in _TEXT_COLUMNS else "--:|" for name in columns)
    body = (f"| {' | '.join(row[name] for name in columns)} |" for row in rows)
    return "\n".join([f"| {' | '.join(columns)} |", f"|{rule}", *body])


def for_the_manual(measured: Measured) -> str:
    """Under the table, the range and the geometric mean of the ratios to R."""
    lines = [line for _, lines in measured for line in lines]
    ratios = [line.r.seconds / line.ours.seconds for line in lines if isinstance(line.r, Measurement)]
    low, high, mean = min(ratios), max(ratios), float(np.exp(np.log(ratios).mean()))
    return (
        f"{table(measured, ('R, MB',))}\n\nOver the {len(ratios)} jobs that R finished, rparity is {_number(low)} to "
        f"{_number(high)} times as fast, with a geometric mean of {_number(mean)}."
    )


def cells(line: Line) -> dict[str, str]:
    ours, in_r = line.ours, line.r if isinstance(line.r, Measurement) else None
    peers = [(peer.seconds, name) for name, peer in line.peers.items() if isinstance(peer, Measurement)]
    seconds, peer = min(peers, default=(None, NOT_TRIED if line.peers else ""))
    return {
        "n": f"{ours.n:,}" if ours.n else "",
        "B": f"{line.n_boot:,}" if line.n_boot else "",
        "Seconds": _number(ours.seconds),
        "MB": _number(ours.megabytes) if ours.n else "",
        "Growth": ", ".join(f"{power:z.1f}" for power in line.growth or ()),
        "R, s": _number(in_r.seconds) if in_r else str(line.r or ""),
        "R, MB": f"{in_r.megabytes:,.0f}" if in_r else "",
        "R / ours": _ratio(in_r.seconds / ours.seconds) if in_r else "",
        "Fastest peer": peer,
        "Peer / ours": _ratio(seconds / ours.seconds) if seconds else "",
        "Target": "; ".join(f"{name}: {'met' if met else '**MISSED**'}" for name, met in line.verdicts.items()),
    }


def rewrite(page: Path, name: str, text: str) -> None:
    """Put `text` between the two markers of that name."""
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    between = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    content, found = between.subn(lambda _: f"{start}\n\n{text}\n\n{end}", page.read_text(encoding="utf-8"))
    if found != 1:
        raise ValueError(f"{page} must have {start} and then {end}, once.")
    write_atomically(page, content)


def _title(job: Job) -> str:
    return job.name + (f" (`{job.r.name}`)" if job.r else "")


def _number(value: float) -> str:
    """Two significant digits."""
    return f"{value:,.0f}" if value >= 10 else np.format_float_positional(float(f"{value:.2g}"), trim="-")


def _ratio(ratio: float) -> str:
    return f"**{_number(ratio)}**" if ratio < 1 else _number(ratio)
