"""Event detection average precision, the score of the Detect Sleep States competition."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whenwise.sleep.detection import Floats, Guesses
from whenwise.sleep.series import EVENTS, Event, Indices, Labels, Mask

TOLERANCES_MIN = (1.0, 3.0, 5.0, 7.5, 10.0, 12.5, 15.0, 20.0, 25.0, 30.0)


@dataclass(frozen=True, eq=False)
class Matches:
    """Which guesses at one event in one series hit a label: ``hit[tolerance, guess]``."""

    score: Floats
    hit: Mask
    n_labels: int


SeriesMatches = Mapping[Event, Matches]


def match(label_s: ArrayLike, guess_s: ArrayLike, score: ArrayLike) -> Matches:
    """Let each guess, best first, take the nearest free label. Times are in seconds."""
    labels = np.sort(np.asarray(label_s, np.float64))
    scores = np.asarray(score, np.float64)
    order = np.argsort(-scores, kind="stable")
    guesses = np.asarray(guess_s, np.float64)[order]
    first_near = np.searchsorted(labels, guesses - 60 * max(TOLERANCES_MIN))
    hit = np.zeros((len(TOLERANCES_MIN), len(guesses)), bool)
    for row, minutes in zip(hit, TOLERANCES_MIN, strict=True):
        _mark_hits(row, labels.copy(), guesses, first_near, 60 * minutes)
    return Matches(scores[order], hit, len(labels))


def match_series(labels: Labels, guesses: Mapping[Event, Guesses], epoch_s: int) -> SeriesMatches:
    """Match the guesses at both events in one series."""
    return {
        event: match(
            labels.indices(event) * epoch_s, guesses[event].index * epoch_s, guesses[event].score
        )
        for event in EVENTS
    }


def ap_by_tolerance(series: Iterable[SeriesMatches]) -> dict[Event, Floats]:
    """Pool the series, and return the AP at each tolerance for each event that has labels.

    A series with no label at all is left out. Anywhere else, a guess that hits nothing is false.
    """
    labelled = [one for one in series if any(matches.n_labels for matches in one.values())]
    return {
        event: _average_precision([one[event] for one in labelled])
        for event in EVENTS
        if any(one[event].n_labels for one in labelled)
    }


def event_ap(series: Iterable[SeriesMatches]) -> float:
    """Return the AP averaged over tolerances and events; NaN if there is no label."""
    precisions = list(ap_by_tolerance(series).values())
    return float(np.mean(precisions)) if precisions else float("nan")


def _average_precision(parts: Sequence[Matches]) -> Floats:
    score = np.concatenate([part.score for part in parts])
    hit = np.concatenate([part.hit for part in parts], axis=1)
    ascending = np.sort(score)
    precisions = np.zeros(len(TOLERANCES_MIN))
    for tolerance, row in enumerate(hit):
        # Equal scores form one threshold, so each hit counts all that score as high as it does.
        hits = np.sort(score[row])
        hits_above = len(hits) - np.searchsorted(hits, hits)
        guesses_above = len(ascending) - np.searchsorted(ascending, hits)
        precisions[tolerance] = (hits_above / guesses_above).sum()
    return precisions / sum(part.n_labels for part in parts)


@njit(cache=True, nogil=True)
def _mark_hits(
    hit: Mask, free: Floats, guesses: Floats, first_near: Indices, tolerance: float
) -> None:
    """A label that has been taken is moved out of everyone's reach."""
    for guess in range(len(guesses)):
        nearest, least = -1, tolerance
        for label in range(first_near[guess], len(free)):
            error = free[label] - guesses[guess]
            if error >= tolerance:
                break
            if abs(error) < least:
                nearest, least = label, abs(error)
        if nearest >= 0:
            hit[guess], free[nearest] = True, -np.inf
