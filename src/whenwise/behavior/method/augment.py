"""Other views of the same behaviour: flipped, turned, resized, noisier, or with points left out."""

from __future__ import annotations

import numpy as np

from whenwise.behavior.method.body import Body, Points
from whenwise.behavior.method.features import Clips
from whenwise.behavior.skeleton import mirror_order

FLIPS = ((False, False), (True, False), (False, True), (True, True))
"""Whether x and y change sign. The last two differ from the first two only by a half turn."""

_TURNED = 0.5  # share of clips
_THINNED = 0.3  # share of clips that lose parts
_PART_DROPPED = 0.3  # chance for each part in such a clip
_SIZE_SPREAD = 0.08
_NOISE = 0.01  # body lengths, at most


def flip(clips: Clips, body: Body, x: bool | np.ndarray, y: bool | np.ndarray) -> Clips:
    """Flip all clips, or each in its own way. In a mirror image, left and right parts swap."""
    x, y = (np.reshape(flag, (-1, 1, 1, 1)) for flag in (x, y))
    mirrored, order = x ^ y, mirror_order(body.parts)
    points = np.where(mirrored, clips.points[:, :, order].conj(), clips.points)
    return Clips(
        points * np.where(x, -1, 1).astype(np.float32),
        np.where(mirrored, clips.seen[:, :, order], clips.seen),
        np.where(mirrored, clips.clearance[:, :, order], clips.clearance),
    )


def augment(clips: Clips, body: Body, random: np.random.Generator) -> Clips:
    """Give each clip a view of its own, drawn at random."""
    count = len(clips.points)
    clips = flip(clips, body, random.random(count) < 0.5, random.random(count) < 0.5)
    angle = random.uniform(-np.pi, np.pi, count) * (random.random(count) < _TURNED)
    change = np.exp(random.normal(0, _SIZE_SPREAD, count) + 1j * angle).astype(np.complex64)
    points = clips.points * change[:, None, None, None] + _noise(clips.points.shape, random)
    dropped = _dropped_parts(clips.points, body, random)[:, None, :, None]
    return Clips(
        np.where(dropped, np.nan, points),
        np.where(dropped, 0, clips.seen),
        np.where(dropped, np.nan, clips.clearance),
    )


def _noise(shape: tuple[int, ...], random: np.random.Generator) -> Points:
    """Draw tracking jitter of a different size for each clip."""
    size = random.uniform(0, 2 * _NOISE, (shape[0], 1, 1, 1)).astype(np.float32)
    draws = random.random((*shape[:-1], 2 * shape[-1]), dtype=np.float32)
    return ((draws - 0.5) * size).view(np.complex64)


def _dropped_parts(points: Points, body: Body, random: np.random.Generator) -> np.ndarray:
    """Choose [clips, parts] to leave out, as another lab's skeleton would; a heading must stay."""
    dropped = random.random((len(points), len(body.parts))) < _PART_DROPPED
    dropped &= random.random((len(points), 1)) < _THINNED
    left = np.where(dropped | np.isnan(points[..., 0]).any(axis=1), np.nan, body.place_array())
    span = np.fmax.reduce(left, axis=1) - np.fmin.reduce(left, axis=1)
    return np.asarray(dropped & (span > 0.4)[:, None])
