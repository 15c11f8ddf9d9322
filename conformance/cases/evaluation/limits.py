"""The limits of `evaluate` that are not percentiles, each against its definition written out in R."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import TWENTY, with_columns
from conformance.cases.evaluation.datasets import ROUNDED, SCORED
from conformance.cases.r_code import MEASURES_IN_R, SCORE_LIMITS_IN_R, in_r
from conformance.cases.survival.datasets import GBSG
from conformance.tolerance import ITERATIVE

COVERING = "evaluate moves its limits out where percentiles would not cover"
LIMITS = ["lower", "upper"]

# `measured` takes rows and gives a distance followed by its gaps. A gap is NA where the rows do not reach.
DISTANCE_IN_R = """
    distance <- function(measured, size, power = 1) {
      set.seed(3)
      draws <- replicate(40, measured(sample(nrow(data), replace = TRUE)))
      whole <- measured(1:nrow(data)); estimate <- whole[1]; gaps <- whole[-1]; replicates <- draws[1, ]
      noise <- draws[-1, ] - gaps; noise[is.na(noise)] <- 0
      sizes <- function(truth) apply(truth + noise, 2, size)
      room <- function(s) quantile(sizes(s * gaps) + s^power * (replicates - sizes(gaps)), 0.975) - estimate
      share <- if (room(0) >= 0) 0 else uniroot(room, 0:1, tol = 1e-14)$root
      ends <- quantile(replicates, c(0.025, 0.975), names = FALSE)
      change <- function(shift) size(gaps - shift) - size(gaps)
      list(limits = range(ends, share^power * estimate, 2 * estimate - ends[1]), estimate = estimate, noise = noise,
           replicates = replicates, shift = (1 - share) * gaps, change = change, rest = replicates - sizes(gaps),
           errors = function(shift) replicates - estimate + sizes(gaps - shift) - sizes(gaps) - change(shift))
    }
    evenly_ranked <- function(x) order(x)[1 + (0:100 * (length(x) - 1)) %/% 100]
"""
ICI_IN_R = """
    smoothed <- function(p, summary, scale = 1) function(i) {
      fit <- loess(y ~ p, data.frame(y = data$y[i], p = p[i]), statistics = "none")
      at <- p[evenly_ranked(p)]
      unname(c(summary(fitted(fit) - p[i], i), (predict(fit, data.frame(p = at)) - at) / scale))
    }
    ici <- function(p) distance(smoothed(p, function(gaps, i) mean(abs(gaps))), function(gaps) mean(abs(gaps)))
"""


@case(
    requirement=COVERING,
    data=SCORED,
    evidence=Evidence.TRANSCRIPTION,
    variants={"pbc": {}, "tied": {"case": {"data": ROUNDED}}},
    tolerance=ITERATIVE,
    r=in_r(
        DISTANCE_IN_R,
        ICI_IN_R,
        """
        spread <- function(i) mean((mean(data$y[i]) - data$p[i])^2)
        squared <- smoothed(data$p, function(gaps, i) mean(gaps^2) / spread(i), sqrt(spread(TRUE)))
        deciles <- function(p) cut(p, unique(quantile(p, seq(0, 1, 0.1))), include.lowest = TRUE)
        excess <- function(i, group) c(tapply(data$p[i] - data$y[i], group, sum, default = 0)) / nrow(data)
        grouped <- function(i) unname(c(sum(abs(excess(i, deciles(data$p[i])))), excess(i, deciles(data$p)[i])))
        list(ici = ici(data$p)$limits, eci = distance(squared, function(gaps) mean(gaps^2), 2)$limits,
             ece = distance(grouped, function(gaps) sum(abs(gaps)))$limits)
        """,
    ),
)
def calibration_errors(data: pd.DataFrame) -> object:
    """The lower limit is the least error that scaled-down gaps, with the resamples' noise, do not rule out."""
    result = rp.evaluate(data.y, data.p, measures=["ici", "eci", "ece"], n_boot=40, seed=3)
    return {name: [result[name].lower, result[name].upper] for name in result.printed}


@case(
    requirement=COVERING,
    data=SCORED,
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        DISTANCE_IN_R,
        ICI_IN_R,
        """
        a <- ici(data$p); b <- ici(data$old); estimate <- a$estimate - b$estimate
        follows <- function(x, y) rowSums(x$noise * y$noise) / rowSums(x$noise^2) * x$shift
        shifts <- list(list(a$shift, follows(a, b)), list(follows(b, a), b$shift), list(a$shift, b$shift), list(0, 0))
        basic <- sapply(shifts, function(s) estimate - quantile(a$errors(s[[1]]) - b$errors(s[[2]]), c(0.025, 0.975)))
        least <- sapply(shifts[1:2], function(s) estimate + a$change(s[[1]]) - b$change(s[[2]]))
        margin <- quantile(abs(a$rest - b$rest), 0.95)
        list(limits = range(basic, least - margin, least + margin,
                            quantile(a$replicates - b$replicates, c(0.025, 0.975))))
        """,
    ),
)
def difference_of_errors(data: pd.DataFrame) -> object:
    """One model's ICI less another's, wherever each truly lies between its lower limit and its estimate."""
    result = rp.evaluate(data.y, {"old": data.old, "new": data.p}, measures="ici", n_boot=40, seed=3)
    return {"limits": result.difference("new", "old")[LIMITS].to_numpy()[0]}


@case(
    requirement=COVERING,
    data=with_columns(GBSG, risk=lambda data: 0.8 * data.risk),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    r=in_r(
        DISTANCE_IN_R,
        """
        library(survival)
        data <- transform(data, x = log(-log(1 - risk)), status = status * (time <= 3), time = pmin(time, 3))
        curve <- function(i) {
          knots <- Hmisc::rcspline.eval(data$x[i], nk = 3, knots.only = TRUE)
          data$cubic <- Hmisc::rcspline.eval(data$x, knots)[, 1]
          fit <- coxph(Surv(time, status) ~ x + cubic, data[i, ], model = TRUE)
          1 - c(summary(survfit(fit, data, se.fit = FALSE), times = 3)$surv) - data$risk
        }
        # Each summary asks for the same resamples.
        known <- utils::hashtab()
        once <- function(i) { if (is.null(known[[i]])) known[[i]] <<- curve(i); known[[i]] }
        summaries <- list(ici = mean, e50 = median, e90 = function(x) quantile(x, 0.9, names = FALSE), emax = max)
        lapply(summaries, function(summary) {
          size <- function(gaps) summary(abs(gaps))
          distance(function(i) { gaps <- once(i); c(size(gaps[i]), gaps[evenly_ranked(data$risk)]) }, size)$limits
        })
        """,
    ),
)
def survival_calibration_errors(data: pd.DataFrame) -> object:
    """The same limits for the distances from a Cox spline, of risks that are too low."""
    surv = rp.Surv(data.time, data.status)
    result = rp.evaluate(surv, data.risk, horizon=3, measures=["ici", "e50", "e90", "emax"], n_boot=40, seed=3)
    return {name: [result[name].lower, result[name].upper] for name in result.printed}


@case(
    requirement=COVERING,
    data=SCORED,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        MEASURES_IN_R,
        """
        least <- function(i) measures(data$y[i], data$p[i], 0.4)[c("expected_cost", "expected_cost_threshold")]
        set.seed(3)
        draws <- replicate(40, least(sample(nrow(data), replace = TRUE))); whole <- unname(least(TRUE))
        cost <- function(t) with(data, mean(y * (p < t) * 0.6 / 0.4 + (1 - y) * (p >= t)))
        optimism <- sapply(draws[2, ], cost) - draws[1, ]
        ends <- apply(draws, 1, quantile, c(0.025, 0.975))
        list(cost = range(ends[, 1], whole[1] + quantile(optimism, 0.975)),
             threshold = range(ends[, 2], plogis(2 * qlogis(whole[2]) - qlogis(ends[, 2]))))
        """,
    ),
)
def least_cost(data: pd.DataFrame) -> object:
    """The upper limit adds the optimism of choosing a threshold. The threshold's are symmetric in its logit."""
    rows = ["expected_cost", "expected_cost_threshold"]
    result = rp.evaluate(data.y, data.p, threshold=0.4, measures=rows, n_boot=40, seed=3)
    return dict(zip(["cost", "threshold"], result.to_frame()[LIMITS].to_numpy(), strict=True))


@case(
    requirement=COVERING,
    data=with_columns(TWENTY, p=lambda data: (data.y + np.linspace(0.05, 0.95, 20)) / 2),
    evidence=Evidence.TRANSCRIPTION,
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="Every resample of a cohort with no false negative has none, so percentile limits have no width. Nor "
        'do they cover a calibration error or a least cost, which noise biases. like="guidance" gives them.',
        right_source="Jeffreys limits, drawn in R, and the score limits of an area.",
        right=in_r(
            SCORE_LIMITS_IN_R,
            """
            set.seed(3)
            cells <- replicate(200, qgamma(runif(4), t(table(data$y, data$p >= 0.3)) + 0.5))
            list(sensitivity = quantile(cells[4, ] / (cells[3, ] + cells[4, ]), 0.025, names = FALSE),
                 auroc = score_limits(1, 0, sum(data$y), sum(1 - data$y))[1],
                 pauroc = 0.2 * score_limits(1, 0, 0.2 * sum(data$y), sum(1 - data$y))[1])
            """,
        ),
    ),
    r="""
        set.seed(3)
        draws <- replicate(200, with(data[sample(20, replace = TRUE), ], {
          curve <- pROC::roc(y, p, levels = 0:1, direction = "<")
          c(sensitivity = mean(p[y == 1] >= 0.3), auroc = c(curve$auc),
            pauroc = c(pROC::auc(curve, partial.auc = c(1, 0.8), partial.auc.focus = "sensitivity")))
        }))
        lower <- apply(draws, 1, quantile, 0.025, names = FALSE)
        c(as.list(lower), list(like_guidance = unname(lower)))
    """,
)
def no_false_negative(data: pd.DataFrame) -> object:
    """The lower limits of a sensitivity and two areas that are perfect in twenty patients."""
    rows = ["sensitivity", "auroc", "pauroc"]
    default = rp.evaluate(data.y, data.p, threshold=0.3, measures=rows, n_boot=200, seed=3)
    published = rp.evaluate(data.y, data.p, threshold=0.3, measures=rows, n_boot=200, seed=3, like="guidance")
    return default.to_frame().lower.to_dict() | {"like_guidance": published.to_frame().lower.to_numpy()}


@case(
    requirement=COVERING,
    data=with_columns(SCORED, old=lambda data: 0.98 * data.p),
    evidence=Evidence.TRANSCRIPTION,
    r="""
        set.seed(3)
        gain <- with(data, (p >= 0.3) - (old >= 0.3))
        resampled <- replicate(200, { i <- sample(nrow(data), replace = TRUE); mean(gain[i][data$y[i] == 1]) })
        set.seed(3)
        cells <- replicate(200, qgamma(runif(8), with(data, table(old >= 0.3, p >= 0.3, y)) + 0.5))
        drawn <- (cells[7, ] - cells[6, ]) / colSums(cells[5:8, ])
        list(limits = range(sapply(list(resampled, drawn), quantile, c(0.025, 0.975))))
    """,
)
def few_discordant(data: pd.DataFrame) -> object:
    """The difference in sensitivity of two models that classify nearly everyone alike."""
    risks = {"old": data.old, "new": data.p}
    result = rp.evaluate(data.y, risks, threshold=0.3, measures="sensitivity", n_boot=200, seed=3)
    return {"limits": result.difference("new", "old")[LIMITS].to_numpy()[0]}


@case(
    requirement=COVERING,
    data=GBSG,
    evidence=Evidence.TRANSCRIPTION,
    r="""
        library(survival)
        risk_in <- function(d) 1 - summary(survfit(Surv(time, status) ~ 1, d), times = 3)$surv
        benefit <- function(d, treated) mean(treated) * (risk_in(d[treated, ]) - 0.4) / 0.6
        gain <- function(d) benefit(d, d$risk >= 0.4) - benefit(d, 0.999 * d$risk >= 0.4)
        set.seed(3)
        resampled <- replicate(50, gain(data[sample(nrow(data), replace = TRUE), ]))
        y <- data$status == 1 & data$time <= 3
        counts <- c(table(0.999 * data$risk >= 0.4, data$risk >= 0.4, y))
        of_cells <- function(x) (x[7] - x[6] - (x[3] - x[2]) * 0.4 / 0.6) / sum(x)
        set.seed(3)
        spread <- replicate(50, of_cells(qgamma(runif(8), counts + 0.5))) - of_cells(counts)
        drawn <- gain(data) + risk_in(data) / mean(y) * spread
        list(limits = range(sapply(list(resampled, drawn), quantile, c(0.025, 0.975))))
    """,
)
def few_discordant_censored(data: pd.DataFrame) -> object:
    """The difference in net benefit at a horizon, of two models that classify nearly everyone alike."""
    surv, risks = rp.Surv(data.time, data.status), {"old": 0.999 * data.risk, "new": data.risk}
    result = rp.evaluate(surv, risks, horizon=3, threshold=0.4, measures="net_benefit", n_boot=50, seed=3)
    return {"limits": result.difference("new", "old")[LIMITS].to_numpy()[0]}
