"""The parts of the trained detectors, each against its definition."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.sleep.detection import Guesses
from whenwise.sleep.method import boosted, channels, features
from whenwise.sleep.method.candidates import find_candidates
from whenwise.sleep.method.decode import Priors, keep_apart, nudge, weigh
from whenwise.sleep.method.evidence import gather
from whenwise.sleep.method.members import Claim, Truth
from whenwise.sleep.method.picking import WEAKEST_GUESS, by_expected_gain, by_peaks
from whenwise.sleep.method.signals import Grid, bell, smooth
from whenwise.sleep.metrics import TOLERANCES_MIN
from whenwise.sleep.series import EVENTS, LabelledNight, Labels
from whenwise.sleep.simulate import Study, simulate_person


@pytest.fixture(scope="module")
def person():
    return simulate_person(1, Study(days=4, unworn_share=0))


@pytest.fixture(scope="module")
def evidence(person):
    return gather(person.series)


def minutes(length, epoch_s=60):
    return Grid.in_steps(length * 60 // epoch_s, epoch_s, 60)


def test_few_candidates_lie_near_every_label(person, evidence):
    for event, found in zip(EVENTS, find_candidates(person.series, evidence), strict=True):
        assert len(found) < 100 * 4
        distance = np.abs(person.labels.indices(event)[:, None] - found).min(axis=1)
        assert distance.max() < person.series.epochs_in(8)


def test_taking_the_watch_off_is_a_candidate_wakeup_and_putting_it_on_an_onset(person):
    off = np.zeros(len(person.series), bool)
    off[1200:2400] = True
    series = replace(person.series, nonwear=off)
    onsets, wakeups = find_candidates(series, gather(series))
    assert 2400 in onsets
    assert 1200 in wakeups
    assert not ((onsets > 1200) & (onsets < 2400)).any()


@given(st.integers(0, 199), st.integers(1, 30), st.integers(31, 300))
def test_window_statistics_equal_numpys(centre, inner, outer):
    values = np.random.default_rng(0).integers(0, features.LEVELS, 200) / (features.LEVELS - 1)
    found = features.window_statistics(values, np.array([centre]), np.array([inner, outer]))
    for column, span in enumerate((inner, outer)):
        first = max(0, centre - span)
        sides = values[first:centre], values[centre : centre + span], values[first : centre + span]
        for side, window in enumerate(sides):
            window = window if len(window) else np.zeros(1)
            quantiles = np.quantile(window, [0.5, 0.95], method="inverted_cdf")
            expected = [window.mean(), *quantiles, window.max(), window.min()]
            assert found[side, 0, column] == pytest.approx(expected, abs=1e-5)


def test_more_labels_get_more_features(person, evidence):
    tables = [
        features.describe(person.series, evidence, features.richness_for(nights)).events[0].features
        for nights in (30, 500, 5000)
    ]
    assert tables[0].shape[1] < tables[1].shape[1] < tables[2].shape[1]
    assert np.isfinite(tables[2]).all()


def test_correction_weights_follow_the_widths_of_the_tolerance_bands():
    weights = boosted.correction_weights(np.array([0.5, -2, 127 * 5 / 60, 29, 30]))
    assert weights == pytest.approx([1, 2.0**-6, 2.5**-6, 5.0**-6, 0])


def test_only_the_nearest_candidate_gets_the_triangular_target():
    target, weight = boosted.scoring_targets(np.array([110.0, 94, 500]), np.array([100.0]))
    assert target == pytest.approx([0, 0.8, 0])
    assert weight == pytest.approx([0.4, 1, 0.7])


def test_unlabelled_tails_and_contradicted_labels_are_not_learned_from(person, evidence):
    first, second = person.labels.nights[:2]
    mid_sleep = simulate_person(1, Study(days=4, unworn_share=0)).labels.nights[1].onset + 600
    still = replace(evidence, movement=evidence.movement.copy())
    still.movement[mid_sleep // 12 :][:60] = 0
    truth = Truth.of(Labels((first, LabelledNight(second.onset, mid_sleep)), "a"), 5, still)
    assert truth.index[0].tolist() == [first.onset, second.onset]
    assert truth.index[1].tolist() == [first.wakeup]
    assert not truth.known[1, mid_sleep // 12]
    assert not truth.known[:, 3 * 1440 :].any()


def test_the_networks_target_is_signed_and_decays(person, evidence):
    truth = Truth.of(person.labels, 5, evidence)
    target = channels.signed_target(truth)
    assert target[truth.minute[0]] == pytest.approx(-1)
    assert target[truth.minute[1] + 3] == pytest.approx(np.exp(-3 / channels.DECAY_MIN))


@pytest.mark.parametrize("epoch_s", [5, 60])
def test_expected_gain_equals_a_plain_greedy_search(epoch_s):
    density = np.random.default_rng(0).random(300) ** 30 / 8
    offset = 0.5 if epoch_s == 5 else 0
    distance = np.abs(np.arange(300)[None, :] - np.arange(300)[:, None] - offset)
    hits = distance < np.array(TOLERANCES_MIN)[:, None, None]
    free, expected = np.tile(density, (len(hits), 1)), []
    while (gain := np.einsum("tge,te->g", hits, free) / len(hits)).max() > WEAKEST_GUESS:
        expected.append(gain.max())
        free[hits[:, gain.argmax()]] = 0
    found = by_expected_gain(density, minutes(300, epoch_s))
    assert sorted(found.score)[-8:] == pytest.approx(expected[:8][::-1])


def test_peaks_come_in_two_tiers():
    spikes = np.zeros(2000)
    spikes[[300, 500, 1500]] = 0.6, 0.5, 0.2
    found = by_peaks(smooth(spikes, bell(2)), minutes(2000))
    assert found.index[np.argsort(-found.score)].tolist() == [300, 1500, 500]


def test_close_pairs_survive_only_if_evenly_matched():
    assert keep_apart(np.array([0.0, 10]), np.array([0.5, 0.5])).all()
    assert keep_apart(np.array([0.0, 10]), np.array([0.02, 0.8])).tolist() == [False, True]
    assert keep_apart(np.array([0.0, 70]), np.array([0.02, 0.8])).all()


def test_the_nudge_moves_only_guesses_on_whole_minutes():
    guesses = Guesses(np.array([12, 17]), np.ones(2))
    assert nudge(guesses, minutes(30, 5)).index.tolist() == [13, 17]
    assert nudge(guesses, minutes(30, 60)).index.tolist() == [12, 17]


def test_each_weighting_does_what_it_says(evidence):
    priors = Priors.learn([np.full(200, 22 * 60 + 3), np.full(200, 7 * 60)])
    at = {clock: int(np.argmax(evidence.minute_of_day == clock)) for clock in (600, 1323, 1324)}
    doubled = Claim(2 * evidence.density)
    likeliest = evidence.density[0].argmax()

    def factor(trick, seen=evidence):
        return weigh(doubled, seen, priors, [trick])[0]

    assert factor("time_of_day")[at[1323]] > 2 * factor("time_of_day")[at[600]]
    assert factor("quarter_hour")[at[1323]] > 5 * factor("quarter_hour")[at[1324]]
    assert factor("own_rhythm")[likeliest] > 1.5 * factor("own_rhythm")[at[600]]
    assert factor("daily_normalisation")[likeliest] == pytest.approx(0.5, abs=0.08)
    half_off = replace(evidence.wear, unworn=np.arange(len(evidence.grid)) % 2 == 1)
    assert factor("dummy_share", replace(evidence, wear=half_off))[:2] == pytest.approx([0.7, 0])
