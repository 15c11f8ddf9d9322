library(ROCR)
d <- mtcars[1:20, ]
scores <- prediction(d$mpg, d$vs)
performance(scores, "tpr", "fpr")
performance(scores, measure = "prec", x.measure = "rec")
performance(scores, "auc")
performance(scores, "auc", fpr.stop = 0.2)
performance(scores, "f", alpha = 0.3)
performance(scores, "cost", cost.fn = 4)
performance(scores, "lift", "rpp")
performance(scores, "phi", "odds")
performance(scores, "aucpr") # not run: in a way of its own
performance(scores, "rch") # not run: `measure`

prediction(d$wt, ifelse(d$vs == 1, "straight", "V"), label.ordering = c("straight", "V"))
folds <- prediction(split(d$qsec, 1:2), split(factor(d$vs), 1:2))
performance(folds, "sens", "spec")
performance(prediction(cbind(d$hp, d$wt), cbind(d$vs, d$vs)), "auc")
