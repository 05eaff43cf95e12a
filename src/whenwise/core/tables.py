"""The one table reader: any format that people save, or a table in memory, to one clean form."""

import os
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from whenwise.core.cells import interpret, tidy
from whenwise.core.columns import fold_name
from whenwise.core.errors import InputError, listing
from whenwise.core.files import as_paths
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.text import (
    HEAD_ROWS,
    count_named,
    find_header,
    find_separator,
    read_text,
    refuse_oversized,
    split_rows,
)

TableSource = Any  # a path, or a polars or pandas table

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *EXCEL_SUFFIXES, *PARQUET_SUFFIXES)
STATISTICS_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}

_FOOTER = re.compile(r"(grand )?(totals?|sum|mean|average):?|```", re.IGNORECASE)


def read_table(
    source: TableSource,
    expect: Collection[str] = (),
    text: Collection[str] = (),
    notation: Notation = AS_WRITTEN,
    allow_empty: bool = False,
    every_row: bool = False,
) -> pl.DataFrame:
    """Read a table with numbers as numbers, true and false as Boolean, and null for every gap.

    Any other column is tidy text: dates written as text, codes with leading zeros, and numbers
    mixed with words, which `cells.numbers` and `cells.refuse_mixed` then report.

    Args:
        expect: column names that may occur; they tell the header from titles above it.
        text: columns to keep as text whatever they hold, such as ids.
        allow_empty: accept a header with no rows under it.
        every_row: keep rows that hold only gaps, unless they are a sheet's blank lines.
    """
    name = describe(source)
    table = _without_totals(_load(source, expect), every_row)
    if not every_row:
        table = _without_blank_rows(table)
    if table.is_empty() and not (allow_empty and table.width):
        raise InputError("The table has no rows", "Check that it was saved in full", name)
    kept = set(map(fold_name, text))
    written = [c for c in table if c.dtype == pl.String and fold_name(c.name) not in kept]
    table = table.with_columns(interpret(written, notation))
    table = pl.DataFrame([_settle(c, fold_name(c.name) in kept, notation) for c in table])
    return table if every_row else _without_blank_rows(table)


def describe(source: TableSource) -> str:
    """What messages call a table: its path as given, or "the table"."""
    return str(source) if isinstance(source, str | os.PathLike) else "the table"


def _load(source: TableSource, expect: Collection[str]) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        table = source.lazy().collect()
        return _named(table, table.columns, describe(source))
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        return _from_pandas(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"This is no table ({type(source).__name__})",
            "Give a path, or a pandas or polars table",
        )
    (path,) = as_paths(source)
    if path.is_dir():
        raise InputError("This is a folder", "Name the table inside it", source)
    try:
        return _read_file(path, expect)
    except (InputError, MemoryError, PermissionError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # The libraries' own messages quote the rows that they stumble on.
        raise InputError(
            f"The file cannot be read as a {path.suffix or 'text'} table: it is damaged, of "
            "another format, or has unclosed quotes or rows longer than its header",
            "Open it in the program that made it and save it again",
            source,
        ) from (None if isinstance(error, pl.exceptions.PolarsError) else error)


def _read_file(path: Path, expect: Collection[str]) -> pl.DataFrame:
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        table = pl.read_parquet(path, glob=False)
        return _named(table, table.columns, path)
    if suffix in EXCEL_SUFFIXES:
        return _read_workbook(path, expect)
    if suffix in STATISTICS_READERS:
        return _read_statistics_file(path)
    return _read_delimited(path, expect)


def _read_delimited(path: Path, expect: Collection[str]) -> pl.DataFrame:
    content = read_text(path)
    separator = find_separator(content)
    head = split_rows(content, separator)
    if not any(map(any, head)):
        return pl.DataFrame()
    header = find_header(head, expect)
    if f'{separator} "' in content:
        content = re.sub(f'(?<={re.escape(separator)}) +"(?![",;])', '"', content)
    width = max(map(len, head[header:]))
    above = sum(1 + "".join(row).count("\n") for row in head[: header + 1])
    table = pl.read_csv(
        "".join(content.split("\n", above)[above:]).encode(),
        has_header=False,
        separator=separator,
        schema={f"{n}": pl.String for n in range(width)},
        missing_columns="insert",
        raise_if_empty=False,
    )
    beyond = table.get_columns()[len(head[header]) :]
    if any(tidy(column).is_not_null().any() for column in beyond):
        raise InputError(
            "Some rows have more cells than the header has names",
            f"Name every column, and put quotes around any cell that holds {separator!r}",
            path,
        )
    return _named(_without_blank_rows(table), head[header], path)


def _read_workbook(path: Path, expect: Collection[str]) -> pl.DataFrame:
    """The sheet that has most of the expected columns, or else the first with anything on it."""
    import fastexcel

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            refuse_oversized(sum(member.file_size for member in archive.infolist()), path)
    workbook = fastexcel.read_excel(path)
    sheets = []
    for name in workbook.sheet_names:
        top = workbook.load_sheet(
            name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string"
        )
        if rows := top.to_polars().fill_null("").rows():
            header = find_header(rows, expect)
            sheets.append((count_named(rows[header], expect), name, header, rows[header]))
    if not sheets:
        return pl.DataFrame()
    _, name, header, names = max(sheets, key=lambda sheet: sheet[0])
    sheet = workbook.load_sheet(
        name, header_row=None, skip_rows=header + 1, schema_sample_rows=None
    )
    return _named(_without_blank_rows(sheet.to_polars()), names, path)


def _read_statistics_file(path: Path) -> pl.DataFrame:
    """SPSS, Stata or SAS. Codes become their labels, in columns where every code has one."""
    import pyreadstat

    read = getattr(pyreadstat, STATISTICS_READERS[path.suffix.lower()])
    table, details = read(str(path), output_format="polars")
    for name, labels in details.variable_value_labels.items():
        codes = set(table[name].drop_nulls().unique())
        if codes <= set(labels):
            worded = {code: labels[code] for code in codes}
            table = table.with_columns(table[name].replace_strict(worded, return_dtype=pl.String))
    return _named(table, table.columns, path)


def _from_pandas(frame: Any) -> pl.DataFrame:
    # Column by column, because polars' own converter needs pyarrow.
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(drop=all(name in frame.columns for name in frame.index.names))
    columns = []
    for n, (_, values) in enumerate(frame.items()):
        if type(values.dtype).__module__.startswith("numpy") and values.dtype.kind != "O":
            columns.append(pl.Series(str(n), values.to_numpy()))
        else:
            cells = zip(values.tolist(), values.isna().tolist(), strict=True)
            texts = pl.Series(str(n), [None if gap else str(v) for v, gap in cells], pl.String)
            columns.append(texts.cast(pl.Categorical) if values.dtype == "category" else texts)
    return _named(pl.DataFrame(columns), [str(name) for name in frame.columns], "the table")


def _named(table: pl.DataFrame, names: Sequence[str], source: object) -> pl.DataFrame:
    """Name the columns; one with neither name nor values is dropped."""
    tidied = [re.sub(r"^'(?=[=+\-@])", "", " ".join(name.split())) for name in names]
    if repeated := [name for name, count in Counter(tidied).items() if name and count > 1]:
        raise InputError(
            f"More than one column is named {listing(map(repr, repeated))}", "Rename one", source
        )
    if patterns := [name for name in tidied if re.fullmatch(r"\*|\^.*\$", name)]:
        # polars takes such a name for a pattern that selects other columns.
        raise InputError(f"A column cannot be named {patterns[0]!r}", "Rename it", source)
    columns = [
        column.alias(name or f"column_{n}")
        for n, (column, name) in enumerate(zip(table, tidied, strict=False), start=1)
        if name or tidy(column.cast(pl.String)).is_not_null().any()
    ]
    return pl.DataFrame(columns)


def _without_blank_rows(table: pl.DataFrame) -> pl.DataFrame:
    blank = pl.int_range(table.height, eager=True)
    for column in table:
        cells = column.gather(blank)
        spaces = cells.str.strip_chars() == "" if cells.dtype == pl.String else False
        blank = blank.filter(cells.is_null() | spaces)
        if blank.is_empty():
            return table
    return table.filter(~pl.int_range(table.height, eager=True).is_in(blank.implode()))


def _without_totals(table: pl.DataFrame, every_row: bool) -> pl.DataFrame:
    """Without the row of totals that a spreadsheet may end with."""
    first = next((c for c in table if len(c) > 1 and c[-1] not in (None, "")), None)
    if first is None or first.dtype != pl.String or not _FOOTER.fullmatch(first[-1].strip()):
        return table
    # Among words, "total" may be a value, as for a kind of surgery; among ids or numbers it is not.
    above = first[:-1].drop_nulls()
    may_be_value = every_row and not above.str.contains(r"\d").all() and first[-1] != "```"
    return table if may_be_value or (above == first[-1]).any() else table[:-1]


def _settle(column: pl.Series, as_text: bool, notation: Notation) -> pl.Series:
    """Bring a column that came with a type of its own to the same form as one read from text."""
    if column.dtype.is_decimal():
        column = column.cast(pl.Float64)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.dtype.is_numeric() and notation.missing:
        codes = pl.Series(notation.missing).cast(pl.Float64, strict=False).drop_nulls()
        column = column.set(column.cast(pl.Float64).is_in(codes.to_list()).fill_null(False), None)
    if column.dtype in (pl.Categorical, pl.Enum) or (as_text and not column.dtype.is_temporal()):
        column = tidy(column.cast(pl.String), notation)
        if column.str.contains(r"^\d+\.0$").all():  # whole numbers that passed through floats
            column = column.str.strip_suffix(".0")
    return column
