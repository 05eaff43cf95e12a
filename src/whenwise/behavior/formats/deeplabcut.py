"""DeepLabCut's CSV and HDF5 tables. Lightning Pose writes the same CSV."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.behavior.formats.hdf import as_text, plain_containers, read_array, read_texts
from whenwise.behavior.formats.points import (
    Point,
    Points,
    blank_values,
    check_size,
    frame_span,
)
from whenwise.core.cells import MISSING
from whenwise.core.errors import InputError
from whenwise.core.text import find_separator, read_text, split_rows

if TYPE_CHECKING:
    import h5py

COORDINATES = ("x", "y", "likelihood")
KEYS = ("df_with_missing", "df", "tracks")
ROWS_AT_ONCE = 100_000

_MOST_HEADER_ROWS = 4
_TAIL_BYTES = 2**17
_GAPS = [spelling for gap in MISSING for spelling in {gap, gap.upper(), gap.title()}]

Column = Sequence[str]
"""A column's names, from the scorer down to the coordinate."""


def has_header(rows: Sequence[Sequence[str]]) -> bool:
    """Say whether the first rows of a table hold the header of a pose file."""
    return _header_end(rows) is not None


def _header_end(rows: Sequence[Sequence[str]]) -> int | None:
    for position, row in enumerate(rows):
        if position and [cell.casefold() for cell in row[1:3]] == ["x", "y"]:
            return position + 1 if row[0].casefold() in ("coords", "") else None
    return None


def read_csv(path: Path) -> Points:
    """Read a pose table. As the tracker wrote it, it is streamed; resaved, it is read as text."""
    with path.open("rb") as file:
        head = [line.decode(errors="replace") for line in islice(file, _MOST_HEADER_ROWS)]
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        last_line = file.read().rpartition(b"\n")[2]
    if len(head) > 1 and head[0].startswith("scorer,") and "\ufffd" not in "".join(head):
        rows = list(csv.reader(head))
        if end := _header_end(rows):
            try:
                return _read_body(
                    path, rows[:end], ",", last_line.count(b",") if last_line else None
                )
            except pl.exceptions.PolarsError:
                pass  # quoted decimal commas or stray spaces, which the text route mends
    return _read_resaved(path)


def _read_resaved(path: Path) -> Points:
    text = read_text(path)
    separator = find_separator(text)
    rows = split_rows(text, separator)
    end = _header_end(rows)
    if end is None:
        raise InputError(
            "This is not a DeepLabCut or Lightning Pose table: it has no `coords` header row",
            "Give the file as the tracker wrote it; from SLEAP, the .slp or analysis HDF5 file",
        )
    last_line = text.rpartition("\n")[2]
    try:
        return _read_body(
            text.encode(), rows[:end], separator, last_line.count(separator) if last_line else None
        )
    except pl.exceptions.PolarsError:
        raise InputError(
            "Below its header it has cells that are not numbers, or rows that are too long",
            "Give the file as the tracker wrote it",
        ) from None


def _read_body(
    source: Path | bytes, header: list[list[str]], separator: str, last_separators: int | None
) -> Points:
    """Read the rows twice, for the frame numbers and then in pieces, so that a day's file fits."""
    filled = [row for row in header if any(row)]
    levels = (
        filled[-3:] if any(row[0].casefold() == "individuals" for row in filled) else filled[-2:]
    )
    columns = list(zip(*(row[1:] for row in levels), strict=False))
    rows = _scan(source, len(header), len(columns) + 1, separator)
    frames = rows.select("0").collect(engine="streaming").to_series().to_numpy()
    cut_short = last_separators is not None and last_separators < len(columns)
    frames = frames[:-1] if cut_short else frames
    pieces = rows.head(len(frames)).drop("0").collect_batches(chunk_size=ROWS_AT_ONCE)
    notes = ("The file ends in the middle of a row, so it may be cut short.",) if cut_short else ()
    return _assemble(columns, frames, (piece.to_numpy() for piece in pieces), notes)


def _scan(source: Path | bytes, skip: int, width: int, separator: str) -> pl.LazyFrame:
    resaved = isinstance(source, bytes)
    types = {str(i): pl.Float32() if i else pl.Float64() for i in range(width)}
    rows = pl.scan_csv(
        source,
        has_header=False,
        skip_lines=skip,
        separator=separator,
        schema=dict.fromkeys(types, pl.String()) if resaved else types,
        glob=False,
        raise_if_empty=False,
    )
    if resaved:
        cells = pl.all().str.strip_chars().str.replace(",", ".", literal=True)
        rows = rows.select(cells.replace(_GAPS, None)).cast(pl.Schema(types))
    return rows.filter(pl.col("0").is_not_null())


def _assemble(
    columns: Sequence[Column],
    frames: NDArray[Any],
    pieces: Iterable[NDArray[Any]],
    notes: tuple[str, ...] = (),
) -> Points:
    """Place rows by their frame number, and columns by their names."""
    slots: dict[int, int] = {}
    points: dict[Point, int] = {}
    for position, (*levels, part, coordinate) in enumerate(columns):
        if coordinate.casefold() in COORDINATES:
            point = points.setdefault(Point(levels[-1] if levels else "", part), len(points))
            slots[position] = 3 * point + COORDINATES.index(coordinate.casefold())
    if len(set(slots.values())) < len(slots):
        raise InputError("Two of its columns have the same names", "Give each point its own name")
    first, n_frames = frame_span(frames)
    values = blank_values(n_frames, len(points))
    rows, done = frames.astype(np.int64) - first, 0
    for piece in pieces:
        placed = np.full((len(piece), 3 * len(points)), np.nan, dtype=np.float32)
        placed[:, list(slots.values())] = piece[:, list(slots)]
        values[rows[done : done + len(piece)]] = placed.reshape(len(piece), len(points), 3)
        done += len(piece)
    if any(column[-1] == "z" for column in columns):
        notes = (*notes, "The poses are three-dimensional; only x and y are used.")
    return Points(tuple(points), values, first, notes=notes)


def read_hdf(file: h5py.File) -> Points:
    """Read the table that pandas stored, in its `table` or its `fixed` layout."""
    tables = [name for name, item in file.items() if "pandas_type" in item.attrs]
    chosen = [key for key in KEYS if key in tables][:1] or tables
    if len(chosen) != 1:
        raise InputError(
            "The HDF5 file holds no DeepLabCut table, SLEAP analysis or NWB poses",
            "Give the file as the tracker wrote it",
        )
    group = file[chosen[0]]
    return _read_table_layout(group["table"]) if "table" in group else _read_fixed_layout(group)


def _read_table_layout(table: h5py.Dataset) -> Points:
    blocks = [name for name in table.dtype.names if name.startswith("values_block")]
    blocks = [name for name in blocks if table.dtype[name].base.kind in "fiu"]
    stored = [name for block in blocks for name in plain_containers(table.attrs[f"{block}_kind"])]
    check_size(len(table), len(stored) // 3)

    def pieces() -> Iterator[NDArray[Any]]:
        for start in range(0, len(table), ROWS_AT_ONCE):
            rows = table[start : start + ROWS_AT_ONCE]
            yield np.column_stack([rows[block] for block in blocks])

    return _assemble(_without_scorer(stored), table["index"], pieces())


def _read_fixed_layout(group: h5py.Group) -> Points:
    blocks = [name.removesuffix("_values") for name in group if name.endswith("_values")]
    blocks = [block for block in blocks if group[f"{block}_values"].dtype.kind in "fiu"]
    stored = [name for block in blocks for name in _fixed_names(group, f"{block}_items")]
    # Frames that were labelled for training have an index of several levels, and no `axis1`.
    frames = read_array(group["axis1"]) if "axis1" in group else np.array([""])
    check_size(len(frames), len(stored) // 3)
    pieces = (
        np.column_stack([group[f"{b}_values"][start : start + ROWS_AT_ONCE] for b in blocks])
        for start in range(0, len(frames), ROWS_AT_ONCE)
    )
    return _assemble(_without_scorer(stored), frames, pieces)


def _fixed_names(group: h5py.Group, key: str) -> list[Column]:
    levels = []
    for level in range(int(group.attrs.get(f"{key}_nlevels", 0))):
        names = read_texts(group[f"{key}_level{level}"])
        levels.append([names[code] for code in read_array(group[f"{key}_label{level}"])])
    return list(zip(*levels, strict=True))


def _without_scorer(columns: Sequence[Any]) -> list[Column]:
    flat = all(isinstance(level, str | bytes | int) for column in columns for level in column)
    if not flat or any(isinstance(column, str) or len(column) not in (3, 4) for column in columns):
        raise InputError(
            "Its columns are not named by scorer, body part and coordinate",
            "Give the file as the tracker wrote it",
        )
    return [[as_text(level) for level in column[1:]] for column in columns]
