"""What a label file says of one video, before it is matched to poses."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from whenwise.core.errors import InputError

Unit = Literal["frames", "seconds"]

MOST_BOUTS = 2_000_000


class Mark(NamedTuple):
    """One bout in the file's own words and unit. Frames count from 0, and the stop is exclusive.

    A point event has no stop. An empty subject or target is one that the file does not name.
    """

    subject: str
    action: str
    start: float
    stop: float | None
    target: str = ""
    modifiers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scoring:
    """One person's labels for one video.

    Attributes:
        names: What the video may be called, most trustworthy first.
        identified: Whether the file gives a video id, so that no other video can be meant.
        stretches: The (start, stop) that the file says were scored; empty if it does not say.
        playlist: The video files that were played in turn; times run on from one to the next.
        lengths_s: The length of each of them, where the file says.
        channels: Whether subjects are channel names, which need not be animals.
        fault: Why these labels cannot be used; the file's other videos are not affected.
    """

    path: Path
    names: tuple[str, ...]
    unit: Unit
    marks: tuple[Mark, ...]
    identified: bool = False
    fps: float | None = None
    stretches: tuple[tuple[float, float], ...] = ()
    playlist: tuple[str, ...] = ()
    lengths_s: tuple[float, ...] = ()
    duration_s: float | None = None
    channels: bool = False
    fault: InputError | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.marks) > MOST_BOUTS:
            raise InputError(f"It has over {MOST_BOUTS:,} bouts for one video", "Check the file")


def file_name(media: str) -> str:
    """Give the last part of a path that was written on any system."""
    return re.split(r"[\\/]", media.strip())[-1]


def names_for(path: Path, stated: Iterable[str] = (), fallback: str = "") -> tuple[str, ...]:
    """List a video's possible names: those in a label file, then that file's own."""
    names = [*map(file_name, stated), fallback, path.stem, f"{path.parent.name}_{path.stem}"]
    return tuple(dict.fromkeys(filter(None, names)))


def parse_number(text: object) -> float | None:
    """Read a number with a decimal point or comma, or a time such as 1:02:03.5, as seconds."""
    pieces = str(text).strip().replace(",", ".").split(":")
    try:
        value = sum(abs(float(piece)) * 60**place for place, piece in enumerate(reversed(pieces)))
    except (ValueError, OverflowError):
        return None
    if len(pieces) > 3 or not math.isfinite(value):
        return None
    return -value if pieces[0].startswith("-") else value


def require_number(text: object, what: str) -> float:
    """Read a number or a time that has to be there."""
    value = parse_number(text)
    if value is None:
        raise InputError(f"{what} is {str(text)[:30]!r}, which is not a number", "Correct it")
    return value
