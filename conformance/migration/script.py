"""A user's R script and its port, as an ordinary Case."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from conformance.case import Case, Evidence, case_id
from conformance.data import OWN_FILES, Data
from conformance.migration.port import PortFile, PortFunction
from conformance.migration.port_matching import PortMatching
from conformance.migration.project import project_root, working_folder
from conformance.migration.settings import Settings
from conformance.runner import Result, run_against
from conformance.verdict import Judgement
from pyimpl import InputError, read_table
from pyimpl.core.columns import check_whole
from pyimpl.core.errors import plural
from pyimpl.io.typed_files import dates_as_text
from rbridge import RSession
from rbridge.script import DOCUMENTS, Script
from rbridge.session import DEFAULT_TIMEOUT


@dataclass(frozen=True)
class Migration:
    """The case, and the files that it was made from, each with its role. `judging` is as in `run_against`."""

    case: Case
    settings: Settings
    files: dict[Path, str]
    judging: Callable[[Result, pd.DataFrame], Judgement] | None = None

    def run(
        self, r: RSession, golden: Path | None, *, live: bool, record: bool, record_option: str, required: bool = False
    ) -> Result:
        """A golden that exists is replayed, and R is not started unless `live`.

        Only `record` replaces one, or writes one that is `required` and absent.
        """
        if record and golden is None:
            raise InputError(f"{record_option} needs a golden to write. Name its file.")
        if golden and golden.resolve() in [file.resolve() for file in self.files]:
            raise InputError(f"{golden} is an input, and cannot be the golden too. Name another file.")
        write = golden is not None and (record or not (required or golden.exists()))
        session = r if live or write or golden is None else None
        again = f"again with {record_option}"
        result = run_against(self.case, golden, r=session, write=write, record=again, judging=self.judging)
        self.settings.check_used([comparison.quantity for comparison in result.judgement.comparisons])
        return result


def migration(
    script: Path,
    port: Path | Callable[..., object],
    data: Path | pd.DataFrame | None = None,
    *,
    quantities: Mapping[str, str] | None = None,
    settings: Path | None = None,
    keys: Sequence[str] = (),
    seed: int | None = None,
    keep_rows: bool = False,
    rscript: Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    read: Callable[[Path], pd.DataFrame] = read_table,
    current: Path | None = None,
) -> Migration:
    """A port that is a function has no time limit. `current` stands for the current folder."""
    chosen, code = Settings.read(settings), read_code(script)
    how = script_at(script, code, current, seed, rscript, timeout)
    if isinstance(port, Path):
        python: PortFile | PortFunction = PortFile(port, read_code(port), seed, timeout, data is not None, current)
    else:
        python = PortFunction(port, seed, data is not None)
    case = Case(
        id=case_id(script.stem),
        title=f"{script.name} against {port.name if isinstance(port, Path) else 'its port'}.",
        requirement=f"The port gives the results of {script.name}",
        data=_given(data, chosen, read),
        r=code,
        python=python,
        evidence=Evidence.SCRIPT,
        matching=PortMatching(code, python.source, tuple(keys or chosen.keys), chosen.names, chosen.text),
        script=replace(how, quantities={**chosen.quantities, **(quantities or {})}),
        verbatim=True,
        keep_rows=keep_rows,
        **chosen.case_fields(),
    )
    if chosen.calls:
        from conformance.shadow.ported import against_calls

        case = against_calls(case, chosen.calls)
    roles = [(script, "script"), (port, "port"), (data, "data"), (settings, "settings")]
    return Migration(case, chosen, {file: role for file, role in roles if isinstance(file, Path)})


def script_at(
    path: Path, code: str, current: Path | None, seed: int | None, rscript: Path | None, timeout: float
) -> Script:
    """Where and how a user's file runs. `current` stands for the current folder."""
    if seed is not None:
        check_whole(seed, "seed", low=0, high=2**31 - 1)
    path = path.resolve()
    folder = working_folder(path, code, current or Path.cwd())
    return Script(path, project_root(path.parent), folder, seed=seed, rscript=rscript, timeout=timeout)


def _given(data: Path | pd.DataFrame | None, chosen: Settings, read: Callable[[Path], pd.DataFrame]) -> Data:
    """With its rows numbered anew, and dates as ISO text, which is how R's read.csv() leaves them."""
    if data is None:
        if chosen.factors:
            raise InputError("[factors] is for the table that both sides are given. Give one, or remove [factors].")
        return OWN_FILES
    table = read(data) if isinstance(data, Path) else data
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"data must be a file or a pandas DataFrame, not a {type(table).__name__}.")
    table = chosen.with_factors(dates_as_text(table.reset_index(drop=True)))
    described = f"{plural(len(table), 'row')} of {plural(table.shape[1], 'column')}"
    if isinstance(data, Path):
        return Data(f"{data.name}, {described}", lambda: table, in_files=True)
    return Data(described, lambda: table)


def read_code(path: Path) -> str:
    """As R does, this lets a comment be in another encoding."""
    code = path.read_text("utf-8-sig", errors="surrogateescape")
    runs = code if path.suffix.lower() in DOCUMENTS else re.sub(r"""^([^#"'\n]*)#.*""", r"\1", code, flags=re.MULTILINE)
    if stray := re.search("[\udc80-\udcff\0]", runs):
        line = runs.count("\n", 0, stray.start()) + 1
        raise InputError(f"{path.name} is not UTF-8 text, at line {line}. Save it as UTF-8.")
    return re.sub("[\udc80-\udcff]", "\ufffd", code)
