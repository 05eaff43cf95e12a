"""Ways to turn an event's probability in each minute into ranked guesses."""

from __future__ import annotations

import numpy as np
from numba import njit

from whenwise.sleep.detection import Floats, Guesses
from whenwise.sleep.metrics import TOLERANCES_MIN
from whenwise.sleep.series import Indices
from whenwise.sleep.signals import Grid, smooth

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
    minute, score = _take_greedily(gain, density.astype(np.float64), hits)
    order = np.argsort(minute)
    index = grid.edges[minute] + (offset * grid.sizes[minute]).astype(np.int64)
    return Guesses(index, np.minimum(score, 1)).take(order)


def by_peaks(density: Floats, grid: Grid) -> Guesses:
    """Pick the peaks of the chance of a hit in two tiers, the strong and the weak."""
    chance = np.minimum(hit_chance(density), 1)
    weak = peaks(chance, WEAK_PEAKS_APART_MIN)
    strong = np.isin(weak, peaks(chance, STRONG_PEAKS_APART_MIN))
    return Guesses(grid.edges[weak], chance[weak] * np.where(strong, 1, WEAK_PEAK_FACTOR))


def hit_chance(density: Floats) -> Floats:
    """Return the chance that a lone guess at each minute hits, averaged over the tolerances."""
    return smooth(density, _hit_table(0.0).mean(axis=0))


def _hit_table(offset: float) -> np.ndarray:
    """For each tolerance, the events around a minute that a guess so far into it would hit."""
    distance = np.abs(np.arange(-REACH_MIN, REACH_MIN + 1) - offset)
    return distance < np.array(TOLERANCES_MIN)[:, None]


@njit(cache=True, nogil=True)
def peaks(values: Floats, apart: int) -> Indices:
    """Return the local maxima in order of time, less those that are too near to a higher one."""
    padded = np.concatenate((np.zeros(1), values, np.zeros(1)))
    tops = np.flatnonzero(
        (values > padded[:-2]) & (values >= padded[2:]) & (values > WEAKEST_GUESS)
    )
    shaded, kept = np.zeros(len(values), np.bool_), np.zeros(len(values), np.bool_)
    for top in tops[np.argsort(-values[tops], kind="mergesort")]:
        if not shaded[top]:
            kept[top] = True
            shaded[max(0, top - apart + 1) : top + apart] = True
    return np.flatnonzero(kept)


@njit(cache=True, nogil=True)
def _take_greedily(gain: Floats, density: Floats, hits: np.ndarray) -> tuple[Indices, Floats]:
    """Settle one block of the day at a time: only its best guess is looked for after each pick."""
    block = 4 * REACH_MIN
    best = np.array([gain[first : first + block].max() for first in range(0, len(gain), block)])
    claimed = np.zeros((len(hits), len(gain)), np.bool_)
    minutes, scores = [], []
    while best.max() > WEAKEST_GUESS:
        at = best.argmax()
        minute = at * block + gain[at * block : (at + 1) * block].argmax()
        minutes.append(minute)
        scores.append(gain[minute])
        _claim(minute, gain, density, hits, claimed)
        for near in range(max(0, at - 1), min(len(best), at + 2)):
            best[near] = gain[near * block : (near + 1) * block].max()
    return np.array(minutes, np.int64), np.array(scores, np.float64)


@njit(cache=True, nogil=True)
def _claim(
    minute: int, gain: Floats, density: Floats, hits: np.ndarray, claimed: np.ndarray
) -> None:
    """Take the events that a guess would hit out of the gain of every other guess."""
    for tolerance in range(len(hits)):
        reach = np.flatnonzero(hits[tolerance]) - REACH_MIN
        for event in range(max(0, minute + reach[0]), min(len(gain), minute + reach[-1] + 1)):
            if not claimed[tolerance, event]:
                claimed[tolerance, event] = True
                for other in range(max(0, event - reach[-1]), min(len(gain), event - reach[0] + 1)):
                    gain[other] -= density[event] / len(hits)
    gain[minute] = 0.0
