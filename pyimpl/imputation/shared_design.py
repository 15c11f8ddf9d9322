"""One design for all imputations: the knots, centres and levels that a formula learnt from the first."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import pandas as pd

from pyimpl.core.errors import InputError
from pyimpl.regression.fit import Fit


def on_shared_design(fits: Sequence[Fit]) -> list[Fit]:
    """A fit whose columns are not those of the first is made again on those, with any `recipes`."""
    designs, shared = [part.frame.design for part in fits[0].source.parts], []
    for number, fit in enumerate(fits, 1):
        source = fit.source
        if [part.frame.design for part in source.parts] == designs:
            shared.append(fit)
            continue
        try:
            each = zip(source.parts, designs, strict=True)
            frames = [part.frame.with_values(part.frame.predictor_table(), design) for part, design in each]
            source = source.moved_to(frames).on_frame(frames[0])
        except InputError as error:
            raise InputError(
                f"Fit {number} learnt other knots or levels than the first, and cannot be made with those. {error}",
                "fits",
            ) from error
        recipes = () if fit.origin is None else fit.recipes
        shared.append(reduce(lambda before, recipe: recipe.apply(before), recipes, source))
    return shared


def typical_ranges(fits: Sequence[Fit]) -> pd.DataFrame:
    """The middle one of the imputations' quartiles, their most frequent reference level, and the extremes of all."""
    tables = [fit.ranges.to_dict("index") for fit in fits]
    rows = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        own = pd.DataFrame([table[name] for table in tables if name in table], dtype=object)
        rows[name] = row = own.iloc[0].to_dict()
        if isinstance(row["reference"], str):
            row["reference"] = own["reference"].value_counts(sort=False).idxmax()
            continue
        row |= {key: sorted(own[key])[(len(own) - 1) // 2] for key in own.columns.drop("levels")}
        row |= {"minimum": own["minimum"].min(), "maximum": own["maximum"].max()}
        row["levels"] = None if own["levels"].isna().any() else tuple(sorted(set(own["levels"].sum())))
    return pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="variable"), fits[0].ranges.columns, object
    ).infer_objects()
