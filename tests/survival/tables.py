"""Small simulated tables, and one quick model that many tests share."""

from functools import cache

from whenwise import survival
from whenwise.survival.simulate import simulate

OUTCOME = {"time": "months", "event": "died"}
FLAGS = ("--time", "months", "--event", "died")


@cache
def patients(count=400, seed=0):
    return simulate(count, noise_columns=1, seed=seed).table


@cache
def trained():
    return survival.train(
        patients(900), **OUTCOME, id="patient_id", subgroup="region", preset="fast", folds=3, jobs=1
    )


def read_as(table, **options):
    """How `check` reads each column."""
    columns = survival.check(table, **OUTCOME | options).tables["Columns"]
    return dict(columns.select("column", "read as").iter_rows())
