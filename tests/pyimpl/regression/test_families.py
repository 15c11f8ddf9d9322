"""Every family gets the same things from Fit."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.core.plans import Plan
from pyimpl.core.resampling import ones

FITTERS = {
    "logistic": (rp.logistic, "death"),
    "probit": (partial(rp.logistic, link="probit"), "death"),
    "ordinal": (rp.proportional_odds, "stage"),
    "cox": (partial(rp.cox, ties="breslow"), "Surv(time, death)"),
    "weibull": (rp.weibull, "Surv(time, death)"),
}
TERMS = "age + log(bili) + sex"
families = pytest.mark.parametrize("family", FITTERS)


def fitted(family, data, terms=TERMS, **options):
    fitter, outcome = FITTERS[family]
    return fitter(f"{outcome} ~ {terms}", data, **options)


def when(fit):
    return {"horizon": 2000} if fit.family.survival else {}


def event(fit):
    return when(fit) | ({"positive": 3} if hasattr(fit, "levels") else {})


@families
def test_a_fit_its_model_and_its_file_give_the_same_risks(pbc, family, tmp_path):
    fit = fitted(family, pbc, f"{TERMS} + offset(albumin / 9)")
    fit.save(tmp_path / "model.json")
    loaded = rp.load_model(tmp_path / "model.json")
    assert loaded.predict(pbc, **when(fit)).equals(fit.model.predict(pbc, **when(fit)))
    assert loaded.equation() == fit.equation() and loaded.to_json() == fit.model.to_json()
    for risks in (fit.predict(**when(fit)), fit.predict(pbc, **when(fit))):
        np.testing.assert_allclose(risks, loaded.predict(pbc, **when(fit)), rtol=1e-11)


def test_a_model_of_any_family_loads_in_a_new_process(pbc, tmp_path):
    fitted("ordinal", pbc).save(tmp_path / "model.json")
    script = "import sys, pyimpl; assert pyimpl.load_model(sys.argv[1]).levels == [1, 2, 3, 4]"
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.json"], check=True)


@pytest.mark.parametrize(("old", "new"), [("1.0, 2.0", "2.0, 2.0"), ("1.0, 2.0", "[1], 2"), ("4.0]", "4.0, 5.0]")])
def test_an_ordinal_model_file_needs_a_threshold_between_each_two_levels(pbc, tmp_path, old, new):
    text = fitted("ordinal", pbc.astype({"stage": float})).model.to_json()
    assert old in text
    (tmp_path / "model.json").write_text(text.replace(old, new))
    with pytest.raises(rp.InputError, match="one between each two"):
        rp.load_model(tmp_path / "model.json")


@pytest.mark.parametrize("family", ["cox", "weibull"])
def test_several_horizons_are_the_single_ones_side_by_side(pbc, family):
    fit = fitted(family, pbc)
    for source in (fit, fit.model):
        table = source.predict(pbc, horizon=[3000, 1000])
        assert table.columns.tolist() == [3000, 1000]
        np.testing.assert_array_equal(table[1000], source.predict(pbc, horizon=1000))
    assert fit.predict_interval(pbc, [3000, 1000]).loc[1000].equals(fit.predict_interval(pbc, 1000))
    with pytest.raises(rp.InputError, match="horizon") as error:
        fit.predict(pbc, horizon=[1000, -1])
    assert error.value.option == "horizon"


@families
def test_limits_hold_the_risk_and_a_row_that_lacks_a_value_has_none(pbc, family):
    fit, rows = fitted(family, pbc), pbc.head(5).assign(age=[np.nan, 30, 50, 70, 90])
    limits, risk = fit.predict_interval(rows, **event(fit)), fit.predict(rows, **when(fit))
    np.testing.assert_allclose(limits["estimate"], risk if risk.ndim == 1 else risk[3] + risk[4], rtol=1e-12)
    assert limits.iloc[0].isna().all()
    assert (np.diff(limits[["lower", "estimate", "upper"]].iloc[1:]) > 0).all()


def test_an_ordinal_risk_needs_its_level(pbc):
    old, new = fitted("ordinal", pbc, "age"), fitted("ordinal", pbc)
    for call in (new.predict_interval, partial(rp.idi_from_fits, old, new), partial(rp.validate, new, positive=1)):
        with pytest.raises(rp.InputError, match="one of 2, 3, 4") as error:
            call()
        assert error.value.option == "positive"
    with pytest.raises(rp.InputError, match="for an ordinal fit"):
        rp.validate(fitted("cox", pbc), positive=1)


@families
@given(seed=st.integers(0, 1000))
def test_a_refit_is_the_fit_to_the_repeated_rows_and_so_is_a_weighted_fit(pbc, family, seed):
    counts = next(Plan(len(pbc), 1, rp.RandomStream(seed)).blocks()).training
    drawn, fit = counts[0].astype(int), fitted(family, pbc, "age + log(bili)")
    repeated = fitted(family, pbc.loc[pbc.index.repeat(drawn)], "age + log(bili)")
    weighted = fitted(family, pbc[drawn > 0], "age + log(bili)", weights=drawn[drawn > 0])
    np.testing.assert_allclose(fit.refit(counts).coef, repeated.solution.coef, rtol=1e-9)
    np.testing.assert_allclose(weighted.coef, repeated.coef, rtol=1e-4 if family == "probit" else 1e-6)
    assert weighted.aic == pytest.approx(repeated.aic)


@families
def test_a_refit_without_some_columns_is_the_smaller_fit(pbc, family):
    fit, smaller = fitted(family, pbc), fitted(family, pbc, "age + sex")
    used = np.array([fit.frame.design.names]) != "log(bili)"
    coef = fit.refit(ones(fit.n), used=used).coef[0]
    np.testing.assert_allclose(coef[coef != 0], smaller.solution.coef[0], rtol=1e-8)


@families
def test_scores_sum_to_0_and_copies_in_one_cluster_add_nothing(pbc, family):
    fit = fitted(family, pbc, robust=True)
    score = fit.residuals("score")
    np.testing.assert_allclose(score.sum() / score.abs().sum(), 0, atol=1e-5)
    np.testing.assert_allclose(fit.residuals("dfbeta").T @ fit.residuals("dfbeta"), fit.full_covariance)
    doubled = fitted(family, pd.concat([pbc, pbc]), cluster="id")
    np.testing.assert_allclose(
        doubled.predict_interval(pbc, **event(fit)), fit.predict_interval(pbc, **event(fit)), 1e-6
    )


@families
@pytest.mark.filterwarnings("ignore:There is no corrected value")
def test_the_scale_of_the_weights_changes_no_rank_slope_or_curve(pbc, family):
    def judged(scale):
        fit = fitted(family, pbc, weights=scale * pbc.albumin)
        indexes = rp.validate(fit, n_boot=5, seed=1).to_frame().loc[["Dxy", "Slope", "g"], "corrected"]
        curve = rp.calibrate(fit, 5, 1, **when(fit))
        return [*indexes, *curve.to_frame()["corrected"], *curve.errors]

    np.testing.assert_allclose(judged(1), judged(30), rtol=1e-3, atol=1e-5)


def test_selection_refuses_weights_and_a_factor_is_needed_beside_an_offset(pbc):
    with pytest.raises(rp.InputError, match="case weights"):
        rp.validate(fitted("cox", pbc, weights="stage"), bw=True)
    with pytest.raises(rp.InputError, match="Give a number"):
        rp.shrink(fitted("logistic", pbc, "age + offset(log(bili))"))
    with pytest.raises(rp.InputError, match="no intercept"):
        rp.shrink(fitted("logistic", pbc, "0 + age"), 0.9)


@pytest.mark.parametrize("family", ["ordinal", "weibull"])
def test_selection_is_repeated_for_any_family(pbc, family):
    result = rp.validate(fitted(family, pbc, "log(bili) + trt"), n_boot=20, seed=1, bw=True)
    assert result.kept["selected"].tolist() == [True, False] and 0 < result.kept["times_kept"]["trt"] < 20
    np.testing.assert_allclose(result.coef.drop("trt"), fitted(family, pbc, "log(bili)").coef, rtol=1e-8)
    assert rp.shrink(result.fit, 0.5).coef["log(bili)"] == result.fit.coef["log(bili)"] / 2


def test_a_sample_that_lacks_a_level_has_failed(pbc):
    data = pbc.assign(stage=pbc.stage.mask(pbc.id == 1, 5))
    with pytest.warns(rp.RparityWarning, match="a level of the outcome is not in the sample"):
        result = rp.validate(fitted("ordinal", data, "age"), n_boot=20, seed=1)
    assert result.n_failed == sum((block.training[:, 0] == 0).sum() for block in result.plan.blocks()) > 0
