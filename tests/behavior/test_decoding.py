"""Decoding rules, and how they are learned."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.behavior.dataset import Act, Video
from whenwise.behavior.method.decode import Rule, decode
from whenwise.behavior.method.tuning import Evidence, learn_decoder, learn_weights

VIDEO = Video("v", 20.0, ("a", "b"), ("nose",), 200, first_frame=1000)
SNIFF, ATTACK, RETURNED = Act("a", "b", "sniff"), Act("a", "b", "attack"), Act("b", "a", "sniff")
ALONE = np.ones(1, dtype=np.float32)


def pulses(*stretches, height=0.9, length=200):
    signal = np.zeros(length, dtype=np.float32)
    for start, stop in stretches:
        signal[start:stop] = height
    return signal


def found(raw, rules, tracked=None, video=VIDEO):
    tracked = np.ones(200, dtype=bool) if tracked is None else tracked
    bouts = decode(video, raw, {act[:2]: tracked for act in raw}, rules).bouts
    return bouts.select("agent_id", "action", "start_frame", "stop_frame").rows()


def sharp(**changes):
    return Rule(**{"threshold": 0.45, "smoothing_s": 0} | changes)


def test_bouts_come_back_on_the_video_s_own_frames():
    raw, rules = {SNIFF: pulses((20, 60))}, {"sniff": sharp()}
    assert found(raw, rules) == [("a", "sniff", 1020, 1060)]
    faster = Video("v", 50.0, VIDEO.animals, VIDEO.parts, 500)
    assert found(raw, rules, video=faster) == [("a", "sniff", 50, 150)]


def test_short_pauses_close_and_short_bouts_go():
    raw = {SNIFF: pulses((20, 40), (43, 60), (100, 103))}
    assert found(raw, {"sniff": sharp(bridged_s=0.2, shortest_s=0.2)}) == [
        ("a", "sniff", 1020, 1060)
    ]


def test_nothing_is_reported_or_bridged_where_the_animals_are_lost():
    tracked = pulses((30, 33)) == 0
    bouts = found({SNIFF: pulses((20, 60))}, {"sniff": sharp(bridged_s=1)}, tracked)
    assert bouts == [("a", "sniff", 1020, 1030), ("a", "sniff", 1033, 1060)]


def test_a_frame_goes_to_the_act_that_gains_most_unless_the_two_may_overlap():
    raw = {SNIFF: pulses((20, 60)), ATTACK: pulses((40, 80), height=0.6)}
    rules = {"sniff": sharp(worth=1), "attack": sharp(worth=20)}
    assert found(raw, rules) == [("a", "sniff", 1020, 1040), ("a", "attack", 1040, 1080)]
    rules["attack"] = sharp(worth=20, overlaps=("sniff",))
    assert found(raw, rules) == [("a", "sniff", 1020, 1060), ("a", "attack", 1040, 1080)]


@pytest.mark.parametrize(("direction", "agents"), [("one_way", "b"), ("either_way", "ab")])
def test_only_the_likelier_actor_is_named_for_a_one_way_act(direction, agents):
    raw = {SNIFF: pulses((20, 60), height=0.6), RETURNED: pulses((20, 60))}
    assert [bout[0] for bout in found(raw, {"sniff": sharp(direction=direction)})] == list(agents)


@given(st.integers(0, 10_000), st.sampled_from([0, 0.2, 0.8]), st.sampled_from([0, 0.2]))
def test_rival_acts_never_share_a_frame(seed, bridged_s, shortest_s):
    random = np.random.default_rng(seed)
    raw = {Act("a", "b", name): random.random(200).round(1).astype(np.float32) for name in "xyz"}
    rules = dict.fromkeys("xyz", sharp(bridged_s=bridged_s, shortest_s=shortest_s))
    frames = [frame for *_, start, stop in found(raw, rules) for frame in range(start, stop)]
    assert len(frames) == len(set(frames))


TRUTH = np.arange(6000) % 100 < 20


def evidence(*members, lab="lab", mutual=~TRUTH, beside=None):
    rows, folds = np.array(members, dtype=np.float32), (np.arange(6000) // 2000).astype(np.int8)
    return Evidence(lab, "sniff", False, rows, TRUTH, mutual, folds, beside or {})


def test_each_lab_gets_a_threshold_that_suits_it():
    timid = evidence(np.where(TRUTH, 0.2, 0.05), lab="timid")
    bold = evidence(np.where(TRUTH, 0.9, 0.6), lab="bold")
    decoder = learn_decoder([timid, bold], ALONE, {})
    assert 0.05 < decoder.rules("timid")["sniff"].threshold < 0.2
    assert 0.6 < decoder.rules("bold")["sniff"].threshold < 0.9
    assert decoder.rules("new") == decoder.pooled


def test_probabilities_that_know_nothing_leave_the_threshold_alone():
    earlier = {"sniff": Rule(threshold=0.4)}
    assert (
        learn_decoder([evidence(np.zeros(6000))], ALONE, earlier).pooled["sniff"].threshold == 0.4
    )


def test_only_noisy_probabilities_are_smoothed():
    noisy = 0.3 * TRUTH + 0.7 * np.random.default_rng(0).random(6000)
    assert learn_decoder([evidence(noisy)], ALONE, {}).pooled["sniff"].smoothing_s > 0
    assert learn_decoder([evidence(TRUTH)], ALONE, {}).pooled["sniff"].smoothing_s == 0


def test_no_bout_as_long_as_the_labelled_ones_is_dropped():
    frames = np.arange(6000)
    truth = np.where(frames < 1000, frames % 100 < 3, TRUTH)
    found = np.where(frames < 1000, truth, truth | (abs(frames % 100 - 60) < 3))
    rule = learn_decoder([replace(evidence(found), truth=truth)], ALONE, {}).pooled["sniff"]
    assert rule.shortest_s <= 0.3  # though 0.8 would rid it of all the false bouts


def test_overlaps_and_mutual_acts_are_read_from_the_labels():
    beside = {"walk": np.zeros(600, np.int8), "rear": np.zeros(10, np.int8)}
    mixed = evidence(TRUTH, mutual=TRUTH, beside=beside)
    rule = learn_decoder([mixed], ALONE, {}).pooled["sniff"]
    assert (rule.overlaps, rule.direction) == (("walk",), "either_way")
    assert learn_decoder([mixed.without(0)], ALONE, {}).pooled["sniff"].overlaps == ()
    assert learn_decoder([evidence(TRUTH)], ALONE, {}).pooled["sniff"].direction == "one_way"


def test_the_blend_favours_the_member_that_knows():
    noise = np.random.default_rng(0).random((2, 6000))
    weights = learn_weights([evidence(noise[0], 0.4 * TRUTH + 0.6 * noise[1])])
    assert weights[1] > 0.7
    assert weights.sum() == pytest.approx(1)
