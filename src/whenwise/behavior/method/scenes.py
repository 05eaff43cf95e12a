"""A scene is what one model looks at: an animal alone, or an agent and its target, in one video."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior import spans
from whenwise.behavior.dataset import SELF, Video
from whenwise.behavior.method.body import Body, Floats, fit_axis
from whenwise.behavior.method.details import Details, details_of, tabulate
from whenwise.behavior.method.features import Clips, describe, feature_names
from whenwise.behavior.method.tracks import RATE, Tracks
from whenwise.behavior.spans import Spans

Flags = NDArray[np.bool_]

HIDDEN_S = 5.0  # an animal still counts as tracked while its partner hides it, as in a fight
_TOUCHING = 1.25  # body lengths between centres


@dataclass(frozen=True, eq=False)
class Scene:
    """The tracks of a video, and which of its animals play the agent and any target."""

    tracks: Tracks
    animals: tuple[int, ...]
    lab: str
    details: Details

    def __len__(self) -> int:
        """Count the frames."""
        return len(self.tracks)


@dataclass(frozen=True)
class Layout:
    """What the members of one model read and answer.

    Attributes:
        roles: 1 for acts that an animal does alone, and 2 for an agent and a target.
    """

    body: Body
    roles: int
    details: tuple[str, ...]
    actions: tuple[str, ...]

    @property
    def features(self) -> list[str]:
        """The names of what `read` gives for each frame."""
        return feature_names(self.body, self.roles)

    def read(self, clips: Clips) -> Floats:
        """Compute the features of some clips."""
        return describe(clips, self.body)

    def read_details(self, scenes: Sequence[Scene]) -> Floats:
        """Give the details of some scenes, as [scenes, details]."""
        return tabulate([scene.details for scene in scenes], self.details)

    def to_plain(self) -> dict[str, Any]:
        """Write the layout as plain data."""
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Layout:
        """Undo `to_plain`."""
        body = Body(tuple(plain["body"]["parts"]), tuple(plain["body"]["places"]))
        return cls(body, plain["roles"], tuple(plain["details"]), tuple(plain["actions"]))


def make_scene(video: Video, tracks: Tracks, agent: str, target: str) -> Scene:
    """Set the scene for an agent and its target, which may be `SELF`."""
    names = [agent] if target == SELF else [agent, target]
    animals = tuple(video.animals.index(name) for name in names)
    return Scene(tracks, animals, video.lab, details_of(video, names))


def cut_clips(scenes: Sequence[Scene], frames: NDArray[np.number]) -> Clips:
    """Cut a clip from each scene at [clips, frames], which must rise and may be fractional.

    Beyond the ends of a video its first or last frame stands still.
    """
    points, seen, clearance = [], [], []
    for scene, wanted in zip(scenes, frames, strict=True):
        tracks, position = scene.tracks, np.clip(wanted, 0, len(scene) - 1)
        before = np.minimum(position.astype(np.intp), len(scene) - 2)
        stretch = (list(scene.animals), slice(None), slice(before[0], before[-1] + 2))
        index, nearby = before - before[0], tracks.points[stretch]
        step = np.diff(nearby).take(index, -1)
        points.append(nearby.take(index, -1) + step * (position - before).astype(np.float32))
        seen.append(tracks.seen[stretch].take(index, -1))
        clearance.append(tracks.clearance[stretch].take(index, -1))
    return Clips(np.array(points), np.array(seen, np.float32), np.array(clearance, np.float32))


def tracked_frames(scene: Scene, body: Body) -> Flags:
    """Mark the frames in which there is enough of the animals to say what they do."""
    found = np.array([scene.tracks.seen[animal].max(axis=0) > 0.5 for animal in scene.animals])
    lost = [_long_gaps(found.max(axis=0), scene)]
    if len(scene.animals) == 2:
        gaps = np.concatenate([_long_gaps(marks, scene) for marks in found])
        lost.append(gaps[~_hidden_by_partner(gaps, scene, body)])
    tracked = np.full(len(scene), found.any(axis=1).all())
    for start, stop in np.concatenate(lost).tolist():
        tracked[start:stop] = False
    return tracked


def _long_gaps(found: Flags, scene: Scene) -> Spans:
    gaps = spans.of_mask(~found)
    return gaps[spans.lengths(gaps) > scene.tracks.longest_gap]


def _hidden_by_partner(gaps: Spans, scene: Scene, body: Body) -> Flags:
    """Mark the gaps in which an animal vanishes at its partner's side and soon turns up there."""
    inside = (gaps[:, 0] > 0) & (gaps[:, 1] < len(scene))
    if not inside.any():
        return inside
    ends = scene.tracks.points.take(np.ravel(gaps - np.array([1, 0])), axis=-1, mode="clip")
    centres, _ = fit_axis(ends[list(scene.animals)], body.place_array())
    touching = (np.abs(centres[0] - centres[1]) <= _TOUCHING).reshape(-1, 2).all(axis=1)
    return np.asarray(inside & touching & (spans.lengths(gaps) <= HIDDEN_S * RATE))
