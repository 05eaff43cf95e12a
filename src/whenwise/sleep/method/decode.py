"""From a member's claim to ranked guesses, by way of tricks that can each be on or off."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from whenwise.sleep.detection import Floats, Guesses
from whenwise.sleep.method.evidence import Evidence
from whenwise.sleep.method.members import Claim, Points
from whenwise.sleep.method.picking import WEAKEST_GUESS, by_expected_gain, by_peaks
from whenwise.sleep.method.signals import DAY_MIN, Grid, bell, window_sum
from whenwise.sleep.series import EVENTS, Event, Indices, Mask, Signal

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
# Diaries favour round times, at each of these periods in turn.
ROUNDINGS_MIN = (5, 15, 30, 60)
IMAGINED_LABELS = np.geomspace(4, 4096, 11)
# The least weight that the hour, or a wholly unworn series, can give.
LEAST_WEIGHT = 0.4
# A day for normalising is centred on each minute, so that no hour is a cut.
DAY_REACH_MIN = 600
CLOSE_PAIR_MIN, CLOSE_PAIR_LIMIT = 60, 0.083


@dataclass(frozen=True, eq=False)
class Priors:
    """Weights by ``[event, quarter hour of the day]`` and ``[event, minute of the hour]``."""

    time_of_day: Floats
    quarter_hour: Floats

    @classmethod
    def learn(cls, minutes_of_day: Sequence[Indices]) -> Priors:
        """Learn both from the times of the onset labels and of the wake-up labels."""
        counts = np.stack([np.bincount(times, minlength=DAY_MIN) for times in minutes_of_day])
        hours = np.stack([_by_hour(row)[::QUARTER_MIN] for row in counts])
        return cls(hours.round(3), np.stack([_by_minute(row) for row in counts]).round(3))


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
        factor *= priors.quarter_hour[:, clock % 60]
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


def _by_hour(counts: Floats | Indices) -> Floats:
    """Smooth counts by minute around the clock, into weights of up to one."""
    kernel = bell(HOUR_SPREAD_MIN, 4 * HOUR_SPREAD_MIN)
    smoothed = np.convolve(np.pad(counts, len(kernel) // 2, mode="wrap"), kernel, mode="valid")
    return LEAST_WEIGHT + (1 - LEAST_WEIGHT) * np.sqrt(smoothed / max(smoothed.max(), 1e-12))


def _by_minute(counts: Indices) -> Floats:
    """Return weights with a mean of one for the minutes of the hour.

    Each period refines the one before, as far as that helps to foresee a label left out.
    """
    share = np.ones(1)
    for period in ROUNDINGS_MIN:
        seen = counts.reshape(-1, period).sum(axis=0)
        expected = np.resize(share, period) * len(share) / period
        imagined = IMAGINED_LABELS[:, None]
        left_out = (np.maximum(seen - 1, 0) + imagined * expected) / (seen.sum() - 1 + imagined)
        best = IMAGINED_LABELS[(np.log(left_out) @ seen).argmax()]
        share = (seen + best * expected) / (seen.sum() + best)
    return share * len(share)
