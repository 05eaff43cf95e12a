"""BORIS: tabular and aggregated exports, with the columns of any version, and project files."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from whenwise.behavior.formats.scoring import (
    Mark,
    Scoring,
    names_for,
    parse_number,
    require_number,
)
from whenwise.behavior.reading.names import name_key
from whenwise.core.errors import InputError

NO_SUBJECT = "No focal subject"
_BLANKS = ("", "na", "none", "notfound", name_key(NO_SUBJECT))
_MOST_PREAMBLE_ROWS = 500

Row = dict[str, str]


class _Event(NamedTuple):
    """One key press. `status` is START, STOP or POINT; a project's states leave it empty."""

    time: float
    subject: str
    action: str
    modifiers: tuple[str, ...]
    status: str


def header_position(rows: Sequence[Sequence[str]]) -> int | None:
    """Find the header row of a BORIS export, or None if the table is not one."""
    for position, row in enumerate(rows[:_MOST_PREAMBLE_ROWS]):
        keys = set(map(name_key, row))
        tabular = "time" in keys and keys & {"status", "behaviortype"}
        aggregated = "starts" in keys and keys & {"observationid", "behaviortype"}
        if "behavior" in keys and (tabular or aggregated):
            return position
    return None


def read_export(path: Path, rows: Sequence[Sequence[str]], header: int) -> list[Scoring]:
    """Read an export, which may hold several observations."""
    preamble: dict[str, list[str]] = defaultdict(list)
    for row in rows[:header]:
        if len(row) > 1 and row[1].strip():
            preamble[name_key(row[0])].append(row[1].strip())
    keys = [name_key(name) for name in rows[header]]
    observations: dict[str, list[Row]] = defaultdict(list)
    for cells in rows[header + 1 :]:
        # A user's variable may share a fixed column's name; the fixed ones come after it.
        event = dict(zip(keys, map(str.strip, cells), strict=False))
        if event.get("behavior") and name_key(event["behavior"]) != "behavior":
            observations[event.get("observationid", "")].append(event)
    return [_exported(path, events, preamble) for events in observations.values() or [[]]]


def _exported(path: Path, events: list[Row], preamble: dict[str, list[str]]) -> Scoring:
    facts = {key: values[0] for key, values in preamble.items()} | (events[0] if events else {})
    offset = require_number(_cell(facts, "timeoffsets") or 0, "The time offset")
    playlist = _first_player(facts.get("source", "")) or preamble.get("player1", [])
    named = (
        _cell(event, "mediafilename", "mediafilepath", "mediafile") for event in _by_time(events)
    )
    playlist = playlist or [name for name in dict.fromkeys(named) if name]
    lengths = _numbers(facts.get("mediadurations", ""))
    marks, fault = _marks_or_fault(lambda: _marks(events, offset))
    return Scoring(
        path,
        names_for(path, playlist, facts.get("observationid", "")),
        "seconds",
        marks,
        fault=fault,
        fps=_one_rate(rate for row in events for rate in _numbers(_cell(row, "fps", "fpsframes"))),
        playlist=tuple(playlist),
        lengths_s=tuple(lengths) if len(lengths) == len(playlist) else (),
        duration_s=sum(lengths) or parse_number(facts.get("totallength")),
    )


def _marks_or_fault(
    read: Callable[[], Iterable[Mark]],
) -> tuple[tuple[Mark, ...], InputError | None]:
    """One unfinished observation must not cost the user the others in its file."""
    try:
        return tuple(read()), None
    except InputError as error:
        return (), error


def _cell(row: Row, *keys: str) -> str:
    """The first of several columns that has a value."""
    return next((row[key] for key in keys if name_key(row.get(key, "")) not in _BLANKS), "")


def _by_time(events: list[Row]) -> list[Row]:
    return sorted(events, key=lambda row: parse_number(_cell(row, "time", "starts")) or 0.0)


def _first_player(source: str) -> list[str]:
    """Split a cell such as `player #1:a.mp4;b.mp4|player #2:c.mp4`."""
    files = re.sub(r"(?i)^player #\d+:\s*", "", source.partition("|")[0])
    return [name.strip() for name in files.split(";") if name_key(name) not in _BLANKS]


def _numbers(cell: str) -> list[float]:
    return [number for number in map(parse_number, _first_player(cell)) if number]


def _one_rate(rates: Iterable[float | None]) -> float | None:
    distinct = set(filter(None, rates))
    return distinct.pop() if len(distinct) == 1 else None


def _modifiers(cells: Iterable[str]) -> tuple[str, ...]:
    values = (value.strip() for cell in cells for value in re.split(r"[|,]", cell))
    return tuple(value for value in values if name_key(value) not in _BLANKS)


def _marks(rows: list[Row], offset: float) -> tuple[Mark, ...]:
    marks, events = [], []
    for row in rows:
        subject, action = _cell(row, "subject"), row["behavior"]
        modifiers = _modifiers(cell for key, cell in row.items() if key.startswith("modifier"))
        status = _cell(row, "status", "behaviortype").upper()
        start = require_number(row.get("starts", row.get("time")), f"A time of {action}") - offset
        if "starts" not in row:
            events.append(_Event(start, subject, action, modifiers, status))
        elif status == "POINT":
            marks.append(Mark(subject, action, start, None, modifiers=modifiers))
        else:
            stop = require_number(row.get("stops"), f"A stop of {action}") - offset
            marks.append(Mark(subject, action, start, stop, modifiers=modifiers))
    return (*marks, *_pair_up(events))


def _pair_up(events: Iterable[_Event]) -> list[Mark]:
    """Join each start to its stop as BORIS does: by subject, behaviour and modifiers."""
    marks = []
    running: dict[tuple[str, str, tuple[str, ...]], _Event] = {}
    for event in sorted(events, key=lambda event: event.time):
        key = (event.subject.casefold(), event.action, event.modifiers)
        names = event.subject, event.action
        if event.status == "POINT":
            marks.append(Mark(*names, event.time, None, modifiers=event.modifiers))
        elif key in running and event.status in ("STOP", ""):
            marks.append(Mark(*names, running.pop(key).time, event.time, modifiers=key[2]))
        elif key not in running and event.status in ("START", ""):
            running[key] = event
        else:
            raise _unpaired(running.get(key, event))
    if running:
        raise _unpaired(next(iter(running.values())))
    return marks


def _unpaired(event: _Event) -> InputError:
    lacks = "start" if event.status == "STOP" else "stop"
    return InputError(
        f"The {event.action} at {event.time:.3f} s has no {lacks}",
        "Pair up the observation's state events in BORIS, and save or export it again",
    )


def read_project(path: Path, text: str) -> list[Scoring]:
    """Read each observation that has events; one without any has not been scored yet."""
    try:
        project = json.loads(text)
        ethogram = project["behaviors_conf"].values()
        points = {act["code"] for act in ethogram if "point" in act["type"].casefold()}
        return [
            _observation(path, name, observation, points)
            for name, observation in project["observations"].items()
            if observation["events"]
        ]
    except (json.JSONDecodeError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            "The BORIS project is damaged or cut short", "Open it in BORIS and save it again"
        ) from error


def _observation(path: Path, name: str, observation: Any, points: set[str]) -> Scoring:
    offset = parse_number(observation.get("time offset")) or 0.0
    events = (
        _Event(
            require_number(time, f"A time of {action}") - offset,
            subject,
            action,
            _modifiers([modifier]),
            "POINT" if action in points else "",
        )
        for time, subject, action, modifier, *_ in observation["events"]
    )
    marks, fault = _marks_or_fault(lambda: _pair_up(events))
    playlist = (observation.get("file") or {}).get("1") or []
    media = observation.get("media_info") or {}
    lengths = [parse_number(media.get("length", {}).get(file)) or 0.0 for file in playlist]
    start, stop = observation.get("observation time interval") or (0, 0)
    return Scoring(
        path,
        names_for(path, playlist, name),
        "seconds",
        marks,
        fault=fault,
        fps=_one_rate(parse_number(media.get("fps", {}).get(file)) for file in playlist),
        stretches=((float(start), float(stop)),) if stop else (),
        playlist=tuple(playlist),
        lengths_s=tuple(lengths) if all(lengths) else (),
        duration_s=sum(lengths) or None,
    )
