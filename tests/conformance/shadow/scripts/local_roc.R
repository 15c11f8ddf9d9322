library(survivalROC)
trial <- head(survival::pbc, 60)
death <- as.numeric(trial$status == 2)

survivalROC(Stime = trial$time, status = death, marker = trial$bili, predict.time = 2000, method = "KM")
survivalROC(trial$time, 2 * (trial$status == 0) + death, trial$chol, predict.time = 2000, method = "KM")
survivalROC(trial$time, death, (trial$bili > 1) + (trial$bili > 3), predict.time = 2000, span = 0.05)
survivalROC(trial$time, death, trial$chol, predict.time = 2000, span = 0.25 * 60^-0.2) # known deviation
survivalROC(trial$time, death, rank(trial$age) / 10, predict.time = 2000, span = 0.1) # known deviation
survivalROC(trial$time, death, round(trial$albumin, 1), predict.time = 2000, lambda = 0.3) # known deviation
survivalROC.C(trial$time, death, trial$bili, predict.time = 2000, span = 0.1) # known deviation
survivalROC(trial$time, death, trial$bili, predict.time = 2000, span = 0.1, window = "asymmetric") # not run: `window`
