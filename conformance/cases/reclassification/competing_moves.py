"""The NRI and the IDI where events compete. No R package has them, so R's side is built on survival and prodlim."""

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.fitting.competing_data import FIT_IN_R, KINDS, TIED, fitted
from conformance.cases.r_code import in_r
from conformance.cases.survival.datasets import SIX_COMPETING
from conformance.tolerance import ITERATIVE

COMPETING = "nri and idi count one who had a competing event as a non-event, and never as censored"


@case(
    requirement=COMPETING,
    data=TIED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    variants=KINDS,
    r=in_r(
        FIT_IN_R,
        """
        incidence <- function(rows) summary(survfit(Surv(time, factor(status, 0:2)) ~ 1, rows), times = 5)$pstate[, 2]
        measures <- function(rows) {
          old <- risks(fitted(rows, "age + size"), rows)
          new <- risks(fitted(rows), rows)
          move <- sign(findInterval(new, c(0.3, 0.45)) - findInterval(old, c(0.3, 0.45)))
          net <- function(share) share(move > 0) - share(move < 0)
          km <- net(function(moved) mean(moved) * incidence(rows[moved, ])) / incidence(rows) -
            net(function(moved) mean(moved) * (1 - incidence(rows[moved, ]))) / (1 - incidence(rows))
          censoring <- prodlim(Surv(time, status > 0) ~ 1, rows, reverse = TRUE)
          w <- 1 / stepfun(censoring$time, c(1, censoring$surv))(ifelse(rows$time > 5, 5, rows$time - 1e-6))
          case <- rows$time <= 5 & rows$status == 1
          control <- rows$time > 5 | rows$status == 2
          gap <- function(x) weighted.mean(x, w * case) - weighted.mean(x, w * control)
          c(km, gap(move), gap(new - old))
        }
        set.seed(1)
        draws <- replicate(3, measures(data[floor(nrow(data) * runif(nrow(data))) + 1, ]))
        list(estimate = measures(data), se = apply(draws, 1, sd))
        """,
    ),
)
def from_fits(data: pd.DataFrame, kind: str) -> object:
    """The NRI by Aalen-Johansen curves and by censoring weights, and the IDI, with both models refitted."""
    old, new = fitted(kind, data, "age + size"), fitted(kind, data)
    found = [
        rp.nri_from_fits(old, new, cuts=[0.3, 0.45], horizon=5, estimator="km", n_boot=3, seed=1)["nri"],
        rp.nri_from_fits(old, new, cuts=[0.3, 0.45], horizon=5, estimator="ipw", n_boot=3, seed=1)["nri"],
        rp.idi_from_fits(old, new, horizon=5, n_boot=3, seed=1)["idi"],
    ]
    return {"estimate": [each.value for each in found], "se": [each.se for each in found]}


@case(
    requirement=COMPETING,
    data=SIX_COMPETING,
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The events are rows 1 and 4, with the weights 1 and 4/3. The non-events are rows 2, 5 and 6: 1, 4/3 and 4/3.
        list(nri = (1 - 4 / 3) / (7 / 3) + (8 / 3 - 1) / (11 / 3),
             idi = (0.25 - 0.05 * 4 / 3) / (7 / 3) - (0.05 - 0.6 * 4 / 3) / (11 / 3))
    """,
)
def six_rows(data: pd.DataFrame) -> object:
    """From a risk of 0.45 for everyone."""
    surv, old = rp.Surv(data.time, data.status, cause=1), [0.45] * 6
    return {
        "nri": rp.nri(surv, old, data.risk, min_change=0, horizon=4.5, estimator="ipw", n_boot=0)["nri"].value,
        "idi": rp.idi(surv, old, data.risk, horizon=4.5, n_boot=0)["idi"].value,
    }
