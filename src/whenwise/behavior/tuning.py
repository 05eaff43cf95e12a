"""Learn the blend's weights and the decoding rules from out-of-fold probabilities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior import spans
from whenwise.behavior.body import Floats
from whenwise.behavior.decode import Decoder, Direction, Rule, Rules, smooth, tidy
from whenwise.behavior.scenes import Flags
from whenwise.behavior.tracks import RATE
from whenwise.core.selection import greedy_weights

EVERY = 2
"""Evidence keeps one model frame in this many."""

FEWEST_BOUTS = 10
"""With fewer labelled bouts an act is too rare to learn reliably, or to tune for."""

_RATE = RATE / EVERY
_LEVELS = 200  # thresholds tried, closer together near 0
_PLATEAU = 0.97  # the middle of the thresholds this near the best is steadier than the best
_LOWEST_THRESHOLD = 0.03
_SMOOTHING_S = (0.0, 0.2, 0.4, 0.8, 1.6)
_TIDYING_S = (0.0, 0.2, 0.4, 0.8)
_TIDYING_COST = 0.003  # the F1 that may be given up for fewer, whole bouts
_PRIOR_BOUTS = 5  # the fallback threshold weighs as much as this many labelled bouts
_OVERLAP_SHARE = 0.15  # of an act's frames; less is taken for slips at the edges of bouts
_MUTUAL_SHARE = 0.05
_BLEND_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Evidence:
    """The held-out frames of one action, end to end.

    Attributes:
        probabilities: By member, as [members, frames].
        mutual: Where the target is labelled as doing the same to the agent.
        beside: For other actions, the folds of the frames that they share with this one.
    """

    lab: str
    action: str
    undirected: bool
    probabilities: Floats
    truth: Flags
    mutual: Flags
    folds: NDArray[np.int8]
    beside: Mapping[str, NDArray[np.int8]]

    def without(self, fold: int | None) -> Evidence:
        """Leave out the frames of one fold, or of none."""
        kept = self.folds != fold
        return replace(
            self,
            probabilities=self.probabilities[:, kept],
            truth=self.truth[kept],
            mutual=self.mutual[kept],
            folds=self.folds[kept],
            beside={action: folds[folds != fold] for action, folds in self.beside.items()},
        )


def join(pieces: Sequence[Evidence]) -> Evidence:
    """Put evidence on one action end to end."""
    beside = defaultdict(list)
    for piece in pieces:
        for action, folds in piece.beside.items():
            beside[action].append(folds)
    return replace(
        pieces[0],
        undirected=all(piece.undirected for piece in pieces),
        probabilities=np.concatenate([piece.probabilities for piece in pieces], axis=1),
        truth=np.concatenate([piece.truth for piece in pieces]),
        mutual=np.concatenate([piece.mutual for piece in pieces]),
        folds=np.concatenate([piece.folds for piece in pieces]),
        beside={action: np.concatenate(folds) for action, folds in beside.items()},
    )


def learn_weights(evidence: Sequence[Evidence]) -> Floats:
    """Weigh the members by the mean F1 that their blend can reach, starting from equal weights."""
    members = len(evidence[0].probabilities)
    useful = [one for one in evidence if one.truth.any()]
    if members == 1 or not useful:
        return np.full(members, 1 / members, dtype=np.float32)
    ends = np.cumsum([len(one.truth) for one in useful])[:-1]

    def score(blend: Floats) -> float:
        pieces = zip(np.split(blend, ends), useful, strict=True)
        return float(np.mean([_f1_curve(piece, one.truth).max() for piece, one in pieces]))

    predictions = np.concatenate([one.probabilities for one in useful], axis=1)
    weights = greedy_weights(predictions, score, _BLEND_ROUNDS, prior=np.ones(members, np.float32))
    return weights.astype(np.float32)


def learn_decoder(evidence: Sequence[Evidence], weights: Floats, earlier: Rules) -> Decoder:
    """Learn a rule for each action over all labs, then one for each lab that leans on it.

    The first leans in turn on the rule of the model that training started from, if there is one.
    """
    pooled: dict[str, Rule] = {}
    labs: dict[str, dict[str, Rule]] = defaultdict(dict)
    for action in sorted({one.action for one in evidence}):
        own = [one for one in evidence if one.action == action]
        pooled[action] = rule = _learn_rule(join(own), weights, earlier.get(action, Rule()))
        for one in own:
            labs[one.lab][action] = _learn_rule(one, weights, rule) if len(own) > 1 else rule
    return Decoder(pooled, dict(labs))


def _learn_rule(evidence: Evidence, weights: Floats, fallback: Rule) -> Rule:
    truth = evidence.truth
    if not truth.any():
        return replace(fallback, direction=_direction(evidence))
    blend = weights @ evidence.probabilities
    curves = {width: _f1_curve(smooth(blend, width, _RATE), truth) for width in _SMOOTHING_S}
    bouts = len(spans.of_mask(truth))
    few = bouts < FEWEST_BOUTS
    smoothing_s = fallback.smoothing_s if few else max(curves, key=lambda w: curves[w].max())
    threshold = _threshold(curves[smoothing_s], bouts, fallback.threshold)
    marked = smooth(blend, smoothing_s, _RATE) > threshold
    bridged_s, shortest_s = (
        (fallback.bridged_s, fallback.shortest_s) if few else _tidying(marked, truth)
    )
    shared = {action: len(folds) / truth.sum() for action, folds in evidence.beside.items()}
    return Rule(
        threshold=round(threshold, 4),
        worth=round(float(1 / (truth.mean() + marked.mean())), 2),
        smoothing_s=smoothing_s,
        shortest_s=shortest_s,
        bridged_s=bridged_s,
        overlaps=tuple(sorted(action for action in shared if shared[action] > _OVERLAP_SHARE)),
        direction=_direction(evidence),
    )


def _f1_curve(probability: Floats, truth: Flags) -> NDArray[np.float64]:
    """Give the F1 at each threshold `(level / _LEVELS) ** 2`."""
    levels = np.minimum(np.sqrt(np.abs(probability)) * _LEVELS, _LEVELS - 1).astype(np.intp)
    marked = np.bincount(levels, minlength=_LEVELS)[::-1].cumsum()[::-1]
    right = np.bincount(levels[truth], minlength=_LEVELS)[::-1].cumsum()[::-1]
    return 2 * right / (marked + right[0])


def _threshold(curve: NDArray[np.float64], bouts: int, fallback: float) -> float:
    good = (np.flatnonzero(curve >= _PLATEAU * curve.max())[[0, -1]] / _LEVELS) ** 2
    found = np.log(np.maximum(good, _LOWEST_THRESHOLD)).mean()
    return float(np.exp(np.average([found, np.log(fallback)], weights=[bouts, _PRIOR_BOUTS])))


def _tidying(marked: Flags, truth: Flags) -> tuple[float, float]:
    """Choose the longest pause to close and the shortest bout to keep.

    Of the choices that cost next to no F1, it takes the one that best matches the count of bouts.
    """
    labelled = spans.of_mask(truth)
    scores, miscounts = {}, {}
    for choice in product(_TIDYING_S, repeat=2):
        found = tidy(marked, choice[0] * _RATE, choice[1] * _RATE)
        frames = spans.lengths(found).sum() + spans.lengths(labelled).sum()
        scores[choice] = 2 * spans.covered(found, labelled).sum() / frames
        miscounts[choice] = abs(len(found) - len(labelled))
    good = [choice for choice in scores if scores[choice] >= max(scores.values()) - _TIDYING_COST]
    return min(good, key=miscounts.__getitem__)


def _direction(evidence: Evidence) -> Direction:
    if evidence.undirected:
        return "undirected"
    mutual = (evidence.truth & evidence.mutual).sum()
    return "one_way" if mutual < _MUTUAL_SHARE * evidence.truth.sum() else "either_way"
