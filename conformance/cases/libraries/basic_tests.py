"""R's basic tests, by scipy and statsmodels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats import contingency_tables, multitest, proportion

import pyimpl as rp
from conformance.case import Deviation, Evidence, case
from conformance.cases.datasets import PBC, TWENTY
from conformance.cases.tolerances import SHAPIRO, UNIROOT
from conformance.data import Data
from conformance.tolerance import ITERATIVE

SAME = "With these options, scipy or statsmodels gives R's test"
_FOUND = """
        found <- function(test) unname(c(test$statistic, test$p.value))"""


def _found(test: Any) -> list[float]:
    return [test.statistic, test.pvalue]


@case(
    requirement=SAME,
    data=PBC,
    r=f"""{_FOUND}
        welch <- t.test(age ~ trt, data)
        list(welch = found(welch), limits = c(welch$conf.int),
             pooled = found(t.test(age ~ trt, data, var.equal = TRUE)),
             paired = found(t.test(data$bili, data$albumin, paired = TRUE)), one = found(t.test(data$age, mu = 49)))
    """,
)
def t_test(data: pd.DataFrame) -> object:
    """R's default is Welch's test, and scipy's is Student's."""
    a, b = data.age[data.trt == 1], data.age[data.trt == 2]
    welch = stats.ttest_ind(a, b, equal_var=False)
    return {
        "welch": _found(welch),
        "limits": list(welch.confidence_interval()),
        "pooled": _found(stats.ttest_ind(a, b)),
        "paired": _found(stats.ttest_rel(data.bili, data.albumin)),
        "one": _found(stats.ttest_1samp(data.age, 49)),
    }


@case(
    requirement=SAME,
    data=PBC,
    r=f"""{_FOUND}
        few <- head(data, 40)
        list(ties = found(wilcox.test(bili ~ trt, data)), exact = found(wilcox.test(age ~ trt, few)),
             paired = wilcox.test(data$bili, data$albumin, paired = TRUE)$p.value)
    """,
)
def wilcox_test(data: pd.DataFrame) -> object:
    """R is exact for under 50 in each group with no ties. Otherwise it corrects for continuity, in pairs too."""
    a, b, few = data.bili[data.trt == 1], data.bili[data.trt == 2], data.head(40)
    return {
        "ties": _found(stats.mannwhitneyu(a, b, method="asymptotic")),
        "exact": _found(stats.mannwhitneyu(few.age[few.trt == 1], few.age[few.trt == 2], method="exact")),
        "paired": stats.wilcoxon(data.bili, data.albumin, correction=True, method="approx").pvalue,
    }


@case(requirement=SAME, data=PBC, r=_FOUND + "\n        list(test = found(kruskal.test(bili ~ stage, data)))")
def kruskal_test(data: pd.DataFrame) -> object:
    """With ties."""
    return {"test": _found(stats.kruskal(*(values for _, values in data.bili.groupby(data.stage))))}


@case(
    requirement=SAME,
    data=PBC,
    r=f"""{_FOUND}
        list(welch = found(oneway.test(age ~ stage, data)),
             equal = found(oneway.test(age ~ stage, data, var.equal = TRUE)))
    """,
)
def oneway_test(data: pd.DataFrame) -> object:
    """R's default allows unequal variances, and scipy's does not."""
    groups = [values for _, values in data.age.groupby(data.stage)]
    return {"welch": _found(stats.f_oneway(*groups, equal_var=False)), "equal": _found(stats.f_oneway(*groups))}


@case(
    requirement=SAME,
    data=PBC,
    tolerance=SHAPIRO,
    r=_FOUND + "\n        list(age = found(shapiro.test(data$age)), few = found(shapiro.test(head(data$albumin, 10))))",
)
def shapiro_test(data: pd.DataFrame) -> object:
    """In a large and a small sample."""
    return {"age": _found(stats.shapiro(data.age)), "few": _found(stats.shapiro(data.albumin.head(10)))}


@case(
    requirement=SAME,
    data=PBC,
    r=f"""{_FOUND}
        list(yates = found(chisq.test(data$sex, data$trt)), larger = found(chisq.test(data$stage, data$trt)),
             plain = found(chisq.test(data$sex, data$trt, correct = FALSE)), fit = found(chisq.test(table(data$trt))))
    """,
)
def chisq_test(data: pd.DataFrame) -> object:
    """Both apply Yates's correction to a 2 x 2 table alone."""
    return {
        "yates": _found(stats.chi2_contingency(pd.crosstab(data.sex, data.trt))),
        "larger": _found(stats.chi2_contingency(pd.crosstab(data.stage, data.trt))),
        "plain": _found(stats.chi2_contingency(pd.crosstab(data.sex, data.trt), correction=False)),
        "fit": _found(stats.chisquare(data.trt.value_counts())),
    }


@case(
    requirement=SAME,
    data=PBC,
    tolerances={"odds_ratio": UNIROOT},
    r="""
        test <- fisher.test(data$ascites, data$spiders)
        list(p = test$p.value, odds_ratio = unname(c(test$estimate, test$conf.int)))
    """,
)
def fisher_test(data: pd.DataFrame) -> object:
    """R's odds ratio is the conditional one, which is not the `statistic` of scipy's test."""
    counts = pd.crosstab(data.ascites, data.spiders).to_numpy()
    ratio = stats.contingency.odds_ratio(counts)
    return {"p": stats.fisher_exact(counts).pvalue, "odds_ratio": [ratio.statistic, *ratio.confidence_interval()]}


@case(
    requirement=SAME,
    data=Data.of("Fisher's tea tasting", milk=[3, 1], tea=[1, 3]),
    tolerance=ITERATIVE,
    deviation=Deviation(
        reason="fisher.test seeks an odds ratio, or its inverse, only to within 1e-4. One that is far from 1 is then "
        "wrong from its second or third digit.",
        right_source="The root of the same equation, sought to the end.",
        right="""
            below <- function(ratio) 1 - ratio^4 / sum(choose(4, 0:4)^2 * ratio^(0:4))
            list(upper = uniroot(function(ratio) below(ratio) - 0.025, c(1, 1e4), tol = 1e-11)$root)
        """,
    ),
    r="list(upper = fisher.test(data)$conf.int[2])",
)
def fisher_test_far_limit(data: pd.DataFrame) -> object:
    """The upper limit is 626, where R prints 622."""
    return {"upper": stats.contingency.odds_ratio(data.to_numpy(int)).confidence_interval().high}


@case(
    requirement=SAME,
    data=PBC,
    r="list(p = c(fisher.test(data$stage, data$trt)$p.value, fisher.test(data$edema, data$status)$p.value))",
)
def fisher_test_of_larger_tables(data: pd.DataFrame) -> object:
    """scipy draws random tables past 2 x 2. Table 1 has the exact test."""
    stage = rp.table_one(data, "trt", columns="stage", categorical="stage", exact="stage")
    edema = rp.table_one(data, "status", columns="edema", categorical="edema", exact="edema")
    return {"p": [stage.tests.p_value.item(), edema.tests.p_value.item()]}


@case(requirement=SAME, data=PBC, r=_FOUND + "\n        list(test = found(mcnemar.test(data$hepato, data$spiders)))")
def mcnemar_test(data: pd.DataFrame) -> object:
    """R's is the chi-squared test, corrected for continuity. statsmodels' default is the binomial one."""
    return {"test": _found(contingency_tables.mcnemar(pd.crosstab(data.hepato, data.spiders), exact=False))}


@case(
    requirement=SAME,
    data=PBC,
    r="""
        found <- function(test) unname(c(test$estimate, test$p.value))
        pearson <- cor.test(data$age, data$albumin)
        list(pearson = found(pearson), limits = c(pearson$conf.int),
             spearman = found(cor.test(data$age, data$albumin, method = "spearman", exact = FALSE)),
             kendall = found(cor.test(data$age, data$albumin, method = "kendall")))
    """,
)
def cor_test(data: pd.DataFrame) -> object:
    """scipy's test of Spearman's rho is R's with ties, or with `exact = FALSE`."""
    pearson = stats.pearsonr(data.age, data.albumin)
    return {
        "pearson": _found(pearson),
        "limits": list(pearson.confidence_interval()),
        "spearman": _found(stats.spearmanr(data.age, data.albumin)),
        "kendall": _found(stats.kendalltau(data.age, data.albumin)),
    }


@case(
    requirement=SAME,
    data=Data.of("eight invented p-values, two of them equal", p=[0.04, 0.001, 0.3, 0.012, 0.04, 0.9, 0.02, 0.07]),
    r="""
        list(holm = p.adjust(data$p), BH = p.adjust(data$p, "BH"), BY = p.adjust(data$p, "BY"),
             bonferroni = p.adjust(data$p, "bonferroni"), hochberg = p.adjust(data$p, "hochberg"),
             hommel = p.adjust(data$p, "hommel"))
    """,
)
def p_adjust(data: pd.DataFrame) -> object:
    """R's default is Holm's method, and statsmodels' is Holm and Sidak's. Drop missing p-values first, as R does."""
    names = {"holm": "holm", "BH": "fdr_bh", "BY": "fdr_by", "bonferroni": "bonferroni"}
    names |= {"hochberg": "simes-hochberg", "hommel": "hommel"}
    return {in_r: multitest.multipletests(data.p, method=method)[1] for in_r, method in names.items()}


@case(
    requirement=SAME,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""{_FOUND}
        exact <- binom.test(sum(data$hepato), nrow(data), 0.45)
        list(exact = c(exact$p.value, exact$conf.int), groups = found(prop.test(table(data$stage, data$trt))),
             wilson = c(prop.test(sum(data$hepato), nrow(data), correct = FALSE)$conf.int))
    """,
)
def proportions(data: pd.DataFrame) -> object:
    """binom.test has Clopper and Pearson's limits, and prop.test has Wilson's."""
    exact = stats.binomtest(int(data.hepato.sum()), len(data), 0.45)
    return {
        "exact": [exact.pvalue, *exact.proportion_ci()],
        "groups": _found(stats.chi2_contingency(pd.crosstab(data.stage, data.trt))),
        "wilson": list(proportion.proportion_confint(exact.k, exact.n, method="wilson")),
    }


@case(
    requirement=SAME,
    data=PBC,
    tolerance=ITERATIVE,
    r=f"""{_FOUND}
        few <- head(data, 40)
        list(normal = found(ks.test(few$age, "pnorm", 50, 10)), two = found(ks.test(age ~ trt, few)),
             spread = found(bartlett.test(age ~ stage, data)), quantiles = unname(quantile(few$age, 1:2 / 3, type = 6)))
    """,
)
def distributions(data: pd.DataFrame) -> object:
    """Kolmogorov's test is exact in both for few values with no ties. R's default quantile is NumPy's."""
    few = data.head(40)
    return {
        "normal": _found(stats.kstest(few.age, stats.norm(50, 10).cdf)),
        "two": _found(stats.kstest(few.age[few.trt == 1], few.age[few.trt == 2])),
        "spread": _found(stats.bartlett(*(values for _, values in data.age.groupby(data.stage)))),
        "quantiles": np.quantile(few.age, [1 / 3, 2 / 3], method="weibull"),
    }


@case(requirement=SAME, data=TWENTY, evidence=Evidence.CLOSED_FORM, r="list(p = 2 / choose(20, 10))")
def groups_apart(data: pd.DataFrame) -> object:
    """Of all ways to split twenty values in half, two leave no overlap."""
    return {"p": stats.mannwhitneyu(data.x[:10], data.x[10:], method="exact").pvalue}
