"""Auto-calibration, after van Hees and others (2014): a still watch must measure exactly 1 g.

The windows, the conditions, the terms and the weights are GGIR's. The fit takes Gauss-Newton steps
on the distance from the unit sphere, of which it needs about ten.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from whenwise.sleep.devices.survey import Survey

STILL_SD_G = 0.013
LARGEST_STILL_G = 2
REACH_G = 0.3
FEWEST_WINDOWS = 10
MOST_WINDOWS = 20_000
MOST_WEIGHT = 100
MOST_STEPS = 50
SETTLED = 1e-6
# A slight pull towards no correction holds terms that the postures leave open.
RIDGE = 1e-6
LEAST_VARIETY = 0.01
LEAST_TEMPERATURE_SD = 0.5
ACCEPTABLE_ERROR_G = 0.01
MOST_CORRECTION = 0.5

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Calibrated = gain × raw + offset + drift × (temperature − reference), for each axis.

    The errors are the mean distance from 1 g, in g, of the still windows. `reason` says why the
    samples were left as they are, and is None if they were calibrated.
    """

    reason: str | None
    error_before: float | None = None
    error_after: float | None = None
    gain: Floats = field(default_factory=lambda: np.ones(3))
    offset: Floats = field(default_factory=lambda: np.zeros(3))
    drift: Floats = field(default_factory=lambda: np.zeros(3))
    reference: float = 0.0

    def offsets(self, survey: Survey) -> NDArray[np.float32]:
        """Return what to add to each axis in each epoch, after the gain."""
        temperature = survey.extras.get("temperature", np.full(len(survey), np.nan))
        warmth = np.nan_to_num(temperature - self.reference).astype(np.float32)
        return self.offset[:, None].astype(np.float32) + np.outer(np.float32(self.drift), warmth)


def calibrate(survey: Survey) -> Calibration:
    """Fit a calibration to a recording's still moments, or say why they cannot support one."""
    points, temperature = _still_windows(survey)
    if len(points) < FEWEST_WINDOWS:
        return Calibration(f"the watch was still for fewer than {FEWEST_WINDOWS} windows of 10 s")
    before = _error(points)
    if reason := _lack_of_postures(points):
        return Calibration(reason, before)
    known = temperature[np.isfinite(temperature)]
    varies = len(known) > 0 and known.std() >= LEAST_TEMPERATURE_SD
    reference = float(known.mean()) if varies else 0.0
    warmth = np.nan_to_num(temperature - reference)[:, None] * varies
    stride = -(-len(points) // MOST_WINDOWS)
    offset, gain, drift = _fit(points[::stride], warmth[::stride])
    after = _error(gain * points + offset + drift * warmth)
    if max(np.abs(gain - 1).max(), np.abs(offset).max()) > MOST_CORRECTION:
        return Calibration("the best fit asks for a correction that no sound sensor needs", before)
    if not after < before:
        return Calibration("no correction lowers the error", before)
    return Calibration(None, before, after, gain, offset, drift, reference)


def _still_windows(survey: Survey) -> tuple[Floats, Floats]:
    """Return the mean acceleration and temperature of the 10 s windows without movement."""
    pairs = len(survey) // 2

    def halves(values: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return values[..., 0 : 2 * pairs : 2], values[..., 1 : 2 * pairs : 2]

    (first, second), spreads = halves(survey.mean), halves(survey.spread)
    mean = (first + second) / 2
    spread = np.sqrt((spreads[0] ** 2 + spreads[1] ** 2) / 2 + (first - second) ** 2 / 4)
    still = np.all((spread < STILL_SD_G) & (np.abs(mean) < LARGEST_STILL_G), axis=0)
    # ActiLife fills idle sleep with copies of one sample, which count once, as in GGIR.
    still[1:] &= (mean[:, 1:] != mean[:, :-1]).any(axis=0)
    still &= mean.any(axis=0)
    temperature = survey.extras.get("temperature", np.full(len(survey), np.nan, np.float32))
    return mean.T[still].astype(np.float64), np.add(*halves(temperature))[still] / np.float64(2)


def _lack_of_postures(points: Floats) -> str | None:
    narrow = (points.min(axis=0) > -REACH_G) | (points.max(axis=0) < REACH_G)
    if narrow.any():
        axes = " and ".join(axis for axis, lacks in zip("xyz", narrow, strict=True) if lacks)
        return f"the still postures do not reach past ±{REACH_G} g on {axes}"
    # Each distinct posture counts once here, however long it was held.
    cell = np.round(points * 10) @ [1, 100, 10_000]
    postures = points[np.unique(cell, return_index=True)[1]]
    terms = np.hstack([postures, postures**2])
    if np.linalg.eigvalsh(terms.T @ terms)[0] < LEAST_VARIETY:
        return "the still postures are too few to tell offset from gain"
    return None


def _error(points: Floats) -> float:
    return float(np.abs(np.linalg.norm(points, axis=1) - 1).mean())


def _fit(points: Floats, warmth: Floats) -> Floats:
    """Return the offset, gain and drift, as rows, that put the points nearest the unit sphere."""
    untouched = np.repeat([0.0, 1.0, 0.0], 3)
    terms, weights = untouched, np.ones(len(points))
    for _ in range(MOST_STEPS):
        offset, gain, drift = terms.reshape(3, 3)
        moved = gain * points + offset + drift * warmth
        length = np.maximum(np.linalg.norm(moved, axis=1), SETTLED)
        direction = moved / length[:, None]
        slopes = np.hstack([direction, direction * points, direction * warmth])
        weighted = slopes.T * (weights / weights.sum())
        pull = weighted @ (1 - length) + RIDGE * (untouched - terms)
        step = np.linalg.solve(weighted @ slopes + RIDGE * np.eye(len(terms)), pull)
        terms = terms + step
        weights = 1 / np.maximum(np.abs(1 - length - slopes @ step), 1 / MOST_WEIGHT)
        if np.abs(step).max() < SETTLED:
            break
    return terms.reshape(3, 3)
