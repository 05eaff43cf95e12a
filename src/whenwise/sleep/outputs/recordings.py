"""The row of recordings.csv: one recording's wear, mean sleep and rhythm."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from whenwise.sleep.clock import DAY_S, circular_difference, circular_mean, clock_text
from whenwise.sleep.detection import Detection
from whenwise.sleep.outputs.nights import OK, too_short
from whenwise.sleep.outputs.rhythm import rhythm_measures
from whenwise.sleep.outputs.tables import Row
from whenwise.sleep.series import Series

FRIDAY_AND_SATURDAY = (5, 6)
CLOCK_TIMES = ("onset", "wakeup", "midpoint")
AMOUNTS = ("window_min", "sleep_min", "waso_min", "efficiency", "awakenings")


def describe(series: Series) -> Row:
    """Say what a recording is, before any sleep is looked for."""
    start, end = series.clock.iso(series.device_time([0, len(series)]))
    return {
        "start": start,
        "end": end,
        "days": _days(series, len(series)),
        "epoch_s": series.epoch_s,
        "signals": " ".join(series.signals),
        "missing_min": round(int(series.missing.sum()) * series.epoch_s / 60, 1),
        "clock": series.clock.description,
    }


def recording_row(
    series: Series, detection: Detection, nights: pl.DataFrame, naps: pl.DataFrame
) -> Row:
    """Sum up one recording. Means are over the nights that have an answer."""
    valid = nights.filter(pl.col("status") == OK)
    rhythm = rhythm_measures(series, detection.asleep, ~detection.nonwear)
    return {
        "series_id": series.series_id,
        "status": _status(series, nights["status"].to_list()),
        "nights": nights.height,
        "valid_nights": valid.height,
        "worn_days": _days(series, int((~detection.nonwear).sum())),
        **_means(valid, "mean", AMOUNTS),
        **_week(valid),
        "naps": naps.height,
        "nap_min": round(float(naps["sleep_min"].sum()), 2),
        **{name: round(v, 4) if isinstance(v, float) else v for name, v in rhythm.items()},
        **describe(series),
    }


def recordings_table(rows: Sequence[Row]) -> pl.DataFrame:
    """Join the rows, giving a column its usual type even if no recording has a value for it."""
    table = pl.DataFrame(rows, infer_schema_length=None, strict=False)
    empty = pl.selectors.by_dtype(pl.Null)
    text = empty & pl.selectors.ends_with(*CLOCK_TIMES, "_start", "warnings")
    return table.cast({text: pl.String}).cast({empty: pl.Float64})


def _days(series: Series, epochs: int) -> float:
    return round(epochs * series.epoch_s / DAY_S, 3)


def _status(series: Series, statuses: Sequence[str]) -> str:
    if OK in statuses:
        return OK
    if too_short(series):
        return "too short: the recording is shorter than a night"
    if not statuses:
        return "too short: the recording covers no night"
    return f"no valid night: {'; '.join(dict.fromkeys(statuses))}"


def mean_time(nights: pl.DataFrame, column: str) -> float | None:
    """Return the mean local time of day, in seconds, of a column of ISO 8601 timestamps."""
    of_day = nights[column].str.slice(len("2024-01-31T"), len("23:59:59")).str.to_time("%T")
    return circular_mean(of_day.cast(pl.Int64).to_numpy() / 1e9)


def _means(nights: pl.DataFrame, prefix: str, amounts: Sequence[str]) -> Row:
    times = {name: clock_text(mean_time(nights, name)) for name in CLOCK_TIMES}
    means = nights.select(pl.col(amounts).mean().round(3)).row(0, named=True)
    return {f"{prefix}_{name}": value for name, value in (times | means).items()}


def _week(valid: pl.DataFrame) -> Row:
    is_weekend = pl.col("night").dt.weekday().is_in(FRIDAY_AND_SATURDAY)
    parts = {"weekday": valid.filter(~is_weekend), "weekend": valid.filter(is_weekend)}
    row: Row = {}
    for name, nights in parts.items():
        row |= {f"{name}_nights": nights.height} | _means(nights, name, AMOUNTS[:2])
    work, free = (mean_time(nights, "midpoint") for nights in parts.values())
    lag = None if work is None or free is None else round(circular_difference(free, work) / 60, 1)
    return row | {"social_jet_lag_min": lag}
