"""Ways to turn an event's probability in each minute into ranked guesses."""

from __future__ import annotations

import numpy as np
from numba import njit

from whenwise.sleep.detection import Floats, Guesses
from whenwise.sleep.method.signals import Grid, smooth
from whenwise.sleep.metrics import TOLERANCES_MIN
from whenwise.sleep.series import Indices, Mask

REACH_MIN = int(max(TOLERANCES_MIN))
WEAKEST_GUESS = 0.002
# Strong peaks are about one a night; weak ones fill in around them and rank below.
STRONG_PEAKS_APART_MIN, WEAK_PEAKS_APART_MIN = 480, 6
WEAK_PEAK_FACTOR = 0.3


def by_expected_gain(density: Floats, grid: Grid) -> Guesses:
    """Pick, again and again, the guess with the best chance of a hit that no earlier one has.

    A guess's score is that chance, averaged over the tolerances. Where epochs are short enough,
    guesses stand in the middle of a minute, within reach of the events at both its ends.
    """
    offset = 0.5 if grid.epoch_s <= 30 else 0.0
    hits = _hit_table(offset)
    gain = smooth(density, hits.mean(axis=0)[::-1])
    reach = np.array([np.flatnonzero(row)[[0, -1]] - REACH_MIN for row in hits])
    claimed, score = np.zeros((len(hits), len(gain)), bool), np.zeros(len(gain))
    _take_greedily(gain, density.astype(np.float64), reach, claimed, score)
    minute = np.flatnonzero(score)
    index = grid.edges[minute] + (offset * grid.sizes[minute]).astype(np.int64)
    return Guesses(index, np.minimum(score[minute], 1))


def by_peaks(density: Floats, grid: Grid) -> Guesses:
    """Pick the peaks of the chance of a hit in two tiers, the strong and the weak."""
    chance = np.minimum(hit_chance(density), 1)
    weak = peaks(chance, WEAK_PEAKS_APART_MIN)
    strong = np.isin(weak, peaks(chance, STRONG_PEAKS_APART_MIN))
    return Guesses(grid.edges[weak], chance[weak] * np.where(strong, 1, WEAK_PEAK_FACTOR))


def hit_chance(density: Floats) -> Floats:
    """Return the chance that a lone guess at each minute hits, averaged over the tolerances."""
    return smooth(density, _hit_table(0.0).mean(axis=0))


def _hit_table(offset: float) -> Mask:
    """For each tolerance, the events around a minute that a guess so far into it would hit."""
    distance = np.abs(np.arange(-REACH_MIN, REACH_MIN + 1) - offset)
    return distance < np.array(TOLERANCES_MIN)[:, None]


def peaks(values: Floats, apart: int) -> Indices:
    """Return the local maxima in order of time, less those that are too near to a higher one."""
    padded = np.pad(values, 1)
    tops = np.flatnonzero(
        (values > padded[:-2]) & (values >= padded[2:]) & (values > WEAKEST_GUESS)
    )
    shaded, kept = np.zeros((2, len(values)), bool)
    for top in tops[np.argsort(-values[tops], kind="stable")].tolist():
        if not shaded[top]:
            kept[top] = shaded[max(0, top - apart + 1) : top + apart] = True
    return np.flatnonzero(kept)


@njit(cache=True, nogil=True)
def _take_greedily(
    gain: Floats, density: Floats, reach: Indices, claimed: Mask, score: Floats
) -> None:
    """Write the score of each picked minute.

    A pick changes the gain near it only, so any minute that beats all within that distance can
    be taken at once, with the same result as taking the best of the whole recording each time.
    """
    minute = 0
    while minute < len(gain):
        if gain[minute] <= WEAKEST_GUESS:
            minute += 1
            continue
        best, other = minute, minute + 1
        while other < min(len(gain), best + 2 * REACH_MIN + 1):
            if gain[other] > gain[best]:
                best = other
            other += 1
        score[best] = gain[best]
        _claim(best, gain, density, reach, claimed)


@njit(cache=True, nogil=True)
def _claim(minute: int, gain: Floats, density: Floats, reach: Indices, claimed: Mask) -> None:
    """Take the events that a guess would hit out of the gain of every other guess."""
    for tolerance in range(len(reach)):
        low, high = reach[tolerance, 0], reach[tolerance, 1]
        for event in range(max(0, minute + low), min(len(gain), minute + high + 1)):
            if not claimed[tolerance, event]:
                claimed[tolerance, event] = True
                for other in range(max(0, event - high), min(len(gain), event - low + 1)):
                    gain[other] -= density[event] / len(reach)
    gain[minute] = 0.0
