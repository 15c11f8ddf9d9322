"""The validation under competing risks of van Geloven et al. Its data are the authors', and are not shipped."""

from typing import Any

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, Published, case
from conformance.cases.datasets import VAN_GELOVEN
from conformance.cases.survival.r_code import GEESE_IN_R, PSEUDO_IN_R
from conformance.cases.survival.van_geloven_figures import figures
from conformance.cases.tolerances import JACKKNIFE

SHARED: dict[str, Any] = {
    "requirement": "Every figure of the analysis of van Geloven et al. (BMJ 2022) is reproduced",
    "data": VAN_GELOVEN,
    "evidence": Evidence.PUBLISHED,
}

_TERMS = "age + size + ncat + hr_status"
_FORMULA = f"Surv(time, status_num, cause=1) ~ {_TERMS}"
_DATA = """
        library(survival); library(prodlim); library(riskRegression)
        data$status <- data$status_num
        old <- data[data$development, ]
        new <- data[!data$development, ]
"""
_MODEL = f"""{_DATA}
        fit <- CSC(Hist(time, status) ~ {_TERMS}, old)
        new$risk <- c(predictRisk(fit, new, 5, cause = 1))
"""


def _scored(data: pd.DataFrame, development: bool = False) -> tuple[rp.Surv, Any]:
    """The follow-up of one of the two cohorts, and its five-year risks by the cause-specific model."""
    rows = data[data.development == development]
    risk = rp.cause_specific_cox(_FORMULA, data[data.development]).predict(rows, horizon=5)
    return rp.Surv(rows.time, rows.status_num, cause=1), risk


def _cohorts(step: str) -> dict[str, dict[str, Any]]:
    names = "development", "validation"
    return {name: {"development": name == names[0], "case": {"published": figures(step + name)}} for name in names}


@case(
    **SHARED,
    variants=_cohorts("incidence "),
    r=_DATA
    + """
        s <- summary(survfit(Surv(time, factor(status)) ~ 1, if (development) old else new), times = 1:5)
        list(risk = s$pstate[, 2], se = s$std.err[, 2], lower = s$lower[, 2], upper = s$upper[, 2])
    """,
)
def incidence(data: pd.DataFrame, development: bool) -> object:
    """The risk of recurrence by each of the first five years."""
    rows = data[data.development == development]
    curve = rp.aalen_johansen(rp.Surv(rows.time, rows.status_num, cause=1), like="survfit")
    return curve.at([1, 2, 3, 4, 5])[["risk", "se", "lower", "upper"]].to_dict("list")


@case(
    **SHARED,
    variants={f"cause-{k}": {"cause": k, "case": {"published": figures(f"cause {k}")}} for k in (1, 2)},
    r=f"""{_DATA}
        library(rms)
        old$event <- old$status == cause
        fit <- coxph(Surv(time, event) ~ {_TERMS}, old)
        line <- cph(Surv(time, event) ~ {_TERMS}, old, x = TRUE, y = TRUE)
        spline <- cph(Surv(time, event) ~ rcs(age, 3) + rcs(size, 3) + ncat + hr_status, old)
        test <- unname(cox.zph(fit, transform = "identity")$table)
        list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), aic = c(AIC(line), AIC(spline)),
             cph = unname(line$stats), zph = test[, 1], zph_p = test[, 3])
    """,
)
def hazard(data: pd.DataFrame, cause: int) -> object:
    """One cause's Cox model, its AIC beside that with splines, cph's statistics, and the test of its hazards."""
    rows, outcome = data[data.development], f"Surv(time, status_num == {cause})"
    fit = rp.cause_specific_cox(_FORMULA, rows).parts[cause - 1]
    line = rp.cox(f"{outcome} ~ {_TERMS}", rows, like="cph")
    spline = rp.cox(f"{outcome} ~ rcs(age, 3) + rcs(size, 3) + ncat + hr_status", rows, like="cph")
    ratio, score, indexes = line.likelihood_ratio, line.score, rp.validate(line, n_boot=2, seed=1).to_frame().apparent
    cph: list[Any] = [line.n, line.n_events, ratio.statistic, ratio.df, ratio.p_value, score.statistic, score.p_value]
    cph += [indexes["R2"], *(-np.expm1((p - ratio.statistic) / n) for n in cph[:2] for p in (0, line.rank))]
    test = rp.proportional_hazards_test(rp.cox(f"{outcome} ~ {_TERMS}", rows), "identity").to_frame()
    return {
        "coef": fit.coef.tolist(),
        "se": fit.se.tolist(),
        "aic": [line.aic, spline.aic],
        "cph": [*cph, indexes["Dxy"], indexes["g"], np.exp(indexes["g"])],
        "zph": test.statistic.tolist(),
        "zph_p": test.p_value.tolist(),
    }


@case(
    **SHARED,
    variants=_cohorts(""),
    r=_MODEL
    + """
        rows <- if (development) old else new
        risk <- c(predictRisk(fit, rows, 5, cause = 1))
        s <- Score(list(risk), Hist(time, status) ~ 1, rows, times = 5, cause = 1)
        brier <- s$Brier$score
        z <- qnorm((rank(risk, ties.method = "first") - 3 / 8) / (nrow(rows) + 1 / 4))
        separation <- cmprsk::crr(rows$time, rows$status, z / sqrt(8 / pi))
        d <- separation$coef[[1]] + qnorm(c(0.5, 0.025, 0.975)) * sqrt(c(separation$var))
        list(auc = unlist(s$AUC$score[1, c("AUC", "se", "lower", "upper")], use.names = FALSE),
             brier = c(unlist(brier[2, c("Brier", "se", "lower", "upper")], use.names = FALSE),
                       1 - brier$Brier[2] / brier$Brier[1]),
             null = brier$Brier[1], royston = c(d, d[1]^2 / (d[1]^2 + 8 * pi / 6)), risks = head(risk, 5),
             c = pec::cindex(fit, Hist(time, status) ~ 1, rows, eval.times = 5, cause = 1)$AppCindex[[1]])
    """,
)
def performance(data: pd.DataFrame, development: bool) -> object:
    """The AUC, the Brier score, the C index and Royston's D at five years."""
    surv, risk = _scored(data, development)
    result, separation = rp.evaluate(surv, risk, 5, n_boot=0), rp.royston_d(surv, risk, tied_scores="first")
    return {
        "auc": rp.time_roc(surv, risk, 5).to_frame().iloc[0].tolist(),
        "brier": [*result["brier"].to_frame().iloc[0], result["scaled_brier"].value],
        "null": rp.brier_curve(surv, risk, 5)["reference"].estimate.tolist(),
        "royston": [separation["d"].value, separation["d"].lower, separation["d"].upper, separation["r2"].value],
        "risks": risk.head().tolist(),
        "c": result["uno_c"].value,
    }


@case(
    **SHARED,
    published=figures("mean"),
    tolerances={"pseudo_values": JACKKNIFE},
    r=_MODEL
    + PSEUDO_IN_R
    + """
        s <- summary(survfit(Surv(time, factor(status)) ~ 1, new), times = 5)
        list(mean_risk = mean(new$risk), pseudo_values = head(pseudo(new, 5), 5),
             oe = s$pstate[, 2] / mean(new$risk) * exp(qnorm(c(0.5, 0.025, 0.975)) * s$std.err[, 2] / s$pstate[, 2]))
    """,
)
def mean_calibration(data: pd.DataFrame) -> object:
    """The mean risk, O:E with its limits, and the first pseudo-values."""
    surv, risk = _scored(data)
    ratio, values = rp.oe_ratio(surv, risk, 5), rp.pseudo_values(surv, 5).head().tolist()
    return {"mean_risk": risk.mean(), "pseudo_values": values, "oe": [ratio.value, ratio.lower, ratio.upper]}


@case(
    **SHARED,
    published=figures("line"),
    r=_MODEL + PSEUDO_IN_R + GEESE_IN_R + "intercept_and_slope(pseudo(new, 5), new$risk, 0.95)",
)
def intercept_and_slope(data: pd.DataFrame) -> object:
    """From pseudo-values. The published figures are those of geepack::geese itself."""
    result = rp.pseudo_calibration(*_scored(data), 5)
    test = result.joint_test
    return result.to_frame().to_dict("index") | {"joint_test": {"wald": test.statistic, "p": test.p_value}}


@case(
    **SHARED,
    published=figures("curves"),
    r=_MODEL
    + PSEUDO_IN_R
    + """
        errors <- function(observed, gaps = abs(observed - new$risk))
          c(mean(gaps), quantile(gaps, c(0.5, 0.9, 1), names = FALSE), sqrt(mean(gaps^2)))
        means <- meanNeighbors(new$risk, pseudo(new, 5), bandwidth = 0.05)
        new[letters[1:6]] <- unclass(splines::ns(log(-log(1 - new$risk)), df = 6))
        list(neighbours = errors(means$averageY[match(new$risk, means$uniqueX)]),
             loess = errors(fitted(loess(pseudo(new, 5) ~ risk, new, degree = 1, span = 0.33))),
             spline = errors(c(predictRisk(FGR(Hist(time, status) ~ a + b + c + d + e + f, new, cause = 1), new, 5))))
    """,
)
def curves(data: pd.DataFrame) -> object:
    """How far each of the three calibration curves is from the diagonal."""
    surv, risk = _scored(data)
    found = {
        "neighbours": rp.calibration_curve(surv, risk, horizon=5, method="nearest_neighbour", bandwidth=0.05),
        "loess": rp.calibration_curve(surv, risk, horizon=5, method="loess"),
        "spline": rp.calibration_curve(surv, risk, horizon=5, n_knots=7, like="FGR"),
    }
    return {name: curve.errors().tolist() for name, curve in found.items()}


@case(
    **SHARED,
    published=figures("net benefit"),
    r=_MODEL
    + """
        benefit <- function(threshold, treated) {
          curve <- survfit(Surv(time, factor(status, 0:2)) ~ 1, new[treated, ])
          risk <- summary(curve, times = 5)$pstate[, 2]
          mean(treated) * (risk - (1 - risk) * threshold / (1 - threshold))
        }
        list(treat_all = benefit(1:35 / 100, TRUE), model = sapply(1:35 / 100, function(t) benefit(t, new$risk > t)))
    """,
)
def net_benefit(data: pd.DataFrame) -> object:
    """The decision curve, at thresholds from 1% to 35%."""
    table = rp.decision_curve(*_scored(data), np.arange(1, 36) / 100, horizon=5).to_frame()
    return {"treat_all": table.treat_all.tolist(), "model": table.net_benefit.tolist()}


@case(
    **SHARED,
    published=figures("bootstrap"),
    r=_MODEL
    + """
        set.seed(2021)
        draws <- replicate(100, {
          rows <- new[sample(nrow(new), replace = TRUE), ]
          s <- Score(list(rows$risk), Hist(time, status) ~ 1, rows, times = 5, cause = 1, metrics = "brier",
                     se.fit = FALSE, contrasts = FALSE)$Brier$score
          c(pec::cindex(list(cbind(rows$risk)), Hist(time, status) ~ 1, rows, eval.times = 5, cause = 1,
                        verbose = FALSE)$AppCindex[[1]], 1 - s$Brier[2] / s$Brier[1])
        })
        limits <- apply(draws, 1, quantile, c(0.025, 0.975), names = FALSE)
        list(cindex = limits[, 1], ipa = limits[, 2])
    """,
)
def bootstrap(data: pd.DataFrame) -> object:
    """The percentile limits of the C index and the scaled Brier score, from the authors' seed."""
    result = rp.evaluate(*_scored(data), 5, n_boot=100, seed=2021, measures=["uno_c", "scaled_brier"], like="guidance")
    return dict(zip(("cindex", "ipa"), result.to_frame()[["lower", "upper"]].to_numpy(), strict=True))


@case(
    **SHARED,
    published=figures("crr"),
    r=f"""{_DATA}
        fit <- cmprsk::crr(old$time, old$status, model.matrix(~ {_TERMS}, old)[, -1])
        list(coef = unname(fit$coef), se = sqrt(diag(fit$var)))
    """,
)
def fine_gray(data: pd.DataFrame) -> object:
    """The model of the subdistribution hazard."""
    fit = rp.fine_gray(_FORMULA, data[data.development])
    return {"coef": fit.coef.tolist(), "se": fit.se.tolist()}


@case(
    **SHARED,
    published=[
        Published(
            "The output that van Geloven et al. print",
            {"zph": ["2.439", "4.874", "0.177", "0.127"], "zph_p": ["0.118", "0.027", "0.674", "0.721", "0.167"]},
        )
    ],
    r=f"""{_DATA}
        # The authors use mstate::crprep. Beside this version of survival, it gives its weights to the wrong rows.
        long <- finegray(Surv(time, factor(status)) ~ ., old, etype = "1")
        fit <- coxph(Surv(fgstart, fgstop, fgstatus) ~ {_TERMS}, long, weights = fgwt)
        test <- unname(cox.zph(fit, transform = "identity")$table)
        list(coef = unname(coef(fit)), zph = test[1:4, 1], zph_p = test[, 3])
    """,
)
def weighted_cox(data: pd.DataFrame) -> object:
    """The same model as a Cox fit in which competing events stay at risk, and the test of its hazards."""
    fit = rp.fine_gray(_FORMULA, data[data.development], like="finegray")
    test = rp.proportional_hazards_test(fit, "identity").to_frame()
    return {"coef": fit.coef.tolist(), "zph": test.statistic.head(4).tolist(), "zph_p": test.p_value.tolist()}
