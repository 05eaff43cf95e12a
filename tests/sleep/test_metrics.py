"""Event AP against the competition's own scorer, and its defining properties."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.sleep.metrics import ap_by_tolerance, event_ap, match
from whenwise.sleep.series import EVENTS

STEP_S = 5


def matches_of(truth, guesses):
    def one(name, event):
        mine = [row for row in guesses if row[:2] == [name, event]]
        labels = [row[2] * STEP_S for row in truth if row[:2] == [name, event]]
        return match(labels, [row[2] * STEP_S for row in mine], [row[3] for row in mine])

    names = {row[0] for row in truth + guesses}
    return [{event: one(name, event) for event in EVENTS} for name in names]


def test_equals_the_competition_scorer(reference):
    for case in reference("event_ap")["cases"]:
        score = event_ap(matches_of(case["truth"], case["guesses"]))
        assert score == pytest.approx(case["expected"], abs=1e-12), case["name"]


def test_a_label_is_taken_once_by_the_best_guess_in_reach():
    matches = match([1000], [1000, 1100], [0.2, 0.9])
    assert matches.hit[0].tolist() == [False, True]
    assert matches.hit[1].tolist() == [True, False]


def test_no_guesses_score_zero_and_no_labels_score_nothing():
    assert event_ap(matches_of([["a", "onset", 5]], [])) == 0
    assert list(ap_by_tolerance(matches_of([["a", "onset", 5]], []))) == ["onset"]
    assert math.isnan(event_ap(matches_of([], [["a", "onset", 5, 1.0]])))


@given(st.lists(st.integers(0, 3000), max_size=8), st.lists(st.integers(0, 3000), max_size=8))
def test_weaker_extra_guesses_cost_nothing(strong, weak):
    truth = [["a", "onset", 700], ["a", "onset", 2000]]
    guesses = [["a", "onset", step, 0.9] for step in strong]
    extra = [["a", "onset", step, 0.1] for step in weak]
    assert event_ap(matches_of(truth, guesses + extra)) >= event_ap(matches_of(truth, guesses))
