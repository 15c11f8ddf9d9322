"""Installs the pinned R from conda-forge, and the packages that only CRAN has."""

import asyncio
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from typing import cast

import rattler
from filelock import FileLock, Timeout
from rattler import exceptions
from rattler.install import InstallerReporter

from rbridge.environment import HOME_SETTING, Installation, managed_interpreter, pins
from rbridge.errors import RUnavailable
from rbridge.session import RSession
from rbridge.values import RArray

Progress = Callable[[str, int, int], None]
"""Receives what is being done, how many steps are finished, and how many there are."""

_CONDA_FAILURES = (
    exceptions.GatewayError,
    exceptions.SolverError,
    exceptions.InstallerError,
    exceptions.IoError,
)
_CRAN_TIMEOUT = 1800.0


def install_r(target: Installation, progress: Progress, *, force: bool = False) -> bool:
    """Make `target` hold the pinned R, and return whether anything had to be installed."""
    if sys.platform == "win32":
        raise RUnavailable("Live R needs Linux or macOS. On Windows, use WSL; `rparity verify` needs no R.")
    with _locked(target, progress):
        if target.is_current() and not force:
            return False
        try:
            asyncio.run(_install_from_conda_forge(target, progress))
        except _CONDA_FAILURES as error:
            raise RUnavailable(
                f"R could not be installed from conda-forge: {error}\nCheck the network and the free space in "
                f"{target.home}, then run `rparity setup-r` again."
            ) from error
        unfinished = target.receipt.with_suffix(".part")
        unfinished.write_text("\n".join(pins().conda_specs()), "utf-8")
        unfinished.replace(target.receipt)
    return True


def install_cran(
    target: Installation, packages: Mapping[str, str], mirror: str | None, progress: Progress
) -> dict[str, str]:
    """Add `packages` (name to version) from `mirror`, which may be "off", or from R's first listed mirror.

    Returns, for each package that is still not at its version, the reason.
    """
    script = files("rbridge").joinpath("install_cran.R").read_text("utf-8")
    with _locked(target, progress):
        target.cran_library.mkdir(exist_ok=True)
        # R marks a package that it is installing, and a killed run leaves the mark behind.
        for mark in target.cran_library.glob("00LOCK*"):
            shutil.rmtree(mark)
        with RSession(timeout=_CRAN_TIMEOUT, r=managed_interpreter(target)) as r:
            installed = r.versions(packages)
            wanted = [name for name, version in packages.items() if installed.get(name) != version]
            if mirror == "off":
                return dict.fromkeys(wanted, "CRAN is switched off")
            problems: dict[str, str] = {}
            for done, name in enumerate(wanted):
                progress(f"Installing {name} from CRAN", done, len(wanted))
                where = {"mirror": mirror, "library": str(target.cran_library)}
                result = r.run(script, {"name": name, "version": packages[name], **where})
                outcome, reason = map(str, cast(RArray, result.value).values)
                if outcome == "unreachable":
                    return problems | dict.fromkeys(wanted[done:], reason)
                if outcome == "failed":
                    problems[name] = "\n".join([reason, *result.output.splitlines()[-5:]])
    return problems


@contextmanager
def _locked(target: Installation, progress: Progress) -> Iterator[None]:
    lock = FileLock(target.home / "setup.lock")
    try:
        target.home.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        progress("Waiting for another `rparity setup-r`", 0, 1)
        lock.acquire()
    except OSError as error:
        raise RUnavailable(
            f"R cannot be installed in {target.home}: {error.strerror}. Set {HOME_SETTING} to a folder that you can "
            "write to."
        ) from error
    try:
        yield
    finally:
        lock.release()


async def _install_from_conda_forge(target: Installation, progress: Progress) -> None:
    progress("Resolving packages on conda-forge", 0, 1)
    records = await rattler.solve(
        ["conda-forge"],
        pins().conda_specs(),
        gateway=rattler.Gateway(cache_dir=target.home / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # A conda prefix cannot be moved into place, so it is rebuilt whole. Downloads are kept between attempts.
    target.receipt.unlink(missing_ok=True)
    if target.prefix.exists():
        shutil.rmtree(target.prefix)
    reporter = _Reporter(progress, len(records))  # type: ignore[abstract]
    await rattler.install(records, target.prefix, cache_dir=target.home / "downloads", reporter=reporter)


class _Reporter(InstallerReporter):
    def __init__(self, progress: Progress, total: int) -> None:
        self._progress = progress
        self._total = total
        self._finished: set[int] = set()

    def on_transaction_operation_complete(self, operation: int) -> None:
        self._finished.add(operation)
        self._progress("Installing R and its packages", len(self._finished), self._total)
