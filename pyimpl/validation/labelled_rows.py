"""The rows that can be resampled by cluster or within groups: those that have such a label."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_series, split_rows
from pyimpl.core.errors import InputError
from pyimpl.core.types import Bools, Column, Ints
from pyimpl.formula.frame import column_of, rows_to_keep
from pyimpl.regression.fit import Fit


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """`kept` marks the rows that have their labels. `clusters` and `groups` list positions among those."""

    kept: Bools
    clusters: list[Ints] | None
    groups: list[Ints] | None

    @classmethod
    def of_data(cls, data: pd.DataFrame, cluster: str | Column | None, group: str | Column | None) -> LabelledRows:
        given = _given(cluster, group)
        return cls._of({name: as_series(column_of(data, given[name], name), name) for name in given}, len(data))

    @classmethod
    def of_fit(cls, fit: Fit, cluster: Column | None, group: Column | None) -> LabelledRows:
        if fit.entry is not None and cluster is None and (cluster := fit.clusters) is None:
            raise InputError(
                "With entry times a patient may have several rows, which must be resampled together. Give each row's "
                "patient as cluster=; or if each row is one patient, cluster=data.index.",
                "cluster",
            )
        return cls._of({name: fit.by_row(labels, name) for name, labels in _given(cluster, group).items()}, fit.n)

    @classmethod
    def _of(cls, labels: Mapping[str, pd.Series[Any]], n: int) -> LabelledRows:
        missing = {f"the {name}": column.isna().to_numpy() for name, column in labels.items()}
        kept = rows_to_keep(missing) if labels else np.ones(n, dtype=bool)
        split = {name: split_rows(column[kept], name) for name, column in labels.items()}
        return cls(kept, split.get("cluster"), split.get("group"))


def _given(cluster: str | Column | None, group: str | Column | None) -> dict[str, str | Column]:
    return {name: labels for name, labels in {"cluster": cluster, "group": group}.items() if labels is not None}
