"""Load pose files, and keep in memory only as many as fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from whenwise.behavior.dataset import HeldPoses, Poses
from whenwise.behavior.formats.dispatch import read_points
from whenwise.behavior.formats.points import Points
from whenwise.behavior.reading.animals import Animals, sort_points
from whenwise.behavior.reading.journal import Journal
from whenwise.behavior.reading.names import Names
from whenwise.behavior.reading.search import PoseFile
from whenwise.core.errors import InputError

HELD_BYTES = 400 * 2**20
UNTRACKED_END = 0.1


@dataclass(frozen=True, eq=False)
class Tracked:
    """What one pose file shows, before a frame rate and labels make it a `Video`."""

    file: PoseFile
    animals: tuple[str, ...]
    parts: tuple[str, ...]
    first_frame: int
    n_frames: int
    source: Callable[[], Poses]
    fps: float | None
    media: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Loader:
    """Reads one file's poses; called, it is the pose source of a video that is not held."""

    file: PoseFile
    names: Names
    min_confidence: float
    shape: tuple[int, ...] = ()

    def read(self) -> tuple[Points, Animals, int]:
        points = read_points(self.file.path)
        animals = sort_points(points, self.names.within(self.file.video_id), self.min_confidence)
        before, after = self._untracked_ends(points)
        if before or after:
            padding = [(before, after), (0, 0), (0, 0), (0, 0)]
            animals = replace(animals, poses=np.pad(animals.poses, padding, constant_values=np.nan))
        return points, animals, points.first_frame - before

    def _untracked_ends(self, points: Points) -> tuple[int, int]:
        """A MABe file has no rows until an animal is found, yet those frames are the video's."""
        if self.file.path.suffix.lower() != ".parquet":
            return 0, 0
        facts, first, tracked = self.file.facts, points.first_frame, len(points.values)
        after = (facts.duration_s or 0) * (facts.fps or 0) - first - tracked
        return (
            first if first <= tracked else 0,
            round(after) if 0 < after <= UNTRACKED_END * tracked else 0,
        )

    def __call__(self) -> Poses:
        poses = self.read()[1].poses
        if poses.shape != self.shape:
            raise InputError(
                "The file changed while in use", "Run the command again", self.file.path
            )
        return poses


def load_files(
    files: Sequence[PoseFile], names: Names, min_confidence: float, journal: Journal
) -> list[Tracked]:
    """Read every file once. Those that do not fit in `HELD_BYTES` are read again when needed."""
    room = HELD_BYTES

    def load(file: PoseFile) -> Tracked:
        nonlocal room
        loader = _Loader(file, names, min_confidence)
        points, animals, first_frame = loader.read()
        held = animals.poses.nbytes <= room
        room -= held * animals.poses.nbytes
        return Tracked(
            file,
            animals.names,
            animals.parts,
            first_frame,
            len(animals.poses),
            HeldPoses(animals.poses) if held else replace(loader, shape=animals.poses.shape),
            points.fps,
            points.media,
            animals.notes,
        )

    return journal.each(load, files, lambda file: file.path)
