"""Read a study: pose files, label files, the table of videos and the mapping of names."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from whenwise.behavior.dataset import DEFAULT_LAB, MAX_GAP_S, SELF, Study, Video
from whenwise.behavior.formats.dispatch import read_scorings
from whenwise.behavior.formats.mabe import animal_name
from whenwise.behavior.formats.points import MOST_FRAMES
from whenwise.behavior.formats.scoring import Scoring
from whenwise.behavior.reading import labelling
from whenwise.behavior.reading.animals import UNNAMED_ANIMAL
from whenwise.behavior.reading.ethogram import attach_labels
from whenwise.behavior.reading.journal import Journal
from whenwise.behavior.reading.loading import Tracked, load_files
from whenwise.behavior.reading.matching import (
    NO_POSES,
    VideoIndex,
    match_scorings,
    on_own_clock,
    remedy,
    video_name,
)
from whenwise.behavior.reading.metadata import Facts, check_rate, read_metadata
from whenwise.behavior.reading.names import IGNORE, natural_order, read_names
from whenwise.behavior.reading.search import Search
from whenwise.behavior.reading.subjects import Cast
from whenwise.core.errors import InputError, listing, require_some
from whenwise.core.files import Inputs
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.tables import TableSource

MIN_CONFIDENCE = 0.3


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """What the files themselves do not say.

    Attributes:
        fps: The frame rate of the videos for which no table gives one. None is ever assumed.
        metadata: A table with a row for each video.
        names: A table with the columns kind, name and means.
        min_confidence: A point that the tracker scores lower counts as missing.
        max_gap_s: The longest gap in a point's track that is bridged.
        actions: A model's acts. Labels that differ from one only in case or spacing mean it.
    """

    fps: float | None = None
    metadata: TableSource | None = None
    names: TableSource | None = None
    min_confidence: float = MIN_CONFIDENCE
    max_gap_s: float = MAX_GAP_S
    notation: Notation = AS_WRITTEN
    actions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.fps is not None:
            check_rate(self.fps, "--fps")
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"--min-confidence is {self.min_confidence:g}", "Give 0 to 1")
        if not 0 <= self.max_gap_s < math.inf:
            raise InputError(f"--max-gap is {self.max_gap_s:g}", "Give seconds, 0 or more")

    def with_tracking(self, min_confidence: float | None, max_gap_s: float | None) -> ReadOptions:
        """Change the options on doubtful and missing points, where values are given."""
        return replace(
            self,
            min_confidence=self.min_confidence if min_confidence is None else min_confidence,
            max_gap_s=self.max_gap_s if max_gap_s is None else max_gap_s,
        )


DEFAULTS = ReadOptions()


def read_videos(
    inputs: Inputs,
    labels: Inputs | None = None,
    options: ReadOptions = DEFAULTS,
    with_labels: bool = True,
) -> Study:
    """Read pose files, folders of them or a MABe layout, with the labels that belong to them.

    A file that cannot be used becomes a failure of the study, and a video whose labels cannot be
    used stays in it unscored. It is an error if that leaves no video, or none of `labels`.
    """
    study = survey(inputs, labels, options, with_labels)
    if labels is not None:
        _require_labels(study, labels)
    return study


def survey(
    inputs: Inputs, labels: Inputs | None, options: ReadOptions, with_labels: bool = True
) -> Study:
    """Read as `read_videos` does, but also describe a study in which no labels could be used."""
    reader = _Reader(options)
    tracked = reader.load(inputs, "train" if with_labels else "test")
    reader.facts = {one.file.video_id: one.file.facts for one in tracked}
    scorings, label_facts = reader.read_label_files(labels) if labels is not None else ([], {})
    index = reader.index({one.file.video_id: one.media for one in tracked}, label_facts)
    matched = match_scorings(scorings, index, reader.journal.notes)
    if with_labels and labels is None:
        annotated = [(one.file.video_id, one.file.annotation) for one in tracked]
        matched = {name: reader.scorings_in([file]) for name, file in annotated if file}
    videos = reader.journal.each(
        partial(reader.tracked_video, matched), tracked, lambda one: one.file.path
    )
    require_some(len(videos), reader.journal.failures)
    return reader.study(videos, matched, index)


def read_labels(
    labels: Inputs, predicted: Sequence[Video] = (), options: ReadOptions = DEFAULTS
) -> Study:
    """Read the labels of the `predicted` videos, or of every video if none is given.

    `labels` is a label file, a folder of them, or a MABe folder or any part of its annotation.
    The study's videos are the scored ones, and have no poses.
    """
    reader = _Reader(options)
    scorings, label_facts = reader.read_label_files(labels)
    reader.facts = {video.video_id: _facts_of(video) for video in predicted} or {
        video_name(scoring.names[0]): Facts() for scoring in scorings
    }
    media = dict.fromkeys(reader.facts) | {video.video_id: video.media for video in predicted}
    index = reader.index(media, label_facts)
    matched = match_scorings(scorings, index, reader.journal.notes)
    if predicted:
        videos = [reader.predicted_video(video) for video in predicted]
    else:
        videos = reader.journal.each(partial(reader.labelled_video, matched), list(matched), str)
    study = reader.study(videos, matched, index)
    _require_labels(study, labels)
    return replace(study, videos=study.scored)


def _facts_of(video: Video) -> Facts:
    return Facts(
        lab=video.lab,
        directed=None if video.directed else False,
        acts=video.listed_acts,
    )


def _require_labels(study: Study, labels: Inputs) -> None:
    require_some(len(study.scored), study.failures)
    if not study.scored:
        unmatched = [note for note in study.notes if note.startswith(NO_POSES)]
        raise InputError(
            f"None of these labels is for {listing((v.video_id for v in study.videos), most=4)}",
            " ".join(unmatched) or "Check that they hold bouts, and the rows of --names",
            labels,
        )


class _Reader:
    """One reading of a study, which gathers failures and notes as it goes."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.names = read_names(options.names, options.notation)
        self.journal = Journal()
        self.facts: dict[str, Facts] = {}
        tables = (options.metadata, options.names)
        paths = frozenset(Path(one).resolve() for one in tables if isinstance(one, str | Path))
        self.search = Search(options.notation, paths, self.journal)

    def load(self, inputs: Inputs, split: str) -> list[Tracked]:
        files = self.search.pose_files(inputs, split)
        tracked = load_files(files, self.names, self.options.min_confidence, self.journal)
        require_some(len(tracked), self.journal.failures)
        if not tracked:
            raise InputError("It holds no tracking file", "Check the folder", inputs)
        return tracked

    def read_label_files(self, labels: Inputs) -> tuple[list[Scoring], dict[str, Facts]]:
        files, facts = self.search.label_files(labels)
        return [
            replace(scoring, identified=True) if scoring.path.stem in facts else scoring
            for scoring in self.scorings_in(files)
        ], facts

    def scorings_in(self, files: Sequence[Path]) -> list[Scoring]:
        read = partial(read_scorings, notation=self.options.notation)
        return [scoring for found in self.journal.each(read, files, str) for scoring in found]

    def index(
        self, media: Mapping[str, str | None], label_facts: Mapping[str, Facts]
    ) -> VideoIndex:
        """Lay the tables' facts over those of the files, and index the videos by all names."""
        index = VideoIndex.of(media, self.names)
        self._add_facts(label_facts, index)
        if self.options.metadata is not None:
            stated, unused = read_metadata(self.options.metadata, self.options.notation)
            found, strangers = self._add_facts(stated, index)
            if unused:
                self.journal.notes.append(
                    f"These columns of --metadata are not used: {listing(unused)}."
                )
            if rowless := [video_id for video_id in media if video_id not in found]:
                hint = f" If the names differ, {remedy(strangers, rowless)}." if strangers else ""
                self.journal.notes.append(f"--metadata has no row for {listing(rowless)}.{hint}")
        stated_media = {name: self.facts[name].media or file for name, file in media.items()}
        return VideoIndex.of(stated_media, self.names)

    def _add_facts(
        self, stated: Mapping[str, Facts], index: VideoIndex
    ) -> tuple[set[str], list[str]]:
        """Give the videos that got facts, and the names that mean no video."""
        meant = {name: index.find(name) for name in stated}
        for name, video_id in meant.items():
            if video_id and video_id != IGNORE:
                self.facts[video_id] = self.facts[video_id].updated(stated[name])
        return set(filter(None, meant.values())), [name for name in stated if not meant[name]]

    def _rate(self, video_id: str, in_poses: float | None, scorings: Sequence[Scoring]) -> float:
        in_labels = next((scoring.fps for scoring in scorings if scoring.fps), None)
        fps = self.facts[video_id].fps or self.options.fps or in_poses or in_labels
        if fps is None:
            raise InputError(
                "Its frame rate is not known, and none is ever assumed",
                f"Give --fps, or a row for {video_id} with its fps in a --metadata table",
            )
        for other, where in ((self.options.fps, "--fps"), (in_poses, "the pose file")):
            if other and abs(other / fps - 1) > labelling.ROUNDED_RATE:
                note = f"The frame rate used is {fps:g}, although {where} says {other:g}."
                self.journal.by_video[video_id].append(note)
        return check_rate(fps)

    def tracked_video(self, matched: Mapping[str, list[Scoring]], tracked: Tracked) -> Video:
        video_id = tracked.file.video_id
        self.journal.by_video[video_id] += tracked.notes
        video = Video(
            video_id,
            self._rate(video_id, tracked.fps, matched.get(video_id, ())),
            tracked.animals,
            tracked.parts,
            tracked.n_frames,
            tracked.source,
            tracked.first_frame,
            max_gap_s=self.options.max_gap_s,
            path=tracked.file.path,
            media=tracked.media,
        )
        return self.described(video)

    def predicted_video(self, video: Video) -> Video:
        """In an evaluation, a mouse that was never tracked has bouts too, all of them missed."""
        cast = Cast(video.animals, self.names.within(video.video_id))
        animals = (*video.animals, *self.facts[video.video_id].absent_animals(cast))
        return self.described(replace(video, source=None, animals=animals))

    def labelled_video(self, matched: Mapping[str, list[Scoring]], video_id: str) -> Video:
        """Make a video of which nothing is known but its labels."""
        facts, scorings = self.facts[video_id], matched[video_id]
        named = {
            *(name for one in scorings for m in one.marks for name in (m.subject, m.target)),
            *(name for act in facts.acts or () for name in act[:-1]),
        }
        animals = sorted({*map(animal_name, named)} - {"", SELF}, key=natural_order)
        fps = self._rate(video_id, None, scorings)
        n_frames = min(round((facts.duration_s or 0) * fps), MOST_FRAMES)
        return self.described(
            Video(video_id, fps, tuple(animals) or (UNNAMED_ANIMAL,), (), n_frames)
        )

    def described(self, video: Video) -> Video:
        """Add to a video what the tables say of it."""
        facts = self.facts[video.video_id]
        cast = Cast(video.animals, self.names.within(video.video_id))
        details, strangers = facts.animal_details(cast)
        if strangers and video.source:
            self.journal.by_video[video.video_id].append(
                f"The details of {listing(strangers)} are not used, since the tracks are "
                f"{listing(video.animals)}. Name the columns after the tracks."
            )
        video = replace(
            video,
            lab=facts.lab or DEFAULT_LAB,
            px_per_cm=facts.px_per_cm or video.px_per_cm,
            group=facts.group or video.group,
            directed=facts.directed is not False,
            arena=facts.arena,
            details=details,
            media=facts.media or video.media,
            bouts=None,
            scored_stretches=tuple(labelling.stated_stretches(facts, video.fps)) or None,
        )
        return facts.limit_acts(video, cast)

    def study(
        self, videos: Sequence[Video], matched: Mapping[str, list[Scoring]], index: VideoIndex
    ) -> Study:
        """Give the videos their labels, and close the journal."""
        by_id = {video.video_id: video for video in videos}
        scored = [video for video in videos if matched.get(video.video_id)]

        def resolve(video: Video) -> tuple[Video, labelling.Labels]:
            own = [on_own_clock(s, video.video_id, index, by_id) for s in matched[video.video_id]]
            facts, names = self.facts[video.video_id], self.names.within(video.video_id)
            labels = [labelling.resolve(video, scoring, facts, names) for scoring in own]
            media = video.media or next(iter(own[0].playlist), None)
            return replace(video, media=media), labelling.combine(labels, own)

        labelled = self.journal.each(
            resolve, scored, lambda video: labelling.source_of(matched[video.video_id][0], video)
        )
        attached = attach_labels(
            dict(labelled), self.facts, self.names, self.options.actions, self.journal
        )
        if scored and (unscored := [v.video_id for v in videos if not matched.get(v.video_id)]):
            self.journal.notes.append(f"No labels were found for {listing(unscored)}.")
        self.search.note_unused()
        return self.journal.study([*(by_id | {v.video_id: v for v in attached}).values()])
