"""A plain table with one row for each bout. MABe's annotation files and `bouts.csv` are such."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import polars as pl

from whenwise.behavior.formats.scoring import Mark, Scoring, Unit, names_for, require_number
from whenwise.behavior.reading.names import name_key
from whenwise.core.cells import numbers
from whenwise.core.errors import InputError, counted, listing
from whenwise.core.options import Notation
from whenwise.core.tables import read_table

VIDEO = ("video_id", "video", "video_name", "file", "file_name")
AGENT = ("agent_id", "agent", "subject", "actor", "animal", "mouse")
TARGET = ("target_id", "target", "recipient", "partner")
ACTION = ("action", "behavior", "behaviour", "act", "label")

_STARTS = ("start", "onset", "begin")
_STOPS = ("stop", "end", "offset")
_UNITS: dict[str, Unit] = {
    "frame": "frames",
    **dict.fromkeys(("s", "sec", "seconds", "time", "time_s"), "seconds"),
}
_TEXT = (*VIDEO, *AGENT, *TARGET, *ACTION)
_EXPECTED = (*_TEXT, *(f"{end}_{unit}" for end in _STARTS + _STOPS for unit in ("", *_UNITS)))


def find(columns: Collection[str], *names: str) -> str | None:
    """Give the first of `names` that is a column, however it is punctuated: `Start (s)`."""
    by_key = {name_key(column): column for column in columns}
    return next((by_key[name_key(name)] for name in names if name_key(name) in by_key), None)


def read_bout_table(path: Path, notation: Notation) -> list[Scoring]:
    """Read the bouts of one video or, with a video column, of several."""
    table = read_table(path, _EXPECTED, _TEXT, notation, allow_empty=True)
    if find(table.columns, *ACTION) is None:
        raise InputError(
            "This is not a BORIS, BENTO or Caltech file, nor a table of bouts",
            "A table of bouts has action and start_frame, stop_frame or start_s, stop_s",
        )
    unit, starts, stops = _times(table, notation)
    if unit == "frames" and any(frame and frame % 1 for frame in (*starts, *stops)):
        raise InputError(
            "Some frame numbers are not whole",
            "If they are seconds, name the columns start_s and stop_s; "
            "if 1.234 is over a thousand, add --decimal comma",
        )
    texts = [_texts(table, names) for names in (VIDEO, AGENT, TARGET, ACTION)]
    marks: dict[str, list[Mark]] = defaultdict(list)
    empty: dict[str, int] = defaultdict(int)
    for video, agent, target, action, start, stop in zip(*texts, starts, stops, strict=True):
        own = marks[video]  # a row without an act still says that its video was scored
        if bool(action) == (start is None):
            raise InputError(
                f"A bout of {action} has no start" if action else "A bout has no action",
                "Fill it in, or delete the row",
            )
        if action and unit == "frames" and start == stop:
            empty[video] += 1
        elif start is not None:
            own.append(Mark(agent, action, start, stop, target))
    if "" in marks and len(marks) > 1:
        raise InputError("Some rows name no video", "Fill in the video on every row")
    return [
        _scoring(path, video, unit, marks[video], empty[video]) for video in list(marks) or [""]
    ]


def _scoring(path: Path, video: str, unit: Unit, marks: list[Mark], empty: int) -> Scoring:
    note = (
        f"Left out for stopping on the start frame, since stops are exclusive: "
        f"{counted(empty, 'bout')}. For a single frame, leave the stop empty."
    )
    return Scoring(
        path,
        (video,) if video else names_for(path),
        unit,
        tuple(marks),
        identified=bool(video),
        notes=(note,) if empty else (),
    )


def _texts(table: pl.DataFrame, names: tuple[str, ...]) -> list[str]:
    column = find(table.columns, *names)
    return table[column].cast(pl.String).fill_null("").to_list() if column else [""] * len(table)


def _times(
    table: pl.DataFrame, notation: Notation
) -> tuple[Unit, list[float | None], list[float | None]]:
    for suffix, unit in _UNITS.items():
        start = find(table.columns, *(f"{word}_{suffix}" for word in _STARTS))
        stop = find(table.columns, *(f"{word}_{suffix}" for word in _STOPS))
        if start and stop:
            return unit, read_times(table[start], notation), read_times(table[stop], notation)
    raise InputError(
        f"No two columns give the start and stop with their unit; it has {listing(table.columns)}",
        "Name them start_frame and stop_frame (counted from 0, stop exclusive), "
        "or start_s and stop_s",
    )


def read_times(column: pl.Series, notation: Notation) -> list[float | None]:
    """Read a column of numbers, or of times such as 1:02.5."""
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    elif column.dtype in (pl.Time, pl.Datetime):  # how a spreadsheet keeps 0:01:02.5
        column = column.dt.to_string("%H:%M:%S%.f")
    if column.dtype == pl.String and column.str.contains(":").any():
        return [cell and require_number(cell, f"A cell of {column.name}") for cell in column]
    return numbers(column, notation=notation).to_list()
