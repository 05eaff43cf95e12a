from datetime import datetime

import polars as pl
import pytest

from tests.sleep.studies import blank, minutes_between, sleeper
from whenwise import InputError, sleep
from whenwise.sleep.reading.zones import Zones


@pytest.mark.parametrize(
    ("start", "onset", "wakeup", "offsets"),
    [
        ("2024-03-30T12:00", "2024-03-30T23:00", "2024-03-31T08:00", ["+01:00", "+02:00"]),
        ("2023-10-28T12:00", "2023-10-28T23:00", "2023-10-29T06:00", ["+02:00", "+01:00"]),
    ],
    ids=["spring", "autumn"],
)
def test_a_clock_change_moves_local_times_but_not_durations(start, onset, wakeup, offsets):
    table = sleeper(start, days=2)
    on_device = sleep.predict(table).nights
    local = sleep.predict(table, timezone="Europe/Berlin").nights
    night = local.row(0, named=True)
    assert minutes_between(night["onset"], onset) <= 10
    assert minutes_between(night["wakeup"], wakeup) <= 10
    assert [night["onset"][-6:], night["wakeup"][-6:]] == offsets
    elapsed = datetime.fromisoformat(night["wakeup"]) - datetime.fromisoformat(night["onset"])
    assert elapsed.total_seconds() / 60 == night["window_min"] == on_device["window_min"][0]
    assert local["night"].equals(on_device["night"])


@pytest.mark.parametrize(
    ("zones", "start"),
    [
        (Zones(), "2024-05-06T12:00:00"),
        (Zones("America/New_York", "Europe/London"), "2024-05-06T07:00:00-04:00"),
        (Zones("Asia/Kolkata", "UTC"), "2024-05-06T17:30:00+05:30"),
        (Zones("Europe/Berlin", "+01:00"), "2024-05-06T13:00:00+02:00"),
        (Zones(None, "Europe/Berlin"), "2024-05-06T12:00:00+02:00"),
    ],
)
def test_a_watch_set_in_one_zone_and_worn_in_another(zones, start):
    series = zones.apply(blank("2024-05-06T12:00"))
    assert series.clock.iso(series.device_time([0])).item() == start


def test_timestamps_with_offsets_are_moved_to_the_zone_where_they_were_worn():
    in_utc = sleeper(days=1).with_columns(pl.col("timestamp").dt.replace_time_zone("UTC"))
    checked = sleep.check(in_utc, timezone="Asia/Tokyo", device_timezone="America/Lima")
    assert checked.tables["Recordings"]["start"].item() == "2024-05-06T21:00:00+09:00"
    assert "UTC. Give --timezone" in repr(sleep.check(in_utc))


@pytest.mark.parametrize("name", ["Europe/Berlim", "Europe", "../Berlin", ""])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(InputError, match=r"not a time zone\. Give --timezone a name such as"):
        Zones(name)
