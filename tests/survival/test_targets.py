import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.survival.method import targets
from whenwise.survival.method.blend import Split, expit
from whenwise.survival.method.member import Target

TIME = np.array([1.0, 2, 3, 4, 5, 6, 7, 8, 9, 10])
EVENT = np.array([1, 1, 0, 1, 1, 0, 0, 1, 0, 0], bool)
OUTCOMES = st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=1, max_size=120).map(
    lambda rows: tuple(map(np.array, zip((3.0, True), *rows, strict=True)))
)


def test_a_leaves_out_rows_censored_before_the_tipping_point():
    assert targets.tipping_point(TIME, EVENT) == 5
    task = targets.make_task(Target("early"), TIME, EVENT)
    assert task.rows.tolist() == [0, 1, 3, 4, 5, 6, 7, 8, 9]
    assert task.target.tolist() == [1, 1, 1, 1, 0, 0, 0, 0, 0]


@given(OUTCOMES)
def test_no_time_leaves_fewer_rows_on_the_wrong_side(outcomes):
    time, event = outcomes
    split = targets.tipping_point(time, event)
    wrong = [((time <= at) != event).sum() for at in (split, *time)]
    assert np.isinf(split) or wrong[0] == min(wrong)


def test_b_spreads_the_ranks_of_early_events_evenly():
    task = targets.make_task(Target("early-rank"), TIME, EVENT)
    assert task.rows.tolist() == [0, 1, 3, 4]
    assert expit(task.target) == pytest.approx(np.linspace(0.97, 0.03, 4))
    padded = targets.make_task(Target("padded-rank"), TIME, EVENT)
    assert np.flatnonzero(padded.weight).tolist() == [0, 1, 3, 4]
    assert len(padded.rows) == len(TIME)


def test_with_rare_events_a_and_b_take_the_plain_event_flag():
    time = np.arange(1.0, 401)
    event = time % 20 == 1
    assert np.isinf(targets.tipping_point(time, event))
    assert targets.make_task(Target("early"), time, event).target.tolist() == event.tolist()
    assert len(targets.make_task(Target("early-rank"), time, event).rows) == 20


def test_nelson_aalen_target_moves_and_weighs_only_censored_rows():
    target = Target("nelson-aalen", shift=0.7, multiplier=0.6, weight=0.15)
    value, weight = targets.nelson_aalen_target(target, TIME, EVENT)
    hazard = 1 / 10 + 1 / 9
    assert value[1:3] == pytest.approx([1 - hazard, (1 - hazard) * 0.6 - 0.7])
    assert weight[1:3] == pytest.approx([1, hazard * 0.15])


@given(OUTCOMES)
def test_each_interval_expects_as_many_events_as_it_has(outcomes):
    exposure, happened = targets.exposures(*outcomes)
    assert happened.sum() == outcomes[1].sum()
    assert exposure.sum(axis=0) == pytest.approx(happened.sum(axis=0))
    assert (exposure[happened] > 0).all()


def test_an_early_hazard_outranks_the_same_hazard_later():
    time = np.arange(1.0, 201)
    horizon = targets.horizon(time, time < 150)
    early, *_, late = horizon.risk(np.eye(len(horizon.baseline)))
    assert early > late > horizon.risk(np.zeros((1, len(horizon.baseline))))[0]


def test_the_formula_sharpens_both_logits_and_pushes_only_a():
    split = Split({"a": 1}, {"b": 1}, losses=0.4, factor=1.5, push=0.25)
    a, b = expit(np.array(-1.75)), expit(np.array(3.0))
    risk = split.risk({"a": np.array([-1.0]), "b": np.array([2.0])})
    assert risk == pytest.approx(a * b - (1 - a) * 0.4)
