"""Delimited text that may be too big for memory, read a batch of rows at a time."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.core.cells import interpret, numbers
from whenwise.core.dates import parse_timestamps, settle_date_order
from whenwise.core.errors import InputError
from whenwise.core.options import Notation
from whenwise.core.text import decode, find_separator, split_rows
from whenwise.sleep.devices.limits import check_expansion

HEAD_BYTES = 1 << 14
HEAD_LINES = 120
BATCH_CHARACTERS = 8 << 20
LONGEST_LINE = 1 << 16
# The usual spellings of a time, which are read ten times as fast as the others.
USUAL_TIME = re.compile(
    r"(?:(?P<iso>\d{4}-\d\d-\d\d)|\d\d?(?P<mark>[-/.])\d\d?(?P=mark)\d{4})"
    r"(?P<space>[ T])\d\d?:\d\d:\d\d(?:\.\d+)?(?P<zone>Z|[-+]\d\d:?\d\d)?"
)
DATE_LAYOUTS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y"}


@dataclass(frozen=True)
class TextTable:
    """A text file's first lines, as they are and as cells, and the way to the others."""

    path: Path
    encoding: str
    separator: str
    lines: list[str]
    rows: list[list[str]]

    @classmethod
    def open(cls, path: Path) -> "TextTable | None":
        """Look at the start of a file, gzipped or not. None if it is not text."""
        with _opened(path) as (file, _):
            head = file.read(HEAD_BYTES)
        # Dropping any other bytes at the end keeps a character from being cut in two.
        whole = head.rstrip(bytes(range(128, 256))) if b"\0" not in head else head
        match = decode(whole)
        if match is None:
            return None
        lines = re.split(r"\r\n|\r|\n", str(match))
        lines = lines[: min(HEAD_LINES, len(lines) - (len(head) == HEAD_BYTES))]
        separator = find_separator("\n".join(lines))
        rows = [next(iter(split_rows(line, separator)), []) for line in lines]
        return cls(path, match.encoding, separator, lines, rows)

    def batches(self, first_line: int, columns: dict[str, int]) -> Iterator[pl.DataFrame]:
        """Yield the columns at these positions as text, without rows that are empty in them all."""
        width = max(len(self.rows[min(first_line, len(self.rows) - 1)]), max(columns.values()) + 1)
        for text in self._pieces(first_line):
            try:
                table = pl.read_csv(
                    text.encode(),
                    has_header=False,
                    separator=self.separator,
                    schema={f"{n}": pl.String for n in range(width)},
                    missing_columns="insert",
                    truncate_ragged_lines=True,
                )
            except pl.exceptions.PolarsError:
                raise InputError("A quotation mark is never closed", "Export it again") from None
            table = table.select(**{name: f"{n}" for name, n in columns.items()})
            if any(table.null_count().row(0)):
                table = table.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
            if len(table):
                yield table

    def _pieces(self, first_line: int) -> Iterator[str]:
        with _opened(self.path) as (file, on_disk):
            text = io.TextIOWrapper(file, self.encoding, "replace")
            for _ in range(first_line):
                text.readline()
            while piece := text.read(BATCH_CHARACTERS):
                rest_of_line = text.readline(LONGEST_LINE)
                check_expansion(on_disk.tell(), file.tell())
                if len(rest_of_line) == LONGEST_LINE:
                    raise InputError("It has a line that never ends", "Export it again")
                if piece := (piece + rest_of_line).lstrip("\ufeff\n"):
                    yield piece


@contextmanager
def _opened(path: Path) -> Iterator[tuple[io.BufferedReader, io.BufferedReader]]:
    """Give the unpacked bytes, and the file that they come from."""
    with path.open("rb") as file:
        try:
            packed = path.suffix.lower() == ".gz"
            yield io.BufferedReader(gzip.GzipFile(fileobj=file)) if packed else file, file
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError("The gzip archive is damaged", "Copy or pack it again") from None


def read_numbers(
    table: pl.DataFrame, names: Sequence[str], notation: Notation
) -> NDArray[np.float64]:
    """Return a row of numbers for each named column, with NaN for gaps."""
    columns = table.select(names)
    plain = columns.cast(pl.Float64, strict=False)
    if notation.missing or notation.decimal or not plain.null_count().equals(columns.null_count()):
        read = interpret([column.cast(pl.String) for column in columns], notation)
        plain = pl.DataFrame([numbers(column, None, notation) for column in read])
    return np.array([column.to_numpy() for column in plain])


class TimeReader:
    """Reads one file's timestamps, batch after batch, onto the fixed clock of the first of them."""

    def __init__(self, notation: Notation) -> None:
        self.notation = notation
        self.utc_offset: int | None = None

    def seconds(self, table: pl.DataFrame) -> NDArray[np.float64]:
        """Return the seconds since 1970 of the column `time`, with `date` if there is one."""
        column = table["time"]
        if "date" in table.columns:
            column = (table["date"].cast(pl.String) + " " + column.cast(pl.String)).alias("time")
        if column.dtype == pl.String:
            if (quick := self._usual_seconds(column)) is not None:
                return quick
            (column,) = interpret([column], self.notation)
            self.notation = settle_date_order([column], self.notation)
        stamps = parse_timestamps(column, self.notation, continuous=True)
        seconds = _seconds(stamps.clock)
        if stamps.utc_offset_s is None:
            return seconds
        offsets = stamps.utc_offset_s.cast(pl.Float64).to_numpy()
        if self.utc_offset is None:
            self.utc_offset = int(stamps.utc_offset_s.drop_nulls()[0])
        return seconds - offsets + self.utc_offset

    def _usual_seconds(self, column: pl.Series) -> NDArray[np.float64] | None:
        """The quick way, if all cells share one of the usual spellings."""
        form = USUAL_TIME.fullmatch(column[0] or "")
        day = DATE_LAYOUTS.get(self.notation.date_order or "")
        if form is None or not (form["iso"] or day):
            return None
        day = "%Y-%m-%d" if form["iso"] else str(day).replace("/", form["mark"])
        layout = f"{day}{form['space']}%H:%M:%S%.f{'%#z' if form['zone'] else ''}"
        stamps = column.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        if stamps.null_count() > column.null_count():
            return None
        if not form["zone"]:
            return _seconds(stamps)
        if self.utc_offset is None:
            first_clock = parse_timestamps(column[:1], self.notation).clock
            self.utc_offset = round(_seconds(first_clock)[0] - _seconds(stamps[:1])[0])
        return _seconds(stamps) + self.utc_offset


def _seconds(stamps: pl.Series) -> NDArray[np.float64]:
    return stamps.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
