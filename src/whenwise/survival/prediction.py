"""`predict`: risks and curves for new patients, and what `evaluate` will need to know."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from whenwise.core.columns import find_column
from whenwise.core.errors import counted, listing
from whenwise.core.export import write_csv, write_json
from whenwise.core.files import PathLike
from whenwise.core.options import AS_WRITTEN, Device, Notation
from whenwise.core.report import Page, Plot, Section, Table
from whenwise.core.result import Result, Summary
from whenwise.core.run import Run, open_run
from whenwise.core.tables import TableSource
from whenwise.survival.cohort import Floats
from whenwise.survival.model import Model, Patients, Times, check_times, load
from whenwise.survival.outputs import plots
from whenwise.survival.reading.features import differences, unify_case
from whenwise.survival.reading.identifiers import names_patients
from whenwise.survival.reading.matching import fingerprints, is_key, table_fingerprint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PREDICTIONS_NAME, CURVES_NAME, RECORD_NAME = "predictions.csv", "curves.parquet", "prediction.json"
BATCH_ROWS = 5000
PERCENTILES_DRAWN = (5, 25, 50, 75, 95)


@dataclass(repr=False)
class Prediction(Result):
    """What `predict` found. `predictions` and `curves` are polars tables in the input's order."""

    model: Model
    patients: Patients
    risk: Floats
    times: tuple[float, ...]

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """The id or `row`, `risk`, `median_time` and `survival_at_T` of every patient."""
        table = self.model.tabulate(self.patients.keys, self.risk, self.times)
        if self.patients.id is None and self._id:
            table = table.with_columns(self.patients.table[self._id])
        if subgroup := self.model.roles.subgroup and find_column(
            self.patients.table, self.model.roles.subgroup
        ):
            table = table.with_columns(subgroup=unify_case(self.patients.table[subgroup]))
        return table

    @property
    def curves(self) -> pl.DataFrame:
        """A row for every patient and time, with `survival`."""
        return self._curves().collect()

    def plot_risks(self) -> Figure:
        """How the risks are spread."""
        return plots.risk_histogram(self.risk)

    def plot_curves(self) -> Figure:
        """The predicted curves of patients from low to high risk."""
        grid = self.model.ensemble.grid
        risks = np.percentile(self.risk, PERCENTILES_DRAWN, method="nearest")
        labels = [f"{percentile}th percentile of risk" for percentile in PERCENTILES_DRAWN]
        if len(self.risk) <= len(PERCENTILES_DRAWN):
            risks, labels = self.risk, self.patients.keys.to_series().cast(pl.String).to_list()
        curves = self.model.ensemble.survival(risks, grid)
        return plots.predicted_curves(grid, curves, labels, self.model.roles.time)

    def summary(self) -> Summary:
        time, end = self.model.roles.time, self.model.ensemble.grid[-1]
        horizon = min(max(self.times), end)
        free = self.model.ensemble.survival(self.risk, [horizon])
        found = [
            f"Predicted {counted(len(self.risk), 'patient')}: on average a {free.mean():.0%} "
            f"chance of being free of the event at {time} = {horizon:g}."
        ]
        if unreached := self.predictions["median_time"].null_count():
            found.append(
                f"median_time is empty for {counted(unreached, 'patient')} whose curve is still "
                f"above a half at {end:g}, beyond which too few training patients were followed."
            )
        return Summary(found, self._attention)

    def write(self, folder: Path) -> None:
        write_csv(self.predictions, folder / PREDICTIONS_NAME)
        self._curves().sink_parquet(folder / CURVES_NAME)
        write_json(self.record, folder / RECORD_NAME)

    def page(self) -> Page:
        summary = self.summary()
        highest = self.predictions.sort("risk", descending=True, maintain_order=True)
        risks = (
            "A risk of 0 is the average training patient's, and 1 is a standard deviation above."
        )
        sections = [
            Section(
                "Survival curves",
                [Plot.of(self.plot_curves(), "curves.parquet has every patient's curve.")],
            ),
            Section("Risks", [Plot.of(self.plot_risks(), risks)]),
            Section(
                "Patients, highest risk first",
                [Table(highest, "predictions.csv has them all.", 100)],
            ),
        ]
        return Page("Survival predictions", summary.found, summary.attention, sections)

    @property
    def record(self) -> dict:
        """What `evaluate` needs to find the outcomes and to match them with these rows."""
        return {
            "roles": replace(self.model.roles, id=self._id),
            "horizons": self.times,
            "curves_end": self.model.ensemble.grid[-1],
            "training_patients": self._are_training_patients,
            "fingerprints": fingerprints(self.patients.table),
        }

    @cached_property
    def _id(self) -> str | None:
        """What `evaluate` can match by: the id column named, or else one that is plainly an id."""
        table = self.patients.table
        named = [table[self.patients.id]] if self.patients.id else filter(names_patients, table)
        return next((column.name for column in named if is_key(column)), None)

    @cached_property
    def _are_training_patients(self) -> bool:
        return table_fingerprint(self.patients.features) == self.model.trained_on

    @cached_property
    def _attention(self) -> list[str]:
        notes = differences(self.patients.features, self.model.schema)
        end = self.model.ensemble.grid[-1]
        if late := [f"{time:g}" for time in self.times if time > end]:
            notes.append(
                f"Too few training patients were followed beyond {end:g}. Survival at "
                f"{listing(late)} repeats the value there, so it is an upper bound and no estimate."
            )
        if self.model.roles.id and not self.patients.id:
            notes.append(f"There is no column {self.model.roles.id}, so rows are numbered from 0.")
        if self._are_training_patients:
            notes.append("These are the training patients. For honest risks, use out_of_fold.csv.")
        return notes

    def _curves(self) -> pl.LazyFrame:
        """Built in batches, because a million patients make a hundred million rows."""
        grid, keys = self.model.ensemble.grid, self.patients.keys
        grid = np.union1d(grid, [time for time in self.times if time <= grid[-1]])
        batches = []
        for start in range(0, len(self.risk), BATCH_ROWS):
            free = self.model.ensemble.survival(self.risk[start : start + BATCH_ROWS], grid)
            cell = pl.int_range(pl.len())
            batches.append(
                pl.LazyFrame({"survival": free.astype(np.float32).ravel()}).select(
                    *(pl.lit(key).gather(start + cell // len(grid)) for key in keys),
                    pl.lit(pl.Series("time", grid)).gather(cell % len(grid)),
                    "survival",
                )
            )
        return pl.concat(batches, parallel=False)


def predict(
    table: TableSource,
    model: Model | PathLike,
    *,
    at: Times = (),
    id: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    scheduler: str | None = None,
    notation: Notation = AS_WRITTEN,
) -> Prediction:
    """Predict a risk and a survival curve for every row of `table`.

    Args:
        table: A path, or a pandas or polars table, with the columns that the model was trained on.
        model: A model, or the folder that `train` or `Model.save` wrote.
        at: The times for `survival_at_T`, in the unit of the training follow-up.
        id: The id column, if it is not the one named in training.
        out: A folder for the tables and the report; without it nothing is written.
    """
    times = check_times(at)
    with open_run(out, overwrite, [table, model], jobs, device, scheduler) as run:
        model = model if isinstance(model, Model) else load(model)
        patients = model.read(table, notation, id)
        risk = _risks(model, patients.features, run)
        return run.finish(Prediction(model, patients, risk, times or model.horizons))


def _risks(model: Model, features: pl.DataFrame, run: Run) -> Floats:
    if features.height <= BATCH_ROWS and run.cluster is None:
        return model.ensemble.risk(features)
    batches = features.iter_slices(BATCH_ROWS)
    return np.concatenate(run.map(model.ensemble.risk, batches, "Predicting", threads=True))
