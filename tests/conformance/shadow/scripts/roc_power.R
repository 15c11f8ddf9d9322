library(pROC)
power.roc.test(auc = 0.73, power = 0.95, kappa = 1.7)
power.roc.test(ncases = 41, ncontrols = 72, power = 0.95, alternative = "one.sided")
power.roc.test(auc = 0.73, ncontrols = 72, kappa = 2, power = 0.9, sig.level = NULL)

whole <- list(A1 = 2.6, B1 = 1, A2 = 1.9, B2 = 1, rn = 0.6, ra = 0.5, delta = 0.037)
power.roc.test(whole, ncases = 100, sig.level = 0.01)
power.roc.test(c(whole, FPR11 = 0.2, FPR12 = 0, FPR21 = 0.2, FPR22 = 0), power = 0.8)

a <- roc(aSAH$outcome, aSAH$s100b, percent = TRUE)
b <- roc(aSAH$outcome, aSAH$wfns)
power.roc.test(a)
power.roc.test(a, power = 0.9, kappa = 3)
power.roc.test(a, b, power = 0.9, kappa = 3) # known deviation
power.roc.test(a, b, method = "obuchowski") # known deviation
