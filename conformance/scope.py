"""Which cases a run covers, and why it leaves out the others."""

from dataclasses import dataclass
from pathlib import Path

from conformance.case import Case
from conformance.data import OutsideData
from pyimpl import InputError
from rbridge.environment import installation, pins


@dataclass(frozen=True)
class Scope:
    keyword: str = ""
    live: bool = False
    without_cran: bool = False
    data_dir: Path | None = None
    absent: frozenset[str] = frozenset()
    """Packages that are installed only on request, and that this R lacks."""

    def select(self, cases: list[Case]) -> list[Case]:
        """The cases to run. There must be some: a run of none would prove nothing."""
        if selected := [case for case in cases if not self._why_left_out(case)]:
            return selected
        reasons = dict.fromkeys(reason for _, reason in self.left_out(cases))
        raise InputError(f"No case is in scope, as {', or '.join(reasons) or 'none is declared'}.")

    def left_out(self, cases: list[Case]) -> list[tuple[Case, str]]:
        """The cases that are not run, or not run live, each with the reason."""
        return [(case, why) for case in cases if (why := self._why_left_out(case) or self.why_not_live(case))]

    def _why_left_out(self, case: Case) -> str | None:
        if self.keyword.casefold() not in case.id.casefold():
            return f"-k asks for ids that contain {self.keyword!r}"
        if isinstance(case.data, OutsideData) and self.data_dir is None:
            return f"no --data-dir was given for {case.data.file}"
        if case.extra and not case.extra.installed:
            return f"the extra {case.extra.name} is not installed"
        return None

    def why_not_live(self, case: Case) -> str | None:
        """Why a live run replays this case from its golden."""
        if absent := sorted(self.absent.intersection(case.packages)):
            return f"R lacks {', '.join(absent)}, which `rparity setup-r` leaves out"
        needed = cran_packages(case) if self.live and self.without_cran else []
        return f"--without-cran replays what needs {', '.join(needed)}" if needed else None


def cran_packages(case: Case) -> list[str]:
    """Those of its packages that `rparity setup-r` does not take from conda-forge on this platform."""
    elsewhere = {*pins().cran, *pins().on_request}
    return [name for name in case.packages if name in elsewhere or name in installation().left_out()]
