"""Rules that name the few epochs at which an onset or a wake-up is worth considering."""

from __future__ import annotations

import numpy as np

from whenwise.core.windows import runs
from whenwise.sleep.detection import Floats
from whenwise.sleep.method.evidence import Evidence
from whenwise.sleep.method.markov import LEVEL_EDGES
from whenwise.sleep.method.picking import hit_chance, peaks
from whenwise.sleep.method.signals import change, long_runs, touching
from whenwise.sleep.series import Indices, Mask, Series

INACTIVE_DEG, INACTIVE_MIN = 5.0, 5
SHIFT_MIN = 60
PEAKS_APART_MIN = 10


def inactive(series: Series, evidence: Evidence) -> Mask:
    """Return the epochs in GGIR's sustained inactivity, or in as long a run of low counts."""
    if series.kind == "angle":
        quiet = change(series.signals["anglez"], series.epoch_s) < INACTIVE_DEG
    else:
        quiet = evidence.grid.spread(evidence.movement < LEVEL_EDGES[1])
    return long_runs(quiet, series.epochs_in(INACTIVE_MIN))


def find_candidates(series: Series, evidence: Evidence) -> tuple[Indices, Indices]:
    """Return the candidate epochs for onset, and those for wake-up."""
    unworn = evidence.grid.spread(evidence.wear.unworn)
    still = inactive(series, evidence)
    # Sleep neither begins nor ends in the middle of stillness.
    lie_down, stir = runs(still & ~unworn)
    # Whoever takes a watch off has woken, and whoever puts it on has yet to fall asleep.
    take_off, put_on = runs(unworn | touching(still, unworn))
    found = []
    for row, edges in enumerate((np.union1d(lie_down, put_on), np.union1d(stir, take_off))):
        edges = np.union1d(edges, _shifted(edges, series.epochs_in(SHIFT_MIN)))
        edges = np.union1d(edges, _peaks_between(edges, evidence, row))
        edges = edges[(edges > 0) & (edges < len(series))]
        found.append(edges[~(unworn[edges] & unworn[edges - 1])])
    return found[0], found[1]


def nearest(wanted: Indices | Floats, among: Indices | Floats) -> Indices:
    """Return the position in the sorted, non-empty ``among`` that is nearest to each value."""
    return np.searchsorted((among[:-1] + among[1:]) / 2, wanted)


def _shifted(edges: Indices, shift: int) -> Indices:
    """Copy candidates an hour into any two hours that have none."""
    empty_after = np.diff(edges, append=np.inf) > 2 * shift
    empty_before = np.diff(edges, prepend=-np.inf) > 2 * shift
    return np.concatenate([edges[empty_after] + shift, edges[empty_before] - shift])


def _peaks_between(edges: Indices, evidence: Evidence, row: int) -> Indices:
    """The built-in detector's likely minutes, where the rules have nothing near."""
    grid = evidence.grid
    tops = grid.edges[peaks(hit_chance(evidence.density[row]), PEAKS_APART_MIN)]
    if not len(edges):
        return tops
    return tops[np.abs(edges[nearest(tops, edges)] - tops) * grid.epoch_s > 60 * PEAKS_APART_MIN]
