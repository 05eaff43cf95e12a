"""The built-in detector and its non-wear rules, against simulated truth."""

import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.sleep.method import builtin
from whenwise.sleep.method.choosing import judge_periods
from whenwise.sleep.method.signals import coarsen
from whenwise.sleep.metrics import event_ap, match_series
from whenwise.sleep.series import Series
from whenwise.sleep.simulate import Study, simulate, simulate_person

COUNTS = Study(kind="counts", epoch_s=60)
WORN = Study(days=3, unworn_share=0)


def mean_ap(people):
    return event_ap(
        match_series(one.labels, builtin.detect(one.series).guesses, one.series.epoch_s)
        for one in people
    )


def changed(series, epochs, **values):
    signals = {name: signal.copy() for name, signal in series.signals.items()}
    for name, value in values.items():
        signals[name][epochs] = value
    return replace(series, signals=signals)


def part(series, first, stop):
    return replace(series, signals={name: one[first:stop] for name, one in series.signals.items()})


@pytest.mark.parametrize(
    "study",
    [
        Study(imputed=True),
        Study(epoch_s=1, days=2),
        Study(epoch_s=7, days=3),
        Study(epoch_s=60),
        Study(kind="counts", epoch_s=15),
        COUNTS,
    ],
)
def test_finds_the_nights_in_every_kind_of_signal(study):
    assert mean_ap(simulate(3, study)) > 0.6


def test_the_hour_of_sleep_makes_no_difference():
    by_night, by_day = (simulate_person(0, replace(COUNTS, bedtime_h=hour)) for hour in (23, 9))
    assert by_night.series.start != by_day.series.start
    assert builtin.detect(by_night.series).periods == builtin.detect(by_day.series).periods


def test_a_recording_of_one_night_gives_that_night():
    person, errors = simulate_person(1, replace(WORN, days=7)), []
    margin = person.series.epochs_in(60)
    for night in person.labels.nights:
        first = night.onset - margin
        (period,) = builtin.detect(part(person.series, first, night.wakeup + margin)).periods
        errors.append([first + period.onset - night.onset, first + period.wakeup - night.wakeup])
    assert (np.median(np.abs(errors), axis=0) < person.series.epochs_in(12)).all()


def test_naps_and_second_sleeps_are_periods_of_their_own():
    found = []
    for person in simulate(8, COUNTS):
        periods = builtin.detect(person.series).periods
        for first, stop in person.naps:
            found.append(any(abs(p.onset - first) + abs(p.wakeup - stop) < 45 for p in periods))
    assert len(found) >= 8
    assert np.mean(found) >= 0.6  # a nap without a twitch looks like a watch on a table


def test_noise_above_the_usual_threshold_is_not_movement():
    people = simulate(2, WORN)
    noise = np.random.default_rng(0).normal(0, 1.2, len(people[0].series))
    noisy = [
        replace(
            one,
            series=changed(one.series, slice(None), anglez=one.series.signals["anglez"] + noise),
        )
        for one in people
    ]
    assert mean_ap(noisy) > mean_ap(people) - 0.1


@pytest.mark.parametrize(
    "study", [Study(imputed=True), Study(), COUNTS, replace(COUNTS, imputed=True)]
)
def test_unworn_nights_never_become_sleep(study):
    for person in simulate(2, replace(study, unworn_share=0.3)):
        found = builtin.detect(person.series)
        nights = [n for n in person.labels.nights if n.onset is not None]
        assert len(nights) < study.days
        assert found.nonwear[person.unworn].mean() > 0.85
        assert found.asleep[person.unworn].mean() < 0.03
        assert not any(found.nonwear[night.onset : night.wakeup].any() for night in nights)


def test_a_night_imputed_only_once_is_found_without_a_repeat():
    people = simulate(6, Study(days=5, imputed=True, unworn_share=0.2))
    once = [one for one in people if sum(n.onset is None for n in one.labels.nights) == 1]
    assert once
    for person in once:
        assert builtin.detect(person.series).nonwear[person.unworn].mean() > 0.85


def test_a_day_imputed_from_days_that_are_not_in_the_table_has_no_sleep():
    days = simulate_person(0, Study(days=20, unworn_share=0)).series
    mean = {name: values.reshape(20, -1).mean(axis=0) for name, values in days.signals.items()}
    found = builtin.detect(replace(days, signals=mean))
    assert not found.periods
    assert found.nonwear[days.epochs_in(540) : days.epochs_in(840)].all()


def test_a_watch_worn_only_for_short_nights_still_gives_them():
    person = simulate_person(1, replace(WORN, kind="counts", epoch_s=60))
    off = np.ones(len(person.series), bool)
    for night in person.labels.nights:
        off[night.wakeup - 270 : night.wakeup + 40] = False
    periods = builtin.detect(changed(person.series, off, activity=0)).periods
    assert [period.wakeup - period.onset > 200 for period in periods] == [True] * 3


def test_a_raw_files_own_nonwear_is_final():
    person = simulate_person(1, WORN)
    first, second = (slice(night.onset, night.wakeup) for night in person.labels.nights[:2])
    idle = slice(first.start + 720, first.start + 2520)
    nonwear = np.zeros(len(person.series), bool)
    nonwear[second] = True
    found = builtin.detect(replace(changed(person.series, idle, anglez=5, enmo=0), nonwear=nonwear))
    assert found.asleep[idle].mean() > 0.95
    assert (found.nonwear == nonwear).all()
    assert not found.asleep[second].any()


def test_a_cold_still_watch_is_off_but_a_warm_one_is_not():
    person = simulate_person(1, replace(COUNTS, days=3, unworn_share=0))
    still = slice(person.labels.nights[0].onset + 120, person.labels.nights[0].onset + 200)
    warm = np.full(len(person.series), 32, np.float32)
    series = replace(person.series, signals={**person.series.signals, "temperature": warm})
    assert builtin.detect(changed(series, still, activity=0, temperature=21)).nonwear[still].all()
    assert not builtin.detect(changed(series, still, activity=0)).nonwear[still].any()


@pytest.mark.parametrize(("minutes", "n_periods"), [(45, 1), (90, 2)])
def test_a_short_gap_is_bridged_and_a_long_one_is_not(minutes, n_periods):
    person = simulate_person(1, WORN)
    night = person.labels.nights[1]
    gap = slice(night.onset + 2000, night.onset + 2000 + person.series.epochs_in(minutes))
    found = builtin.detect(changed(person.series, gap, anglez=np.nan, enmo=np.nan))
    assert (
        sum(p.onset < night.wakeup and night.onset < p.wakeup for p in found.periods) == n_periods
    )
    assert found.nonwear[gap].all()


def test_time_asleep_hardly_depends_on_the_epoch():
    series = simulate_person(1, WORN).series
    fine, coarse = (builtin.detect(coarsen(series, s)).asleep.mean() for s in (5, 60))
    assert coarse == pytest.approx(fine, rel=0.05)


def test_confident_nights_are_right_more_often():
    judged = np.vstack(
        [
            judge_periods(one.labels, builtin.detect(one.series).periods, 60)
            for one in simulate(20, COUNTS)
        ]
    )
    unsure, sure = np.array_split(judged[judged[:, 0].argsort(), 1], [len(judged) // 4])
    assert sure.mean() > unsure.mean() + 0.1
    assert judged[:, 0].mean() == pytest.approx(judged[:, 1].mean(), abs=0.15)


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.05, 1, np.nan]), st.integers(1, 400)),
        min_size=1,
        max_size=9,
    ),
    st.sampled_from([7, 30, 60]),
    st.sampled_from(["activity", "anglez"]),
)
def test_any_recording_gives_a_consistent_answer(spells, epoch_s, signal):
    chance = np.repeat(*zip(*spells, strict=True))
    random = np.random.default_rng(0)
    values = 80 * random.random(len(chance)) * (random.random(len(chance)) < chance) + 0 * chance
    series = Series(
        "a", np.datetime64("2024-03-01T21:00:59"), epoch_s, {signal: values.astype("f")}
    )
    found = builtin.detect(series)
    inside = np.zeros(len(series), bool)
    for period in found.periods:
        assert 0 <= period.onset < period.wakeup <= len(series)
        assert 0 <= period.confidence <= 1
        inside[period.onset : period.wakeup] = True
    assert all(one.wakeup <= later.onset for one, later in pairwise(found.periods))
    assert not (found.asleep & (found.nonwear | ~inside)).any()
    assert found.nonwear[series.missing].all()
    for guesses in found.guesses.values():
        assert ((guesses.index >= 0) & (guesses.index < len(series))).all()
        assert ((guesses.score > 0) & (guesses.score <= 1)).all()


def test_it_loads_neither_torch_nor_lightgbm():
    program = (
        "import sys; from whenwise.sleep import simulate;"
        "from whenwise.sleep.method import builtin;"
        "builtin.detect(simulate.simulate_person(0, simulate.Study(days=1)).series);"
        "sys.exit(bool({'torch', 'lightgbm'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("name", "floor"), [("child", 0.65), ("psg_nights", 0.4), ("diary_weeks", 0.3)]
)
def test_accuracy_on_real_recordings(shared, name, floor):
    from whenwise import sleep

    folder = shared / "data" / "sleep" / name
    predicted = sleep.predict(folder / "series.parquet", jobs=1)
    assert sleep.evaluate(predicted, labels=folder / "events.csv").scores["event_ap"] >= floor
