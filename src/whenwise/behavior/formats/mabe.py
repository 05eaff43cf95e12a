"""The MABe 2025 layout: `train.csv` beside `train_tracking/` and `train_annotation/`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from whenwise.behavior.formats.points import Point, Points, blank_values, check_size
from whenwise.core.errors import InputError, listing

TRACKING_COLUMNS = ("video_frame", "mouse_id", "bodypart", "x", "y")
SPLITS = ("train", "test")
ROWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Layout:
    """One split of a MABe folder, such as `train`, and the table that lists its videos."""

    root: Path
    split: str
    table: Path

    def folder(self, kind: str) -> Path:
        """The folder of the `tracking` or `annotation` files."""
        return self.root / f"{self.split}_{kind}"

    def files(self, kind: str) -> list[Path]:
        """The `tracking` or `annotation` files of all labs."""
        found = sorted(self.folder(kind).glob("*/*.parquet"))
        return [path for path in found if not path.name.startswith(".")]


def layouts_at(path: Path) -> list[Layout]:
    """List the splits that a folder holds, `train` first, or the one that a table describes."""
    root = path if path.is_dir() else path.parent
    layouts = [
        _layout(root, split)
        for split in dict.fromkeys([*SPLITS, path.stem])
        if _has_files(root, split)
    ]
    if path.is_dir():
        return layouts
    if not layouts or path.suffix.lower() != ".csv":
        return []
    if own := [layout for layout in layouts if layout.table == path]:
        return own
    # A selection of rows saved under another name; a table of bouts or poses is not one.
    with path.open("rb") as file:
        lists_videos = b"frames_per_second" in file.readline(100_000)
    return [Layout(root, layouts[0].split, path)] if lists_videos else []


def _has_files(root: Path, split: str) -> bool:
    return (root / f"{split}_tracking").is_dir() or (root / f"{split}_annotation").is_dir()


def _layout(root: Path, split: str) -> Layout:
    """A split without a table takes the other's, as when `train.csv` was renamed `test.csv`."""
    spare = [other for other in SPLITS if split in SPLITS and not _has_files(root, other)]
    tables = [root / f"{name}.csv" for name in (split, *spare)]
    return Layout(root, split, next(filter(Path.exists, tables), tables[0]))


def layout_around(path: Path) -> Layout | None:
    """Find the split that a tracking or annotation file, or a folder of them, belongs to."""
    for folder in (path, *path.parents[:2]):
        split, _, kind = folder.name.rpartition("_")
        if split and kind in ("tracking", "annotation") and folder.is_dir():
            layout = _layout(folder.parent, split)
            if split in SPLITS or layout.table.exists():
                return layout
    return None


def animal_name(mouse_id: object) -> str:
    """Name an animal as `behaviors_labeled` does: 1 is `mouse1`."""
    text = str(mouse_id).strip().removesuffix(".0")
    return f"mouse{int(text)}" if text.isdecimal() else text


def read_tracking(path: Path) -> Points:
    """Read a table with one row for each point that was found, in pieces to spare memory."""
    rows = _scan(path)
    summary = (
        rows.group_by("mouse_id", "bodypart")
        .agg(first=pl.col("video_frame").min(), last=pl.col("video_frame").max())
        .sort("mouse_id", "bodypart")
        .collect(engine="streaming")
    )
    check_size(len(summary), 1)
    first, last = summary.select(pl.col("first").min(), pl.col("last").max()).row(0)
    if first < 0:
        raise InputError(
            "It has negative frame numbers, as when a long video overflows 16-bit integers",
            "Save video_frame as 32-bit integers",
        )
    check_size(last + 1, 1)
    values = blank_values(last - first + 1, len(summary))
    columns = summary.select("mouse_id", "bodypart").with_row_index("column").lazy()
    numbered = rows.join(columns, on=["mouse_id", "bodypart"])
    for piece in numbered.collect_batches(chunk_size=ROWS_AT_ONCE):
        frames = piece["video_frame"].to_numpy() - first
        values[frames, piece["column"].to_numpy()] = piece["x", "y", "likelihood"].to_numpy()
    names = (Point(animal_name(m), p) for m, p in summary["mouse_id", "bodypart"].iter_rows())
    return Points(tuple(names), values, first)


def column_names(path: Path) -> list[str]:
    """List a Parquet file's columns; none if it cannot be read."""
    try:
        return pl.scan_parquet(path, glob=False).collect_schema().names()
    except (pl.exceptions.PolarsError, OSError):
        return []


def _scan(path: Path) -> pl.LazyFrame:
    present = column_names(path)
    if not present:
        raise InputError("The Parquet file is damaged or cut short", "Copy it again")
    if absent := [name for name in TRACKING_COLUMNS if name not in present]:
        raise InputError(
            f"The table lacks {listing(absent)}",
            f"A tracking table has the columns {listing(TRACKING_COLUMNS)}",
        )
    likelihood = pl.col("likelihood") if "likelihood" in present else pl.lit(None)
    return (
        pl.scan_parquet(path, glob=False)
        .select(
            pl.col("video_frame").cast(pl.Int64),
            pl.col("mouse_id"),
            pl.col("bodypart").cast(pl.String),
            pl.col("x", "y").cast(pl.Float32),
            likelihood.cast(pl.Float32).alias("likelihood"),
        )
        .drop_nulls(TRACKING_COLUMNS[:3])
    )
