"""The body's long axis, fitted to whichever points a lab tracks.

Each trunk part has a place along the body, from 0 at the tail base to 1 at the nose. A straight
line through any two or more of them gives the same centre, heading and length, which is what lets
labs with different skeletons share a model.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.dataset import Video
from whenwise.behavior.skeleton import trunk_parts

Points = NDArray[np.complex64]
"""Positions as x + iy, with time on the last axis."""

Floats = NDArray[np.float32]

MOST_PARTS = 20
_SAMPLED_FRAMES = 2000
_USUAL_PLACES = {
    "nose": 1.0,
    "eye": 0.9,
    "head": 0.87,
    "ear": 0.8,
    "neck": 0.72,
    "shoulder": 0.65,
    "forepaw": 0.65,
    "spine_1": 0.6,
    "body_center": 0.45,
    "lateral": 0.45,
    "spine_2": 0.25,
    "hip": 0.2,
    "hindpaw": 0.2,
    "tail_base": 0.0,
}


@dataclass(frozen=True)
class Body:
    """The parts that a model reads, and the place of each along the body (None if off the axis)."""

    parts: tuple[str, ...]
    places: tuple[float | None, ...]

    def place_array(self) -> Floats:
        """Return the places, with NaN for parts that say nothing about the axis."""
        return np.array(self.places, dtype=np.float32)

    def midline(self) -> Floats:
        """Return the places, with NaN also for the parts on the left and on the right."""
        sided = [part.endswith(("left", "right")) for part in self.parts]
        return np.where(sided, np.nan, self.place_array())


def usual_place(part: str) -> float | None:
    """Say where a part with a canonical name lies along a rodent's body."""
    return _USUAL_PLACES.get(part.removesuffix("_left").removesuffix("_right"))


def choose_body(videos: Sequence[Video], earlier: Body | None = None) -> Body:
    """Take the parts that most videos track, after those of an earlier model."""
    counts = Counter(part for video in videos for part in video.parts)
    ranked = sorted(counts, key=lambda part: (-counts[part], usual_place(part) is None, part))
    places = dict(zip(earlier.parts, earlier.places, strict=True)) if earlier else {}
    places |= {part: usual_place(part) for part in ranked[:MOST_PARTS] if part not in places}
    for video in videos:
        if len({places.get(part) for part in video.parts} - {None}) < 2:
            places |= {part: at for part, at in _measure_places(video).items() if part in places}
    return Body(tuple(places), tuple(places.values()))


def _measure_places(video: Video) -> dict[str, float]:
    """Place parts of unknown names along the line between the two that lie furthest apart."""
    trunk = sorted(trunk_parts(video.parts), key=lambda index: video.parts[index])
    sample = video.raw_poses()[:: max(video.n_frames // _SAMPLED_FRAMES, 1), :, trunk]
    points = (sample[..., 0] + 1j * sample[..., 1]).reshape(-1, len(trunk))
    apart = np.ma.median(np.ma.masked_invalid(np.abs(points[:, None] - points[..., None])), axis=0)
    apart = np.ma.filled(apart, 0)
    rear, front = np.unravel_index(apart.argmax(), apart.shape)
    if apart[rear, front] == 0:
        return {}
    length = apart[rear, front] ** 2
    along = (apart[rear] ** 2 - apart[front] ** 2 + length) / (2 * length)  # the cosine rule
    return {video.parts[part]: round(float(at), 2) for part, at in zip(trunk, along, strict=True)}


def fit_axis(points: Points, places: Floats) -> tuple[Points, Points]:
    """Fit the centre and the rear-to-front vector to [..., parts, frames] by least squares.

    A part is either NaN throughout or never. The vector is 0 where the parts span no length,
    and both are NaN where there is no part at all.
    """
    found = ~np.isnan(points[..., 0])
    placed = found & ~np.isnan(places)
    used = np.where(placed.any(axis=-1, keepdims=True), placed, found).astype(np.float32)
    count = used.sum(axis=-1, keepdims=True)
    mean = used / np.maximum(count, 1)
    known = np.nan_to_num(places, nan=0.5)
    middle = (mean * known).sum(axis=-1, keepdims=True)
    offset = used * (known - middle)
    spread = (offset**2).sum(axis=-1, keepdims=True)
    slope = np.where(spread > 1e-3, offset / np.maximum(spread, 1e-3), 0)
    weights = np.stack([mean + (0.5 - middle) * slope, slope], axis=-2)
    weights = np.where(count[..., None] > 0, weights, np.nan).astype(np.float32)
    filled = np.ascontiguousarray(np.where(found[..., None], points, 0))
    fitted = (weights @ filled.view(np.float32)).view(np.complex64)
    return fitted[..., 0, :], fitted[..., 1, :]
