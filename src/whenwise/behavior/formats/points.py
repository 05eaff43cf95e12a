"""What a pose file holds, before its points are sorted into animals and body parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whenwise.core.errors import InputError

MOST_FRAMES = 50_000_000  # 19 days at 30 frames a second
MOST_POSITIONS = 400_000_000  # frames times points; a day of four animals has 150 million


class Point(NamedTuple):
    """One tracked point, as its file names it. `animal` is empty where the file names none."""

    animal: str
    part: str


@dataclass(frozen=True, eq=False)
class Points:
    """The content of a pose file.

    Attributes:
        values: [frames, points, 3] of x, y and confidence; NaN for whatever the file lacks.
        fps: The frame rate, where the file states one.
    """

    names: tuple[Point, ...]
    values: NDArray[np.float32]
    first_frame: int = 0
    fps: float | None = None
    media: str | None = None
    notes: tuple[str, ...] = ()


def check_size(n_frames: float, n_points: int) -> None:
    """Refuse, before any memory is taken, a file that is empty or too large to be real."""
    if not n_frames > 0 or n_points == 0:
        raise InputError("The file holds no tracked points", "Export the poses again")
    if n_frames > MOST_FRAMES or n_frames * n_points > MOST_POSITIONS:
        raise InputError(
            f"The file spans {n_frames:,.0f} frames of {n_points:,} points, and the limits are "
            f"{MOST_FRAMES:,} frames and {MOST_POSITIONS:,} positions",
            "Check its frame numbers, or split the video",
        )


def blank_values(n_frames: int, n_points: int) -> NDArray[np.float32]:
    """Make the `values` of `Points`, all missing."""
    check_size(n_frames, n_points)
    return np.full((n_frames, n_points, 3), np.nan, dtype=np.float32)


def frame_span(frames: NDArray[Any]) -> tuple[int, int]:
    """Check a column of frame numbers, and give the first frame and the number spanned."""
    check_size(len(frames), 1)
    if frames.dtype.kind not in "iuf" or not np.all(frames == np.floor(frames)) or frames.min() < 0:
        raise InputError(
            "Its rows are not numbered by frame",
            "Give the tracker's output for a video, not the frames that were labelled to train it",
        )
    check_size(float(frames.max()) + 1, 1)
    if np.any(frames[1:] <= frames[:-1]) and len(np.unique(frames)) < len(frames):
        raise InputError("A frame number appears twice", "Give one file for each video")
    return int(frames.min()), int(frames.max()) - int(frames.min()) + 1


def every_point(animals: Sequence[str], parts: Sequence[str]) -> tuple[Point, ...]:
    """Name the points of a file in which all animals have the same parts."""
    return tuple(Point(animal, part) for animal in animals for part in parts)
