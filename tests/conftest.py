import gc
import os
import pickle
import sys
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path

# Tests run side by side, so threads inside each would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "agg"

import pytest
from hypothesis import HealthCheck, settings

import pyimpl as rp
from conformance import ci
from conformance.runner import run_case
from pyimpl.core.files import write_atomically
from rbridge import RSession

# The tests say for themselves when they stand for a CI server.
for name in ci.SETTINGS:
    os.environ.pop(name, None)

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=500, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "r" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.live)


def pytest_collection_finish():
    # The libraries and the tests stay to the end, so the collector need not search them again and again.
    gc.freeze()


@pytest.fixture(scope="session")
def run_builtin_case(tmp_path_factory, pytestconfig):
    """`run_case`, with Python's answer computed once for the replay, the live run and the pages, by any worker."""
    own = tmp_path_factory.getbasetemp()
    answers = (own.parent if hasattr(pytestconfig, "workerinput") else own) / "answers"

    def run(case, goldens, **options):
        @wraps(case.python)
        def remembered(*arguments, **keywords):
            if (path := answers / f"{case.id}.pickle").exists():
                return pickle.loads(path.read_bytes())
            answer = case.python(*arguments, **keywords)
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                write_atomically(path, pickle.dumps(answer))
            return answer

        return replace(run_case(replace(case, python=remembered), goldens, **options), case=case)

    return run


@pytest.fixture(scope="session")
def r():
    """Live R. Without it these tests fail; `-m "not live"` leaves them out."""
    with RSession() as session:
        yield session


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("RPARITY_DATA_DIR")
    return Path(folder) if folder else None


@pytest.fixture(scope="session")
def pbc():
    """The trial patients. Shared between tests, so not to be changed."""
    trial = rp.load_dataset("pbc").head(312)
    return trial.assign(death=(trial.status == 2).astype(int))
