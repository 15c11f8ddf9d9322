"""IDI against Hmisc and survIDINRI."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC, PBC_AND_TIED, PBC_BINARY, PBC_TIED, shipped
from conformance.cases.strategies import resamples
from conformance.cases.tolerances import SINGLE_PRECISION, SUMS_IN_SINGLE_PRECISION, SURVIDINRI_GRID
from conformance.data import Data

BINARY = "idi equals Hmisc::improveProb for a binary outcome"
CENSORED = "idi weighs for censoring, as survIDINRI does"


@case(
    requirement=BINARY,
    data=shipped("aSAH"),
    strategy=resamples(shipped("aSAH")),
    r="""
        new <- ifelse(data$ndka > 100, NA, data$s100b / (data$s100b + 0.2))
        r <- Hmisc::improveProb(data$age / 120, new, data$outcome == "Poor")
        list(estimate = c(r$idi, r$improveSens, r$improveSpec), z = r$z.idi)
    """,
)
def improve_prob(data: pd.DataFrame) -> object:
    """The IDI, its two parts and its z test, with a text outcome and a missing risk."""
    new = (data.s100b / (data.s100b + 0.2)).mask(data.ndka > 100)
    result = rp.idi(data.outcome, data.age / 120, new, n_boot=0, positive="Poor", nan_policy="omit")
    return {"estimate": result.table.estimate.head(3), "z": result.z_test().statistic}


@case(
    requirement=BINARY,
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        idi_of <- function(d) {
          risk <- function(formula) fitted(glm(formula, binomial, d))
          Hmisc::improveProb(risk(y ~ age + bili), risk(y ~ age + bili + albumin), d$y)$idi
        }
        set.seed(1)
        again <- replicate(100, idi_of(data[floor(runif(232, 0, 232)) + 1, ]))
        limits <- quantile(again, c(0.05, 0.95), type = 2, names = FALSE)
        list(idi = list(value = idi_of(data), se = sd(again), lower = limits[1], upper = limits[2]),
             z = idi_of(data) / sd(again))
    """,
)
def refitted(data: pd.DataFrame) -> object:
    """Bootstrap limits with both models refitted."""
    old, new = rp.logistic("y ~ age + bili", data), rp.logistic("y ~ age + bili + albumin", data)
    result = rp.idi_from_fits(old, new, n_boot=100, seed=1, level=0.9)
    return {"idi": result["idi"], "z": result.z_test(variance="bootstrap").statistic}


@case(
    requirement=CENSORED,
    data=PBC,
    tolerances={"estimate": SURVIDINRI_GRID, "nonevents_on_its_grid": SINGLE_PRECISION},
    r="""
        library(survIDINRI)
        old <- as.matrix(data[c("age", "bili", "albumin")])
        r <- IDI.INF(data[c("time", "death")], old, cbind(old, data$protime), t0 = 2000, npert = 2)
        list(estimate = r$m1.est * c(1, 1, -1), nonevents_on_its_grid = -r$m1.est[3])
    """,
)
def survidinri(data: pd.DataFrame) -> object:
    """Two Cox models at day 2000. Non-events need no weights, so on survIDINRI's grid their part is its own."""
    old = rp.cox("Surv(time, death) ~ age + bili + albumin", data)
    new = rp.cox("Surv(time, death) ~ age + bili + albumin + protime", data)
    result = rp.idi_from_fits(old, new, horizon=2000, n_boot=0)
    edges = np.union1d(np.linspace(-1, 1, 2000), [0])
    cell = np.searchsorted(edges, result.rows.new - result.rows.old)
    change = (edges[cell - 1] + edges[cell]) / 2
    on_grid = rp.idi(rp.Surv(data.time, data.death), (1 - change) / 2, (1 + change) / 2, horizon=2000, n_boot=0)
    return {"estimate": result.table.estimate.head(3), "nonevents_on_its_grid": on_grid["idi_nonevents"].value}


@case(
    requirement=CENSORED,
    data=PBC,
    variants=PBC_AND_TIED,
    tolerance=SUMS_IN_SINGLE_PRECISION,
    r="""
        library(survIDINRI)
        old <- as.matrix(data[c("age", "bili")])
        r <- IDI.INF(data[c("time", "death")], old, cbind(old, data$protime), t0 = 2000, npert = 20, seed1 = 1)
        list(table = unname(rbind(r$m1, r$m2, r$m3)))
    """,
)
def like_survidinri(data: pd.DataFrame) -> object:
    """Its three measures, with the limits and p-values of its perturbations."""
    old, new = (rp.cox(f"Surv(time, death) ~ age + bili{added}", data) for added in ("", " + protime"))
    result = rp.idi_from_fits(old, new, horizon=2000, n_boot=20, seed=1, like="survIDINRI")
    table = result.table.loc[["idi", "half_nri", "median_improvement"], ["estimate", "lower", "upper"]]
    return {"table": table.assign(p=[result.percentile_test(row).p_value for row in table.index]).to_numpy()}


@case(
    requirement=CENSORED,
    data=PBC_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(prodlim)
        idi_of <- function(d) {
          censoring <- prodlim(Hist(time, death) ~ 1, d, reverse = TRUE)
          events <- ifelse(d$time <= 2000 & d$death, 1 / stepfun(censoring$time, c(1, censoring$surv))(d$time - 1), 0)
          slope <- function(risk) weighted.mean(risk, events) - mean(risk[d$time > 2000])
          slopes <- c(slope(d$bili / (d$bili + 4)), slope(d$bili / (d$bili + d$albumin)))
          c(diff(slopes), slopes)
        }
        set.seed(5)
        again <- replicate(40, idi_of(data[floor(runif(312, 0, 312)) + 1, ]))
        list(estimate = idi_of(data), lower = apply(again, 1, quantile, 0.1, type = 2))
    """,
)
def censoring_weights(data: pd.DataFrame) -> object:
    """An event at T weighs 1 / G(T-), on data where events, censorings and the horizon all tie."""
    old, new = data.bili / (data.bili + 4), data.bili / (data.bili + data.albumin)
    result = rp.idi(rp.Surv(data.time, data.death), old, new, horizon=2000, n_boot=40, seed=5, level=0.8)
    return result.to_frame().loc[["idi", "slope_old", "slope_new"], ["estimate", "lower"]]


@case(
    requirement=CENSORED,
    data=Data.of(
        "five rows",
        time=[1, 2, 3, 5, 6],
        status=[1, 0, 1, 0, 1],
        old=[0.5] * 5,
        new=[0.9, 0.1, 0.6, 0.2, 0.4],
    ),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # One of four is censored at 2, so the event at 3 weighs 4 / 3.
        list(idi = (0.9 + 0.6 * 4 / 3) / (1 + 4 / 3) - (0.2 + 0.4) / 2)
    """,
)
def five_rows(data: pd.DataFrame) -> object:
    """One censoring between two events, worked by hand."""
    return {"idi": rp.idi(rp.Surv(data.time, data.status), data.old, data.new, horizon=4, n_boot=0)["idi"].value}


@case(
    requirement=CENSORED,
    data=PBC,
    variants={"pbc": {"t0": 2000}, "early": {"t0": 900}},
    r="""
        library(survIDINRI)
        old <- data$bili / (data$bili + 4)
        new <- data$bili / (data$bili + data$albumin + 30 / data$age)
        list(median = survIDINRI:::IDI.FUN(as.matrix(data[c("time", "death")]), t0, new, old)$MED)
    """,
)
def median_like_survidinri(data: pd.DataFrame, t0: float) -> object:
    """Its M3, the median improvement, once each change in risk is moved to the middle of a cell of its grid."""
    old, new = data.bili / (data.bili + 4), data.bili / (data.bili + data.albumin + 30 / data.age)
    edges = np.union1d(np.linspace(-1, 1, 2000), [0])
    change = (edges[np.searchsorted(edges, new - old) - 1] + edges[np.searchsorted(edges, new - old)]) / 2
    surv = rp.Surv(data.time, data.death)
    result = rp.idi(surv, (1 - change) / 2, (1 + change) / 2, horizon=t0, median=True, n_boot=0)
    return {"median": result["median_improvement"].value}


@case(
    requirement=BINARY,
    data=PBC_BINARY,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        both <- function(d) {
          risk <- function(formula) fitted(glm(formula, binomial, d))
          change <- risk(y ~ age + protime) - risk(y ~ age + albumin)
          c(diff(tapply(change, d$y, mean)), diff(tapply(change, d$y, median)))
        }
        set.seed(1)
        again <- replicate(100, both(data[floor(runif(232, 0, 232)) + 1, ]))
        list(median = both(data)[[2]], upper = quantile(again[2, ], 0.975, type = 2, names = FALSE),
             p = unname(2 * rowMeans(again * sign(both(data)) <= 0)))
    """,
)
def median_and_p_values(data: pd.DataFrame) -> object:
    """The exact median improvement, and p-values from the resamples by survIDINRI's rule."""
    old, new = rp.logistic("y ~ age + albumin", data), rp.logistic("y ~ age + protime", data)
    result = rp.idi_from_fits(old, new, median=True, n_boot=100, seed=1)
    p = [result.percentile_test(row).p_value for row in ("idi", "median_improvement")]
    return {"median": result["median_improvement"].value, "upper": result["median_improvement"].upper, "p": p}
