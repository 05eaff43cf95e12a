"""Arithmetic on stretches of frames, held as [n, 2] arrays of start and exclusive stop."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from whenwise.core.windows import runs

Spans = NDArray[np.int64]
Indices = NDArray[np.intp]


def merge(stretches: ArrayLike) -> Spans:
    """Sort the stretches, drop the empty ones, and join those that touch or overlap."""
    spans = np.asarray(stretches, dtype=np.int64).reshape(-1, 2)
    spans = spans[spans[:, 0] < spans[:, 1]]
    if len(spans) == 0:
        return spans
    spans = spans[np.argsort(spans[:, 0])]
    reach = np.maximum.accumulate(spans[:, 1])
    apart = spans[1:, 0] > reach[:-1]
    return np.column_stack([spans[np.r_[True, apart], 0], reach[np.r_[apart, True]]])


def of_mask(marked: NDArray[np.bool_]) -> Spans:
    """Find the runs of True."""
    return np.column_stack(runs(marked)).astype(np.int64)


def of_act(bouts: pl.DataFrame, act: tuple[str, str, str]) -> Spans:
    """Take the bouts of one (agent, target, action) from a table."""
    chosen = bouts.filter(agent_id=act[0], target_id=act[1], action=act[2])
    return merge(chosen.select("start_frame", "stop_frame").to_numpy())


def overlaps(first: Spans, second: Spans) -> tuple[Indices, Indices, Spans]:
    """Find each overlap: its row in `first`, its row in `second`, and the frames they share.

    The rows of `second` must be in order and must not overlap one another.
    """
    low = np.searchsorted(second[:, 1], first[:, 0], side="right")
    counts = np.searchsorted(second[:, 0], first[:, 1], side="left") - low
    left = np.repeat(np.arange(len(first)), counts)
    right = np.arange(len(left)) + np.repeat(low - (np.cumsum(counts) - counts), counts)
    start = np.maximum(first[left, 0], second[right, 0])
    return left, right, np.column_stack([start, np.minimum(first[left, 1], second[right, 1])])


def intersect(first: Spans, second: Spans) -> Spans:
    """Return the frames that lie in both."""
    return overlaps(first, second)[2]


def subtract(first: Spans, second: Spans) -> Spans:
    """Return the frames of `first` that do not lie in `second`."""
    extreme = np.iinfo(np.int64)
    return intersect(first, merge(np.r_[extreme.min, second.ravel(), extreme.max]))


def lengths(spans: Spans) -> NDArray[np.int64]:
    """Count the frames of each stretch."""
    return spans[:, 1] - spans[:, 0]


def covered(first: Spans, second: Spans) -> NDArray[np.int64]:
    """Count, for each stretch of `first`, its frames that lie in `second`."""
    rows, _, shared = overlaps(first, second)
    return np.bincount(rows, lengths(shared), len(first)).astype(np.int64)
