"""The limits that are not percentiles, and what is printed beside net benefit."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import pyimpl as rp
from benchmarks.coverage.cohorts import Population, everyone

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.core.errors.RparityWarning")

KINDS = ["binary", "censored", "competing"]
MOVED = ["eci", "ici", "ece", "expected_cost", "expected_cost_threshold"]


def evaluated(population, rows, shifts, **options):
    risks = {name: population.risk(rows.eta + shift + 0.1 * rows.score) for name, shift in shifts.items()}
    return rp.evaluate(population.outcome(rows), risks, horizon=population.horizon, seed=1, **options)


def test_limits_of_calibration_errors_and_cost_cover():
    population, rng = Population(), np.random.default_rng(7)

    def table(rows, n_boot):
        shifts = {"mild": -0.1, "gross": -0.9}
        return evaluated(population, rows, shifts, threshold=0.2, measures=MOVED[:4], n_boot=n_boot).to_frame()

    truth = table(everyone(population), 0).estimate
    tables = [table(population.draw(rng, 400), 200) for _ in range(60)]
    covered = pd.DataFrame([truth.between(found.lower, found.upper) for found in tables]).mean()
    assert (covered >= 0.88).all(), covered.to_dict()


@pytest.mark.parametrize("kind", KINDS)
def test_limits_tell_gross_miscalibration_from_mild(kind):
    population = Population(kind)
    result = evaluated(population, population.draw(np.random.default_rng(1), 1500), {"a": 0, "b": -0.9}, n_boot=100)
    assert result["a"]["ici"].lower == 0 and result["a"]["ici"].upper < 0.06 < result["b"]["ici"].lower
    assert result.difference("b", "a").lower["ici"] > 0


@settings(max_examples=15)
@given(st.sampled_from(KINDS), st.integers(0, 1000), st.sampled_from([2, 30]), st.sampled_from([1, 9]))
def test_limits_hold_the_estimate_and_the_percentiles(kind, seed, n_boot, digits):
    population = Population(kind)
    rows = population.draw(np.random.default_rng(seed), 80)
    risks = {name: (0.01 + 0.98 * population.risk(rows[name] - 1)).round(digits + 1) for name in ("x", "z")}
    default, published = (
        rp.evaluate(population.outcome(rows), risks, population.horizon, 0.15, n_boot, seed, like=like).to_frame()
        for like in (None, "guidance")
    )
    pd.testing.assert_frame_equal(default[["estimate", "se"]], published[["estimate", "se"]])
    for held in (default.estimate, published.lower, published.upper):
        assert not ((held < default.lower) | (held > default.upper)).any()
    assert default.lower[published.lower.notna() & default.estimate.notna()].notna().all()


def test_other_rows_keep_their_percentiles(patients):
    default, published = (
        rp.evaluate(patients.y, patients.p, threshold=0.3, n_boot=100, seed=1, like=like) for like in (None, "guidance")
    )
    pd.testing.assert_frame_equal(default.table.drop(MOVED), published.table.drop(MOVED))
    assert "percentile limits" in repr(published) and "percentile" not in repr(default)


def test_a_difference_changes_sign_with_the_order_of_the_models(patients):
    result = rp.evaluate(patients.y, patients[["p", "old"]], threshold=0.3, measures=MOVED, n_boot=50, seed=1)
    np.testing.assert_allclose(result.difference("p", "old").lower, -result.difference("old", "p").upper, atol=1e-12)


def test_few_distinct_risks_have_limits_too(patients):
    error = rp.evaluate(patients.y, 0.1 + 0.2 * (patients.p > 0.4), measures="ici", n_boot=100, seed=1)["ici"]
    assert 0.1 < error.lower < error.value < error.upper < 0.35


def test_the_band_of_loess_covers_at_high_risks_of_a_rare_event():
    rng, covered = np.random.default_rng(1), []
    for _ in range(100):
        risk = special.expit(rng.normal(-3, 1.5, 1000))
        band = rp.calibration_curve(rng.random(1000) < risk, risk, at=[0.4]).to_frame().iloc[0]
        covered.append(band.lower <= 0.4 <= band.upper)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("name", ["ici", "expected_cost"])
def test_a_biased_measure_is_pooled_only_on_request(patients, name):
    result = rp.evaluate(patients.y, patients.p, threshold=0.3, by=patients.centre, measures=name, n_boot=20, seed=1)
    with pytest.raises(rp.InputError, match="Noise biases"):
        result.pool()
    assert result.summary().empty and "Random-effects" not in repr(result)
    assert result.summary(like="metafor").estimate[name] == result.pool(like="metafor").summary.value


@pytest.mark.parametrize("kind", KINDS)
def test_net_benefit_has_treat_all_beside_it(kind):
    population = Population(kind)
    rows = population.draw(np.random.default_rng(1), 300)
    both = evaluated(population, rows, {"a": 0, "b": -0.5}, threshold=0.2, n_boot=0)
    expected = both["a"].decision_curve(thresholds=0.2).to_frame().treat_all.item()
    for table in (both["a"].to_frame(), both["a"].summary(), both.to_frame().loc["b"]):
        assert table.treat_all["net_benefit"] == pytest.approx(expected)
    assert both.summary()["treat_all", "estimate"]["net_benefit"] == pytest.approx(expected)
    for text, digits in ((repr(both["a"]), 4), (repr(both), 3)):
        (line,) = (line for line in text.splitlines() if line.startswith("net_benefit"))
        assert f"{expected:.{digits}g}" in line and "treat_all" in text and "NaN" not in text


def test_treating_all_is_a_model_that_is_always_positive(patients):
    result = rp.evaluate(patients.y, np.full(300, 0.9), threshold=0.3, n_boot=0)
    assert len(result.treat_all) == 3
    np.testing.assert_allclose(result.treat_all, result.table.estimate[result.treat_all.index])


def test_groups_have_treat_all_beside_net_benefit(patients):
    result = rp.evaluate(patients.y, patients.p, threshold=0.3, by=patients.centre, measures="net_benefit", n_boot=20)
    by_group, pooled = result.estimates("net_benefit").treat_all, result.summary().treat_all.item()
    assert by_group["east"] == result["east"].treat_all["net_benefit"] and by_group.min() < pooled < by_group.max()
    assert repr(result).count("treat_all") == 2
    ax = result.plot()
    assert "treating all" in ax.get_xlabel() and any(list(line.get_xdata()) == [pooled] * 2 for line in ax.lines)
    plt.close(ax.figure)


def test_the_core_of_a_survival_model_has_its_calibration(patients):
    result = rp.evaluate(rp.Surv(patients.time, patients.died), patients.p, horizon=5, n_boot=0)
    assert {"oe_ratio", "calibration_slope", "ici"} < set(result.summary().index)
