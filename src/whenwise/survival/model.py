"""A trained model as users hold it: it takes tables as they come, and can be saved and shared."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whenwise.core.columns import find_column, require_columns
from whenwise.core.dates import settle_date_order
from whenwise.core.errors import InputError, listing
from whenwise.core.files import PathLike
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.output import publish
from whenwise.core.store import open_model, save_model
from whenwise.core.tables import TableSource, describe, read_table
from whenwise.survival.cohort import Floats
from whenwise.survival.method.ensemble import Ensemble
from whenwise.survival.reading.features import Feature, conform
from whenwise.survival.reading.matching import key_columns
from whenwise.survival.reading.outcomes import Roles

Times = float | Iterable[float]

JOB = "survival"
MOST_TIMES = 200


@dataclass(frozen=True)
class Patients:
    """New patients: the table as it was read, the model's columns of it, and its id column."""

    table: pl.DataFrame
    features: pl.DataFrame
    id: str | None
    source: str

    @property
    def keys(self) -> pl.DataFrame:
        """The columns that tell the rows apart in the output."""
        return key_columns(self.table, self.id, self.source)


@dataclass(frozen=True, repr=False)
class Model:
    """Predicts risks and survival curves. It holds no ids and no patient's row.

    Attributes:
        schema: The columns that it needs.
        roles: What the outcome, id and subgroup columns were called in training.
        horizons: The times that it predicts for when none are asked for.
        trained_on: A hash by which it knows the training table again.
    """

    ensemble: Ensemble
    schema: tuple[Feature, ...]
    roles: Roles
    horizons: tuple[float, ...]
    trained_on: str
    seed: int

    def predict(
        self, table: TableSource, at: Times = (), notation: Notation = AS_WRITTEN
    ) -> pl.DataFrame:
        """The id or `row`, `risk`, `median_time` and `survival_at_T`, in the order of `table`."""
        times = check_times(at) or self.horizons
        patients = self.read(table, notation)
        return self.tabulate(patients.keys, self.ensemble.risk(patients.features), times)

    def risk(self, table: TableSource, notation: Notation = AS_WRITTEN) -> Floats:
        """Each patient's risk: higher means an earlier event, and 0 is the training average."""
        return self.ensemble.risk(self.read(table, notation).features)

    def survival(
        self, table: TableSource, times: ArrayLike, notation: Notation = AS_WRITTEN
    ) -> Floats:
        """The chance of being free of the event, as patients by times."""
        return self.ensemble.survival(self.risk(table, notation), times)

    def save(self, folder: PathLike, overwrite: bool = False) -> Path:
        """Write the model to a folder that `load` and `--model` take."""
        return publish(folder, self.write, overwrite)

    def write(self, folder: Path) -> None:
        """Write the model's files into a staging folder."""
        ensemble, files = self.ensemble.to_files()
        content = {
            "ensemble": ensemble,
            "schema": self.schema,
            "roles": self.roles,
            "horizons": self.horizons,
            "trained_on": self.trained_on,
        }
        units = {"number": "as in training", "category": "text", "date": "date"}
        inputs = [{"column": f.name, "kind": f.kind, "unit": units[f.kind]} for f in self.schema]
        save_model(folder, JOB, content, files, self.seed, inputs)

    def read(self, source: TableSource, notation: Notation, id: str | None = None) -> Patients:
        """Read new patients. The order of columns, and further columns, do not matter."""
        names = [feature.name for feature in self.schema]
        ids = [name for name in [id or self.roles.id] if name]
        text = [*ids, *(feature.name for feature in self.schema if feature.kind == "category")]
        table = read_table(source, [*names, *ids], text, notation, every_row=True)
        ids = [name for name in ids if id or find_column(table, name)]
        table = require_columns(table, [*names, *ids], describe(source))
        dates = (table[feature.name] for feature in self.schema if feature.kind == "date")
        features = conform(table, self.schema, settle_date_order(dates, notation), describe(source))
        return Patients(table, features, ids[0] if ids else None, describe(source))

    def tabulate(self, keys: pl.DataFrame, risk: Floats, times: tuple[float, ...]) -> pl.DataFrame:
        """The table of predictions for risks that are already known."""
        return keys.with_columns(
            pl.Series("risk", risk),
            pl.Series("median_time", self.ensemble.median_time(risk), nan_to_null=True),
            *survival_columns(self.ensemble.survival(risk, times), times),
        )

    def __repr__(self) -> str:
        columns = listing(feature.name for feature in self.schema)
        return f"A survival model of {self.roles.event} from {columns}"


def load(folder: PathLike) -> Model:
    """Open the model in a folder that `train` or `Model.save` wrote."""
    saved = open_model(folder, JOB)
    return Model(
        ensemble=Ensemble.from_files(saved.content["ensemble"], saved.files),
        schema=tuple(Feature(**feature) for feature in saved.content["schema"]),
        roles=Roles.from_json(saved.content["roles"]),
        horizons=tuple(saved.content["horizons"]),
        trained_on=saved.content["trained_on"],
        seed=saved.seed,
    )


def check_times(at: Times) -> tuple[float, ...]:
    """The distinct times asked for, in the order given."""
    given = at if isinstance(at, Iterable) and not isinstance(at, str) else [at]
    times = tuple(dict.fromkeys(map(float, given)))
    if wrong := [time for time in times if not 0 <= time < np.inf]:
        raise InputError(f"--at is {wrong[0]:g}", "Give a time of 0 or more, in follow-up's unit")
    if len(times) > MOST_TIMES:
        raise InputError(f"--at is given {len(times):,} times", f"Give up to {MOST_TIMES}")
    return times


def survival_columns(survival: Floats, times: Iterable[float]) -> list[pl.Series]:
    """A `survival_at_T` column for each time."""
    names = (f"survival_at_{np.format_float_positional(time, trim='-')}" for time in times)
    return [pl.Series(name, values) for name, values in zip(names, survival.T, strict=True)]
