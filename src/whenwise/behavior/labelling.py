"""Turn what label files say into each video's bouts, scored acts and scored stretches."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import polars as pl

from whenwise.behavior import spans
from whenwise.behavior.dataset import BOUT_SCHEMA, SELF, Act, Video
from whenwise.behavior.formats.points import MOST_FRAMES
from whenwise.behavior.formats.scoring import Mark, Scoring
from whenwise.behavior.metadata import Facts
from whenwise.behavior.names import IGNORE, Names, how_to_map, name_key
from whenwise.behavior.subjects import NOBODY, Cast
from whenwise.core.columns import fold_name
from whenwise.core.errors import InputError, counted, listing

SCORED = "scored"
"""The act whose bouts mark the stretches that a person watched."""

ROUNDED_RATE = 3e-4  # BORIS writes 23.976 as 23.98
CLOSE_RATE = 0.01  # 29.97 against 30
LENGTH_SLACK = 0.02
SUSPICIOUS_BOUTS, SUSPICIOUS_SHARE = 5, 0.6

_WHO = ("agent_id", "target_id", "action")


@dataclass(frozen=True, eq=False)
class Labels:
    """One video's labels in its own frames and animals. Bouts without an actor have NOBODY."""

    bouts: pl.DataFrame
    stretches: tuple[tuple[int, int], ...] | None
    subjects: frozenset[str]
    notes: tuple[str, ...]


def to_frame(seconds: float, fps: float) -> int:
    """Give the frame boundary nearest to a time, so that a rounded time keeps its frame."""
    return math.floor(seconds * fps + 0.5)


def resolve(video: Video, scoring: Scoring, facts: Facts, names: Names) -> Labels:
    """Put one file's labels on a video's frames and animals."""
    if scoring.fault:
        raise scoring.fault
    notes = [*scoring.notes, *_length_notes(video, scoring)]
    rate = _label_rate(video, scoring, facts, notes)
    cast = Cast(video.animals, names)
    marks = _with_known_subjects(scoring, cast)
    rows, watched = [], [_frames(scoring, rate, *stretch) for stretch in scoring.stretches]
    marked = []
    for mark in marks:
        action = cast.action(mark)
        if name_key(action) == SCORED:
            marked.append(_frames(scoring, rate, mark.start, mark.stop))
        elif action != IGNORE:
            agent, target, note = cast.roles(mark, action)
            notes += [note] if note else []
            if IGNORE not in (agent, target):
                rows.append((agent, target, action, *_frames(scoring, rate, mark.start, mark.stop)))
    if unused := sorted({spelt for mark in marks for spelt in cast.unused_modifiers(mark)}):
        notes.append(
            f"Modifiers that name no animal are left out: {listing(unused)}. "
            f"To make one an act of its own, {how_to_map('act', unused[0], 'NAME')}."
        )
    stated = [*facts.scored_frames, *_in_frames(facts.scored_s, video.fps)] or marked or watched
    return Labels(
        pl.DataFrame(rows, BOUT_SCHEMA, orient="row"),
        tuple(stated) or None,
        frozenset(mark.subject for mark in marks if mark.subject),
        tuple(dict.fromkeys(notes)),
    )


def _in_frames(stretches: Iterable[tuple[float, float]], fps: float) -> list[tuple[int, int]]:
    return [(to_frame(start, fps), to_frame(stop, fps)) for start, stop in stretches]


def _length_notes(video: Video, scoring: Scoring) -> list[str]:
    tracked_s = video.stop_frame / video.fps
    if scoring.duration_s and abs(scoring.duration_s - tracked_s) > max(
        1, LENGTH_SLACK * tracked_s
    ):
        return [
            f"The scored video lasts {scoring.duration_s:,.0f} s, but the poses last "
            f"{tracked_s:,.0f} s. Check that they are the same video, and the frame rate."
        ]
    return []


def _label_rate(video: Video, scoring: Scoring, facts: Facts, notes: list[str]) -> float:
    """Choose the rate that turns seconds into frames. Over an hour, 30 for 29.97 is 108 frames."""
    stated = scoring.fps or video.fps
    difference = abs(stated / video.fps - 1)
    if difference <= ROUNDED_RATE:
        return video.fps
    disagreement = f"The labels were made at {stated:g} frames a second, not {video.fps:g}"
    if facts.fps is not None:
        notes.append(f"{disagreement}; the rate in the table of videos is used.")
        return video.fps
    if difference > CLOSE_RATE:
        raise InputError(
            disagreement, "Correct --fps, or give this video's fps in a --metadata table"
        )
    notes.append(f"{disagreement}; their own rate places them. Consider --fps {stated:g}.")
    return stated


def _with_known_subjects(scoring: Scoring, cast: Cast) -> Sequence[Mark]:
    """Clear the subjects that say nothing: a mere channel, or any name for the only animal."""
    subjects = {mark.subject for mark in scoring.marks} - {""}
    unknown = {subject for subject in subjects if cast.find(subject) is None}
    if scoring.channels or (len(subjects) == 1 and cast.could_be_only_animal(*subjects)):
        return [
            mark._replace(subject="", target="" if mark.target == mark.subject else mark.target)
            if mark.subject in unknown
            else mark
            for mark in scoring.marks
        ]
    return scoring.marks


def _frames(scoring: Scoring, rate: float, start: float, stop: float | None) -> tuple[int, int]:
    scale = rate if scoring.unit == "seconds" else 1
    if stop is not None and stop < start:
        raise InputError(
            f"A bout stops at {stop:g} {scoring.unit}, before it starts at {start:g}", "Correct it"
        )
    if max(abs(start), abs(stop or 0)) * scale > MOST_FRAMES:
        raise InputError(
            f"A bout lies at {max(start, stop or 0, key=abs):,.0f} {scoring.unit}, "
            f"and the limit is {MOST_FRAMES:,} frames",
            "Check the unit, and count from the start of the video",
        )
    first = to_frame(start, scale)
    # A point event, or a bout shorter than a frame, still takes the frame in which it falls.
    return first, max(first + 1, to_frame(stop or start, scale))


def combine(labels: Sequence[Labels], scorings: Sequence[Scoring]) -> Labels:
    """Join several files' labels for one video, unless they disagree."""
    merged = labels[0]
    for other in labels[1:]:
        same = set(other.bouts.iter_rows()) == set(merged.bouts.iter_rows())
        shared = other.bouts.join(merged.bouts, on=["agent_id", "action"], how="semi")
        if not same and (len(shared) or other.stretches != merged.stretches):
            raise InputError(
                f"It is scored {len(labels)} times, differently, in "
                + listing(dict.fromkeys(scoring.path.name for scoring in scorings)),
                f"Keep one, or {how_to_map('video', 'FILE_OR_OBSERVATION', IGNORE)}",
            )
        merged = Labels(
            pl.concat([merged.bouts, other.bouts]).unique(maintain_order=True),
            merged.stretches or other.stretches,
            merged.subjects | other.subjects,
            tuple(dict.fromkeys(merged.notes + other.notes)),
        )
    return merged


@dataclass(frozen=True)
class Ethogram:
    """What one lab scores, as all of its labels show it."""

    spellings: Mapping[str, str]
    alone: frozenset[str]
    directed: frozenset[str]
    mutual: frozenset[str]
    subjects: frozenset[str]

    @classmethod
    def of(cls, labels: Sequence[Labels]) -> Ethogram:
        """Collect the acts and the subjects. `Attack` and `attack` take the commoner spelling."""
        roles = {row for one in labels for row in one.bouts[_WHO].iter_rows()}
        uses = Counter(action for one in labels for action in one.bouts["action"])
        usual: dict[str, str] = {}
        spellings = {
            action: usual.setdefault(fold_name(action).rstrip("."), action)
            for action, _ in uses.most_common()
        }
        return cls(
            spellings,
            frozenset(spellings[act] for _, target, act in roles if target == SELF),
            frozenset(spellings[act] for _, target, act in roles if target not in (SELF, NOBODY)),
            frozenset(spellings[act] for agent, _, act in roles if agent == NOBODY),
            frozenset(subject for one in labels for subject in one.subjects),
        )

    def acts(self, cast: Cast, actors: Iterable[str]) -> set[Act]:
        """List what was looked for: every act, in each animal that is ever a subject."""
        named = {*map(cast.find, self.subjects), *actors}
        watched = [animal for animal in cast.animals if animal in named] or cast.animals
        pairs = list(permutations(cast.animals, 2))
        return (
            {Act(agent, SELF, act) for agent in watched for act in self.alone}
            | {Act(a, b, act) for a, b in pairs for act in self.directed if a in watched}
            | {Act(a, b, act) for a, b in pairs for act in self.mutual}
        )


def attach(
    video: Video, labels: Labels, ethogram: Ethogram, facts: Facts, names: Names
) -> tuple[Video, list[str]]:
    """Give a video its labels, and say what was decided on the way."""
    notes, cast = list(labels.notes), Cast(video.animals, names)
    bouts = labels.bouts.with_columns(pl.col("action").replace(dict(ethogram.spellings)))
    directed = bool(ethogram.directed) or not ethogram.mutual
    video = replace(video, directed=directed if facts.directed is None else facts.directed)
    acts = ethogram.acts(cast, bouts["agent_id"].unique())
    if facts.acts is not None:
        acts = facts.listed_acts(cast, among=acts)
    elif absent := sorted({act.action for act in acts} - set(bouts["action"])):
        notes.append(
            f"No bout of {listing(absent)}, which counts as never happening. If nobody looked "
            "for it, list the scored acts in the behaviors_labeled column of --metadata."
        )
    bouts = _assign_mutual(video, bouts, ethogram, notes)
    video = _fit_to_frames(video, _join_overlapping(bouts), labels.stretches, notes)
    if labels.stretches is None:
        notes += _unwatched_notes(video, bouts)
    video = replace(video, scored_acts=frozenset(oriented(video, act) for act in acts))
    if unlisted := {Act(*who) for who in bouts[_WHO].iter_rows()} - (video.scored_acts or set()):
        notes.append(
            f"Bouts of {listing(sorted(','.join(act) for act in unlisted))} are not in "
            "behaviors_labeled, so they are neither learned nor predicted."
        )
    return video, notes


def _unwatched_notes(video: Video, bouts: pl.DataFrame) -> list[str]:
    """Many bouts in one part of a video, and none in the rest, suggest that scoring stopped."""
    if len(bouts) < SUSPICIOUS_BOUTS:
        return []
    first, last = bouts.select(pl.min("start_frame"), pl.max("stop_frame")).row(0)
    if last - first > SUSPICIOUS_SHARE * video.n_frames:
        return []
    return [
        f"All bouts lie between {first / video.fps:,.0f} and {last / video.fps:,.0f} s of "
        f"{video.stop_frame / video.fps:,.0f} s, and the rest counts as nothing happening. If it "
        "was not scored, give scored_start_s and scored_stop_s in --metadata."
    ]


def oriented(video: Video, act: Act) -> Act:
    """Put the earlier animal first, where pair labels name no actor."""
    if video.directed or act.target == SELF:
        return act
    agent, target = sorted(act[:2], key=video.animals.index)
    return Act(agent, target, act.action)


def _assign_mutual(
    video: Video, bouts: pl.DataFrame, ethogram: Ethogram, notes: list[str]
) -> pl.DataFrame:
    """A bout without an actor is the pair's: once if no bout has one, else in both directions."""
    mutual = sorted(bouts.filter(agent_id=NOBODY)["action"].unique())
    if video.directed and (mixed := ethogram.directed.intersection(mutual)):
        raise InputError(
            f"Some bouts of {listing(sorted(mixed))} name a subject and others do not",
            f"Name it in all, {how_to_map('subject', 'No focal subject', 'TRACK')}, "
            "or set directed to false in --metadata",
        )
    if mutual:
        notes.append(
            f"The labels name no actor for {listing(mutual)}, so the pair does it together. "
            f"If one animal acts, {how_to_map('subject', 'No focal subject', 'TRACK')}."
        )
    rows = [
        (*oriented(video, Act(pair[0], pair[1], action)), start, stop)
        for agent, target, action, start, stop in bouts.iter_rows()
        for pair in (permutations(video.animals, 2) if agent == NOBODY else [(agent, target)])
    ]
    return pl.DataFrame(rows, BOUT_SCHEMA, orient="row")


def _join_overlapping(bouts: pl.DataFrame) -> pl.DataFrame:
    """Join the overlapping bouts of one act. Different acts keep their overlaps."""
    reach = pl.col("stop_frame").cum_max().shift(fill_value=-MOST_FRAMES)
    return (
        bouts.sort("start_frame")
        .with_columns(bout=(pl.col("start_frame") >= reach).cum_sum().over(_WHO))
        .group_by(*_WHO, "bout")
        .agg(pl.col("start_frame").min(), pl.col("stop_frame").max())
        .select(BOUT_SCHEMA.names())
    )


def _fit_to_frames(
    video: Video,
    bouts: pl.DataFrame,
    stretches: tuple[tuple[int, int], ...] | None,
    notes: list[str],
) -> Video:
    """Cut the bouts to the frames that are both tracked and scored."""
    frames = bouts["start_frame", "stop_frame"].to_numpy().reshape(-1, 2)
    if video.source is None and len(frames):
        video = _widened(video, frames, notes)
    whole = spans.merge([(video.first_frame, video.stop_frame)])
    watched = whole if stretches is None else spans.intersect(spans.merge(stretches), whole)
    rows, _, kept = spans.overlaps(frames, watched)
    if not len(watched) or (len(frames) and not spans.covered(frames, whole).any()):
        raise InputError(
            f"All that was scored lies outside the poses (frames {video.first_frame:,} to "
            f"{video.stop_frame - 1:,})",
            "Check that the labels are for this video, their unit, and the frame rate",
        )
    if cut := int(np.sum(spans.covered(frames, watched) < spans.lengths(frames))):
        where = "the poses" if stretches is None else "the poses or the scored stretches"
        notes.append(f"Cut or left out for lying outside {where}: {counted(cut, 'bout')}.")
    bouts = bouts[rows].with_columns(start_frame=kept[:, 0], stop_frame=kept[:, 1])
    partly = None if np.array_equal(watched, whole) else tuple(map(tuple, watched.tolist()))
    return replace(video, bouts=bouts.sort("start_frame", *_WHO), scored_stretches=partly)


def _widened(video: Video, frames: spans.Spans, notes: list[str]) -> Video:
    """In an evaluation, a bout that the poses do not reach was missed, and has to count."""
    first = max(min(video.first_frame, int(frames.min())), 0)
    stop = max(video.stop_frame, int(frames.max()))
    if video.n_frames and stop - first > video.n_frames:
        notes.append("Some bouts lie outside the poses, and count as missed.")
    return replace(video, first_frame=first, n_frames=stop - first)
