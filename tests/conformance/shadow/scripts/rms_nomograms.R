library(rms)
library(survival)
whole <- transform(pbc[1:312, ], death = status == 2, arm = c("drug", "placebo")[trt])
label(whole$age) <- "Age"
options(datadist = datadist(whole))
d <- whole[seq(1, 312, 2), ]

binary <- lrm(death ~ rcs(age, 3) * arm + bili + edema + sex, d)
nomogram(binary, fun = plogis, fun.at = c(0.1, 0.5, 0.9), lp = FALSE, funlabel = "Risk")
nomogram(binary, bili = c(1, 5, 10), fun = c(function(x) 1 / (1 + exp(-x)), function(x) 1 - plogis(x)), maxscale = 10)
nomogram(binary, fun = function(x) plogis(x / 2)) # not run: `fun`
ordinal <- lrm(stage ~ albumin * age, d)
nomogram(ordinal, interact = list(age = c(40, 60)), kint = 2, fun = list(plogis, function(x) plogis(x - coef(ordinal)[2] + coef(ordinal)[3])))

hazard <- cph(Surv(time, death) ~ bili + age + arm, d, surv = TRUE)
surv <- Survival(hazard)
middle <- Quantile(hazard)
by_three <- function(x) surv(3 * 365, lp = x)
nomogram(hazard, fun = list(function(x) surv(365, x), function(x) 1 - by_three(x)), fun.at = c("0.9", "0.5", "0.2"))
nomogram(hazard, fun = function(x) middle(lp = x), fun.at = c(1000, 2000, 3000))
nomogram(hazard, fun = exp, fun.at = c(0.5, 1, 2))
stratified <- cph(Surv(time, death) ~ bili + age + strat(sex) + strat(arm), d, surv = TRUE)
surv <- Survival(stratified)
nomogram(stratified, fun = list(function(x) surv(500, x, 2), function(x) surv(900, x, stratum = "sex=m.arm=placebo")))

for (dist in c("weibull", "lognormal")) {
  parametric <- psm(Surv(time, death) ~ bili + age, d, dist = dist) # known deviation
  surv <- Survival(parametric)
  middle <- Quantile(parametric)
  nomogram(parametric, fun = list(function(x) surv(1000, x), function(x) middle(lp = x)))
}
