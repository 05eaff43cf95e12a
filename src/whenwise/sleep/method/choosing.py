"""Blend weights, tricks and calibration, chosen on out-of-fold claims.

Every choice is made once for each fold, on the other folds, and once more on all of them for the
saved model. So the reported scores include the cost of choosing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from whenwise.core.options import Deadline
from whenwise.core.selection import greedy_weights
from whenwise.core.windows import runs
from whenwise.sleep.detection import Floats, Guesses, Period
from whenwise.sleep.method.decode import TRICKS, Priors
from whenwise.sleep.method.detector import Reading
from whenwise.sleep.method.evidence import Evidence
from whenwise.sleep.method.members import Claim, Truth
from whenwise.sleep.method.picking import REACH_MIN, hit_chance
from whenwise.sleep.method.signals import Grid
from whenwise.sleep.metrics import SeriesMatches, event_ap, match
from whenwise.sleep.series import EVENTS, Event, Indices, Labels

# The choices for the saved model are filed under this fold, which no series is in.
ALL_FOLDS = -1
# A trick must add this much AP: less is noise.
LEAST_GAIN = 0.002
# Tricks are tried on a sample of about this many nights.
TRIAL_NIGHTS = 1200
# The blend is drawn toward equal weights, with the pull of this many labels.
PRIOR_LABELS, PICKS = 400, 10
CALIBRATION_ODDS = np.geomspace(1 / 8, 8, 49)


@dataclass(frozen=True, eq=False)
class Case:
    """One labelled series. ``epochs`` groups its own epochs into the model's."""

    labels: Labels
    epochs: Grid
    evidence: Evidence
    truth: Truth

    def unworn(self) -> tuple[Indices, Indices]:
        """Return where unworn stretches start and stop, in the series' own epochs."""
        bounds = self.epochs.bounds[self.evidence.grid.bounds]
        starts, stops = runs(self.evidence.wear.unworn)
        return bounds[starts], bounds[stops]

    def match(self, guesses: Mapping[Event, Guesses]) -> SeriesMatches:
        """Match guesses, made in the model's epochs, with all the labels, doubted or not."""
        epoch_s = self.epochs.epoch_s
        return {
            event: match(
                self.labels.indices(event) * epoch_s,
                self.epochs.edges[guesses[event].index] * epoch_s,
                guesses[event].score,
            )
            for event in EVENTS
        }


@dataclass(eq=False)
class Trial:
    """The out-of-fold claims on all cases, and a memory of how each way of reading them fared."""

    cases: Sequence[Case]
    claims: Sequence[Mapping[str, Claim]]
    folds: np.ndarray
    seed: int
    _matched: dict[tuple, SeriesMatches] = field(default_factory=dict)

    def choose(
        self, teams: Mapping[str, Sequence[str]], deadline: Deadline
    ) -> dict[str, dict[int, Reading]]:
        """Return each team of members' reading for each fold, and for ``ALL_FOLDS``."""
        folds = [*np.unique(self.folds).tolist(), ALL_FOLDS]
        priors = {fold: self._priors(fold) for fold in folds}
        readings = {
            team: {fold: Reading(self._weights(names, fold), (), priors[fold]) for fold in folds}
            for team, names in teams.items()
        }
        sample = self._sample()
        for trick in TRICKS:
            for by_fold in readings.values():
                for fold, reading in by_fold.items():
                    others = sample[self.folds[sample] != fold]
                    trying = replace(reading, tricks=(*reading.tricks, trick))
                    before, after = (self._ap(one, others, priors) for one in (reading, trying))
                    by_fold[fold] = trying if after > before + LEAST_GAIN else reading
            if deadline.passed:
                break
        return readings

    def matches(self, reading: Reading, case: int) -> SeriesMatches:
        """Match one case's guesses. The reading must have the priors of that case's fold."""
        key = (case, tuple(reading.weights.items()), reading.tricks)
        if key not in self._matched:
            guesses = reading.guesses(self.claims[case], self.cases[case].evidence)
            self._matched[key] = self.cases[case].match(guesses)
        return self._matched[key]

    def _ap(self, reading: Reading, cases: np.ndarray, priors: Mapping[int, Priors]) -> float:
        return event_ap(
            self.matches(replace(reading, priors=priors[self.folds[case]]), case) for case in cases
        )

    def _sample(self) -> np.ndarray:
        """Draw cases at random, from each fold in turn, until they hold enough nights."""
        order = np.random.default_rng(self.seed).permutation(len(self.cases))
        nights = np.array([len(case.labels.nights) for case in self.cases])[order]
        per_fold = TRIAL_NIGHTS / len(np.unique(self.folds))
        drawn = []
        for fold in np.unique(self.folds):
            own = self.folds[order] == fold
            drawn.append(order[own][np.cumsum(nights[own]) - nights[own] < per_fold])
        return np.concatenate(drawn)

    def _priors(self, fold: int) -> Priors:
        cases = [case for case, own in zip(self.cases, self.folds, strict=True) if own != fold]
        return Priors.learn(
            [
                np.concatenate([one.evidence.minute_of_day[one.truth.minute[row]] for one in cases])
                for row in range(2)
            ]
        )

    def _weights(self, names: Sequence[str], fold: int) -> dict[str, float]:
        """Weigh members by the likelihood of the labels, which is far steadier than their AP."""
        if len(names) == 1:
            return {names[0]: 1.0}
        cases = np.flatnonzero(self.folds != fold)
        rates = [self._rates(name, cases) for name in names]
        weights = greedy_weights(
            rates,
            lambda mixed: float(np.log(mixed[1:] + 1e-2).sum() - mixed[0]),
            PICKS,
            prior=np.full(len(names), PICKS * PRIOR_LABELS / len(names) / len(rates[0])),
        )
        return dict(zip(names, weights.tolist(), strict=True))

    def _rates(self, name: str, cases: np.ndarray) -> Floats:
        """Return the number of events that a member expects, then its chance at each label."""
        expected, at_labels = 0.0, []
        for case in cases:
            truth, density = self.cases[case].truth, self.claims[case][name].density
            expected += float(density[truth.known].sum())
            at_labels += [
                hit_chance(row)[at] for row, at in zip(density, truth.minute, strict=True)
            ]
        return np.concatenate([[expected], *at_labels])


def judge_periods(labels: Labels, periods: Sequence[Period], epoch_s: int) -> Floats:
    """Return a row for each labelled night that was found: its confidence, and 1 if right."""
    rows = []
    for night in labels.nights:
        if night.onset is None or night.wakeup is None:
            continue
        found = [one for one in periods if one.onset < night.wakeup and night.onset < one.wakeup]
        if found:
            main = max(found, key=lambda one: one.wakeup - one.onset)
            error = max(abs(main.onset - night.onset), abs(main.wakeup - night.wakeup))
            rows.append((main.confidence, error * epoch_s < 60 * REACH_MIN))
    return np.array(rows, np.float64).reshape(-1, 2)


def confidence_odds(judged: Floats) -> float:
    """Return the factor on the odds under which as many nights are expected right as were."""
    confidence, right = judged.T
    odds = CALIBRATION_ODDS[:, None]
    expected = (odds * confidence / (1 + (odds - 1) * confidence)).sum(axis=1)
    # The last term is a pull toward one, which matters only when the nights are few.
    return float(CALIBRATION_ODDS[np.abs(expected - right.sum() + np.log(odds[:, 0])).argmin()])
