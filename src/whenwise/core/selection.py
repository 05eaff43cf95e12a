"""Greedy ensemble selection (Caruana et al. 2004) on out-of-fold predictions."""

from collections.abc import Callable, Sequence

import numpy as np

Score = Callable[[np.ndarray], float]

SCORE_DECIMALS = 7  # coarser than float noise, so that noise never chooses a member


def greedy_weights(
    predictions: Sequence[np.ndarray] | np.ndarray,
    score: Score,
    rounds: int = 30,
    validation_score: Score | None = None,
    prior: np.ndarray | None = None,
) -> np.ndarray:
    """Weights that sum to one, from adding in each round the member that helps most.

    Args:
        predictions: one array for each member, all of one shape.
        score: rates a weighted mean of the members; higher is better.
        rounds: how many members may be added, with repeats.
        validation_score: rates the same mean on rows that `score` leaves out. It decides after
            which round to stop; without it, the round with the best `score` stands.
        prior: picks that each member starts with. The more there are, the less a noisy score
            can move the weights.
    """
    picks = np.zeros(len(predictions)) if prior is None else np.array(prior, float)
    total = sum(pick * member for pick, member in zip(picks, predictions, strict=True))
    judge = validation_score or score
    best = picks.copy()
    best_score = _rounded(judge(total / picks.sum())) if picks.any() else -np.inf
    for _ in range(rounds):
        size = picks.sum() + 1
        scores = np.array([_rounded(score((total + member) / size)) for member in predictions])
        tied = scores == scores.max()
        chosen = int(np.argmax(tied * (1 + (picks > 0))))  # on a tie, a member already in
        picks[chosen] += 1
        total = total + predictions[chosen]
        reached = _rounded(judge(total / size)) if validation_score else scores[chosen]
        if reached > best_score or not best.any():
            best, best_score = picks.copy(), reached
    return best / best.sum()


def _rounded(score: float) -> float:
    return -np.inf if np.isnan(score) else round(float(score), SCORE_DECIMALS)
