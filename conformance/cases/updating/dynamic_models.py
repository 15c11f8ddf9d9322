"""Landmarking against dynpred and coxph, dynamic logistic regression against dma, and rolling updates."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.r_code import ASAP_IN_R, in_r
from conformance.cases.strategies import resamples
from conformance.cases.updating.datasets import ASAP, BREAST, LIVER, WORDED_LIVER
from conformance.data import Data
from conformance.tolerance import ITERATIVE

LANDMARKS = "Landmark models equal coxph on the data of dynpred::cutLM"
BAYES = "dynamic_logistic equals dma, or the posterior mode"
ROLLING = "rolling_update equals R's fits on what was known at each time"

VISITS = Data(
    "the visits of the first 150 patients of pbcseq",
    lambda: rp.load_dataset("pbcseq").query("id <= 150")[["id", "futime", "status", "sex", "day", "bili", "platelet"]],
)
STACKED_IN_R = """
    library(survival)
    data$death <- as.numeric(data$status == 2)
    last_known <- function(x) c(NA, na.omit(x))[cumsum(!is.na(x)) + 1]
    if (carry_forward) data$platelet <- ave(data$platelet, data$id, FUN = last_known)
    stacked <- do.call(rbind, lapply(c(0, 365, 730, 1095), function(s) dynpred::cutLM(
        data, list(time = "futime", status = "death"), s, s + 1825,
        list(fixed = "sex", varying = c("bili", "platelet")), format = "long", id = "id",
        rtime = "day", right = FALSE)))
    few <- subset(stacked, LM == 730 & id <= 12 & !is.na(platelet))
"""
WHEN: dict[str, Any] = {"patient": "id", "visit": "day", "landmarks": [0, 365, 730, 1095], "window": 1825}
FORMULA = "Surv(futime, status == 2) ~ log(bili) + sex + platelet"


@case(
    requirement=LANDMARKS,
    data=VISITS,
    variants={"as-measured": {"carry_forward": False}, "carried-forward": {"carry_forward": True}},
    r=in_r(
        STACKED_IN_R,
        """
        fits <- lapply(split(stacked, stacked$LM), function(rows)
            coxph(Surv(futime, death) ~ log(bili) + sex + platelet, rows, ties = "breslow", model = TRUE))
        list(rows = with(stacked, unname(rowsum(cbind(1, id, day, futime - LM, death, is.na(platelet)), LM))),
             coef = c(sapply(fits, coef)), lower = c(sapply(fits, function(fit) confint(fit, level = 0.9)[, 1])),
             risk = 1 - c(summary(survfit(fits[["730"]], few), times = 730 + 1825)$surv))
        """,
    ),
)
def landmark_models(data: pd.DataFrame, carry_forward: bool) -> object:
    """Four landmarks, each with five years to predict."""
    rows = rp.landmark_data("Surv(futime, status == 2)", data, **WHEN, carry_forward=carry_forward)
    columns = ["one", "id", "day", "landmark_time", "landmark_event", "lacking"]
    models = rp.landmark_models(FORMULA, data, **WHEN, carry_forward=carry_forward, ties="breslow", level=0.9)
    return {
        "rows": rows.assign(one=1, lacking=rows.platelet.isna()).groupby("landmark")[columns].sum().to_numpy(),
        "coef": models.to_frame().estimate.tolist(),
        "lower": models.to_frame().lower.tolist(),
        "risk": models.predict(data.query("id <= 12 and futime > 730"), 730).dropna(),
    }


@case(
    requirement=LANDMARKS,
    data=VISITS,
    variants={
        "stratified": {"baseline": "stratified", "degree": 2, "carry_forward": False, "ties": "efron"},
        "shared": {"baseline": "shared", "degree": 1, "carry_forward": True, "ties": "breslow"},
    },
    r=in_r(
        STACKED_IN_R,
        """
        # With the landmark counted from day 730, the main effects are those at that landmark.
        columns <- function(rows) transform(rows, b = log(bili), f = as.numeric(sex == "f"), s = (LM - 730) / 1000)
        fit <- coxph(list(
            stratified = Surv(LM, futime, death) ~ (b + f + platelet) * (s + I(s^2)) + strata(LM),
            shared = Surv(futime - LM, death) ~ (b + f + platelet) * s)[[baseline]],
            columns(stacked), ties = ties, cluster = id, model = TRUE)
        list(coef = unname(coef(fit)[1:3]), lower = unname(confint(fit, level = 0.9)[1:3, 1]),
             risk = 1 - c(summary(survfit(fit, columns(few)[c("b", "f", "platelet", "s", "LM")], se.fit = FALSE),
                                  times = 1825 + 730 * (baseline == "stratified"))$surv))
        """,
    ),
)
def supermodel(data: pd.DataFrame, baseline: Any, degree: int, carry_forward: bool, ties: Any) -> object:
    """Coefficients that are polynomials in the landmark, with errors clustered by patient."""
    model = rp.landmark_supermodel(
        FORMULA, data, **WHEN, degree=degree, baseline=baseline, carry_forward=carry_forward, ties=ties, level=0.9
    )
    at_730 = model.to_frame().query("landmark == 730")
    risk = model.predict(data.query("id <= 12 and futime > 730"), 730).dropna()
    return {"coef": at_730.estimate.tolist(), "lower": at_730.lower.tolist(), "risk": risk}


@case(
    requirement=LANDMARKS,
    data=VISITS,
    r=in_r(
        "carry_forward <- TRUE",
        STACKED_IN_R,
        """
        columns <- function(rows) transform(rows, b = log(bili), f = as.numeric(sex == "f"), s = (LM - 730) / 1000)
        fit <- coxph(Surv(LM, futime, death) ~ (b + f + platelet) * (s + I(s^2)), columns(stacked), cluster = id,
                     model = TRUE)
        risk <- function(rows, at) {
          hazard <- summary(survfit(fit, columns(transform(rows, LM = at)), se.fit = FALSE), times = at + c(0, 1825))
          -expm1(-c(diff(hazard$cumhaz)))
        }
        list(coef = unname(coef(fit)[1:3]), lower = unname(confint(fit)[1:3, 1]), risk = risk(few, 730),
             between = risk(few, 900))
        """,
    ),
)
def supermodel_with_delayed_entry(data: pd.DataFrame) -> object:
    """One baseline in the time of follow-up, and risks at a landmark and between two."""
    model = rp.landmark_supermodel(FORMULA, data, **WHEN, baseline="delayed_entry", carry_forward=True)
    at_730, few = model.to_frame().query("landmark == 730"), data.query("id <= 12 and futime > 730 and day <= 730")
    risks = {"risk": model.predict(few, 730).dropna(), "between": model.predict(few, 900).dropna()}
    return {"coef": at_730.estimate.tolist(), "lower": at_730.lower.tolist(), **risks}


@case(
    requirement=BAYES,
    data=LIVER,
    variants={"fixed": {"tune": False, "case": {"strategy": resamples(LIVER)}}, "tuned": {"tune": True}},
    r="""
        x <- with(data, cbind(log(age), log(AFP)))[1:220, ]
        fit <- dma::logistic.dma(x, data$hcc[1:220], rbind(c(1, 1)), lambda = 0.99, autotune = tune, initialsamp = 100)
        shown <- seq(110, 220, 10)
        list(coef = fit$theta[1, shown, ], se = sqrt(fit$vartheta[1, shown, ]),
             risk = plogis(rowSums(cbind(1, x[shown, ]) * fit$theta[1, shown - 1, ])))
    """,
)
def dma(data: pd.DataFrame, tune: bool) -> object:
    """One patient at a time, after a fit to the first hundred."""
    start, later = rp.logistic("hcc ~ log(age) + log(AFP)", data.head(100)), data.iloc[100:220]
    result = rp.dynamic_logistic(start, "hcc", later, forgetting=0.99, tune=tune, like="dma")
    return {"coef": result.coef.to_numpy()[9::10], "se": result.se.to_numpy()[9::10], "risk": result.risk.iloc[9::10]}


@case(
    requirement=BAYES,
    data=WORDED_LIVER,
    evidence=Evidence.TRANSCRIPTION,
    strategy=resamples(WORDED_LIVER),
    tolerance=ITERATIVE,
    variants={"fixed": {"tune": False}, "tuned": {"tune": True}},
    r="""
        data <- subset(data, !is.na(AFP))
        mean <- c(-2, 0.4)
        covariance <- diag(c(0.3, 0.1)^2)
        path <- NULL
        for (rows in split(data, data$day %/% 100)) {
            x <- cbind(1, log(rows$AFP))
            y <- rows$hcc == "yes"
            trials <- lapply(if (tune) c(1, 0.7) else 0.7, function(factor) {
                precision <- solve(covariance / factor)
                b <- mean
                for (step in 1:30) {
                    p <- drop(plogis(x %*% b))
                    information <- precision + crossprod(x, p * (1 - p) * x)
                    b <- drop(b + solve(information, crossprod(x, y - p) - precision %*% (b - mean)))
                }
                evidence <- sum(dbinom(y, 1, p, log = TRUE)) - mahalanobis(b, mean, precision, inverted = TRUE) / 2 +
                    log(det(precision) / det(information)) / 2
                list(mean = b, covariance = solve(information), factor = factor, evidence = evidence)
            })
            best <- trials[[which.max(sapply(trials, `[[`, "evidence"))]]
            mean <- best$mean
            covariance <- best$covariance
            path <- rbind(path, c(mean, sqrt(diag(covariance)), best$factor))
        }
        list(path = path)
    """,
)
def batches(data: pd.DataFrame, tune: bool) -> object:
    """Batches of a hundred days, from published coefficients with standard errors."""
    model = rp.LogisticModel({"(Intercept)": -2, "log(AFP)": 0.4}, se={"(Intercept)": 0.3, "log(AFP)": 0.1})
    result = rp.dynamic_logistic(
        model, "hcc", data, data.day // 100, forgetting=0.7, tune=tune, positive="yes", nan_policy="omit"
    )
    return {"path": pd.concat([result.coef, result.se, result.forgetting.iloc[:, 0]], axis=1).to_numpy()}


@case(
    requirement=ROLLING,
    data=WORDED_LIVER,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        'data <- subset(transform(data, y = hcc == "yes", check.names = FALSE), !is.na(AFP))',
        ASAP_IN_R,
        """
        starts <- seq(min(data$day) + 330, max(data$day), 200)
        list(table = do.call(rbind, lapply(starts, function(start) {
            fit <- glm(y ~ LP, binomial, subset(data, day >= start - 330 & day < start - 30))
            rows <- subset(data, day >= start & day < start + 200)
            lp <- predict(fit, rows)
            limits <- binom.test(sum(rows$y), nrow(rows), conf.level = 0.9)$conf.int
            data.frame(period = start, n = nrow(rows), oe_ratio = mean(rows$y) / mean(plogis(lp)),
                       lower = limits[1] / mean(plogis(lp)), upper = limits[2] / mean(plogis(lp)),
                       calibration_slope = coef(glm(rows$y ~ lp, binomial))[[2]])
        })))
        """,
    ),
)
def rolling_logistic(data: pd.DataFrame) -> object:
    """Recalibration every 200 days on the last 300, with outcomes that take 30 days to be known."""
    result = rp.rolling_update(
        rp.LogisticModel(ASAP),
        "hcc",
        data,
        entry="day",
        every=200,
        window=300,
        delay=30,
        level=0.9,
        positive="yes",
        nan_policy="omit",
    )
    table = result.to_frame().query("model == 'updated'").reset_index()
    return {"table": table[["period", "n", "oe_ratio", "lower", "upper", "calibration_slope"]]}


@case(
    requirement=ROLLING,
    data=BREAST,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(survival)
        data <- transform(subset(data, cohort == "rotterdam"), entry = 365 * (year - 1978), LP = 0.5 * log1p(nodes))
        list(table = do.call(rbind, lapply(seq(min(data$entry) + 1095 + 730, max(data$entry), 1095), function(start) {
            known <- transform(subset(data, entry < start), time = pmin(time, start - entry),
                               status = status * (time <= start - entry))
            rows <- subset(data, entry >= start & entry < start + 1095)
            fit <- coxph(Surv(time, status) ~ LP, known, init = 1, iter.max = 0, model = TRUE)
            expected <- 1 - mean(summary(survfit(fit, rows, se.fit = FALSE), times = 730)$surv)
            km <- summary(survfit(Surv(time, status) ~ 1, rows, conf.type = "log-log"), times = 730)
            data.frame(expected, observed = 1 - km$surv, lower = (1 - km$upper) / expected)
        })))
    """,
)
def rolling_cox(data: pd.DataFrame) -> object:
    """A new baseline every three years, from follow-up censored on that day."""
    rows, model = data[data.cohort == "rotterdam"], rp.CoxModel({"log1p(nodes)": 0.5}, {730: 0.85}, 0)
    entry = 365 * (rows.year - 1978)
    result = rp.rolling_update(model, "Surv(time, status)", rows, "baseline", entry=entry, every=1095, horizon=730)
    return {"table": result.to_frame().query("model == 'updated'").reset_index()[["expected", "observed", "lower"]]}
