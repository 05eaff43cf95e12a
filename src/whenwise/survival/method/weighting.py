"""Choose the blend from out-of-fold scores.

B, A and the direct models are three pools of greedy selection on pooled concordance, stopped
early on validation rows; a last selection blends the A/B risk with the direct one. Every pool
starts from prior weights that count for more the fewer events there are, since on a small cohort
the differences between members are mostly noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from whenwise.core.options import NO_DEADLINE, Deadline
from whenwise.core.selection import greedy_weights
from whenwise.survival.cohort import Flags, Floats, Integers
from whenwise.survival.method.blend import Blend, Scores, Split, Weights, expit, weighted_sum
from whenwise.survival.method.member import Output, Pool
from whenwise.survival.method.targets import early_events
from whenwise.survival.metrics import Concordance

ROUNDS = 10
LAST_ROUNDS = 30  # between the two blends, where a round costs little
PRIOR_EVENTS = 1000  # with this many events, the prior and the selection count alike
VALIDATION_PARTS = 3  # each in turn stops the selection on the others; the weights are averaged
MIN_WEIGHT = 0.04  # a member with less of its pool is not worth saving
# A/B doubles the members to save, and stresses the early events at some cost to the later curves.
MIN_SPLIT_GAIN = 0.002
MAX_ROWS = 40_000
SHARPENINGS = tuple((factor, push) for factor in (1.0, 1.5, 2.0, 3.0) for push in (0.0, 0.25))

Link = Callable[[Floats, Integers], Floats]


def choose_blend(
    outputs: Sequence[Output],
    scores: Scores,
    time: Floats,
    event: Flags,
    seed: int,
    deadline: Deadline = NO_DEADLINE,
) -> Blend:
    """Choose weights for `outputs` on these rows. Past the deadline, the priors stand."""
    rows = np.random.default_rng(seed).permutation(len(time))[:MAX_ROWS]
    scores = {output.name: scores[output.name][rows] for output in outputs}
    judge = _Judge(time[rows], event[rows], deadline)
    squashed = [output.name for output in outputs if output.squashed]
    direct = {
        name: expit(scores[name]) if name in squashed else scores[name]
        for name in _priors(outputs, "direct")
    }
    scales = {name: _inverse_spread(values) for name, values in direct.items()}
    scaled = {name: values * scales[name] for name, values in direct.items()}
    weights = judge.select(scaled, _priors(outputs, "direct"))
    coefficients = {name: weight * scales[name] for name, weight in weights.items()}
    blend = Blend(coefficients, [n for n in squashed if n in weights], None, 0.0, 0.0, weights)
    blend = _standardised(blend, scores)
    if _priors(outputs, "A") and _priors(outputs, "B") and judge.event.any():
        blend = _with_split(blend, _choose_split(outputs, scores, judge), scores, judge)
    return blend


@dataclass(frozen=True)
class _Judge:
    """Outcomes in random order, against which scores are selected."""

    time: Floats
    event: Flags
    deadline: Deadline

    def select(
        self, scores: Scores, priors: Weights, link: Link | None = None, rounds: int = ROUNDS
    ) -> Weights:
        """Weigh the scores named in `priors`. `link` turns their mean into the risk to judge."""
        prior = np.array(list(priors.values()), dtype=np.float64)
        prior = prior / prior.sum() if prior.any() else np.full(len(prior), 1 / len(prior))
        picks = prior * ROUNDS * PRIOR_EVENTS / max(self.event.sum(), 1)
        members = [scores[name] for name in priors]
        part = np.arange(len(self.time)) % VALIDATION_PARTS
        found = [
            greedy_weights(
                members,
                self._score(part != held, link),
                rounds,
                self._score(part == held, link),
                picks,
            )
            for held in range(VALIDATION_PARTS)
            if len(members) > 1 and not self.deadline.passed
        ]
        weights = np.mean(found, axis=0) if found else prior
        weights[weights < min(MIN_WEIGHT, weights.max())] = 0
        shares = (weights / weights.sum()).tolist()
        return {name: share for name, share in zip(priors, shares, strict=True) if share}

    def _score(self, chosen: Flags, link: Link | None) -> Callable[[Floats], float]:
        rows = np.flatnonzero(chosen)
        concordance = Concordance(self.time[rows], self.event[rows])
        return lambda mean: concordance(link(mean[rows], rows) if link else mean[rows])


def _choose_split(outputs: Sequence[Output], scores: Scores, judge: _Judge) -> Split:
    """Choose B on the early events, then A by the risk it gives with B, then the sharpening."""
    early = early_events(judge.time, judge.event)[0]
    among_early = replace(judge, time=judge.time[early], event=judge.event[early])
    b = among_early.select({name: scores[name][early] for name in scores}, _priors(outputs, "B"))
    b_logit = weighted_sum(b, scores)
    # A patient without the event loses to all who have it, and ties with the others.
    plain = Split({}, b, losses=float((1 - early.mean()) / (2 * early.mean())))
    a = judge.select(
        scores, _priors(outputs, "A"), lambda mean, rows: plain.combine(mean, b_logit[rows])
    )
    concordance = Concordance(judge.time, judge.event)
    splits = [replace(plain, a=a, factor=factor, push=push) for factor, push in SHARPENINGS]
    return max(splits, key=lambda split: round(concordance(split.risk(scores)), 7))


def _with_split(direct: Blend, split: Split, scores: Scores, judge: _Judge) -> Blend:
    """Blend the blends. A/B starts with nothing, and stays only if it gains MIN_SPLIT_GAIN."""
    split_risk = split.risk(scores)
    scale = _inverse_spread(split_risk)
    risks = {"direct": direct.risk(scores), "split": split_risk * scale}
    weights = judge.select(risks, {"direct": 1.0, "split": 0.0}, rounds=LAST_ROUNDS)
    concordance = Concordance(judge.time, judge.event)
    gain = concordance(weighted_sum(weights, risks)) - concordance(risks["direct"])
    if not gain >= MIN_SPLIT_GAIN:
        return direct
    # The direct models keep a small share, so that a blend always has some.
    rest = max(weights.get("direct", 0.0), MIN_WEIGHT)
    shares = _times(direct.shares, rest) | _times(split.a | split.b, (1 - rest) / 2)
    blend = Blend(
        _times(direct.direct, rest), direct.squashed, split, (1 - rest) * scale, 0.0, shares
    )
    return _standardised(blend, scores)


def _standardised(blend: Blend, scores: Scores) -> Blend:
    risk = blend.risk(scores)
    scale = _inverse_spread(risk)
    return replace(
        blend,
        direct=_times(blend.direct, scale),
        split_coefficient=blend.split_coefficient * scale,
        intercept=float(blend.intercept - risk.mean()) * scale,
    )


def _priors(outputs: Sequence[Output], pool: Pool) -> Weights:
    return {output.name: output.prior for output in outputs if output.pool == pool}


def _times(weights: Weights, factor: float) -> Weights:
    return {name: weight * factor for name, weight in weights.items()}


def _inverse_spread(values: Floats) -> float:
    """Return one over the standard deviation, or 0 for a score that is constant but for noise."""
    spread = float(values.std())
    return 1 / spread if spread > 1e-9 else 0.0
