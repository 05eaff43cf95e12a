"""Time zones: where a device's clock was set, and where the device was worn."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import polars as pl

from whenwise.core.errors import InputError
from whenwise.sleep.clock import SECOND, Clock, Times, shifts_at
from whenwise.sleep.series import Indices, Series

FIXED_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)
# Every zone changes its clocks on a quarter hour.
CHANGE_GRID_S = 900
SMALLEST_CHANGE_S = 1800


@dataclass(frozen=True)
class Zones:
    """The names of the two zones. One that is not given is taken to be the other."""

    worn: str | None = None
    set_in: str | None = None

    def __post_init__(self) -> None:
        for name, option in ((self.worn, "--timezone"), (self.set_in, "--device-timezone")):
            if name is not None:
                _find_zone(name, option)

    def apply(self, series: Series) -> Series:
        """Give a series the local time of the zone where it was worn.

        A clock without a known offset is taken to show its zone's time when the recording starts.
        Timestamps that state their offset are already fixed in time: only ``worn`` affects them.
        """
        offset = series.clock.utc_offset_s
        worn = self.worn if offset is not None else self.worn or self.set_in
        if worn is None:
            return series
        if offset is None:
            first = series.start.astype("datetime64[s]").item()
            offset = _offset_s(first.replace(tzinfo=_find_zone(self.set_in or worn)))
        return replace(series, clock=_clock_in(worn, series, offset))

    def wall_offsets(self, times: Times) -> Indices | None:
        """Return the offsets from UTC of bare timestamps that follow a change of the clocks.

        Such timestamps skip or repeat the very hour that the zone does. A device's never do.
        """
        name = self.set_in or self.worn
        if name is None or FIXED_OFFSET.fullmatch(name) or _breaks(times) == 0:
            return None
        written = pl.Series(times)
        turn = written.is_first_distinct().replace_strict({True: "earliest", False: "latest"})
        zoned = written.dt.replace_time_zone(name, ambiguous=turn, non_existent="null")
        if zoned.has_nulls():
            return None
        instants = zoned.to_numpy()
        # Only the order of the rows tells the two runs of a repeated hour apart.
        unsure = written.is_duplicated().any() and (instants[1:] < instants[:-1]).any()
        if unsure or _breaks(instants) >= _breaks(times):
            return None
        return (times - instants) // SECOND


NO_ZONES = Zones()


def _breaks(times: Times) -> int:
    """Count the repeats, and the gaps of half an hour or more."""
    intervals = np.diff(np.sort(times)) / SECOND
    return int(((intervals == 0) | (intervals > SMALLEST_CHANGE_S)).sum())


def _clock_in(name: str, series: Series, device_offset_s: int) -> Clock:
    zone = _find_zone(name)
    first, last = series.device_time([0, len(series)]).astype("datetime64[s]").astype(np.int64)
    first_utc = (first - device_offset_s) // CHANGE_GRID_S * CHANGE_GRID_S
    utc = np.arange(first_utc, last - device_offset_s + CHANGE_GRID_S, CHANGE_GRID_S)
    offsets = [_offset_s(datetime.fromtimestamp(at, UTC).astimezone(zone)) for at in utc.tolist()]
    times = np.datetime64(0, "ms") + (utc + device_offset_s) * SECOND
    shifts = shifts_at(times, np.array(offsets, np.int64) - device_offset_s)
    return Clock(device_offset_s, shifts, f"local time in {name}", series.clock.stated)


def _offset_s(moment: datetime) -> int:
    return round((moment.utcoffset() or timedelta()).total_seconds())


def _find_zone(name: str, option: str = "--timezone") -> tzinfo:
    if fixed := FIXED_OFFSET.fullmatch(name):
        sign, hours, minutes = fixed.groups(default="0")
        return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes)))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        close = difflib.get_close_matches(name.title(), sorted(available_timezones()), n=1)
        example = close[0] if close else "Europe/Berlin"
        raise InputError(
            f"{name!r} is not a time zone.",
            f"Give {option} a name such as {example}, or a fixed offset such as +02:00.",
        ) from None
