"""What a recording shows before any label is seen, on which all detectors build."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from whenwise.sleep.method import markov
from whenwise.sleep.method.signals import (
    DAY_MIN,
    Grid,
    bell,
    long_runs,
    movement,
    smooth,
    tail,
    window_sum,
)
from whenwise.sleep.method.wear import Wear, find_wear
from whenwise.sleep.series import Series, Signal

HANDLING_MIN = 15
SHORTEST_OFF_MIN = 45
# Where an event lies around the edge of stillness, in minutes: on it, near it, or well away. Sleep
# often begins some ten minutes after the body lies still; movement follows waking more closely.
ONSET_AROUND_EDGE = ((0.3, bell, 0.7), (0.1, bell, 8), (0.5, tail, 11), (0.1, bell, 40))
WAKEUP_AROUND_EDGE = ((0.55, bell, 0.7), (0.35, bell, 8), (0.1, bell, 40))


@dataclass(frozen=True, eq=False)
class Evidence:
    """One value for each minute of a recording.

    Attributes:
        minute_of_day: The whole minute of local time that is nearest to its first epoch.
        movement: From 0 to 1, above the sensor's noise.
        density: The built-in detector's probability of the main sleep's onset (row 0) and
            wake-up (row 1) as the minute begins.
    """

    grid: Grid
    minute_of_day: NDArray[np.int16]
    wear: Wear
    movement: Signal
    posterior: markov.Posterior
    density: Signal


def gather(series: Series) -> Evidence:
    """Find non-wear, measure movement and infer sleep from them."""
    grid = Grid.of(series)
    wear = find_wear(series, grid)
    moved = grid.mean(movement(series, grid, wear.unworn))
    near_wear = window_sum(~wear.unworn, HANDLING_MIN, HANDLING_MIN + 1) > 0
    handled = long_runs(wear.unworn & ~wear.absent, 2 * HANDLING_MIN) & near_wear
    posterior = markov.infer(moved, wear.unworn, handled)
    if series.nonwear is None:
        lying = long_runs((posterior.off > 0.5) & ~wear.unworn, SHORTEST_OFF_MIN)
        wear = replace(wear, unworn=wear.unworn | lying)
    return Evidence(
        grid,
        ((series.second_of_day(grid.edges) + 30) // 60 % DAY_MIN).astype(np.int16),
        wear,
        moved.astype(np.float32),
        posterior,
        around_edges(posterior.main_events, wear),
    )


def around_edges(edges: Signal, wear: Wear) -> Signal:
    """Turn the probabilities of the edges of stillness into those of onset and wake-up."""
    rows = []
    for row, parts in zip(edges, (ONSET_AROUND_EDGE, WAKEUP_AROUND_EDGE), strict=True):
        kernel = np.sum([share * shape(scale) for share, shape, scale in parts], axis=0)
        rows.append(smooth(row * ~wear.unworn, kernel) * ~wear.unworn)
    return np.array(rows, np.float32)
