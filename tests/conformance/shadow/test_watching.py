"""Each of the user's calls is seen, once, and the script notices nothing."""

import subprocess
from pathlib import Path

WAYS = """\
fit <- glm(sae ~ age, binomial, d)
stats::glm(sae ~ bili, family = "binomial", data = d)
for (name in c("age", "bili")) glm(as.formula(paste("sae ~", name)), binomial, d)
fitted_to <- function(rows, outcome) glm(outcome ~ age, binomial, rows)
inside <- fitted_to(d, d$y > 10)
d |> subset(age > 40) |> glm(formula = sae ~ bili, family = binomial)
do.call(glm, list(sae ~ arm, binomial, d))
update(fit, . ~ . + bili)
lapply(list(sae ~ dose, sae ~ y), glm, binomial, d)
outside <- log(d$bili); w <- rep(1:3, 50)
glm(sae ~ outside, binomial, d, weights = w, subset = arm == "Active")
with(d, glm(sae ~ age + d$bili, binomial))
set.seed(3); glm(sae ~ age, binomial, d[sample(150, replace = TRUE), ])
try(glm(sae ~ absent, binomial, d))
glm <- function(...) 1; glm(sae ~ age)
"""


def test_it_sees_every_way_of_calling(shadow, calls, host):
    run = shadow(WAYS, *host)
    assert calls(run) == [(line, "glm", "agrees") for line in (2, 3, 4, 4, 5, 7, 8, 9, 10, 10, 12, 13, 14)]
    assert run.code == 0 and "Checked 13 of 13 statistical calls" in run.output
    assert run.record["shadow"]["n_failed_in_r"] == 1


def test_calls_inside_a_package_are_not_counted_and_draws_are_repeated(shadow, calls):
    run = shadow("""
        library(magrittr)
        set.seed(11); invisible(rnorm(7))
        curve <- d %$% pROC::roc(sae, bili, ci = TRUE)
        for (i in 1:2) pROC::ci.auc(curve, method = "bootstrap", boot.n = 40)
        suppressWarnings(RNGkind(sample.kind = "Rounding")); set.seed(2)
        pROC::ci.auc(curve, method = "bootstrap", boot.n = 40)
    """)
    assert [(line, verdict) for line, _, verdict in calls(run)] == [(line, "agrees") for line in (4, 5, 5, 7)]
    seeds = [case["python_code"].partition("seed=")[2] for case in run.record["cases"][1:]]
    assert seeds[0].startswith("rp.Seed(11, skip=14)") and seeds[1] != seeds[0] and "rounding" in seeds[2]


def test_watching_changes_no_result_and_no_random_number(shadow, rscript):
    code = """
        set.seed(5)
        fit <- glm(sae ~ age + rnorm(150), binomial, d[sample(150, replace = TRUE), ], weights = rpois(150, 3) + 1)
        ordered <- glm(sae ~ cut(age, c(0, 45, 65, 120), ordered_result = TRUE), binomial, d)
        risks <- predict(ordered, d[sample(150, 9), ], type = "response")
        shown <- capture.output(fit, summary(ordered), invisible(ordered), t.test(d$y), predict(ordered, d[1, ]))
        failed <- tryCatch(glm(y ~ age, binomial, d), error = function(e) deparse(conditionCall(e)))
        kept <- list(coef(fit), fit$call, risks, shown, failed, ls(), runif(3))
        writeLines(deparse(kept, control = c("all", "hexNumeric")), "kept.txt")
    """
    assert shadow(code, "--rscript", rscript).record["shadow"]["n_checked"] >= 3
    watched = Path("kept.txt").rename("watched.txt").read_text()
    subprocess.run([rscript, "analysis.R"], check=True, capture_output=True)
    assert Path("kept.txt").read_text() == watched


def test_a_document_and_the_file_that_it_sources(rparity, write, cohort, r):
    write("R/fits.R", "# Fits.\nfit_by <- function(rows) glm(sae ~ age, binomial, rows)\n")
    write(
        "paper.Rmd",
        """\
        ---
        title: glm(sae ~ age)
        ---
        ```{r}
        source("R/fits.R")
        d <- read.csv("cohort.csv")
        fit <- fit_by(d)
        ```
        ```{r, eval=FALSE}
        glm(sae ~ dose, binomial, d)
        ```
        The slope is `r coef(glm(sae ~ bili, binomial, d))[2]`.
        """,
    )
    run = rparity("shadow", "paper.Rmd")
    assert [(case["call"]["file"], case["call"]["line"]) for case in run.record["cases"]] == [("fits.R", 2), ("", 12)]
    assert run.code == 0


def test_a_formal_generic_is_a_call_like_any_other(shadow, calls):
    run = shadow("""
        fit <- stats4::mle(function(m = 9) sum((d$y - m)^2), method = "BFGS")
        stats4::profile(fit)
    """)
    assert calls(run) == [(2, "mle", "not run"), (3, "profile", "not run")]
