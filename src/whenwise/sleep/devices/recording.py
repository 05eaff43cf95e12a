"""What every device file is turned into."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Facts = Mapping[str, str | int | float | None]


@dataclass(frozen=True, eq=False)
class DeviceEpochs:
    """A device's recording on a regular grid of epochs.

    Attributes:
        start: When the first epoch begins, on the device's fixed clock.
        signals: ``anglez`` and ``enmo``, or ``activity``; perhaps ``temperature`` and ``light``.
            NaN marks gaps.
        nonwear: Epochs in which the watch was off, or stuck at the end of its range. None where
            the file has no raw samples to tell this from.
        utc_offset: Seconds by which that clock is ahead of UTC, where each timestamp says so.
        facts: Device, rate, gaps, damage and calibration, for tables and reports.
        warnings: Sentences on what a user should look into.
    """

    start: np.datetime64
    epoch_s: int
    signals: Mapping[str, NDArray[np.float32]]
    nonwear: NDArray[np.bool_] | None = None
    utc_offset: int | None = None
    facts: Facts = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
