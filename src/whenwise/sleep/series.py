"""The one form that every sleep input takes, and the labels that go with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whenwise.sleep.clock import DAY_S, SECOND, Clock, Times

Signal = NDArray[np.float32]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
Event = Literal["onset", "wakeup"]

EVENTS: tuple[Event, Event] = ("onset", "wakeup")
UNITS = {
    "anglez": "degrees",
    "enmo": "g",
    "activity": "counts",
    "temperature": "°C",
    "light": "lux",
}
MOVEMENT = ("anglez", "enmo", "activity")
ID_NAMES = ("series_id", "participant_id", "participant", "subject_id", "subject", "id")


@dataclass(frozen=True, eq=False)
class Series:
    """One recording on a regular grid: epoch ``i`` begins ``i * epoch_s`` seconds after ``start``.

    Attributes:
        start: The first epoch's time on the device's fixed clock.
        epoch_s: Whole seconds, from 1 to 60.
        signals: ``anglez`` and ``enmo``, or ``activity``, or all three; perhaps ``temperature``
            and ``light``. All have one length, and NaN in gaps.
        nonwear: Epochs that the raw samples show to be unworn or unusable; None for epoch tables.
        steps: The input's own step for each epoch, where that is not its index. A gap takes the
            step that follows it.
        facts: What the reader learned of the device, for reports.
    """

    series_id: str
    start: np.datetime64
    epoch_s: int
    signals: Mapping[str, Signal]
    nonwear: Mask | None = None
    steps: Indices | None = None
    clock: Clock = field(default_factory=Clock)
    facts: Mapping[str, str | int | float | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.signals.values())))

    @property
    def kind(self) -> Literal["angle", "counts"]:
        """The richer of the two kinds of movement signal that this recording has."""
        return "angle" if "anglez" in self.signals else "counts"

    @property
    def missing(self) -> Mask:
        """The epochs with no data."""
        return np.isnan(self.signals["anglez" if self.kind == "angle" else "activity"])

    def epochs_in(self, minutes: float) -> int:
        """Return the number of epochs, one at least, that last this long."""
        return max(1, round(minutes * 60 / self.epoch_s))

    def device_time(self, index: ArrayLike | None = None) -> Times:
        """Return when these epochs (by default, all) begin on the device's clock."""
        index = np.arange(len(self)) if index is None else np.asarray(index, np.int64)
        return self.start.astype("datetime64[ms]") + index * self.epoch_s * SECOND

    def local_time(self, index: ArrayLike | None = None) -> Times:
        """Return when these epochs (by default, all) begin in the wearer's local time."""
        return self.clock.local(self.device_time(index))

    def second_of_day(self, index: ArrayLike | None = None) -> Indices:
        """Return the seconds since local midnight of these epochs (by default, all)."""
        return self.local_time(index).astype("datetime64[s]").astype(np.int64) % DAY_S

    def weekday(self, index: ArrayLike | None = None) -> Indices:
        """Return the local day of the week, Monday being 0, of these epochs (by default, all)."""
        thursday = 3  # numpy counts days from Thursday 1 January 1970
        return (self.local_time(index).astype("datetime64[D]").astype(np.int64) + thursday) % 7

    def epoch_at(
        self, time: datetime, utc_offset_s: int | None = None, *, on_wall: bool = True
    ) -> float:
        """Return where a time falls on the grid, in epochs; perhaps outside the recording.

        A time without an offset from UTC is the device's, unless it was read ``on_wall`` or the
        recording shows no device time.
        """
        moment = np.array([time], "datetime64[ms]")
        if utc_offset_s is not None and self.clock.utc_offset_s is not None:
            moment += (self.clock.utc_offset_s - utc_offset_s) * SECOND
        elif on_wall or self.clock.stated:
            moment = self.clock.device(moment)
        return float((moment[0] - self.start) / (self.epoch_s * SECOND))

    def step(self, index: ArrayLike) -> Indices:
        """Return the input's own step for these epochs."""
        index = np.asarray(index, np.int64)
        return index if self.steps is None else self.steps[index]


@dataclass(frozen=True)
class LabelledNight:
    """Epoch indices of one night's labels. None means not known, which is not the same as awake."""

    onset: int | None
    wakeup: int | None


@dataclass(frozen=True)
class Labels:
    """What a rater or a diary says of one series, in order of time.

    ``person`` groups the folds; it is the series' id where the labels name nobody.
    """

    nights: tuple[LabelledNight, ...]
    person: str

    def indices(self, event: Event) -> Indices:
        """Return the sorted epoch indices of all known onsets, or of all known wake-ups."""
        known = [getattr(night, event) for night in self.nights]
        return np.array(sorted(index for index in known if index is not None), np.int64)
