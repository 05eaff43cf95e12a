"""What the boosted trees know of each candidate: its windows, clock, day and neighbours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from whenwise.sleep.detection import Floats
from whenwise.sleep.method.candidates import find_candidates, inactive, nearest
from whenwise.sleep.method.evidence import Evidence
from whenwise.sleep.method.members import surroundings
from whenwise.sleep.method.picking import REACH_MIN, hit_chance
from whenwise.sleep.method.signals import (
    DAY_MIN,
    Grid,
    change,
    drop,
    log_scaled,
    movement,
    window_mean,
)
from whenwise.sleep.series import Indices, Series, Signal

# Short windows are measured on epochs, and long ones on the means of minutes.
SHORT_WINDOWS_MIN = (1, 3, 5, 10, 15)
LONG_WINDOWS_MIN = (30, 60, 120, 240, 480, 720)
LEVELS = 64
SOURCE_RANGES = {"anglez": (0.05, 90.0), "enmo": (5e-4, 0.5), "activity": (0.2, 500.0)}
# By richness: how many of mean, median, 95th percentile, maximum and minimum are used, and how
# many of left, right, difference, both sides and the two ratios.
N_STATISTICS, N_OPERATIONS = (1, 3, 5), (3, 5, 6)
RICHER_FROM_NIGHTS = (300, 1500)


@dataclass(frozen=True, eq=False)
class Candidates:
    """The candidates for one event, and the built-in detector's score for each."""

    index: Indices
    features: NDArray[np.float16]
    chance: Floats


@dataclass(frozen=True, eq=False)
class Described:
    """A series as the boosted trees read it: candidates for onset, then for wake-up."""

    grid: Grid
    events: tuple[Candidates, ...]


def richness_for(n_nights: int) -> int:
    """Return how rich a set of features, from 0 to 2, so many labelled nights can support."""
    return int(np.searchsorted(RICHER_FROM_NIGHTS, n_nights, side="right"))


def describe(series: Series, evidence: Evidence, richness: int) -> Described:
    """Find the candidates and measure their features."""
    grid = evidence.grid
    both = find_candidates(series, evidence)
    windows = np.hstack(list(_windows(series, evidence, np.concatenate(both), richness)))
    events = []
    for row, measured in enumerate(np.split(windows, [len(both[0])])):
        index, chance = both[row], hit_chance(evidence.density[row])
        own = _own_chance(evidence.density[row], index, grid)
        columns = [
            own,
            *_clock(series, index),
            *_day(evidence, grid.nearest(index), row),
            *_neighbours(evidence, index, both[1 - row], chance),
        ]
        features = np.column_stack([measured, *columns]).astype(np.float16)
        events.append(Candidates(index, features, own))
    return Described(grid, tuple(events))


def _own_chance(density: Signal, index: Indices, grid: Grid) -> Floats:
    """Give each minute's probability to its nearest candidate, the less the farther that is."""
    if not len(index):
        return np.zeros(0)
    owner = nearest(grid.edges, index)
    distance_min = np.abs(index[owner] - grid.edges) * grid.epoch_s / 60
    credit = density * np.maximum(1 - distance_min / REACH_MIN, 0)
    return np.bincount(owner, credit, len(index)).astype(np.float64)


def _windows(series: Series, evidence: Evidence, index: Indices, richness: int) -> Iterator[Floats]:
    """Yield each source's statistics × windows × operations, for all candidates."""
    grid = evidence.grid
    short = np.array([series.epochs_in(minutes) for minutes in SHORT_WINDOWS_MIN])
    for values, n_statistics in _sources(series, evidence, N_STATISTICS[richness]):
        near = window_statistics(values, index, short)
        far = window_statistics(grid.mean(values), grid.nearest(index), np.array(LONG_WINDOWS_MIN))
        left, right, both = np.concatenate([near, far], axis=2)[..., :n_statistics]
        step = left - right
        operations = (left, right, step, both, step / (left + right + 0.01), step / (both + 0.01))
        for operation in operations[: N_OPERATIONS[richness]]:
            yield operation.reshape(len(index), left.shape[1] * n_statistics)


def _sources(series: Series, evidence: Evidence, most: int) -> Iterator[tuple[NDArray, int]]:
    """Yield signals from 0 to 1, each with the number of statistics that it deserves."""
    grid = evidence.grid
    yield movement(series, grid, evidence.wear.unworn), most
    for name, values in series.signals.items():
        if name == "activity":
            yield log_scaled(values / series.epoch_s, *SOURCE_RANGES[name]), most
        elif name in SOURCE_RANGES:
            yield log_scaled(change(values, series.epoch_s), *SOURCE_RANGES[name]), most
    yield inactive(series, evidence), 1
    for minutes in (evidence.wear.unworn, *surroundings(series, grid).values()):
        yield grid.spread(minutes), 1


def _clock(series: Series, index: Indices) -> Iterator[NDArray]:
    second = series.second_of_day(index)
    yield from (second / 3600, (second / 3600 + 12) % 24, second // 60 % 60, second // 60 % 15)
    yield from (second % 60, series.weekday(index), index / len(series))
    for epochs in (index, len(series) - index):
        yield np.minimum(epochs * series.epoch_s / 60, DAY_MIN)


def _day(evidence: Evidence, minute: Indices, row: int) -> Iterator[NDArray]:
    """Yield what the surrounding day is like, and how far this is from the series' usual times."""
    posterior, half = evidence.posterior, DAY_MIN // 2
    for values in (evidence.wear.imputed, evidence.wear.unworn, posterior.asleep):
        yield window_mean(values, half, half)[minute]
    for values in (posterior.main_sleep, posterior.asleep, evidence.density[row]):
        for span in (10, 60):
            yield from (window_mean(values, span, 0)[minute], window_mean(values, 0, span)[minute])
    dial = np.exp(2j * np.pi * evidence.minute_of_day / DAY_MIN)
    for density in evidence.density:
        yield np.angle(dial[minute] * np.conj((dial * density).sum())) * DAY_MIN / (2 * np.pi)


def _neighbours(
    evidence: Evidence, index: Indices, opposite: Indices, chance: Floats
) -> Iterator[NDArray]:
    """Yield the gaps to the candidates on either side, and how this one differs from them."""
    minute, per_minute = evidence.grid.nearest(index), 60 / evidence.grid.epoch_s
    for others in (index, opposite):
        padded = np.concatenate([[-np.inf], others, [np.inf]])
        earlier = padded[np.searchsorted(others, index, side="left")]
        later = padded[np.searchsorted(others, index, side="right") + 1]
        yield from (
            np.minimum(gap / per_minute, DAY_MIN) for gap in (index - earlier, later - index)
        )
    moved = np.sqrt(np.nan_to_num(evidence.movement))
    steps = [drop(moved, span) for span in (10, 60)]
    yield chance[minute]
    for values in (np.log(chance + 1e-4), *steps):
        yield from (np.diff(values[minute], prepend=0), np.diff(values[minute], append=0))


def window_statistics(values: NDArray, centres: Indices, spans: Indices) -> NDArray[np.float32]:
    """Return ``[left | right | both, centre, span, statistic]`` of values from 0 to 1.

    The spans must rise: each window's histogram grows from that of the one inside it.
    """
    levels = np.rint(np.clip(values, 0, 1) * (LEVELS - 1)).astype(np.uint8)
    found = np.zeros((3, len(centres), len(spans), N_STATISTICS[-1]), np.float32)
    _grow_windows(found, levels, centres, spans, np.zeros((len(centres), 3, LEVELS), np.int64))
    return found


@njit(cache=True, nogil=True)
def _grow_windows(
    found: NDArray, levels: NDArray, centres: Indices, spans: Indices, histograms: Indices
) -> None:
    for row in range(len(centres)):
        centre, counts, inner = centres[row], histograms[row], 0
        for column in range(len(spans)):
            for at in range(max(0, centre - spans[column]), max(0, centre - inner)):
                counts[0, levels[at]] += 1
            for at in range(centre + inner, min(len(levels), centre + spans[column])):
                counts[1, levels[at]] += 1
            inner = spans[column]
            for level in range(LEVELS):
                counts[2, level] = counts[0, level] + counts[1, level]
            for side in range(3):
                _summarise(counts[side], found[side, row, column])


@njit(cache=True, nogil=True)
def _summarise(counts: Indices, into: NDArray[np.float32]) -> None:
    """Write a histogram's mean, median, 95th percentile, maximum and minimum."""
    total, below = counts.sum(), 0
    for level in range(LEVELS):
        if counts[level]:
            value = level / (LEVELS - 1)
            into[0] += value * counts[level] / total
            if below < 0.5 * total:
                into[1] = value
            if below < 0.95 * total:
                into[2] = value
            into[3] = value
            if not below:
                into[4] = value
            below += counts[level]
