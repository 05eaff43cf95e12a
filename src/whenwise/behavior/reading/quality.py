"""How far a video's tracking and labels can be trusted, for `check` and for the reports."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.dataset import Poses, Video, bridge_gaps
from whenwise.behavior.reading.alignment import label_shift
from whenwise.behavior.reading.names import how_to_map
from whenwise.behavior.skeleton import body_length, centres
from whenwise.core.errors import counted, listing

MUCH_MISSING = 0.25
LOST_PART = 0.75
SWAP_WITHIN_S = 0.5
SWAP_JUMP = 0.5  # body lengths that each animal would have to leap
SWAP_RELIEF = 0.4  # with the names exchanged, the two move at most this share as far
FRAGMENT_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Quality:
    """The state of one video's tracks and labels.

    Attributes:
        missing: The share of frames without each point, as [animals, parts], before bridging.
        untracked: The share of frames in which an animal has no point at all.
        swap_frames: Frames at which two animals seem to trade names.
        label_shift_s: How far the labels trail the poses (negative: lead), where that is clear.
        never_together: Pairs of tracks that are hardly ever found in the same frame.
    """

    video_id: str
    fps: float
    animals: tuple[str, ...]
    parts: tuple[str, ...]
    missing: NDArray[np.float64]
    untracked: NDArray[np.float64]
    swap_frames: tuple[int, ...]
    label_shift_s: float | None
    never_together: tuple[tuple[str, str], ...]

    @property
    def missing_share(self) -> float:
        """The share of all points that are missing."""
        return float(self.missing.mean())

    def warnings(self) -> list[str]:
        """Say what needs attention, without the video's name."""
        said = []
        if self.missing_share > MUCH_MISSING:
            said.append(f"Over {MUCH_MISSING:.0%} of the points are missing.")
        if lost := [
            p for p, m in zip(self.parts, self.missing.T, strict=True) if m.mean() > LOST_PART
        ]:
            said.append(f"Missing in over {LOST_PART:.0%} of frames: {listing(lost)}.")
        if self.swap_frames:
            said.append(
                "The animals seem to trade names at times, which confuses who acts on whom."
            )
        for first, second in self.never_together[:1]:
            said.append(
                f"{first} and {second} are hardly ever found together. "
                f"If they are one animal, {how_to_map('track', second, first)}."
            )
        if self.label_shift_s is not None:
            frames = counted(round(abs(self.label_shift_s) * self.fps), "frame")
            said.append(
                "The labels look shifted: they fit the movement best "
                f"{abs(self.label_shift_s):.1f} s ({frames}) "
                f"{'earlier' if self.label_shift_s > 0 else 'later'}. Check that the same cut of "
                "the video was scored and tracked, and the frame rate."
            )
        return said


def assess(video: Video) -> Quality:
    """Measure a video's tracking and, if it has labels, their alignment."""
    poses = video.raw_poses()
    lost = np.isnan(poses[..., 0])
    found = np.asarray(~lost.all(axis=2))
    shift = None
    if video.bouts is not None:
        shift = label_shift(video, bridge_gaps(poses, video.max_gap_frames))
    return Quality(
        video.video_id,
        video.fps,
        video.animals,
        video.parts,
        lost.mean(axis=0),
        1 - found.mean(axis=0),
        tuple(video.first_frame + frame for frame in _swaps(video, poses)),
        shift,
        tuple(
            (video.animals[a], video.animals[b])
            for a, b in combinations(range(len(video.animals)), 2)
            if np.sum(found[:, a] & found[:, b]) < FRAGMENT_SHARE * found[:, [a, b]].sum(0).min()
        ),
    )


def _swaps(video: Video, poses: Poses) -> list[int]:
    """Find the rows at which two animals each leap to where the other just was."""
    length = body_length(poses, video.parts) if len(video.animals) > 1 else None
    if length is None:
        return []
    centre, frames = centres(poses, video.parts), set()
    for pair in combinations(range(len(video.animals)), 2):
        both = np.flatnonzero(~np.isnan(centre[:, pair, 0]).any(axis=1))
        path = centre[both][:, pair]
        kept = np.linalg.norm(path[1:] - path[:-1], axis=-1)
        exchanged = np.linalg.norm(path[1:] - path[:-1, ::-1], axis=-1)
        swapped = (
            (kept.min(axis=1) > SWAP_JUMP * length)
            & (exchanged.sum(axis=1) < SWAP_RELIEF * kept.sum(axis=1))
            & (np.diff(both) <= max(SWAP_WITHIN_S * video.fps, 1))
        )
        frames.update(both[1:][swapped].tolist())
    return sorted(frames)
