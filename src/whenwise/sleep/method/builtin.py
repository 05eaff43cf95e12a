"""The detector that needs no training."""

from __future__ import annotations

from whenwise.sleep.detection import Detection, Guesses
from whenwise.sleep.method.evidence import Evidence, gather
from whenwise.sleep.method.periods import find_periods, to_detection
from whenwise.sleep.method.picking import by_expected_gain
from whenwise.sleep.series import EVENTS, Event, Series

# With no labels to say otherwise, sleep begins where movement stops, as is usual in actigraphy.
SNAP_MIN = 6


def detect(series: Series) -> Detection:
    """Find the sleep in one recording, at whatever time of day it comes."""
    evidence = gather(series)
    periods = find_periods(evidence, evidence.density, SNAP_MIN)
    return to_detection(series, evidence, guess(evidence), periods)


def guess(evidence: Evidence) -> dict[Event, Guesses]:
    """Return the ranked guesses at each event."""
    return {
        event: by_expected_gain(density, evidence.grid)
        for event, density in zip(EVENTS, evidence.density, strict=True)
    }
