"""Find the video that a name means, despite what trackers and scoring tools add to names."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from whenwise.behavior.dataset import Video
from whenwise.behavior.formats.scoring import Scoring, file_name
from whenwise.behavior.reading.names import IGNORE, Names, how_to_map, name_key
from whenwise.core.errors import InputError, listing

LENGTH_TOLERANCE_S = 1.0
NO_POSES = "No poses were found for the labels of"

_MOST_COMPARED = 20
_EXTENSIONS = re.compile(
    r"(\.(gz|csv|tsv|txt|xlsx?|h5|hdf5|slp|nwb|parquet|annot|boris|analysis|predictions|pkg"
    r"|mp4|avi|mov|mkv|mpe?g|wmv|m4v|seq|webm|h264))+$",
    re.IGNORECASE,
)
_NETWORKS = "resnet|dlcrnet|mobnet|effnet|hrnet|dekr|rtmpose|cspnext"
_TRACKER_SUFFIX = re.compile(
    rf"(?<=[^_])_?((DLC|DeepCut)_(.*shuffle\d+|(?i:{_NETWORKS})).*|superanimal_.+)$"
)
_SLEAP_PREFIX = re.compile(r"^.+\.\d{3}_(?=.+\.analysis\.)")
_FILLER = re.compile(
    r"([\W_]+(annot(ations?)?|labels?|labell?ed|boris|bento|scored|scoring|events|bouts|tabular"
    r"|aggregated|export|reencoded?|poses?|tracks|tracking|predictions|filtered|dlc|sleap))+$",
    re.IGNORECASE,
)


def without_extensions(name: str) -> str:
    """Drop a file name's extensions, such as `.mp4.predictions.slp`."""
    return _EXTENSIONS.sub("", name) or name


def video_name(name: str) -> str:
    """Recover the video's name from that of a file made from it."""
    return _TRACKER_SUFFIX.sub("", without_extensions(_SLEAP_PREFIX.sub("", file_name(name))))


@dataclass(frozen=True)
class VideoIndex:
    """Videos by their ids and other names, in ever looser spellings."""

    ids: tuple[str, ...]
    names: Names
    by_spelling: Mapping[tuple[int, str], set[str]] = field(repr=False)

    @classmethod
    def of(cls, media: Mapping[str, str | None], names: Names) -> VideoIndex:
        """Index videos by id, and then by the video file that each was tracked in."""
        by_spelling: dict[tuple[int, str], set[str]] = defaultdict(set)
        for video_id, file in media.items():
            spellings = _spellings(video_id)
            for level, spelling in enumerate([*spellings, *(_spellings(file) if file else ())]):
                by_spelling[level, spelling].add(video_id)
        return cls(tuple(media), names, by_spelling)

    def find(self, name: str) -> str | None:
        """Give the id of the one video that a name can mean, IGNORE, or None."""
        meant = self.names.look_up("video", name) or self.names.look_up("video", video_name(name))
        if meant == IGNORE:
            return IGNORE
        for key in enumerate(_spellings(meant or name) * 2):
            if found := self.by_spelling.get(key):
                return next(iter(found)) if len(found) == 1 else None
        return None


def remedy(unmatched: Sequence[str], free: Sequence[str]) -> str:
    """Say how to match names to the `free` videos, with the likeliest pair as the example."""
    for name in map(video_name, unmatched[:_MOST_COMPARED]):
        # cage6 looks like cage7, but is surely another video.
        alike = [video_id for video_id in free if _numbers(video_id) == _numbers(name)]
        for closest in difflib.get_close_matches(name, alike, n=1, cutoff=0.5):
            return how_to_map("video", name, closest)
    return how_to_map("video", video_name(unmatched[0]), "VIDEO")


def _numbers(name: str) -> list[str]:
    return re.findall(r"[1-9]\d*", name)


def _spellings(name: str) -> list[str]:
    plain = video_name(name)
    return [name, plain, name_key(plain), name_key(_FILLER.sub("", plain))]


def match_scorings(
    scorings: Sequence[Scoring], index: VideoIndex, notes: list[str]
) -> dict[str, list[Scoring]]:
    """Give each video its labels, and note the labels that find no video."""
    matched: dict[str, list[Scoring]] = defaultdict(list)
    unmatched = []
    for scoring in scorings:
        found = [video for video in map(index.find, scoring.names) if video]
        if IGNORE in found:
            continue
        if not found and len(scorings) == len(index.ids) == 1 and not scoring.identified:
            found = list(index.ids)
            notes.append(
                f"The labels in {scoring.path.name} are taken to be for {found[0]}, the only "
                f"video, although they go by the name {video_name(scoring.names[0])}."
            )
        if not found:
            unmatched.append(video_name(scoring.names[0]))
        for video_id in _meant_videos(scoring, found, index, notes):
            matched[video_id].append(scoring)
    if unmatched:
        # A video that has labels of its own is never offered those of another.
        free = [video_id for video_id in index.ids if video_id not in matched]
        hint = f" If the names differ, {remedy(unmatched, free)}." if free else ""
        notes.append(f"{NO_POSES} {listing(dict.fromkeys(unmatched))}.{hint}")
    return dict(matched)


def _meant_videos(
    scoring: Scoring, found: list[str], index: VideoIndex, notes: list[str]
) -> Iterable[str]:
    if len(scoring.playlist) > 1:
        return dict.fromkeys(filter(None, map(index.find, scoring.playlist))) or found[:1]
    own = index.find(scoring.path.stem)
    if found and own not in (None, found[0]) and not scoring.identified:
        notes.append(
            f"{scoring.path.name} is named after {own}, but its labels say that they are for "
            f"{found[0]}, and are used there."
        )
    return found[:1]


def on_own_clock(
    scoring: Scoring, video_id: str, index: VideoIndex, videos: Mapping[str, Video]
) -> Scoring:
    """Cut one video's share out of an observation that played several files in turn."""
    played = [index.find(file) for file in scoring.playlist]
    if len(played) < 2 or video_id not in played:
        return scoring
    lengths = scoring.lengths_s or _lengths_from_poses(scoring, played, videos)
    position = played.index(video_id)
    offset, length = sum(lengths[:position]), lengths[position]
    marks = tuple(
        mark._replace(
            start=max(mark.start - offset, 0),
            stop=None if mark.stop is None else min(mark.stop - offset, length),
        )
        for mark in scoring.marks
        if mark.start - offset < length and (mark.start >= offset or (mark.stop or 0) > offset)
    )
    stretches = tuple((start - offset, stop - offset) for start, stop in scoring.stretches)
    own = scoring.playlist[position : position + 1]
    return replace(scoring, marks=marks, stretches=stretches, playlist=own, duration_s=length)


def _lengths_from_poses(
    scoring: Scoring, played: list[str | None], videos: Mapping[str, Video]
) -> tuple[float, ...]:
    """Old exports give only the total, so the poses stand in if they add up to it."""
    tracked = [videos[video_id] for video_id in played if video_id and video_id in videos]
    lengths = tuple(video.stop_frame / video.fps for video in tracked)
    if (
        len(lengths) < len(played)
        or abs(sum(lengths) - (scoring.duration_s or 0)) > LENGTH_TOLERANCE_S
    ):
        raise InputError(
            f"The observation runs through {listing(map(file_name, scoring.playlist))}, "
            "and the export does not say where each one starts",
            "Give the BORIS project file instead, or the whole poses of all these videos",
        )
    return lengths
