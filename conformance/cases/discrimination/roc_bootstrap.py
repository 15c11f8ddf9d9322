"""Bootstrap intervals of a ROC curve against pROC's, from the same seed."""

from typing import Any

import pandas as pd

import pyimpl as rp
from conformance.case import Deviation, case
from conformance.cases.datasets import TWENTY, with_columns
from conformance.cases.discrimination.datasets import ASAH, PBC_MARKERS, TIED, markers, on_each

SAME_SEED = "Bootstrap intervals are identical to pROC's for the same seed"

DRAWS = {**on_each(stratified=True), "unstratified": {"stratified": False, "case": {"data": TIED}}}


@case(
    requirement=SAME_SEED,
    data=PBC_MARKERS,
    r="""
        library(pROC)
        set.seed(1)
        list(auc = as.numeric(ci.auc(roc(data$y, data$a, direction = "<", quiet = TRUE), method = "bootstrap")))
    """,
)
def defaults(data: pd.DataFrame) -> object:
    """2,000 stratified resamples. The middle one of pROC's three numbers is their median."""
    area = rp.roc(data.y, data.a).bootstrap_auc(seed=1)
    return {"auc": [area.lower, area.median, area.upper]}


@case(
    requirement=SAME_SEED,
    data=ASAH,
    variants={**DRAWS, "asah": {"stratified": True, "case": {"strategy": markers}}},
    r="""
        library(pROC)
        limits <- function(...) {
            set.seed(2)
            curve <- roc(data$y, data$a, direction = "<", quiet = TRUE, ...)
            as.numeric(ci.auc(curve, 0.9, method = "bootstrap", boot.n = 200, boot.stratified = stratified))
        }
        list(whole = limits(), raw = limits(partial.auc = c(0.8, 1), partial.auc.focus = "sensitivity"),
             standard = limits(partial.auc = c(0.1, 0.4), partial.auc.correct = TRUE))
    """,
)
def areas(data: pd.DataFrame, stratified: bool) -> object:
    """The whole area, a partial one and a standardised one."""
    curve = rp.roc(data.y, data.a, level=0.9, like="pROC")
    draws: dict[str, Any] = {"n_boot": 200, "seed": 2, "stratified": stratified}
    areas = {
        "whole": curve.bootstrap_auc(**draws),
        "raw": curve.bootstrap_auc(sensitivity=(0.8, 1), **draws),
        "standard": curve.bootstrap_auc(specificity=(0.1, 0.4), standardize=True, **draws),
    }
    return {name: [area.lower, area.median, area.upper] for name, area in areas.items()}


@case(
    requirement=SAME_SEED,
    data=ASAH,
    variants=DRAWS,
    r="""
        library(pROC)
        curve <- roc(data$y, data$a, direction = "<", quiet = TRUE)
        draw <- function(f, ...) { set.seed(3); f(curve, ..., boot.n = 150, boot.stratified = stratified) }
        plain <- function(limits) matrix(limits, ncol = 3)
        cuts <- draw(ci.thresholds, thresholds = c(0.13, 2, 3.5))
        values <- draw(ci.coords, x = c(0.13, 2), ret = c("ppv", "accuracy"))
        lapply(list(sensitivity = draw(ci.se, c(0, 0.5, 0.9, 1)), specificity = draw(ci.sp, c(0, 0.5, 0.9, 1)),
                    cut_sensitivity = cuts$sensitivity, cut_specificity = cuts$specificity,
                    ppv = values$ppv, accuracy = values$accuracy), plain)
    """,
)
def points(data: pd.DataFrame, stratified: bool) -> object:
    """Sensitivity at given specificities, the reverse, and several measures at given thresholds."""
    curve = rp.roc(data.y, data.a, like="pROC")
    draws: dict[str, Any] = {"n_boot": 150, "seed": 3, "stratified": stratified}
    cuts, values = curve.bootstrap_at([0.13, 2, 3.5], **draws), curve.bootstrap_at([0.13, 2], **draws)
    tables = {
        "sensitivity": curve.bootstrap_at(specificity=[0, 0.5, 0.9, 1], **draws)["sensitivity"],
        "specificity": curve.bootstrap_at(sensitivity=[0, 0.5, 0.9, 1], **draws)["specificity"],
        "cut_sensitivity": cuts["sensitivity"],
        "cut_specificity": cuts["specificity"],
        "ppv": values["ppv"],
        "accuracy": values["accuracy"],
    }
    return {name: table[["lower", "median", "upper"]].to_numpy() for name, table in tables.items()}


@case(
    requirement=SAME_SEED,
    data=ASAH,
    variants={**DRAWS, "many-ties": {"stratified": True, "case": {"data": with_columns(TWENTY, a=lambda d: d.x)}}},
    r="""
        library(pROC)
        curve <- roc(data$y, data$a, direction = "<", quiet = TRUE)
        best <- function(...) {
            set.seed(4)
            lapply(ci.coords(curve, "best", best.policy = "random", boot.n = 150, boot.stratified = stratified, ...),
                   as.numeric)
        }
        list(youden = best(), closest = best(best.method = "closest.topleft", best.weights = c(3, 0.3)))
    """,
)
def best_threshold(data: pd.DataFrame, stratified: bool) -> object:
    """The best point is chosen anew in each resample, and at random among those that tie."""
    curve = rp.roc(data.y, data.a)
    draws: dict[str, Any] = {"n_boot": 150, "seed": 4, "stratified": stratified}
    best = {
        "youden": curve.bootstrap_best(**draws),
        "closest": curve.bootstrap_best("closest", cost=3, prevalence=0.3, **draws),
    }
    measures, limits = ["threshold", "specificity", "sensitivity"], ["lower", "median", "upper"]
    return {method: {name: found[name][limits].to_numpy()[0] for name in measures} for method, found in best.items()}


@case(
    requirement=SAME_SEED,
    data=with_columns(TWENTY, x=lambda data: -data.x),
    deviation=Deviation(
        reason='With best.policy = "omit", pROC drops only the first of a resample\'s tied points. It counts the '
        "others as resamples of their own, and drops as many real ones from the end.",
        right_source="pROC's own best points in the same resamples, leaving out those that have more than one.",
        right="""
            library(pROC)
            set.seed(5)
            found <- replicate(150, {
                controls <- sample(data$x[data$y == 0], replace = TRUE)
                cases <- sample(data$x[data$y == 1], replace = TRUE)
                best <- coords(roc(controls = controls, cases = cases, direction = ">"), "best")$threshold
                if (length(best) == 1) best else NA
            })
            list(omit = unname(quantile(found, c(0.025, 0.5, 0.975), na.rm = TRUE)))
        """,
    ),
    r="""
        library(pROC)
        curve <- roc(data$y, data$x, direction = ">", quiet = TRUE)
        lapply(c(random = "random", omit = "omit"), function(policy) {
            set.seed(5)
            as.numeric(ci.coords(curve, "best", ret = "threshold", best.policy = policy, boot.n = 150)$threshold)
        })
    """,
)
def tied_best_points(data: pd.DataFrame) -> object:
    """Either way of treating ties, for a marker whose low values mean high risk."""
    curve = rp.roc(data.y, data.x, direction="lower")
    found = {
        "random": curve.bootstrap_best(n_boot=150, seed=5),
        "omit": curve.bootstrap_best(ties="omit", n_boot=150, seed=5),
    }
    return {ties: best["threshold"][["lower", "median", "upper"]].to_numpy()[0] for ties, best in found.items()}


@case(
    requirement=SAME_SEED,
    data=with_columns(TWENTY, y=[0] * 9 + [1] + [0] * 8 + [1, 0]),
    r="""
        library(pROC)
        set.seed(6)
        curve <- roc(data$y, data$x, direction = "<", quiet = TRUE)
        list(auc = as.numeric(ci.auc(curve, method = "bootstrap", boot.n = 200, boot.stratified = FALSE)))
    """,
)
def resamples_without_events(data: pd.DataFrame) -> object:
    """With two events, one unstratified resample in eight has none, and is left out."""
    area = rp.roc(data.y, data.x).bootstrap_auc(n_boot=200, seed=6, stratified=False)
    return {"auc": [area.lower, area.median, area.upper]}


@case(
    requirement=SAME_SEED,
    data=ASAH,
    deviation=Deviation(
        reason="Resamples cannot fill an empty cell, so one true positive gives a predictive value of 1 with no width. "
        "The best point's Youden index is optimistic, and its percentiles cover three times in four. "
        'like="pROC" gives both.',
        right_source="Jeffreys limits drawn in R, and the optimism of pROC's best points in the same resamples.",
        right="""
            library(pROC)
            set.seed(6)
            cells <- replicate(100, qgamma(runif(4), c(sum(data$y) - 1, 1, sum(1 - data$y), 0) + 0.5))
            curve <- roc(data$y, data$a, direction = "<"); merit <- function(at) at$sensitivity + at$specificity - 1
            set.seed(6)
            optimism <- replicate(100, {
                controls <- sample(curve$controls, replace = TRUE); cases <- sample(curve$cases, replace = TRUE)
                best <- coords(roc(controls = controls, cases = cases, direction = "<"), "best")
                if (nrow(best) == 1) merit(best) - merit(coords(curve, best$threshold)) else NA
            })
            list(ppv = quantile(cells[2, ] / (cells[2, ] + cells[4, ]), 0.025, names = FALSE),
                 youden = merit(coords(curve, "best")) - quantile(optimism, 0.975, names = FALSE, na.rm = TRUE))
        """,
    ),
    r="""
        library(pROC)
        curve <- roc(data$y, data$a, direction = "<")
        set.seed(6)
        ppv <- ci.coords(curve, 2, ret = "ppv", boot.n = 100)$ppv[1]
        youden <- ci.coords(curve, "best", ret = "youden", best.policy = "random", boot.n = 100)$youden[1] - 1
        list(ppv = ppv, youden = youden)
    """,
)
def beyond_percentiles(data: pd.DataFrame) -> object:
    """The lower limits of a predictive value from one patient, and of Youden's index at its best."""
    curve = rp.roc(data.y, data.a)
    return {
        "ppv": curve.bootstrap_at(2, n_boot=100, seed=6)["ppv"].lower.item(),
        "youden": curve.bootstrap_best(ties="omit", n_boot=100, seed=6)["youden"].lower.item(),
    }


@case(
    requirement=SAME_SEED,
    data=ASAH,
    deviation=Deviation(
        reason="A resample has no marker beyond those seen, so the percentiles of a partial area, or of a point, that "
        'few rows decide fall short. like="pROC" gives them.',
        right_source="pROC's resamples, each with a case and a control of Jeffreys's weights added at the worst ends.",
        right="""
            set.seed(7); unseen <- replicate(100, qgamma(runif(2), 0.5))
            set.seed(7)
            found <- apply(unseen, 2, function(w) {
                controls <- sample(data$a[data$y == 0], replace = TRUE)
                cases <- sample(data$a[data$y == 1], replace = TRUE)
                cuts <- c(sort(unique(data$a)), Inf)
                se <- c(1, sapply(cuts, function(x) sum(cases >= x)) / (length(cases) + w[1]), 0)
                sp <- c(0, sapply(cuts, function(x) sum(controls < x)) / (length(controls) + w[2]), 1)
                k <- which(diff(sp) > 0); from <- pmax(sp[k], 0.9); to <- pmax(sp[k + 1], 0.9)
                height <- function(x) se[k] + (x - sp[k]) * diff(se)[k] / diff(sp)[k]
                c(sum((to - from) * height((from + to) / 2)), height(0.9)[sp[k] < 0.9 & sp[k + 1] > 0.9])
            })
            list(lower = apply(found, 1, quantile, 0.025, names = FALSE))
        """,
    ),
    r="""
        library(pROC)
        curve <- roc(data$y, data$a, direction = "<", partial.auc = c(0.9, 1))
        set.seed(7); area <- ci.auc(curve, boot.n = 100)[1]
        set.seed(7); list(lower = c(area, ci.se(curve, 0.9, boot.n = 100)[1]))
    """,
)
def beyond_the_markers_seen(data: pd.DataFrame) -> object:
    """The lower limits of a partial area, and of a sensitivity, that seven controls decide."""
    curve = rp.roc(data.y, data.a)
    area = curve.bootstrap_auc(specificity=(0.9, 1), n_boot=100, seed=7)
    return {"lower": [area.lower, curve.bootstrap_at(specificity=0.9, n_boot=100, seed=7)["sensitivity"].lower.item()]}
