library(rms)
library(survival)
whole <- transform(pbc[1:312, ], death = status == 2, arm = c("drug", "placebo")[trt], tall = albumin > 3.5)
whole$rank <- ordered(pmax(whole$stage, 2))
label(whole$age) <- "Age"
dd <- datadist(whole)
dd$limits["Adjust to", "age"] <- 55
options(datadist = "dd")
d <- whole[seq(1, 312, 2), ]

binary <- lrm(death ~ rcs(age, 3) * arm + log(bili) + tall + sex, d, x = TRUE, y = TRUE)
anova(binary)
anova(binary, test = "LR")
anova(binary, age) # not run: not understood
summary(binary)
summary(binary, age = c(40, 50, 60), sex = "m", conf.int = 0.9)
summary(binary, bili = c(1, 2), est.all = FALSE)
contrast(binary, list(arm = "drug", age = c(40, 60)), list(arm = "placebo", age = c(40, 60)), type = "joint")
contrast(binary, list(arm = "drug"), list(arm = "placebo"))
Predict(binary, np = 5)
Predict(binary, age, arm, fun = plogis, np = 5)
Predict(binary, age = c(40, 60), sex = "m", ref.zero = TRUE, fun = exp)
Predict(binary, bili, fun = sqrt) # not run: `fun`

ordinal <- lrm(stage ~ albumin + sex, d)
summary(ordinal)
scored <- lrm(death ~ rank, d)
summary(scored) # not run: ordered factor
Predict(ordinal, albumin, kint = 2, np = 4)

hazard <- cph(Surv(time, death) ~ rcs(bili, 3) + age + strat(arm), d, x = TRUE, y = TRUE, surv = TRUE)
anova(hazard)
summary(hazard)
Predict(hazard, bili, ref.zero = TRUE, np = 5)
Predict(hazard, np = 3)
Predict(hazard, age, arm, time = 1000, np = 4)
Predict(hazard, age, time = 1000, fun = function(x) 1 - x, np = 3)
survest(hazard, whole[1:5, ], times = 1000)
survest(hazard, times = 1000, conf.int = FALSE)
plain <- cph(Surv(time, death) ~ bili + age, d, x = TRUE, y = TRUE)
survest(plain, whole[1:5, ], times = c(500, 1000), conf.int = 0.9)

survest(cph(Surv(time, death) ~ bili, d, surv = TRUE), linear.predictors = c(0, 0.5, 1), times = c(500, 1000))

linear <- ols(albumin ~ rcs(bili, 3) * arm + age, d)
anova(linear)
summary(linear)
Predict(linear, bili, arm, np = 4)
Predict(linear, age, ref.zero = TRUE, np = 4)
Predict(orm(stage ~ albumin + sex, d), albumin, fun = plogis, np = 4)

weibull <- psm(Surv(time, death) ~ bili + age, d) # known deviation
summary(weibull)
survest(weibull, whole[1:5, ], times = 1000)
