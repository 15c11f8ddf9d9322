"""The sizes against their own definition and against simulated studies; and what planning refuses."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import pyimpl as rp

prevalences, aucs = st.floats(0.001, 0.95), st.floats(0.52, 0.99)


@given(prevalences, aucs, st.floats(0.02, 0.3))
def test_each_size_is_the_smallest_that_is_enough(prevalence, auc, width):
    plan = rp.validation_sample_size(prevalence, auc, threshold=prevalence, oe_width=width, auc_width=width)
    for measure, n in plan.table["n"].items():
        enough, short = plan.widths([n, max(n - 1, 1)])[measure]
        assert enough <= plan.table["width"][measure] * (1 + 1e-9)
        assert n == 1 or short > plan.table["width"][measure]


@given(prevalences, aucs, st.floats(0.5, 1.5), st.floats(1, 1.5))
def test_the_population_from_an_auc_has_what_was_asked(prevalence, auc, slope, oe_ratio):
    population = rp.validation_sample_size(prevalence, auc, slope=slope, oe_ratio=oe_ratio).population
    assert population.prevalence == pytest.approx(prevalence)
    assert population.auc() == pytest.approx(auc, abs=1e-3)
    assert prevalence / (population.weight @ special.expit(population.lp)) == pytest.approx(oe_ratio)


@given(st.floats(0.05, 200), st.floats(0.05, 200))
def test_beta_risks_are_integrated_accurately(a, b):
    plan = rp.validation_sample_size(0.3, 0.8, risk_beta=(a, b), threshold=0.3)
    information = a * b / (a + b) / (a + b + 1) * special.polygamma(1, [a + 1, b + 1]).sum()
    assert plan.precisions["calibration_slope"].first == pytest.approx(1 / information, rel=1e-9)
    assert plan.sensitivity == pytest.approx(special.betaincc(a + 1, b, 0.3), abs=1e-10)


def test_a_large_study_has_the_planned_error_in_its_slope():
    plan = rp.validation_sample_size(0.2, 0.75, lp_normal=(-1.5, 1.4), slope=0.7, slope_width=0.03)
    rng = np.random.default_rng(1)
    lp = rng.normal(-1.5, 1.4, plan.n)
    intercept = np.interp(0, plan.population.lp, special.logit(plan.population.risk))
    fit = rp.logistic("y ~ lp", pd.DataFrame({"lp": lp, "y": rng.random(plan.n) < special.expit(intercept + 0.7 * lp)}))
    assert fit.se["lp"] == pytest.approx(plan.table["se"]["calibration_slope"], rel=0.02)


def test_the_result_says_what_was_assumed():
    plan = rp.validation_sample_size(0.018, 0.8, lp_normal=(-5, 2.5), like="pmvalsampsize", n_simulated=1000, seed=None)
    assert f"1,000 simulated, seed {plan.seed}" in repr(plan)
    assert "implies a prevalence of 0.0523" in repr(rp.validation_sample_size(0.018, 0.8, lp_normal=(-5, 2.5)))


def test_the_plot_names_each_size():
    plan = rp.validation_sample_size(0.3, 0.75, threshold=0.2)
    ax = plan.plot()
    assert ax.get_legend().texts[2].get_text() == f"AUC ({plan.table['n']['auroc']})"
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prevalence": 30}, "not a percentage"),
        ({"auc": 0.5}, "above 0.5"),
        ({"lp_normal": (0, 1), "risk_beta": (1, 1)}, "at most one"),
        ({"lp_normal": (0, 0)}, "standard deviation"),
        ({"lp_normal": (1e9, 1)}, "log odds"),
        ({"risk_beta": 2}, "two numbers"),
        ({"risk": [0.2, 0.2]}, "hardly vary"),
        ({"risk": [0, 0.2]}, "exactly 0 or 1"),
        ({"risk": [10, 20]}, "outside"),
        ({"risk": [0.1, np.nan]}, "1 of 2 values missing"),
        ({"oe_ratio": 0.2}, "impossible"),
        ({"oe_width": 0}, "oe_width"),
        ({"sensitivity": 0.8, "specificity": 0.7}, "with the threshold="),
        ({"threshold": 0.1, "sensitivity": 80, "specificity": 70}, "not a percentage"),
        ({"like": "pmvalsampsize", "level": 0.9}, "95% intervals only"),
        ({"like": "pmvalsampsize", "threshold": 0.2, "net_benefit_width": 0.001}, "to 0"),
        ({"n_simulated": 10**9}, "n_simulated"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.validation_sample_size(**{"prevalence": 0.3, "auc": 0.75} | options)
