"""One risk from the members' scores: a blend of the direct models and the A/B formula."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from whenwise.survival.cohort import Floats

Scores = Mapping[str, Floats]
Weights = dict[str, float]


@dataclass(frozen=True)
class Split:
    """The A/B formula: a patient's expected net wins, from whether and how early the event comes.

    Attributes:
        a, b: The weights of the members whose logits are averaged.
        losses: S, the net losses of a patient without the event, on the scale of B.
        factor: Sharpens both logits.
        push: Moves A's logit further from zero.
    """

    a: Weights
    b: Weights
    losses: float
    factor: float = 1.0
    push: float = 0.0

    def risk(self, scores: Scores) -> Floats:
        """Return P = a·b − (1 − a)·S."""
        return self.combine(weighted_sum(self.a, scores), weighted_sum(self.b, scores))

    def combine(self, a_logit: Floats, b_logit: Floats) -> Floats:
        """Return P from the two blended logits."""
        a = expit(self.factor * a_logit + self.push * np.sign(a_logit))
        return a * expit(self.factor * b_logit) - (1 - a) * self.losses


@dataclass(frozen=True)
class Blend:
    """A weighted sum that has mean 0 and standard deviation 1 on the rows that it was chosen on.

    Attributes:
        direct: The coefficient of each direct member's score.
        squashed: The members among them whose score first goes through expit.
        split_coefficient: The coefficient of the A/B risk, if there is a `split`.
        shares: What part of the blend each member is. They sum to 1.
    """

    direct: Weights
    squashed: list[str]
    split: Split | None
    split_coefficient: float
    intercept: float
    shares: Weights

    def risk(self, scores: Scores) -> Floats:
        """Return the risk from the scores of the members in `shares`."""
        scaled = {n: expit(scores[n]) if n in self.squashed else scores[n] for n in self.direct}
        risk = self.intercept + weighted_sum(self.direct, scaled)
        if self.split is not None:
            risk = risk + self.split_coefficient * self.split.risk(scores)
        return risk


def weighted_sum(weights: Weights, scores: Scores) -> Floats:
    """Add up the named scores, each times its weight."""
    total: Floats = np.sum([weight * scores[name] for name, weight in weights.items()], axis=0)
    return total


def expit(logit: Floats) -> Floats:
    """Return the logistic function, without overflow."""
    return 1 / (1 + np.exp(np.minimum(-logit, 700)))
