library(survival)
d <- pbc[seq(1, 418, 3), ]
d$dead <- d$status == 2
d$grade <- ordered(d$stage)
new <- pbc[c(2, 5, 8, 14, 20), ]

fit <- coxph(Surv(time, dead) ~ age + log(bili) + sex + chol, data = d, x = TRUE, na.action = na.exclude)
summary(fit, conf.int = 0.9)
predict(fit)
predict(fit, new, type = "risk", reference = "zero")
predict(fit, new, se.fit = TRUE)
predict(fit, type = "terms", se.fit = TRUE, terms = c("sex", "age"))
predict(fit, type = "expected")
predict(fit, transform(new, dead = 0, time = 1000), type = "survival")
predict(fit, transform(new, dead = 0, time = 9000), type = "expected") # known deviation
predict(fit, new, type = "risk", se.fit = TRUE) # not run: `se.fit`

by_arm <- coxph(Surv(time %/% 200, dead) ~ age + grade + strata(trt), d, weights = albumin, method = "breslow")
summary(by_arm)
predict(by_arm)
predict(by_arm, reference = "sample", se.fit = TRUE)
summary(coxph(Surv(tstart, tstop, status) ~ treat + age, cgd, id = id, init = c(-1, 0), iter = 1))
summary(coxph(Surv(time, dead) ~ 1, d))

shifted <- coxph(Surv(time, dead) ~ age + offset(-albumin), d)
predict(shifted, new, se.fit = TRUE)
predict(shifted, transform(new, dead = 0, time = 1000), type = "expected") # known deviation
cells <- coxph(Surv(time, dead) ~ factor(hepato) * factor(spiders), subset(d, hepato == 1 | spiders == 0))
predict(cells, expand.grid(hepato = 0:1, spiders = 0:1)) # known deviation

summary(clogit(case ~ spontaneous + induced + strata(stratum), infert, subset = stratum < 74))
clogit(case ~ spontaneous + strata(education), infert)
discrete <- coxph(Surv(time %/% 200 + 1, dead) ~ age + log(bili), d, ties = "exact")
summary(discrete)
predict(discrete, type = "expected")
coxph(Surv(time, dead) ~ tt(age), d, tt = function(x, t, ...) x * log(t)) # not run: `tt`
coxph(Surv(time, dead) ~ ridge(age, bili, theta = 1), d) # not run: penalised
coxph(Surv(time, factor(status)) ~ age, d, id = id) # not run: multistate
coxph(Surv(time, dead) ~ age, d, eps = 0.1) # not run: `eps`
predict(coxph(Surv(time, dead) ~ age + sex, d, nocenter = NULL)) # not run: `nocenter`
coxph(Surv(0 * time, time %/% 200 + 1, dead) ~ age, d[1:40, ], ties = "exact") # not run: exact likelihood
coxph(Surv(time, dead) ~ age + I(2 * age), d, iter.max = 0) # not run: collinear
coxph(Surv(time, dead) ~ round(age) + stage, d, init = c(0.1, 0.3), iter.max = 0) # known deviation
