"""Turn the members' out-of-fold answers into evidence to tune on, and into bouts to score."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.behavior.dataset import SELF, Act, Video
from whenwise.behavior.method.body import Floats
from whenwise.behavior.method.decode import Decoder, Rules, decode, in_order
from whenwise.behavior.method.examples import Example
from whenwise.behavior.method.holdout import Course, Trained
from whenwise.behavior.method.splits import NEVER_HELD_OUT, Split
from whenwise.behavior.method.tuning import EVERY, Evidence, join, learn_decoder, learn_weights


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """One scene's out-of-fold probabilities, as [members, frames] for each scored action.

    A pair whose labels name no actor appears once, with the mean of its two orders.
    """

    example: Example
    undirected: bool
    probabilities: dict[str, NDArray[np.float16]]
    reversed: Example | None


@dataclass(frozen=True, eq=False)
class Trial:
    """All that one specialist's members said of the frames that they had not learned from."""

    scenes: Sequence[_HeldOut]
    evidence: Sequence[Evidence]
    earlier_rules: Rules


def hold_trial(
    course: Course, trained: Mapping[str, Trained], videos: Sequence[Video], split: Split
) -> Trial:
    """Set the members' answers beside each other and beside the labels."""
    scenes = list(_line_up(course, list(trained.values()), videos))
    pieces = defaultdict(list)
    for scene in scenes:
        for piece in _evidence(scene, split):
            pieces[piece.lab, piece.action].append(piece)
    return Trial(scenes, [join(own) for own in pieces.values()], course.earlier_rules)


def cross_decode(
    trials: Sequence[Trial], videos: Sequence[Video], split: Split, weights: Floats | None = None
) -> dict[str, pl.DataFrame]:
    """Decode each fold by rules from the other folds, and by their weights unless given."""
    tables = {
        video.video_id: list[pl.DataFrame]()
        for video, folds in zip(videos, split.folds, strict=True)
        if folds[0] != NEVER_HELD_OUT
    }
    for trial in trials:
        by_video = defaultdict(list)
        for scene in trial.scenes:
            by_video[scene.example.video].append(scene)
        for fold in range(split.count):
            evidence = [one.without(fold) for one in trial.evidence]
            blend = learn_weights(evidence) if weights is None else weights
            decoder = learn_decoder(evidence, blend, trial.earlier_rules)
            for index, scenes in by_video.items():
                if (held_out := split.folds[index] == fold).any():
                    bouts = _decode(videos[index], scenes, held_out, blend, decoder)
                    tables[videos[index].video_id].append(bouts)
    return {video_id: in_order(own) for video_id, own in tables.items()}


def _line_up(
    course: Course, trained: Sequence[Trained], videos: Sequence[Video]
) -> Iterator[_HeldOut]:
    indices = {(one.video, one.agent, one.target): i for i, one in enumerate(course.examples)}

    def stacked(index: int, action: str) -> NDArray[np.float16]:
        nothing = {action: np.zeros(len(course.examples[index].scene), np.float16)}
        return np.array([member.answers.get(index, nothing)[action] for member in trained])

    for index, example in enumerate(course.examples):
        undirected = example.target != SELF and not videos[example.video].directed
        if undirected and example.scene.animals[0] > example.scene.animals[1]:
            continue
        other = indices.get((example.video, example.target, example.agent))
        rows = {action: stacked(index, action) for action in example.labels}
        if undirected and other is not None:
            rows = {action: (row + stacked(other, action)) / 2 for action, row in rows.items()}
        yield _HeldOut(example, undirected, rows, None if other is None else course.examples[other])


def _evidence(scene: _HeldOut, split: Split) -> Iterator[Evidence]:
    example, folds = scene.example, split.folds[scene.example.video]
    frames = np.flatnonzero(example.usable & (folds != NEVER_HELD_OUT))[::EVERY]
    truth = {action: shares[frames] > 0.5 for action, shares in example.labels.items()}
    returned = scene.reversed.labels if scene.reversed else {}
    for action, rows in scene.probabilities.items():
        shared = {other: truth[action] & truth[other] for other in truth if other != action}
        yield Evidence(
            lab=example.scene.lab,
            action=action,
            undirected=scene.undirected,
            probabilities=rows[:, frames].astype(np.float32),
            truth=truth[action],
            mutual=returned.get(action, np.zeros(len(folds)))[frames] > 0.5,
            folds=folds[frames],
            beside={other: folds[frames[both]] for other, both in shared.items()},
        )


def _decode(
    video: Video,
    scenes: Sequence[_HeldOut],
    held_out: NDArray[np.bool_],
    weights: Floats,
    decoder: Decoder,
) -> pl.DataFrame:
    raw, tracked = {}, {}
    for scene in scenes:
        names = (scene.example.agent, scene.example.target)
        tracked[names] = scene.example.usable & held_out
        for action, rows in scene.probabilities.items():
            raw[Act(*names, action)] = weights @ rows.astype(np.float32)
    return decode(video, raw, tracked, decoder.rules(video.lab)).bouts
