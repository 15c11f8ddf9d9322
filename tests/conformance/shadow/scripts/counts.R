d <- survival::pbc[1:150, c("sex", "stage", "trt", "hepato", "spiders")]
d$arm <- c("b", "A")[d$trt]

chisq.test(d$stage, d$arm)
chisq.test(table(d$sex, d$trt))
chisq.test(table(d$stage), p = 1:4, rescale.p = TRUE)
chisq.test(d$sex, d$trt, simulate.p.value = TRUE, B = 10) # not run: random tables
fisher.test(d$hepato, d$arm, alternative = "less", conf.level = 0.9)
fisher.test(table(d$stage, d$trt))
fisher.test(matrix(c(3, 1, 1, 3), 2)) # known deviation
mcnemar.test(d$hepato, d$spiders)
mcnemar.test(matrix(c(9, 4, 4, 7), 2))
mcnemar.test(matrix(c(9, 4, 2, 7, 8, 1, 3, 5, 6), 3))
binom.test(sum(d$hepato), nrow(d), 0.4)
binom.test(table(d$sex), conf.level = 0.9)
prop.test(12, 40)
prop.test(table(d$sex), p = 0.1, correct = FALSE)
prop.test(c(12, 20), c(40, 45))
prop.test(table(d$stage, d$trt))
