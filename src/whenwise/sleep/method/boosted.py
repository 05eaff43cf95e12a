"""Candidates made by rules, moved by one set of boosted trees and scored by another.

This is the method of the fifth-placed entry in the Detect Sleep States competition. The scorer
starts from the built-in detector's opinion, which carries it through small studies.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from whenwise.core.folds import assign_folds
from whenwise.learners import lightgbm
from whenwise.sleep.detection import Floats
from whenwise.sleep.method.candidates import nearest
from whenwise.sleep.method.features import Candidates, Described
from whenwise.sleep.method.members import Claim, Effort, Points, Truth
from whenwise.sleep.method.picking import REACH_MIN
from whenwise.sleep.method.signals import Grid, bell, smooth
from whenwise.sleep.metrics import TOLERANCES_MIN
from whenwise.sleep.series import EVENTS, Indices, Mask

INNER_FOLDS = {"fast": 2, "default": 5, "best": 5}
# Rounds for the correctors and for the scorer, and the learning rate of both.
PACE = {"fast": (25, 60, 0.1), "default": (60, 200, 0.04), "best": (150, 600, 0.015)}
TREES = {
    "max_bin": 63,
    "bin_construct_sample_cnt": 3000,
    "min_data_in_leaf": 15,
    "lambda_l2": 10.0,
    "feature_fraction": 0.2,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
}
WIDTH_POWER = -6
NEAR_NEGATIVE_WEIGHT, FAR_NEGATIVE_WEIGHT = 0.4, 0.7
FEWEST_ROWS = 20
# Most candidates are hopeless and far from any label; a large study needs only some of those.
LEAST_CHANCE, THINNING, THIN_FROM_LABELS = 1e-3, 5, 400
# The errors of this many imagined labels steady the spread of a small study's errors.
PRIOR_ERRORS = 20


@dataclass(frozen=True, eq=False)
class EventModel:
    """The trees for one event. Where there was too little to learn from, there are none.

    Attributes:
        spread: Where labels lie, in minutes, around the corrected candidates nearest to them.
    """

    correctors: tuple[lightgbm.Booster, ...]
    scorer: lightgbm.Booster | None
    spread: Floats


@dataclass(frozen=True, eq=False)
class _Rows:
    """The candidates of all training series, on one line of time in minutes."""

    features: NDArray[np.float32]
    chance: Floats
    time: Floats
    person: Indices
    stands_for: Indices
    labels: Floats


def fit(
    described: Sequence[Described], truths: Sequence[Truth], effort: Effort
) -> tuple[EventModel, ...]:
    """Fit separate trees for onset and for wake-up."""
    return tuple(
        _fit_event(
            _stack(described, truths, row), replace(effort, deadline=effort.deadline.share(part))
        )
        for row, part in enumerate((0.5, 1.0))
    )


def claim(models: Sequence[tuple[EventModel, ...]], described: Described) -> Claim:
    """Return the corrected and scored candidates, and their scores spread over the minutes."""
    grid, points, density = described.grid, [], []
    for candidates, fitted in zip(described.events, zip(*models, strict=True), strict=True):
        points.append(_place(fitted, candidates, grid))
        mass = np.bincount(grid.nearest(points[-1].corrected), points[-1].score, len(grid))
        density.append(smooth(mass, np.mean([model.spread for model in fitted], axis=0)))
    return Claim(np.stack(density).astype(np.float32), tuple(points))


def to_files(model: tuple[EventModel, ...]) -> dict[str, bytes]:
    """Return the trees as LightGBM's text, and the spreads as JSON."""
    files = {}
    for event, part in zip(EVENTS, model, strict=True):
        files[f"{event}-spread.json"] = json.dumps(part.spread.tolist()).encode()
        files |= {
            f"{event}-corrector-{n}.txt": one.to_bytes() for n, one in enumerate(part.correctors)
        }
        if part.scorer:
            files[f"{event}-scorer.txt"] = part.scorer.to_bytes()
    return files


def from_files(files: Mapping[str, bytes]) -> tuple[EventModel, ...]:
    """Read the trees back."""

    def trees(prefix: str) -> list[lightgbm.Booster]:
        return [lightgbm.load(files[name]) for name in sorted(files) if name.startswith(prefix)]

    return tuple(
        EventModel(
            tuple(trees(f"{event}-corrector")),
            next(iter(trees(f"{event}-scorer")), None),
            np.array(json.loads(files[f"{event}-spread.json"])),
        )
        for event in EVENTS
    )


def correction_weights(error_min: Floats) -> Floats:
    """Weigh a candidate by the width of the band of tolerances that its error falls in."""
    widths = np.diff(TOLERANCES_MIN, prepend=0) ** WIDTH_POWER
    return np.append(widths, 0)[np.searchsorted(TOLERANCES_MIN, np.abs(error_min), side="right")]


def scoring_targets(time: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """Return a triangular target for the candidate nearest to each label, and all weights."""
    order = np.argsort(time, kind="stable")
    chosen = order[nearest(labels, time[order])]
    target = np.zeros(len(time))
    np.maximum.at(target, chosen, 1 - np.abs(time[chosen] - labels) / REACH_MIN)
    near = np.abs(_errors(time, labels)) < REACH_MIN
    return target, np.select([target > 0, near], [1, NEAR_NEGATIVE_WEIGHT], FAR_NEGATIVE_WEIGHT)


def _stack(described: Sequence[Described], truths: Sequence[Truth], row: int) -> _Rows:
    """Gather the candidates whose truth is known; the others would have weight zero."""
    persons = np.unique([truth.person for truth in truths], return_inverse=True)[1]
    thinning = THINNING if sum(len(truth.index[row]) for truth in truths) > THIN_FROM_LABELS else 1
    parts, start = [], 0.0
    for one, truth, person in zip(described, truths, persons, strict=True):
        found, per_epoch = one.events[row], one.grid.epoch_s / 60
        time, labels = start + found.index * per_epoch, start + truth.index[row] * per_epoch
        stands_for = _thin(found.chance, time, labels, thinning)
        kept = truth.known[row, one.grid.nearest(found.index)] & (stands_for > 0)
        columns = (found.features, found.chance, time, np.full(len(time), person), stands_for)
        parts.append((*(column[kept] for column in columns), labels))
        start += len(one.grid) + 10 * REACH_MIN
    features, *others = zip(*parts, strict=True)
    return _Rows(np.concatenate(features, dtype=np.float32), *map(np.concatenate, others))


def _thin(chance: Floats, time: Floats, labels: Floats, thinning: int) -> Indices:
    """Return how many candidates each stands for, if one hopeless one in so many is kept."""
    hopeless = chance < LEAST_CHANCE
    if len(labels):
        hopeless &= np.abs(_errors(time, labels)) > 2 * REACH_MIN
    return np.where(hopeless, thinning * (np.arange(len(time)) % thinning == 0), 1)


def _fit_event(rows: _Rows, effort: Effort) -> EventModel:
    if len(rows.time) < FEWEST_ROWS or not len(rows.labels) or effort.deadline.passed:
        return EventModel((), None, _spread(np.zeros(0)))
    correctors, shift = _fit_correctors(rows, replace(effort, deadline=effort.deadline.share(0.5)))
    time = rows.time + shift
    target, weight = scoring_targets(time, rows.labels)
    _, rounds, rate = PACE[effort.preset]
    params = {"objective": "cross_entropy", "learning_rate": rate, **_size(len(rows.labels))}
    scorer = lightgbm.fit(
        rows.features,
        target,
        params,
        rounds,
        weight=weight * rows.stands_for,
        offset=_logit(rows.chance),
        seed=effort.seed,
        deadline=effort.deadline,
    )
    return EventModel(correctors, scorer, _spread(_errors(time, rows.labels)[target > 0]))


def _fit_correctors(rows: _Rows, effort: Effort) -> tuple[tuple[lightgbm.Booster, ...], Floats]:
    """Return the correctors, and each candidate's shift by the one that never saw its person."""
    error = _errors(rows.time, rows.labels)
    weight = correction_weights(error)
    folds = assign_folds(rows.person, INNER_FOLDS[effort.preset], effort.seed)
    rounds, _, rate = PACE[effort.preset]
    correctors, shift = [], np.zeros(len(error))
    for fold in np.unique(folds):
        learn: Mask = (folds != fold) & (weight > 0)
        if learn.sum() < FEWEST_ROWS or effort.deadline.passed:
            continue
        params = {"objective": "l1", "learning_rate": 2 * rate, **_size(len(rows.labels))}
        corrector = lightgbm.fit(
            rows.features[learn],
            error[learn],
            params,
            rounds,
            weight=weight[learn] / weight[learn].mean(),
            seed=effort.seed,
            deadline=effort.deadline,
        )
        shift[folds == fold] = corrector.predict(rows.features[folds == fold])
        correctors.append(corrector)
    return tuple(correctors), shift


def _size(n_labels: int) -> dict[str, float]:
    """Let trees grow with the number of labels."""
    leaves = int(np.clip(np.sqrt(n_labels) / 2, 4, 31))
    return {**TREES, "num_leaves": leaves}


def _errors(time: Floats, labels: Floats) -> Floats:
    return labels[nearest(time, labels)] - time


def _spread(errors: Floats) -> Floats:
    reach = 2 * REACH_MIN
    counts = np.bincount(np.rint(errors).astype(np.int64) + reach, minlength=2 * reach + 1)
    spread = smooth(counts, bell(1, 10)) + PRIOR_ERRORS * bell(8, reach)
    return spread / spread.sum()


def _logit(chance: Floats) -> Floats:
    bounded = np.clip(chance, LEAST_CHANCE, 0.9)
    return np.log(bounded / (1 - bounded))


def _place(models: Sequence[EventModel], candidates: Candidates, grid: Grid) -> Points:
    if not len(candidates.index):
        return Points(candidates.index, candidates.index, np.zeros(0))
    features, start = candidates.features.astype(np.float32), _logit(candidates.chance)
    shifts = [corrector.predict(features) for model in models for corrector in model.correctors]
    shift = np.rint(np.mean(shifts or [np.zeros(1)], axis=0) * 60 / grid.epoch_s).astype(np.int64)
    logits = [start + (model.scorer.predict(features) if model.scorer else 0) for model in models]
    corrected = np.clip(candidates.index + shift, 0, grid.n_epochs - 1)
    return Points(candidates.index, corrected, np.mean(1 / (1 + np.exp(-np.array(logits))), axis=0))
