"""Train a detector: prepare the series, cross-fit the members, choose how to read them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from whenwise.core.errors import InputError, counted
from whenwise.core.folds import assign_folds, crossfit
from whenwise.core.options import NO_DEADLINE, Deadline, Preset, check_choice
from whenwise.core.run import Run
from whenwise.sleep.detection import Guesses, Period
from whenwise.sleep.method import account
from whenwise.sleep.method.choosing import ALL_FOLDS, Case, Trial, confidence_odds, judge_periods
from whenwise.sleep.method.detector import Detector, Reading, describe, in_own_epochs, recalibrate
from whenwise.sleep.method.evidence import gather
from whenwise.sleep.method.features import richness_for
from whenwise.sleep.method.members import MEMBERS, Claim, Effort, Inputs, Truth, member
from whenwise.sleep.method.signals import Grid
from whenwise.sleep.series import Event, Indices, Labels, Series

Method = Literal["blend", "boosted", "unet"]

# Under a time limit: the share for preparing series, and then of what is left for the members.
PREPARING_SHARE, FITTING_SHARE = 0.4, 0.75
# Each member's share of the time left to it and those after it, and the seconds that a blend
# needs even to load its library and start its workers.
MEMBER_SHARE = {"tuned": 0.2, "boosted": 0.45, "unet": 1.0}
START_UP_S = {"tuned": 0, "boosted": 3, "unet": 8}


@dataclass(frozen=True, eq=False)
class Fitted:
    """A trained detector, and what cross-validation made of each series that it learned from.

    Attributes:
        used: The positions of those series; all, unless a time limit was too short to read them.
        fold: For each series used, as are ``guesses`` and ``periods``, which are out of fold.
        unworn: For each series used, the epochs at which unworn stretches start, and stop.
        scores: Event AP of the method, its members and the built-in detector, ready for JSON.
        method: Sentences that say what ran.
        notes: What needs the user's attention.
    """

    detector: Detector
    used: Indices
    fold: Indices
    guesses: tuple[Mapping[Event, Guesses], ...]
    periods: tuple[tuple[Period, ...], ...]
    unworn: tuple[tuple[Indices, Indices], ...]
    scores: dict[str, Any]
    method: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Prepared:
    """One series. It has no case if it lacks some of the inputs that it was to be read with."""

    position: int
    offers: Inputs
    case: Case | None
    described: dict[str, Any]


def fit_detector(
    series: Sequence[Series],
    labels: Sequence[Labels],
    *,
    method: Method = "blend",
    preset: Preset = "default",
    folds: int = 5,
    seed: int = 0,
    deadline: Deadline = NO_DEADLINE,
    run: Run | None = None,
) -> Fitted:
    """Train on labelled series, each of which is loaded only while it is being prepared."""
    check_choice("--method", method, Method)
    if len({one.person for one in labels}) < 2:
        raise InputError(
            "The labels cover one person only, so no score could come from a person unseen",
            "Label nights of two people or more, or predict without a model",
        )
    run = run or Run()
    names = MEMBERS if method == "blend" else (method,)
    richness = richness_for(sum(len(one.indices("onset")) for one in labels))
    inputs, prepared = _prepare_all(series, labels, names, richness, deadline, run)
    cases = [one.case for one in prepared if one.case]
    fold = assign_folds([case.labels.person for case in cases], folds, seed)
    effort = Effort(preset, seed, deadline.share(FITTING_SHARE))
    models, claims = _fit_members(names, prepared, fold, effort, run)

    trial = Trial(cases, claims, fold, seed)
    teams = {name: (name,) for name in models} | {method: tuple(models)}
    readings = trial.choose(teams, deadline.share(0.3))
    guesses, periods, reading = _answer(trial, readings[method])
    detector = Detector(inputs, richness, models, reading)
    scores = account.scores(trial, readings, method)
    notes = account.notes(scores, method)
    if len(cases) < len(series):
        left_out = counted(len(series) - len(cases), "recording")
        notes.append(f"The time limit was too short to read {left_out}, which were not used.")
    if skipped := [name for name in names if name not in models]:
        notes.append(f"The time limit left no room for these members: {', '.join(skipped)}.")
    unworn = tuple(case.unworn() for case in cases)
    used = np.array([one.position for one in prepared])
    sentences = account.method_sentences(detector, scores, preset, deadline.limited)
    return Fitted(detector, used, fold, guesses, periods, unworn, scores, sentences, tuple(notes))


def _prepare_all(
    series: Sequence[Series],
    labels: Sequence[Labels],
    names: Sequence[str],
    richness: int,
    deadline: Deadline,
    run: Run,
) -> tuple[Inputs, list[_Prepared]]:
    """Read every series like the first; if they turn out to differ, again with what they share."""
    offers = {Inputs.of(series[0])}
    while True:
        inputs = Inputs.shared_by(offers)
        stage = deadline.share(PREPARING_SHARE)
        work = partial(_prepare, series, labels, inputs, names, richness, stage)
        prepared = [one for one in run.map(work, range(len(series)), "Preparing", True) if one]
        offers |= {one.offers for one in prepared}
        if Inputs.shared_by(offers) == inputs:
            return inputs, prepared


def _prepare(
    series: Sequence[Series],
    labels: Sequence[Labels],
    inputs: Inputs,
    names: Sequence[str],
    richness: int,
    deadline: Deadline,
    position: int,
) -> _Prepared | None:
    if deadline.passed and len({one.person for one in labels[:position]}) >= 2:
        return None
    own = series[position]
    offers = Inputs.of(own)
    if inputs.fault(own):
        return _Prepared(position, offers, None, {})
    seen = inputs.conform(own)
    evidence = gather(seen)
    truth = Truth.of(labels[position], own.epoch_s, evidence)
    case = Case(
        labels[position], Grid.in_steps(len(own), own.epoch_s, seen.epoch_s), evidence, truth
    )
    described = {name: describe(name, seen, evidence, richness) for name in names}
    return _Prepared(position, offers, case, described)


def _fit_members(
    names: Sequence[str], prepared: Sequence[_Prepared], fold: Indices, effort: Effort, run: Run
) -> tuple[dict[str, tuple[Any, ...]], list[dict[str, Claim]]]:
    """Return each member's fold models, and each series' out-of-fold claim by each member."""
    truths = [one.case.truth for one in prepared if one.case]
    models: dict[str, tuple[Any, ...]] = {}
    claims: list[dict[str, Claim]] = [{} for _ in prepared]
    for name in names:
        described = [one.described.pop(name) for one in prepared]  # frees them as we go
        if models and effort.deadline.remaining < START_UP_S[name]:
            continue
        share = MEMBER_SHARE[name] if len(names) > 1 else 1
        device = run.device if name == "unet" else "cpu"
        own = replace(effort, deadline=effort.deadline.share(share), device=device)
        # Without a limit the work must not depend on --jobs, so that any run can resume it.
        at_once = run.jobs if own.deadline.limited else 1
        work = partial(_fit_fold, name, described, truths, fold, own, at_once)
        fits = crossfit(work, fold, run, f"Fitting {name}", threads=name != "unet")
        # Reading the files back makes the detector in memory the very one that is saved.
        models[name] = tuple(member(name).from_files(files) for files, _ in fits)
        for _, held_out in fits:
            for position, claim in held_out.items():
                claims[position][name] = claim
    return models, claims


def _fit_fold(
    name: str,
    described: Sequence[Any],
    truths: Sequence[Truth],
    fold: Indices,
    effort: Effort,
    at_once: int,
    training: Indices,
    held_out: Indices,
) -> tuple[Mapping[str, bytes], dict[int, Claim]]:
    learner, number = member(name), int(fold[held_out[0]])
    waves_left = math.ceil((fold.max() + 1) / at_once) - number // at_once
    # A fifth of this fold's time is kept for the held-out series.
    own = replace(
        effort, seed=effort.seed + number, deadline=effort.deadline.share(0.8 / waves_left)
    )
    model = learner.fit([described[n] for n in training], [truths[n] for n in training], own)
    return learner.to_files(model), {int(n): learner.claim([model], described[n]) for n in held_out}


def _answer(
    trial: Trial, readings: Mapping[int, Reading]
) -> tuple[tuple[Mapping[Event, Guesses], ...], tuple[tuple[Period, ...], ...], Reading]:
    """Return the out-of-fold guesses and periods, and the calibrated reading to be saved."""
    guesses, periods, judged = [], [], []
    for case, claims, fold in zip(trial.cases, trial.claims, trial.folds, strict=True):
        reading = readings[fold]
        found = reading.guesses(claims, case.evidence), reading.periods(claims, case.evidence)
        own_guesses, own_periods = in_own_epochs(*found, case.epochs)
        guesses.append(own_guesses)
        periods.append(own_periods)
        judged.append(judge_periods(case.labels, own_periods, case.epochs.epoch_s))
    odds = {
        fold: confidence_odds(np.vstack([judged[n] for n in np.flatnonzero(trial.folds != fold)]))
        for fold in readings
    }
    calibrated = (
        recalibrate(own, odds[fold]) for own, fold in zip(periods, trial.folds, strict=True)
    )
    return (
        tuple(guesses),
        tuple(calibrated),
        replace(readings[ALL_FOLDS], confidence_odds=odds[ALL_FOLDS]),
    )
