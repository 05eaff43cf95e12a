import numpy as np
import pytest

from tests.sleep.studies import at, blank, period
from whenwise.sleep.detection import Detection, Period
from whenwise.sleep.outputs.nights import find_nights
from whenwise.sleep.outputs.recordings import recording_row
from whenwise.sleep.outputs.tables import naps_table, nights_table

USUAL = [("06T23:00", "07T07:00"), ("08T23:00", "09T07:00")]


def tables(sleeps, series=None, unworn=(), awake=()):
    """The nights, the naps and the summary, given spans of days and times in May 2024."""
    series = series or blank()

    def mask(spans):
        covered = np.zeros(len(series), bool)
        for span in spans:
            covered[slice(*(at(series, f"2024-05-{end}") for end in span))] = True
        return covered

    periods = tuple(period(series, *(f"2024-05-{end}" for end in span)) for span in sleeps)
    absent = mask(unworn) | series.missing
    detection = Detection({}, periods, mask(sleeps) & ~mask(awake) & ~absent, absent)
    found, naps = find_nights(series, periods, absent)
    nights, naps = nights_table(series, detection, found), naps_table(series, detection, naps)
    return nights, naps, recording_row(series, detection, nights, naps)


def days(nights):
    return nights["night"].dt.day().to_list()


def test_the_measures_of_a_night():
    awake = [("07T02:00", "07T02:20"), ("07T05:00", "07T05:04")]
    nights, _, _ = tables(
        [("07T00:30", "07T07:10")], awake=awake, unworn=[("07T03:00", "07T03:16")]
    )
    assert nights.drop("series_id", "night").row(0, named=True) == {
        "onset": "2024-05-07T00:30:00",
        "wakeup": "2024-05-07T07:10:00",
        "window_min": 400,
        "sleep_min": 360,
        "waso_min": 24,
        "efficiency": 0.9,
        "awakenings": 2,
        "midpoint": "2024-05-07T03:50:00",
        "nonwear_min": 16,
        "confidence": 0.9,
        "status": "ok",
        "doubt": "next to non-wear or a gap",
    }
    assert days(nights) == [6, 7, 8]


@pytest.mark.parametrize(
    "sleeps",
    [
        [("07T07:30", "07T15:30"), ("08T08:30", "08T16:30"), ("09T07:00", "09T14:00")],
        [("06T23:00", "07T07:00"), ("08T09:00", "08T16:00"), ("09T12:00", "09T19:00")],
        [("07T13:00", "07T21:00"), ("08T14:30", "08T22:30"), ("09T13:00", "09T21:00")],
        [("07T13:00", "07T21:00"), ("08T13:00", "08T21:00"), ("09T14:30", "09T22:00")],
    ],
    ids=["day sleeper", "rotating shifts", "either side of 18:00", "past 18:00 at last"],
)
def test_sleep_at_any_hour_gets_a_night_of_its_own(sleeps):
    nights, naps, _ = tables(sleeps, blank("2024-05-06T21:00", hours=74))
    valid = nights.filter(status="ok")
    assert valid["onset"].str.slice(8, 8).to_list() == [onset for onset, _ in sleeps]
    assert np.diff(days(valid)).tolist() == [1, 1]
    assert naps.is_empty()


def test_naps_and_second_sleeps_are_not_main_sleeps():
    extra = [("06T14:00", "06T14:40"), ("07T08:30", "07T10:00"), ("08T15:00", "08T16:00")]
    nights, naps, _ = tables([*USUAL, *extra])
    assert naps["window_min"].to_list() == [40, 90, 60]
    assert nights["status"].to_list() == ["ok", "no sleep found", "ok"]
    assert nights["doubt"].to_list() == ["a second sleep close by", None, None]


@pytest.mark.parametrize(
    ("sleeps", "unworn", "status"),
    [
        ([("08T14:00", "08T15:00")], ("07T21:00", "08T09:00"), "not worn"),
        ([("07T23:00", "08T02:30")], ("08T02:35", "08T09:00"), "not worn for part of the night"),
        ([("07T23:00", "08T07:00")], ("07T18:00", "07T23:00"), "not worn for part of the night"),
        ([("07T23:00", "08T06:40")], ("08T06:45", "08T12:00"), "ok"),
        ([("07T23:00", "08T04:00")], ("08T05:00", "08T09:00"), "ok"),
        ([("08T08:00", "08T16:00")], ("07T21:00", "08T07:00"), "ok"),
    ],
    ids=[
        "all night",
        "taken off",
        "asleep from the first",
        "off on waking",
        "off once up",
        "off at a night shift",
    ],
)
def test_non_wear_costs_the_answer_only_if_it_may_hide_sleep(sleeps, unworn, status):
    nights, _, _ = tables([*USUAL, *sleeps], unworn=[unworn])
    assert nights["status"].to_list() == ["ok", status, "ok"]
    assert (nights["onset"][1] is None) == (status != "ok")


def test_a_lost_minute_raises_no_doubt():
    nights, _, _ = tables(USUAL, unworn=[("07T03:00", "07T03:01")])
    assert nights.select("nonwear_min", "doubt").row(0) == (1, None)


def test_a_short_gap_in_a_night_is_counted_and_a_long_one_is_named():
    series = blank()
    series.signals["activity"][at(series, "2024-05-07T02:00") : at(series, "2024-05-07T02:45")] = (
        np.nan
    )
    series.signals["activity"][at(series, "2024-05-07T20:00") : at(series, "2024-05-08T09:00")] = (
        np.nan
    )
    nights, naps, _ = tables([("06T23:00", "07T07:00")], series)
    assert nights.select("window_min", "sleep_min", "nonwear_min").row(0) == (480, 435, 45)
    assert nights["status"][1] == "no data"
    assert naps.is_empty()


def test_a_sleep_cut_off_by_the_recording_gets_no_answer():
    sleeps = [("07T02:00", "07T07:00"), ("07T23:00", "08T07:00"), ("08T23:00", "09T03:00")]
    nights, naps, _ = tables(sleeps, blank("2024-05-07T02:00", hours=49))
    assert nights["status"].to_list() == [
        "recording starts during the night",
        "ok",
        "recording ends during the night",
    ]
    assert naps.is_empty()


@pytest.mark.parametrize(
    ("wakeup", "hours", "expected"),
    [
        ("09T03:45", 64, ("recording ends during the night", None)),
        ("09T06:45", 67, ("ok", "at the end of the recording")),
        ("09T03:45", 67, ("ok", None)),
    ],
)
def test_a_short_spell_awake_at_the_end_may_be_an_awakening(wakeup, hours, expected):
    sleeps = [USUAL[0], ("07T23:00", "08T07:00"), ("08T22:00", wakeup)]
    nights, _, _ = tables(sleeps, blank(hours=hours))
    assert nights.select("status", "doubt").row(-1) == expected


def test_stillness_that_runs_into_long_non_wear_is_no_nap():
    stills = [("07T13:00", "07T13:40"), ("08T13:00", "08T13:40")]
    _, naps, _ = tables([*USUAL, *stills], unworn=[("07T13:40", "07T17:00")])
    assert naps["onset"].to_list() == ["2024-05-08T13:00:00"]


def test_a_night_only_recording_has_one_night_even_if_it_ends_in_sleep():
    nights, _, _ = tables([("07T01:00", "07T06:30")], blank("2024-05-07T00:30", hours=6))
    assert days(nights) == [6]
    assert nights.select("status", "doubt").row(0) == ("ok", "at the end of the recording")


def test_a_recording_without_a_night_says_why():
    short = blank(hours=2)
    assert find_nights(short, [Period(0, 100, 1)], short.missing) == ([], [])
    assert "shorter than a night" in tables([], short)[2]["status"]
    assert tables([], blank(hours=6))[2]["status"] == "too short: the recording covers no night"


def test_means_go_round_the_clock_and_the_weekend_is_friday_and_saturday_night():
    sleeps = [("09T23:00", "10T06:00"), ("11T01:00", "11T09:00"), ("12T01:00", "12T09:00")]
    *_, row = tables([*sleeps, ("12T23:00", "13T06:00")], blank("2024-05-09T12:00", hours=96))
    assert (row["mean_onset"], row["mean_wakeup"], row["mean_sleep_min"]) == ("00:00", "07:30", 450)
    assert (row["weekday_midpoint"], row["weekend_midpoint"]) == ("02:30", "05:00")
    assert (row["weekend_nights"], row["social_jet_lag_min"]) == (2, 150)
