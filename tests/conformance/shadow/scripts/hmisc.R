library(Hmisc)
library(survival)
d <- transform(pbc[seq(1, 418, 2), ], death = status == 2)
old <- d$age / 100
new <- d$chol / (d$chol + 400)

rcorr.cens(d$bili, Surv(d$time, d$death))
rcorr.cens(new, d$death)
rcorr.cens(d$sex == "m", d$stage)
rcorr.cens(d$bili, d$death, outx = TRUE) # not run: `outx`
rcorrcens(Surv(time, status == 2) ~ log(bili) + chol + sex, data = d)
rcorrcens(Surv(d$time, d$death) ~ old)
rcorrcens(death ~ new, data = d)
rcorrcens(death ~ factor(stage), data = d) # not run: more than two levels
rcorrp.cens(old, new, Surv(d$time, d$death))
somers2(new, d$death)
somers2(d$bili, d$hepato, weights = d$albumin)
improveProb(old, new, d$death)
