library(survival)
library(prodlim)
library(riskRegression)
trial <- head(pbc, 250)
trial$ending <- c("alive", "transplant", "death")[trial$status + 1]
new <- trial[11:15, ]

fit <- CSC(Hist(time, status) ~ age + log(bili) + sex, trial, cause = 2)
predictRisk(fit, new, times = c(0, 1000, 2000), cause = 2)
predictRisk(fit, newdata = new, times = 2000, cause = 1, product.limit = FALSE)
predict(fit, new, times = c(2000, 1000), cause = 1)
summary(fit$models[["Cause 1"]])
predictRisk(CSC(Hist(time, status) ~ age + sex, trial, fitter = "cph"), new, times = 2000, cause = 2)
own <- CSC(list(Hist(time, ending, cens.code = "alive") ~ age + sqrt(bili) + strata(trt), Hist(time, ending, cens.code = "alive") ~ age),
           trial, ties = "breslow")
predictRisk(own, new, times = 2000, cause = "transplant")
subdistribution <- FGR(Hist(time, status) ~ age + sex + chol, trial, cause = 2)
summary(subdistribution)
predictRisk(subdistribution, new[1:3, ], times = c(1000, 2000))
predict(subdistribution, new[1:3, ], times = 2000)
pec::predictEventProb(subdistribution, new[1:3, ], 2000, cause = 2)
pec::predictEventProb(fit, new, 2000, cause = 2)
predictRisk(glm(status == 2 ~ age + sex, binomial, trial), new)
predictRisk(rms::lrm(status == 2 ~ age + sex, trial), new)
predictRisk(coxph(Surv(time, status == 2) ~ age + strata(sex), trial, x = TRUE), new, times = c(1000, 2000))
predictRisk(rms::cph(Surv(time, status == 2) ~ age + bili, trial, x = TRUE, y = TRUE, surv = TRUE), new, times = 2000)
weibull <- rms::psm(Surv(time, status == 2) ~ age, trial) # known deviation
predictRisk(weibull, new, times = c(1000, 2000))
predictRisk(survreg(Surv(time, status == 2) ~ age, trial, dist = "lognormal"), new, times = 2000)

predictRisk(fit, transform(new, bili = 500), times = 3000, cause = 2) # known deviation
by_stage <- CSC(Hist(time, status) ~ band, transform(trial, band = factor(id %% 3)))
predictRisk(by_stage, data.frame(band = factor(1:9 %% 3)), times = 2000, cause = 2) # known deviation
CSC(Hist(time, status) ~ age, trial, surv.type = "survival") # not run: `surv.type`
CSC(list(Hist(time, status) ~ age, Hist(time, status) ~ 1), trial)
predictRisk(weibull, new, times = c(10, 1000))
