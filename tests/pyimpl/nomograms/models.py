"""Models that are hard to draw or to compute, on the pbc trial."""

from functools import cache

import numpy as np
import pandas as pd

import pyimpl as rp

TRIAL = rp.load_dataset("pbc").head(312)
TRIAL = TRIAL.assign(
    death=(TRIAL.status == 2).astype(int),
    grade=pd.Categorical(
        TRIAL.stage.map({1: "none", 2: "mild", 3: "marked", 4: "grave"}), ["none", "mild", "marked", "grave"], True
    ),
    score=pd.Categorical(TRIAL.stage.astype(int), ordered=True),
    enlarged=TRIAL.hepato == 1,
    ward=np.arange(312) % 12 + 101,
    cell=np.where((TRIAL.spiders == 1) & (TRIAL.hepato == 1), "c", np.where(np.arange(312) % 2, "a", "b")),
)
SURV = "Surv(time, death) ~ "
HORIZONS = [1096, 1826]
FITS = {
    "rms": lambda: rp.logistic("death ~ rcs(age, 5) * sex + lsp(albumin, c(3, 3.5)) + pol(protime, 3) + grade", TRIAL),
    "splines": lambda: rp.logistic(
        "death ~ ns(age, 4) + bs(albumin, df = 5) + poly(log(bili), 3) + poly(protime, 2, raw = TRUE) + ns(ast, 1)",
        TRIAL,
        link="probit",
    ),
    "recodings": lambda: rp.logistic(
        'death ~ scale(age) + cut(albumin, c(-Inf, 3, 3.5, Inf)) + relevel(sex, "f") + ordered(stage) + factor(ward)'
        "+ cut(ast, quantile(ast), include.lowest = TRUE, right = FALSE, labels = FALSE)",
        TRIAL,
    ),
    "summaries": lambda: rp.logistic(
        "death ~ I((age - mean(age)) / sd(age)) + I(bili > median(bili)) + I(protime > quantile(protime, 0.3))"
        "+ I((albumin - min(albumin)) / max(albumin)) + I(ast %in% range(ast) | ast > 150)"
        '+ factor(trt, labels = c("drug", "placebo"))',
        TRIAL,
        link="cauchit",
    ),
    "functions": lambda: rp.logistic(
        "death ~ log(bili, base = 3) + log2(ast) + log10(alk.phos) + I(-log1p(age) + exp(age / 50) * sqrt(age))"
        '+ pmax(pmin(abs(albumin - 3), 1), 0.2) + I(qlogis(plogis(protime / 10)^2)) + I(grade >= "marked" & !enlarged)'
        '+ ifelse(sex != "m", "woman", "man") + factor(trt, 2:1, c("placebo", "drug")) + as.factor(spiders)'
        "+ ifelse(edema <= 0, as.numeric(edema < 1), 2 * edema) + I(ascites == 1) + offset(ward / 100)",
        TRIAL,
    ),
    "numbers interact": lambda: rp.logistic("death ~ rcs(age, 3) %ia% rcs(albumin, 3) + age + I(1 / bili)", TRIAL),
    "empty cell": lambda: rp.logistic("death ~ cell * enlarged + age", TRIAL, link="cloglog"),
    "ordinal": lambda: rp.proportional_odds("grade ~ rcs(age, 3) + log(bili) * enlarged", TRIAL),
    "cox": lambda: rp.cox(SURV + "rcs(age, 4) * strat(sex) + log(bili) + strata(trt, enlarged) + offset(edema)", TRIAL),
    "weibull": lambda: rp.weibull(SURV + "rcs(age, 3) + log(bili) * cut(albumin, 2) + offset(edema)", TRIAL),
    "fine_gray": lambda: rp.fine_gray("Surv(time, status, cause = 2) ~ rcs(age, 3) + log(bili) + I(score > 2)", TRIAL),
}
QUIET = "ignore::pyimpl.core.errors.RparityWarning"


@cache
def fitted(name):
    """The fit and its nomogram."""
    fit = FITS[name]()
    return fit, rp.nomogram(fit, HORIZONS if fit.family.survival else None)


def predicted(fit, data):
    """`predict`'s risks, with a column for each axis of risk but for the strata."""
    if fit.family.survival:
        return fit.predict(data, horizon=HORIZONS).to_numpy()
    risks = pd.DataFrame(fit.predict(data)).to_numpy()
    return risks if risks.shape[1] == 1 else risks[:, ::-1].cumsum(axis=1)[:, ::-1][:, 1:]
