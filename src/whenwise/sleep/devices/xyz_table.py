"""Plain tables with a row for each sample: time, x, y, z and perhaps temperature."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.core.columns import find_column
from whenwise.core.errors import InputError
from whenwise.core.options import Notation
from whenwise.sleep.devices.columns import axis_columns, time_columns
from whenwise.sleep.devices.limits import check_rate, check_span, no_samples
from whenwise.sleep.devices.samples import Chunk, Pause, RawRecording
from whenwise.sleep.devices.text_table import TextTable, TimeReader, read_numbers

BATCH_ROWS = 1 << 20
EPOCH_TABLE_NAMES = ("series_id", "anglez", "activity")
UNITS_PER_G = {"g": 1.0, "m/s²": 9.80665, "mg": 1000.0}
GRAVITY_WITHIN = (0.7, 2.0)
LARGEST_G = 1_000
# Axivity's software writes no header: a time with its fraction, then x, y and z.
_BARE_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+")

Batches = Callable[[], Iterator[pl.DataFrame]]
Floats = NDArray[np.float64]


def text_batches(table: TextTable) -> Batches | None:
    """Return the way to a text file's samples, or None if it is no such table."""
    first = table.rows[0] if table.rows else []
    if len(first) >= len("txyz") and _BARE_TIME.fullmatch(first[0]):
        return partial(table.batches, 0, {"time": 0, "x": 1, "y": 2, "z": 3})
    for line, row in enumerate(table.rows):
        if columns := _sample_columns(row):
            return partial(table.batches, line + 1, columns)
    return None


def parquet_batches(path: Path) -> Batches | None:
    """Return the way to a Parquet file's samples, or None if it is no such table."""
    try:
        table = pl.scan_parquet(path, glob=False)
        header = table.collect_schema().names()
    except (pl.exceptions.PolarsError, OSError):
        return None
    columns = {name: header[n] for name, n in _sample_columns(header).items()}

    def batches() -> Iterator[pl.DataFrame]:
        for first in range(0, table.select(pl.len()).collect().item(), BATCH_ROWS):
            yield table.select(**columns).slice(first, BATCH_ROWS).collect()

    return batches if columns else None


def _sample_columns(header: Sequence[str]) -> dict[str, int]:
    axes = axis_columns(header)
    if not axes or not (times := time_columns(header)) or find_column(header, *EPOCH_TABLE_NAMES):
        return {}
    temperature = find_column(header, "temperature", "temp")
    return axes | times | ({"temperature": header.index(temperature)} if temperature else {})


def open_table(batches: Batches, notation: Notation) -> RawRecording:
    """Open a table, taking its rate and its unit from the first batch with samples."""
    clock = TimeReader(notation)
    first = next((rows for rows in _samples(batches, clock, notation) if len(rows[0]) > 1), None)
    if first is None:
        raise no_samples()
    time, values, _ = first
    rate_hz, unit = check_rate(_rate_hz(time)), _unit(values[:3])

    def chunks() -> Iterator[Chunk]:
        latest = -np.inf
        for time, values, damaged in _samples(batches, clock, notation):
            refuse_going_back(np.r_[latest, time])
            latest = time.max(initial=latest)
            values[:3] /= UNITS_PER_G[unit]
            yield sample_rows(time, values, rate_hz, Pause.LOST, damaged)

    device = f"table of samples in {unit}"
    return RawRecording(device, rate_hz, chunks, utc_offset=clock.utc_offset)


def _samples(
    batches: Batches, clock: TimeReader, notation: Notation
) -> Iterator[tuple[Floats, Floats, int]]:
    """Yield the times and values of rows with a sample, and the number that have part of one."""
    for table in batches():
        names = [name for name in ("x", "y", "z", "temperature") if name in table.columns]
        values = read_numbers(table, names, notation)
        known = np.isfinite(values[:3])
        keep = np.logical_and.reduce(known) & values[:3].any(axis=0)
        # The time is read last, since in a row that is cut short it may be no time at all.
        time = clock.seconds(table.filter(keep)) if keep.any() else np.empty(0)
        timed = np.isfinite(time)
        damaged = (known.any(axis=0) & ~known.all(axis=0)).sum() + (~timed).sum()
        yield time[timed], values.compress(keep, axis=1).compress(timed, axis=1), int(damaged)


def sample_rows(
    time: Floats, values: Floats, rate_hz: float, pause: Pause, damaged: int = 0
) -> Chunk:
    """Make a block of each row. Three zeros are how exports write that there is no sample."""
    xyz = values[:3]
    sound = np.abs(xyz).max(axis=0) < LARGEST_G
    keep = sound & xyz.any(axis=0)
    return Chunk(
        start=time[keep],
        count=np.ones(keep.sum(), np.int64),
        step_s=1 / rate_hz,
        xyz=xyz.compress(keep, axis=1).astype(np.float32, order="C"),
        temperature=values[3, keep] if len(values) > len(xyz) else None,
        pause=np.full(keep.sum(), pause),
        damaged=damaged + int((~sound).sum()),
    )


def refuse_going_back(time: Floats) -> None:
    """Refuse rows that are out of order, since nothing tells which of them to believe."""
    time = time[np.isfinite(time)]
    if len(time):
        check_span(time.min(), time.max())
    if len(back := np.flatnonzero(np.diff(time) < 0)):
        raise InputError(
            f"Its time goes back after {np.datetime64(int(time[back[0]]), 's')}",
            "Keep one recording in a file and sort it by time; if the clocks changed then, write "
            "each time with its offset, like 2024-10-27T02:30:00.010+01:00",
        )


def _rate_hz(time: Floats) -> float:
    """Count rows over the time that they cover, leaving out gaps. Rows may share a timestamp."""
    refuse_going_back(time)
    new = np.flatnonzero(np.diff(time, prepend=-np.inf))
    seconds, rows = np.diff(time[new]), np.diff(new)
    if not len(seconds) or (np.median(seconds) > 1 and np.median(rows) > 1):
        raise InputError(
            "Its times are too coarse to place the samples", "Write them to the second or finer"
        )
    usual = seconds <= 3 * np.median(seconds)
    return float(f"{rows[usual].sum() / seconds[usual].sum():.4g}")


def _unit(xyz: Floats) -> str:
    """Tell the unit from gravity, which a wrist's acceleration is mostly made of."""
    typical = np.median(np.hypot.reduce(xyz, axis=0))
    for unit, per_g in UNITS_PER_G.items():
        if GRAVITY_WITHIN[0] <= typical / per_g <= GRAVITY_WITHIN[1]:
            return unit
    raise InputError(
        f"Its samples typically have a length of {typical:.3g}, which is not gravity in g, mg "
        "or m/s²",
        "Export unfiltered acceleration, with gravity, in one of these units",
    )
