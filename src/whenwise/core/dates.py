"""Dates and clock times in the spellings that people and programs write."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from whenwise.core.errors import InputError, counted
from whenwise.core.options import AS_WRITTEN, DateOrder, Notation

SECONDS_PER_DAY = 86_400
SPREADSHEET_DAYS = (10_000, 100_000)  # day counts from 1927 to 2173
SPREADSHEET_DAY_OF_1970 = 25_569
UNIX_SECONDS = (3e8, 5e9)  # 1979 to 2128
LAST_SHORT_YEAR = 68  # as in POSIX: 68 is 2068 and 69 is 1969

_MONTH_NAMES = (
    *("jan|ene", "feb|fév", "mar|mär|mrz", "apr|avr|abr", "may|mai", "jun|juin"),
    *("jul|juil", "aug|aoû|ago", "sep", "oct|okt", "nov", "dec|dez|déc|dic"),
)
_CLOCK_AT_END = r"\d{1,2}:\d\d.*$"
_CLOCK = (
    r"(?i)^(?<hour>\d{1,2})(?:[:.h]?(?<minute>\d\d))?(?::(?<second>\d\d)(?:[.,:](?<part>\d+))?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?|h|uhr)?"
    r"\s*(?<zone>z|utc|gmt)?(?:(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?$"
)


@dataclass(frozen=True)
class Timestamps:
    """A column of moments, null where a cell is empty.

    Attributes:
        clock: the date and time as written, as a naive Datetime in microseconds.
        utc_offset_s: each cell's offset from UTC in seconds; None if no cell states one.
    """

    clock: pl.Series
    utc_offset_s: pl.Series | None


def parse_timestamps(
    column: pl.Series,
    notation: Notation = AS_WRITTEN,
    source: object = None,
    continuous: bool = False,
) -> Timestamps:
    """Read dates with or without times, spreadsheet day counts, or Unix times.

    `continuous` says that the column runs on from day to day, which can settle 03/04.
    """
    if column.dtype.is_numeric():
        return _from_numbers(column, source)
    if column.dtype in (pl.Date, pl.Datetime):
        return _from_typed(column)
    days_written, times_written = _split(column.cast(pl.String))
    days = _read_days(days_written, notation, source, continuous)
    times = _read_clocks(times_written, source)
    clock = days.cast(pl.Datetime("us")) + times["micros"].fill_null(0).cast(pl.Duration("us"))
    offsets = times["offset"] if times["offset"].is_not_null().any() else None
    return Timestamps(clock.alias(column.name), offsets)


def parse_clock(column: pl.Series, source: object = None) -> pl.Series:
    """Seconds after midnight, from 22:30, 10:30 pm, 22.30, 2230 or a spreadsheet's time cell.

    Read such a column with `read_table(text=...)`, so that 22.30 has not become a number.
    """
    if column.dtype in (pl.Time, pl.Datetime):
        column = column.dt.to_string("%H:%M:%S")
    elif column.dtype == pl.Duration:
        return column.dt.total_seconds().cast(pl.Float64)
    text = column.cast(pl.String)
    shares = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    if shares.null_count() == text.null_count() and shares.is_between(0, 1).all():
        return (shares * SECONDS_PER_DAY).round()  # a spreadsheet's fractions of a day
    text = text.str.replace(r"^1899-12-3[01][ T]", "")  # a spreadsheet's time among text cells
    return (_read_clocks(text, source)["micros"] / 1e6).alias(column.name)


def settle_date_order(columns: Iterable[pl.Series], notation: Notation) -> Notation:
    """`notation` with the order of day and month that any of a table's `columns` shows."""
    texts = [_split(column)[0] for column in columns if column.dtype == pl.String]
    written = {day for text in texts for day in text.drop_nulls().unique() if day}
    readings = _readings(written, notation)
    return replace(notation, date_order=next(iter(readings))) if len(readings) == 1 else notation


def _from_typed(column: pl.Series) -> Timestamps:
    if getattr(column.dtype, "time_zone", None) is None:
        return Timestamps(column.cast(pl.Datetime("us")), None)
    offsets = (column.dt.base_utc_offset() + column.dt.dst_offset()).dt.total_seconds()
    return Timestamps(column.dt.replace_time_zone(None).dt.cast_time_unit("us"), offsets)


def _from_numbers(column: pl.Series, source: object) -> Timestamps:
    values = column.cast(pl.Float64)
    if values.is_between(*SPREADSHEET_DAYS).all():
        seconds = ((values - SPREADSHEET_DAY_OF_1970) * SECONDS_PER_DAY).round()
        return _from_typed((seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us")))
    if values.is_between(1900_01_01, 2200_01_01).all():
        return parse_timestamps(column.cast(pl.Int64).cast(pl.String), source=source)
    for per_second in (1, 1e3, 1e6, 1e9):
        if (values / per_second).is_between(*UNIX_SECONDS).all():
            micros = (values * (1e6 / per_second)).round().cast(pl.Int64)
            return _from_typed(micros.cast(pl.Datetime("us", "UTC")))
    raise InputError(
        f"Column {column.name!r} holds numbers that are no dates",
        "Write them like 2024-03-14 22:30:00",
        source,
    )


def _split(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The date part and the time part. Each has few distinct values, so those are parsed once."""
    times = text.str.extract(_CLOCK_AT_END, 0)
    return text.str.strip_suffix(times.fill_null("")), times


def _read_days(text: pl.Series, notation: Notation, source: object, continuous: bool) -> pl.Series:
    written = set(text.drop_nulls().unique())
    readings = list(_readings(written, notation).values())
    if not readings:
        raise InputError(
            f"Column {text.name!r} has cells that are not dates"
            + (f" in the order {notation.date_order}" if notation.date_order else "")
            + ", or dates in more than one order",
            "Write them all like 2024-03-14",
            source,
        )
    distinct = list({tuple(reading.values()): reading for reading in readings}.values())
    if continuous:
        distinct = [reading for reading in distinct if _runs_on(reading.values())] or distinct
    if len(distinct) > 1:
        raise InputError(
            f"In column {text.name!r} nothing shows whether the day or the month comes first",
            "Add --date-order dmy if 03/04 is the 3rd of April, or --date-order mdy if it is not",
            source,
        )
    return text.replace_strict(distinct[0], default=None, return_dtype=pl.Date)


def _runs_on(days: Iterable[date]) -> bool:
    distinct = set(days)
    return (max(distinct) - min(distinct)).days == len(distinct) - 1 if distinct else True


def _readings(written: set[str], notation: Notation) -> dict[DateOrder, dict[str, date]]:
    """The dates under each order of day, month and year that fits them all."""
    orders: list[DateOrder] = ["dmy", "mdy", "ymd"]
    if notation.date_order:
        orders = [notation.date_order]
    elif all(re.search(r"\d\.\s?\d+\.\s?\d", text) for text in written):
        orders = ["dmy"]  # no country writes month.day.year
    elif not all(re.match(r"\d\d-\d\d-\d\d\b", text) for text in written):
        orders.remove("ymd")  # a two-digit year comes first only in the style of ISO 8601
    readings = {}
    for order in orders:
        try:
            readings[order] = {text: _date(text, order) for text in sorted(written)}
        except (ValueError, OverflowError):
            continue
    return readings


def _date(text: str, order: str) -> date:
    parts = re.findall(r"\d+", text)
    if len(parts) == 1 and len(parts[0]) == len("yyyymmdd"):
        return date.fromisoformat(parts[0])
    months = [
        str(number)
        for word in re.findall(r"[^\W\d_]{3,}", text.lower())
        for number, names in enumerate(_MONTH_NAMES, start=1)
        if re.match(names, word)
    ]
    if months and len(parts) == 2:
        parts, order = [parts[0], months[-1], parts[1]], "dmy"
    if parts and len(parts[0]) == len("yyyy"):
        order = "ymd"
    fields = dict(zip(order, parts, strict=True))
    year = int(fields["y"])
    if len(fields["y"]) == len("yy"):
        year += 2000 if year <= LAST_SHORT_YEAR else 1900
    elif len(fields["y"]) != len("yyyy"):
        raise ValueError("no year")
    return date(year, int(fields["m"]), int(fields["d"]))


def _read_clocks(text: pl.Series, source: object) -> pl.DataFrame:
    """Microseconds after midnight, and the offset from UTC in seconds, for each cell."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    )
    seconds = hour * 3600 + part("minute") * 60 + part("second")
    fraction = (("0." + pl.col("part")).cast(pl.Float64).fill_null(0) * 1e6).round().cast(pl.Int64)
    valid = (seconds <= SECONDS_PER_DAY) & (part("minute") < 60) & (part("second") <= 60)
    east = part("zone_hour") * 3600 + part("zone_minute") * 60
    stated = pl.col("zone").is_not_null() | pl.col("sign").is_not_null()
    cells = text.alias("text").to_frame()
    known = (
        cells.drop_nulls()
        .unique()
        .with_columns(parts=pl.col("text").str.normalize("NFKC").str.extract_groups(_CLOCK))
        .unnest("parts")
        .select(
            "text",
            micros=pl.when(valid).then(seconds * 1_000_000 + fraction),
            offset=pl.when(stated).then(pl.when(pl.col("sign") == "-").then(-east).otherwise(east)),
        )
    )
    read = cells.join(known, on="text", how="left", maintain_order="left")
    if unread := read["micros"].null_count() - text.null_count():
        raise InputError(
            f"Column {text.name!r} has {counted(unread, 'cell')} with no valid time of day",
            "Write times like 22:30 or 22:30:05, and zones like +01:00",
            source,
        )
    return read
