library(rms)
library(survival)
d <- pbc[seq(1, 418, 2), ]
d$death <- d$status == 2
d$fate <- ifelse(d$death, "dead", "alive")
d$arm <- c("drug", "placebo")[d$trt]
d$grade <- factor(d$stage)
d$rank <- ordered(d$stage)
label(d$age) <- "Age"
units(d$time) <- "Day"

binary <- lrm(death ~ rcs(age, 3) * sex + log(bili) + chol, d, x = TRUE, y = TRUE)
smaller <- update(binary, . ~ age + chol)
text <- lrm(fate ~ arm + rank + albumin, data = d)
coded <- lrm(hepato + 1 ~ rcs(bili, 3) + sex, d, subset = stage > 1, weights = trt)
ridge <- lrm(death ~ rcs(age, 4) + grade, d, penalty = list(simple = 1, nonlinear = 5))
shifted <- lrm(death ~ age + offset(log(bili)), d)
ordinal <- lrm(stage ~ albumin + sex, d, x = TRUE, y = TRUE)
lrm(death ~ age, d, weights = albumin, normwt = TRUE) # not run: `normwt`
lrtest(smaller, binary)
vif(binary)
robcov(binary, d$id %% 40)
robcov(ordinal)
logit <- binary$linear.predictors
lrm.fit(logit / 2, binary$y)
lrm.fit(0.1 * d$status + 0.2 * (d$id %% 5) + 0.3 * (d$id %% 7), d$death)
lrm.fit(y = binary$y, offset = logit / 2)
lrm.fit(cbind(d$age, d$albumin), d$fate, offset = log(d$bili), weights = d$stage %in% 3:4 + 1)

hazard <- cph(Surv(time, death) ~ age + log(bili) + arm + strat(sex), d, x = TRUE, y = TRUE, surv = TRUE, time.inc = 365)
with(subset(d, stage > 1), cph(Surv(time, death) ~ rcs(age, 3) + grade, method = "breslow"))
cph(Surv(time, status == 2) ~ age + rank, d)
cph(Surv(time, death) ~ age + cluster(id %% 30), d, weights = albumin)
robcov(hazard)

weibull <- psm(Surv(time, death) ~ age + log(bili) + sex, d) # known deviation
normal <- psm(Surv(time, death) ~ age + chol, d, dist = "lognormal") # known deviation
vif(weibull)

orm(stage ~ albumin + sex, d)
# Equal calls in two functions each keep their own line.
lapply(c("probit", "cloglog"), function(family) orm(stage ~ albumin, d, family = family)) # not run: `family`
lapply("logistic", function(family) orm(stage ~ albumin, d, family = family))
linear <- ols(albumin ~ rcs(age, 3) + sex + chol, d, weights = bili)
vif(linear)

d$arm <- replace(c("a", "b", "c")[d$id %% 3 + 1], 1:24, c("", "", " ", NA))
lrm(death ~ arm * age, d) # known deviation
ols(bili ~ arm, d) # known deviation
d <- d[!is.na(d$arm), ]
lrm(death ~ catg(arm) + age, d)
cph(Surv(time, death) ~ strat(arm) + age, d)
ols(bili ~ scored(stage) + age, d)
lrm(y ~ x, data.frame(x = 1:5, y = c(0, 1, 0, 1, 0), w = c(1, 2, 3, 2, 1)), weights = w)
both <- cbind(age = d$age, albumin = d$albumin)
anova(lrm(death ~ both + sex, d)) # not run: matrix
lrm(death ~ both * sex, d) # not run: formula
