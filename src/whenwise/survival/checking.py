"""`check`: say how a table would be understood, and what would stop its training."""

import polars as pl

from whenwise.core.columns import find_column
from whenwise.core.errors import InputError, counted
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.result import Check
from whenwise.core.tables import TableSource, describe
from whenwise.survival.reading.outcomes import Codes, Roles, event_codes
from whenwise.survival.reading.study import (
    Choices,
    Names,
    choose_predictors,
    read_columns,
    read_study,
)


def check(
    table: TableSource,
    *,
    time: str | None = None,
    event: str | None = None,
    event_value: Codes = (),
    id: str | None = None,
    ignore: Names = (),
    keep: Names = (),
    category: Names = (),
    subgroup: str | None = None,
    cluster: str | None = None,
    notation: Notation = AS_WRITTEN,
) -> Check:
    """Read a table as `train` would with the same arguments, and write nothing.

    Without `time` and `event`, or columns of those very names, only the columns are described.
    """
    choices = Choices.of(ignore, keep, category)
    if time is None and event is None:
        columns = read_columns(table, [], [], choices, notation)
        time, event = find_column(columns, "time"), find_column(columns, "event")
        if time is None or event is None:
            return _check_columns(columns, choices, notation, describe(table))
    if time is None or event is None:
        raise InputError("Only one of --time and --event is given", "Give both, or neither")
    roles = Roles(time, event, id, subgroup, cluster, event_codes(event_value))
    study = read_study(table, roles, choices, notation)
    obstacle = study.obstacle()
    return Check(
        found=[f"{study.source} has {study.size}.", study.description],
        attention=[*([f"train would stop. {obstacle.reason}"] if obstacle else []), *study.notes],
        tables={"Columns": study.predictors.overview()},
    )


def _check_columns(table: pl.DataFrame, choices: Choices, notation: Notation, name: str) -> Check:
    predictors = choose_predictors(table, {}, choices, notation, name)
    return Check(
        found=[f"{name} has {counted(table.height, 'row')} and {counted(table.width, 'column')}."],
        attention=[
            *predictors.notes,
            "Add --time and --event to check the outcome, and whether a column gives it away.",
        ],
        tables={"Columns": predictors.overview()},
    )
