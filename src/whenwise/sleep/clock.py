"""From a device's fixed clock to the time on the wearer's wall.

A device never changes its clock, so durations are measured on it. Local time is that clock plus
a shift, which steps at each change to or from summer time.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.datetime64]

SECOND = np.timedelta64(1, "s")
HOUR_S = 3600
DAY_S = 24 * HOUR_S


@dataclass(frozen=True)
class Clock:
    """How a recording's clock relates to UTC and to local time.

    ``shifts`` holds, in order, the device times at which local time steps, each with the seconds
    that local time is then ahead of the device. The first entry also covers all earlier times.
    """

    utc_offset_s: int | None = None
    shifts: tuple[tuple[np.datetime64, int], ...] = ()
    description: str = "the device's clock"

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
