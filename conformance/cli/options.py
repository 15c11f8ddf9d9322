"""The options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from conformance.cli.terminal import errors

if TYPE_CHECKING:
    import pandas as pd

REPORT = Path("rparity-report")
TIMEOUT = 600
_AUDIT = "For an auditor"
SURVIVAL, RESAMPLING, _READING = "Time to event", "Resampling", "Reading the file, if its content leaves a doubt"


def option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


def flag(name: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel)


def input_file(text: str, metavar: str | None = None) -> Any:
    return typer.Argument(metavar=metavar, exists=True, dir_okay=False, help=text)


Out = Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="The folder for what is written.")]

Keyword = Annotated[str, typer.Option("-k", metavar="TEXT", help="Only the cases whose id contains this.")]
DataDir = Annotated[
    Path | None,
    typer.Option(exists=True, file_okay=False, help="The folder of data that cannot ship with rparity."),
]
Goldens = Annotated[
    Path | None, typer.Option(file_okay=False, help="A folder of goldens to use in place of those that ship.")
]
Cases = Annotated[
    Path | None,
    typer.Option("--cases", exists=True, file_okay=False, help="A folder of your own Cases, in place of ours."),
]
Live = Annotated[bool, flag("--live", "Run R too, and check it against its recorded answers.")]
WithoutCran = Annotated[bool, flag("--without-cran", "Keep from live R the cases that need a CRAN-only package.")]
Timeout = Annotated[float, typer.Option(min=0.1, max=10**6, help="Seconds that one call to R, or to a port, may take.")]

SettingsFile = Annotated[
    Path | None,
    typer.Option(
        "--settings", "--tolerances", exists=True, dir_okay=False, help="A TOML file of tolerances, names, and more."
    ),
]
Keys = Annotated[list[str] | None, option("COL", "Match the rows of tables by this column. It can be repeated.")]
KeepRows = Annotated[bool, flag("--keep-rows", "Write goldens and reports in the clear, patients' values included.")]
GoldenFile = Annotated[
    Path | None,
    typer.Option(
        "--golden", dir_okay=False, help="R's answer: recorded if the file is absent, otherwise replayed without R."
    ),
]
RecordAnew = Annotated[bool, flag("--record", "Have R write the golden anew.")]
RequireGolden = Annotated[bool, flag("--require-golden", "Exit 2 if the golden is absent, as in CI.")]
Log = Annotated[bool, flag("--log", "Print all that R printed, also in a replay.")]
BundleFile = Annotated[
    Path | None,
    typer.Option(
        "--bundle", metavar="FILE.zip", help="Also write all the evidence, without the data.", rich_help_panel=_AUDIT
    ),
]
Sign = Annotated[Path | None, option("KEY", "Sign the bundle with this private key.", _AUDIT)]
Rscript = Annotated[Path | None, option("PATH", "Your site's own Rscript, with its libraries, in place of our R.")]
Baseline = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="An earlier report.json, to show what has changed.")
]
IntendedUse = Annotated[str, option("TEXT", "What the results are for. The report prints it.")]
Operator = Annotated[str, option("NAME", "Who makes this run. The report prints it.")]

Patients = Annotated[Path, input_file("One row per patient: CSV, Excel, R, SAS and more.", "FILE")]
Outcome = Annotated[str, option("COL", "The outcome, or with --time the status at the end of follow-up.")]
Positive = Annotated[str | None, option("VALUE", "The event, if the outcome is not 0/1 or TRUE/FALSE.")]
DropMissing = Annotated[bool, flag("--drop-missing", "Leave out rows with a missing value.")]
Time = Annotated[str | None, option("COL", "The length of follow-up.", SURVIVAL)]
Horizon = Annotated[float | None, option("T", "The time that the risks are for, in the unit of follow-up.", SURVIVAL)]
Cause = Annotated[str | None, option("VALUE", "The event of interest. Other events compete.", SURVIVAL)]
Censored = Annotated[str | None, option("VALUE", "With --cause: censoring, if it is not 0.", SURVIVAL)]
NBoot = Annotated[int, option("N", "Bootstrap resamples; 0 for none.", RESAMPLING)]
Seed = Annotated[int | None, option("N", "As in R's set.seed. By default one is drawn, and shown.", RESAMPLING)]
Jobs = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        help="Processes that resample. By default one per processor, once a run proves long. It changes no number.",
        rich_help_panel=RESAMPLING,
    ),
]

Encoding = Annotated[str | None, option("NAME", "Such as cp1252, gb18030 or big5.", _READING)]
Separator = Annotated[str | None, option("CHAR", "One character, or 'tab'.", _READING)]
Decimal = Annotated[str | None, option("MARK", "The decimal mark: '.' or ','.", _READING)]
HeaderLine = Annotated[int | None, option("N", "The line of column names.", _READING)]
Sheet = Annotated[str | None, option("NAME", "A workbook's sheet, or a workspace's data frame.", _READING)]


def table_reader(context: typer.Context, *, of_two_files: bool = False) -> Callable[[Path], pd.DataFrame]:
    """`read_table` with the command's options. Of two files, each takes those that its format has."""
    from pyimpl.io.tables import NOTE, OPTIONS, options_of, read_table

    def read(path: Path) -> pd.DataFrame:
        names = options_of(path) if of_two_files else OPTIONS
        table = read_table(path, **{name: context.params[name] for name in names})
        if NOTE in table.attrs:
            errors.print(f"Note: {table.attrs[NOTE]}")
        return table

    return read
