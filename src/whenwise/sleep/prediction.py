"""``sleep predict``: from recordings to tables of nights, naps and ranked guesses."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from whenwise.core.errors import Failure, InputError, listing
from whenwise.core.export import write_csv
from whenwise.core.files import PathLike, unique_names
from whenwise.core.options import AS_WRITTEN, Device, Notation
from whenwise.core.report import Page
from whenwise.core.result import Result, Summary
from whenwise.core.run import open_run
from whenwise.sleep.detection import Detection, Guesses
from whenwise.sleep.method import builtin
from whenwise.sleep.model import Model, load
from whenwise.sleep.outputs import plots, report
from whenwise.sleep.outputs.actogram import Actogram, make_actogram
from whenwise.sleep.outputs.epoch_files import epochs_file, renamed
from whenwise.sleep.outputs.nights import ends, find_nights, main_sleeps, too_short
from whenwise.sleep.outputs.recordings import recording_row, recordings_table
from whenwise.sleep.outputs.tables import Row, events_table, naps_table, nights_table, numbered
from whenwise.sleep.reading.inputs import Batch, Recording, Recordings, distinct_id, find_sources
from whenwise.sleep.reading.zones import Zones
from whenwise.sleep.series import EVENTS, Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Prediction(Result):
    """The sleep found in a study. Each table is the CSV file of the same name."""

    nights: pl.DataFrame
    naps: pl.DataFrame
    events: pl.DataFrame
    recordings: pl.DataFrame
    actograms: Mapping[str, Actogram]
    detector: str
    notes: Sequence[str]
    failures: Sequence[Failure]
    # The content of each file in epochs/, unless it went straight to the output folder.
    _epoch_files: Mapping[str, bytes]

    def epochs(self, series_id: str) -> pl.DataFrame:
        """Return one recording's signals, sleep and non-wear, with a row for each epoch."""
        files = dict(self.recordings.select("series_id", "epochs_file").iter_rows())
        if series_id not in files:
            raise InputError(
                f"There is no recording {series_id!r}", f"The ids are {listing(files)}"
            )
        return pl.read_parquet(self.epochs_file(files[series_id]))

    def epochs_file(self, name: str) -> bytes:
        """Return the content of a file that the ``epochs_file`` column of ``recordings`` names."""
        return self._epoch_files.get(name) or Path(self.folder or "", name).read_bytes()

    def plot_actogram(self, series_id: str | None = None) -> Figure:
        """Draw one recording, by default the first, day by day."""
        return plots.actogram(self.actograms, series_id)

    def summary(self) -> Summary:
        return report.study_summary(self)

    def page(self) -> Page:
        return report.study_page(self)

    def write(self, folder: Path) -> None:
        for name in ("nights", "naps", "events", "recordings"):
            write_csv(getattr(self, name), folder / f"{name}.csv")
        (folder / "epochs").mkdir(exist_ok=True)
        for name in self.recordings["epochs_file"]:
            if not (folder / name).exists():
                (folder / name).write_bytes(self.epochs_file(name))


@dataclass(frozen=True)
class _Analysed:
    """All that is kept of one recording."""

    row: Row
    nights: pl.DataFrame
    naps: pl.DataFrame
    events: pl.DataFrame
    actogram: Actogram
    epochs: bytes


def predict(
    inputs: Recordings,
    *,
    model: Model | PathLike | None = None,
    timezone: str | None = None,
    device_timezone: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    scheduler: str | None = None,
    notation: Notation = AS_WRITTEN,
) -> Prediction:
    """Find onset, wake-up and sleep measures for each night of each recording.

    Args:
        inputs: Device files, epoch tables or folders of them; or polars or pandas tables.
        model: A trained model, or its folder. Without one, the built-in detector is used.
        timezone: Where the devices were worn, such as ``Europe/Berlin``. Without it, times are
            on the device's clock, which is an hour off local time after a clock change.
        device_timezone: Where their clocks were set, if that was elsewhere.
        out: A folder for the results. Give one for a large study: without it, every
            recording's epochs stay in memory.
    """
    zones = Zones(timezone, device_timezone)
    trained = model if model is None or isinstance(model, Model) else load(model)
    with open_run(out, overwrite, [inputs, model], jobs, device, scheduler) as run:
        batch = Batch(find_sources(inputs, zones, notation), partial(_analyse, trained))
        analysed = _gather(batch.stream(run, "Recordings"), run.staging)
        return run.finish(
            Prediction(
                pl.concat(one.nights for one in analysed),
                pl.concat(one.naps for one in analysed),
                numbered(one.events for one in analysed),
                recordings_table([one.row for one in analysed]),
                {str(one.row["series_id"]): one.actogram for one in analysed},
                "a trained model" if trained else "the built-in detector",
                batch.notes(),
                batch.failures,
                {str(one.row["epochs_file"]): one.epochs for one in analysed if one.epochs},
            )
        )


def _analyse(model: Model | None, recording: Recording) -> _Analysed:
    series, warnings = recording.series, list(recording.warnings)
    detect = model.detector.detect if model else builtin.detect
    detection = _no_sleep(series) if too_short(series) else detect(series)
    if model and (lacking := model.detector.lacking(series)):
        warnings.append(f"It has no {listing(lacking)}, which the model learned from.")
    found, naps = find_nights(series, detection.periods, detection.nonwear)
    nights, nap_rows = nights_table(series, detection, found), naps_table(series, detection, naps)
    origin = {"file": str(recording.source), "warnings": " ".join(warnings) or None}
    return _Analysed(
        recording_row(series, detection, nights, nap_rows) | origin | dict(series.facts),
        nights,
        nap_rows,
        events_table(series, detection.guesses),
        make_actogram(series, main_sleeps(found), ends(naps), detection.nonwear),
        epochs_file(series, detection, main_sleeps(found)),
    )


def _no_sleep(series: Series) -> Detection:
    none = Guesses(np.empty(0, np.int64), np.empty(0))
    absent = series.missing if series.nonwear is None else series.missing | series.nonwear
    return Detection(dict.fromkeys(EVENTS, none), (), np.zeros(len(series), bool), absent)


def _gather(stream: Iterable[_Analysed], staging: Path | None) -> list[_Analysed]:
    """Give the recordings distinct ids and files, and move their epochs to disk as they come."""
    by_id: dict[str, _Analysed] = {}
    for one in stream:
        series_id = distinct_id(str(one.row["series_id"]), by_id)
        one = one if series_id == one.row["series_id"] else _renamed(one, series_id)
        if staging:
            (staging / str(len(by_id))).write_bytes(one.epochs)
        by_id[series_id] = replace(one, epochs=b"") if staging else one
    if staging:
        (staging / "epochs").mkdir()
    for number, (one, name) in enumerate(zip(by_id.values(), unique_names(by_id), strict=True)):
        one.row["epochs_file"] = file = f"epochs/{name}.parquet"
        if staging:
            (staging / str(number)).rename(staging / file)
    return list(by_id.values())


def _renamed(one: _Analysed, series_id: str) -> _Analysed:
    warning = f"Its id in the file is {one.row['series_id']}, which another recording has too."
    warnings = " ".join(str(text) for text in (warning, one.row["warnings"]) if text)
    nights, naps, events = (
        table.with_columns(series_id=pl.lit(series_id))
        for table in (one.nights, one.naps, one.events)
    )
    row = one.row | {"series_id": series_id, "warnings": warnings}
    return _Analysed(row, nights, naps, events, one.actogram, renamed(one.epochs, series_id))
