library(glmnet)
library(survival)

trial <- na.omit(pbc[1:200, c("time", "status", "age", "bili", "albumin", "protime")])
x <- scale(cbind(age = trial$age, bili = log(trial$bili), albumin = trial$albumin))
dead <- factor(trial$status == 2, labels = c("alive", "dead"))
surv <- Surv(ceiling(trial$time / 365), trial$status == 2)
train <- seq_len(nrow(x)) %% 3 > 0

set.seed(1)
cv <- cv.glmnet(x[train, ], dead[train], family = "binomial", nfolds = 3, nlambda = 8)
assess.glmnet(cv, newx = x[!train, ], newy = dead[!train], s = "lambda.min")
assess.glmnet(cv, x[1:8, ], dead[1:8])
mean <- glmnet(unname(x), trial$protime, nlambda = 3)
assess.glmnet(mean, x, trial$protime, weights = trial$age)

cox <- cv.glmnet(x[train, ], surv[train], family = "cox", nfolds = 3, lambda = c(0.2, 0.05, 0.01))
assess.glmnet(cox, x[!train, ], surv[!train])
score <- predict(cox, x[!train, ], s = "lambda.min")
Cindex(score, surv[!train])
Cindex(trial$bili, cbind(time = trial$time, status = trial$status == 2), weights = trial$age)
survfit(cox, s = "lambda.min", x = x[train, ], y = surv[train], newx = x[1:3, ])
survfit(cox$glmnet.fit, s = 0.05, x = x[train, ], y = surv[train], newx = x[1, ])
survfit(cox, x = x, y = surv, newx = x[1:3, ]) # not run: other rows
