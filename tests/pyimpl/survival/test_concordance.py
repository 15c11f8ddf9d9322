import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyimpl as rp

SURV, RISK = rp.Surv([1, 2, 3, 4], [1, 1, 0, 1]), [0.9, 0.2, 0.5, 0.1]
seeds, methods = st.integers(0, 2**32), st.sampled_from(["harrell", "uno"])


def cohort(seed, n=40):
    rng = np.random.default_rng(seed)
    status = np.append([1, 0], rng.integers(0, 2 + seed % 2, n - 2))
    return np.append([1, 9], rng.integers(1, 9, n - 2)), status, rng.integers(0, 12, n) / 12


@given(seeds, methods)
def test_order_units_and_scale_change_nothing(seed, method):
    time, status, risk = cohort(seed)
    order = np.random.default_rng(seed).permutation(len(time))
    first = rp.concordance(rp.Surv(time, status, 1), risk, method, horizon=6)
    second = rp.concordance(rp.Surv(365 * time[order], status[order], 1), np.exp(risk[order]), method, horizon=6 * 365)
    assert (second.value, second.se) == pytest.approx((first.value, first.se))


@given(seeds, methods)
def test_reversed_risks_give_the_complement(seed, method):
    time, status, risk = cohort(seed)
    both = rp.compare_concordance(rp.Surv(time, status, 1), risk, -risk, method)
    assert both.a.value + both.b.value == pytest.approx(1)
    assert both["difference"].se == pytest.approx(2 * both.a.se)


@given(seeds, methods)
def test_whole_weights_are_repeated_rows(seed, method):
    time, status, risk = cohort(seed)
    counts = np.random.default_rng(seed).integers(1, 4, len(time))
    repeated = rp.concordance(rp.Surv(time.repeat(counts), status.repeat(counts), 1), risk.repeat(counts), method)
    assert rp.concordance(rp.Surv(time, status, 1), risk, method, weights=counts).value == pytest.approx(repeated.value)


def test_the_result_says_what_made_it():
    result = rp.concordance(
        rp.Surv([1, 2, 3, 4, 5], [1, 2, 1, 0, 0], 1), [*RISK, None], "uno", horizon=3.5, nan_policy="omit"
    )
    assert isinstance(result, rp.Estimate)
    assert "Uno's C up to 3.5, with competing risks" in repr(result)
    assert "4 rows (1 with missing values left out)" in repr(result)
    assert list(result.to_frame()) == ["estimate", "se", "lower", "upper"]


def test_limits_stop_at_one():
    assert 0.8 < rp.concordance(SURV, RISK).upper < 1


def test_a_model_against_itself_has_no_test():
    both = rp.compare_concordance(SURV, RISK, RISK)
    assert both["difference"].value == 0
    assert np.isnan(both.p_value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"surv": [1, 0, 1, 0]}, "needs a Surv"),
        ({"risk": RISK[:3]}, "different lengths"),
        ({"risk": [0.1, None, 0.2, 0.3]}, "1 in risk"),
        ({"risk": [0.1, np.inf, 0.2, 0.3]}, "infinite"),
        ({"method": "gonen"}, "method must be one of"),
        ({"level": 95}, "not a percentage"),
        ({"horizon": 0.5}, "No event occurs by horizon"),
        ({"weights": [1, -1, 1, 1]}, "1 negative value"),
        ({"strata": ["a", None, "b", "b"]}, "1 in strata"),
        ({"strata": list("abcd")}, "same stratum"),
        ({"risk": pd.Series(RISK), "strata": pd.Series(list("aabb"), [3, 2, 1, 0])}, "different pandas indexes"),
        ({"surv": rp.Surv([1, 2, 3, 4], [0, 0, 0, 0])}, "No pair of rows can be compared"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(rp.InputError, match=message):
        rp.concordance(**({"surv": SURV, "risk": RISK} | arguments))


def test_a_fit_is_refused_with_rows_that_are_not_its_own(pbc):
    def cox(terms="age", rows=pbc, **options):
        return rp.cox(f"Surv(time, death) ~ {terms}", rows, **options)

    fit, surv = cox(), rp.Surv(pbc.time, pbc.death)
    refused = {
        "takes no risk=": lambda: rp.concordance(fit, pbc.age),
        "takes no weights=": lambda: rp.concordance(fit, weights=pbc.age),
        "score in risk=": lambda: rp.concordance(surv),
        "score in b=": lambda: rp.compare_concordance(surv, pbc.age),
        "another fit": lambda: rp.compare_concordance(fit, pbc.age),
        "horizon= is for": lambda: rp.concordance(rp.logistic("death ~ age", pbc), horizon=1),
        "different rows": lambda: rp.compare_concordance(fit, cox(rows=pbc[1:])),
        "different outcomes": lambda: rp.compare_concordance(fit, rp.logistic("death ~ age", pbc)),
        "different weights": lambda: rp.compare_concordance(fit, cox(weights="stage")),
        "different strata": lambda: rp.compare_concordance(fit, cox("age + strata(sex)")),
        "different clusters": lambda: rp.compare_concordance(fit, cox(cluster="stage")),
    }
    for message, call in refused.items():
        with pytest.raises(rp.InputError, match=message):
            call()


def test_fits_of_two_families_compare_and_a_binary_fit_has_its_auc(pbc):
    fits = (model("Surv(time, death) ~ bili", pbc) for model in (rp.cox, rp.weibull))
    assert rp.compare_concordance(*fits)["difference"].value == 0
    assert rp.concordance(rp.logistic("death ~ bili", pbc)).value == pytest.approx(
        rp.roc(pbc.death, pbc.bili).auc.value
    )


def test_two_non_events_or_two_clusters_give_no_limits(pbc):
    few = rp.concordance(rp.logistic("y ~ age", pbc.assign(y=pbc.id > 2)))
    clustered = rp.concordance(rp.Surv(pbc.time, pbc.death), pbc.bili, cluster=pbc.trt)
    assert np.isnan([few.lower, few.upper, clustered.lower, clustered.upper]).all()
