"""From a member's claim to ranked guesses, by way of tricks that can each be on or off."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from whenwise.sleep.detection import Floats, Guesses
from whenwise.sleep.evidence import Evidence
from whenwise.sleep.members import Claim, Points
from whenwise.sleep.picking import WEAKEST_GUESS, by_expected_gain, by_peaks
from whenwise.sleep.series import EVENTS, Event, Indices, Mask, Signal
from whenwise.sleep.signals import DAY_MIN, Grid, bell, window_sum

# In the order in which they are tried.
TRICKS = (
    "expected_gain",
    "step_correction",
    "daily_normalisation",
    "time_of_day",
    "quarter_hour",
    "own_rhythm",
    "dummy_share",
    "close_pairs",
    "nudge",
)
QUARTER_MIN = 15
HOUR_SPREAD_MIN = 45
# Imagined labels, spread evenly, which keep a small study's priors mild.
PRIOR_LABELS = 150
# The least weight that the hour, or a wholly unworn series, can give.
LEAST_WEIGHT = 0.4
# A day for normalising is centred on each minute, so that no hour is a cut.
DAY_REACH_MIN = 600
CLOSE_PAIR_MIN, CLOSE_PAIR_LIMIT = 60, 0.083


@dataclass(frozen=True, eq=False)
class Priors:
    """Weights by ``[event, quarter hour of the day]`` and ``[event, minute of the quarter]``."""

    time_of_day: Floats
    quarter_hour: Floats

    @classmethod
    def learn(cls, minutes_of_day: Sequence[Indices]) -> Priors:
        """Learn both from the times of the onset labels and of the wake-up labels."""
        counts = np.stack([np.bincount(times, minlength=DAY_MIN) for times in minutes_of_day])
        hours = np.stack([_by_hour(row)[::QUARTER_MIN] for row in counts])
        minutes = counts.reshape(2, -1, QUARTER_MIN).sum(axis=1) + PRIOR_LABELS / QUARTER_MIN
        return cls(hours.round(3), (minutes / minutes.mean(axis=1, keepdims=True)).round(3))


def mix(claims: Iterable[Claim], weights: Sequence[float]) -> Claim:
    """Return the weighted mean of claims. A lone member keeps its candidates."""
    parts = list(claims)
    if len(parts) == 1:
        return parts[0]
    density = sum(weight * part.density for weight, part in zip(weights, parts, strict=True))
    return Claim(np.asarray(density, np.float32))


def weigh(claim: Claim, evidence: Evidence, priors: Priors, tricks: Collection[str]) -> Signal:
    """Return the factor that the tricks put on each event in each minute."""
    clock, unworn = evidence.minute_of_day, evidence.wear.unworn
    factor = np.tile(~unworn, (2, 1)).astype(np.float32)
    if "time_of_day" in tricks:
        factor *= priors.time_of_day[:, clock // QUARTER_MIN]
    if "quarter_hour" in tricks:
        factor *= priors.quarter_hour[:, clock % QUARTER_MIN]
    if "dummy_share" in tricks:
        factor *= 1 - (1 - LEAST_WEIGHT) * unworn.mean()
    for row, density in zip(factor, claim.density, strict=True):
        if "own_rhythm" in tricks:
            row *= _by_hour(np.bincount(clock, density, DAY_MIN))[clock]
        if "daily_normalisation" in tricks:
            row /= np.maximum(window_sum(row * density, DAY_REACH_MIN, DAY_REACH_MIN), 1)
    return factor


def decode(
    claim: Claim, evidence: Evidence, priors: Priors, tricks: Collection[str]
) -> dict[Event, Guesses]:
    """Return the guesses at each event, in order of time."""
    grid, factor, found = evidence.grid, weigh(claim, evidence, priors, tricks), {}
    for row, event in enumerate(EVENTS):
        if "expected_gain" in tricks:
            guesses = by_expected_gain(claim.density[row] * factor[row], grid)
        elif claim.points:
            guesses = _candidates(claim.points[row], factor[row], grid, "step_correction" in tricks)
        else:
            guesses = by_peaks(claim.density[row] * factor[row], grid)
        if "close_pairs" in tricks:
            guesses = guesses.take(keep_apart(guesses.index * grid.epoch_s / 60, guesses.score))
        found[event] = nudge(guesses, grid) if "nudge" in tricks else guesses
    return found


def nudge(guesses: Guesses, grid: Grid) -> Guesses:
    """Move guesses off whole minutes, where labels often sit, to bring one more into reach."""
    on_grid = np.isin(guesses.index, grid.edges[grid.sizes > 1])
    return Guesses(guesses.index + on_grid, guesses.score)


def keep_apart(minutes: Floats, score: Floats) -> Mask:
    """Drop the weaker of two close guesses, unless they are far enough apart for their odds.

    The guesses come in order of time.
    """
    bounded = np.clip(score, 1e-9, 1 - 1e-9)
    strength = np.sqrt(bounded / (1 - bounded))  # the write-up's exp(arctanh(2 score - 1))
    first, stop = np.searchsorted(minutes, [minutes - CLOSE_PAIR_MIN, minutes + CLOSE_PAIR_MIN])
    kept = np.zeros(len(score), bool)
    _admit(kept, np.argsort(-score, kind="stable"), minutes, strength, first, stop)
    return kept


@njit(cache=True, nogil=True)
def _admit(
    kept: Mask, order: Indices, minutes: Floats, strength: Floats, first: Indices, stop: Indices
) -> None:
    for one in order:
        allowed = True
        for other in range(first[one], stop[one]):
            if kept[other]:
                balance = strength[one] * strength[other]
                balance /= strength[one] ** 2 + strength[other] ** 2
                gap = abs(minutes[one] - minutes[other]) / CLOSE_PAIR_MIN
                allowed = allowed and gap * balance**0.5 > CLOSE_PAIR_LIMIT
        kept[one] = allowed


def _candidates(points: Points, factor: Signal, grid: Grid, corrected: bool) -> Guesses:
    index = points.corrected if corrected else points.index
    guesses = Guesses(index, np.minimum(points.score * factor[grid.nearest(index)], 1))
    order = np.argsort(index, kind="stable")
    return guesses.take(order[guesses.score[order] > WEAKEST_GUESS])


def _by_hour(counts: Floats) -> Floats:
    """Smooth counts by minute around the clock, into weights of up to one."""
    kernel = bell(HOUR_SPREAD_MIN, 4 * HOUR_SPREAD_MIN)
    smoothed = np.convolve(np.pad(counts, len(kernel) // 2, mode="wrap"), kernel, mode="valid")
    return LEAST_WEIGHT + (1 - LEAST_WEIGHT) * np.sqrt(smoothed / max(smoothed.max(), 1e-12))
