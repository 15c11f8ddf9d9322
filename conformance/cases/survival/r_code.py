"""R functions that the cases on pseudo-values share."""

PSEUDO_IN_R = """
        library(prodlim)
        pseudo <- function(d, horizon) {
          curve <- prodlim(Hist(time, status) ~ 1, d)
          c(if (any(d$status == 2)) jackknife(curve, horizon, cause = 1) else 1 - jackknife(curve, horizon))
        }
"""

GEESE_IN_R = """
        # As geepack::geese, for a Gaussian outcome with a cloglog link.
        estimating_equation <- function(x, y, offset) {
          link <- make.link("cloglog")
          b <- qr.coef(qr(x), y - offset)
          step <- Inf
          repeat {
            eta <- c(x %*% b) + offset
            slopes <- x * link$mu.eta(eta)
            influences <- (slopes * (y - link$linkinv(eta))) %*% solve(crossprod(slopes))
            if (max(abs(step)) < 1e-4) return(list(b = unname(b), v = unname(crossprod(influences))))
            b <- b + (step <- colSums(influences))
          }
        }
        intercept_and_slope <- function(y, risk, level) {
          x <- log(-log(1 - risk))
          shift <- estimating_equation(cbind(rep(1, length(x))), y, x)
          line <- estimating_equation(cbind(1, x), y, x)
          row <- function(b, se, z = qnorm((1 + level) / 2))
            list(estimate = b, se = se, lower = b - z * se, upper = b + z * se)
          wald <- sum(line$b * solve(line$v, line$b))
          list(intercept = row(shift$b, sqrt(c(shift$v))), slope = row(1 + line$b[2], sqrt(line$v[2, 2])),
               joint_test = list(wald = wald, p = pchisq(wald, 2, lower.tail = FALSE)))
        }
"""
