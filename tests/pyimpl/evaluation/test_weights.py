from typing import get_args

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.core.resampling import ones
from pyimpl.evaluation.pictures import Picture
from pyimpl.validation.scoring import NamedMeasures

pytestmark = pytest.mark.filterwarnings("ignore::pyimpl.RparityWarning")

KINDS = ["binary", "censored", "competing"]
# These go by rows: Efron's ties, knots, windows and quantiles; the sums; and trapezoids one patient wide.
BY_ROWS = ["eci", "ici", "ece", "e50", "e90", "emax", "loglik", "logloss", "auprc"]


def inputs(rows, kind):
    if kind == "binary":
        return {"outcome": rows.y, "risk": rows.p}
    status = rows.died * (1 + (rows.centre == "east") * (kind == "competing"))
    return {"outcome": rp.Surv(rows.time, status, cause=1), "risk": rows.p, "horizon": 5}


def some_weights(seed, n=300):
    return np.random.default_rng(seed).lognormal(size=n)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5)
@given(seed=st.integers(0, 2**32))
def test_whole_weights_give_the_estimates_of_repeated_rows(patients, kind, seed):
    counts = np.random.default_rng(seed).integers(1, 5, len(patients))
    weighted = inputs(patients, kind) | {"weights": counts}
    repeated = inputs(patients.loc[patients.index.repeat(counts)].reset_index(), kind)
    unlike = BY_ROWS + ([] if kind == "binary" else ["calibration_slope"])
    ours, theirs = (rp.evaluate(**each, threshold=0.3, n_boot=0).table.estimate for each in (weighted, repeated))
    pd.testing.assert_series_equal(ours.drop(unlike, errors="ignore"), theirs.drop(unlike, errors="ignore"), rtol=1e-7)
    for curve in [rp.decision_curve, *([rp.cost_curve, rp.classification_curve] if kind == "binary" else [])]:
        pd.testing.assert_frame_equal(curve(**weighted).table, curve(**repeated).table, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [1e-9, 1e7])
def test_the_scale_of_the_weights_changes_no_estimate_or_limit(patients, kind, scale):
    def tables(weights):
        given = inputs(patients, kind) | {"weights": weights}
        both = given | {"risk": patients[["old", "p"]]}
        yield rp.evaluate(**both, threshold=0.04, n_boot=10, seed=1).to_frame()
        yield rp.evaluate(**given, by=patients.index % 2, n_boot=0).summary()
        yield rp.risk_distribution(**given).table
        yield from (rp.calibration_curve(**given, method=method).table for method in (None, "spline", "groups"))

    for ours, theirs in zip(tables(some_weights(1)), tables(scale * some_weights(1)), strict=True):
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_equal_weights_are_none(patients, kind):
    plain, weighted = (rp.evaluate(**inputs(patients, kind), n_boot=5, seed=1, weights=w) for w in (None, [0.3] * 300))
    assert weighted.table.equals(plain.table) and weighted.calibration_curve().table.equals(
        plain.calibration_curve().table
    )
    assert "weighted, with an effective size of 300" in repr(weighted) and "weighted" not in repr(plain)


def test_groups_and_omitted_rows_keep_their_own_weights(patients):
    weights = pd.Series(some_weights(2)).mask(patients.index < 3)
    result = rp.evaluate(patients.y, patients.p, by=patients.centre, weights=weights, n_boot=0, nan_policy="omit")
    east = (patients.centre == "east") & weights.notna()
    alone = rp.evaluate(patients.y[east], patients.p[east], weights=weights[east], n_boot=0)
    assert result["east"].table.equals(alone.table) and result.n_omitted == 3


@pytest.mark.parametrize(("outcome", "kind"), [*(("binary", kind) for kind in get_args(Picture)), ("competing", "roc")])
def test_every_picture_shows_the_weights(patients, outcome, kind):
    results = (rp.evaluate(**inputs(patients, outcome), weights=w, n_boot=0) for w in (None, some_weights(3)))
    plain, weighted = (np.concatenate([line.get_ydata() for line in one.plot(kind=kind).lines]) for one in results)
    plt.close("all")
    assert not np.array_equal(plain, weighted, equal_nan=True)


def test_an_empty_cell_of_heavy_rows_widens_the_limits_more(patients):
    threshold = patients.p[patients.y == 1].min()
    uneven = np.where(patients.y == 1, some_weights(4) ** 2, 1)
    plain, weighted = (rp.evaluate(patients.y, patients.p, None, threshold, 100, 1, weights=w) for w in (None, uneven))
    assert weighted["sensitivity"].value == 1 and weighted["sensitivity"].lower < plain["sensitivity"].lower - 0.05
    assert "events in effect" in repr(weighted)


def test_named_measures_take_weights(patients):
    weights, names = some_weights(5), ["auroc", "loglik", "net_benefit"]
    options = {"horizon": None, "threshold": None, "thresholds": [0.3], "positive": None}
    named = NamedMeasures(names, patients.y, ["p"], **options, weights=weights)
    values, _ = named(rp.LogisticModel({"(Intercept)": 0, "qlogis(p)": 1}), patients, ones(300))
    result = rp.evaluate(patients.y, patients.p, threshold=0.3, weights=weights, measures=names, n_boot=0)
    np.testing.assert_allclose(values[0], result.table.estimate)
    assert named.treat_all() == {"net_benefit at 0.3": result.treat_all["net_benefit"]}


@pytest.mark.parametrize(
    ("options", "option"),
    [({"method": "lowess"}, "weights"), ({"like": "loess"}, "like"), ({"weights": np.arange(300)}, "weights")],
)
def test_what_cannot_honour_weights_refuses(patients, options, option):
    with pytest.raises(rp.InputError) as refusal:
        rp.calibration_curve(patients.y, patients.p, **{"weights": some_weights(6)} | options)
    assert refusal.value.option == option
