"""The Q-profile limits, written out in R."""

MIXTURE_IN_R = """
    mixture <- function(y, v, x) {
      at <- function(tau2) {
        fit <- lm.wfit(x, y, 1 / (v + tau2))
        list(coef = fit$coefficients, cov = chol2inv(qr.R(fit$qr)), q = sum(fit$residuals^2 / (v + tau2)), tau2 = tau2)
      }
      df <- nrow(x) - ncol(x)
      positive <- pchisq(at(0)$q, df)
      root <- function(u) uniroot(function(s) log(at(exp(s))$q / qchisq(u, df)), c(-60, 150), tol = 1e-13)$root
      # Every integral asks for the same points.
      known <- utils::hashtab()
      # The mean of f over tau^2, which is 0 or else gives Q the quantile u of chi-squared.
      mean <- function(f) {
        one <- function(s) {
          if (is.null(known[[s]])) known[[s]] <<- at(exp(root(exp(s))))
          f(known[[s]]) * exp(s)
        }
        (1 - positive) * f(at(0)) + integrate(Vectorize(one), -32, log(positive), rel.tol = 1e-10)$value
      }
      below <- function(value, at, new) mean(function(fit)
        pnorm(value, sum(at * fit$coef), sqrt(c(at %*% fit$cov %*% at) + new * fit$tau2)))
      limits <- function(at, level, new = FALSE) sapply((1 + c(-1, 1) * level) / 2, function(tail)
        uniroot(function(value) below(value, at, new) - tail, c(-10, 10), tol = 1e-12)$root)
      list(mean = mean, limits = limits, p = function(at) { p <- below(0, at, FALSE); 2 * min(p, 1 - p) })
    }
"""
