"""The second pass over raw samples: anglez and ENMO for each epoch, as GGIR defines them.

ENMO is the length of the calibrated vector less 1 g, floored at 0. anglez is the angle between the
z axis and the horizontal, from 5 s running medians of the samples thinned to about 10 Hz.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numba import njit
from numpy.typing import NDArray

from whenwise.sleep.devices.calibration import Calibration
from whenwise.sleep.devices.samples import RawRecording
from whenwise.sleep.devices.survey import Survey, epoch_edges, ratio

THINNED_HZ = 10
MEDIAN_S = 5
STRETCHES = 32
RATE_TOLERANCE = 1.03  # so that a measured 98.5 Hz is thinned as the 100 Hz it stands for

Floats = NDArray[np.float32]
Thinned = tuple[Floats, NDArray[np.int64]]  # samples of shape (3, n), and the epoch of each


def measure_movement(
    recording: RawRecording, survey: Survey, calibration: Calibration
) -> tuple[Floats, Floats]:
    """Read a recording again, and return anglez in degrees and ENMO in g."""
    enmo, angle, angles = np.zeros((3, len(survey)))
    stride = max(1, int(recording.rate_hz * RATE_TOLERANCE / THINNED_HZ))
    window = round(MEDIAN_S * (THINNED_HZ if stride > 1 else recording.rate_hz)) | 1
    thinned = _add_enmo_and_thin(recording, survey, calibration, stride, enmo)
    for (x, y, z), epochs in _running_medians(thinned, window):
        span = slice(epochs.min(), epochs.max() + 1)  # jitter can step back an epoch
        angle[span] += np.bincount(epochs - span.start, elevation(x, y, z))
        angles[span] += np.bincount(epochs - span.start)
    anglez = ratio(angle, angles).astype(np.float32)
    return anglez, ratio(enmo, survey.count * (angles > 0)).astype(np.float32)


def elevation(x: Floats, y: Floats, z: Floats) -> Floats:
    """Return the angle between the z axis and the horizontal, in degrees."""
    return np.arctan2(z, np.sqrt(x * x + y * y)) * np.float32(180 / np.pi)


def _add_enmo_and_thin(
    recording: RawRecording,
    survey: Survey,
    calibration: Calibration,
    stride: int,
    enmo: NDArray[np.float64],
) -> Iterator[Thinned]:
    """Add each sample's ENMO to its epoch, and yield every `stride`th sample, calibrated."""
    gain, all_offsets = calibration.gain.astype(np.float32), calibration.offsets(survey)
    skip = 0
    for chunk in filter(len, recording.chunks()):
        first, edges = epoch_edges(chunk)
        epochs = np.arange(len(edges) - 1) + first - survey.first_epoch
        offsets, totals = all_offsets.take(epochs, axis=1), np.empty(len(epochs))
        _sum_enmo(chunk.xyz, edges, gain, offsets, totals)
        enmo[epochs] += totals
        kept = np.diff(-((skip - edges) // stride))
        if kept.any():
            samples = chunk.xyz[:, skip::stride] * gain[:, None] + offsets.repeat(kept, axis=1)
            yield samples, epochs.repeat(kept)
        skip = (skip - edges[-1]) % stride


def _running_medians(thinned: Iterable[Thinned], window: int) -> Iterator[Thinned]:
    """Yield each sample's centred running median; the ends of the recording are mirrored."""
    half = window // 2
    held, waiting = None, np.empty(0, np.int64)
    for samples, epochs in thinned:
        if held is None:
            held = np.pad(samples, ((0, 0), (half, 0)), "reflect")[:, :half]
        held, waiting = np.hstack([held, samples]), np.r_[waiting, epochs]
        if (ready := len(waiting) - half) > 0:
            yield _medians(held, window), waiting[:ready]
            held, waiting = held[:, ready:], waiting[ready:]
    if held is not None:
        yield _medians(np.pad(held, ((0, 0), (0, half)), "reflect"), window), waiting


def _medians(samples: Floats, window: int) -> Floats:
    """Return the median of every full window of each axis.

    Each axis is cut into stretches that slide side by side, which the processor does in one step.
    """
    count = samples.shape[1] - window + 1
    length = -(-count // STRETCHES)
    padded = np.pad(samples, ((0, 0), (0, length * STRETCHES - count + 1)))
    cut = np.lib.stride_tricks.sliding_window_view(padded, length + window, axis=1)[:, ::length]
    lanes = np.array(cut.reshape(3 * STRETCHES, -1).T, order="C")
    ordered = np.pad(np.sort(lanes[:window], axis=0), ((0, 1), (0, 0)), constant_values=np.inf)
    medians = np.empty((length, lanes.shape[1]), np.float32)
    _slide(lanes, ordered, np.full_like(ordered, -np.inf), medians)
    return medians.T.reshape(3, -1)[:, :count]


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _slide(lanes: Floats, ordered: Floats, kept: Floats, medians: Floats) -> None:
    """Keep each lane's window sorted, without branches, as one value leaves and one enters.

    `ordered` holds the sorted windows and then a row of infinity. `kept` has a row of minus
    infinity, and then takes the windows without the value that leaves.
    """
    window, width = len(ordered) - 1, lanes.shape[1]
    for step in range(len(medians)):
        leaving, entering = lanes[step], lanes[step + window]
        for lane in range(width):
            medians[step, lane] = ordered[window // 2, lane]
        for rank in range(window):
            for lane in range(width):
                here, above = ordered[rank, lane], ordered[rank + 1, lane]
                kept[rank + 1, lane] = here if here < leaving[lane] else above
        for rank in range(window):
            for lane in range(width):
                lowered = min(kept[rank + 1, lane], entering[lane])
                ordered[rank, lane] = max(kept[rank, lane], lowered)


@njit(cache=True, nogil=True, fastmath={"reassoc", "nnan", "nsz"})
def _sum_enmo(
    xyz: Floats, edges: NDArray[np.int64], gain: Floats, offsets: Floats, totals: NDArray
) -> None:
    one = np.float32(1)
    for epoch in range(len(totals)):
        start, stop = edges[epoch], edges[epoch + 1]
        xs, ys, zs = xyz[0, start:stop], xyz[1, start:stop], xyz[2, start:stop]
        total = 0.0
        for i in range(len(xs)):
            x = gain[0] * xs[i] + offsets[0, epoch]
            y = gain[1] * ys[i] + offsets[1, epoch]
            z = gain[2] * zs[i] + offsets[2, epoch]
            total += np.float64(max(np.sqrt(x * x + y * y + z * z), one) - one)
        totals[epoch] = total
