"""Fit boosted trees to one fold's training rows: bagged, and stopped early within those rows."""

from dataclasses import replace

import numpy as np

from whenwise.core.options import Deadline
from whenwise.learners.rows import Rows
from whenwise.survival.cohort import Flags
from whenwise.survival.method.cox_training import fit_cox
from whenwise.survival.method.encode import level_means, with_indicators, with_others_means
from whenwise.survival.method.fold import Training
from whenwise.survival.method.member import Member
from whenwise.survival.method.targets import INTERVALS, Loss, Task, horizon, make_task
from whenwise.survival.method.trees import Trees, library, tree_inputs, with_setting

PATIENCE = 0.05  # as a share of the most rounds
MIN_PATIENCE = 12
MAX_CELLS = 120_000_000  # examples times columns; beyond it, each fold takes a sample of its own
_OBJECTIVES: dict[str, tuple[str, dict[Loss, str]]] = {
    "lightgbm": ("objective", {"squared": "l2", "binary": "binary", "poisson": "poisson"}),
    "xgboost": (
        "objective",
        {"squared": "reg:squarederror", "binary": "binary:logistic", "cox": "survival:cox"},
    ),
    "catboost": ("loss_function", {"squared": "RMSE", "binary": "Logloss"}),
}


def fit_trees(member: Member, training: Training, deadline: Deadline) -> Trees:
    """Fit `member.bags` boosters, each of which stops on another part of the rows."""
    training = training.head(_most_patients(member, training))
    task = make_task(member.target, training.time, training.event)
    model = Trees(member.learner, member.inputs, (), [], [])
    if task.loss == "poisson":
        model = replace(model, horizon=horizon(training.time, training.event))
    elif task.setting is not None:
        model = replace(model, flagged=True)
    if member.target.kind == "cox-hazard":
        model, task = _start_from_cox(model, task, training, deadline)
    examples, means = _examples(member, training, task)
    part = training.validation_parts()[task.rows]
    boosters: list[bytes] = []
    for bag in range(member.bags):
        fitting, held = _take(examples, part != bag), _take(examples, part == bag)
        if _learnable(fitting) and not (boosters and deadline.passed):
            limit = deadline.share(1 / (member.bags - bag))
            seed = training.seed + bag
            boosters.append(_boost(member, task.loss, fitting, held, seed, limit))
    weights = [1 / len(boosters) for _ in boosters]
    return replace(model, boosters=tuple(boosters), weights=weights, means=means)


def _most_patients(member: Member, training: Training) -> int:
    width = with_indicators(training.encoder, training.matrix[:1]).shape[1]
    examples = INTERVALS if member.target.kind in ("hazard", "cox-hazard") else 1
    return MAX_CELLS // (width * examples)


def _start_from_cox(
    model: Trees, task: Task, training: Training, deadline: Deadline
) -> tuple[Trees, Task]:
    """Put a spline Cox model in the offset, so that trees learn only what it cannot describe."""
    if model.horizon is None or task.offset is None or task.setting is None:
        raise ValueError("only a piecewise hazard can start from a Cox model")
    cox = fit_cox(training, splines=True, deadline=deadline.share(0.5))
    offset = task.offset + cox.predict(training.encoder, training.matrix)[task.rows, 0]
    level = np.bincount(task.setting, task.target) / np.bincount(task.setting, np.exp(offset))
    intervals = replace(model.horizon, baseline=(level * model.horizon.baseline).tolist())
    offset += np.log(level)[task.setting]
    return replace(model, horizon=intervals, start=cox), replace(task, offset=offset)


def _examples(member: Member, training: Training, task: Task) -> tuple[Rows, list[list[float]]]:
    """Return the task's examples as a library takes them, and any target encoding."""
    encoder, matrix, means = training.encoder, training.matrix[task.rows], []
    if member.inputs == "means":
        means = level_means(encoder, matrix, task.target)
        features = with_others_means(encoder, matrix, task.target, training.seed)
    else:
        features = tree_inputs(encoder, matrix, member.inputs, means)
    if task.setting is not None:
        features = with_setting(features, task.setting)
    return Rows(features, task.target, task.weight, task.offset), means


def _take(rows: Rows, chosen: Flags) -> Rows:
    weight, offset = (None if part is None else part[chosen] for part in (rows.weight, rows.offset))
    return Rows(rows.features[chosen], rows.target[chosen], weight, offset)


def _learnable(rows: Rows) -> bool:
    """Whether both the target and some column vary. The libraries raise if not."""
    counted = slice(None) if rows.weight is None else rows.weight > 0
    if len(np.unique(rows.target[counted])) < 2:
        return False
    return bool((np.fmax.reduce(rows.features) > np.fmin.reduce(rows.features)).any())


def _boost(
    member: Member,
    loss: Loss,
    fitting: Rows,
    held: Rows,
    seed: int,
    deadline: Deadline,
) -> bytes:
    key, objectives = _OBJECTIVES[member.learner]
    stops = _learnable(held)
    booster = library(member.learner).fit(
        fitting.features,
        fitting.target,
        {key: objectives[loss], **member.settings},
        member.rounds if stops else MIN_PATIENCE,
        weight=fitting.weight,
        offset=fitting.offset,
        validation=held if stops else None,
        patience=max(MIN_PATIENCE, int(PATIENCE * member.rounds)),
        seed=seed,
        deadline=deadline,
    )
    data: bytes = booster.to_bytes()
    return data
