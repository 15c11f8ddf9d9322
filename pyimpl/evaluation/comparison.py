"""Several models on the same patients."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from pyimpl.core.errors import InputError, check_key
from pyimpl.core.results import Part, RowResult
from pyimpl.evaluation.catalogue import describe_measures
from pyimpl.evaluation.limits import difference_table
from pyimpl.evaluation.pictures import Picture, Risks, core_figure, draw
from pyimpl.evaluation.result import Evaluation, printout, reportable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(RowResult):
    """The result of `evaluate` for several models, which share their resamples. `result["name"]` is one model.

    Attributes:
        models: Each model's `Evaluation`, under its name.
    """

    models: dict[str, Evaluation]

    __iter__: ClassVar[None] = None

    def __getitem__(self, model: str) -> Evaluation:
        check_key(model, self.models, "model")
        return self.models[model]

    @property
    def first(self) -> Evaluation:
        """The first model, from which the others differ."""
        return next(iter(self.models.values()))

    def difference(self, model: str, reference: str) -> pd.DataFrame:
        """One model's measures less another's, with limits from the paired resamples.

        Parameters:
            model: The name of a model.
            reference: The name of the model that is subtracted.

        Returns:
            By measure: estimate, se, lower and upper.
        """
        return difference_table(self[model], self[reference])

    @property
    def differences(self) -> dict[str, pd.DataFrame]:
        """Each later model less the first, under a name such as "new - old"."""
        reference, *others = self.models
        return {f"{name} - {reference}": self.difference(name, reference) for name in others}

    @property
    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        """The estimates and limits of each model and of each difference, after its name."""
        return [*((name, model.table) for name, model in self.models.items()), *self.differences.items()]

    @property
    def notes(self) -> tuple[str, ...]:
        """Those that hold for every model, and then each model's own after its name."""
        shared = [note for note in self.first.notes if all(note in model.notes for model in self.models.values())]
        own = [f"{name}: {note}" for name, model in self.models.items() for note in model.notes if note not in shared]
        return *shared, *own

    def to_frame(self) -> pd.DataFrame:
        """By model and measure. The differences from the first model follow the models."""
        about, differences = describe_measures(self.first.table.index), self.differences
        tables = [model.to_frame() for model in self.models.values()]
        tables += [table.join(about) for table in differences.values()]
        return pd.concat(tables, keys=[*self.models, *differences], names=["model"])

    def summary(self, *, full: bool = False) -> pd.DataFrame:
        """The models, their differences and treating all, side by side.

        Parameters:
            full: Whether to give every row, and not only the recommended core.

        Returns:
            By measure, the estimate and limits of each.
        """
        parts = [(name, reportable(table, None if full else self.first.printed)) for name, table in self.tables]
        if not self.first.treat_all.empty:
            parts.append(("treat_all", self.first.treat_all.to_frame("estimate")))
        return pd.concat([table for _, table in parts], axis=1, keys=[name for name, _ in parts])

    def plot(self, ax: Axes | None = None, *, kind: Picture = "calibration") -> Axes:
        """One picture, with the models overlaid.

        Parameters:
            ax: The axes to draw on, or None for new ones.
            kind: As in `Evaluation.plot`, except "risks".

        Returns:
            The axes.
        """
        if kind == "risks":
            raise InputError('Risks are drawn for one model at a time. Use result[name].plot(kind="risks").', "kind")
        risks: Risks = {name: model.risk for name, model in self.models.items()}
        return draw(self.first.cohort, risks, kind, ax, self.first.threshold, self.first.level)

    def figure(self) -> Figure:
        """The core pictures: ROC, calibration and decision curves overlaid, and each model's risks by outcome."""
        risks: Risks = {name: model.risk for name, model in self.models.items()}
        return core_figure(self.first.cohort, risks, self.first.threshold, self.first.level)

    def _parts(self) -> Iterable[Part]:
        columns = {name: with_limits(reportable(table, self.first.printed)) for name, table in self.tables}
        table = self.first.beside_treat_all(pd.DataFrame(columns)).rename_axis(None)
        return printout("Models on the same patients", self.first, table, self.notes)


def with_limits(table: pd.DataFrame) -> pd.Series[str]:
    """Each estimate as text, with its limits if it has them."""
    texts = [
        f"{value:.3g}" + ("" if np.isnan(lower) else f" ({lower:.3g}, {upper:.3g})")
        for value, lower, upper in table[["estimate", "lower", "upper"]].to_numpy()
    ]
    return pd.Series(texts, table.index)
