"""What every detector, built-in or trained, says of one recording."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whenwise.sleep.series import Event, Indices, Mask

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Guesses:
    """Ranked guesses at one kind of event: epoch indices, and scores from 0 to 1."""

    index: Indices
    score: Floats

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: Indices | Mask) -> Guesses:
        """Return some of the guesses."""
        return Guesses(self.index[rows], self.score[rows])


@dataclass(frozen=True)
class Period:
    """One sleep, long or short, with the awakenings inside it.

    Attributes:
        onset: The first epoch asleep.
        wakeup: The first epoch awake; the series' length if the recording ends in sleep.
        confidence: The detector's probability that both ends are within half an hour of the truth.
    """

    onset: int
    wakeup: int
    confidence: float


@dataclass(frozen=True, eq=False)
class Detection:
    """The sleep found in one series.

    Attributes:
        guesses: Many ranked guesses for each event, in order of time, for event AP.
        periods: Every sleep period in order of time. Periods never overlap, begin and end on worn
            epochs, and bridge no unworn stretch of more than an hour.
        asleep: For each epoch; true only inside periods, and never while unworn.
        nonwear: For each epoch; includes gaps and imputed stretches.
    """

    guesses: Mapping[Event, Guesses]
    periods: tuple[Period, ...]
    asleep: Mask
    nonwear: Mask
