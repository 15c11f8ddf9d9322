library(survival)
library(cmprsk)
trial <- head(pbc, 200)
years <- ceiling(trial$time / 365.25)
ending <- factor(trial$status, 0:2, c("alive", "transplant", "death"))

overall <- cuminc(years, trial$status)
timepoints(overall, c(5, 0, 2, 20))
by_sex <- cuminc(ftime = trial$time, fstatus = ending, group = trial$sex, cencode = "alive")
timepoints(by_sex, 1000 * 1:4)
cuminc(years, trial$status, ifelse(trial$chol > 300, "high", "Low"), strata = trial$trt, rho = 1, subset = trial$age > 40)

x <- model.matrix(~ age + log(bili) + sex, trial)[, -1]
fit <- crr(trial$time, trial$status, x, failcode = 2)
summary(fit)
summary(fit, conf.int = 0.9, digits = 5)
predict(fit, x[1:3, ])
predict(fit, c(50, 0, 1))
crr(years, ending, trial[c("age", "chol")], failcode = "death", cencode = "alive", cengroup = trial$trt, subset = 1:150)
alone <- crr(years, trial$status, trial$age, variance = FALSE)
predict(alone, cbind(c(40, 60)))
crr(years, trial$status, trial$age / 1e9) # known deviation
crr(years, trial$status, x, cov2 = x[, 1], tf = function(t) cbind(t), failcode = 2) # not run: change with time
