"""The first pass over raw samples: each epoch's posture and spread, and the gaps between them.

Calibration and non-wear need nothing more. Epochs begin on whole multiples of five seconds, and a
sample belongs to the epoch in which its own time falls.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from whenwise.sleep.devices.limits import check_span, no_samples
from whenwise.sleep.devices.samples import Chunk, Pause, RawRecording

EPOCH_S = 5
SHORTEST_GAP_S = 0.999
CLIPPING_MARGIN_G = 0.5
TIME_PRECISION_S = 1e-4  # rounding in a timestamp must not move a sample to the epoch before
PLAUSIBLE_CELSIUS = (-40, 85)

Floats = NDArray[np.float32]
Gaps = NDArray[np.void]
GAP = np.dtype([("start", "f8"), ("stop", "f8"), ("pause", "i8"), ("last_sample", "f4", 3)])


@dataclass(frozen=True, eq=False)
class Survey:
    """Uncalibrated statistics of each epoch; NaN where it has no samples.

    Attributes:
        first_epoch: The first epoch's number, counted from 1970.
        mean, spread: Each axis's mean and standard deviation in g, of shape (3, epochs).
        clipped: The number of samples at the end of the range, on the axis with most.
        extras: ``temperature`` and ``light``, where the device has them.
        gaps: Their start and stop in seconds from the first epoch, `Pause`, and last sample.
    """

    first_epoch: int
    count: Floats
    mean: Floats
    spread: Floats
    clipped: Floats
    extras: dict[str, Floats]
    gaps: Gaps
    damaged: int

    def __len__(self) -> int:
        return len(self.count)


def take_survey(recording: RawRecording) -> Survey:
    """Read a recording once."""
    pieces: dict[str, list[tuple[int, NDArray[np.float64]]]] = defaultdict(list)
    gaps, damaged, first, last = [], 0, np.inf, np.nan
    last_sample = np.full((3, 1), np.nan, np.float32)
    for chunk in recording.chunks():
        damaged += chunk.damaged
        if not len(chunk):
            continue
        gaps.append(_gaps(chunk, last, last_sample))
        last_sample = chunk.xyz[:, -1:] if chunk.xyz.size else last_sample
        first, last = min(first, chunk.start[0]), chunk.end[-1]
        check_span(first, last)
        epoch, edges = epoch_edges(chunk)
        pieces["moments"].append((epoch, _moments(chunk, edges, recording.range_g)))
        for name, values in _extras(chunk).items():
            pieces[name].append((epoch, _block_totals(chunk, values, edges)))
    if not any(totals[0].any() for _, totals in pieces["moments"]):
        raise no_samples()
    return _summarise(pieces, np.concatenate(gaps), damaged)


def epoch_edges(chunk: Chunk) -> tuple[int, NDArray[np.int64]]:
    """Return the number of a chunk's first epoch, and the samples at which its epochs divide."""
    last_sample = max(chunk.end[-1] - chunk.step_s, chunk.start[0])
    first, last = (int((t + TIME_PRECISION_S) // EPOCH_S) for t in (chunk.start[0], last_sample))
    bounds = np.arange(first + 1, last + 1) * EPOCH_S - TIME_PRECISION_S
    block = np.searchsorted(chunk.start, bounds) - 1
    before = np.ceil((bounds - chunk.start[block]) / chunk.step_s).astype(np.int64)
    ends = chunk.count.cumsum()
    inner = ends[block] - np.maximum(chunk.count[block] - before, 0)
    return first, np.concatenate([[0], inner, ends[-1:]])


def _gaps(chunk: Chunk, previous_end: float, previous_sample: Floats) -> Gaps:
    due = np.r_[previous_end, chunk.end[:-1]]
    late = np.flatnonzero(chunk.start - due >= SHORTEST_GAP_S)
    gaps = np.empty(len(late), GAP)
    gaps["start"], gaps["stop"] = due[late], chunk.start[late]
    gaps["pause"] = Pause.LOST if chunk.pause is None else chunk.pause[late]
    before = (chunk.count.cumsum() - chunk.count)[late] - 1
    gaps["last_sample"] = previous_sample.T
    gaps["last_sample"][before >= 0] = chunk.xyz[:, before[before >= 0]].T
    return gaps


def _extras(chunk: Chunk) -> dict[str, NDArray[np.float64]]:
    extras = {} if chunk.light is None else {"light": chunk.light}
    if chunk.temperature is not None:
        coldest, hottest = PLAUSIBLE_CELSIUS
        plausible = (chunk.temperature >= coldest) & (chunk.temperature <= hottest)
        extras["temperature"] = np.where(plausible, chunk.temperature, np.nan)
    return extras


def _block_totals(
    chunk: Chunk, values: NDArray[np.float64], edges: NDArray[np.int64]
) -> NDArray[np.float64]:
    """For a value that holds through each block, return each epoch's sample count and sum."""
    known = np.isfinite(values)
    ends = np.r_[0, chunk.count.cumsum()]
    running = (
        np.r_[0, np.cumsum(each * chunk.count)] for each in (known, np.where(known, values, 0))
    )
    return np.diff([np.interp(edges, ends, total) for total in running])


def _moments(chunk: Chunk, edges: NDArray[np.int64], range_g: float) -> NDArray[np.float64]:
    """Return rows for the count, then for each axis's sum, sum of squares and clipped samples."""
    totals = np.zeros((10, len(edges) - 1))
    totals[0] = np.diff(edges)
    _add_moments(chunk.xyz, edges, np.float32(range_g - CLIPPING_MARGIN_G), totals[1:])
    return totals


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _add_moments(
    xyz: Floats, edges: NDArray[np.int64], clipping_g: float, totals: NDArray[np.float64]
) -> None:
    for axis in range(3):
        for epoch in range(len(edges) - 1):
            values = xyz[axis, edges[epoch] : edges[epoch + 1]]
            total, squares, clipped = 0.0, 0.0, 0
            for i in range(len(values)):
                value = np.float64(values[i])
                total += value
                squares += value * value
                clipped += 1 if abs(value) > clipping_g else 0
            totals[axis, epoch] = total
            totals[3 + axis, epoch] = squares
            totals[6 + axis, epoch] = clipped


def _summarise(
    pieces: dict[str, list[tuple[int, NDArray[np.float64]]]],
    gaps: Gaps,
    damaged: int,
) -> Survey:
    """Join the chunks' totals, one row at a time to spare memory, and turn them into means."""
    first = pieces["moments"][0][0]
    length = max(epoch + totals.shape[1] for epoch, totals in pieces["moments"]) - first

    def total(name: str, row: int) -> NDArray[np.float64]:
        joined = np.zeros(length)
        for epoch, totals in pieces[name]:
            joined[epoch - first :][: totals.shape[1]] += totals[row]
        return joined

    count = total("moments", 0)
    mean, spread, clipped = np.empty((3, 3, length), np.float32)
    for axis in range(3):
        mean[axis] = average = ratio(total("moments", 1 + axis), count)
        variance = ratio(total("moments", 4 + axis), count) - average**2
        spread[axis] = np.sqrt(np.maximum(variance, 0))
        clipped[axis] = total("moments", 7 + axis)
    extras = {
        name: ratio(total(name, 1), total(name, 0)).astype(np.float32)
        for name in sorted(pieces.keys() - {"moments"})
    }
    extras = {name: values for name, values in extras.items() if np.isfinite(values).any()}
    gaps["start"] -= first * EPOCH_S
    gaps["stop"] -= first * EPOCH_S
    return Survey(
        first, count.astype(np.float32), mean, spread, clipped.max(axis=0), extras, gaps, damaged
    )


def ratio(total: NDArray[np.floating], count: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return means, which are NaN where nothing was counted."""
    return np.divide(total, count, out=np.full(len(total), np.nan), where=count > 0)
