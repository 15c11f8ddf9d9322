"""Rows as a program writes them, read by pandas: the same table as cell by cell, in a fraction of the time."""

import io
import warnings
from collections.abc import Mapping, Sequence

import pandas as pd

from pyimpl.core.cells import as_values, is_numeral


def read_regular(rows: str, separator: str, decimal: str, first: Mapping[str, Sequence[str]]) -> pd.DataFrame | None:
    """`first` has the first cells of each column. Wherever pandas would be lenient, the answer is None."""
    if decimal == "," and "." in rows:
        return None
    texts = [name for name, cells in first.items() if as_values(cells, decimal).dtype.kind not in "if"]
    try:
        # It warns of a column that turns to text, and from version 3 on of float_precision, which version 2 needs.
        with warnings.catch_warnings(action="ignore"):
            table = pd.read_csv(
                io.BytesIO(rows.encode()),
                sep=separator,
                decimal=decimal,
                names=list(first),
                dtype=dict.fromkeys(texts, object),
                skipinitialspace=True,
                keep_default_na=False,
                na_values=["", "NA"],
                float_precision="round_trip",
            )
    except (ValueError, OverflowError):
        return None
    # pandas fills a short row, and lets a stray quotation mark swallow lines.
    n_separators = len(table) * (len(first) - 1)
    for name, column in table.items():
        if name in texts:
            cells = list(map(str.strip, column.fillna("").tolist()))
            if any(map(is_numeral, set(cells))):
                return None
            n_separators += "".join(cells).count(separator)
            table[name] = as_values(cells, decimal)
        elif column.dtype.kind not in "if" or (column.dtype.kind == "i" and not column.between(-1e15, 1e15).all()):
            return None
    is_regular = (rows.count(separator), rows.count("\n") + 1) == (n_separators, len(table))
    return table if is_regular and table.notna().any(axis=1).all() else None
