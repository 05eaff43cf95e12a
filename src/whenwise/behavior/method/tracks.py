"""Poses of any frame rate, scale and skeleton, brought to the one form that models read."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.dataset import Poses, Video
from whenwise.behavior.method.body import Body, Floats, Points, fit_axis, usual_place
from whenwise.behavior.skeleton import trunk_parts

RATE = 20.0
"""Frames a second inside every model."""

_STRETCHED = 80  # percentile of the projected length: rearing and curling only ever shorten it
_NOMINAL_LENGTH_CM = 8.0
_NOMINAL_ARENA_LENGTHS = 5.0
_WALL_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24).astype(np.complex64)
_WALL_PERCENTILE = 99.5
_SAMPLED_FRAMES = 20_000
_LEAST_SPAN = 0.5  # of the body, for its heading to be trusted


@dataclass(frozen=True, eq=False)
class Tracks:
    """One video at `RATE`, in body lengths. Each array is [animals, parts, frames].

    Attributes:
        points: Positions around the arena's middle. Gaps are filled, so that movement stays
            smooth; a part that is never found is NaN throughout.
        seen: The share of each frame in which the tracker did find the part.
        clearance: The distance to the edge of the area that the animals visit.
        longest_gap: The frames for which an animal may be lost and still count as tracked.
    """

    points: Points
    seen: NDArray[np.float16]
    clearance: NDArray[np.float16]
    longest_gap: int

    def __len__(self) -> int:
        """Count the frames."""
        return self.points.shape[-1]


def count_frames(video: Video) -> int:
    """Count the frames that a video has at `RATE`."""
    return max(math.ceil(video.n_frames * RATE / video.fps), 2)


def to_model_rate(values: np.ndarray, video: Video) -> NDArray[np.inexact]:
    """Average a value for each video frame over each model frame; slower videos interpolate."""
    step = video.fps / RATE
    middle = (np.arange(count_frames(video)) + 0.5) * step
    half = min(max(step, 1.0), len(values)) / 2
    middle = np.clip(middle, half, len(values) - half)
    total = np.concatenate([[0], np.cumsum(values, dtype=np.result_type(values, np.float64))])

    def up_to(edge: NDArray[np.float64]) -> NDArray[np.inexact]:
        whole = np.minimum(edge.astype(np.intp), len(values) - 1)
        return np.asarray(total[whole] + (edge - whole) * values[whole])

    return (up_to(middle + half) - up_to(middle - half)) / (2 * half)


def to_video_rate(values: Floats, video: Video) -> Floats:
    """Interpolate a value for each model frame onto the video's own frames."""
    position = (np.arange(video.n_frames) + 0.5) * (RATE / video.fps) - 0.5
    return np.interp(position, np.arange(len(values)), values).astype(np.float32)


def make_tracks(video: Video, body: Body) -> Tracks:
    """Resample and rescale a video's poses, with its parts in the order of `body`."""
    own = dict(zip(body.parts, body.places, strict=True))
    extra = [part for part in video.parts if part not in own and usual_place(part) is not None]
    parts = [*body.parts, *extra]
    places = np.array([own.get(part, usual_place(part)) for part in parts], dtype=np.float32)
    shape = (len(video.animals), len(parts), count_frames(video))
    points, seen = np.full(shape, np.nan, dtype=np.complex64), np.zeros(shape, dtype=np.float16)
    for animal, tracked in enumerate(np.moveaxis(video.raw_poses(), 1, 0)):
        path = _common_path(tracked, trunk_parts(video.parts))
        for index, part in enumerate(video.parts):
            position = _as_points(tracked[:, index])
            found = ~np.isnan(position)
            if part in parts and found.any():
                points[animal, parts.index(part)] = to_model_rate(_fill(position, path), video)
                seen[animal, parts.index(part)] = to_model_rate(found, video)
    _rescale(points, seen, places, video.px_per_cm)
    _stand_in(points, seen, places, len(body.parts))
    points, seen = points[:, : len(body.parts)], seen[:, : len(body.parts)]
    clearance = _clearance(points, seen, trunk_parts(body.parts))
    return Tracks(points, seen, clearance, math.ceil(video.max_gap_s * RATE))


def _as_points(positions: Poses) -> Points:
    return np.ascontiguousarray(positions, dtype=np.float32).view(np.complex64)[..., 0]


def _common_path(poses: Poses, trunk: list[int]) -> NDArray[np.complex128]:
    """Add up the steps that the trunk's points share. Unlike their mean, it never jumps."""
    total, count = np.zeros(len(poses), dtype=np.complex128), np.zeros(len(poses))
    for part in trunk:
        step = np.diff(_as_points(poses[:, part]))
        found = ~np.isnan(step)
        total[1:] += np.where(found, step, 0)
        count[1:] += found
    return np.cumsum(total / np.maximum(count, 1))


def _fill(position: Points, path: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Carry a lost point along with the rest of the body, to where it is found again."""
    lost = np.isnan(position)
    filled = position.astype(np.complex128)
    offset = (filled - path)[~lost]
    filled[lost] = path[lost] + np.interp(np.flatnonzero(lost), np.flatnonzero(~lost), offset)
    return filled


def _rescale(
    points: Points, seen: NDArray[np.float16], places: Floats, px_per_cm: float | None
) -> None:
    """Move the origin to the middle of the visited area and make a body's length 1, in place."""
    every = max(points.shape[-1] // _SAMPLED_FRAMES, 1)
    centre, axis = fit_axis(points[..., ::every], places)
    found = seen[..., ::every] > 0.5
    visited = centre[found.any(axis=1)]
    if not len(visited):
        return
    measured = np.abs(axis)[found[:, ~np.isnan(places)].sum(axis=1) >= 2]
    length = float(np.percentile(measured, _STRETCHED)) if len(measured) else 0.0
    if not length and px_per_cm:
        length = _NOMINAL_LENGTH_CM * px_per_cm
    low, high = np.percentile([visited.real, visited.imag], [1, 99], axis=1)
    points -= np.complex64(complex(*(low + high) / 2))
    points /= np.float32(length or 3 * visited.std() / _NOMINAL_ARENA_LENGTHS or 1)


def _stand_in(points: Points, seen: NDArray[np.float16], places: Floats, n_read: int) -> None:
    """Where the model's own parts give no heading, put them on the axis that the others give."""
    for animal, shares in zip(points, seen, strict=True):
        placed = ~np.isnan(animal[:, 0]) & ~np.isnan(places)
        shared = places[:n_read][placed[:n_read]]
        if placed[n_read:].any() and (not len(shared) or np.ptp(shared) < _LEAST_SPAN):
            centre, axis = fit_axis(animal, places)
            for part in np.flatnonzero(~placed[:n_read] & ~np.isnan(places[:n_read])):
                animal[part] = centre + (places[part] - 0.5) * axis
                shares[part] = shares[placed].mean(axis=0)


def _clearance(points: Points, seen: NDArray[np.float16], trunk: list[int]) -> NDArray[np.float16]:
    """Measure how far inside the visited area each point lies, whatever its shape and angle."""
    every = max(points.shape[-1] // _SAMPLED_FRAMES, 1)
    visited = points[..., ::every][:, trunk][seen[..., ::every][:, trunk] > 0.5]
    clearance = np.full(points.shape, np.nan, dtype=np.float16)
    if not len(visited):
        return clearance
    visited = visited[:: max(len(visited) // _SAMPLED_FRAMES, 1)]
    reach = np.percentile((visited / _WALL_DIRECTIONS[:, None]).real, _WALL_PERCENTILE, axis=1)
    for index in np.ndindex(points.shape[:2]):
        x, y = points[index].real.copy(), points[index].imag.copy()
        nearest = np.full(len(x), np.inf, dtype=np.float32)
        for direction, wall in zip(_WALL_DIRECTIONS, reach.astype(np.float32), strict=True):
            np.minimum(nearest, wall - x * direction.real - y * direction.imag, out=nearest)
        clearance[index] = np.clip(nearest, -1, 2)
    return clearance
