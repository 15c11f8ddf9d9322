library(survival)
d <- pbc[1:312, ]
d$dead <- as.integer(d$status == 2)

g <- glm(dead ~ age + bili, binomial, d)
predict(g, d, type = "response")
