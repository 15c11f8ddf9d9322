library(survival)
d <- lung[seq(1, 228, 2), ]

all <- survfit(Surv(time, status) ~ 1, d) # known deviation
summary(all, times = c(200, 400), scale = 30.5, rmean = 500)
quantile(all, 0.5)
groups <- survfit(Surv(time, status) ~ sex + I(ph.ecog > 0), d, conf.type = "log-log", conf.int = 0.9)
summary(groups)
summary(groups, times = c(0, 300, 800, 2000), rmean = "individual")
summary(groups, times = c(800, 300), extend = TRUE, data.frame = TRUE)
quantile(groups, c(0.25, 0.5))
survfit(Surv(time, status) ~ sex, d, weights = age / 60, start.time = 100, conf.type = "plain")
survfit(Surv(time, status) ~ 1, d, weights = sex, conf.type = "logit") # known deviation
survfit(Surv(c(0, 0, 5, 5), c(2, 3, 7, 8), c(1, 0, 1, 0)) ~ 1, conf.type = "plain") # known deviation
survfit(Surv(time, status) ~ 1, d, conf.lower = "peto") # not run: `conf.lower`
summary(survfit(Surv(time, status) ~ sex, d, type = "fh2"), times = 300) # known deviation
hazards <- survfit(Surv(time, status) ~ 1, d, stype = 2, influence = TRUE) # known deviation
summary(hazards, times = 300) # known deviation
quantile(hazards) # known deviation
survfit(Surv(time, status) ~ 1, d, ctype = 2, weights = age / 60, conf.type = "plain") # known deviation
pieces <- survSplit(Surv(time, status) ~ ., d, cut = 200, id = "id")
summary(survfit(Surv(tstart, time, status) ~ sex, pieces, id = id, ctype = 2, conf.type = "plain"), times = 300)
survfit(Surv(tstart, tstop, status) ~ 1, cgd, id = id) # not run: time after an event
survfit(coxph(Surv(tstart, time, status) ~ sex, pieces), pieces[1:4, ], id = id)

p <- pbc[seq(1, 418, 3), ]
causes <- survfit(Surv(time, factor(status)) ~ sex, p, conf.type = "log-log")
summary(causes, times = c(1000, 2000))
survfit(Surv(time, status, type = "mstate") ~ 1, p) # known deviation

fit <- coxph(Surv(time, status) ~ age + ph.ecog + strata(sex), d)
summary(survfit(fit))
new <- data.frame(age = c(50, 70, NA), ph.ecog = 1)
summary(survfit(fit, new, conf.type = "plain"), times = c(1, 300, 900))
own <- survfit(fit, transform(new, sex = c(2, 1, 1)), start.time = 50)
summary(own, times = 2000, extend = TRUE) # known deviation
survfit(fit, list(age = 60, ph.ecog = 0:1), censor = FALSE)
robust <- coxph(Surv(time, status) ~ age, d, cluster = inst)
survfit(robust, c(age = 60)) # known deviation

steep <- data.frame(time = 1:8, age = c(80, 74, 76, 66, 60, 52, 45, 40))
far <- survfit(coxph(Surv(time) ~ age, steep), data.frame(age = 0)) # known deviation
summary(far, times = 2) # known deviation
