"""What must not change a summary, what pooling refuses, and what it draws."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pyimpl as rp
from conformance.cases.pooling.datasets import STUDIES, collections

D = STUDIES.load().set_index("study")
POOLED = rp.pool(D.slope, D.se)
PAIR, EYE = [[1.0, 2], [2, 1], [4, 5]], [np.eye(2)] * 3


@given(collections(), st.sampled_from(["reml", "ml", "dl", "pm", "sj"]), st.sampled_from([1e-100, 1e-6, 1e5, 1e100]))
def test_units_and_order_do_not_matter(data, method, unit):
    pooled = rp.pool(data.slope, data.se, method=method)
    other = rp.pool(unit * (data.slope[::-1] + 3), unit * data.se[::-1], method=method)
    assert other.summary.value / unit - 3 == pytest.approx(pooled.summary.value)
    assert other.i_squared == pytest.approx(pooled.i_squared, abs=1e-9)
    assert other.summary.upper / unit - 3 == pytest.approx(pooled.summary.upper)
    assert pooled.prediction_interval[0] <= pooled.summary.lower <= pooled.summary.value <= pooled.summary.upper


@given(collections(), st.sampled_from([0.8, 0.95, 0.999]))
def test_the_p_value_at_a_limit_is_that_of_its_level(data, level):
    limit = rp.pool(data.slope, data.se, level=level).summary.lower
    assert rp.pool(data.slope - limit, data.se).coefficients.p_value.item() == pytest.approx(1 - level)


@pytest.mark.parametrize(("se", "tau"), [([0.1, 0.15, 0.2], 0.3), ([0.03, 0.2, 0.2, 0.2], 0.15)])
def test_limits_cover_with_few_studies(se, tau):
    rng = np.random.default_rng(2)
    pooled = [rp.pool(rng.normal(0, np.hypot(tau, se)), se) for _ in range(300)]
    assert np.mean([one.summary.lower <= 0 <= one.summary.upper for one in pooled]) >= 0.91
    assert np.diff(stats.norm.cdf([one.prediction_interval for one in pooled], scale=tau)).mean() >= 0.91


@given(collections())
def test_one_term_pooled_jointly_is_the_ordinary_summary(data):
    joint = rp.pool_jointly(data[["slope"]], data.se.to_numpy()[:, None, None] ** 2)
    pooled = rp.pool(data.slope, data.se)
    expected = pooled.to_frame().loc[:, :"prediction_upper"]
    assert joint.table[expected.columns].to_numpy() == pytest.approx(expected.to_numpy())


def test_joint_pooling_follows_a_change_of_terms():
    rng = np.random.default_rng(1)
    y, v = rng.normal(size=(6, 3)), np.array([np.cov(rng.normal(size=(3, 9))) for _ in range(6)])
    change = np.array([[1, -60, 0], [0, 1e-3, 0], [0, 0, 1e4]])
    expected = change @ rp.pool_jointly(y, v).coef
    assert rp.pool_jointly(y @ change.T, change @ v @ change.T).coef.to_numpy() == pytest.approx(expected)


def test_terms_and_studies_are_matched_by_name():
    v = pd.DataFrame([[1, 0.2], [0.2, 3]], ["x", "z"], ["x", "z"])
    coef = {study: pd.Series(row, ["x", "z"]) for study, row in zip("abc", PAIR, strict=True)}
    straight = rp.pool_jointly(coef, [v, 2 * v, 3 * v])
    mixed = rp.pool_jointly(coef | {"b": coef["b"][::-1]}, {"c": 3 * v, "b": 2 * v.iloc[::-1, ::-1], "a": v})
    pd.testing.assert_frame_equal(mixed.to_frame(), straight.to_frame())
    assert "3 studies: REML, unstructured" in repr(mixed)


def test_scoring_like_metafor_takes_huge_errors():
    y, se = np.array([1.0, 3, -2, 5]), np.array([1, 1.5, 2, 1])
    huge = rp.pool(1e100 * y, 1e100 * se, like="metafor")
    assert huge.summary.value / 1e100 == pytest.approx(rp.pool(y, se).summary.value)


def test_the_higher_of_two_peaks_is_found():
    y, se = np.array([0, 0, 10.0]), np.array([0.01, 0.01, 2])
    grid = np.append(0, np.geomspace(1e-6, 1e3, 20_000))
    weight = 1 / (se**2 + grid[:, None])
    residual = y - (weight @ y / weight.sum(axis=1))[:, None]
    loglik = (np.log(weight) - weight * residual**2).sum(axis=1) - np.log(weight.sum(axis=1))
    assert loglik[0] > loglik[1]
    assert rp.pool(y, se).tau2 == pytest.approx(grid[loglik.argmax()], rel=1e-3)
    assert grid[loglik.argmax()] > 1


@pytest.mark.parametrize("method", ["reml", "ml", "dl", "pm", "sj"])
def test_identical_estimates_have_no_heterogeneity(method):
    pooled = rp.pool([0.8] * 3, [0.01, 0.02, 0.05], scale="logit", method=method)
    assert [pooled.summary.value, pooled.tau2, pooled.i_squared] == pytest.approx([0.8, 0, 0])
    assert pooled.summary.upper - pooled.summary.lower > 0.03


def test_moderators_are_matched_by_label_or_by_position():
    expected = POOLED.regress(D[["year"]]).to_frame()
    for pooled, moderators in [
        (POOLED, D.year[::-1]),
        (POOLED, {"year": D.year.tolist()}),
        (rp.pool(D.slope.tolist(), D.se.tolist()), D.year.reset_index(drop=True)),
        (rp.pool(D.slope.tolist(), D.se.tolist(), labels=["same"] * 9), {"year": D.year.to_numpy()}),
    ]:
        pd.testing.assert_frame_equal(pooled.regress(moderators).to_frame(), expected)


def test_studies_without_an_estimate_or_a_moderator_are_left_out():
    pooled = rp.pool(D.slope.mask(D.index == "A"), D.se, nan_policy="omit")
    with pytest.warns(rp.RparityWarning, match="Dropped 1 of 8"):
        fit = pooled.regress(D.year.mask(D.index == "B"))
    rest = rp.pool(D.slope[2:], D.se[2:]).regress(D.year)
    pd.testing.assert_frame_equal(fit.to_frame(), rest.to_frame())
    assert fit.r_squared == rest.r_squared
    assert "7 studies (2 with missing values left out)" in repr(fit)


def test_collinear_or_rescaled_moderators_change_no_prediction():
    fit = POOLED.regress(D.assign(day=365e6 * D.year), "day + year")
    assert np.isnan(fit["year"].value)
    pd.testing.assert_frame_equal(fit.predict(), POOLED.regress(D.year).predict())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rp.pool(D.slope), "Pass se="),
        (lambda: rp.pool(D.slope, lower=D.slope - 1), "both lower= and upper="),
        (lambda: rp.pool([1], [1]), "at least two"),
        (lambda: rp.pool(D.slope, D.se[::-1]), "different pandas indexes"),
        (lambda: rp.pool(D.auc, D.auc_se), "5 of 9 studies: 'B'"),
        (lambda: rp.pool(100 * D.auc, D.se, scale="logit"), "between 0 and 1"),
        (lambda: rp.pool([0, 1], [1, 1], scale="log"), "in study 1"),
        (lambda: rp.pool([1, 2, 3], [1, 1e-16, 1]), "all but 0.*study 2"),
        (lambda: rp.pool([0.8, 0.9], lower=[0.7, 0.8], upper=[0.9, 1], scale="logit"), "A limit.*study 2"),
        (lambda: rp.pool(D.slope, lower=D.slope + 1, upper=D.slope - 1), "do not surround"),
        (lambda: rp.pool(D.slope, D.se, method="REML"), "'reml'"),
        (lambda: rp.pool(D.slope, D.se, level=95), "not a percentage"),
        (lambda: rp.pool(D.slope, D.se, method="fixed", test="q_profile"), "takes as 0"),
        (lambda: POOLED.regress(D.year[1:]), "does not name every study"),
        (lambda: POOLED.regress(D.year.reset_index(drop=True)), "not that of the estimates"),
        (lambda: POOLED.regress([1, 2, 3]), "3 rows for 9 studies"),
        (lambda: POOLED.regress([1] * 9), "No moderator varies"),
        (lambda: POOLED.regress(list("abcdefghi")), "too few"),
        (lambda: POOLED.regress(D, "year + offset(se)"), "no offset"),
        (lambda: POOLED.regress(D.setting).predict({"setting": ["home"]}), "unseen level"),
        (lambda: rp.pool_jointly([1, 2], EYE), r"use pool\(\)"),
        (lambda: rp.pool_jointly(PAIR, EYE[:2]), "one matrix for each"),
        (lambda: rp.pool_jointly(PAIR, [[1, 1]] * 3), "np.diag"),
        (lambda: rp.pool_jointly(PAIR, [[[1, 2], [2, 1]]] * 3), "positive definite"),
        (lambda: rp.pool_jointly([[1, np.nan], *PAIR[1:]], EYE), "Estimates are missing"),
        (lambda: rp.pool_jointly([{"x": 1, "z": 2}, {"z": 1, "x": 2}], EYE[:2]), "must be a DataFrame"),
        (lambda: rp.pool_jointly(PAIR[:1], EYE[:1]), "at least two"),
        (lambda: rp.pool_jointly(np.ones((2, 31)), EYE), "1 to 30"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rp.InputError, match=message):
        call()


def test_the_forest_plot_shows_each_study_and_the_summary():
    pooled = rp.pool(D.slope, D.se, labels=["$1$", *D.index[1:]], scale="log")
    ax = pooled.plot(label="O:E", reference=1)
    ax.figure.canvas.draw()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert (names[1], names[-1], ax.get_xscale()) == (r"\$1\$", "Prediction interval", "log")
    assert ax.patches[0].get_xy()[:3, 0].tolist() == [pooled.summary.lower, pooled.summary.value, pooled.summary.upper]
    plt.close(ax.figure)


def test_a_forest_of_many_studies_fits_a_figure():
    ax = rp.pool(np.arange(1000), np.ones(1000), method="fixed").plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["1,000 studies", "Summary (I² = 100%)"]
    plt.close(ax.figure)


def test_a_meta_regression_draws_bubbles_or_a_forest():
    bubbles, forest = POOLED.regress(D, "log(observed)").plot(), POOLED.regress(D.setting).plot()
    assert (bubbles.get_xlabel(), len(forest.patches)) == ("observed", 9)
    plt.close("all")
