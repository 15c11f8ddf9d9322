"""Selection and penalties: their paths, what a fit remembers, and what is refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import pyimpl as rp
from pyimpl.explanation import profile
from pyimpl.selection import moves
from pyimpl.selection.terms import Terms

TERMS = "a * g + b + c + d"
FITTERS = {
    "logistic": lambda terms, data, **o: rp.logistic(f"y ~ {terms}", data, **o),
    "cox": lambda terms, data, **o: rp.cox(f"Surv(time, event) ~ {terms}", data, **o),
    "weibull": lambda terms, data, **o: rp.weibull(f"Surv(time, event) ~ {terms}", data, **o),
    "ordinal": lambda terms, data, **o: rp.proportional_odds(f"grade ~ {terms}", data, **o),
}
STEPS = {
    "both": lambda fit: rp.stepwise(fit, "both", k="bic").fit,
    "forward": lambda fit: rp.stepwise(fit, "forward").fit,
    "screen, fastbw": lambda fit: rp.fastbw(rp.screen(fit, 0.5).fit).fit,
    "stepwise, pentrace": lambda fit: rp.pentrace(rp.stepwise(fit, force="a").fit, [1, 5, 25, 1e5]).fit,
}
logistic = FITTERS["logistic"]


def patients(seed=1, n=150):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(n, 4)), columns=list("abcd")).assign(g=random.choice(list("uvw"), n))
    eta = 0.8 * data.a + 0.3 * data.b + 0.4 * (data.g == "v")
    latent = eta + random.logistic(size=n)
    time = np.ceil(20 * random.exponential(np.exp(-eta)))
    return data.assign(y=latent > 0, grade=np.digitize(latent, [-1, 1]), time=time, event=random.random(n) < 0.7)


DATA = patients()


@settings(max_examples=5)
@given(st.integers(0, 10_000), st.sampled_from(["logistic", "cox"]), st.sampled_from(["forward", "both"]))
def test_bounds_leave_the_path_as_it_is(seed, family, direction):
    fit = FITTERS[family](TERMS, patients(seed))
    bounded = rp.stepwise(fit, direction).table
    fit.family.bend = np.inf
    pd.testing.assert_frame_equal(bounded, rp.stepwise(fit, direction).table, atol=1e-7)
    assert bounded.criterion.is_monotonic_decreasing


@pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")
@pytest.mark.parametrize("family", FITTERS)
def test_secant_steps_end_where_newtons_do(family, monkeypatch):
    """They are taken only with many terms. `lone` would have an infinite estimate, and is tried in vain."""
    data = DATA.assign(lone=1.0 * (DATA.index == (~DATA.y & ~DATA.event & (DATA.grade == 0)).idxmax()))
    fit, small = FITTERS[family](TERMS, data), FITTERS[family]("c", data)
    found = []
    for many in (0, 100):
        for module in (moves, profile):
            monkeypatch.setattr(module, "MANY_TERMS", many)
        forward = rp.stepwise(small, k="bic", scope=f"{TERMS} + lone", data=data)
        found.append([rp.stepwise(fit, "both", k="bic").table, forward.table, rp.profile_limits(fit)])
    for by_secants, by_newton in zip(*found, strict=True):
        pd.testing.assert_frame_equal(by_secants, by_newton, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("family", FITTERS)
@pytest.mark.parametrize("steps", STEPS)
def test_a_replicate_is_the_procedure_on_its_rows(family, steps):
    fit = STEPS[steps](FITTERS[family](TERMS, DATA))
    samples = np.random.default_rng(2).integers(len(DATA), size=(2, len(DATA)))
    solution, used = fit.repeat(np.array([np.bincount(rows, minlength=len(DATA)) for rows in samples], dtype=float))
    for rows, coef, columns in zip(samples, solution.coef, used, strict=True):
        again = STEPS[steps](FITTERS[family](TERMS, DATA.iloc[rows].reset_index(drop=True)))
        names = np.array(fit.source.frame.design.names)
        assert set(names[columns]) == set(again.frame.design.names)
        # A ridge penalty keeps the scales of all rows.
        close = 0.05 if again.penalty else 1e-6
        np.testing.assert_allclose(coef[: len(names)][columns], again.coef[names[columns]], atol=close)


@pytest.mark.parametrize("family", FITTERS)
def test_validation_counts_the_selection(family):
    fit = rp.stepwise(FITTERS[family](TERMS, DATA)).fit
    chosen, fixed = (rp.validate(each, n_boot=20, seed=1) for each in (fit, replace(fit, recipes=(), origin=None)))
    assert chosen["Slope"].value < fixed["Slope"].value
    np.testing.assert_allclose(chosen.table["apparent"], fixed.table["apparent"], atol=1e-9)
    assert chosen.kept.index[chosen.kept["selected"]].tolist() == Terms(fit).names
    assert "Repeated in every replicate" in repr(chosen)
    np.testing.assert_allclose(rp.shrink(fit, chosen).coef["a"], chosen["Slope"].value * fit.coef["a"])
    with pytest.raises(rp.InputError, match="another fit"):
        rp.shrink(fit, fixed)


def test_calibration_and_reclassification_repeat_it_too():
    fit = rp.stepwise(logistic(TERMS, DATA)).fit
    fixed, old = replace(fit, recipes=(), origin=None), logistic("b", DATA)
    chosen, plain = (rp.calibrate(each, 10, seed=1, at=[0.3, 0.7]).table for each in (fit, fixed))
    np.testing.assert_allclose(chosen["apparent"], plain["apparent"])
    assert not np.allclose(chosen["corrected"], plain["corrected"])
    chosen, plain = (rp.idi_from_fits(old, each, n_boot=10, seed=1).to_frame() for each in (fit, fixed))
    np.testing.assert_allclose(chosen["estimate"], plain["estimate"])
    assert not np.allclose(chosen["upper"], plain["upper"])


def test_rows_without_their_cluster_are_left_out_of_the_selection_too():
    cluster = np.where(DATA.index < 100, DATA.index // 2, np.nan)
    with pytest.warns(rp.RparityWarning, match="Dropped"):
        found = rp.validate(rp.stepwise(logistic(TERMS, DATA)).fit, n_boot=2, seed=1, cluster=cluster)
    pd.testing.assert_series_equal(found.fit.coef, rp.stepwise(logistic(TERMS, DATA.head(100))).fit.coef)


def test_a_selected_fit_needs_only_its_own_variables(tmp_path):
    fit = rp.stepwise(FITTERS["cox"]("a + I(a^2) + c + d + strata(g)", DATA), k="bic").fit
    fit.save(tmp_path / "model.json")
    expected = rp.cox(fit.frame.formula, DATA).predict(DATA, horizon=10)
    for model in (fit, rp.load_model(tmp_path / "model.json")):
        np.testing.assert_allclose(model.predict(DATA[["a", "g"]], horizon=10), expected)
    assert set(fit.ranges.index) == {"a", "g"}


def test_no_term_may_be_left():
    fit = logistic("c + d", DATA)
    for found in (rp.stepwise(fit, k=50), rp.fastbw(fit, aics=50), rp.screen(fit, 1e-9)):
        assert found.fit.frame.formula == "y ~ 1"
        assert repr(found)
        np.testing.assert_allclose(found.fit.predict(DATA), DATA.y.mean())


def test_a_collinear_term_goes_first_and_never_enters():
    fit = logistic("a + b + I(a + b) + c", DATA)
    assert rp.stepwise(fit).table.loc[1, ["change", "df"]].tolist() == ["- I(a + b)", 0]
    assert rp.stepwise(fit, "forward", k=0).fit.coef.notna().all()


def test_a_scope_need_not_fit_in_one_model():
    data = patients(n=30).join(pd.DataFrame(np.random.default_rng(3).normal(size=(30, 35))).add_prefix("x"))
    found = rp.stepwise(logistic("1", data), k=5, scope=" + ".join(["a", *data.columns[-35:]]), data=data)
    np.testing.assert_allclose(found.table.criterion.iloc[-1], found.fit.deviance + 5 * found.fit.rank)


@pytest.mark.parametrize("family", FITTERS)
def test_a_ridge_depends_on_neither_units_nor_reference_levels(family):
    other = DATA.assign(a=1000 * DATA.a + 50, g=pd.Categorical(DATA.g, ["w", "u", "v"]))
    first, second = (FITTERS[family]("a + b + g", data, penalty=7) for data in (DATA, other))
    np.testing.assert_allclose([first.loglik, first.effective_df], [second.loglik, second.effective_df])
    assert first.effective_df < 4
    assert rp.validate(first, n_boot=2, seed=1).table.loc["Slope", "apparent"] > 1


def test_separation_suggests_firth_and_penalties_overcome_it():
    data = DATA.assign(y=DATA.a > 0)
    with pytest.raises(rp.InfiniteEstimateError, match="firth=True"):
        logistic("a + b", data)
    for options in ({"firth": True}, {"penalty": 1}):
        with pytest.warns(rp.RparityWarning, match="no finite value for 'Intercept', 'Slope'"):
            assert rp.validate(logistic("a + b", data, **options), n_boot=5, seed=1).table.loc["B", "n"] == 5
    assert rp.pentrace(logistic("a + b", data, penalty=1)).table.aic.isna().tolist()[:2] == [True, False]
    with pytest.raises(rp.InfiniteEstimateError, match="'a'"):
        logistic("a + rcs(b, 3)", data, penalty={"nonlinear": 1})


@settings(max_examples=5)
@given(st.integers(0, 10_000))
def test_firth_solves_its_score_equations(seed):
    data = patients(seed, 25)
    fit = logistic("a + b + I(2 * b)", data, firth=True)
    x, risk = fit.frame.x[:, :3], special.expit(fit.linear_predictor().to_numpy())
    leverage = (np.linalg.qr(x * np.sqrt(risk * (1 - risk))[:, None])[0] ** 2).sum(axis=1)
    np.testing.assert_allclose((data.y - risk + leverage * (0.5 - risk)) @ x, 0, atol=1e-7)
    table = fit.summary().dropna()
    assert ((table.p_value < 0.05) == (table.lower * table.upper > 0)).all()


def test_the_trace_is_drawn():
    found = rp.pentrace(logistic(TERMS, DATA))
    ax = found.plot()
    np.testing.assert_allclose(ax.lines[0].get_ydata(), found.table.aic_c[::-1])
    (top,) = ax.child_axes
    named = dict(zip((float(label.get_text()) for label in top.get_xticklabels()), top.get_xticks(), strict=True))
    assert found.penalty in named and 3 < len(named) < len(found.table)
    assert named == found.table.set_index("penalty").df[list(named)].to_dict()
    ax.figure.clear()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: rp.stepwise(fit, k=-1), "k must be"),
        (lambda fit: rp.stepwise(fit, force="e"), "no term of the fit"),
        (lambda fit: rp.stepwise(fit, scope="b"), "go together"),
        (lambda fit: rp.stepwise(fit, scope="b", data=DATA.assign(a=DATA.b)), "not the fit's column"),
        (lambda fit: rp.stepwise(logistic("g + a - 1", DATA)), "Without an intercept"),
        (lambda fit: rp.stepwise(logistic("a", DATA, cluster="g")), "gives no AIC"),
        (lambda fit: rp.stepwise(logistic("a", DATA, penalty=1)), "without a penalty"),
        (lambda fit: rp.fastbw(rp.pentrace(fit).fit), "first"),
        (lambda fit: rp.validate(rp.fastbw(logistic("a + b", DATA, robust=True)).fit, seed=1), "cannot be repeated"),
        (lambda fit: rp.validate(rp.stepwise(fit).fit, bw=True), "repeated already"),
        (lambda fit: rp.nri_from_fits(fit, rp.stepwise(fit).fit, cuts=[0.5], like="nricens"), "without the selection"),
        (lambda fit: rp.likelihood_ratio_test(fit, logistic("a", DATA, firth=True)), "penalised"),
        (lambda fit: rp.profile_limits(logistic("a", DATA, penalty=1e-3)), "Penalised"),
        (lambda fit: rp.proportional_hazards_test(FITTERS["cox"]("a", DATA, penalty=1)), "account of a penalty"),
        (lambda fit: rp.pentrace(fit, {"simple": [5, 6], "nonlinear": 1}), "no combination"),
        (lambda fit: logistic("a", DATA, penalty=-1), "from 0 up"),
        (lambda fit: logistic("a", DATA, penalty={"linear": 1}), "simple"),
        (lambda fit: logistic("a", DATA, firth=True, link="probit"), "logit link"),
        (lambda fit: logistic("a", DATA, firth=True, cluster="g"), "no robust"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rp.InputError, match=message):
        call(logistic(TERMS, DATA))
