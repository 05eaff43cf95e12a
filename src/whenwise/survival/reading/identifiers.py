"""Tell the columns that name or count rows from those that describe patients."""

import re

import numpy as np
import polars as pl

_NUMBER = r"( ?(id|no|nr|num|number|code|key))"
PERSON_NAMES = re.compile(
    rf"(patient|subject|subj|participant|person|individual|case|record){_NUMBER}?"
    rf"|(pat|pt){_NUMBER}|id|pid|eid|mrn|usubjid|seqn"
)
# These number patients where each value has few rows, and centres or the like where it has many.
CODE_NAMES = re.compile(
    rf"(.* )?(id|uuid|identifier)|id .*|(study|hospital|nhs|chart|registry|sample){_NUMBER}"
    r"|((patient|full|last) ?|sur)?name"
)
ROW_NAMES = re.compile(r"index|row ?(names?|number)?|unnamed.*")
MOST_ROWS_A_PATIENT = 5
FEWEST_DISTINCT = 10
MOST_LEVELS_ALWAYS_KEPT = 20
SERIAL_DIGITS = 7


def words(name: str) -> str:
    """A column's name as lower-case words: "lastContact_Date" gives "last contact date"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def names_patients(column: pl.Series) -> bool:
    """Whether the column is called like a patient's id, and has values to match."""
    name = words(column.name)
    if PERSON_NAMES.fullmatch(name):
        fewest = FEWEST_DISTINCT
    elif CODE_NAMES.fullmatch(name):
        fewest = max(FEWEST_DISTINCT, len(column) // MOST_ROWS_A_PATIENT)
    else:
        return False
    return column.n_unique() >= fewest and not _has_fractions(column)


def is_identifier(column: pl.Series) -> bool:
    """Whether a column of text or numbers holds ids, row numbers or free text."""
    known = column.drop_nulls()
    distinct = known.n_unique()
    if distinct < FEWEST_DISTINCT or _has_fractions(known):
        return False
    mostly_distinct = distinct > len(known) / 2
    if names_patients(column) or (mostly_distinct and ROW_NAMES.fullmatch(words(column.name))):
        return True
    if column.dtype == pl.String:
        return mostly_distinct and (distinct > MOST_LEVELS_ALWAYS_KEPT or distinct == len(column))
    return distinct == len(known) and _is_serial(known.to_numpy())


def _has_fractions(column: pl.Series) -> bool:
    return column.dtype.is_float() and bool((column != column.floor()).any())


def _is_serial(values: np.ndarray) -> bool:
    """Whether distinct whole numbers were handed out, not measured."""
    ascending = np.sort(values)
    # A measurement with this many neighbouring values would also have equal ones.
    crowded = (np.diff(ascending) == 1).sum() >= min(15, len(values) - 1)
    same_width = len({len(f"{value:.0f}") for value in ascending[[0, -1]]}) == 1
    long = same_width and ascending[0] >= 10 ** (SERIAL_DIGITS - 1)
    return bool(crowded or long or np.array_equal(values, ascending))
