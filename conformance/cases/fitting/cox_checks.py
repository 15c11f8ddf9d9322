"""The test of proportional hazards against cox.zph, and the curves of new patients against survfit."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.datasets import PBC, PBC_TIED
from conformance.cases.fitting.episode_data import BOTH_TIES, EPISODES, TIED_EPISODES
from conformance.cases.r_code import in_r
from conformance.cases.strategies import trials
from conformance.cases.tolerances import DIFFERENCES
from conformance.data import Data

ZPH = "proportional_hazards_test equals cox.zph to 10 digits"
HOLDS = "proportional_hazards_test holds its level where cox.zph does not"
SURVFIT = "survival_curves equals survfit of a Cox fit"

TWO_SE = 0.9544997361036416
# R lists tied events in an order of its own, so residuals are compared by their sums at each time.
RESULT_IN_R = """
    drawn <- plot(found, plot = FALSE, var = 2)
    list(table = `colnames<-`(found$table, c("statistic", "df", "p_value")),
         residuals = unname(head(rowsum(found$y, found$time, na.rm = TRUE), 10)), lacking = sum(is.na(found$y)),
         smooth = unname(drawn$y[c(1, 14, 27, 40), ]))
"""


def _result(found: rp.ProportionalHazardsTest) -> dict[str, Any]:
    smooth = found.smooth(found.residuals.columns[1], level=TWO_SE)
    return {
        "table": found.to_frame(),
        "residuals": found.residuals.groupby(found.times.time).sum().head(10).to_numpy(),
        "lacking": found.residuals.isna().sum().sum(),
        "smooth": smooth[["estimate", "upper", "lower"]].to_numpy()[[0, 13, 26, 39]],
    }


@case(
    requirement=ZPH,
    data=PBC,
    variants={
        "km": {"transform": "km", "ties": "efron", "case": {"strategy": trials}},
        **{
            f"tied-{transform}": {"transform": transform, "ties": ties, "case": {"data": PBC_TIED}}
            for transform, ties in {"km": "efron", "rank": "breslow", "identity": "efron", "log": "breslow"}.items()
        },
    },
    tolerance=DIFFERENCES,
    r=in_r(
        """
        library(survival)
        fit <- coxph(Surv(time, death) ~ age + poly(log(bili), 2) + protime + sex, data, ties = ties, x = TRUE)
        found <- cox.zph(fit, transform)
        """,
        RESULT_IN_R,
    ),
)
def zph(data: pd.DataFrame, transform: Any, ties: Any) -> object:
    """The tests, the scaled residuals and the smooth with its band, with a term of two columns."""
    fit = rp.cox("Surv(time, death) ~ age + poly(log(bili), 2) + protime + sex", data, ties)
    return _result(rp.proportional_hazards_test(fit, transform))


@case(
    requirement=ZPH,
    data=PBC_TIED,
    variants=each("terms", True, False),
    tolerance=DIFFERENCES,
    r=in_r(
        """
        library(survival)
        fit <- coxph(Surv(time, death) ~ age + I(protime * hepato) + factor(edema) + strata(hepato), data, x = TRUE)
        found <- cox.zph(fit, function(time) sqrt(time), terms = terms)
        """,
        RESULT_IN_R,
    ),
)
def strata(data: pd.DataFrame, terms: bool) -> object:
    """A function of time, and a term that is constant in one stratum; by term, and by column."""
    fit = rp.cox("Surv(time, death) ~ age + I(protime * hepato) + factor(edema) + strata(hepato)", data)
    return _result(rp.proportional_hazards_test(fit, np.sqrt, terms=terms))


@case(
    requirement=ZPH,
    data=EPISODES,
    variants=BOTH_TIES,
    tolerance=DIFFERENCES,
    r=in_r(
        """
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + log(bili) + factor(edema) + offset(-albumin / 2) + strata(trt),
                     data, ties = ties, cluster = id, x = TRUE)
        found <- cox.zph(fit)
        """,
        RESULT_IN_R,
    ),
)
def start_stop(data: pd.DataFrame, ties: Any) -> object:
    """Episodes with strata and an offset. A patient has one event at most, so the clusters change nothing."""
    formula = "Surv(start, stop, death) ~ age + log(bili) + factor(edema) + offset(-albumin / 2) + strata(trt)"
    return _result(rp.proportional_hazards_test(rp.cox(formula, data, ties, cluster="id")))


@case(
    requirement=ZPH,
    data=TIED_EPISODES,
    tolerance=DIFFERENCES,
    r=in_r(
        """
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + log(bili) + factor(edema), data, weights = share, x = TRUE)
        found <- cox.zph(fit, singledf = TRUE)
        """,
        RESULT_IN_R,
    ),
)
def like_cox_zph(data: pd.DataFrame) -> object:
    """R's own numbers with sampling weights and singledf."""
    fit = rp.cox("Surv(start, stop, death) ~ age + log(bili) + factor(edema)", data, weights="share")
    return _result(rp.proportional_hazards_test(fit, single_df=True, like="cox.zph"))


@case(
    requirement=HOLDS,
    data=TIED_EPISODES,
    deviation=Deviation(
        "cox.zph scales the residuals by the number of events, and by an information that grows with the weights. With "
        "weights near 2 they are half their size, and their smooth understates any change in the effect.",
        "cox.zph with each row repeated as often as its weight",
        """
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + log(bili), data[rep(seq_len(nrow(data)), data$whole), ],
                     ties = "breslow", x = TRUE)
        found <- cox.zph(fit, "log")
        list(range = range(found$y[, 2]), line = unname(plot(found, plot = FALSE, df = 2, var = 2)$y[c(1, 40), 1:2]))
        """,
    ),
    r="""
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + log(bili), data, weights = whole, ties = "breslow", x = TRUE)
        found <- cox.zph(fit, "log")
        list(statistic = found$table[, "chisq"], range = range(found$y[, 2]),
             line = unname(plot(found, plot = FALSE, df = 2, var = 2)$y[c(1, 40), 1:2]))
    """,
)
def frequency_weights(data: pd.DataFrame) -> object:
    """Whole weights give R's tests, and the residuals of repeated rows."""
    fit = rp.cox("Surv(start, stop, death) ~ age + log(bili)", data, "breslow", weights="whole")
    found = rp.proportional_hazards_test(fit, "log")
    line = found.smooth("log(bili)", df=2, level=TWO_SE)[["estimate", "upper"]].to_numpy()[[0, -1]]
    return {
        "statistic": found.table.statistic,
        "range": found.residuals["log(bili)"].agg(["min", "max"]).tolist(),
        "line": line,
    }


@case(
    requirement=HOLDS,
    data=TIED_EPISODES,
    tolerance=DIFFERENCES,
    deviation=Deviation(
        "cox.zph takes sampling weights for numbers of patients, and ignores clusters. Its statistic grows in "
        "proportion to the weights, so it rejects hazards that are proportional.",
        "the robust score test, from coxph's score residuals on follow-up that is split at every event",
        """
        library(survival)
        fit <- coxph(Surv(start, stop, death) ~ age + albumin, data, weights = share)
        rows <- survSplit(Surv(start, stop, death) ~ ., data, cut = data$stop[data$death == 1])
        rows$g <- log(rows$stop) - mean(log(data$stop[data$death == 1]))
        wider <- coxph(Surv(start, stop, death) ~ age + albumin + age:g + albumin:g, rows, weights = share,
                       init = c(coef(fit), 0, 0), iter.max = 0, robust = FALSE)
        score <- rowsum(residuals(wider, "score", weighted = TRUE), rows$id); information <- solve(vcov(wider))
        u <- colSums(score[, 3:4])
        v <- crossprod(score[, 3:4] - score[, 1:2] %*% solve(information[1:2, 1:2], information[1:2, 3:4]))
        list(statistic = unname(c(u^2 / diag(v), u %*% solve(v, u))))
        """,
    ),
    r="""
        fit <- survival::coxph(survival::Surv(start, stop, death) ~ age + albumin, data, weights = share, cluster = id)
        list(statistic = unname(survival::cox.zph(fit, "log")$table[, "chisq"]))
    """,
)
def sampling_weights(data: pd.DataFrame) -> object:
    """A fit with weights and robust errors gets robust tests."""
    fit = rp.cox("Surv(start, stop, death) ~ age + albumin", data, weights="share", cluster="id")
    return {"statistic": rp.proportional_hazards_test(fit, "log").table.statistic.tolist()}


@case(
    requirement=HOLDS,
    data=PBC,
    deviation=Deviation(
        "With singledf, cox.zph multiplies the squared score by b' V^-1 b, where it should divide by b' V b. That "
        "changes with the units of the columns, and is not chi-squared.",
        "the score test of the fitted effect times time, from coxph on follow-up that is split at every event",
        """
        library(survival)
        fit <- coxph(Surv(time, death) ~ age + factor(edema), data, ties = "breslow")
        data$effect <- c(model.matrix(fit)[, 2:3] %*% coef(fit)[2:3])
        rows <- survSplit(Surv(time, death) ~ ., data, cut = data$time[data$death == 1])
        rows$g <- rows$time - mean(data$time[data$death == 1])
        wider <- coxph(Surv(tstart, time, death) ~ age + factor(edema) + effect:g, rows, ties = "breslow",
                       init = c(coef(fit), 0), iter.max = 0)
        list(statistic = sum(residuals(wider, "score")[, 4])^2 * vcov(wider)[4, 4])
        """,
    ),
    r="""
        fit <- survival::coxph(survival::Surv(time, death) ~ age + factor(edema), data, ties = "breslow")
        list(statistic = survival::cox.zph(fit, "identity", singledf = TRUE)$table[2, "chisq"])
    """,
)
def single_df(data: pd.DataFrame) -> object:
    """Whether the effect of a factor changes in size."""
    fit = rp.cox("Surv(time, death) ~ age + factor(edema)", data, "breslow")
    return {"statistic": rp.proportional_hazards_test(fit, "identity", single_df=True).table.statistic.iloc[1]}


@case(
    requirement="proportional_hazards_test is right",
    data=Data.of(
        "two pairs, one after the other", start=[0, 0, 1, 1], stop=[1, 1, 2, 2], event=[1, 0, 0, 1], x=[1, 0] * 2
    ),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The estimate is 0. Each risk set has the variance 1/4, and the residuals are 1/2 and -1/2 at the centred times
        # -1/2 and 1/2.
        list(statistic = (-1 / 2)^2 / (2 / 4 / 4), residuals = c(1 / 2, -1 / 2) / (1 / 4))
    """,
)
def two_pairs(data: pd.DataFrame) -> object:
    """An effect that turns round."""
    found = rp.proportional_hazards_test(rp.cox("Surv(start, stop, event) ~ x", data), "identity")
    return {"statistic": found.table.statistic.x, "residuals": found.residuals.x.tolist()}


CURVES_IN_R = """
    rows <- which(curves$surv < 1)[seq(1, sum(curves$surv < 1), length.out = 25)]
    list(size = length(curves$surv), median = unname(c(quantile(curves, 0.5, conf.int = FALSE))),
         time = rep_len(curves$time, length(curves$surv))[rows],
         table = with(curves, cbind(c(surv), c(surv * std.err), c(lower), c(upper), c(cumhaz)))[rows, ])
"""


def _curves(curves: rp.PredictedCurves) -> dict[str, Any]:
    table = curves.to_frame()
    some = table[table.survival < 1]
    some = some.iloc[np.linspace(1, len(some), 25).astype(int) - 1]
    return {
        "size": len(table),
        "median": curves.median.estimate.to_numpy(),
        "time": some.index.get_level_values("time").tolist(),
        "table": some.to_numpy(),
    }


@case(
    requirement=SURVFIT,
    data=PBC_TIED,
    variants={
        "log-log": {"interval": "log-log", "terms": "age + sex", "start": None, "case": {"data": PBC}},
        "strata": {"interval": "log", "terms": "age + strata(hepato) + offset(log(bili))", "start": None},
        "start": {"interval": "logit", "terms": "age + sex", "start": 1200},
    },
    r=in_r(
        """
        library(survival)
        fit <- coxph(as.formula(paste("Surv(time, death) ~", terms)), data, weights = stage, model = TRUE)
        curves <- do.call(survfit, c(list(fit, data[c(2, 3, 8), ], conf.type = interval, conf.int = 0.9),
                                     start.time = start))
        """,
        CURVES_IN_R,
    ),
)
def curves(data: pd.DataFrame, interval: Any, terms: str, start: float | None) -> object:
    """Three new patients."""
    fit = rp.cox(f"Surv(time, death) ~ {terms}", data, weights="stage")
    return _curves(rp.survival_curves(fit, data.iloc[[1, 2, 7]], start=start, interval=interval, level=0.9))


@case(
    requirement=SURVFIT,
    data=TIED_EPISODES,
    r=in_r(
        """
        library(survival)
        data$swollen <- data$edema > 0
        fit <- coxph(Surv(start, stop, death) ~ age + log(bili) + strata(swollen), data, model = TRUE)
        curves <- survfit(fit, subset(data, id %in% c(2, 4, 5)), id = id, conf.type = "log-log")
        """,
        CURVES_IN_R,
    ),
)
def changing_predictors(data: pd.DataFrame) -> object:
    """Three patients whose bilirubin and stratum change over time."""
    fit = rp.cox("Surv(start, stop, death) ~ age + log(bili) + strata(edema > 0)", data)
    return _curves(rp.survival_curves(fit, data.query("id in [2, 4, 5]"), patient="id"))
