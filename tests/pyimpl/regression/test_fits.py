import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pyimpl as rp
from pyimpl.core.plans import Plan

FITS = {
    "glm": lambda data, terms: rp.logistic(f"death ~ {terms}", data),
    "lrm": lambda data, terms: rp.logistic(f"death ~ {terms}", data, like="lrm"),
    "coxph": lambda data, terms: rp.cox(f"Surv(time, death) ~ {terms}", data),
    "breslow": lambda data, terms: rp.cox(f"Surv(time, death) ~ {terms} + strata(sex)", data, ties="breslow"),
    "cph": lambda data, terms: rp.cox(f"Surv(time, death) ~ {terms}", data, like="cph"),
}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
seeds = st.integers(0, 10**6)


def risks(fit):
    return fit.predict(horizon=2000) if isinstance(fit, rp.CoxFit) else fit.predict()


@each_fit
@given(seed=seeds, scale=st.sampled_from([1e-9, -1, 1e9]), shift=st.sampled_from([0, 1e5]))
def test_row_order_units_and_origin_change_no_prediction(pbc, fit, seed, scale, shift):
    changed = pbc.sample(frac=1, random_state=seed).assign(age=lambda data: scale * (data.age + shift))
    # lrm's stopping rule has units, so it can stop one step sooner or later.
    np.testing.assert_allclose(risks(fit(changed, "age * bili")).sort_index(), risks(fit(pbc, "age * bili")), rtol=1e-7)


@each_fit
@given(seed=seeds)
def test_counts_are_duplicated_rows(pbc, fit, seed):
    data, terms = pbc.assign(time=pbc.time // 300), "age + albumin + offset(bili / 10)"
    counts = next(Plan(len(data), 5, rp.RandomStream(seed)).blocks()).training
    batch, alone = fit(data, terms).refit(counts), fit(data.loc[data.index.repeat(counts[3])], terms)
    np.testing.assert_allclose(batch.coef[3], alone.coef, rtol=1e-9)
    np.testing.assert_allclose(batch.covariance[3], alone.covariance, rtol=1e-9)
    assert batch.iterations[3] == alone.iterations


@each_fit
def test_a_term_that_a_resample_aliases_is_left_out_of_its_fit(pbc, fit):
    batch = fit(pbc, "age + ascites + bili").refit(np.array([np.ones(312), 1 - pbc.ascites]))
    alone = fit(pbc[pbc.ascites == 0], "age + ascites + bili")
    assert batch.aliased.tolist() == [[False] * len(alone.coef), alone.coef.isna().tolist()]
    np.testing.assert_allclose(batch.coef[1], alone.coef.fillna(0), rtol=1e-9)


@each_fit
def test_a_constant_or_repeated_column_is_missing(pbc, fit):
    coef = fit(pbc.assign(k=0.1), "age + k + I(age / 3 + 7) + bili").coef
    assert coef.index[coef.isna()].tolist() == ["k", "I(age/3 + 7)"]


@each_fit
def test_an_infinite_estimate_names_its_term(pbc, fit):
    data = pbc.assign(rare=(pbc.death == 0) & (pbc.id % 40 == 0))
    with pytest.raises(rp.InfiniteEstimateError, match="for 'rareTRUE' is infinite"):
        fit(data, "age + rare + bili")


def test_a_missing_cluster_drops_its_row(pbc):
    data = pbc.assign(centre=(pbc.id % 30).astype(str).mask(pbc.id == 5))
    with pytest.warns(rp.RparityWarning, match="1 in the cluster"):
        fit = rp.cox("Surv(time, death) ~ age", data, cluster="centre")
    assert fit.summary().equals(rp.cox("Surv(time, death) ~ age", data[data.id != 5], cluster="centre").summary())
    assert rp.validate(fit, n_boot=3, seed=1, cluster=data.centre).n_omitted == 1


def test_an_outlier_is_not_taken_for_separation(pbc):
    data = pbc.assign(bili=pbc.bili.mask(pbc.id == 1, 1e4))
    assert rp.logistic("death ~ bili", data).coef["bili"] == pytest.approx(
        rp.logistic("death ~ bili", pbc).coef["bili"], 0.02
    )


@given(st.sampled_from([1 / 365.25, 0.1, 24]))
def test_the_unit_of_time_changes_nothing(pbc, unit):
    fits = [rp.cox("Surv(time, death) ~ bili", pbc.assign(time=pbc.time * factor)) for factor in (1, unit)]
    pd.testing.assert_series_equal(fits[0].predict(horizon=2000), fits[1].predict(horizon=2000 * unit))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: rp.cox("Surv(time, status) ~ age", d), "status == 2"),
        (lambda d: rp.cox("Surv(time, status == 5) ~ age", d), "no events"),
        (lambda d: rp.cox("Surv(time, age, death) ~ age", d), "Entry is not before exit"),
        (lambda d: rp.cox("death ~ age", d), "must be Surv"),
        (lambda d: rp.cox("Surv(time, death) ~ age", d, ties="discrete"), "ties must be one of"),
        (lambda d: rp.cox("Surv(time, death) ~ age", d, weights=d.ascites), "0 or less"),
        (lambda d: rp.cox("Surv(time, death) ~ age", d, weights=d.age[::-1]), "different pandas indexes"),
        (lambda d: rp.cox("Surv(time, death) ~ age", d).predict(d), "needs horizon="),
        (lambda d: rp.cox("Surv(time, death) ~ age", d).predict(d, horizon=-5), "first event at 41"),
        (lambda d: rp.cox("Surv(time, death) ~ age", d).predict(d, horizon=5000), "from 41 to 4556"),
        (lambda d: rp.logistic("death ~ age", d).predict(d, horizon=5), "is binary"),
        (lambda d: rp.logistic("death ~ age", d.head(0)), "no rows"),
        (lambda d: rp.likelihood_ratio_test(FITS["glm"](d, "age"), FITS["glm"](d, "bili + sex")), "not nested"),
        (lambda d: rp.likelihood_ratio_test(FITS["glm"](d, "age"), FITS["glm"](d[1:], "age + sex")), "different rows"),
        (
            lambda d: rp.likelihood_ratio_test(FITS["glm"](d, "age"), FITS["coxph"](d, "age + sex")),
            "different outcomes",
        ),
        (lambda d: rp.likelihood_ratio_test(FITS["coxph"](d, "age"), FITS["breslow"](d, "age + bili")), "strata, ties"),
        (lambda d: rp.kaplan_meier(rp.Surv(d.time, d.status, cause=2)), "competing risks"),
        (lambda d: rp.logistic("death ~ rcs(age, bili)", d), "number of knots, or the knots"),
        (lambda d: rp.logistic("death ~ rcs(age, c(40, 50, bili))", d), "number of knots, or the knots"),
        (lambda d: rp.logistic("death ~ rcs(age, '4')", d), "number of knots, or the knots"),
        (lambda d: rp.logistic("death ~ rcs(age, 0/0)", d), "number of knots, or the knots"),
        (lambda d: rp.logistic("death ~ rcs(3, 4)", d), "one value per row"),
        (lambda d: rp.logistic("death ~ ifelse(1, age, 2)", d), "one value per row"),
        (lambda d: rp.logistic("death ~ factor(1)", d), "one value per row"),
        (lambda d: rp.kaplan_meier(rp.Surv(d.time, d.death), like="km"), "like must be"),
        (lambda d: rp.kaplan_meier(rp.Surv(d.time, d.death), level=95), "not a percentage"),
    ],
)
def test_bad_input_is_refused(pbc, call, message):
    with pytest.raises(rp.InputError, match=message):
        call(pbc)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1))
def test_the_kaplan_meier_curve_falls_within_its_limits(rows):
    time, event = zip(*rows, strict=True)
    curve = rp.kaplan_meier(rp.Surv(time, event)).to_frame()
    assert curve.survival.is_monotonic_decreasing
    assert curve.dropna().eval("0 <= lower <= survival <= upper <= 1").all()
    assert (curve.survival >= [np.mean(np.array(time) > t) - 1e-12 for t in curve.index]).all()


@pytest.mark.parametrize("n", [12, 40, 300])
def test_the_curve_covers_every_survival_and_keeps_survfit_s_limits_in_the_middle(n):
    """Without censoring, the curve's row k has the limits from k events, whose chance is binomial."""
    surv, truth = rp.Surv(np.arange(n) + 1, np.ones(n)), np.linspace(0.001, 0.999, 999)[:, None]
    default, survfit, log = (
        rp.kaplan_meier(surv, **options).at(np.arange(n + 1) + np.append(0.5, np.zeros(n)))
        for options in ({}, {"like": "survfit"}, {"interval": "log"})
    )

    def coverage(limits):
        holds = (limits.lower.to_numpy() <= truth) & (truth <= limits.upper.to_numpy())
        return (holds * stats.binom.pmf(np.arange(n + 1), n, 1 - truth)).sum(axis=1).min()

    assert coverage(survfit) < 0.5 < 0.89 < coverage(default)
    assert survfit.equals(log)
    assert default.iloc[6:-6].equals(survfit.iloc[6:-6])


def test_rows_censored_together_say_nothing_of_later_times():
    curve = rp.kaplan_meier(rp.Surv([1] * 99 + [10], [0] * 100))
    assert curve.at([0, 0.5, 1, 5, 10]).lower.tolist() == pytest.approx([1, 0.025**0.01, 0.025**0.01, 0.025, 0.025])


def test_curves_share_axes_and_differ_in_line(pbc):
    ax = None
    for sex, group in pbc.groupby("sex", observed=True):
        ax = rp.kaplan_meier(rp.Surv(group.time, group.death)).plot(ax, label=f"${sex}_^$")
    ax.figure.canvas.draw()
    assert len({line.get_linestyle() for line in ax.get_legend().get_lines()}) == 2
