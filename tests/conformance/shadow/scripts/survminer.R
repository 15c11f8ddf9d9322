library(survival)
library(survminer)
d <- veteran[seq(1, 137, 2), ]

fit <- survfit(Surv(time, status) ~ celltype, d, conf.type = "log-log")
drawn <- ggsurvplot(fit, d, pval = TRUE, risk.table = TRUE, break.time.by = 100, palette = "Dark2")
surv_pvalue(fit)
surv_pvalue(fit, veteran) # not run: not the rows of its curves
surv_pvalue(fit, d, method = "TW") # not run: `method`
surv_median(surv_fit(Surv(time, status) ~ trt, d, conf.type = "plain"))
pairwise_survdiff(Surv(time, status) ~ celltype, d, "holm", rho = 1)
summary(surv_cutpoint(d, "time", "status", c("age", "karno"), minprop = 0.2))
