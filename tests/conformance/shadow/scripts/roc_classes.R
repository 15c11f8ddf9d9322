library(pROC)
d <- aSAH
graded <- multiclass.roc(d$gos6, d$s100b)
auc(graded)
ci.auc(graded$rocs[[2]])
multiclass.roc(gos6 ~ wfns, d, levels = c(5, 3, 4), direction = "<", percent = TRUE)
multiclass.roc(d$gos6, d$age, partial.auc = c(0.8, 1))

scores <- cbind(`5` = -d$age, `1` = d$s100b, `3` = d$ndka, other = 0)
auc(multiclass.roc(as.numeric(as.character(d$gos6)), scores), partial.auc = c(0.7, 1))
flowers <- setNames(iris[c(2:5)], c("setosa", "versicolor", "virginica", "species"))
multiclass.roc(species ~ ., flowers, direction = "<")
