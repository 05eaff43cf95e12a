"""Estimators and scores for right-censored follow-up.

A higher risk means an earlier event. A score that the rows cannot support is NaN: nothing here
raises on a time outside the follow-up. Where an event and a censoring share a time, the event
comes first.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whenwise.survival.cohort import Flags, Floats, Integers


@dataclass(frozen=True)
class Steps:
    """A right-continuous step function that is `start` before its first time."""

    times: Floats
    values: Floats
    start: float

    def __call__(self, at: ArrayLike) -> Floats:
        """Return the value at each given time."""
        return np.append(self.start, self.values)[np.searchsorted(self.times, at, side="right")]

    def before(self, at: ArrayLike) -> Floats:
        """Return the value just before each given time."""
        return np.append(self.start, self.values)[np.searchsorted(self.times, at, side="left")]


def risk_table(time: Floats, event: Flags) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the distinct times and, at each, the numbers at risk, of events and censored."""
    times, slot = np.unique(time, return_inverse=True)
    leaving = np.bincount(slot).astype(np.float64)
    events = np.bincount(slot, weights=event).astype(np.float64)
    return times, np.cumsum(leaving[::-1])[::-1], events, leaving - events


def kaplan_meier(time: Floats, event: Flags) -> Steps:
    """Estimate the share of patients still free of the event."""
    times, at_risk, events, _ = risk_table(time, event)
    return Steps(times, np.cumprod(1 - events / at_risk, dtype=np.float64), 1.0)


def nelson_aalen(time: Floats, event: Flags) -> Steps:
    """Estimate the cumulative hazard."""
    times, at_risk, events, _ = risk_table(time, event)
    return Steps(times, np.cumsum(events / at_risk), 0.0)


def censoring_curve(time: Floats, event: Flags) -> Steps:
    """Estimate the chance of still being followed (the reverse Kaplan-Meier curve)."""
    times, at_risk, events, censored = risk_table(time, event)
    staying = 1 - censored / np.maximum(at_risk - events, 1)
    return Steps(times, np.cumprod(staying, dtype=np.float64), 1.0)


class Concordance:
    """Harrell's C against fixed outcomes, which are sorted once for any number of risks."""

    def __init__(self, time: ArrayLike, event: ArrayLike) -> None:
        time, event = np.asarray(time, dtype=np.float64), np.asarray(event, dtype=np.bool_)
        if time.ndim != 1 or time.shape != event.shape or np.isnan(time).any():
            raise ValueError("time and event must be equally long vectors without gaps")
        self.order = np.argsort(time)
        self.time, self.event = time[self.order], event[self.order]
        self._ones = np.ones(len(time))

    def __call__(self, risk: ArrayLike) -> float:
        """Return the share of comparable pairs that `risk` puts in the right order."""
        risk = np.asarray(risk)
        if risk.shape != self.time.shape:
            raise ValueError(f"expected {len(self.time)} risks, found the shape {risk.shape}")
        if np.isnan(risk).any():
            return float("nan")
        wins, pairs = count_pairs(self.time, self.event, ranks(risk[self.order]), self._ones)
        return ratio(wins.sum(), pairs.sum())


def concordance(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    """Return Harrell's C. Equal risks score a half, and two events at one time are no pair."""
    return Concordance(time, event)(risk)


def stratified_concordance(time: Floats, event: Flags, risk: Floats, groups: ArrayLike) -> float:
    """Return the mean of Harrell's C over the groups, less its standard deviation.

    Groups without a comparable pair are left out.
    """
    labels = np.asarray(groups)
    members = (labels == label for label in np.unique(labels))
    return mean_less_spread(np.array([concordance(time[m], event[m], risk[m]) for m in members]))


def mean_less_spread(scores: Floats) -> float:
    """Return the mean of the known scores, less their population standard deviation."""
    known = scores[~np.isnan(scores)]
    return float(known.mean() - known.std()) if len(known) else float("nan")


def uno_weights(time: Floats, followed: Steps, up_to: float) -> Floats:
    """Return the weight, in Uno's C, of the pairs in which each row has the earlier event."""
    return (time < up_to) / followed.before(time) ** 2


def status_weights(time: Floats, event: Flags, followed: Steps, at: float) -> tuple[Floats, Floats]:
    """Return each row's weight as a case (an event by `at`) and as a control (followed longer).

    Weights are the inverse chance of being followed that long, so that they stand in for the rows
    censored before `at`.
    """
    case = (event & (time <= at)) / followed.before(time)
    still_followed = float(followed(at))
    return case, (time > at) / (still_followed or np.inf)


def brier_losses(
    time: Floats, event: Flags, followed: Steps, survival: Floats, times: Floats
) -> Floats:
    """Return each row's weighted squared error, averaged over the span of ascending `times`."""
    shares = span_shares(times)
    case = event / followed.before(time)
    control = 1 / np.where(followed(times) > 0, followed(times), np.inf)
    losses = np.zeros(len(time))
    for column, at in enumerate(times):
        free = survival[:, column]
        errors = np.where(time <= at, case * free**2, control[column] * (1 - free) ** 2)
        losses += shares[column] * errors
    return losses


def span_shares(times: Floats) -> Floats:
    """Return the weights that average over the span of ascending `times` by the trapezoid rule."""
    if len(times) == 1:
        return np.ones(1)
    return np.convolve(np.diff(times), [0.5, 0.5]) / (times[-1] - times[0])


def ratio(numerator: float, denominator: float) -> float:
    """Divide, giving NaN where there is nothing to divide by."""
    return float(numerator / denominator) if denominator > 0 else float("nan")


def ranks(values: Floats) -> Integers:
    """Number the distinct values from 0, in ascending order."""
    return _dense_ranks(np.ascontiguousarray(values, dtype=np.float64), np.argsort(values))


@njit(cache=True, nogil=True)
def _dense_ranks(values: Floats, order: Integers) -> Integers:
    rank = np.zeros(len(values), dtype=np.int64)
    current = 0
    for place in range(1, len(order)):
        current += values[order[place]] != values[order[place - 1]]
        rank[order[place]] = current
    return rank


@njit(cache=True, nogil=True)
def count_pairs(
    time: Floats, event: Flags, rank: Integers, weight: Floats
) -> tuple[Floats, Floats]:
    """Count, for each event, the rows that outlast it and how many of them it outranks.

    Rows are in ascending order of time. Walking back from the last one, a Fenwick tree holds the
    weight of the later rows by their rank of risk. Returns the wins and the pairs.
    """
    wins, pairs = np.zeros(len(time)), np.zeros(len(time))
    size = rank.max() + 1 if len(rank) else 0
    tree, tied = np.zeros(size + 1), np.zeros(size)
    later, stop = 0.0, len(time)
    while stop > 0:
        start = stop - 1
        while start > 0 and time[start - 1] == time[start]:
            start -= 1
        for row in range(start, stop):
            if not event[row]:
                later += _insert(tree, tied, rank[row], weight[row])
        for row in range(start, stop):
            if event[row] and weight[row] > 0:
                wins[row] = weight[row] * (_below(tree, rank[row]) + 0.5 * tied[rank[row]])
                pairs[row] = weight[row] * later
        for row in range(start, stop):
            if event[row]:
                later += _insert(tree, tied, rank[row], weight[row])
        stop = start
    return wins, pairs


@njit(cache=True, nogil=True, inline="always")
def _insert(tree: Floats, tied: Floats, rank: int, weight: float) -> float:
    tied[rank] += weight
    node = rank + 1
    while weight > 0 and node < len(tree):
        tree[node] += weight
        node += node & -node
    return weight


@njit(cache=True, nogil=True, inline="always")
def _below(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank &= rank - 1
    return total


@njit(cache=True, nogil=True)
def weighted_auc(rank: Integers, case: Floats, control: Floats, weight: Floats) -> float:
    """Return the area under the ROC curve, given each row's weight as a case and as a control."""
    cases, controls = np.zeros(len(rank)), np.zeros(len(rank))
    for row in range(len(rank)):
        cases[rank[row]] += case[row] * weight[row]
        controls[rank[row]] += control[row] * weight[row]
    wins, lower = 0.0, 0.0
    for level in range(len(rank)):
        wins += cases[level] * (lower + 0.5 * controls[level])
        lower += controls[level]
    pairs = cases.sum() * lower
    return wins / pairs if pairs > 0 else np.nan
