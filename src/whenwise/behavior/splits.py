"""Which frames each fold holds out: whole videos and animals where it can, else blocks of time."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.dataset import Video
from whenwise.behavior.tracks import RATE, count_frames, to_model_rate
from whenwise.core.folds import assign_folds

NEVER_HELD_OUT = -1
GAP_S = 5.0


@dataclass(frozen=True, eq=False)
class Split:
    """The fold of each model frame of each video.

    Attributes:
        kept_whole: What no fold divides, in words; None when folds are blocks of time.
        gap: Frames on either side of a held-out block that its fold does not learn from.
    """

    folds: tuple[NDArray[np.int8], ...]
    count: int
    kept_whole: str | None
    gap: int = 0
    notes: tuple[str, ...] = ()

    def learnable(self, video: int, fold: int | None) -> NDArray[np.bool_]:
        """Mark the frames of a video that a fold may learn from; None stands for the final fit."""
        allowed = np.ones(len(self.folds[video]), dtype=bool)
        if fold is not None and len(held_out := np.flatnonzero(self.folds[video] == fold)):
            allowed[max(held_out[0] - self.gap, 0) : held_out[-1] + self.gap + 1] = False
        return allowed


def split_videos(videos: Sequence[Video], count: int, seed: int, known: Collection[int]) -> Split:
    """Deal scored videos to folds.

    Those in `known` taught the model that training starts from. They would flatter the score, so
    they are never held out, unless there are no others.
    """
    notes = []
    tested = [index for index in range(len(videos)) if index not in known]
    if not tested:
        tested = list(range(len(videos)))
        notes.append(
            "The starting model was trained on these same videos, so the score is too high for "
            "the acts that it knew. Score a new video to test it."
        )
    elif known:
        notes.append(f"{len(known)} videos taught the starting model, so the score omits them.")
    folds = [np.full(count_frames(video), NEVER_HELD_OUT, dtype=np.int8) for video in videos]
    if len(tested) == 1:
        folds[tested[0]], gap = _blocks_of_time(videos[tested[0]], count)
        notes.append(
            f"With one video to test on, the folds are blocks of time with a gap of "
            f"{gap / RATE:.2g} s. Expect a lower score on other videos and animals."
        )
        return Split(tuple(folds), int(folds[tested[0]].max()) + 1, None, gap, tuple(notes))
    groups, kept_whole = _linked_by_animals([videos[index] for index in tested]), "animal"
    if len(set(groups)) == 1:
        notes.append(
            "Shared animals link all the videos, so folds keep only videos apart. Expect a lower "
            "score on other animals."
        )
    if len(set(groups)) in (1, len(groups)):
        groups, kept_whole = list(range(len(tested))), "video"
    dealt = assign_folds(groups, count, seed, [videos[index].lab for index in tested])
    for index, fold in zip(tested, dealt, strict=True):
        folds[index][:] = fold
    return Split(tuple(folds), int(dealt.max()) + 1, kept_whole, 0, tuple(notes))


def _linked_by_animals(videos: Sequence[Video]) -> list[int]:
    """Give videos one number if they share an animal, directly or through other videos."""
    groups = list(range(len(videos)))
    first_seen: dict[tuple[str, str], int] = {}
    for index, video in enumerate(videos):
        for identity in sorted({known.identity or "" for known in video.details.values()} - {""}):
            kept, merged = (
                groups[first_seen.setdefault((video.lab, identity), index)],
                groups[index],
            )
            groups = [kept if group == merged else group for group in groups]
    return groups


def _blocks_of_time(video: Video, count: int) -> tuple[NDArray[np.int8], int]:
    """Cut a video into blocks with equal scored time, and choose a gap that leaves most of each."""
    scored = to_model_rate(video.scored_frames(), video) > 0.5
    total = max(int(scored.sum()), 1)
    before = np.minimum(np.cumsum(scored) - scored, total - 1)
    blocks = np.unique(before * count // total, return_inverse=True)[1]
    return blocks.astype(np.int8), int(min(GAP_S * RATE, total / count / 4))
