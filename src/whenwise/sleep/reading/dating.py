"""Catch a diary whose dates are those of the mornings, and so puts every night a day late.

Sleep times repeat, so such a diary still scores plausibly. Only the movement shows the slip: it
stops and starts nearer to the labels once they are moved a day earlier.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from whenwise.core.errors import InputError
from whenwise.sleep.method.signals import DAY_MIN, Grid, drop
from whenwise.sleep.outputs.rhythm import movement
from whenwise.sleep.reading.labels import MORNING_REMEDY, Marks
from whenwise.sleep.series import Series

SPANS_MIN = (15, 60)
# Standard deviations of a sign test. Nights that were all alike would pass it once in 700 times.
CONVINCING = 3.0


def votes_for_a_day_earlier(series: Series, marks: Marks) -> list[int]:
    """Return 1 for each night of a diary that fits better a day earlier, and -1 if worse."""
    if not any(mark.on_wall for mark in marks.marks):
        return []
    grid = Grid.of(series)
    amount = grid.mean(movement(series)[0])
    known = np.sort(amount[~np.isnan(amount)])
    rank = np.searchsorted(known, np.nan_to_num(amount))
    settling = sum(drop(rank, span) for span in SPANS_MIN)
    gain = settling - np.roll(settling, DAY_MIN)  # of the day as written over the day before
    votes = []
    for night in marks.place(series).nights:
        if night.onset is not None and night.wakeup is not None:
            onset, wakeup = grid.nearest(np.array([night.onset, night.wakeup]))
            if onset >= DAY_MIN:
                votes.append(int(np.sign(gain[wakeup] - gain[onset])))
    return votes


def refuse_misdated(votes: Sequence[int], source: str) -> None:
    """Stop if a whole study's votes leave no doubt."""
    if sum(votes) > CONVINCING * math.sqrt(len(votes)):
        raise InputError(
            f"{votes.count(1):,} of {len(votes):,} nights fit the movement better a day earlier",
            MORNING_REMEDY,
            source,
        )
