"""`decision_curve` on a Surv, against dcurves."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, case
from conformance.cases.datasets import UNTIED, with_columns
from conformance.cases.r_code import in_r
from conformance.cases.strategies import resamples
from conformance.cases.survival.datasets import ALL_FOUR, GBSG, GBSG_TIED, UNTIED_RISKS

DCURVES = "decision_curve at a horizon equals dcurves to 10 digits, with or without competing risks"
HARD = "decision_curve at a horizon is right where dcurves is not"

BENEFIT_IN_R = """
    library(survival)
    benefit <- function(threshold, risk, horizon) {
      treated <- risk >= threshold
      observed <- 1 - summary(survfit(Surv(time, status) ~ 1, data[treated, ]), times = horizon, extend = TRUE)$surv
      mean(treated) * (observed - (1 - observed) * threshold / (1 - threshold))
    }
"""


@case(
    requirement=DCURVES,
    data=GBSG,
    variants=ALL_FOUR,
    r="""
        library(survival)
        data$y <- if (any(data$status == 2)) Surv(data$time, factor(data$status)) else Surv(data$time, data$status)
        curve <- dcurves::dca(y ~ risk, data, time = 3, thresholds = c(0.05, 0.2, 0.35, 0.5, 0.6, 0.99))
        rows <- dcurves::net_intervention_avoided(dcurves::standardized_net_benefit(curve))$dca
        model <- rows[rows$variable == "risk", ]
        list(net_benefit = unname(model$net_benefit), treat_all = unname(rows$net_benefit[rows$variable == "all"]),
             standardized_net_benefit = unname(model$standardized_net_benefit),
             interventions_avoided = unname(model$net_intervention_avoided),
             at_threshold = unname(model$net_benefit[3]))
    """,
)
def dca(data: pd.DataFrame) -> object:
    """The curve on its three scales, and the row of evaluate. Tied risks fall on thresholds; none is 0.99."""
    surv = rp.Surv(data.time, data.status, cause=1)
    curve = rp.decision_curve(surv, data.risk, horizon=3, thresholds=[0.05, 0.2, 0.35, 0.5, 0.6, 0.99]).to_frame()
    row = rp.evaluate(surv, data.risk, horizon=3, threshold=0.35, n_boot=0)["net_benefit"]
    scales = ["net_benefit", "treat_all", "standardized_net_benefit", "interventions_avoided"]
    return {**{name: curve[name] for name in scales}, "at_threshold": row.value}


@case(
    requirement=DCURVES,
    data=GBSG_TIED,
    strategy=resamples(GBSG_TIED),
    r="""
        library(survival)
        rows <- dcurves::dca(Surv(time, status) ~ risk + other, data, time = 3, thresholds = c(0.2, 0.5),
                             harm = list(other = 0.01))$dca
        list(net_benefit = unname(rows$net_benefit[rows$variable %in% c("risk", "other")]))
    """,
)
def two_models(data: pd.DataFrame) -> object:
    """Two models, one of which needs a test that does harm."""
    surv, models = rp.Surv(data.time, data.status), data[["risk", "other"]]
    curve = rp.decision_curve(surv, models, horizon=3, thresholds=[0.2, 0.5], harm={"other": 0.01})
    return {"net_benefit": curve.to_frame().net_benefit.to_numpy()}


@case(
    requirement=HARD,
    data=UNTIED_RISKS,
    variants={
        "all-had-the-event": {"horizon": 19, "thresholds": [0.5, 0.8]},
        "none-has-left": {
            "horizon": 4,
            "thresholds": [0.5, 0.7],
            "case": {"data": with_columns(UNTIED, risk=lambda data: (data.z + 2) / 4)},
        },
    },
    deviation=Deviation(
        reason="dcurves gives NA when every treated row has had the event before the horizon, or when none has left by "
        "then. Their risk is known: it is 1, or 0.",
        right_source="survfit on the treated rows.",
        right=in_r(BENEFIT_IN_R, "list(net_benefit = sapply(thresholds, benefit, data$risk, horizon))"),
        convention=True,
    ),
    r="""
        library(survival)
        rows <- dcurves::dca(Surv(time, status) ~ risk, data, time = horizon, thresholds = thresholds)$dca
        list(net_benefit = unname(rows$net_benefit[rows$variable == "risk"]))
    """,
)
def treated(data: pd.DataFrame, horizon: float, thresholds: list[float]) -> object:
    """A high threshold, at which few are treated."""
    curve = rp.decision_curve(rp.Surv(data.time, data.status), data.risk, horizon=horizon, thresholds=thresholds)
    return {"net_benefit": curve.to_frame().net_benefit}


@case(
    requirement=DCURVES,
    data=with_columns(
        UNTIED_RISKS,
        risk=lambda data: data.risk.mask(data.time == 15, 0.99).mask(data.time == 12, 0.98),
        status=lambda data: data.status.mask(data.time == 15, 0),
    ),
    r="""
        library(survival)
        rows <- dcurves::dca(Surv(time, status) ~ risk, data, time = 19, thresholds = c(0.5, 0.95))$dca
        list(net_benefit = unname(rows$net_benefit[rows$variable == "risk"]))
    """,
)
def treated_are_lost_early(data: pd.DataFrame) -> object:
    """If the last treated row is censored before the horizon, their risk is unknown, and neither side gives one."""
    curve = rp.decision_curve(rp.Surv(data.time, data.status), data.risk, horizon=19, thresholds=[0.5, 0.95])
    return {"net_benefit": curve.to_frame().net_benefit}


@case(
    requirement=HARD,
    data=UNTIED,
    deviation=Deviation(
        reason="For a survival outcome, as_probability turns a marker into the chance of surviving, not into the risk. "
        "A useful marker then looks harmful.",
        right_source="The risks of the same Cox model, and survfit on the treated rows.",
        right=in_r(
            BENEFIT_IN_R,
            """
            risk <- 1 - exp(-predict(coxph(Surv(time, status) ~ x, data), transform(data, time = 19), "expected"))
            list(net_benefit = sapply(c(0.2, 0.4, 0.6), benefit, risk, 19))
            """,
        ),
    ),
    r="""
        library(survival)
        curve <- dcurves::dca(Surv(time, status) ~ x, data, thresholds = c(0.2, 0.4, 0.6), time = 19,
                              as_probability = "x")$dca
        list(net_benefit = unname(curve$net_benefit[curve$variable == "x"]))
    """,
)
def marker_as_probability(data: pd.DataFrame) -> object:
    """A marker that a Cox model turns into risks."""
    risk = rp.cox("Surv(time, status) ~ x", data).predict(data, horizon=19)
    curve = rp.decision_curve(rp.Surv(data.time, data.status), risk, horizon=19, thresholds=[0.2, 0.4, 0.6])
    return {"net_benefit": curve.to_frame().net_benefit}
