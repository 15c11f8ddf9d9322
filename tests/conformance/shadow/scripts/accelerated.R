library(survival)
d <- lung[seq(1, 228, 3), ]

fit <- survreg(Surv(time, status) ~ age + wt.loss + ordered(sex), d, na.action = na.exclude)
summary(fit)
predict(fit)
predict(fit, type = "lp", se.fit = TRUE)
predict(fit, lung[2:3, ], type = "quantile", p = c(0.1, 0.5), se.fit = TRUE)
resid(fit, "deviance")

weighted <- survreg(Surv(time, status) ~ age + sex, d, dist = "lognormal", weights = age / 60, robust = TRUE)
summary(weighted)
predict(weighted, lung[2, ], type = "uquantile")
resid(weighted, "dfbeta")
constant <- survreg(Surv(time, status) ~ age + sex, d, scale = 1)
summary(constant)
anova(constant)
anova(update(constant, . ~ age), constant)
survreg(Surv(time, status) ~ age, d, dist = "gaussian") # not run: distributions
survreg(Surv(time, status) ~ age + strata(sex), d) # not run: each stratum
