"""Reading a table of seven columns, and the start of the command."""

import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

import pyimpl as rp
from benchmarks import data
from benchmarks.job import LINEAR, TO_A_MILLION, InR, Job, Run, tenfold

_folder = cache(tempfile.TemporaryDirectory)


def _reading(
    name: str,
    suffix: str,
    sizes: Sequence[int],
    write: Callable[[pd.DataFrame, str], object],
    read: Callable[[str], Any],
    r: InR | None = None,
) -> Job:
    def saved(n: int) -> str:
        path = str(Path(_folder().name, f"trial.{suffix}"))
        write(data.trial(n).round(3), path)
        return path

    def total(table: pd.DataFrame) -> float:
        return float(table["bili"].sum())

    peers = [("pandas", lambda path: total(read(path)))]
    return Job(f"`read_table`, {name}", LINEAR, saved, sizes, rp.read_table, r, peers=peers, estimate=total)


JOBS = [
    _reading(
        "CSV",
        "csv",
        TO_A_MILLION,
        partial(pd.DataFrame.to_csv, index=False),
        pd.read_csv,
        InR("read.csv", "read.csv(data)"),
    ),
    _reading(
        "Stata",
        "dta",
        TO_A_MILLION,
        partial(pd.DataFrame.to_stata, write_index=False),
        pd.read_stata,
        InR("read.dta", "read.dta(data)", "library(foreign)"),
    ),
    _reading("Parquet", "parquet", TO_A_MILLION, pd.DataFrame.to_parquet, pd.read_parquet),
    _reading(
        "Excel",
        "xlsx",
        tenfold(300),
        partial(pd.DataFrame.to_excel, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
    Job(
        "`rparity --help`",
        None,
        lambda _: [Path(sysconfig.get_path("scripts"), "rparity"), "--help"],
        (),
        partial(subprocess.run, check=True, capture_output=True),
        runs=[Run(0, seconds=0.5)],
    ),
]
