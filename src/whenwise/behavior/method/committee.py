"""Train a network in two stages, and predict with several of one recipe together."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch

from whenwise.behavior.method.augment import FLIPS, flip
from whenwise.behavior.method.body import Floats
from whenwise.behavior.method.examples import Sampler, Windows
from whenwise.behavior.method.members import Lesson, Saved
from whenwise.behavior.method.networks import Network, masked_loss
from whenwise.behavior.method.presets import NetworkRecipe
from whenwise.behavior.method.scenes import Layout, Scene, cut_clips
from whenwise.core.windows import stitch, window_starts
from whenwise.learners import network as learner

WINDOW = 500
POOLED = ""
"""Stands in for a lab's name on the network that all labs trained together."""

_STRIDE = 400  # in prediction; windows overlap by the rest
_BATCH = 8
_EPOCHS = 8
_PATIENCE = 3
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
_SAMPLED_WINDOWS = 64
_TIE = 0.05  # an epoch counts as worse only if the loss rises by more than this share
_STOPPING_EVERY = 16  # one stretch in this many decides when to stop,
_STOPPING_NEEDS = 400  # if there are this many windows
_TUNING = 0.35  # a lab's own stage has this share of the steps and of the learning rate


@dataclass(frozen=True, eq=False)
class Committee:
    """Networks of one recipe. Each voter has weights for `POOLED` and, if several, for each lab."""

    recipe: NetworkRecipe
    layout: Layout
    voters: tuple[dict[str, bytes], ...]

    def network(self, voter: int, lab: str = POOLED) -> Network:
        """Build one network for a lab."""
        weights = self.voters[voter % len(self.voters)]
        saved = weights.get(lab, weights[POOLED])
        return learner.load_weights(lambda: Network(self.recipe, self.layout), saved)

    def predict(self, scene: Scene, device: str) -> Floats:
        """Average over the voters, over overlapping windows and over the flips."""
        networks = [self.network(voter, scene.lab).to(device) for voter in range(len(self.voters))]
        starts = window_starts(len(scene), WINDOW, _STRIDE)
        starts[-1] = max(len(scene) - WINDOW, 0)
        batches = np.split(starts, range(_BATCH, len(starts), _BATCH))
        with learner.predicting():
            windows = [self._vote(networks, scene, batch, device) for batch in batches]
        return stitch(np.concatenate(windows).transpose(0, 2, 1), starts, len(scene)).T

    def _vote(
        self, networks: Sequence[Network], scene: Scene, starts: np.ndarray, device: str
    ) -> Floats:
        scenes = [scene] * len(starts)
        clips = cut_clips(scenes, starts[:, None] + np.arange(WINDOW))
        details = torch.as_tensor(self.layout.read_details(scenes), device=device)
        votes = []
        # A half turn changes nothing for a network that does not see the arena.
        for x, y in FLIPS if self.recipe.arena else FLIPS[:2]:
            view = flip(clips, self.layout.body, x, y)
            features = torch.as_tensor(self.layout.read(view), device=device)
            votes += [network(features, details).sigmoid() for network in networks]
        return torch.stack(votes).mean(dim=0).cpu().numpy()

    def to_files(self, prefix: str) -> Saved:
        """Save each network as safetensors."""
        files, numbers = {}, count(1)
        voters: list[dict[str, str]] = [{} for _ in self.voters]
        for names, weights in zip(voters, self.voters, strict=True):
            for lab, data in weights.items():
                names[lab] = f"{prefix}_{next(numbers)}.safetensors"
                files[names[lab]] = data
        return {"family": "networks", "recipe": asdict(self.recipe), "voters": voters}, files

    @classmethod
    def from_files(
        cls, content: Mapping[str, Any], files: Mapping[str, bytes], layout: Layout
    ) -> Committee:
        """Undo `to_files`."""
        voters = tuple(
            {lab: files[name] for lab, name in voter.items()} for voter in content["voters"]
        )
        return cls(NetworkRecipe(**content["recipe"]), layout, voters)


def fit_committee(
    lesson: Lesson, recipe: NetworkRecipe, earlier: Committee | None, device: str
) -> Committee:
    """Train one network on all labs together, then tune a copy for each lab."""
    labs = sorted({example.scene.lab for example in lesson.examples})
    if len(labs) == 1:
        labs = []
    share = 1 / (1 + _TUNING * math.sqrt(len(labs)))
    first = replace(lesson, deadline=lesson.deadline.share(share))
    pooled = _train(first, partial(_new_network, first, recipe, earlier), 1.0, device)
    weights = {POOLED: learner.weights_to_bytes(pooled)}
    for done, lab in enumerate(labs):
        own = [
            marks & (example.scene.lab == lab)
            for example, marks in zip(lesson.examples, lesson.allowed, strict=True)
        ]
        if any(marks.any() for marks in own) and not lesson.deadline.passed:
            deadline = lesson.deadline.share(1 / (len(labs) - done))
            second = replace(lesson, allowed=own, deadline=deadline)
            tuned = _train(second, lambda _: copy.deepcopy(pooled), _TUNING, device)
            weights[lab] = learner.weights_to_bytes(tuned)
    return Committee(recipe, lesson.layout, (weights,))


def _new_network(
    lesson: Lesson, recipe: NetworkRecipe, earlier: Committee | None, sample: Windows
) -> Network:
    network = Network(earlier.recipe if earlier else recipe, lesson.layout)
    network.start(*map(torch.from_numpy, (sample.features, sample.details, _rates(sample))))
    if earlier:
        network.inherit(earlier.network(lesson.seed))
    return network


def _train(
    lesson: Lesson, build: Callable[[Windows], Network], effort: float, device: str
) -> Network:
    sampler, stopping = _samplers(lesson)
    random = np.random.default_rng(lesson.seed)
    sample = sampler.cut(sampler.choose(min(_SAMPLED_WINDOWS, 2 * len(sampler)), random), random)
    per_epoch = math.ceil(effort * _count_steps(len(sampler)) / _EPOCHS)

    def batches(random: np.random.Generator) -> Iterator[Windows]:
        for chosen in sampler.choose(per_epoch * _BATCH, random).reshape(-1, _BATCH):
            yield sampler.cut(chosen, random)

    return learner.fit_network(
        partial(build, sample),
        batches,
        _loss,
        learner.Schedule(
            _EPOCHS, per_epoch, effort * _LEARNING_RATE, _WEIGHT_DECAY, patience=_PATIENCE
        ),
        validate=_validator(stopping, random, device) if stopping else None,
        seed=lesson.seed,
        device=device,
        deadline=lesson.deadline,
    )


def _validator(
    stopping: Sampler, random: np.random.Generator, device: str
) -> Callable[[Network], float]:
    """Rate each epoch by its loss on a few windows, which is noisy: a tie goes to the later one."""
    windows = stopping.cut(stopping.choose(_SAMPLED_WINDOWS, random), random)
    batch, epochs = [torch.as_tensor(part, device=device) for part in windows], count()
    return lambda network: -float(_loss(network, *batch)) * (1 - _TIE) ** next(epochs)


def _samplers(lesson: Lesson) -> tuple[Sampler, Sampler | None]:
    """Give the windows to learn from and, if some can be spared, those that say when to stop.

    Both come from the training side, so that the held-out fold has no say in the network.
    """
    whole = Sampler(lesson.examples, lesson.allowed, lesson.layout, WINDOW)
    if len(whole) < _STOPPING_NEEDS:
        return whole, None
    learning, stopping = [], []
    for example, marks in zip(lesson.examples, lesson.allowed, strict=True):
        stretch = np.arange(len(marks)) // WINDOW + example.video + lesson.seed % _STOPPING_EVERY
        spared = stretch % _STOPPING_EVERY == 0
        learning.append(marks & ~spared)
        stopping.append(marks & spared)
    return (
        Sampler(lesson.examples, learning, lesson.layout, WINDOW),
        Sampler(lesson.examples, stopping, lesson.layout, WINDOW),
    )


def _count_steps(windows: int) -> float:
    """Small studies need many passes to learn at all, and large ones at least three."""
    return max(100, 20 * math.sqrt(windows), 3 * windows / _BATCH)


def _rates(sample: Windows) -> Floats:
    rates = (sample.labels.sum(axis=(0, 2)) + 1) / (sample.mask.sum(axis=(0, 2)) + 100)
    return np.asarray(rates, dtype=np.float32)


def _loss(network: torch.nn.Module, *batch: torch.Tensor) -> torch.Tensor:
    features, details, labels, mask = batch
    return masked_loss(network(features, details), labels, mask)
