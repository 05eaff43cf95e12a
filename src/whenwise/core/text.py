"""Read a text file, and find the table in it: its separator and its header row."""

import csv
import gzip
import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer

from whenwise.core.columns import fold_name
from whenwise.core.errors import InputError

Row = Sequence[str]

LARGEST_TABLE_BYTES = 4 * 2**30
MOST_EXPANSION = 500  # real tables pack 3 to 50 times; a run of one byte packs 1,000 times
SMALL_BYTES = 50 * 2**20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # nearly any bytes are valid in the last
SEPARATORS = "\t;|,"  # a tie goes to the earlier one, since commas also stand in numbers
HEAD_ROWS = 200
HEAD_CHARACTERS = 2**20
FULL_ROW_SHARE = 0.6

_NUMBER = re.compile(r"[-+]?[\d.,]*\d")


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, gzipped or not, with plain line ends."""
    decoded = decode(_read_bytes(path))
    if decoded is None:
        raise InputError("This is not a text file", "Save it as CSV in UTF-8", path)
    text = str(decoded)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def decode(data: bytes) -> charset_normalizer.CharsetMatch | None:
    """`data` in the first of `ENCODINGS` that it is valid in; `str` of that gives the text."""
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    return min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)


def refuse_oversized(unpacked_bytes: int, path: Path) -> None:
    """Refuse a table too big to hold, or one that unpacks to more than any real table does."""
    if unpacked_bytes > _most_bytes(path):
        raise InputError(
            f"The file holds more than {LARGEST_TABLE_BYTES // 2**30} GB of text, "
            f"or unpacks to over {MOST_EXPANSION} times its size",
            "Split it, or save it as Parquet",
            path,
        )


def _most_bytes(path: Path) -> int:
    return min(LARGEST_TABLE_BYTES, max(SMALL_BYTES, MOST_EXPANSION * path.stat().st_size))


def _read_bytes(path: Path) -> bytes:
    refuse_oversized(path.stat().st_size, path)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    unpacked = io.BytesIO()
    try:
        with gzip.open(path) as file:
            while chunk := file.read(SMALL_BYTES):
                unpacked.write(chunk)
                refuse_oversized(unpacked.tell(), path)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The gzip archive is damaged", "Copy or pack it again", path) from None
    return unpacked.getvalue()


def split_rows(text: str, separator: str, most: int | None = HEAD_ROWS) -> list[list[str]]:
    """The first rows of `text` as stripped cells."""
    lines = io.StringIO(text if most is None else text[:HEAD_CHARACTERS])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for row in islice(reader, most):
            rows.append([cell.strip() for cell in row])
    except csv.Error:  # a stray quote swallows the rest, as it does under a wrong separator
        if most is None:
            raise InputError(
                f"A quotation mark near line {len(rows) + 1} is never closed", "Mend that line"
            ) from None
    return rows


def find_separator(text: str) -> str:
    """The separator that splits the most rows into the same number of cells."""

    def regular_rows(separator: str) -> int:
        widths = Counter(len(row) for row in split_rows(text, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    return max(SEPARATORS, key=regular_rows)


def find_header(rows: Sequence[Row], expect: Collection[str] = ()) -> int:
    """Which of the first rows names the columns; titles and export details may stand above it."""
    filled = [sum(map(bool, row)) for row in rows]
    full = [n for n, count in enumerate(filled) if count > FULL_ROW_SHARE * max(filled)]
    if not full:
        return 0
    best = max(full, key=lambda n: count_named(rows[n], expect))
    if count_named(rows[best], expect):
        return best
    widest = [n for n in full if filled[n] >= max(filled) - 1 and filled[n] > 2] or full
    first_data = next((n for n in widest if any(map(_NUMBER.fullmatch, rows[n]))), len(rows))
    return max((n for n in full if n < first_data), key=filled.__getitem__, default=full[0])


def count_named(row: Row, expect: Collection[str]) -> int:
    """How many of the expected column names stand in `row`."""
    return len(set(map(fold_name, row)).intersection(map(fold_name, expect)))
