"""Tell whether labels sit where the movement is, or would fit it better earlier or later."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.dataset import SELF, Act, Poses, Video
from whenwise.behavior.skeleton import centres, trunk_parts

STEPS_PER_S = 10
LONGEST_SHIFT_S = 30
SHORTEST_SHIFT_S = 0.35  # people start and stop a bout about this late or early anyway
FEWEST_BOUTS = 8
TREND_S = 4
LEAST_GAIN = 2.0
# Most of the shifts tried are far ones, so one of those wins by chance more easily.
NEAR_PROMINENCE, FAR_PROMINENCE = 1.25, 2.5

Signal = NDArray[np.float64]


def label_shift(video: Video, poses: Poses) -> float | None:
    """Give the seconds by which the labels trail the poses (negative: lead), if they clearly do.

    For every shift, speed, posture and distance are regressed on each act's labels. A shift counts
    when it explains clearly more than no shift does, and than any shift away from it.
    """
    if video.bouts is None or len(video.bouts) < FEWEST_BOUTS:
        return None
    stride = max(round(video.fps / STEPS_PER_S), 1)
    rate = video.fps / stride
    fit = fit_by_shift(video, poses[::stride], stride)
    shifts = (np.arange(len(fit)) - len(fit) // 2) / rate
    best = int(np.argmax(fit))
    elsewhere = fit[np.abs(shifts - shifts[best]) > TREND_S].max(initial=0.0)
    prominence = NEAR_PROMINENCE if abs(shifts[best]) <= TREND_S else FAR_PROMINENCE
    clear = fit[best] > max(LEAST_GAIN * fit[len(fit) // 2], prominence * elsewhere)
    return float(shifts[best]) if clear and abs(shifts[best]) >= SHORTEST_SHIFT_S else None


def fit_by_shift(video: Video, poses: Poses, stride: int) -> Signal:
    """Sum over the acts the share of variance explained, from the earliest shift to the latest."""
    rate = video.fps / stride
    reach, trend = (
        min(round(LONGEST_SHIFT_S * rate), len(poses) // 2),
        max(round(TREND_S * rate), 2),
    )
    watched = video.scored_frames()[::stride]
    size = 1 << (len(poses) + reach).bit_length()
    fit = np.zeros(2 * reach + 1)
    for (agent, target), actions in _actions_by_pair(video).items():
        movement = _whitened(_movement(video, poses, agent, target), trend)
        spectrum = np.fft.rfft(movement, size).conj()
        for action, bouts in actions.items():
            labels = (
                _detrended(video.act_frames(Act(agent, target, action))[::stride], trend) * watched
            )
            if energy := labels @ labels:
                correlation = np.fft.irfft(np.fft.rfft(labels, size) * spectrum, size)
                fit += bouts * np.sum(correlation[:, np.arange(-reach, reach + 1)] ** 2, 0) / energy
    return fit


def _actions_by_pair(video: Video) -> dict[tuple[str, str], dict[str, int]]:
    counts: dict[tuple[str, str], dict[str, int]] = {}
    if video.bouts is not None:
        tally = video.bouts.group_by("agent_id", "target_id", "action", maintain_order=True).len()
        for agent, target, action, bouts in tally.iter_rows():
            counts.setdefault((agent, target), {})[action] = bouts
    return counts


def _movement(video: Video, poses: Poses, agent: str, target: str) -> list[Signal]:
    """Speed and stretch of the animals, and the distance between them."""
    animals = [video.animals.index(name) for name in (agent, target) if name != SELF]
    trunk = poses[:, animals][:, :, trunk_parts(video.parts)]
    centre = centres(poses[:, animals], video.parts)
    step = np.roll(centre, -1, axis=0) - np.roll(centre, 1, axis=0)
    reach = np.fmax.reduce(np.linalg.norm(trunk - centre[:, :, None], axis=-1), axis=2)
    signals = [*np.linalg.norm(step, axis=-1).T, *reach.T]
    if target != SELF:
        signals.append(np.linalg.norm(centre[:, 0] - centre[:, 1], axis=-1))
    return signals


def _whitened(signals: list[Signal], trend: int) -> Signal:
    """Rank the signals, so that stray points weigh little, and make them uncorrelated."""
    ranked = np.zeros((len(signals), len(signals[0])))
    for ranks, signal in zip(ranked, signals, strict=True):
        found = np.flatnonzero(np.isfinite(signal))
        if len(found):
            own = np.searchsorted(np.sort(signal[found]), signal[found]) / len(found)
            ranks[:] = _detrended(np.interp(np.arange(len(signal)), found, own), trend)
    _, strengths, directions = np.linalg.svd(ranked, full_matrices=False)
    return np.asarray(directions[strengths > 1e-6])


def _detrended(signal: NDArray[np.float64 | np.bool_], width: int) -> Signal:
    """Take away the running mean: slow drifts fit at any shift, and would blur the best one."""
    padded = np.pad(signal.astype(np.float64), (width // 2, (width - 1) // 2), mode="edge")
    return np.asarray(signal - np.convolve(padded, np.ones(width) / width, mode="valid"))
