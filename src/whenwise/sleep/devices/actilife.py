"""The CSV files that ActiLife exports: raw samples, or counts for each epoch.

A preamble between two lines of dashes gives the start, the date format and the rate or the epoch.
Column names and timestamps are both optional. Times are the device's clock, even with a Z.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.core.columns import find_column
from whenwise.core.errors import InputError
from whenwise.core.options import DateOrder, Notation
from whenwise.sleep.devices.columns import axis_columns, time_columns
from whenwise.sleep.devices.grid import on_grid, vector_magnitude
from whenwise.sleep.devices.headers import SIX_G_SERIALS
from whenwise.sleep.devices.limits import check_rate, no_samples
from whenwise.sleep.devices.recording import DeviceEpochs
from whenwise.sleep.devices.samples import Chunk, Pause, RawRecording
from whenwise.sleep.devices.text_table import TextTable, TimeReader, read_numbers
from whenwise.sleep.devices.xyz_table import refuse_going_back, sample_rows
from whenwise.sleep.series import ID_NAMES

# Bits of the preamble's "Mode" that put a second and a third axis after the first.
SECOND_AXIS, THIRD_AXIS = 4, 8
COUNT_AXES = ("axis1", "axis2", "axis3")
ROUNDING_S = 0.002

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Export:
    """An export, split into its preamble, its column names (perhaps none) and its data."""

    table: TextTable
    preamble: str
    header: list[str]
    first_line: int
    notation: Notation

    def find(self, pattern: str) -> str | None:
        """Return what the pattern's group matches in the preamble."""
        found = re.search(pattern, self.preamble, re.IGNORECASE)
        return found[1].strip() if found else None

    @property
    def device(self) -> str:
        """The model, as the first line names it."""
        return self.find(r"Created By (.*?) (?:ActiLife|gt3x2csv)") or "ActiGraph"

    @property
    def serial(self) -> str | None:
        """The device's serial number."""
        return self.find(r"Serial Number:? *(\w+)")

    def start_s(self) -> float:
        """Return the time of the first row according to the preamble."""
        date = self.find(r"Start Date:? *([^\n,;\t\"]+)")
        time = self.find(r"Start Time:? *([^\n,;\t\"]+)")
        if not date or not time:
            raise InputError(
                "It has neither timestamps nor a start date and time",
                "Export it from ActiLife again, with its header",
            )
        return TimeReader(self.notation).seconds(pl.DataFrame({"date": [date], "time": [time]}))[0]

    def time_columns(self) -> dict[str, int]:
        """Return where the timestamps stand: by name, or in the cells before the first number."""
        if self.header:
            return time_columns(self.header)
        first = self.table.rows[self.first_line]
        if len(first) > 1 and ":" in first[1]:
            return {"date": 0, "time": 1}
        return {"time": 0} if ":" in first[0] else {}


def is_actilife(table: TextTable) -> bool:
    """Say whether a file has ActiLife's preamble, or else its names for counts."""
    titled = any(re.search("File Created By ActiGraph", line, re.I) for line in table.lines[:3])
    return titled or any(map(_names_counts, table.rows[:3]))


def _names_counts(row: list[str]) -> bool:
    counts_only = find_column(row, "axis1") and not find_column(row, *ID_NAMES, "activity")
    return bool(counts_only and time_columns(row))


def open_actilife(table: TextTable, notation: Notation) -> RawRecording | DeviceEpochs:
    """Open an export of raw samples, or read one of counts."""
    export = _split(table, notation)
    hours, minutes, seconds = (
        export.find(r"(?:Epoch|Cycle) Period[^\n\d]*(\d{1,4}:\d\d:\d\d)") or "0:00:00"
    ).split(":")
    epoch_s = 3600 * int(hours) + 60 * int(minutes) + int(seconds)
    rate = export.find(r"at (\d{1,9}) Hz") or export.find(r"Sample Rate:? *(\d{1,9})")
    if epoch_s or not rate:
        return _read_counts(export, epoch_s)
    rate_hz = check_rate(int(rate))
    return RawRecording(
        device=export.device,
        rate_hz=rate_hz,
        chunks=lambda: _raw_chunks(export, rate_hz),
        range_g=6 if (export.serial or "").startswith(SIX_G_SERIALS) else 8,
        serial=export.serial,
    )


def _split(table: TextTable, notation: Notation) -> Export:
    rules = [n for n, line in enumerate(table.lines) if line.strip('"').startswith("-----")]
    named = [n for n, row in enumerate(table.rows[:3]) if _names_counts(row)]
    end = rules[1] + 1 if len(rules) > 1 else named[0] if named else len(table.rows)
    filled = [n for n in range(end, len(table.rows)) if any(table.rows[n])]
    has_names = bool(filled) and table.rows[filled[0]][0][:1].isalpha()
    if len(filled) <= has_names:
        raise no_samples()
    preamble = "\n".join(table.lines[:end])
    stated = re.search(r"date format (\S+)", preamble)
    order = "".join(dict.fromkeys(re.findall("[dmy]", stated[1].lower()))) if stated else None
    if notation.date_order is None and order in get_args(DateOrder):
        notation = replace(notation, date_order=cast(DateOrder, order))
    header = table.rows[filled[0]] if has_names else []
    return Export(table, preamble, header, filled[has_names], notation)


def _raw_chunks(export: Export, rate_hz: float) -> Iterator[Chunk]:
    """ActiLife repeats the last sample through idle sleep, and other exporters write zeros."""
    last = -np.inf
    for time, values in _raw_rows(export, rate_hz):
        refuse_going_back(np.r_[last, time])
        if last == -np.inf:
            yield Chunk.marker(time[0], Pause.LOST)
        last = time[-1]
        yield sample_rows(time, values, rate_hz, Pause.UNEXPLAINED)
    if last > -np.inf:
        # Zeros at the end are ActiLife's padding up to the stop time.
        may_idle = export.find(r"Idle Sleep Mode: *(True)")
        yield Chunk.marker(last, Pause.UNEXPLAINED if may_idle else Pause.LOST)


def _raw_rows(export: Export, rate_hz: float) -> Iterator[tuple[Floats, Floats]]:
    """Yield the times and the values of the rows, by their timestamps or else by their place."""
    times = export.time_columns()
    axes = axis_columns(export.header) or {axis: len(times) + n for n, axis in enumerate("xyz")}
    clock, done = TimeReader(export.notation), 0
    start = np.nan if times else export.start_s()
    for batch in export.table.batches(export.first_line, axes | times):
        if times:  # a row that is cut short may not even hold its whole time
            batch = batch.drop_nulls([*times, "x"])
        if len(batch):
            in_turn = start + (done + np.arange(len(batch))) / rate_hz
            time = _row_times(batch, clock, rate_hz) if times else in_turn
            if np.isnan(time).any():
                raise InputError("Some of its samples have no time", "Export it again")
            done += len(batch)
            yield time, read_numbers(batch, ["x", "y", "z"], export.notation)


def _row_times(batch: pl.DataFrame, clock: TimeReader, rate_hz: float) -> Floats:
    """Rows are evenly spaced unless some were removed, so the first and last usually tell all."""
    first, last = clock.seconds(batch[[0, -1]])
    even = first + np.arange(len(batch)) / rate_hz
    return even if abs(even[-1] - last) < ROUNDING_S else clock.seconds(batch)


def _read_counts(export: Export, epoch_s: int) -> DeviceEpochs:
    times, axes = export.time_columns(), _count_columns(export)
    lux = find_column(export.header, "lux")
    light = {"light": export.header.index(lux)} if lux else {}
    table = pl.concat(export.table.batches(export.first_line, times | axes | light))
    values = read_numbers(table, [*axes, *light], export.notation)
    if not export.notation.decimal and (np.modf(values[: len(axes)])[0] > 0).any():
        raise InputError(
            "Its counts are not whole numbers",
            "Add --decimal comma if 1.234 is over a thousand, or --decimal point if it is not",
        )
    activity, counts = vector_magnitude(values[: len(axes)])
    signals = {"activity": activity} | dict(zip(light, values[len(axes) :], strict=True))
    if times:
        counted = np.isfinite(activity)
        time = np.full(len(table), np.nan)
        time[counted] = TimeReader(export.notation).seconds(table.filter(counted))
    else:
        time = export.start_s() + np.arange(len(table)) * float(epoch_s)
    facts = {"device": export.device, "serial": export.serial, "counts": counts}
    return on_grid(time, signals, facts, epoch_s)


def _count_columns(export: Export) -> dict[str, int]:
    """Return where the axes stand: by name, or by the mode in which the device was set up."""
    header = export.header
    if header:
        named = [find_column(header, axis) for axis in COUNT_AXES]
        named[0] = named[0] or find_column(header, "activity")
        if not named[0]:
            raise InputError("It has no column Axis1", "Export it again with the axes' counts")
        return {name: header.index(name) for name in named if name}
    mode = int(export.find(r"Mode *= *(\d{1,3})") or 0)
    axes = 1 + bool(mode & SECOND_AXIS) + bool(mode & THIRD_AXIS)
    return {axis: len(export.time_columns()) + n for n, axis in enumerate(COUNT_AXES[:axes])}
