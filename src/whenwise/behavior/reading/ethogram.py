"""Settle what each lab looked for, and give each video its bouts, scored acts and stretches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import polars as pl

from whenwise.behavior import spans
from whenwise.behavior.dataset import BOUT_SCHEMA, SELF, Act, Video
from whenwise.behavior.formats.points import MOST_FRAMES
from whenwise.behavior.reading.journal import Journal
from whenwise.behavior.reading.labelling import Labels
from whenwise.behavior.reading.metadata import Facts
from whenwise.behavior.reading.names import Names, how_to_map
from whenwise.behavior.reading.subjects import NOBODY, Cast
from whenwise.core.columns import fold_name
from whenwise.core.errors import InputError, counted, listing

SUSPICIOUS_BOUTS, SUSPICIOUS_SHARE = 5, 0.6

_WHO = ("agent_id", "target_id", "action")


@dataclass(frozen=True)
class Ethogram:
    """What one lab scores, as all of its labels show it."""

    spellings: Mapping[str, str]
    alone: frozenset[str]
    directed: frozenset[str]
    mutual: frozenset[str]
    subjects: frozenset[str]

    @classmethod
    def of(cls, labels: Sequence[Labels], known: Iterable[str]) -> Ethogram:
        """Collect the acts and the subjects.

        `Attack` and `attack` are one act, spelt as in `known`, or else in the commoner way.
        """
        roles = {row for one in labels for row in one.bouts[_WHO].iter_rows()}
        uses = Counter(action for one in labels for action in one.bouts["action"])
        usual: dict[str, str] = {}
        spellings = {
            action: usual.setdefault(fold_name(action).rstrip("."), action)
            for action in (*known, *(action for action, _ in uses.most_common()))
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


def attach_labels(
    labelled: Mapping[Video, Labels],
    facts: Mapping[str, Facts],
    names: Names,
    actions: Sequence[str],
    journal: Journal,
) -> list[Video]:
    """Give videos their labels. What counts as scored is settled lab by lab.

    `actions` are those of a model, whose spellings the labels take on.
    """
    listed = [act[-1] for video in labelled for act in facts[video.video_id].acts or ()]
    known = [*actions, *(names.look_up("act", action) or action for action in listed)]
    ethograms = {
        lab: Ethogram.of([one for video, one in labelled.items() if video.lab == lab], known)
        for lab in {video.lab for video in labelled}
    }

    def attach(video: Video) -> Video:
        own = facts[video.video_id], names.within(video.video_id)
        video, notes = _attach(video, labelled[video], ethograms[video.lab], *own)
        journal.by_video[video.video_id] += notes
        return video

    return journal.each(attach, labelled, lambda video: labelled[video].source)


def _attach(
    video: Video, labels: Labels, ethogram: Ethogram, facts: Facts, names: Names
) -> tuple[Video, list[str]]:
    """Give a video its labels, and say what was decided on the way."""
    notes, cast = list(labels.notes), Cast(video.animals, names)
    bouts = labels.bouts.with_columns(pl.col("action").replace(dict(ethogram.spellings)))
    directed = bool(ethogram.directed) or not ethogram.mutual
    video = replace(video, directed=directed if facts.directed is None else facts.directed)
    acts = ethogram.acts(cast, bouts["agent_id"].unique())
    if facts.acts is not None:
        spelt = tuple((*act[:-1], ethogram.spellings.get(act[-1], act[-1])) for act in facts.acts)
        acts = replace(facts, acts=spelt).listed_acts(cast, among=acts)
    elif absent := sorted({act.action for act in acts} - set(bouts["action"])):
        notes.append(
            f"No bout of {listing(absent)}, which counts as never happening. If nobody looked "
            "for it, list the scored acts in the behaviors_labeled column of --metadata."
        )
    bouts = _assign_mutual(video, bouts, ethogram, notes)
    video = _fit_to_frames(video, _join_overlapping(bouts), labels.stretches, notes)
    if labels.stretches is None:
        notes += _unwatched_notes(video, bouts)
    video = replace(video, scored_acts=frozenset(map(video.oriented, acts)), agents_listed=True)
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
        (*video.oriented((pair[0], pair[1], action)), start, stop)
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
