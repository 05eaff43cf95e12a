"""Which frames each fold holds out: whole videos and animals where it can, else blocks of time."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.dataset import Video
from whenwise.behavior.method.tracks import RATE, count_frames, to_model_rate
from whenwise.core.errors import counted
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


def split_videos(
    videos: Sequence[Video], digests: Sequence[str], count: int, seed: int, known: Collection[str]
) -> Split:
    """Deal scored videos to folds. Equal `digests` mark copies of one video, which stay together.

    Digests in `known` taught the model that training starts from. Those videos would flatter the
    score, so they are never held out, unless there are no others.
    """
    tested, notes = _choose_tested(digests, known)
    folds = [np.full(count_frames(video), NEVER_HELD_OUT, dtype=np.int8) for video in videos]
    copies = _link([{digests[index]} for index in tested])
    if len(set(copies)) == 1:
        blocks, gap = _blocks_of_time(videos[tested[0]], count)
        for index in tested:  # a copy may have been given another frame rate
            folds[index] = blocks[np.arange(len(folds[index])) * len(blocks) // len(folds[index])]
        notes.append(
            f"With one video to test on, the folds are blocks of time with a gap of "
            f"{gap / RATE:.2g} s. Expect a lower score on other videos and animals."
        )
        return Split(tuple(folds), int(blocks.max()) + 1, None, gap, tuple(notes))
    groups = _link([{digests[index], *_identities(videos[index])} for index in tested])
    if len(set(groups)) == 1:
        groups = copies
        notes.append(
            "Shared animals link all the videos, so folds keep only videos apart. Expect a lower "
            "score on other animals."
        )
    dealt = assign_folds(groups, count, seed, [videos[index].lab for index in tested])
    for index, fold in zip(tested, dealt, strict=True):
        folds[index][:] = fold
    kept_whole = "video" if groups == copies else "animal"
    return Split(tuple(folds), int(dealt.max()) + 1, kept_whole, 0, tuple(notes))


def _choose_tested(digests: Sequence[str], known: Collection[str]) -> tuple[list[int], list[str]]:
    new = [index for index, digest in enumerate(digests) if digest not in known]
    if not new:
        return list(range(len(digests))), [
            "The starting model was trained on these same videos, so the score is too high for "
            "the acts that it knew. Score a new video to test it."
        ]
    if seen := len(digests) - len(new):
        return new, [f"The score omits {counted(seen, 'video')} that taught the starting model."]
    return new, []


def _identities(video: Video) -> set[tuple[str, str]]:
    return {(video.lab, known.identity) for known in video.details.values() if known.identity}


def _link(keys: Sequence[Set[Hashable]]) -> list[int]:
    """Give videos that share a key, directly or through others, the index of the first of them."""
    groups = list(range(len(keys)))
    first_seen: dict[Hashable, int] = {}
    for index, own in enumerate(keys):
        joined = {groups[first_seen.setdefault(key, index)] for key in own} | {index}
        groups = [min(joined) if group in joined else group for group in groups]
    return groups


def _blocks_of_time(video: Video, count: int) -> tuple[NDArray[np.int8], int]:
    """Cut a video into blocks with equal scored time, and choose a gap that leaves most of each."""
    scored = to_model_rate(video.scored_frames(), video) > 0.5
    total = max(int(scored.sum()), 1)
    before = np.minimum(np.cumsum(scored) - scored, total - 1)
    blocks = np.unique(before * count // total, return_inverse=True)[1]
    return blocks.astype(np.int8), int(min(GAP_S * RATE, total / count / 4))
