"""The paths at which glmnet stops, from its own solver, which the library glmstar wraps."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from pyimpl.core.extras import import_extra
from pyimpl.core.types import Floats, Ints
from pyimpl.lasso.linear import Linear
from pyimpl.lasso.paths import Net, NetPath
from pyimpl.regression.cox_fit import Cox


class GlmnetNet(Net):
    @property
    def batch(self) -> int:
        return 1

    def paths(self, counts: Floats) -> list[NetPath]:
        return [self._path(np.repeat(np.arange(len(line)), line.astype(np.intp))) for line in counts]

    def _path(self, rows: Ints) -> NetPath:
        glmstar, family, first = import_glmstar(), self.family, int(self.family.has_intercept)
        outcome = {"weight": family.weighted(np.ones(len(self.frame.x))), "offset": self.frame.offset}
        options: dict[str, Any] = {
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
        # It warns of a path that ends early, which the result says too.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            solver.fit(self.frame.x.T[first:].take(rows, axis=1).T, pd.DataFrame(outcome).iloc[rows])
        coef = np.column_stack([solver.intercepts_, solver.coefs_]) if first else solver.coefs_
        explained = solver.summary_["Fraction Deviance Explained"].to_numpy()
        size = len(explained)
        return NetPath(solver.lambda_values_[:size].ravel(), coef[:size], explained, solver._fit["jerr"] == 0)


def import_glmstar() -> Any:
    return import_extra("glmnet", "glmnet", 'like="glmnet"')
