"""Which columns matter, overall and for one patient.

Both ask the whole ensemble about altered patients, in one batch, so they treat every kind of
member alike. They describe the model: they say nothing of causes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from whenwise.survival.cohort import Floats, Integers
from whenwise.survival.reading.features import Feature

Chance = Callable[[pl.DataFrame], Floats]

ROWS_TO_ASK = 6000
MOST_COLUMNS = 150
EFFECT_STEPS = 12
EFFECT_PATIENTS = 40
MOST_WALKS = 200


@dataclass(frozen=True)
class Effect:
    """The mean predicted chance of the event if every patient had each of a column's values."""

    column: str
    values: pl.Series
    chance: Floats


def importance(chance: Chance, features: pl.DataFrame, seed: int) -> pl.DataFrame:
    """How far a patient's chance moves, on average, when one value is another patient's."""
    generator = np.random.default_rng(seed)
    size = int(np.clip(ROWS_TO_ASK // features.width, 40, 400))
    pool = features[generator.integers(features.height, size=2 * size)]
    own = np.arange(size)
    names = _worth_asking(chance, pool)
    # Block 0 holds the patients as they are; block n has column n from their partners.
    swapped = {name: number + 1 for number, name in enumerate(names)}
    blocks = np.arange(len(names) + 1)[:, None]
    altered = _gather(pool, lambda name: own + size * (blocks == swapped.get(name, -1)))
    chances = chance(altered).reshape(-1, size)
    table = pl.DataFrame({"column": names, "importance": np.abs(chances[1:] - chances[0]).mean(1)})
    return table.sort("importance", descending=True, maintain_order=True)


def _worth_asking(chance: Chance, pool: pl.DataFrame) -> list[str]:
    """All the columns or, in a very wide table, those that go most closely with the prediction."""
    if pool.width <= MOST_COLUMNS:
        return pool.columns
    predicted = pl.lit(pl.Series(chance(pool)))
    closeness = pool.select(
        pl.corr(pl.col(name).rank(), predicted).abs().fill_nan(0).fill_null(0).alias(name)
        for name in pool.columns
    ).to_numpy()[0]
    return [pool.columns[n] for n in np.argsort(-closeness, kind="stable")[:MOST_COLUMNS]]


def effects(
    chance: Chance, features: pl.DataFrame, names: Sequence[str], seed: int
) -> list[Effect]:
    """The partial dependence of the chance on each named column."""
    rows = np.random.default_rng(seed).permutation(features.height)[:EFFECT_PATIENTS]
    patients = features[rows]
    grids = [_grid(features[name].drop_nulls()) for name in names]
    altered = [
        patients[np.tile(np.arange(len(rows)), len(grid))].with_columns(
            grid.gather(np.arange(len(grid)).repeat(len(rows)))
        )
        for grid in grids
    ]
    means = chance(pl.concat(altered)).reshape(-1, len(rows)).mean(axis=1)
    parts = np.split(means, np.cumsum([len(grid) for grid in grids])[:-1])
    return [Effect(grid.name, grid, part) for grid, part in zip(grids, parts, strict=True)]


def _grid(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        counts = column.rename("level").value_counts().sort("count", "level", descending=True)
        return counts["level"].head(EFFECT_STEPS).sort().rename(column.name)
    if column.n_unique() <= EFFECT_STEPS:
        return column.unique().sort()
    shares = np.linspace(0.025, 0.975, EFFECT_STEPS)
    return pl.Series(column.name, np.unique(np.quantile(column, shares, method="nearest")))


def contributions(
    chance: Chance, patient: pl.DataFrame, schema: Sequence[Feature], seed: int
) -> tuple[float, Floats]:
    """The mean chance of made-up typical patients, and each column's step from it to `patient`.

    These are sampled Shapley values. Each walk turns a typical patient into this one, a column at
    a time in random order, so the steps add up exactly. A model holds no real patients: typical
    ones are drawn from each column's own distribution.
    """
    generator = np.random.default_rng(seed)
    width = len(schema)
    starts = int(np.clip(ROWS_TO_ASK // (width + 1), 2, MOST_WALKS)) // 2
    typical = pl.DataFrame([feature.draw(starts, generator) for feature in schema])
    turn = generator.permuted(np.tile(np.arange(width), (starts, 1)), axis=1)
    # Walking each order backwards too cancels most of the sampling noise.
    turn, start = np.vstack([turn, width - 1 - turn]), np.tile(np.arange(starts), 2)[:, None]
    place = {feature.name: number for number, feature in enumerate(schema)}
    steps = np.arange(width + 1)
    walked = _gather(
        pl.concat([typical, patient]),
        lambda name: np.where(steps > turn[:, [place[name]]], starts, start),
    )
    chances = chance(walked).reshape(len(turn), width + 1)
    moves = np.take_along_axis(np.diff(chances, axis=1), turn, axis=1)
    return float(chances[:, 0].mean()), moves.mean(axis=0)


def _gather(pool: pl.DataFrame, rows_of: Callable[[str], Integers]) -> pl.DataFrame:
    """Build patients whose every column comes from its own rows of `pool`."""
    return pl.DataFrame([column.gather(rows_of(column.name).ravel()) for column in pool])
