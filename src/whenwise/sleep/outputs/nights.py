"""From sleep periods to nights: which period is the main sleep, and when to give no answer.

A period belongs to the night that holds its midpoint, so no period is ever cut in two. A night
runs from 18:00 to 18:00 unless another hour keeps more of this wearer's long sleeps apart.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np

from whenwise.core.windows import runs
from whenwise.sleep.clock import DAY_S, HOUR_S, SECOND, circular_mean
from whenwise.sleep.detection import Period
from whenwise.sleep.series import Indices, Mask, Series

OK = "ok"
SHORTEST_RECORDING_MIN = 4 * 60
# A recording this short was made for one night, so its ends stand for lights out and getting up.
NIGHT_ONLY_MIN = 16 * 60
# A sleep this long can be a night's main one at any hour.
LONG_SLEEP_MIN = 4 * 60
FEWEST_RECORDED_MIN = 3 * 60
TURNING_HOURS = (18, 17, 19, 16, 20, 15, 21, 14, 13, 12)  # in order of preference
DEFAULT_MIDPOINT_S = 3 * HOUR_S
SHORTEST_USUAL_MIN = 7 * 60
# A main sleep may lack this much data and still be measured.
TOLERATED_ABSENCE_MIN = 60
LONGEST_WAKING_MIN = 30
# Detectors smooth, so a sleep that the recording cuts short may stop a little before its end.
EDGE_MIN = 5
# Few people fall asleep sooner after putting a watch on, or take it off sooner after waking.
SOONEST_ASLEEP_MIN, SOONEST_OFF_MIN = 10, 2


@dataclass(frozen=True)
class Night:
    """One night, dated by its evening.

    Attributes:
        main: Its main sleep, or None if there is no answer.
        status: ``ok``, or the reason for no answer.
        hours: The epochs of the main sleep; with no answer, those of the usual hours of sleep.
    """

    evening: date
    main: Period | None
    status: str
    hours: slice


@dataclass(frozen=True)
class _Habit:
    """When this wearer sleeps. Times count from the midnight that begins a night's evening."""

    turn_s: int
    midpoint_s: float
    length_min: float


def find_nights(
    series: Series, periods: Sequence[Period], absent: Mask
) -> tuple[list[Night], list[Period]]:
    """Return every night of a recording, and its naps: the sleep periods that are no main sleep.

    ``absent`` marks the epochs that are unworn or missing.
    """
    if too_short(series):
        return [], []
    habit = _habit(series, periods)
    grouped = _by_evening(series, periods, habit.turn_s)
    nights = [
        _judge(series, evening, grouped[evening], habit, absent)
        for evening in _evenings(series, grouped, habit)
    ]
    whole = [period for period in periods if not any(_reaches_ends(series, period))]
    naps = [period for period in whole if not any(_overlap(period, n.hours) for n in nights)]
    return nights, [nap for nap in naps if _absence_at_edge(series, nap, absent) is None]


def too_short(series: Series) -> bool:
    """Say whether a recording is shorter than any night."""
    return _minutes(series, len(series)) < SHORTEST_RECORDING_MIN


def may_run_over(series: Series, main: Period) -> tuple[bool, bool]:
    """Say whether a sleep may go on beyond the start, and whether beyond the end, unseen.

    A short spell awake at an end of a longer recording may be a mere awakening.
    """
    if _minutes(series, len(series)) <= NIGHT_ONLY_MIN:
        return main.onset == 0, main.wakeup >= len(series)
    return _reaches_ends(series, main, LONGEST_WAKING_MIN)


def ends(periods: Sequence[Period]) -> Indices:
    """Return a row of onset and wake-up for each period."""
    return np.array([(period.onset, period.wakeup) for period in periods], np.int64).reshape(-1, 2)


def main_sleeps(nights: Sequence[Night]) -> Indices:
    """Return a row of onset and wake-up for each night that has an answer."""
    return ends([night.main for night in nights if night.main])


def _minutes(series: Series, epochs: float) -> float:
    return epochs * series.epoch_s / 60


def _length(period: Period) -> int:
    return period.wakeup - period.onset


def _overlap(period: Period, hours: slice) -> bool:
    return bool(period.onset < hours.stop and hours.start < period.wakeup)


def _long(series: Series, periods: Sequence[Period]) -> list[Period]:
    return [period for period in periods if _minutes(series, _length(period)) >= LONG_SLEEP_MIN]


def _reaches_ends(
    series: Series, period: Period, within_min: float = EDGE_MIN
) -> tuple[bool, bool]:
    """Say whether a period reaches the start, and whether the end, of the recording."""
    margin = series.epochs_in(within_min)
    return period.onset < margin, period.wakeup > len(series) - margin


def _by_evening(series: Series, periods: Sequence[Period], turn_s: int) -> dict[date, list[Period]]:
    midpoints = series.local_time([(period.onset + period.wakeup) // 2 for period in periods])
    evenings = (midpoints - turn_s * SECOND).astype("datetime64[D]").tolist()
    grouped = defaultdict(list)
    for evening, period in zip(evenings, periods, strict=True):
        grouped[evening].append(period)
    return grouped


def _habit(series: Series, periods: Sequence[Period]) -> _Habit:
    long = _long(series, periods)

    def longest(turn_s: int) -> list[Period]:
        return [max(group, key=_length) for group in _by_evening(series, long, turn_s).values()]

    def merit(turn_s: int) -> tuple[int, timedelta]:
        """The most sleep, and then the fewest nights left empty between the sleeps."""
        evenings = _by_evening(series, long, turn_s) or [date.min]
        return sum(map(_length, longest(turn_s))), min(evenings) - max(evenings)

    turn_s = max((hour * HOUR_S for hour in TURNING_HOURS), key=merit)
    mains = longest(turn_s)
    midpoint = circular_mean(series.second_of_day([(p.onset + p.wakeup) // 2 for p in mains]))
    midpoint = DEFAULT_MIDPOINT_S if midpoint is None else midpoint
    length = _minutes(series, float(np.median([_length(period) for period in mains] or [0])))
    return _Habit(turn_s, turn_s + (midpoint - turn_s) % DAY_S, max(length, SHORTEST_USUAL_MIN))


def _usual_hours(series: Series, evening: date, habit: _Habit) -> slice:
    midnight = datetime.combine(evening, time.min)
    midpoint = round(series.epoch_at(midnight + timedelta(seconds=habit.midpoint_s)))
    half = series.epochs_in(habit.length_min / 2)
    return slice(midpoint - half, midpoint + half)


def _evenings(series: Series, grouped: dict[date, list[Period]], habit: _Habit) -> list[date]:
    """List the nights that have a long sleep, or whose usual hours of sleep were recorded."""
    first, last = series.local_time([0, len(series)]).astype("datetime64[D]").tolist()
    enough = min(series.epochs_in(FEWEST_RECORDED_MIN), len(series) // 2)

    def recorded(evening: date) -> bool:
        hours = _usual_hours(series, evening, habit)
        inside = min(hours.stop, len(series)) - max(hours.start, 0)
        return inside >= enough or bool(_long(series, grouped[evening]))

    days = (first + timedelta(days=offset) for offset in range(-2, (last - first).days + 1))
    return [evening for evening in days if recorded(evening)]


def _judge(
    series: Series, evening: date, periods: Sequence[Period], habit: _Habit, absent: Mask
) -> Night:
    usual = _usual_hours(series, evening, habit)
    recorded = slice(max(usual.start, 0), max(min(usual.stop, len(series)), 0))
    # A short sleep far from the usual hours is a nap, even in a night that has nothing longer.
    eligible = _long(series, periods) + [period for period in periods if _overlap(period, usual)]
    main = max(eligible, key=_length, default=None)
    reason = _cut_off(series, main, usual) or _lost(series, main, recorded, habit, absent)
    if main is None:
        return Night(evening, None, reason or "no sleep found", recorded)
    if reason is None:
        return Night(evening, main, OK, slice(main.onset, main.wakeup))
    hours = slice(min(recorded.start, main.onset), max(recorded.stop, main.wakeup))
    return Night(evening, None, reason, hours)


def _cut_off(series: Series, main: Period | None, usual: slice) -> str | None:
    """Say whether the recording starts or ends too near the night to measure it."""
    if main is not None and _minutes(series, len(series)) <= NIGHT_ONLY_MIN:
        return None
    early, late = _reaches_ends(series, main) if main else (False, False)
    unsure = may_run_over(series, main) if main and _long(series, [main]) else (True, True)
    margin = series.epochs_in(TOLERATED_ABSENCE_MIN)
    early |= unsure[0] and usual.start < -margin
    late |= unsure[1] and usual.stop > len(series) + margin
    if early or late:
        return f"recording {'starts' if early else 'ends'} during the night"
    return None


def _lost(
    series: Series, main: Period | None, usual: slice, habit: _Habit, absent: Mask
) -> str | None:
    """Say whether non-wear or a gap may hide an hour or more of this night's sleep."""
    hiding = _absence_at_edge(series, main, absent) if main else None
    if hiding is None and _usual_hours_lost(series, main, usual, habit, absent):
        hiding = usual
    if hiding is None:
        return None
    cause = "no data" if 2 * series.missing[hiding].sum() > absent[hiding].sum() else "not worn"
    return cause if main is None else f"{cause} for part of the night"


def _absence_at_edge(series: Series, main: Period, absent: Mask) -> slice | None:
    """Find a long absence that a sleep runs into or out of, with no waking seen between."""
    first = main.onset - series.epochs_in(SOONEST_ASLEEP_MIN)
    last = main.wakeup + series.epochs_in(SOONEST_OFF_MIN)
    for start, stop in zip(*runs(absent), strict=True):
        if start < last and stop > first and _minutes(series, stop - start) > TOLERATED_ABSENCE_MIN:
            return slice(start, stop)
    return None


def _usual_hours_lost(
    series: Series, main: Period | None, usual: slice, habit: _Habit, absent: Mask
) -> bool:
    """Say whether a night is both short of sleep and short of data in the usual hours."""
    lost, slept = int(absent[usual].sum()), _length(main) if main else 0
    shortfall_min = habit.length_min - _minutes(series, slept)
    if min(_minutes(series, lost), shortfall_min) <= TOLERATED_ABSENCE_MIN:
        return False
    if main is None or lost >= slept:
        return True
    # This is the night's longest sleep, so it stands if the wearer was seen up on both sides.
    near = series.epochs_in(LONGEST_WAKING_MIN)
    return bool(absent[max(main.onset - near, 0) : main.wakeup + near].any())
