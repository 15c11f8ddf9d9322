d <- survival::pbc[1:100, c("bili", "albumin", "hepato", "stage")]
d$risk <- d$bili / (d$bili + d$albumin)

ResourceSelection::hoslem.test(d$hepato, d$risk, g = 6)
caret::confusionMatrix(factor(1 * (d$risk > 0.4), 1:0), factor(d$hepato), positive = "1")
caret::confusionMatrix(table(d$risk > 0.4, d$hepato == 1), prevalence = 0.1)
caret::confusionMatrix(cut(d$risk, c(0, 0.3, 0.5, 1), 2:4), factor(pmax(d$stage, 2)))
pmsampsize::pmsampsize("b", nagrsquared = 0.3, parameters = 12, prevalence = 0.2, shrinkage = 0.85)
pmsampsize::pmsampsize("c", rsquared = 0.2, parameters = 25, intercept = 1.9, sd = 0.6, mmoe = 1.05)
pmsampsize::pmsampsize("s", csrsquared = 0.3, parameters = 3, rate = 0.1, timepoint = 5, meanfup = 3) # known deviation
