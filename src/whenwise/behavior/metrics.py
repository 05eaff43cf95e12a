"""How well predicted bouts agree with a person's, by frame, by bout and by time.

Every function starts from `align`, so all of them obey the same rules: a prediction counts only for
an act and a stretch that the person scored, and where labels name no actor, neither do predictions.
`predicted` is always a table with `video_id` and the columns of `BOUT_SCHEMA`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from whenwise.behavior import spans
from whenwise.behavior.dataset import BOUT_SCHEMA, Act, Video
from whenwise.behavior.spans import Spans

BOUT_OVERLAP = 0.5  # intersection over union; from one half up, a bout can have only one match
AGREEMENT_Z = 1.96
FEWEST_FOR_CORRELATION = 3
FEWEST_FOR_INTERVAL = 5
RESAMPLES = 1000

_COUNTS = (
    *("labelled_frames", "predicted_frames", "shared_frames"),
    *("labelled_bouts", "predicted_bouts", "matched_bouts"),
)
_TALLY_SCHEMA = pl.Schema(
    dict.fromkeys(("lab_id", "video_id", "action"), pl.String())
    | {"fps": pl.Float64()}
    | dict.fromkeys(_COUNTS, pl.Int64())
)


@dataclass(frozen=True, eq=False)
class Aligned:
    """The labelled and the predicted frames of one act in one video."""

    video: Video
    act: Act
    labelled: Spans
    predicted: Spans


def align(videos: Sequence[Video], predicted: pl.DataFrame) -> Iterator[Aligned]:
    """Set predictions beside labels, for each scored act of each scored video."""
    by_video = predicted.partition_by("video_id", as_dict=True)
    for video in videos:
        if video.bouts is None:
            continue
        labelled = _spans_by_act(video, video.bouts)
        found = _spans_by_act(video, by_video.get((video.video_id,), predicted.clear()))
        scored = {video.oriented(act) for act in video.scored_acts or ()}
        for act in sorted(scored | set(labelled)):
            guesses = found[act] if act in scored else []
            yield Aligned(video, act, _watched(video, labelled[act]), _watched(video, guesses))


def _spans_by_act(video: Video, bouts: pl.DataFrame) -> dict[Act, list[tuple[int, int]]]:
    grouped = defaultdict(list)
    for agent, target, action, start, stop in bouts.select(BOUT_SCHEMA.names()).iter_rows():
        grouped[video.oriented((agent, target, action))].append((start, stop))
    return grouped


def _watched(video: Video, stretches: list[tuple[int, int]]) -> Spans:
    merged = spans.merge(stretches)
    if video.scored_stretches is None:
        return merged
    return spans.intersect(merged, spans.merge(video.scored_stretches))


def tally(videos: Sequence[Video], predicted: pl.DataFrame) -> pl.DataFrame:
    """Count labelled, predicted and agreeing frames and bouts for each video and action."""
    rows = [
        (pair.video.lab, pair.video.video_id, pair.act.action, pair.video.fps, *_count(pair))
        for pair in align(videos, predicted)
    ]
    table = pl.DataFrame(rows, schema=_TALLY_SCHEMA, orient="row")
    return table.group_by("lab_id", "video_id", "action", "fps", maintain_order=True).sum()


def _count(pair: Aligned) -> tuple[int, ...]:
    labelled, predicted = spans.lengths(pair.labelled), spans.lengths(pair.predicted)
    left, right, overlap = spans.overlaps(pair.labelled, pair.predicted)
    shared = spans.lengths(overlap)
    matched = shared >= BOUT_OVERLAP * (labelled[left] + predicted[right] - shared)
    frames = (labelled.sum(), predicted.sum(), shared.sum())
    return (*map(int, frames), len(labelled), len(predicted), int(matched.sum()))


def act_scores(counts: pl.DataFrame, by: Sequence[str] = ("lab_id", "action")) -> pl.DataFrame:
    """Pool a `tally` into precision, recall, F1 and bout F1; each is null where it is 0 / 0."""
    labelled, predicted, shared, *bouts = (pl.col(name) for name in _COUNTS)
    pooled = counts.group_by(*by).agg(pl.col(_COUNTS).sum()).sort(*by)
    return pooled.select(
        *by,
        (shared / predicted).fill_nan(None).alias("precision"),
        (shared / labelled).fill_nan(None).alias("recall"),
        (2 * shared / (labelled + predicted)).fill_nan(None).alias("f1"),
        (2 * bouts[2] / (bouts[0] + bouts[1])).fill_nan(None).alias("bout_f1"),
        *_COUNTS,
    )


def lab_scores(counts: pl.DataFrame) -> pl.DataFrame:
    """Average F1 and bout F1 over the actions that were labelled or predicted in each lab."""
    return act_scores(counts).group_by("lab_id").agg(pl.col("f1", "bout_f1").mean()).sort("lab_id")


def mean_f1(counts: pl.DataFrame, column: str = "f1") -> float:
    """Average a column of `lab_scores` over the labs; 0 when nothing was labelled or predicted."""
    scores = lab_scores(counts)[column].drop_nulls().to_numpy()
    return float(scores.mean()) if len(scores) else 0.0


def f1_interval(counts: pl.DataFrame) -> tuple[float, float] | None:
    """Give a 95% bootstrap interval for `mean_f1`, by drawing videos anew within each lab.

    It is None when a lab has too few videos for their spread to mean anything.
    """
    rng, scores = np.random.default_rng(0), []
    for lab in counts.sort("lab_id", "video_id").partition_by("lab_id"):
        video, action = (lab[name].rank("dense").to_numpy() - 1 for name in ("video_id", "action"))
        n_videos = int(video.max()) + 1
        if n_videos < FEWEST_FOR_INTERVAL:
            return None
        shared, either = np.zeros((2, n_videos, action.max() + 1))
        shared[video, action] = 2 * lab["shared_frames"]
        either[video, action] = lab["labelled_frames"] + lab["predicted_frames"]
        drawn = rng.multinomial(n_videos, np.full(n_videos, 1 / n_videos), RESAMPLES)
        scores.append(np.ma.divide(drawn @ shared, drawn @ either).mean(axis=1))
    means = np.ma.vstack(scores).mean(axis=0).compressed() if scores else ()
    return tuple(np.quantile(means, [0.025, 0.975]).tolist()) if len(means) else None


def competition_score(videos: Sequence[Video], predicted: pl.DataFrame) -> float:
    """Compute the MABe 2025 score: frame F1 by action, averaged within labs, then over labs.

    Like the competition's scorer, and unlike `mean_f1`, it passes over a scored video that has no
    labelled bout. Unlike that scorer, it accepts two actions on one frame.
    """
    eventful = [video for video in videos if video.bouts is not None and len(video.bouts)]
    return mean_f1(tally(eventful, predicted))


def seconds_by_video(counts: pl.DataFrame) -> pl.DataFrame:
    """Turn a `tally` into the labelled and predicted seconds of each video and action."""
    return counts.select(
        "lab_id",
        "video_id",
        "action",
        labelled_s=pl.col("labelled_frames") / pl.col("fps"),
        predicted_s=pl.col("predicted_frames") / pl.col("fps"),
    )


def time_agreement(counts: pl.DataFrame) -> pl.DataFrame:
    """Compare time per video for each action: bias, 95% limits of agreement and Pearson's r."""
    error = pl.col("predicted_s") - pl.col("labelled_s")
    correlation = pl.corr("labelled_s", "predicted_s").fill_nan(None)
    by_action = seconds_by_video(counts).group_by("action")
    return by_action.agg(
        videos=pl.len(),
        mean_labelled_s=pl.col("labelled_s").mean(),
        bias_s=error.mean(),
        lower_limit_s=error.mean() - AGREEMENT_Z * error.std(),
        upper_limit_s=error.mean() + AGREEMENT_Z * error.std(),
        correlation=pl.when(pl.len() >= FEWEST_FOR_CORRELATION).then(correlation),
    ).sort("action")


def confusions(videos: Sequence[Video], predicted: pl.DataFrame) -> pl.DataFrame:
    """Count frames by labelled and predicted action, for the same agent and target.

    A null stands for no action. Where actions overlap, a frame counts in each of their cells.
    """
    frames: dict[tuple[str | None, str | None], int] = defaultdict(int)
    for _, group in groupby(align(videos, predicted), lambda pair: (pair.video, pair.act[:2])):
        pairs = list(group)
        labelled = spans.merge(np.concatenate([pair.labelled for pair in pairs]))
        found = spans.merge(np.concatenate([pair.predicted for pair in pairs]))
        for pair in pairs:
            frames[pair.act.action, None] += _outside(pair.labelled, found)
            frames[None, pair.act.action] += _outside(pair.predicted, labelled)
            for other in pairs:
                shared = spans.covered(pair.labelled, other.predicted).sum()
                frames[pair.act.action, other.act.action] += int(shared)
    schema = pl.Schema({"labelled": pl.String(), "predicted": pl.String(), "frames": pl.Int64()})
    rows = [(*cell, count) for cell, count in frames.items() if count]
    table = pl.DataFrame(rows, schema=schema, orient="row")
    return table.sort("labelled", "predicted", nulls_last=True)


def _outside(first: Spans, second: Spans) -> int:
    return int(spans.lengths(spans.subtract(first, second)).sum())


def direction_accuracy(videos: Sequence[Video], predicted: pl.DataFrame) -> float | None:
    """Give the share of found pair bouts that name the right actor; None if there is none.

    A predicted bout is found when it overlaps a labelled bout of that action between those two
    animals. It is right when more of the overlap has its direction than the reverse. Only acts
    scored in both directions count, since the others cannot be wrong.
    """
    pairs = {(pair.video, pair.act): pair for pair in align(videos, predicted)}
    right = found = 0
    for (video, (agent, target, action)), pair in pairs.items():
        if reverse := pairs.get((video, Act(target, agent, action))):
            forwards = spans.covered(pair.predicted, pair.labelled)
            backwards = spans.covered(pair.predicted, reverse.labelled)
            right += int((forwards > backwards).sum())
            found += int((forwards + backwards > 0).sum())
    return right / found if found else None
