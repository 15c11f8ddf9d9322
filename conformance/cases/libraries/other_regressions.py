"""Linear, Poisson, multinomial, conditional and marginal regression, by statsmodels."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.discrete.conditional_models import ConditionalLogit

from conformance.case import case
from conformance.cases.datasets import PBC, first
from conformance.cases.tolerances import FINITE_CURVATURE, FLAT_MAXIMUM
from conformance.tolerance import ITERATIVE

SAME = "With these options, statsmodels gives R's fit"


@case(
    requirement=SAME,
    data=PBC,
    r="""
        fit <- lm(albumin ~ factor(stage) + age + log(bili), data)
        list(table = unname(coef(summary(fit))), limits = unname(confint(fit)), r_squared = summary(fit)$adj.r.squared,
             aic = AIC(fit))
    """,
)
def lm(data: pd.DataFrame) -> object:
    """statsmodels puts factors before numbers, and its AIC does not count the variance."""
    fit = smf.ols("albumin ~ C(stage) + age + np.log(bili)", data).fit()
    table = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues])
    return {"table": table, "limits": fit.conf_int().to_numpy(), "r_squared": fit.rsquared_adj, "aic": fit.aic + 2}


@case(
    requirement=SAME,
    data=PBC,
    r="""
        library(rms)
        fit <- ols(albumin ~ rcs(age, c(35, 50, 65)) + bili, data)
        list(fitted = unname(head(fitted(fit), 20)), bili = c(coef(fit)[["bili"]], sqrt(vcov(fit)["bili", "bili"])),
             r_squared = fit$stats[["R2"]], sigma = fit$stats[["Sigma"]])
    """,
)
def ols(data: pd.DataFrame) -> object:
    """With the same knots, `cr` spans the curves of `rcs`, in other coefficients."""
    spline = "cr(age, knots=[50], lower_bound=35, upper_bound=65, constraints='center')"
    fit = smf.ols(f"albumin ~ {spline} + bili", data).fit()
    return {
        "fitted": fit.fittedvalues.to_numpy()[:20],
        "bili": [fit.params["bili"], fit.bse["bili"]],
        "r_squared": fit.rsquared,
        "sigma": np.sqrt(fit.scale),
    }


@case(
    requirement=SAME,
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        fit <- glm(death ~ age + log(bili) + offset(log(time)), poisson, data, control = list(epsilon = 1e-14))
        list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), deviance = deviance(fit), aic = AIC(fit))
    """,
)
def poisson(data: pd.DataFrame) -> object:
    """Rates, with both fits run to the maximum."""
    fit = smf.glm("death ~ age + np.log(bili)", data, family=sm.families.Poisson(), exposure=data.time).fit(tol=1e-12)
    return {"coef": fit.params.to_numpy(), "se": fit.bse.to_numpy(), "deviance": fit.deviance, "aic": fit.aic}


@case(
    requirement=SAME,
    data=PBC,
    tolerance=FLAT_MAXIMUM,
    r="""
        fit <- nnet::multinom(status ~ albumin + log(bili), data, reltol = 1e-16, maxit = 1000,
                              Hess = TRUE, trace = FALSE)
        list(coef = unname(coef(fit)), se = unname(summary(fit)$standard.errors), loglik = c(logLik(fit)))
    """,
)
def multinom(data: pd.DataFrame) -> object:
    """The lowest code is the reference in both. nnet needs a small `reltol` to reach the maximum."""
    fit = smf.mnlogit("status ~ albumin + np.log(bili)", data).fit(disp=False)
    return {"coef": fit.params.to_numpy().T, "se": fit.bse.to_numpy().T, "loglik": fit.llf}


@case(
    requirement=SAME,
    data=first(PBC, 90),
    tolerance=ITERATIVE,
    tolerances={"se": FINITE_CURVATURE},
    r="""
        library(survival)
        fit <- clogit(death ~ albumin + log(bili) + strata((id - 1) %/% 10), data)
        list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))
    """,
)
def clogit(data: pd.DataFrame) -> object:
    """The exact conditional likelihood, with several cases in a set. statsmodels' default search stops short of it."""
    x = np.column_stack([data.albumin, np.log(data.bili)])
    fit = ConditionalLogit(data.death, x, groups=(data.id - 1) // 10).fit(method="newton")
    return {"coef": np.asarray(fit.params), "se": np.asarray(fit.bse)}


@case(
    requirement=SAME,
    data=PBC,
    tolerance=ITERATIVE,
    r="""
        fit <- geepack::geeglm(death ~ age + log(bili), binomial, data, id = (id - 1) %/% 4, corstr = "exchangeable",
                               control = geepack::geese.control(epsilon = 1e-12))
        list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))))
    """,
)
def geeglm(data: pd.DataFrame) -> object:
    """geepack takes no degrees of freedom from its moments. It needs the rows of a cluster together."""
    model = smf.gee(
        "death ~ age + np.log(bili)",
        (data.id - 1) // 4,
        data,
        family=sm.families.Binomial(),
        cov_struct=sm.cov_struct.Exchangeable(),
    )
    fit = model.fit(ddof_scale=0, ctol=1e-10)
    return {"coef": fit.params.to_numpy(), "se": fit.bse.to_numpy()}
