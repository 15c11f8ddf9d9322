"""The limits of the NRI and the IDI with five events, where percentiles fall short."""

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.datasets import PBC
from conformance.cases.r_code import in_r

FEW = "The limits of nri and idi cover with few events"

SAMPLES_IN_R = """
    data <- transform(data, y = time <= 120, change = bili / (bili + 5) - age / 90)
    set.seed(1)
    samples <- replicate(40, data[floor(runif(312, 0, 312)) + 1, ], simplify = FALSE)
"""


@case(
    requirement=FEW,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        SAMPLES_IN_R,
        """
        # Everyone moves, so the net share is twice the share that moves the right way, less 1.
        right <- function(rows, events) with(subset(rows, y == events), (change > 0) == events)
        draws <- function(events) sapply(samples, function(rows) mean(right(rows, events)))
        up <- mean(right(data, TRUE)); size <- 5 / max(1, var(draws(TRUE), na.rm = TRUE) * 5 / 4 / (up * (1 - up) / 5))
        wilson <- as.numeric(suppressWarnings(prop.test(up * size, size, correct = FALSE))$conf.int)
        down <- mean(right(data, FALSE))
        percentiles <- quantile(draws(FALSE), c(0.025, 0.975), type = 2, names = FALSE)
        list(up_events = wilson, nri_events = 2 * wilson - 1,
             nri = 2 * (up + down - 1 + c(-1, 1) * sqrt((wilson - up)^2 + (percentiles - down)^2)))
        """,
    ),
)
def net(data: pd.DataFrame) -> object:
    """Wilson's limits for the events, and percentiles for the many non-events, make those of the sum."""
    result = rp.nri(data.time <= 120, data.age / 90, data.bili / (data.bili + 5), min_change=0, n_boot=40, seed=1)
    return {row: [result[row].lower, result[row].upper] for row in ("up_events", "nri_events", "nri")}


@case(
    requirement=FEW,
    data=PBC,
    evidence=Evidence.TRANSCRIPTION,
    r=in_r(
        SAMPLES_IN_R,
        """
        idi <- function(rows) with(rows, mean(change[y]) - mean(change[!y]))
        slope <- function(rows) with(rows, mean((bili / (bili + 5))[y]) - mean((bili / (bili + 5))[!y]))
        new <- data$bili / (data$bili + 5); spread <- function(w) cov.wt(cbind(data$change), w, method = "ML")$cov[1]
        student <- qt(0.975, 4) * sqrt(5 / 4) * sd(sapply(samples, slope), na.rm = TRUE)
        list(slope_new = slope(data) + c(-1, 1) * student,
             idi = idi(data) + c(-1, 1) * qnorm(0.975) * sqrt(spread(new) / 5 + spread(1 - new) / 307))
        """,
    ),
)
def integrated(data: pd.DataFrame) -> object:
    """Student's limits for the slope. The five events' changes are so alike that the IDI gets the risks' spread."""
    result = rp.idi(data.time <= 120, data.age / 90, data.bili / (data.bili + 5), n_boot=40, seed=1)
    return {row: [result[row].lower, result[row].upper] for row in ("slope_new", "idi")}
