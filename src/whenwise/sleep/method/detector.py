"""A trained detector: its members, how they are mixed, and how their claim is read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from whenwise.core.errors import InputError
from whenwise.sleep.detection import Detection, Guesses, Period
from whenwise.sleep.method import channels, features, tuned
from whenwise.sleep.method.decode import Priors, decode, mix, weigh
from whenwise.sleep.method.evidence import Evidence, gather
from whenwise.sleep.method.members import Claim, Inputs, member
from whenwise.sleep.method.periods import find_periods, to_detection
from whenwise.sleep.method.signals import Grid
from whenwise.sleep.series import Event, Series


@dataclass(frozen=True, eq=False)
class Reading:
    """The choices that turn members' claims into answers, all made out of fold.

    Attributes:
        confidence_odds: What the odds of each period's confidence are multiplied by.
    """

    weights: Mapping[str, float]
    tricks: tuple[str, ...]
    priors: Priors
    confidence_odds: float = 1.0

    def guesses(self, claims: Mapping[str, Claim], evidence: Evidence) -> dict[Event, Guesses]:
        """Return the ranked guesses at each event."""
        return decode(self._mix(claims), evidence, self.priors, self.tricks)

    def periods(self, claims: Mapping[str, Claim], evidence: Evidence) -> tuple[Period, ...]:
        """Return the sleep periods."""
        claim = self._mix(claims)
        density = claim.density * weigh(claim, evidence, self.priors, self.tricks)
        return recalibrate(find_periods(evidence, density), self.confidence_odds)

    def _mix(self, claims: Mapping[str, Claim]) -> Claim:
        return mix((claims[name] for name in self.weights), list(self.weights.values()))


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds sleep with the mean of each member's fold models.

    Attributes:
        richness: How rich the boosted trees' features are.
        models: For each member, the model of each fold.
    """

    inputs: Inputs
    richness: int
    models: Mapping[str, tuple[Any, ...]]
    reading: Reading

    def detect(self, series: Series) -> Detection:
        """Find the sleep in one recording."""
        if fault := self.inputs.fault(series):
            remedy = "Train a model on recordings like this one, or predict without --model"
            raise InputError(fault, remedy)
        seen = self.inputs.conform(series)
        evidence = gather(seen)
        claims = {
            name: member(name).claim(models, describe(name, seen, evidence, self.richness))
            for name, models in self.models.items()
        }
        guesses, periods = (
            self.reading.guesses(claims, evidence),
            self.reading.periods(claims, evidence),
        )
        found = to_detection(seen, evidence, guesses, periods)
        epochs = Grid.in_steps(len(series), series.epoch_s, seen.epoch_s)
        nonwear = epochs.spread(found.nonwear) | series.missing
        asleep = epochs.spread(found.asleep) & ~nonwear
        return Detection(*in_own_epochs(guesses, periods, epochs), asleep, nonwear)

    def lacking(self, series: Series) -> list[str]:
        """Return the signals that the model learned from, and must do without in this series."""
        return [name for name in self.inputs.signals if name not in series.signals]

    def to_files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return the settings, ready for JSON, and the members' files by name."""
        reading = self.reading
        content = {
            "signals": list(self.inputs.signals),
            "epoch_s": self.inputs.epoch_s,
            "richness": self.richness,
            "folds": len(next(iter(self.models.values()))),
            "weights": dict(reading.weights),
            "tricks": list(reading.tricks),
            "priors": {name: rows.tolist() for name, rows in asdict(reading.priors).items()},
            "confidence_odds": reading.confidence_odds,
        }
        files = {
            f"{name}/fold{fold}-{file}": data
            for name, models in self.models.items()
            for fold, model in enumerate(models)
            for file, data in member(name).to_files(model).items()
        }
        return content, files

    @classmethod
    def from_files(cls, content: Mapping[str, Any], files: Mapping[str, bytes]) -> Detector:
        """Rebuild the detector that ``to_files`` took apart."""

        def load(name: str, fold: int) -> Any:
            prefix = f"{name}/fold{fold}-"
            own = {
                f.removeprefix(prefix): data for f, data in files.items() if f.startswith(prefix)
            }
            return member(name).from_files(own)

        weights, folds = content["weights"], range(content["folds"])
        priors = Priors(**{name: np.array(rows) for name, rows in content["priors"].items()})
        return cls(
            Inputs(tuple(content["signals"]), content["epoch_s"]),
            content["richness"],
            {name: tuple(load(name, fold) for fold in folds) for name in weights},
            Reading(weights, tuple(content["tricks"]), priors, content["confidence_odds"]),
        )


def describe(name: str, series: Series, evidence: Evidence, richness: int) -> Any:
    """Return what one member reads of a series."""
    if name == "boosted":
        return features.describe(series, evidence, richness)
    return (channels if name == "unet" else tuned).describe(series, evidence)


def recalibrate(periods: tuple[Period, ...], odds: float) -> tuple[Period, ...]:
    """Multiply the odds of each period's confidence."""
    return tuple(
        replace(one, confidence=odds * one.confidence / (1 + (odds - 1) * one.confidence))
        for one in periods
    )


def in_own_epochs(
    guesses: Mapping[Event, Guesses], periods: tuple[Period, ...], epochs: Grid
) -> tuple[dict[Event, Guesses], tuple[Period, ...]]:
    """Translate from a model's epochs to a recording's, which may be shorter."""
    bounds = epochs.bounds
    return (
        {event: Guesses(bounds[found.index], found.score) for event, found in guesses.items()},
        tuple(Period(int(bounds[p.onset]), int(bounds[p.wakeup]), p.confidence) for p in periods),
    )
