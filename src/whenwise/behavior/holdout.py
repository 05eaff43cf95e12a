"""Fit each member once for each fold, and collect what it says of the frames held out."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.behavior.body import Floats
from whenwise.behavior.dataset import SELF, Act, Video
from whenwise.behavior.decode import Decoder, decode
from whenwise.behavior.examples import Example
from whenwise.behavior.members import Lesson, Member
from whenwise.behavior.presets import NetworkRecipe, TreeRecipe
from whenwise.behavior.scenes import Layout
from whenwise.behavior.splits import NEVER_HELD_OUT, Split
from whenwise.behavior.tuning import EVERY, Evidence, join
from whenwise.core.options import Deadline
from whenwise.core.run import Run

Answers = dict[int, dict[str, NDArray[np.float16]]]
"""Probabilities by example and scored action; 0 in frames that were not held out."""

_LEARNING_SHARE = 0.7  # of a fit's time; predicting the held-out frames takes the rest


@dataclass(frozen=True, eq=False)
class Course:
    """What one specialist learns from, and the members by name that it starts from, if any."""

    layout: Layout
    examples: Sequence[Example]
    earlier: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Trained:
    """A member that is ready for new videos, and its out-of-fold answers."""

    member: Member
    answers: Answers


@dataclass(frozen=True, eq=False)
class _Task:
    """One fit. A fold of None learns from everything; `turns` counts the fits left for a worker."""

    course: int
    fold: int | None
    turns: int


def train_member(
    recipe: TreeRecipe | NetworkRecipe,
    courses: Sequence[Course],
    split: Split,
    seed: int,
    deadline: Deadline,
    run: Run,
) -> list[Trained]:
    """Train one member for each course.

    Trees are cheap to fit and slow to ask, so they are fitted once more on everything. Networks
    are the reverse, so those of the folds vote together.
    """
    trees = isinstance(recipe, TreeRecipe)
    folds = [*range(split.count), *([None] if trees else [])]
    pairs = [(course, fold) for course in range(len(courses)) for fold in folds]
    tasks = [
        _Task(*pair, math.ceil((len(pairs) - done) / run.jobs) if deadline.limited else 1)
        for done, pair in enumerate(pairs)
    ]
    work = partial(_fit, recipe, courses, split, seed, deadline, "cpu" if trees else run.device)
    fits = run.map(work, tasks, f"Training {recipe.name}", threads=trees)
    return [
        _gather(fits[start : start + len(folds)], trees)
        for start in range(0, len(fits), len(folds))
    ]


def _fit(
    recipe: TreeRecipe | NetworkRecipe,
    courses: Sequence[Course],
    split: Split,
    seed: int,
    deadline: Deadline,
    device: str,
    task: _Task,
) -> tuple[Any, Answers]:
    """Give the member and its held-out answers, or None if the fold leaves nothing to learn."""
    course = courses[task.course]
    allowed = [split.learnable(one.video, task.fold) & one.usable for one in course.examples]
    if not any(marks.any() for marks in allowed):
        return None, {}
    own_seed = seed + (split.count if task.fold is None else task.fold)
    own_deadline = deadline.share(_LEARNING_SHARE / task.turns)
    lesson = Lesson(course.examples, allowed, course.layout, own_seed, own_deadline)
    earlier = course.earlier.get(recipe.name)
    member: Member
    if isinstance(recipe, TreeRecipe):
        from whenwise.behavior.trees import fit_trees

        member = fit_trees(lesson, recipe, earlier)
    else:
        from whenwise.behavior.committee import fit_committee

        member = fit_committee(lesson, recipe, earlier, device)
    answers = {}
    for index, example in enumerate(course.examples):
        if (held_out := split.folds[example.video] == task.fold).any():
            rows = dict(zip(course.layout.actions, member.predict(example.scene), strict=True))
            answers[index] = {a: (rows[a] * held_out).astype(np.float16) for a in example.labels}
    return member, answers


def _gather(fits: Sequence[tuple[Any, Answers]], trees: bool) -> Trained:
    answers: Answers = defaultdict(dict)
    for _, found in fits:
        for index, rows in found.items():
            answers[index] = {a: row + answers[index].get(a, 0) for a, row in rows.items()}
    members = [member for member, _ in fits if member]
    if trees:
        return Trained(members[-1], dict(answers))
    folds = tuple(fold for member in members for fold in member.folds)
    return Trained(replace(members[0], folds=folds), dict(answers))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One scene's out-of-fold probabilities, as [members, frames] for each scored action.

    A pair whose labels name no actor appears once, with the mean of its two orders.
    """

    example: Example
    undirected: bool
    probabilities: dict[str, NDArray[np.float16]]
    mirror: Example | None


def line_up(course: Course, trained: Sequence[Trained], videos: Sequence[Video]) -> list[HeldOut]:
    """Set the members' answers side by side."""
    indices = {(one.video, one.agent, one.target): i for i, one in enumerate(course.examples)}

    def stacked(index: int, action: str) -> NDArray[np.float16]:
        nothing = {action: np.zeros(len(course.examples[index].scene), np.float16)}
        return np.array([member.answers.get(index, nothing)[action] for member in trained])

    scenes = []
    for index, example in enumerate(course.examples):
        undirected = example.target != SELF and not videos[example.video].directed
        if undirected and example.scene.animals[0] > example.scene.animals[1]:
            continue
        other = indices.get((example.video, example.target, example.agent))
        rows = {action: stacked(index, action) for action in example.labels}
        if undirected and other is not None:
            rows = {action: (row + stacked(other, action)) / 2 for action, row in rows.items()}
        mirror = None if other is None else course.examples[other]
        scenes.append(HeldOut(example, undirected, rows, mirror))
    return scenes


def collect_evidence(scenes: Sequence[HeldOut], split: Split) -> list[Evidence]:
    """Put the held-out frames of each lab and action end to end."""
    pieces = defaultdict(list)
    for scene in scenes:
        example, folds = scene.example, split.folds[scene.example.video]
        frames = np.flatnonzero(example.usable & (folds != NEVER_HELD_OUT))[::EVERY]
        truth = {action: shares[frames] > 0.5 for action, shares in example.labels.items()}
        returned = scene.mirror.labels if scene.mirror else {}
        for action, rows in scene.probabilities.items():
            others = {other: truth[action] & truth[other] for other in truth if other != action}
            piece = Evidence(
                lab=example.scene.lab,
                action=action,
                undirected=scene.undirected,
                probabilities=rows[:, frames].astype(np.float32),
                truth=truth[action],
                mutual=returned.get(action, np.zeros(len(folds)))[frames] > 0.5,
                folds=folds[frames],
                beside={other: folds[frames[both]] for other, both in others.items()},
            )
            pieces[piece.lab, action].append(piece)
    return [join(own) for own in pieces.values()]


def decode_fold(
    scenes: Sequence[HeldOut],
    videos: Sequence[Video],
    split: Split,
    fold: int,
    weights: Floats,
    decoder: Decoder,
) -> list[pl.DataFrame]:
    """Give the bouts in the frames of one fold, with a `video_id` column."""
    by_video = defaultdict(list)
    for scene in scenes:
        if (split.folds[scene.example.video] == fold).any():
            by_video[scene.example.video].append(scene)
    tables = []
    for index, own in by_video.items():
        raw, tracked, video = {}, {}, videos[index]
        for scene in own:
            names = (scene.example.agent, scene.example.target)
            tracked[names] = scene.example.usable & (split.folds[index] == fold)
            for action, rows in scene.probabilities.items():
                raw[Act(*names, action)] = weights @ rows.astype(np.float32)
        bouts, _ = decode(video, raw, tracked, decoder.rules(video.lab))
        tables.append(bouts.with_columns(video_id=pl.lit(video.video_id)))
    return tables
