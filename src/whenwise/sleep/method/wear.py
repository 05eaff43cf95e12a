"""Minutes without the watch, as they show in an epoch table.

GGIR's exports hide them: it fills each with the mean of that time of day on the other days. Other
tables show them as flat lines or as zeros. Raw recordings arrive with their own, final, answer.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whenwise.core.windows import runs
from whenwise.sleep.clock import DAY_S
from whenwise.sleep.method.signals import (
    DAY_MIN,
    Grid,
    bridge,
    change,
    cover,
    long_runs,
    movement,
    touching,
    window_sum,
)
from whenwise.sleep.series import Mask, Series, Signal

REPEAT_MIN = 5
# A still wrist can repeat itself by chance, so a repeat needs spread (degrees or counts).
REPEAT_SPREAD = 0.5
# Whole counts coincide easily, so they must repeat for longer than angles.
SHORTEST_REPEAT_MIN = {"angle": 5, "counts": 20}
IMPUTED_LULL_MIN, SET_DOWN_MIN = 45, 15
# An echo must be this clear over a window of at least so many minutes and epochs.
ECHO_SIGMAS, ECHO_MIN, ECHO_EPOCHS = 5.5, 30, 120
AVERAGED_MIN, REST_MIN, SWING_DEG, DRIFT_DEG = 180, 20, 20.0, 1.5
# Sleepers move sooner than this. Watches that count have a dead band, and miss small movements.
CERTAINLY_OFF_MIN = {"angle": 135, "counts": 180}
BUMPED_FLAT_MIN, BUMP_MIN, BUMPED_TOTAL_MIN, TURN_DEG = 90, 2, 240, 3.0
COLD_FLAT_MIN, COLD_DEGREES = 40, 4.0
# Below this, a minute's movement is none.
STILL = 0.003
# GGIR's rule: wear shorter than so many minutes, and than such a share of the non-wear around it.
ISLANDS = ((360, 0.3), (180, 0.8))
# Between flat lines only the stricter applies, since some people wear a watch for the night alone.
FLAT_ISLANDS = ISLANDS[1:]
ISLAND_SHORE_MIN = 60


@dataclass(frozen=True, eq=False)
class Wear:
    """For each minute: whether it is imputed, has no data, or is unworn for any reason."""

    imputed: Mask
    absent: Mask
    unworn: Mask


def find_wear(series: Series, grid: Grid) -> Wear:
    """Find the minutes that are imputed, flat or missing."""
    absent = grid.mean(series.missing) == 1
    if series.nonwear is not None:
        return Wear(np.zeros_like(absent), absent, absent | (grid.mean(series.nonwear) >= 0.5))
    values = series.signals["anglez" if series.kind == "angle" else "activity"]
    repeated = long_runs(_repeats(values, grid), SHORTEST_REPEAT_MIN[series.kind])
    imputed = bridge(repeated | _echoes(values, grid), IMPUTED_LULL_MIN)
    still = (grid.mean(movement(series, grid, imputed | absent)) < STILL) & ~absent
    imputed |= _averaged(series, grid, still)
    flat = _flat(series, grid, still) | _cold(series, grid, still)
    # The watch lay still on either side of what GGIR filled in.
    unworn = flat | imputed | touching(long_runs(still, SET_DOWN_MIN), imputed)
    imputed |= _islands(imputed, ISLANDS)
    return Wear(imputed, absent, unworn | imputed | _islands(unworn, FLAT_ISLANDS) | absent)


def _repeats(values: Signal, grid: Grid) -> Mask:
    """Five-minute means, with enough spread, that recur at the same time on another day."""
    wide = values.astype(np.float64)
    blocks = Grid(grid.edges[::REPEAT_MIN], grid.n_epochs, grid.epoch_s)
    mean = blocks.mean(wide)
    spread = np.sqrt(blocks.mean((wide - blocks.spread(mean)) ** 2))
    lively = spread > REPEAT_SPREAD
    time_of_day = np.arange(len(blocks)) % (DAY_MIN // REPEAT_MIN)
    keys = np.column_stack([time_of_day, mean, spread])[lively].round(6)
    _, key, count = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    repeated = np.zeros(len(blocks), bool)
    repeated[lively] = count[key.ravel()] > 1
    return np.repeat(repeated, REPEAT_MIN)[: len(grid)]


def _echoes(values: Signal, grid: Grid) -> Mask:
    """Stretches that rise and fall with the mean of the other days.

    A time of day that was imputed on one day alone has no repeat, but it has this.
    """
    per_day, odd = divmod(DAY_S, grid.epoch_s)
    if odd or len(values) <= 2 * per_day:
        return np.zeros(len(grid), bool)
    steps = np.nan_to_num(np.diff(values, prepend=values[0]))
    days = np.pad(steps, (0, -len(steps) % per_day)).reshape(-1, per_day)
    agreement = np.sign(days * (days.sum(axis=0) - days)).ravel()[: len(values)]
    lead, votes = grid.mean(agreement) * grid.sizes, grid.mean(np.abs(agreement)) * grid.sizes
    half = max(ECHO_MIN, ECHO_EPOCHS * grid.epoch_s // 60) // 2
    sigmas = window_sum(lead, half, half) / np.sqrt(window_sum(votes, half, half) + 1)
    # A worn day is part of the mean, so it echoes too, but never as well as the mean itself.
    best = np.pad(sigmas, (0, -len(grid) % DAY_MIN)).reshape(-1, DAY_MIN).max(axis=0)
    clear = sigmas > np.maximum(ECHO_SIGMAS, 0.9 * np.resize(best, len(grid)))
    return long_runs(clear, ECHO_MIN)


def _averaged(series: Series, grid: Grid, still: Mask) -> Mask:
    """Hours in which the angle neither rests nor swings, as in a mean of many days.

    This finds what was imputed from days that are not in the table.
    """
    if series.kind != "angle":
        return np.zeros(len(grid), bool)
    angle = series.signals["anglez"]
    gentle = grid.peak(change(angle, series.epoch_s)) < SWING_DEG
    averaged = long_runs(gentle & ~long_runs(still, REST_MIN), AVERAGED_MIN)
    level = grid.mean(angle)
    for start, stop in zip(*runs(averaged), strict=True):
        # A sleeper who twitches in one posture is gentle too, but does not drift.
        averaged[start:stop] = np.median(np.abs(np.diff(level[start:stop]))) > DRIFT_DEG
    return averaged


def _flat(series: Series, grid: Grid, still: Mask) -> Mask:
    """Stillness that no sleeper keeps up, even if someone bumps the table now and then."""
    bumped = bridge(long_runs(still, BUMPED_FLAT_MIN), BUMP_MIN)
    if series.kind == "angle":  # a bump leaves the angle as it was; turning over does not
        angle = grid.mean(series.signals["anglez"])
        bumped &= still | (np.abs(np.roll(angle, BUMP_MIN) - np.roll(angle, -BUMP_MIN)) < TURN_DEG)
    return long_runs(still, CERTAINLY_OFF_MIN[series.kind]) | long_runs(bumped, BUMPED_TOTAL_MIN)


def _cold(series: Series, grid: Grid, still: Mask) -> Mask:
    """Shorter stillness, in which the watch is colder than it is on the moving wrist."""
    if "temperature" not in series.signals:
        return np.zeros(len(grid), bool)
    temperature = grid.mean(series.signals["temperature"])
    worn = temperature[~still & ~np.isnan(temperature)]
    if not len(worn):
        return np.zeros(len(grid), bool)
    cold = temperature < min(np.median(worn) - COLD_DEGREES, np.percentile(worn, 10))
    return touching(still, long_runs(still & cold, COLD_FLAT_MIN))


def _islands(unworn: Mask, rules: Sequence[tuple[int, float]]) -> Mask:
    """Short spells of apparent wear between long spells of none: a watch in the post."""
    starts, stops = runs(long_runs(unworn, ISLAND_SHORE_MIN))
    lengths = stops - starts
    island, around = starts[1:] - stops[:-1], lengths[:-1] + lengths[1:]
    sunk = np.any([(island < most) & (island < share * around) for most, share in rules], axis=0)
    return cover(stops[:-1][sunk], starts[1:][sunk], len(unworn))
