library(glmnet)
library(survival)

trial <- na.omit(pbc[1:312, c("time", "status", "age", "sex", "bili", "albumin", "protime", "edema", "stage")])
trial$dead <- factor(trial$status == 2, labels = c("alive", "dead"))
x <- model.matrix(~ age + sex + log(bili) + albumin + protime + edema, trial)[, -1]
surv <- Surv(trial$time, trial$status == 2)

set.seed(11)
train <- sample(nrow(x), 220)
cv <- cv.glmnet(x[train, ], trial$dead[train], family = "binomial", nfolds = 4, nlambda = 20)
coef(cv)
coef(cv, s = "lambda.min")
coef(cv$glmnet.fit, s = cv$lambda.1se)
predict(cv, x[-train, ], s = "lambda.min", type = "response")
predict(cv, newx = x[-train, ], type = "class")
predict(cv, x[1, ], s = cv$lambda[c(3, 5)])
predict(cv, s = "lambda.min", type = "nonzero")
best <- glmnet(x[train, ], trial$dead[train], family = "binomial", lambda = cv$lambda.min)
predict(best, x[-train, ], type = "response")
predict.glmnet(best, x[-train, ], type = "response")
coef(best, s = 0.2) # known deviation
coef(cv, s = 0.0123, exact = TRUE, x = x[train, ], y = trial$dead[train]) # not run: exact

folds <- rep(1:4, length.out = nrow(x))
auc <- cv.glmnet(Matrix(x, sparse = TRUE), trial$status %/% 2 + 1, family = "binomial", type.measure = "auc", foldid = folds,
                 alpha = 0.5, lambda = c(0.01, 0.2, 0.1), keep = TRUE, penalty.factor = c(0, 1, 1, 1, 2, 1))
mean <- glmnet(unname(x), trial$stage, weights = 1 + folds, offset = trial$edema, exclude = 2, nlambda = 6, thresh = 1e-10)
predict(mean, x[1:5, ], newoffset = trial$edema[1:5])
predict(mean, type = "coefficients")

cox <- cv.glmnet(x, cbind(time = trial$time, status = trial$status == 2), family = "cox", nfolds = 3, nlambda = 10, maxit = 1000) # known deviation
predict(cox, x, s = cox$lambda.min, type = "response") # known deviation
within <- glmnet(x[, -2], stratifySurv(surv, trial$sex), family = "cox", nlambda = 5, dfmax = 4) # known deviation
predict(within, x[1:9, -2], s = within$lambda[2]) # known deviation

deaths <- na.omit(colon[colon$etype == 2, ])
rare <- model.matrix(~ rx + age + nodes + factor(extent), deaths)[, -1]
early <- glmnet(rare, Surv(deaths$time, deaths$status), family = "cox") # known deviation

glmnet(x, trial$stage, family = "poisson", nlambda = 3) # not run: family
glmnet(x, trial$stage, lower.limits = 0, nlambda = 3) # not run: lower.limits
glmnet(x, surv, family = "cox", cox.ties = "efron", nlambda = 3) # not run: cox.ties
