"""Fit a penalised Cox regression, with straight lines or with splines.

The penalties are chosen by approximate marginal likelihood (the Fellner-Schall update), which
needs no validation rows. Constant and collinear columns do no harm: every term is penalised.
"""

import numpy as np

from whenwise.core.options import Deadline
from whenwise.survival.cohort import Flags, Floats, Integers
from whenwise.survival.method.cox import LINE, CoxModel, design_matrix
from whenwise.survival.method.fold import Training

MAX_TERMS = 600  # a Newton step costs the square of this; past it, the weakest columns are dropped
MAX_CELLS = 20_000_000  # rows times terms; more rows would hardly move the coefficients
MAX_TIMES = 200  # the times between two of this many quantiles count as tied
SCREENING_ROWS = 20_000
START_VARIANCE = 0.02
MAX_VARIANCE = 1.0  # keeps coefficients finite where the columns separate the outcomes
SHARED_WEIGHT = 2.0  # degrees of freedom that pull a column's penalty to that of its kind
MAX_STEPS = 12
TOLERANCE = 0.02  # the spread of the last step in log hazard; the next would be far smaller


def fit_cox(training: Training, splines: bool, deadline: Deadline) -> CoxModel:
    """Fit a Cox model; of a very large table, to a sample."""
    used, n_terms = _strongest_columns(training.head(SCREENING_ROWS), splines)
    if not n_terms:
        return CoxModel(splines, [], [])
    training = training.head(MAX_CELLS // n_terms)
    rows = np.argsort(training.time, kind="stable")
    design, block, kind = design_matrix(training.encoder, training.matrix[rows], used, splines)
    scale = np.where(kind[block] == LINE, design.std(axis=0), 1.0)
    scale[scale < 1e-9] = 1.0
    centre = design.mean(axis=0)
    design = (design - centre) / scale
    likelihood = _PartialLikelihood(design, training.time[rows], training.event[rows])
    coefficients = _maximise(likelihood, block, kind, splines, deadline) / scale
    return CoxModel(splines, used, coefficients.tolist(), -float(centre @ coefficients))


def _strongest_columns(training: Training, splines: bool) -> tuple[list[int], int]:
    """Return the columns that fit in MAX_TERMS, best first by a score test, and their terms."""
    encoder, matrix, event = training.encoder, training.matrix, training.event
    every = range(len(encoder.columns))
    widths = np.array([design_matrix(encoder, matrix[:1], [i], splines)[0].shape[1] for i in every])
    if widths.sum() <= MAX_TERMS:
        return list(every), int(widths.sum())
    rows = np.argsort(training.time, kind="stable")
    residual: Floats = event[rows] - np.cumsum(event[rows] / np.arange(len(rows), 0, -1))
    sample, strength = matrix[rows], np.zeros(len(widths))
    for index in every:
        terms = design_matrix(encoder, sample, [index], splines=False)[0]
        strength[index] = np.max(np.abs(residual @ terms) / (terms.std(axis=0) + 1e-9), initial=0)
    order = np.argsort(-strength, kind="stable")
    used = np.sort(order[np.cumsum(widths[order]) <= MAX_TERMS])
    return used.tolist(), int(widths[used].sum())


class _PartialLikelihood:
    """Breslow's partial likelihood, for rows in ascending order of time."""

    def __init__(self, design: Floats, time: Floats, event: Flags) -> None:
        cuts = np.quantile(time[event], np.linspace(0, 1, MAX_TIMES), method="lower")
        self.starts = np.unique(np.searchsorted(time, cuts))
        self.design, self.event = design[self.starts[0] :], event[self.starts[0] :]
        self.starts -= self.starts[0]
        self.sizes = np.diff(self.starts, append=len(self.event))
        self.events = np.add.reduceat(self.event.astype(np.float64), self.starts)

    def _at_risk(self, values: Floats) -> Floats:
        sums: Floats = np.cumsum(np.add.reduceat(values, self.starts)[::-1], axis=0)[::-1]
        return sums

    def _scores(self, coefficients: Floats) -> Floats:
        return np.clip(self.design @ coefficients, -30, 30)

    def value(self, coefficients: Floats) -> float:
        score = self._scores(coefficients)
        return float(score @ self.event - self.events @ np.log(self._at_risk(np.exp(score))))

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the gradient and the information matrix."""
        hazard = np.exp(self._scores(coefficients))
        total = self._at_risk(hazard)
        expected = hazard * np.repeat(np.cumsum(self.events / total), self.sizes)
        means = self._at_risk(self.design * hazard[:, None]) / total[:, None]
        weighted = self.design * np.sqrt(expected)[:, None]
        information = weighted.T @ weighted - (means.T * self.events) @ means
        return (self.event - expected) @ self.design, information


def _maximise(
    likelihood: _PartialLikelihood, block: Integers, kind: Integers, own: bool, deadline: Deadline
) -> Floats:
    """Alternate Newton steps with updates of the penalties; `own` gives each block its own."""
    coefficients, penalty = np.zeros(len(block)), np.full(len(block), 1 / START_VARIANCE)
    for _ in range(MAX_STEPS):
        gradient, information = likelihood.derivatives(coefficients)
        pull = gradient + information @ coefficients
        for _ in range(3):
            covariance = np.linalg.inv(information + np.diag(penalty))
            freedom = 1 - penalty * np.diag(covariance)
            penalty = _penalties(covariance @ pull, freedom, block, kind, own)
        step = np.linalg.solve(information + np.diag(penalty), pull) - coefficients
        step = _improving(likelihood, coefficients, step, penalty)
        coefficients += step
        if np.std(likelihood.design @ step) < TOLERANCE or deadline.passed:
            break
    return coefficients


def _penalties(
    coefficients: Floats, freedom: Floats, block: Integers, kind: Integers, own: bool
) -> Floats:
    """Estimate each term's prior variance as squared size over degrees of freedom; invert it."""
    size, used = np.bincount(block, coefficients**2), np.bincount(block, freedom)
    shared = (np.bincount(kind, size) + START_VARIANCE) / (np.bincount(kind, used) + 1)
    variance = shared[kind]
    if own:
        variance = (size + SHARED_WEIGHT * variance) / (used + SHARED_WEIGHT)
    penalty: Floats = 1 / np.minimum(variance, MAX_VARIANCE)[block]
    return penalty


def _improving(
    likelihood: _PartialLikelihood, coefficients: Floats, step: Floats, penalty: Floats
) -> Floats:
    """Halve a step until it no longer overshoots."""

    def objective(at: Floats) -> float:
        return likelihood.value(at) - float(penalty @ at**2) / 2

    before = objective(coefficients)
    for _ in range(20):
        if objective(coefficients + step) >= before:
            break
        step = step / 2
    return step
