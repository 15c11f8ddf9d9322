library(survival)
d <- lung[seq(1, 228, 3), ]
new <- lung[seq(2, 228, 3), ]

concordance(Surv(time, status) ~ ph.karno, d, influence = 1)
concordance(Surv(time, status) ~ age + strata(sex), d, reverse = TRUE, timewt = "n/G2", ymax = 500)
concordance(Surv(time, status) ~ age + wt.loss + factor(sex), d, weights = age / 60, cluster = inst)
concordance(wt.loss ~ age, d, unused = nowhere)
concordance(Surv(time, status) ~ age, d, timewt = "S") # not run: `timewt`
concordancefit(Surv(d$time, d$status), d$age, reverse = TRUE)

small <- coxph(Surv(time, status) ~ age + strata(sex), d)
large <- coxph(Surv(time, status) ~ age + ph.karno + strata(sex), d)
concordance(small, large)
concordance(large, newdata = new)
concordance(coxph(Surv(tstart, tstop, status) ~ age, cgd, id = id))
concordance(update(small, weights = age), update(large, weights = age)) # known deviation
concordance(coxph(Surv(time, status) ~ age + sex, d, init = c(0.1, 0.3), iter.max = 0)) # known deviation
concordance(survreg(Surv(time, status) ~ age, d, cluster = inst))
binary <- glm(I(status - 1) ~ age, binomial, d)
concordance(binary)
concordance(glm(dead ~ age, binomial, transform(d, dead = status - 1)), newdata = transform(new, dead = status - 1))
