"""``sleep check``: what is understood of the recordings and labels, and what is wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import polars as pl

from whenwise.core.errors import counted, listing
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.result import Check
from whenwise.core.run import open_run
from whenwise.core.tables import TableSource
from whenwise.sleep.clock import DAY_S
from whenwise.sleep.outputs.nights import too_short
from whenwise.sleep.outputs.recordings import describe, recordings_table
from whenwise.sleep.outputs.report import clock_sentence
from whenwise.sleep.outputs.tables import Row
from whenwise.sleep.reading.dating import refuse_misdated, votes_for_a_day_earlier
from whenwise.sleep.reading.inputs import Batch, Recording, Recordings, find_sources
from whenwise.sleep.reading.label_tables import read_labels
from whenwise.sleep.reading.labels import LabelSheet
from whenwise.sleep.reading.zones import Zones

NOTABLE_MISSING_SHARE = 0.1
RECORDING_COLUMNS = ("start", "end", "days", "epoch_s", "signals", "missing_min", "labelled_nights")
DEVICE_COLUMNS = (
    "device",
    "rate_hz",
    "gaps",
    "gap_min",
    "idle_min",
    "damaged_blocks",
    "clipped_min",
)
CALIBRATION_COLUMNS = ("calibration_error_before_mg", "calibration_error_after_mg", "calibration")


def check(
    inputs: Recordings,
    *,
    labels: TableSource | None = None,
    timezone: str | None = None,
    device_timezone: str | None = None,
    jobs: int | None = None,
    notation: Notation = AS_WRITTEN,
) -> Check:
    """Read recordings, and labels if given, as ``predict`` and ``train`` would. Write nothing."""
    zones = Zones(timezone, device_timezone)
    sheet = None if labels is None else read_labels(labels, notation)
    with open_run(None, jobs=jobs) as run:
        batch = Batch(find_sources(inputs, zones, notation), partial(_inspect, sheet))
        rows, votes = zip(*batch.stream(run, "Recordings"), strict=True)
    table = recordings_table(rows)
    attention = [*_warnings(rows), *batch.notes()]
    span = _span_text(float(table["seconds"].sum()))
    found = [
        f"Read {counted(table.height, 'recording')}, {span} in all.",
        clock_sentence(table["clock"].unique(maintain_order=True).to_list()),
    ]
    if sheet:
        refuse_misdated(list(chain(*votes)), sheet.source)
        attention += sheet.account_for(table["series_id"].to_list())
        people = counted(table["person"].drop_nulls().n_unique(), "person", "people")
        found.append(
            f"Labelled: {counted(int(table['labelled_nights'].sum()), 'night')} of {people}."
        )
    views = {
        "Recordings": _view(table, RECORDING_COLUMNS),
        "Devices": _view(table, DEVICE_COLUMNS),
        "Calibration": _view(table, CALIBRATION_COLUMNS),
    }
    return Check(found, attention, {t: v for t, v in views.items() if v.height}, batch.failures)


def _inspect(sheet: LabelSheet | None, recording: Recording) -> tuple[Row, list[int]]:
    series = recording.series
    warnings = list(recording.warnings)
    if (missing := series.missing.mean()) > NOTABLE_MISSING_SHARE:
        warnings.append(f"It has no data for {missing:.0%} of its span.")
    row: Row = {"series_id": series.series_id, "seconds": len(series) * series.epoch_s}
    row |= describe(series) | dict(series.facts) | {"warnings": " ".join(warnings)}
    row |= {"labelled_nights": None, "person": None, "too_short": too_short(series)}
    if not (sheet and (marks := sheet.of(series.series_id))):
        return row, []
    placed = marks.place(series)
    row |= {"labelled_nights": len(placed.nights), "person": placed.person}
    return row, votes_for_a_day_earlier(series, marks)


def _warnings(rows: Sequence[Row]) -> Iterator[str]:
    yield from (f"{row['series_id']}: {row['warnings']}" for row in rows if row["warnings"])
    if short := [row["series_id"] for row in rows if row["too_short"]]:
        yield f"Shorter than a night, and so will give epochs but no sleep: {listing(short)}."
    ids = Counter(row["series_id"] for row in rows)
    if repeated := [series_id for series_id, count in ids.items() if count > 1]:
        yield f"More than one recording has the id {listing(repeated)}; predict numbers them."


def _span_text(seconds: float) -> str:
    return f"{seconds / DAY_S:,.1f} days" if seconds >= DAY_S else f"{seconds / 60:,.1f} minutes"


def _view(table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Show these columns, for the recordings that have any of them."""
    present = [name for name in columns if name in table and table[name].count()]
    known = pl.any_horizontal(False, *(pl.col(name).is_not_null() for name in present))
    shown = table.filter(known).select("series_id", *present)
    # As text, for the terminal would give small numbers more decimals than large ones.
    return shown.with_columns(pl.selectors.ends_with("_min", "_mg").round(1).cast(pl.String))
