"""``sleep evaluate``: a folder of predictions against labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from whenwise.core.cells import numbers
from whenwise.core.columns import require_columns
from whenwise.core.dates import parse_timestamps
from whenwise.core.errors import InputError, listing
from whenwise.core.export import write_csv, write_json
from whenwise.core.files import PathLike, as_paths
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.report import Page
from whenwise.core.result import Result, Summary
from whenwise.core.run import open_run
from whenwise.core.tables import TableSource, read_table
from whenwise.sleep.detection import Guesses
from whenwise.sleep.outputs import plots, score_report
from whenwise.sleep.outputs.actogram import Actogram, make_actogram
from whenwise.sleep.outputs.agreement import Comparison, agreement_scores, compare
from whenwise.sleep.outputs.epoch_files import read_epochs_file
from whenwise.sleep.prediction import Prediction
from whenwise.sleep.reading.dating import refuse_misdated, votes_for_a_day_earlier
from whenwise.sleep.reading.label_tables import read_labels
from whenwise.sleep.reading.labels import Marks, epoch_of_step
from whenwise.sleep.series import EVENTS, Indices, Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = {
    "recordings": ("series_id", "epochs_file"),
    "events": ("series_id", "step", "event", "score"),
    "nights": ("series_id", "onset", "wakeup"),
    "naps": ("series_id", "onset", "wakeup"),
}


@dataclass(repr=False)
class Evaluation(Result):
    """How well predictions agree with labels.

    Attributes:
        scores: The content of scores.json.
        pairs: Each labelled night beside the detected one, as in agreement.csv.
    """

    scores: dict[str, Any]
    pairs: pl.DataFrame
    actograms: Mapping[str, Actogram]
    notes: Sequence[str]

    def plot_agreement(self) -> Figure:
        """Draw Bland-Altman plots of onset, wake-up and duration."""
        return plots.bland_altman(self.pairs, self.scores)

    def plot_precision(self) -> Figure:
        """Draw event AP against the tolerance."""
        return plots.precision(self.scores)

    def plot_actogram(self, series_id: str | None = None) -> Figure:
        """Draw one recording, by default the first, with its labels."""
        return plots.actogram(self.actograms, series_id)

    def summary(self) -> Summary:
        return score_report.agreement_summary(self.scores, self.notes)

    def page(self) -> Page:
        summary = self.summary()
        sections = score_report.agreement_sections(self.scores, self.pairs, self.actograms)
        return Page("Sleep: agreement with labels", summary.found, summary.attention, sections)

    def write(self, folder: Path) -> None:
        write_json(self.scores, folder / "scores.json")
        write_csv(self.pairs, folder / "agreement.csv")


def evaluate(
    predicted: Prediction | PathLike,
    *,
    labels: TableSource,
    out: PathLike | None = None,
    overwrite: bool = False,
    notation: Notation = AS_WRITTEN,
) -> Evaluation:
    """Score predictions: event AP by tolerance, errors, and limits of agreement.

    Args:
        predicted: What ``predict`` returned, or the folder that it wrote.
        labels: Events, a diary or a corrected nights.csv; a path or a table.
    """
    with open_run(out, overwrite, [predicted, labels], jobs=1) as run:
        sheet = read_labels(labels, notation)
        tables = _tables(predicted)
        files = dict(tables.pop("recordings").iter_rows())
        notes = [*sheet.cautions, *sheet.account_for(files)]
        compared, votes, actograms = [], [], {}
        for series_id, file in files.items():
            if marks := sheet.of(series_id):
                own = {name: rows.filter(series_id=series_id) for name, rows in tables.items()}
                series = read_epochs_file(_epochs(predicted, file), series_id)
                comparison, actograms[series_id] = _compare(series, marks, own, notation)
                compared.append(comparison)
                votes += votes_for_a_day_earlier(series, marks)
        refuse_misdated(votes, sheet.source)
        pairs = pl.concat(comparison.pairs for comparison in compared)
        return run.finish(Evaluation(agreement_scores(compared), pairs, actograms, notes))


def _tables(predicted: Prediction | PathLike) -> dict[str, pl.DataFrame]:
    if isinstance(predicted, Prediction):
        return {name: getattr(predicted, name).select(names) for name, names in COLUMNS.items()}
    (folder,) = as_paths(predicted)
    files = {name: folder / f"{name}.csv" for name in COLUMNS}
    if absent := [file.name for file in files.values() if not file.is_file()]:
        raise InputError(
            f"It has no {listing(absent)}", "Give the folder that `sleep predict` wrote", predicted
        )
    tables = {}
    for name, file in files.items():
        table = read_table(file, COLUMNS[name], text=["series_id"], allow_empty=True)
        tables[name] = require_columns(table, COLUMNS[name], file).select(COLUMNS[name])
    return {name: table.cast({"series_id": pl.String}) for name, table in tables.items()}


def _epochs(predicted: Prediction | PathLike, name: str) -> Path | bytes:
    if isinstance(predicted, Prediction):
        return predicted.epochs_file(name)
    return as_paths(predicted)[0] / "epochs" / Path(name).name


def _compare(
    series: Series, marks: Marks, tables: Mapping[str, pl.DataFrame], notation: Notation
) -> tuple[Comparison, Actogram]:
    labels = marks.place(series)
    guesses = {}
    for event in EVENTS:
        rows = tables["events"].filter(pl.col("event").cast(pl.String) == event).drop_nulls()
        index = epoch_of_step(series, numbers(rows["step"]).cast(pl.Int64).to_numpy())
        guesses[event] = Guesses(index, numbers(rows["score"]).to_numpy())
    main, naps = (_ends(series, tables[name], notation) for name in ("nights", "naps"))
    absent = series.missing if series.nonwear is None else series.nonwear
    return compare(series, labels, guesses, main), make_actogram(series, main, naps, absent, labels)


def _ends(series: Series, sleeps: pl.DataFrame, notation: Notation) -> Indices:
    """Return the onset and wake-up epochs of the rows that have both."""
    times = sleeps.drop_nulls().unpivot(EVENTS)["value"].alias("onset or wakeup")
    if times.is_empty():
        return np.empty((0, 2), np.int64)
    read = parse_timestamps(times, notation)
    offsets = [None] * len(times) if read.utc_offset_s is None else read.utc_offset_s
    epochs = [series.epoch_at(*moment) for moment in zip(read.clock, offsets, strict=True)]
    return np.round(epochs).astype(np.int64).reshape(2, -1).T
