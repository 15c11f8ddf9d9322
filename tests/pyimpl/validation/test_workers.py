import itertools
import os
import signal
import subprocess
import sys
import tracemalloc

import joblib
import pytest
from distributed import Client

import pyimpl as rp
from pyimpl.core.plans import Block, make_plan
from pyimpl.core.replicates import Scores, run_replicates


def tables(pbc, **options):
    fit = rp.cox("Surv(time, death) ~ age + log(bili)", pbc)
    results = [
        rp.validate(fit, n_boot=600, seed=1, **options),
        rp.calibrate(fit, 300, 1, horizon=2000, smoother="km", **options),
        rp.optimism(
            lambda rows, seed: rows.age.mean() + seed, lambda m, rows: m - rows.age.mean(), pbc, 20, 1, **options
        ),
    ]
    return [result.to_frame().to_csv() for result in results]


def process(pbc, **options):
    return rp.optimism(lambda rows: os.getpid(), lambda pid, rows: pid, pbc, 1, **options).to_frame().training.item()


def test_any_number_of_workers_gives_the_same_bits(pbc):
    assert tables(pbc, n_jobs=2) == tables(pbc)
    assert process(pbc, n_jobs=2) != process(pbc) == os.getpid()


def test_the_same_call_runs_on_a_dask_cluster(pbc):
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**local) as client, joblib.parallel_config(backend="dask"):
        found, pid = tables(pbc), process(pbc)
        assert pid in client.run(os.getpid).values()
    assert found == tables(pbc)


def test_memory_grows_only_by_the_values_measured():
    def score(block: Block) -> Scores:
        return Scores(block.training[:, :2] + block.test[:, :2])

    def peak(n_boot):
        tracemalloc.start()
        run_replicates(score, make_plan(".632", 2000, n_boot, 1))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    # The counts of the added replicates would take 32 MB.
    assert peak(2200) - peak(200) < 200_000


def test_progress_is_shown_only_if_asked_for(pbc, capsys):
    rp.optimism(len, lambda model, rows: 1, pbc, 2)
    assert not capsys.readouterr().err
    with rp.show_progress():
        rp.optimism(len, lambda model, rows: 1, pbc, 2)
    assert "Resampling" in capsys.readouterr().err


def test_an_interrupt_is_not_a_failed_replicate(pbc):
    calls = itertools.count()

    def train(rows):
        if next(calls) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rp.optimism(train, lambda model, rows: 1, pbc, 100)
    assert next(calls) == 4


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_stops_workers_that_are_busy():
    script = """
import os, signal, time, pyimpl as rp
signal.signal(signal.SIGINT, signal.default_int_handler)
parent = os.getpid()
def train(rows):
    if os.getpid() != parent:
        print("busy", flush=True)
        time.sleep(600)
rp.optimism(train, lambda model, rows: 1, rp.load_dataset("aSAH"), n_jobs=2)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.readline().startswith(b"busy")
        child.send_signal(signal.SIGINT)
        # The pipes close only when the workers, which share them, have ended too.
        assert b"KeyboardInterrupt" in child.communicate(timeout=120)[1]
