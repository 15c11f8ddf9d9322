d <- transform(survival::pbc[1:150, ], death = as.numeric(status == 2))
d$risk <- round(d$bili / (d$bili + d$albumin), 2)

CalibrationCurves::val.prob.ci.2(d$risk, d$death)
CalibrationCurves::val.prob.ci.2(logit = log(d$bili) / 2 + (d$age - 50) / 40 + d$id / 1000, y = d$death, cl.level = 0.9, xlab = "Risk", g = 5)
CalibrationCurves::val.prob.ci.2(d$risk, d$death, smooth = "rcs") # not run: smooth

set.seed(1)
rmda::decision_curve(death ~ risk, d, fitted.risk = TRUE, confidence.intervals = "none")
rmda::decision_curve(death ~ age + log(bili) + chol, d, thresholds = 0:10 / 10, bootstraps = 40)
rmda::decision_curve(death ~ age, d, binomial(), thresholds = c(0.3, 0.5), confidence.intervals = 0.8, bootstraps = 10)
rmda::decision_curve(death ~ age, d, policy = "opt-out", confidence.intervals = NA) # not run: policy
