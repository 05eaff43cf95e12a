"""The files in epochs/: what was seen and decided in each epoch of one recording."""

from __future__ import annotations

import io
import json
from pathlib import Path

import numpy as np
import polars as pl

from whenwise.core.errors import InputError
from whenwise.sleep.clock import SECOND, Clock
from whenwise.sleep.detection import Detection
from whenwise.sleep.outputs.nights import too_short
from whenwise.sleep.reading.epoch_tables import spread, steps_on_grid
from whenwise.sleep.series import MOVEMENT, Indices, Series

METADATA_KEY = "whenwise"
SLEEP_COLUMNS = ("asleep", "main_sleep")


def epochs_file(series: Series, detection: Detection, main: Indices) -> bytes:
    """Write a row for each epoch of the input. ``main`` holds the main sleeps' ends."""
    in_main = np.zeros(len(series), bool)
    for onset, wakeup in main:
        in_main[onset:wakeup] = True
    times, steps = series.device_time(), series.step(np.arange(len(series)))
    table = pl.DataFrame(
        {
            "series_id": series.series_id,
            "step": steps,
            "timestamp": series.clock.iso(times),
            "device_time": times,
            **series.signals,
            "asleep": detection.asleep,
            "main_sleep": in_main,
            "nonwear": detection.nonwear,
        }
    )
    if too_short(series):  # no sleep is looked for, which is not the same as finding none
        table = table.with_columns(pl.lit(None, pl.Boolean).alias(name) for name in SLEEP_COLUMNS)
    in_input = np.append(np.diff(steps) > 0, True)
    clock = series.clock
    about = {
        "epoch_s": series.epoch_s,
        "utc_offset_s": clock.utc_offset_s,
        "shifts": [(str(since), shift) for since, shift in clock.shifts],
        "description": clock.description,
        "stated": clock.stated,
    }
    return _to_bytes(table.filter(in_input).fill_nan(None), json.dumps(about))


def renamed(file: bytes, series_id: str) -> bytes:
    """Give an epochs file another series id."""
    about = pl.read_parquet_metadata(io.BytesIO(file))[METADATA_KEY]
    return _to_bytes(pl.read_parquet(file).with_columns(series_id=pl.lit(series_id)), about)


def read_epochs_file(file: Path | bytes, series_id: str) -> Series:
    """Read back a recording's movement, non-wear and clock, as ``predict`` saw them."""
    try:
        content = file.read_bytes() if isinstance(file, Path) else file
        about = json.loads(pl.read_parquet_metadata(io.BytesIO(content))[METADATA_KEY])
        table = pl.scan_parquet(content).drop("series_id", "timestamp").collect()
    except (OSError, KeyError, pl.exceptions.PolarsError):
        raise InputError(
            "This file is missing, or is no longer as predict wrote it", "Run predict again", file
        ) from None
    times = table["device_time"].to_numpy()
    index = (times - times[0]) // (about["epoch_s"] * SECOND)
    shifts = tuple((np.datetime64(since), shift) for since, shift in about["shifts"])
    return Series(
        series_id,
        times[0],
        about["epoch_s"],
        {name: spread(table[name].to_numpy(), index, np.nan) for name in MOVEMENT if name in table},
        nonwear=spread(table["nonwear"].to_numpy(), index, True),
        steps=steps_on_grid(table["step"].to_numpy(), index),
        clock=Clock(about["utc_offset_s"], shifts, about["description"], about["stated"]),
    )


def _to_bytes(table: pl.DataFrame, about: str) -> bytes:
    file = io.BytesIO()
    table.write_parquet(file, compression_level=1, metadata={METADATA_KEY: about})
    return file.getvalue()
