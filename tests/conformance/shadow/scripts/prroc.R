library(PRROC)
d <- mtcars
roc.curve(d$mpg[d$am == 1], d$mpg[d$am == 0], curve = TRUE, rand.compute = TRUE)
roc.curve(scores.class0 = d$gear, weights.class0 = d$vs == 1)
roc.curve(d$mpg, d$mpg, d$wt * d$am, d$wt * (1 - d$am), curve = TRUE)

pr.curve(d$carb[d$am == 1], d$carb[d$am == 0], curve = TRUE)
pr.curve(d$mpg, weights.class0 = d$am, curve = TRUE, max.compute = TRUE, min.compute = TRUE, rand.compute = TRUE)
pr.curve(d$mpg, weights.class0 = d$drat / 5, curve = TRUE)
pr.curve(d$mpg, d$mpg, weights.class0 = d$am) # not run: the wrong scores
