"""Feature columns: what kind each is, and how new patients' columns are made to match."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from whenwise.core.cells import numbers
from whenwise.core.dates import SECONDS_PER_DAY, parse_timestamps
from whenwise.core.errors import InputError, counted, listing
from whenwise.core.options import Notation
from whenwise.survival.method.encode import FEW_VALUES, MIN_SHARED

Kind = Literal["number", "category", "date"]

DAYS_PER_YEAR = 365.2425
TYPICAL_VALUES = 20
SAMPLE_CELLS = 200
LONGEST_CASED_LABEL = 2  # genotypes such as AA, Aa and aa differ by case alone
FEWEST_ROWS_TO_COMPARE = 20
TRUTH_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_DATE = (
    r"(?i)^(\d{4}([-/.]\d\d?){2}|\d\d?[-/]\d\d?[-/](\d\d){1,2}|\d\d?\. ?\d\d?\. ?(\d\d){1,2}"
    r"|\d\d?[-/. ]*[a-zäéû]{3,9}[-/., ]*(\d\d){1,2}|[a-z]{3,9}\.? \d\d?,? \d{4})([ T,].*)?$"
)
# Registries often give only the month, which is read as its middle.
_MONTHS = {
    r"^((?:19|20)\d\d)[-/](0[1-9]|1[0-2])$": "${1}-${2}-15",
    r"^(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)$": "${2}-${1}-15",
    r"(?i)^((?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d{4})$": "15 ${1}",
}


@dataclass(frozen=True)
class Feature:
    """A column that a model needs, and a summary of it that rests on no single patient.

    Attributes:
        values: The categories that several patients share, or typical numbers in ascending
            order. A date is a number of years.
        shares: How common each value is. What they lack to make 1 is gaps and rare values.
    """

    name: str
    kind: Kind
    values: list
    shares: list[float]

    def draw(self, count: int, generator: np.random.Generator) -> pl.Series:
        """Values spread evenly over the column's distribution, in random order."""
        places = np.searchsorted(np.cumsum(self.shares), (np.arange(count) + 0.5) / count)
        dtype = pl.String if self.kind == "category" else pl.Float64
        return pl.Series(self.name, [*self.values, None], dtype)[generator.permutation(places)]


def kind_of(column: pl.Series) -> Kind | None:
    """The kind of feature that a column makes; None for lists, clock times and the like."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Duration, pl.Null):
        return "number"
    if column.dtype in (pl.Date, pl.Datetime):
        return "date"
    if column.dtype != pl.String:
        return None
    sample = column.drop_nulls().head(SAMPLE_CELLS)
    mostly_days = 2 * sample.str.contains(_DATE).sum() > len(sample)
    # Every month must be one, since 1999-02 beside 1995-98 is a span of years.
    all_dates = len(sample) and _with_days(sample).str.contains(_DATE).all()
    return "date" if mostly_days or all_dates else "category"


def _with_days(dates: pl.Series) -> pl.Series:
    if dates.dtype == pl.String:
        for month, day in _MONTHS.items():
            dates = dates.str.replace(month, day)
    return dates


def convert(column: pl.Series, kind: Kind, notation: Notation, source: object) -> pl.Series:
    """The column as String if it is a category and as finite Float64 if not, with null gaps."""
    if kind == "category":
        return column.cast(pl.String)
    if column.null_count() == len(column):
        return column.cast(pl.Float64, strict=False)
    if kind == "date":
        moments = parse_timestamps(_with_days(column), notation, source).clock
        days = moments.dt.epoch("s") / SECONDS_PER_DAY
        return (1970 + days / DAYS_PER_YEAR).alias(column.name)
    if column.dtype == pl.Duration:
        return column.dt.total_seconds() / SECONDS_PER_DAY
    values = numbers(column, source, notation)
    if infinite := values.is_infinite().sum():
        raise InputError(
            f"Column {column.name!r} has {counted(int(infinite), 'infinite number')}",
            "Correct those cells, or add --missing inf and --missing -inf to read them as gaps",
            source,
        )
    return values


def respell(column: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """Write each category that is not among `spellings` as the first that means the same."""
    known = {_meaning(spelling): spelling for spelling in reversed(spellings)}
    strangers = set(column.drop_nulls().unique()).difference(spellings)
    changes = {level: known[_meaning(level)] for level in strangers if _meaning(level) in known}
    return column.replace(changes) if changes else column


def _meaning(level: str) -> str | float:
    """What survives a change of program: "03" comes back as 3, "0.5" as 0,5 and "yes" as TRUE."""
    if re.fullmatch(r"-?\d{1,15}([.,]\d+)?", level):
        return float(level.replace(",", "."))
    return TRUTH_VALUES.get(level.casefold(), level.casefold())


def unify_case(column: pl.Series) -> pl.Series:
    """Any column as categories, with "Male" and "male" merged under the commoner spelling."""
    text = column.cast(pl.String)
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0")
    levels = [level for level in level_counts(text) if len(level) > LONGEST_CASED_LABEL]
    commonest = {level.casefold(): level for level in reversed(levels)}
    changes = {level: commonest[level.casefold()] for level in levels}
    return text.replace(changes) if len(commonest) < len(levels) else text


def level_counts(column: pl.Series) -> dict:
    """How often each value occurs, commonest first."""
    counts = column.drop_nulls().rename("level").value_counts()
    return dict(counts.sort("count", "level", descending=[True, False]).iter_rows())


def summarise(column: pl.Series, kind: Kind) -> Feature:
    """Describe a converted column for the model."""
    if kind == "category" or column.n_unique() <= FEW_VALUES:
        shared = sorted((v, n) for v, n in level_counts(column).items() if n >= MIN_SHARED)
        shares = [count / len(column) for _, count in shared]
        return Feature(column.name, kind, [value for value, _ in shared], shares)
    ascending = column.drop_nulls().sort().to_numpy()
    bins = np.array_split(ascending, min(TYPICAL_VALUES, len(ascending) // MIN_SHARED))
    shares = [len(part) / len(column) for part in bins]
    return Feature(column.name, kind, [float(f"{part.mean():.6g}") for part in bins], shares)


def conform(
    table: pl.DataFrame, schema: Sequence[Feature], notation: Notation, source: object
) -> pl.DataFrame:
    """The model's columns of `table`, as they were in training."""
    columns = []
    for feature in schema:
        column = convert(table[feature.name], feature.kind, notation, source)
        columns.append(respell(column, feature.values) if feature.kind == "category" else column)
    return pl.DataFrame(columns)


def differences(features: pl.DataFrame, schema: Sequence[Feature]) -> list[str]:
    """Sentences on the ways in which new patients' columns are unlike those in training."""
    unseen, shifted, empty = [], [], []
    for feature in schema:
        known = features[feature.name].drop_nulls()
        if feature.kind == "category" and (rows := int((~known.is_in(feature.values)).sum())):
            unseen.append(f"{feature.name} ({counted(rows, 'row')})")
        if known.is_empty() and sum(feature.shares) > 0.9:
            empty.append(feature.name)
        if feature.kind != "category" and feature.values and len(known) >= FEWEST_ROWS_TO_COMPARE:
            inside = known.is_between(feature.values[0], feature.values[-1]).sum()
            if inside < len(known) / 2:
                shifted.append(feature.name)
    sentences = (
        (shifted, "Most values of {} lie outside the range in training. Check the units."),
        (empty, "No patient has a value for {}, though nearly all in training had."),
        (unseen, "Categories that were rare or absent in training count as unknown: {}."),
    )
    return [sentence.format(listing(names)) for names, sentence in sentences if names]
