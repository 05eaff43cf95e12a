"""The rows of nights.csv, naps.csv and events.csv for one recording."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from whenwise.core.windows import runs
from whenwise.sleep.detection import Detection, Guesses, Period
from whenwise.sleep.outputs.nights import Night, may_run_over
from whenwise.sleep.series import EVENTS, Event, Series

Row = dict[str, object]

SHORTEST_AWAKENING_MIN = 1
DOUBTFUL_CONFIDENCE = 0.4
SECOND_SLEEP_MIN, SECOND_SLEEP_WITHIN_MIN = 60, 3 * 60
NOTABLE_NONWEAR_MIN, NEAR_NONWEAR_MIN = 5, 15
PLAUSIBLE_WINDOW_MIN = (3 * 60, 14 * 60)

_SLEEP = {
    "onset": pl.String,
    "wakeup": pl.String,
    "window_min": pl.Float64,
    "sleep_min": pl.Float64,
    "waso_min": pl.Float64,
    "efficiency": pl.Float64,
    "awakenings": pl.Int64,
    "midpoint": pl.String,
    "nonwear_min": pl.Float64,
    "confidence": pl.Float64,
}
NIGHTS = pl.Schema(
    {"series_id": pl.String, "night": pl.Date, **_SLEEP, "status": pl.String, "doubt": pl.String}
)
NAPS = pl.Schema({"series_id": pl.String, "date": pl.Date, **_SLEEP})


def nights_table(series: Series, detection: Detection, nights: Sequence[Night]) -> pl.DataFrame:
    """Return one row for every night, with its measures or the reason that it has none."""
    rows = []
    for night in nights:
        row: Row = {"series_id": series.series_id, "night": night.evening, "status": night.status}
        if night.main is None:
            row["nonwear_min"] = _minutes(series, detection.nonwear[night.hours].sum())
        else:
            row |= _measures(series, detection, night.main)
            row["doubt"] = _doubt(series, detection, night.main)
        rows.append(row)
    return pl.DataFrame(rows, schema=NIGHTS)


def naps_table(series: Series, detection: Detection, naps: Sequence[Period]) -> pl.DataFrame:
    """Return one row for every nap or second sleep, dated by the day on which it begins."""
    days = series.local_time([nap.onset for nap in naps]).astype("datetime64[D]").tolist()
    rows = [
        {"series_id": series.series_id, "date": day} | _measures(series, detection, nap)
        for day, nap in zip(days, naps, strict=True)
    ]
    return pl.DataFrame(rows, schema=NAPS)


def events_table(series: Series, guesses: Mapping[Event, Guesses]) -> pl.DataFrame:
    """Return the ranked guesses in order of time."""
    index = np.concatenate([guesses[event].index for event in EVENTS]).clip(0, len(series) - 1)
    counts = [len(guesses[event]) for event in EVENTS]
    return pl.DataFrame(
        {
            "series_id": pl.repeat(series.series_id, len(index), dtype=pl.String, eager=True),
            "step": series.step(index),
            "event": pl.Series(EVENTS).gather(np.repeat([0, 1], counts)),
            "score": np.concatenate([guesses[event].score for event in EVENTS], dtype=np.float64),
            "timestamp": series.clock.iso(series.device_time(index)),
        }
    ).sort("step", "event")


def numbered(events: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Join the recordings' guesses into events.csv."""
    return pl.concat(events).with_row_index("row_id")


def _minutes(series: Series, epochs: int | np.integer) -> float:
    return round(int(epochs) * series.epoch_s / 60, 2)


def _measures(series: Series, detection: Detection, period: Period) -> Row:
    span = slice(period.onset, period.wakeup)
    asleep, absent = detection.asleep[span], detection.nonwear[span]
    awake = ~asleep & ~absent
    starts, stops = runs(awake)
    times = series.device_time([period.onset, period.wakeup])
    onset, wakeup, midpoint = series.clock.iso(np.append(times, times[0] + np.diff(times) // 2))
    return {
        "onset": onset,
        "wakeup": wakeup,
        "window_min": _minutes(series, len(asleep)),
        "sleep_min": _minutes(series, asleep.sum()),
        "waso_min": _minutes(series, awake.sum()),
        "efficiency": round(float(asleep.mean()), 4),
        "awakenings": int(((stops - starts) * series.epoch_s >= 60 * SHORTEST_AWAKENING_MIN).sum()),
        "midpoint": midpoint,
        "nonwear_min": _minutes(series, absent.sum()),
        "confidence": round(period.confidence, 3),
    }


def _doubt(series: Series, detection: Detection, main: Period) -> str | None:
    """Say why a person should look at this night, if there is a reason."""
    window_min = _minutes(series, main.wakeup - main.onset)
    near = series.epochs_in(NEAR_NONWEAR_MIN)
    lost_min = _minutes(
        series, detection.nonwear[max(main.onset - near, 0) : main.wakeup + near].sum()
    )
    reach = series.epochs_in(SECOND_SLEEP_WITHIN_MIN)
    before, after = (
        slice(max(main.onset - reach, 0), main.onset),
        slice(main.wakeup, main.wakeup + reach),
    )
    nearby_min = _minutes(series, detection.asleep[before].sum() + detection.asleep[after].sum())
    at_start, at_end = may_run_over(series, main)
    reasons = {
        "low confidence": main.confidence < DOUBTFUL_CONFIDENCE,
        "very short": window_min < PLAUSIBLE_WINDOW_MIN[0],
        "very long": window_min > PLAUSIBLE_WINDOW_MIN[1],
        "a second sleep close by": nearby_min >= SECOND_SLEEP_MIN,
        "at the start of the recording": at_start,
        "at the end of the recording": at_end,
        "next to non-wear or a gap": lost_min >= NOTABLE_NONWEAR_MIN,
    }
    return "; ".join(reason for reason, holds in reasons.items() if holds) or None
