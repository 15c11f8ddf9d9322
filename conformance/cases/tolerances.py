"""The tolerances of the cases, beyond the named levels of `conformance.tolerance`. Each states its cause."""

from conformance.tolerance import Tolerance

# Rounding error that a method magnifies.
DIFFERENCES = Tolerance(
    "differences",
    1e-10,
    1e-12,
    "The steps are the same, but an optimism is the difference of two nearly equal means, and keeps their rounding.",
)

NEARLY_SINGULAR = Tolerance(
    "separated",
    1e-9,
    1e-9,
    "Under separation each Newton step solves a nearly singular system, which magnifies the order of rounding.",
)

INFINITE_ESTIMATES = Tolerance("infinite estimates", 1e-4, 1e-9, NEARLY_SINGULAR.reason)

VANISHING_INFORMATION = Tolerance(
    "vanishing information",
    1e-8,
    0,
    "The information about an infinite term is near 1e-7, and keeps the rounding error of sums that are near 10.",
)

RISK_DIFFERENCES = Tolerance(
    "risks",
    0,
    1e-10,
    "The steps are the same, but a gap or a limit is a difference of risks, and is as exact as they are, not more.",
)

JACKKNIFE = Tolerance(
    "jackknife",
    1e-10,
    1e-11,
    "A pseudo-value is n times the difference of two nearly equal risks, and has n times their rounding error.",
)

# An optimiser or a grid on R's side.
GLM_STOPS_SOONER = Tolerance("glm", 0, 1e-7, "glm stops once the deviance is steady to 1e-8, a step sooner than lrm.")
ICENREG = Tolerance("icenReg's optimum", 1e-6, 0, "icenReg stops short of the maximum: it takes numerical derivatives.")
FLAT_MAXIMUM = Tolerance(
    "flat maximum",
    1e-6,
    1e-9,
    "R searches by values of the likelihood alone. Near the maximum these are flat to rounding error, which fixes "
    "about half of a float's digits.",
)
HARE = Tolerance(
    "hare",
    0,
    1e-8,
    "polspline stops once a step gains under 0.01. Where it fits a model twice, rounding decides which fit it keeps.",
)
HARE_STOPS_SHORT = Tolerance(
    "hare's maximum", 0, 1e-7, "hare stops once a step gains under 0.01, here as in R. A closed form is the maximum."
)
GLMER = Tolerance("glmer's maximum", 0, 1e-6, FLAT_MAXIMUM.reason)
GLMER_SE = Tolerance(
    "glmer's curvature", 2e-5, 0, "glmer takes its standard errors from finite differences of the deviance."
)
UNIROOT = Tolerance("uniroot", 5e-4, 0, "fisher.test stops its search for a root at about 1e-4, and scipy at the root.")
SHAPIRO = Tolerance(
    "scipy's normal quantiles", 1e-6, 0, "scipy's shapiro has its own approximate normal quantiles, to about 7 digits."
)
KOLMOGOROV = Tolerance(
    "Kolmogorov's series",
    2e-4,
    1e-14,
    "For p-values above 0.27, ks.test takes one term of the limiting series, which is up to 4e-5 off. It takes an "
    "exact p-value as one less a chance.",
)
POLR = Tolerance(
    "polr's optimum",
    1e-3,
    1e-4,
    "polr stops once the likelihood is steady to 1e-8, which fixes about four digits, and takes its standard errors "
    "from finite differences.",
)
LOGISTF = Tolerance(
    "logistf's optimum", 1e-4, 1e-5, "By default logistf stops once its steps are under 1e-5, for estimates and limits."
)
BRENT = Tolerance("scipy's root", 1e-8, 4e-12, "binomtest seeks each limit to within 2e-12, however small it is.")
ROBUST_LOWESS = Tolerance(
    "lowess's weights", 1e-5, 2e-6, "R takes a robustness weight within 2e-6 of 1 for 1, and statsmodels does not."
)
PAULE_MANDEL = Tolerance("rma's root", 5e-4, 1.3e-4, "rma seeks Paule and Mandel's tau^2 only to within 1.2e-4.")
FINITE_CURVATURE = Tolerance(
    "statsmodels' curvature",
    1e-6,
    0,
    "ConditionalLogit takes its standard errors from finite differences of the score.",
)
LBFGS = Tolerance(
    "L-BFGS-B",
    0,
    2e-5,
    "predRupdate calls optim with numerical gradients and a stopping rule that cannot be set. The same case "
    "compares the maximum itself, from glm.",
)
SURVIDINRI_GRID = Tolerance(
    "survIDINRI's grid",
    0,
    1e-4,
    "survIDINRI moves each change in risk to the middle of a cell 0.001 wide, an error with a standard deviation "
    "of 0.00029. This is three standard errors of its mean over 88 events. It also takes the curve of censoring "
    "from Fleming and Harrington, not Kaplan and Meier, which here adds 6e-6.",
)
SINGLE_PRECISION = Tolerance("single precision", 0, 6e-8, "survIDINRI takes its shares in single precision.")
SUMS_IN_SINGLE_PRECISION = Tolerance(
    "sums in single precision",
    0,
    1e-5,
    "survIDINRI adds up its weights in single precision, where each addition can lose 6e-8 of the sum. The errors "
    "of n rows mostly cancel, to about the square root of n times that. This allows for some 25,000 rows.",
)

# Random numbers, or a sample in place of the population.
OUR_INTEGRAL = Tolerance(
    "our integral", 0, 2e-6, "We integrate a multivariate normal on random lattices, to an estimated error of 1e-6."
)
TIMEROC_INTEGRAL = Tolerance(
    "timeROC's integral",
    0,
    2e-5,
    "timeROC stops integrating a multivariate normal at 25,000 random points, about 1e-5 off. The same case "
    "compares with Miwa's algorithm, which is not random.",
)
SIMULATED = Tolerance(
    "simulation",
    0.005,
    0,
    "pmvalsampsize averages over 100,000 random patients, and rounds its standard errors. Each moves a size by about "
    "0.2%. Ours are integrated and unrounded.",
)
LARGE_SAMPLE = Tolerance(
    "large sample",
    0,
    0.001,
    "An estimate from 250,000 evenly spread rows is compared with the value in the population. The gap is the "
    "sample's, or the width of a window, and shrinks as rows are added.",
)
POSTERIOR_SAMPLE = Tolerance(
    "small sample",
    0,
    0.003,
    "A posterior mean from 4,000 evenly spread rows and 200 draws is compared with the value in the population. Random "
    "rows would have a standard error of about 0.01.",
)
POSTERIOR = Tolerance(
    "posterior",
    0,
    0.005,
    "A posterior mean differs from a maximum-likelihood estimate by O(1 / n), and by a Monte Carlo error of about "
    "0.001. The posterior's standard deviation is 0.02.",
)
