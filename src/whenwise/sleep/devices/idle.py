"""ActiGraph's idle sleep mode: the watch stops sampling when it lies still, until it is moved.

Such a gap is stillness, not missing data. It is filled with the last sample, as ActiLife does.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whenwise.sleep.devices.calibration import Calibration
from whenwise.sleep.devices.movement import elevation
from whenwise.sleep.devices.samples import Pause
from whenwise.sleep.devices.survey import EPOCH_S, Gaps, Survey

IDLE_G = 0.04  # the movement below which a gap can be idle sleep

Floats = NDArray[np.float32]


def find_idle(survey: Survey) -> NDArray[np.bool_]:
    """Mark the gaps that are idle sleep: by the file's word, or as stillness leads into them."""
    pause = survey.gaps["pause"]
    was_still = survey.spread[:, _epoch_before(survey.gaps, survey)].max(axis=0) < IDLE_G
    idle = (pause == Pause.IDLE) | ((pause == Pause.UNEXPLAINED) & was_still)
    return idle & np.isfinite(survey.gaps["last_sample"]).all(axis=1)


def _epoch_before(gaps: Gaps, survey: Survey) -> NDArray[np.int64]:
    """The epoch of the last moments before each gap."""
    return np.clip((gaps["start"] - 0.5) // EPOCH_S, 0, len(survey) - 1).astype(np.int64)


@dataclass(frozen=True, eq=False)
class HeldSamples:
    """For each idle gap, the ``anglez`` and ``enmo`` of its last sample, and the raw x, y and z."""

    gaps: Gaps
    values: dict[str, Floats]

    @classmethod
    def through(cls, gaps: Gaps, survey: Survey, calibration: Calibration) -> "HeldSamples":
        """Work out the values that hold through these gaps."""
        raw = gaps["last_sample"].T
        offsets = calibration.offsets(survey)[:, _epoch_before(gaps, survey)]
        xyz = (calibration.gain[:, None] * raw + offsets).astype(np.float32)
        enmo = np.linalg.norm(xyz, axis=0) - 1
        # More than noise cannot have lasted, or the watch would have woken.
        enmo[(enmo < 0) | (enmo > IDLE_G)] = 0
        axes = dict(zip("xyz", raw, strict=True))
        return cls(gaps, {"anglez": elevation(*xyz), "enmo": enmo, **axes})

    def mix(self, name: str, measured: Floats) -> Floats:
        """Return each epoch's mean over its measured time and its idle time."""
        if not len(self.gaps):
            return measured
        idle_s = self._integral(np.ones(len(self.gaps), np.float32), len(measured))
        measured_s = np.where(np.isnan(measured), 0, EPOCH_S - idle_s)
        total = np.nan_to_num(measured) * measured_s + self._integral(
            self.values[name], len(idle_s)
        )
        return np.divide(total, measured_s + idle_s, out=measured.copy(), where=idle_s > 0.001)

    def _integral(self, values: Floats, epochs: int) -> NDArray[np.float64]:
        """For each epoch, sum the gaps' values times their seconds in it."""
        start, stop = self.gaps["start"], self.gaps["stop"]
        running = np.r_[0, np.cumsum(values * (stop - start))]
        times, totals = np.c_[start, stop].ravel(), np.c_[running[:-1], running[1:]].ravel()
        return np.diff(np.interp(np.arange(epochs + 1) * EPOCH_S, times, totals))
