library(pROC)
d <- aSAH
d$poor <- as.integer(d$outcome == "Poor")
d$text <- ifelse(d$poor == 1, "dead", "Living")
d$gappy <- replace(d$ndka, c(3, 40), NA)
set.seed(1)

curve <- roc(d$outcome, d$s100b)
roc(d$poor == 1, d$gappy, direction = ">", percent = TRUE)
roc(d$text, d$wfns, levels = c("Living", "dead"), auc = FALSE)
roc(d$text, ordered(d$wfns, 5:1))
roc(d$gos6, d$age, levels = c(5, 1))
roc(controls = d$gappy[d$poor == 0], cases = d$gappy[d$poor == 1])
roc(outcome ~ log(ndka), d, subset = age > 40, ci = TRUE, conf.level = 0.9)
both <- roc(poor ~ s100b + wfns, data = d, ci = TRUE)
roc(poor ~ age + gappy, d, na.action = na.omit)
roc(d, outcome, s100b, partial.auc = c(100, 80), percent = TRUE, ci = TRUE, boot.n = 10) # known deviation
roc(d, "outcome", "wfns", ret = "all_coords")
roc_(d, "poor", "age", ci = TRUE, of = "se", specificities = 0.5, boot.n = 10)
roc(d$poor, d$s100b, smooth = TRUE, smooth.n = 20, ci = TRUE, boot.n = 5)
roc(d$poor, d$s100b, plot = TRUE, print.auc = TRUE, col = "red", legacy.axes = TRUE, show.thres = TRUE, main = "S100B")
plot.roc(d$outcome, d$ndka, ci = TRUE, of = "thresholds", thresholds = "best", boot.n = 10)
plot.roc(outcome ~ age, d, print.thres = TRUE)
lines.roc(d$outcome, d$wfns, lty = 2)
lines.roc(outcome ~ ndka, d, percent = TRUE)
roc(d$poor, d$s100b, cutoff = 3) # not run: `cutoff` is not understood
roc(d$poor, d$gappy, na.rm = FALSE) # not run: R gives no curve

smoothed <- smooth(curve)
smooth(smoothed, method = "density", bw = 0.1, n = 64)
smooth(roc(d$poor, d$age, partial.auc = c(0.8, 1)), "fitdistr", density = "lognormal")
smooth(curve, "density", bw = "SJ") # not run: `bw`

auc(curve)
auc(both$wfns, partial.auc = c(0.9, 1), partial.auc.focus = "se", partial.auc.correct = TRUE)
auc(smoothed, partial.auc = c(0.5, 1))
auc(d$poor, d$s100b, direction = ">", partial.auc = c(0.9, 1), partial.auc.correct = TRUE)
auc(outcome ~ ndka, d, percent = TRUE)
