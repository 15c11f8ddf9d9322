"""The record of a shadowed script, by the places of its calls."""

from dataclasses import dataclass, field

from conformance.report.record import Record
from conformance.report.summary import shown

NOT_CHECKED = "Data preparation and plots are not checked: Python was given the data that R passed to each call."
_EXAMPLES = 3
_WORST_FIRST = ("differs", "not run", "known deviation", "agrees")


@dataclass(eq=False)
class Place:
    """One function at one place in the code: the `cases` of its calls, and those that were `left_out`."""

    file: str
    line: int
    function: str
    r_code: str
    cases: list[Record] = field(default_factory=list)
    left_out: list[Record] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.file}:{self.line}" if self.file else f"line {self.line}"

    @property
    def n_calls(self) -> int:
        return sum(item["call"]["count"] for item in (*self.cases, *self.left_out))

    @property
    def verdict(self) -> str:
        return min((case["verdict"] for case in self.cases), key=_WORST_FIRST.index, default="left out")

    @property
    def digits(self) -> float | None:
        """The fewest, aside from quantities with a value so near 0 that it has few digits to agree in."""
        found = (one for case in self.cases for one in case["quantities"] if one["digits"] is not None)
        return min((one["digits"] for one in found if not _is_near_zero(one)), default=None)

    @property
    def n_checked(self) -> int:
        return sum(case["verdict"] != "not run" for case in self.cases)

    @property
    def examples(self) -> list[Record]:
        """The few checked calls that agree least."""
        checked = (case for case in self.cases if case["verdict"] != "not run")
        return sorted(checked, key=lambda case: (_WORST_FIRST.index(case["verdict"]), case["digits"] or 0))[:_EXAMPLES]

    @property
    def gaps(self) -> list[str]:
        """Why some of its calls were not checked."""
        missed = [("not run", case) for case in self.cases if case["verdict"] == "not run"]
        return [
            f"{self._share(item['call']['count'])}{kind}. {item['reason']}"
            for kind, item in [*missed, *(("left out", item) for item in self.left_out)]
        ]

    @property
    def defects(self) -> dict[str, str]:
        """By each known defect of R's that its calls meet, R's number and the right one at their worst."""
        texts: dict[str, str] = {}
        for deviation in (case["deviation"] for case in self.cases if case["verdict"] == "known deviation"):
            gap = min(deviation["gaps"], key=lambda gap: (bool(gap["withheld"] or gap["problem"]), gap["digits"] or 0))
            name, ours = (
                f"{gap['quantity']}{gap['element'] or ''}",
                "our value" if deviation["convention"] else "the right value",
            )
            numbers = f"{name} is {shown(gap['expected'])} in R, and {ours} is {shown(gap['actual'])}."
            if gap["problem"] or gap["withheld"]:
                numbers = f"It changes {name}."
            texts.setdefault(deviation["reason"], numbers)
        return texts

    def _share(self, count: int) -> str:
        return f"{count:,} of {self.n_calls:,} calls " if self.n_calls > 1 else ""


def _is_near_zero(quantity: Record) -> bool:
    """Whether it agrees only by an absolute tolerance of the size of rounding error."""
    tolerance = quantity["tolerance"]
    return bool(quantity["agrees"] and tolerance["atol"] <= 1e-10 and 10 ** -quantity["digits"] > tolerance["rtol"] > 0)


def places(record: Record) -> list[Place]:
    """The script's first, in the order of the lines."""
    found: dict[int, Place] = {}
    for kind in ("cases", "left_out"):
        for item in (item for item in record[kind] if item["call"]):
            call = item["call"]
            place = found.setdefault(call["site"], Place(call["file"], call["line"], call["function"], call["r_code"]))
            getattr(place, kind).append(item)
    return sorted(found.values(), key=lambda place: (place.file, place.line))


def by_defect(found: list[Place]) -> dict[str, list[Place]]:
    """The places that meet each known defect. The rarest come first, since a common one is seldom news."""
    reasons = dict.fromkeys(reason for place in found for reason in place.defects)
    groups = {reason: [place for place in found if reason in place.defects] for reason in reasons}
    return dict(sorted(groups.items(), key=lambda group: len(group[1])))
