library(rms)
library(survival)
d <- transform(pbc[seq(1, 418, 2), ], death = status == 2, arm = c("drug", "placebo")[trt])
new <- pbc[seq(2, 40, 2), ]

binary <- lrm(death ~ rcs(age, 3) * sex + log(bili) + chol, d, x = TRUE, y = TRUE)
predict(binary)
predict(binary, new, type = "fitted")
predict(binary, newdata = new, se.fit = TRUE, conf.int = 0.9)
resid(binary)
residuals(binary, "deviance")
residuals(binary, "score")
residuals(binary, "gof")
shifted <- lrm(death ~ age + offset(log(bili)), d)
predict(shifted, new) # not run: offset
ordinal <- lrm(stage ~ albumin + sex, d, x = TRUE, y = TRUE)
predict(ordinal, new, kint = 2)
predict(ordinal, new, type = "fitted")
predict(ordinal, type = "fitted.ind")
residuals(ordinal)
predict(orm(stage ~ albumin + sex, d), new)

hazard <- cph(Surv(time, death) ~ age + log(bili) + arm + strat(sex), d, x = TRUE, y = TRUE)
predict(hazard)
predict(hazard, d[1:20, ], se.fit = TRUE)
residuals(hazard)
residuals(hazard, "schoenfeld")
residuals(hazard, "dfbeta")
plain <- cph(Surv(time, death) ~ age + sex, d, x = TRUE, y = TRUE)
survfit(plain)
basehaz(plain)
basehaz(plain, centered = FALSE)
survfit(plain, new[1:2, ])
npsurv(Surv(time, death) ~ sex, d) # known deviation
npsurv(Surv(time, death) ~ sex, d, conf.type = "plain") # not run: does not pass on

normal <- psm(Surv(time, death) ~ age + chol, d, dist = "lognormal") # known deviation
predict(normal)
predict(normal, new)
linear <- ols(albumin ~ age + chol, d)
predict(linear, new, conf.int = 0.95)
residuals(linear)
