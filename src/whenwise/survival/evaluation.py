"""`evaluate`: score predictions against outcomes that the model has not seen."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from whenwise.core.cells import numbers
from whenwise.core.columns import find_column, require_columns
from whenwise.core.errors import InputError, counted
from whenwise.core.export import to_plain, write_json
from whenwise.core.files import PathLike, as_paths
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.report import Page, Section
from whenwise.core.result import Summary
from whenwise.core.run import open_run
from whenwise.core.tables import TableSource, describe, read_table
from whenwise.survival.cohort import Cohort, Floats, Integers
from whenwise.survival.model import Times, check_times
from whenwise.survival.outputs.report import Assessed, Assessment
from whenwise.survival.outputs.scores import Curves, Scores, Timescale, score, usual_horizons
from whenwise.survival.prediction import CURVES_NAME, PREDICTIONS_NAME, RECORD_NAME, Prediction
from whenwise.survival.reading.identifiers import names_patients
from whenwise.survival.reading.matching import ROW, check_same_order, is_key, match_by_id
from whenwise.survival.reading.outcomes import (
    Codes,
    Roles,
    event_codes,
    link_rows,
    outcome_notes,
    read_event,
    read_subgroups,
    read_time,
)


@dataclass(repr=False)
class Evaluation(Assessed):
    """What `evaluate` found."""

    measured: Assessment
    notes: list[str]

    @property
    def assessment(self) -> Assessment:
        return self.measured

    @property
    def scores(self) -> Scores:
        """Every score with its interval, as in scores.json."""
        return self.assessment.scores

    def summary(self) -> Summary:
        first, *rest = self.assessment.findings("Concordance")
        patients, events = self.scores["patients"], self.scores["events"]
        size = f"Scored on {counted(patients, 'patient')} with {counted(events, 'event')}."
        return Summary([first, size, *rest], [*self.notes, *self.assessment.warnings()])

    def write(self, folder: Path) -> None:
        write_json(self.scores, folder / "scores.json")

    def page(self) -> Page:
        summary = self.summary()
        sections = [*self.assessment.sections(), Section("Methods", [self.assessment.methods()])]
        return Page("Survival evaluation", summary.found, summary.attention, sections)


@dataclass(frozen=True)
class _Predicted:
    """Predictions in the order in which they were made, from a folder or from memory."""

    table: pl.DataFrame
    record: dict[str, Any]
    curves: Curves | None


def evaluate(
    predicted: Prediction | PathLike,
    labels: TableSource,
    *,
    time: str | None = None,
    event: str | None = None,
    event_value: Codes = (),
    subgroup: str | None = None,
    cluster: str | None = None,
    at: Times = (),
    out: PathLike | None = None,
    overwrite: bool = False,
    notation: Notation = AS_WRITTEN,
) -> Evaluation:
    """Score predictions against what happened.

    Args:
        predicted: What `predict` returned, or the folder that it wrote.
        labels: A table of outcomes. Rows are matched by the id column where both have one, and
            otherwise must be in the same order.
        time, event, event_value, subgroup, cluster: As in `train`; needed only where they differ
            from those in training.
        at: The times for the AUC and the calibration; by default those that were predicted for.
    """
    times, source = check_times(at), describe(labels)
    with open_run(out, overwrite, [predicted, labels], jobs=1) as run:
        made = (
            _from_memory(predicted)
            if isinstance(predicted, Prediction)
            else _from_folder(predicted)
        )
        given = {"time": time, "event": event, "subgroup": subgroup, "cluster": cluster}
        roles = _roles(made.record, {k: v for k, v in given.items() if v}, event_codes(event_value))
        names = [roles.time, roles.event, *filter(None, [subgroup, cluster])]
        table = require_columns(read_table(labels, names, roles.codes, notation), names, source)
        rows, table, notes = _match(made, table, roles, source)
        cohort = _cohort(table, made.table[rows], roles, source)
        return run.finish(_assess(made, rows, cohort, roles, times, notes))


def _roles(record: dict[str, Any], given: dict[str, Any], codes: tuple[str, ...]) -> Roles:
    roles = Roles.from_json(record["roles"])
    if codes or given.get("event", roles.event) != roles.event:
        roles = replace(roles, event_values=codes, other_values=())
    return replace(roles, **given)


def _from_memory(prediction: Prediction) -> _Predicted:
    curves = partial(prediction.model.ensemble.survival, prediction.risk)
    return _Predicted(prediction.predictions, to_plain(prediction.record), curves)


def _from_folder(path: PathLike) -> _Predicted:
    """A folder with no more than a predictions.csv gets the scores that need only `risk`."""
    (folder,) = as_paths(path)
    folder = folder.parent if folder.name == PREDICTIONS_NAME else folder
    if not (folder / PREDICTIONS_NAME).is_file():
        raise InputError(
            f"There is no {PREDICTIONS_NAME} here", "Give the folder that `predict` wrote", path
        )
    if not (folder / RECORD_NAME).exists():
        return _from_risks_alone(folder / PREDICTIONS_NAME)
    try:
        record = json.loads((folder / RECORD_NAME).read_bytes())
        table = _read_predictions(folder / PREDICTIONS_NAME, record["roles"]["id"])
        return _with_curves(table, record, folder / CURVES_NAME)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, FileNotFoundError, pl.exceptions.PolarsError):
        raise InputError("Files here are missing or damaged", "Run `predict` again", path) from None


def _from_risks_alone(path: Path) -> _Predicted:
    """Any model's risks, after a first column of ids or row numbers."""
    first = read_table(path, ["risk"]).columns[0]
    roles = Roles("time", "event", None if first in (ROW, "risk") else first)
    return _Predicted(_read_predictions(path, roles.id), {"roles": to_plain(roles)}, None)


def _read_predictions(path: Path, id_name: str | None) -> pl.DataFrame:
    table = read_table(path, ["risk"], ["subgroup", *filter(None, [id_name])])
    table = require_columns(table, ["risk"], path)
    table = table.with_columns(numbers(table["risk"], path))
    if unknown := table.height - table["risk"].is_finite().sum():
        raise InputError(f"No risk is given in {counted(int(unknown), 'row')}", "Fill it in", path)
    return table.sort(ROW) if ROW in table.columns and id_name != ROW else table


def _with_curves(table: pl.DataFrame, record: dict[str, Any], path: Path) -> _Predicted:
    """Take the curves from their file, and the order from them: a CSV file may have been sorted."""
    stored = pl.scan_parquet(path, glob=False)
    keys = stored.filter(pl.col("time") == 0).drop("time", "survival").collect()
    key = keys[ROW] if ROW in keys.columns else keys.to_series()
    kept, rows = match_by_id(key, table[key.name], path.with_name(PREDICTIONS_NAME))
    free = stored.select("survival").collect().to_series().to_numpy().reshape(keys.height, -1)
    grid = stored.select("time").head(free.shape[1]).collect().to_series().to_numpy()

    def curves(times: Floats) -> Floats:
        # Between the stored times the hazard is constant, so the logarithm is a straight line.
        position = np.interp(times, grid, np.arange(len(grid)))
        before = np.minimum(position.astype(np.int64), len(grid) - 2)
        share = position - before
        return free[:, before][kept] ** (1 - share) * free[:, before + 1][kept] ** share

    return _Predicted(table[rows], record, curves)


def _match(
    made: _Predicted, labels: pl.DataFrame, roles: Roles, source: str
) -> tuple[Integers, pl.DataFrame, list[str]]:
    """The predictions' rows that have an outcome, those outcomes in that order, and warnings."""
    if roles.id and (column := find_column(labels, roles.id)):
        rows, labelled = match_by_id(made.table[roles.id], labels[column], source)
        spare = {
            "predicted patients have no outcome": made.table.height - len(rows),
            "patients with an outcome were not predicted": labels.height - len(rows),
        }
        notes = [f"Left out: {count:,} of the {what}." for what, count in spare.items() if count]
        return rows, labels[labelled], notes
    rows, expected = np.arange(made.table.height), made.record.get("fingerprints", {})
    # A `row` column that the predicted table had of its own does not hold our row numbers.
    if ROW in labels.columns and ROW not in expected and set(labels[ROW]) == set(range(len(rows))):
        labels = labels.sort(ROW)
    return rows, labels, check_same_order(len(rows), expected, labels, source)


def _cohort(labels: pl.DataFrame, predictions: pl.DataFrame, roles: Roles, source: str) -> Cohort:
    def optional(name: str | None) -> pl.Series | None:
        column = name and find_column(labels, name)
        return labels[column] if column else None

    time = read_time(labels[roles.time], source)
    event = read_event(labels[roles.event], roles, source)
    patients = [column for column in labels if names_patients(column) and not is_key(column)]
    links = [column for column in [optional(roles.cluster), *patients] if column is not None]
    cohort = Cohort(pl.DataFrame(), time, event, cluster=link_rows(links))
    subgroup = optional(roles.subgroup)
    if subgroup is None:
        subgroup = predictions.get_column("subgroup", default=None)
    if subgroup is None:
        return cohort
    codes, names = read_subgroups(subgroup, source)
    return replace(cohort, subgroup=codes, subgroup_names=names)


def _assess(
    made: _Predicted,
    rows: Integers,
    cohort: Cohort,
    roles: Roles,
    times: tuple[float, ...],
    notes: list[str],
) -> Evaluation:
    risk, curves = made.table["risk"].to_numpy()[rows], made.curves
    horizons = times or made.record.get("horizons") or usual_horizons(cohort)
    timescale = Timescale.of(cohort, horizons, made.record.get("curves_end", np.inf))
    scores = score(cohort, risk, curves and (lambda at: curves(at)[rows]), timescale)
    if made.record.get("training_patients"):
        warning = "The model was trained on these very patients, so these scores are too good."
        notes = [f"{warning} Report the cross-validated ones from train.", *notes]
    notes = [*notes, *outcome_notes(cohort.event, roles)]
    return Evaluation(Assessment(cohort, risk, scores, roles), notes)
