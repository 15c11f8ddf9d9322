library(gtsummary)
d <- survival::pbc[seq(1, 418, 4), c("time", "status", "trt", "age", "sex", "chol", "stage", "hepato")]
d <- transform(d, arm = c("drug", "Placebo")[trt], old = age > 60, grade = factor(stage, 4:0), trt = NULL)

d |> tbl_summary(by = arm, include = c(age, chol, sex, hepato, old, grade)) |> bold_labels() |> add_p()
means <- tbl_summary(d, by = stage, include = c(chol, arm), statistic = all_continuous() ~ "{mean} ({sd}) {p10} {max}")
add_p(means)
add_p(means, test = chol ~ "oneway.test", include = chol) # not run: tests
tbl_summary(d, include = c(age, stage), sort = all_categorical() ~ "frequency")
tbl_summary(d, by = sex, include = stage, percent = "row") # not run: `percent`

tbl_regression(glm(status == 2 ~ age + factor(stage), binomial, d, subset = stage > 1), exp = TRUE)
tbl_regression(lm(chol ~ age + sex, d), include = sex, conf.level = 0.9, label = sex ~ "Sex")
tbl_regression(survival::coxph(survival::Surv(time, status == 2) ~ age * sex, d), exponentiate = TRUE)
