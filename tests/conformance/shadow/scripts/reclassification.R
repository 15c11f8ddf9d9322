library(survival)
library(nricens)
trial <- head(pbc, 150)
trial$death <- as.numeric(trial$status == 2)
z_old <- as.matrix(trial[c("age", "albumin")])
z_new <- trial[c("age", "albumin", "bili")]
p_old <- trial$bili / (trial$bili + 4)
p_new <- trial$bili / (trial$bili + trial$albumin)

set.seed(1)
old <- glm(death ~ age + albumin, binomial, trial, x = TRUE)
new <- glm(death ~ age + albumin + log(bili), binomial, trial, x = TRUE)
nribin(mdl.std = old, mdl.new = new, cut = c(0.4, 0.7), niter = 5)
nribin(event = trial$death, z.std = z_old, z.new = z_new, updown = "diff", cut = 0, niter = 5, link = "probit", msg = FALSE)
nribin(event = trial$death, p.std = fitted(old), p.new = fitted(new), cut = 0.5, niter = 20, alpha = 0.1)
nricens(trial$time, trial$death, p.std = p_old, p.new = p_new, t0 = 2000, cut = c(0.2, 0.4), niter = 5)
nricens(trial$time, trial$death, p.std = p_old, p.new = p_new, t0 = 2000, updown = "diff", cut = 0.01, point.method = "ipw", niter = 0)
weibull <- survreg(Surv(time, death) ~ age, trial, x = TRUE)
get.risk.survreg(weibull, 2000)

cox_old <- coxph(Surv(time, death) ~ age + albumin, trial, x = TRUE)
cox_new <- coxph(Surv(time, death) ~ age + albumin + bili, trial, x = TRUE)
get.risk.coxph(cox_old, 1000.5) # known deviation
nricens(mdl.std = cox_old, mdl.new = cox_new, t0 = 1000.5, cut = 0.3, niter = 3) # known deviation
nricens(trial$time, trial$death, z.std = z_old, z.new = z_new, t0 = 1000.5, cut = 0.3, niter = 3) # known deviation
nricens(trial$time, trial$death + 1, p.std = p_old, p.new = p_new, t0 = 3000, cut = 0.3, niter = 0) # known deviation
nribin(event = trial$death, p.std = p_old, p.new = p_new, updown = "diff", cut = c(0.1, 0.2), niter = 0) # not run: recycles
