"""How far detected nights are from labelled ones: event AP, errors and limits of agreement.

Nights of one person resemble each other, so intervals come from resampling people. With too few
people for that, they come from resampling nights, and speak of those people only.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from whenwise.sleep.detection import Floats, Guesses
from whenwise.sleep.metrics import (
    TOLERANCES_MIN,
    SeriesMatches,
    ap_by_tolerance,
    event_ap,
    match_series,
)
from whenwise.sleep.series import EVENTS, Event, Indices, Labels, Series

MEASURES = {"onset": "Onset", "wakeup": "Wake-up", "duration": "Duration"}
RESAMPLES = 1000
AP_RESAMPLES = 200
FEWEST_PEOPLE = 5
LIMITS_SD = 1.96
FARTHEST_PAIR_MIN = 12 * 60

PAIRS = pl.Schema(
    {"series_id": pl.String, "person": pl.String}
    | {f"labelled_{event}": pl.String for event in EVENTS}
    | {f"detected_{event}": pl.String for event in EVENTS}
    | {f"{measure}_error_min": pl.Float64 for measure in MEASURES}
    | {f"{measure}_mean_h": pl.Float64 for measure in MEASURES}
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """One series beside its labels: its matched guesses, and a row for each labelled night."""

    person: str
    matches: SeriesMatches
    pairs: pl.DataFrame


def compare(
    series: Series, labels: Labels, guesses: Mapping[Event, Guesses], answers: Indices
) -> Comparison:
    """Compare guesses, and answers (rows of onset and wake-up epochs), with a series' labels."""
    known = [(night.onset, night.wakeup) for night in labels.nights]
    labelled = np.array([ends for ends in known if ends != (None, None)], np.float64).reshape(-1, 2)
    detected = _pair(labelled, answers, series.epochs_in(FARTHEST_PAIR_MIN))
    columns: dict[str, object] = {"series_id": series.series_id, "person": labels.person}
    for side, event in enumerate(EVENTS):
        truth, found = labelled[:, side], detected[:, side]
        columns[f"labelled_{event}"] = _iso(series, truth)
        columns[f"detected_{event}"] = _iso(series, found)
        columns[f"{event}_error_min"] = (found - truth) * series.epoch_s / 60
        middle = (found + truth) / 2
        hour = series.second_of_day(np.nan_to_num(middle)) / 3600
        columns[f"{event}_mean_h"] = np.where(np.isnan(middle), np.nan, hour)
    lengths = np.diff([labelled, detected])[..., 0] * series.epoch_s / 60
    columns["duration_error_min"] = lengths[1] - lengths[0]
    columns["duration_mean_h"] = lengths.mean(axis=0) / 60
    pairs = pl.DataFrame(columns).select(PAIRS.names()).cast(PAIRS).fill_nan(None)
    return Comparison(labels.person, match_series(labels, guesses, series.epoch_s), pairs)


def _iso(series: Series, index: Floats) -> pl.Series:
    text = series.clock.iso(series.device_time(np.nan_to_num(index)))
    return text.scatter(np.flatnonzero(np.isnan(index)), None)


def _pair(labelled: Floats, answers: Indices, farthest: int) -> Floats:
    """Give each labelled night the nearest answer, closest first, using none twice."""
    distance = np.nanmean(np.abs(labelled[:, None] - answers[None]), axis=2)
    paired = np.full(labelled.shape, np.nan)
    while distance.size and distance.min() < farthest:
        night, answer = np.unravel_index(distance.argmin(), distance.shape)
        paired[night] = answers[answer]
        distance[night, :] = distance[:, answer] = np.inf
    return paired


def agreement_scores(comparisons: Sequence[Comparison], seed: int = 0) -> dict[str, Any]:
    """Return the content of scores.json. Errors are detected minus labelled, in minutes."""
    pairs = pl.concat([comparison.pairs for comparison in comparisons])
    matches = [comparison.matches for comparison in comparisons]
    people = pairs["person"].n_unique()
    answered = pairs.drop_nulls("detected_onset")
    groups = answered["person"].to_numpy() if people >= FEWEST_PEOPLE else np.arange(len(answered))
    random = np.random.default_rng(seed)
    return {
        "event_ap": event_ap(matches),
        "event_ap_interval": _ap_interval(comparisons, random) if people >= FEWEST_PEOPLE else None,
        "ap_by_tolerance_min": {
            event: {f"{t:g}": float(ap) for t, ap in zip(TOLERANCES_MIN, precisions, strict=True)}
            for event, precisions in ap_by_tolerance(matches).items()
        },
        "series": len(comparisons),
        "people": people,
        "labelled_nights": pairs.height,
        "answered_nights": answered.height,
        "intervals_resample": "people" if people >= FEWEST_PEOPLE else "nights",
        **{
            measure: _errors(answered[f"{measure}_error_min"].to_numpy(), groups, random)
            for measure in MEASURES
        },
    }


def _members(groups: Sequence[str] | np.ndarray) -> list[Indices]:
    codes = np.unique(groups, return_inverse=True)[1]
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _resample(members: Sequence[Indices], random: np.random.Generator) -> Indices:
    return np.concatenate([members[i] for i in random.integers(len(members), size=len(members))])


def _ap_interval(comparisons: Sequence[Comparison], random: np.random.Generator) -> list[float]:
    members = _members([comparison.person for comparison in comparisons])
    draws = [
        event_ap(comparisons[i].matches for i in _resample(members, random))
        for _ in range(AP_RESAMPLES)
    ]
    # A person drawn twice backs their own guesses, which lifts AP; take that lift off again.
    lift = np.mean(draws) - event_ap(comparison.matches for comparison in comparisons)
    return (np.percentile(draws, [2.5, 97.5]) - lift).clip(0, 1).tolist()


def _statistics(errors: Floats) -> dict[str, float]:
    bias = errors.mean()
    spread = LIMITS_SD * errors.std(ddof=1) if len(errors) > 1 else np.nan
    return {
        "median_error_min": float(np.median(np.abs(errors))),
        "bias_min": float(bias),
        "lower_limit_min": float(bias - spread),
        "upper_limit_min": float(bias + spread),
    }


def _errors(errors: Floats, groups: np.ndarray, random: np.random.Generator) -> dict[str, Any]:
    known = ~np.isnan(errors)
    errors = errors[known]
    scores: dict[str, Any] = {"nights": len(errors)}
    if len(errors) == 0:
        return scores
    members = _members(groups[known])
    draws = [_statistics(errors[_resample(members, random)]) for _ in range(RESAMPLES)]
    for name, value in _statistics(errors).items():
        if not np.isnan(value):
            scores[name] = value
        if len(members) > 1:
            bounds = np.nanpercentile([draw[name] for draw in draws], [2.5, 97.5])
            scores[f"{name}_interval"] = bounds.tolist()
    return scores
