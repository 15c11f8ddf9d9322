"""The one result type of every estimator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyimpl.core.columns import as_numbers
from pyimpl.core.errors import InputError, listing
from pyimpl.core.results import Part
from pyimpl.time_dependent.estimator import Definition, HorizonCurve
from pyimpl.time_dependent.over_time import OverTime

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class TimeROC(OverTime):
    """The AUC at each horizon: `result[horizon]` is one `Estimate`, and `to_frame()` is all.

    `settings` has the estimator's options as they were used. Where they apply, `accuracy` has the measures at the
    cut-off by horizon, `concordance` the AUC integrated up to each horizon, and `diagnostics` the estimator's own
    checks. `n_failed` counts resamples with no estimate, and `n_diverging` those with an infinite coefficient.
    """

    estimator: str
    title: str
    definition: Definition
    settings: Mapping[str, object]
    curves: Sequence[HorizonCurve]
    accuracy: pd.DataFrame | None
    concordance: pd.DataFrame | None
    diagnostics: pd.DataFrame | None
    n_failed: int
    n_diverging: int

    def curve(self, horizon: float) -> pd.DataFrame:
        """The sensitivity and specificity of a marker above each threshold, at one of the horizons."""
        horizons = self.horizons.tolist()
        if horizon not in horizons:
            raise InputError(
                f"horizon must be one of the result's ({listing(horizons, 20)}), not {horizon!r}.", "horizon"
            )
        return pd.DataFrame(self.curves[horizons.index(horizon)]._asdict())

    def plot(self, ax: Axes | None = None, *, label: str | None = None, band: bool = False) -> Axes:
        """The AUC over time with its limits, and with the simultaneous `band`. For a single horizon, its curve."""
        from pyimpl.plots.time_roc import plot_over_time

        if len(self.table) == 1:
            return self.plot_curve(ax=ax, label=label)
        return plot_over_time(self.table, self.band().table if band else None, ax, label, self.level)

    def plot_curve(self, horizons: Any = None, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The ROC curve at one of the horizons, at several, or by default at all."""
        from pyimpl.plots.time_roc import plot_curves

        chosen = self.horizons if horizons is None else as_numbers(horizons, "horizons")
        return plot_curves({horizon: self.curve(horizon) for horizon in chosen.tolist()}, self.table, ax, label)

    @property
    def method(self) -> str:
        """The definition, the estimator and its settings, in words."""
        settings = [f"{name}: {_text(value)}" for name, value in self.settings.items()]
        details = "; ".join([self.estimator, *settings, *([f"like {self.like}"] if self.like else [])])
        return f"{self.definition}, by {self.title} ({details})"

    def _parts(self) -> Iterable[Part]:
        text = f"Time-dependent AUC, {self.method}\n{self.describe()}"
        if self.n_failed or self.n_diverging:
            text += f"\nResamples with no estimate: {self.n_failed:,}; "
            text += f"with an infinite coefficient: {self.n_diverging:,}"
        yield from (text, self.table)
        for caption, table in (
            ("Accuracy of a marker above the cut-off:", self.accuracy),
            ("Concordance up to each horizon:", self.concordance),
            ("Diagnostics:", self.diagnostics),
        ):
            if table is not None:
                yield from (caption, table)


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
