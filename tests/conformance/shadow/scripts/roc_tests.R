library(pROC)
d <- aSAH
d$gappy <- replace(d$ndka, c(3, 40), NA)
a <- roc(d$outcome, d$s100b)
b <- roc(d$outcome, d$wfns)
gappy <- roc(d$outcome, d$gappy)
turned <- roc(d$outcome, -d$age)
men <- roc(outcome == "Poor" ~ s100b, d, subset = gender == "Male", percent = TRUE)
set.seed(1)

roc.test(a, b, conf.level = 0.9)
roc.test(a$auc, gappy, alternative = "greater")
roc.test(a, men)
roc.test(turned, b, boot.n = 10)
roc.test(a, b, paired = FALSE, method = "bootstrap", boot.n = 10, boot.stratified = FALSE)
roc.test(a, b, reuse.auc = FALSE, partial.auc = c(1, 0.8), partial.auc.correct = TRUE, boot.n = 10)
roc.test(a, b, method = "specificity", specificity = 0.8, boot.n = 10)
roc.test(d$outcome, d$s100b, d$gappy, percent = TRUE, method = "sens", sensitivity = 70, boot.n = 10)
roc.test(d$outcome, d[c("age", "wfns")])
roc.test(d$outcome, cbind(d$age, d$ndka))
roc.test(outcome ~ s100b + ndka, d)
roc.test(a, b, method = "venkatraman", boot.n = 10) # known deviation
roc.test(a, men, method = "venkatraman", boot.n = 10) # known deviation
roc.test(c(0, 0, 1, 1), 1:4, rep(1, 4)) # known deviation
roc.test(smooth(a, n = 20), b, boot.n = 5)

var(a)
var(men$auc, method = "bootstrap", boot.n = 10)
var(smooth(a, n = 30), boot.n = 5)
var(a, method = "obuchowski") # known deviation
var(d$age)

cov(a, b)
cov(a, b, method = "obuchowski") # known deviation
cov(auc(a), turned, boot.n = 10)
cov(smooth(a), men)
cov(smooth(a, n = 20), b, boot.n = 5)
cov(roc(d$outcome, replace(d$age, 1:2, NA)), roc(d$outcome, replace(d$ndka, 3:4, NA))) # not run: pairs the wrong ones

are.paired(a, gappy)
are.paired(auc(a), men)
are.paired(smooth(a), b)
