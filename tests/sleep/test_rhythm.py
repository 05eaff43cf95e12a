from dataclasses import replace

import numpy as np
import pytest

from tests.sleep.studies import blank
from whenwise.sleep.outputs.rhythm import rhythm_measures


def measure(hourly, asleep=None, worn=None):
    """The measures of a recording from midnight, given a value for each hour."""
    series = blank("2024-05-06T00:00", hours=len(hourly))
    series = replace(series, signals={"activity": np.repeat(hourly, 60).astype(np.float32)})
    asleep = np.zeros(len(hourly), bool) if asleep is None else asleep
    worn = np.ones(len(hourly), bool) if worn is None else worn
    return rhythm_measures(series, np.repeat(asleep, 60), np.repeat(worn, 60))


def test_stability_and_variability_follow_their_formulas():
    x = np.random.default_rng(0).integers(0, 100, 24 * 7) + 80 * (np.arange(24 * 7) % 24 > 7)
    n, total = len(x), ((x - x.mean()) ** 2).sum()
    by_hour = ((x.reshape(7, 24).mean(axis=0) - x.mean()) ** 2).sum()
    found = measure(x)
    assert found["interdaily_stability"] == pytest.approx(n * by_hour / (24 * total))
    assert found["intradaily_variability"] == pytest.approx(
        n * (np.diff(x) ** 2).sum() / ((n - 1) * total)
    )


def test_the_least_active_hours_may_span_midnight_and_unworn_hours_do_not_count():
    day = np.full(24, 50)
    day[[22, 23, 0, 1, 2]], day[9:19] = 10, 90
    hourly, worn = np.tile(day, 4), np.ones(96, bool)
    hourly[30:45], worn[30:45] = 0, False
    found = measure(hourly, worn=worn)
    assert [found[name] for name in ("l5", "l5_start", "m10", "m10_start")] == [
        10,
        "22:00",
        90,
        "09:00",
    ]
    assert found["relative_amplitude"] == pytest.approx(0.8)
    assert found["interdaily_stability"] == pytest.approx(1)


def test_regularity_is_100_for_equal_days_and_falls_with_each_differing_hour():
    hour = np.arange(72) % 24
    assert measure(hour, asleep=hour < 8)["sleep_regularity_index"] == 100
    later = (hour - 3 * (np.arange(72) // 24)) % 24 < 8
    assert measure(hour, asleep=later)["sleep_regularity_index"] == pytest.approx(
        200 * 18 / 24 - 100
    )


def test_one_night_supports_no_rhythm_measure():
    found = measure(np.arange(10))
    assert found.pop("movement_unit") == "counts/min"
    assert set(found.values()) == {None}
