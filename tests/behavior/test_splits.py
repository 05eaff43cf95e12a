"""What each fold may learn from."""

from dataclasses import replace

import numpy as np

from whenwise.behavior.dataset import AnimalDetails
from whenwise.behavior.method.body import choose_body
from whenwise.behavior.method.examples import Sampler, make_examples
from whenwise.behavior.method.scenes import Layout
from whenwise.behavior.method.splits import NEVER_HELD_OUT, split_videos
from whenwise.behavior.method.tracks import RATE, make_tracks
from whenwise.behavior.simulate import Lab, simulate_video

VIDEO = simulate_video(Lab("lab", actions=("sniff",), lost=0), "one", seconds=120)


def of_animals(*identities):
    details = {f"mouse{n}": AnimalDetails(identity) for n, identity in enumerate(identities, 1)}
    return replace(VIDEO, details=details)


def test_videos_that_share_an_animal_share_a_fold():
    videos = [of_animals(*pair) for pair in ("ab", "cd", "ef", "gh", "bc", "ij")]
    split = split_videos(videos, "123456", 5, 0, ())
    folds = [set(fold) for fold in split.folds]
    assert folds[0] == folds[1] == folds[4]
    assert (split.count, split.kept_whole) == (4, "animal")


def test_one_animal_in_every_video_is_said_so():
    split = split_videos([of_animals("a", other) for other in "bcd"], "123", 3, 0, ())
    assert (split.count, split.kept_whole) == (3, "video")
    assert "other animals" in split.notes[0]


def test_a_single_video_is_cut_into_blocks_of_its_scored_time_with_a_gap():
    split = split_videos([replace(VIDEO, scored_stretches=((0, 2700),))], "1", 3, 0, ())
    assert np.flatnonzero(np.diff(split.folds[0])).tolist() == [599, 1199]
    assert np.flatnonzero(~split.learnable(0, 1))[[0, -1]].tolist() == [600 - 5 * RATE, 1299]
    assert "blocks of time" in split.notes[0]


def test_copies_of_a_video_are_held_out_together():
    split = split_videos([VIDEO] * 4, "1213", 4, 0, ())
    assert split.folds[0][0] == split.folds[2][0]
    assert (split.count, split.kept_whole) == (3, "video")
    only_copies = split_videos([VIDEO] * 2, "11", 4, 0, ())
    assert only_copies.kept_whole is None
    np.testing.assert_array_equal(*only_copies.folds)


def test_videos_that_taught_the_starting_model_are_not_tested_on():
    split = split_videos([VIDEO] * 4, "1234", 2, 0, known={"1", "2"})
    assert [fold[0] == NEVER_HELD_OUT for fold in split.folds] == [True, True, False, False]
    assert "too high" in split_videos([VIDEO] * 2, "12", 2, 0, known={"1", "2"}).notes[0]


def windows_of(video, allowed):
    body = choose_body([video])
    examples = make_examples(video, 0, make_tracks(video, body), body)
    sampler = Sampler(examples, [allowed] * 2, Layout(body, 2, (), ("attack", "sniff")), 500)
    random = np.random.default_rng(0)
    return examples, sampler.cut(sampler.choose(16, random), random)


def test_only_scored_acts_in_watched_and_allowed_frames_count():
    watched = replace(VIDEO, scored_stretches=((0, 300),))
    _, windows = windows_of(watched, np.arange(2400) >= 100)
    assert not windows.mask[:, 0].any()
    assert (np.abs(windows.mask[:, 1].sum(axis=1) - 100) < 20).all()


def test_labels_without_an_actor_teach_both_orders():
    video = simulate_video(Lab("lab", actions=("sniff",), directed=False), "one", seconds=120)
    (first, second), _ = windows_of(video, np.ones(2400, dtype=bool))
    assert first.scene.animals == second.scene.animals[::-1]
    assert first.labels["sniff"].any()
    np.testing.assert_array_equal(first.labels["sniff"], second.labels["sniff"])
