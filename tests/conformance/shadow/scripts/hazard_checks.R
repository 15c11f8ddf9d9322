library(survival)
d <- pbc[seq(1, 418, 4), ]
d$dead <- d$status == 2

fit <- coxph(Surv(time, dead) ~ age + factor(edema) + chol, d, na.action = na.exclude)
resid(fit)
resid(fit, "dfbetas")
resid(fit, "scaledsch")
resid(fit, "partial")
cox.zph(fit)
cox.zph(fit, log, terms = FALSE, global = FALSE)
cox.zph(fit, singledf = TRUE) # known deviation
cox.zph(fit, sqrt) # not run: `transform`
both <- cbind(d$age, d$bili)
cox.zph(coxph(Surv(time, dead) ~ both, d)) # not run: matrix
basehaz(fit, centered = FALSE)
basehaz(fit, d[1:2, ])
royston(coxph(Surv(time, dead) ~ age + bili, d))
anova(fit)
null <- coxph(Surv(time, dead) ~ 1, d, subset = !is.na(chol))
resid(null)
anova(null, fit)

graded <- coxph(Surv(time, dead) ~ ordered(edema) + strata(sex), d)
basehaz(graded)
cox.zph(graded)
resid(graded, "score") # not run: treatment contrasts

weighted <- coxph(Surv(tstart, tstop, status) ~ treat + age, cgd, weights = height / 100, cluster = id)
resid(weighted, "score", collapse = cgd$id, weighted = TRUE)
resid(weighted, "dfbeta", collapse = TRUE)
resid(weighted, "deviance", collapse = cgd$id) # not run: at most one event
cox.zph(weighted) # known deviation
anova(coxph(Surv(time, dead) ~ age + bili, d, weights = 1 + spiders)) # not run: leaves the weights out
