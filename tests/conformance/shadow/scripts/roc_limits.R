library(pROC)
y <- aSAH$outcome
x <- aSAH$ndka
curve <- roc(y, x)
percent <- roc(y, x, percent = TRUE)
smoothed <- smooth(curve, n = 30)
set.seed(1)

ci(curve)
ci(y, x, conf.level = 0.9)
ci(outcome ~ ndka, aSAH, of = "sp", sensitivities = 0.5, boot.n = 10)
ci(smoothed, boot.n = 5)
ci(auc(percent))

ci.auc(percent, method = "boot", boot.n = 10, boot.stratified = FALSE)
ci.auc(curve$auc, conf.level = 0.8)
ci.auc(smoothed, boot.n = 5)
ci.auc(outcome ~ wfns, aSAH)
ci.auc(curve, reuse.auc = FALSE, partial.auc = c(0.3, 0.7), partial.auc.correct = TRUE, boot.n = 10)
ci.auc(c(0, 0, 0, 1, 1, 1), 1:6) # known deviation

ci.se(curve, boot.n = 10) # known deviation
ci.se(y, x, percent = TRUE, specificities = c(40, 60), boot.n = 10)
ci.se(outcome ~ ndka, aSAH, specificities = 0.5, boot.n = 10)
ci.sp(percent, 50, boot.n = 10, conf.level = 0.8)
ci.sp(y, x, sensitivities = 0.5, boot.n = 10)
ci.sp(outcome ~ ndka, aSAH, sensitivities = 0.5, boot.n = 10)

ci.thresholds(curve, boot.n = 10) # known deviation
ci.thresholds(y, x, thresholds = "best", boot.n = 10)
ci.thresholds(outcome ~ ndka, aSAH, thresholds = c(10, 15), percent = TRUE, boot.n = 10)
ci.thresholds(rep(0:1, each = 10), rep(c(1:3, 1:3), c(5, 1, 4, 2, 1, 7)), thresholds = "best", boot.n = 10) # known deviation

ci.coords(curve, "best", ret = c("threshold", "sp", "1-npv", "tp"), best.policy = "random", boot.n = 10)
ci.coords(y, x, x = c(10, 15), ret = c("threshold", "youden", "lr_pos", "fn"), boot.n = 10)
ci.coords(outcome ~ ndka, aSAH, x = 0.41, input = "fpr", ret = "ppv", boot.n = 10)
ci.coords(percent, 10, ret = "ppv", boot.n = 10) # not run: mixes fractions and percentages
ci.coords(roc(rep(0:1, 4), 1:8), "best", best.policy = "omit", boot.n = 20) # known deviation

ci.se(smoothed, c(0.5, 0.9), boot.n = 5)
ci.sp(smooth(percent, n = 30), 50, boot.n = 5)
ci.coords(smoothed, 0.2, "fpr", ret = c("ppv", "tp"), boot.n = 5)
ci.auc(smooth(roc(rep(0:1, each = 6), c(1:5, 9, 4.5, 6:8, 10, 11)), n = 20), boot.n = 10) # not run: rounding error
