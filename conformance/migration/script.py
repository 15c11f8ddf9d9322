"""A user's R script and its port, as an ordinary Case."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from conformance.case import Case, Evidence
from conformance.data import Data
from conformance.migration.port import PortFile, PortFunction
from conformance.migration.port_matching import PortMatching
from conformance.migration.r_files import file_hashes, working_folder
from conformance.migration.settings import Settings
from conformance.runner import Result, run_against
from pyimpl import InputError, read_table
from pyimpl.core.columns import check_whole
from pyimpl.core.errors import plural
from pyimpl.core.typed_files import dates_as_text
from rbridge import RSession
from rbridge.session import DEFAULT_TIMEOUT


@dataclass(frozen=True)
class Migration:
    """The case, and the files that it was made from."""

    case: Case
    settings: Settings
    files: list[Path]

    def run(self, r: RSession, golden: Path | None, *, live: bool, record: bool, record_option: str) -> Result:
        """A golden that exists is replayed, and R is not started unless `live`. Only `record` replaces one."""
        if record and golden is None:
            raise InputError(f"{record_option} needs a golden to write. Name its file.")
        if golden and golden.resolve() in [file.resolve() for file in self.files]:
            raise InputError(f"{golden} is an input, and cannot be the golden too. Name another file.")
        write = golden is not None and (record or not golden.exists())
        session = r if live or write or golden is None else None
        result = run_against(self.case, golden, r=session, write=write, record=f"again with {record_option}")
        self.settings.check_used([comparison.quantity for comparison in result.judgement.comparisons])
        return result


def migration(
    script: Path,
    port: Path | Callable[..., object],
    data: Path | pd.DataFrame,
    *,
    settings: Path | None = None,
    keys: Sequence[str] = (),
    seed: int | None = None,
    keep_rows: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    read: Callable[[Path], pd.DataFrame] = read_table,
) -> Migration:
    """A port that is a function has no time limit."""
    if seed is not None:
        check_whole(seed, "seed", low=0, high=2**31 - 1)
    chosen, code = Settings.read(settings), _read_code(script)
    table = chosen.with_factors(_as_both_see_it(read(data) if isinstance(data, Path) else data))
    python = PortFile(port, _read_code(port), seed, timeout) if isinstance(port, Path) else PortFunction(port, seed)
    folder = working_folder(script, code)
    # A Case drops blank first lines, which would move R's line numbers.
    start = f"set.seed({seed}); " if seed is not None else "" if code.partition("\n")[0].strip() else "#"
    described = f"{plural(len(table), 'row')} of {plural(table.shape[1], 'column')}"
    case = Case(
        id=case_id(script.stem),
        title=f"{script.name} against {port.name if isinstance(port, Path) else 'its port'}.",
        requirement=f"The port gives the results of {script.name}",
        data=Data(f"{data.name}, {described}" if isinstance(data, Path) else described, lambda: table),
        r=start + code,
        python=python,
        evidence=Evidence.SCRIPT,
        tolerance=chosen.tolerance,
        tolerances=chosen.patterns(),
        matching=PortMatching(code, python.source, tuple(keys or chosen.keys), chosen.names, keep_rows),
        folder=folder,
        r_files=file_hashes(code, folder),
    )
    files = [
        file
        for file in (script, *(folder / name for name in case.r_files), port, data, settings)
        if isinstance(file, Path)
    ]
    return Migration(case, chosen, files)


def case_id(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "analysis"


def _read_code(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text ({error}). Save it as UTF-8.") from error


def _as_both_see_it(data: pd.DataFrame) -> pd.DataFrame:
    """Rows numbered anew, and dates as ISO text, which is how R's read.csv() leaves them."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"data must be a file or a pandas DataFrame, not a {type(data).__name__}.")
    return dates_as_text(data.reset_index(drop=True))
