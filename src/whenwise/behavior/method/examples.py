"""Scenes with their labels, and the augmented windows that members learn from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.dataset import SELF, Act, Video
from whenwise.behavior.method.augment import augment
from whenwise.behavior.method.body import Body, Floats
from whenwise.behavior.method.scenes import (
    Flags,
    Layout,
    Scene,
    cut_clips,
    make_scene,
    tracked_frames,
)
from whenwise.behavior.method.tracks import Tracks, to_model_rate
from whenwise.core.windows import window_starts

_FAVOUR_BOUTS = 0.5  # share of windows drawn for the acts in them; the rest are drawn evenly
_WINDOWS_FOR_FULL_SAY = 200  # the few windows of a very rare act would be learned by heart
_SPEED_SPREAD = 0.15  # windows play up to this much faster or slower
_DETAILS_HIDDEN = 0.5  # details are constant in a video, so a model could learn it by heart


@dataclass(frozen=True, eq=False)
class Example:
    """One scored scene.

    Attributes:
        video: Its index among the scored videos.
        labels: For each act that was scored, the share of each frame that lies in a bout.
        usable: The frames that a person watched and in which the animals are tracked.
    """

    scene: Scene
    video: int
    agent: str
    target: str
    labels: dict[str, NDArray[np.float16]]
    usable: Flags

    def keeping(self, actions: Collection[str]) -> Example:
        """Drop the labels of all other actions."""
        return replace(self, labels={a: row for a, row in self.labels.items() if a in actions})


def make_examples(video: Video, index: int, tracks: Tracks, body: Body) -> list[Example]:
    """List a video's scored scenes. Labels that name no actor serve both orders of the pair."""
    labels: dict[tuple[str, str], dict[str, NDArray[np.float16]]] = defaultdict(dict)
    for act in sorted(act for act in video.scored_acts or () if has_animals(video, act)):
        shares = to_model_rate(video.act_frames(act), video).astype(np.float16)
        labels[act.agent, act.target][act.action] = shares
        if not video.directed and act.target != SELF:
            labels[act.target, act.agent][act.action] = shares
    watched = to_model_rate(video.scored_frames(), video) > 0.5
    scenes = {names: make_scene(video, tracks, *names) for names in labels}
    return [
        Example(scene, index, *names, labels[names], watched & tracked_frames(scene, body))
        for names, scene in scenes.items()
    ]


def has_animals(video: Video, act: Act) -> bool:
    """Say whether a video tracks the animals that an act names."""
    return act.agent in video.animals and act.target in (SELF, *video.animals)


class Windows(NamedTuple):
    """A batch. Features are [windows, features, frames]; labels are [windows, acts, frames].

    Attributes:
        mask: 0 where an act was not scored, or a frame is padding, untracked or held out.
    """

    features: Floats
    details: Floats
    labels: Floats
    mask: Floats


class Sampler:
    """Half-overlapping windows over the frames that a fit may learn from.

    Windows with rare acts come up more often, since most of a video usually shows nothing.
    """

    def __init__(
        self, examples: Sequence[Example], allowed: Sequence[Flags], layout: Layout, size: int
    ) -> None:
        """Index the windows of `size` frames that hold a usable frame that is `allowed`."""
        self.examples, self.layout, self.size = examples, layout, size
        self.allowed = [marks & one.usable for one, marks in zip(examples, allowed, strict=True)]
        self.details = layout.read_details([example.scene for example in examples])
        places, counts = [np.empty((0, 2), int)], [np.empty((0, len(layout.actions)))]
        for index, (example, marks) in enumerate(zip(examples, self.allowed, strict=True)):
            starts = window_starts(len(marks), size // 2, size // 2)
            used = np.add.reduceat(marks, starts) > 0
            found = np.zeros((len(starts), len(layout.actions)))
            for column, action in enumerate(layout.actions):
                if action in example.labels:
                    found[:, column] = np.add.reduceat(
                        marks & (example.labels[action] > 0.5), starts
                    )
            places.append(np.column_stack([np.full(used.sum(), index), starts[used]]))
            counts.append(found[used])
        self.places = np.concatenate(places)
        self.chances = _chances(np.concatenate(counts))

    def __len__(self) -> int:
        """Count the windows."""
        return len(self.places)

    def choose(self, count: int, random: np.random.Generator) -> NDArray[np.intp]:
        """Draw windows in random order, repeating none more often than its chance demands."""
        marks = (np.arange(count) + random.random()) / count
        chosen = np.searchsorted(np.cumsum(self.chances), marks)
        return random.permutation(np.minimum(chosen, len(self) - 1))

    def cut(self, chosen: NDArray[np.intp], random: np.random.Generator) -> Windows:
        """Cut some windows, each with a fresh shift, speed and view."""
        owners, starts = self.places[chosen].T
        middles = starts + random.integers(self.size // 2, size=len(chosen))
        speeds = np.exp(random.uniform(-_SPEED_SPREAD, _SPEED_SPREAD, (len(chosen), 1)))
        frames = middles[:, None] + speeds * (np.arange(self.size) - self.size // 2)
        clips = cut_clips([self.examples[owner].scene for owner in owners], frames)
        hidden = random.random((len(chosen), 1)) < _DETAILS_HIDDEN
        return Windows(
            self.layout.read(augment(clips, self.layout.body, random)),
            np.where(hidden, np.nan, self.details[owners]),
            *self._labels(owners, np.rint(frames).astype(np.intp)),
        )

    def _labels(self, owners: NDArray[np.intp], frames: NDArray[np.intp]) -> tuple[Floats, Floats]:
        labels = np.zeros((len(owners), len(self.layout.actions), self.size), dtype=np.float32)
        mask = np.zeros_like(labels)
        for row, (owner, wanted) in enumerate(zip(owners, frames, strict=True)):
            inside = np.clip(wanted, 0, len(self.allowed[owner]) - 1)
            counted = self.allowed[owner][inside] & (inside == wanted)
            for column, action in enumerate(self.layout.actions):
                if (shares := self.examples[owner].labels.get(action)) is not None:
                    labels[row, column], mask[row, column] = shares[inside] * counted, counted
        return labels, mask


def _chances(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn each window's labelled frames by act into its chance; each act has a say."""
    even = np.full(len(counts), 1 / max(len(counts), 1))
    roots = np.sqrt(counts[:, counts.any(axis=0)])
    if not roots.size:
        return even
    say = np.minimum((roots > 0).sum(axis=0), _WINDOWS_FOR_FULL_SAY)
    favoured = np.average(roots / roots.sum(axis=0), axis=1, weights=say)
    return (1 - _FAVOUR_BOUTS) * even + _FAVOUR_BOUTS * favoured
