"""How far a video's poses lie from those that a model was trained on."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whenwise.behavior.method.body import Body
from whenwise.behavior.method.features import describe, feature_names
from whenwise.behavior.method.scenes import Scene, cut_clips
from whenwise.behavior.method.tracks import Tracks

Profile = Mapping[str, Sequence[float]]
"""The 10th, 50th and 90th percentile of some measures of posture and speed, by name."""

_MEASURES = re.compile(r"^agent\.(.*\.span|length|speed|turning|[^.]*\.x)$")
_CLIPS, _CLIP_FRAMES = 50, 60
_SMALLEST_RANGE = 0.15  # body lengths, or log speed; a steadier measure would magnify noise
_WORST_SHARE = 0.25  # of the measures
_SPEED_WEIGHT = 1.5  # its range is wide, since animals both rest and run
_LOWEST_LIMIT = 0.6
_LIMIT_MARGIN = 1.5  # times the distance of the oddest training video


@dataclass(frozen=True)
class Familiar:
    """The usual profile of each training lab, and the distance beyond which a video is far."""

    profiles: Sequence[Profile]
    limit: float

    def distance(self, profile: Profile) -> float:
        """Measure the shift from the nearest lab, in units of a measure's 10 to 90% range.

        It is the mean over the quarter of the measures that moved most, or the weighted shift in
        speed if larger, and NaN when the video has no tracked frame.
        """
        shifts = [
            _shift(profile, usual) for usual in self.profiles if usual.keys() & profile.keys()
        ]
        return min(shifts, default=math.nan)


def profile_of(tracks: Tracks, body: Body) -> Profile:
    """Summarise the tracked frames of clips from all over a video."""
    animals = len(tracks.points)
    starts = np.unique(np.linspace(0, max(len(tracks) - _CLIP_FRAMES, 0), _CLIPS).astype(int))
    scenes = [Scene(tracks, (animal,), "", {}) for animal in range(animals) for _ in starts]
    clips = cut_clips(scenes, np.tile(starts, animals)[:, None] + np.arange(_CLIP_FRAMES))
    features = describe(clips, body).swapaxes(0, 1)
    tracked = clips.seen[:, 0].max(axis=1) > 0.5
    profile = {}
    for name, values in zip(feature_names(body, 1), features, strict=True):
        if _MEASURES.match(name) and len(known := values[tracked & ~np.isnan(values)]):
            profile[name] = np.percentile(known, [10, 50, 90]).tolist()
    return profile


def learn_familiar(profiles: Sequence[Profile], labs: Sequence[str]) -> Familiar:
    """Average the videos of each lab, and set the limit well beyond all of them."""
    usual = []
    for lab in sorted(set(labs)):
        own = [profile for profile, name in zip(profiles, labs, strict=True) if name == lab]
        names = sorted({name for profile in own for name in profile})
        found = {name: [profile[name] for profile in own if name in profile] for name in names}
        usual.append({name: np.median(found[name], axis=0).round(3).tolist() for name in names})
    distances = [Familiar(usual, math.inf).distance(profile) for profile in profiles if profile]
    usually_within = np.percentile(distances, 95) if distances else 0
    return Familiar(usual, round(max(_LOWEST_LIMIT, _LIMIT_MARGIN * float(usually_within)), 3))


def _shift(profile: Profile, usual: Profile) -> float:
    names = sorted(usual.keys() & profile.keys())
    found, expected = (np.array([one[name] for name in names]) for one in (profile, usual))
    ranges = np.maximum(expected[:, 2] - expected[:, 0], _SMALLEST_RANGE)
    shifts = np.abs(found - expected).mean(axis=1) / ranges
    worst = np.sort(shifts)[-math.ceil(_WORST_SHARE * len(shifts)) :].mean()
    # A wrong frame rate shows in the speed alone, where the many measures of posture would hide it.
    return float(max([worst, *_SPEED_WEIGHT * shifts[np.array(names) == "agent.speed"]]))
