from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import pyimpl as rp
from pyimpl.reports.parts import collected_notes

seeds = st.integers(0, 2**31 - 1)
FITS = {
    "logistic": lambda data, terms: rp.logistic(f"death ~ {terms}", data),
    "cox": lambda data, terms: rp.cox(f"Surv(time, death) ~ {terms}", data),
}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


@pytest.fixture(scope="module")
def logistic(pbc):
    return FITS["logistic"](pbc, "age + log(bili)")


@pytest.fixture(scope="module")
def cox(pbc):
    return FITS["cox"](pbc, "age + log(bili)")


@each_fit
@settings(max_examples=4)
@given(seed=seeds, scale=st.sampled_from([1e-6, -1, 1e6]), bw=st.booleans())
def test_units_and_a_collinear_term_change_nothing(pbc, fit, seed, scale, bw):
    changed = fit(pbc.assign(age=scale * (pbc.age + 100), twice=2 * pbc.albumin), "age + albumin + twice + trt")
    tables = [
        rp.validate(f, n_boot=10, seed=seed, bw=bw).to_frame() for f in (changed, fit(pbc, "age + albumin + trt"))
    ]
    pd.testing.assert_frame_equal(*tables, atol=1e-8)


@each_fit
def test_forcing_every_term_or_clusters_of_one_change_nothing(pbc, fit):
    model = fit(pbc, "trt + bili")
    plain = rp.validate(model, n_boot=10, seed=2).to_frame()
    for options in ({"bw": rp.Backward(force=["trt", "bili"])}, {"cluster": pbc.id}):
        pd.testing.assert_frame_equal(rp.validate(model, n_boot=10, seed=2, **options).to_frame(), plain, atol=1e-12)


def test_the_seed_that_was_drawn_repeats_the_result(logistic):
    first = rp.validate(logistic, n_boot=5)
    assert rp.validate(logistic, n_boot=5, seed=first.seed).to_frame().equals(first.to_frame())
    assert f"seed {first.seed}" in repr(first)


def test_the_monte_carlo_error_is_the_spread_over_seeds(pbc):
    fit = FITS["logistic"](pbc.head(80), "age + log(bili)")
    for method in ("boot", ".632"):
        results = [rp.validate(fit, method, 30, seed) for seed in range(30)]
        spread = np.std([result["B"].value for result in results], ddof=1)
        assert 0.7 < np.mean([result.mc_error["B"] for result in results]) / spread < 1.4


def test_failed_and_separated_replicates_are_counted_and_shown(pbc):
    data = pbc.assign(rare=pbc.id.isin([1, 2]).astype(int))
    stream, fit = rp.RandomStream(1), FITS["logistic"](data, "age + rare")
    drawn = [np.isin([0, 1], stream.indices(312, replace=True)).sum() for _ in range(30)]
    for resample in (rp.validate, rp.calibrate):
        with pytest.warns(rp.RparityWarning, match="replicates failed"):
            result = resample(fit, n_boot=30, seed=1)
        assert (result.n_failed, result.n_diverging) == (30 - drawn.count(2), drawn.count(1))
        assert result.to_frame().n.max() == drawn.count(2)
        assert f"{drawn.count(0)}  a term is constant" in repr(result)
        assert f"{drawn.count(1)}  an estimate is infinite" in repr(result)
    with pytest.warns(rp.RparityWarning):
        like_rms = rp.validate(rp.logistic("death ~ age + rare", data, like="lrm"), n_boot=30, seed=1)
    assert f"were kept: {drawn.count(1)}" in repr(like_rms)


def test_separated_replicates_do_not_ruin_g():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=150), "rare": (np.arange(150) < 6) * 1})
    data["y"] = np.r_[[1, 1, 1, 1, 0, 0], rng.random(144) < special.expit(data.x[6:] - 1)]
    with pytest.warns(rp.RparityWarning, match="separation"):
        assert rp.validate(rp.logistic("y ~ x + rare", data), seed=1)["g"].lower >= 0


@pytest.mark.parametrize("kind", ["logistic", "cox"])
def test_a_replicate_fails_exactly_if_its_own_fit_is_refused(pbc, kind):
    """An outlier makes a last step long, and two terms can separate where neither does alone."""
    data = pbc.head(24).assign(bili=lambda rows: rows.bili.mask(rows.id == 1, 1e3))
    terms, stream, refused = "age + bili + albumin", rp.RandomStream(1), 0
    for _ in range(40):
        try:
            FITS[kind](data.iloc[stream.indices(24, replace=True)], terms)
        except rp.InputError:
            refused += 1
    with collected_notes():
        assert rp.validate(FITS[kind](data, terms), n_boot=40, seed=1).n_failed == refused


def test_a_fit_that_cph_stops_early_is_not_called_separated():
    formula = "Surv(rfstime, status) ~ age + size + grade + nodes + pgr + hormon"
    fit = rp.cox(formula, rp.load_dataset("gbsg"), like="cph")
    result = rp.validate(fit, seed=1)
    assert any(fit.refit(block.training).diverging.any() for block in result.plan.blocks())
    assert result.n_diverging == 0


def test_a_cox_model_left_with_no_term_has_no_slope(pbc):
    with pytest.warns(rp.RparityWarning, match="no finite value for 'Slope'"):
        result = rp.validate(FITS["cox"](pbc.head(120), "trt + age"), n_boot=40, seed=1, bw=True)
    table = result.to_frame()
    assert table.n["Slope"] < table.n["Dxy"] == 40
    assert table.notna().all(axis=None)


def test_a_fold_with_one_class_is_left_out_of_the_indexes_that_need_both(logistic):
    with pytest.warns(rp.RparityWarning):
        n = rp.validate(logistic, "crossvalidation", 78, seed=1).to_frame().n
    # A fold that the model separates has no finite slope, but to leave out its Dxy of 1 would be unfair.
    assert n["Slope"] < n["Dxy"] < n["B"] == 78


def test_a_cluster_may_cover_rows_that_the_fit_dropped(pbc):
    with pytest.warns(rp.RparityWarning):
        fit = FITS["cox"](pbc, "age + chol")
    whole, used = (rp.validate(fit, n_boot=5, seed=1, cluster=rows.id % 9) for rows in (pbc, pbc.dropna(subset="chol")))
    assert whole.to_frame().equals(used.to_frame())
    assert "28 with missing values" in repr(whole)


def test_strata_without_a_horizon_say_why_there_is_no_dxy(pbc):
    assert "Pass horizon=" in repr(rp.validate(FITS["cox"](pbc, "age + strata(sex)"), n_boot=3))


@pytest.mark.parametrize("like", ["cph", "coxph"])
def test_a_stratum_that_ends_before_the_horizon_is_named(pbc, like):
    fit = rp.cox("Surv(time, death) ~ bili + strata(sex)", pbc, like=like)
    with pytest.warns(rp.RparityWarning, match="stratum 'm'.*left out"):
        assert rp.validate(fit, n_boot=3, seed=1, horizon=4500)["Dxy"].value > 0.4


def test_a_step_that_overshoots_under_monotone_likelihood_is_not_an_estimate(pbc):
    with pytest.raises(rp.InfiniteEstimateError, match="first"):
        FITS["cox"](pbc.assign(first=(pbc.time == pbc.time.min()).astype(int)), "age + first")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "jackknife"}, "method must be one of"),
        ({"n_boot": 0}, "n_boot must be a whole number"),
        ({"n_boot": 10**9}, "n_boot must be a whole number"),
        ({"method": "crossvalidation"}, "number of folds, from 2 to 156"),
        ({"method": ".632", "n_boot": 3}, "never tested"),
        ({"repeats": 2}, "repeats= is for"),
        ({"cluster": "id"}, r"Pass data\['id'\]"),
        ({"cluster": [1, 2]}, "cluster has 2 values"),
        ({"cluster": np.ones(312)}, "one cluster"),
        ({"cluster": [None] * 312}, "missing"),
        ({"cluster": pd.Series(range(312))[::-1]}, "different pandas indexes"),
        ({"group": np.ones(312), "method": ".632"}, "group= works only"),
        ({"bw": "aic"}, "bw must be"),
        ({"bw": rp.Backward(force="agee")}, "Did you mean 'age'"),
        ({"horizon": 5}, "is binary"),
        ({"level": 95}, "between 0 and 1"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_options_are_refused(logistic, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.validate(logistic, **options)


@pytest.mark.parametrize("method", [rp.validate, rp.calibrate, rp.shrink])
def test_fits_that_cannot_be_corrected_are_refused(pbc, method):
    for fit, message in [
        (rp.logistic("death ~ age + offset(log(bili))", pbc, like="lrm"), "an offset"),
        (rp.logistic("death ~ 1", pbc), "no predictors"),
        (pbc, "not a DataFrame"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            method(fit)


@pytest.mark.parametrize("options", [{"sls": 0.2}, {"rule": "p", "aics": 1}, {"rule": "bic"}, {"aics": np.nan}])
def test_a_rule_of_selection_must_mean_what_it_says(options):
    with pytest.raises(rp.InputError):
        rp.Backward(**options)


def test_the_apparent_curves_are_those_of_the_other_functions(pbc, cox):
    risk, surv = cox.predict(horizon=2000), rp.Surv(pbc.time, pbc.death)
    curve = rp.calibration_curve(surv, risk, horizon=2000).to_frame().reset_index().iloc[5:-5:10]
    smooth = rp.calibrate(cox, 2, horizon=2000, at=curve.predicted).to_frame()
    np.testing.assert_allclose(smooth.apparent, curve.observed, rtol=1e-8)

    cut = float(risk.sort_values().iloc[200])
    high = rp.calibrate(cox, 2, horizon=2000, smoother="km", cuts=[cut - 1e-12]).to_frame().iloc[1]
    expected = rp.kaplan_meier(surv[(risk >= cut).to_numpy()]).at(2000).iloc[0]
    assert (high.rows, high.apparent, high.se) == pytest.approx((112, 1 - expected.survival, expected.se))


def test_a_point_that_no_risk_reaches_is_missing(logistic):
    with pytest.warns(rp.RparityWarning, match="no corrected value at 1 of 2 points"):
        assert rp.calibrate(logistic, 5, at=[1e-6, 0.5]).to_frame().corrected.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": None}, "needs horizon="),
        ({"horizon": 9999}, "No one is followed"),
        ({"smoother": "loess"}, "'spline', 'hare', 'km'"),
        ({"group_size": 50}, "no effect"),
        ({"smoother": "km", "cuts": [0.5, 0.2]}, "must increase"),
        ({"smoother": "km", "cuts": [0.5], "group_size": 50}, "Leave one out"),
        ({"at": [10, 20]}, "not percentages"),
        ({"n_knots": 2}, "n_knots must be"),
    ],
)
def test_bad_options_of_calibrate_are_refused(cox, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.calibrate(cox, **{"horizon": 2000} | options)


def test_plots_draw_the_corrected_values(logistic, cox):
    for result in (rp.calibrate(logistic, 10, 1), rp.calibrate(cox, 10, 1, horizon=2000, smoother="km")):
        (line,) = [line for line in result.plot().lines if line.get_label().startswith("Corrected")]
        np.testing.assert_array_equal(line.get_ydata(), result.to_frame().corrected.clip(0, 1))
        assert "Corrected error" in repr(result)
    validation = rp.validate(cox, n_boot=10, seed=1)
    assert f"{validation['Dxy'].value:.3g}" in validation.plot().texts[0].get_text()


@pytest.mark.parametrize(("method", "n"), [(".632", 25), ("crossvalidation", 4)])
def test_only_the_ordinary_bootstrap_has_limits(logistic, method, n):
    for result in (rp.validate(logistic, method, n, 1), rp.calibrate(logistic, n, 1, method=method, at=[0.3, 0.5])):
        assert result.to_frame()[["lower", "upper"]].isna().all(axis=None) and "limits" not in repr(result)
        assert "Corrected" in result.plot().get_legend_handles_labels()[1]


@each_fit
@pytest.mark.parametrize("option", ["cluster", "group"])
def test_a_missing_label_drops_its_row_as_a_missing_predictor_does(pbc, fit, option):
    data = pbc.assign(centre=(pbc.id % 20).mask(pbc.id % 7 == 0), albumin=pbc.albumin.mask(pbc.id % 50 == 0))
    lacking = data.assign(albumin=data.albumin.mask(data.centre.isna()))
    with pytest.warns(rp.RparityWarning, match="in albumin"):
        whole, fewer = (fit(rows, "rcs(age, 3) + albumin") for rows in (data, lacking))
    options = {option: data.centre, "n_boot": 10, "seed": 1, "horizon": 2000 if isinstance(whole, rp.CoxFit) else None}
    for function in (rp.validate, partial(rp.calibrate, at=[0.3, 0.4])):
        with pytest.warns(rp.RparityWarning, match=f"Dropped 44 of 306 rows .* 44 in the {option}"):
            result = function(whole, **options)
        pd.testing.assert_frame_equal(result.to_frame(), function(fewer, **options).to_frame())
        assert (result.n_omitted, result.fit.n) == (50, 262)


def test_a_missing_cluster_drops_its_row_from_a_pipeline_and_from_folds(pbc):
    data = pbc.assign(centre=(pbc.id % 20).mask(pbc.id % 7 == 0))
    complete, train = data.dropna(subset="centre"), partial(rp.logistic, "death ~ age")
    with pytest.warns(rp.RparityWarning, match="44 in the cluster"):
        result = rp.optimism(train, "auroc", data, 5, 1, cluster=data.centre.to_numpy())
    assert result.to_frame().equals(rp.optimism(train, "auroc", complete, 5, 1, cluster="centre").to_frame())
    assert result.n_omitted == 44
    with pytest.warns(rp.RparityWarning, match="44 in the cluster"):
        folds = rp.patient_folds(data, cluster="centre")
    for found, expected in zip(folds, rp.patient_folds(complete, cluster="centre"), strict=True):
        assert all(data.index[a].equals(complete.index[b]) for a, b in zip(found, expected, strict=True))
