library(pROC)
ci.auc(roc(aSAH$outcome == "Poor", aSAH$s100b))
ci.auc(roc(c(0, 0, 0, 1, 1, 1), 1:6)) # known deviation
