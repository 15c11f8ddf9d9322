d <- survival::pbc[1:120, c("age", "sex", "bili", "albumin", "chol", "stage", "trt")]
d$arm <- c("b", "A")[d$trt]
few <- d[1:30, ]

t.test(chol ~ arm, d, subset = age > 40)
t.test(d$age[d$trt == 1], d$age[d$trt == 2], "g", mu = 1, var.equal = TRUE, conf.level = 0.9)
t.test(d$chol, 100 * d$albumin, paired = TRUE)
t.test(d["chol"], mu = 300)
wilcox.test(log(d$bili) ~ d$sex, correct = FALSE)
wilcox.test(age ~ trt, few, alternative = "less")
wilcox.test(few$age, mu = 55)
wilcox.test(d$bili, d$albumin, paired = TRUE)
wilcox.test(bili ~ trt, d, conf.int = TRUE) # not run: Hodges-Lehmann
kruskal.test(chol ~ stage, d)
kruskal.test(split(d$bili, d$stage))
bartlett.test(age ~ stage, d)
bartlett.test(d$chol, d$arm)
oneway.test(age ~ stage, d)
var.test(age ~ sex, d)
var.test(d$chol, d$age)
shapiro.test(d$chol)
ks.test(few$age, "pnorm", mean(few$age), sd = 10)
ks.test(age ~ trt, few)
ks.test(d$bili, d$albumin)
ks.test(bili ~ trt, few) # not run: ties
p.adjust(c(0.04, 0.001, NA, 0.3), "fdr")
p.adjust(c(0.04, 0.001, 0.3), n = 6)
