library(pROC)
curve <- roc(aSAH$outcome, aSAH$s100b)
percent <- roc(aSAH$outcome, -aSAH$ndka, percent = TRUE)

coords(curve)
coords(curve$auc)
coords(curve, "best", ret = "all")
coords(percent, "b", ret = c("t", "se", "topleft"), best.method = "closest.topleft", best.weights = c(3, 0.2))
coords(percent, "local maximas", ret = "all", transpose = TRUE)
coords(curve, c(0.1, 0.5), ret = c("ppv", "npv", "acc", "youden"), as.list = TRUE)
coords(percent, c(80, 90), "spec", ret = "sens", drop = TRUE)
coords(curve, 0.9, "recall", ret = c("threshold", "precision"))
coords(curve, 7.5, "fn")
coords(curve, 0, "fp", ret = "tp") # known deviation
coords(auc(curve), "best") # not run: drops the other arguments

grades <- roc(rep(0:1, each = 10), rep(c(1:3, 1:3), c(5, 1, 4, 2, 1, 7)))
coords(grades, "best") # known deviation
coords(roc(c(0, 0, 1, 1, 0, 0), 1:6, direction = "<"), "local maximas") # known deviation

smoothed <- smooth(curve, n = 30)
coords(smoothed, ret = "all")
coords(smoothed, "best")
coords(smoothed, c(3, 20), "tp", ret = c("sp", "fp"))

partial <- roc(aSAH$outcome, aSAH$s100b, partial.auc = c(90, 100), percent = TRUE)
coords(partial)
coords(partial, "best")
coords(partial, "local maximas", ignore.partial.auc = TRUE)
coords(smooth(partial, n = 30))
