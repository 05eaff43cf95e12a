"""`bouts.csv` and `videos.csv`, which `predict` writes and `evaluate` reads back."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from whenwise.behavior.dataset import BOUT_SCHEMA, DEFAULT_LAB, Video
from whenwise.behavior.formats.points import MOST_FRAMES
from whenwise.behavior.reading.metadata import Facts, read_metadata
from whenwise.behavior.reading.names import Names
from whenwise.behavior.reading.subjects import Cast
from whenwise.core.cells import numbers
from whenwise.core.columns import require_columns
from whenwise.core.errors import InputError
from whenwise.core.options import AS_WRITTEN
from whenwise.core.tables import read_table

_NAMES = ("video_id", "agent_id", "target_id", "action")
_FRAMES = ("start_frame", "stop_frame")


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


def recall_bouts(path: Path) -> pl.DataFrame:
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


def describe_videos(videos: Sequence[Video]) -> pl.DataFrame:
    """Make `videos.csv`, from which `recall_videos` knows the videos without their poses."""
    rows = [
        {
            "video_id": video.video_id,
            "lab": video.lab,
            "group": video.group,
            "fps": video.fps,
            "px_per_cm": video.px_per_cm,
            "first_frame": video.first_frame,
            "n_frames": video.n_frames,
            "directed": video.directed,
            "animals": _as_json(video.animals),
            "parts": _as_json(video.parts),
            "behaviors_labeled": None
            if video.listed_acts is None
            else _as_json([",".join(act) for act in video.listed_acts]),
            "media": video.media,
        }
        for video in videos
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _as_json(names: Sequence[str]) -> str:
    return json.dumps(list(names), ensure_ascii=False)


def recall_videos(path: Path) -> list[Video]:
    """Read `videos.csv` back."""
    facts, _ = read_metadata(path, AS_WRITTEN)
    table = read_table(path, text=("video_id",))
    try:
        return [_recalled(row, facts[row["video_id"]]) for row in table.iter_rows(named=True)]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("It is not as predict wrote it", "Run predict again", path) from error


def _recalled(row: dict[str, Any], facts: Facts) -> Video:
    video = Video(
        row["video_id"],
        float(row["fps"]),
        tuple(json.loads(row["animals"])),
        tuple(json.loads(row["parts"])),
        int(row["n_frames"]),
        first_frame=int(row["first_frame"]),
        lab=facts.lab or DEFAULT_LAB,
        px_per_cm=facts.px_per_cm,
        group=facts.group,
        directed=facts.directed is not False,
        media=facts.media,
    )
    return facts.limit_acts(video, Cast(video.animals, Names()))
