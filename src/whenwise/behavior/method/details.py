"""What is known about a video and its animals, as named numbers that a model can read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from whenwise.behavior.dataset import AnimalDetails, Video
from whenwise.behavior.method.body import Floats

LAB = "lab="
"""The start of the names that say which lab a video comes from."""

Details = Mapping[str, float]
"""Sizes are logarithms, and a category is a name such as `agent.sex=male`. Unknowns are absent."""


def details_of(video: Video, animals: Sequence[str]) -> Details:
    """Collect the details of one animal, or of an agent and its target."""
    known = [video.details.get(animal, AnimalDetails()) for animal in animals]
    arena = video.arena
    sizes = {
        "fps": video.fps,
        "px_per_cm": video.px_per_cm,
        "video_width": arena.video_width_px,
        "video_height": arena.video_height_px,
        "aspect": (arena.video_width_px or 0) / (arena.video_height_px or math.inf),
        "arena_width": arena.width_cm,
        "arena_height": arena.height_cm,
        "arena_area": (arena.width_cm or 0) * (arena.height_cm or 0),
    }
    categories = {"arena_shape": arena.shape, "arena_type": arena.kind}
    for role, animal in zip(("agent", "target"), known, strict=False):
        sizes[f"{role}.age"] = animal.age_weeks
        categories |= {f"{role}.strain": animal.strain, f"{role}.sex": animal.sex}
    found = {name: math.log(size) for name, size in sizes.items() if size and size > 0}
    found |= {f"{name}={value.casefold()}": 1.0 for name, value in categories.items() if value}
    if len(known) == 2:
        found |= _pair_terms(known[0], known[1])
    return found | {LAB + video.lab: 1.0}


def _pair_terms(agent: AnimalDetails, target: AnimalDetails) -> dict[str, float]:
    terms = {}
    for trait in ("strain", "sex", "condition"):
        own, other = getattr(agent, trait), getattr(target, trait)
        if own and other:
            terms[f"same_{trait}"] = float(own.casefold() == other.casefold())
    if agent.age_weeks and target.age_weeks:
        terms["age_difference"] = agent.age_weeks - target.age_weeks
        terms["mean_age"] = (agent.age_weeks + target.age_weeks) / 2
    return terms


def varying(everyone: Sequence[Details]) -> list[str]:
    """Name the details that differ within a study; nothing can be learned from the others."""
    names = sorted({name for details in everyone for name in details})
    return [name for name in names if len({details.get(name) for details in everyone}) > 1]


def tabulate(everyone: Sequence[Details], names: Sequence[str]) -> Floats:
    """Lay details out as [scenes, names]. An unknown is NaN, and another category is 0."""
    table = np.empty((len(everyone), len(names)), dtype=np.float32)
    for row, details in zip(table, everyone, strict=True):
        given = {name.partition("=")[0] for name in details}
        row[:] = [details.get(n, 0 if n.partition("=")[0] in given else np.nan) for n in names]
    return table
