"""Survival curves as a function of the risk, calibrated on out-of-fold risks.

In each interval of a fine grid, the log hazard is a rising, piecewise linear function of the
risk. Its slopes change smoothly over follow-up, so hazards need not be proportional, and no slope
is negative, so a higher risk never has the better curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from whenwise.survival.cohort import Flags, Floats
from whenwise.survival.method.encode import MIN_SHARED

MAX_INTERVALS = 98
RISK_KNOTS = (0.05, 0.25, 0.5, 0.75, 0.95)  # quantiles of the risk
RISK_BINS = 100
TIME_KNOTS = 5
# Inverse prior variances of the difference between neighbouring slopes.
SMOOTH_IN_TIME, SMOOTH_IN_RISK, SMALL_SLOPES = 5.0, 10.0, 0.02
LOG_HAZARD_RANGE = (-25.0, 5.0)
BLOCK_ROWS = 50_000


@dataclass(frozen=True)
class Curves:
    """A family of survival curves that never cross.

    Attributes:
        grid: Ascending times from 0, the edges of the intervals.
        knots: The risks at which the slope changes.
        levels: Each interval's log cumulative hazard at a risk of 0.
        slopes: Stretches of risk by intervals.
    """

    grid: Floats
    knots: Floats
    levels: Floats
    slopes: Floats

    def survival(self, risk: ArrayLike, times: ArrayLike) -> Floats:
        """Return the chance of being free of the event, by risk and time.

        Past the end of the grid the data say nothing, and a curve keeps its last value.
        """
        at = np.atleast_1d(np.asarray(times, dtype=np.float64))
        position = np.interp(at, self.grid, np.arange(len(self.grid)))
        before = np.minimum(position.astype(np.int64), len(self.levels) - 1)
        blocks = []
        for gathered in self._cumulative_hazards(risk):
            low, high = gathered[:, before], gathered[:, before + 1]
            blocks.append(np.exp(-np.minimum(low + (high - low) * (position - before), high)))
        return np.vstack(blocks)

    def median_time(self, risk: ArrayLike) -> Floats:
        """Return when each curve falls to a half, or NaN if it does not within the grid."""
        medians = []
        for gathered in self._cumulative_hazards(risk):
            median = np.full(len(gathered), np.nan)
            rows = np.flatnonzero(gathered[:, -1] >= np.log(2))
            after = np.argmax(gathered[rows] >= np.log(2), axis=1)
            low, high = gathered[rows, after - 1], gathered[rows, after]
            position = after - 1 + (np.log(2) - low) / (high - low)
            median[rows] = np.interp(position, np.arange(len(self.grid)), self.grid)
            medians.append(median)
        return np.concatenate(medians)

    def _cumulative_hazards(self, risk: ArrayLike) -> Iterator[Floats]:
        """Yield the cumulative hazard on the grid, for a block of rows at a time."""
        risks = np.atleast_1d(np.asarray(risk, dtype=np.float64))
        for start in range(0, max(len(risks), 1), BLOCK_ROWS):
            log_hazard = (
                self.levels + _ramps(risks[start : start + BLOCK_ROWS], self.knots) @ self.slopes
            )
            hazard = np.exp(np.clip(log_hazard, *LOG_HAZARD_RANGE))
            yield np.pad(np.cumsum(hazard, axis=1), ((0, 0), (1, 0)))

    def to_json(self) -> dict[str, Any]:
        """Describe the curves in plain values."""
        return {field.name: getattr(self, field.name).tolist() for field in fields(self)}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Rebuild curves from `to_json`."""
        return cls(*(np.array(content[field.name], dtype=np.float64) for field in fields(cls)))


def fit_curves(risk: Floats, time: Floats, event: Flags) -> Curves:
    """Fit curves to risks that were predicted without sight of these outcomes."""
    grid = time_grid(time, event)
    knots = np.unique(np.quantile(risk, RISK_KNOTS).round(2))
    centres, events, survivors = _life_table(risk, time, event, grid)
    progress = (np.cumsum(events.sum(axis=0)) - events.sum(axis=0) / 2) / max(events.sum(), 1)
    hats = np.maximum(1 - np.abs(progress * (TIME_KNOTS - 1) - np.arange(TIME_KNOTS)[:, None]), 0)
    levels, slopes = _maximise(_ramps(centres, knots), hats, events, survivors)
    return Curves(grid, knots, levels, slopes @ hats)


def time_grid(time: Floats, event: Flags) -> Floats:
    """Return 0, quantiles of the event times, and the end of follow-up.

    A time is rounded up to three digits unless several patients share it.
    """
    ascending = np.sort(time)
    count = int(np.clip(event.sum() // MIN_SHARED, 1, MAX_INTERVALS))
    shares = np.arange(1, count + 1) / count
    ends = np.quantile(time[event], shares, method="higher") if event.any() else np.empty(0)
    times = np.append(ends, ascending[-min(MIN_SHARED, len(time))])
    times = times[times > 0] if times.max() > 0 else np.ones(1)
    sharing = np.searchsorted(ascending, times, "right") - np.searchsorted(ascending, times)
    unit = 10 ** (np.floor(np.log10(times)) - 2)
    rounded = np.array([float(f"{value:.3g}") for value in np.ceil(times / unit) * unit])
    return np.unique(np.append(0.0, np.where(sharing >= MIN_SHARED, times, rounded)))


def _ramps(risk: Floats, knots: Floats) -> Floats:
    """Return how far each risk reaches into each stretch between knots, counted from 0."""
    low, high = np.append(-np.inf, knots), np.append(knots, np.inf)
    ramps: Floats = np.clip(risk[:, None], low, high) - np.clip(0.0, low, high)
    return ramps


def _life_table(
    risk: Floats, time: Floats, event: Flags, grid: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the mean risk of narrow bins, and their events and survivors in each interval.

    A row censored within an interval counts as the part of it that was lived through.
    """
    cuts = np.quantile(risk, np.linspace(0, 1, RISK_BINS + 1)[1:-1])
    group = np.unique(np.searchsorted(cuts, risk), return_inverse=True)[1]
    position = np.interp(time, grid, np.arange(len(grid)))
    last = np.maximum(np.ceil(position).astype(np.int64) - 1, 0)
    shape = (int(group.max()) + 1, len(grid) - 1)

    def tally(weights: Floats | Flags) -> Floats:
        cells = np.bincount(group * shape[1] + last, weights, minlength=shape[0] * shape[1])
        return cells.reshape(shape).astype(np.float64)

    leaving = tally(np.ones(len(time)))
    later = leaving.sum(axis=1, keepdims=True) - np.cumsum(leaving, axis=1)
    survivors = later + tally(~event * (position - last))
    return np.bincount(group, risk) / np.bincount(group), tally(event), survivors


def _maximise(
    ramps: Floats, hats: Floats, events: Floats, survivors: Floats
) -> tuple[Floats, Floats]:
    """Return the levels, and the slopes at the time knots, that fit the life table best."""
    from scipy.optimize import minimize

    n_levels, shape = events.shape[1], (ramps.shape[1], len(hats))
    penalty = _roughness(*shape)

    def loss(values: Floats) -> tuple[float, Floats]:
        levels, slopes = values[:n_levels], values[n_levels:]
        log_hazard = levels + ramps @ slopes.reshape(shape) @ hats
        hazard = np.exp(np.clip(log_hazard, *LOG_HAZARD_RANGE))
        chance = -np.expm1(-hazard)
        value = (survivors * hazard - events * np.log(chance)).sum() + slopes @ penalty @ slopes / 2
        change = hazard * (survivors - events * (1 - chance) / chance)
        by_slope = (ramps.T @ change @ hats.T).ravel() + penalty @ slopes
        return float(value), np.append(change.sum(axis=0), by_slope)

    crude = np.log1p((events.sum(axis=0) + 1e-6) / (survivors.sum(axis=0) + 0.5))
    start = np.append(np.log(crude), np.full(len(penalty), 0.3))
    bounds = [LOG_HAZARD_RANGE] * n_levels + [(0.0, 20.0)] * len(penalty)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[:n_levels], best[n_levels:].reshape(shape)


def _roughness(n_stretches: int, n_times: int) -> Floats:
    """Return the quadratic penalty that pulls neighbouring slopes together."""
    in_risk, in_time = (np.diff(np.eye(size), axis=0) for size in (n_stretches, n_times))
    penalty: Floats = (
        SMOOTH_IN_RISK * np.kron(in_risk.T @ in_risk, np.eye(n_times))
        + SMOOTH_IN_TIME * np.kron(np.eye(n_stretches), in_time.T @ in_time)
        + SMALL_SLOPES * np.eye(n_stretches * n_times)
    )
    return penalty
