"""Choose the bouts that a report plays: typical ones of each action, and the worst errors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from whenwise.behavior import spans
from whenwise.behavior.dataset import Act, Video
from whenwise.behavior.metrics import BOUT_OVERLAP, Aligned, align
from whenwise.behavior.spans import Spans

MOST_CLIPS = 30
AGREED, FALSE_ALARM, MISSED = "agreed", "worst false alarm", "worst miss"
SAMPLES = {"surest": 1.0, "typical": 0.5, "least sure": 0.0}  # quantiles of confidence


@dataclass(frozen=True, eq=False)
class Clip:
    """One bout to play. `tracks` holds all the bouts of its act, by who found them."""

    kind: str
    video: Video
    act: Act
    start: int
    stop: int
    tracks: Mapping[str, Spans]


def sample_clips(videos: Sequence[Video], bouts: pl.DataFrame) -> list[Clip]:
    """Pick the surest, a typical and the least sure predicted bout of each action."""
    by_id = {video.video_id: video for video in videos}
    by_action = []
    commonest_first = bouts.sort(-pl.len().over("action").cast(int), "action", "confidence")
    for found in commonest_first.partition_by("action"):
        kinds = {round(share * (len(found) - 1)): kind for kind, share in SAMPLES.items()}
        by_action.append([_sample(kind, by_id, found, row) for row, kind in kinds.items()])
    return _within_limit(by_action)


def _sample(kind: str, videos: Mapping[str, Video], bouts: pl.DataFrame, row: int) -> Clip:
    bout = bouts.row(row, named=True)
    act = Act(bout["agent_id"], bout["target_id"], bout["action"])
    tracks = {"Predicted": spans.of_act(bouts.filter(video_id=bout["video_id"]), act)}
    return Clip(
        kind, videos[bout["video_id"]], act, bout["start_frame"], bout["stop_frame"], tracks
    )


def error_clips(videos: Sequence[Video], predicted: pl.DataFrame) -> list[Clip]:
    """Pick, for each action, the longest stretch that was agreed, falsely found and missed."""
    best: dict[str, dict[str, tuple[float, Clip]]] = defaultdict(dict)
    for pair in align(videos, predicted):
        chosen = best[pair.act.action]
        for seconds, clip in _extremes(pair):
            if clip.kind not in chosen or seconds > chosen[clip.kind][0]:
                chosen[clip.kind] = (seconds, clip)
    kinds = (AGREED, FALSE_ALARM, MISSED)
    # The player opens on the first clip, which should show an act that the model has learned.
    names = sorted(best, key=lambda name: (-best[name].get(AGREED, (0,))[0], name))
    return _within_limit(
        [[best[name][kind][1] for kind in kinds if kind in best[name]] for name in names]
    )


def _extremes(pair: Aligned) -> Iterator[tuple[float, Clip]]:
    tracks = {"Scored": pair.labelled, "Predicted": pair.predicted}
    for kind, bouts, others in (
        (AGREED, pair.labelled, pair.predicted),
        (FALSE_ALARM, pair.predicted, pair.labelled),
        (MISSED, pair.labelled, pair.predicted),
    ):
        # The ragged end of a bout that was mostly found is no error worth watching.
        agreed = spans.covered(bouts, others) >= BOUT_OVERLAP * spans.lengths(bouts)
        if kind == AGREED:
            pieces = spans.intersect(bouts[agreed], others)
        else:
            pieces = spans.subtract(bouts[~agreed], others)
        if len(pieces):
            start, stop = pieces[np.argmax(spans.lengths(pieces))].tolist()
            clip = Clip(kind, pair.video, pair.act, start, stop, tracks)
            yield (stop - start) / pair.video.fps, clip


def _within_limit(by_action: Sequence[Sequence[Clip]]) -> list[Clip]:
    """With many actions, show fewer clips of each before leaving an action out."""
    each = max(MOST_CLIPS // max(len(by_action), 1), 1)
    return [clip for clips in by_action for clip in clips[:each]][:MOST_CLIPS]
