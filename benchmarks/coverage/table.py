"""The lines of the manual's table of coverage."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks import page
from benchmarks.coverage.scenario import Scenario

PAGE = page.PAGE.with_name("coverage.md")
HEAD = [
    "| Subject | Interval and cohort | Quantity | Cohorts | Truth | Bias | Coverage, % | Width | No limits, % |",
    "|---|---|---|--:|--:|--:|--:|--:|--:|",
]


def lines(subject: str, scenario: Scenario, cohorts: int, found: pd.DataFrame, *, together: bool) -> list[str]:
    """A line for each quantity of a `study`, or one for the range of those that are not apart."""
    apart = found.loc[list(scenario.apart)] if together else found
    rows = [_cells(str(name), row) for name, row in apart.iterrows()]
    if len(apart) < len(found):
        rows.append(_range(found.drop(apart.index), "others" if len(apart) else "quantities"))
    return [
        f"| {' | '.join([subject, '' if position else scenario.name, quantity, f'{cohorts:,}', *cells])} |"
        for position, (quantity, *cells) in enumerate(rows)
    ]


def rewrite(path: Path, subject: str, new: Sequence[str]) -> None:
    """Replace one subject's lines, and keep the subjects in order."""
    text = path.read_text(encoding="utf-8").partition(HEAD[1])[2].partition("<!--")[0]
    kept = [line for line in text.strip().splitlines() if _subject(line) != subject]
    page.rewrite(path, "coverage", "\n".join([*HEAD, *sorted([*kept, *new], key=_subject)]))


def _subject(line: str) -> str:
    return line.split("|")[1].strip()


def _cells(name: str, row: "pd.Series[float]") -> list[str]:
    numbers = [f"{row['truth']:z.3f}", f"{row['bias']:+z.3f}", f"{100 * row['coverage']:.0f}", f"{row['width']:.3f}"]
    return [name, *("" if "nan" in text else text for text in numbers), _percent(1 - row["given"], zero="")]


def _range(found: pd.DataFrame, noun: str) -> list[str]:
    coverage = found["coverage"]
    span = " to ".join(dict.fromkeys([_percent(coverage.min()), _percent(coverage.max())]))
    name = f"{len(found)} {noun}; lowest: {coverage.idxmin()}"
    return [name, "", "", span, "", _percent(1 - found["given"].min(), zero="")]


def _percent(share: float, zero: str = "0") -> str:
    return f"{100 * share:.0f}" if round(100 * share) else zero
