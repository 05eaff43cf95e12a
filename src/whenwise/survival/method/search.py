"""Search a grid of Nelson-Aalen targets within one fold's training rows.

The target is linear in the shift and the multiplier, and boosting under squared error is nearly
linear in its target. So three fits for each weight rate the whole grid. The best targets then go
through successive halving with fits of their own, and greedy selection picks among the last.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from whenwise.core.options import Deadline
from whenwise.core.selection import greedy_weights
from whenwise.survival.cohort import Floats
from whenwise.survival.method.boosting import fit_trees
from whenwise.survival.method.encode import Matrix, with_indicators
from whenwise.survival.method.fold import Training
from whenwise.survival.method.member import Member, Target
from whenwise.survival.method.targets import nelson_aalen_target
from whenwise.survival.method.trees import Trees, library
from whenwise.survival.metrics import Concordance

SHIFTS = MULTIPLIERS = tuple(step / 10 for step in range(11))
WEIGHTS = (0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.7, 1.0, 1.5)
GRID = tuple(Target("nelson-aalen", *point) for point in product(SHIFTS, MULTIPLIERS, WEIGHTS))
FIRST_ROUNDS = 20
RUNGS = ((24, 20), (12, 40), (6, 80))  # how many targets go on, and the rounds that each gets
RUNG_SHRINKAGE = 6.0  # learning rate times rounds, so that every rung fits about as far
PICKS = 3
MAX_ROWS = 30_000
HELD_OUT_PARTS = 4  # one part in this many judges the targets


def fit_searched(member: Member, training: Training, deadline: Deadline) -> Trees:
    """Fit boosters to the targets that a search picks, and weigh them as it did."""
    picks = search_targets(member, training.head(MAX_ROWS), deadline.share(0.5))
    sample = training.matrix[:MAX_ROWS]
    boosters: tuple[bytes, ...] = ()
    weights: list[float] = []
    for done, (target, share) in enumerate(picks.items()):
        limit = deadline.share(1 / (len(picks) - done))
        trees = fit_trees(replace(member, target=target), training, limit)
        spread = float(trees.predict(training.encoder, sample).std()) or 1.0
        boosters += trees.boosters
        weights += [weight * share / spread for weight in trees.weights]
    return Trees(member.learner, member.inputs, boosters, weights, [])


def search_targets(member: Member, training: Training, deadline: Deadline) -> dict[Target, float]:
    """Return the chosen targets of `GRID` with their shares."""
    trial = _Trial.of(member, training, deadline)
    ranked = _rank_grid(trial)
    for count, rounds in RUNGS:
        risks = {target: trial.risk(target, rounds) for target in ranked[:count]}
        ranked = sorted(risks, key=lambda target: -trial.score(risks[target]))
    scaled = [risks[target] / (risks[target].std() or 1.0) for target in ranked]
    shares = greedy_weights(scaled, trial.score, PICKS)
    return {target: float(share) for target, share in zip(ranked, shares, strict=True) if share}


@dataclass(frozen=True)
class _Trial:
    """Quick fits to part of the rows, judged on the rest."""

    member: Member
    fitting: Training
    inputs: Matrix
    held_inputs: Matrix
    concordance: Concordance
    deadline: Deadline

    @classmethod
    def of(cls, member: Member, training: Training, deadline: Deadline) -> "_Trial":
        group = np.unique(training.cluster, return_inverse=True)[1]
        if group.max() < HELD_OUT_PARTS:
            group = np.arange(len(group))
        held = (
            np.random.default_rng(training.seed).permutation(group.max() + 1)[group]
            % HELD_OUT_PARTS
            == 0
        )
        inputs = with_indicators(training.encoder, training.matrix)
        concordance = Concordance(training.time[held], training.event[held])
        return cls(member, training.take(~held), inputs[~held], inputs[held], concordance, deadline)

    def risk(self, target: Target, rounds: int) -> Floats:
        if self.deadline.passed:
            return np.zeros(len(self.held_inputs))
        value, weight = nelson_aalen_target(target, self.fitting.time, self.fitting.event)
        settings = {**self.member.settings, "learning_rate": RUNG_SHRINKAGE / rounds}
        booster = library("lightgbm").fit(
            self.inputs, value, settings, rounds, weight=weight, seed=self.fitting.seed
        )
        risk: Floats = booster.predict(self.held_inputs)
        return risk

    def score(self, risk: Floats) -> float:
        return float(np.nan_to_num(self.concordance(risk)))


def _rank_grid(trial: _Trial) -> list[Target]:
    corners = {
        weight: [
            trial.risk(Target("nelson-aalen", shift, multiplier, weight), FIRST_ROUNDS)
            for shift, multiplier in ((0.0, 0.0), (1.0, 0.0), (0.0, 1.0))
        ]
        for weight in WEIGHTS
    }

    def score(target: Target) -> float:
        plain, shifted, multiplied = corners[target.weight]
        change = target.shift * (shifted - plain) + target.multiplier * (multiplied - plain)
        return 0.0 if trial.deadline.passed else trial.score(plain + change)

    return sorted(GRID, key=score, reverse=True)
