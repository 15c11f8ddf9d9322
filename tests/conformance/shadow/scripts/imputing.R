library(mice)
# The order of tied donors depends on the BLAS, unless their means are exact. R's own product keeps the ties.
mice(nhanes2[c("age", "bmi")], 1, maxit = 1, seed = 1, printFlag = FALSE)
options(matprod = "internal")

d <- survival::pbc[seq(1, 418, 4), c("time", "status", "age", "sex", "albumin", "chol", "copper", "hepato", "stage", "edema")]
d$dead <- d$status == 2
d$hazard <- nelsonaalen(d, time, dead)
nelsonaalen(transform(d, time = replace(time, 3, NA)), "time", "dead")
d <- transform(d, hepato = factor(hepato), stage = ordered(replace(stage, 1:6, NA)), edema = factor(replace(edema, 8:12, NA)), status = NULL)
md.pattern(d, plot = FALSE)
md.pattern(as.matrix(nhanes), plot = FALSE)

# The seed as an argument, and the generator's place. Each way to take the tables.
imp <- mice(d, m = 2, maxit = 2, seed = 1, print = FALSE)
complete(imp)
mice.mids(mice(nhanes2, 2, maxit = 1, printFlag = FALSE), maxit = 2, print = FALSE)
complete(imp, 2:1, include = TRUE)
for (action in c("all", "broad", "repeated", "stacked")) complete(imp, action, include = action == "repeated")
complete(imp, "long", order = "first")
long <- complete(imp, "long", include = TRUE)
complete(as.mids(long), 2)
names(long)[names(long) == ".imp"] <- "number"
as.mids(long, .imp = "number", .id = ncol(long))
runif(3)
mice(nhanes2, 1, c("", "norm", "logreg", "pmm"), maxit = 1, visitSequence = "monotone", donors = 3, printFlag = FALSE)

# A dry run, and a derived column.
d <- cbind(d, ratio = d$chol / d$albumin, id = seq_len(nrow(d)), note = "a")
dry <- mice(d, maxit = 0)
method <- replace(dry$method, "ratio", "~ I(chol / albumin)")
predictors <- dry$predictorMatrix
predictors[, c("id", "ratio")] <- 0
mice(d, 1, method, predictors, maxit = 2, seed = 2, printFlag = FALSE, ignore = d$age > 65)
chosen <- quickpred(d[1:10], mincor = 0.2, minpuc = 0.3, include = c("dea", "hazard"), exclude = "time")
mice(d[1:10], 1, "pmm", chosen, maxit = 1, seed = 3, printFlag = FALSE)
mice(nhanes2, 1, defaultMethod = c("norm", "logreg", "polyreg", "polr"), maxit = 1, visitSequence = 4:2, seed = 4, printFlag = FALSE)

# What follows an imputation that Python lacks is still checked.
other <- mice(nhanes, 1, "midastouch", maxit = 1, printFlag = FALSE) # not run: lacks its `method`
glm(hyp == 2 ~ bmi, binomial, complete(other))
mice(nhanes, 1, post = c(age = "", bmi = "imp[[j]][, i] <- 20", hyp = "", chl = ""), printFlag = FALSE) # not run: `post`
