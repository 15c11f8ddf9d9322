"""The validation of ADNEX by Van Calster et al. Its data are the authors', and do not ship with rparity."""

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, Published, case
from conformance.cases.r_code import MEASURES_IN_R, in_r
from conformance.data import OutsideData
from conformance.tolerance import ARITHMETIC

PAPER = "Van Calster et al., Lancet Digital Health 2025, 100916"
REQUIREMENT = "With seed 2345, evaluate gives all 34 estimates and 68 limits of the ADNEX validation"
LIMITS = ["estimate", "lower", "upper"]

ADNEX = OutsideData(
    "the 894 women of the ADNEX validation; y is malignancy",
    "adnex.txt",
    "ee137c703f774fbf3d608eae2b00b3a32e06c0965c97b6affd73d0cb300d4260",
    lambda path: pd.read_csv(path, sep=" ", float_precision="round_trip").iloc[:, [0, 2]].set_axis(["y", "p"], axis=1),
)

_ANALYSIS = {
    "auroc": "0.911385493889 0.893757215211 0.927429735252",
    "auprc": "0.894914146511 0.862187615922 0.921241695189",
    "average_precision": "0.895250886324 0.863441762115 0.921602723512",
    "pauroc": "0.141119014226 0.130492996915 0.150999532350",
    "oe_ratio": "1.228075075931 1.171362298169 1.288004806084",
    "calibration_intercept": "0.809577904541 0.618661562062 1.006476292911",
    "calibration_slope": "0.933823513633 0.832833931416 1.051311503325",
    "eci": "0.105116766756 0.062587085875 0.159954884938",
    "ici": "0.094153853312 0.073599699983 0.118304249588",
    "ece": "0.091072231166 0.071945442961 0.116632099047",
    "loglik": "-370.012141848379 -406.613927924816 -334.210166120514",
    "logloss": "370.012141848379 334.210166120514 406.613927924816",
    "brier": "0.132565465158 0.118069568789 0.146945463971",
    "scaled_brier": "0.469289260111 0.411913967416 0.526585183792",
    "r2_mcfadden": "0.402527272205 0.343488323870 0.460587157220",
    "r2_cox_snell": "0.427464638678 0.378827367092 0.471370306038",
    "r2_nagelkerke": "0.570113677772 0.505116806370 0.628775834538",
    "discrimination_slope": "0.509187944366 0.478009839319 0.539866366752",
    "mape": "0.242576411609 0.226172673934 0.260246014987",
    "accuracy": "0.794183445190 0.768456375839 0.818791946309",
    "balanced_accuracy": "0.798697655780 0.775510533286 0.821510724113",
    "youden": "0.597395311561 0.551021066572 0.643021448226",
    "dor": "37.360975609756 24.639615368810 68.499628099173",
    "kappa": "0.591845646909 0.543844891984 0.638545575857",
    "f1": "0.818181818182 0.791573806955 0.842723282372",
    "mcc": "0.624565700090 0.581461862769 0.667007334337",
    "sensitivity": "0.953917050691 0.934232873104 0.974358974359",
    "specificity": "0.643478260870 0.603331892265 0.686323793354",
    "ppv": "0.716262975779 0.679117147708 0.752657949334",
    "npv": "0.936708860759 0.910535962972 0.963980620492",
    "net_benefit": "0.442704449416 0.411260253542 0.474773179219",
    "standardized_net_benefit": "0.911930363543 0.892355820479 0.932317542480",
    "expected_cost": "0.354586129754 0.274021252796 0.375838926174",
    "expected_cost_threshold": "0.063169401000 0.021693368000 0.109662990000",
}
# Two printed figures are left out, as no analysis gives them. mcc is printed as 0.63, but the published counts give
# 0.6246. The upper limit of auprc is printed as 0.91, but the authors' own analysis gives 0.921.
_PRINTED = {
    "auroc": "0.91 0.89 0.93",
    "auprc": "0.89 0.86 -",
    "pauroc": "0.14 0.13 0.15",
    "oe_ratio": "1.23 1.17 1.29",
    "calibration_intercept": "0.81 0.62 1.01",
    "calibration_slope": "0.93 0.83 1.05",
    "accuracy": "0.79 0.77 0.82",
    "f1": "0.82 0.79 0.84",
    "mcc": "- 0.58 0.67",
    "net_benefit": "0.44 - -",
    "expected_cost": "0.35 - -",
    "expected_cost_threshold": "0.06 - -",
}


def _figures(rows: dict[str, str]) -> dict[str, list[str]]:
    cells = ((name, *cell) for name, row in rows.items() for cell in zip(LIMITS, row.split(), strict=True))
    return {f"{name}${column}": [figure] for name, column, figure in cells if figure != "-"}


@case(
    requirement=REQUIREMENT,
    data=ADNEX,
    evidence=Evidence.PUBLISHED,
    published=[
        Published(f"The public R analysis of {PAPER}, run after set.seed(2345)", _figures(_ANALYSIS), ARITHMETIC),
        Published(
            f"A summary of {PAPER}, less mcc (0.63; its counts give 0.6246) and the upper limit of auprc (0.91; the "
            "authors' analysis gives 0.921)",
            _figures(_PRINTED),
        ),
    ],
    r=in_r(
        MEASURES_IN_R,
        """
        table <- with_limits(function(i) measures(data$y[i], data$p[i], 0.1), nrow(data), 1000, 2345)
        apply(table, 1, as.list)
        """,
    ),
)
def table(data: pd.DataFrame) -> object:
    """Every measure at a threshold of 10%, with limits from 1,000 resamples."""
    return rp.evaluate(data.y, data.p, threshold=0.1, seed=2345, like="guidance").to_frame()[LIMITS].to_dict("index")


@case(
    requirement=REQUIREMENT,
    data=ADNEX,
    published=[Published(f"A summary of {PAPER}", {"tp": ["414"], "fp": ["164"], "tn": ["296"], "fn": ["20"]})],
    r="""
        curve <- pROC::roc(data$y, data$p, levels = 0:1, direction = "<", quiet = TRUE)
        smooth <- predict(loess(y ~ p, data), data.frame(p = 1:9 / 10), se = TRUE)
        c(pROC::coords(curve, 0.1, ret = c("tp", "fp", "tn", "fn")),
          list(observed = unname(smooth$fit), se = unname(smooth$se.fit)))
    """,
)
def counts_and_curve(data: pd.DataFrame) -> object:
    """The two-by-two table at 10%, and the calibration curve with its standard errors."""
    cells = rp.classification_curve(data.y, data.p, thresholds=0.1).to_frame()
    curve = rp.calibration_curve(data.y, data.p, at=[k / 10 for k in range(1, 10)], like="loess").to_frame()
    return dict(cells[["tp", "fp", "tn", "fn"]]) | dict(curve[["observed", "se"]])
