from datetime import datetime, time

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise import InputError, Notation
from whenwise.core.dates import parse_clock, parse_timestamps, settle_date_order


def parse(cells, **options):
    return parse_timestamps(pl.Series("visit", cells), **options)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M:%S.%f",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y, %H:%M:%S",
        "%d-%b-%Y %H:%M:%S",
        "%a, %B %d, %Y %H:%M:%S",
        "%Y%m%d %H:%M:%S",
    ],
)
@given(moment=st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)))
def test_every_spelling_gives_the_same_moments(spelling, moment):
    moments = [moment.replace(microsecond=0), datetime(2024, 3, 25, 0, 5)]
    assert parse([m.strftime(spelling) for m in moments] + [None]).clock.to_list() == [
        *moments,
        None,
    ]


def test_offsets_are_kept_apart_from_the_clock():
    read = parse(["2018-08-14T15:30:00-0400", "2018-08-14 15:30:00+05:30", "2018-08-14T15:30:00Z"])
    assert set(read.clock) == {datetime(2018, 8, 14, 15, 30)}
    assert read.utc_offset_s.to_list() == [-14_400, 19_800, 0]
    assert parse(["2018-08-14 15:30"]).utc_offset_s is None


def test_zoned_columns_spreadsheet_days_and_unix_times():
    noon = datetime(2024, 7, 1, 12)
    zoned = parse_timestamps(pl.Series([noon]).dt.replace_time_zone("Europe/Berlin"))
    assert (zoned.clock[0], zoned.utc_offset_s[0]) == (noon, 7200)
    for number in (45474.5, 1719835200, 1719835200000):
        assert parse([number]).clock[0] == noon
    assert parse([20240701]).clock[0] == datetime(2024, 7, 1)


def test_day_or_month_first_is_never_guessed():
    unclear = ["03/04/2024", "04/04/2024"]
    with pytest.raises(InputError, match=r"'visit'.*--date-order"):
        parse(unclear)
    assert parse(unclear, notation=Notation("mdy")).clock[0] == datetime(2024, 3, 4)
    assert parse(unclear, continuous=True).clock[0] == datetime(2024, 4, 3)
    columns = [pl.Series(unclear), pl.Series(["13/04/2024 07:00"])]
    assert settle_date_order(columns, Notation()).date_order == "dmy"


@pytest.mark.parametrize(
    "cells", [["soon"], ["13/04/2024", "04/13/2024"], ["2024-01-01 25:00"], [7]]
)
def test_what_is_no_date_is_refused(cells):
    with pytest.raises(InputError, match="'visit'"):
        parse(cells)


@pytest.mark.parametrize(
    "cell",
    [
        "22:30",
        "22:30:00",
        "10:30 PM",
        "10:30p.m.",
        "22.30",
        "2230",
        "22h30",
        "0.9375",
        time(22, 30),
    ],
)
def test_clock_times(cell):
    assert parse_clock(pl.Series([cell, None])).to_list() == [22.5 * 3600, None]


def test_midnight_and_noon():
    assert parse_clock(pl.Series(["12:15 am", "12:15 pm", "0:15"])).to_list() == [900, 44_100, 900]
