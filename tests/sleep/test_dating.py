from datetime import date, timedelta

import polars as pl
import pytest

from tests.sleep.studies import sleeper
from whenwise import InputError, sleep

FIRST = date(2024, 5, 6)
HOURS = [(22, 6), (23, 8), (21, 5), (23, 7)] * 2
STUDY = pl.concat(
    sleeper(f"{FIRST + timedelta(day)}T12:00", 1, hours, day).with_columns(series_id=pl.lit(name))
    for name in "ab"
    for day, hours in enumerate(HOURS)
)


def diary(column, days_late):
    """All but the last night, so that no label falls outside the recordings."""
    rows = [
        (name, FIRST + timedelta(day + days_late), f"{onset}:00", f"{wakeup}:00")
        for name in "ab"
        for day, (onset, wakeup) in enumerate(HOURS[:-1])
    ]
    return pl.DataFrame(rows, ["series_id", column, "onset", "wakeup"], orient="row")


@pytest.mark.parametrize(
    "verb",
    [
        sleep.check,
        sleep.train,
        lambda study, labels: sleep.evaluate(sleep.predict(study), labels=labels),
    ],
    ids=["check", "train", "evaluate"],
)
def test_mornings_given_as_evenings_are_refused(verb):
    with pytest.raises(InputError, match=r"14 of 14 nights .* a day earlier.* column morning"):
        verb(STUDY, labels=diary("date", 1))


@pytest.mark.parametrize(("column", "days_late"), [("date", 0), ("morning", 1)])
def test_a_rightly_dated_diary_passes(column, days_late):
    scores = sleep.evaluate(sleep.predict(STUDY), labels=diary(column, days_late)).scores
    assert scores["answered_nights"] == 14
    assert scores["onset"]["median_error_min"] < 5


def test_the_report_dates_labelled_nights_by_their_evening():
    labels = pl.DataFrame({"onset": ["2024-05-07 00:30"], "wakeup": ["2024-05-07 07:00"]})
    page = sleep.evaluate(sleep.predict(sleeper(), timezone="Asia/Tokyo"), labels=labels).page()
    (table,) = next(part.blocks for part in page.sections if part.title == "Labelled nights")
    assert table.frame.select("Night", "Onset, labelled").row(0) == ("2024-05-06", "00:30")
