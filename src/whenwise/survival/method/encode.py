"""Turn a table into numbers, with codes and scales learned from the training rows alone.

An encoder keeps only summaries: quantiles that rest on many rows, and values that several
patients share. It can be saved in a model that is passed to other labs.
"""

from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.survival.cohort import Floats, Integers

Matrix = NDArray[np.float32]

MIN_SHARED = 5  # a value held by fewer rows is treated as unknown
MAX_LEVELS = 255
FEW_VALUES = 16  # a number with at most this many values is also a category for the networks
MAX_KNOTS = 32
ROWS_PER_KNOT = 10
QUANTILE_ROWS = 100_000
ONE_HOT_LEVELS = 32  # trees get a column for each of a category's commonest levels
TARGET_SMOOTHING = 20.0  # the overall mean counts as this many rows of each level
TARGET_FOLDS = 5


@dataclass(frozen=True)
class Column:
    """What was learned about one column.

    Attributes:
        levels: A category's values, commonest first. None for a number.
        values: The values of a number that takes few.
        knots: Distinct quantiles of a number.
        scores: The standard normal quantile that belongs to each knot.
        has_gaps: Whether enough values were missing to learn from that.
        for_networks: Whether the networks see the column.
    """

    name: str
    levels: list[str] | None
    values: list[float]
    knots: list[float]
    scores: list[float]
    has_gaps: bool
    for_networks: bool

    @property
    def n_codes(self) -> int:
        """Count the codes of `codes`, including the last one, for anything unknown."""
        return len(self.values if self.levels is None else self.levels) + 1

    def codes(self, cells: Matrix) -> Integers:
        """Number the levels of a category, or the values of a number that takes few."""
        if self.levels is not None:
            return cells.astype(np.int64)
        codes = np.full(len(cells), len(self.values))
        for code, value in enumerate(self.values):
            codes[cells == np.float32(value)] = code
        return codes

    def normal_score(self, cells: Matrix) -> Floats:
        """Map a number to its rank on a normal scale. A gap becomes the median, zero."""
        return np.nan_to_num(np.interp(cells, self.knots, self.scores))


@dataclass(frozen=True)
class Encoder:
    """What was learned about every column of a table."""

    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, features: pl.DataFrame, hidden: frozenset[str] = frozenset()) -> Self:
        """Learn from the training rows. The networks will not see the `hidden` columns."""
        sample = features.gather_every(-(-len(features) // QUANTILE_ROWS))
        return cls(tuple(_describe(series, series.name not in hidden) for series in sample))

    def transform(self, features: pl.DataFrame) -> Matrix:
        """Return numbers as they are, with NaN in gaps, and categories as their codes.

        A gap in a column that had none in training becomes a typical value. Left to themselves,
        the libraries would read it as zero or as the lowest value.
        """
        matrix = np.empty((len(features), len(self.columns)), dtype=np.float32, order="F")
        limit = float(np.finfo(np.float32).max)
        for index, column in enumerate(self.columns):
            series = features[column.name]
            if column.levels is None:
                if not column.has_gaps:
                    series = series.fill_null(column.knots[int(np.argmin(np.abs(column.scores)))])
                matrix[:, index] = np.clip(series.to_numpy(), -limit, limit)
            else:
                codes = series.cast(pl.Enum(column.levels), strict=False).to_physical()
                matrix[:, index] = codes.cast(pl.Int32).fill_null(len(column.levels)).to_numpy()
        return matrix

    @property
    def categories(self) -> list[int]:
        """Return the positions of the categories."""
        return [index for index, column in enumerate(self.columns) if column.levels is not None]

    def to_json(self) -> list[dict[str, Any]]:
        """Describe the encoder in plain values."""
        return [asdict(column) for column in self.columns]

    @classmethod
    def from_json(cls, content: list[dict[str, Any]]) -> Self:
        """Rebuild an encoder from `to_json`."""
        return cls(tuple(Column(**column) for column in content))


def _describe(series: pl.Series, for_networks: bool) -> Column:
    known = series.drop_nulls()
    has_gaps = series.null_count() >= MIN_SHARED
    if series.dtype == pl.String:
        counts = known.rename("level").value_counts().filter(pl.col("count") >= MIN_SHARED)
        ranked = counts.sort("count", "level", descending=[True, False])["level"]
        levels = ranked.head(MAX_LEVELS).to_list()
        return Column(series.name, levels, [], [], [], has_gaps, for_networks)
    numbers = np.sort(known.to_numpy())
    distinct, repeats = np.unique(numbers, return_counts=True)
    values = distinct[repeats >= MIN_SHARED].tolist() if len(distinct) <= FEW_VALUES else []
    knots, scores = quantile_knots(numbers)
    return Column(series.name, None, values, knots, scores, has_gaps, for_networks)


def quantile_knots(ascending: Floats) -> tuple[list[float], list[float]]:
    """Summarise sorted numbers as distinct knots and their standard normal quantiles.

    Each knot is the mean of a run of neighbouring rows, so none is one patient's value. The runs
    are shorter in the tails, where the values lie further apart.
    """
    count = len(ascending)
    if count < 2 * MIN_SHARED:
        return [0.0], [0.0]
    normal = NormalDist()
    reach = normal.inv_cdf(1 - max(MIN_SHARED / count, 0.002))
    cuts = np.linspace(-reach, reach, min(MAX_KNOTS, count // ROWS_PER_KNOT + 1))
    edges = [0]
    for cut in cuts:
        edge = round(normal.cdf(cut) * count)
        if edges[-1] + MIN_SHARED <= edge <= count - MIN_SHARED:
            edges.append(edge)
    runs = np.split(ascending, edges[1:])
    knots = np.unique([run[0] + (run - run[0]).mean() for run in runs])
    below, up_to = (np.searchsorted(ascending, knots, side) for side in ("left", "right"))
    shares = (below + up_to + 1) / (2 * count + 2)
    return knots.tolist(), [normal.inv_cdf(share) for share in shares]


def one_hot(codes: Integers, n_codes: int) -> Matrix:
    """Return a column of zeros and ones for each of the first `n_codes` codes."""
    return (codes[:, None] == np.arange(n_codes)).astype(np.float32)


def with_indicators(encoder: Encoder, matrix: Matrix) -> Matrix:
    """Add a column for each common level, so that one split of a tree can single it out."""
    blocks = [matrix]
    for index in encoder.categories:
        column = encoder.columns[index]
        if column.n_codes > 2:
            # The first and last codes can be split off from the column of codes as it is.
            n_codes = min(column.n_codes - 1, ONE_HOT_LEVELS)
            blocks.append(one_hot(column.codes(matrix[:, index]), n_codes)[:, 1:])
    return np.hstack(blocks)


def level_means(encoder: Encoder, matrix: Matrix, target: Floats) -> list[list[float]]:
    """Return the mean target of each level of each category, shrunk to the overall mean."""
    tables = []
    for index in encoder.categories:
        column = encoder.columns[index]
        codes = column.codes(matrix[:, index])
        excess = np.bincount(codes, weights=target - target.mean(), minlength=column.n_codes)
        counts = np.bincount(codes, minlength=column.n_codes)
        tables.append((excess / (counts + TARGET_SMOOTHING)).tolist())
    return tables


def with_level_means(encoder: Encoder, matrix: Matrix, means: list[list[float]]) -> Matrix:
    """Replace each category's codes by its `level_means`."""
    encoded = matrix.copy()
    for index, table in zip(encoder.categories, means, strict=True):
        encoded[:, index] = np.asarray(table)[matrix[:, index].astype(np.int64)]
    return encoded


def with_others_means(encoder: Encoder, matrix: Matrix, target: Floats, seed: int) -> Matrix:
    """Target-encode training rows, each from other rows, so that none sees its own outcome."""
    part = np.random.default_rng(seed).permutation(len(matrix)) % TARGET_FOLDS
    encoded = np.empty_like(matrix)
    for held in (part == number for number in range(TARGET_FOLDS)):
        means = level_means(encoder, matrix[~held], target[~held])
        encoded[held] = with_level_means(encoder, matrix[held], means)
    return encoded
