"""Simulated labs: the same kind of animal, filmed, tracked and scored in each lab's own way."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.behavior import spans
from whenwise.behavior.choreography import ARENA, Stage, TrueBout, perform
from whenwise.behavior.dataset import BOUT_SCHEMA, SELF, Act, Arena, HeldPoses, Poses, Video

SELF_ACTIONS = ("rear", "selfgroom")

BODY_CM = 8.0
SMOOTHING_S = 0.15
LOSS_S = 0.25  # the usual time for which a point is lost
CROWDED_LOSS = 3  # points are lost this much more often while animals touch
HIDDEN_EVERY_S, HIDDEN_S = 90, 1.5  # a whole animal drops out of view
STRAY_CHANCE = 0.002  # a point lands far from its place
SCORER_JITTER_S = 0.07
OVERLOOKED_CHANCE = 0.04

# Forwards and leftwards from the centre, in body lengths, and how far each part follows the head.
_ANATOMY = {
    "nose": (0.5, 1.0),
    "head": (0.36, 1.0),
    "ear_left": (0.3 + 0.1j, 1.0),
    "ear_right": (0.3 - 0.1j, 1.0),
    "neck": (0.2, 0.0),
    "forepaw_left": (0.18 + 0.13j, 0.3),
    "forepaw_right": (0.18 - 0.13j, 0.3),
    "body_center": (0.0, 0.0),
    "lateral_left": (0.17j, 0.0),
    "lateral_right": (-0.17j, 0.0),
    "hip_left": (-0.28 + 0.16j, 0.0),
    "hip_right": (-0.28 - 0.16j, 0.0),
    "tail_base": (-0.5, 0.0),
    "tail_midpoint": (-0.85, 0.0),
    "tail_tip": (-1.2, 0.0),
}


@dataclass(frozen=True)
class Lab:
    """How one lab films, tracks and scores.

    Attributes:
        actions: What it scores, of approach, sniff, attack, mount, chase, rear and selfgroom.
            The animals do the others too, unlabelled.
        gives_scale: False when the lab does not tell its pixels per centimetre.
        noise: The tracker's error, in body lengths.
        lost: The share of points that are lost while the animals are apart.
        strictness: Bouts with less vigour than this, on a scale of 0 to 1, are not scored.
        margin_s: Its scorers start this much early and stop this much late; negative to trim.
    """

    name: str
    parts: tuple[str, ...] = ("nose", "ear_left", "ear_right", "neck", "body_center", "tail_base")
    actions: tuple[str, ...] = ("sniff", "attack", "chase", "rear")
    n_animals: int = 2
    fps: float = 30.0
    px_per_cm: float = 12.0
    gives_scale: bool = True
    directed: bool = True
    noise: float = 0.025
    lost: float = 0.03
    strictness: float = 0.0
    margin_s: float = 0.0


LABS = (
    Lab(
        "north",
        parts=("nose", "ear_left", "ear_right", "neck", "hip_left", "hip_right", "tail_base"),
        actions=("sniff", "attack", "mount", "chase", "rear"),
        margin_s=0.15,
    ),
    Lab(
        "east",
        parts=("head", "ear_left", "ear_right", "body_center", "tail_base", "tail_tip"),
        actions=("approach", "sniff", "attack", "rear", "selfgroom"),
        n_animals=3,
        fps=25.0,
        px_per_cm=7.0,
        noise=0.035,
        strictness=0.15,
    ),
    Lab(
        "south",
        parts=("nose", "ear_left", "ear_right", "lateral_left", "lateral_right", "tail_base"),
        actions=("sniff", "attack", "chase", "rear", "selfgroom"),
        fps=50.0,
        px_per_cm=21.0,
        gives_scale=False,
        lost=0.06,
        strictness=0.4,
        margin_s=-0.1,
    ),
)


def simulate(
    labs: Sequence[Lab] = LABS, *, videos_per_lab: int = 4, seconds: float = 120, seed: int = 0
) -> list[Video]:
    """Simulate scored videos, named `north_1`, `north_2` and so on."""
    return [
        simulate_video(lab, f"{lab.name}_{number}", seconds=seconds, seed=seed)
        for lab in labs
        for number in range(1, videos_per_lab + 1)
    ]


def simulate_video(lab: Lab, video_id: str, *, seconds: float = 120, seed: int = 0) -> Video:
    """Simulate one scored video. What happens in it depends on both the id and the seed."""
    rng = np.random.default_rng([seed, zlib.crc32(video_id.encode())])
    stage = perform(lab.n_animals, round(seconds * lab.fps), lab.fps, rng)
    animals = tuple(f"mouse{number}" for number in range(1, lab.n_animals + 1))
    return Video(
        video_id=video_id,
        fps=lab.fps,
        animals=animals,
        parts=lab.parts,
        n_frames=stage.n_frames,
        source=HeldPoses(_track(stage, lab)),
        lab=lab.name,
        px_per_cm=lab.px_per_cm if lab.gives_scale else None,
        directed=lab.directed,
        arena=Arena(ARENA * BODY_CM, ARENA * BODY_CM, "square"),
        scored_acts=_scored_acts(lab, animals),
        bouts=_score(stage, lab, animals),
    )


def _track(stage: Stage, lab: Lab) -> Poses:
    """Place the lab's points on each animal, in pixels, with a tracker's faults."""
    poses = np.empty((stage.n_frames, lab.n_animals, len(lab.parts), 2), dtype=np.float32)
    for animal in range(lab.n_animals):
        centre, nod = stage.centre[:, animal], stage.nod[:, animal]
        frame = stage.rng.normal(1, 0.05) * np.exp(1j * stage.heading[:, animal])
        stretch = _smooth(stage.stretch[:, animal], lab.fps)
        touching = (np.abs(stage.centre - centre[:, None]) < 1).sum(axis=1) > 1
        hidden = _spells(stage, np.full(stage.n_frames, HIDDEN_S / HIDDEN_EVERY_S), HIDDEN_S)
        for index, part in enumerate(lab.parts):
            point = centre + frame * _posed(part, stretch, nod) + _error(stage, lab)
            lost = _spells(stage, np.where(touching, CROWDED_LOSS, 1) * lab.lost, LOSS_S)
            pixels = np.column_stack([point.real, point.imag]) + 1  # keep tails in the picture
            pixels[lost | (hidden & (lab.lost > 0))] = np.nan
            poses[:, animal, index] = pixels * BODY_CM * lab.px_per_cm
    return poses


def _posed(
    part: str, stretch: NDArray[np.float64], nod: NDArray[np.float64]
) -> NDArray[np.complex128]:
    """Give a part's place on a body that faces along the real axis."""
    rest, follows_head = _ANATOMY[part]
    neck = _ANATOMY["neck"][0]
    turned = neck + (rest - neck) * np.exp(1j * follows_head * nod)
    return np.asarray(turned.real * stretch + 1j * turned.imag)


def _smooth(values: NDArray[np.float64], fps: float) -> NDArray[np.float64]:
    half = round(SMOOTHING_S * fps / 2)
    kernel = np.full(2 * half + 1, 1 / (2 * half + 1))
    return np.convolve(np.pad(values, half, mode="edge"), kernel, mode="valid")


def _error(stage: Stage, lab: Lab) -> NDArray[np.complex128]:
    size = np.where(stage.rng.random(stage.n_frames) < STRAY_CHANCE, 20, 1) * lab.noise
    return np.asarray(size * stage.rng.standard_normal(2 * stage.n_frames).view(np.complex128))


def _spells(stage: Stage, share: NDArray[np.float64], typical_s: float) -> NDArray[np.bool_]:
    """Mark runs of frames that cover about the given share of the time."""
    typical = max(typical_s * stage.fps, 1)
    frames = np.arange(stage.n_frames)
    starts = frames[stage.rng.random(stage.n_frames) < share / typical]
    stops = np.zeros(stage.n_frames, dtype=np.int64)
    stops[starts] = starts + stage.rng.geometric(1 / typical, len(starts))
    return frames < np.maximum.accumulate(stops)


def _scored_acts(lab: Lab, animals: tuple[str, ...]) -> frozenset[Act]:
    pairs = list((permutations if lab.directed else combinations)(animals, 2))
    alone = [(animal, SELF) for animal in animals]
    return frozenset(
        Act(agent, target, action)
        for action in lab.actions
        for agent, target in (alone if action in SELF_ACTIONS else pairs)
    )


def _score(stage: Stage, lab: Lab, animals: tuple[str, ...]) -> pl.DataFrame:
    """Label the true bouts as this lab would, with one action a frame for an agent and target."""
    marked: dict[Act, list[tuple[int, int]]] = {}
    busy_until: dict[tuple[str, str], int] = {}
    for bout in sorted(stage.bouts, key=lambda bout: bout.start):
        noticed = bout.vigour >= lab.strictness and stage.rng.random() > OVERLOOKED_CHANCE
        if bout.action not in lab.actions or not noticed:
            continue
        act = _named(bout, lab, animals)
        early, late = np.rint(stage.rng.normal(lab.margin_s, SCORER_JITTER_S, 2) * lab.fps)
        start = max(bout.start - int(early), busy_until.get(act[:2], 0))
        stop = min(bout.stop + int(late), stage.n_frames)
        busy_until[act[:2]] = max(start, stop)
        marked.setdefault(act, []).append((start, stop))
    rows = [(*act, *span) for act, found in marked.items() for span in spans.merge(found).tolist()]
    return pl.DataFrame(rows, schema=BOUT_SCHEMA, orient="row").sort("start_frame", "agent_id")


def _named(bout: TrueBout, lab: Lab, animals: tuple[str, ...]) -> Act:
    if bout.target is None:
        return Act(animals[bout.agent], SELF, bout.action)
    pair = (bout.agent, bout.target)
    agent, target = pair if lab.directed else sorted(pair)
    return Act(animals[agent], animals[target], bout.action)
