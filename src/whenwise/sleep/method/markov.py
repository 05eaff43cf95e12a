"""A hidden Markov model of a day and its night, which needs no labels and no clock.

Waking life and the main sleep alternate. Each is a chain of phases, so that its length has a bell
shape and the two keep a daily rhythm at any hour. Waking life has naps and spells without the
watch; the main sleep has stirs and awakenings, and begins and ends in stillness.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit

from whenwise.sleep.detection import Floats
from whenwise.sleep.method.wear import STILL
from whenwise.sleep.series import Indices, Mask, Signal

# A minute's movement falls in one of five levels: none, a twitch, some, much, constant.
LEVEL_EDGES = (STILL, 0.03, 0.12, 0.35)
# How often each behaviour shows each level, before the recording itself is heard.
BEHAVIOURS = {
    "active": (0.01, 0.04, 0.15, 0.35, 0.45),
    "quiet": (0.35, 0.27, 0.22, 0.12, 0.04),
    "still": (0.90, 0.05, 0.03, 0.017, 0.003),
    "motionless": (0.98, 0.01, 0.007, 0.002, 0.001),
    "restless": (0.55, 0.18, 0.15, 0.09, 0.03),
    "stirring": (0.25, 0.20, 0.27, 0.22, 0.06),
    "off": (0.997, 0.002, 0.0005, 0.0003, 0.0002),
}
# Those shares weigh as much as this many minutes of the recording.
PRIOR_MIN = 1440
# Neighbouring minutes are not independent evidence, so each counts for less than one.
TEMPER = 0.4

# Each state: its behaviour, and the mean minutes until each move to another state.
DAY = {
    "active": ("active", {"quiet": 40, "nap": 4000, "off": 2000}),
    "quiet": ("quiet", {"active": 15, "nap": 500, "off": 2000}),
    "nap": ("still", {"nap stir": 40, "quiet": 100, "active": 100}),
    "nap stir": ("stirring", {"nap": 2}),
    "off": ("off", {"active": 80, "quiet": 400}),
}
NIGHT = {
    "asleep": ("still", {"stir": 40, "restless": 500, "awake": 400, "deep": 300}),
    "deep": ("motionless", {"asleep": 200, "stir": 200}),
    "restless": ("restless", {"asleep": 30, "stir": 40, "awake": 200}),
    "stir": ("stirring", {"asleep": 5, "restless": 20}),
    "awake": ("active", {"asleep": 25, "restless": 50, "stir": 25}),
}
DAY_PHASES, DAY_MEAN_MIN = 4, 960
NIGHT_PHASES, NIGHT_MEAN_MIN = 6, 480
# People put a watch on and take it off awake: the odds of the main sleep at a recording's ends,
# and in each minute at the ends of an unworn stretch.
ENDS_ASLEEP, HANDLED_ASLEEP = 0.003, 0.7
UNKNOWN, HANDLED = len(LEVEL_EDGES) + 1, len(LEVEL_EDGES) + 2

STATES = [(name, phase) for phase in range(DAY_PHASES) for name in DAY] + [
    (name, phase) for phase in range(NIGHT_PHASES) for name in NIGHT
]


@dataclass(frozen=True, eq=False)
class Posterior:
    """Probabilities for each minute. Those of events have two rows: onset and wake-up.

    Attributes:
        main_sleep: That the minute is within a main sleep, awakenings included.
        asleep: That it is spent asleep, in a main sleep or a nap.
        off: That the watch is lying somewhere.
        main_events: That a main sleep begins or ends as the minute begins.
        nap_events: The same for a nap.
    """

    main_sleep: Signal
    asleep: Signal
    off: Signal
    main_events: Signal
    nap_events: Signal


def infer(movement: Floats, unworn: Mask, handled: Mask) -> Posterior:
    """Return what all the minutes' movement says of each minute.

    ``handled`` marks the unworn minutes just after the watch came off or before it went back on.
    """
    level = np.select([handled, unworn], [HANDLED, UNKNOWN], np.digitize(movement, LEVEL_EDGES))
    shares = np.array(list(BEHAVIOURS.values()))
    *_, state = _passes(level, shares)
    before, after, state = _passes(level, _adapted(shares, level, state))
    main, nap = _among(*NIGHT), _among("nap", "nap stir")
    chances = (
        state @ main,
        state @ _among("asleep", "deep", "restless", "nap"),
        state @ _among("off"),
        *(_crossings(before, after, inside) for inside in (main, nap)),
    )
    return Posterior(*(chance.astype(np.float32) for chance in chances))


def _among(*names: str) -> Mask:
    return np.array([name in names for name, _ in STATES])


def _behaviour_of_state() -> list[int]:
    return [list(BEHAVIOURS).index((DAY | NIGHT)[name][0]) for name, _ in STATES]


@cache
def _transitions() -> Floats:
    chance = np.zeros((len(STATES), len(STATES)))
    for row, (name, phase) in enumerate(STATES):
        moves = {(other, phase): 1 / wait for other, wait in (DAY | NIGHT)[name][1].items()}
        phases, mean = (DAY_PHASES, DAY_MEAN_MIN) if name in DAY else (NIGHT_PHASES, NIGHT_MEAN_MIN)
        if phase + 1 < phases:
            moves[name, phase + 1] = phases / mean
        elif name in ("active", "quiet"):
            moves["asleep", 0] = phases / mean
        elif name in ("asleep", "restless"):
            moves["active", 0] = moves["quiet", 0] = phases / mean / 2
        for state, rate in moves.items():
            chance[row, STATES.index(state)] = rate
        chance[row, row] = 1 - chance[row].sum()
    return chance


def _passes(level: Indices, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each state's chance given the minutes up to its own, from its own on, and all."""
    seen = shares[_behaviour_of_state()].T ** TEMPER
    unseen = [np.ones(len(STATES)), np.where(_among(*NIGHT), HANDLED_ASLEEP, 1)]
    likelihood = np.ascontiguousarray(np.vstack([seen, *unseen]))
    before, after = np.zeros((2, len(level), len(STATES)))
    before[0] = after[0] = np.where(_among(*NIGHT, "nap", "nap stir"), ENDS_ASLEEP, 1.0)
    forward, backward = _transitions(), _transitions().T.copy()
    _sweep(before, level, likelihood, forward, np.argwhere(forward))
    _sweep(after, level[::-1].copy(), likelihood, backward, np.argwhere(backward))
    after = after[::-1]
    state = (1 / likelihood)[level]  # both passes have counted each minute's own level
    state *= before
    state *= after
    state /= state.sum(axis=1, keepdims=True)
    return before, after, state


def _adapted(shares: Floats, level: Indices, state: Floats) -> Floats:
    """Move each behaviour's shares toward what this wearer and this sensor show."""
    by_state = np.stack([state[level == one].sum(axis=0) for one in range(shares.shape[1])], axis=1)
    minutes = PRIOR_MIN * shares
    np.add.at(minutes, _behaviour_of_state(), by_state)
    return minutes / minutes.sum(axis=1, keepdims=True)


def _crossings(before: Floats, after: Floats, inside: Mask) -> Floats:
    """Return the probabilities of entering, and of leaving, a set of states as minutes begin."""
    moves = _transitions()
    total = np.einsum("ts,ts->t", before[:-1] @ moves, after[1:])
    crossings = np.zeros((2, len(before)))
    for row, source in zip(crossings, (~inside, inside), strict=True):
        for here, there in np.argwhere(moves * np.outer(source, ~source)):
            row[1:] += before[:-1, here] * moves[here, there] * after[1:, there] / total
    return crossings


@njit(cache=True, nogil=True)
def _sweep(
    chances: Floats, level: Indices, likelihood: Floats, moves: Floats, possible: Indices
) -> None:
    """Carry the first row of ``chances`` through the minutes, scaling each row to sum to one."""
    for minute in range(len(level)):
        if minute:
            for move in range(len(possible)):
                here, there = possible[move, 0], possible[move, 1]
                chances[minute, there] += chances[minute - 1, here] * moves[here, there]
        total = 0.0
        for state in range(len(moves)):
            chances[minute, state] *= likelihood[level[minute], state]
            total += chances[minute, state]
        for state in range(len(moves)):
            chances[minute, state] /= total
