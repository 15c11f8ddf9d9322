"""One ROC curve against pROC: its points, areas and coordinates."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, Refusal, case, each
from conformance.cases.datasets import TWENTY, first, shipped, with_columns
from conformance.cases.discrimination.datasets import ASAH, BACKWARDS, GENERATED, TIED, on_each
from conformance.cases.r_code import SCORE_LIMITS_IN_R, in_r
from conformance.data import Data
from conformance.tolerance import EXACT, ITERATIVE

CURVE = "roc gives pROC's curve, thresholds, AUC and DeLong interval"
PARTIAL = "Partial areas equal pROC's, raw and standardised"
COORDINATES = "Coordinates at a threshold, a sensitivity, a specificity and the best point equal pROC's"
HARD = "roc is right, or refuses, on hard input"

COLUMNS = ["threshold", "sensitivity", "specificity", "ppv", "npv", "accuracy", "tp", "fp", "tn", "fn"]


@case(
    requirement=CURVE,
    data=ASAH,
    variants=GENERATED,
    tolerances={"*thresholds": EXACT},
    r="""
        library(pROC)
        curve <- roc(data$y, data$a, direction = "<", quiet = TRUE)
        reversed <- roc(data$y, data$a, direction = ">", quiet = TRUE)
        list(thresholds = curve$thresholds, sensitivity = curve$sensitivities, specificity = curve$specificities,
             auc = as.numeric(ci.auc(curve, conf.level = 0.9)), variance = var(curve),
             reversed_thresholds = reversed$thresholds, reversed_auc = as.numeric(auc(reversed)))
    """,
)
def curve(data: pd.DataFrame) -> object:
    """Every point of the curve, and the area with DeLong's variance and limits."""
    curve = rp.roc(data.y, data.a, level=0.9, like="pROC")
    reversed_curve = rp.roc(data.y, data.a, direction="lower")
    return {
        "thresholds": curve.thresholds,
        "sensitivity": curve.sensitivity,
        "specificity": curve.specificity,
        "auc": [curve.auc.lower, curve.auc.value, curve.auc.upper],
        "variance": curve.variance,
        "reversed_thresholds": reversed_curve.thresholds,
        "reversed_auc": reversed_curve.auc.value,
    }


@case(
    requirement=CURVE,
    data=with_columns(shipped("aSAH"), s100b=lambda data: data.s100b.mask(data.age > 75)),
    r="""
        library(pROC)
        grade <- roc(data$outcome, ordered(data$wfns), levels = c("Good", "Poor"), direction = "<")
        protein <- roc(data$outcome, data$s100b, levels = c("Good", "Poor"), direction = "<")
        list(thresholds = grade$thresholds, auc = c(grade$auc, protein$auc), n = length(protein$response))
    """,
)
def text_grades_and_gaps(data: pd.DataFrame) -> object:
    """An outcome in words, an ordered grade as the marker, and a marker with missing values."""
    grade = rp.roc(data.outcome, data.wfns, positive="Poor")
    protein = rp.roc(data.outcome, data.s100b, positive="Poor", nan_policy="omit")
    return {"thresholds": grade.thresholds, "auc": [grade.auc.value, protein.auc.value], "n": protein.n}


@case(
    requirement=PARTIAL,
    data=ASAH,
    variants=GENERATED,
    r="""
        library(pROC)
        curve <- roc(data$y, data$a, direction = "<", quiet = TRUE)
        ranges <- list(c(0.8, 1), c(0, 0.5), c(0.35, 0.9), c(0.701, 0.702), c(0, 1))
        areas <- function(focus, correct) sapply(ranges, function(range) as.numeric(
            auc(curve, partial.auc = range, partial.auc.focus = focus, partial.auc.correct = correct)))
        list(sensitivity = areas("sensitivity", FALSE), specificity = areas("specificity", FALSE),
             standard_sensitivity = areas("sensitivity", TRUE), standard_specificity = areas("specificity", TRUE))
    """,
)
def partial_area(data: pd.DataFrame) -> object:
    """Ranges at either end, in the middle, and within one step of the curve."""
    curve = rp.roc(data.y, data.a)
    ranges = [(0.8, 1), (0, 0.5), (0.35, 0.9), (0.701, 0.702), (0, 1)]
    return {
        "sensitivity": [curve.partial_auc(sensitivity=ends) for ends in ranges],
        "specificity": [curve.partial_auc(specificity=ends) for ends in ranges],
        "standard_sensitivity": [curve.partial_auc(sensitivity=ends, standardize=True) for ends in ranges],
        "standard_specificity": [curve.partial_auc(specificity=ends, standardize=True) for ends in ranges],
    }


@case(
    requirement=COORDINATES,
    data=ASAH,
    variants={
        **on_each(direction="higher", columns=COLUMNS),
        "lower": {"direction": "lower", "columns": COLUMNS, "case": {"data": TIED}},
    },
    r="""
        library(pROC)
        curve <- roc(data$y, data$a, direction = c(higher = "<", lower = ">")[[direction]], quiet = TRUE)
        at <- function(x, input) as.list(coords(curve, x, input, ret = columns))
        ratios <- coords(curve, 2, ret = c("lr_pos", "lr_neg", "youden"))
        list(threshold = at(c(-1, 0.13, 2, 2.5, 99), "threshold"), sensitivity = at(c(0, 0.5, 0.9, 1), "sensitivity"),
             specificity = at(c(0, 0.75, 0.9, 1), "specificity"),
             ratios = unlist(ratios, use.names = FALSE) - c(0, 0, 1))
    """,
)
def coordinates(data: pd.DataFrame, direction: Any, columns: list[str]) -> object:
    """On points of the curve, between them and beyond them. pROC's "youden" is Youden's index plus 1."""
    curve = rp.roc(data.y, data.a, direction=direction)
    return {
        "threshold": curve.at([-1, 0.13, 2, 2.5, 99])[columns],
        "sensitivity": curve.at(sensitivity=[0, 0.5, 0.9, 1])[columns],
        "specificity": curve.at(specificity=[0, 0.75, 0.9, 1])[columns],
        "ratios": curve.at(2)[["lr_positive", "lr_negative", "youden"]].to_numpy()[0],
    }


@case(
    requirement=COORDINATES,
    data=ASAH,
    variants=on_each(),
    r="""
        library(pROC)
        curve <- roc(data$y, data$a, direction = "<", quiet = TRUE)
        best <- function(...) as.list(coords(curve, "best", ret = c("threshold", "sensitivity", "specificity"), ...))
        list(youden = best(), closest = best(best.method = "closest.topleft"),
             costly_youden = best(best.weights = c(9, 0.2)),
             rare_closest = best(best.method = "closest.topleft", best.weights = c(1, 0.05)))
    """,
)
def best_point(data: pd.DataFrame) -> object:
    """By Youden's index and by distance from the corner, with and without costs."""
    curve = rp.roc(data.y, data.a)
    points = {
        "youden": curve.best(),
        "closest": curve.best("closest"),
        "costly_youden": curve.best(cost=9, prevalence=0.2),
        "rare_closest": curve.best("closest", prevalence=0.05),
    }
    return {name: point[["threshold", "sensitivity", "specificity"]] for name, point in points.items()}


@case(
    requirement=COORDINATES,
    data=Data.of("three grades", y=[0] * 10 + [1] * 10, x=[1] * 5 + [2] + [3] * 4 + [1] * 2 + [2] + [3] * 7),
    deviation=Deviation(
        reason="pROC compares the criterion's floats exactly, so it finds 0.8 + 0.5 above 0.7 + 0.6 and hides a tie.",
        right_source="The same criterion in whole numbers: with equal classes, true positives plus true negatives.",
        right="""
            points <- pROC::coords(pROC::roc(data$y, data$x, direction = "<", quiet = TRUE), "all", ret = "all")
            correct <- round(points$tp + points$tn)
            list(threshold = points$threshold[correct == max(correct)])
        """,
        convention=True,
    ),
    r="""list(threshold = pROC::coords(pROC::roc(data$y, data$x, direction = "<", quiet = TRUE), "best")$threshold)""",
)
def best_points_that_tie(data: pd.DataFrame) -> object:
    """Two thresholds have the same Youden index."""
    return {"threshold": rp.roc(data.y, data.x).best().threshold}


@case(
    requirement=CURVE,
    data=Data.of("seven rows with ties", y=[0, 0, 0, 0, 1, 1, 1], x=[1, 2, 2, 3, 2, 3, 4]),
    evidence=Evidence.CLOSED_FORM,
    r="""
        # The events are above 4/8, 7/8 and 8/8 of the non-events, which are below 6/6, 5/6, 5/6 and 3/6 of the events.
        # From specificity 3/4 to 1, sensitivity falls in a line from 2/3 to 1/3. The diagonal has 1/32 there.
        list(auc = 19 / 24, variance = (13 / 192) / 3 + (19 / 432) / 4, partial = 1 / 8, standard = 5 / 7, upper = 1)
    """,
)
def seven_rows(data: pd.DataFrame) -> object:
    """Solved by hand. The upper limit is cut off at 1."""
    curve = rp.roc(data.y, data.x)
    return {
        "auc": curve.auc.value,
        "variance": curve.variance,
        "partial": curve.partial_auc(specificity=(0.75, 1)),
        "standard": curve.partial_auc(specificity=(0.75, 1), standardize=True),
        "upper": curve.auc.upper,
    }


@case(
    requirement=HARD,
    data=BACKWARDS,
    variants=each("direction", "auto", "higher"),
    r="""
        curve <- pROC::roc(data$y, data$p, direction = c(auto = "auto", higher = "<")[[direction]], quiet = TRUE)
        list(auc = as.numeric(pROC::ci.auc(curve)), flipped = curve$direction == ">")
    """,
)
def reversed_model(data: pd.DataFrame, direction: Any) -> object:
    """A model that ranks patients backwards has an AUC of 0.29. pROC's default direction reports 0.71."""
    curve = rp.roc(data.y, data.p, direction=direction)
    return {"auc": [curve.auc.lower, curve.auc.value, curve.auc.upper], "flipped": curve.direction == "lower"}


@case(
    requirement=HARD,
    data=with_columns(TWENTY, x=lambda data: data.x.replace({-1.8: -np.inf, 2.1: np.inf})),
    refusal=Refusal("marker has 2 infinite values", "pROC warns, and returns a bare NaN in place of a curve."),
    r="""list(curve = pROC::roc(data$y, data$x, direction = "<", quiet = TRUE))""",
)
def infinite_marker(data: pd.DataFrame) -> object:
    """A marker such as log(0)."""
    return rp.roc(data.y, data.x)


@case(
    requirement=HARD,
    data=with_columns(first(TWENTY, 10), y=1),
    refusal=Refusal("one class only", "No AUC exists without both events and non-events."),
    r="list(auc = as.numeric(pROC::roc(data$y, data$x, quiet = TRUE)$auc))",
)
def one_class(data: pd.DataFrame) -> object:
    """Everyone has the event."""
    return rp.roc(data.y, data.x)


@case(
    requirement=HARD,
    data=with_columns(TWENTY, a=lambda data: data.index + 10 * data.y),
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="Where the classes barely overlap, DeLong's limits cover as little as two times in three, and at an AUC "
        'of 1 they have no width. like="pROC" gives them.',
        right_source="The score limit, with Hanley and McNeil's variance at the limit itself.",
        right=in_r(
            SCORE_LIMITS_IN_R,
            """
            area <- c(pROC::auc(data$y, data$a, levels = 0:1, direction = "<"))
            list(default = rep(score_limits(area, 0, sum(data$y), sum(1 - data$y))[1], 2))
            """,
        ),
    ),
    r="""
        lower <- pROC::ci.auc(data$y, data$a, levels = 0:1, direction = "<")[1]
        list(default = rep(lower, 2), like_proc = rep(lower, 2))
    """,
)
def barely_overlapping(data: pd.DataFrame) -> object:
    """The lower limit of an AUC near 1, from twenty patients, alone and beside another marker."""
    y, a, b = data.y, data.a, data.a % 7
    return {
        "default": [rp.roc(y, a).auc.lower, rp.compare_roc(y, a, b)["a"].lower],
        "like_proc": [rp.roc(y, a, like="pROC").auc.lower, rp.compare_roc(y, a, b, like="pROC")["a"].lower],
    }
