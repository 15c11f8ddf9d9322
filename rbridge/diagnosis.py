"""How the R in use differs from the pinned one, and what to do about it."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from rbridge.environment import installation, interpreter, pins
from rbridge.session import RSession
from rbridge.values import RArray


@dataclass(frozen=True)
class Component:
    name: str
    source: str
    pinned: str
    found: str | None

    @property
    def matches(self) -> bool:
        return self.found == self.pinned


@dataclass(frozen=True)
class Diagnosis:
    python: Path
    r_home: str
    managed: bool
    components: tuple[Component, ...]

    def advice(self) -> list[str]:
        core = ", ".join(c.name for c in self.components if not c.matches and c.source != "CRAN")
        cran = ", ".join(c.name for c in self.components if not c.matches and c.source == "CRAN")
        advice = []
        if self.managed and core:
            advice.append(f"Not as pinned: {core}. Run `rparity setup-r --force`.")
        if self.managed and cran:
            advice.append(
                f"Not as pinned: {cran}. Run `rparity setup-r --cran MIRROR` with a CRAN mirror in reach. Until "
                "then, `rparity verify --live --without-cran` replays the cases that need them."
            )
        if not self.managed and (core or cran):
            advice.append(
                f"Not as pinned: {', '.join(filter(None, [core, cran]))}. This R is your site's, so install what "
                "is missing there. `rparity verify --live` shows whether other versions give other numbers."
            )
        return advice


def diagnose() -> Diagnosis:
    """Start the R in use and ask it. Raises RUnavailable if there is none."""
    pinned, r = pins(), interpreter()
    sources = {"conda-forge": {"R": pinned.r, "rpy2": pinned.rpy2, **pinned.conda_forge}, "CRAN": pinned.cran}
    with RSession(r=r) as session:
        found = session.versions([*pinned.conda_forge, *pinned.cran])
        r_home = cast(RArray, session.run("R.home()").value).values[0]
    left_out = installation().left_out() if r.managed else []
    components = tuple(
        Component(name, "CRAN" if name in left_out else source, version, found.get(name))
        for source, versions in sources.items()
        for name, version in versions.items()
    )
    return Diagnosis(r.python, r_home, r.managed, components)
