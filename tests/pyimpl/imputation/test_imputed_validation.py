"""`validate` and `calibrate` with the imputation repeated."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from conformance.cases.after_imputation.datasets import IMPUTED, completed

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

LONG = IMPUTED.load()
INCOMPLETE, COMPLETE = LONG[LONG.imp == 0].drop(columns=["imp", "status"]), completed(LONG)[0].drop(columns="imp")
TERMS, FEW = "rcs(bili, 3) + age + sex + albumin", {"n_boot": 2, "seed": 1}
FOLLOWED, COMPETING = f"Surv(time, death) ~ {TERMS}", f"Surv(time, status, cause=2) ~ {TERMS}"
MODELS = {
    "logistic": (rp.logistic, f"death ~ {TERMS}"),
    "ridge": (partial(rp.logistic, penalty=2), f"death ~ {TERMS}"),
    "stepwise": (lambda *given: rp.stepwise(rp.logistic(*given)).fit, f"death ~ {TERMS}"),
    "lasso": (partial(rp.elastic_net, n_folds=3, seed=1, n_lambdas=5), FOLLOWED),
    "ordinal": (rp.proportional_odds, f"stage ~ {TERMS}"),
    "strata": (partial(rp.cox, weights="albumin"), f"{FOLLOWED} + strata(grade) + offset(age / 30)"),
    "weibull": (rp.weibull, FOLLOWED),
    "fine_gray": (rp.fine_gray, COMPETING),
    "cause_specific": (rp.cause_specific_cox, [COMPETING, "Surv(time, status, cause=1) ~ age"]),
}


@cache
def imputation():
    return rp.impute(INCOMPLETE.drop(columns="grade"), m=2, seed=1, maxit=1)


@cache
def pooled():
    return rp.fit_imputed(*MODELS["logistic"], imputation())


@pytest.mark.parametrize("name", MODELS)
def test_with_nothing_missing_it_is_the_usual_validation(name):
    fitter, formula = MODELS[name]
    fit, same = (
        fitter(formula, COMPLETE),
        rp.fit_imputed(fitter, formula, rp.impute(COMPLETE, m=2, seed=1, exclude="status")),
    )
    asked = FEW | ({"horizon": 1500} if fit.family.survival else {})
    calls = [rp.validate, partial(rp.calibrate, smoother="km" if name == "strata" else None)]
    for call in [*calls, partial(rp.validate, method="crossvalidation")] if name in ("logistic", "weibull") else calls:
        usual, found = call(fit, **asked), call(same, **asked)
        pd.testing.assert_frame_equal(found.table, usual.table, rtol=1e-5, atol=1e-7, check_dtype=False)
        pd.testing.assert_frame_equal(found.kept, usual.kept)
        assert found.fit is same and "made anew in every replicate" in repr(found)
        if isinstance(found, rp.Calibration):
            np.testing.assert_allclose(found.errors[:2], usual.errors[:2], atol=1e-7)


@pytest.mark.parametrize("fitter", [rp.logistic, partial(rp.elastic_net, lambdas=[0.02], n_folds=0)])
def test_a_replicate_is_the_whole_analysis_of_its_rows(fitter):
    """By public calls alone. The Brier score needs no recalibration."""
    whole = rp.fit_imputed(fitter, f"death ~ {TERMS}", imputation())
    found, rows = rp.validate(whole, n_boot=1, seed=5), rp.RandomStream(5).indices(200, replace=True)
    seed = int(np.random.SeedSequence([5, 1]).generate_state(1)[0] >> 1)
    _, first, copy_of = np.unique(rows, return_index=True, return_inverse=True)
    again = imputation().again(imputation().data.iloc[rows].reset_index(drop=True), seed=seed)
    sets = [data.iloc[first[copy_of]] for data in again.datasets]
    knots = whole.frame.design.variables["rcs(bili, 3)"].written_out().label
    model = rp.fit_imputed(fitter, f"death ~ {knots} + age + sex + albumin", sets)

    def brier(fit, datasets):
        return np.mean([(fit.predict(data) - data.death) ** 2 for data in datasets])

    expected = [brier(whole, imputation().datasets), brier(model, sets), brier(model, imputation().datasets)]
    np.testing.assert_allclose(found.table.loc["B", ["apparent", "training", "test"]], expected, rtol=1e-6)


def test_the_imputation_can_be_given_or_held_fixed():
    bare = rp.pool_fits(pooled().fits)
    given, own = rp.validate(bare, **FEW, imputation=imputation()), rp.validate(pooled(), **FEW)
    pd.testing.assert_frame_equal(given.table, own.table)
    fixed = rp.validate(bare, **FEW, imputation="fixed")
    assert "kept as they are" in repr(fixed) and fixed.table.apparent.equals(own.table.apparent)
    assert fixed.table.training["B"] != own.table.training["B"]


def test_workers_give_the_same_bits():
    one, two = (rp.calibrate(pooled(), **FEW, bw=True, n_jobs=n_jobs) for n_jobs in (None, 2))
    pd.testing.assert_frame_equal(one.table, two.table, check_exact=True)
    assert one.risk.index.names[0] == "imputation" and len(one.risk) == 400


def test_a_single_imputation_is_repeated_too():
    single = rp.impute(imputation().data, m=1, seed=1, maxit=1)
    fit = rp.logistic(f"death ~ {TERMS}", single.datasets[0])
    again, plain = rp.validate(fit, **FEW, imputation=single).table, rp.validate(fit, **FEW).table
    np.testing.assert_allclose(again.apparent, plain.apparent, atol=1e-9)
    assert again.training["B"] != plain.training["B"]


def test_an_imputation_that_cannot_be_repeated_is_refused():
    sets = imputation().datasets
    for fit, given, message in [
        (rp.pool_fits(pooled().fits), None, "does not know how"),
        (rp.fit_imputed(*MODELS["logistic"], rp.Imputation.from_datasets(sets)), None, "imputed elsewhere"),
        (rp.pool_fits(pooled().fits[::-1]), imputation(), "in order and as they are"),
        (
            rp.fit_imputed(rp.logistic, "death ~ old", [data.assign(old=data.age > 50) for data in sets]),
            imputation(),
            "Derive",
        ),
        (pooled().fits[0], imputation(), "all data sets"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            rp.validate(fit, **FEW, imputation=given)
