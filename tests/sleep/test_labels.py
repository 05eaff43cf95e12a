from datetime import date, datetime, time

import polars as pl
import pytest

from tests.sleep.studies import at, blank, sleeper
from whenwise import InputError, Notation
from whenwise.sleep.reading.epoch_tables import to_series
from whenwise.sleep.reading.label_tables import read_labels
from whenwise.sleep.reading.zones import Zones
from whenwise.sleep.series import LabelledNight

SERIES = blank("2024-05-13T12:00", hours=96)
# One night before midnight, one after it, one without its onset and one left empty.
NIGHTS = (LabelledNight(690, 1140), LabelledNight(2205, 2610), LabelledNight(None, 4020))


@pytest.fixture
def place(tmp_path):
    def place(text, series=SERIES, **notation):
        (tmp_path / "labels.csv").write_text(text.replace(" | ", "\n"))
        sheet = read_labels(tmp_path / "labels.csv", Notation(**notation))
        return sheet.of(series.series_id).place(series)

    return place


@pytest.mark.parametrize(
    "text",
    [
        "series_id,night,event,step | a,1,onset,690 | a,1,wakeup,1140 | a,2,onset,2205 | "
        "a,2,wakeup,2610 | a,3,onset, | a,3,wakeup,4020 | a,4,onset, | a,4,wakeup,",
        "Series ID,Event,Timestamp | a,Wake-up,2024-05-16T07:00:00 | a,Onset,2024-05-13T23:30:00 | "
        "a,Wake-up,2024-05-14 07:00 | a,Onset,2024-05-15 00:45 | a,Wake-up,2024-05-15 07:30",
        "series_id,date,onset,wakeup | a,2024-05-13,23:30,07:00 | a,2024-05-14,00:45,7:30 | "
        "a,2024-05-15,,07:00 | a,2024-05-16,,",
        "ID;Date;Sleep onset;Wake time | a;13.05.24;23.30;7.00 | a;14.05.24;0.45;7.30 | "
        "a;15.05.24;NA;7.00",
        "night,date,bedtime,wake | 1,5/13/2024,11:30 PM,7:00 AM | 2,5/14/2024,12:45 AM,7:30 am | "
        "3,5/15/2024,,7am",
        "onset_date,onset,wakeup_date,wakeup | 2024-05-13,23:30,2024-05-14,07:00 | "
        "2024-05-15,00:45,2024-05-15,07:30 | ,,2024-05-16,07:00",
        "morning,onset,wakeup | 2024-05-14,2330,700 | 2024-05-15,0045,730 | 2024-05-16,,700",
        "date,fell asleep,woke up | 2024-05-13,23:30,07:00 | 2024-05-14,00:45,07:30 | "
        "2024-05-15,-,07:00 | 2024-05-16,unknown,–",
        "night,onset,wakeup | 1/2/24,2024-05-13T23:30:00,2024-05-14T07:00:00 | "
        "1/2/24,2024-05-15T00:45:00,2024-05-15T07:30:00 | 1/3/24,,2024-05-16T07:00:00",
        "onset,wakeup | 45425.979167,45426.291667 | 45427.03125,45427.3125 | ,45428.291667",
        "series_id,night,onset,wakeup,status | "
        "a,2024-05-13,2024-05-13T23:30:00,2024-05-14T07:00:00,ok"
        " | a,2024-05-14,00:45,15/05/2024 07:30,ok | "
        "a,2024-05-15,,7:00,not worn | a,2024-05-16,,,not worn",
    ],
)
def test_every_form_of_labels_gives_the_same_nights(place, text):
    assert place(text).nights == NIGHTS


def test_typed_cells_are_read_like_text():
    table = pl.DataFrame(
        {
            "date": [date(2024, 5, 14)],
            "onset": [time(0, 45)],
            "wakeup": [datetime(2024, 5, 15, 7, 30)],
        }
    )
    assert read_labels(table, Notation()).of("a").place(SERIES).nights == NIGHTS[1:2]


def test_a_lone_time_is_dated_by_the_other_ends_column(place):
    assert place("morning,onset,wakeup | 2024-05-14,23:30,").nights == (LabelledNight(690, None),)
    assert place("onset_date,onset,wakeup | 2024-05-15,,07:00").nights == NIGHTS[2:]


def test_a_day_sleep_is_dated_by_the_evening_before(place):
    (night,) = place("date,onset,wakeup | 2024-05-13,12:30,19:00").nights
    assert night == LabelledNight(at(SERIES, "2024-05-14T12:30"), at(SERIES, "2024-05-14T19:00"))


def test_a_diary_follows_the_wall_clock_and_events_the_device(place):
    series = Zones("Europe/Berlin").apply(blank("2023-10-28T12:00"))
    onset, wakeup = at(series, "2023-10-28T23:00"), at(series, "2023-10-29T08:00")
    with_offsets = "onset,wakeup | 2023-10-28T23:00:00+02:00,2023-10-29T07:00:00+01:00"
    for text in (
        "date,onset,wakeup | 2023-10-28,23:00,07:00",
        with_offsets,
        "event,timestamp | onset,2023-10-28T21:00:00Z | wakeup,2023-10-29T08:00:00",
    ):
        assert place(text, series).nights == (LabelledNight(onset, wakeup),)
    with pytest.raises(InputError, match="--timezone"):
        place(with_offsets, blank("2023-10-28T12:00"))


def test_events_without_offsets_are_local_where_the_recording_has_no_device_time(place):
    table = sleeper("2023-10-28T10:00").with_columns(
        pl.col("timestamp").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")
    )
    series = to_series(table, "a", Notation())
    (night,) = place("event,timestamp | wakeup,2023-10-29 07:00", series).nights
    assert table["timestamp"].dt.to_string("%d %R")[night.wakeup] == "29 07:00"


def test_the_person_is_the_series_unless_one_is_named(place):
    assert place("series_id,event,step | a,onset,5").person == "a"
    assert place("series_id,event,step,person | a,onset,5,007 | a,wakeup,9,").person == "007"


@pytest.mark.parametrize("column", ["person", "Participant ID", "subject"])
def test_two_recordings_of_one_person_stay_together_however_that_is_spelt(column):
    table = pl.DataFrame({"series_id": ["a", "b"], column: ["P1", "p1"], "event": "onset"})
    sheet = read_labels(table.with_columns(step=5), Notation())
    assert [sheet.of(name).person for name in "ab"] == ["P1", "P1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("event,step | onset,99999", "series a, 1 label lies outside the recording"),
        ("date,onset,wakeup | 2024-05-17,23:00,07:00", "2 labels lie outside.*by its evening"),
        ("event,step,timestamp | onset,690,2024-05-13T22:30:00", "60 minutes from the timestamp"),
        ("night,event,step | 1,onset,900 | 1,wakeup,600", "wake-up no later than its onset"),
        ("date,onset,wakeup | 2024-05-14,11:30,07:00", "lasts 19.5 hours"),
        (
            "date,onset,wakeup | 2024-05-13,23:00,07:00 | 2024-05-13,23:10,07:10",
            "more than one onset",
        ),
        (
            "onset,wakeup | 2024-05-13 23:00,2024-05-14 07:00 | 2024-05-13 23:30,2024-05-14 08:00",
            "row 1 overlaps another",
        ),
        ("event,step | onset,1.140", "fractions"),
        ("event,step | onset,5 | onset,5", "given twice"),
        ("event,step | lights out,5", "neither onset nor wakeup"),
        ("event,step | onset, | wakeup,", "no onset and no wake-up"),
        ("onset,wakeup | 23:00,07:00", "without a date"),
        ("date,onset | 2024-05-13,23:00", "nor wakeup"),
        ("date,onset,wakeup | 2024-05-13,forgot,07:00", "no time of day"),
        ("date,onset,wakeup | 03/04/2024,23:00,07:00", "--date-order"),
        ("series_id,event,step,person | a,onset,5,x | a,wakeup,9,y", "more than one person"),
    ],
)
def test_labels_that_cannot_be_right_are_refused_by_file_and_cause(place, text, message):
    with pytest.raises(InputError, match=f"labels.csv: .*{message}"):
        place(text)


def test_labels_and_recordings_without_a_partner_are_told():
    table = pl.DataFrame({"series_id": ["a", "z"], "event": "onset", "step": 5})
    sheet = read_labels(table, Notation())
    unlabelled, unused = sheet.account_for(["a", "b"])
    assert "without labels (b)" in unlabelled
    assert "without a recording (z)" in unused
    with pytest.raises(InputError, match="labels a and z, but the recordings are b"):
        sheet.account_for(["b"])
    with pytest.raises(InputError, match="no series_id column"):
        read_labels(table.drop("series_id")[:1], Notation()).account_for(["a", "b"])
