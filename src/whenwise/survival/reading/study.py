"""Read a patient table for training: choose the features, and say what was understood."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whenwise.core.cells import refuse_mixed
from whenwise.core.columns import require_columns
from whenwise.core.dates import settle_date_order
from whenwise.core.errors import InputError, counted, listing
from whenwise.core.options import Notation
from whenwise.core.tables import TableSource, describe, read_table
from whenwise.survival.cohort import Cohort, Integers
from whenwise.survival.reading import features
from whenwise.survival.reading.features import Feature
from whenwise.survival.reading.identifiers import is_identifier, names_patients
from whenwise.survival.reading.leaks import find_leaks
from whenwise.survival.reading.matching import key_columns
from whenwise.survival.reading.outcomes import (
    Roles,
    link_rows,
    outcome_notes,
    read_event,
    read_subgroups,
    read_time,
    spell_events,
)

Names = str | Iterable[str]

FEWEST_PATIENTS, FEWEST_EVENTS = 20, 5
MOST_COLUMNS = 20_000
AN_ID = "looks like an id or free text"


@dataclass(frozen=True)
class Choices:
    """What the user said about single columns."""

    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    category: tuple[str, ...] = ()

    @classmethod
    def of(cls, ignore: Names, keep: Names, category: Names) -> "Choices":
        """Take each as one name or several."""
        given = (ignore, keep, category)
        return cls(*((names,) if isinstance(names, str) else tuple(names) for names in given))

    @property
    def names(self) -> list[str]:
        """Every column named."""
        return [*self.ignore, *self.keep, *self.category]


@dataclass(frozen=True)
class Predictors:
    """The feature columns of a table, and the reason for leaving out each of the others."""

    table: pl.DataFrame
    schema: tuple[Feature, ...]
    left_out: dict[str, str]

    @property
    def notes(self) -> list[str]:
        """What the user should know of choices that were made for them."""
        ids = [name for name, reason in self.left_out.items() if reason == AN_ID]
        dates = [feature.name for feature in self.schema if feature.kind == "date"]
        sentences = (
            (ids, "Left out as ids or free text: {}. Name one with --keep to use it."),
            (dates, "Dates used as features: {}. Each must be known when follow-up starts."),
        )
        return [sentence.format(listing(names)) for names, sentence in sentences if names]

    def overview(self) -> pl.DataFrame:
        """A row for every column: how it was read, its gaps and its values."""
        gaps = self.table.null_count().to_dicts()[0] if self.schema else {}
        rows = [
            (f.name, f.kind, gaps[f.name], _describe_values(self.table[f.name], f.kind))
            for f in self.schema
        ] + [(name, "no feature", None, reason) for name, reason in self.left_out.items()]
        schema = {"column": pl.String, "read as": pl.String, "gaps": pl.Int64, "values": pl.String}
        return pl.DataFrame(rows, schema, orient="row")


@dataclass(frozen=True, repr=False)
class Study:
    """A patient table as it was understood.

    Attributes:
        keys: The columns that tell the rows apart in the output.
        leaks: The columns that give the outcome away and were not kept, with the evidence.
        notes: Sentences on what needs attention.
    """

    source: str
    cohort: Cohort
    roles: Roles
    predictors: Predictors
    keys: pl.DataFrame
    leaks: dict[str, str]
    notes: list[str]

    @property
    def size(self) -> str:
        """The numbers of patients, events and features, in words."""
        events, width = int(self.cohort.event.sum()), self.cohort.features.width
        patients = counted(len(self.cohort), "patient")
        return f"{patients}, {counted(events, 'event')} and {counted(width, 'feature')}"

    @property
    def description(self) -> str:
        """How the outcome was read, in words."""
        time, event, roles = self.cohort.time, self.cohort.event, self.roles
        codes = f" = {' or '.join(roles.event_values)}" if roles.event_values else ""
        return (
            f"Follow-up ({roles.time}) runs from {time.min():.5g} to {time.max():.5g}. It ends in "
            f"the event ({roles.event}{codes}) for {event.mean():.1%} of patients, half of them by "
            f"{np.median(time[event]):.5g}; the other {int((~event).sum()):,} are censored."
        )

    def obstacle(self) -> InputError | None:
        """What stands in the way of training, if anything does."""
        cohort = self.cohort
        if self.leaks:
            evidence = "; ".join(f"{name!r} {reason}" for name, reason in self.leaks.items())
            ignores = " ".join(f'--ignore "{name}"' for name in self.leaks)
            cause = f"The table gives the outcome away: {evidence}"
            remedy = f"Add {ignores}, or use --keep for a column known when follow-up starts"
        elif len(cohort) < FEWEST_PATIENTS or cohort.event.sum() < FEWEST_EVENTS:
            cause = f"The table has {self.size}, too few to learn from and to score"
            remedy = f"Give at least {FEWEST_PATIENTS} patients and {FEWEST_EVENTS} events"
        elif not cohort.features.width:
            cause, remedy = "No column is left to predict from", "Add some, or --keep one"
        elif cohort.time.min() == cohort.time.max():
            cause, remedy = "All patients have the same follow-up time", "Check --time"
        else:
            return None
        return InputError(cause, remedy, self.source)


def read_study(source: TableSource, roles: Roles, choices: Choices, notation: Notation) -> Study:
    """Read and check a table. Whether it can be trained on is for `Study.obstacle` to say."""
    name = describe(source)
    table = read_columns(
        source, [roles.time, *filter(None, [roles.subgroup])], roles.codes, choices, notation
    )
    _refuse_double_roles(roles, choices, name)
    time, event = read_time(table[roles.time], name), read_event(table[roles.event], roles, name)
    if roles.event_values:
        others = set(spell_events(table[roles.event])) - set(roles.event_values)
        roles = replace(roles, other_values=tuple(sorted(others)))
    taken = {roles.cluster: "the cluster", roles.id: "the id"}
    taken |= {roles.time: "the follow-up time", roles.event: "the event"}
    predictors = choose_predictors(
        table, {k: v for k, v in taken.items() if k}, choices, notation, name
    )
    cluster, together = _clusters(table, roles, predictors)
    cohort = Cohort(predictors.table, time, event, cluster=cluster)
    if roles.subgroup:
        codes, names = read_subgroups(table[roles.subgroup], name)
        cohort = replace(cohort, subgroup=codes, subgroup_names=names)
    dates = [feature.name for feature in predictors.schema if feature.kind == "date"]
    leaks = find_leaks(cohort, dates) if predictors.schema else {}
    kept = [f"{c} {leaks.pop(c)}, and was kept at your word." for c in choices.keep if c in leaks]
    notes = [*kept, *predictors.notes, *together, *outcome_notes(event, roles)]
    return Study(name, cohort, roles, predictors, key_columns(table, roles.id, name), leaks, notes)


def read_columns(
    source: TableSource,
    names: Sequence[str],
    codes: Sequence[str],
    choices: Choices,
    notation: Notation,
) -> pl.DataFrame:
    """Read a table that must have all the columns named, and spell those as the user did."""
    named = [*names, *codes, *choices.names]
    text = [*codes, *choices.category, *choices.ignore]
    table = require_columns(read_table(source, named, text, notation), named, describe(source))
    if respelt := set(named).difference(table.columns):
        raise InputError(
            f"The options name the column {min(respelt)!r} in two spellings", "Use one"
        )
    if table.width > MOST_COLUMNS:
        raise InputError(
            f"The table has {table.width:,} columns, and the limit is {MOST_COLUMNS:,}",
            "Check that each row is a patient, or choose fewer columns",
            describe(source),
        )
    return table


def choose_predictors(
    table: pl.DataFrame, taken: dict[str, str], choices: Choices, notation: Notation, source: str
) -> Predictors:
    """Turn into a feature every column that is not `taken` for another role or unfit."""
    left_out = dict.fromkeys(choices.ignore, "ignored") | taken
    kinds = {c.name: features.kind_of(c) for c in table if c.name not in left_out}
    kinds |= {name: "category" for name in choices.category if name in kinds}
    notation = settle_date_order(
        (table[n] for n, kind in kinds.items() if kind == "date"), notation
    )
    columns, schema = [], []
    for name, kind in kinds.items():
        if kind is None:
            left_out[name] = "holds neither numbers, text nor dates"
        elif reason := _unfit(table[name], kind, choices, source):
            left_out[name] = reason
        else:
            columns.append(_convert(table[name], kind, notation, source))
            schema.append(features.summarise(columns[-1], kind))
    return Predictors(pl.DataFrame(columns), tuple(schema), left_out)


def _convert(column: pl.Series, kind: features.Kind, notation: Notation, source: str) -> pl.Series:
    if kind == "category":
        return features.unify_case(column)
    try:
        return features.convert(column, kind, notation, source)
    except InputError as error:
        remedy = f"{error.remedy}; or use --category or --ignore for {column.name!r}"
        raise InputError(error.cause, remedy, source) from None


def _unfit(column: pl.Series, kind: features.Kind, choices: Choices, source: str) -> str | None:
    if column.n_unique() == 1:
        return "is empty" if column.has_nulls() else "is the same for everyone"
    if kind == "category" and column.name not in choices.category and not names_patients(column):
        refuse_mixed(column, source, f"use --category or --ignore for {column.name!r}")
    wanted = column.name in choices.keep or column.name in choices.category
    plain = column.dtype.is_numeric() or kind == "category"
    return AN_ID if plain and not wanted and is_identifier(column) else None


def _refuse_double_roles(roles: Roles, choices: Choices, source: str) -> None:
    others = {roles.id, roles.subgroup, roles.cluster}
    if roles.time == roles.event or others & {roles.time, roles.event}:
        raise InputError(
            "--time and --event each need a column that no other option names",
            "Check the column names",
            source,
        )
    if both := set(choices.ignore) & set(choices.keep):
        raise InputError(f"{listing(sorted(both))} is both ignored and kept", "Choose one", source)


def _clusters(
    table: pl.DataFrame, roles: Roles, predictors: Predictors
) -> tuple[Integers | None, list[str]]:
    """Codes for the rows that must share a fold: a cluster's, a patient's, and exact copies."""
    links, notes = [table[roles.cluster]] if roles.cluster else [], []
    for column in table.select(name for name in predictors.left_out if name != roles.cluster):
        named = column.name == roles.id or names_patients(column)
        if named and column.name != roles.time and column.drop_nulls().is_duplicated().any():
            links.append(column)
            notes.append(f"Some rows share a value of {column.name}; they stay in one fold.")
    if not links and (copies := _copies(predictors.table, table[roles.time])) is not None:
        links.append(copies)
        repeats = counted(table.height - copies.n_unique(), "row")
        notes.append(f"Exact copies of other rows ({repeats}) stay in one fold with them.")
    return link_rows(links), notes


def _copies(predictors: pl.DataFrame, time: pl.Series) -> pl.Series | None:
    """A hash of each row if some rows are copies of others, and not merely alike by chance."""
    if not predictors.width:
        return None
    rows = predictors.with_columns(time).hash_rows()
    distinct = rows.n_unique()
    # Coarse features make patients alike too, but then many of them differ in their times.
    by_chance = distinct - predictors.hash_rows().n_unique()
    return rows if by_chance < min(len(rows) - distinct, distinct) / 20 else None


def _describe_values(column: pl.Series, kind: features.Kind) -> str:
    if kind == "category":
        return listing((f"{v[:30]} ({n:,})" for v, n in features.level_counts(column).items()), 4)
    if column.n_unique() <= 3:
        return listing(f"{v:g} ({n:,})" for v, n in features.level_counts(column).items())
    low, middle, high = (column.quantile(share) for share in (0.25, 0.5, 0.75))
    digits = ".1f" if kind == "date" else ".5g"
    return f"median {middle:{digits}}, middle half {low:{digits}} to {high:{digits}}"
