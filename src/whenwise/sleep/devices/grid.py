"""Put rows that are epochs already, as in files of counts, on a regular grid."""

import numpy as np
from numpy.typing import NDArray

from whenwise.core.errors import InputError
from whenwise.sleep.devices.limits import LONGEST_EPOCH_S, check_span, no_samples
from whenwise.sleep.devices.recording import DeviceEpochs, Facts

Floats = NDArray[np.float64]


def on_grid(
    time: Floats, signals: dict[str, Floats], facts: Facts, epoch_s: int | None = None
) -> DeviceEpochs:
    """Lay out rows by their time. Without `epoch_s`, the usual step between them is taken."""
    timed = np.isfinite(time)
    time, signals = time[timed], {name: values[timed] for name, values in signals.items()}
    if not np.isfinite(next(iter(signals.values()))).any():
        raise no_samples()
    check_span(time.min(), time.max())
    if not epoch_s:
        epoch_s = round(float(np.median(np.diff(np.sort(time))))) if len(time) > 1 else 0
    index = _positions(time, epoch_s)
    grid = np.full((len(signals), index.max() + 1), np.nan, np.float32)
    grid[:, index] = [np.where(np.abs(v) < 1e30, v, np.nan) for v in signals.values()]
    steps = np.diff(np.sort(index))
    gaps = {
        "gaps": int((steps > 1).sum()),
        "gap_min": round(float((steps - 1).sum()) * epoch_s / 60, 2),
    }
    start = np.datetime64(round(time.min()), "s")
    return DeviceEpochs(
        start, epoch_s, dict(zip(signals, grid, strict=True)), facts={**facts, **gaps}
    )


def _positions(time: Floats, epoch_s: int) -> NDArray[np.int64]:
    if not 1 <= epoch_s <= LONGEST_EPOCH_S:
        raise InputError(
            f"Its epochs last {epoch_s} s, and they must last from 1 to {LONGEST_EPOCH_S} s",
            "Export it with such epochs, and with times to the second",
        )
    index = np.round((time - time.min()) / epoch_s).astype(np.int64)
    if len(np.unique(index)) < len(index):
        raise InputError(
            "Some of its rows share an epoch",
            "Export it again: a spreadsheet may have dropped the seconds from its times",
        )
    return index


def vector_magnitude(axes: Floats) -> tuple[Floats, str]:
    """Return ActiGraph's measure of activity from one to three rows of counts, and its name."""
    name = "axis 1" if len(axes) == 1 else f"vector magnitude of {len(axes)} axes"
    return np.hypot.reduce(axes, axis=0, initial=0), name
