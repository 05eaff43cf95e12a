"""The built-in detector, tuned to a study's labels by a small log-linear model.

With a few dozen weights it learns from a few dozen nights: how long after lying still these
labels put sleep, at what hours, and what the light adds.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whenwise.sleep.detection import Floats
from whenwise.sleep.method.evidence import Evidence
from whenwise.sleep.method.members import Claim, Effort, Truth, surroundings
from whenwise.sleep.method.signals import DAY_MIN, bell, smooth, tail, window_mean, window_sum
from whenwise.sleep.series import Series, Signal

FLOOR = 2e-5
SPANS_MIN = (1, 3, 10, 30, 90)
RIDGE = 1.5
NEWTON_STEPS = 8
# More nights than this change so few weights no further.
MOST_LABELS = 600
# Minutes where the built-in detector sees nothing are many and alike, so few are kept.
THINNING = 10
RIVALS_MIN = 480


@dataclass(frozen=True, eq=False)
class Described:
    """A series' evidence, with its light and temperature if it has them."""

    evidence: Evidence
    surroundings: Mapping[str, Signal]


def describe(series: Series, evidence: Evidence) -> Described:
    """Gather what this member reads."""
    return Described(evidence, surroundings(series, evidence.grid))


def fit(described: Sequence[Described], truths: Sequence[Truth], effort: Effort) -> Floats:
    """Return the weights for each event, by ridge Poisson regression on the minutes."""
    order = np.random.default_rng(effort.seed).permutation(len(truths))
    before = np.cumsum([0] + [len(truths[one].minute[0]) for one in order[:-1]])
    weights = []
    for row in range(2):
        parts = [_sample(described[one], truths[one], row) for one in order[before < MOST_LABELS]]
        weights.append(_regress(*(np.concatenate(part) for part in zip(*parts, strict=True))))
    return np.stack(weights)


def claim(models: Sequence[Floats], described: Described) -> Claim:
    """Return the built-in detector's probabilities, reweighted."""
    evidence, rows = described.evidence, []
    for row, weights in enumerate(np.mean(models, axis=0)):
        terms = sum(w * term for w, term in zip(weights, _terms(described, row), strict=True))
        base = evidence.density[row] + FLOOR
        rate = base * np.exp(np.minimum(terms, 20)) * ~evidence.wear.unworn
        # A night has one of each event, however many minutes look like it: go halfway to that.
        wanted, found = (window_sum(part, RIVALS_MIN, RIVALS_MIN) for part in (base, rate))
        rows.append(rate * np.sqrt(wanted / (np.abs(found) + FLOOR)))
    return Claim(np.stack(rows).astype(np.float32))


def to_files(model: Floats) -> dict[str, bytes]:
    """Return the weights as JSON."""
    return {"weights.json": json.dumps(model.tolist()).encode()}


def from_files(files: Mapping[str, bytes]) -> Floats:
    """Read the weights back."""
    return np.array(json.loads(files["weights.json"]))


def _terms(described: Described, row: int) -> Iterator[Floats]:
    """Yield each term for every minute, on a scale at which a weight of one is plausible."""
    evidence = described.evidence
    n_minutes = len(evidence.grid)
    yield np.full(n_minutes, 3.0)
    edges = evidence.posterior.main_events[row] * ~evidence.wear.unworn
    base = np.log(evidence.density[row] + FLOOR)
    yield (base + 5) / 3
    for kernel in (bell(1), bell(6), bell(30), tail(8), tail(25), tail(-8), tail(-25)):
        yield (np.log(smooth(edges, kernel) + 5 * FLOOR) - base) / 3
    yield np.log1p(smooth(evidence.posterior.nap_events[row], bell(8)) / 1e-3) / 3
    for level in (np.sqrt(np.nan_to_num(evidence.movement)), *described.surroundings.values()):
        for span in SPANS_MIN:
            yield 2 * window_mean(level, span, 0)
            yield 2 * window_mean(level, 0, span)
    turn = 2 * np.pi * evidence.minute_of_day / DAY_MIN
    for harmonic in (1, 2, 3):
        yield from (np.sin(harmonic * turn), np.cos(harmonic * turn))
    # In a clinic, the recording starts and stops a set time from the night's events.
    from_edge = np.arange(n_minutes)[:: 1 if row == 0 else -1]
    for scale in (10, 30, 90):
        yield 2 * np.exp(-from_edge / scale)


def _sample(described: Described, truth: Truth, row: int) -> tuple[Floats, Floats, Floats]:
    """Return the terms, the number of labels and the built-in expectation in chosen minutes."""
    base = described.evidence.density[row] + FLOOR
    labels = smooth(np.bincount(truth.minute[row], minlength=len(base)), bell(0.7, 2))
    plausible = base > 3 * FLOOR
    share = np.where(plausible, 1, THINNING * (np.arange(len(base)) % THINNING == 0))
    kept = truth.known[row] & ((share > 0) | (labels > 0))
    terms = np.stack([term[kept] for term in _terms(described, row)], axis=1)
    return terms, labels[kept], (base * share)[kept]


def _regress(terms: Floats, labels: Floats, expected: Floats) -> Floats:
    def loss(weights: Floats) -> float:
        fitted = terms @ weights
        rate = expected * np.exp(np.minimum(fitted, 50))
        return float(rate.sum() - labels @ fitted + RIDGE * weights @ weights / 2)

    weights = np.zeros(terms.shape[1])
    for _ in range(NEWTON_STEPS):
        rate = expected * np.exp(np.minimum(terms @ weights, 50))
        slope = terms.T @ (rate - labels) + RIDGE * weights
        step = np.linalg.solve((terms.T * rate) @ terms + RIDGE * np.eye(len(weights)), slope)
        weights = min((weights - share * step for share in (1, 0.3, 0.1, 0)), key=loss)
    return weights
