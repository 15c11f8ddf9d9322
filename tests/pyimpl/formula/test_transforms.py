import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.formula.frame import model_frame
from pyimpl.formula.transforms import TRANSFORMS

I0 = {"(Intercept)": 0}
EACH = [
    "rcs(age, quantile(age, 1:3 / 4))",
    "lsp(age, median(age)):sex",
    "pol(scale(age), 2)",
    "splines::ns(log(bili), 3) * sex",
    "bs(age, 4, degree = 2, Boundary.knots = c(0, 100))",
    "poly(age, 2) + I(poly(bili, 1) * 2)",
    "factor(cut(age, 3)) + cut(bili, c(0, 1, Inf), right = F)",
    "relevel(factor(hepato), 2)",
    "ordered(trt) + I(grade > 'low'):age",
    "I((age - mean(age)) / sd(age)) + I(log(bili - min(bili) + 1) / max(bili))",
    "ns(age, 2, Boundary.knots = range(age))",
    "rcs(age, 3) + (rcs(age, 3) %ia% grade):bili + rms::rcs(albumin, 3) %ia% log(bili) + protime %ia% albumin",
    "ifelse(age > 50, ifelse(bili > 2, 'ill', 'old'), sex)",
    "factor(trt, labels = c('a', 'b')) + I(age * (factor(x = sex, levels = NULL, labels = 1:2) == '2'))",
]


@pytest.fixture(scope="module")
def graded(pbc):
    return pbc.assign(grade=pd.cut(pbc.albumin, [0, 3.2, 3.7, 9], labels=["low", "mid", "high"]))


def reloaded(model, folder):
    model.save(folder / "model.json")
    return rp.load_model(folder / "model.json")


def frame_of(terms, data):
    return model_frame(f"death ~ {terms}", data, weights=None, survival=False)


def test_every_transform_is_tried():
    assert [name for name in TRANSFORMS if not any(f"{name}(" in terms for terms in EACH)] == []


@pytest.mark.parametrize("terms", EACH)
def test_a_patient_alone_gets_the_risk_of_the_fit(graded, tmp_path, terms):
    fit = rp.logistic(f"death ~ {terms}", graded)
    model = reloaded(fit, tmp_path)
    assert (model.equation(), model.to_json()) == (fit.equation(), fit.model.to_json())
    assert model.predictor.design.columns == fit.frame.design.columns
    for row in (0, 7, 311):
        patient = graded.iloc[[row]].astype({"grade": str, "sex": str})
        assert model.predict(patient).item() == model.predict(graded)[row] == fit.predict()[row]


def test_labels_stay_with_the_values_of_the_fit(pbc, tmp_path):
    fit = rp.logistic("death ~ age + factor(trt, labels = c('drug', 'placebo'))", pbc)
    model, stated = reloaded(fit, tmp_path), rp.logistic("death ~ age + factor(trt)", pbc)
    reversed_ = pbc.assign(trt=pd.Categorical(pbc.trt, [2, 1]))
    np.testing.assert_allclose(model.predict(reversed_), stated.predict(), rtol=1e-12)
    with pytest.raises(rp.InputError, match="'0' are not among the levels"):
        model.predict(pbc.assign(trt=pbc.trt - 1))


def test_labels_without_values_give_no_risk(pbc, tmp_path):
    """As in a file that an earlier release wrote."""
    record = json.loads(rp.logistic("death ~ factor(trt, labels = c('drug', 'placebo'))", pbc).model.to_json())
    for variable in record["variables"].values():
        del variable["inner"]
    (tmp_path / "old.json").write_text(json.dumps(record))
    model = rp.load_model(tmp_path / "old.json")
    with pytest.raises(rp.InputError, match="Write levels="):
        model.predict(pbc)


@pytest.mark.filterwarnings("ignore:cut")
@pytest.mark.parametrize("terms", EACH)
def test_stacking_keeps_apart_what_two_fits_learnt(graded, tmp_path, terms):
    fits = [rp.logistic(f"death ~ {terms}", part) for part in (graded.head(200), graded.tail(200))]
    rows = graded.iloc[112:200]
    stack = rp.stack_models(fits, "death", rows, nonnegative=False)
    direct = rp.logistic(
        "death ~ a + b", rows.assign(a=fits[0].linear_predictor(rows), b=fits[1].linear_predictor(rows))
    )
    np.testing.assert_allclose(reloaded(stack.model, tmp_path).predict(rows), direct.predict(), rtol=1e-6)


_whole = st.integers(1, 6)
_flags = st.sampled_from(["TRUE", "FALSE"])
calls = st.one_of(
    st.builds("ns(x, {}, intercept = {})".format, st.integers(2, 7), _flags),
    st.builds("ns(x, {}, Boundary.knots = c(-0.75, 0.85))".format, _whole),
    st.builds(lambda d, k, i: f"bs(x, {d + k}, degree = {d}, intercept = {i})", st.integers(1, 4), _whole, _flags),
    st.builds("bs(x, {}, Boundary.knots = c(-0.75, 0.85))".format, st.integers(3, 6)),
    st.builds("poly(x, {}, raw = {})".format, st.integers(1, 4), _flags),
    st.builds("scale(x, center = {}, scale = {})".format, _flags, _flags),
    st.builds("cut(x * {}, {}, right = {})".format, st.sampled_from(["0.001", "1", "5000"]), st.integers(2, 9), _flags),
    st.builds("cut(x, seq(-1, 1, 0.5), include.lowest = {}, right = {})".format, _flags, _flags),
)


@settings(max_examples=80)
@given(calls, st.integers(0, 10**6), st.sampled_from([0, 1, 3]), st.floats(-3, 0), st.floats(1, 4))
def test_any_transform_of_tied_values_gives_rs_columns(r, call, seed, digits, floor, ceiling):
    data = pd.DataFrame({"death": 0, "x": rp.RandomStream(seed).rnorm(60).clip(floor, ceiling).round(digits)})
    new = data if "cut" in call else pd.DataFrame({"x": [-9, floor, 0, 0.3, ceiling, 9]})
    code = """library(splines)
        tryCatch(suppressWarnings({
          frame <- model.frame(as.formula(text), data, drop.unused.levels = TRUE)
          x <- model.matrix(terms(frame), model.frame(terms(frame), new, drop.unused.levels = TRUE))
          if (qr(model.matrix(terms(frame), frame))$rank < ncol(x) && flat) NULL else x
        }), error = function(e) NULL)"""
    with warnings.catch_warnings(action="ignore", category=rp.RparityWarning):
        try:
            design = frame_of(call, data).design
            ours = design.matrix(design.evaluate(new), len(new))
        except rp.InputError:
            design = None
    # What we refuse, R refuses too, or gives columns that are collinear.
    theirs = r.run(code, {"text": f"~ {call}", "data": data, "new": new, "flat": design is None}).value
    assert (theirs is None) == (design is None)
    if design is not None:
        assert tuple(design.names) == theirs.names[1]
        np.testing.assert_allclose(ours[~np.isnan(ours).any(axis=1)], theirs.values, rtol=1e-8, atol=1e-9)


@settings(max_examples=30)
@given(
    st.lists(
        st.lists(st.sampled_from(["grade", "sex", "age", "bili"]), min_size=1, max_size=3), min_size=1, max_size=3
    ),
    st.sampled_from(["", " - 1"]),
)
def test_an_ordered_factor_gives_rs_model_or_a_warning(r, graded, products, intercept):
    terms = " + ".join(map(":".join, products)) + intercept
    data = graded[["death", "grade", "sex", "age", "bili"]]
    theirs = r.run("model.matrix(as.formula(text), data)", {"text": f"~ {terms}", "data": data}).value.values
    with warnings.catch_warnings(record=True, action="always") as caught:
        ours = frame_of(terms, data).x
    assert caught or len(set(map(np.linalg.matrix_rank, (ours, theirs, np.hstack([ours, theirs]))))) == 1


def test_an_ordered_factor_without_its_margin_warns(graded):
    with pytest.warns(rp.RparityWarning, match="without the term age"):
        frame_of("age:bili + age:grade", graded)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("ns(age, 0)", "df must be"),
        ("ns(age, 2.5)", "df must be"),
        ("ns(age, bili)", "df must be"),
        ("ns(age, knots = 100)", "between 26"),
        ("ns(age, nodes = 3)", "nodes"),
        ("ns(ascites, 3)", "ties leave no room"),
        ("ns(sex, 3)", "numbers are needed"),
        ("ns(log(edema), 3)", "infinite"),
        ("bs(age, Boundary.knots = 40)", "two different"),
        ("poly(trt, 2)", "distinct values"),
        ("poly(age, bili)", "the degree must be"),
        ("poly(age, 2, raw = 1)", "TRUE or FALSE"),
        ("scale(0 * age)", "constant"),
        ("scale(ns(age, 2))", "several columns"),
        ("cut(age)", "breaks must be"),
        ("cut(age, c(1, 1, 99))", "breaks must be"),
        ("cut(age, c(1, NA, 99))", "breaks must be"),
        ("cut(age, 3, c('a', 'b'))", "3 labels"),
        ("cut(age, seq(0, 100, 1e-9))", "10,000 steps"),
        ("pol(age, 1)", "the degree must be"),
        ("lsp(age)", "needs its knots"),
        ("relevel(sex, 3)", "from 1 to 2"),
        ("I(sex > 'f')", "unordered"),
        ("I(grade > 'top')", "'top' is not among"),
        ("I(grade > ordered(stage))", "different levels"),
        ("I(max(age, 50))", "too many"),
        ("mean(age)", "one value per row"),
        ("age %ia% bili %ia% sex", "Cannot read"),
        ("age + cluster(id):sex", "cannot interact"),
        ("age + cluster(id) + cluster(trt)", "one cluster"),
    ],
)
def test_a_bad_term_is_refused(graded, terms, message):
    with pytest.raises(rp.InputError, match=message):
        rp.logistic(f"death ~ {terms}", graded)


def test_a_cluster_is_given_once_and_never_ignored(pbc):
    with pytest.raises(rp.InputError, match="once") as caught:
        rp.cox("Surv(time, death) ~ age + cluster(id)", pbc, cluster="id")
    assert caught.value.option == "cluster"
    with pytest.raises(rp.InputError, match="no robust errors"):
        rp.pool_patients("death ~ age + cluster(id)", pbc, "stage")


def test_values_past_what_a_term_covers_are_told_of(pbc):
    old = pbc.head(2).assign(age=[50, 99])
    with pytest.warns(rp.RparityWarning, match="outside the boundary"):
        rp.logistic("death ~ bs(age)", pbc).predict(old)
    with pytest.warns(rp.RparityWarning, match="makes 1 value missing"):
        assert rp.logistic("death ~ cut(age, 3)", pbc).predict(old).isna().tolist() == [False, True]


def test_a_column_named_t_stays_a_column(pbc):
    fit = rp.cox("Surv(time = T, event = death) ~ poly(F, 2, raw = T)", pbc.assign(T=pbc.time, F=pbc.age))
    np.testing.assert_allclose(fit.coef, rp.cox("Surv(time, death) ~ age + I(age^2)", pbc).coef, rtol=1e-9)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("ns(age, knots = c(45, 55), Boundary.knots = c(30, 70)) + bs(bili, Boundary.knots = c(0, 30))", {}),
        ("poly(age, 2, raw = TRUE) + pol(bili, 2) + lsp(albumin, 3.5) + I(scale(protime, 10, 2)^2)", {}),
        ("cut(age, c(0, 45, 60, Inf)) + I(ordered(stage, 1:4) > 2)", {}),
        ("rcs(age, c(35, 50, 65)) %ia% sex + age %ia% bili", {"levels": {"sex": ["m", "f"]}}),
        ("relevel(sex, 2) + ordered(trt)", {"levels": {"relevel(sex, 2)": ["f", "m"], "ordered(trt)": [1, 2]}}),
        ("ns(stage, 2) + cut(trt, 2)", {"knots": {"ns(stage, 2)": [1, 3, 4], "cut(trt, 2)": [0.999, 1.5, 2.001]}}),
    ],
)
def test_a_paper_can_state_a_transform(pbc, tmp_path, terms, options):
    fit = rp.logistic(f"death ~ {terms}", pbc)
    model = rp.LogisticModel(fit.coef, **options)
    np.testing.assert_allclose(reloaded(model, tmp_path).predict(pbc.head(1)), fit.predict().head(1), rtol=1e-12)
    np.testing.assert_allclose(model.predict(pbc), fit.predict(), rtol=1e-12)


@pytest.mark.parametrize(
    ("term", "options", "message", "option"),
    [
        ("ns(age, 3)1", {}, "needs its knots", "coef"),
        ("ns(age, knots = 50)1", {}, "Boundary.knots", "coef"),
        ("ns(age, 3)1", {"knots": {"ns(age, 3)": [40, 60]}}, "4 knots are needed", "knots"),
        ("poly(age, 2)1", {}, "raw = TRUE", "coef"),
        ("I(scale(age)^2)", {}, "center and scale", "coef"),
        ("I(age - mean(age))", {}, "Write the number", "coef"),
        ("cut(age, 3)(1,2]", {}, "needs its breaks", "coef"),
        ("lsp(age, median(age))age", {}, "finite numbers", "coef"),
    ],
)
def test_a_published_model_never_learns_from_new_rows(term, options, message, option):
    with pytest.raises(rp.InputError, match=message) as caught:
        rp.LogisticModel({**I0, term: 1}, **options)
    assert caught.value.option == option


def test_strata_of_a_published_model_never_learn_from_new_rows():
    with pytest.raises(rp.InputError, match="needs its breaks"):
        rp.CoxModel({"bili": 1}, {1: {5: 0.9}, 2: {5: 0.8}}, 0, strata="cut(age, 2, FALSE)")


@pytest.mark.parametrize(
    ("terms", "uses"),
    [
        ("rcs(age, 3) + relevel(sex, 'f') + factor(ifelse(bili > 2, 1, 0))", None),
        ("age %ia% bili", ["%ia%"]),
        ("ifelse(age > 50, 'old', 'young') + pmin(bili, Inf)", ["Inf", "ifelse on text"]),
    ],
)
def test_a_file_lists_the_syntax_that_the_first_release_would_not_notice(pbc, terms, uses):
    record = json.loads(rp.logistic(f"death ~ {terms}", pbc).model.to_json())
    assert record.get("uses") == uses
    assert all(entry.keys() <= {"levels", "knots"} for entry in record["variables"].values())


@pytest.fixture(scope="module")
def files(graded):
    return [rp.logistic(f"death ~ {terms}", graded).model.to_json() for terms in EACH]


@settings(max_examples=80)
@given(data=st.data(), value=st.sampled_from([None, True, 0, -1.5, "", "Inf", [], [1], [[1]], ["a"], {}, {"a": 1}]))
def test_any_value_in_a_variable_loads_or_is_refused(graded, files, tmp_path_factory, data, value):
    record = json.loads(data.draw(st.sampled_from(files)))
    place, key = record, "variables"
    while isinstance(place[key], dict | list) and place[key] and data.draw(st.integers(0, 3)):
        place = place[key]
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
    place[key] = value
    path = tmp_path_factory.getbasetemp() / "model.json"
    path.write_text(json.dumps(record))
    with warnings.catch_warnings(action="ignore", category=rp.RparityWarning):
        try:
            assert rp.load_model(path).predict(graded).dropna().between(0, 1).all()
        except rp.InputError as error:
            assert str(error)


def test_long_tables_are_worked_in_pieces_with_the_same_bits(pbc):
    fit = rp.logistic("death ~ rcs(age, 4) * sex + ns(bili, 2) + log(albumin)", pbc)
    long = pd.concat([pbc] * 40, ignore_index=True)
    np.testing.assert_array_equal(fit.predict(long), np.tile(fit.predict(), 40))
    with pytest.warns(rp.RparityWarning, match="Dropped"):
        frame = frame_of("log(chol) * sex", long)
    np.testing.assert_array_equal(frame.x[:, 3], (np.log(long.chol) * (long.sex == "f")).dropna())


def test_the_nonlinear_columns_are_rmss(pbc):
    variables = frame_of("rcs(age, 4) + pol(bili, 2) + lsp(albumin, 3) + ns(protime, 2) + sex", pbc).design.variables
    flags = [variable.nonlinear() for variable in variables.values()]
    assert flags == [(False, True, True), (False, True), (False, True), (False, False), (False, False)]


def test_ranges_are_those_of_the_rows_at_the_time_of_the_fit(pbc):
    data = pbc.assign(high=pbc.bili > 2, level=pd.Categorical(pbc.stage, ordered=True))
    frame = frame_of("age + log(bili) + high + level", data)
    data.loc[:, ["age", "bili"]] = 0.0
    table = frame.take((pbc.age > 50).to_numpy()).ranges()
    assert table.reference.to_dict() == {**pbc[pbc.age > 50][["age", "bili"]].median(), "high": False, "level": 2}
