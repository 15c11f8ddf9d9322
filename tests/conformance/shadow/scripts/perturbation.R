library(survIDINRI)
trial <- head(survival::pbc, 100)
outcome <- cbind(trial$time, trial$status == 2)
old <- as.matrix(trial[c("age", "albumin")])

set.seed(1)
result <- IDI.INF(outcome, old, cbind(old, trial$protime), t0 = 3000, npert = 10)
IDI.INF.OUT(result)
IDI.INF(data.frame(years = ceiling(trial$time / 365), death = outcome[, 2]), trial$age, old, 8, npert = 10, seed1 = 2, alpha = 0.2)
IDI.INF(outcome, old[, 1], old, 1000, npert.rand = matrix(1:2, 100, 2)) # not run: `npert.rand`
