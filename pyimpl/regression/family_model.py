"""The model of a family that has no class of its own for that."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from pyimpl.core.types import Floats, Ints
from pyimpl.models.files import read_fields
from pyimpl.models.model import Model, positive_time
from pyimpl.models.predictor import Predictor, by_term
from pyimpl.models.predictor_record import predictor_record
from pyimpl.models.records import field

if TYPE_CHECKING:
    from pyimpl.regression.family import RowFamily


class FamilyModel(Model):
    """A linear predictor, with the further `parameters` of its family."""

    def __init__(self, family: type[RowFamily], predictor: Predictor, parameters: pd.Series[float]) -> None:
        self.family, self.predictor, self.parameters = family, predictor, parameters

    @classmethod
    def read(cls, family: type[RowFamily], record: dict[str, Any]) -> Self:
        """The model in a model file.

        Parameters:
            family: The class that the file names.
            record: Its fields.

        Returns:
            The model.
        """
        predictor = read_fields(record, "parameters")
        return cls(family, predictor, by_term(field(record, "parameters", dict), '"parameters"', family.extra_names))

    def check_horizon(self, horizon: object) -> float | None:
        return positive_time(horizon) if self.family.survival else super().check_horizon(horizon)

    def _risk(self, eta: Floats, stratum: Ints, horizon: object) -> Floats:
        index = self.family.index(eta[None], self.parameters.to_numpy()[None], self.check_horizon(horizon))
        return self.family.link.risk(index[0])

    def _equation(self, digits: int) -> tuple[str, list[str], list[str]]:
        return "LP", [self.family.equation], [f"{name} = {value:.{digits}g}" for name, value in self.parameters.items()]

    def _record(self) -> dict[str, Any]:
        return predictor_record(self.family.kind, self.predictor, {"parameters": self.parameters.to_dict()})
