"""Train a classifier, and score it on frames that had no say in any part of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from whenwise.behavior.dataset import HeldPoses, Video
from whenwise.behavior.method.body import Body, choose_body
from whenwise.behavior.method.classifier import Classifier, digest
from whenwise.behavior.method.details import varying
from whenwise.behavior.method.examples import Example, make_examples
from whenwise.behavior.method.holdout import Course, Trained, train_members
from whenwise.behavior.method.novelty import Profile, learn_familiar, profile_of
from whenwise.behavior.method.presets import PLANS, Plan
from whenwise.behavior.method.scenes import Layout
from whenwise.behavior.method.specialist import Specialist
from whenwise.behavior.method.splits import Split, split_videos
from whenwise.behavior.method.tracks import RATE, make_tracks
from whenwise.behavior.method.tuning import FEWEST_BOUTS, learn_decoder, learn_weights
from whenwise.behavior.method.validation import Trial, cross_decode, hold_trial
from whenwise.behavior.metrics import competition_score
from whenwise.core.errors import InputError, counted, listing
from whenwise.core.options import NO_DEADLINE, Deadline, Preset
from whenwise.core.run import Run


@dataclass(frozen=True)
class MemberScore:
    """A member's mean weight in the blend, and its out-of-fold score when it stands alone."""

    name: str
    weight: float
    score: float


@dataclass(frozen=True, eq=False)
class Fitted:
    """A classifier with the evidence on how well it works.

    Attributes:
        bouts: Out-of-fold bouts in `FOUND_SCHEMA`, for each video that was held out.
        score: Their competition score. Each fold's weights and rules come from the other folds.
        rare_acts: The number of bouts of each act that has too few to learn from.
        facts: `folds`, `kept_whole` (see `Split`), and the `sentences` of a methods paragraph.
    """

    classifier: Classifier
    bouts: dict[str, pl.DataFrame]
    members: list[MemberScore]
    score: float
    rare_acts: dict[str, int]
    facts: Mapping[str, Any]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class _Prepared:
    examples: list[Example]
    profile: Profile
    digest: str


def fit_classifier(
    videos: Sequence[Video],
    *,
    preset: Preset = "default",
    folds: int | None = None,
    seed: int = 0,
    start_from: Classifier | None = None,
    deadline: Deadline = NO_DEADLINE,
    run: Run | None = None,
) -> Fitted:
    """Train on the videos that have labels; `start_from` is a model to adapt to them."""
    run, plan = run or Run(), PLANS[preset]
    videos = [video for video in videos if video.bouts is not None]
    body = choose_body(videos, start_from.body if start_from else None)
    prepared = [_prepare(video, index, body) for index, video in enumerate(videos)]
    courses = _courses([one for each in prepared for one in each.examples], body, start_from)
    digests, known = [one.digest for one in prepared], start_from.digests if start_from else ()
    split = split_videos(videos, digests, folds or plan.folds, seed, known)
    trained = train_members(plan, courses, split, seed, deadline, run)
    trials = [hold_trial(*each, videos, split) for each in zip(courses, trained, strict=True)]
    specialists = [_specialist(*each) for each in zip(courses, trained, trials, strict=True)]
    classifier = _assemble(specialists, videos, prepared, start_from)

    bouts, names = cross_decode(trials, videos, split), list(trained[0])
    score = _score(videos, bouts)
    members = [MemberScore(names[0], 1.0, score)]
    if len(names) > 1:
        members = _score_members(specialists, trials, videos, split)
    sentences = _describe(classifier, names, split, start_from is not None)
    facts = {"folds": split.count, "kept_whole": split.kept_whole, "sentences": sentences}
    notes = [*split.notes, *_notes(plan, names, courses, classifier, start_from)]
    return Fitted(classifier, bouts, members, score, _rare_acts(videos), facts, notes)


def _prepare(video: Video, index: int, body: Body) -> _Prepared:
    video = replace(video, source=HeldPoses(video.raw_poses()))
    tracks = make_tracks(video, body)
    examples = make_examples(video, index, tracks, body)
    return _Prepared(examples, profile_of(tracks, body), digest(video))


def _courses(
    examples: Sequence[Example], body: Body, start_from: Classifier | None
) -> list[Course]:
    """Divide the examples into self and pair acts."""
    earlier = {one.layout.roles: one for one in start_from.specialists} if start_from else {}
    both = (_course(examples, body, roles, earlier.get(roles)) for roles in (1, 2))
    courses = [course for course in both if course.examples]
    if not courses:
        raise InputError(
            "No labelled bout lies where its animals are tracked",
            "See what `whenwise behavior check` says of the poses and the labels",
        )
    return courses


def _course(
    examples: Sequence[Example], body: Body, roles: int, earlier: Specialist | None
) -> Course:
    """Keep the scored acts that ever happen, and those that the starting model knows already."""
    members, rules = (earlier.members, earlier.decoder.pooled) if earlier else ({}, {})
    own = [one for one in examples if len(one.scene.animals) == roles and one.usable.any()]
    actions = {
        action
        for example in own
        for action, shares in example.labels.items()
        if action in rules or shares[example.usable].any()
    }
    own = [one.keeping(actions) for one in own if actions & one.labels.keys()]
    details = varying([example.scene.details for example in own])
    return Course(Layout(body, roles, tuple(details), tuple(sorted(actions))), own, members, rules)


def _specialist(course: Course, trained: Mapping[str, Trained], trial: Trial) -> Specialist:
    weights = learn_weights(trial.evidence)
    members = {name: one.member for name, one in trained.items()}
    named = dict(zip(trained, weights.tolist(), strict=True))
    decoder = learn_decoder(trial.evidence, weights, course.earlier_rules)
    return Specialist(course.layout, members, named, decoder)


def _assemble(
    specialists: Sequence[Specialist],
    videos: Sequence[Video],
    prepared: Sequence[_Prepared],
    start_from: Classifier | None,
) -> Classifier:
    tracked = {(video.lab, part) for video in videos for part in video.parts}
    skeletons = {
        lab: [part for part in specialists[0].layout.body.parts if (lab, part) in tracked]
        for lab in sorted({video.lab for video in videos})
    }
    familiar = learn_familiar([one.profile for one in prepared], [video.lab for video in videos])
    digests = {one.digest for one in prepared} | set(start_from.digests if start_from else ())
    return Classifier(specialists, familiar, skeletons, sorted(digests))


def _score(videos: Sequence[Video], bouts: Mapping[str, pl.DataFrame]) -> float:
    named = [table.with_columns(video_id=pl.lit(video_id)) for video_id, table in bouts.items()]
    return competition_score([one for one in videos if one.video_id in bouts], pl.concat(named))


def _score_members(
    specialists: Sequence[Specialist],
    trials: Sequence[Trial],
    videos: Sequence[Video],
    split: Split,
) -> list[MemberScore]:
    names = list(specialists[0].members)
    return [
        MemberScore(
            name,
            float(np.mean([specialist.weights[name] for specialist in specialists])),
            _score(videos, cross_decode(trials, videos, split, alone)),
        )
        for name, alone in zip(names, np.eye(len(names), dtype=np.float32), strict=True)
    ]


def _rare_acts(videos: Sequence[Video]) -> dict[str, int]:
    bouts = Counter({act.action: 0 for video in videos for act in video.scored_acts or ()})
    bouts.update(a for video in videos if video.bouts is not None for a in video.bouts["action"])
    return {action: count for action, count in sorted(bouts.items()) if count < FEWEST_BOUTS}


def _notes(
    plan: Plan,
    members: Sequence[str],
    courses: Sequence[Course],
    classifier: Classifier,
    start_from: Classifier | None,
) -> list[str]:
    notes = []
    if cut := [recipe.name for recipe in plan.networks if recipe.name not in members]:
        notes.append(f"The time limit left no room for {listing(cut)}.")
    if start_from:
        if left := sorted(set(start_from.acts) - set(classifier.acts)):
            notes.append(
                f"The new model leaves out {listing(left)}, which these labels do not cover."
            )
        if new := sorted({m for course in courses for m in members if m not in course.earlier}):
            notes.append(
                f"Trained from scratch, for want of a match in the starting model: {listing(new)}."
            )
    return notes


def _describe(
    classifier: Classifier, members: Sequence[str], split: Split, adapted: bool
) -> list[str]:
    """Say what really ran, in sentences for a methods paragraph."""
    networks = members[1:]
    apart = f"keeping each {split.kept_whole} in one fold" if split.kept_whole else "of time"
    sentences = {
        f"Poses were resampled to {RATE:g} Hz and scaled to body lengths, and described by "
        "posture, movement and the animals' positions relative to each other.": True,
        "Acts were detected by gradient-boosted trees (LightGBM).": not networks,
        "Acts were detected by a weighted blend of gradient-boosted trees (LightGBM) and "
        f"{counted(len(networks), 'kind')} of temporal network ({listing(networks)}), trained "
        "only on the acts and frames that were scored.": networks,
        f"The networks were trained on all {len(classifier.labs)} labs together, then tuned for "
        "each lab.": networks and len(classifier.labs) > 1,
        "Training started from an earlier model.": adapted,
        f"The score comes from cross-validation with {split.count} "
        f"{'folds,' if split.kept_whole else 'blocks'} {apart}; each fold's blend weights, "
        "thresholds and smoothing were chosen on the other folds.": True,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
