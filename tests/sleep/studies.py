"""Small recordings and tables whose sleep is known to the minute."""

from datetime import datetime

import numpy as np
import polars as pl

from whenwise.sleep.detection import Period
from whenwise.sleep.series import Series


def blank(start="2024-05-06T12:00", hours=72, epoch_s=60, series_id="a"):
    """A recording of counts in which nothing happens."""
    activity = np.ones(round(hours * 3600 / epoch_s), np.float32)
    return Series(series_id, np.datetime64(start, "s"), epoch_s, {"activity": activity})


def at(series, time):
    """The epoch at a time on the device's clock."""
    return round(series.epoch_at(datetime.fromisoformat(time), on_wall=False))


def period(series, onset, wakeup, confidence=0.9):
    return Period(at(series, onset), at(series, wakeup), confidence)


def sleeper(start="2024-05-06T12:00", days=3, asleep=(23, 7), seed=0):
    """Minutes of counts: lively by day, and nearly still between the same two hours each night."""
    random = np.random.default_rng(seed)
    times = np.datetime64(start, "ms") + np.arange(days * 1440) * np.timedelta64(1, "m")
    hour = times.astype("datetime64[h]").astype(int) % 24
    sleeping = (hour - asleep[0]) % 24 < (asleep[1] - asleep[0]) % 24
    turns = (random.random(len(times)) < 0.06) * random.integers(5, 60, len(times))
    activity = np.where(sleeping, turns, random.integers(300, 3000, len(times)))
    return pl.DataFrame({"timestamp": times, "activity": activity})


def minutes_between(text, expected):
    """How far ISO 8601 text is from the expected time, as both are written."""
    written = datetime.fromisoformat(text).replace(tzinfo=None)
    return abs((written - datetime.fromisoformat(expected)).total_seconds()) / 60
