"""Python's quantities, brought under R's names and into R's shapes. No value changes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from conformance.migration.terms import pair_names
from conformance.quantities import Quantities, Quantity, Unreadable
from pyimpl.core.errors import suggestion
from pyimpl.formula.functions import level_label

Pairs = list[tuple[str, str]]
BY_POSITION = "(by position)"


def parent_of(name: str) -> str:
    """The list or table that holds a quantity. The whole answer is "result"."""
    return name.rpartition("$")[0] or "result"


def families(names: Iterable[str]) -> dict[str, list[str]]:
    """The quantities directly inside each list or table."""
    found: dict[str, list[str]] = {}
    for name in names:
        if name != "result":
            found.setdefault(parent_of(name), []).append(name)
    return found


def check_keys(keys: Sequence[str], quantities: Iterable[str], given: Mapping[str, str]) -> None:
    """Under a mistyped key, rows would be matched by position without a word."""
    columns = dict.fromkeys(map(_own_name, quantities))
    for key in keys:
        if not pair_names(columns, [key], given):
            raise Unreadable(f"Neither result has the key column {key!r}. {suggestion(key, columns)}")


def keyed(quantities: Quantities, keys: Sequence[str], given: Mapping[str, str]) -> Quantities:
    """Label the rows of each table by the key columns that it has."""
    result = dict(quantities)
    for table, members in families(quantities).items():
        columns = {_own_name(name): quantities[name] for name in members}
        found = {key: own for own, key in pair_names(columns, keys, given).items()}
        used = [columns[found[key]].values for key in keys if key in found]
        beside = [name for name in members if used and len(quantities[name].values) == len(used[0])]
        if len(beside) <= len(used) or any(values.shape != used[0].shape[:1] for values in used):
            continue
        labels = tuple(", ".join(map(level_label, row)) for row in zip(*(v.tolist() for v in used), strict=True))
        if len(set(labels)) < len(labels):
            raise Unreadable(f"The key {', '.join(found)} repeats in {table}. Add a key column that tells rows apart.")
        for name in beside:
            if _own_name(name) in found.values():
                del result[name]
            else:
                result[name] = Quantity(quantities[name].values, labels)
    return result


def renamed(python: Quantities, r: Iterable[str], given: Mapping[str, str]) -> tuple[Quantities, dict[str, Pairs]]:
    """Give each part of each nested name R's spelling. Returns the pairs too, under the new names."""
    r_parts, python_parts = _parts(r), _parts(python)
    translation: dict[tuple[str, ...], tuple[str, ...]] = {(): ()}
    for prefix, parts in python_parts.items():
        paired = pair_names(parts, r_parts.get(translation[prefix], ()), given)
        translation |= {(*prefix, part): (*translation[prefix], paired.get(part, part)) for part in parts}
    names = {"$".join(translation[tuple(name.split("$"))]): name for name in python}
    if len(names) < len(python):
        raise Unreadable("The names in the settings give two of Python's quantities the same name. Remove one.")
    pairs = {
        new: [(other, own) for other, own in zip(new.split("$"), old.split("$"), strict=False) if own != other]
        for new, old in names.items()
    }
    return {new: python[old] for new, old in names.items()}, pairs


def regrouped(python: Quantities, r: Quantities, given: Mapping[str, str]) -> tuple[Quantities, dict[str, Pairs]]:
    """Where one side has an array and the other its parts under names of their own, follow R."""
    result: Quantities = dict(python)
    pairs: dict[str, Pairs] = {}
    for name, members in families(python).items():
        if name in r and name not in python and (whole := gathered({m: python[m] for m in members}, r[name])):
            result = {other: item for other, item in result.items() if other not in members} | {name: whole}
    for name, members in families(r).items():
        if name in python and name not in r and (parts := _split(python[name], {m: r[m] for m in members}, given)):
            del result[name]
            result |= {member: part for member, (part, _) in parts.items()}
            pairs |= {m: [(_own_name(m), own)] for m, (_, own) in parts.items() if own != _own_name(m)}
    return result, pairs


def gathered(parts: Quantities, like: Quantity | None = None) -> Quantity | None:
    """Single values as a named vector, or vectors of one length as a matrix."""
    items, names = list(parts.values()), tuple(map(_own_name, parts))
    if present := [item for item in items if item.values.size]:
        # Python's None, among single values.
        missing = Quantity(np.array([None if present[0].is_text else np.nan]))
        items = [item if item.values.size else missing for item in items]
    if len({(item.values.shape, item.is_text) for item in items}) > 1 or items[0].values.ndim > 1:
        return None
    if items[0].values.size == 1 and not (like and like.values.ndim > 1):
        return Quantity(np.concatenate([item.values for item in items]), None if _counts(names) else names)
    return Quantity(np.column_stack([item.values for item in items]), items[0].labels)


def relabelled(
    python: Quantity, r: Quantity, given: Mapping[str, str], *, keyed: bool, by_patient: bool
) -> tuple[Quantity, Pairs]:
    """Python's elements under R's labels where they pair, and with no labels where only position can match them."""
    values, labels = python.values, python.labels
    if values.size == 0 and r.values.size == 1 and pd.isna(r.values).all():
        return r, []
    if [n for n in values.shape if n != 1] == [n for n in r.values.shape if n != 1]:
        labels = labels if len(values) == len(r.values) else None
        values = values.reshape(r.values.shape)
    if values.size and python.is_text != r.is_text and pd.isna(values).all():
        values = np.full(values.shape, None if r.is_text else np.nan)
    if not labels or not r.labels or labels == r.labels:
        return Quantity(values, labels), []
    paired = pair_names(labels, r.labels, given)
    same_names = len(paired) == len(labels) == len(r.labels)
    if not (same_names or keyed) and are_row_numbers(r.labels) and (by_patient or not paired):
        return Quantity(values), [(r.labels[0], f"{labels[0]} {BY_POSITION}")]
    pairs = [(other, own) for own, other in paired.items() if own != other]
    return Quantity(values, tuple(paired.get(label, label) for label in labels)), pairs


def are_row_numbers(labels: tuple[str, ...]) -> bool:
    """R names a result's elements after the rows that it used. Those numbers are no one's identifiers."""
    return all(map(str.isdecimal, labels)) and all(int(a) < int(b) for a, b in pairwise(labels))


def _split(whole: Quantity, parts: Quantities, given: Mapping[str, str]) -> dict[str, tuple[Quantity, str]]:
    """The pieces of `whole` under the names of R's `parts`, each with what Python called it."""
    names, values = {_own_name(name): name for name in parts}, whole.values
    if whole.labels and values.ndim == 1:
        paired = pair_names(whole.labels, names, given)
        if len(paired) == len(values):
            return {names[paired[own]]: (Quantity(values[[i]]), own) for i, own in enumerate(whole.labels)}
        return {}
    # R's list of vectors is Python's list of lists, and R's table is a matrix.
    by_row = values.ndim == 1 or (_counts(tuple(names)) and not any(part.labels for part in parts.values()))
    pieces = values if by_row else np.moveaxis(values, 1, 0)
    if len(pieces) != len(parts):
        return {}
    return {
        name: (Quantity(np.atleast_1d(pieces[i, ...]), None if by_row else whole.labels), f"{i + 1} {BY_POSITION}")
        for i, name in enumerate(parts)
    }


def _parts(names: Iterable[str]) -> dict[tuple[str, ...], dict[str, None]]:
    """What follows each prefix of the nested names. A prefix comes before those that extend it."""
    parts: dict[tuple[str, ...], dict[str, None]] = {}
    for path in (tuple(name.split("$")) for name in names):
        for depth, part in enumerate(path):
            parts.setdefault(path[:depth], {})[part] = None
    return parts


def _own_name(name: str) -> str:
    return name.rpartition("$")[2]


def _counts(labels: tuple[str, ...]) -> bool:
    return all(label == str(position) for position, label in enumerate(labels, 1))
