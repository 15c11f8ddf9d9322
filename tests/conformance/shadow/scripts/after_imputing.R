library(mice)
d <- survival::pbc[seq(1, 418, 3), c("time", "status", "age", "sex", "albumin", "chol", "copper", "stage")]
d <- transform(d, dead = as.integer(status == 2), stage = ordered(pmax(stage, 2)), status = NULL)
imp <- mice(d, m = 3, maxit = 1, seed = 1, printFlag = FALSE)

larger <- with(imp, glm(dead ~ age + log(copper) + chol + sex, binomial))
smaller <- lapply(complete(imp, "all"), function(one) glm(dead ~ age, binomial, one))
pooled <- pool(larger)
summary(pooled, conf.int = TRUE, conf.level = 0.9, exponentiate = TRUE)
summary(pool(smaller, dfcom = 40), "all")
tidy(pooled, conf.int = TRUE)
summary(pool(with(imp, glm(dead ~ stage + chol, binomial))))
pool(with(imp, glm(dead ~ splines::ns(chol, 3), binomial))) # known deviation
pool(larger, rule = "reiter2003") # not run: `rule`
pool.scalar(c(0.81, 0.78, 0.8), c(4, 6, 5) / 1e4, n = 120, k = 3)
pool.scalar(c(0.81, 0.78, 0.8), c(4, 6, 5) / 1e4)
D1(larger, as.mira(smaller))
D2(larger, as.mira(smaller))
plain <- with(imp, glm(dead ~ age + chol, binomial))
D3(plain, as.mira(smaller))
D1(plain)
linear <- with(imp, lm(chol ~ age + albumin + copper))
anova(with(imp, lm(chol ~ age)), linear)
D1(linear, with(imp, lm(chol ~ age + copper)))
pool.r.squared(linear)
pool.r.squared(pool(linear), adjusted = TRUE)

# On Python's own imputation, and on those that only R has.
library(rms)
fit <- fit.mult.impute(dead ~ rcs(copper, 3) + age + stage, lrm, imp, pr = FALSE, fitargs = list(x = TRUE, y = TRUE))
predict(fit, type = "fitted")
validate(fit, B = 2) # not run: last imputation
cox <- fit.mult.impute(Surv(time, dead) ~ rcs(chol, 3) + sex, cph, imp, pr = FALSE, fitargs = list(method = "breslow"), subset = d$age > 40)
fastbw(cox, rule = "p")
outside <- Surv(d$time, d$dead)
fit.mult.impute(outside ~ chol + d$age, cph, imp, pr = FALSE)
options(datadist = datadist(complete(imp)))
predict(cox, complete(imp))
Predict(cox, chol = c(200, 400))
nomogram(fit.mult.impute(Surv(time, dead) ~ chol + age, psm, imp, pr = FALSE))
fit.mult.impute(Surv(time, dead) ~ lc + age, psm, imp, pr = FALSE, dtrans = function(one) transform(one, lc = log(copper)))
fit.mult.impute(dead ~ chol + sex, glm, imp, n.impute = 2, pr = FALSE, fitargs = list(family = binomial))
fit.mult.impute(dead ~ chol + sex, lrm, imp, pr = FALSE, robust = TRUE)
areg <- aregImpute(~ dead + age + chol + copper, d, n.impute = 2, nk = 0, pr = FALSE) # not run: no adapter
fit.mult.impute(dead ~ age + log(chol), lrm, areg, d, pr = FALSE)
fit.mult.impute(dead ~ chol, lrm, imp, pr = FALSE, method = "stack") # not run: stacked
