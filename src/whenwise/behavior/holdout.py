"""Fit each member once for each fold, and collect what it says of the frames held out."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.decode import Rules
from whenwise.behavior.examples import Example
from whenwise.behavior.members import Lesson, Member
from whenwise.behavior.presets import NetworkRecipe, Plan, TreeRecipe
from whenwise.behavior.scenes import Layout
from whenwise.behavior.splits import Split
from whenwise.core.options import Deadline
from whenwise.core.run import Run

Answers = dict[int, dict[str, NDArray[np.float16]]]
"""Probabilities by example and scored action; 0 in frames that were not held out."""

_TREES_SHARE = 0.8  # of the time; they seldom need it, and they alone make a usable model
_SCORING_SHARE = 0.25  # of the trees' time, kept back for the blend, the rules and the score
_NETWORK_START_S = 8.0  # PyTorch and the workers take some seconds to start
_LEARNING_SHARE = 0.7  # of a fit's time; predicting the held-out frames takes the rest


@dataclass(frozen=True, eq=False)
class Course:
    """What one specialist learns from, and the members and rules that it starts from, if any."""

    layout: Layout
    examples: Sequence[Example]
    earlier: Mapping[str, Any]
    earlier_rules: Rules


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


def train_members(
    plan: Plan, courses: Sequence[Course], split: Split, seed: int, deadline: Deadline, run: Run
) -> list[dict[str, Trained]]:
    """Give each course the trees, then as many networks as there is time to train to purpose."""
    started = time.monotonic()
    trees = _train_member(plan.trees, courses, split, seed, deadline.share(_TREES_SHARE), run)
    trained = {plan.trees.name: trees}
    # The trees' time tells how big the study is for this machine, and so what the rest will take.
    yardstick = time.monotonic() - started
    for done, recipe in enumerate(plan.networks):
        scoring = yardstick * _SCORING_SHARE
        affordable = (deadline.remaining - scoring) / (yardstick + _NETWORK_START_S)
        if affordable < 1:
            break
        sharing = int(min(affordable, len(plan.networks) - done))
        own = deadline.share((1 - scoring / deadline.remaining) / sharing)
        own_seed = seed + (done + 1) * (split.count + 1)
        trained[recipe.name] = _train_member(recipe, courses, split, own_seed, own, run)
    return [dict(zip(trained, each, strict=True)) for each in zip(*trained.values(), strict=True)]


def _train_member(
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
            rows = dict(
                zip(course.layout.actions, member.predict(example.scene, device), strict=True)
            )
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
