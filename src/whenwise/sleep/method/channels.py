"""What the U-Net reads and what it learns to give. None of this needs PyTorch."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from whenwise.sleep.detection import Floats
from whenwise.sleep.method.evidence import Evidence
from whenwise.sleep.method.features import SOURCE_RANGES
from whenwise.sleep.method.members import Truth, surroundings
from whenwise.sleep.method.signals import bell, log_scaled, smooth, window_mean
from whenwise.sleep.series import Series, Signal

Channels = NDArray[np.uint8]

DECAY_MIN = 3.0
DECAY = bell(DECAY_MIN, 30) / bell(DECAY_MIN, 30).max()
DEVIATION_MIN = 2
# The first two channels hold the built-in detector's answer as logits within these bounds.
LOGIT_RANGE = (-9.0, 1.0)
N_ANSWERS = 2


def describe(series: Series, evidence: Evidence) -> Channels:
    """Return ``[minute, channel]``, a byte each; every epoch of a minute has its own channels."""
    grid, posterior = evidence.grid, evidence.posterior
    expected = [np.clip(smooth(density, DECAY), 1e-9, 0.9) for density in evidence.density]
    low, high = LOGIT_RANGE
    by_minute = [
        *((np.log(value / (1 - value)) - low) / (high - low) for value in expected),
        evidence.wear.unworn,
        posterior.main_sleep,
        np.sqrt(np.nan_to_num(evidence.movement)),
        *surroundings(series, grid).values(),
    ]
    slots = np.minimum(grid.edges[:, None] + np.arange(60 // series.epoch_s), len(series) - 1)
    columns = np.column_stack([*by_minute, *(values[slots] for values in _by_epoch(series))])
    return np.rint(255 * np.clip(columns, 0, 1)).astype(np.uint8)


def signed_target(truth: Truth) -> Signal:
    """Return -1 at each onset and +1 at each wake-up, decaying exponentially on both sides."""
    onset, wakeup = (np.bincount(at, minlength=truth.known.shape[1]) for at in truth.minute)
    return np.clip(smooth(wakeup - onset, DECAY), -1, 1).astype(np.float32)


def _by_epoch(series: Series) -> list[Signal]:
    """Return the log of a moving deviation and the log of an intensity."""
    if series.kind == "counts":
        rate = series.signals["activity"] / series.epoch_s
        return [
            log_scaled(one, *SOURCE_RANGES["activity"]) for one in (_deviation(rate, series), rate)
        ]
    deviation = log_scaled(_deviation(series.signals["anglez"], series), *SOURCE_RANGES["anglez"])
    if "enmo" not in series.signals:
        return [deviation]
    return [deviation, log_scaled(series.signals["enmo"], *SOURCE_RANGES["enmo"])]


def _deviation(values: Signal | Floats, series: Series) -> Floats:
    half = series.epochs_in(DEVIATION_MIN / 2)
    filled = np.nan_to_num(values).astype(np.float64)
    known = np.maximum(window_mean(~np.isnan(values), half, half), 1e-9)
    mean, square = (window_mean(power, half, half) / known for power in (filled, filled**2))
    return np.sqrt(np.maximum(square - mean**2, 0))
