"""From a device's fixed clock to the time on the wearer's wall.

A device never changes its clock, so durations are measured on it. Local time is that clock plus
a shift, which steps at each change to or from summer time.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

Times = NDArray[np.datetime64]

SECOND = np.timedelta64(1, "s")
HOUR_S = 3600
DAY_S = 24 * HOUR_S


@dataclass(frozen=True)
class Clock:
    """How a recording's clock relates to UTC and to local time.

    Attributes:
        utc_offset_s: How far the device is ahead of UTC, where that is known.
        shifts: The device times at which local time steps, in order, each with the seconds that
            local time is then ahead of the device. The first entry also covers all earlier times.
        description: What the reported times are, in words.
        stated: Whether the input stated its offsets, so that nobody ever saw the fixed clock.
    """

    utc_offset_s: int | None = None
    shifts: tuple[tuple[np.datetime64, int], ...] = ()
    description: str = "the device's clock"
    stated: bool = False

    def shift_s(self, times: Times) -> NDArray[np.int64]:
        """Return the seconds that local time is ahead of the device at each device time."""
        if not self.shifts:
            return np.zeros(np.shape(times), np.int64)
        since, seconds = zip(*self.shifts, strict=True)
        position = np.searchsorted(np.array(since[1:], "datetime64[ms]"), times, side="right")
        return np.array(seconds, np.int64)[position]

    def local(self, times: Times) -> Times:
        """Return the local time of each device time."""
        return times + self.shift_s(times) * SECOND

    def device(self, local: Times) -> Times:
        """Return the device time of each local time; an hour that happens twice is the first."""
        if not self.shifts:
            return local
        since = np.array([time for time, _ in self.shifts[1:]], "datetime64[ms]")
        seconds = np.array([shift for _, shift in self.shifts], np.int64)
        position = np.searchsorted(since + seconds[:-1] * SECOND, local, side="right")
        return local - seconds[position] * SECOND

    def iso(self, times: Times) -> pl.Series:
        """Write device times as local ISO 8601 text, with the offset from UTC where it is known."""
        local = pl.Series(self.local(times).astype("datetime64[ms]"))
        text = local.dt.to_string("%Y-%m-%dT%H:%M:%S")
        if self.utc_offset_s is None:
            return text
        offsets, position = np.unique(self.shift_s(times) + self.utc_offset_s, return_inverse=True)
        return text + pl.Series(map(offset_text, offsets.tolist()), dtype=pl.String).gather(
            position
        )


def shifts_at(times: Times, shift_s: NDArray[np.int64]) -> tuple[tuple[np.datetime64, int], ...]:
    """Reduce a shift for each of these sorted device times to the times at which it changes."""
    changes = np.flatnonzero(np.diff(shift_s, prepend=shift_s[0] - 1))
    return tuple((times[index], int(shift_s[index])) for index in changes)


def offset_text(seconds: int) -> str:
    """Write an offset from UTC as ``+02:00``."""
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02d}:{minutes:02d}"


def clock_text(second_of_day: float | None) -> str | None:
    """Write a time of day as ``23:05``, to the nearest minute."""
    if second_of_day is None:
        return None
    hours, minutes = divmod(round(second_of_day / 60) % (24 * 60), 60)
    return f"{hours:02d}:{minutes:02d}"


def circular_mean(second_of_day: NDArray[np.int64] | NDArray[np.float64]) -> float | None:
    """Average times of day around the clock face, so that 23:00 and 01:00 give midnight."""
    if len(second_of_day) == 0:
        return None
    direction = np.exp(2j * np.pi * second_of_day / DAY_S).mean()
    return float(np.angle(direction) / (2 * np.pi) * DAY_S % DAY_S)


def circular_difference(later: float, earlier: float) -> float:
    """Return the seconds from one time of day to another, the short way round."""
    return (later - earlier + DAY_S / 2) % DAY_S - DAY_S / 2
