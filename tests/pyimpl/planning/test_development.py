import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp

SURVIVAL = {"rate": 0.1, "mean_follow_up": 3, "horizon": 5}


@settings(max_examples=40)
@given(st.integers(1, 60), st.floats(0.02, 0.95), st.floats(0.5, 0.95))
def test_no_larger_study_of_a_continuous_outcome_shrinks_more_than_was_asked(p, r2, shrinkage):
    n = np.arange(p + 2, 100_000)
    too_few = n[1 + (p - 2) / (n * np.log((1 - r2) * (n - p - 1) / (n - 1))) < shrinkage]
    plan = rp.development_sample_size(p, mean=5, sd=1, r2=r2, shrinkage=shrinkage)
    assert plan.table["n"]["shrinkage"] == too_few.max(initial=p + 1) + 1 and plan.n_events is None


def test_units_and_signs_change_nothing():
    in_days = {"rate": 0.1 / 365, "mean_follow_up": 3 * 365, "horizon": 5 * 365}
    for pair in [(SURVIVAL, in_days), ({"mean": 1, "sd": 2}, {"mean": -100, "sd": 200})]:
        one, other = (rp.development_sample_size(5, r2=0.2, **outcome) for outcome in pair)
        assert one.table["n"].equals(other.table["n"]) and f"needs {one.n:,} patients" in repr(other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"r2": 0.2}, "one kind of outcome"),
        ({"prevalence": 0.2, "horizon": 2, "r2": 0.2}, "one kind of outcome"),
        ({"prevalence": 20, "r2": 0.2}, "not a percentage"),
        ({"prevalence": 0.2}, "exactly one measure"),
        ({"prevalence": 0.2, "r2": 0.2, "auc": 0.7}, "exactly one measure"),
        ({**SURVIVAL, "auc": 0.7}, "exactly one measure"),
        ({"prevalence": 0.2, "auc": 0.4}, "above 0.5"),
        ({"prevalence": 0.01, "r2": 0.2}, "Nagelkerke"),
        ({"prevalence": 0.5, "r2": 0.6, "shrinkage": 0.5}, "shrinkage must be above"),
        ({"prevalence": 0.5, "r2": 1e-20}, "No study"),
        ({"prevalence": 1e-4, "nagelkerke_r2": 0.1, "like": "pmsampsize"}, "rounds to 0"),
        ({"prevalence": 0.5, "r2": 0.1, "margin": 0.1, "like": "pmsampsize"}, "no margin"),
        ({**SURVIVAL, "mean_follow_up": 36, "r2": 0.2}, "same unit"),
        ({"mean": 0, "sd": 1, "r2": 0.2}, "other than 0"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.development_sample_size(10, **options)
