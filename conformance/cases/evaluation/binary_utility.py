"""Decision curves, expected cost and classification by threshold, for a binary outcome."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, with_columns
from conformance.cases.evaluation.datasets import EXTREME, LABELLED, ON_THE_GRID, ROUNDED, SCORED, UNTIED_AND_TIED

DCURVES = "decision_curve equals dcurves::dca wherever that is right"
BY_THRESHOLD = "Expected cost, classification by threshold and the distribution of risks equal R's"


@case(
    requirement=DCURVES,
    data=SCORED,
    variants=UNTIED_AND_TIED,
    r="""
        thresholds <- c(0, 1:12 * 3 / 40, 0.99)
        curve <- dcurves::dca(y ~ p, data, thresholds = thresholds)
        table <- dcurves::net_intervention_avoided(dcurves::standardized_net_benefit(curve))$dca
        model <- table[table$variable == "p", ]
        list(net_benefit = model$net_benefit, treat_all = table$net_benefit[table$variable == "all"],
             treat_none = table$net_benefit[table$variable == "none"],
             standardized_net_benefit = model$standardized_net_benefit,
             interventions_avoided = model$net_intervention_avoided,
             true_positives = model$tp_rate, false_positives = model$fp_rate) |> lapply(as.vector)
    """,
)
def decision_curve(data: pd.DataFrame) -> object:
    """Net benefit on each scale. In the tied data some risks equal a threshold."""
    return rp.decision_curve(data.y, data.p, thresholds=[*np.arange(13) * 3 / 40, 0.99]).to_frame()


@case(
    requirement=DCURVES,
    data=LABELLED,
    r="""
        d <- transform(na.omit(data), y = y == "dead")
        table <- dcurves::dca(y ~ old + p, d, thresholds = 1:6 / 20, harm = list(p = 0.01), prevalence = 0.15)$dca
        lapply(split(table$net_benefit, table$variable)[c("old", "p", "all")], as.vector)
    """,
)
def harm_and_prevalence(data: pd.DataFrame) -> object:
    """Two models in a case-control sample, one of which needs a harmful test."""
    table = rp.decision_curve(
        data.y,
        data[["old", "p"]],
        thresholds=np.arange(1, 7) / 20,
        harm={"p": 0.01},
        prevalence=0.15,
        positive="dead",
        nan_policy="omit",
    ).to_frame()
    return {"old": table["net_benefit"]["old"], "p": table["net_benefit"]["p"], "all": table["treat_all"]["p"]}


@case(
    requirement=DCURVES,
    data=EXTREME,
    r="""
        table <- dcurves::dca(y ~ p, data, thresholds = c(0, 0.5, 1))$dca
        lapply(c(net_benefit = "p", treat_all = "all", treat_none = "none"),
               function(name) as.vector(table$net_benefit[table$variable == name]))
    """,
)
def risks_of_0_and_1(data: pd.DataFrame) -> object:
    """A risk of 0 is not treated at a threshold of 0, and at a threshold of 1 a false positive has no price."""
    curve = rp.decision_curve(data.y, data.p, thresholds=[0, 0.5, 1])
    return curve.to_frame()[["net_benefit", "treat_all", "treat_none"]]


@case(
    requirement=DCURVES,
    data=ON_THE_GRID,
    deviation=Deviation(
        reason="dca's default grid holds 0.35000000000000003, so a risk of 0.35 is not treated at 0.35. So too at 0.7.",
        right_source="dca with the two thresholds typed.",
        right="""
            table <- dcurves::dca(y ~ p, data, thresholds = c(0.35, 0.7))$dca
            typed <- as.vector(table$net_benefit[table$variable == "p"])
            list(default = typed, computed = typed)
        """,
    ),
    r="""
        benefit <- function(...) with(dcurves::dca(y ~ p, data, ...)$dca, net_benefit[variable == "p"][c(36, 71)])
        lapply(list(default = benefit(), computed = benefit(thresholds = seq(0, 0.8, 0.01))), as.vector)
    """,
)
def default_grid(data: pd.DataFrame) -> object:
    """Risks that lie on the default thresholds, or on a grid that the user computed."""
    default = rp.decision_curve(data.y, data.p).to_frame()
    computed = rp.decision_curve(data.y, data.p, thresholds=np.arange(0, 0.8, 0.01)).to_frame()
    return {"default": default.net_benefit[[0.35, 0.7]], "computed": computed.net_benefit.iloc[[35, 70]]}


@case(
    requirement=BY_THRESHOLD,
    data=LABELLED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        d <- transform(na.omit(data), y = y == "dead")
        cuts <- sort(unique(d$p))
        t(sapply(0:10 / 10, function(c) {
          cost <- sapply(cuts, function(cut) mean(c * (d$y & d$p < cut) + (1 - c) * (!d$y & d$p >= cut)))
          c(expected_cost = min(cost), threshold = cuts[cost < min(cost) + 1e-12][1],
            treat_all = (1 - c) * mean(!d$y), treat_none = c * mean(d$y))
        }))
    """,
)
def expected_cost(data: pd.DataFrame) -> object:
    """The least cost and its threshold, for each normalised cost of a false negative."""
    return rp.cost_curve(data.y, data.p, costs=np.arange(11) / 10, positive="dead", nan_policy="omit").to_frame()


@case(
    requirement=BY_THRESHOLD,
    data=with_columns(ROUNDED, y=lambda data: data.y.map({0: "alive", 1: "dead"}).mask(data.index == 7)),
    r="""
        curve <- pROC::roc(data$y, data$p, levels = c("alive", "dead"), direction = "<", quiet = TRUE)
        columns <- c("tp", "fp", "tn", "fn", "sensitivity", "specificity", "ppv", "npv")
        as.list(head(pROC::coords(curve, "all", ret = columns), -1))
    """,
)
def classification(data: pd.DataFrame) -> object:
    """The two-by-two table and its rates at every distinct risk."""
    return rp.classification_curve(data.y, data.p, positive="dead", nan_policy="omit").to_frame()


@case(
    requirement=BY_THRESHOLD,
    data=LABELLED,
    r="""
        d <- na.omit(data)
        lapply(c(nonevent = "alive", event = "dead"), function(y) as.vector(summary(d$p[d$y == y])))
    """,
)
def risks_by_outcome(data: pd.DataFrame) -> object:
    """The quartiles and the mean risk in each class."""
    table = rp.risk_distribution(data.y, data.p, positive="dead", nan_policy="omit").to_frame()
    columns = ["minimum", "lower_quartile", "median", "mean", "upper_quartile", "maximum"]
    return dict(zip(table.index, table[columns].to_numpy(), strict=True))


@case(
    requirement=BY_THRESHOLD,
    data=with_columns(PBC, p=lambda data: data.bili / (data.bili + 4)),
    r="""
        state <- factor(ifelse(data$time > 2000, 3, data$status), c(3, 2, 1, 0))
        list(n = as.vector(table(state)), median = as.vector(tapply(data$p, state, median)))
    """,
)
def risks_by_state(data: pd.DataFrame) -> object:
    """With a survival outcome, by the state at the horizon: alive, dead, transplanted, or censored before it."""
    table = rp.risk_distribution(rp.Surv(data.time, data.status, cause=2), data.p, horizon=2000).to_frame()
    return table[["n", "median"]].reset_index(drop=True)
