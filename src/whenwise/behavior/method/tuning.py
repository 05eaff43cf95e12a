"""Learn the blend's weights and the decoding rules from out-of-fold probabilities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior import spans
from whenwise.behavior.method.body import Floats
from whenwise.behavior.method.decode import Decoder, Direction, Rule, Rules, smooth, tidy
from whenwise.behavior.method.scenes import Flags
from whenwise.behavior.method.tracks import RATE
from whenwise.core.selection import greedy_weights

EVERY = 2
"""Evidence keeps one model frame in this many."""

FEWEST_BOUTS = 10
"""With fewer labelled bouts an act is too rare to learn reliably, or to tune for."""

_RATE = RATE / EVERY
_LEVELS = 200  # thresholds tried, closer together near 0
_PLATEAU = 0.97  # the middle of the thresholds this near the best is steadier than the best
_LOWEST_THRESHOLD = 0.03
_SMOOTHING_S = (0.0, 0.2, 0.4, 0.8)
_TIDYING_S = (0.0, 0.2, 0.4, 0.8)
_TIDYING_COST = 0.003  # the F1 that may be given up for fewer, whole bouts
_SHORT_BOUTS = 10  # percentile of the labelled lengths; no bout as long as that is dropped
_PRIOR_BOUTS = 5  # the fallback threshold weighs as much as this many labelled bouts
_OVERLAP_SHARE = 0.15  # of an act's frames; less is taken for slips at the edges of bouts
_MUTUAL_SHARE = 0.05
_BLEND_ROUNDS, _PRIOR_PICKS = 4, 2  # few rounds, since near-equal weights are hard to beat
_BOUTS_FOR_HALF_SAY = 100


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

    @cached_property
    def say(self) -> float:
        """How much this counts in a shared choice, from near 0 with no bout towards 1."""
        bouts = len(spans.of_mask(self.truth)) + 1
        return bouts / (bouts + _BOUTS_FOR_HALF_SAY)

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
    """Weigh the members by how well their blend ranks frames, starting from equal weights."""
    members = len(evidence[0].probabilities)
    useful = [one for one in evidence if one.truth.any()]
    if members == 1 or not useful:
        return np.full(members, 1 / members, dtype=np.float32)
    ends, say = np.cumsum([len(one.truth) for one in useful])[:-1], [one.say for one in useful]

    def score(blend: Floats) -> float:
        pieces = zip(np.split(blend, ends), useful, strict=True)
        return float(np.dot([_average_precision(piece, one.truth) for piece, one in pieces], say))

    predictions = np.concatenate([one.probabilities for one in useful], axis=1)
    prior = np.full(members, _PRIOR_PICKS)
    return greedy_weights(predictions, score, _BLEND_ROUNDS, prior=prior).astype(np.float32)


def learn_decoder(evidence: Sequence[Evidence], weights: Floats, earlier: Rules) -> Decoder:
    """Learn a rule for each action over all labs, then one for each lab that leans on it.

    The first leans in turn on the rule of the model that training started from, if there is one.
    """
    merits = {one: _smoothing_merits(one, weights) for one in evidence}
    pooled: dict[str, Rule] = {}
    labs: dict[str, dict[str, Rule]] = defaultdict(dict)
    for action in sorted({one.action for one in evidence}):
        own = [one for one in evidence if one.action == action]
        fallback = replace(earlier.get(action, Rule()), smoothing_s=_smoothing(own, merits))
        pooled[action] = rule = _learn_rule(join(own), weights, fallback)
        for one in own:
            fallback = replace(rule, smoothing_s=_smoothing([one], merits))
            labs[one.lab][action] = _learn_rule(one, weights, fallback) if len(own) > 1 else rule
    return Decoder(pooled, dict(labs))


def _smoothing_merits(evidence: Evidence, weights: Floats) -> NDArray[np.float64]:
    """Rate each width against the best, so that easy and hard acts can be compared."""
    if not evidence.truth.any():
        return np.ones(len(_SMOOTHING_S))
    blend = weights @ evidence.probabilities
    found = [_average_precision(smooth(blend, s, _RATE), evidence.truth) for s in _SMOOTHING_S]
    return np.array(found) / max(found)


def _smoothing(own: Sequence[Evidence], merits: Mapping[Evidence, NDArray[np.float64]]) -> float:
    """Choose a width on an act's own evidence, which all other acts' together can outweigh."""
    usual = np.average(list(merits.values()), axis=0, weights=[one.say for one in merits])
    return _SMOOTHING_S[int(np.argmax(usual + sum(one.say * merits[one] for one in own)))]


def _learn_rule(evidence: Evidence, weights: Floats, fallback: Rule) -> Rule:
    """Fit all of a rule but its smoothing."""
    truth, bouts = evidence.truth, len(spans.of_mask(evidence.truth))
    if not bouts:
        return replace(fallback, direction=_direction(evidence))
    blend = smooth(weights @ evidence.probabilities, fallback.smoothing_s, _RATE)
    threshold = _threshold(blend, truth, bouts, fallback.threshold)
    marked = blend > threshold
    shared = {action: len(folds) / truth.sum() for action, folds in evidence.beside.items()}
    rule = replace(
        fallback,
        threshold=round(threshold, 4),
        worth=round(float(1 / (truth.mean() + marked.mean())), 2),
        overlaps=tuple(sorted(action for action in shared if shared[action] > _OVERLAP_SHARE)),
        direction=_direction(evidence),
    )
    if bouts < FEWEST_BOUTS:
        return rule
    bridged_s, shortest_s = _tidying(marked, truth)
    return replace(rule, bridged_s=bridged_s, shortest_s=shortest_s)


def _count_above(probability: Floats, truth: Flags) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Count all frames, and the true ones, from each threshold `(level / _LEVELS) ** 2` up."""
    levels = np.minimum(np.sqrt(np.abs(probability)) * _LEVELS, _LEVELS - 1).astype(np.intp)
    counts = (np.bincount(one, minlength=_LEVELS) for one in (levels, levels[truth]))
    marked, right = (count[::-1].cumsum()[::-1] for count in counts)
    return marked, right


def _average_precision(probability: Floats, truth: Flags) -> float:
    marked, right = _count_above(probability, truth)
    return float(-np.diff(right, append=0) @ (right / np.maximum(marked, 1)) / right[0])


def _threshold(probability: Floats, truth: Flags, bouts: int, fallback: float) -> float:
    marked, right = _count_above(probability, truth)
    f1 = 2 * right / (marked + right[0])
    good = np.flatnonzero(f1 >= _PLATEAU * f1.max())
    if good[0] == 0:  # no better than marking every frame, as when one fold has all the bouts
        return fallback
    found = max(float(np.mean((good / _LEVELS) ** 2)), _LOWEST_THRESHOLD)
    return float(np.exp(np.average(np.log([found, fallback]), weights=[bouts, _PRIOR_BOUTS])))


def _tidying(marked: Flags, truth: Flags) -> tuple[float, float]:
    """Choose the longest pause to close and the shortest bout to keep.

    Of the choices that cost next to no F1, it takes the one that best matches the count of bouts.
    """
    labelled = spans.of_mask(truth)
    usual_s = float(np.percentile(spans.lengths(labelled), _SHORT_BOUTS)) / _RATE
    scores, miscounts = {}, {}
    for choice in product(_TIDYING_S, [min(s, round(usual_s, 2)) for s in _TIDYING_S]):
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
