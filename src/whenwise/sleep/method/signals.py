"""From epochs of either kind of signal to one measure of movement, minute by minute."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whenwise.core.windows import runs
from whenwise.sleep.detection import Floats
from whenwise.sleep.series import Indices, Mask, Series, Signal

DAY_MIN = 1440
KERNEL_REACH = 120
# Changes of angle are measured over no less than this, the epoch of GGIR's rules.
FINEST_S = 5
# A change counts as movement from this many times the sensor's noise, within the limits below.
NOISE_MARGIN = 8.0
ANGLE_FLOOR_DEG = (2.0, 10.0)
ENMO_FLOOR_G = (0.015, 0.08)
# A change of this many times the floor is full movement.
FULL_MOVEMENT = 10.0
STEADY_SHARE = 0.08
SUSTAINED_EPOCHS = 3


@dataclass(frozen=True, eq=False)
class Grid:
    """The clock minutes that a series touches. Minute ``i`` begins at epoch ``edges[i]``."""

    edges: Indices
    n_epochs: int
    epoch_s: int

    @classmethod
    def of(cls, series: Series) -> Grid:
        """Return the minutes of a series; the first and last may be short."""
        late_s = int(series.start.astype("datetime64[s]").astype(np.int64) % 60)
        return cls.in_steps(len(series), series.epoch_s, 60, late_s)

    @classmethod
    def in_steps(cls, n_epochs: int, epoch_s: int, step_s: int, late_s: int = 0) -> Grid:
        """Return a grid of any step, whose first step begins ``late_s`` before the first epoch."""
        last_s = late_s + (n_epochs - 1) * epoch_s
        since_start_s = np.maximum(np.arange(0, last_s + 1, step_s) - late_s, 0)
        return cls(-(-since_start_s // epoch_s), n_epochs, epoch_s)

    def __len__(self) -> int:
        return len(self.edges)

    @property
    def bounds(self) -> Indices:
        """The edges, and the end of the last minute."""
        return np.append(self.edges, self.n_epochs)

    @property
    def sizes(self) -> Indices:
        """The number of epochs in each minute."""
        return np.diff(self.bounds)

    def mean(self, values: NDArray[np.floating] | Mask) -> Floats:
        """Return the mean of each minute's known values; NaN where it has none."""
        known = ~np.isnan(values)
        total = np.add.reduceat(np.where(known, values, 0), self.edges, dtype=np.float64)
        count = np.add.reduceat(known, self.edges, dtype=np.int64)
        return np.divide(total, count, out=np.full(len(self), np.nan), where=count > 0)

    def peak(self, values: NDArray[np.floating]) -> Floats:
        """Return the largest of each minute's known values; NaN where it has none."""
        return np.fmax.reduceat(values, self.edges).astype(np.float64)

    def spread(self, values: NDArray) -> NDArray:
        """Give each epoch the value of its minute."""
        return np.repeat(values, self.sizes)

    def nearest(self, index: Indices) -> Indices:
        """Return the minute whose beginning is nearest to each epoch."""
        return np.searchsorted((self.edges[:-1] + self.edges[1:]) / 2, index, side="left")


def cover(starts: Indices, stops: Indices, length: int) -> Mask:
    """Return a mask that is true from each start up to its stop."""
    steps = np.zeros(length + 1, np.int32)
    np.add.at(steps, np.clip(starts, 0, length), 1)
    np.add.at(steps, np.clip(stops, 0, length), -1)
    return np.cumsum(steps[:-1]) > 0


def long_runs(mask: Mask, length: int) -> Mask:
    """Keep the runs that are at least this long."""
    starts, stops = runs(mask)
    kept = stops - starts >= length
    return cover(starts[kept], stops[kept], len(mask))


def bridge(mask: Mask, length: int) -> Mask:
    """Join the runs that are at most this far apart."""
    starts, stops = runs(mask)
    near = starts[1:] - stops[:-1] <= length
    return mask | cover(stops[:-1][near], starts[1:][near], len(mask))


def touching(mask: Mask, other: Mask) -> Mask:
    """Keep the runs of one mask that overlap or adjoin another."""
    starts, stops = runs(mask)
    so_far = np.concatenate([[0], np.cumsum(other)])
    kept = so_far[np.minimum(stops + 1, len(mask))] > so_far[np.maximum(starts - 1, 0)]
    return cover(starts[kept], stops[kept], len(mask))


def window_sum(values: NDArray, before: int, after: int) -> Floats:
    """Return the sum from ``before`` places earlier up to, but without, ``after`` places later."""
    total = np.cumsum(np.concatenate([np.zeros(before + 1), values, np.zeros(after)]))
    return total[before + after :][: len(values)] - total[: len(values)]


def window_mean(values: NDArray, before: int, after: int) -> Floats:
    """Return the mean over the same window, or over the part of it that the recording has."""
    count = window_sum(np.ones(len(values)), before, after)
    return window_sum(values, before, after) / np.maximum(count, 1)


def drop(values: NDArray, span: int) -> Floats:
    """Return the mean over a span before each place, less the mean over the span from it on."""
    return window_mean(values, span, 0) - window_mean(values, 0, span)


def smooth(values: NDArray, kernel: Floats) -> Floats:
    """Convolve with a centred kernel of odd length, which may be longer than the values."""
    return np.convolve(values, kernel)[len(kernel) // 2 :][: len(values)]


def bell(scale: float, reach: int = KERNEL_REACH) -> Floats:
    """Return a kernel that sums to one and decays exponentially on both sides."""
    kernel = np.exp(-np.abs(np.arange(-reach, reach + 1)) / scale)
    return kernel / kernel.sum()


def tail(scale: float, reach: int = KERNEL_REACH) -> Floats:
    """Return a kernel that delays by about ``scale`` places, or advances if that is negative."""
    kernel = bell(abs(scale), reach) * (np.arange(-reach, reach + 1) * scale >= 0)
    return kernel / kernel.sum()


def change(values: Signal, epoch_s: int) -> Signal:
    """Return how much a signal has changed at each epoch; 0 where the earlier value is unknown."""
    lag = max(1, FINEST_S // epoch_s)
    earlier = np.concatenate([np.full(lag, np.nan, np.float32), values])[: len(values)]
    return np.abs(values - np.where(np.isnan(earlier), values, earlier))


def log_scaled(values: NDArray[np.floating], low: float, high: float) -> Signal:
    """Map a range onto 0 to 1 by its logarithm; unknown values become 0."""
    scaled = np.log(np.fmax(values, low) / low) / np.float32(np.log(high / low))
    return np.minimum(scaled, 1).astype(np.float32)


def movement(series: Series, grid: Grid, unworn: Mask) -> Signal:
    """Return movement at each epoch, from 0 to 1, above the noise of this recording's sensor.

    ``unworn`` marks the minutes that say nothing of that noise.
    """
    if series.kind == "counts":
        return _count_movement(series.signals["activity"], grid, unworn)
    moved = np.zeros(len(series), np.float32)
    for name, limits in (("anglez", ANGLE_FLOOR_DEG), ("enmo", ENMO_FLOOR_G)):
        if name in series.signals:
            changes = change(series.signals[name], series.epoch_s)
            # Noise is in every epoch, so it is measured in a way that rare jumps hardly move.
            noise = _noise(grid.mean(np.sqrt(changes))[~unworn]) ** 2
            floor = float(np.clip(NOISE_MARGIN * noise, *limits))
            moved = np.maximum(moved, log_scaled(changes, floor, FULL_MOVEMENT * floor))
    return moved if series.epoch_s <= FINEST_S else _discount_brief(moved, series.epoch_s)


def _discount_brief(moved: Signal, epoch_s: int) -> Signal:
    """Count brief movement at a fraction: one turn in bed alters two epochs, however long."""
    sustained = sliding_window_view(np.pad(moved, SUSTAINED_EPOCHS - 1), SUSTAINED_EPOCHS).min(
        axis=1
    )
    sustained = sliding_window_view(sustained, SUSTAINED_EPOCHS).max(axis=1)
    return np.maximum(sustained, moved * (FINEST_S / epoch_s))


def _count_movement(counts: Signal, grid: Grid, unworn: Mask) -> Signal:
    """Counts have no common unit, so a busy minute of the same recording is the yardstick."""
    minutes = grid.mean(counts)
    worn = minutes[~unworn & ~np.isnan(minutes)]
    if not (worn > 0).any():
        return np.zeros(len(counts), np.float32)
    busy = np.percentile(worn[worn > 0], 90)
    # The cap stops a recording with no rest in it from passing its quietest hours off as still.
    floor = min(1.5 * _noise(worn), 0.1 * busy)
    # A low reading that holds steady is the sensor's offset in some posture, and no movement.
    level = np.abs(np.diff(minutes, prepend=np.inf)) < STEADY_SHARE * minutes
    steady = long_runs(level & (minutes < busy / 2), 2)
    moving = ~grid.spread(steady | np.roll(steady, -1))
    return np.clip(np.nan_to_num((counts - floor) / (busy - floor)) * moving, 0, 1).astype(
        np.float32
    )


def _noise(minutes: Floats) -> float:
    """Return the usual value in the quietest tenth of the quarter hours."""
    known = minutes[~np.isnan(minutes)]
    if len(known) < 15:
        return 0.0
    return float(np.percentile(np.median(sliding_window_view(known, 15)[::5], axis=1), 10))


def coarsen(series: Series, epoch_s: int) -> Series:
    """Return the series in longer epochs: counts add up, and other signals are averaged."""
    grid = Grid.in_steps(len(series), series.epoch_s, epoch_s)
    signals = {
        name: grid.mean(values).astype(np.float32) for name, values in series.signals.items()
    }
    if "activity" in signals:
        signals["activity"] *= epoch_s / series.epoch_s
    nonwear = None if series.nonwear is None else grid.mean(series.nonwear) >= 0.5
    return replace(series, epoch_s=epoch_s, signals=signals, nonwear=nonwear, steps=None)
