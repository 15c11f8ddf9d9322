"""Tables whose file states each column's type: Parquet, SAS, SPSS and Stata."""

import io
import re
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from pyimpl.core.columns import check_rows
from pyimpl.core.errors import InputError
from pyimpl.core.extras import import_extra
from pyimpl.io.decoding import opened

LABELS = "labels"
"""The key in a table's `attrs` of the variables' labels, by the name of the column."""
# From this many rows on, a second reader repays its start.
_LONG = 2000
_PLAIN_STYLE = re.compile(r"%-?\d+\.\d+[efg]c?").fullmatch


def tidied(table: pd.DataFrame) -> pd.DataFrame:
    """With names and dates as delimited text gives them, and the labels of the columns that have one."""
    labels = {
        str(name).strip(): label for name, label in table.attrs.get(LABELS, {}).items() if label and name in table
    }
    table.attrs = {LABELS: labels} if labels else {}
    table.columns = pd.Index([str(name).strip() for name in table.columns])
    if table.columns.has_duplicates:
        raise InputError(f"More than one column is named {table.columns[table.columns.duplicated()][0]!r}.")
    if table.empty:
        raise InputError("It has no rows of data.")
    return dates_as_text(table)


def dates_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """In ISO form, as delimited text holds them. No method can then take a date for a number."""
    table = table.copy()
    for name, column in table.items():
        if pd.api.types.infer_dtype(column) in ("datetime64", "datetime", "date"):
            table[name] = column.astype(str).where(column.notna(), None)
    return table


def _parquet(path: Path, encoding: str | None) -> pd.DataFrame:
    arrow, parquet = (import_extra(name, "files", "A Parquet file") for name in ("pyarrow", "pyarrow.parquet"))
    with opened(path) as file:
        try:
            check_rows(parquet.read_metadata(file).num_rows, "It")
            saved = parquet.read_table(file)
            table: pd.DataFrame = saved.to_pandas()
            # As floats, which is what a missing value makes of them, long identifiers would run together.
            for name, column in zip(saved.column_names, saved.columns, strict=True):
                if arrow.types.is_integer(column.type) and column.null_count and name in table:
                    whole = column.fill_null(0).to_numpy()
                    if (np.abs(whole) >= 2**53).any():
                        table[name] = pd.arrays.IntegerArray(whole, column.is_null().to_numpy())
        except InputError:
            raise
        # The others come from the description of the table that pandas leaves in the file.
        except (arrow.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"It is damaged, or is not a Parquet file ({error}).") from None
    table.attrs = {}
    # pandas saves its index, and one with a name is a column to any other program.
    return table.reset_index() if any(table.index.names) else table


def _statistical(reader: str, path: Path, encoding: str | None) -> pd.DataFrame:
    """Labelled values keep their codes. Every kind of missing value is missing, and so is empty text.

    A duration or a time of day is in seconds.
    """
    readstat = import_extra("pyreadstat", "files", "A SAS, SPSS or Stata file")
    with opened(path) as file:

        def read(**options: object) -> Any:
            file.seek(0)
            return getattr(readstat, reader)(file, encoding=encoding, **options)

        try:
            description = read(metadataonly=True)[1]
            check_rows(description.number_rows or 0, "It")
            styles = description.original_variable_types.values()
            dates = [style for style in styles if str(style)[:3] == "%td"]
            is_long_stata = reader == "read_dta" and description.number_rows >= _LONG
            columns = _stata_numbers(file, description) if is_long_stata else {}
            if others := [name for name in description.column_names if name not in columns]:
                columns |= read(usecols=others, extra_date_formats=dates)[0].items()
            table = pd.DataFrame({name: columns[name] for name in description.column_names}, copy=False)
            # pyreadstat makes a time of day of a duration, and so loses its whole days.
            if timed := [str(name) for name, column in table.items() if pd.api.types.infer_dtype(column) == "time"]:
                stored = read(usecols=timed, disable_datetime_conversion=True)[0]
                table[timed] = stored[timed] / (1000 if reader == "read_dta" else 1)
        except (readstat.ReadstatError, readstat.PyreadstatError, UnicodeError, OverflowError) as error:
            raise InputError(
                f"It is damaged, or is not what its name says ({error}). If its text is the cause, name the encoding "
                "with encoding= or --encoding."
            ) from None
    for name, column in table.items():
        if column.dtype.kind == "O":
            table[name] = column.mask(column == "").infer_objects()
    table.attrs = {LABELS: description.column_names_to_labels}
    return table


def _stata_numbers(file: BinaryIO, description: Any) -> dict[str, Any]:
    """The columns of plain numbers, which pandas reads 30 times as fast. What it cannot read is left to pyreadstat."""
    kinds, styles = description.readstat_variable_types, description.original_variable_types
    names = [name for name in description.column_names if kinds[name] != "string" and _PLAIN_STYLE(str(styles[name]))]
    try:
        file.seek(0)
        content = io.BytesIO(file.read())
        table = pd.read_stata(content, columns=names, convert_dates=False, convert_categoricals=False)
    except (ValueError, LookupError, TypeError, struct.error):
        return {}
    if len(table) != description.number_rows:
        return {}
    return {name: table[name].to_numpy(np.int64 if table[name].dtype.kind == "i" else np.float64) for name in names}


def _transport(path: Path, encoding: str | None) -> pd.DataFrame:
    """The format does not count its rows, so only its length shows that a file was cut short."""
    with opened(path) as file:
        if file.seek(0, io.SEEK_END) % 80:
            raise InputError("It is damaged: a SAS transport file is made of whole records of 80 bytes.")
    return _statistical("read_xport", path, encoding)


READERS: dict[str, Callable[[Path, str | None], pd.DataFrame]] = {
    ".parquet": _parquet,
    ".sas7bdat": partial(_statistical, "read_sas7bdat"),
    ".xpt": _transport,
    ".sav": partial(_statistical, "read_sav"),
    ".zsav": partial(_statistical, "read_sav"),
    ".dta": partial(_statistical, "read_dta"),
}
