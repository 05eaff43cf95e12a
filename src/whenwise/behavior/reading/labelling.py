"""Put what a video's label files say on its own frames and animals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from whenwise.behavior.dataset import BOUT_SCHEMA, Video
from whenwise.behavior.formats.points import MOST_FRAMES
from whenwise.behavior.formats.scoring import Mark, Scoring
from whenwise.behavior.reading.metadata import Facts
from whenwise.behavior.reading.names import IGNORE, Names, how_to_map, name_key
from whenwise.behavior.reading.subjects import Cast
from whenwise.core.errors import InputError, listing

SCORED = "scored"
"""The act whose bouts mark the stretches that a person watched."""

ROUNDED_RATE = 3e-4  # BORIS writes 23.976 as 23.98
CLOSE_RATE = 0.01  # 29.97 against 30
LENGTH_SLACK = 0.02


@dataclass(frozen=True, eq=False)
class Labels:
    """One video's labels in its own frames and animals. Bouts without an actor have NOBODY."""

    source: str
    bouts: pl.DataFrame
    stretches: tuple[tuple[int, int], ...] | None
    subjects: frozenset[str]
    notes: tuple[str, ...]


def source_of(scoring: Scoring, video: Video) -> str:
    """Name one video's labels in a message, since a file may hold those of many."""
    return f"{scoring.path} (for {video.video_id})"


def _to_frame(seconds: float, fps: float) -> int:
    """Give the frame boundary nearest to a time, so that a rounded time keeps its frame."""
    return math.floor(seconds * fps + 0.5)


def resolve(video: Video, scoring: Scoring, facts: Facts, names: Names) -> Labels:
    """Put one file's labels on a video's frames and animals."""
    if scoring.fault:
        raise scoring.fault
    notes = [*scoring.notes, *_length_notes(video, scoring)]
    rate = _label_rate(video, scoring, facts, notes)
    absent = facts.absent_animals(Cast(video.animals, names))
    cast = Cast(video.animals, names, absent)
    if absent:
        notes.append(f"There is no track for {listing(absent)}, whose bouts are left out.")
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
    stated = stated_stretches(facts, video.fps) or marked or watched
    return Labels(
        source_of(scoring, video),
        pl.DataFrame(rows, BOUT_SCHEMA, orient="row"),
        tuple(stated) or None,
        frozenset(mark.subject for mark in marks if mark.subject),
        tuple(dict.fromkeys(notes)),
    )


def stated_stretches(facts: Facts, fps: float) -> list[tuple[int, int]]:
    """Give the frames that the table of videos says were scored; empty if it does not say."""
    timed = [(_to_frame(start, fps), _to_frame(stop, fps)) for start, stop in facts.scored_s]
    return [*facts.scored_frames, *timed]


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
    first = _to_frame(start, scale)
    # A point event, or a bout shorter than a frame, still takes the frame in which it falls.
    return first, max(first + 1, _to_frame(stop or start, scale))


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
            merged.source,
            pl.concat([merged.bouts, other.bouts]).unique(maintain_order=True),
            merged.stretches or other.stretches,
            merged.subjects | other.subjects,
            tuple(dict.fromkeys(merged.notes + other.notes)),
        )
    return merged
