"""Simulated wrist recordings with known sleep.

Each recording has restless nights, still evenings, lie-ins, naps, second sleeps and hours or whole
nights without the watch. Its wearer lies still for a few minutes before falling asleep, which a
trained model can learn and the built-in detector cannot know.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.random import Generator

from whenwise.sleep.detection import Floats
from whenwise.sleep.series import Indices, LabelledNight, Labels, Mask, Series, Signal

DAY_MIN = 1440
FIRST_DAY = np.datetime64("2024-05-06T00:00:00")
# Recordings start this long before the usual bedtime, so that each day holds one whole night.
LEAD_IN_MIN = 450
BASE_EPOCH_S = 5
COUNTS_PER_G = 2000


class State(IntEnum):
    """What the wearer is doing in one minute."""

    ACTIVE = 0
    SITTING = 1
    RESTING = 2
    ASLEEP = 3
    UNWORN = 4


# By state: the share of minutes with movement, and the share of such a minute that it fills.
MOVING_MINUTES = np.array([0.99, 0.8, 0.4, 0.07, 0.0])
MOVING_SHARE = np.array([0.9, 0.45, 0.25, 0.15, 0.0])
ENMO_G = np.array([0.06, 0.025, 0.02, 0.015, 0.0])


@dataclass(frozen=True, eq=False)
class Simulated:
    """A simulated recording and its truth. ``naps`` are pairs of first and after-last epoch."""

    series: Series
    labels: Labels
    naps: tuple[tuple[int, int], ...]
    unworn: Mask


@dataclass(frozen=True)
class Study:
    """What is simulated.

    Attributes:
        kind: ``angle`` gives ``anglez`` and ``enmo``; ``counts`` gives ``activity``.
        bedtime_h: The usual hour of falling asleep; 9 makes night workers who sleep by day.
        unworn_share: The chance that the watch is off for a whole night.
        imputed: Whether unworn epochs hold the mean of that time on other days, as GGIR leaves
            them, or the flat line of a watch on a table.
    """

    days: int = 7
    kind: Literal["angle", "counts"] = "angle"
    epoch_s: int = 5
    bedtime_h: float = 22.75
    unworn_share: float = 0.1
    imputed: bool = False


def simulate(people: int = 10, study: Study = Study(), *, seed: int = 0) -> list[Simulated]:
    """Simulate one recording for each of some people."""
    return [simulate_person(person, study, seed=seed) for person in range(people)]


def simulate_person(person: int, study: Study = Study(), *, seed: int = 0) -> Simulated:
    """Simulate one person, counted from 0, whose recording does not depend on the others."""
    random = np.random.default_rng([seed, person])
    states, nights, naps = _live(study, random)
    signals = _wrist_signals(states, study, random)
    minute = np.arange(len(next(iter(signals.values())))) * study.epoch_s // 60
    unworn = states[minute] == State.UNWORN
    if study.imputed:
        per_day = DAY_MIN * 60 // study.epoch_s
        signals = {name: _impute(values, unworn, per_day) for name, values in signals.items()}

    def epoch(at: int | None) -> int | None:
        return None if at is None else at * 60 // study.epoch_s

    name = f"person{person + 1:02d}"
    start = FIRST_DAY + np.timedelta64((round(study.bedtime_h * 60) - LEAD_IN_MIN) % DAY_MIN, "m")
    return Simulated(
        Series(name, start, study.epoch_s, signals),
        Labels(tuple(LabelledNight(epoch(one.onset), epoch(one.wakeup)) for one in nights), name),
        tuple((first * 60 // study.epoch_s, stop * 60 // study.epoch_s) for first, stop in naps),
        unworn,
    )


def _live(
    study: Study, random: Generator
) -> tuple[Indices, list[LabelledNight], list[tuple[int, int]]]:
    """Return the state in each minute, and the nights and naps in minutes."""
    spells = random.integers(5, 60, study.days * DAY_MIN // 5)
    states = np.repeat(random.choice(3, len(spells), p=[0.62, 0.33, 0.05]), spells)
    states = states[: study.days * DAY_MIN]
    usual_onset, usual_length = LEAD_IN_MIN + random.normal(0, 40), random.normal(480, 35)
    restlessness = random.uniform(0.5, 3)
    nights, naps = [], []
    for day in range(study.days):
        today = states[day * DAY_MIN : (day + 1) * DAY_MIN]
        onset = int(np.clip(random.normal(usual_onset, 35), 300, 600))
        wakeup = onset + int(np.clip(random.normal(usual_length, 45), 300, 600))
        if random.random() < study.unworn_share:
            today[onset - random.integers(30, 180) : wakeup + random.integers(20, 150)] = (
                State.UNWORN
            )
            nights.append(LabelledNight(None, None))
            continue
        _sleep(today, onset, wakeup, restlessness, random)
        nights.append(LabelledNight(day * DAY_MIN + onset, day * DAY_MIN + wakeup))
        for first, stop in _spend_day(today, wakeup, random):
            naps.append((day * DAY_MIN + first, day * DAY_MIN + stop))
    return states, nights, naps


def _sleep(day: Indices, onset: int, wakeup: int, restlessness: float, random: Generator) -> None:
    """Fill in one night, with the evening before it and the lie-in after it."""
    lights_out = onset - random.integers(3, 8)
    evening = random.integers(20, 70) if random.random() < 0.3 else random.integers(0, 6)
    day[lights_out - evening : lights_out] = State.RESTING
    day[lights_out - 1] = State.SITTING  # turning over to sleep
    day[lights_out:wakeup] = State.ASLEEP
    for _ in range(random.poisson(restlessness)):
        woken = random.integers(onset + 20, wakeup - 45)
        day[woken : woken + random.integers(2, 25)] = random.choice([State.SITTING, State.RESTING])
    lie_in = random.integers(10, 40) if random.random() < 0.25 else 1
    day[wakeup : wakeup + lie_in] = State.RESTING
    day[wakeup] = State.SITTING
    day[wakeup + lie_in : wakeup + lie_in + 20] = State.ACTIVE


def _spend_day(day: Indices, wakeup: int, random: Generator) -> list[tuple[int, int]]:
    """Perhaps add a second sleep, a nap or some hours without the watch; return the sleeps."""
    chance = random.random()
    if chance > 0.35:
        return []
    if chance < 0.07:
        first = wakeup + int(random.integers(70, 110))
    else:
        first = int(random.integers(1290, 1320))
    stop = first + int(random.integers(45, 110))
    if chance > 0.23:
        day[first:stop] = State.UNWORN
        return []
    day[first:stop] = State.ASLEEP
    return [(first, stop)]


def _wrist_signals(states: Indices, study: Study, random: Generator) -> dict[str, Signal]:
    """Turn minutes of behaviour into epochs of signal."""
    base_s = BASE_EPOCH_S if study.epoch_s % BASE_EPOCH_S == 0 else 1
    per_minute = 60 // base_s
    share = MOVING_SHARE[states] * (random.random(len(states)) < MOVING_MINUTES[states])
    moving = random.random(len(states) * per_minute) < np.repeat(share, per_minute)
    effort = np.zeros(len(moving))
    effort[moving] = np.repeat(ENMO_G[states], per_minute)[moving]
    effort[moving] *= random.lognormal(-0.3, 0.8, moving.sum())
    factor = study.epoch_s // base_s
    if study.kind == "counts":
        counts = COUNTS_PER_G * random.uniform(0.7, 1.4) * study.epoch_s / BASE_EPOCH_S
        return {"activity": np.round(counts * _coarsen(effort, factor))}
    # The wrist holds its posture until it next moves; a worn watch also feels pulse and breath.
    posture = np.clip(random.normal(-10, 30, moving.sum() + 1), -88, 88)[np.cumsum(moving)]
    worn = np.repeat(states != State.UNWORN, per_minute)
    noise = random.uniform(0.01, 0.06) * (1 + worn) * random.standard_normal(len(moving))
    enmo = effort + np.abs(0.003 * np.sin(posture) + noise / 100)
    return {"anglez": _coarsen(posture + noise, factor), "enmo": _coarsen(enmo, factor)}


def _coarsen(values: Floats, factor: int) -> Signal:
    whole = values[: len(values) // factor * factor]
    return whole.reshape(-1, factor).mean(axis=1).astype(np.float32)


def _impute(values: Signal, unworn: Mask, per_day: int) -> Signal:
    """Fill unworn epochs as GGIR does, with the mean of that time of day on worn days."""
    time_of_day = np.arange(len(values)) % per_day
    total = np.bincount(time_of_day, values * ~unworn)
    mean = total / np.maximum(np.bincount(time_of_day, ~unworn), 1)
    return np.where(unworn, mean[time_of_day], values).astype(np.float32)
