d <- survival::pbc[1:150, c("time", "status", "age", "sex", "bili", "albumin")]
fits <- list(glm(status == 2 ~ age + sex, binomial, d), lm(albumin ~ age + log(bili), d),
             survival::coxph(survival::Surv(time, status == 2) ~ age + log(bili), d))
for (fit in fits) {
  broom::tidy(fit)
  broom::tidy(fit, conf.int = TRUE, conf.level = 0.9, exponentiate = TRUE)
  broom::glance(fit)
}
