"""Models from coefficients: how their terms are read, how they print, and their files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp

I0 = {"(Intercept)": -1.0}
COX = {"coef": {"age": 0.04}, "baseline_survival": {5: 0.9}, "center": 2.0}


def reloaded(model, folder):
    model.save(folder / "model.json")
    return rp.load_model(folder / "model.json")


@pytest.mark.parametrize(
    "terms",
    [
        "age * sex + factor(stage)",
        "rcs(log(bili), c(-0.5, 0.3, 2)) * sex",
        "I(bili > 2) + high + high:age",
        "age:sex",
        "band + log(`PIVKA-II`) + `tumour size` + `年龄`",
    ],
)
def test_a_fits_coefficients_alone_give_its_predictions(pbc, terms, tmp_path):
    data = pbc.assign(high=pbc.albumin > 3.5, band=np.where(pbc.age > 50, ">50", "20-50"))
    data = data.assign(**{"PIVKA-II": pbc.protime, "tumour size": pbc.albumin, "年龄": pbc.age})
    fit = rp.logistic(f"death ~ {terms}", data)
    model = rp.LogisticModel(fit.coef)
    np.testing.assert_allclose(model.predict(data), fit.predict(), rtol=1e-12)
    assert reloaded(model, tmp_path).predict(data).equals(model.predict(data))


def test_an_awkward_name_needs_no_backticks_unless_it_could_be_arithmetic(tmp_path):
    model = rp.LogisticModel({**I0, "log(PIVKA-II)": 1, "tumour size": 0.5})
    data = pd.DataFrame({"PIVKA-II": np.exp([1, 2, 3, 4]), "tumour size": 2, "y": [0, 1, 0, 1]})
    np.testing.assert_allclose(model.linear_predictor(data), [1, 2, 3, 4])
    updated = rp.update(model, "y", data).model
    assert reloaded(updated, tmp_path).predict(data).equals(updated.predict(data))
    with pytest.raises(rp.InputError, match="could also mean"):
        model.predict(data.assign(PIVKA=9, II=1))


@pytest.mark.parametrize("values", [["a"], ["a", "b"], ["a", "b", "c", "d"], ["A", "B", "C"]])
def test_a_reference_level_is_never_guessed(values):
    with pytest.raises(rp.InputError, match="reference level is not clear"):
        rp.LogisticModel({**I0, "gb": 1, "gc": 2}).predict(pd.DataFrame({"g": values}))


def test_declared_levels_serve_one_patient_and_refuse_a_stranger():
    model = rp.LogisticModel({**I0, "g(0,1]": 1, "g1:2": 2}, levels={"g": ["none", "(0,1]", "1:2"]})
    assert model.linear_predictor(pd.DataFrame({"g": ["none"]})).tolist() == [-1]
    np.testing.assert_array_equal(model.linear_predictor(pd.DataFrame({"g": ["1:2", None]})), [1, np.nan])
    with pytest.raises(rp.InputError, match="unseen level 'x'"):
        model.predict(pd.DataFrame({"g": ["x"]}))


@pytest.mark.parametrize(
    ("coef", "options", "message"),
    [
        ({"age": 1}, {}, "no .\\(Intercept"),
        ([1, 2], {}, "dict or a Series"),
        ({**I0, "age": np.nan}, {}, "missing for 'age'"),
        ({**I0, "age": "0.1"}, {}, "must be numbers"),
        ({**I0, "Intercept": 1}, {}, "more than once"),
        ({**I0, "a:b": 1, "b:a": 2}, {}, "same term"),
        ({**I0, 3: 1}, {}, "must be text"),
        ({**I0, "rcs(age, 4)age": 1}, {}, "needs its knots"),
        ({**I0, "age'": 1}, {}, "knots="),
        ({**I0, "rcs(age, 3)age''": 1}, {"knots": {"age": [1, 2, 3]}}, "the columns of"),
        ({**I0, "age": 1}, {"knots": {"age": [3, 2, 1]}}, "increasing"),
        ({**I0, "age": 1}, {"levels": {"sex": ["m", "f"]}}, "No coefficient belongs to 'sex'"),
        ({**I0, "sex": 1}, {"levels": {"sex": ["m", "f"]}}, "'sexm', 'sexf'"),
        ({**I0, "age": 1}, {"se": {"age": 1}}, "must have the terms"),
        ({**I0, "age": 1}, {"covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({**I0, "log(age": 1}, {}, "brackets"),
    ],
)
def test_a_wrong_logistic_model_is_refused(coef, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.LogisticModel(coef, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"baseline_survival": 0.9}, "horizon="),
        ({"baseline_survival": {5: 90}}, "not a percentage"),
        ({"baseline_survival": {5: 0.1, 10: 0.2}}, "not risk"),
        ({"baseline_survival": pd.DataFrame({"t": [1]})}, 'column "time"'),
        ({"center": {"sex": 1}}, "must have the terms"),
        ({"center": None}, "center must be"),
        ({"coef": {**I0, "age": 1}}, "no intercept"),
    ],
)
def test_a_wrong_cox_model_is_refused(change, message):
    with pytest.raises(rp.InputError, match=message):
        rp.CoxModel(**COX | change)


def test_a_table_predicts_at_its_horizons_and_a_curve_between_them(pbc):
    yearly = {year: 0.97**year for year in range(1, 16)}
    with pytest.raises(rp.InputError, match=r"cannot predict at 2\.5"):
        rp.CoxModel(**COX | {"baseline_survival": yearly}).predict(pbc, horizon=2.5)
    assert rp.CoxModel(**COX | {"baseline_survival": yearly}, curve=True).baseline_survival(2.5).item() == 0.97**2
    curve = rp.kaplan_meier(rp.Surv(pbc.time, pbc.death))
    model = rp.CoxModel(**COX | {"baseline_survival": curve.to_frame()})
    assert model.baseline_survival(2000).item() == pytest.approx(curve.at(2000).survival.item(), rel=1e-14)
    for horizon, message in {0: "above 0", 9000: "runs to 4556", None: "needs horizon="}.items():
        with pytest.raises(rp.InputError, match=message):
            model.predict(pbc, horizon=horizon)


def test_a_model_prints_as_its_equation():
    assert str(rp.LogisticModel({"sex": -0.57611693, "(Intercept)": 2})) == (
        "logit(risk) = 2\n            - 0.57611693 * sex"
    )
    assert str(rp.CoxModel(**COX)) == "risk(t) = 1 - S0(t) ^ exp(LP - 2)\nLP = 0.04 * age\nS0(5) = 0.9"


@given(values=st.lists(st.floats(-3, 3), min_size=3, max_size=3), survival=st.floats(1e-6, 1 - 1e-9))
def test_a_file_keeps_every_bit(pbc, tmp_path_factory, values, survival):
    coef = dict(zip(["albumin", "log(bili)"], values, strict=False))
    model = rp.CoxModel(coef, {5: survival}, dict.fromkeys(coef, values[2]))
    assert reloaded(model, tmp_path_factory.getbasetemp()).predict(pbc).equals(model.predict(pbc))


@pytest.mark.parametrize(
    ("fitter", "formula"),
    [
        (rp.logistic, "death ~ 0 + sex + rcs(age, 4) + I(2 * age) + offset(albumin / 9)"),
        (rp.logistic, "death ~ 1"),
        (rp.cox, "Surv(time, death) ~ rcs(age, 3) * sex + strata(trt) + strata(hepato) + offset(albumin + 900)"),
        (rp.cox, "Surv(time, death) ~ 1"),
        (rp.weibull, "Surv(time, death) ~ I(age + 1e5) + sex + I(2 * age) + offset(albumin)"),
    ],
)
def test_a_fit_is_a_model(pbc, tmp_path, fitter, formula):
    fit, horizon = fitter(formula, pbc), None if fitter is rp.logistic else 2000
    model = reloaded(fit, tmp_path)
    assert model.predict(pbc, horizon=horizon).equals(fit.model.predict(pbc, horizon=horizon))
    np.testing.assert_allclose(model.predict(pbc, horizon=horizon), fit.predict(horizon=horizon), rtol=1e-10)
    assert (model.equation(), model.to_json()) == (fit.equation(), fit.model.to_json())
    assert model.covariance.equals(fit.model.covariance)


def test_a_tool_that_sorts_a_files_keys_changes_no_number(pbc, tmp_path):
    fit = rp.cox("Surv(time, death) ~ sex + bili + age", pbc)
    (tmp_path / "model.json").write_text(json.dumps(json.loads(fit.model.to_json()), sort_keys=True))
    model = rp.load_model(tmp_path / "model.json")
    assert model.se.to_dict() == fit.se.to_dict()
    np.testing.assert_allclose(model.predict(pbc, horizon=2000), fit.predict(horizon=2000), rtol=1e-12)


def test_a_weibull_fits_hazard_ratios_are_close_to_those_of_cox(pbc):
    models = [fitter("Surv(time, death) ~ age + log(bili)", pbc).model for fitter in (rp.weibull, rp.cox)]
    np.testing.assert_allclose(*(model.to_frame() for model in models), rtol=0.06)


@pytest.mark.parametrize(
    "term",
    ["__import__('os').mkdir('ran')", "open('ran', 'w')", "log(system('touch ran'))", "(lambda: 1)()", "x.__add__(1)"],
)
@pytest.mark.parametrize("field", ["coefficients", "offsets", "variables"])
def test_a_file_cannot_run_code(tmp_path, monkeypatch, term, field):
    monkeypatch.chdir(tmp_path)
    record = json.loads(rp.LogisticModel(I0).to_json())
    record[field] = {"coefficients": {**I0, term: 1}, "offsets": [term], "variables": {term: {}}}[field]
    (tmp_path / "model.json").write_text(json.dumps(record))
    with pytest.raises(rp.InputError):
        rp.load_model("model.json")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "upgrade"),
        ('"format_version": 1', '"format_version": "1"', "must be a number"),
        ('"format": "rparity-model"', '"format": "other"', "not a model file"),
        ('"center"', '"centre"', "Did you mean 'center'"),
        ('"age": 0.04', '"age": 0.04, "age": 1', "more than once"),
        ("0.04", "NaN", "not a number"),
        ("0.04", "null", "must be a number"),
        ('"kind": "cox"', '"kind": "cox", "collinear": ["age"]', "coefficient is 0"),
        ("0.04", "1e999", "infinite"),
        ("0.04", '"0.04"', "must be a number"),
        ("0.04", "0,04", "cannot be read as JSON"),
        ("[0.9]", "[0.9, 0.8]", "one value at each time"),
        ('"kind": "cox"', '"kind": "cox", "strata": ["strata(sex)"]', "needs its levels"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "model.json").write_text(rp.CoxModel(**COX).to_json().replace(old, new))
    with pytest.raises(rp.InputError, match=message):
        rp.load_model(tmp_path / "model.json")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.sampled_from([0.5, "", "sex", "f", "rcs(age)", "time"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["age", "levels", "knots"]), inner),
    max_leaves=5,
)


@given(data=st.data(), value=JSON)
def test_any_value_in_any_field_loads_or_is_refused(pbc, tmp_path_factory, data, value):
    options = {"levels": {"sex": ["m", "f"]}, "knots": {"age": [30, 50, 70]}, "strata": "trt", "offset": "bili"}
    model = rp.CoxModel({"age'": 1, "sexf": 1}, {1: {5: 0.9}, 2: {5: 0.8}}, 0, covariance=np.eye(2), **options)
    record = place = json.loads(model.to_json())
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not isinstance(place[key], dict | list) or data.draw(st.booleans()):
            break
        place = place[key]
    place[key] = value
    path = tmp_path_factory.getbasetemp() / "model.json"
    path.write_text(json.dumps(record))
    try:
        assert rp.load_model(path).predict(pbc).between(0, 1).all()
    except rp.InputError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(time, death) ~ age + strata(sex)", "is for a Cox model"),
        ("Surv(time, death) ~ 0 + age", "intercept"),
        ("Surv(time * (id > 1), death) ~ age", "time is 0 in 1 row"),
        ("Surv(time, 0 * death) ~ age", "no events"),
        ("Surv(exp(age / 10), death) ~ age", "Log.scale"),
    ],
)
def test_weibull_refuses(pbc, formula, message):
    with pytest.raises(rp.InputError, match=message):
        rp.weibull(formula, pbc)


@pytest.mark.parametrize("name", ["logistic", "cox", "weibull", "published"])
def test_a_file_from_the_first_release_gives_its_risks(name):
    folder = Path(__file__).parent / "released"
    model = rp.load_model(folder / f"{name}.model.json")
    risk = model.predict(rp.load_dataset("pbc").head(20), horizon=1826 if isinstance(model, rp.CoxModel) else None)
    np.testing.assert_allclose(risk, json.loads((folder / "risks.json").read_text())[name], rtol=1e-13)
