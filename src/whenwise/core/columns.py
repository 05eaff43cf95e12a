"""Find columns by name, whatever their letter case and spacing."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches

import polars as pl

from whenwise.core.errors import InputError, listing


def fold_name(name: str) -> str:
    """A name without what people vary: "Series ID " and "series_id" fold alike."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def find_column(table: pl.DataFrame | Collection[str], *names: str) -> str | None:
    """The table's own spelling of the first of `names` that it has."""
    columns = table.columns if isinstance(table, pl.DataFrame) else table
    for name in names:
        if name in columns:
            return name
        alike = [column for column in columns if fold_name(column) == fold_name(name)]
        if len(alike) > 1:
            raise InputError(
                f"The columns {listing(alike)} could each be {name!r}", "Rename one of them"
            )
        if alike:
            return alike[0]
    return None


def require_columns(table: pl.DataFrame, names: Iterable[str], source: object) -> pl.DataFrame:
    """`table` with the columns `names` spelt exactly so, or an error that names all it lacks."""
    found = {name: find_column(table, name) for name in names}
    absent = [name for name, column in found.items() if column is None]
    if not absent:
        return table.rename({column: name for name, column in found.items() if column})
    cause = f"There is no column named {listing(map(repr, absent), most=20)}"
    if close := get_close_matches(absent[0], table.columns, n=1):
        raise InputError(cause, f"Check the spelling; the nearest is {close[0]!r}", source)
    if any(re.fullmatch(r"[-+]?[\d.,]+", column) for column in table.columns):
        # What was taken for the header may be a patient's row, so it is not printed.
        raise InputError(cause, "The table must start with a row of column names", source)
    shown = listing((column[:30] for column in table.columns), most=12)
    raise InputError(cause, f"Add it or correct the name; the columns are {shown}", source)
