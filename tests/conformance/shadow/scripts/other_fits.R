d <- survival::pbc[1:100, c("time", "sex", "bili", "albumin", "stage", "hepato")]

graded <- MASS::polr(factor(stage) ~ albumin + log(bili) + sex, d, Hess = TRUE)
summary(graded)
confint(graded, level = 0.9)
predict(graded, d[1:5, ], type = "probs")
predict(graded, d[1:5, ])
MASS::polr(factor(stage) ~ albumin + time, d, Hess = TRUE) # known deviation
MASS::polr(factor(stage) ~ albumin, d, method = "probit") # not run: `method`

firth <- logistf::logistf(factor(hepato) ~ albumin + sex, d, alpha = 0.1)
summary(firth)
confint(firth)

studies <- data.frame(y = c(0.2, 0.9, 0.5, 1.3, 0.1, NA, 0.7), se = c(0.2, 0.1, 0.3, 0.2, 0.15, 0.1, 0.25), year = 1:7)
pooled <- metafor::rma(y, sei = se, data = studies, test = "knha", level = 90)
summary(pooled)
predict(pooled, transf = exp)
metafor::rma.uni(studies$y, studies$se^2, method = "FE")
metafor::rma(y, se^2, mods = ~year, data = studies[-6, ], method = "DL", test = "knha")
metafor::rma(y, sei = se, data = studies, subset = year < 5) # known deviation
