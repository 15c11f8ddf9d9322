"""Cases of a record, grouped for a table or a chart."""

from collections import Counter
from dataclasses import dataclass

from conformance.report.record import Record

_MAX_WARNINGS = 5


@dataclass(frozen=True)
class Group:
    name: str
    cases: list[Record]

    @property
    def counts(self) -> Counter[str]:
        return Counter(case["verdict"] for case in self.cases)

    @property
    def digits(self) -> list[float]:
        return [case["digits"] for case in self.cases if case["digits"] is not None]

    @property
    def n_numbers(self) -> int:
        return sum(quantity["size"] for case in self.cases for quantity in case["quantities"])


def grouped(cases: list[Record], key: str) -> list[Group]:
    """By a field of the cases, or by "family", the start of their ids. Groups are in order of appearance."""
    groups: dict[str, list[Record]] = {}
    for case in cases:
        groups.setdefault(case["id"].split("/")[0] if key == "family" else case[key], []).append(case)
    return [Group(name, members) for name, members in groups.items()]


def headline(record: Record) -> str:
    alerts = dict.fromkeys(
        f"{alert['side']} warned of {alert['kind']}." for c in record["cases"] for alert in c["alerts"]
    )
    return " ".join([_outcome(record), *alerts])


def _outcome(record: Record) -> str:
    python, r = record["sides"]
    if "shadow" in record:
        return str(record["shadow"]["headline"])
    if record["exit_code"] == 2:
        return "The run is incomplete: not every case in scope could be run."
    if record["exit_code"] == 1:
        return f"{python} and {r} differ."
    if record["command"] == "verify":
        return "Every case in scope agrees, or departs from R on purpose and for a stated reason."
    agreement = f"{python} agrees with {r}, to {min(case['digits'] for case in record['cases'])} digits or more"
    excused = Counter(item["status"] for case in record["cases"] for item in case["quantities"] if item["excuse"])
    counts = (
        f"{n:,} {'quantity that is' if n == 1 else 'quantities that are'} {status}" for status, n in excused.items()
    )
    return f"{agreement}, apart from {' and '.join(counts)}." if excused else f"{agreement}."


def is_users(case: Record) -> bool:
    """Our own cases' warnings are expected, and stay in their details."""
    return bool(case["r_settings"]) or not case["golden"]


def failing(case: Record) -> list[Record]:
    return [item for item in case["quantities"] if item["status"] == "differs"]


def remarks(case: Record) -> list[str]:
    """What every view must show beside the verdict: the excuses with their reasons, and a user's warnings."""
    excused: dict[tuple[str, str], list[str]] = {}
    for item in (item for item in case["quantities"] if item["excuse"]):
        excused.setdefault((item["status"], item["excuse"]), []).append(item["quantity"])
    excuses = [f"{status.capitalize()}: {', '.join(names)}. {reason}" for (status, reason), names in excused.items()]
    alerts = {(item["side"], item["text"]): f"{item['side']} warned of {item['kind']}" for item in case["alerts"]}
    others = [
        f"{side} warned: {text}"
        for side in ("R", "Python")
        for text in [text for text in case[f"{side.lower()}_warnings"] if (side, text) not in alerts][:_MAX_WARNINGS]
    ]
    return [*(f"{start}: {text}" for (_, text), start in alerts.items()), *excuses, *others]


def shown(value: object) -> str:
    return "NA" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def difference(quantity: Record, sides: list[str]) -> str:
    """A quantity that differs, in one line."""
    name = quantity["quantity"]
    if quantity["problem"]:
        return f"{name}: {quantity['problem']}"
    worst, count = quantity["worst"][0], f"{quantity['n_outside']:,} of {quantity['size']:,} differ"
    if quantity["withheld"]:
        text = f"{name}{worst['element']} agrees to {worst['digits']} digits"
    else:
        values = f"{shown(worst['actual'])} in {sides[0]} and {shown(worst['expected'])} in {sides[1]}"
        text = f"{name}{worst['element']} is {values}"
    return f"{text} ({count})" if quantity["size"] > 1 else text
