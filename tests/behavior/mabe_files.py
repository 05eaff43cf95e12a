"""Write videos in the MABe layout."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from whenwise.behavior.dataset import SELF, Video
from whenwise.core.export import write_csv


def write_mabe(videos: Sequence[Video], folder: Path, split: str = "train") -> None:
    """Write videos, with their labels, in the MABe layout. Animals are numbered in their order."""
    for video in videos:
        for kind, table in (("tracking", _tracking(video)), ("annotation", _annotation(video))):
            if table is not None:
                path = folder / f"{split}_{kind}" / video.lab / f"{video.video_id}.parquet"
                path.parent.mkdir(parents=True, exist_ok=True)
                table.write_parquet(path)
    rows = pl.DataFrame([_row(video) for video in videos], infer_schema_length=None)
    write_csv(rows, folder / f"{split}.csv")


def _numbers(video: Video) -> dict[str, int]:
    return {animal: number for number, animal in enumerate(video.animals, start=1)}


def _tracking(video: Video) -> pl.DataFrame:
    poses = video.raw_poses()
    frame, animal, part = np.nonzero(~np.isnan(poses[..., 0]))
    found = poses[frame, animal, part]
    return pl.DataFrame(
        {
            "video_frame": (frame + video.first_frame).astype(np.int32),
            "mouse_id": (animal + 1).astype(np.int8),
            "bodypart": pl.Series(video.parts).gather(part),
            "x": found[:, 0],
            "y": found[:, 1],
        }
    )


def _annotation(video: Video) -> pl.DataFrame | None:
    if video.bouts is None:
        return None
    target = pl.when(pl.col("target_id") == SELF).then("agent_id").otherwise("target_id")
    numbered = pl.col("agent_id", "target_id").replace_strict(_numbers(video), return_dtype=pl.Int8)
    return video.bouts.with_columns(target_id=target).with_columns(numbered)


def _row(video: Video) -> dict[str, Any]:
    mice = {animal: f"mouse{number}" for animal, number in _numbers(video).items()} | {SELF: SELF}
    acts = sorted(f"{mice[a]},{mice[t]},{action}" for a, t, action in video.scored_acts or ())
    columns = {"identity": "id", "age_weeks": "age"}
    return {
        "lab_id": video.lab,
        "video_id": video.video_id,
        "group": video.group,
        "frames_per_second": video.fps,
        "video_duration_sec": video.stop_frame / video.fps,
        "pix_per_cm_approx": video.px_per_cm,
        "video_width_pix": video.arena.video_width_px,
        "video_height_pix": video.arena.video_height_px,
        "arena_width_cm": video.arena.width_cm,
        "arena_height_cm": video.arena.height_cm,
        "arena_shape": video.arena.shape,
        "arena_type": video.arena.kind,
        "directed": video.directed,
        "body_parts_tracked": json.dumps(video.parts),
        "behaviors_labeled": None if video.scored_acts is None else json.dumps(acts),
    } | {
        f"{mice[animal]}_{columns.get(name, name)}": value
        for animal, details in video.details.items()
        for name, value in asdict(details).items()
    }
