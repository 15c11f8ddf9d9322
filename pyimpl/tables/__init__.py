"""The tables of a paper, for HTML, LaTeX and Word."""

from pyimpl.tables.characteristics import TableOne, table_one
from pyimpl.tables.ratios import RegressionTable, regression_table

__all__ = ["RegressionTable", "TableOne", "regression_table", "table_one"]
