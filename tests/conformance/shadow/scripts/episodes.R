library(survival)
d <- pbc[seq(1, 418, 6), c("id", "time", "status", "age", "sex")]

d$time[3] <- NA
pieces <- survSplit(Surv(time, status == 2) ~ ., d, cut = c(1000, 2000), episode = "period", id = "row")
survSplit(Surv(tstart, time, event) ~ age, pieces, cut = 1500, end = "to")
survSplit(d, cut = 1000, end = "time", event = "status", zero = -1) # not run: formula

d <- d[-3, ]
long <- finegray(Surv(time, factor(status)) ~ ., d, etype = "2")
coxph(Surv(fgstart, fgstop, fgstatus) ~ age, long, weights = fgwt, cluster = id)
finegray(Surv(time %/% 200 + 1, factor(status)) ~ age, d, weights = age, prefix = "x")
finegray(Surv(time, factor(status)) ~ age + strata(sex), d) # not run: strata
