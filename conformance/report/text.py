"""One case of a record as plain text, for a terminal or a failed test."""

from conformance.report.record import Record
from conformance.report.summary import failing, shown

_MAX_QUANTITIES = 30
_MAX_ELEMENTS = 20
_MAX_PAIRS = 12


def describe_case(case: Record, sides: list[str]) -> list[str]:
    """The worst elements of each quantity that differs, with the leads."""
    failed, lines = failing(case), []
    first_with: dict[str, str] = {}
    for item in failed[:_MAX_QUANTITIES]:
        lines += _describe_quantity(item, sides, item["worst"][: max(1, _MAX_ELEMENTS // len(failed))])
        for text in (lead["text"] for lead in item["leads"]):
            first = first_with.setdefault(text, item["quantity"])
            lines.append(f"  Lead: {text if first == item['quantity'] else f'as for {first}.'}")
    if len(failed) > _MAX_QUANTITIES:
        lines.append(f"{len(failed) - _MAX_QUANTITIES} more quantities differ.")
    if any("has no such quantity" in (item["problem"] or "") for item in failed):
        lines.append("In the settings, [names] pairs two names of one quantity, and [ignore] leaves a quantity out.")
    if case["known_causes"]:
        lines += ["Known causes that may apply:", *(f"  {lead['text']}" for lead in case["known_causes"])]
    if case["reason"] and (not failed or case["drift"]):
        lines.append(case["reason"])
    return lines


def describe_pairs(case: Record) -> list[str]:
    pairs = [f"{r} = {python}" for r, python in dict.fromkeys(tuple(p) for q in case["quantities"] for p in q["pairs"])]
    more = f", and {len(pairs) - _MAX_PAIRS} more" if len(pairs) > _MAX_PAIRS else ""
    return [f"Paired: {', '.join(pairs[:_MAX_PAIRS])}{more}"] if pairs else []


def describe_changes(changed: Record) -> list[str]:
    lines = [f"  {item['id']}: {item['before']} -> {item['after']}" for item in changed["verdicts"]]
    lines += [
        f"  {i['change']}: {i['id']} {i['quantity']} {i['before']} -> {i['after']}" for i in changed["tolerances"]
    ]
    for kind in ("lost", "gained"):
        items = changed[f"digits_{kind}"]
        lines += [f"  digits {kind}: {i['id']} {i['quantity']} {i['before']} -> {i['after']}" for i in items[:10]]
        lines += [f"  digits {kind} in {len(items) - 10} more quantities"] if len(items) > 10 else []
    lines += [f"  {i['name']}: {i['before'] or 'absent'} -> {i['after'] or 'absent'}" for i in changed["versions"]]
    lines += [f"  cases {kind}: {len(changed[kind])}" for kind in ("added", "removed") if changed[kind]]
    return [f"Since {changed['created']}:", *(lines or ["  nothing has changed"])]


def _describe_quantity(item: Record, sides: list[str], elements: list[Record]) -> list[str]:
    name, tolerance = item["quantity"], item["tolerance"]
    limits = f"rtol {tolerance['rtol']:g}, atol {tolerance['atol']:g}"
    if item["problem"]:
        lines = [f"{name}: {item['problem']}"]
    else:
        lines = [f"{name}: {item['n_outside']:,} of {item['size']:,} outside the tolerance ({limits})"]
    if item["withheld"] == "values" and item["worst"]:
        rows = ", ".join(f"{name}{worst['element']} ({worst['digits']} digits)" for worst in elements)
        lines.append(f"  worst: {rows}; the values are withheld, as they may be patients'")
    else:
        lines += [
            f"  {name}{worst['element']}  {sides[0]} {shown(worst['actual'])}  {sides[1]} {shown(worst['expected'])}"
            for worst in elements
        ]
    return lines
