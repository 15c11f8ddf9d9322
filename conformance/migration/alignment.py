"""Python's quantities, brought under R's names and into R's shapes. No value changes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from conformance.inputs import Inputs
from conformance.migration.dates import in_common_terms
from conformance.migration.row_numbers import is_default, name_these_rows, rows_of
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
    for members in families(quantities).values() if keys else ():
        table = {name: quantities[name] for name in members}
        if (labels := key_labels(table, keys, given)) is None:
            continue
        used = pair_names(map(_own_name, table), keys, given)
        beside = [name for name in members if len(table[name].values) == len(labels)]
        for name in beside if len(beside) > len(used) else ():
            if _own_name(name) in used:
                del result[name]
            else:
                result[name] = replace(table[name], labels=labels, first_row=None)
    return result


def key_labels(table: Quantities, keys: Sequence[str], given: Mapping[str, str]) -> tuple[str, ...] | None:
    """Each row's values in the key columns that the table has; or None if it has none."""
    columns = {_own_name(name): column for name, column in table.items()}
    found = {key: own for own, key in pair_names(columns, keys, given).items()}
    used = [_key_values(columns[found[key]]) for key in keys if key in found]
    if not used or any(values.shape != used[0].shape[:1] for values in used):
        return None
    labels = tuple(", ".join(map(level_label, row)) for row in zip(*(v.tolist() for v in used), strict=True))
    if len(set(labels)) < len(labels) and sum(len(column.values) == len(labels) for column in table.values()) > len(
        used
    ):
        where = parent_of(next(iter(table)))
        raise Unreadable(f"The key {', '.join(found)} repeats in {where}. Add a key column that tells rows apart.")
    return labels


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
    if any(item.is_text for item in items):
        # Python's None, among single texts.
        items = [replace(item, values=np.full(item.values.shape, None)) if _is_blank(item) else item for item in items]
    units = {item.unit for item in items if not _is_blank(item)} or {None}
    if len({(item.values.shape, item.is_text) for item in items}) > 1 or items[0].values.ndim > 1 or len(units) > 1:
        return None
    if items[0].values.size == 1 and not (like and like.values.ndim > 1):
        return Quantity(np.concatenate([item.values for item in items]), names, units.pop())
    if len({item.labels for item in items}) > 1:
        return None
    return replace(items[0], values=np.column_stack([item.values for item in items]), traits={})


def without_descriptions(python: Quantities, r: Quantities) -> tuple[Quantities, Quantities, list[str]]:
    """Both answers without the fields of an htest that describe it, and the names of those.

    Its alternative and null value are compared if both sides give them.
    """
    python, r, left_out = dict(python), dict(r), []
    for members in (*families(r).values(), *families(python).values()):
        fields = {_own_name(name): name for name in members}
        if not ({"method", "data.name"} <= fields.keys() and fields.keys() & {"p.value", "statistic", "conf.int"}):
            continue
        for own, name in fields.items():
            sides = [side for side in (python, r) if name in side]
            optional = own in ("alternative", "null.value") or all(_is_blank(side[name]) for side in sides)
            if own in ("method", "data.name") or (optional and len(sides) == 1 and own != "p.value"):
                left_out += [name] * bool(sides)
                for side in sides:
                    del side[name]
            elif own == "alternative":
                for side in (side for side in sides if side[name].is_text):
                    side[name] = Quantity(np.array([str(text).replace("-", ".") for text in side[name].values], object))
    return python, r, left_out


def reshaped(python: Quantity, r: Quantity) -> Quantity:
    """Axes of length 1 do not count, and missing values have no type."""
    values, labels = python.values, python.labels
    if [n for n in values.shape if n != 1] == [n for n in r.values.shape if n != 1]:
        labels = labels if len(values) == len(r.values) else None
        values = values.reshape(r.values.shape)
    if values.size and python.is_text != r.is_text and _is_blank(python):
        values = np.full(values.shape, None if r.is_text else np.nan)
    return replace(python, values=values, labels=labels)


def relabelled(
    python: Quantity, r: Quantity, given: Mapping[str, str], inputs: Inputs
) -> tuple[Quantity, Pairs] | None:
    """Python's elements under R's labels where they pair; or None if they are the same rows in another order."""
    labels = python.labels
    if not labels or not r.labels or (labels == r.labels and None in (python.first_row, r.first_row)):
        return python, []
    paired = pair_names(labels, r.labels, given)
    by_name = replace(python, labels=tuple(paired.get(label, label) for label in labels))
    named = by_name, [(other, own) for own, other in paired.items() if own != other]
    if len(paired) == len(labels) == len(r.labels) and None in (python.first_row, r.first_row):
        return named
    ours, theirs = rows_of(python, inputs, from_r=False), rows_of(r, inputs, from_r=True)
    by_position = replace(python, labels=None), [(r.labels[0], f"{labels[0]} {BY_POSITION}")]
    if ours is not None and theirs is not None:
        if np.array_equal(np.sort(ours), np.sort(theirs)) and not np.array_equal(ours, theirs):
            return None
        if is_default(theirs) and len(ours) == len(theirs):
            return by_position
        return replace(python, labels=tuple(map(str, (ours + 1).tolist()))), []
    if theirs is not None and (name_these_rows(labels, theirs, inputs) or (is_default(theirs) and not paired)):
        return by_position
    return by_position if ours is not None and name_these_rows(r.labels, ours, inputs) else named


def _is_blank(quantity: Quantity) -> bool:
    return bool(pd.isna(quantity.values).all())


def _key_values(column: Quantity) -> NDArray[Any]:
    """A time as its clock shows it, and a missing value as R labels it."""
    values = in_common_terms(column, Quantity(np.array(["2000-01-01"], object)))[0].values
    return np.where(pd.isna(values), "<NA>", values.astype(object))


def _split(whole: Quantity, parts: Quantities, given: Mapping[str, str]) -> dict[str, tuple[Quantity, str]]:
    """The pieces of `whole` under the names of R's `parts`, each with what Python called it."""
    names, values = {_own_name(name): name for name in parts}, whole.values
    if whole.labels and values.ndim == 1:
        paired = pair_names(whole.labels, names, given)
        if len(paired) == len(values):
            return {
                names[paired[own]]: (Quantity(values[[i]], unit=whole.unit), own) for i, own in enumerate(whole.labels)
            }
        return {}
    # R's list of vectors is Python's list of lists, and R's table is a matrix.
    by_row = values.ndim == 1 or (_counts(tuple(names)) and not any(part.labels for part in parts.values()))
    pieces = values if by_row else np.moveaxis(values, 1, 0)
    if len(pieces) != len(parts):
        return {}
    rest = replace(whole, labels=None) if by_row else whole
    return {
        name: (replace(rest, values=np.atleast_1d(pieces[i, ...])), f"{i + 1} {BY_POSITION}")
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
