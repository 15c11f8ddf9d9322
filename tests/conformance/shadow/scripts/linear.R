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
