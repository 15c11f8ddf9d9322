"""The numbers of a nomogram, of which its drawing, its table and its calculator are views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, plural, warn
from pyimpl.core.types import Floats
from pyimpl.models.predictor import Predictor
from pyimpl.nomograms.axes import PointAxis
from pyimpl.nomograms.readings import Reading
from pyimpl.nomograms.spans import AxisSpan

TOTAL = "total"


@dataclass(frozen=True, eq=False)
class Chart:
    """The linear predictor is `origin + step * total`, and the `readings` are functions of the total."""

    predictor: Predictor
    spans: Mapping[str, AxisSpan]
    labels: Mapping[str, str]
    axes: Sequence[PointAxis]
    readings: Sequence[Reading]
    origin: float
    step: float
    max_points: float

    @property
    def highest_total(self) -> float:
        return sum(float(np.nanmax(axis.at_ticks)) for axis in self.axes)

    def with_total(self, points: Sequence[Floats], data: pd.DataFrame) -> pd.DataFrame:
        """From each axis's points. The total is NaN where the model has no prediction."""
        columns: dict[str, Floats] = {span.name: np.zeros(len(data)) for axis in self.axes for span in axis.modifiers}
        columns |= {axis.span.name: own for axis, own in zip(self.axes, points, strict=True)}
        if TOTAL in columns:
            raise InputError(f"A predictor is named {TOTAL!r}, as the sum of the points is. Rename it.", "data")
        total = np.sum(points, axis=0)
        if self.predictor.relations:
            total += 0 * self.predictor.evaluate(data)[0]
        return pd.DataFrame(
            {name: columns[name] for name in self.spans if name in columns} | {TOTAL: total}, data.index
        )

    def risks_at(self, total: Floats) -> pd.DataFrame:
        """A column for each reading."""
        risks = {reading.title: reading.risk(total) for reading in self.needed_readings()}
        return pd.DataFrame(risks, pd.Index(total, name=TOTAL))

    def risks_of(self, total: Floats, data: pd.DataFrame) -> pd.DataFrame:
        """Each row's in its own stratum."""
        stratum, risks = self.strata(data), dict[str, Floats]()
        for reading in self.needed_readings():
            risks[reading.label] = np.where(
                stratum == reading.stratum, reading.risk(total), risks.get(reading.label, np.nan)
            )
        return pd.DataFrame(risks, data.index)

    def strata(self, data: pd.DataFrame) -> Any:
        design = self.predictor.design
        return design.stratum(design.evaluate(data), len(data))

    def needed_readings(self) -> Sequence[Reading]:
        if not self.readings:
            raise InputError("A risk needs a time. Make the nomogram with horizons=.", "horizons")
        return self.readings

    def warn_of_outliers(self, data: pd.DataFrame) -> None:
        for name, span in self.spans.items():
            if span.limits:
                x, (low, high) = span.read(data), span.limits
                if count := int(((x < low) | (x > high)).sum()):
                    warn(f"{name} is outside the development range, {low:g} to {high:g}, in {plural(count, 'row')}.")
