import hashlib
import json
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp
from pyimpl.core.errors import ignoring
from pyimpl.core.files import write_atomically
from pyimpl.core.inputs import binary_rows, survival_rows


@pytest.mark.parametrize(
    ("event", "options", "status"),
    [
        ([0, 1, 1], {}, [0, 1, 1]),
        ([False, True, None], {}, [0, 1, np.nan]),
        ([1, 2, 2], {}, [0, 1, 1]),
        ([1, 1, 1], {}, [1, 1, 1]),
        (pd.array([0, 1, None], "Int8"), {}, [0, 1, np.nan]),
        (pd.Categorical([2, 1, 1]), {}, [1, 0, 0]),
        ([0, 1, 2], {"cause": 2}, [0, 2, 1]),
        ([1, 2, 2], {"cause": 1, "censored": 0}, [1, 2, 2]),
        (pd.Categorical(["b", "z", None], ["z", "a", "b"]), {"cause": "b"}, [1, 0, np.nan]),
    ],
)
def test_event_codings(event, options, status):
    np.testing.assert_array_equal(rp.Surv([1, 2, 3], event, **options).status, status)


@pytest.mark.parametrize(
    ("time", "event", "options", "message"),
    [
        ([1, 2], [0, 2], {}, "cause="),
        ([1, 2, 3, 4, 2.5], [0, 1, 2, 0, 0.75], {"cause": 1}, "0.75 in row 5 of 5, among whole codes"),
        ([1, 2], ["dead", "alive"], {}, "cause="),
        ([1, 2], ["dead", "alive"], {"cause": "dead"}, "censored="),
        ([1, 2], [1, 2], {"cause": 2}, "R reads as censored and event"),
        ([1, 2], [0, 1], {"cause": 3}, "not among the codes"),
        ([1, 2], [0, 1], {"cause": 0}, "code for censoring"),
        ([-1, 2], [0, 1], {}, "1 negative value"),
        ([1, np.inf], [0, 1], {}, "1 infinite value"),
        (pd.to_timedelta([1, 2], "D"), [0, 1], {}, "must be numbers"),
        (["1", "2"], [0, 1], {}, "must be numbers"),
        ([1, 2, 3], [0, 1], {}, "time has 3, event has 2"),
        (pd.Series([1, 2]), pd.Series([0, 1], [1, 0]), {}, "different pandas indexes"),
        (np.ones((2, 2)), [0, 1], {}, r"shape \(2, 2\)"),
    ],
)
def test_bad_follow_up_is_refused(time, event, options, message):
    with pytest.raises(rp.InputError, match=message):
        rp.Surv(time, event, **options)


@pytest.mark.parametrize(
    ("outcome", "positive", "message"),
    [
        ([1, 2, 2], None, "positive="),
        (["a", "b", "b"], "c", "not among"),
        ([0, 1, 2], 1, "two values"),
        ([1, 1, 1], None, "one class only"),
        ([0, 1, None], None, "1 in outcome"),
    ],
)
def test_a_bad_binary_outcome_is_refused(outcome, positive, message):
    with pytest.raises(rp.InputError, match=message):
        binary_rows(outcome, {}, positive=positive, nan_policy="raise")


@pytest.mark.parametrize("call", ["Surv()", "log(age, 2, 3)", "relevel(sex)", "I(age, by = 1)", "sqrt(y = age)"])
def test_wrong_arguments_in_a_formula_name_nothing_private(pbc, call):
    with pytest.raises(rp.InputError, match=r"^[^_<]*(an argument is missing, one too many|: 'ref')[^_<]*$"):
        rp.cox(f"{call} ~ age" if "Surv" in call else f"Surv(time, death) ~ {call}", pbc)


def test_threads_leave_the_warning_filters_of_the_process_as_they_were():
    def quiet(delay):
        time.sleep(delay)
        with ignoring(RuntimeWarning):
            time.sleep(0.05)

    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(quiet, [0, 0.02]))
    assert warnings.filters == before
    sources = Path(rp.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "catch_warnings" in path.read_text("utf-8")] == ["errors.py"]


def test_a_warning_reaches_code_that_has_no_module():
    with pytest.warns(rp.RparityWarning, match="106 in trt"):
        exec("rp.logistic('I(status == 2) ~ trt', d)", {"rp": rp, "d": rp.load_dataset("pbc")})


def test_omitting_keeps_rows_and_labels_together():
    data = pd.DataFrame({"t": [1, np.nan, 3, 4], "e": [1, 1, 0, 1], "x": [5, 6, 7, np.nan]}, list("abcd"))
    rows = survival_rows(rp.Surv(data.t, data.e), {"x": data.x}, nan_policy="omit")
    assert (list(rows.index), rows.outcome.time.tolist(), rows.columns["x"].tolist()) == (["a", "c"], [1, 3], [5, 7])
    with pytest.raises(rp.InputError, match="1 in outcome, 1 in x"):
        survival_rows(rp.Surv(data.t, data.e), {"x": data.x}, nan_policy="raise")


def test_data_sets_match_their_hashes_and_are_credited():
    folder = files("rparity_fixtures")
    for name, entry in json.loads(folder.joinpath("index.json").read_text("utf-8")).items():
        assert hashlib.sha256(folder.joinpath(f"{name}.csv").read_bytes()).hexdigest() == entry["sha256"]
        assert entry["credit"] and entry["licence"]
    with pytest.raises(rp.InputError, match="Did you mean 'aSAH'"):
        rp.load_dataset("asah")


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    write_atomically(tmp_path / "file", "old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
