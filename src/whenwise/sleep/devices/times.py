"""Devices' ways of writing a time, turned into seconds since 1970 on the same clock."""

import numpy as np
from numpy.typing import NDArray

TICKS_PER_SECOND = 10_000_000
SECONDS_FROM_YEAR_1_TO_1970 = 62_135_596_800

Integers = NDArray[np.int64]


def ticks_to_seconds(ticks: float) -> int:
    """Convert ActiGraph's .NET ticks, to the nearest second."""
    return round(ticks / TICKS_PER_SECOND) - SECONDS_FROM_YEAR_1_TO_1970


def calendar_seconds(
    year: Integers,
    month: Integers,
    day: Integers,
    hour: Integers,
    minute: Integers,
    second: Integers,
) -> NDArray[np.float64]:
    """Convert dates and clock times; NaN where a part is out of its range."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(np.int64) + day - 1
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    valid &= (hour < 24) & (minute < 60) & (second < 60)
    return np.where(valid, ((days * 24 + hour) * 60 + minute) * 60 + second, np.nan)
