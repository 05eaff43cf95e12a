"""Train a classifier, and score it on frames that had no say in any part of it."""

from __future__ import annotations

import hashlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from whenwise.behavior.body import Body, Floats, choose_body
from whenwise.behavior.classifier import Classifier, Specialist
from whenwise.behavior.dataset import Video
from whenwise.behavior.decode import FOUND_SCHEMA
from whenwise.behavior.details import varying
from whenwise.behavior.examples import Example, make_examples
from whenwise.behavior.holdout import (
    Course,
    HeldOut,
    Trained,
    collect_evidence,
    decode_fold,
    line_up,
    train_member,
)
from whenwise.behavior.metrics import competition_score
from whenwise.behavior.novelty import Profile, learn_familiar, profile_of
from whenwise.behavior.presets import PLANS, Plan
from whenwise.behavior.scenes import Layout
from whenwise.behavior.splits import NEVER_HELD_OUT, Split, split_videos
from whenwise.behavior.tracks import RATE, make_tracks
from whenwise.behavior.tuning import Evidence, learn_decoder, learn_weights
from whenwise.core.errors import InputError, counted, listing
from whenwise.core.options import NO_DEADLINE, Deadline, Preset
from whenwise.core.run import Run

FEWEST_BOUTS = 10
"""An act with fewer labelled bouts is named as too rare to learn."""

_TREES_SHARE = 0.8  # of the time; they seldom need it, and they alone make a usable model
_NETWORK_START_S = 8.0  # PyTorch and the workers take some seconds to start
_DIGEST_FRAMES = 1000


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
    facts: dict[str, object]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class _Prepared:
    examples: list[Example]
    profile: Profile
    digest: str


@dataclass(frozen=True, eq=False)
class _Outcome:
    """What one course's members said out of fold."""

    scenes: list[HeldOut]
    evidence: list[Evidence]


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
    known = [i for i, one in enumerate(prepared) if start_from and one.digest in start_from.digests]
    split = split_videos(videos, folds or plan.folds, seed, known)
    trained = _train_members(plan, courses, split, seed, deadline, run)

    outcomes, specialists = [], []
    for index, course in enumerate(courses):
        own = {name: each[index] for name, each in trained.items()}
        scenes = line_up(course, list(own.values()), videos)
        outcomes.append(_Outcome(scenes, collect_evidence(scenes, split)))
        specialists.append(_specialist(course.layout, own, outcomes[-1].evidence))
    classifier = _assemble(specialists, videos, prepared, start_from)

    tested = [v for v, fold in zip(videos, split.folds, strict=True) if fold[0] != NEVER_HELD_OUT]
    cross_decode = partial(_cross_decode, outcomes, videos, split)
    bouts = cross_decode(None)
    score = competition_score(tested, bouts)
    members = []
    for name, alone in zip(trained, np.eye(len(trained), dtype=np.float32), strict=True):
        own_score = competition_score(tested, cross_decode(alone)) if len(trained) > 1 else score
        weight = float(np.mean([specialist.weights[name] for specialist in specialists]))
        members.append(MemberScore(name, weight, own_score))
    by_video = {v.video_id: bouts.filter(video_id=v.video_id).drop("video_id") for v in tested}
    sentences = _describe(classifier, list(trained), split, start_from is not None)
    facts = {"folds": split.count, "kept_whole": split.kept_whole, "sentences": sentences}
    notes = [*split.notes, *_notes(plan, list(trained), courses, classifier, start_from)]
    return Fitted(classifier, by_video, members, score, _rare_acts(videos), facts, notes)


def _prepare(video: Video, index: int, body: Body) -> _Prepared:
    tracks = make_tracks(video, body)
    # The pattern of rising and falling survives a change of unit or of file format.
    moves = np.diff(video.raw_poses()[:_DIGEST_FRAMES], axis=0) > 0
    digest = hashlib.sha256(moves.sum(axis=(1, 2, 3), dtype="<i4").tobytes()).hexdigest()[:16]
    return _Prepared(make_examples(video, index, tracks, body), profile_of(tracks, body), digest)


def _courses(
    examples: Sequence[Example], body: Body, start_from: Classifier | None
) -> list[Course]:
    """Divide the examples into self and pair acts, keeping the acts that ever happen."""
    earlier = (
        {one.layout.roles: one.members for one in start_from.specialists} if start_from else {}
    )
    courses = []
    for roles in (1, 2):
        own = [example for example in examples if len(example.scene.animals) == roles]
        actions = {
            action
            for example in own
            for action, shares in example.labels.items()
            if shares[example.usable].any()
        }
        own = [one.keeping(actions) for one in own if actions & one.labels.keys()]
        if own:
            details = varying([example.scene.details for example in own])
            layout = Layout(body, roles, tuple(details), tuple(sorted(actions)))
            courses.append(Course(layout, own, earlier.get(roles, {})))
    if not courses:
        raise InputError(
            "No labelled bout lies where its animals are tracked",
            "See what `whenwise behavior check` says of the poses and the labels",
        )
    return courses


def _train_members(
    plan: Plan, courses: Sequence[Course], split: Split, seed: int, deadline: Deadline, run: Run
) -> dict[str, list[Trained]]:
    """Train the trees, then as many networks as there is time to train to some purpose."""
    started = time.monotonic()
    trees = train_member(plan.trees, courses, split, seed, deadline.share(_TREES_SHARE), run)
    trained = {plan.trees.name: trees}
    # The trees' time tells how big the study is for this machine, and so what scoring will take.
    yardstick = time.monotonic() - started
    for done, recipe in enumerate(plan.networks):
        spare = deadline.remaining - yardstick / 4
        wanted = len(plan.networks) - done
        affordable = min(wanted, spare / (yardstick + _NETWORK_START_S))
        if affordable < 1:
            break
        own = deadline.share((1 - yardstick / 4 / deadline.remaining) / int(affordable))
        own_seed = seed + (done + 1) * (split.count + 1)
        trained[recipe.name] = train_member(recipe, courses, split, own_seed, own, run)
    return trained


def _specialist(
    layout: Layout, trained: Mapping[str, Trained], evidence: Sequence[Evidence]
) -> Specialist:
    weights = learn_weights(evidence)
    members = {name: one.member for name, one in trained.items()}
    named = dict(zip(trained, weights.tolist(), strict=True))
    return Specialist(layout, members, named, learn_decoder(evidence, weights))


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


def _cross_decode(
    outcomes: Sequence[_Outcome], videos: Sequence[Video], split: Split, fixed: Floats | None
) -> pl.DataFrame:
    """Decode each fold by rules from the other folds, and by their weights unless `fixed`."""
    tables = [pl.DataFrame(schema={**FOUND_SCHEMA, "video_id": pl.String()})]
    for outcome in outcomes:
        for fold in range(split.count):
            evidence = [one.without(fold) for one in outcome.evidence]
            weights = learn_weights(evidence) if fixed is None else fixed
            decoder = learn_decoder(evidence, weights)
            tables += decode_fold(outcome.scenes, videos, split, fold, weights, decoder)
    return pl.concat(tables).sort("start_frame", "agent_id", "target_id", "action")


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
                f"These labels do not show {listing(left)}, so only the starting model finds that."
            )
        if new := sorted({m for course in courses for m in members if m not in course.earlier}):
            notes.append(f"The starting model had no {listing(new)} for some of these acts.")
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
        "Acts were detected by gradient-boosted trees (LightGBM) on windowed features.": not networks,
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
