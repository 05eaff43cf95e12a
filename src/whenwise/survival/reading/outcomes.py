"""Read the columns that are not features: follow-up, event, subgroup and cluster."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from whenwise.core.cells import numbers
from whenwise.core.dates import SECONDS_PER_DAY
from whenwise.core.errors import InputError, counted, listing
from whenwise.survival.cohort import Flags, Floats, Integers
from whenwise.survival.reading.features import unify_case
from whenwise.survival.reading.identifiers import words

Codes = str | float | Iterable[str | float]

EVENT_WORDS = {"1", "true", "t", "yes", "y", "event", "dead", "died", "death", "deceased"}
CENSORED_WORDS = {"0", "false", "f", "no", "n", "no event", "censored", "censoring"}
CENSORED_WORDS |= {"alive", "living"}
YES_OR_NO = {"1", "0", "true", "false", "t", "f", "yes", "no", "y", "n"}
# In a column of such a name, 1 often means that there was no event.
REVERSED_NAMES = {"cens", "censor", "censored", "censoring", "cnsr", "alive", "survived", "living"}
MOST_CODES = 12
MOST_SUBGROUPS = 50
EVENTS_FOR_A_STEADY_SCORE = 100
NO_SUBGROUP = "(missing)"


@dataclass(frozen=True)
class Roles:
    """Which column is which. A model and its predictions remember this for `evaluate`.

    Attributes:
        event_values: The codes that the user named as the event; empty if the codes say it.
        other_values: The codes beside those, which training took for censoring.
    """

    time: str
    event: str
    id: str | None = None
    subgroup: str | None = None
    cluster: str | None = None
    event_values: tuple[str, ...] = ()
    other_values: tuple[str, ...] = ()

    @property
    def codes(self) -> list[str]:
        """The columns to read as text, whatever they hold."""
        return [name for name in (self.event, self.id, self.cluster) if name]

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Rebuild the roles from their JSON."""
        values: dict[str, Any] = {k: tuple(v) for k, v in content.items() if isinstance(v, list)}
        return cls(**content | values)


def event_codes(values: Codes) -> tuple[str, ...]:
    """One or several values of an event column, spelt as `spell_events` spells them."""
    given = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(spell_events(pl.Series([str(value) for value in given], dtype=pl.String)))


def spell_events(column: pl.Series) -> pl.Series:
    """The codes in lower case, with 1.0 as 1."""
    text = column.cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.str.replace(r"^(-?\d+)[.,]0+$", "${1}")


def read_time(column: pl.Series, source: object) -> Floats:
    """Follow-up as numbers; durations become days."""
    if column.dtype == pl.Duration:
        column = column.dt.total_seconds() / SECONDS_PER_DAY
    time = numbers(column, source).to_numpy(writable=True)
    faults = {
        "missing": np.isnan(time).sum(),
        "negative": (time < 0).sum(),
        "infinite": np.isposinf(time).sum(),
    }
    if found := [counted(int(n), f"{fault} time") for fault, n in faults.items() if n]:
        raise InputError(
            f"Column {column.name!r} has {listing(found)} in {counted(len(time), 'row')}",
            "Correct or remove those rows: every patient needs a follow-up time of 0 or more",
            source,
        )
    return time


def read_event(column: pl.Series, roles: Roles, source: object) -> Flags:
    """Whether each row's follow-up ended in the event. Nothing doubtful is guessed."""
    codes = spell_events(column)
    if gaps := codes.null_count():
        raise InputError(
            f"Column {column.name!r} is empty in {counted(gaps, 'row')}",
            "Say for every patient whether follow-up ended in the event, or remove those rows",
            source,
        )
    found = set(codes.unique())
    if len(found) > MOST_CODES:
        raise InputError(
            f"Column {column.name!r} has {len(found):,} different values, too many for an event",
            "Give --event the column that says whether follow-up ended in the event",
            source,
        )
    if roles.event_values:
        _check_named_codes(column.name, found, roles, source)
    event = codes.is_in(roles.event_values or _plain_events(column.name, found, source))
    if not event.any():
        raise InputError(
            f"Column {column.name!r} shows no events: it holds only {_quoted(found)}",
            "Check --event and --event-value",
            source,
        )
    return event.to_numpy(writable=True)


def _plain_events(name: str, found: set[str], source: object) -> list[str]:
    """The codes that can only mean the event. Of "1:deceased", the word counts."""
    meaning = {code: code.rpartition(":")[2].strip() for code in found}
    if not set(meaning.values()) <= EVENT_WORDS | CENSORED_WORDS:
        raise InputError(
            f"Column {name!r} holds {_quoted(found)}, which does not say which is the event",
            "Name the event's code with --event-value; every other code counts as censored",
            source,
        )
    if REVERSED_NAMES.intersection(words(name).split()) and found & YES_OR_NO:
        raise InputError(
            f"In a column named {name!r}, either of {_quoted(found)} could mean the event",
            "Name the event's code with --event-value",
            source,
        )
    return [code for code, word in meaning.items() if word in EVENT_WORDS]


def _check_named_codes(name: str, found: set[str], roles: Roles, source: object) -> None:
    if roles.other_values:
        if strange := found - {*roles.event_values, *roles.other_values}:
            raise InputError(
                f"Column {name!r} holds {_quoted(strange)}, which the training table did not",
                "Name the event's code in this table with --event-value",
                source,
            )
    elif absent := set(roles.event_values) - found:
        raise InputError(
            f"Column {name!r} holds {_quoted(found)}, and never {_quoted(absent)}",
            "Give --event-value one of its values",
            source,
        )


def _quoted(codes: set[str]) -> str:
    return listing((repr(code[:20]) for code in sorted(codes)), most=MOST_CODES)


def outcome_notes(event: Flags, roles: Roles) -> list[str]:
    """Sentences on what in the outcomes weakens the scores."""
    notes = []
    if len(roles.other_values) > 1:
        notes.append(
            f"Codes {listing(roles.other_values)} of {roles.event} all count as censored. If one "
            "is a competing event, the curves overstate the real chance of the event."
        )
    if (events := int(event.sum())) < EVENTS_FOR_A_STEADY_SCORE:
        notes.append(f"With only {counted(events, 'event')}, every score is uncertain.")
    return notes


def read_subgroups(column: pl.Series, source: object) -> tuple[Integers, tuple[str, ...]]:
    """A code for each row and the subgroups' names. Gaps are a subgroup of their own."""
    text = unify_case(column)
    names = text.drop_nulls().unique().sort().to_list()
    if len(names) > MOST_SUBGROUPS:
        raise InputError(
            f"Column {column.name!r} has {len(names):,} different values, and --subgroup takes "
            f"up to {MOST_SUBGROUPS}",
            "Make a column that groups them, such as age bands",
            source,
        )
    if text.has_nulls() and NO_SUBGROUP not in names:
        names.append(NO_SUBGROUP)
    codes = text.fill_null(NO_SUBGROUP).cast(pl.Enum(names)).to_physical()
    return codes.to_numpy().astype(np.int64), tuple(names)


def link_rows(columns: list[pl.Series]) -> Integers | None:
    """Codes from 0 that join the rows sharing a value in any column. A gap joins nothing."""
    if not columns:
        return None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(columns[0]))
    first = pl.when(pl.col("value").is_null()).then("row").otherwise(pl.min("row").over("value"))
    firsts = [pl.DataFrame({"value": c, "row": rows}).select(first).to_series() for c in columns]
    ends = (np.tile(rows, len(columns)), np.concatenate([f.to_numpy() for f in firsts]))
    links = coo_array((np.ones(len(ends[0])), ends), shape=(len(rows), len(rows)))
    return connected_components(links, directed=False)[1].astype(np.int64)
