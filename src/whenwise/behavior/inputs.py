"""What the verbs accept as input, and the table of bouts that they hand to one another."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeGuard, cast

import polars as pl

from whenwise.behavior import checking
from whenwise.behavior.dataset import BOUT_SCHEMA, Study, Video
from whenwise.behavior.formats.points import MOST_FRAMES
from whenwise.behavior.reading import ReadOptions, read_videos
from whenwise.core.cells import numbers
from whenwise.core.columns import require_columns
from whenwise.core.errors import InputError, listing
from whenwise.core.files import Inputs
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.result import Check
from whenwise.core.tables import TableSource, read_table

Videos = Inputs | Sequence[Video]
"""Pose files, folders of them, a MABe folder, or videos in memory such as simulated ones."""

_NAMES = ("video_id", "agent_id", "target_id", "action")
_FRAMES = ("start_frame", "stop_frame")


def in_memory(inputs: Videos) -> TypeGuard[Sequence[Video]]:
    """Say whether the inputs are videos and not paths."""
    return isinstance(inputs, list | tuple) and any(isinstance(one, Video) for one in inputs)


def with_tracking(
    options: ReadOptions, min_confidence: float | None, max_gap: float | None
) -> ReadOptions:
    """Change the options on doubtful and missing points, where the user gave them."""
    return replace(
        options,
        min_confidence=options.min_confidence if min_confidence is None else min_confidence,
        max_gap_s=options.max_gap_s if max_gap is None else max_gap,
    )


def open_study(
    inputs: Videos, labels: Inputs | None, options: ReadOptions, with_labels: bool = True
) -> Study:
    """Read the inputs, or take videos in memory as they are."""
    if not in_memory(inputs):
        return read_videos(cast(Inputs, inputs), labels, options, with_labels)
    if any(given is not None for given in (labels, options.fps, options.metadata, options.names)):
        raise InputError(
            "Videos in memory carry their own labels, frame rate and names",
            "Leave out labels, fps, metadata and names",
        )
    if repeated := [name for name, n in Counter(v.video_id for v in inputs).items() if n > 1]:
        raise InputError(f"Several videos are named {listing(repeated)}", "Give each its own id")
    kept = [replace(video, max_gap_s=options.max_gap_s) for video in inputs]
    unscored = [replace(video, bouts=None) for video in kept]
    return Study(tuple(kept if with_labels else unscored))


def check(
    inputs: Inputs,
    *,
    labels: Inputs | None = None,
    fps: float | None = None,
    metadata: TableSource | None = None,
    names: TableSource | None = None,
    min_confidence: float | None = None,
    max_gap: float | None = None,
    notation: Notation = AS_WRITTEN,
) -> Check:
    """Read the files as `train` would, and say what was understood and what is wrong."""
    usual = ReadOptions(fps, metadata, names, notation=notation)
    return checking.check(inputs, labels, with_tracking(usual, min_confidence, max_gap))


def bout_table(videos: Sequence[Video], bouts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Join each video's bouts, which have a confidence, into the form of `bouts.csv`."""
    tables = [
        bouts[video.video_id]
        .sort("start_frame", "agent_id", "target_id", "action")
        .select(
            pl.lit(video.video_id, pl.String).alias("video_id"),
            *(pl.col(name).cast(kind) for name, kind in BOUT_SCHEMA.items()),
            start_s=(pl.col("start_frame") / video.fps).round(4),
            stop_s=(pl.col("stop_frame") / video.fps).round(4),
            confidence=pl.col("confidence").cast(pl.Float64).round(4),
        )
        for video in videos
    ]
    return pl.concat(tables).with_row_index("row_id")


def read_bout_table(path: Path) -> pl.DataFrame:
    """Read `bouts.csv` back, even after a spreadsheet has saved it."""
    wanted = (*_NAMES, *_FRAMES)
    table = require_columns(read_table(path, wanted, _NAMES, allow_empty=True), wanted, path)
    bouts = table.select(pl.col(_NAMES).cast(str), *(numbers(table[n], path) for n in _FRAMES))
    start, stop = map(pl.col, _FRAMES)
    sound = start.is_between(0, stop) & (stop <= MOST_FRAMES) & (start % 1 + stop % 1 == 0)
    whole = pl.all_horizontal(pl.all().is_not_null())
    if len(faulty := bouts.select(~(whole & sound)).to_series().arg_true()):
        raise InputError(
            f"Bout {faulty[0] + 1} lacks a value, or its frames are not whole numbers in order "
            f"from 0 to {MOST_FRAMES:,}",
            "Correct it, or run predict again",
            path,
        )
    return bouts.cast(dict.fromkeys(_FRAMES, pl.Int64))
