"""From probabilities of onset and wake-up to sleep periods, and to sleep in each epoch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from whenwise.core.windows import runs
from whenwise.sleep.detection import Detection, Floats, Guesses, Period
from whenwise.sleep.method.evidence import Evidence, around_edges
from whenwise.sleep.method.markov import LEVEL_EDGES
from whenwise.sleep.method.picking import REACH_MIN, hit_chance, peaks
from whenwise.sleep.method.signals import bridge, cover, drop, long_runs, touching
from whenwise.sleep.series import Event, Indices, Mask, Series, Signal

SHORTEST_MAIN_MIN, LONGEST_MAIN_MIN = 30, 20 * 60
SHORTEST_NAP_MIN, SURE_NAP = 20, 0.7
SNAP_COST = 0.01
# A main sleep may hold a spell without data, and a nap any break, of up to this long.
LONGEST_ABSENCE_MIN, LONGEST_BREAK_MIN = 60, 30
WEAKEST_PAIR = 0.01
LEAST_SHARE_ASLEEP = 0.4
# Not even a trained model joins two sleeps across hours in which sleep is this unlikely.
SURELY_UP, SURELY_UP_MIN = 0.2, 150
# Inside a period, a minute with this much movement is awake, and so is a short lull between two.
AWAKE_MOVEMENT = LEVEL_EDGES[2]
LULL_MIN = 3


def find_periods(evidence: Evidence, density: Signal, snap_min: int = 0) -> tuple[Period, ...]:
    """Return the main sleeps that ``density`` points to, and the naps outside them.

    A main sleep's onset may move by ``snap_min`` to where movement stops most sharply.
    """
    taken = np.zeros(len(evidence.grid), bool)
    fall = _fall(evidence.movement)
    spans = []
    for likeliest, wakeup in _pairs_best_first(evidence, density):
        onset = _snap(likeliest, fall, evidence.wear.unworn, snap_min)
        if not taken[max(0, onset - 1) : wakeup + 1].any():
            taken[onset:wakeup] = True
            spans.append((onset, wakeup, density))
    naps = _naps(evidence, taken)
    any_sleep = evidence.density + around_edges(evidence.posterior.nap_events, evidence.wear)
    spans += [(onset, wakeup, any_sleep) for onset, wakeup in zip(*runs(naps), strict=True)]
    edges = evidence.grid.bounds
    return tuple(
        Period(
            int(edges[onset]), int(edges[wakeup]), _near(rows[0], onset) * _near(rows[1], wakeup)
        )
        for onset, wakeup, rows in sorted(spans, key=lambda span: span[0])
    )


def to_detection(
    series: Series,
    evidence: Evidence,
    guesses: Mapping[Event, Guesses],
    periods: tuple[Period, ...],
) -> Detection:
    """Add what happens in each epoch to the guesses and the periods."""
    grid = evidence.grid
    nonwear = grid.spread(evidence.wear.unworn) | series.missing
    if series.nonwear is not None:
        nonwear |= series.nonwear
    onsets = np.array([period.onset for period in periods], np.int64)
    wakeups = np.array([period.wakeup for period in periods], np.int64)
    awake = (evidence.posterior.asleep < 0.5) | (evidence.movement >= AWAKE_MOVEMENT)
    asleep = cover(onsets, wakeups, len(series)) & ~grid.spread(bridge(awake, LULL_MIN))
    asleep[onsets] = asleep[wakeups - 1] = True
    return Detection(guesses, periods, asleep & ~nonwear, nonwear)


def _pairs_best_first(evidence: Evidence, density: Signal) -> Iterator[tuple[int, int]]:
    """Yield the onsets and wake-ups that could bound a sleep, the likeliest pair first."""
    onsets, onset_chance, wakeups, wakeup_chance = _ends(evidence, density)
    first = np.searchsorted(wakeups, onsets + SHORTEST_MAIN_MIN)
    stop = np.searchsorted(wakeups, onsets + LONGEST_MAIN_MIN)
    slept = np.append(0, np.cumsum(evidence.posterior.asleep, dtype=np.float64))
    unworn = long_runs(evidence.wear.unworn, LONGEST_ABSENCE_MIN + 1)
    up = long_runs(evidence.posterior.asleep < SURELY_UP, SURELY_UP_MIN)
    breaks = np.append(0, np.cumsum(unworn | up))
    pairs = []
    for onset, chance, low, high in zip(onsets, onset_chance, first, stop, strict=True):
        ends, both = wakeups[low:high], chance * wakeup_chance[low:high]
        sleepy = slept[ends] - slept[onset] >= LEAST_SHARE_ASLEEP * (ends - onset)
        kept = (both > WEAKEST_PAIR) & sleepy & (breaks[ends] == breaks[onset])
        pairs += [(-value, onset, end) for value, end in zip(both[kept], ends[kept], strict=True)]
    yield from ((int(onset), int(wakeup)) for _, onset, wakeup in sorted(pairs))


def _ends(evidence: Evidence, density: Signal) -> tuple[Indices, Floats, Indices, Floats]:
    """Return the likely onsets with their chances, and the likely wake-ups with theirs.

    A sleep may also be under way where the data begin, resume or stop.
    """
    worn = ~evidence.wear.unworn
    chance = np.zeros((2, len(worn) + 1))
    for row, events, allowed in zip(chance, density, (worn, np.roll(worn, 1)), strict=True):
        hit = hit_chance(events) * allowed
        tops = peaks(hit, REACH_MIN)
        row[tops] = hit[tops]
    resumes, stops = runs(bridge(worn, LONGEST_ABSENCE_MIN))
    chance[0, resumes] += evidence.posterior.main_sleep[resumes] ** 2
    chance[1, stops] += evidence.posterior.main_sleep[stops - 1] ** 2
    onsets, wakeups = np.flatnonzero(chance[0]), np.flatnonzero(chance[1])
    return onsets, chance[0, onsets], wakeups, chance[1, wakeups]


def _fall(movement: Signal) -> Floats:
    """Return how much less the wrist moves just after each minute begins than just before."""
    level = np.sqrt(np.nan_to_num(movement))
    return drop(level, 1) + drop(level, 5)


def _snap(minute: int, sharpness: Floats, unworn: Mask, reach: int) -> int:
    first, stop = minute - reach, minute + reach + 1
    if first < 1 or stop > len(unworn) or unworn[first - 1 : stop].any():
        return minute
    nearby = sharpness[first:stop] - SNAP_COST * np.abs(np.arange(-reach, reach + 1))
    return first + int(nearby.argmax())


def _naps(evidence: Evidence, taken: Mask) -> Mask:
    """Return the sleep that lies apart from every main sleep, if some of it is beyond doubt."""
    asleep = evidence.posterior.asleep * ~evidence.wear.unworn
    sleeps = touching(bridge(asleep > 0.5, LONGEST_BREAK_MIN), asleep > SURE_NAP)
    return long_runs(sleeps & ~touching(sleeps, taken), SHORTEST_NAP_MIN)


def _near(density: Signal, minute: int) -> float:
    return min(1.0, float(density[max(0, minute - REACH_MIN + 1) : minute + REACH_MIN].sum()))
