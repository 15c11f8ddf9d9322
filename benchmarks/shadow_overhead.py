"""Prints what `rparity shadow` adds to the time and the memory of some R scripts, and exits 1 if that is too much."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rbridge.environment import installation, site_variables

SHARE, SECONDS = 0.5, 3
_REPEATS = 3
_COHORT = """
    library(survival)
    set.seed(1); n <- {n}
    d <- data.frame(matrix(rnorm(n * 10), n), site = factor(sample(letters[1:8], n, TRUE)))
    d$time <- ceiling(365 * rexp(n, exp(d$X1 / 2))); d$event <- rbinom(n, 1, plogis(d$X2))
"""
SCRIPTS = {
    "One small fit": "glm(am ~ wt, binomial, mtcars)",
    "A paper with rms and pROC, 2,000 rows": _COHORT.format(n=2000)
    + """
        library(rms); library(pROC)
        options(datadist = datadist(d))
        fit <- cph(Surv(time, event) ~ rcs(X1, 4) + X2 + X3 + site, d, x = TRUE, y = TRUE, surv = TRUE, time.inc = 365)
        anova(fit); summary(fit); cox.zph(fit); validate(fit, B = 200)
        calibrate(fit, u = 365, cmethod = "KM", m = 400, B = 100)
        survdiff(Surv(time, event) ~ site, d)
        model <- glm(event ~ X1 + X2 + site, binomial, d)
        ci.auc(roc(d$event, predict(model)), method = "bootstrap")
    """,
    "Three fits to 200,000 rows": _COHORT.format(n=200_000)
    + """
        fit <- coxph(Surv(time, event) ~ ., d); predict(fit)
        glm(event ~ . - time, binomial, d); survfit(Surv(time, event) ~ site, d)
    """,
    "A loop of 10,000 fits, 100 of them checked": _COHORT.format(n=200)
    + "for (i in 1:10000) glm(event ~ X1 + X2, binomial, d[sample(n, replace = TRUE), ])",
}


def cost(command: list[str | Path], folder: str, variables: dict[str, str] | None = None) -> tuple[float, float]:
    """The seconds of the quickest run, and the megabytes of its largest process."""

    def once() -> tuple[float, float]:
        started = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
        return time.perf_counter() - started, usage.ru_maxrss / 1000

    return min(once() for _ in range(_REPEATS))


if __name__ == "__main__":
    rscript, missed = installation().prefix / "bin/Rscript", False
    shadow = [sys.executable, "-m", "conformance", "shadow", "analysis.R", "--sample", "100"]
    print("| Script | Rscript, s | Shadowed, s | Allowed, s | Rscript, MB | Shadowed, MB |\n|---|--:|--:|--:|--:|--:|")
    for name, code in SCRIPTS.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "analysis.R").write_text(code)
            alone, watched = cost([rscript, "analysis.R"], folder, site_variables(rscript)), cost([*shadow], folder)
        allowed = (1 + SHARE) * alone[0] + SECONDS
        missed |= watched[0] > allowed
        verdict = f"{allowed:.1f}{', **MISSED**' if watched[0] > allowed else ''}"
        print(f"| {name} | {alone[0]:.1f} | {watched[0]:.1f} | {verdict} | {alone[1]:,.0f} | {watched[1]:,.0f} |")
    sys.exit(missed)
