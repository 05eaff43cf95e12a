"""Training as a whole: it learns, it does not leak, and its models travel."""

import json
from dataclasses import replace

import numpy as np
import pytest

from whenwise.core.errors import InputError
from whenwise.core.options import Deadline
from whenwise.core.run import Run
from whenwise.core.windows import runs
from whenwise.sleep.method.detector import Detector
from whenwise.sleep.method.fitting import fit_detector
from whenwise.sleep.method.signals import coarsen
from whenwise.sleep.metrics import event_ap, match_series
from whenwise.sleep.series import EVENTS, LabelledNight, Labels
from whenwise.sleep.simulate import Study, simulate, simulate_person

COUNTS = Study(kind="counts", epoch_s=60)
LATE_MIN = 12


def late(labels, epochs=LATE_MIN):
    """The same nights as a rater who marks everything later would have them."""
    nights = [night for night in labels.nights if night.onset is not None]
    return Labels(
        tuple(LabelledNight(n.onset + epochs, n.wakeup + epochs) for n in nights), labels.person
    )


def fit(people, labels=None, **options):
    labels = labels or [one.labels for one in people]
    return fit_detector(
        [one.series for one in people], labels, **{"preset": "fast", "folds": 2} | options
    )


def same_guesses(one, other):
    return all(
        np.array_equal(one[e].index, other[e].index)
        and np.array_equal(one[e].score, other[e].score)
        for e in EVENTS
    )


@pytest.fixture(scope="module")
def people():
    return simulate(12, COUNTS)


@pytest.fixture(scope="module")
def blend(people):
    return fit(people, [late(one.labels) for one in people], preset="default")


def test_every_member_learns_the_raters_habit(blend):
    for name, member in blend.scores["members"].items():
        assert member["event_ap"] > blend.scores["builtin"]["event_ap"] + 0.1, name
    assert sum(member["weight"] for member in blend.scores["members"].values()) == pytest.approx(1)
    assert not blend.notes


def test_the_reported_score_is_that_of_the_guesses_and_holds_on_new_people(people, blend):
    out_of_fold = zip(people, blend.guesses, strict=True)
    reported = event_ap(match_series(late(one.labels), found, 60) for one, found in out_of_fold)
    assert blend.scores["event_ap"] == pytest.approx(reported)
    new = simulate(8, COUNTS, seed=1)
    held = event_ap(
        match_series(late(one.labels), blend.detector.detect(one.series).guesses, 60) for one in new
    )
    assert held > reported - 0.08


def test_correction_brings_candidates_nearer_to_the_labels():
    fitted = fit(
        simulate(10, COUNTS),
        [late(one.labels, 2) for one in simulate(10, COUNTS)],
        method="boosted",
    )
    ceilings = fitted.scores["candidates"]
    assert ceilings["best_ap_after_correction"] > ceilings["best_ap_before_correction"] > 0.6


def test_a_persons_own_labels_do_not_reach_their_out_of_fold_claims(people, monkeypatch):
    # With no trick to choose and one member, the other folds' scores play no part.
    monkeypatch.setattr("whenwise.sleep.method.choosing.TRICKS", ())
    labels = [one.labels for one in people[:4]]
    for method in ("boosted", "unet"):
        first = fit(people[:4], labels, method=method)
        second = fit(people[:4], [late(labels[0]), *labels[1:]], method=method)
        assert same_guesses(first.guesses[0], second.guesses[0])
        other = int(np.flatnonzero(first.fold != first.fold[0])[0])
        assert not same_guesses(first.guesses[other], second.guesses[other])


def test_training_reports_the_same_nonwear_as_prediction(people, blend):
    assert any(len(starts) for starts, _ in blend.unworn)
    for person, stretches in zip(people[:3], blend.unworn, strict=False):
        assert np.array_equal(runs(blend.detector.detect(person.series).nonwear), stretches)


def test_folds_keep_a_person_together(people):
    labels = [replace(one.labels, person=str(n % 3)) for n, one in enumerate(people[:6])]
    fold = fit(people[:6], labels, method="boosted", folds=5).fold
    assert fold[:3].tolist() == fold[3:].tolist()
    assert len(set(fold)) == 3


def test_jobs_do_not_change_the_model(people):
    one, two = (fit(people[:4], method="boosted", run=Run(jobs)) for jobs in (1, 2))
    assert one.detector.to_files() == two.detector.to_files()


def test_files_give_the_same_detector_and_name_nobody(people, blend):
    content, files = blend.detector.to_files()
    copy = Detector.from_files(json.loads(json.dumps(content)), files)
    before, after = (one.detect(people[0].series) for one in (blend.detector, copy))
    assert same_guesses(before.guesses, after.guesses)
    assert before.periods == after.periods
    assert not any(b"person" in data for data in [json.dumps(content).encode(), *files.values()])


def test_a_trained_detector_finds_no_sleep_in_an_unworn_night(blend):
    person = simulate_person(0, replace(COUNTS, unworn_share=0.4))
    found = blend.detector.detect(person.series)
    assert person.unworn.mean() > 0.1
    assert not any(person.unworn[p.onset : p.wakeup].mean() > 0.2 for p in found.periods)


def test_shorter_epochs_are_read_and_answered_in_their_own_steps(blend):
    fine = simulate_person(3, replace(COUNTS, epoch_s=15, days=2)).series
    found, coarse = blend.detector.detect(fine), blend.detector.detect(coarsen(fine, 60))
    assert [p.onset for p in found.periods] == [4 * p.onset for p in coarse.periods] != []
    assert len(found.asleep) == len(fine)


def test_the_wrong_signal_or_longer_epochs_are_refused(blend):
    with pytest.raises(InputError, match="trained on activity, but this recording has anglez"):
        blend.detector.detect(simulate_person(0, Study(days=1)).series)
    finer = replace(blend.detector, inputs=replace(blend.detector.inputs, epoch_s=30))
    with pytest.raises(InputError, match="epochs of 30 s"):
        finer.detect(simulate_person(0, COUNTS).series)


def test_a_mixed_study_is_read_by_what_all_its_series_share():
    study = [
        simulate_person(n, Study(days=2, epoch_s=epoch_s)) for n, epoch_s in enumerate((1, 30, 5))
    ]
    lit = {**study[0].series.signals, "light": study[0].series.signals["enmo"]}
    study[0] = replace(study[0], series=replace(study[0].series, signals=lit))
    fitted = fit(study)
    assert (fitted.detector.inputs.signals, fitted.detector.inputs.epoch_s) == (
        ("anglez", "enmo"),
        30,
    )
    assert fitted.scores["event_ap"] > 0.4


def test_studies_that_cannot_be_trained_on_are_refused(people):
    with pytest.raises(InputError, match="one person"):
        fit(people[:1])
    with pytest.raises(InputError, match="others only activity"):
        fit([people[0], simulate_person(1, Study(days=1))])


def test_two_half_labelled_nights_are_enough_to_run():
    study = simulate(2, replace(COUNTS, days=1, unworn_share=0))
    halves = [
        Labels((LabelledNight(one.labels.nights[0].onset, None),), one.labels.person)
        for one in study
    ]
    assert fit(study, halves).detector.detect(study[0].series).periods


@pytest.mark.parametrize("method", ["blend", "boosted", "unet"])
def test_a_deadline_already_past_still_gives_a_usable_model(people, method):
    fitted = fit(people, method=method, deadline=Deadline.after(1e-9))
    assert fitted.used.tolist() == [0, 1]
    assert any("time limit" in note for note in fitted.notes)
    found = fitted.detector.detect(people[5].series)
    assert event_ap([match_series(people[5].labels, found.guesses, 60)]) > 0.4


def test_thinning_the_hopeless_candidates_of_a_large_study_costs_no_accuracy(people, monkeypatch):
    whole = fit(people, method="boosted")
    monkeypatch.setattr("whenwise.sleep.method.boosted.THIN_FROM_LABELS", 0)
    thinned = fit(people, method="boosted")
    assert thinned.detector.to_files() != whole.detector.to_files()
    assert thinned.scores["event_ap"] == pytest.approx(whole.scores["event_ap"], abs=0.03)
