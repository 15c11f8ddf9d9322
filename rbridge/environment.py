"""Which R is pinned, where it is installed, and how a process for it is started."""

import os
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path

from rbridge.errors import RUnavailable

HOME_SETTING = "RPARITY_HOME"
PYTHON_SETTING = "RPARITY_R_PYTHON"
LEFT_OUT = "left out: "
BRIDGE = Path(__file__).parent
# Messages are matched in English, and one thread gives the same rounding in every run.
_FOR_EVERY_R = {"LANGUAGE": "en", "OPENBLAS_NUM_THREADS": "1", "RPARITY_BRIDGE": str(BRIDGE)}


@dataclass(frozen=True)
class Pins:
    """The versions in environment.toml."""

    r: str
    python: str
    rpy2: str
    core: list[str]
    conda_forge: dict[str, str]
    cran: dict[str, str]
    on_request: dict[str, str]

    def conda_specs(self) -> dict[str, str]:
        """By R's name for each. Those that every platform must have come first."""
        packages = sorted(self.conda_forge, key=lambda name: name not in self.core)
        ours = {"R": f"r-base =={self.r}", "Python": f"python =={self.python}", "rpy2": f"rpy2 =={self.rpy2}"}
        return ours | {name: f"{conda_name(name)} =={self.conda_forge[name].replace('-', '_')}" for name in packages}

    def is_essential(self, name: str) -> bool:
        return name in ("R", "Python", "rpy2", *self.core)


def conda_name(package: str) -> str:
    return f"r-{package.lower()}"


@cache
def pins() -> Pins:
    declared = tomllib.loads(files("rbridge").joinpath("environment.toml").read_text("utf-8"))
    return Pins(conda_forge=declared.pop("conda-forge"), on_request=declared.pop("on-request"), **declared)


@dataclass(frozen=True)
class Installation:
    """The folders of the R that rparity installs."""

    home: Path

    @property
    def prefix(self) -> Path:
        return self.home / "r-environment"

    @property
    def receipt(self) -> Path:
        """Lists what was installed. It is written last, so a prefix without it is unfinished."""
        return self.prefix / "rparity-receipt.txt"

    @property
    def cran_library(self) -> Path:
        """Outside the prefix, so that reinstalling R does not need CRAN again."""
        return self.home / f"cran-library-{pins().r}"

    @property
    def additions(self) -> Path:
        """Names the packages that the user has added. Outside the prefix, so that they outlive it."""
        return self.home / "added-packages.txt"

    def added(self) -> list[str]:
        return self.additions.read_text("utf-8").split() if self.additions.exists() else []

    def wanted(self) -> dict[str, str]:
        """What to ask conda-forge for, by R's name."""
        specs = pins().conda_specs()
        return specs | {
            name: conda_name(name) for name in self.added() if name not in specs and name not in pins().cran
        }

    def is_current(self) -> bool:
        return {line.removeprefix(LEFT_OUT) for line in self._receipt_lines()} >= set(self.wanted().values())

    def left_out(self) -> list[str]:
        """The packages that conda-forge did not have for this platform."""
        lines = self._receipt_lines()
        return [name for name, spec in self.wanted().items() if LEFT_OUT + spec in lines]

    def _receipt_lines(self) -> list[str]:
        return self.receipt.read_text("utf-8").splitlines() if self.receipt.exists() else []


def installation() -> Installation:
    return Installation(Path(os.environ.get(HOME_SETTING) or user_cache_path("rparity")).expanduser().resolve())


@dataclass(frozen=True)
class Interpreter:
    """A Python that has rpy2, and the environment variables under which it finds its R."""

    python: Path
    variables: dict[str, str]
    managed: bool

    @property
    def remedy(self) -> str:
        return "Run `rparity setup-r --force`." if self.managed else f"Check that {PYTHON_SETTING} has rpy2 and R."

    def check(self) -> None:
        if not os.access(self.python, os.X_OK) or self.python.is_dir():
            raise RUnavailable(f"There is no Python at {self.python}. {self.remedy}")

    def command(self, *arguments: Path) -> list[str | Path]:
        return [self.python, "-I", BRIDGE / "worker.py", *arguments]


def site_variables(program: Path) -> dict[str, str]:
    """The environment of an R that the site installed, which is started through `program`."""
    return {**os.environ, **_FOR_EVERY_R, "PATH": f"{program.parent}{os.pathsep}{os.environ.get('PATH', '')}"}


def interpreter() -> Interpreter:
    """The site's own R if RPARITY_R_PYTHON is set, otherwise the installed one."""
    if site_python := os.environ.get(PYTHON_SETTING):
        python = Path(site_python).expanduser().absolute()
        return Interpreter(python, site_variables(python), managed=False)
    return managed_interpreter(installation())


def managed_interpreter(installed: Installation) -> Interpreter:
    if not installed.receipt.exists():
        raise RUnavailable(f"R is not installed in {installed.home}. Run `rparity setup-r`.")
    # Settings that were meant for another R must not put its packages or libraries before the pinned ones.
    foreign = ("R_", "RPY2_", "LD_LIBRARY_PATH")
    python = installed.prefix / "bin" / "python"
    variables = {name: value for name, value in site_variables(python).items() if not name.startswith(foreign)} | {
        "R_HOME": str(installed.prefix / "lib" / "R"),
        "R_LIBS_USER": str(installed.cran_library),
        "R_ENVIRON_USER": os.devnull,
        "R_PROFILE_USER": os.devnull,
        "R_MAKEVARS_USER": os.devnull,
        # A project's renv library was built for another R. Its older versions read the first name.
        "RENV_ACTIVATE_PROJECT": "FALSE",
        "RENV_CONFIG_AUTOLOADER_ENABLED": "FALSE",
    }
    return Interpreter(python, variables, managed=True)
