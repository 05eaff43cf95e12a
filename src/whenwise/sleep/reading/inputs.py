"""From what the user names to recordings, one piece of work at a time.

A piece is a file, a table in memory, or one series of a Parquet file too big to hold.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl

from whenwise.core.columns import find_column
from whenwise.core.dates import settle_date_order
from whenwise.core.errors import Failure, InputError, attempt, counted, listing, require_some
from whenwise.core.files import Inputs, as_paths, list_files
from whenwise.core.options import Notation
from whenwise.core.run import Run
from whenwise.core.tables import PARQUET_SUFFIXES, TABLE_SUFFIXES, TableSource, read_table
from whenwise.sleep import devices
from whenwise.sleep.clock import HOUR_S, Clock, offset_text
from whenwise.sleep.reading.epoch_tables import KNOWN_NAMES, TIME_NAMES, has_movement, to_series
from whenwise.sleep.reading.zones import Zones
from whenwise.sleep.series import ID_NAMES, Series

Outcome = TypeVar("Outcome")
Recordings = Inputs | TableSource | Sequence[TableSource]

MOST_ROWS_AT_ONCE = 1_000_000
# Reading frees the GIL most of the time, so starting processes pays only for a larger batch.
MOST_FOR_THREADS = 24
LABEL_MARKS = ("event", "onset", "wakeup", "stage", "night")


@dataclass(frozen=True)
class Part:
    """The rows of a Parquet file among which one series lies."""

    id_column: str
    id_value: object
    first: int
    last: int


@dataclass(frozen=True)
class Source:
    """One piece of input.

    Attributes:
        name: The series id, if the input states none.
        named: Whether the user named this very file. One that is only in a folder that they
            named is passed over if it is some other table.
    """

    data: Path | pl.DataFrame
    name: str
    zones: Zones
    notation: Notation
    named: bool = True
    part: Part | None = None

    def __str__(self) -> str:
        return str(self.data) if isinstance(self.data, Path) else f"the {self.name}"


@dataclass(frozen=True)
class Recording:
    """A series, where it came from, and what its reader has to say about it."""

    series: Series
    source: Source
    warnings: tuple[str, ...] = ()


@dataclass
class Batch(Generic[Outcome]):
    """Does the same work on every recording, and keeps note of the inputs that gave none."""

    sources: Sequence[Source]
    work: Callable[[Recording], Outcome]
    failures: list[Failure] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)

    def stream(self, run: Run, label: str) -> Iterator[Outcome]:
        """Yield each recording's outcome in order, or raise if there is none at all."""
        done, threads = 0, len(self.sources) <= MOST_FOR_THREADS
        finished = run.stream(partial(_process, self.work), self.sources, label, threads)
        for source, outcomes in zip(self.sources, finished, strict=True):
            if not outcomes:
                self.passed_over.append(Path(str(source)).name)
            for outcome in outcomes:
                if isinstance(outcome, Failure):
                    self.failures.append(outcome)
                else:
                    done += 1
                    yield outcome
        require_some(done, self.failures)
        if not done:
            raise InputError(
                f"There is no recording among {listing(self.passed_over)}",
                "Give device files, or tables of timestamp with anglez and enmo, or with activity",
            )

    def notes(self) -> list[str]:
        """Say which files were passed over."""
        files = self.passed_over
        return [f"Passed over, as they hold no movement signal: {listing(files)}."] if files else []


def find_sources(inputs: Recordings, zones: Zones, notation: Notation) -> list[Source]:
    """List the pieces of work in files and folders, and in polars or pandas tables."""
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    paths = [one for one in given if isinstance(one, str | os.PathLike)]
    tables = [one for one in given if not isinstance(one, str | os.PathLike)]
    sources = list(_file_sources(paths, zones, notation)) if paths or not tables else []
    for number, table in enumerate(tables, start=1):
        name = f"table_{number}" if len(tables) > 1 else "table"
        rows = read_table(table, text=ID_NAMES, notation=notation)
        sources.append(Source(rows, name, zones, notation))
    return sources


def _file_sources(paths: Inputs, zones: Zones, notation: Notation) -> Iterator[Source]:
    named = set(as_paths(paths))
    files = list_files(paths, {*devices.SUFFIXES, *TABLE_SUFFIXES})
    for file, name in zip(files, _names(files), strict=True):
        for part in _parts(file) or (None,):
            yield Source(file, name, zones, notation, file in named, part)


def distinct_id(series_id: str, taken: Collection[str]) -> str:
    """Number an id that another recording already has."""
    candidate, copy = series_id, 1
    while candidate in taken:
        copy += 1
        candidate = f"{series_id}_{copy}"
    return candidate


def read_source(source: Source) -> list[Recording | Failure]:
    """Read every recording of a source: none, if it is some other table in a folder."""
    if isinstance(source.data, Path) and not source.part and devices.is_device_file(source.data):
        return [_read_device(source.data, source)]
    table = _read_epochs(source)
    if table is None:
        return []
    groups = _split(table, source.name)
    if len(groups) > 1 and (times := find_column(table, *TIME_NAMES, "date")):
        source = replace(source, notation=settle_date_order([table[times]], source.notation))
    if len(groups) == 1 and not source.part:
        return [_from_rows(source, group) for group in groups.items()]
    return [
        attempt(partial(_from_rows, source), group, f"{source}, series {group[0]}")
        for group in groups.items()
    ]


def _process(work: Callable[[Recording], Outcome], source: Source) -> list[Outcome | Failure]:
    recordings = attempt(read_source, source, source)
    if isinstance(recordings, Failure):
        return [recordings]
    several = len(recordings) > 1 or source.part
    return [
        one
        if isinstance(one, Failure)
        else attempt(work, one, f"{source}, series {one.series.series_id}" if several else source)
        for one in recordings
    ]


def _names(files: Sequence[Path]) -> list[str]:
    """Name each file by its stem, adding its folders or its suffix where stems are alike."""

    def stem(file: Path) -> str:
        return Path(file.name.removesuffix(".gz")).stem

    by_stem: dict[str, list[Path]] = {}
    for file in files:
        by_stem.setdefault(stem(file), []).append(file)
    names = {}
    for alike in by_stem.values():
        root = os.path.commonpath([file.parent for file in alike])
        in_folder = Counter(file.parent for file in alike)
        for file in alike:
            last = file.name if in_folder[file.parent] > 1 else stem(file)
            names[file] = "_".join([*file.parent.relative_to(root).parts, last])
    return [os.fsencode(names[file]).decode(errors="replace") for file in files]


def _parquet_columns(data: Path | pl.DataFrame) -> list[str] | None:
    """Look at a Parquet file's columns without reading it; None for anything else."""
    if not isinstance(data, Path) or data.suffix.lower() not in PARQUET_SUFFIXES:
        return None
    try:
        return pl.scan_parquet(data, glob=False).collect_schema().names()
    except (pl.exceptions.PolarsError, OSError):
        return None  # reading it as a table reports what is wrong with it


def _parts(file: Path) -> list[Part]:
    """Locate each series in a big Parquet file, reading nothing but its ids."""
    columns = _parquet_columns(file) or []
    try:
        name = find_column(columns, *ID_NAMES)
        rows = pl.scan_parquet(file, glob=False)
        if not (name and has_movement(columns)):
            return []
        if (height := rows.select(pl.len()).collect().item()) <= MOST_ROWS_AT_ONCE:
            return []
        row = pl.col("row number")
        spans = (
            rows.select(name)
            .with_row_index("row number")
            .group_by(name)
            .agg(first=row.min(), last=row.max())
            .sort("first")
            .collect(engine="streaming")
        )
    except (pl.exceptions.PolarsError, InputError):
        return []  # as above
    return [] if _numbers_rows(spans.height, height) else [Part(name, *s) for s in spans.rows()]


def _numbers_rows(ids: int, rows: int) -> bool:
    """Say whether an id column numbers the rows, and not the recordings."""
    return ids == rows > 1


def _read_epochs(source: Source) -> pl.DataFrame | None:
    data, part = source.data, source.part
    if isinstance(data, pl.DataFrame):
        return data
    read = partial(read_table, expect=KNOWN_NAMES, text=ID_NAMES, notation=source.notation)
    if part:
        rows = pl.scan_parquet(data, glob=False).slice(part.first, part.last - part.first + 1)
        own = rows.filter(pl.col(part.id_column).eq_missing(part.id_value))
        return read(own.collect(engine="streaming"))
    if source.named:
        return read(data)
    if (columns := _parquet_columns(data)) and _is_other_table(columns, data):
        return None
    try:
        table = read(data, allow_empty=True)
    except InputError:
        if data.suffix.lower() == ".txt":  # notes, most likely
            return None
        raise
    return None if _is_other_table(table.columns, data) else table


def _is_other_table(columns: Sequence[str], file: Path) -> bool:
    """Tell labels and lists of participants from recordings, even from faulty ones."""
    timed, moving = find_column(columns, *TIME_NAMES), has_movement(columns)
    if timed and moving:
        return False
    if find_column(columns, *LABEL_MARKS):  # a diary may well have a column named activity
        return True
    return not (timed or moving) and (len(columns) > 1 or file.suffix.lower() == ".txt")


def _split(table: pl.DataFrame, name: str) -> dict[str, pl.DataFrame]:
    column = find_column(table, *ID_NAMES)
    if column is None or table.is_empty() or _numbers_rows(table[column].n_unique(), table.height):
        return {name: table}
    if empty := table[column].null_count():
        raise InputError(f"Column {column!r} is empty in {counted(empty, 'row')}", "Fill it in")
    return {str(key): rows for (key,), rows in table.partition_by(column, as_dict=True).items()}


def _from_rows(source: Source, group: tuple[str, pl.DataFrame]) -> Recording:
    series_id, rows = group
    return _in_zones(to_series(rows, series_id, source.notation, source.zones), source, [])


def _read_device(path: Path, source: Source) -> Recording:
    read = devices.read_device(path, source.notation)
    clock = Clock()
    if read.utc_offset is not None:
        clock = Clock(read.utc_offset, (), f"UTC{offset_text(read.utc_offset)}", stated=True)
    series = Series(
        source.name,
        read.start,
        read.epoch_s,
        read.signals,
        read.nonwear,
        clock=clock,
        facts=read.facts,
    )
    return _in_zones(series, source, read.warnings)


def _in_zones(series: Series, source: Source, warnings: Iterable[str]) -> Recording:
    series, warnings = source.zones.apply(series), list(warnings)
    # A header's offset often ignores summer time, so it is questioned but never obeyed.
    stated, assumed = series.facts.get("stated_utc_offset_h"), series.clock.utc_offset_s
    if isinstance(stated, int | float) and assumed not in (None, round(stated * HOUR_S)):
        warnings.append(
            f"Its clock is taken to be at UTC{offset_text(assumed or 0)}, but its header says "
            f"UTC{offset_text(round(stated * HOUR_S))}. If the header is right, give that "
            "offset with --device-timezone."
        )
    return Recording(series, source, tuple(warnings))
