"""The paths at which glmnet stops, from its own solver, which the library glmstar wraps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from pyimpl.core.columns import check_whole, is_number
from pyimpl.core.errors import InputError, ignoring, listing
from pyimpl.core.extras import import_extra
from pyimpl.core.types import Floats, Ints
from pyimpl.lasso.linear import Linear
from pyimpl.lasso.paths import Net, NetPath
from pyimpl.regression.cox_fit import Cox

_WHOLE, _FRACTIONS = ("maxit", "dfmax", "pmax", "mnlam"), ("thresh", "fdev", "devmax")


@dataclass(frozen=True, eq=False)
class GlmnetNet(Net):
    """`control` has glmnet's own settings. For a `sparse` matrix it has another solver, which stops elsewhere."""

    control: Mapping[str, float] = field(default_factory=dict)
    sparse: bool = False

    @property
    def batch(self) -> int:
        return 1

    def paths(self, counts: Floats) -> list[NetPath]:
        return [self._path(np.repeat(np.arange(len(line)), line.astype(np.intp))) for line in counts]

    def _path(self, rows: Ints) -> NetPath:
        glmstar, family, first = import_glmstar(), self.family, int(self.family.has_intercept)
        outcome = {"weight": family.weighted(np.ones(len(self.frame.x))), "offset": self.frame.offset}
        control = dict(self.control)
        options: dict[str, Any] = {
            "df_max": control.pop("dfmax", None),
            "pmax": control.pop("pmax", None),
            "control": glmstar.paths.fastnet.FastNetControl(**control),
            "alpha": self.alpha,
            "penalty_factor": self.factors.copy(),
            "standardize": self.standardize,
            "lambda_values": self.lambdas,
            "nlambda": self.n_lambdas,
            "lambda_min_ratio": self.ratio,
            "weight_id": "weight",
            "offset_id": "offset",
        }
        if isinstance(family, Cox):
            surv = family.outcome
            outcome |= {"event": surv.raw_time, "status": surv.event.astype(float), "stratum": family.stratum * 1.0}
            outcome |= {} if surv.raw_entry is None else {"start": surv.raw_entry}
            shape = glmstar.cox.CoxFamily(
                "efron" if family.efron else "breslow",
                start_id=None if surv.raw_entry is None else "start",
                strata_id="stratum" if self.frame.design.strata else None,
            )
            solver = glmstar.CoxNet(family=shape, **options)
        else:
            outcome["y"] = family.outcome.astype(float)
            solver = (glmstar.GaussNet if isinstance(family, Linear) else glmstar.LogNet)(response_id="y", **options)
        x = self.frame.x.T[first:].take(rows, axis=1).T
        # It warns of a path that ends early, which the result says too.
        with ignoring(UserWarning, "glmnet"), np.errstate(all="ignore"):
            solver.fit(csc_array(x) if self.sparse else x, pd.DataFrame(outcome).iloc[rows])
        coef = np.column_stack([solver.intercepts_, solver.coefs_]) if first else solver.coefs_
        explained = solver.summary_["Fraction Deviance Explained"].to_numpy()
        size, used = len(explained), np.ones(coef.shape[1], dtype=bool)
        return NetPath(solver.lambda_values_[:size].ravel(), coef[:size], used, explained, solver._fit["jerr"] == 0)


def check_control(control: object) -> dict[str, float]:
    if not isinstance(control, Mapping) or control.keys() - {*_WHOLE, *_FRACTIONS}:
        raise InputError(f"control must be a dict with some of {listing([*_FRACTIONS, *_WHOLE], 7)}.", "control")
    for name in control.keys() & _FRACTIONS:
        if not (is_number(control[name]) and 0 <= control[name] <= 1):
            raise InputError(f"control's {name} must be a number from 0 to 1, not {control[name]!r}.", "control")
    return {
        name: check_whole(value, f"control's {name}", low=1, high=2**31 - 1) if name in _WHOLE else float(value)
        for name, value in control.items()
    }


def import_glmstar() -> Any:
    return import_extra("glmnet", "glmnet", 'like="glmnet"')
