"""`evaluate` on the risks of imputed data sets."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from conformance.cases.after_imputation.datasets import IMPUTED, completed

SETS = completed(IMPUTED.load())[:3]
Y, RISKS = SETS[0].death, [1 - 0.7**one.bili for one in SETS]
OUTCOMES = {"binary": (Y, None), "competing": (rp.Surv(SETS[0].time, SETS[0].status, cause=2), 1500)}
FEW = {"n_boot": 20, "seed": 1}


@pytest.mark.parametrize("kind", OUTCOMES)
def test_copies_of_one_data_set_give_its_own_results(kind):
    outcome, horizon = OUTCOMES[kind]
    models = {"a": RISKS[0], "b": RISKS[1]}
    one = rp.evaluate(outcome, models, horizon, 0.4, **FEW)
    same = rp.evaluate([outcome] * 2, {"a": [RISKS[0]] * 2, "b": RISKS[1]}, horizon, 0.4, **FEW)
    pd.testing.assert_frame_equal(same.to_frame().drop(columns="fmi"), one.to_frame(), atol=1e-12)
    for options in ({}, {"method": "groups"}):
        curves = (result["a"].calibration_curve(**options).table for result in (same, one))
        pd.testing.assert_frame_equal(*curves, check_dtype=False)
    pd.testing.assert_frame_equal(same["a"].decision_curve().table, one["a"].decision_curve().table)
    assert (same.n, same["a"].n_events, same["a"].n_boot) == (200, one["a"].n_events, 20)


@settings(max_examples=8, deadline=None)
@given(st.permutations(range(3)), st.sampled_from([0.05, 0.3, 0.999]))
def test_limits_hold_their_estimate_within_its_range_in_any_order(order, threshold):
    names = ["auroc", "sensitivity", "specificity", "ece", "brier", "youden", "net_benefit"]
    a, b = (
        rp.evaluate(Y, risks, None, threshold, measures=names, **FEW) for risks in (RISKS, [RISKS[k] for k in order])
    )
    pd.testing.assert_frame_equal(a.table, b.table)
    assert ((a.table.lower <= a.table.estimate) & (a.table.estimate <= a.table.upper) & (a.table.upper <= 1)).all()
    assert (a.table.lower[:5] >= 0).all()
    assert a["brier"].se > np.sqrt(np.mean([one["brier"].se ** 2 for one in a.imputations]))


def test_subgroups_are_pooled_over_imputations_and_then_over_groups():
    group = np.arange(200) % 2
    found = rp.evaluate(Y, RISKS, by=group, measures="auroc", n_boot=0)
    areas = [rp.roc(Y[group == 1], risk[group == 1]).auc for risk in RISKS]
    values, se = [area.value for area in areas], [area.se for area in areas]
    assert found[1]["auroc"].value == pytest.approx(rp.pool_scalar(values, se, scale="logit").value)
    assert found.estimates("auroc").loc[1].tolist()[::3] == pytest.approx([100, rp.pool_scalar(values, se).se])


def test_the_pictures_count_patients_and_not_their_copies():
    found = rp.evaluate(Y, RISKS, measures="auroc", n_boot=0)
    assert found.plot(kind="risks").get_xticklabels()[1].get_text().endswith(f"(n = {Y.sum()})")
    plt.close("all")
    bands = [
        (curve := one.calibration_curve(at=[0.5]).table).upper - curve.lower for one in (found, *found.imputations)
    ]
    assert bands[0].item() > np.mean(bands[1:]) and "each of 3 imputations" in repr(found)


def test_a_list_of_single_values_is_still_one_column():
    assert type(rp.evaluate([0, 1, 1], [[0.1], [0.5], [0.9]], measures="brier", n_boot=0)) is rp.Evaluation


@pytest.mark.parametrize(
    ("outcome", "risk", "message"),
    [
        (Y, RISKS[:1], "two or more"),
        ([Y, Y], RISKS, "2 and 3"),
        (Y, SETS, "risks in each imputed data set"),
        (Y, [RISKS[0], RISKS[1].mask(Y.index == 0)], "different numbers"),
    ],
)
def test_bad_input_is_refused(outcome, risk, message):
    with pytest.raises(rp.InputError, match=message):
        rp.evaluate(outcome, risk, n_boot=0, measures="auroc", nan_policy="omit")
