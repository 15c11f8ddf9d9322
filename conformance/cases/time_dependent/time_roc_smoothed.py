"""The mean-rank, fractional-polynomial and kernel-density estimators, and Chambless and Diao's recursion."""

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, first
from conformance.cases.r_code import PAIRS_IN_R, in_r
from conformance.cases.time_dependent.datasets import COARSE, DISTINCT, DISTINCT_AND_COARSE, GENERATED
from conformance.tolerance import ITERATIVE

RECURSION = "time_roc's Chambless-Diao recursion follows its formula, and has the sensitivity of censoring weights"
MEAN_RANK = "time_roc's weighted mean rank follows its formula, and integrates to Uno's concordance"
POLYNOMIAL = "time_roc's fractional polynomial is a binomial regression of pairs, and with no powers Harrell's C"
DENSITY = 'time_roc(like="smoothROCtime") is the exact area under that package\'s density'


@case(
    requirement=RECURSION,
    data=DISTINCT,
    variants=GENERATED,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        cuts <- c(-Inf, sort(unique(data$marker)))
        auc <- function(t) {
            survival <- 1
            positive_cases <- 0
            for (u in sort(unique(data$time[data$death == 1 & data$time <= t]))) {
                dying <- data$marker[data$time == u & data$death == 1]
                hazard <- length(dying) / sum(data$time >= u)
                positive_cases <- positive_cases + colMeans(outer(dying, cuts, ">")) * hazard * survival
                survival <- survival * (1 - hazard)
            }
            tp <- positive_cases / (1 - survival)
            fp <- (colMeans(outer(data$marker, cuts, ">")) - positive_cases) / survival
            min(1, max(0, -sum(diff(fp) * (head(tp, -1) + tail(tp, -1)) / 2)))
        }
        list(auc = c(auc(1000), auc(2000)))
    """,
)
def chambless_diao(data: pd.DataFrame) -> object:
    """No package has this estimator. The R code is the recursion over event times."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.marker, [1000, 2000], "chambless_diao", n_boot=0)
    return {"auc": result.table.estimate}


@case(
    requirement=RECURSION,
    data=COARSE,
    r="""
        library(survival)
        list(sensitivity = sapply(sort(unique(data$marker)), function(cut) timeROC::SeSpPPVNPV(
            cut, data$time, data$death, data$marker, cause = 1, times = 2100)$TP[[2]]))
    """,
)
def chambless_diao_sensitivity(data: pd.DataFrame) -> object:
    """An identity: S(Z-) / Y(Z) is 1 / (n G(Z-)), so the sensitivity is that of censoring weights."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.marker, 2100, "chambless_diao", n_boot=0)
    return {"sensitivity": result.curve(2100).sensitivity[1:]}


RANKS_IN_R = """
    times <- sort(unique(data$time[data$death == 1 & data$time < max(data$time)]))
    ranks <- function(marker, tie) sapply(times, function(u) {
        gap <- outer(marker[data$time == u & data$death == 1], marker[data$time > u], "-")
        mean((gap > 0) + tie * (gap == 0))
    })
    smooth <- function(ranks, span, t) {
        index <- seq_along(ranks)
        approx(times, sapply(index, function(k) mean(ranks[abs(index - k) <= length(ranks) * span / 2])), t, rule = 2)$y
    }
"""


@case(
    requirement=MEAN_RANK,
    data=DISTINCT,
    variants=DISTINCT_AND_COARSE,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        RANKS_IN_R,
        """
        horizons <- c(250, 900, 2000, 4300)
        m <- ranks(data$marker, 0.5)
        local <- function(kernel) sapply(horizons, function(t) weighted.mean(m, kernel((times - t) / 600)))
        root <- sqrt(seq_along(m) - 1); reach <- length(m)^0.8 / 2
        with_lines <- sapply(seq_along(m), function(k) {
            inside <- abs(seq_along(m) - k) <= min(reach, max((k - 1) / 2, reach / 4, 10))
            if (mean(which(inside)) == k) mean(m[inside]) else coef(lm(m ~ I(root - root[k]), subset = inside))[[1]]
        })
        list(span = smooth(m, 0.3, horizons), default = approx(times, with_lines, horizons, rule = 2)$y,
             uniform = local(function(u) abs(u) < 1), epanechnikov = local(function(u) pmax(1 - u^2, 0)),
             gaussian = local(dnorm))
        """,
    ),
)
def mean_rank(data: pd.DataFrame) -> object:
    """The authors' scripts are not on CRAN. The R code is the formula, for windows by span and by kernel."""
    surv, horizons = rp.Surv(data.time, data.death), [250, 900, 2000, 4300]
    results = {
        "span": rp.time_roc(surv, data.marker, horizons, "mean_rank", span=0.3, n_boot=0),
        "default": rp.time_roc(surv, data.marker, horizons, "mean_rank", n_boot=0),
    }
    for kernel in ("uniform", "epanechnikov", "gaussian"):
        results[kernel] = rp.time_roc(surv, data.marker, horizons, "mean_rank", kernel=kernel, bandwidth=600, n_boot=0)
    return {name: result.table.estimate for name, result in results.items()}


@case(
    requirement=MEAN_RANK,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    deviation=Deviation(
        reason="The meanrankROC scripts score a tie of markers 0, so a constant marker would have an AUC of 0.",
        right_source="The same formula with a tie counting a half.",
        right=in_r(RANKS_IN_R, "list(auc = smooth(ranks(data$bili, 0.5), 0.3, 2000))"),
        convention=True,
    ),
    r=in_r(
        RANKS_IN_R,
        """
        auc <- smooth(ranks(data$bili, 0), 0.3, 2000)
        # What the scripts themselves give: MeanRank, then nne with lambda = 0.3, then interpolate.
        stopifnot(abs(auc - 0.680163303873) < 1e-12)
        list(auc = auc, ties_lost = auc)
        """,
    ),
)
def mean_rank_ties(data: pd.DataFrame) -> object:
    """The scripts' value comes back when every tie is broken against the earlier row."""
    surv = rp.Surv(data.time, data.death)
    return {
        "auc": rp.time_roc(surv, data.bili, 2000, "mean_rank", span=0.3, n_boot=0)[2000].value,
        "ties_lost": rp.time_roc(surv, data.bili + data.time / 1e6, 2000, "mean_rank", span=0.3, n_boot=0)[2000].value,
    }


@case(
    requirement=MEAN_RANK,
    data=DISTINCT,
    r="""
        library(survival)
        list(concordance = sapply(c(1000, 3000), function(t)
            concordance(Surv(time, death) ~ marker, data, reverse = TRUE, timewt = "n/G2", ymax = t)$concordance))
    """,
)
def mean_rank_concordance(data: pd.DataFrame) -> object:
    """An identity: on untied times, the integral of the mean ranks is Uno's concordance."""
    result = rp.time_roc(rp.Surv(data.time, data.death), data.marker, [1000, 3000], "mean_rank", n_boot=0)
    assert result.concordance is not None
    return {"concordance": result.concordance.estimate}


@case(
    requirement=POLYNOMIAL,
    data=DISTINCT,
    variants={
        f"{name}-{ties}": {"powers": powers} | fields
        for name, powers in {"seven": [-2, -1, -0.5, 0, 0.5, 1, 2], "two": [0, 1]}.items()
        for ties, fields in DISTINCT_AND_COARSE.items()
    },
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r="""
        events <- which(data$death == 1)
        pairs <- t(sapply(events, function(i) {
            controls <- data$marker[data$time > data$time[i] | (data$time == data$time[i] & data$death == 0)]
            right <- sum(1 + sign(data$marker[i] - controls)) / 2
            c(right, length(controls) - right)
        }))
        basis <- function(t) cbind(1, sapply(powers, function(p) if (p == 0) log(t / 1000) else (t / 1000)^p))
        fit <- glm(pairs ~ 0 + basis(data$time[events]), quasibinomial, control = list(epsilon = 1e-13))
        list(auc = plogis(drop(basis(c(500, 2000, 3500)) %*% coef(fit))))
    """,
)
def fractional_polynomial(data: pd.DataFrame, powers: list[float]) -> object:
    """No package has this estimator. The R code counts each event's pairs, and hands them to glm."""
    surv = rp.Surv(data.time, data.death)
    result = rp.time_roc(surv, data.marker, [500, 2000, 3500], "fractional_polynomial", powers=powers, n_boot=0)
    return {"auc": result.table.estimate}


@case(
    requirement=POLYNOMIAL,
    data=DISTINCT,
    variants=GENERATED,
    tolerance=ITERATIVE,
    r="""
        library(survival)
        list(auc = concordance(Surv(time, death) ~ marker, data, reverse = TRUE)$concordance)
    """,
)
def no_powers(data: pd.DataFrame) -> object:
    """An identity: the fit of an intercept alone is Harrell's C."""
    result = rp.time_roc(
        rp.Surv(data.time, data.death), data.marker, 2000, "fractional_polynomial", powers=[], n_boot=0
    )
    return {"auc": result[2000].value}


AREAS_IN_R = """
    h <- nrow(data)^-0.2
    psi <- pnorm(outer(points$marker, points$marker, "-") / (h * sqrt(2)))
    v <- (5 - points$years) / h
    controls <- points$mass * pnorm(-v)
    area <- function(cases) drop(cases %*% psi %*% controls) / (sum(cases) * sum(controls))
    list(cumulative = area(points$mass * pnorm(v)), incident = area(points$mass * dnorm(v)))
"""
OWN_POINTS_IN_R = """
    density <- smoothROCtime::funcen(cbind(data$time / 365.25, data$death, data$marker), gridsize = c(5, 5))
    points <- data.frame(marker = density$x[, 1], years = density$x[, 2], mass = density$w)
"""
SHARED_TIES_IN_R = """
    # held[i, j] is the mass at the time of row i and the marker of row j. One of those censored last keeps its mass.
    with_keeper <- function(keeper) {
        held <- diag(nrow(data))
        for (i in setdiff(order(data$time), c(keeper, which(data$death == 1)))) {
            later <- union(keeper, which(data$time > data$time[i]))
            held[later, i] <- sum(held[i, ]) / length(later)
            held[i, ] <- 0
        }
        held
    }
    held <- Reduce(`+`, lapply(which(data$time == max(data$time) & data$death == 0), with_keeper))
    at <- which(held > 0, arr.ind = TRUE)
    points <- data.frame(marker = data$marker[at[, 2]], years = data$time[at[, 1]] / 365.25, mass = held[at])
"""
_ON_A_GRID = (
    "smoothROCtime splits time at the nearest of 151 grid lines, not at the horizon, and takes as the area the sum "
    "of 151 heights over 150."
)


@case(
    requirement=DENSITY,
    data=first(DISTINCT, 60),
    variants={
        "untied": {
            "case": {
                "deviation": Deviation(
                    reason=_ON_A_GRID,
                    right_source="The exact areas under smoothROCtime's own density, from its points and masses.",
                    right=in_r(OWN_POINTS_IN_R, AREAS_IN_R),
                    convention=True,
                )
            }
        },
        "tied": {
            "case": {
                "data": first(COARSE, 40),
                "deviation": Deviation(
                    reason=f"{_ON_A_GRID} On tied times, its masses also depend on the order of the rows.",
                    right_source="The exact areas, with tied censorings sharing alike, after the tied events.",
                    right=in_r(SHARED_TIES_IN_R, AREAS_IN_R),
                    convention=True,
                ),
            }
        },
    },
    r="""
        fit <- smoothROCtime::stRoc(cbind(data$time / 365.25, data$death, data$marker), 5, tcr = "B", meth = "1",
                                    binned = FALSE, supp = 10)
        list(cumulative = as.numeric(fit$auc[fit$tcr == "C"][1]), incident = as.numeric(fit$auc[fit$tcr == "I"][1]))
    """,
)
def kernel_density(data: pd.DataFrame) -> object:
    """smoothROCtime's bandwidth is n^(-1/5) on both axes, whatever their units."""
    surv, widths = rp.Surv(data.time / 365.25, data.death), (len(data) ** -0.2,) * 2
    cumulative = rp.time_roc(surv, data.marker, 5, "kernel_density", bandwidth=widths, like="smoothROCtime")
    incident = rp.time_roc(
        surv, data.marker, 5, "kernel_density", definition="incident/dynamic", bandwidth=widths, like="smoothROCtime"
    )
    return {"cumulative": cumulative[5].value, "incident": incident[5].value}


@case(
    requirement="time_roc's default kernel density estimator smooths the censoring-weighted cases and controls",
    data=DISTINCT,
    variants=DISTINCT_AND_COARSE,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        PAIRS_IN_R,
        """
        data$status <- data$death; n <- nrow(data); events <- data$death / uncensored(data, data$time, TRUE)
        smooth_area <- function(x, h, cases, controls)
            drop(cases %*% pnorm(outer(x, x, "-") / (h * sqrt(2))) %*% controls) / (sum(cases) * sum(controls))
        by_default <- function(cases)
            smooth_area(qnorm((rank(data$marker) - 0.5) / n), n^(-1 / 3), events * cases, data$time > 2000)
        logs <- log(data$time[data$death == 1]); near <- 2000 * min(sd(logs), IQR(logs) / 1.349) * length(logs)^(-1 / 3)
        # With a bandwidth in time, the horizon is normal around 2000. G is level between the times of follow-up.
        times <- sort(unique(data$time)); passed <- pnorm(c(0, times), 2000, 300)
        controls <- outer(data$time, times, ">=") %*% (diff(passed) / uncensored(data, times, TRUE))
        list(cumulative = by_default(data$time <= 2000), incident = by_default(dnorm(data$time, 2000, near)),
             given = smooth_area(data$marker, 0.2, events * (max(passed) - pnorm(data$time, 2000, 300)), controls))
        """,
    ),
)
def kernel_density_by_default(data: pd.DataFrame) -> object:
    """No package weighs the density so. The R code sums over all pairs."""
    surv, x = rp.Surv(data.time, data.death), data.marker
    results = {
        "cumulative": rp.time_roc(surv, x, 2000, "kernel_density", n_boot=0),
        "incident": rp.time_roc(surv, x, 2000, "kernel_density", definition="incident/dynamic", n_boot=0),
        "given": rp.time_roc(surv, x, 2000, "kernel_density", bandwidth=(0.2, 300), n_boot=0),
    }
    return {name: result[2000].value for name, result in results.items()}
