"""What training found and did, as scores and as sentences."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from whenwise.core.errors import counted
from whenwise.sleep.detection import Guesses
from whenwise.sleep.method import builtin
from whenwise.sleep.method.candidates import nearest
from whenwise.sleep.method.choosing import ALL_FOLDS, Case, Trial
from whenwise.sleep.method.detector import Detector, Reading
from whenwise.sleep.metrics import SeriesMatches, ap_by_tolerance, event_ap
from whenwise.sleep.series import EVENTS, Indices

MEMBER_WORDS = {
    "tuned": "the built-in hidden Markov detector reweighted by ridge Poisson regression",
    "boosted": "rule-made candidates corrected and scored by LightGBM",
    "unet": "a one-dimensional U-Net",
}
TRICK_WORDS = {
    "expected_gain": "picking guesses by expected gain",
    "step_correction": "step correction",
    "daily_normalisation": "daily normalisation",
    "time_of_day": "a prior by time of day",
    "quarter_hour": "a prior by minute of the quarter hour and hour",
    "own_rhythm": "a prior by each recording's own rhythm",
    "dummy_share": "a factor for the unworn share of a recording",
    "close_pairs": "dropping the weaker of close guesses",
    "nudge": "nudging guesses off whole minutes",
}
NOTABLE_DOUBT = 0.1


def scores(
    trial: Trial, readings: Mapping[str, Mapping[int, Reading]], method: str
) -> dict[str, Any]:
    """Return the out-of-fold AP of each member and the blend, beside the built-in detector's."""
    found = {}
    for team, by_fold in readings.items():
        matches = [trial.matches(by_fold[fold], case) for case, fold in enumerate(trial.folds)]
        found[team] = {**_precisions(matches), "tricks": list(by_fold[ALL_FOLDS].tricks)}
    weights = readings[method][ALL_FOLDS].weights
    result = {
        "method": method,
        "event_ap": found[method]["event_ap"],
        "folds": len(np.unique(trial.folds)),
        "members": {name: {**found[name], "weight": weight} for name, weight in weights.items()},
        "builtin": _precisions([case.match(builtin.guess(case.evidence)) for case in trial.cases]),
        "labels": sum(len(case.labels.indices(event)) for case in trial.cases for event in EVENTS),
        "labels_learned_from": sum(len(at) for case in trial.cases for at in case.truth.index),
    }
    if method == "blend":
        result["blend"] = found["blend"]
    if "boosted" in weights:
        result["candidates"] = _ceilings(trial)
    return result


def notes(scored: Mapping[str, Any], method: str) -> list[str]:
    """Return what should make a user think twice about the model."""
    found = []
    if scored["event_ap"] <= scored["builtin"]["event_ap"]:
        found.append(
            f"The trained {method} model did no better than the built-in detector "
            f"(event AP {scored['event_ap']:.3f} against {scored['builtin']['event_ap']:.3f}). "
            "Label more nights, or predict without a model."
        )
    doubted = scored["labels"] - scored["labels_learned_from"]
    if doubted > NOTABLE_DOUBT * scored["labels"]:
        found.append(
            f"{doubted} of {counted(scored['labels'], 'label')} contradict the movement or fall "
            "where the watch was off. They count in the scores, but nothing was learned from them. "
            "Check that the labels and the watches keep the same time."
        )
    return found


def method_sentences(
    detector: Detector, scored: Mapping[str, Any], preset: str, limited: bool
) -> tuple[str, ...]:
    """Return the sentences of a methods paragraph that concern the detector."""
    weights, inputs = detector.reading.weights, detector.inputs
    members = "; ".join(
        MEMBER_WORDS[name] + (f" (weight {weight:.2f})" if len(weights) > 1 else "")
        for name, weight in weights.items()
    )
    tricks = "; ".join(TRICK_WORDS[trick] for trick in detector.reading.tricks) or "none"
    return (
        f"The detector read {', '.join(inputs.signals)} in epochs of {inputs.epoch_s} s.",
        f"It consisted of {members}.",
        f"Each member was the mean of {scored['folds']} fold models, fitted with the {preset} "
        + ("preset under a time limit." if limited else "preset."),
        f"Post-processing steps kept because they raised out-of-fold event AP: {tricks}.",
        "Each fold was scored with the weights and steps chosen on the other folds.",
    )


def _precisions(matches: list[SeriesMatches]) -> dict[str, float]:
    by_event = {f"{event}_ap": float(ap.mean()) for event, ap in ap_by_tolerance(matches).items()}
    return {"event_ap": event_ap(matches), **by_event}


def _ceilings(trial: Trial) -> dict[str, float]:
    """Return the AP that a perfect scorer would reach with the candidates."""
    points = [claims["boosted"].points or () for claims in trial.claims]
    pairs = list(zip(trial.cases, points, strict=True))
    return {
        "count": sum(len(one.index) for both in points for one in both),
        "best_ap_before_correction": event_ap(
            _perfect(case, [one.index for one in both]) for case, both in pairs
        ),
        "best_ap_after_correction": event_ap(
            _perfect(case, [one.corrected for one in both]) for case, both in pairs
        ),
    }


def _perfect(case: Case, candidates: list[Indices]) -> SeriesMatches:
    """Match the candidate nearest to each label, ranked by how near it is."""
    guesses = {}
    for event, index in zip(EVENTS, map(np.sort, candidates), strict=True):
        labels, own = (
            case.labels.indices(event)[: None if len(index) else 0],
            case.epochs.edges[index],
        )
        chosen = nearest(labels, own)
        distance_s = np.abs(own[chosen] - labels) * case.epochs.epoch_s
        guesses[event] = Guesses(index[chosen], 1 / (1 + distance_s))
    return case.match(guesses)
