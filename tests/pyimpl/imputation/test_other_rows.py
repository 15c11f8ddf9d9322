"""An imputation applied to new patients, learnt again, and taken from R."""

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from conformance.cases.imputation.datasets import PATIENTS

MIXED = PATIENTS.load()
MIXED["hazard"] = rp.nelsonaalen(rp.Surv(MIXED.time, MIXED.death))
OLD, NEW = MIXED.iloc[::2].drop(columns=["edema", "copper"]), MIXED.iloc[1::2].drop(columns=["edema", "copper"])
OUTCOME = ["time", "death", "hazard"]
LEARNT = rp.impute(OLD, m=2, maxit=1, seed=1, exclude="time")


def same(first, second):
    return all(one.equals(other) for one, other in zip(first, second, strict=True))


def test_a_new_patients_outcome_changes_nothing():
    """The hazard is not named, and is withheld as a function of the time."""
    with pytest.warns(rp.RparityWarning, match="taken to be 'death', 'hazard'"):
        without = LEARNT.apply(NEW.drop(columns=OUTCOME), seed=1)
    changed = NEW.assign(death=1 - NEW.death, hazard=NEW.hazard.to_numpy()[::-1])
    for new in (NEW, changed):
        found = LEARNT.apply(new, seed=1, outcome=["time", "death"])
        assert same(without, [dataset.drop(columns=OUTCOME) for dataset in found])
    assert without[0].notna().all(axis=None) and not without[0].equals(without[1])


@pytest.mark.parametrize("lacking", [[], ["hazard"]])
def test_an_outcome_that_may_be_there_must_be_named(lacking):
    with pytest.raises(rp.InputError, match="Name its columns"):
        LEARNT.apply(NEW.drop(columns=lacking))


def test_imputed_values_say_no_more_of_a_new_outcome_than_the_predictors_do():
    rng = np.random.default_rng(1)
    z, x = rng.normal(size=(2, 4000))
    x += z
    data = pd.DataFrame({"z": z, "x": np.where(rng.random(4000) < 0.5, np.nan, x), "y": x + rng.normal(size=4000)})
    learnt = rp.impute(data.head(2000), m=1, maxit=1, seed=1, outcome="y")

    def slopes(dataset):
        rows = dataset[data.x.isna().loc[dataset.index]]
        return np.linalg.lstsq(rows[["z", "y"]], rows.x)[0]

    assert slopes(learnt.datasets[0]) == pytest.approx([0.5, 0.5], abs=0.12)
    assert slopes(learnt.apply(data.tail(2000), seed=1)[0]) == pytest.approx([1, 0], abs=0.12)


def test_one_patient_is_completed_in_columns_that_were_complete_too():
    patient = pd.DataFrame([{"age": None, "albumin": 3, "chol": None, "sex": "f", "hepato": None, "stage": np.nan}])
    learnt = rp.impute(OLD, 1, 1, maxit=1, predictors=rp.quickpred(OLD, exclude="time"), outcome=OUTCOME)
    found = learnt.apply(patient, seed=1)[0].iloc[0]
    assert all(found[name] in OLD[name].dropna().tolist() for name in ("age", "chol", "hepato", "stage"))
    with pytest.raises(rp.InputError, match="unseen level 'F'"):
        LEARNT.apply(patient.assign(sex="F"), outcome=OUTCOME)


def test_again_is_the_same_call_on_other_rows():
    rows = OLD.sample(frac=1, replace=True, random_state=1)
    assert same(LEARNT.again(OLD, seed=1).datasets, LEARNT.datasets)
    again = LEARNT.again(rows.drop(columns="time").assign(note="a"), seed=2, m=1)
    assert again.m == 1 and again.datasets[0].chol.equals(
        rp.impute(rows, 1, 2, maxit=1, exclude="time").datasets[0].chol
    )
    with pytest.raises(rp.InputError, match="lacks 'age'"):
        LEARNT.again(rows.drop(columns="age"))


def test_again_fills_a_column_that_has_become_constant():
    again = LEARNT.again(OLD[OLD.sex != "m"], seed=1, m=1)
    assert again.log.dropped[0] == "sex" and (again.datasets[0].sex == "f").all()


@pytest.mark.parametrize("include", [True, False])
def test_the_long_table_comes_back_in_any_order(include):
    long = LEARNT.long(include=include)
    found = rp.Imputation.from_datasets(pd.concat([long.head(len(OLD)), long.iloc[len(OLD) :][::-1]]))
    assert same(found.datasets, LEARNT.datasets)
    assert found.data.equals(OLD if include else LEARNT.datasets[0].mask(LEARNT.datasets[0] != LEARNT.datasets[1]))


def test_data_sets_from_elsewhere_have_no_models():
    found = rp.Imputation.from_datasets(LEARNT.datasets, OLD)
    assert found.to_frame().imputed.equals(OLD.isna().sum()) and "made elsewhere" in repr(found)
    for use in (lambda: found.apply(NEW), lambda: found.again(OLD), lambda: found.trace, lambda: found.predictors):
        with pytest.raises(rp.InputError, match="imputed elsewhere"):
            use()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "must be completed"),
        ((OLD,), "column .imp"),
        (([OLD, NEW],), "same columns and rows"),
        ((LEARNT.datasets, OLD.assign(age=OLD.age + 1)), "observed values of 'age'"),
        (("nowhere.rds",), "no file"),
    ],
)
def test_data_sets_that_do_not_belong_together_are_refused(arguments, message):
    with pytest.raises(rp.InputError, match=message):
        rp.Imputation.from_datasets(*arguments)


def test_a_saved_mids_is_read_as_complete_gives_it(r, tmp_path):
    r.run(
        """
        data$count <- as.integer(data$copper)
        data$copper <- NULL
        imp <- other <- mice::mice(data, m = 2, maxit = 1, seed = 1, printFlag = FALSE)
        saveRDS(imp, file.path(folder, "imp.rds"))
        save(imp, other, file = file.path(folder, "both.RData"))
        saveRDS(mice::complete(imp, "long", include = TRUE), file.path(folder, "long.rds"))
        """,
        {"data": MIXED, "folder": str(tmp_path)},
    )
    long = rp.Imputation.from_datasets(rp.read_table(tmp_path / "long.rds"))
    for found in (
        rp.Imputation.from_datasets(tmp_path / "imp.rds"),
        rp.Imputation.from_datasets(tmp_path / "both.RData", name="imp"),
    ):
        assert found.methods.stage == "polr" and found.data.isna().sum().tolist() == long.data.isna().sum().tolist()
        assert [each.to_numpy().tolist() for each in found.datasets] == [
            each.to_numpy().tolist() for each in long.datasets
        ]
    with pytest.raises(rp.InputError, match="Choose one with name="):
        rp.Imputation.from_datasets(tmp_path / "both.RData")
    with pytest.raises(rp.InputError, match="no result of mice"):
        rp.Imputation.from_datasets(tmp_path / "long.rds")
