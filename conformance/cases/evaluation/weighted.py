"""`evaluate` and its curves under sampling weights."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import with_columns
from conformance.cases.evaluation.datasets import CENTRES, ROUNDED, SCORED
from conformance.cases.r_code import PAIRS_IN_R, in_r
from conformance.cases.survival.datasets import GAMMOPATHY, GAMMOPATHY_TIED, GBSG, GBSG_TIED
from conformance.data import Data
from conformance.tolerance import ITERATIVE

MEASURES = "evaluate takes sampling weights in every measure"
CURVES = "The curves of calibration, utility and classification take sampling weights"
AT, LIMITS = np.arange(1, 10) / 10, ["observed", "lower", "upper"]


def _weighted(data: Data, outcome: str) -> Data:
    """As if the events had been oversampled."""
    return with_columns(data, w=lambda rows: (1 + rows.index % 7 / 4) * np.where(rows[outcome] == 1, 1, 2.7))


BINARY, ONE_CAUSE, TWO_CAUSES = _weighted(SCORED, "y"), _weighted(GBSG, "status"), _weighted(GAMMOPATHY, "status")
WITH_TIES = {"untied": {}, "tied": {"case": {"data": _weighted(ROUNDED, "y")}}}
UNTIED = {"one-cause": {}, "competing": {"case": {"data": TWO_CAUSES}}}
ALL_FOUR = UNTIED | {
    "tied": {"case": {"data": _weighted(GBSG_TIED, "status")}},
    "competing-tied": {"case": {"data": _weighted(GAMMOPATHY_TIED, "status")}},
}

# The influence of each row on the coefficients of a glm, whose cross products are the sandwich.
GLM_IN_R = """
    influences <- function(fit) {
      x <- model.matrix(fit); w <- fit$prior.weights; p <- fitted(fit)
      (w * (fit$y - p) * x) %*% solve(crossprod(x, w * p * (1 - p) * x))
    }
"""
WILSON_IN_R = """
    wilson <- function(p, n, side) {
      z <- qnorm(0.975)
      (p + z^2 / 2 / n + side * z * sqrt(p * (1 - p) / n + z^2 / 4 / n^2)) / (1 + z^2 / n)
    }
"""
RISK_IN_R = """
    library(survival)
    curve_of <- function(d, ...) summary(survfit(Surv(time, factor(status, 0:2)) ~ 1, d, weights = w, ...), times = 3)
    risk_in <- function(d) curve_of(d)$pstate[2]
"""


@case(
    requirement=MEASURES,
    data=BINARY,
    variants=WITH_TIES,
    tolerance=ITERATIVE,
    r="""
        w <- data$w / mean(data$w)
        c(auroc = Hmisc::somers2(data$p, data$y, w)[["C"]],
          auprc = PRROC::pr.curve(data$p, weights.class0 = w * data$y, weights.class1 = w * (1 - data$y),
                                  scores.class1 = data$p)$auc.integral,
          calibration_intercept = coef(glm(y ~ 1, quasibinomial, data, weights = w, offset = qlogis(p)))[[1]],
          calibration_slope = coef(glm(y ~ qlogis(p), quasibinomial, data, weights = w))[[2]],
          ici = weighted.mean(abs(fitted(loess(y ~ p, data, weights = w)) - data$p), w))
    """,
)
def binary(data: pd.DataFrame) -> object:
    """The measures that R's own functions give under weights."""
    rows = ["auroc", "auprc", "calibration_intercept", "calibration_slope", "ici"]
    return rp.evaluate(data.y, data.p, weights=data.w, measures=rows, n_boot=0).to_frame().estimate


@case(
    requirement=MEASURES,
    data=BINARY,
    variants=WITH_TIES,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r="""
        measures <- function(d) with(transform(d, w = w / mean(w)), {
          rate <- mean(w * y); gaps <- fitted(loess(y ~ p, weights = w, statistics = "none")) - p
          # Between two equal values, wtd.quantile can come out a rounding error below them.
          cuts <- Hmisc::wtd.quantile(p, w, 1:9 / 10) + 1e-14
          tp <- mean(w * y * (p >= 0.3)); fp <- mean(w * (1 - y) * (p >= 0.3))
          cost <- sapply(unique(p), function(t) mean(w * ifelse(y == 1, (p < t) * 0.7 / 0.3, p >= t)))
          c(auroc = Hmisc::somers2(p, y, w)[["C"]], oe_ratio = rate / mean(w * p),
            calibration_slope = coef(glm(y ~ qlogis(p), quasibinomial, weights = w,
                                         mustart = (y + 0.5) / 2))[[2]],
            eci = mean(w * gaps^2) / mean(w * (p - rate)^2),
            ece = sum(abs(rowsum(w * (p - y), findInterval(p, cuts[cuts > min(p) + 2e-14])))) / length(y),
            loglik = sum(w * dbinom(y, 1, p, log = TRUE)), brier = mean(w * (y - p)^2), sensitivity = tp / rate,
            ppv = tp / (tp + fp), net_benefit = tp - fp * 0.3 / 0.7, expected_cost = min(cost))
        })
        set.seed(5)
        draws <- replicate(20, measures(data[sample(nrow(data), replace = TRUE), ]))
        list(estimate = measures(data), lower = apply(draws, 1, quantile, 0.025),
             upper = apply(draws, 1, quantile, 0.975))
    """,
)
def binary_bootstrap(data: pd.DataFrame) -> object:
    """Rows keep their weight when they are resampled. The weights of a sample have a mean of 1.

    glm's own start depends on the scale of the weights, and moves the slope's eighth digit. Ours does not.
    """
    rows = ["auroc", "oe_ratio", "calibration_slope", "eci", "ece", "loglik", "brier", "sensitivity", "ppv"]
    rows += ["net_benefit", "expected_cost"]
    result = rp.evaluate(data.y, data.p, None, 0.3, 20, 5, weights=data.w, measures=rows, like="guidance")
    return result.to_frame()[["estimate", "lower", "upper"]]


@case(
    requirement=MEASURES,
    data=Data.of("four rows", y=[0, 1, 0, 1], p=[0.2, 0.4, 0.6, 0.8], w=[3, 1, 0.5, 1.5]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        c(auroc = (1 * 3 + 1.5 * 3.5) / (2.5 * 3.5), oe_ratio = 2.5 / (0.6 + 0.4 + 0.3 + 1.2),
          brier = (3 * 0.04 + 0.36 + 0.5 * 0.36 + 1.5 * 0.04) / 6, ppv = 1.5 / 2, net_benefit = (1.5 - 0.5) / 6)
    """,
)
def four_rows(data: pd.DataFrame) -> object:
    """A pair counts by the product of its weights."""
    rows = ["auroc", "oe_ratio", "brier", "ppv", "net_benefit"]
    return rp.evaluate(data.y, data.p, threshold=0.5, n_boot=0, weights=data.w, measures=rows).to_frame().estimate


@case(
    requirement=MEASURES,
    data=ONE_CAUSE,
    variants={"untied": {}, "tied": ALL_FOUR["tied"]},
    r=in_r(
        RISK_IN_R,
        """
        c_index <- function(...) concordance(Surv(time, status) ~ risk, data, weights = w, reverse = TRUE, ymax = 3,
                                             ...)$concordance
        cut <- transform(data, x = log(-log(1 - risk)), status = status * (time <= 3), time = pmin(time, 3))
        c(harrell_c = c_index(), uno_c = c_index(timewt = "n/G2"),
          oe_ratio = risk_in(data) / weighted.mean(data$risk, data$w),
          calibration_slope = coef(coxph(Surv(time, status) ~ x, cut, weights = w / mean(w)))[[1]])
        """,
    ),
)
def survival(data: pd.DataFrame) -> object:
    """Those of `concordance`, `survfit` and `coxph`."""
    surv, rows = rp.Surv(data.time, data.status), ["harrell_c", "uno_c", "oe_ratio", "calibration_slope"]
    return rp.evaluate(surv, data.risk, 3, n_boot=0, weights=data.w, measures=rows).to_frame().estimate


@case(
    requirement=MEASURES,
    data=ONE_CAUSE,
    variants=ALL_FOUR,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        PAIRS_IN_R,
        RISK_IN_R,
        """
        measures <- function(d) {
          d <- transform(d, w = w / mean(w), x = log(-log(1 - risk)))
          case <- d$time <= 3 & d$status == 1; control <- d$time > 3 | (d$time <= 3 & d$status == 2)
          known <- d$w / ifelse(d$time > 3, uncensored(d, 3, w = d$w), uncensored(d, d$time, TRUE, d$w))
          d$cubic <- Hmisc::rcspline.eval(d$x, nk = 3)[, 1]
          # A competing event stays in the later risk sets, by the chance that it would still be followed.
          times <- sort(unique(d$time[case])); early <- which(d$status == 2 & d$time < max(times))
          long <- transform(d, start = -1, stop = pmin(time, 3), event = case)
          stays <- subset(expand.grid(row = early, k = seq_along(times)), times[k] > d$time[row])
          if (nrow(stays)) long <- rbind(long, transform(
            d[stays$row, ], start = pmax(time, c(-1, times)[stays$k]), stop = times[stays$k], event = FALSE,
            w = known[stays$row] * uncensored(d, times, TRUE, d$w)[stays$k]))
          fit <- function(terms) coxph(reformulate(terms, "Surv(start, stop, event)"), long, weights = w,
                                       robust = FALSE, model = TRUE)
          spline <- fit(c("x", "cubic"))
          gap <- abs(1 - c(summary(survfit(spline, d, se.fit = FALSE), times = 3, extend = TRUE)$surv) - d$risk)
          treated <- d$risk >= 0.4
          c(auc = area(d$risk, known * case, known * control),
            brier = mean(known * (case | control) * (case - d$risk)^2), oe_ratio = risk_in(d) / mean(d$w * d$risk),
            calibration_slope = coef(fit("x"))[[1]], ici = mean(d$w * gap),
            setNames(Hmisc::wtd.quantile(gap, d$w, c(0.5, 0.9)), c("e50", "e90")), emax = max(gap),
            net_benefit = mean(d$w * treated) * (risk_in(d[treated, ]) - 0.4) / 0.6)
        }
        set.seed(2)
        draws <- replicate(3, measures(data[sample(nrow(data), replace = TRUE), ]))
        list(estimate = measures(data), se = apply(draws, 1, sd))
        """,
    ),
)
def survival_bootstrap(data: pd.DataFrame) -> object:
    """The curve of censoring is weighted too. Knots go by the rows, as they do in a weighted `coxph`."""
    rows = ["auc", "brier", "oe_ratio", "calibration_slope", "ici", "e50", "e90", "emax", "net_benefit"]
    result = rp.evaluate(rp.Surv(data.time, data.status, cause=1), data.risk, 3, 0.4, 3, 2, weights=data.w)
    return result.to_frame().loc[rows, ["estimate", "se"]]


@case(
    requirement=MEASURES,
    data=_weighted(CENTRES, "y"),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        GLM_IN_R,
        """
        by_centre <- function(f) unname(sapply(split(data, data$centre), function(d) f(transform(d, w = w / mean(w)))))
        se <- function(formula) function(d)
          sqrt(tail(colSums(influences(glm(formula, quasibinomial, d, weights = w))^2), 1))
        list(calibration_intercept = by_centre(se(y ~ offset(qlogis(p)))),
             calibration_slope = by_centre(se(y ~ qlogis(p))),
             oe_ratio = by_centre(function(d)
               with(d, sqrt(sum((w * (y - p * sum(w * y) / sum(w * p)))^2)) / sum(w * p))))
        """,
    ),
)
def errors_of_groups(data: pd.DataFrame) -> object:
    """The standard errors that are pooled are the sandwich's."""
    rows = ["calibration_intercept", "calibration_slope", "oe_ratio"]
    result = rp.evaluate(data.y, data.p, by=data.centre, weights=data.w, measures=rows, n_boot=0)
    return {name: result.estimates(name).se.to_numpy() for name in rows}


@case(
    requirement=MEASURES,
    data=ONE_CAUSE,
    variants={"untied": {}, "tied": ALL_FOUR["tied"]},
    tolerance=ITERATIVE,
    r="""
        library(survival)
        cut <- transform(data, x = log(-log(1 - risk)), status = status * (time <= 3), time = pmin(time, 3))
        se <- function(d) sqrt(c(vcov(coxph(Surv(time, status) ~ x, d, weights = w, robust = TRUE))))
        list(se = unname(sapply(split(cut, 0:1), se)))
    """,
)
def errors_of_slopes(data: pd.DataFrame) -> object:
    """That of a group's slope at a horizon is the robust one of `coxph`."""
    options = {"weights": data.w, "measures": "calibration_slope", "n_boot": 0}
    result = rp.evaluate(rp.Surv(data.time, data.status), data.risk, 3, by=data.index % 2, **options)
    return {"se": result.estimates("calibration_slope").se.to_numpy()}


@case(
    requirement=CURVES,
    data=BINARY,
    variants=WITH_TIES,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        WILSON_IN_R,
        """
        smooth <- function(y)
          predict(loess(y ~ p, data.frame(y, p = data$p), weights = data$w), data.frame(p = 1:9 / 10))
        share <- apply(diag(nrow(data)), 2, smooth)
        observed <- unname(smooth(data$y)); s <- pmin(pmax(observed, 0), 1)
        se <- sqrt(c(share^2 %*% residuals(loess(y ~ p, data, weights = w))^2))
        typical <- function(rows) c(share^2 %*% rows / share^2 %*% (rows / data$w))
        size <- 1 / ((1 - s) * typical(data$y) + s * typical(1 - data$y)) / c(share^2 %*% (1 / data$w))
        list(observed = observed, lower = pmin(observed - qnorm(0.975) * se, wilson(s, size, -1)),
             upper = pmax(observed + qnorm(0.975) * se, wilson(s, size, 1)))
        """,
    ),
)
def loess(data: pd.DataFrame) -> object:
    """R's weighted loess. Its band is the sandwich's, or Wilson's for the effective size if that is wider."""
    return rp.calibration_curve(data.y, data.p, at=AT, weights=data.w).to_frame()[LIMITS]


@case(
    requirement=CURVES,
    data=BINARY,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        GLM_IN_R,
        """
        knots <- Hmisc::rcspline.eval(qlogis(data$p), nk = 3, knots.only = TRUE)
        basis <- function(p) cbind(1, Hmisc::rcspline.eval(qlogis(p), knots, inclx = TRUE))
        fit <- glm(y ~ 0 + basis(p), quasibinomial, data, weights = w / mean(w))
        se <- sqrt(colSums(tcrossprod(influences(fit), basis(1:9 / 10))^2))
        lapply(c(observed = 0.5, lower = 0.025, upper = 0.975),
               function(q) plogis(qnorm(q, c(basis(1:9 / 10) %*% coef(fit)), se)))
        """,
    ),
)
def spline(data: pd.DataFrame) -> object:
    """A weighted glm, with sandwich limits."""
    return rp.calibration_curve(data.y, data.p, method="spline", at=AT, weights=data.w).to_frame()[LIMITS]


@case(
    requirement=CURVES,
    data=BINARY,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        WILSON_IN_R,
        """
        group <- findInterval(data$p, Hmisc::wtd.quantile(data$p, data$w, 1:3 / 4, normwt = TRUE) + 1e-14)
        as.list(do.call(rbind, lapply(split(data, group), function(d) with(d, {
          s <- weighted.mean(y, w); size <- s * (1 - s) * sum(w)^2 / sum((w * (y - s))^2)
          data.frame(predicted = weighted.mean(p, w), observed = s, lower = wilson(s, size, -1),
                     upper = wilson(s, size, 1))
        }))))
        """,
    ),
)
def groups(data: pd.DataFrame) -> object:
    """Groups of equal weight, with Wilson's limits for Korn and Graubard's effective size."""
    curve = rp.calibration_curve(data.y, data.p, method="groups", n_groups=4, weights=data.w)
    return curve.to_frame()[["predicted", *LIMITS]]


@case(
    requirement=CURVES,
    data=ONE_CAUSE,
    variants=UNTIED,
    r=in_r(
        RISK_IN_R,
        """
        group <- data$risk > Hmisc::wtd.quantile(data$risk, data$w, 0.5, normwt = TRUE) + 1e-14
        curves <- lapply(split(data, group), curve_of, conf.type = "log-log")
        lapply(c(observed = "pstate", lower = "lower", upper = "upper"),
               function(part) unname(sapply(curves, function(curve) curve[[part]][2])))
        """,
    ),
)
def survival_groups(data: pd.DataFrame) -> object:
    """The weighted risk of each group, with the robust limits of `survfit`."""
    surv = rp.Surv(data.time, data.status, cause=1)
    curve = rp.calibration_curve(surv, data.risk, horizon=3, method="groups", n_groups=2, weights=data.w)
    return curve.to_frame()[LIMITS]


@case(
    requirement=CURVES,
    data=ONE_CAUSE,
    variants=UNTIED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        PAIRS_IN_R,
        """
        knots <- Hmisc::rcspline.eval(log(-log(1 - data$risk)), nk = 3, knots.only = TRUE)
        basis <- function(p) Hmisc::rcspline.eval(log(-log(1 - p)), knots, inclx = TRUE)
        x <- basis(data$risk); w <- data$w / mean(data$w); case <- which(data$time <= 3 & data$status == 1)
        g <- uncensored(data, data$time, TRUE, w); stays <- outer(data$time, data$time[case], ">=")
        at_risk <- stays + (!stays) * (data$status == 2) * outer(1 / g, g[case])
        event <- outer(seq_along(w), case, "==")
        b <- c(0, 0); loglik <- Inf
        repeat {
          hazard <- at_risk * exp(c(x %*% b)); total <- colSums(w * hazard); jump <- w[case] / total
          means <- crossprod(w * hazard, x) / total
          martingale <- event - t(t(hazard) * jump)
          score <- rowSums(martingale) * x - martingale %*% means
          inverse <- solve(crossprod(x, w * c(hazard %*% jump) * x) - crossprod(means, w[case] * means))
          # This is where coxph stops.
          before <- loglik; loglik <- sum(w[case] * (x[case, ] %*% b - log(total)))
          if (abs(1 - before / loglik) <= 1e-9) break
          b <- b + c(inverse %*% colSums(w * score))
        }
        new <- basis(3:7 / 10)
        influence <- w * (c(martingale %*% (1 / total)) / sum(jump) +
                          score %*% inverse %*% (t(new) - colSums(jump * means) / sum(jump)))
        lapply(c(observed = 0.5, lower = 0.025, upper = 0.975), function(q)
          1 - exp(-exp(qnorm(q, log(sum(jump)) + c(new %*% b), sqrt(colSums(influence^2))))))
        """,
    ),
)
def survival_spline(data: pd.DataFrame) -> object:
    """The band is from each row's influence on both the baseline and the coefficients."""
    surv = rp.Surv(data.time, data.status, cause=1)
    return rp.calibration_curve(surv, data.risk, horizon=3, at=AT[2:7], weights=data.w).to_frame()[LIMITS]


@case(
    requirement=CURVES,
    data=with_columns(SCORED, w=lambda rows: 1 + rows.index % 4),
    r="""
        table <- dcurves::dca(y ~ p, data[rep(seq_len(nrow(data)), data$w), ], thresholds = 1:9 / 10)$dca
        list(net_benefit = table$net_benefit[table$variable == "p"],
             treat_all = table$net_benefit[table$variable == "all"])
    """,
)
def decision(data: pd.DataFrame) -> object:
    """dcurves takes no weights, so it gets each row as many times as its weight."""
    return (
        rp.decision_curve(data.y, data.p, AT, weights=data.w).to_frame()[["net_benefit", "treat_all"]].to_dict("list")
    )


@case(
    requirement=CURVES,
    data=BINARY,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        cell <- function(event, called, t) sum(data$w[data$y == event & (data$p >= t) == called])
        cells <- function(event, called, at = 1:9 / 10) sapply(at, cell, event = event, called = called)
        cost <- 0.7 * cells(1, FALSE, data$p) + 0.3 * cells(0, TRUE, data$p)
        summaries <- sapply(split(data, data$y), function(d)
          c(weighted.mean(d$p, d$w), Hmisc::wtd.quantile(d$p, d$w, 1:3 / 4, normwt = TRUE)))
        list(tp = cells(1, TRUE), fp = cells(0, TRUE), tn = cells(0, FALSE), fn = cells(1, FALSE),
             cost = c(min(cost) / sum(data$w), data$p[which.min(cost)]), risks = c(summaries))
    """,
)
def other_curves(data: pd.DataFrame) -> object:
    """The two-by-two tables, the least cost, and the mean and quartiles of risk by outcome."""
    table = rp.classification_curve(data.y, data.p, thresholds=AT, weights=data.w).to_frame()
    cost = rp.cost_curve(data.y, data.p, costs=0.7, weights=data.w).to_frame()[["expected_cost", "threshold"]]
    risks = rp.risk_distribution(data.y, data.p, weights=data.w).to_frame()
    return {name: table[name].to_numpy() for name in ("tp", "fp", "tn", "fn")} | {
        "cost": cost.to_numpy()[0],
        "risks": risks[["mean", "lower_quartile", "median", "upper_quartile"]].to_numpy().ravel(),
    }
