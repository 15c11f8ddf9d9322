"""Smoothed curves, coordinates at any input and the multi-class AUC, against pROC."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, Evidence, case, each
from conformance.cases.discrimination.datasets import ASAH, TIED
from conformance.data import Data

SMOOTH = "smooth_roc equals pROC::smooth"
COORDINATES = "ROC.where and ROC.local_maxima equal pROC::coords"
MULTICLASS = "multiclass_auc equals pROC::multiclass.roc"
SHARES = ["sensitivity", "specificity"]
SIX = Data.of("six rows, of which the highest two have no event", y=[0, 1, 0, 1, 0, 0], a=[1, 2, 3, 4, 5, 6])
GRADES = Data(
    "aSAH: the Glasgow outcome score, with s100b and age",
    lambda: rp.load_dataset("aSAH")[["gos6", "s100b", "age"]].astype({"gos6": int}),
)


@case(
    requirement=SMOOTH,
    data=ASAH,
    variants=each("method", "binormal", "density", "normal", "lognormal", "exponential"),
    r="""
        curve <- pROC::roc(data$y, data$a, levels = 0:1, direction = "<")
        options <- if (method %in% c("binormal", "density")) list(method = method) else
            list(method = "fitdistr", density = method)
        smooth <- do.call(pROC::smooth, c(list(curve), options))
        shares <- c("sensitivity", "specificity")
        set.seed(1)
        list(auc = c(smooth$auc), partial = c(pROC::auc(smooth, partial.auc = c(1, 0.8))),
             at = unname(as.matrix(pROC::coords(smooth, c(0.03, 0.5, 0.9), "specificity", ret = shares))),
             best = unname(as.matrix(pROC::coords(smooth, "best", ret = shares))),
             limits = c(pROC::ci.auc(smooth, boot.n = 10))[-2])
    """,
)
def smoothed(data: pd.DataFrame, method: Any) -> object:
    """The areas and points of a smoothed curve, and limits from smoothing each resample."""
    smooth = rp.smooth_roc(rp.roc(data.y, data.a), method)
    area = smooth.bootstrap_auc(n_boot=10, seed=1)
    return {
        "auc": smooth.auc,
        "partial": smooth.partial_auc(specificity=(0.8, 1)),
        "at": smooth.at(specificity=[0.03, 0.5, 0.9])[SHARES].to_numpy(),
        "best": smooth.best()[SHARES].to_numpy(),
        "limits": [area.lower, area.upper],
    }


@case(
    requirement=SMOOTH,
    data=TIED,
    r="""
        curve <- pROC::roc(data$y, 30 - data$a, levels = 0:1, direction = ">")
        density <- pROC::smooth(curve, method = "density", bw = 0.8, n = 600)
        binormal <- pROC::smooth(curve, n = 33)
        list(density = c(density$auc), sensitivity = binormal$sensitivities[2:34],
             specificity = binormal$specificities[2:34],
             lognormal = c(pROC::smooth(curve, method = "fitdistr", density = "lognormal")$auc))
    """,
)
def grid_and_direction(data: pd.DataFrame) -> object:
    """A tied marker that falls with the risk. pROC lists each end of the curve twice."""
    curve = rp.roc(data.y, 30 - data.a, direction="lower")
    binormal = rp.smooth_roc(curve, n_points=33)
    return {
        "density": rp.smooth_roc(curve, "density", bandwidth=0.8, n_points=600).auc,
        "sensitivity": binormal.sensitivity,
        "specificity": binormal.specificity,
        "lognormal": rp.smooth_roc(curve, "lognormal").auc,
    }


@case(
    requirement=SMOOTH,
    data=ASAH,
    variants=each("stratified", True, False),
    r="""
        smooth <- pROC::smooth(pROC::roc(data$y, data$a, levels = 0:1, direction = "<"), n = 40)
        limits <- function(ci, ...) {
            set.seed(1)
            matrix(as.numeric(unclass(ci(smooth, ..., boot.n = 10, boot.stratified = stratified))), ncol = 3)
        }
        part <- function(...) c(limits(pROC::ci.auc, reuse.auc = FALSE, partial.auc = c(1, 0.8), ...))
        list(se = limits(pROC::ci.se, c(0.5, 0.9)), sp = limits(pROC::ci.sp, c(0.5, 0.9)), partial = part(),
             standardised = part(partial.auc.focus = "se", partial.auc.correct = TRUE))
    """,
)
def smoothed_limits(data: pd.DataFrame, stratified: bool) -> object:
    """The limits of points and of partial areas, from smoothing each resample."""
    smooth, limits = rp.smooth_roc(rp.roc(data.y, data.a), n_points=40), ["lower", "median", "upper"]
    draws: dict[str, Any] = {"n_boot": 10, "seed": 1, "stratified": stratified}
    areas = {
        "partial": smooth.bootstrap_auc(specificity=(0.8, 1), **draws),
        "standardised": smooth.bootstrap_auc(sensitivity=(0.8, 1), standardize=True, **draws),
    }
    return {
        "se": smooth.bootstrap_at(specificity=[0.5, 0.9], **draws)["sensitivity"][limits].to_numpy(),
        "sp": smooth.bootstrap_at(sensitivity=[0.5, 0.9], **draws)["specificity"][limits].to_numpy(),
    } | {name: [area.lower, area.median, area.upper] for name, area in areas.items()}


@case(
    requirement="compare_smooth_roc equals pROC::roc.test of smoothed curves",
    data=ASAH,
    variants=each("stratified", True, False),
    r="""
        curve <- function(marker, rows = 1:113, ...) pROC::roc(data$y[rows], marker[rows], direction = "<", ...)
        test <- function(...) {
            set.seed(1)
            found <- pROC::roc.test(..., boot.n = 10, boot.stratified = stratified)
            unname(c(found$statistic, found$p.value))
        }
        a <- pROC::smooth(curve(data$a), n = 40)
        b <- pROC::smooth(curve(data$b), "density", n = 40)
        list(paired = test(a, b), unpaired = test(a, curve(data$b, 1:60), alternative = "less"),
             point = test(a, b, method = "specificity", specificity = 0.8),
             partial = test(a, b, reuse.auc = FALSE, partial.auc = c(0.5, 1), partial.auc.focus = "se",
                            partial.auc.correct = TRUE))
    """,
)
def two_smoothed(data: pd.DataFrame, stratified: bool) -> object:
    """Whole areas, a point and partial areas of the same patients, and an empirical curve of others."""
    a = rp.smooth_roc(rp.roc(data.y, data.a), n_points=40)
    b = rp.smooth_roc(rp.roc(data.y, data.b), "density", n_points=40)
    draws: dict[str, Any] = {"n_boot": 10, "seed": 1, "stratified": stratified}
    others = rp.roc(data.y[:60], data.b[:60])
    tests = {
        "paired": rp.compare_smooth_roc(a, b, paired=True, n_boot=10, seed=1, stratified=stratified),
        "unpaired": rp.compare_smooth_roc(a, others, paired=False, alternative="less", **draws),
        "point": rp.compare_smooth_roc(a, b, paired=True, specificity=0.8, **draws),
        "partial": rp.compare_smooth_roc(a, b, paired=True, sensitivity=(0.5, 1), standardize=True, **draws),
    }
    return {name: [test.statistic, test.p_value] for name, test in tests.items()}


@case(
    requirement=COORDINATES,
    data=ASAH,
    r="""
        points <- function(focus) {
            curve <- pROC::roc(data$y, data$a, direction = "<", partial.auc = c(0.85, 1), partial.auc.focus = focus)
            smooth <- pROC::smooth(pROC::roc(data$y, data$a, direction = "<", partial.auc = c(0.85, 0.99),
                                             partial.auc.focus = focus), n = 40)
            at <- function(...) unname(as.matrix(pROC::coords(..., ret = c("se", "sp"))))
            rbind(at(curve), at(curve, "best"), at(curve, "local maximas"), at(smooth), at(smooth, "best"))
        }
        list(sensitivity = points("sensitivity"), specificity = points("specificity"))
    """,
)
def within_a_range(data: pd.DataFrame) -> object:
    """All points, the best one and the corners, where sensitivity or specificity must be high."""
    curve, high, inner = rp.roc(data.y, data.a), (0.85, 1), (0.85, 0.99)
    smooth = rp.smooth_roc(curve, n_points=40)
    found = {
        "sensitivity": [
            *(curve.within(sensitivity=high), curve.best(sensitivity=high), curve.local_maxima(sensitivity=high)),
            *(smooth.within(sensitivity=inner), smooth.best(sensitivity=inner)),
        ],
        "specificity": [
            *(curve.within(specificity=high), curve.best(specificity=high), curve.local_maxima(specificity=high)),
            *(smooth.within(specificity=inner), smooth.best(specificity=inner)),
        ],
    }
    return {focus: pd.concat(tables)[SHARES].to_numpy() for focus, tables in found.items()}


@case(
    requirement=COORDINATES,
    data=ASAH,
    r="""
        curve <- pROC::roc(data$y, data$a, levels = 0:1, direction = "<")
        at <- function(x, input, ret) unname(as.matrix(pROC::coords(curve, x, input, ret = ret)))
        shares <- c("se", "sp", "accuracy")
        list(tp = at(c(0, 7.5, 12, 26, 41), "tp", shares), tn = at(c(0, 7.5, 12, 26, 72), "tn", shares),
             fp = at(c(0.5, 7.5, 71.5), "fp", shares), fn = at(c(0.5, 7.5, 30.2), "fn", shares),
             maxima = at("local maximas", "threshold", c("threshold", "se", "sp")))
    """,
)
def counts_and_corners(data: pd.DataFrame) -> object:
    """The points with a given number in one of the four cells, and the upper corners of the curve."""
    curve = rp.roc(data.y, data.a)
    cells = {"tp": [0, 7.5, 12, 26, 41], "tn": [0, 7.5, 12, 26, 72], "fp": [0.5, 7.5, 71.5], "fn": [0.5, 7.5, 30.2]}
    found = {name: curve.where(name, counts)[[*SHARES, "accuracy"]].to_numpy() for name, counts in cells.items()}
    return found | {"maxima": curve.local_maxima()[["threshold", *SHARES]].to_numpy()}


@case(
    requirement=COORDINATES,
    data=ASAH,
    r='list(tp = pROC::coords(pROC::roc(data$y, data$a, levels = 0:1, direction = "<"), 0, "fp", ret = "tp")$tp)',
    deviation=Deviation(
        "Of several points with the same number of errors of one kind, pROC takes the worst. Given the same points as "
        "a sensitivity or specificity, it takes the best, as we do in both cases.",
        "pROC at a specificity of 1",
        'list(tp = pROC::coords(pROC::roc(data$y, data$a, levels = 0:1, direction = "<"), 1, "sp", ret = "tp")$tp)',
        convention=True,
    ),
)
def no_false_positives(data: pd.DataFrame) -> object:
    """Many thresholds have no false positive."""
    return {"tp": rp.roc(data.y, data.a).where("fp", 0).tp.item()}


@case(
    requirement=COORDINATES,
    data=SIX,
    r="""
        found <- pROC::coords(pROC::roc(data$y, data$a, levels = 0:1, direction = "<"), "local maximas")$specificity
        list(specificity = max(found[found < 1]), like = found)
    """,
    deviation=Deviation(
        "pROC counts every point with a sensitivity of 0 as a local maximum, although the next one is more specific.",
        "the last corner that finds an event",
        "list(specificity = 2 / 4)",
    ),
)
def corners_without_events(data: pd.DataFrame) -> object:
    """The highest markers are those of non-events."""
    found = rp.roc(data.y, data.a).local_maxima().specificity
    like = rp.roc(data.y, data.a, like="pROC").local_maxima().specificity
    return {"specificity": found[found < 1].max(), "like": like.to_numpy()}


@case(
    requirement="ROC.where finds every place with a predictive value",
    data=SIX,
    evidence=Evidence.CLOSED_FORM,
    r="list(tp = c(9 / 7, 1, 6 / 7), fp = c(3, 7 / 3, 2))",
)
def predictive_value(data: pd.DataFrame) -> object:
    """The PPV is 0.3 wherever there are 3 true positives for 7 false ones, which is at three places."""
    found = rp.roc(data.y, data.a).where("ppv", 0.3)
    return {"tp": found.tp.to_numpy(), "fp": found.fp.to_numpy()}


@case(
    requirement=MULTICLASS,
    data=GRADES,
    r="""
        data$age[3] <- NA
        centres <- c("1" = 0.5, "3" = 0.3, "4" = 0.2, "5" = 0.1)
        chances <- prop.table(exp(-abs(outer(data$s100b, centres, "-"))), 1)
        lower <- pROC::multiclass.roc(data$gos6, data$s100b, direction = ">")
        part <- function(...) c(pROC::auc(lower, partial.auc = c(1, 0.2), ...))
        list(partial = c(part(), part(partial.auc.focus = "se", partial.auc.correct = TRUE)),
             lower = c(lower$auc), pairs = sapply(lower$rocs, pROC::auc),
             auto = c(pROC::multiclass.roc(data$gos6, data$age, quiet = TRUE)$auc),
             chances = c(pROC::multiclass.roc(data$gos6, round(chances, 6))$auc))
    """,
)
def several_classes(data: pd.DataFrame) -> object:
    """Four classes, by one marker and by a chance for each class."""
    nearness = np.exp(-np.abs(np.subtract.outer(data.s100b.to_numpy(), [0.5, 0.3, 0.2, 0.1])))
    chances = pd.DataFrame(nearness / nearness.sum(axis=1, keepdims=True), data.index, [1, 3, 4, 5]).round(6)
    lower, age = rp.multiclass_auc(data.gos6, data.s100b, direction="lower"), data.age.mask(np.arange(len(data)) == 2)
    return {
        "partial": [
            rp.multiclass_auc(data.gos6, data.s100b, direction="lower", specificity=(0.2, 1)).auc,
            rp.multiclass_auc(data.gos6, data.s100b, direction="lower", sensitivity=(0.2, 1), standardize=True).auc,
        ],
        "lower": lower.auc,
        "pairs": lower.table["auc"].to_numpy(),
        "auto": rp.multiclass_auc(data.gos6, age, direction="auto", nan_policy="omit").auc,
        "chances": rp.multiclass_auc(data.gos6, chances).auc,
    }
