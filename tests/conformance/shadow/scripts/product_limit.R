library(survival)
library(prodlim)
library(pec)
trial <- transform(head(pbc, 150), death = as.numeric(status == 2), years = ceiling(time / 365))

deaths <- prodlim(Hist(years, death) ~ 1, trial)
jackknife(deaths, times = c(3, 6))
causes <- prodlim(Hist(time, status) ~ 1, trial, conf.int = 0.9)
jackknife(causes, times = 2000, cause = 2)
quantile(prodlim(Surv(time, death) ~ sex, trial), c(0.3, 0.6))
quantile(prodlim(Hist(years, status == 2) ~ 1, trial, reverse = TRUE))

fit <- riskRegression::FGR(Hist(time, status) ~ age + albumin, trial, cause = 2)
errors <- pec(list(fit = fit), Hist(time, status) ~ 1, trial, cause = 2, times = 500 * 1:6, exact = FALSE)
crps(errors, times = c(1200, 3000))
alive <- outer(1 - trial$age / 100, 0:3 / 3, "^")
pec(list(alive), Surv(time, death) ~ 1, trial, times = 1000 * 1:3, exact = FALSE, reference = FALSE)
cindex(list(fit), Hist(time, status) ~ 1, trial, eval.times = c(1500, 2500), cause = 2)
hazards <- coxph(Surv(years, death) ~ age + albumin, trial, x = TRUE)
ibs(pec(hazards, times = 1:5, exact = FALSE))
predictSurvProb(hazards, trial[1:3, ], c(2, 5))
predictSurvProb(rms::cph(Surv(years, death) ~ age, trial, surv = TRUE, x = TRUE, y = TRUE), trial[1:3, ], 5)

cindex(hazards, Surv(years, death) ~ 1, trial, eval.times = 5) # known deviation
prodlim(Hist(time, death) ~ age, trial) # not run: one group
ibs(pec(hazards, times = 1:5, exact = FALSE), times = 0)
cindex(coxph(Surv(time, death) ~ I(-time / 200 + age / 20), trial, x = TRUE), Surv(time, death) ~ 1, trial, eval.times = 4000) # not run: 1 but for
