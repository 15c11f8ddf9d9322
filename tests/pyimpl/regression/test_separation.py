"""Fits that are kept although an estimate is infinite."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp

FITS = {
    "glm": lambda terms, data, **options: rp.logistic(f"death ~ {terms}", data, **options),
    "lrm": lambda terms, data, **options: rp.logistic(f"death ~ {terms}", data, like="lrm", **options),
    "ordinal": lambda terms, data, **options: rp.proportional_odds(f"status ~ {terms}", data, **options),
    "cox": lambda terms, data, **options: rp.cox(f"Surv(time, death) ~ {terms}", data, **options),
    "weibull": lambda terms, data, **options: rp.weibull(f"Surv(time, death) ~ {terms}", data, **options),
}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


@pytest.fixture(scope="module")
def rare(pbc):
    return pbc.assign(a=1 * (pbc.status == 0) * (pbc.id % 40 == 0), b=1 * (pbc.status == 0) * (pbc.id % 9 == 1))


def kept(fit, terms, data):
    with pytest.warns(rp.RparityWarning, match="is infinite"):
        return fit(terms, data, separation="keep")


@each_fit
def test_every_infinite_term_is_marked_and_the_others_are_those_of_the_other_rows(rare, fit):
    with pytest.raises(rp.InfiniteEstimateError, match='separation="keep"'):
        fit("a + age + b", rare)
    result = kept(fit, "a + age + b", rare)
    assert result.infinite == ("a", "b")
    for table in (result.summary(), result.to_frame()):
        assert table.index[table.infinite].tolist() == ["a", "b"]
    assert "'a', 'b' is infinite" in repr(result)
    assert result.coef["age"] == pytest.approx(fit("age", rare[rare.a + rare.b == 0]).coef["age"], rel=1e-3)


@each_fit
def test_the_option_changes_no_fit_that_has_a_maximum(pbc, fit):
    data = pbc.assign(bili=pbc.bili.mask(pbc.id == 1, 1e3))
    result = fit("bili", data, separation="keep")
    assert result.infinite == () and result.summary().equals(fit("bili", data).summary())
    with pytest.raises(rp.InputError, match="separation must be one of"):
        fit("bili", pbc, separation=True)


@given(counts=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)).filter(any), min_size=1, max_size=4))
def test_a_level_is_infinite_if_it_has_one_outcome(counts):
    rows = [(level, y) for level, pair in enumerate([(2, 2), *counts]) for y in (0, 1) for _ in range(pair[y])]
    expected = tuple(f"factor(g){level}" for level, pair in enumerate(counts, 1) if not all(pair))
    data = pd.DataFrame(rows, columns=["g", "death"])
    fit = kept(FITS["glm"], "factor(g)", data) if expected else FITS["glm"]("factor(g)", data, separation="keep")
    assert fit.infinite == expected


@pytest.mark.parametrize("name", ["glm", "cox", "weibull"])
def test_the_mark_stays_with_the_model(rare, tmp_path, name):
    fit, horizon = kept(FITS[name], "age + a", rare), None if name == "glm" else 2000
    fit.save(tmp_path / "model.json")
    model = rp.load_model(tmp_path / "model.json")
    assert "'a' is infinite" in model.equation()
    np.testing.assert_allclose(model.predict(rare, horizon=horizon), fit.predict(horizon=horizon), rtol=1e-9)
    outcome = "death" if name == "glm" else "Surv(time, death)"
    assert "'a' is infinite" in rp.update(model, outcome, rare, "intercept").model.equation()


def test_a_kept_fit_is_not_validated(rare):
    with pytest.raises(rp.InputError, match="in every replicate"):
        rp.validate(kept(FITS["glm"], "age + a", rare))
