import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp


def test_a_group_with_no_events_is_named_in_a_warning():
    rows = pd.DataFrame({"y": [0, 0, 0, 2, 1, 4], "x": [1, 1, 1, 0, 0, 0]})
    with pytest.warns(rp.RparityWarning, match="for 'x' is infinite"):
        rp.glm("y ~ x", rows, "poisson")


@settings(max_examples=15)
@given(st.lists(st.integers(1, 30), min_size=6, max_size=20), st.sampled_from(["gaussian", "poisson"]))
def test_with_the_usual_link_the_residuals_are_orthogonal_to_the_terms(y, family):
    rows = pd.DataFrame({"y": y, "x": np.arange(len(y))})
    residuals = rp.glm("y ~ x", rows, family).residuals("response")
    np.testing.assert_allclose([residuals.sum(), residuals @ rows.x], 0, atol=1e-4)
