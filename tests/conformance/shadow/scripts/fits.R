library(survival)
d <- pbc[1:312, ]
d$dead <- as.integer(d$status == 2)

fit <- coxph(Surv(time, dead) ~ age + log(bili) + sex, data = d, x = TRUE)
coxph(Surv(time, dead) ~ age, d, tt = identity) # not run: `tt`
g <- glm(dead ~ age + bili, binomial, d)
predict(g, d, type = "response")
