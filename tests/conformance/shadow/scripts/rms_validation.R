library(rms)
library(survival)
d <- transform(pbc[1:312, ], death = status == 2, arm = c("drug", "placebo")[trt])

binary <- lrm(death ~ rcs(age, 3) + log(bili) + arm + albumin, d, x = TRUE, y = TRUE)
validate(binary, B = 10, group = d$death)
validate(binary, method = "crossvalidation", B = 3, bw = TRUE, rule = "p", sls = 0.1, type = "individual", force = 3)
calibrate(binary, cmethod = "KM", B = 10)
calibrate(binary, method = ".632", B = 25, predy = 1:5 / 10)
fastbw(binary)
fastbw(binary, rule = "p", sls = 0.01)
pentrace(binary, c(1, 5))
pentrace(binary, list(simple = 0:1, nonlinear = c(1, 10)), which = "bic")
set.seed(2)
rare <- lrm(death ~ age + ascites, d, x = TRUE, y = TRUE)
validate(rare, B = 10) # known deviation
ordinal <- lrm(stage ~ albumin + age + sex, d, x = TRUE, y = TRUE)
validate(ordinal, B = 5) # known deviation
fastbw(ordinal)

risk <- predict(binary, type = "fitted")
val.prob(risk, d$death, pl = FALSE)
val.prob(logit = predict(binary), y = as.numeric(d$death), pl = FALSE)
val.prob(replace(risk, 1, 0), d$death, pl = FALSE) # known deviation
val.prob(rep(0.3, 312), d$death, pl = FALSE) # known deviation

hazard <- cph(Surv(time, death) ~ log(bili) + age + arm, d, x = TRUE, y = TRUE, surv = TRUE, time.inc = 1000)
validate(hazard, B = 5, dxy = TRUE)
calibrate(hazard, cmethod = "KM", method = "boot", u = 1000, m = 312 / 3.5, B = 3)
calibrate(hazard, cmethod = "KM", u = 1000, cuts = c(0, 0.7, 0.9, 1), B = 3)
calibrate(hazard, u = 1000, B = 3)
calibrate(hazard, cmethod = "KM", u = 2000, m = 100, B = 3) # known deviation
new <- transform(d[seq(1, 312, 2), ], bili = bili / 2)
val.surv(hazard, new, Surv(new$time, new$death), u = 1000)
groupkm(1 - risk, Surv(d$time, d$death), u = 1000, g = 3)

normal <- psm(Surv(time, death) ~ log(bili) + age, d, x = TRUE, y = TRUE, dist = "lognormal") # known deviation
validate(normal, B = 5) # known deviation
calibrate(normal, cmethod = "KM", u = 1000, m = 100, B = 16)
constant <- psm(Surv(time, death) ~ age, d, x = TRUE, y = TRUE, dist = "exponential") # known deviation
calibrate(constant, cmethod = "KM", u = 1000, m = 100, B = 2) # not run: Weibull
val.prob(risk, d$death, group = d$age > 50) # not run: group
three <- lrm(status ~ age + albumin, d, x = TRUE, y = TRUE)
calibrate(three, kint = 2, predy = 1:19 / 20, B = 12)
