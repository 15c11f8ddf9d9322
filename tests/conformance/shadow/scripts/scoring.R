library(survival)
library(prodlim)
library(riskRegression)
trial <- transform(head(pbc, 250), death = as.numeric(status == 2), cause = c(0, 2, 1)[status + 1])
risk <- trial$age / 100

logistic <- glm(death ~ age + albumin, binomial, trial)
binary <- Score(list(fit = logistic, age = risk), death ~ 1, trial, summary = "ipa", plots = c("roc", "calibration"))
summary(binary)
IPA(logistic)
IPA(coxph(Surv(time, death) ~ age + albumin, trial, x = TRUE), times = 2000)
causes <- CSC(Hist(time, cause) ~ age + albumin, trial)
subdistribution <- FGR(Hist(time, cause) ~ age + sex, trial, cause = 1)
competing <- Score(list(causes, subdistribution), Hist(time, cause) ~ 1, trial, times = c(0, 1500, 2500), summary = c("ipa", "ibs"),
                   plots = "ROC", conf.int = 0.9)
summary(competing, times = 2500, digits = 2)
IPA(causes, newdata = trial[-(1:20), ], times = 2000)
Score(list(risk, -trial$albumin), Surv(time, death) ~ 1, trial, times = c(1500, 2500), metrics = "auc", null.model = FALSE,
      plots = "calibration", cens.method = "pseudo")
Score(list(cbind(risk / 2, risk)), Hist(time, death) ~ age + sex, trial, times = c(1500, 2500), metrics = "brier", se.fit = FALSE)

Score(list(risk), Hist(time, status) ~ 1, trial, times = 2000, cause = 2) # known deviation
Score(list(risk), Hist(time, death) ~ 1, trial, times = 150) # known deviation
Score(list(risk), Hist(ceiling(time / 365), death) ~ age, trial, times = 7, metrics = "brier") # known deviation
Score(list(risk), alive ~ 1, transform(trial, alive = death == 0)) # known deviation
Score(list(logistic), death ~ 1, trial, split.method = "bootcv", B = 2, verbose = -1) # not run: resampling
IPA(CSC(Hist(time, cause) ~ sex + age, trial), times = 2000)
summary(Score(list(glm(death ~ age + I(death & id > 200), binomial, trial)), death ~ 1, trial))
