library(survival)
d <- pbc[1:150, c("time", "status", "age", "sex", "bili", "albumin", "protime", "stage", "hepato")]
d$dead <- as.integer(d$status == 2)
d$stage <- factor(pmax(d$stage, 2))

large <- glm(dead ~ age + sex + log(bili) * hepato + stage, binomial, d)
small <- glm(dead ~ age, binomial, d)
line <- lm(albumin ~ age + sex + log(bili) + stage, d)
counts <- glm(dead ~ age + sex + stage + offset(log(time)), quasipoisson, d)
cox <- coxph(Surv(time, dead) ~ age + sex + log(bili) + protime, d)

for (fit in list(large, line, counts)) anova(fit)
anova(small, large, test = "Chisq")
anova(line, lm(albumin ~ age, d))
anova(large, test = "Rao") # not run: `test`
summary(aov(albumin ~ stage * sex, d))
for (fit in list(large, line, counts, cox)) drop1(fit, test = "Chisq")
drop1(line, ~ age + stage, test = "F", k = 3)
add1(small, ~ . + sex + stage + age:sex, test = "LRT")
add1(cox, c("albumin", "age:sex"), k = 3)
for (fit in list(small, line, counts)) car::Anova(fit)
for (fit in list(large, line, cox)) suppressWarnings(car::vif(fit))
lmtest::lrtest(small, large)
lmtest::lrtest(large)
for (fit in list(line, counts)) lmtest::coeftest(fit)
lmtest::lrtest(line, lm(albumin ~ age, d))

# What was selected is a fit like any other.
for (fit in list(large, line, cox)) {
  chosen <- step(fit, trace = 0)
  confint(chosen)
  MASS::stepAIC(fit, list(lower = ~age, upper = ~ . + age:sex + protime), k = log(150), trace = FALSE)
}
grown <- step(small, formula(large), direction = "forward", trace = 0)
predict(grown, d[1:5, ], type = "response")
step(large, steps = 0, trace = 0) # not run: `steps`
MASS::stepAIC(aov(log(Days + 2.5) ~ Sex * Age * Lrn, MASS::quine), k = 0.01, trace = FALSE)
