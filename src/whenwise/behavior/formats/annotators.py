"""BENTO's `.annot` files and those of its forerunner, the Caltech Behavior Annotator.

Both count frames from 1 and include the stop frame.
"""

from __future__ import annotations

import re
from pathlib import Path

from whenwise.behavior.formats.scoring import (
    Mark,
    Scoring,
    names_for,
    parse_number,
    require_number,
)
from whenwise.core.errors import InputError

# These tools give every frame a label, and these words mean that nothing happened.
BACKGROUND = ("other", "base", "background", "none", "nothing")

_CALTECH_CHANNEL = re.compile(r"(\S+):\s*start\s+end\s+type", re.IGNORECASE)
_BENTO_CHANNEL = re.compile(r"(.+?)\s*-{5,}")
_MOVIE = re.compile(r"\S.*?\.(?:seq|mp4|avi|mov|mkv|mpe?g|wmv|m4v)\b", re.IGNORECASE)


def is_caltech(text: str) -> bool:
    """Recognise the Caltech annotator by its first line."""
    return text.lstrip()[:26].casefold() == "caltech behavior annotator"


def is_bento(text: str) -> bool:
    """Recognise BENTO by its first line."""
    return text.lstrip()[:21].casefold() == "bento annotation file"


def read_caltech(path: Path, text: str) -> Scoring:
    """Read every channel. The frames that the channels cover are the scored stretch."""
    marks, channel = [], None
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if heading := _CALTECH_CHANNEL.match(line):
            channel = heading[1]
        elif channel and line.strip("-"):
            start, stop, action = [*line.split(maxsplit=2), "", ""][:3]
            first, last = (require_number(n, f"A frame on line {number}") for n in (start, stop))
            marks.append(Mark(channel, action, first - 1, last))
    if not marks:
        raise InputError("The annotation file has no channel with frames", "Save it again")
    covered = (min(mark.start for mark in marks), max(mark.stop or 0 for mark in marks))
    return Scoring(
        path, names_for(path), "frames", _foreground(marks), stretches=(covered,), channels=True
    )


def read_bento(path: Path, text: str) -> Scoring:
    """Read every channel, in frames or in seconds."""
    lines = [line.strip() for line in text.splitlines()]
    body = next((i for i, line in enumerate(lines) if _BENTO_CHANNEL.fullmatch(line)), len(lines))
    header = {
        name.strip().casefold(): value.strip()
        for name, _, value in (line.partition(":") for line in lines[:body])
    }
    fps = parse_number(header.get("annotation framerate")) or None
    rows = _bento_rows(lines, body)
    # BENTO's own rule: one decimal point among the bouts means that all of them are seconds.
    in_seconds = any(re.search(r"[.,]", start + stop) for _, _, start, stop in rows)
    marks = [
        Mark(channel, action, _frame(start, in_seconds, fps) - 1, _frame(stop, in_seconds, fps))
        for channel, action, start, stop in rows
    ]
    movies = _MOVIE.findall(re.sub(r"(?i)movie file\(s\):", "\n", "\n".join(lines[:body])))
    return Scoring(
        path,
        names_for(path, movies),
        "frames",
        _foreground([mark._replace(start=max(mark.start, 0)) for mark in marks]),
        fps=fps,
        stretches=_bento_stretch(header, fps),
        playlist=tuple(movies[:1]),
        channels=True,
    )


def _bento_rows(lines: list[str], body: int) -> list[tuple[str, str, str, str]]:
    rows, channel, action = [], "", ""
    for line in lines[body:]:
        if heading := _BENTO_CHANNEL.fullmatch(line):
            channel = heading[1]
        elif line.startswith(">"):
            action = line[1:].strip()
        elif line and not line.casefold().startswith("start"):
            start, stop = [*line.split(), ""][:2]
            rows.append((channel, action, start, stop))
    return rows


def _frame(text: str, in_seconds: bool, fps: float | None) -> int:
    """BENTO's seconds are its frame numbers over the rate, so they too count from 1."""
    value = require_number(text, "A start or stop")
    if not in_seconds:
        return round(value)
    if fps is None:
        raise InputError(
            "Its bouts are in seconds, but it does not say at which frame rate",
            'Add a line such as "Annotation framerate: 30" to its header',
        )
    return round(value * fps)


def _bento_stretch(header: dict[str, str], fps: float | None) -> tuple[tuple[int, int], ...]:
    for unit in ("frame", "time"):
        start, stop = (header.get(f"annotation {end} {unit}", "") for end in ("start", "stop"))
        first, last = parse_number(start), parse_number(stop)
        if first is not None and last and ":" not in stop:
            # Some versions write seconds under the heading for frames.
            in_seconds = unit == "time" or not (first.is_integer() and last.is_integer())
            return ((max(_frame(start, in_seconds, fps) - 1, 0), _frame(stop, in_seconds, fps)),)
    return ()


def _foreground(marks: list[Mark]) -> tuple[Mark, ...]:
    return tuple(mark for mark in marks if mark.action.casefold() not in BACKGROUND)
