"""The measures of a binary outcome, as further packages give them."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import case
from conformance.cases.datasets import PBC_BINARY, first, with_columns
from conformance.tolerance import ITERATIVE

SAME = "The measures equal those of the other packages that have them"
RISKS = with_columns(
    PBC_BINARY,
    old=lambda data: data.bili / (data.bili + 2.71),
    new=lambda data: data.bili / (data.bili + data.albumin + 0.003),
)


@case(
    requirement=SAME,
    data=RISKS,
    variants={"cohort": {"prevalence": None}, "case-control": {"prevalence": 0.1}},
    r="""
        design <- if (length(prevalence)) list(study.design = "case-control", population.prevalence = prevalence)
        found <- suppressMessages(do.call(rmda::decision_curve, c(design, list(
          y ~ new, data, fitted.risk = TRUE, thresholds = 1:7 / 10, confidence.intervals = "none"))))$derived.data
        own <- found[found$model == "y ~ new", ]
        list(net_benefit = own$NB, standardized = own$sNB, treat_all = found$NB[found$model == "All"])
    """,
)
def rmda(data: pd.DataFrame, prevalence: float | None) -> object:
    """rmda treats those above a threshold, and we those at it too. No risk here is on one."""
    curve = rp.decision_curve(data.y, data.new, np.arange(1, 8) / 10, prevalence=prevalence).to_frame()
    return {
        "net_benefit": curve.net_benefit.to_numpy(),
        "standardized": curve.standardized_net_benefit.to_numpy(),
        "treat_all": curve.treat_all.to_numpy(),
    }


@case(
    requirement=SAME,
    data=first(PBC_BINARY, 60),
    tolerance=ITERATIVE,
    r="""
        library(rms)
        found <- ggDCA::dca(lrm(y ~ age + log(bili), data), model.names = "fit")
        own <- as.data.frame(unclass(found))[found$model == "fit", ]
        list(thresholds = own$thresholds, net_benefit = own$NB)
    """,
)
def ggdca(data: pd.DataFrame) -> object:
    """ggDCA takes a fit, and has a threshold at each of its risks."""
    risk = rp.logistic("y ~ age + log(bili)", data, like="lrm").predict()
    curve = rp.decision_curve(data.y, risk, np.unique(risk)).to_frame()
    return {"thresholds": np.unique(risk), "net_benefit": curve.net_benefit.to_numpy()}


@case(
    requirement=SAME,
    data=RISKS,
    r="""
        found <- caret::confusionMatrix(factor(1 * (data$new >= 0.3)), factor(data$y), positive = "1")
        list(measures = unname(c(found$overall[c("Accuracy", "Kappa")], found$byClass[c(
          "Sensitivity", "Specificity", "Pos Pred Value", "Neg Pred Value", "F1", "Balanced Accuracy")])),
          counts = c(found$table))
    """,
)
def confusion_matrix(data: pd.DataFrame) -> object:
    """caret takes the first level for the event unless it is told otherwise."""
    measures = ["accuracy", "kappa", "sensitivity", "specificity", "ppv", "npv", "f1", "balanced_accuracy"]
    found = rp.evaluate(data.y, data.new, threshold=0.3, measures=measures, n_boot=0)
    counts = rp.classification_curve(data.y, data.new, thresholds=[0.3]).to_frame()
    return {
        "measures": [found[name].value for name in measures],
        "counts": counts[["tn", "fp", "fn", "tp"]].iloc[0].tolist(),
    }


@case(
    requirement=SAME,
    data=RISKS,
    r="""
        library(ROCR)
        scores <- prediction(data$old, data$y)
        curve <- performance(scores, "tpr", "fpr")
        list(auc = performance(scores, "auc")@y.values[[1]], sensitivity = rev(curve@y.values[[1]]),
             specificity = 1 - rev(curve@x.values[[1]]), ppv = rev(performance(scores, "ppv")@y.values[[1]][-1]))
    """,
)
def rocr(data: pd.DataFrame) -> object:
    """The same points, which ROCR lists from the highest cutoff down."""
    curve = rp.roc(data.y, data.old)
    ppv = curve.to_frame().ppv.to_numpy()[:-1]
    return {"auc": curve.auc.value, "sensitivity": curve.sensitivity, "specificity": curve.specificity, "ppv": ppv}


@case(
    requirement=SAME,
    data=RISKS,
    r="""
        printed <- capture.output(PredictABEL::reclassification(data["y"], 1, data$old, data$new, c(0, 0.2, 0.5, 1)))
        lines <- grep("95% CI", printed, value = TRUE)
        list(estimates = as.numeric(sub(".*CI\\\\]: (\\\\S+).*", "\\\\1", lines)),
             p = as.numeric(sub(".*: ", "", lines)))
    """,
)
def reclassification(data: pd.DataFrame) -> object:
    """Both NRIs, the IDI and their z tests, to the 4 and 5 decimals that PredictABEL prints. It returns no numbers."""
    categorical = rp.nri(data.y, data.old, data.new, cuts=[0.2, 0.5], n_boot=0)
    continuous = rp.nri(data.y, data.old, data.new, min_change=0, n_boot=0)
    integrated = rp.idi(data.y, data.old, data.new, n_boot=0)
    tests = categorical.z_test(variance="estimated"), continuous.z_test(variance="estimated"), integrated.z_test()
    return {
        "estimates": np.round([categorical["nri"].value, continuous["nri"].value, integrated["idi"].value], 4),
        "p": np.round([test.p_value for test in tests], 5),
    }


@case(
    requirement=SAME,
    data=RISKS,
    tolerance=ITERATIVE,
    r="""
        pdf(NULL)
        found <- suppressMessages(CalibrationCurves::val.prob.ci.2(data$new, data$y))
        dev.off()
        list(measures = unname(found$stats[c("C (ROC)", "Brier", "Brier scaled", "Intercept", "Slope", "Eavg")]))
    """,
)
def val_prob_ci(data: pd.DataFrame) -> object:
    """Its intercept is with the slope held at 1, unlike val.prob's, and its Eavg is the ICI of the loess curve."""
    measures = ["auroc", "brier", "scaled_brier", "calibration_intercept", "calibration_slope", "ici"]
    found = rp.evaluate(data.y, data.new, measures=measures, n_boot=0)
    return {"measures": [found[name].value for name in measures]}
