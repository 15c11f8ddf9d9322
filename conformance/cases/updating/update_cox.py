"""The ladder of a Cox model, developed on rotterdam and updated on gbsg, against survival and predRupdate."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC_TIED
from conformance.cases.r_code import BASELINE_TEST_IN_R, BREAST_IN_R, FORWARD_IN_R, in_r
from conformance.cases.strategies import resamples
from conformance.cases.updating.datasets import BREAST, breast_model
from conformance.data import Data

STEPS = "Each step of a Cox update equals its coxph, survfit or survreg"


@case(
    requirement=STEPS,
    data=BREAST,
    variants={
        "baseline": {"method": "baseline", "update_type": "intercept_update"},
        "recalibrate": {"method": "recalibrate", "update_type": "recalibration"},
        "refit": {"method": "refit", "update_type": "refit"},
    },
    r="""
        library(predRupdate)
        new <- subset(data, cohort == "gbsg", -c(cohort, size))
        model <- pred_input_info("survival", data.frame(age = 0.003, grade3 = 0.35, nodes = 0.07, hormon = -0.3))
        updated <- pred_update(model, update_type, new, survival_time = "time", event_indicator = "status")
        list(coef = unlist(updated$coefs),
             risk = pred_predict(updated, head(new, 12), time_horizon = 1807)$PredictedRisk)
    """,
)
def predrupdate(data: pd.DataFrame, method: Any, update_type: str) -> object:
    """The three updates that predRupdate has. The updated model has a whole curve, though the old had one horizon."""
    new = data[data.cohort == "gbsg"]
    model = rp.CoxModel({"age": 0.003, "grade3": 0.35, "nodes": 0.07, "hormon": -0.3}, {1826: 0.7}, 0)
    updated = rp.update(model, rp.Surv(new.time, new.status), new, method).model
    return {"coef": updated.coef, "risk": updated.predict(new.head(12), horizon=1807)}


@case(
    requirement=STEPS,
    data=PBC_TIED,
    variants={"efron": {"ties": "efron", "case": {"strategy": resamples(PBC_TIED)}}, "breslow": {"ties": "breslow"}},
    r="""
        library(survival)
        data$LP <- 0.04 * data$age + 0.9 * log(data$bili) - 0.8 * data$albumin
        fit <- function(terms) coxph(as.formula(paste("Surv(time, death) ~ strata(sex) +", terms)), data, ties = ties)
        fits <- lapply(c(baseline = "offset(LP)", recalibrate = "LP", refit = "age + log(bili) + albumin"), fit)
        # A row's expected events are its cumulative hazard at the end of its own follow-up.
        lapply(fits, function(fit) list(deviance = -2 * tail(fit$loglik, 1),
                                        hazard = head(unname(data$death - residuals(fit))[data$death == 0], 3)))
    """,
)
def strata_and_ties(data: pd.DataFrame, ties: Any) -> object:
    """A stratified model gets a new baseline in each stratum."""
    baselines = {"m": {2000: 0.6}, "f": {2000: 0.7}}
    model = rp.CoxModel({"age": 0.04, "log(bili)": 0.9, "albumin": -0.8}, baselines, 0, strata="sex")
    methods: list[Any] = ["baseline", "recalibrate", "refit"]
    results = [rp.update(model, "Surv(time, death)", data, method, ties=ties) for method in methods]
    censored = [data.loc[[row]] for row in data.index[data.death == 0][:3]]
    return {
        result.method: {
            "deviance": result.deviance,
            "hazard": [-np.log1p(-result.model.predict(row, horizon=row.time.item()).item()) for row in censored],
        }
        for result in results
    }


@case(
    requirement=STEPS,
    data=BREAST,
    evidence=Evidence.TRANSCRIPTION,
    variants={"revise": {"method": "revise"}, "extend": {"method": "extend"}},
    r=in_r(
        BREAST_IN_R,
        FORWARD_IN_R,
        """
        result <- forward(coxph(Surv(time, status) ~ LP, new), labels(terms(old)), 0.3)
        if (method == "extend") {
            extended <- forward(result$fit, c("log1p(er)", "log1p(pgr)"), 0.3)
            result <- list(fit = extended$fit, tests = c(result$tests, extended$tests))
        }
        list(tests = result$tests, deviance = -2 * result$fit$loglik[2], risk = risk(result$fit, 1826))
        """,
    ),
)
def selection(data: pd.DataFrame, method: Any) -> object:
    """Forward selection among the model's own terms, and then among two new predictors."""
    old, new = breast_model(data)
    extension: dict[str, Any] = {"add": "log1p(er) + log1p(pgr)", "base": "revise", "select": True}
    result = rp.update(old, "Surv(time, status)", new, method, alpha=0.3, **extension if method == "extend" else {})
    assert result.details is not None
    risk = result.model.predict(new.head(12), horizon=1826)
    return {"tests": result.details.statistic, "deviance": result.deviance, "risk": risk}


@case(
    requirement=STEPS,
    data=BREAST,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        BREAST_IN_R,
        BASELINE_TEST_IN_R,
        """
        fit <- function(terms) coxph(as.formula(paste("Surv(time, status) ~", terms)), new)
        revised <- fit("LP + size + hormon")
        loglik <- sapply(c("offset(LP)", "LP", terms), function(terms) tail(fit(terms)$loglik, 1), USE.NAMES = FALSE)
        changes <- c(age = 0, meno = 0, coef(revised)[2:3], grade3 = 0, `log1p(nodes)` = 0, coef(revised)[4])
        list(revised = coef(revised)[["LP"]] * coef(old) + changes, se = unname(sqrt(diag(vcov(revised)))),
             closed_test = 2 * (loglik[3] - loglik[c(1, 1, 2)]) + c(baseline_test(new), 0, 0), df = c(10, 7, 6))
        """,
    ),
)
def named_terms_and_closed_test(data: pd.DataFrame) -> object:
    """A revision of two named terms; and the closed test, at a level that lets it run to its end."""
    old, new = breast_model(data)
    revised = rp.update(old, "Surv(time, status)", new, "revise", terms="size + hormon")
    tests = rp.update(old, "Surv(time, status)", new, "closed_test", alpha=0.9).details
    assert tests is not None
    return {
        "revised": revised.model.coef,
        "se": revised.to_frame().se.tolist(),
        "closed_test": tests.statistic.tolist(),
        "df": tests.df.tolist(),
    }


@case(
    requirement=STEPS,
    data=BREAST,
    evidence=Evidence.TRANSCRIPTION,
    strategy=resamples(BREAST),
    r=in_r(
        BREAST_IN_R,
        """
        survival <- summary(survfit(Surv(time, status) ~ 1, new), times = 1826)$surv
        risk <- unname(1 - survival^exp(few$LP - mean(new$LP)))
        list(from_patients = risk, from_summaries = risk)
        """,
    ),
)
def kaplan_meier_and_means(data: pd.DataFrame) -> object:
    """The new cohort's Kaplan-Meier survival and means in place of the old."""
    old, new = breast_model(data)
    survival = rp.kaplan_meier(rp.Surv(new.time, new.status)).at(1826).survival.iloc[0]
    sizes = {f"size{level}": new["size"] == level for level in ("20-50", ">50")}
    means = new.assign(**sizes, **{"log1p(nodes)": np.log1p(new.nodes)})[old.coef.index].mean()
    return {
        "from_patients": rp.update(old, "Surv(time, status)", new, "means").model.predict(new.head(12), horizon=1826),
        "from_summaries": rp.replace_baseline(old, survival, means, horizon=1826).predict(new.head(12)),
    }


@case(
    requirement=STEPS,
    data=BREAST,
    evidence=Evidence.TRANSCRIPTION,
    variants={"free-slope": {"fix_slope": False}, "fixed-slope": {"fix_slope": True}},
    r=in_r(
        BREAST_IN_R,
        """
        predicted <- summary(survfit(old, few[1, ]), times = 1826)$surv^exp(new$LP - few$LP[1])
        group <- findInterval(new$LP, quantile(new$LP, 1:4 / 5))
        observed <- summary(survfit(Surv(time, status) ~ group, new), times = 1826)$surv
        x <- log(-log(tapply(predicted, group, mean)))
        y <- log(-log(observed))
        line <- unname(if (fix_slope) coef(lm(y ~ offset(x))) else coef(lm(y ~ x)))
        list(line = line, observed = 1 - observed,
             risk = unname(1 - exp(-exp(line[1] + c(line, 1)[2] * log(-log(head(predicted, 12)))))))
        """,
    ),
)
def risk_groups(data: pd.DataFrame, fix_slope: bool) -> object:
    """A line through five risk groups, observed by Kaplan-Meier against predicted."""
    old, new = breast_model(data)
    result = rp.update(old, "Surv(time, status)", new, "risk_groups", horizon=1826, n_groups=5, fix_slope=fix_slope)
    assert result.details is not None
    return {
        "line": result.to_frame().estimate.tolist(),
        "observed": result.details.observed,
        "risk": result.model.predict(new.head(12)),
    }


@case(
    requirement=STEPS,
    data=BREAST,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        BREAST_IN_R,
        """
        H0 <- with(basehaz(old), stepfun(time, c(0, hazard)))
        # Up to its first step the baseline is taken as a line, so that every time has a log.
        first <- subset(basehaz(old), hazard > 0)[1, ]
        new$exposure <- ifelse(new$time < first$time, first$hazard * new$time / first$time, H0(new$time))
        fit <- survreg(Surv(exposure, status) ~ LP, new)
        calibrated <- with(new, sum(status * LP - exposure * exp(LP)))
        list(estimate = unname(c(coef(fit), fit$scale)), se = unname(sqrt(diag(vcov(fit))) * c(1, 1, fit$scale)),
             statistic = 2 * (fit$loglik[2] - calibrated),
             risk = unname(pweibull(H0(1826), 1 / fit$scale, predict(fit, few))))
        """,
    ),
)
def weibull_calibration(data: pd.DataFrame) -> object:
    """A Weibull fit on the time scale of the old cumulative baseline."""
    old, new = breast_model(data)
    result = rp.update(old, "Surv(time, status)", new, "weibull")
    return {
        "estimate": result.to_frame().estimate.tolist(),
        "se": result.to_frame().se.tolist(),
        "statistic": result.test and result.test.statistic,
        "risk": result.model.predict(new.head(12), horizon=1826),
    }


@case(
    requirement=STEPS,
    data=Data.of("four rows", time=[1, 2, 3, 4], status=[1, 0, 1, 0], x=[1, 0, 1, 0]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The relative hazards are 2, 1, 2, 1, so the risk sets of the two events weigh 6 and 3.
        list(risk = 1 - exp(-(1 / 6 + 1 / 3) * c(2, 1, 2, 1)), deviance = -2 * log(2 / 6 * 2 / 3))
    """,
)
def baseline_by_hand(data: pd.DataFrame) -> object:
    """Breslow's baseline for a fixed linear predictor."""
    result = rp.update(rp.CoxModel({"x": np.log(2)}, {3: 0.9}, 0), rp.Surv(data.time, data.status), data, "baseline")
    return {"risk": result.model.predict(data, horizon=3), "deviance": result.deviance}


@case(
    requirement=STEPS,
    data=Data.of("five rows", time=[1, 2, 4, 4, 4], status=[1, 1, 0, 0, 0], x=[1, 0, 1, 0, 0]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The risk sets of the two events weigh 7 and 5. One Poisson count would be as precise as these two jumps.
        hazard <- 1 / 7 + 1 / 5
        count <- hazard^2 / (1 / 49 + 1 / 25)
        ratio <- -log(0.9) / hazard
        list(statistic = 2 * count * (ratio - 1 - log(ratio)) / (1 + 1 / count), df = 1)
    """,
)
def baseline_test_by_hand(data: pd.DataFrame) -> object:
    """A baseline that is known at one horizon is tested there."""
    test = rp.update(rp.CoxModel({"x": np.log(2)}, {3: 0.9}, 0), rp.Surv(data.time, data.status), data, "baseline").test
    assert test is not None
    return {"statistic": test.statistic, "df": test.df}
