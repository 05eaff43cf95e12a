"""What the members of a trained detector have in common: what they read, learn from and claim."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from whenwise.core.errors import InputError
from whenwise.core.options import Deadline, Preset
from whenwise.sleep.detection import Floats
from whenwise.sleep.method.evidence import Evidence
from whenwise.sleep.method.signals import DAY_MIN, FINEST_S, Grid, coarsen, cover, window_mean
from whenwise.sleep.method.wear import STILL
from whenwise.sleep.series import EVENTS, MOVEMENT, UNITS, Indices, Labels, Mask, Series, Signal

# A label contradicts the signal if the hour after it is this still: too little, or too much.
LEAST_STILL_AFTER_ONSET, MOST_STILL_AFTER_WAKEUP = 0.15, 0.9
CONTRADICTION_REACH_MIN = 120


@dataclass(frozen=True)
class Inputs:
    """The signals that a model reads, and their epoch."""

    signals: tuple[str, ...]
    epoch_s: int

    @classmethod
    def of(cls, series: Series) -> Inputs:
        """Return the most that a model could read from this series."""
        return cls(tuple(n for n in UNITS if n in series.signals), max(series.epoch_s, FINEST_S))

    @classmethod
    def shared_by(cls, offers: Iterable[Inputs]) -> Inputs:
        """Return what all of some series offer, with one kind of movement signal."""
        distinct = set(offers)
        names = [name for name in UNITS if all(name in offer.signals for offer in distinct)]
        if "anglez" not in names and "activity" not in names:
            raise InputError(
                "Some recordings have anglez and enmo, and others only activity counts",
                "Train one model for each kind of watch",
            )
        unused = "activity" if "anglez" in names else "enmo"
        epoch_s = max(offer.epoch_s for offer in distinct)
        return cls(tuple(name for name in names if name != unused), epoch_s)

    def fault(self, series: Series) -> str | None:
        """Say why this series cannot be read, if it cannot. Light and temperature are optional."""
        needed = [name for name in self.signals if name in MOVEMENT]
        if any(name not in series.signals for name in needed):
            found = [name for name in MOVEMENT if name in series.signals]
            return (
                f"The model was trained on {' and '.join(needed)}, "
                f"but this recording has {' and '.join(found)}"
            )
        if series.epoch_s > self.epoch_s:
            return (
                f"The model was trained on epochs of {self.epoch_s} s, "
                f"but this recording's are longer, {series.epoch_s} s"
            )
        return None

    def conform(self, series: Series) -> Series:
        """Return the series with exactly these signals, in these epochs."""
        unknown = np.full(len(series), np.nan, np.float32)
        chosen = replace(series, signals={n: series.signals.get(n, unknown) for n in self.signals})
        return chosen if series.epoch_s == self.epoch_s else coarsen(chosen, self.epoch_s)


@dataclass(frozen=True, eq=False)
class Truth:
    """One series' labels as the members learn from them; first for onset, then for wake-up.

    Attributes:
        index: The epochs of the labels that agree with the signal.
        minute: The minutes whose beginnings are nearest to them.
        known: The minutes in which a missing label means that there was no event.
    """

    index: tuple[Indices, ...]
    minute: tuple[Indices, ...]
    known: Mask
    person: str

    @classmethod
    def of(cls, labels: Labels, label_epoch_s: int, evidence: Evidence) -> Truth:
        """Leave out unlabelled days and tails, and labels that contradict the signal."""
        grid, unworn = evidence.grid, evidence.wear.unworn
        still = window_mean(evidence.movement < STILL, 0, 60)
        contradicts = (still < LEAST_STILL_AFTER_ONSET, still > MOST_STILL_AFTER_WAKEUP)
        kept, known = [], []
        for event, contradiction in zip(EVENTS, contradicts, strict=True):
            index = labels.indices(event) * label_epoch_s // grid.epoch_s
            minute = grid.nearest(index)
            wrong = (contradiction | unworn)[minute]
            doubted = _around(minute[wrong], CONTRADICTION_REACH_MIN, grid)
            known.append(_around(minute, DAY_MIN // 2, grid) & ~doubted & ~unworn)
            kept.append(index[known[-1][minute]])
        return cls(tuple(kept), tuple(map(grid.nearest, kept)), np.stack(known), labels.person)


def _around(minutes: Indices, reach: int, grid: Grid) -> Mask:
    return cover(minutes - reach, minutes + reach + 1, len(grid))


@dataclass(frozen=True, eq=False)
class Points:
    """Scored candidates for one event: their epochs as the rules gave them, and as corrected."""

    index: Indices
    corrected: Indices
    score: Floats


@dataclass(frozen=True, eq=False)
class Claim:
    """A member's probability of onset (row 0) and wake-up (row 1) in each minute of a series."""

    density: Signal
    points: tuple[Points, ...] | None = None


@dataclass(frozen=True)
class Effort:
    """How one member is to be fitted in one fold."""

    preset: Preset
    seed: int
    deadline: Deadline
    device: str = "cpu"


class Member(Protocol):
    """A module that learns to place events. Its models are its own business."""

    def fit(self, described: Sequence[Any], truths: Sequence[Truth], effort: Effort) -> Any:
        """Fit one model to what the member's describer made of each series."""

    def claim(self, models: Sequence[Any], described: Any) -> Claim:
        """Return the mean of some models' claims on one series."""

    def to_files(self, model: Any) -> Mapping[str, bytes]:
        """Return the model in its library's own formats."""

    def from_files(self, files: Mapping[str, bytes]) -> Any:
        """Read what ``to_files`` gave."""


MEMBERS = ("tuned", "boosted", "unet")


def member(name: str) -> Member:
    """Load a member, and with it LightGBM or PyTorch."""
    if name not in MEMBERS:
        raise InputError(f"The model has an unknown member, {name!r}", "Upgrade whenwise")
    return cast(Member, import_module(f"{__package__}.{name}"))


def surroundings(series: Series, grid: Grid) -> dict[str, NDArray[np.float32]]:
    """Return light and temperature in each minute, from 0 to 1, for those that the series has.

    Both are relative to the recording's own levels, since few watches calibrate them.
    """
    found = {}
    for name in ("light", "temperature"):
        if name not in series.signals:
            continue
        values = grid.mean(series.signals[name])
        known = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
        values = np.nan_to_num(values, nan=np.median(known))
        if name == "light":
            level = np.log10(1 + 10 * np.maximum(values - np.percentile(known, 5), 0)) / 4
        else:
            level = 0.5 + (values - np.median(known)) / 12
        found[name] = np.clip(level, 0, 1).astype(np.float32)
    return found
