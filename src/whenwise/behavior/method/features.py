"""What models see of each frame: posture, movement and, for a pair, how the two are placed.

Everything is measured in the animal's own frame and in body lengths, so position, heading and
scale make no difference. Only the `arena.` features, which few members read, say where it is.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from whenwise.behavior.method.body import Body, Floats, Points, fit_axis
from whenwise.behavior.method.tracks import RATE

ARENA = "arena."
_SPANNED_PARTS = 9  # distances within a body grow with the square of this
_SLOW = 0.2  # body lengths a second; speeds are linear below it and logarithmic above
_NEAR = 0.5  # body lengths; the same for distances between animals
_TINY = np.float32(1e-6)
_LANDMARKS = ("front", "centre", "rear")

Block = tuple[Sequence[str], Floats]
"""Some features' names, and their values as [clips, names, frames]."""


@dataclass(frozen=True, eq=False)
class Clips:
    """Equal stretches of `Tracks`, as [clips, roles, parts, frames]: the agent, then any target."""

    points: Points
    seen: Floats
    clearance: Floats


@dataclass(frozen=True, eq=False)
class _Animal:
    """One role of some clips. Values for the whole body are [clips, 1, frames]."""

    points: Points
    seen: Floats
    clearance: Floats
    centre: Points
    axis: Points
    velocity: Points
    to_own_frame: Points

    @property
    def landmarks(self) -> Points:
        return np.concatenate([self.centre + self.axis * at for at in (0.5, 0, -0.5)], axis=1)


def describe(clips: Clips, body: Body) -> Floats:
    """Compute the features as [clips, features, frames].

    A lacking part of the midline is put in its usual place; any other gives NaN.
    """
    return np.concatenate([values for _, values in _blocks(clips, body)], axis=1, dtype=np.float32)


def feature_names(body: Body, roles: int) -> list[str]:
    """Name the rows of `describe`. Models that track other parts match their inputs by name."""
    blank = np.zeros((1, roles, len(body.parts), 2), dtype=np.float32)
    clips = Clips(blank.astype(np.complex64), blank, blank)
    return [name for names, _ in _blocks(clips, body) for name in names]


def _blocks(clips: Clips, body: Body) -> Iterator[Block]:
    animals = [_animal(clips, role, body) for role in range(clips.points.shape[1])]
    for role, animal in zip(("agent", "target"), animals, strict=False):
        for names, values in (*_posture(animal, body), *_movement(animal, body)):
            yield [f"{role}.{name}" for name in names], values
        yield from _both_axes([f"{ARENA}{role}.position"], animal.centre)
        yield from _both_axes([f"{ARENA}{role}.heading"], animal.to_own_frame.conj())
    if len(animals) == 2:
        yield from _spacing(animals[0], animals[1], body)
        yield from _bearing("agent", animals[0], animals[1], body)
        yield from _bearing("target", animals[1], animals[0], body)


def _animal(clips: Clips, role: int, body: Body) -> _Animal:
    points = clips.points[:, role]
    centre, axis = (values[:, None] for values in fit_axis(points, body.place_array()))
    velocity = _rate(centre)
    # An animal tracked as one point faces the way that it moves.
    heading = _unit(np.where(axis == 0, velocity, axis))
    # A part that this skeleton lacks is not an occlusion, so it is as visible as the others are.
    lacking = np.isnan(points[..., :1])
    seen, clearance = (
        _like_the_rest(one[:, role], lacking) for one in (clips.seen, clips.clearance)
    )
    if lacking.any():
        points = np.where(lacking, centre + axis * (body.midline()[:, None] - 0.5), points)
    return _Animal(points, seen, clearance, centre, axis, velocity, heading.conj())


def _like_the_rest(values: Floats, lacking: np.ndarray) -> Floats:
    if not lacking.any():
        return values
    others = np.maximum((~lacking).sum(axis=1, keepdims=True, dtype=np.float32), 1)
    mean = np.where(lacking, 0, values).sum(axis=1, keepdims=True) / others
    return np.where(lacking, mean, values)


def _posture(animal: _Animal, body: Body) -> Iterator[Block]:
    yield from _both_axes(body.parts, (animal.points - animal.centre) * animal.to_own_frame)
    yield [f"{part}.seen" for part in body.parts], animal.seen
    yield [f"{part}.clearance" for part in body.parts], animal.clearance
    yield ["length"], np.abs(animal.axis)
    yield ["seen"], animal.seen.max(axis=1, keepdims=True)
    spans = list(combinations(range(min(len(body.parts), _SPANNED_PARTS)), 2))
    names = ["-".join(sorted(body.parts[end] for end in span)) + ".span" for span in spans]
    first, second = np.array(spans, dtype=np.intp).reshape(-1, 2).T
    yield names, np.abs(animal.points[:, first] - animal.points[:, second])


def _movement(animal: _Animal, body: Body) -> Iterator[Block]:
    velocity = _rate(animal.points)
    relative = (velocity - animal.velocity) * animal.to_own_frame
    yield from _both_axes([f"{part}.velocity" for part in body.parts], relative, _SLOW)
    yield [f"{part}.speed" for part in body.parts], _soften(np.abs(velocity), _SLOW)
    yield from _both_axes(["velocity"], animal.velocity * animal.to_own_frame, _SLOW)
    yield ["speed"], _soften(np.abs(animal.velocity), _SLOW)
    change = _rate(animal.axis) * animal.to_own_frame
    yield ["stretching"], _soften(change.real, _SLOW)
    yield ["turning"], _soften(np.abs(change.imag), _SLOW)


def _spacing(agent: _Animal, target: _Animal, body: Body) -> Iterator[Block]:
    across = np.abs(agent.landmarks[:, :, None] - target.landmarks[:, None])
    across = across.reshape(len(across), -1, across.shape[-1])
    names = [f"pair.{own}-{other}" for own in _LANDMARKS for other in _LANDMARKS]
    yield [f"{name}.distance" for name in names], _soften(across, _NEAR)
    yield ["pair.nearest.distance"], _soften(across.min(axis=1, keepdims=True), _NEAR)
    like = np.abs(agent.points - target.points)
    yield [f"pair.{part}.distance" for part in body.parts], _soften(like, _NEAR)
    yield ["pair.parting"], _soften(_rate(np.abs(agent.centre - target.centre)), _SLOW)
    yield ["pair.speed"], _soften(np.abs(agent.velocity - target.velocity), _SLOW)
    yield from _both_axes(["pair.alignment"], agent.to_own_frame * target.to_own_frame.conj())


def _bearing(role: str, animal: _Animal, other: _Animal, body: Body) -> Iterator[Block]:
    """Describe the other animal as this one sees it."""
    front = animal.centre + animal.axis / 2
    names = [f"{role}.to_{landmark}" for landmark in _LANDMARKS]
    yield from _both_axes(names, (other.landmarks - front) * animal.to_own_frame, _NEAR)
    reach = _soften(np.abs(other.points - front), _NEAR)
    yield [f"{role}.front_to_{part}.distance" for part in body.parts], reach
    yield from _both_axes([f"{role}.facing"], _unit(other.centre - front) * animal.to_own_frame)
    towards = animal.velocity * _unit(other.centre - animal.centre).conj()
    yield from _both_axes([f"{role}.approach"], towards, _SLOW)
    yield [f"{role}.course"], _unit(towards).real


def _both_axes(names: Sequence[str], values: Points, knee: float | None = None) -> Iterator[Block]:
    for axis, component in (("x", values.real), ("y", values.imag)):
        yield [f"{name}.{axis}" for name in names], _soften(component, knee) if knee else component


def _rate(values: np.ndarray) -> np.ndarray:
    """Give the change a second from the frame before; the first frame repeats the second."""
    rate = np.empty_like(values)
    np.subtract(values[..., 1:], values[..., :-1], out=rate[..., 1:])
    rate[..., 0] = rate[..., 1]
    rate *= RATE
    return rate


def _unit(vectors: Points) -> Points:
    return np.asarray(vectors * (1 / (np.abs(vectors) + _TINY)))


def _soften(values: Floats, knee: float) -> Floats:
    """Compress large values, so that a tracker's jumps do not drown ordinary movement."""
    return np.copysign(np.log1p(np.abs(values) * np.float32(1 / knee)), values)
