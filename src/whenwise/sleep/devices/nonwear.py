"""Telling a watch on a table from a wrist that lies still.

Both are motionless, and a sleeper can be so for well over the hour after which GGIR calls it
non-wear. Two things differ. A watch that is taken off cools, while a sleeper's wrist is as warm as
by day, or warmer. And a sleeper's still spell lies among others, while a watch is put down and
picked up by somebody awake. These two decide how long a spell may last and still count as worn.
"""

import numpy as np
from numpy.typing import NDArray

from whenwise.core.windows import runs
from whenwise.sleep.devices.calibration import STILL_SD_G
from whenwise.sleep.method.signals import cover

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]

# The minutes from which a motionless spell is non-wear, by its temperature (rows) and by whether
# there is rest on neither side of it, on one, or on both (columns).
COOLED, UNKNOWN, WARM = range(3)
LONGEST_WORN_MIN = np.array([[15, 30, 60], [45, 150, 240], [480, 480, 480]])

NOISIEST_SD_G = 0.03
SAME_POSTURE_G = 0.03
LONGEST_KNOCK_S = 20
SPELL_MIN = 3
NEIGHBOURHOOD_MIN = 60
RESTING_SHARE = 1 / 3

COOLED_BY = 2.5  # °C below the usual temperature while moving
WARM_WITHIN = 0.5
SKIN_CELSIUS = 32  # warmer than rooms are
ROOM_CELSIUS = 26  # cooler than a watch on a sleeper usually is
LEAST_TEMPERATURE_RANGE = 1.5

ISLAND_MIN = 180
ISLAND_SHARE = 0.8


def find_still(spread: Floats) -> Mask:
    """Mark epochs in which two axes show only noise: under 13 mg, or more on a noisy sensor."""
    middle = np.sort(spread, axis=0)[1]
    sampled = middle[middle > 0]
    noise = np.percentile(sampled, 5) if len(sampled) else 0
    return middle < (max(STILL_SD_G, 1.5 * noise) if 1.5 * noise < NOISIEST_SD_G else STILL_SD_G)


def find_nonwear(still: Mask, posture: Floats, temperature: Floats | None, epoch_s: int) -> Mask:
    """Mark the epochs in which the watch was off.

    Args:
        still: Epochs without movement.
        posture: Each epoch's mean acceleration in g, of shape (3, epochs); NaN in gaps.
        temperature: In °C, if the device has a thermometer.
    """
    per_minute, length = 60 / epoch_s, len(still)
    start, stop = _motionless_spells(still, posture, epoch_s)
    warmth = _warmth(start, stop, temperature, ~still)
    unworn = np.zeros(len(start), bool)
    while True:
        # A spell that is itself cold or unworn is no sign that its neighbour is sleep.
        rest = (warmth != COOLED) & ~unworn
        resting = cover(start[rest], stop[rest], length)
        sides = _resting_sides(start, stop, resting, round(NEIGHBOURHOOD_MIN * per_minute))
        found = stop - start >= LONGEST_WORN_MIN[warmth, sides] * per_minute
        if (found == unworn).all():
            break
        unworn = found
    warm = cover(start[warmth == WARM], stop[warmth == WARM], length)
    return _without_islands(cover(start[unworn], stop[unworn], length), warm, per_minute)


def _motionless_spells(still: Mask, posture: Floats, epoch_s: int) -> tuple[Indices, Indices]:
    """Return the spells in one posture. A knock that leaves the posture as it was ends none."""
    at = np.flatnonzero(still)
    turned = np.abs(np.diff(posture[:, at], axis=1)).max(axis=0) > SAME_POSTURE_G
    ends = np.flatnonzero(turned | ((np.diff(at) - 1) * epoch_s > LONGEST_KNOCK_S))
    start, stop = np.r_[at[:1], at[ends + 1]], np.r_[at[ends], at[-1:]] + 1
    lasting = (stop - start) * epoch_s >= SPELL_MIN * 60
    return start[lasting], stop[lasting]


def _warmth(start: Indices, stop: Indices, temperature: Floats | None, moving: Mask) -> Indices:
    """Class each spell by the temperature of its last third, when a watch has had time to cool."""
    if temperature is None:
        return np.full(len(start), UNKNOWN)
    known = np.isfinite(temperature)
    settled = stop - (stop - start + 2) // 3
    readings = _totals(known, settled, stop)
    level = _totals(np.where(known, temperature, 0), settled, stop) / np.maximum(readings, 1)
    level[readings == 0] = np.nan
    warm, cooled = level >= SKIN_CELSIUS, np.zeros(len(start), bool)
    # A thermometer that hardly ever changes says nothing by staying as it is.
    responds = np.ptp(np.percentile(temperature[known], [0.1, 99.9])) >= LEAST_TEMPERATURE_RANGE
    if responds and (known & moving).any():
        usual = np.median(temperature[known & moving])
        warm |= (level >= usual - WARM_WITHIN) & (level >= ROOM_CELSIUS)
        cooled = level <= usual - COOLED_BY
    return np.select([cooled & (level < SKIN_CELSIUS), warm & ~cooled], [COOLED, WARM], UNKNOWN)


def _resting_sides(start: Indices, stop: Indices, resting: Mask, reach: int) -> Indices:
    """Count the sides of each spell on which other spells fill much of the time."""
    before = _totals(resting, np.maximum(start - reach, 0), start)
    after = _totals(resting, stop, np.minimum(stop + reach, len(resting)))
    return (np.array([before, after]) >= RESTING_SHARE * reach).sum(axis=0)


def _without_islands(nonwear: Mask, warm: Mask, per_minute: float) -> Mask:
    """Join non-wear across short handling, such as a move to another shelf, by GGIR's rule.

    An island stays worn if it holds a spell at the temperature of a wrist.
    """
    begins, ends = runs(nonwear)
    lengths, start, stop = ends - begins, ends[:-1], begins[1:]
    longest = np.minimum(ISLAND_MIN * per_minute, ISLAND_SHARE * (lengths[:-1] + lengths[1:]))
    handled = (stop - start < longest) & (_totals(warm, start, stop) == 0)
    return nonwear | cover(start[handled], stop[handled], len(nonwear))


def _totals(values: NDArray, start: Indices, stop: Indices) -> NDArray[np.float64]:
    """Sum the values in each stretch."""
    running = np.r_[0, np.cumsum(values, dtype=np.float64)]
    return running[stop] - running[start]
