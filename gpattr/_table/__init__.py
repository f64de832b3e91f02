"""The user's arrays and data frames, read a slab at a time into encoded columns."""

from gpattr._table.cells import is_missing
from gpattr._table.reading import as_mapping
from gpattr._table.table import Table, with_names_of
from gpattr._table.training import MAX_LEVELS, training_data

_is_missing = is_missing

__all__ = ["MAX_LEVELS", "Table", "as_mapping", "is_missing", "training_data", "with_names_of"]
