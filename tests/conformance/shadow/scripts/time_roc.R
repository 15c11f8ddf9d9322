library(survival)
library(timeROC)
trial <- head(pbc, 120)
trial$death <- as.numeric(trial$status == 2)
trial$day <- trial$time + seq_len(120) / 1000

bili <- timeROC(T = trial$day, delta = trial$death, marker = trial$bili, cause = 1, times = c(3000, 1500), iid = TRUE)
albumin <- with(trial, timeROC(day, death, -albumin, cause = 1, times = c(1500, 3000), iid = TRUE))
set.seed(1)
confint(albumin, n.sim = 100)
confint(albumin, level = 0.9, n.sim = 100)
compare(bili, albumin)
compare(bili, albumin, adjusted = TRUE)
timeROC(trial$day, trial$death == 1, trial$chol, cause = 1, times = 2000, ROC = FALSE)
timeROC(trial$day, trial$death, log(trial$bili), as.matrix(trial["age"]), cause = 1, weighting = "cox", times = c(0, 2000, 9000))
SeSpPPVNPV(2, trial$day, trial$death, trial$bili, cause = 1, times = 2000, iid = TRUE)

one <- timeROC(trial$day, trial$status, trial$albumin, cause = 2, times = 3000, iid = TRUE)
other <- timeROC(trial$day, trial$status, trial$age, cause = 2, times = 3000, iid = TRUE)
confint(one, n.sim = 100)
compare(one, other)
SeSpPPVNPV(2, trial$day, trial$status, trial$bili, cause = 2, times = c(2000, 3000), iid = TRUE)

years <- ceiling(trial$time / 365.25)
timeROC(years, trial$death, trial$bili, cause = 1, times = 5) # known deviation
timeROC(years, trial$death, trial$bili, cause = 1, times = 5.5, iid = TRUE) # known deviation
timeROC(pmin(trial$day, 3000), trial$death * (trial$day < 3000), trial$bili, cause = 1, times = c(1500, 3000)) # known deviation
early <- timeROC(trial$day, trial$death, trial$bili, cause = 1, times = 250, iid = TRUE)
confint(early, n.sim = 100) # known deviation
timeROC(trial$day, trial$death, trial$bili, cause = 1, times = 9000) # not run: no AUC
