"""Cut long signals into windows for a network, and stitch its answers together again."""

import numpy as np


def window_starts(length: int, size: int, stride: int, shift: int = 0) -> np.ndarray:
    """Starts of windows that cover `length` steps; the first lies `shift` steps before step 0."""
    last = max(length - size + shift, 0)
    return np.arange(0, last + stride, stride) - shift


def cut(signal: np.ndarray, starts: np.ndarray, size: int, fill: float = 0.0) -> np.ndarray:
    """Windows `[window, step, ...]` of a `[step, ...]` signal, with `fill` beyond its ends."""
    windows = np.full((len(starts), size, *signal.shape[1:]), fill, signal.dtype)
    for window, start in zip(windows, starts, strict=True):
        in_signal, in_window = _overlap(start, size, len(signal))
        window[in_window] = signal[in_signal]
    return windows


def stitch(windows: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """The inverse of `cut`. Where windows overlap, each counts most at its middle."""
    size = windows.shape[1]
    across = (1,) * (windows.ndim - 2)
    taper = np.minimum(np.arange(1, size + 1), np.arange(size, 0, -1)).astype(np.float32)
    taper = taper.reshape(size, *across)
    total = np.zeros((length, *windows.shape[2:]), np.float32)
    weight = np.zeros((length, *across), np.float32)
    for window, start in zip(windows, starts, strict=True):
        in_signal, in_window = _overlap(start, size, length)
        total[in_signal] += window[in_window] * taper[in_window]
        weight[in_signal] += taper[in_window]
    return total / np.maximum(weight, 1)


def _overlap(start: int, size: int, length: int) -> tuple[slice, slice]:
    first = max(start, 0)
    stop = max(min(start + size, length), first)
    return slice(first, stop), slice(first - start, stop - start)


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and the exclusive stops of the stretches where `mask` is true."""
    edges = np.flatnonzero(np.diff(np.asarray(mask, bool), prepend=False, append=False))
    return edges[::2], edges[1::2]
