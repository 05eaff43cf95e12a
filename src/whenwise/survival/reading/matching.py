"""Keep each prediction with its own patient, from `predict` to `evaluate`."""

import hashlib
from collections.abc import Mapping
from itertools import islice

import numpy as np
import polars as pl

from whenwise.core.columns import find_column
from whenwise.core.errors import InputError, counted, listing
from whenwise.survival.cohort import Integers

ROW = "row"
RESERVED = ("risk", "median_time", "subgroup", "time", "survival", "event", "fold")
MOST_FINGERPRINTS = 50


def key_columns(table: pl.DataFrame, id_name: str | None, source: object) -> pl.DataFrame:
    """The id column; with the row number from 0 unless the ids tell all rows apart."""
    rows = pl.Series(ROW, np.arange(table.height))
    if id_name is None:
        return rows.to_frame()
    if id_name in RESERVED or (id_name == ROW and not is_key(table[id_name])):
        raise InputError(
            f"The id column is named {id_name!r}, as is a column of the results",
            "Rename it",
            source,
        )
    return table.select(id_name) if is_key(table[id_name]) else table.select(id_name, rows)


def is_key(column: pl.Series) -> bool:
    """Whether every row has a value of its own."""
    return not column.has_nulls() and column.n_unique() == len(column)


def fingerprints(table: pl.DataFrame) -> dict[str, str]:
    """A hash of each column that changes with the order of its rows, but not with its format."""
    varied = (column for column in table if column.n_unique() > 1)
    return {column.name: _fingerprint(column) for column in islice(varied, MOST_FINGERPRINTS)}


def table_fingerprint(table: pl.DataFrame) -> str:
    """One hash by which a model knows its own training table again."""
    return hashlib.sha256("".join(fingerprints(table).values()).encode()).hexdigest()


def _fingerprint(column: pl.Series) -> str:
    # Only where values rise, fall or repeat is hashed, which says nothing of any one patient.
    place = column.cast(pl.Float32) if column.dtype.is_numeric() else column
    if column.dtype == pl.String:  # codes are text to a model, and numbers in the outcomes
        codes = column.cast(pl.Float32, strict=False)
        place = codes if codes.null_count() == column.null_count() else column
    steps = np.sign(np.diff(place.rank("dense").fill_null(0).to_numpy().astype(np.int64)))
    return hashlib.sha256(steps.astype(np.int8).tobytes()).hexdigest()[:16]


def match_by_id(
    predicted: pl.Series, labelled: pl.Series, source: object
) -> tuple[Integers, Integers]:
    """The row numbers, in each table, of the patients that both have."""
    if not is_key(labelled):
        raise InputError(
            f"Column {labelled.name!r} has repeated or missing ids",
            "Give each patient one row",
            source,
        )
    ids = _spell_alike(predicted.cast(pl.String), labelled.cast(pl.String))
    left, right = (column.rename("id").to_frame().with_row_index() for column in ids)
    pairs = left.join(right, on="id", maintain_order="left").drop("id")
    if pairs.is_empty():
        raise InputError(
            f"No id in column {labelled.name!r} is among the predictions",
            "Give the outcomes of the patients that were predicted, with their ids spelt alike",
            source,
        )
    rows = pairs.to_numpy().astype(np.int64)
    return rows[:, 0], rows[:, 1]


def _spell_alike(*ids: pl.Series) -> tuple[pl.Series, ...]:
    """Drop leading zeros where a spreadsheet has dropped them in one table, if that merges none."""
    bare = tuple(column.str.replace(r"^0+(\d+)$", "${1}") for column in ids)
    lost = any(column.equals(written) for column, written in zip(bare, ids, strict=True))
    return bare if lost and all(map(is_key, bare)) else ids


def check_same_order(
    rows: int, expected: Mapping[str, str], labels: pl.DataFrame, source: object
) -> list[str]:
    """Stop unless the labels can be the predicted rows in their order; say if that is unproven."""
    remedy = "Give the same rows in the same order, or predict with --id and give that column too"
    if labels.height != rows:
        raise InputError(
            f"The table has {counted(labels.height, 'row')} for {counted(rows, 'prediction')}, "
            "and no id column to match them by",
            remedy,
            source,
        )
    shared = {name: column for name in expected if (column := find_column(labels, name))}
    moved = [
        name for name, column in shared.items() if _fingerprint(labels[column]) != expected[name]
    ]
    if moved and 2 * len(moved) >= len(shared):
        raise InputError(
            f"These are not the predicted rows in their order: {listing(moved, most=3)} differ",
            remedy,
            source,
        )
    if shared:
        return []
    return [
        "Outcomes were matched to predictions by position alone. Check that the order is the same."
    ]
