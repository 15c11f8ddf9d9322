"""Models of a risk that other events compete with."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from pyimpl.core.columns import as_numbers, check_choice
from pyimpl.core.errors import InputError, listing
from pyimpl.core.types import Floats, Ints
from pyimpl.formula.functions import level_label
from pyimpl.kernels.absolute_risk import AbsoluteRisks, Ties
from pyimpl.kernels.partial_likelihood import relative_hazard
from pyimpl.models.baselines import TabulatedBaseline, warn_of_no_event, warn_of_short_strata
from pyimpl.models.cox_model import CoxModel
from pyimpl.models.model import Model, by_horizon
from pyimpl.models.records import FORMAT, VERSION


class FineGrayModel(CoxModel):
    """risk(t) = 1 - S0(t) ^ exp(LP - LP at the centre), where other events compete with this one.

    It is built as a `CoxModel` is. S0 is one less the cumulative incidence at the centre, and no survival.

    Examples:
        >>> model = FineGrayModel({"age": 0.04}, {5: 0.9}, {"age": 50})
        >>> model.predict(pd.DataFrame({"age": [50, 60]}), horizon=5).round(3).tolist()
        [0.1, 0.145]
    """

    competing_risks = True

    def _equation(self, digits: int) -> tuple[str, list[str], list[str]]:
        left, before, after = super()._equation(digits)
        return left, ["Fine-Gray model: the risk allows for competing events", *before], after

    def _record(self) -> dict[str, Any]:
        return super()._record() | {"kind": "fine_gray"}


class CauseSpecificModel(Model):
    """A Cox model of each cause's hazard. Together they give the risk of any one, as `riskRegression::CSC`.

    The risk by t is the sum over event times s up to t of S(s-) h(s), where h is the jump in the cause's hazard and S
    the chance of no event of any cause. `predictor` and `linear_predictor` are those of the cause of interest.

    Parameters:
        causes: Each cause's model under its code, that of interest first. Their baselines must be step curves.
        product_limit: Whether S is the product of one less the jumps of all causes, or else exp(-their sum).

    Attributes:
        causes: The models. One alone is of a hazard, and its own `predict` would overstate the risk.
    """

    competing_risks = True

    def __init__(self, causes: Mapping[Any, CoxModel], *, product_limit: bool = True) -> None:
        check_choice(product_limit, (True, False), "product_limit")
        if not isinstance(causes, Mapping) or len(causes) < 2:
            raise InputError("causes must have a model for each of two or more causes, under its code.", "causes")
        for cause, model in causes.items():
            if not (
                isinstance(model, CoxModel) and not model.competing_risks and all(map(_steps, model.baselines.values()))
            ):
                raise InputError(f"The cause {cause!r} needs a CoxModel whose baseline is a step curve.", "causes")
        self.causes, self.product_limit = dict(causes), product_limit
        self.predictor = self.parts[0].predictor

    @property
    def parts(self) -> tuple[CoxModel, ...]:
        """The Cox model of each cause, that of interest first."""
        return tuple(self.causes.values())

    @property
    def coef(self) -> pd.Series[float]:
        """The coefficients of all causes. Those of a competing one are named as "age (cause 2)"."""
        return pd.Series(np.concatenate([model.coef for model in self.parts]), self._names, name="coef")

    @property
    def covariance(self) -> pd.DataFrame:
        """That of the coefficients, which is 0 between causes."""
        return pd.DataFrame(block_diag(*(model.covariance for model in self.parts)), self._names, self._names)

    @property
    def end(self) -> float:
        """The last time at which every cause has a baseline."""
        return min(model.end for model in self.parts)

    def predict(self, data: pd.DataFrame, *, horizon: Any = None, cause: Hashable | None = None) -> Any:
        """The risk of each row.

        Parameters:
            data: The patients.
            horizon: The time by which the event occurs, or several.
            cause: The code of the event. By default, the cause of interest.

        Returns:
            A Series, or a table with a column for each of several horizons. A risk is NaN if the row lacks a value,
            or if the model cannot know it.
        """
        return self.risks(*self._evaluate(data), data.index, horizon, cause)

    def check_horizon(self, horizon: object) -> float:
        return min(self.parts, key=lambda model: model.end).check_horizon(horizon)

    def linear_predictor(self, data: pd.DataFrame) -> pd.Series[float]:
        return self.parts[0].linear_predictor(data)

    def position(self, cause: Hashable | None) -> int:
        """Where a cause stands among the `parts`.

        Parameters:
            cause: Its code, or None for the cause of interest.

        Returns:
            Its position, from 0.
        """
        labels = list(map(level_label, self.causes))
        if cause is not None and level_label(cause) not in labels:
            raise InputError(f"cause must be one of {listing(self.causes, 12)}, not {cause!r}.", "cause")
        return 0 if cause is None else labels.index(level_label(cause))

    def risks(self, eta: Floats, strata: Ints, index: pd.Index[Any], horizon: Any, cause: Hashable | None) -> Any:
        """`predict`, from linear predictors. One pass serves all horizons.

        Parameters:
            eta: Each cause's centred linear predictors, (causes, rows).
            strata: The positions of the rows' strata, in the same shape.
            index: The labels of the rows.
            horizon: A time, or several.
            cause: The code of the event, or None for the cause of interest.

        Returns:
            What `predict` does.
        """
        asked = as_numbers(horizon, "horizon").tolist() if np.ndim(horizon) else [horizon]
        risks = self._risk(eta, strata, asked, self.position(cause)).reshape(len(asked), len(index))
        return by_horizon(lambda at: risks[asked.index(at)], horizon, index, "risk")

    def _evaluate(self, data: pd.DataFrame) -> tuple[Floats, Ints]:
        eta, strata = zip(*(model._evaluate(data) for model in self.parts), strict=True)
        return np.array(eta), np.array(strata)

    def _risk(self, eta: Floats, stratum: Ints, horizon: Any, position: int = 0) -> Floats:
        horizons = np.array([self.check_horizon(at) for at in (horizon if np.ndim(horizon) else [horizon])])
        ties, jumps = zip(*map(_ties_and_jumps, self.parts), strict=True)
        kernel = AbsoluteRisks(ties, stratum, horizons, product_limit=self.product_limit)
        risks = kernel.risks(jumps, relative_hazard(eta), position)
        for at, risk in zip(horizons.tolist(), risks, strict=True):
            for model, own, codes in zip(self.parts, eta, stratum, strict=True):
                if (unknown := np.isnan(own + model.hazard_at(at, codes))).any():
                    risk[unknown] = np.nan
                    warn_of_short_strata(model.short_strata(at, codes), at)
            if not self.parts[position].has_event_by(at):
                warn_of_no_event(at, self.end)
        return risks.ravel()

    def _equation(self, digits: int) -> tuple[str, list[str], list[str]]:
        def hazard(cause: Hashable) -> list[str]:
            origin = self.causes[cause].origin
            centred = f"LP {'+' if origin < 0 else '-'} {abs(origin):.{digits}g}"
            return ["", f"Cause {cause}: h(s) = exp({centred}) times the jump of -log S0 at s"]

        (first, *others), total = self.causes, "the sum of all causes' h(u)"
        survival = f"the product of 1 - {total}" if self.product_limit else f"the product of exp(-{total})"
        before = [
            f"risk(t) = the sum of S(s-) h(s) of cause {first}, over the event times s up to t",
            f"S(s-) = {survival}, over the event times u before s",
        ]
        (left, _, after), shared = self.parts[0]._equation(digits), set(self.predictor.notes(digits))
        for cause in others:
            lines = self.causes[cause].equation(digits=digits).splitlines()
            own = lines[len(self.causes[cause]._equation(digits)[1]) :]
            after += [*hazard(cause), *(line for line in own if line not in shared)]
        return left, [*before, *hazard(first)], [*after, ""] if shared else after

    @property
    def _names(self) -> list[str]:
        _, *others = self.causes.items()
        labelled = (of_cause(name, cause) for cause, model in others for name in model.predictor.design.names)
        return [*self.predictor.design.names, *labelled]

    def _record(self) -> dict[str, Any]:
        header = {"format": FORMAT, "format_version": VERSION, "kind": "cause_specific"}
        causes = [
            {"cause": cause if isinstance(cause, str | int | float) else str(cause)}
            | {key: value for key, value in model._record().items() if key not in header}
            for cause, model in self.causes.items()
        ]
        return header | {"product_limit": self.product_limit, "causes": causes}


def of_cause(name: str, cause: Hashable) -> str:
    return f"{name} (cause {cause})"


def _steps(baseline: object) -> bool:
    return isinstance(baseline, TabulatedBaseline) and baseline.curve and not baseline.interpolated


def _ties_and_jumps(model: CoxModel) -> tuple[Ties, Floats]:
    labels = model.predictor.design.stratum_labels()
    curves = {
        code: cast(TabulatedBaseline, model.baselines[label])
        for code, label in enumerate(labels)
        if label in model.baselines
    }
    time = np.concatenate([curve.time for curve in curves.values()])
    jumps = np.concatenate([np.diff(curve.hazard, prepend=0) for curve in curves.values()])
    stratum = np.repeat(list(curves), [len(curve.time) for curve in curves.values()])
    return Ties(time[jumps > 0], stratum[jumps > 0]), jumps[jumps > 0]
