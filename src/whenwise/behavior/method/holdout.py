"""Fit each member on everything, and once for each fold to hear it on the frames held out."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.method.decode import Rules
from whenwise.behavior.method.examples import Example
from whenwise.behavior.method.members import Lesson, Member
from whenwise.behavior.method.presets import NetworkRecipe, Plan, TreeRecipe
from whenwise.behavior.method.scenes import Layout
from whenwise.behavior.method.splits import Split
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
    seed: int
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
        own_seed = seed + (done + 1) * (split.count + recipe.voters)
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
    """For each course, fit the final voters on everything, and one more for each fold."""
    trees = isinstance(recipe, TreeRecipe)
    folds = [*[None] * recipe.voters, *range(split.count)]
    fits = list(product(range(len(courses)), enumerate(folds, start=seed)))
    at_once = run.jobs if deadline.limited else len(fits)
    tasks = [
        _Task(course, fold, own_seed, math.ceil((len(fits) - done) / at_once))
        for done, (course, (own_seed, fold)) in enumerate(fits)
    ]
    work = partial(_fit, recipe, courses, split, deadline, "cpu" if trees else run.device)
    results = run.map(work, tasks, f"Training {recipe.name}", threads=trees)
    return [_gather(results[at : at + len(folds)]) for at in range(0, len(fits), len(folds))]


def _fit(
    recipe: TreeRecipe | NetworkRecipe,
    courses: Sequence[Course],
    split: Split,
    deadline: Deadline,
    device: str,
    task: _Task,
) -> tuple[Any, Answers]:
    """Give either a final member or, for a fold that leaves anything to learn, its answers."""
    course = courses[task.course]
    allowed = [split.learnable(one.video, task.fold) & one.usable for one in course.examples]
    if not any(marks.any() for marks in allowed):
        return None, {}
    own_deadline = deadline.share(_LEARNING_SHARE / task.turns)
    lesson = Lesson(course.examples, allowed, course.layout, task.seed, own_deadline)
    earlier = course.earlier.get(recipe.name)
    member: Member
    if isinstance(recipe, TreeRecipe):
        from whenwise.behavior.method.trees import fit_trees

        member = fit_trees(lesson, recipe, earlier)
    else:
        from whenwise.behavior.method.committee import fit_committee

        member = fit_committee(lesson, recipe, earlier, device)
    if task.fold is None:
        return member, {}
    answers = {}
    for index, example in enumerate(course.examples):
        if (held_out := split.folds[example.video] == task.fold).any():
            rows = dict(
                zip(course.layout.actions, member.predict(example.scene, device), strict=True)
            )
            answers[index] = {a: (rows[a] * held_out).astype(np.float16) for a in example.labels}
    return None, answers


def _gather(fits: Sequence[tuple[Any, Answers]]) -> Trained:
    answers: Answers = {}
    for _, found in fits:
        for index, rows in found.items():
            before = answers.get(index, {})
            answers[index] = {action: row + before.get(action, 0) for action, row in rows.items()}
    member, *others = (member for member, _ in fits if member)
    for other in others:
        member = replace(member, voters=member.voters + other.voters)
    return Trained(member, answers)
