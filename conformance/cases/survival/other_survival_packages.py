"""Curves, concordance, calibration and tests of follow-up, as further packages give them."""

import numpy as np
import pandas as pd

import pyimpl as rp
from conformance.case import case
from conformance.cases.datasets import PBC, PBC_TIED, with_columns
from conformance.cases.survival.r_code import PSEUDO_IN_R
from conformance.cases.tolerances import HARE, JACKKNIFE

SAME = "The measures of follow-up equal those of the other packages that have them"
RISKS = with_columns(PBC, risk=lambda data: data.bili / (data.bili + data.albumin + data.age / 1000))


@case(
    requirement=SAME,
    data=PBC_TIED,
    r="""
        found <- Hmisc::rcorr.cens(-data$bili, survival::Surv(data$time, data$death))
        list(c = found[["C Index"]], dxy = found[["Dxy"]], pairs = found[["Relevant Pairs"]] / 2,
             se = found[["S.D."]] / 2)
    """,
)
def rcorr_cens(data: pd.DataFrame) -> object:
    """rcorr.cens takes a score that rises with survival, counts each pair twice, and gives the error of Dxy."""
    found = rp.concordance(rp.Surv(data.time, data.death), data.bili)
    pairs = found.concordant + found.discordant + found.tied
    return {"c": found.value, "dxy": 2 * found.value - 1, "pairs": pairs, "se": found.se}


@case(
    requirement=SAME,
    data=with_columns(PBC, time=lambda data: data.time + data.id / 1000),
    r="""
        index <- function(outx) survcomp::concordance.index(data$bili, data$time, data$death, outx = outx)$c.index
        list(with_ties = index(FALSE), default = index(TRUE))
    """,
)
def survcomp(data: pd.DataFrame) -> object:
    """By default survcomp leaves out equal risks. It always leaves out equal times, of which there are none here."""
    found = rp.concordance(rp.Surv(data.time, data.death), data.bili)
    return {"with_ties": found.value, "default": found.concordant / (found.concordant + found.discordant)}


@case(
    requirement=SAME,
    data=PBC,
    r="""
        library(prodlim)
        times <- c(400, 1000, 3000)
        survival <- summary(prodlim(Hist(time, death) ~ 1, data), times = times)
        risk <- summary(prodlim(Hist(time, status) ~ 1, data), times = times, cause = 2)
        list(survival = survival$surv, se = survival$se.surv, risk = risk$cuminc)
    """,
)
def prodlim(data: pd.DataFrame) -> object:
    """The Kaplan-Meier curve with Greenwood's errors, and with competing events the Aalen-Johansen one."""
    survival = rp.kaplan_meier(rp.Surv(data.time, data.death)).at([400, 1000, 3000])
    risk = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=2)).at([400, 1000, 3000])
    return {"survival": survival.survival.to_numpy(), "se": survival.se.to_numpy(), "risk": risk.iloc[:, 0].to_numpy()}


@case(
    requirement=SAME,
    data=RISKS,
    r="""
        found <- rms::groupkm(data$risk, survival::Surv(data$time, data$death), g = 4, u = 2000)
        list(n = unname(found[, "n"]), predicted = unname(found[, "x"]), observed = 1 - unname(found[, "KM"]))
    """,
)
def groupkm(data: pd.DataFrame) -> object:
    """The Kaplan-Meier risk in each quarter of the predictions. groupkm gives survival."""
    curve = rp.calibration_curve(rp.Surv(data.time, data.death), data.risk, horizon=2000, method="groups", n_groups=4)
    return {name: curve.to_frame()[name].to_numpy() for name in ("n", "predicted", "observed")}


@case(
    requirement=SAME,
    data=PBC,
    tolerance=HARE,
    r="""
        library(rms)
        fit <- cph(Surv(time, death) ~ age + log(bili), data, x = TRUE, y = TRUE, surv = TRUE)
        list(observed = 1 - val.surv(fit, u = 2000, pred = 1 - 1:8 / 10)$actualseq)
    """,
)
def val_surv(data: pd.DataFrame) -> object:
    """The curve of hazard regression in the rows of the fit, which is the apparent curve of `calibrate`."""
    fit = rp.cox("Surv(time, death) ~ age + log(bili)", data, like="cph")
    curve = rp.calibrate(fit, 2, seed=1, horizon=2000, smoother="hare", at=np.arange(1, 9) / 10)
    return {"observed": curve.to_frame().apparent.to_numpy()}


@case(
    requirement=SAME,
    data=RISKS,
    tolerance=HARE,
    variants={"days": {"unit": 1, "like": "val.surv"}, "horizons": {"unit": 2000, "like": ""}},
    r="""
        found <- rms::val.surv(S = survival::Surv(data$time / unit, data$death), est.surv = 1 - data$risk,
                               u = 2000 / unit, fun = function(p) log(-log(p)), pred = 1 - 1:8 / 10)
        list(observed = 1 - found$actualseq, ici = mean(abs(found$p - found$actual)))
    """,
)
def val_surv_of_risks(data: pd.DataFrame, unit: float, like: str) -> object:
    """Hazard regression on any risks. By default, time is counted in horizons."""
    surv, at = rp.Surv(data.time, data.death), np.arange(1, 9) / 10
    curve = rp.calibration_curve(surv, data.risk, horizon=2000, method="hare", at=at, like="val.surv" if like else None)
    return {"observed": curve.to_frame().observed.to_numpy(), "ici": curve.errors()["ici"]}


@case(
    requirement=SAME,
    data=RISKS,
    variants={"one-event": {"competing": False}, "competing": {"competing": True}},
    r="""
        library(survival); library(cmprsk)
        data$event <- if (competing) c(0, 2, 1)[data$status + 1] else data$death
        found <- ggscidca::stdca(data, "event", "time", 2000, "risk", xstart = 0.1, xstop = 0.6, xby = 0.1,
                                 graph = FALSE, cmprsk = competing)
        list(net_benefit = found$net.benefit$risk, treat_all = found$net.benefit$all,
             avoided = found$interventions.avoided$risk / 100)
    """,
)
def stdca(data: pd.DataFrame, competing: bool) -> object:
    """Vickers's script, as ggscidca ships it. It treats those above a threshold, and we those at it too."""
    surv = rp.Surv(data.time, data.status, cause=2) if competing else rp.Surv(data.time, data.death)
    curve = rp.decision_curve(surv, data.risk, np.arange(1, 7) / 10, horizon=2000).to_frame()
    return {
        "net_benefit": curve.net_benefit.to_numpy(),
        "treat_all": curve.treat_all.to_numpy(),
        "avoided": curve.interventions_avoided.to_numpy(),
    }


@case(
    requirement=SAME,
    data=PBC,
    r="""
        library(survival)
        p <- survminer::pairwise_survdiff(Surv(time, death) ~ stage, data)$p.value
        list(p = p[!is.na(p)])
    """,
)
def pairwise_survdiff(data: pd.DataFrame) -> object:
    """Each two of four groups, adjusted by Benjamini and Hochberg's method."""
    return {"p": rp.log_rank_test(rp.Surv(data.time, data.death), data.stage).pairwise().p_value.to_numpy()}


@case(
    requirement=SAME,
    data=PBC,
    r="""
        found <- survminer::surv_cutpoint(data, "time", "death", "albumin")$cutpoint
        list(cutoff = found$cutpoint, statistic = found$statistic)
    """,
)
def surv_cutpoint(data: pd.DataFrame) -> object:
    """The cutoff and its statistic. survminer gives no p-value."""
    best = rp.best_cutoff(rp.Surv(data.time, data.death), data.albumin, method="lausen_1992")
    return {"cutoff": best.cutoff, "statistic": best.statistic}


@case(
    requirement=SAME,
    data=RISKS,
    tolerance=JACKKNIFE,
    r=PSEUDO_IN_R
    + """
        rows <- transform(data, y = pseudo(transform(data, status = death), 2000), x = log(-log(1 - risk)))
        fit <- function(model)
          summary(geepack::geese(model, id = id, data = rows, mean.link = "cloglog", scale.fix = TRUE))$mean
        shift <- fit(y ~ offset(x)); line <- fit(y ~ offset(x) + x)
        list(estimate = c(shift$estimate, 1 + line$estimate[2]), se = c(shift$san.se, line$san.se[2]))
    """,
)
def geese(data: pd.DataFrame) -> object:
    """The calibration intercept and slope from pseudo-values, with their sandwich errors."""
    table = rp.pseudo_calibration(rp.Surv(data.time, data.death), data.risk, 2000).to_frame()
    return {"estimate": table.estimate.to_numpy(), "se": table.se.to_numpy()}


@case(
    requirement=SAME,
    data=PBC,
    r="""
        library(survival)
        fit <- survfit(Surv(time, death) ~ stage, data)
        drawn <- suppressWarnings(survminer::ggsurvplot(fit, data, risk.table = TRUE, break.time.by = 1000))
        list(at_risk = matrix(drawn$data.survtable$n.risk, 4, byrow = TRUE), p = survminer::surv_pvalue(fit, data)$pval)
    """,
)
def ggsurvplot(data: pd.DataFrame) -> object:
    """The numbers at risk and the p-value, which `plot()` shows."""
    curves = rp.kaplan_meier(rp.Surv(data.time, data.death), by=data.stage)
    return {"at_risk": curves.at_risk(np.arange(5) * 1000).to_numpy(), "p": curves.test().p_value}
