d <- survival::pbc[1:200, c("time", "status", "age", "sex", "bili", "albumin", "chol", "stage", "edema", "hepato")]
d$dead <- as.integer(d$status == 2)
d$fate <- factor(d$status, 0:2, c("alive", "transplant", "dead"))
d$grade <- ordered(pmax(d$stage, 2))
d$swelling <- factor(d$edema)
contrasts(d$swelling) <- contr.sum(3)

# Each way to give the family and the outcome.
plain <- glm(dead ~ age + log(bili) + sex, binomial, d)
glm(factor(dead) ~ age + chol, "binomial", d, maxit = 50)
glm(fate ~ age, binomial("probit"), d)
glm(status == 2 ~ splines::ns(age, 3), binomial(), d, subset = bili > 1)
glm(cbind(stage, 4 - stage) ~ albumin, binomial, d, offset = age / 100)
glm(dead ~ age, binomial, d, epsilon = 1e-2) # not run: `control`

# Contrasts, weights, and terms without an estimate.
coded <- glm(dead ~ grade * age + swelling + I(2 * age), binomial, d)
glm(dead ~ sex + poly(age, 2), binomial, d, contrasts = list(sex = "contr.helmert"), weights = stage - 1)
glm(dead ~ age + I(time > 4400), binomial, d)
glm(dead ~ age, binomial, d, weights = stage / 2.5) # known deviation
glm(dead ~ age + log(bili) + sex, binomial, d, weights = round(albumin * 3000)) # known deviation

# Other families, and lm.
rates <- glm(dead ~ sex + log(bili) + offset(log(time)), poisson, d)
shares <- glm(stage / 4 ~ albumin, binomial, d, weights = rep(4, 200))
spread <- glm(factor(dead) ~ age + grade, quasibinomial, d, weights = albumin)
glm(bili ~ age + sex, Gamma("log"), d)
d$log.bili <- log(d$bili)
line <- lm(albumin ~ log.bili * sex + splines::ns(age, 2) + chol, d, na.action = na.exclude)
ranked <- lm(d$albumin ~ d$grade + d$age, weights = d$stage)
aov(albumin ~ factor(stage), d)

for (fit in list(plain, coded, rates, spread, line, ranked)) {
  summary(fit)
  predict(fit, se.fit = TRUE)
  residuals(fit)
  resid(fit, "pearson")
  confint.default(fit, 2, 0.9)
}
for (fit in list(plain, rates, shares, line, ranked)) confint(fit)
confint(plain, "age", level = 0.8)
confint(coded) # not run: contrasts
predict(plain, d[1:9, ], type = "response")
predict(rates, d[1:9, ], "response", se.fit = TRUE)
predict(line, d[1:20, ], interval = "prediction", level = 0.9)
predict(line, list(log.bili = 1, sex = "f", age = 50, chol = 300), interval = "conf")
predict(plain, type = "terms") # not run: `type`
centred <- glm(dead ~ I(age - mean(age)) + log(scale(bili) + 2), binomial, d)
predict(centred, d[1:9, ]) # known deviation
gap <- lm(albumin ~ sex * factor(hepato), d, subset = sex == "f" | hepato == 0)
predict(gap, d[1:30, ]) # known deviation

lm(bili ~ factor(id), survival::pbc[1:3, ])
lm(terms(time ~ sex * age + bili, keep.order = TRUE), survival::pbc) # not run: formula
glm(status == 2 ~ factor(id) + sex + age, binomial, survival::pbc[1:60, ]) # not run: every outcome
