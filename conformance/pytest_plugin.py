"""The `rparity` fixture. pytest imports this in every run, so all else is imported when a test asks for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from conformance.migration.fixture import Comparer, Run

_RUN: pytest.StashKey[Run] = pytest.StashKey()
_BASELINE: pytest.StashKey[dict[str, Any] | None] = pytest.StashKey()
_FROM_WORKERS: pytest.StashKey[list[str]] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("rparity", "comparing with R")
    group.addoption("--rparity-record", action="store_true", help="Have R write the goldens, missing or not.")
    group.addoption("--rparity-live", action="store_true", help="Run R too, and check it against the goldens.")
    group.addoption("--rparity-rscript", metavar="PATH", help="Your site's own Rscript, in place of rparity's R.")
    group.addoption("--rparity-report", metavar="DIR", help="Write the report of all comparisons into this folder.")
    group.addoption("--rparity-baseline", metavar="FILE", help="An earlier report.json, to show what has changed.")
    group.addoption("--rparity-intended-use", metavar="TEXT", default="", help="Printed in the report.")
    group.addoption("--rparity-operator", metavar="NAME", default="", help="Printed in the report.")


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if config.getoption("rparity_report") and not hasattr(config, "workerinput"):
        from conformance.migration.fixture import begin_joint_report

        config.stash[_BASELINE] = begin_joint_report(config)


@pytest.fixture(scope="session")
def _rparity_run(pytestconfig: pytest.Config) -> Iterator[Run]:
    from conformance.migration.fixture import Run

    run = pytestconfig.stash[_RUN] = Run(pytestconfig)
    yield run
    run.close()


@pytest.fixture
def rparity(request: pytest.FixtureRequest, _rparity_run: Run) -> Comparer:
    """rparity.compare("analysis.R", "port.py", data) fails the test unless the two agree."""
    from conformance.migration.fixture import Comparer

    return Comparer(_rparity_run, request)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: object) -> None:
    """Under pytest-xdist, each worker hands over its part of the report."""
    config: pytest.Config = vars(node)["config"]
    config.stash.setdefault(_FROM_WORKERS, []).extend(getattr(node, "workeroutput", {}).get("rparity", []))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """A test that passes shows nothing, so its warnings and exceptions are given here."""
    for report in terminalreporter.stats.get("passed", []):
        for name, text in report.user_properties:
            if name == "rparity":
                terminalreporter.write_line(f"rparity: {report.nodeid}: {text}")


def pytest_sessionfinish(session: pytest.Session) -> None:
    config = session.config
    if not config.getoption("rparity_report"):
        return
    records = config.stash[_RUN].records if _RUN in config.stash else []
    if hasattr(config, "workeroutput"):
        config.workeroutput["rparity"] = records
        return
    from conformance.migration.fixture import write_joint_report

    records = [*records, *config.stash.get(_FROM_WORKERS, [])]
    message, written = write_joint_report(records, config.stash.get(_BASELINE, None), config)
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        terminal.write_line(f"\nrparity: {message}")
    if not written:
        session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
