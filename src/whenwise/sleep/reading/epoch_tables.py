"""Tables with a row for each epoch: check them, sort them and lay them on a regular grid."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from whenwise.core.cells import numbers
from whenwise.core.columns import find_column
from whenwise.core.dates import parse_clock, parse_timestamps
from whenwise.core.errors import InputError, counted, listing
from whenwise.core.options import Notation
from whenwise.sleep.clock import HOUR_S, SECOND, Clock, Times, shifts_at
from whenwise.sleep.devices.limits import LONGEST_EPOCH_S, check_span
from whenwise.sleep.reading.zones import NO_ZONES, Zones
from whenwise.sleep.series import ID_NAMES, MOVEMENT, Indices, Mask, Series, Signal

TIME_NAMES = ("timestamp", "date_time", "time")
SIGNAL_NAMES = {
    "anglez": ("anglez",),
    "enmo": ("enmo",),
    "activity": ("activity", "activity_counts", "counts", "vector_magnitude", "axis1"),
    "temperature": ("temperature",),
    "light": ("light", "lux"),
}
KNOWN_NAMES = (
    *ID_NAMES,
    *TIME_NAMES,
    *("date", "step", "nonwear"),
    *(name for names in SIGNAL_NAMES.values() for name in names),
)

EPOCH_TOLERANCE = 0.02
# No wrist averages this much over a recording, so a table that does is in milli-g.
HIGHEST_MEAN_ENMO_G = 1.0


def has_movement(columns: Collection[str]) -> bool:
    """Say whether these columns hold any signal from which sleep is told."""
    return any(find_column(columns, *SIGNAL_NAMES[signal]) for signal in MOVEMENT)


def to_series(
    table: pl.DataFrame, series_id: str, notation: Notation, zones: Zones = NO_ZONES
) -> Series:
    """Turn the rows of one recording, in any order, into a series. Gaps stay gaps."""
    signals = _signals(table, notation)
    times, offsets = _times(table, notation)
    offsets = zones.wall_offsets(times) if offsets is None else offsets
    instants = times if offsets is None else times - offsets * SECOND
    order = np.argsort(instants, kind="stable")
    times, clock = times[order], Clock()
    if offsets is not None:
        times, clock = _fixed_clock(instants[order], offsets[order])
    epoch_s, index = _grid(times)
    nonwear = _nonwear(table)
    return Series(
        series_id,
        times[0],
        epoch_s,
        {name: spread(values[order], index, np.nan) for name, values in signals.items()},
        nonwear=None if nonwear is None else spread(nonwear[order], index, True),
        steps=steps_on_grid(_steps(table, order), index),
        clock=clock,
    )


def spread(values: np.ndarray, index: Indices, gap: float) -> np.ndarray:
    """Put each row's value at its epoch, and ``gap`` at the epochs without a row."""
    filled = np.full(index[-1] + 1, gap, values.dtype)
    filled[index] = values
    return filled


def steps_on_grid(steps: Indices, index: Indices) -> Indices | None:
    """Return ``Series.steps``, given the step and the epoch of each row."""
    if np.array_equal(steps, index) and len(index) == index[-1] + 1:
        return None
    return np.repeat(steps, np.diff(index, prepend=-1))


def _signals(table: pl.DataFrame, notation: Notation) -> dict[str, Signal]:
    signals = {}
    for signal, names in SIGNAL_NAMES.items():
        if column := find_column(table, *names):
            values = numbers(table[column], notation=notation).cast(pl.Float32).to_numpy()
            if (finite := np.isfinite(values)).any():
                signals[signal] = np.where(finite, values, np.float32(np.nan))
    if "anglez" in signals and "enmo" in signals:
        gaps = np.isnan(signals["anglez"] + signals["enmo"])
        signals["anglez"][gaps] = signals["enmo"][gaps] = np.nan
    elif "activity" in signals:
        signals = {name: signals[name] for name in signals if name not in ("anglez", "enmo")}
    else:
        found = [signal for signal in MOVEMENT if signal in signals]
        raise InputError(
            f"It has values for {listing(found)} only" if found else "It has no movement signal",
            "An epoch table needs the columns anglez and enmo, or activity, beside timestamp",
        )
    _check_units(signals)
    return signals


def _check_units(signals: Mapping[str, Signal]) -> None:
    known = {name: values[~np.isnan(values)] for name, values in signals.items()}
    if "anglez" in known:
        if not len(angle := known["anglez"]):
            raise InputError("No row has both anglez and enmo", "Give both for each epoch")
        if np.abs(angle).max() > 90.5:
            raise InputError(
                "Column 'anglez' has values outside -90 to 90 degrees",
                "Give GGIR's z-angle, and name any code for a gap with --missing",
            )
        if np.abs(angle).max() < 1.6 and angle.std() > 0.25:
            raise InputError("Column 'anglez' seems to be in radians", "Give it in degrees")
        if known["enmo"].mean() > HIGHEST_MEAN_ENMO_G:
            raise InputError(
                "Column 'enmo' seems to be in mg", "Divide it by 1,000 to give it in g"
            )
    for name in ("enmo", "activity"):
        if name in known and known[name].min() <= -1:
            raise InputError(
                f"Column {name!r} has negative values",
                "If they stand for gaps, name them with --missing",
            )


def _times(table: pl.DataFrame, notation: Notation) -> tuple[Times, Indices | None]:
    """Return the times as written, and their offsets from UTC if they state any."""
    name, day = find_column(table, *TIME_NAMES), find_column(table, "date")
    if name is None and day is None:
        raise InputError("It has no column named 'timestamp'", "Give each epoch's date and time")
    in_two = name and day and name == find_column(table, "time") and _is_clock(table[name])
    read = parse_timestamps(table[str(day if in_two else name or day)], notation, continuous=True)
    times = read.clock
    if in_two:
        times += (parse_clock(table[str(name)]) * 1e6).round().cast(pl.Duration("us"))
    if empty := times.null_count():
        raise InputError(f"It has {counted(empty, 'row')} with no timestamp", "Delete those rows")
    offsets = read.utc_offset_s
    if offsets is not None and offsets.has_nulls():
        raise InputError("Only some timestamps state an offset from UTC", "Write them all alike")
    written = times.dt.round("1ms").to_numpy().astype("datetime64[ms]")
    return written, None if offsets is None else offsets.cast(pl.Int64).to_numpy()


def _is_clock(column: pl.Series) -> bool:
    """Tell times of day from full timestamps, which begin with a date."""
    first = column.head(1).cast(pl.String) if column.dtype != pl.Duration else pl.Series(["0:"])
    return first.str.contains(r"^(\d{1,2}:|1899-)").all()


def _fixed_clock(instants: Times, offsets: Indices) -> tuple[Times, Clock]:
    """Count from the first timestamp's offset, as a device that was set then would."""
    first = int(offsets[0])
    times = instants + first * SECOND
    description = "local time as in the timestamps" if offsets.any() else "UTC"
    return times, Clock(first, shifts_at(times, offsets - first), description, stated=True)


def _grid(times: Times) -> tuple[int, Indices]:
    """Return the length of an epoch, and the epoch of each of these sorted times."""
    if len(times) < 2:
        raise InputError("It has a single row", "Give a row for each epoch of the recording")
    seconds = times.astype(np.int64) / 1000
    check_span(seconds[0], seconds[-1])
    intervals = np.diff(seconds)
    _refuse_duplicates(times, intervals)
    usual = float(np.quantile(intervals, 0.5, method="lower"))
    epoch_s = round(usual)
    if not 1 <= epoch_s <= LONGEST_EPOCH_S or abs(usual - epoch_s) > EPOCH_TOLERANCE * epoch_s:
        raise InputError(
            f"Its rows are {usual:.4g} s apart",
            f"Epochs must last a whole number of seconds, from 1 to {LONGEST_EPOCH_S}",
        )
    index = np.floor((seconds - seconds[0]) / epoch_s + 0.5).astype(np.int64)
    if crowded := int((np.diff(index) == 0).sum()):
        raise InputError(
            f"Epochs last {epoch_s} s, but {counted(crowded, 'row comes', 'rows come')} sooner",
            "Give one length of epoch in a recording",
        )
    return epoch_s, index


def _refuse_duplicates(times: Times, intervals: np.ndarray) -> None:
    repeated = times[1:][intervals == 0]
    if not len(repeated):
        return
    remedy = "Keep one row for each epoch; rows of different recordings need a series_id column"
    if not (times.astype("datetime64[s]").astype(np.int64) % 60).any() and len(repeated) > 60:
        remedy += ". If a spreadsheet has cut off the seconds, use the original file"
    elif HOUR_S - LONGEST_EPOCH_S <= (repeated[-1] - repeated[0]) / SECOND < HOUR_S:
        remedy = "If the clocks went back then, give --timezone, with the rows in order of time"
    first = repeated[0].astype("datetime64[s]")
    raise InputError(
        f"It has {counted(len(repeated), 'duplicate timestamp')}, the first at {first}", remedy
    )


def _steps(table: pl.DataFrame, order: Indices) -> Indices:
    """Return the table's own steps if they count its epochs, or else count its rows."""
    name = find_column(table, "step")
    if name and table[name].dtype.is_numeric() and not table[name].has_nulls():
        steps = table[name].to_numpy()[order]
        if (steps % 1 == 0).all() and (steps[1:] > steps[:-1]).all():
            return steps.astype(np.int64)
    return np.arange(len(order))


def _nonwear(table: pl.DataFrame) -> Mask | None:
    name = find_column(table, "nonwear")
    if name is None or table[name].null_count() == table.height:
        return None
    return (numbers(table[name]).fill_null(0) > 0).to_numpy()
