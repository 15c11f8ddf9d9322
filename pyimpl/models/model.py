"""Models apart from their data: what all share, and the logistic one that a paper can state."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyimpl.core.columns import as_numbers, check_choice, check_whole, is_number
from pyimpl.core.errors import InputError
from pyimpl.core.files import write_atomically
from pyimpl.core.inputs import refuse_horizon
from pyimpl.core.results import Part, Result
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.design import INTERCEPT
from pyimpl.formula.term_names import declare
from pyimpl.kernels.links import LINKS
from pyimpl.models.predictor import ByTerm, Predictor, published_predictor
from pyimpl.models.predictor_record import predictor_record
from pyimpl.models.records import json_text


class Model(Result, ABC):
    """All that is needed to predict, and no patient. A model prints as its equation."""

    predictor: Predictor
    competing_risks = False
    """Whether its risk allows for competing events."""

    @property
    def parts(self) -> tuple[Model, ...]:
        """The model of each linear predictor. Most models have one, and are their own only part."""
        return (self,)

    @property
    def coef(self) -> pd.Series[float]:
        """The coefficients, by term."""
        return self.predictor.coef.copy()

    @property
    def covariance(self) -> pd.DataFrame:
        """That of the coefficients, which is NaN where it is not known."""
        known, names = self.predictor.covariance, self.predictor.coef.index
        return pd.DataFrame(np.nan, names, names) if known is None else known.copy()

    @property
    def se(self) -> pd.Series[float]:
        """Their standard errors."""
        return standard_errors(self.covariance)

    def linear_predictor(self, data: pd.DataFrame) -> pd.Series[float]:
        """The sum of the terms times their coefficients, with any offset; for a Cox model, less that at the centre.

        Parameters:
            data: The patients.

        Returns:
            A value for each row, which is NaN if the row lacks one of its own.
        """
        return pd.Series(self._evaluate(data)[0], data.index, name="linear_predictor")

    def predict(self, data: pd.DataFrame, *, horizon: Any = None) -> Any:
        """The risk of each row.

        Parameters:
            data: The patients.
            horizon: For follow-up, the time by which the event occurs, or several. A model that has its baseline at
                one horizon needs none.

        Returns:
            A Series; or a table with a column for each of several horizons, or for each level of an ordinal outcome.
            A risk is NaN if the row lacks a value, or if the model cannot know it.
        """
        return by_horizon(partial(self._risk, *self._evaluate(data)), horizon, data.index, "risk")

    def check_horizon(self, horizon: object) -> float | None:
        """Refuse a time at which the model cannot predict.

        Parameters:
            horizon: One that `predict` might be given.

        Returns:
            The time, or None if the model is not of follow-up.
        """
        refuse_horizon(horizon)
        return None

    def equation(self, *, digits: int = 9) -> str:
        """The model in full.

        Parameters:
            digits: The significant digits of its numbers.

        Returns:
            Text from which a risk can be computed by hand.
        """
        digits = check_whole(digits, "digits", low=1, high=17)
        left, before, after = self._equation(digits)
        first, *others = self.predictor.sum_lines(digits)
        total = [f"{left} = {first.removeprefix('+ ')}", *(f"{'':{len(left)}} {line}" for line in others)]
        return "\n".join([*before, *total, *after, *self.predictor.notes(digits)])

    def to_frame(self) -> pd.DataFrame:
        """The coefficients with their standard errors."""
        return pd.DataFrame({"estimate": self.coef, "se": self.se})

    def to_json(self) -> str:
        """The text of a model file."""
        return json_text(self._record())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file from which `load_model` gives the same predictions, to the last bit.

        Parameters:
            path: The JSON file.
        """
        write_atomically(Path(path), self.to_json())

    def _parts(self) -> Iterable[Part]:
        yield self.equation()

    def _evaluate(self, data: pd.DataFrame) -> tuple[Floats, Ints]:
        """The linear predictor and the stratum."""
        return self.predictor.evaluate(data)

    @abstractmethod
    def _risk(self, eta: Floats, stratum: Ints, horizon: object) -> Floats: ...

    @abstractmethod
    def _equation(self, digits: int) -> tuple[str, list[str], list[str]]:
        """What the sum of the terms equals, and the lines before and after it."""

    @abstractmethod
    def _record(self) -> dict[str, Any]: ...


class LogisticModel(Model):
    """logit(risk) = the sum of each coefficient times its term.

    Parameters:
        coef: By R's term names: "(Intercept)", "log(bili)", "sexf", "age:sexf", "rcs(age, 4)age'".
        levels: Each factor's levels, the reference first.
        knots: Each spline's knots.
        offset: An expression whose coefficient is 1, or several.
        se: The standard errors, which are needed only to pool the coefficients with others.
        covariance: In place of `se`, that of the coefficients.
        link: What the sum is of the risk.

    Examples:
        >>> asap = LogisticModel({"(Intercept)": -7.5771177, "age": 0.04666357, "sex": -0.57611693,
        ...                       "log(AFP)": 0.42243533, "log(`PIVKA-II`)": 1.1051891})
        >>> asap.predict(pd.DataFrame({"age": [60], "sex": [0], "AFP": [20], "PIVKA-II": [40]})).round(3).tolist()
        [0.638]
    """

    def __init__(
        self,
        coef: ByTerm | Predictor,
        *,
        levels: Mapping[str, Sequence[Any]] | None = None,
        knots: Mapping[str, Sequence[float]] | None = None,
        offset: str | Sequence[str] | None = None,
        se: ByTerm | None = None,
        covariance: Any = None,
        link: Literal["logit", "probit", "cloglog", "cauchit"] | str = "logit",
    ) -> None:
        check_choice(link, LINKS, "link")
        if not isinstance(coef, Predictor):
            coef = published_predictor(coef, declare(levels, knots), offset=offset, se=se, covariance=covariance)
            if INTERCEPT not in coef.coef:
                raise InputError(f'coef has no "{INTERCEPT}", and risks need one. If the model has none, give it as 0.')
        self.predictor, self.link = coef, link

    def _risk(self, eta: Floats, stratum: Ints, horizon: object) -> Floats:
        self.check_horizon(horizon)
        return LINKS[self.link].risk(eta)

    def _equation(self, digits: int) -> tuple[str, list[str], list[str]]:
        return f"{self.link}(risk)", [], []

    def _record(self) -> dict[str, Any]:
        return predictor_record("logistic", self.predictor, {"link": self.link})


def by_horizon(values_at: Callable[[Any], Floats], horizon: Any, index: pd.Index[Any], name: str) -> Any:
    """A Series for one horizon or none, and a table for several."""
    if horizon is None or np.ndim(horizon) == 0:
        return pd.Series(values_at(horizon), index, name=name, copy=False)
    times = as_numbers(horizon, "horizon")
    return pd.DataFrame(
        np.column_stack([values_at(at) for at in times.tolist()]), index, pd.Index(times, name="horizon")
    )


def positive_time(horizon: object) -> float:
    if not (is_number(horizon) and horizon > 0):
        raise InputError(f"A model of follow-up needs horizon=, a time above 0, not {horizon!r}.", "horizon")
    return float(horizon)


def standard_errors(covariance: pd.DataFrame) -> pd.Series[float]:
    return pd.Series(np.sqrt(np.diag(covariance)), covariance.index, name="se")
