"""NRI: its options, its tests, and the inputs on which nricens goes wrong."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case, each
from conformance.cases.datasets import NEAR_EQUAL, PBC, PBC_BINARY, PBC_TIED, TWENTY, UNTIED, shipped, with_columns
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples, trials
from conformance.data import Data

NRICENS = "nri and nri_from_fits equal nricens and nribin under each option"
MORE = "The absolute NRI, the z tests and the NRI of two yes/no tests follow their definitions"
HARD = "NRI is right, or refuses, where nricens is silently wrong"

MOVES: dict[str, dict[str, Any]] = {
    "categories": {"cuts": [0.2, 0.4, 0.6], "min_change": None},
    "change": {"cuts": None, "min_change": 0.1},
    "continuous": {"cuts": None, "min_change": 0},
}


def _with_risks(data: Data) -> Data:
    return with_columns(data, old=lambda d: d.bili / (d.bili + 4), new=lambda d: d.bili / (d.bili + d.albumin))


@case(
    requirement=NRICENS,
    data=PBC_TIED,
    variants={
        f"{name}-{method}": move | {"estimator": method} for name, move in MOVES.items() for method in ("km", "ipw")
    },
    strategy=trials,
    r="""
        library(nricens)
        old <- data$bili / (data$bili + 4)
        new <- data$bili / (data$bili + data$albumin^2 / 4)
        set.seed(7)
        r <- nricens(data$time, data$death, p.std = old, p.new = new, t0 = 2000, cut = c(cuts, min_change),
                     updown = if (is.null(cuts)) "diff" else "category", point.method = estimator,
                     niter = 100, alpha = 0.1, msg = FALSE)
        as.list(setNames(r$nri, c("estimate", "lower", "upper")))
    """,
)
def tied_risks(data: pd.DataFrame, cuts: Any, min_change: Any, estimator: Any) -> object:
    """Given risks, where events, censorings and the horizon all tie, and some risks lie on a cut."""
    surv = rp.Surv(data.time, data.death)
    old, new = data.bili / (data.bili + 4), data.bili / (data.bili + data.albumin**2 / 4)
    result = rp.nri(
        surv, old, new, cuts=cuts, min_change=min_change, horizon=2000, estimator=estimator, n_boot=100, seed=7,
        level=0.9, like="nricens",
    )  # fmt: skip
    return result.to_frame().drop(columns="se")


@case(
    requirement=NRICENS,
    data=PBC_BINARY,
    variants={name: move | {"link": "logit"} for name, move in MOVES.items()}
    | {"probit": MOVES["change"] | {"link": "probit"}},
    r="""
        old <- glm(y ~ age + bili + albumin, binomial(link), data, x = TRUE)
        new <- glm(y ~ age + bili + albumin + protime, binomial(link), data, x = TRUE)
        set.seed(1)
        r <- nricens::nribin(mdl.std = old, mdl.new = new, cut = c(cuts, min_change), niter = 200, alpha = 0.2,
                             updown = if (is.null(cuts)) "diff" else "category", msg = FALSE)
        c(setNames(r$nri, c("estimate", "se", "lower", "upper")), list(replicates = r$bootstrapsample[, 1]))
    """,
)
def logistic_fits(data: pd.DataFrame, cuts: Any, min_change: Any, link: Any) -> object:
    """Refitted binary models, replicate by replicate. The continuous NRI depends on how glm rounds extreme risks."""
    old = rp.logistic("y ~ age + bili + albumin", data, link=link)
    new = rp.logistic("y ~ age + bili + albumin + protime", data, link=link)
    result = rp.nri_from_fits(old, new, cuts=cuts, min_change=min_change, n_boot=200, seed=1, level=0.8, like="nricens")
    return {**result.to_frame(), "replicates": result.replicates.nri}


@case(
    requirement=NRICENS,
    data=PBC_TIED,
    strategy=resamples(PBC_TIED),
    r="""
        library(nricens)
        old <- coxph(Surv(time, death) ~ age + log(bili) + strata(sex), data, x = TRUE, ties = "breslow")
        new <- update(old, . ~ . + albumin + offset(protime / 5))
        set.seed(2)
        r <- nricens(mdl.std = old, mdl.new = new, t0 = 2100, cut = c(0.2, 0.4), niter = 50, msg = FALSE)
        list(estimate = r$nri$Estimate, replicates = r$bootstrapsample[, 1], risk = head(r$p.new, 15))
    """,
)
def like_nricens(data: pd.DataFrame) -> object:
    """nricens refits the columns alone: Efron's ties, no strata, no offset, and a baseline of straight lines."""
    old = rp.cox("Surv(time, death) ~ age + log(bili) + strata(sex)", data, ties="breslow")
    new = rp.cox(
        "Surv(time, death) ~ age + log(bili) + strata(sex) + albumin + offset(protime / 5)",
        data,
        ties="breslow",
    )
    result = rp.nri_from_fits(old, new, cuts=[0.2, 0.4], horizon=2100, n_boot=50, seed=2, like="nricens")
    return {
        "estimate": result.table.estimate,
        "replicates": result.replicates.nri,
        "risk": result.rows.new.head(15),
    }


@case(
    requirement=HARD,
    data=PBC_TIED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(nricens)
        nri_of <- function(d) {
          risk <- function(formula) {
            fit <- coxph(formula, d, ties = "breslow", model = TRUE)
            base <- subset(basehaz(fit, centered = FALSE), time <= 2100)
            hazard <- tapply(base$hazard, base$strata, max)[as.character(d$sex)]
            1 - exp(-hazard * exp(predict(fit, reference = "zero")))
          }
          old <- risk(Surv(time, death) ~ age + log(bili) + strata(sex))
          new <- risk(Surv(time, death) ~ age + log(bili) + albumin + strata(sex))
          nricens(d$time, d$death, p.std = old, p.new = new, t0 = 2100, cut = c(0.2, 0.4), niter = 0)$nri[1, 1]
        }
        set.seed(2)
        n <- nrow(data)
        list(nri = nri_of(data), replicates = replicate(30, nri_of(data[floor(runif(n, 0, n)) + 1, ])))
    """,
)
def default_refit(data: pd.DataFrame) -> object:
    """By default each resample refits the user's own model, and reads its stratum's step baseline."""
    old = rp.cox("Surv(time, death) ~ age + log(bili) + strata(sex)", data, ties="breslow")
    new = rp.cox("Surv(time, death) ~ age + log(bili) + albumin + strata(sex)", data, ties="breslow")
    result = rp.nri_from_fits(old, new, cuts=[0.2, 0.4], horizon=2100, n_boot=30, seed=2)
    return {"nri": result["nri"].value, "replicates": result.replicates.nri}


@case(
    requirement=MORE,
    data=shipped("aSAH"),
    strategy=resamples(shipped("aSAH")),
    r="""
        new <- ifelse(data$ndka > 100, NA, data$s100b / (data$s100b + 0.2))
        r <- Hmisc::improveProb(data$age / 120, new, data$outcome == "Poor")
        with(r, list(n = n, estimate = c(nri, nri.ev, nri.ne, pup.ev, pdown.ev, pdown.ne, pup.ne),
                     z = c(z.nri, z.nri.ev, z.nri.ne)))
    """,
)
def improve_prob(data: pd.DataFrame) -> object:
    """The continuous NRI and its z tests as Hmisc has them, with a text outcome and a missing risk."""
    new = (data.s100b / (data.s100b + 0.2)).mask(data.ndka > 100)
    result = rp.nri(data.outcome, data.age / 120, new, min_change=0, n_boot=0, positive="Poor", nan_policy="omit")
    rows: Any = ["nri", "nri_events", "nri_nonevents"]
    z = [result.z_test(row, variance="estimated").statistic for row in rows]
    return {"n": result.n, "estimate": result.table.estimate, "z": z}


@case(
    requirement=MORE,
    data=Data.of(
        "two yes/no tests in 10 events and 20 non-events",
        y=[1] * 10 + [0] * 20,
        old=[1] * 5 + [0] * 5 + [1] * 8 + [0] * 12,
        new=[0] + [1] * 7 + [0] * 2 + [0] * 5 + [1] * 5 + [0] * 10,
    ),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # Of the events 3 move up and 1 down. Of the non-events 5 move down and 2 up.
        youden <- function(test) mean(test[data$y == 1]) - mean(test[data$y == 0])
        z <- (2 / 10 + 3 / 20) / sqrt(4 / 10^2 + 7 / 20^2)
        list(nri = youden(data$new) - youden(data$old), absolute = (2 + 3) / 30, z = z, p_value = 2 * pnorm(-z))
    """,
)
def two_tests(data: pd.DataFrame) -> object:
    """The NRI of two yes/no tests is the change in Youden's index. With it, the absolute NRI and Pencina's z."""
    result = rp.nri(data.y, data.old, data.new, n_boot=0)
    test = result.z_test()
    return {
        "nri": result["nri"].value,
        "absolute": result.absolute.value,
        "z": test.statistic,
        "p_value": test.p_value,
    }


@case(
    requirement=MORE,
    data=_with_risks(PBC),
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(nricens)
        set.seed(1)
        r <- nricens(data$time, data$death, p.std = data$old, p.new = data$new, t0 = 2000, cut = c(0.2, 0.4),
                     niter = 50, msg = FALSE)
        survival <- summary(survfit(Surv(time, death) ~ 1, data), times = 2000)$surv
        list(absolute = sum(c(1 - survival, survival) * r$nri$Estimate[2:3]),
             z = r$nri$Estimate[1] / sd(r$bootstrapsample[, 1]))
    """,
)
def censored_absolute(data: pd.DataFrame) -> object:
    """With censoring, the absolute NRI weighs the two parts by the Kaplan-Meier risk, and z uses the bootstrap."""
    result = rp.nri(rp.Surv(data.time, data.death), data.old, data.new, [0.2, 0.4], horizon=2000, n_boot=50, seed=1)
    return {"absolute": result.absolute.value, "z": result.z_test().statistic}


# fmt: off
ON_CUTS = with_columns(
    TWENTY,
    old=[0.04, 0.08, 0.11, 0.15, 0.18, 0.3, 0.3, 0.31, 0.36, 0.41,
         0.46, 0.52, 0.6, 0.63, 0.68, 0.73, 0.79, 0.84, 0.9, 0.95],
    new=[0.06, 0.05, 0.3, 0.12, 0.2, 0.35, 0.19, 0.45, 0.25, 0.3,
         0.6, 0.48, 0.4, 0.7, 0.6, 0.8, 0.75, 0.55, 0.93, 0.9],
)
# fmt: on


@case(
    requirement=NRICENS,
    data=ON_CUTS,
    r="""
        nri <- function(new, ...) nricens::nribin(data$y, p.std = data$old, p.new = new, niter = 0, ...)$nri$Estimate
        list(categories = nri(data$new, cut = c(0.3, 0.6)), continuous = nri(data$new, cut = 0, updown = "diff"),
             unchanged = nri(ifelse(data$x > 0, data$old, data$new), cut = 0, updown = "diff"))
    """,
)
def risk_exactly_on_cut(data: pd.DataFrame) -> object:
    """A risk equal to a cut is in the higher category, and an unchanged risk moves neither way."""
    partly = data.old.where(data.x > 0, data.new)
    return {
        "categories": rp.nri(data.y, data.old, data.new, cuts=[0.3, 0.6], n_boot=0).table.estimate,
        "continuous": rp.nri(data.y, data.old, data.new, min_change=0, n_boot=0).table.estimate,
        "unchanged": rp.nri(data.y, data.old, partly, min_change=0, n_boot=0).table.estimate,
    }


@case(
    requirement=HARD,
    data=UNTIED,
    deviation=Deviation(
        reason="nricens joins the steps of the cumulative hazard with straight lines, so it counts part of a jump "
        'before it happens. like="nricens" follows it.',
        right_source="survfit on the same fit.",
        right="""
            library(survival)
            list(default = 1 - c(summary(survfit(coxph(Surv(time, status) ~ x, data), data), times = 19.9)$surv))
        """,
        convention=True,
    ),
    r="""
        library(nricens)
        risk <- get.risk.coxph(coxph(Surv(time, status) ~ x, data), 19.9)
        list(default = risk, like_nricens = risk)
    """,
)
def interpolated_baseline(data: pd.DataFrame) -> object:
    """Risks just before an event."""
    old, new = rp.cox("Surv(time, status) ~ x", data), rp.cox("Surv(time, status) ~ x + z", data)
    return {
        "default": rp.nri_from_fits(old, new, cuts=[0.3], horizon=19.9, n_boot=0).rows.old,
        "like_nricens": rp.nri_from_fits(old, new, cuts=[0.3], horizon=19.9, n_boot=0, like="nricens").rows.old,
    }


@case(
    requirement=HARD,
    data=with_columns(UNTIED, g=["a", "b"] * 12),
    deviation=Deviation(
        reason="nricens pools the baselines of a stratified fit, and gives every stratum the same one.",
        right_source="survfit on the same fit, which reads each row's own stratum.",
        right="""
            library(survival)
            fit <- coxph(Surv(time, status) ~ x + strata(g), data)
            list(risk = 1 - summary(survfit(fit, data), times = 19)$surv)
        """,
    ),
    r="""
        library(nricens)
        list(risk = get.risk.coxph(coxph(Surv(time, status) ~ x + strata(g), data), 19))
    """,
)
def pooled_strata(data: pd.DataFrame) -> object:
    """Risks from a stratified fit."""
    return {"risk": rp.cox("Surv(time, status) ~ x + strata(g)", data).predict(data, horizon=19)}


@case(
    requirement=HARD,
    data=_with_risks(PBC),
    variants=each("estimator", "km", "ipw"),
    deviation=Deviation(
        reason="nricens takes status 1 for the event even where the coding is 1/2, and so scores the censored rows.",
        right_source="nricens, given the same status as 0/1.",
        right="""
            library(nricens)
            list(nri = nricens(data$time, data$death, p.std = data$old, p.new = data$new, t0 = 2000,
                               cut = c(0.2, 0.4), point.method = estimator, niter = 0)$nri[1, 1])
        """,
        convention=True,
    ),
    r="""
        library(nricens)
        list(nri = nricens(data$time, data$death + 1, p.std = data$old, p.new = data$new, t0 = 2000,
                           cut = c(0.2, 0.4), point.method = estimator, niter = 0)$nri[1, 1])
    """,
)
def status_coded_1_2(data: pd.DataFrame, estimator: Any) -> object:
    """A status coded 1/2, as Surv reads it."""
    surv = rp.Surv(data.time, data.death + 1)
    result = rp.nri(surv, data.old, data.new, cuts=[0.2, 0.4], horizon=2000, estimator=estimator, n_boot=0)
    return {"nri": result["nri"].value}


@case(
    requirement=HARD,
    data=with_columns(NEAR_EQUAL, old=0.5, new=lambda data: (data.x + 1) / 5),
    variants=each("estimator", "km", "ipw"),
    deviation=Deviation(
        reason="Where one time is at the horizon and another a rounding error past it, nricens ties them only in a "
        "Kaplan-Meier curve that has both. So one patient is a case in one step, and a control in the next.",
        right_source="nricens on the times rounded to six decimals, which are the data as they were meant.",
        right="""
            library(nricens)
            list(nri = nricens(round(data$time, 6), data$status, p.std = data$old, p.new = data$new, t0 = 0.3,
                               cut = c(0.3, 0.7), point.method = estimator, niter = 0)$nri$Estimate)
        """,
        convention=True,
    ),
    r="""
        library(nricens)
        list(nri = nricens(data$time, data$status, p.std = data$old, p.new = data$new, t0 = 0.3,
                           cut = c(0.3, 0.7), point.method = estimator, niter = 0)$nri$Estimate)
    """,
)
def just_past_the_horizon(data: pd.DataFrame, estimator: Any) -> object:
    """Events at 0.3 and at 3 * 0.1 are tied, so all are cases at a horizon of 0.3."""
    surv = rp.Surv(data.time, data.status)
    result = rp.nri(surv, data.old, data.new, cuts=[0.3, 0.7], horizon=0.3, estimator=estimator, n_boot=0)
    return {"nri": result.table.estimate}


@case(
    requirement=HARD,
    data=_with_risks(PBC),
    variants={
        "unsorted-cuts": {
            "cuts": [0.4, 0.2],
            "horizon": 2000,
            "case": {"refusal": Refusal("must increase", "nricens never uses a cut that follows a higher one.")},
        },
        "horizon-past-follow-up": {
            "cuts": [0.2, 0.4],
            "horizon": 5000,
            "case": {
                "refusal": Refusal("from 41 to 4556", "nricens gives an NRI at a time to which no one was followed.")
            },
        },
    },
    r="""
        library(nricens)
        list(nri = nricens(data$time, data$death, p.std = data$old, p.new = data$new, t0 = horizon, cut = cuts,
                           niter = 0)$nri[1, 1])
    """,
)
def refused(data: pd.DataFrame, cuts: Any, horizon: float) -> object:
    """Options under which no NRI is right."""
    return rp.nri(rp.Surv(data.time, data.death), data.old, data.new, cuts=cuts, horizon=horizon)


@case(
    requirement=HARD,
    data=PBC_BINARY,
    refusal=Refusal("different rows", "nribin recycles the shorter fit's rows, and pairs one patient with another."),
    r="""
        old <- glm(y ~ age + bili, binomial, data, x = TRUE)
        new <- glm(y ~ age + bili + chol, binomial, data, x = TRUE)
        r <- nricens::nribin(mdl.std = old, mdl.new = new, cut = 0.3, niter = 0, msg = FALSE)
        list(nri = r$nri[1, 1])
    """,
)
def fits_on_different_rows(data: pd.DataFrame) -> object:
    """The new predictor has missing values, so its fit has fewer rows."""
    old, new = rp.logistic("y ~ age + bili", data), rp.logistic("y ~ age + bili + chol", data)
    return rp.nri_from_fits(old, new, cuts=[0.3])


_NESTED_IN_R = """
    old <- glm(death ~ log(bili), binomial, data); new <- update(old, . ~ . + I(id %% 4) + I(id %% 7) + I(id %% 9))
    z <- Hmisc::improveProb(fitted(old), fitted(new), data$death)$z.nri
"""


@case(
    requirement=MORE,
    data=PBC,
    deviation=Deviation(
        reason="On nested fits, the z test finds a gain in three useless predictors about one time in four. Naming a "
        "variance gives it.",
        right_source="The likelihood ratio test, whose p-value is the larger here.",
        right=in_r(_NESTED_IN_R, 'list(default = anova(old, new, test = "LRT")[2, "Pr(>Chi)"])'),
    ),
    r=in_r(_NESTED_IN_R, "list(default = 2 * pnorm(-abs(z)), named = 2 * pnorm(-abs(z)))"),
)
def useless_predictors(data: pd.DataFrame) -> object:
    """The added terms are remainders of the patient's number."""
    data = data.assign(a=data.id % 4, b=data.id % 7, c=data.id % 9)
    old, new = (rp.logistic(f"death ~ {terms}", data) for terms in ("log(bili)", "log(bili) + a + b + c"))
    result = rp.nri_from_fits(old, new, min_change=0, n_boot=0)
    return {"default": result.z_test().p_value, "named": result.z_test(variance="estimated").p_value}
