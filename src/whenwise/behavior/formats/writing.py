"""Write a simulated video as a tracker would, for the demo."""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np
import polars as pl

from whenwise.behavior.dataset import Video
from whenwise.behavior.formats.deeplabcut import COORDINATES

SCORER = "DLC_resnet50_simulatedshuffle1_100000"


def write_deeplabcut(video: Video, path: Path) -> None:
    """Write the poses as a DeepLabCut CSV file for several animals."""
    poses = video.raw_poses()
    likelihood = np.where(np.isnan(poses[..., :1]), np.float32(np.nan), np.float32(1))
    values = np.concatenate([poses, likelihood], axis=-1).reshape(video.n_frames, -1)
    columns = [(SCORER, a, p, c) for a in video.animals for p in video.parts for c in COORDINATES]
    rows = pl.DataFrame(values, orient="row").fill_nan(None)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        header = zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True)
        csv.writer(file, lineterminator="\n").writerows(header)
    with path.open("ab") as body:
        rows.with_row_index(offset=video.first_frame).write_csv(body, include_header=False)
