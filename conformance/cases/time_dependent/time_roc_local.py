"""The Kaplan-Meier, nearest-neighbour and conditional-probability estimators, against survivalROC, tdROC and nsROC."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, first, with_columns
from conformance.cases.r_code import in_r
from conformance.cases.time_dependent.datasets import COARSE, DISTINCT, DISTINCT_AND_COARSE, GENERATED
from conformance.data import Data

SURVIVALROC = "time_roc's Kaplan-Meier and nearest-neighbour estimators equal survivalROC"
TDROC = "time_roc's conditional-probability weights equal tdROC and nsROC"


@case(
    requirement=SURVIVALROC,
    data=DISTINCT,
    variants=GENERATED,
    r="""
        fits <- lapply(c(1000, 2000), function(t)
            survivalROC::survivalROC(data$time, data$death, data$marker, predict.time = t, method = "KM"))
        list(auc = sapply(fits, `[[`, "AUC"),
             sensitivity = head(fits[[2]]$TP, 60), specificity = 1 - head(fits[[2]]$FP, 60))
    """,
)
def kaplan_meier(data: pd.DataFrame) -> object:
    """The Kaplan-Meier estimator, whose sensitivity can exceed 1."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.marker, [1000, 2000], "km", like="survivalROC")
    curve = result.curve(2000).head(60)
    return {"auc": result.table.estimate, "sensitivity": curve.sensitivity, "specificity": curve.specificity}


@case(
    requirement=SURVIVALROC,
    data=DISTINCT,
    variants=GENERATED,
    r="""
        fit <- function(t, span)
            survivalROC::survivalROC(data$time, data$death, data$marker, predict.time = t, span = span)
        wide <- fit(2000, 0.1)
        list(auc = c(fit(1000, 0.1)$AUC, wide$AUC), default = fit(1000, 0.25 * nrow(data)^-0.2)$AUC,
             sensitivity = tail(wide$TP, 60), specificity = 1 - tail(wide$FP, 60))
    """,
)
def nearest_neighbour(data: pd.DataFrame) -> object:
    """The nearest-neighbour estimator. survivalROC has no default span, and ours is that of its example."""
    surv = rp.Surv(data.time, data.death)
    result = rp.time_roc(surv, data.marker, [1000, 2000], "nearest_neighbour", span=0.1, like="survivalROC")
    curve = result.curve(2000).tail(60)
    return {
        "auc": result.table.estimate,
        "default": rp.time_roc(surv, data.marker, 1000, "nearest_neighbour", like="survivalROC")[1000].value,
        "sensitivity": curve.sensitivity,
        "specificity": curve.specificity,
    }


@case(
    requirement=SURVIVALROC,
    data=DISTINCT,
    variants=DISTINCT_AND_COARSE,
    deviation=Deviation(
        reason="survivalROC measures a window upwards only, and mirrors it in the unit of the marker. That draws the "
        'AUC towards 0.5, however many rows there are. like="survivalROC" follows it.',
        right_source="survfit on the rows whose ranks are within the span, as in Heagerty, Lumley and Pepe (2000).",
        right="""
            library(survival)
            ranks <- rank(data$marker); psi <- (1 + sign(outer(ranks, ranks, "-"))) / 2
            auc <- function(span) {
                free <- sapply(ranks, function(own) summary(survfit(Surv(time, death) ~ 1,
                    data[abs(ranks - own) <= floor(nrow(data) * span + 0.5), ]), times = 2000, extend = TRUE)$surv)
                drop((1 - free) %*% psi %*% free) / (sum(1 - free) * sum(free))
            }
            list(wide = auc(0.1), default = auc(0.25 * nrow(data)^(-1 / 3)))
        """,
    ),
    r="""
        auc <- function(span)
            survivalROC::survivalROC(data$time, data$death, data$marker, predict.time = 2000, span = span)$AUC
        list(wide = auc(0.1), default = auc(0.25 * nrow(data)^(-1 / 3)))
    """,
)
def neighbours_by_rank(data: pd.DataFrame) -> object:
    """By default a row has as many neighbours below it as above."""
    surv = rp.Surv(data.time, data.death)
    return {
        "wide": rp.time_roc(surv, data.marker, 2000, "nearest_neighbour", span=0.1, n_boot=0)[2000].value,
        "default": rp.time_roc(surv, data.marker, 2000, "nearest_neighbour", n_boot=0)[2000].value,
    }


@case(
    requirement=SURVIVALROC,
    data=first(COARSE, 120),
    evidence=Evidence.TRANSCRIPTION,
    variants={"km": {"estimator": "km", "span": None}, "neighbours": {"estimator": "nearest_neighbour", "span": 0.2}},
    r="""
        set.seed(1)
        auc <- replicate(40, with(data[sample(nrow(data), replace = TRUE), ], survivalROC::survivalROC(
            time, death, marker, predict.time = 2000, method = if (is.null(span)) "KM" else "NNE", span = span)$AUC))
        list(se = sd(auc), limits = unname(quantile(auc, c(0.025, 0.975))))
    """,
)
def bootstrap(data: pd.DataFrame, estimator: str, span: float | None) -> object:
    """The interval is that of survivalROC run on R's own resamples."""
    surv = rp.Surv(data.time, data.death)
    auc = rp.time_roc(surv, data.marker, 2000, estimator, span=span, n_boot=40, seed=1, like="survivalROC")[2000]
    return {"se": auc.se, "limits": [auc.lower, auc.upper]}


@case(
    requirement=SURVIVALROC,
    data=COARSE,
    deviation=Deviation(
        reason="With lambda=, survivalROC turns its kernel weights into TRUE, so every row is everyone's neighbour "
        "and the AUC is 0.5.",
        right_source="survfit with the kernel's weights around each marker value, and the area of those survivals.",
        right="""
            library(survival)
            values <- sort(unique(data$marker))
            free <- sapply(values, function(x) summary(survfit(Surv(time, death) ~ 1, data,
                           weights = exp(-(marker - x)^2 / 0.5^2)), times = 2000)$surv)[match(data$marker, values)]
            psi <- (1 + sign(outer(data$marker, data$marker, "-"))) / 2
            list(auc = drop((1 - free) %*% psi %*% free) / (sum(1 - free) * sum(free)))
        """,
    ),
    r="""
        list(auc = survivalROC::survivalROC(data$time, data$death, data$marker, predict.time = 2000, lambda = 0.5)$AUC)
    """,
)
def neighbours_by_kernel(data: pd.DataFrame) -> object:
    """survivalROC's lambda is the standard deviation of a Gaussian kernel times the root of 2."""
    surv = rp.Surv(data.time, data.death)
    result = rp.time_roc(
        surv, data.marker, 2000, "nearest_neighbour", kernel="gaussian", bandwidth=0.5 / 2**0.5, n_boot=0
    )
    return {"auc": result[2000].value}


@case(
    requirement=SURVIVALROC,
    data=with_columns(PBC, marker=lambda trial: 1.0 * (trial.bili > 1) + (trial.bili > 3)),
    deviation=Deviation(
        reason="survivalROC.C gives the smallest marker the neighbours of the middle of the range, and every other "
        "marker one row from the value below.",
        right_source="survivalROC. With three large groups and a small span, each group is its own neighbourhood.",
        right="""
            fit <- survivalROC::survivalROC(data$time, data$death, data$marker, predict.time = 2000, span = 0.05)
            list(auc = fit$AUC)
        """,
    ),
    r="list(auc = survivalROC::survivalROC.C(data$time, data$death, data$marker, 2000, span = 0.05)$AUC)",
)
def compiled_neighbours(data: pd.DataFrame) -> object:
    """The compiled survivalROC.C, on a marker with three values."""
    result = rp.time_roc(
        rp.Surv(data.time, data.death), data.marker, 2000, "nearest_neighbour", span=0.05, like="survivalROC"
    )
    return {"auc": result[2000].value}


WINDOWS_IN_R = """
    list(neighbours = survivalROC::survivalROC(data$time, data$death, marker, predict.time = 2000, span = 0.1)$AUC,
         conditional = tdROC::tdROC(marker, data$time, data$death, 2000, n.grid = 2)$main_res$AUC.empirical)
"""


@case(
    requirement=SURVIVALROC,
    data=PBC,
    deviation=Deviation(
        reason="Rounding error decides whether a row on the edge of a window is inside it. So survivalROC and tdROC "
        "give other results when a marker with decimals is given in another unit.",
        right_source="The same functions on albumin in hundredths, where all distances are whole numbers.",
        right=in_r("marker <- -round(100 * data$albumin)", WINDOWS_IN_R),
        convention=True,
    ),
    r=in_r("marker <- -data$albumin", WINDOWS_IN_R),
)
def edge_of_the_window(data: pd.DataFrame) -> object:
    """Rows that are equally far from the centre of a window are treated alike."""
    surv = rp.Surv(data.time, data.death)
    return {
        "neighbours": rp.time_roc(surv, -data.albumin, 2000, "nearest_neighbour", span=0.1, like="survivalROC")[
            2000
        ].value,
        "conditional": rp.time_roc(surv, -data.albumin, 2000, "conditional_probability", n_boot=0)[2000].value,
    }


@case(
    requirement=TDROC,
    data=DISTINCT,
    variants=GENERATED,
    r="""
        fit <- function(t, ...) tdROC::tdROC(data$marker, data$time, data$death, t, ...,
                                             cut.off = head(sort(unique(data$marker)), 60))$main_res
        main <- fit(2000)
        list(auc = c(fit(1000)$AUC.empirical, main$AUC.empirical), wide = fit(1000, span = 0.3)$AUC.empirical,
             sensitivity = main$ROC$sens, specificity = main$ROC$spec)
    """,
)
def conditional_probability(data: pd.DataFrame) -> object:
    """tdROC's empirical AUC and its curve."""
    surv = rp.Surv(data.time, data.death)
    result = rp.time_roc(surv, data.marker, [1000, 2000], "conditional_probability", n_boot=0)
    curve = result.curve(2000).iloc[1:61]
    return {
        "auc": result.table.estimate,
        "wide": rp.time_roc(surv, data.marker, 1000, "conditional_probability", span=0.3, n_boot=0)[1000].value,
        "sensitivity": curve.sensitivity,
        "specificity": curve.specificity,
    }


@case(
    requirement=TDROC,
    data=DISTINCT,
    variants=DISTINCT_AND_COARSE,
    r="""
        td <- function(type) tdROC::tdROC(data$marker, data$time, data$death, 1600, h = 0.75, type = type,
                                          n.grid = 2)$main_res$AUC.empirical
        list(uniform = td("uniform"), epanechnikov = td("Epanichnekov"),
             gaussian = nsROC::cdROC(data$time, data$death, data$marker, 1600, method = "wKM", h = 0.75)$auc)
    """,
)
def kernels(data: pd.DataFrame) -> object:
    """Neighbours by a kernel of a fixed width. nsROC's "wKM" is the Gaussian one."""
    surv = rp.Surv(data.time, data.death)
    return {
        kernel: rp.time_roc(
            surv, data.marker, 1600, "conditional_probability", kernel=kernel, bandwidth=0.75, n_boot=0
        )[1600].value
        for kernel in ("uniform", "epanechnikov", "gaussian")
    }


COMPETING_IN_R = """
    cause <- c(0, 2, 1)[data$status + 1]
    fit <- tdROC::tdROC.cr(data$marker, data$time, cause, horizon, span = 0.2, epsilon = NULL)$main_res
    list(non_cases = fit$AUC.A.empirical, event_free = fit$AUC.B.empirical)
"""


@case(
    requirement=TDROC,
    data=DISTINCT,
    variants={
        "untied": {"horizon": 1700},
        "tied": {"horizon": 1600, "case": {"data": COARSE}},
        "between-times": {
            "horizon": 1750,
            "case": {
                "data": COARSE,
                "deviation": Deviation(
                    reason="tdROC.cr reads the incidence at the observed time nearest the horizon, even a later one.",
                    right_source="tdROC.cr at the last observed time before the horizon, which has the same cases.",
                    right=in_r("horizon <- max(data$time[data$time <= horizon])", COMPETING_IN_R),
                    convention=True,
                ),
            },
        },
    },
    r=COMPETING_IN_R,
)
def competing_risks(data: pd.DataFrame, horizon: float) -> object:
    """Death, with transplantation as a competing event, for both kinds of controls."""
    surv = rp.Surv(data.time, data.status, cause=2)
    non_cases = rp.time_roc(surv, data.marker, horizon, "conditional_probability", span=0.2, n_boot=0)
    event_free = rp.time_roc(
        surv, data.marker, horizon, "conditional_probability", span=0.2, controls="event-free", n_boot=0
    )
    return {"non_cases": non_cases[horizon].value, "event_free": event_free[horizon].value}


@case(
    requirement=TDROC,
    data=first(COARSE, 200),
    deviation=Deviation(
        reason="In its bootstrap, tdROC passes alpha as the bandwidth, and so ignores the span.",
        right_source="tdROC with the span, on the same resamples. It always draws them after set.seed(123).",
        right="""
            set.seed(123)
            auc <- replicate(15, with(data[sample(nrow(data), replace = TRUE), ],
                tdROC::tdROC(marker, time, death, 2000, span = 0.5, n.grid = 2)$main_res$AUC.empirical))
            list(se = sd(auc), limits = unname(quantile(auc, c(0.025, 0.975))))
        """,
    ),
    r="""
        boot <- tdROC::tdROC(data$marker, data$time, data$death, 2000, span = 0.5, n.grid = 2, nboot = 15)$boot_res
        list(se = boot$bAUC.empirical$sd, limits = unname(c(boot$bAUC.empirical$CIlow, boot$bAUC.empirical$CIhigh)))
    """,
)
def tdroc_bootstrap(data: pd.DataFrame) -> object:
    """tdROC's bootstrap interval."""
    surv = rp.Surv(data.time, data.death)
    auc = rp.time_roc(surv, data.marker, 2000, "conditional_probability", span=0.5, n_boot=15, seed=123, like="tdROC")[
        2000
    ]
    return {"se": auc.se, "limits": [auc.lower, auc.upper]}


NSROC_IN_R = """
    fit <- nsROC::cdROC(data$time, data$death, data$marker, 2000, method = "wKM", ci = TRUE, boot.n = 15)
"""


@case(
    requirement=TDROC,
    data=first(COARSE, 200),
    deviation=Deviation(
        reason="nsROC's 95% interval runs from the 5% to the 95% quantile, so it is a 90% interval.",
        right_source="The 2.5% and 97.5% quantiles of nsROC's own replicates.",
        right=in_r(NSROC_IN_R, "list(limits = unname(quantile(fit$aucs, c(0.025, 0.975))))"),
    ),
    r=in_r(NSROC_IN_R, "list(se = sd(fit$aucs), limits = unname(fit$ciAuc))"),
)
def nsroc_bootstrap(data: pd.DataFrame) -> object:
    """nsROC's bootstrap interval, at its default seed."""
    surv = rp.Surv(data.time, data.death)
    auc = rp.time_roc(
        surv, data.marker, 2000, "conditional_probability", kernel="gaussian", bandwidth=1, n_boot=15, seed=2032
    )[2000]
    return {"se": auc.se, "limits": [auc.lower, auc.upper]}


@case(
    requirement=TDROC,
    data=Data.of("five rows", time=[1, 2, 3, 5, 6], death=[0, 1, 1, 0, 0], marker=[3, 5, 2, 4, 1]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # Four rows outlast the censoring, and two of them die by time 4. So the censored row is half a case, and in
        # the order of the marker the case weights are 0, 1, 1/2, 0, 1. Cases and controls both weigh 2.5.
        list(auc = (1 * 1 + 0.5 * (1 + 0.25) + 1 * 2.5) / 2.5^2)
    """,
)
def one_censored_row(data: pd.DataFrame) -> object:
    """Everyone is a neighbour, solved by hand."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.marker, 4, "conditional_probability", span=1, n_boot=0)
    return {"auc": result[4].value}
