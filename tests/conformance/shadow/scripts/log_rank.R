library(survival)
survdiff(Surv(time, status) ~ x, aml)
survdiff(Surv(time, status) ~ sex + I(age > 60) + strata(ph.ecog), lung, subset = time > 20, rho = 1)
survdiff(Surv(time, status) ~ offset(exp(-time / 40)), aml) # not run: expected survival
