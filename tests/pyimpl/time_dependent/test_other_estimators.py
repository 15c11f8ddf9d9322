"""What holds for all the estimators other than censoring weights, and what each one refuses."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyimpl as rp
from pyimpl.time_dependent.windows import kth_distance

INCIDENT = {"definition": "incident/dynamic"}
VARIANTS = {
    "km": ("km", {}),
    "neighbours": ("nearest_neighbour", {}),
    "neighbours-kernel": ("nearest_neighbour", {"kernel": "gaussian"}),
    "recursion": ("chambless_diao", {}),
    "conditional": ("conditional_probability", {}),
    "conditional-kernel": ("conditional_probability", {"kernel": "epanechnikov"}),
    "mean-rank": ("mean_rank", {}),
    "mean-rank-kernel": ("mean_rank", {"kernel": "gaussian"}),
    "density": ("kernel_density", {}),
    "density-incident": ("kernel_density", INCIDENT),
    "constant": ("heagerty_zheng", {}),
    "schoenfeld": ("heagerty_zheng", {"coefficient": "schoenfeld"}),
    "local-cox": ("heagerty_zheng", {"coefficient": "local_cox"}),
    "cox": ("cox_average", {}),
    "cox-incident": ("cox_average", INCIDENT),
    "absolute-cox": ("absolute_risk", {}),
    "absolute-aalen": ("absolute_risk", {"model": "aalen"}),
    "polynomial": ("fractional_polynomial", {}),
}
every_variant = pytest.mark.parametrize("variant", VARIANTS)
HORIZONS = np.array([1.0, 0.45])


def cohort(seed, n=120, *, tied=True, effect=0.8):
    rng = np.random.default_rng(seed)
    marker = rng.normal(size=n)
    event_time, censoring_time = rng.exponential(np.exp(-effect * marker)), rng.exponential(3, n)
    time = np.minimum(event_time, censoring_time)
    if tied:
        time, marker = np.ceil(time * 10) / 10, marker.round(1)
    return time, event_time <= censoring_time, marker


def fit(variant, time, event, marker, horizons=HORIZONS, **more):
    estimator, options = VARIANTS[variant]
    return rp.time_roc(rp.Surv(time, event), marker, horizons, estimator, **{"n_boot": 0, **options, **more})


def values(result):
    tables = [result.table] + ([] if result.concordance is None else [result.concordance])
    return np.concatenate([table.estimate for table in tables])


@every_variant
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6), tied=st.booleans(), unit=st.sampled_from([12, 365.25]))
def test_no_default_depends_on_units_or_row_order(variant, seed, tied, unit):
    time, event, marker = cohort(seed, tied=tied)
    order = np.random.default_rng(seed).permutation(len(time))
    other = fit(variant, unit * time[order], event[order], 7 * unit + unit * marker[order] / 3, unit * HORIZONS)
    assert values(other) == pytest.approx(values(fit(variant, time, event, marker)), abs=1e-8)


@every_variant
def test_a_horizon_does_not_depend_on_the_others(variant):
    data = cohort(1)
    together = fit(variant, *data, n_boot=8, seed=1).table
    assert together.loc[0.45].tolist() == pytest.approx(
        fit(variant, *data, 0.45, n_boot=8, seed=1).table.iloc[0].tolist()
    )


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("variant", "options"),
    [
        *[(name, {}) for name in ("km", "neighbours", "recursion", "conditional", "constant", "cox", "cox-incident")],
        *[(name, {}) for name in ("absolute-cox", "absolute-aalen")],
        ("polynomial", {"powers": [0, 1]}),
        ("conditional-kernel", {"bandwidth": 0.5}),
        ("density", {"bandwidth": (0.3, 0.2)}),
        ("density-incident", {"bandwidth": (0.3, 0.2)}),
    ],
)
def test_a_replicate_is_the_estimate_on_its_resample(variant, options, tied):
    data, stream = cohort(2, tied=tied), rp.RandomStream(5)
    replicates = fit(variant, *data, n_boot=3, seed=5, **options).replicates.to_numpy()
    for replicate in replicates:
        rows = stream.indices(120, replace=True)
        resample = fit(variant, *(column[rows] for column in data), **options)
        assert replicate == pytest.approx(resample.table.estimate.to_numpy(), abs=1e-9)


@pytest.mark.parametrize("variant", [name for name in VARIANTS if not name.startswith("absolute")])
def test_a_constant_marker_gives_a_half(variant):
    time, event, _ = cohort(3)
    assert values(fit(variant, time, event, np.full(120, 0.1))) == pytest.approx(0.5)


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name not in ("km", "neighbours")])
def test_a_reversed_marker_gives_the_complement(variant):
    time, event, marker = cohort(4)
    total = values(fit(variant, time, event, marker)) + values(fit(variant, time, event, -marker))
    assert total == pytest.approx(1, abs=0.03 if variant.startswith("absolute") else 1e-8)


@pytest.mark.parametrize("variant", ["km", "recursion", "conditional", "conditional-kernel"])
def test_without_censoring_the_auc_is_the_binary_one(variant):
    time, _, marker = cohort(5)
    assert fit(variant, time, np.ones(120), marker, 1)[1].value == pytest.approx(rp.roc(time <= 1, marker).auc.value)


@every_variant
def test_the_curve_has_the_estimate_as_its_area(variant):
    result = fit(variant, *cohort(6, 400, tied=False))
    curve = result.curve(1)
    assert curve.iloc[[0, -1], 1:].to_numpy().tolist() == [[1, 0], [0, 1]]
    assert (np.diff(curve.threshold) > 0).all()
    inexact = {"mean": 0.05, "polynomial": 0.05, "density": 0.002, "absolute": 0.005}.get(variant.split("-")[0], 1e-12)
    assert np.trapezoid(curve.sensitivity, curve.specificity) == pytest.approx(result[1].value, abs=inexact)


@pytest.mark.parametrize("variant", [name for name in VARIANTS if "kernel" not in name])
def test_no_matrix_of_all_pairs_is_built(variant):
    n = 4000
    time, event, marker = cohort(7, n, tied=False)
    data = np.minimum(time, 1), event & (time < 1), marker
    fit(variant, *cohort(7))
    tracemalloc.start()
    fit(variant, *data, 0.02)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * n * n / 4


@pytest.mark.parametrize(
    ("estimator", "options", "limit"),
    [
        ("km", {}, 50_000),
        ("nearest_neighbour", {}, 50_000),
        ("conditional_probability", {}, 50_000),
        ("heagerty_zheng", {"coefficient": "schoenfeld"}, 20_000),
        ("heagerty_zheng", {"coefficient": "local_cox"}, 20_000),
        ("lddp", {}, 20_000),
    ],
)
def test_rows_past_the_limit_are_refused(estimator, options, limit):
    time, event, marker = cohort(8, limit + 1)
    with pytest.raises(rp.InputError, match=f"at most {limit:,} rows"):
        rp.time_roc(rp.Surv(time, event), marker, 1, estimator, **options)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        ("km", INCIDENT, "no incident/dynamic form"),
        ("mean_rank", {"definition": "cumulative/dynamic"}, "no cumulative/dynamic form"),
        ("lddp", {"definition": "incident/static"}, "no incident/static form"),
        ("nearest_neighbour", {"span": 10}, "share of the data"),
        ("nearest_neighbour", {"span": True}, "share of the data"),
        ("nearest_neighbour", {"span": 0.1, "bandwidth": 1}, "takes no bandwidth"),
        ("conditional_probability", {"kernel": "normal"}, "kernel must be one of"),
        ("conditional_probability", {"bandwidth": np.nan}, "above 0"),
        ("mean_rank", {"bandwidth": 0.01}, "No event occurs within"),
        ("kernel_density", {"bandwidth": 0.3}, "two numbers"),
        ("kernel_density", {"bandwidth": (0.3, 0)}, "above 0"),
        ("kernel_density", {"bandwidth": (1e-12, 1)}, "times its bandwidth"),
        ("kernel_density", {"bandwidth": (1, 1e-4), **INCIDENT}, "No event is near"),
        ("heagerty_zheng", {"span": 0.5}, "coefficient that varies"),
        ("heagerty_zheng", {"coefficient": "LocalCox"}, "coefficient must be one of"),
        ("absolute_risk", {"model": "weibull"}, "model must be one of"),
        ("fractional_polynomial", {"powers": [1, 1]}, "different numbers"),
        ("fractional_polynomial", {"powers": [40]}, "from -3 to 3"),
        ("fractional_polynomial", {"powers": ["log"]}, "must be numbers"),
        ("lddp", {"sampler": {"draws": 100}}, "must be a Sampler"),
    ],
)
def test_bad_options_are_refused(estimator, options, message):
    time, event, marker = cohort(9)
    with pytest.raises(rp.InputError, match=message):
        rp.time_roc(rp.Surv(time, event), marker, 0.45, estimator, **options)


def test_data_that_a_polynomial_cannot_fit_are_refused():
    time, event, marker = cohort(10)
    with pytest.raises(rp.InputError, match="more distinct event times"):
        fit("polynomial", np.minimum(np.ceil(time), 5), event, marker, 1)
    with pytest.raises(rp.InputError, match="after the last event"):
        fit("polynomial", time, event & (time < 0.95), marker, 2)
    with pytest.raises(rp.InputError, match="time 0"):
        fit("polynomial", time - 0.1, event, marker)


@pytest.mark.parametrize("variant", ["constant", "local-cox", "cox", "absolute-cox"])
def test_an_infinite_coefficient_is_refused_in_the_data_and_counted_in_resamples(variant):
    time, event = np.arange(1.0, 13), np.ones(12)
    with pytest.raises(rp.InfiniteEstimateError, match="marker is infinite"):
        fit(variant, time, event, -time, 6)
    marker = -time[[0, 1, 2, 3, 8, 5, 6, 7, 4, 9, 10, 11]]
    options = {"span": 1} if variant == "local-cox" else {}
    with pytest.warns(rp.RparityWarning, match="infinite coefficient"):
        assert 0 < fit(variant, time, event, marker, 6, n_boot=30, seed=1, **options).n_diverging < 30


def test_the_concordance_keeps_its_digits_beside_a_huge_hazard():
    time, event, marker = cohort(11, tied=False, effect=2)
    time[0], event[0], marker[0] = time.min() / 2, True, 40
    times = np.unique(time[event & (time <= 1)])
    result = fit("constant", time, event, marker, times)
    survival = rp.kaplan_meier(rp.Surv(time, event)).at(times).survival.to_numpy()
    expected = np.average(result.table.estimate, weights=-np.diff(survival, prepend=1) * survival)
    assert result.concordance.estimate.iloc[-1] == pytest.approx(expected, abs=1e-10)


def test_the_mean_ranks_bootstrap_has_the_spread_of_the_estimate():
    results = [fit("mean-rank", *cohort(seed, 150, tied=False), 0.45, n_boot=40, seed=1)[0.45] for seed in range(150)]
    ratio = np.mean([auc.se for auc in results]) / np.std([auc.value for auc in results])
    assert 0.87 < ratio < 1.15


@given(
    ordered=st.lists(st.integers(-5, 5), min_size=1, max_size=12).map(sorted),
    target=st.integers(-7, 7),
    share=st.floats(0.01, 1),
)
def test_kth_distance(ordered, target, share):
    k = int(np.ceil(share * len(ordered)))
    expected = sorted(abs(value - target) for value in ordered)[k - 1]
    assert kth_distance(np.array(ordered, float), np.array([target], float), k).tolist() == [expected]


def test_a_steep_local_coefficient_is_not_called_infinite():
    """Among the first events the line in a window has a slope of thousands, which is still a maximum."""
    random = np.random.default_rng(27)
    marker = np.exp(1.5 * random.normal(size=200))
    time, end = random.exponential(np.exp(-2 * np.minimum(marker, 3))), random.exponential(3, 200)
    surv = rp.Surv(np.minimum(time, end), time < end)
    horizon = np.quantile(surv.time, 0.4)
    local, ranks = (
        rp.time_roc(surv, marker, horizon, n_boot=0, **options)[horizon].value
        for options in ({"estimator": "heagerty_zheng", "coefficient": "local_cox"}, {"estimator": "mean_rank"})
    )
    assert local == pytest.approx(ranks, abs=0.05)
