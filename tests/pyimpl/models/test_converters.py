"""A converted model predicts what its source does in rows that neither has seen, or there is none."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import pyimpl as rp

NUMBERS = ["age", "bili", "PIVKA-II"]


@pytest.fixture(scope="module")
def cohorts(pbc):
    data = pbc.assign(**{"PIVKA-II": pbc.protime}, high=pbc.albumin > 3.5, band=np.where(pbc.age > 50, ">50", "a:b"))
    return data.iloc[::2], data.iloc[1::2]


def assert_same(model, data, expected, folder, horizon=None):
    model.save(folder / "model.json")
    risk = rp.load_model(folder / "model.json").predict(data, horizon=horizon)
    np.testing.assert_allclose(risk, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "terms",
    [
        'np.log(Q("PIVKA-II")) + C(edema) + high + band',
        "C(sex, Treatment('f')) * np.sqrt(bili) + I(age ** 2) + np.maximum(albumin, 3)",
        "0 + sex + age:band",
        "chol + I(bili > 2)",
    ],
)
@pytest.mark.parametrize("link", [sm.families.links.Logit(), sm.families.links.Probit()])
def test_statsmodels_formulas(cohorts, tmp_path, terms, link):
    old, new = cohorts
    result = smf.glm(f"death ~ {terms}", old, family=sm.families.Binomial(link)).fit()
    assert_same(rp.from_statsmodels(result), new, result.predict(new), tmp_path)


def test_statsmodels_without_a_formula(cohorts, tmp_path):
    old, new = cohorts
    result = sm.Probit(old.death, sm.add_constant(old[NUMBERS])).fit(disp=0)
    model = rp.from_statsmodels(result)
    assert_same(model, new, result.predict(sm.add_constant(new[NUMBERS])), tmp_path)
    np.testing.assert_allclose(model.se, result.bse)


def test_statsmodels_cox(cohorts, tmp_path):
    old, new = cohorts
    result = smf.phreg("time ~ age + np.log(bili) + sex", old, status=old.death.to_numpy()).fit()
    expected = 1 - result.predict(exog=new, endog=np.full(len(new), 2000.0), pred_type="surv").predicted_values
    assert_same(rp.from_statsmodels(result), new, expected, tmp_path, 2000)


@pytest.mark.parametrize(
    "terms", ["center(age)", "bs(age, df=4)", "C(edema, Sum)", "I(age - age.mean())", "I(hepato ^ spiders)"]
)
def test_statsmodels_terms_that_mean_something_else_are_refused(cohorts, terms):
    data = cohorts[0].astype({"hepato": int, "spiders": int})
    with pytest.raises(rp.InputError):
        rp.from_statsmodels(smf.logit(f"death ~ {terms}", data).fit(disp=0))


def test_other_statsmodels_fits_are_refused(cohorts):
    data = cohorts[0]
    for result in (smf.ols("death ~ age", data).fit(), smf.glm("death ~ age", data).fit(), "a fit"):
        with pytest.raises(rp.InputError, match="is needed"):
            rp.from_statsmodels(result)
    with pytest.raises(rp.InputError, match="offset"):
        rp.from_statsmodels(smf.logit("death ~ age", data, offset=data.albumin / 10).fit(disp=0))


@pytest.mark.parametrize(
    "options",
    [{}, {"formula": "np.log(bili) * sex + C(edema) + `PIVKA-II`"}, {"formula": "age", "strata": ["sex", "edema"]}],
)
def test_lifelines(pbc, cohorts, tmp_path, options):
    lifelines = pytest.importorskip("lifelines")
    old, new = cohorts
    if "strata" in options:
        old, new = (part[part.edema == 0] for part in cohorts)
    columns = ["time", "death", *NUMBERS, *["sex", "edema"] * bool(options)]
    fitter = lifelines.CoxPHFitter().fit(old[columns], "time", "death", **options)
    expected = 1 - fitter.predict_survival_function(new[columns], times=[2000.5]).iloc[0][new.index]
    assert_same(rp.from_lifelines(fitter, old[columns]), new, expected, tmp_path, 2000.5)


def test_an_unfitted_or_other_lifelines_model_is_refused(pbc):
    lifelines = pytest.importorskip("lifelines")
    for fitter in (lifelines.CoxPHFitter(), lifelines.WeibullAFTFitter()):
        with pytest.raises(rp.InputError, match="CoxPHFitter"):
            rp.from_lifelines(fitter, pbc)


@pytest.mark.parametrize(
    ("steps", "columns"),
    [
        ([], NUMBERS),
        ([StandardScaler()], NUMBERS),
        (
            [make_column_transformer((OneHotEncoder(), ["band", "edema", "high"]), (MinMaxScaler(), NUMBERS))],
            [*NUMBERS, "band", "edema", "high", "albumin", "sex"],
        ),
        ([make_column_transformer((OneHotEncoder(drop="first"), ["sex"]), remainder="passthrough")], ["sex", "bili"]),
    ],
)
def test_sklearn(cohorts, tmp_path, steps, columns):
    old, new = cohorts
    last = LogisticRegression(solver="newton-cholesky")
    estimator = (make_pipeline(*steps, last) if steps else last).fit(old[columns], old.death)
    assert_same(rp.from_sklearn(estimator, old), new, estimator.predict_proba(new[columns])[:, 1], tmp_path)


def test_sklearn_on_an_array(cohorts, tmp_path):
    old, new = (part[NUMBERS] for part in cohorts)
    estimator = LogisticRegression(fit_intercept=False).fit(old.to_numpy(), cohorts[0].death)
    assert_same(rp.from_sklearn(estimator, old), new, estimator.predict_proba(new.to_numpy())[:, 1], tmp_path)
    with pytest.raises(rp.InputError, match="3 columns"):
        rp.from_sklearn(estimator, cohorts[0])


@pytest.mark.parametrize(
    ("estimator", "outcome"),
    [
        (DecisionTreeClassifier(), "death"),
        (LogisticRegression(), "status"),
        (make_pipeline(PolynomialFeatures(), StandardScaler(), LogisticRegression()), "death"),
        (make_pipeline(MinMaxScaler(clip=True), LogisticRegression()), "death"),
    ],
)
def test_other_sklearn_estimators_are_refused(cohorts, estimator, outcome):
    with pytest.raises(rp.InputError):
        rp.from_sklearn(estimator.fit(cohorts[0][["bili"]], cohorts[0][outcome]), cohorts[0])


def binomial(formula, data, link=None, **options):
    return smf.glm(formula, data, family=sm.families.Binomial(link)).fit(**options)


@pytest.mark.parametrize("link", [sm.families.links.Logit(), sm.families.links.Probit()])
@pytest.mark.parametrize(
    ("outcome", "positive"),
    [("died", None), ("C(death)", None), ("fate", "dead"), ("mark", "event"), ("death + lived", None), ("lived", 0)],
)
def test_statsmodels_gives_the_risk_of_the_event(pbc, link, outcome, positive):
    data = pbc.assign(died=pbc.death == 1, lived=1 - pbc.death, fate=np.where(pbc.death, "dead", "alive"))
    data["mark"] = np.where(pbc.death, "event", "no event")
    model = rp.from_statsmodels(binomial(f"{outcome} ~ age + sex", data, link), positive=positive)
    expected = binomial("death ~ age + sex", data, link)
    np.testing.assert_allclose(model.predict(data), expected.predict(data), rtol=1e-6)
    np.testing.assert_allclose(model.covariance, expected.cov_params(), rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "options", "positive", "message"),
    [
        ("sex ~ age", {}, None, "positive="),
        ("sex ~ age", {}, "F", "not among"),
        ("I(death == 1) ~ age", {"link": sm.families.links.CLogLog()}, None, "not symmetric"),
    ],
)
def test_statsmodels_events_that_are_not_clear_are_refused(pbc, formula, options, positive, message):
    with pytest.raises(rp.InputError, match=message):
        rp.from_statsmodels(binomial(formula, pbc, **options), positive=positive)


def test_statsmodels_keeps_robust_errors(pbc):
    groups = (pbc.id // 3).to_numpy()
    results = [
        binomial("death ~ age + bili", pbc, cov_type="cluster", cov_kwds={"groups": groups}),
        smf.logit("death ~ 0 + age + bili", pbc).fit(disp=0, cov_type="HC0"),
        smf.phreg("time ~ age + albumin", pbc, status="death").fit(groups=groups),
    ]
    for result in results:
        covariance = rp.from_statsmodels(result).covariance.to_numpy()
        np.testing.assert_array_equal(covariance[-2:, -2:], np.asarray(result.cov_params())[-2:, -2:])


@pytest.mark.filterwarnings("ignore:.*(rank|singular)")
@pytest.mark.parametrize("start", ["", "0 + "])
def test_statsmodels_has_no_risk_in_an_empty_cell(pbc, start):
    cell = (pbc.sex == "m") & (pbc.hepato == 0)
    model = rp.from_statsmodels(binomial(f"death ~ {start}age + sex * hepato", pbc[~cell]))
    with pytest.warns(rp.RparityWarning, match="never saw"):
        assert model.predict(pbc).isna().equals(cell)


def test_a_status_that_the_libraries_read_otherwise_than_r_is_refused(pbc):
    lifelines = pytest.importorskip("lifelines")
    data = pbc.assign(coded=pbc.death + 1)
    converters = [
        lambda status: rp.from_statsmodels(smf.phreg("time ~ age", data, status=status).fit()),
        lambda status: rp.from_lifelines(lifelines.CoxPHFitter().fit(data, "time", status, formula="age"), data),
    ]
    for convert in converters:
        with pytest.raises(rp.InputError, match="codes 1 and 2"):
            convert("coded")
        with pytest.warns(rp.RparityWarning, match="codes 0, 1, 2"):
            convert("status")


@pytest.mark.parametrize("options", [{"robust": True}, {"cluster_col": "id"}, {"cluster_col": "id", "strata": "trt"}])
def test_lifelines_keeps_robust_errors(pbc, options):
    lifelines = pytest.importorskip("lifelines")
    # Without ties, its sandwich is that of coxph.
    data = pbc.assign(time=pbc.time + pbc.id / 1000, id=pbc.id // 3)
    converged = {"precision": 1e-14, "r_precision": 1e-18}
    fitter = lifelines.CoxPHFitter().fit(
        data, "time", "death", formula="age + albumin", fit_options=converged, **options
    )
    before = fitter.predict_partial_hazard(data)
    formula = "Surv(time, death) ~ age + albumin" + " + strata(trt)" * ("strata" in options)
    ours = rp.cox(formula, data, robust=True, cluster=options.get("cluster_col"))
    np.testing.assert_allclose(rp.from_lifelines(fitter, data[::-1]).covariance, ours.covariance, rtol=1e-6)
    for other_rows in (data.head(50), data.assign(age=data.age**1.1), data[["age", "albumin", "trt"]]):
        model = rp.from_lifelines(fitter, other_rows)
        np.testing.assert_allclose(model.se, fitter.standard_errors_, rtol=1e-12)
        assert np.isnan(model.covariance.iloc[0, 1])
    assert fitter.predict_partial_hazard(data).equals(before)


def test_a_lifelines_baseline_has_the_span_of_its_follow_up(pbc):
    lifelines = pytest.importorskip("lifelines")
    model = rp.from_lifelines(lifelines.CoxPHFitter().fit(pbc, "time", "death", formula="age", strata="sex"), pbc)
    assert (model.baseline_survival(30) == 1).all(axis=None)
    with pytest.warns(rp.RparityWarning, match="stratum 'm'"):
        assert model.predict(pbc, horizon=4500).isna().equals(pbc.sex == "m")
    late = lifelines.CoxPHFitter().fit(
        pbc.assign(start=pbc.time / 2), "time", "death", formula="age", entry_col="start"
    )
    with pytest.raises(rp.InputError, match="entry times"):
        rp.from_lifelines(late, pbc)


@pytest.mark.parametrize(("event", "other"), [("event", "no event"), ("dead", "alive"), (1, 2), (True, False)])
def test_sklearn_gives_the_risk_of_the_event(pbc, event, other):
    x = pbc[["age", "bili"]]
    estimator, coded = (LogisticRegression(tol=1e-10).fit(x, y) for y in (np.where(pbc.death, event, other), pbc.death))
    model = rp.from_sklearn(estimator, pbc, positive=None if event is True else event)
    np.testing.assert_allclose(model.predict(pbc), coded.predict_proba(x)[:, 1], rtol=1e-6)
    if event is not True:
        with pytest.raises(rp.InputError, match="positive="):
            rp.from_sklearn(estimator, pbc)
