"""Calibration, anglez, ENMO, clipping and non-wear, against simulated truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from tests.sleep.devices import writers
from tests.sleep.devices.writers import START_S, activity, record, wrist, write_gt3x
from whenwise import sleep
from whenwise.sleep.devices import read_device
from whenwise.sleep.devices.raw import to_epochs
from whenwise.sleep.devices.samples import Chunk, RawRecording
from whenwise.sleep.devices.survey import take_survey

RATE = 5
MINUTE = 12


def epochs_of(xyz, rate=RATE, celsius=None, seconds_in_chunk=3607):
    """`celsius` has a value for each second."""

    def chunks():
        for first in range(0, len(xyz) // rate, seconds_in_chunk):
            samples = np.array(xyz[first * rate :][: seconds_in_chunk * rate].T, "f4", order="C")
            seconds = first + np.arange(samples.shape[1] // rate)
            temperature = None if celsius is None else celsius[seconds]
            count = np.full(len(seconds), rate)
            yield Chunk(seconds + float(START_S), count, 1 / rate, samples, temperature)

    return to_epochs(RawRecording("simulated", rate, chunks))


def postures(count, rng):
    directions = rng.normal(size=(count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


@pytest.mark.parametrize(("rate", "stride", "window"), [(100, 10, 51), (30, 3, 51), (12, 1, 61)])
@pytest.mark.parametrize("seconds_in_chunk", [1, 47])
def test_anglez_and_enmo_follow_ggirs_definitions(rate, stride, window, seconds_in_chunk):
    xyz = wrist(100, rate)
    signals = epochs_of(xyz, rate, seconds_in_chunk=seconds_in_chunk).signals
    enmo = np.maximum(np.linalg.norm(xyz, axis=1) - 1, 0).reshape(20, -1).mean(axis=1)
    thinned = np.pad(xyz[::stride], ((window // 2,) * 2, (0, 0)), "edge")
    x, y, z = np.median(sliding_window_view(thinned, window, axis=0), axis=2).T
    anglez = np.degrees(np.arctan(z / np.sqrt(x**2 + y**2))).reshape(20, -1).mean(axis=1)
    assert_allclose(signals["enmo"], enmo, atol=1e-6)
    assert_allclose(signals["anglez"][1:-1], anglez[1:-1], atol=1e-4)


def test_calibration_undoes_offset_gain_and_drift_with_temperature():
    rng = np.random.default_rng(1)
    true = np.repeat(postures(120, rng), 30 * RATE, axis=0)
    celsius = np.repeat(rng.uniform(22, 34, 120), 30)
    drift = np.repeat(celsius - 28, RATE)[:, None] * [0.002, -0.003, 0.001]
    measured = true * [1.04, 0.97, 1.02] + [0.05, -0.03, 0.08] + drift
    epochs = epochs_of(measured + rng.normal(0, 0.003, true.shape), celsius=celsius)
    assert epochs.facts["calibration"] == "done"
    assert epochs.facts["calibration_error_before_mg"] > 40
    assert epochs.facts["calibration_error_after_mg"] < 0.5
    assert epochs.signals["enmo"].max() < 0.004
    angle = np.degrees(np.arcsin(true[:: 30 * RATE, 2]))
    assert_allclose(epochs.signals["anglez"][3::6], angle, atol=0.3)


@pytest.mark.parametrize(
    ("held", "noise", "reason"),
    [
        (postures(40, np.random.default_rng(0)), 0.05, "still for fewer than 10"),
        (np.abs(postures(40, np.random.default_rng(0))), 0.003, "±0.3 g on x and y and z"),
        (np.tile([[0.58] * 3, [-0.58] * 3], (20, 1)), 0.003, "too few"),
    ],
)
def test_calibration_says_why_it_cannot_be_done(held, noise, reason):
    xyz = np.repeat(held * 1.05, 30 * RATE, axis=0)
    epochs = epochs_of(xyz + np.random.default_rng(0).normal(0, noise, xyz.shape))
    assert reason in epochs.facts["calibration"]
    assert epochs.facts["calibration_error_after_mg"] is None
    assert np.median(epochs.signals["enmo"]) > 0.04
    assert bool(epochs.warnings) == (noise < 0.01)


def test_a_stuck_sensor_is_non_wear_and_a_hard_knock_is_not():
    xyz = wrist(3600, RATE)
    xyz[100:110, 0] = 8
    xyz[1800 * RATE : 2400 * RATE, 1] = -8
    epochs = epochs_of(xyz)
    assert np.flatnonzero(epochs.nonwear).tolist() == list(range(30 * MINUTE, 45 * MINUTE))
    assert (epochs.facts["clipped_samples"], epochs.facts["clipped_min"]) == (3010, 15)


def day(plan, noise=0.005):
    """Simulate (state, minutes[, °C]) in turn; return samples, temperature and minutes unworn."""
    rng, parts, aims, off = np.random.default_rng(2), [], [], []
    for state, minutes, *celsius in plan:
        size = minutes * 60 * RATE
        if state == "awake":
            turning = postures(minutes * 12, rng).repeat(5 * RATE, axis=0)
            parts.append(turning + rng.normal(0, 0.1, (size, 3)))
        else:
            parts.append(postures(1, rng) + rng.normal(0, noise, (size, 3)))
            parts[-1][: 5 * RATE] += rng.normal(0, 0.2, (5 * RATE, 3))
        if state == "knocked":
            parts[-1][:: 20 * 60 * RATE] += 0.5
        aims += (celsius or [{"awake": 30, "asleep": 33}.get(state, 21)]) * minutes
        off += [state in ("off", "knocked")] * minutes
    temperature = [aims[0]]
    for aim in aims[1:]:
        temperature.append(temperature[-1] + (aim - temperature[-1]) / 8)
    return np.vstack(parts), np.repeat(temperature, 60).astype(float), np.array(off)


AWAKE = [("awake", 90)]
SLEEP = [("asleep", minutes) for minutes in (20, 35, 10)]
EITHER_WAY = {
    "still sleep": [*AWAKE, *SLEEP, ("asleep", 180), *SLEEP, *AWAKE],
    "still first sleep": [*AWAKE, ("asleep", 120), *SLEEP, *AWAKE],
    "an hour off": [*AWAKE, ("off", 60), *AWAKE],
    "a night off": [*AWAKE, ("off", 500), *AWAKE],
    "off during the night": [*AWAKE, *SLEEP, ("off", 240), *AWAKE],
    "a busy table": [*AWAKE, ("knocked", 300), *AWAKE],
    "never put on": [("off", 200)],
    "a hot room": [*AWAKE, ("off", 600, 30), *AWAKE],
}
ONLY_WITH_TEMPERATURE = {
    "a shower": [*AWAKE, ("off", 25), *AWAKE],
    "a deep nap": [*AWAKE, ("asleep", 80), *AWAKE],
    "off before bed": [*AWAKE, ("off", 70), *SLEEP, *AWAKE],
    "a cool watch on a sleeper": [("awake", 200, 27), ("asleep", 100, 29), ("awake", 90, 27)],
    "an arm out of the covers": [*AWAKE, *SLEEP, ("asleep", 45, 26), *SLEEP, *AWAKE],
}


def assert_marks(nonwear, off):
    wrong = nonwear != np.repeat(off, MINUTE)
    assert wrong.sum() <= MINUTE // 2


@pytest.mark.parametrize("name", EITHER_WAY | ONLY_WITH_TEMPERATURE)
def test_non_wear_with_a_thermometer(name):
    xyz, celsius, off = day((EITHER_WAY | ONLY_WITH_TEMPERATURE)[name])
    assert_marks(epochs_of(xyz, celsius=celsius).nonwear, off)


@pytest.mark.parametrize("name", EITHER_WAY)
@pytest.mark.parametrize("stuck_at", [None, 25.0, 30.0])
def test_non_wear_without_a_working_thermometer(name, stuck_at):
    xyz, celsius, off = day(EITHER_WAY[name])
    celsius = None if stuck_at is None else np.full_like(celsius, stuck_at)
    assert_marks(epochs_of(xyz, celsius=celsius).nonwear, off)


def test_a_noisy_sensor_is_still_found_unworn():
    xyz, _, off = day(EITHER_WAY["a night off"], noise=0.016)
    assert_marks(epochs_of(xyz).nonwear, off)


def test_moving_an_unworn_watch_to_another_shelf_is_not_wear():
    xyz, _, _ = day([*AWAKE, ("off", 300), ("awake", 5), ("off", 30), ("off", 300), *AWAKE])
    assert epochs_of(xyz).nonwear[91 * MINUTE : 725 * MINUTE].all()


def test_idle_sleep_gives_a_night_where_it_is_sleep_and_none_where_the_watch_is_off(tmp_path):
    night = [*SLEEP, ("asleep", 150), *SLEEP, *SLEEP, *SLEEP, *SLEEP]
    plan = [("awake", 120), *night, ("awake", 965), ("off", 480), ("awake", 120)]
    xyz, _, off = day(plan)
    records, second = [], 0
    for state, minutes in plan:
        sampled = minutes * 60 if state == "awake" else 15
        records += activity(xyz[second * RATE :][: sampled * RATE], RATE, first_second=second)
        records += [record(3, second + sampled, b"\x08")] * (state != "awake")
        second += minutes * 60
    result = sleep.predict(write_gt3x(tmp_path / "a.gt3x", records, RATE), jobs=1)
    assert_marks(result.epochs("a")["nonwear"].to_numpy(), off)
    assert result.nights["window_min"].to_list() == [pytest.approx(475, abs=3), None]
    assert result.naps.is_empty()


def test_a_recording_of_a_few_samples_gives_one_epoch(tmp_path):
    (tmp_path / "a.cwa").write_bytes(writers.cwa_bytes(np.tile([0, 0, 1.5], (3, 1))))
    signals = read_device(tmp_path / "a.cwa").signals
    assert {name: list(values) for name, values in signals.items()} == {
        "anglez": [90],
        "enmo": [0.5],
    }


@given(st.lists(st.tuples(st.floats(0.01, 9), st.integers(1, 60), st.booleans()), min_size=1))
def test_blocks_that_overlap_or_leave_gaps_lose_no_sample(blocks):
    apart, counts, new_chunk = map(np.array, zip(*blocks, strict=True))
    starts = START_S + apart.cumsum()
    chunks = [
        Chunk(starts[part], counts[part], 0.1, np.full((3, counts[part].sum()), 1, "f4"))
        for part in np.split(np.arange(len(blocks)), np.flatnonzero(new_chunk))
    ]
    recording = RawRecording("simulated", 10, lambda: iter(chunks))
    count, enmo = take_survey(recording).count, to_epochs(recording).signals["enmo"]
    assert count.sum() == counts.sum()
    assert_allclose(enmo, np.where(count > 0, np.sqrt(3) - 1, np.nan), atol=1e-6)
