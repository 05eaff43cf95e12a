"""`explain`: which columns matter in a table of patients, or for one of them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from whenwise.core.errors import InputError
from whenwise.core.export import write_csv
from whenwise.core.files import PathLike
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.report import Block, Page, Plot, Section, Table
from whenwise.core.result import Result, Summary
from whenwise.core.run import open_run
from whenwise.core.tables import TableSource
from whenwise.survival.model import Model, Patients, check_times, load
from whenwise.survival.outputs import attribution, plots
from whenwise.survival.outputs.attribution import Chance, Effect
from whenwise.survival.reading.features import Feature

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS_TOLD = 6
NOT_CAUSES = (
    "These describe the model, not causes, and columns that go together share their credit."
)


@dataclass(repr=False)
class Overview(Result):
    """Which columns matter overall, as changes in the chance of the event by one time."""

    importance: pl.DataFrame
    effects: list[Effect]
    outcome: str

    @classmethod
    def of(cls, model: Model, features: pl.DataFrame, at: float) -> Self:
        """Ask the model about altered copies of the given patients."""
        chance = _chance(model, at, folds=1)
        importance = attribution.importance(chance, features, model.seed)
        known = [name for name in importance["column"] if features[name].is_not_null().any()]
        effects = attribution.effects(chance, features, known[:COLUMNS_TOLD], model.seed)
        return cls(importance, effects, _outcome(model, at))

    def plot_importance(self) -> Figure:
        """The columns that matter most."""
        return plots.bars(self.importance["column"], self.importance["importance"], "Mean change")

    def plot_effects(self) -> Figure:
        """The shape of the effect of the columns that matter most."""
        return plots.effects(self.effects)

    def blocks(self) -> list[Block]:
        """The plots, with what is needed to read them."""
        swapped = f"How far a patient's {self.outcome} moves when one value is another patient's."
        shapes = f"The mean {self.outcome} if every patient had each value."
        return [
            Plot.of(self.plot_importance(), swapped),
            Plot.of(self.plot_effects(), shapes),
            NOT_CAUSES,
        ]

    def summary(self) -> Summary:
        rows = self.importance.head(COLUMNS_TOLD).iter_rows()
        lines = [f"{name}: {100 * change:.1f} points" for name, change in rows]
        return Summary([f"Mean change in the {self.outcome} when one value is swapped:", *lines])

    def write(self, folder: Path) -> None:
        write_csv(self.importance, folder / "importance.csv")

    def page(self) -> Page:
        lead = f"{self.importance['column'][0]} matters most for the {self.outcome}."
        return Page("Columns that matter", [lead], sections=[Section("Overall", self.blocks())])


@dataclass(repr=False)
class Explanation(Result):
    """One patient's chance of the event: `baseline` plus the sum of the `contributions`."""

    patient: str
    baseline: float
    contributions: pl.DataFrame
    outcome: str

    @classmethod
    def of(cls, model: Model, patients: Patients, patient: str, at: float) -> Self:
        """Explain the patient with the given id, or row number if there are no ids."""
        row = _find(patients, patient)
        own = patients.features[[row]]
        baseline, steps = attribution.contributions(
            _chance(model, at), own, model.schema, model.seed
        )
        values = [_as_text(patients, feature, row) for feature in model.schema]
        table = pl.DataFrame({"column": own.columns, "value": values, "contribution": steps})
        table = table.sort(pl.col("contribution").abs(), descending=True, maintain_order=True)
        return cls(patient, baseline, table, _outcome(model, at))

    @property
    def chance(self) -> float:
        """The patient's predicted chance of the event."""
        return self.baseline + float(self.contributions["contribution"].sum())

    def plot_contributions(self) -> Figure:
        """What raises this patient's chance and what lowers it."""
        return plots.bars(self._labels, self.contributions["contribution"], "Contribution")

    def summary(self) -> Summary:
        steps = zip(self._labels[:COLUMNS_TOLD], self.contributions["contribution"], strict=False)
        first = (
            f"For patient {self.patient} the {self.outcome} is {self.chance:.1%}, against "
            f"{self.baseline:.1%} for typical patients."
        )
        return Summary([first, *(f"{label}: {100 * step:+.1f} points" for label, step in steps)])

    def write(self, folder: Path) -> None:
        write_csv(self.contributions, folder / "contributions.csv")

    def page(self) -> Page:
        plot = Plot.of(self.plot_contributions(), "What raises the chance and what lowers it.")
        section = Section("Contributions", [plot, NOT_CAUSES, Table(self.contributions)])
        return Page("One patient's risk", self.summary().found[:1], sections=[section])

    @property
    def _labels(self) -> list[str]:
        return [f"{name} = {value}" for name, value, _ in self.contributions.iter_rows()]


def explain(
    table: TableSource,
    model: Model | PathLike,
    *,
    patient: str | int | None = None,
    at: float | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    notation: Notation = AS_WRITTEN,
) -> Overview | Explanation:
    """Say which columns move the chance of the event by the time `at`.

    Args:
        table: Patients, as for `predict`.
        model: A model, or the folder that `train` or `Model.save` wrote.
        patient: One patient's id, or row number from 0 where there is no id column. Without it,
            the explanation is of the whole table.
    """
    times = check_times([] if at is None else at)
    with open_run(out, overwrite, [table, model], jobs=1) as run:
        model = model if isinstance(model, Model) else load(model)
        patients, horizon = model.read(table, notation), max(times or model.horizons)
        if patient is None and patients.table.height > 1:
            return run.finish(Overview.of(model, patients.features, horizon))
        chosen = patients.keys[0, 0] if patient is None else patient
        return run.finish(Explanation.of(model, patients, str(chosen), horizon))


def _chance(model: Model, at: float, folds: int | None = None) -> Chance:
    ensemble = model.ensemble
    return lambda features: 1 - ensemble.survival(ensemble.risk(features, folds), [at])[:, 0]


def _outcome(model: Model, at: float) -> str:
    return f"chance of the event by {model.roles.time} = {min(at, model.ensemble.grid[-1]):g}"


def _as_text(patients: Patients, feature: Feature, row: int) -> str:
    value = (patients.table if feature.kind == "date" else patients.features)[row, feature.name]
    return "missing" if value is None else f"{value:g}" if feature.kind == "number" else str(value)


def _find(patients: Patients, patient: str) -> int:
    key = patients.keys.to_series()
    rows = (key.cast(pl.String) == patient).arg_true()
    if len(rows) != 1:
        raise InputError(
            f"{'More than one' if len(rows) else 'No'} row has {key.name} {patient!r}",
            f"Give --patient one value of {key.name}"
            if patients.id
            else "Give a row number from 0",
            patients.source,
        )
    return int(rows[0])
