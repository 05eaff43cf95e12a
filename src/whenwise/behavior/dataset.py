"""The one form that every video takes, whatever tracker and scoring tool it came from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.core.errors import Failure, InputError

Poses = NDArray[np.float32]
"""Positions as [frames, animals, parts, 2], in the file's own unit, with NaN where missing."""

SELF = "self"
"""The target of an act that an animal does alone."""

DEFAULT_LAB = "lab"
MAX_GAP_S = 0.2

BOUT_SCHEMA = pl.Schema(
    {
        "agent_id": pl.String(),
        "target_id": pl.String(),
        "action": pl.String(),
        "start_frame": pl.Int64(),
        "stop_frame": pl.Int64(),
    }
)


class Act(NamedTuple):
    """Who does what to whom. It equals the plain tuple of its three names."""

    agent: str
    target: str
    action: str


@dataclass(frozen=True)
class Arena:
    """What is known of the enclosure and of the picture."""

    width_cm: float | None = None
    height_cm: float | None = None
    shape: str | None = None
    kind: str | None = None
    video_width_px: float | None = None
    video_height_px: float | None = None


@dataclass(frozen=True)
class AnimalDetails:
    """What is known of one animal. `identity` names it across the videos of its lab."""

    identity: str | None = None
    strain: str | None = None
    sex: str | None = None
    age_weeks: float | None = None
    condition: str | None = None
    color: str | None = None


@dataclass(frozen=True, eq=False)
class HeldPoses:
    """A pose source for positions that are already in memory."""

    positions: Poses

    def __call__(self) -> Poses:
        """Return the positions."""
        return self.positions


@dataclass(frozen=True, eq=False)
class Video:
    """One video: its poses, what is known about it, and its labels if it has any.

    Frame numbers are the input's own, and stops are exclusive: row `i` of the poses is frame
    `first_frame + i`. Bouts lie within the poses and within the scored stretches.

    Attributes:
        parts: Canonical names where the spelling is known (see `skeleton`).
        source: Loads the poses, so that a study need not fit in memory. It can be pickled.
            A video that was read for its labels alone has none.
        directed: False when pair labels name no actor. Such a bout, and its scored act, appears
            once, with the earlier of the two in `animals` as its agent.
        details: By animal name; an animal of which nothing is known has no entry.
        scored_acts: What a person looked for. Always given when there are bouts. For a video
            without labels it limits what is predicted, and None sets no limit.
        agents_listed: False when `scored_acts` stands for a list of actions, whoever does them.
        bouts: A table in `BOUT_SCHEMA`, or None when nobody scored the video.
        scored_stretches: The (start, stop) frames that a person watched; None for all of them.
        media: The video file that the labels or the metadata name.
    """

    video_id: str
    fps: float
    animals: tuple[str, ...]
    parts: tuple[str, ...]
    n_frames: int
    source: Callable[[], Poses] | None = None
    first_frame: int = 0
    lab: str = DEFAULT_LAB
    px_per_cm: float | None = None
    group: str | None = None
    directed: bool = True
    arena: Arena = Arena()
    details: Mapping[str, AnimalDetails] = field(default_factory=dict)
    scored_acts: frozenset[Act] | None = None
    agents_listed: bool = True
    bouts: pl.DataFrame | None = None
    scored_stretches: tuple[tuple[int, int], ...] | None = None
    max_gap_s: float = MAX_GAP_S
    path: Path | None = None
    media: str | None = None

    @property
    def stop_frame(self) -> int:
        """The frame after the last one."""
        return self.first_frame + self.n_frames

    @property
    def duration_s(self) -> float:
        """The length of the tracked stretch, in seconds."""
        return self.n_frames / self.fps

    @property
    def max_gap_frames(self) -> int:
        """The longest gap that is bridged, in frames."""
        return int(self.max_gap_s * self.fps + 0.5)

    @property
    def listed_acts(self) -> tuple[tuple[str, ...], ...] | None:
        """`scored_acts` as a table of videos lists them."""
        if self.scored_acts is None:
            return None
        return tuple(sorted({act if self.agents_listed else act[2:] for act in self.scored_acts}))

    def raw_poses(self) -> Poses:
        """Return the points that the tracker found, with every gap open. Do not write to them."""
        if self.source is None:
            raise InputError(
                "This video has labels but no poses.", "Give its pose file.", self.video_id
            )
        return self.source()

    def poses(self) -> Poses:
        """Return a new array of the poses, with gaps of up to `max_gap_s` bridged."""
        return bridge_gaps(self.raw_poses(), self.max_gap_frames)

    def scored_frames(self) -> NDArray[np.bool_]:
        """Mark the rows of the poses that a person watched. No other row is a negative."""
        if self.bouts is None or self.scored_stretches is None:
            return np.full(self.n_frames, self.bouts is not None)
        return self._mark(self.scored_stretches)

    def act_frames(self, act: tuple[str, str, str]) -> NDArray[np.bool_]:
        """Mark the rows of the poses that lie in a bout of (agent, target, action)."""
        if self.bouts is None:
            return self._mark(())
        bouts = self.bouts.filter(agent_id=act[0], target_id=act[1], action=act[2])
        return self._mark(tuple(bouts.select("start_frame", "stop_frame").iter_rows()))

    def oriented(self, act: tuple[str, str, str]) -> Act:
        """Spell an act one way: `self` for one animal, and the earlier one first if undirected."""
        agent, target, action = act
        if target in (agent, SELF):
            return Act(agent, SELF, action)
        if not self.directed:
            known = agent in self.animals and target in self.animals
            agent, target = sorted((agent, target), key=self.animals.index if known else str)
        return Act(agent, target, action)

    def _mark(self, stretches: tuple[tuple[int, int], ...]) -> NDArray[np.bool_]:
        marked = np.zeros(self.n_frames, dtype=bool)
        for start, stop in stretches:
            marked[max(start - self.first_frame, 0) : max(stop - self.first_frame, 0)] = True
        return marked


@dataclass(frozen=True)
class Study:
    """The videos that were read, the inputs that were not, and what the user should know."""

    videos: tuple[Video, ...]
    failures: tuple[Failure, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def scored(self) -> tuple[Video, ...]:
        """The videos that have labels."""
        return tuple(video for video in self.videos if video.bouts is not None)


def bridge_gaps(poses: Poses, longest: int) -> Poses:
    """Copy the poses, with straight lines across gaps of up to `longest` frames.

    Longer gaps, and those at either end, stay missing: a line there would invent movement.
    """
    bridged = poses.copy()
    for animal, part in np.ndindex(poses.shape[1:3]):
        track = bridged[:, animal, part]
        lost = np.isnan(track[:, 0])
        seen, missing = np.flatnonzero(~lost), np.flatnonzero(lost)
        following = np.searchsorted(seen, missing)
        inside = (following > 0) & (following < len(seen))
        before, after = seen[following[inside] - 1], seen[following[inside]]
        short = after - before - 1 <= longest
        frames, before, after = missing[inside][short], before[short], after[short]
        weight = ((frames - before) / (after - before))[:, None]
        track[frames] = track[before] + weight * (track[after] - track[before])
    return bridged
