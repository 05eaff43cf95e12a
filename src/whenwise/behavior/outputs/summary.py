"""The measures that go into a paper: how often, how long and how soon each act occurred."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from whenwise.behavior import spans
from whenwise.behavior.dataset import Act, Video
from whenwise.behavior.spans import Spans

BIN_S = 60.0
SHORTEST_BIN_S = 1.0

_NAMES = ("video_id", "lab_id", "group", "agent_id", "target_id", "action")
_MEASURES = ("count", "total_s", "mean_duration_s", "latency_s", "percent_time")
BINNED_SCHEMA = pl.Schema(
    dict.fromkeys(_NAMES, pl.String())
    | dict.fromkeys(("bin_start_s", "bin_stop_s", *_MEASURES, "tracked_s"), pl.Float64())
    | {"count": pl.Int64()}
)


def measure(
    video: Video, act: Act, bouts: Spans, tracked: Spans, bin_s: float | None = None
) -> pl.DataFrame:
    """Measure one act in bins of `bin_s` from the video's frame 0, or in a single bin.

    A bout is counted, with its whole duration, in the bin where it starts; its time is shared among
    the bins that it covers. Where the animals were never `tracked`, measures are null and not zero.
    """
    edges = _edges(video, bin_s)
    bins = np.column_stack([edges[:-1], edges[1:]])
    first = np.searchsorted(bouts[:, 0], edges)
    count = np.diff(first)
    frames_begun = np.diff(np.r_[0, np.cumsum(spans.lengths(bouts))][first])
    total, seen = spans.covered(bins, bouts), spans.covered(bins, tracked)
    onset = np.r_[bouts[:, 0], 0][first[:-1]]
    columns = dict(zip(_NAMES, (video.video_id, video.lab, video.group, *act), strict=True)) | {
        "bin_start_s": bins[:, 0] / video.fps,
        "bin_stop_s": bins[:, 1] / video.fps,
        "count": count,
        "total_s": total / video.fps,
        "mean_duration_s": np.where(count, frames_begun / np.maximum(count, 1) / video.fps, np.nan),
        "latency_s": np.where(count, (onset - bins[:, 0]) / video.fps, np.nan),
        "percent_time": 100 * total / np.maximum(seen, 1),
        "tracked_s": seen / video.fps,
    }
    table = pl.DataFrame(columns, schema=BINNED_SCHEMA).fill_nan(None)
    table = table.with_columns(pl.when(pl.col("tracked_s") > 0).then(pl.col(_MEASURES)))
    return table.with_columns(pl.col(pl.Float64).round(3))


def _edges(video: Video, bin_s: float | None) -> Spans:
    """Give the frames that bound the bins, without any bin that ends before the tracks begin."""
    if bin_s is None:
        return np.array([0, video.stop_frame], dtype=np.int64)
    width = max(bin_s * video.fps, 1)
    numbers = np.arange(video.first_frame // width, math.ceil(video.stop_frame / width))
    return np.unique(np.r_[np.rint(numbers * width), video.stop_frame].astype(np.int64))


def scored_totals(videos: Sequence[Video]) -> pl.DataFrame:
    """Give the share of the watched time that a person gave each act, as `time_budget` takes it."""
    rows = []
    for video in videos:
        watched = max(int(video.scored_frames().sum()), 1)
        for act in sorted(video.scored_acts or ()):
            percent = 100 * int(video.act_frames(act).sum()) / watched
            rows.append((video.video_id, video.lab, video.group, *act, percent))
    return pl.DataFrame(
        rows, {name: BINNED_SCHEMA[name] for name in (*_NAMES, "percent_time")}, orient="row"
    )


def time_budget(summary: pl.DataFrame) -> pl.DataFrame:
    """Give each video's seconds of each action per minute of tracking, over all its animals.

    Videos are grouped by `group`, or by lab when no video has one.
    """
    has_groups = summary["group"].is_not_null().any()
    group = pl.col("group").fill_null("no group") if has_groups else pl.col("lab_id")
    per_minute = (pl.col("percent_time") * 60 / 100).sum()
    measured = summary.drop_nulls("percent_time").with_columns(group=group)
    by_video = measured.group_by("group", "video_id", "action").agg(s_per_min=per_minute)
    return by_video.sort("group", "video_id", "action")
