d <- survival::pbc[1:40, c("age", "bili", "hepato")]
set.seed(1)
found <- boot::boot(d, function(d, i) c(mean(d$bili[i]), sd(d$age[i])), 199, strata = d$hepato) # not run: no adapter
boot::boot.ci(found, index = 2)
boot::boot.ci(found, c(0.8, 0.9), c("perc", "bca"))
boot::boot.ci(found, type = "stud") # not run: studentised
weighted <- boot::boot(d, function(d, w) sum(d$bili * w), 99, stype = "w") # not run: no adapter
boot::boot.ci(weighted, type = "bca") # not run: plain bootstrap
