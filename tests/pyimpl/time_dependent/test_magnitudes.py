"""A marker whose squares overflow or vanish gives the same AUC as in any other unit, or is refused."""

import numpy as np
import pytest

import pyimpl as rp

pytestmark = pytest.mark.parametrize("unit", [1e-200, 1e200])

TRIAL = rp.load_dataset("pbc").head(312)
DEATH, MARKER = rp.Surv(TRIAL.time, TRIAL.status == 2), np.log(TRIAL.bili)


def auc(marker, estimator="ipcw", **options):
    return rp.time_roc(DEATH, marker, 2000, estimator, n_boot=0, **options)[2000].value


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        ("ipcw", {}),
        ("km", {}),
        ("nearest_neighbour", {}),
        ("nearest_neighbour", {"kernel": "gaussian"}),
        ("conditional_probability", {"kernel": "epanechnikov"}),
        ("mean_rank", {}),
        ("kernel_density", {}),
    ],
)
def test_an_estimator_with_no_model_is_unchanged(unit, estimator, options):
    assert auc(unit * MARKER, estimator, **options) == pytest.approx(auc(MARKER, estimator, **options), abs=1e-12)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: auc(x, weighting="cox"),
        lambda x: auc(MARKER, weighting="aalen", covariates={"x": x}),
        lambda x: auc(MARKER.mask(TRIAL.id % 5 == 0), sampling=rp.MissingAtRandom({"x": x})),
        lambda x: auc(x, "heagerty_zheng"),
        lambda x: auc(x, "cox_average"),
        lambda x: auc(x, "absolute_risk", model="aalen"),
        lambda x: auc(x, "lddp"),
        lambda x: rp.combine_markers(DEATH, {"x": x, "age": TRIAL.age}),
        lambda x: rp.interval_time_roc(TRIAL.time - 10, TRIAL.time, x, 2000),
    ],
)
def test_a_model_refuses(unit, call):
    with pytest.raises(rp.InputError, match="Change its unit"):
        call(unit * MARKER)
