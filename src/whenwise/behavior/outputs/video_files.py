"""The two large files that a prediction has for each video: probabilities and skeletons."""

from __future__ import annotations

import io
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from whenwise.behavior.dataset import Video

PROBABILITIES, SKELETONS = "probabilities", "skeletons"


def as_parquet(table: pl.DataFrame) -> bytes:
    """Compress a table, so that it is cheap to send from a worker and to hold."""
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression_level=1, statistics=False)
    return buffer.getvalue()


@dataclass(eq=False)
class VideoFiles:
    """Files kept under `root` as they come, or in memory when nothing is to be written.

    Attributes:
        names: Each video's file name, without the suffix.
    """

    root: Path | None
    names: dict[str, str]
    held: dict[str, bytes] = field(default_factory=dict)

    def put(self, video_id: str, files: Mapping[str, bytes]) -> None:
        """Keep one video's files, given by kind."""
        for kind, data in files.items():
            name = self._name(kind, video_id)
            if self.root is None:
                self.held[name] = data
            else:
                (self.root / kind).mkdir(exist_ok=True)
                (self.root / name).write_bytes(data)

    def scan(self, kind: str, video_id: str) -> pl.LazyFrame:
        """Open one file."""
        name = self._name(kind, video_id)
        if self.root is None:
            return pl.scan_parquet(self.held[name])
        return pl.scan_parquet(self.root / name, glob=False)

    def sketch(self, video: Video) -> pl.LazyFrame | None:
        """Open a video's skeletons; None where they were deleted or damaged."""
        try:
            poses = self.scan(SKELETONS, video.video_id)
            return poses if "frame" in poses.collect_schema() else None
        except (KeyError, OSError, pl.exceptions.PolarsError):
            return None

    def copy_to(self, folder: Path) -> None:
        """Write all the files under `folder`, unless they are there already."""
        for kind in () if folder == self.root else (PROBABILITIES, SKELETONS):
            (folder / kind).mkdir()
            for name in (self._name(kind, video_id) for video_id in self.names):
                if self.root is None:
                    (folder / name).write_bytes(self.held[name])
                else:
                    shutil.copyfile(self.root / name, folder / name)

    def _name(self, kind: str, video_id: str) -> str:
        return f"{kind}/{self.names[video_id]}.parquet"
