"""What must hold of cause-specific and Fine-Gray fits on any data, and what they refuse."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

OUTCOME = "Surv(time, status, cause=1)"
FORMULA = f"{OUTCOME} ~ x + z"
FITS = [rp.cause_specific_cox, rp.fine_gray]
both = pytest.mark.parametrize("fit", FITS)
few, seeds = settings(max_examples=5, deadline=None), st.integers(0, 10**6)


def cohort(seed=1, n=240):
    """Three causes, on tied times."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    times = rng.exponential(8 * np.exp([0 * x, -0.7 * x, 0.4 * x - 0.5 * z, 0.5 + 0 * x]))
    groups = {"g": rng.integers(0, 3, n), "site": rng.integers(0, 4, n)}
    return pd.DataFrame(
        {"time": np.ceil(2 * times.min(axis=0)) / 2, "status": times.argmin(axis=0), "x": x, "z": z} | groups
    )


DATA = cohort()


@few
@given(seed=seeds)
def test_without_terms_each_risk_is_aalen_and_johansens(seed):
    data = cohort(seed)
    fit = rp.cause_specific_cox(f"{OUTCOME} ~ 1", data, "breslow")
    for cause in (1, 2, 3):
        observed = rp.aalen_johansen(rp.Surv(data.time, data.status, cause=cause)).at([1, 3]).risk
        np.testing.assert_allclose(fit.predict(horizon=[1, 3], cause=cause).iloc[0], observed, rtol=1e-12)


@few
@given(seed=seeds, size=st.sampled_from([3, 300]))
def test_risks_rise_with_time_and_add_up_to_no_more_than_one(seed, size):
    data, new = cohort(seed), pd.DataFrame(np.random.default_rng(seed).normal(0, 8, (size, 2)), columns=["x", "z"])
    horizons = [1, 3, data.time.max()]
    for product_limit in (False, True):
        fit = rp.cause_specific_cox(FORMULA, data, product_limit=product_limit)
        risks = np.array([fit.predict(new, horizon=horizons, cause=cause) for cause in (1, 2, 3)])
        assert (risks >= 0).all() and (risks <= 1).all() and (np.diff(risks) >= -1e-15).all()
        np.testing.assert_allclose(fit.predict(new.head(2), horizon=3), risks[0, :2, 1], rtol=1e-10)
    assert (risks.sum(axis=0) <= 1 + 1e-12).all()


@few
@given(seed=seeds)
def test_with_no_censoring_fine_gray_is_cox_with_competing_events_last(seed):
    data = cohort(seed).query("status > 0")
    last = data.assign(time=data.time.where(data.status == 1, 1000))
    fit = rp.fine_gray(f"{FORMULA} + strata(g)", data, like="finegray")
    plain = rp.cox("Surv(time, status == 1) ~ x + z + strata(g)", last, robust=True)
    np.testing.assert_allclose(fit.summary(), plain.summary(), rtol=1e-8)


@pytest.mark.parametrize(
    ("fit", "options"), [(rp.cause_specific_cox, {}), (rp.fine_gray, {}), (rp.fine_gray, {"censoring_group": "site"})]
)
@few
@given(seed=seeds)
def test_a_refit_is_the_fit_to_its_rows(fit, options, seed):
    counts, formula = np.random.default_rng(seed).poisson(1, (3, len(DATA))).astype(float), f"{FORMULA} + strata(g)"
    whole = fit(formula, DATA, **options)
    solution = whole.refit(counts)
    risks = whole.family.link.risk(whole.family.indexes(whole.refitted(solution, counts), 2))
    for line, own in enumerate(counts.astype(int)):
        again = fit(formula, DATA.loc[DATA.index.repeat(own)], **options)
        np.testing.assert_allclose(solution.coef[line], again.coef, rtol=1e-8)
        np.testing.assert_allclose(risks[line], again.predict(DATA, horizon=2), rtol=1e-8)


@pytest.mark.parametrize(
    ("fit", "options", "tolerance"),
    # Fine and Gray's variance takes the curve of censoring for exp(-its hazard).
    [(rp.cause_specific_cox, {"product_limit": False}, 1e-4), (rp.fine_gray, {}, 0.01)],
)
def test_limits_on_tied_times_come_from_the_derivatives_by_each_weight(fit, options, tolerance):
    data, new = DATA.head(80).assign(patient=np.arange(80) % 16), DATA.head(2)

    def index(patient, nudge):
        weighted = fit(FORMULA, data, weights=1 + nudge * (data.patient == patient), **options)
        return np.log(-np.log1p(-weighted.predict(new, horizon=3)))

    slopes = [(index(patient, 1e-4) - index(patient, -1e-4)) / 2e-4 for patient in range(16)]
    limits = np.log(-np.log1p(-fit(FORMULA, data, cluster="patient", **options).predict_interval(new, 3)))
    np.testing.assert_allclose((limits.upper - limits.lower) / 3.919928, np.linalg.norm(slopes, axis=0), rtol=tolerance)


@both
def test_the_unit_of_the_weights_changes_nothing(fit):
    first, second = (fit(FORMULA, DATA, weights=unit * (DATA.g + 0.5)) for unit in (1, 10.1))
    np.testing.assert_allclose(first.summary(), second.summary(), rtol=1e-6)
    np.testing.assert_allclose(*(each.predict_interval(DATA.head(), 3) for each in (first, second)), rtol=1e-6)


def test_model_files_load_in_a_new_process(tmp_path):
    named = DATA.assign(status=pd.Categorical.from_codes(DATA.status, ["none", "relapse", "death", "other"]))
    fits = [fit('Surv(time, status, cause="relapse") ~ rcs(x, 3) + z + strata(g)', named) for fit in FITS]
    for number, fit in enumerate(fits):
        fit.save(tmp_path / f"{number}.json")
    code = (
        "import json, sys, pandas as pd; from pyimpl.models import load_model\n"
        "models = [load_model(f'{sys.argv[1]}/{number}.json') for number in range(2)]\n"
        "new = pd.DataFrame({'x': [0.3], 'z': [-1.0], 'g': [2]})\n"
        "print(json.dumps([[type(m).__name__, m.competing_risks, m.predict(new, horizon=3)[0]] for m in models]))"
    )
    found = json.loads(subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, check=True).stdout)
    new = pd.DataFrame({"x": [0.3], "z": [-1.0], "g": [2]})
    assert found == [[type(fit.model).__name__, True, fit.predict(new, horizon=3)[0]] for fit in fits]
    assert [name for name, _, _ in found] == ["CauseSpecificModel", "FineGrayModel"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record.update(causes=record["causes"][:1]), "two or more"),
        (lambda record: record["causes"][1].update(cause=1), 'its own "cause"'),
        (lambda record: record["causes"][1]["baselines"][0].update(curve=False), "step curve"),
        (lambda record: record.update(product_limit="no"), "true or false"),
    ],
)
def test_a_damaged_model_file_is_refused(tmp_path, change, message):
    change(record := json.loads(rp.cause_specific_cox(FORMULA, DATA).model.to_json()))
    (tmp_path / "model.json").write_text(json.dumps(record))
    with pytest.raises(rp.InputError, match=message):
        rp.load_model(tmp_path / "model.json")


def test_a_row_that_any_cause_cannot_judge_has_no_risk():
    data = DATA.assign(z=DATA.z.mask(DATA.index < 3), time=DATA.time.mask(DATA.g == 2, DATA.time.clip(upper=2)))
    fit = rp.cause_specific_cox([f"{OUTCOME} ~ x", "Surv(time, status, cause=3) ~ z + strata(g)"], data)
    assert (fit.n, fit.n_omitted) == (237, 3) and list(fit.coef.index) == ["x", "x (cause 2)", "z (cause 3)"]
    unknown = (data.g == 2) | data.z.isna()
    with pytest.warns(rp.RparityWarning, match="stratum '2'"):
        assert fit.predict(data, horizon=3).isna().equals(unknown)
    assert fit.predict_interval(data, 3).lower.isna().equals(unknown)
    assert np.isfinite(rp.validate(fit, n_boot=3, seed=1, horizon=3).to_frame().corrected).all()


def test_selection_and_shrinkage_reach_every_cause():
    fit = rp.cause_specific_cox(FORMULA, DATA)
    result = rp.validate(fit, n_boot=5, seed=1, bw=rp.Backward(type="individual"))
    assert list(result.to_frame().index) == [f"Slope (cause {cause})" for cause in (1, 2, 3)]
    assert result.kept.selected[["x", "z (cause 2)"]].all() and result.coef["x (cause 3)"] == 0
    np.testing.assert_allclose(rp.shrink(fit, 0.8).model.coef, 0.8 * fit.coef)
    assert isinstance(rp.shrink(rp.fine_gray(FORMULA, DATA), n_boot=5, seed=1).model, rp.FineGrayModel)


@both
def test_updates_keep_the_kind_of_model_and_the_competing_events(fit):
    model, new = fit(FORMULA, DATA).model, cohort(2, 500).assign(year=np.arange(500) / 25)
    ladder = rp.update_ladder(model, OUTCOME, new, 3, n_boot=3, seed=1)
    assert {type(step.model) for step in ladder.updates.values()} == {type(model)} and not ladder.skipped
    assert ladder.performance.apparent["baseline", "oe_ratio"] == pytest.approx(1, abs=0.08)
    rolling = rp.rolling_update(model, OUTCOME, new, "baseline", entry="year", every=10, horizon=3)
    assert type(rolling.model) is type(model)
    assert rolling.risks.updated.mean() == pytest.approx(rolling.risks.original.mean(), abs=0.06)


@both
@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda fit: fit("Surv(time / 2, time, status, cause=1) ~ x", DATA), "entry times"),
        (lambda fit: fit("Surv(time, status) ~ x", DATA), "cause = "),
        (lambda fit: fit(FORMULA, DATA).predict(), "horizon="),
        (lambda fit: fit(FORMULA, DATA).predict(horizon=1000), "1000"),
        (lambda fit: rp.calibrate(fit(FORMULA, DATA), horizon=3, smoother="hare"), "competing events"),
        (lambda fit: rp.update(fit(FORMULA, DATA), OUTCOME, DATA, "means"), "method must be one of"),
        (lambda fit: rp.update(fit(FORMULA, DATA), "Surv(time, status == 1)", DATA), "with its competing events"),
        (lambda fit: rp.replace_baseline(fit(FORMULA, DATA), 0.8, 0, horizon=3), "competing|Cox model"),
        (lambda fit: rp.nri_from_fits(fit(FORMULA, DATA), rp.cox(FORMULA, DATA), [0.2], horizon=3), "gives none"),
    ],
)
def test_what_has_no_meaning_is_refused(fit, use, message):
    with pytest.raises(rp.InputError, match=message):
        use(fit)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda fit: rp.cause_specific_cox("Surv(time, status == 1) ~ x", DATA), "no competing event"),
        (lambda fit: rp.cause_specific_cox([FORMULA, FORMULA], DATA), "another of its causes"),
        (lambda fit: rp.cause_specific_cox([FORMULA, "Surv(2 * time, status, cause=2) ~ x"], DATA), "further formula"),
        (lambda fit: fit.predict(horizon=3, cause=4), "cause must be one of 1, 2, 3"),
        (lambda fit: fit.causes[2].predict(horizon=3), "overstate"),
        (lambda fit: rp.concordance(fit), "horizon="),
        (lambda fit: rp.update(fit, "Surv(time, status, cause=2)", DATA), "the same causes"),
        (lambda fit: rp.stack_models([fit, fit], OUTCOME, DATA), "one for each cause"),
    ],
)
def test_a_cause_specific_fit_refuses(use, message):
    with pytest.raises(rp.InputError, match=message):
        use(rp.cause_specific_cox(FORMULA, DATA))


@pytest.mark.parametrize(
    ("options", "transform", "message"),
    [
        ({"weights": 1.5 + DATA.index % 2}, "km", "weights"),
        ({"cluster": DATA.index // 2}, "km", "clusters"),
        ({}, "rank", "ranks"),
    ],
)
def test_a_fine_gray_fit_is_not_tested_where_the_test_would_not_hold(options, transform, message):
    fit = rp.fine_gray(FORMULA, DATA, **{name: values.to_numpy() for name, values in options.items()})
    with pytest.raises(rp.InputError, match=message):
        rp.proportional_hazards_test(fit, transform)
