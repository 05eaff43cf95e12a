"""Read labels in any of their three forms: events, a diary, or a corrected nights.csv."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from whenwise.core.cells import MISSING_AMONG_NUMBERS, numbers
from whenwise.core.columns import find_column
from whenwise.core.dates import parse_clock, parse_timestamps, settle_date_order
from whenwise.core.errors import InputError, counted, listing
from whenwise.core.options import Notation
from whenwise.core.tables import TableSource, describe, read_table
from whenwise.sleep.outputs.nights import TURNING_HOURS
from whenwise.sleep.reading.epoch_tables import TIME_NAMES
from whenwise.sleep.reading.labels import LabelSheet, Mark, Marks
from whenwise.sleep.series import EVENTS, ID_NAMES, Event

DIARY_NAMES: dict[Event, tuple[str, ...]] = {
    "onset": (
        *("onset", "sleep_onset", "onset_time", "sleep_onset_time", "sleep_start"),
        *("fell_asleep", "bedtime"),
    ),
    "wakeup": (
        *("wakeup", "wake-up", "wakeup_time", "wake-up_time", "wake", "wake_time", "woke_up"),
        *("sleep_end", "sleep_offset", "offset"),
    ),
}
OWN_DATE_NAMES = {"onset": ("onset_date",), "wakeup": ("wakeup_date", "wake_date", "morning")}
EVENING_NAMES = ("evening", "date", "night")
PERSON_NAMES = ("person", "person_id", "participant_id", "participant", "subject_id", "subject")
TEXT_NAMES = (*ID_NAMES, *PERSON_NAMES, *DIARY_NAMES["onset"], *DIARY_NAMES["wakeup"])

# A time of day, a spreadsheet's share of a day, or its time cell with a dummy date.
CLOCK_ONLY = r"(?i)^(\d{1,4}([:.h]\d\d){0,2}([.,]\d+)?\s*[a-z. ]*$|1899-12-3)"
# Only to choose the day of a time whose partner is missing.
USUAL_WINDOW = timedelta(hours=8)
SELF_SCORED = (
    "The labels began as predictions, so each night that was left as it was flatters the scores. "
    "Do not report them as accuracy."
)


@dataclass(frozen=True)
class _Cell:
    """An onset or wake-up in a diary: a moment, or only a time of day, or neither."""

    moment: datetime | None
    utc_offset_s: int | None
    clock: timedelta | None
    day: datetime | None  # from a column of its own, even if the time is not filled in


def read_labels(source: TableSource, notation: Notation) -> LabelSheet:
    """Read a label table, whichever form it has."""
    name = describe(source)
    expect = (*TEXT_NAMES, *EVENING_NAMES, "event", "step", "timestamp")
    table = read_table(source, expect=expect, text=TEXT_NAMES, notation=notation)
    try:
        read = _event_marks if find_column(table, "event") else _diary_marks
        by_series = _by_series(table, list(read(table, notation)), name)
    except InputError as error:
        raise InputError(error.cause, error.remedy, name) from None
    if not any(marks.marks for marks in by_series.values()):
        raise InputError("It has no onset and no wake-up", "Fill in at least one night", name)
    from_predict = all(find_column(table, column) for column in ("confidence", "status"))
    return LabelSheet(by_series, name, (SELF_SCORED,) * from_predict)


def _by_series(table: pl.DataFrame, rows: list[list[Mark]], source: str) -> dict[str | None, Marks]:
    column = find_column(table, *ID_NAMES)
    ids, people = _texts(table, column), _people(table, column)
    if column and (empty := sum(bool(m) and i is None for i, m in zip(ids, rows, strict=True))):
        raise InputError(f"Column {column!r} is empty in {counted(empty, 'row')}", "Fill it in")
    marks: dict[str | None, list[Mark]] = defaultdict(list)
    person_of: dict[str | None, str] = {}
    for series_id, person, row in zip(ids, people, rows, strict=True):
        marks[series_id] += row
        if person and person_of.setdefault(series_id, person) != person:
            raise InputError(f"Series {series_id} has more than one person", "Give each just one")
    return {key: Marks(tuple(own), person_of.get(key), source) for key, own in marks.items() if own}


def _people(table: pl.DataFrame, id_column: str | None) -> list[str | None]:
    """Return each row's person. P01 and p01 are one, or the folds would split them."""
    others = [name for name in table.columns if name != id_column]
    spellings: dict[str, str] = {}
    return [
        person and spellings.setdefault(person.casefold(), person)
        for person in _texts(table, find_column(others, *PERSON_NAMES))
    ]


def _texts(table: pl.DataFrame, column: str | None) -> list[str | None]:
    return table[column].cast(pl.String).to_list() if column else [None] * table.height


def _moments(
    column: pl.Series | None, height: int, notation: Notation
) -> list[tuple[datetime | None, int | None]]:
    """Read each cell's date and time, and its offset from UTC."""
    if column is None or column.null_count() == height:
        return [(None, None)] * height
    read = parse_timestamps(column, notation)
    offsets = [None] * height if read.utc_offset_s is None else read.utc_offset_s
    return list(zip(read.clock, offsets, strict=True))


def _column(table: pl.DataFrame, *names: str) -> pl.Series | None:
    name = find_column(table, *names)
    return table[name] if name else None


def _event_marks(table: pl.DataFrame, notation: Notation) -> Iterator[list[Mark]]:
    steps, times = _column(table, "step"), _column(table, *TIME_NAMES)
    if steps is None and times is None:
        raise InputError("It has events, but neither step nor timestamp", "Add one of the two")
    if steps is not None and not ((steps := numbers(steps)) % 1 == 0).all():
        raise InputError("Column 'step' has fractions", "Give whole numbers, with no separators")
    kinds = table[str(find_column(table, "event"))].cast(pl.String).str.to_lowercase()
    kinds = kinds.str.replace_all(r"[\s_-]", "").fill_null("")
    if unknown := (~kinds.is_in(EVENTS)).sum():
        raise InputError(
            f"Column 'event' has {counted(int(unknown), 'cell')} with neither onset nor wakeup",
            "Use only those two words",
        )
    for event, night, step, (moment, offset) in zip(
        kinds,
        _texts(table, find_column(table, "night")),
        [None] * table.height if steps is None else steps,
        _moments(times, table.height, notation),
        strict=True,
    ):
        known = step is not None or moment is not None
        yield [Mark(event, night, step, moment, offset, on_wall=False)] if known else []


def _diary_marks(table: pl.DataFrame, notation: Notation) -> Iterator[list[Mark]]:
    if absent := [event for event in EVENTS if _column(table, *DIARY_NAMES[event]) is None]:
        raise InputError(
            f"It has no column named event, nor {listing(absent)}",
            "Give series_id with event and step or timestamp, or with date, onset and wakeup",
        )
    evenings = _column(table, *EVENING_NAMES)
    if evenings is not None and evenings.dtype.is_numeric() and (evenings < 1000).all():
        evenings = None  # the nights are numbered, not dated
    written = [evenings, *(_column(table, *OWN_DATE_NAMES[event]) for event in EVENTS)]
    written += [_split_cells(table, event)[0] for event in EVENTS]
    notation = settle_date_order([column for column in written if column is not None], notation)
    cells = [_cells(table, event, notation) for event in EVENTS]
    if all(cell.moment or cell.clock is None for column in cells for cell in column):
        evenings = None  # every time has its own date, however a spreadsheet has spelt these
    dates = [moment for moment, _ in _moments(evenings, table.height, notation)]
    for row, (evening, onset, wakeup) in enumerate(zip(dates, *cells, strict=True), start=1):
        night = f"{evening:%Y-%m-%d}" if evening else f"in row {row}"
        yield [
            Mark(event, night, None, cell.moment, cell.utc_offset_s, on_wall=True)
            for event, cell in zip(EVENTS, _dated(onset, wakeup, evening), strict=True)
            if cell.moment
        ]


def _split_cells(table: pl.DataFrame, event: Event) -> tuple[pl.Series, pl.Series]:
    """Part a column into its full timestamps and its times of day, with nulls for the others."""
    column = table[str(find_column(table, *DIARY_NAMES[event]))]
    if column.dtype == pl.Duration:
        return pl.Series(column.name, [None] * table.height, pl.String), column
    text = column.cast(pl.String)
    text = text.set(text.str.to_lowercase().is_in(MISSING_AMONG_NUMBERS).fill_null(False), None)
    is_clock = text.str.contains(CLOCK_ONLY).fill_null(False)
    return text.set(is_clock, None), text.set(~is_clock, None)


def _cells(table: pl.DataFrame, event: Event, notation: Notation) -> list[_Cell]:
    full, clocks = _split_cells(table, event)
    moments = _moments(_with_times(full), table.height, notation)
    own_dates = _moments(_column(table, *OWN_DATE_NAMES[event]), table.height, notation)
    cells = []
    for (moment, offset), seconds, (day, _) in zip(
        moments, parse_clock(clocks), own_dates, strict=True
    ):
        clock = None if seconds is None else timedelta(seconds=seconds)
        dated = day + clock if day and clock is not None else moment
        cells.append(_Cell(dated, offset, clock, day))
    return cells


def _with_times(text: pl.Series) -> pl.Series:
    """Turn a spreadsheet's day counts back into numbers, and refuse dates without a time."""
    counts = text.cast(pl.Float64, strict=False)
    if counts.null_count() == text.null_count():
        return counts
    if not text.str.contains(r"\d:\d\d").all():
        raise InputError(
            f"Column {text.name!r} has cells with no time of day",
            "Write times like 22:30 or 2024-03-14 22:30, and name any note with --missing",
        )
    return text


def _dated(onset: _Cell, wakeup: _Cell, evening: datetime | None) -> tuple[_Cell, _Cell]:
    """Give times of day their dates, by the rule that dates the nights in nights.csv."""
    if not (onset.moment or wakeup.moment) and (onset.clock, wakeup.clock) != (None, None):
        evening = evening or onset.day or (wakeup.day and wakeup.day - timedelta(days=1))
        if evening is None:
            raise InputError(
                "It has times of day without a date", "Give each night its evening's date"
            )
        onset, wakeup = _from_evening(onset, wakeup, evening)
    if onset.moment and not wakeup.moment and wakeup.clock is not None:
        wakeup = replace(wakeup, moment=_next(wakeup.clock, onset.moment))
    if wakeup.moment and not onset.moment and onset.clock is not None:
        onset = replace(onset, moment=_next(onset.clock, wakeup.moment - timedelta(days=1)))
    return onset, wakeup


def _from_evening(onset: _Cell, wakeup: _Cell, evening: datetime) -> tuple[_Cell, _Cell]:
    """Date one of the two so that the middle of the sleep falls within that evening's night."""
    turn = evening.replace(hour=TURNING_HOURS[0], minute=0, second=0)
    if onset.clock is None:
        return onset, replace(wakeup, moment=_next(wakeup.clock, turn + USUAL_WINDOW / 2))
    window = USUAL_WINDOW
    if wakeup.clock is not None:
        window = (wakeup.clock - onset.clock) % timedelta(days=1)
    return replace(onset, moment=_next(onset.clock, turn - window / 2)), wakeup


def _next(clock: timedelta | None, since: datetime) -> datetime | None:
    """Return the first moment from ``since`` on at which the clock shows this time."""
    midnight = datetime.combine(since.date(), datetime.min.time())
    return None if clock is None else since + (midnight + clock - since) % timedelta(days=1)
