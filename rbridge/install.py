"""Installs the pinned R from conda-forge, and the packages that only CRAN has."""

import asyncio
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import rattler
from filelock import FileLock, Timeout
from rattler import exceptions
from rattler.install import InstallerReporter

from rbridge.environment import HOME_SETTING, LEFT_OUT, PYTHON_SETTING, Installation, managed_interpreter, pins
from rbridge.errors import RUnavailable
from rbridge.session import RSession
from rbridge.values import RArray

Progress = Callable[[str, int, int], None]
"""Receives what is being done, how many steps are finished, and how many there are."""

_CONDA_FAILURES = (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError)
_CRAN_TIMEOUT = 1800.0
_PACKAGE = re.compile(r"[A-Za-z][A-Za-z0-9.]*")
_CHANNELS = ("conda-forge",)


def install_r(target: Installation, progress: Progress, *, force: bool = False, add: Sequence[str] = ()) -> bool:
    """Make `target` hold the pinned R and the packages `add`, and return whether anything had to be installed."""
    if sys.platform == "win32":
        raise RUnavailable("Our R needs Linux or macOS. On Windows, pass your own as --rscript, or use WSL.")
    if odd := [name for name in add if not _PACKAGE.fullmatch(name)]:
        raise RUnavailable(f"{odd[0]!r} is not the name of an R package.")
    with _locked(target, progress):
        if add:
            _write(target.additions, list(dict.fromkeys([*target.added(), *add])))
        if target.is_current() and not force:
            return False
        wanted = target.wanted()
        try:
            left_out = asyncio.run(_install_from_conda_forge(target, wanted, progress))
        except _CONDA_FAILURES as error:
            raise RUnavailable(
                f"R could not be installed from conda-forge: {error}\nCheck the network and the free space in "
                f"{target.home}, then run `rparity setup-r` again."
            ) from error
        _write(target.receipt, [LEFT_OUT + spec if name in left_out else spec for name, spec in wanted.items()])
    return True


def forget(target: Installation, packages: Sequence[str]) -> None:
    """Do not ask again for added packages that could not be had."""
    _write(target.additions, [name for name in target.added() if name not in packages])


def from_cran(target: Installation) -> dict[str, str | None]:
    """What CRAN must give, with the version if one is pinned: the core first, then what conda-forge lacks too."""
    packages = {**pins().cran, **{name: pins().conda_forge.get(name) for name in target.left_out()}}
    return dict(sorted(packages.items(), key=lambda item: item[0] not in pins().core))


def install_cran(
    target: Installation, packages: Mapping[str, str | None], mirror: str | None, progress: Progress
) -> dict[str, str]:
    """Add `packages` from `mirror`, which may be "off", or from R's first listed mirror.

    Each has its version, or None for any. Returns, for each that is still not at its version, the reason.
    """
    script = files("rbridge").joinpath("install_cran.R").read_text("utf-8")
    with _locked(target, progress):
        target.cran_library.mkdir(exist_ok=True)
        # R marks a package that it is installing, and a killed run leaves the mark behind.
        for mark in target.cran_library.glob("00LOCK*"):
            shutil.rmtree(mark)
        with RSession(timeout=_CRAN_TIMEOUT, r=managed_interpreter(target)) as r:
            installed = r.versions(packages)
            wanted = [
                name
                for name, version in packages.items()
                if name not in installed or version not in (None, installed[name])
            ]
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


def _write(path: Path, lines: list[str]) -> None:
    unfinished = path.with_suffix(".part")
    unfinished.write_text("\n".join(lines), "utf-8")
    unfinished.replace(path)


async def resolve(wanted: Mapping[str, str], gateway: rattler.Gateway, **where: Any) -> tuple[list[Any], list[str]]:
    """The packages to install, and the names in `wanted` that the platform lacks. `where` is for rattler.solve."""

    async def solved(names: Iterable[str]) -> list[Any]:
        return await rattler.solve(specs=[wanted[name] for name in names], gateway=gateway, **where)

    with suppress(exceptions.SolverError):
        return await solved(wanted), []
    chosen = list(filter(pins().is_essential, wanted))
    try:
        records = await solved(chosen)
    except exceptions.SolverError as error:
        raise RUnavailable(
            f"conda-forge does not have R {pins().r} with {', '.join(chosen[2:])} at their pinned versions for this "
            f"platform. Use your own R, with --rscript or {PYTHON_SETTING}.\n{error}"
        ) from error
    for name in [name for name in wanted if name not in chosen]:
        with suppress(exceptions.SolverError):
            records = await solved([*chosen, name])
            chosen.append(name)
    return records, [name for name in wanted if name not in chosen]


async def _install_from_conda_forge(target: Installation, wanted: Mapping[str, str], progress: Progress) -> list[str]:
    """Returns what was left out."""
    progress("Resolving packages on conda-forge", 0, 1)
    gateway = rattler.Gateway(cache_dir=target.home / "repodata")
    records, left_out = await resolve(
        wanted, gateway, sources=_CHANNELS, virtual_packages=rattler.VirtualPackage.detect()
    )
    # A conda prefix cannot be moved into place, so it is rebuilt whole. Downloads are kept between attempts.
    target.receipt.unlink(missing_ok=True)
    if target.prefix.exists():
        shutil.rmtree(target.prefix)
    reporter = _Reporter(progress, len(records))  # type: ignore[abstract]
    await rattler.install(records, target.prefix, cache_dir=target.home / "downloads", reporter=reporter)
    return left_out


class _Reporter(InstallerReporter):
    def __init__(self, progress: Progress, total: int) -> None:
        self._progress = progress
        self._total = total
        self._finished: set[int] = set()

    def on_transaction_operation_complete(self, operation: int) -> None:
        self._finished.add(operation)
        self._progress("Installing R and its packages", len(self._finished), self._total)
