"""The whole classifier on simulated videos, with the `fast` preset."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.behavior.trained import bouts_in, reopened, score_on, with_poses
from whenwise.behavior.dataset import SELF, Act
from whenwise.behavior.method.fitting import fit_classifier
from whenwise.behavior.metrics import direction_accuracy
from whenwise.behavior.simulate import Lab, simulate, simulate_video
from whenwise.core.errors import InputError
from whenwise.core.options import Deadline

LAB = Lab("lab", actions=("sniff", "attack", "rear"))
SNIFFS = Lab("lab", actions=("sniff",))


def fit(videos, **options):
    return fit_classifier(videos, preset="fast", folds=2, **options)


@pytest.fixture(scope="module")
def videos():
    return simulate([LAB], videos_per_lab=4, seconds=150)


@pytest.fixture(scope="module")
def fitted(videos):
    return fit(videos)


@pytest.fixture(scope="module")
def new():
    return simulate_video(LAB, "new", seconds=400)


def test_it_finds_the_acts_and_their_actors_as_well_as_it_reports(fitted, new):
    score = score_on(fitted.classifier, [new])
    assert score > 0.55
    assert fitted.score < score + 0.05
    assert direction_accuracy([new], bouts_in(fitted.classifier, [new])) > 0.9


def test_labels_that_have_nothing_to_do_with_the_poses_score_at_chance():
    videos = simulate([SNIFFS], videos_per_lab=4, seconds=120)
    swapped = [replace(v, bouts=w.bouts) for v, w in zip(videos, videos[::-1], strict=True)]
    assert fit(swapped).score < 0.25


def test_a_reopened_model_predicts_the_same(fitted, new):
    assert (
        reopened(fitted.classifier).predict(new).bouts.equals(fitted.classifier.predict(new).bouts)
    )


def test_it_knows_its_training_videos_under_any_name(fitted, videos, new):
    assert fitted.classifier.predict(replace(videos[0], video_id="other")).trained_on
    assert not fitted.classifier.predict(new).trained_on


def test_only_listed_acts_are_reported(fitted, new):
    listed = frozenset({Act("mouse2", "mouse1", "sniff"), Act("mouse1", SELF, "dig")})
    detected = fitted.classifier.predict(replace(new, scored_acts=listed))
    assert set(detected.bouts.select("agent_id", "action").rows()) == {("mouse2", "sniff")}
    assert detected.notes == ["The model does not know dig."]


def test_nothing_is_reported_of_an_animal_that_is_not_tracked(fitted, new):
    poses = new.raw_poses().copy()
    poses[3000:9000, 0] = np.nan
    bouts = fitted.classifier.predict(with_poses(new, poses)).bouts
    during = bouts.filter(pl.col("stop_frame") > 3000, pl.col("start_frame") < 9000)
    assert set(during.select("agent_id", "target_id").rows()) == {("mouse2", SELF)}


def test_a_skeleton_with_fewer_parts_works_and_is_named(fitted, new):
    fewer = with_poses(
        new, new.raw_poses()[:, :, [0, 1, 2, 5]], parts=(*LAB.parts[:3], "tail_base")
    )
    detected = fitted.classifier.predict(fewer)
    assert set(detected.missing_parts) == {"neck", "body_center"}
    assert not detected.far
    assert score_on(fitted.classifier, [fewer]) > 0.8 * score_on(fitted.classifier, [new])


def test_a_skeleton_with_nothing_in_common_is_refused(fitted, new):
    with pytest.raises(InputError, match="--names"):
        fitted.classifier.predict(replace(new, parts=tuple("abcdef")))


@pytest.mark.parametrize("change", [{"parts": LAB.parts[::-1]}, {"fps": 240.0}])
def test_poses_far_from_the_training_data_are_flagged(fitted, new, change):
    assert not fitted.classifier.predict(new).far
    assert fitted.classifier.predict(replace(new, **change)).far


@pytest.mark.parametrize("n_frames", [1, 7, 40])
@pytest.mark.parametrize("value", [np.nan, 5.0])
def test_empty_and_frozen_videos_are_no_trouble(fitted, new, n_frames, value):
    detected = fitted.classifier.predict(with_poses(new, np.full((n_frames, 2, 6, 2), value)))
    assert {len(row) for row in detected.probabilities.values()} == {n_frames}
    assert all(np.isfinite(row).all() for row in detected.probabilities.values())


def test_a_video_without_actors_gets_each_pair_once(fitted, new):
    detected = fitted.classifier.predict(replace(new, directed=False, scored_acts=None))
    assert set(detected.bouts.filter(action="sniff")["agent_id"]) == {"mouse1"}


def test_an_act_learned_without_actors_ignores_the_order_of_the_animals():
    lab = replace(SNIFFS, directed=False)
    classifier = fit(simulate([lab], videos_per_lab=2, seconds=90)).classifier
    plain = replace(simulate_video(lab, "new", seconds=90), directed=True, scored_acts=None)
    detected = classifier.predict(plain)
    swapped = classifier.predict(with_poses(plain, plain.raw_poses()[:, ::-1]))
    assert list(detected.probabilities) == [("mouse1", "mouse2", "sniff")]
    assert not detected.directed
    assert len(detected.bouts)
    assert swapped.bouts.drop("confidence").equals(detected.bouts.drop("confidence"))


def test_one_short_video_is_enough_and_rare_acts_are_named():
    video = simulate_video(replace(LAB, actions=("sniff", "attack")), "only", seconds=100)
    fitted = fit([video])
    assert fitted.rare_acts["attack"] == len(video.bouts.filter(action="attack"))
    assert "blocks of time" in fitted.notes[0]
    assert score_on(fitted.classifier, [video]) > fitted.score > 0


def test_one_tracked_point_is_enough():
    chases = Lab("lab", parts=("body_center",), actions=("chase",), gives_scale=False)
    assert fit(simulate([chases], videos_per_lab=2, seconds=300)).score > 0.3


def test_labels_with_no_tracked_bout_are_refused(new):
    with pytest.raises(InputError, match="No labelled bout"):
        fit([with_poses(new, np.full_like(new.raw_poses(), np.nan))])


def test_a_passed_deadline_still_gives_a_model_and_says_what_was_cut(videos):
    fitted = fit_classifier(videos[:2], preset="best", deadline=Deadline.after(0))
    assert [member.name for member in fitted.members] == ["trees"]
    assert "time limit" in fitted.notes[0]
    assert fitted.score > 0.2


def test_starting_from_a_model_helps_a_new_lab_with_a_new_skeleton_and_act(fitted):
    lab = Lab(
        "new", ("head", "hip_left", "hip_right", "tail_base"), ("attack", "chase", "rear"), fps=25
    )
    few, test = (simulate([lab], videos_per_lab=2, seconds=s, seed=s) for s in (60, 400))
    adapted = reopened(fit(few, start_from=fitted.classifier).classifier)
    assert adapted.acts == ("attack", "chase", "rear")
    assert score_on(adapted, test) > score_on(fit(few).classifier, test)
