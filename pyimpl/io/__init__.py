"""Data files as users save them, and the data sets that ship with rparity."""

from pyimpl.io.datasets import list_datasets, load_dataset
from pyimpl.io.tables import read_table

__all__ = ["list_datasets", "load_dataset", "read_table"]
