"""What models see: the same numbers for the same behaviour, however it was filmed and tracked."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.behavior.dataset import SELF, AnimalDetails, HeldPoses, Video
from whenwise.behavior.method.augment import FLIPS, augment, flip
from whenwise.behavior.method.body import choose_body, fit_axis
from whenwise.behavior.method.details import details_of, tabulate, varying
from whenwise.behavior.method.features import ARENA, describe, feature_names
from whenwise.behavior.method.scenes import cut_clips, make_scene, tracked_frames
from whenwise.behavior.method.tracks import RATE, make_tracks, to_model_rate, to_video_rate
from whenwise.behavior.simulate import Lab, simulate_video
from whenwise.behavior.skeleton import mirror_order

VIDEO = simulate_video(Lab("clean", noise=0, lost=0), "one", seconds=30)
BODY = choose_body([VIDEO])
NAMES = feature_names(BODY, 2)
GEOMETRY = [not name.startswith(ARENA) and "clearance" not in name for name in NAMES]


def with_poses(poses, **changes):
    source = HeldPoses(poses.astype(np.float32))
    return replace(VIDEO, source=source, n_frames=len(poses), **changes)


def clips_of(video, body=BODY):
    scene = make_scene(video, make_tracks(video, body), "mouse1", "mouse2")
    return cut_clips([scene], np.arange(len(scene))[None])


def features_of(video):
    return describe(clips_of(video), BODY)[0]


def test_position_heading_and_scale_make_no_difference():
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    moved, usual = features_of(with_poses(VIDEO.raw_poses() @ turn * 3 + 500)), features_of(VIDEO)
    assert np.quantile(np.abs(moved - usual)[GEOMETRY], 0.999) < 0.01
    walls = ["clearance" in name for name in NAMES]
    assert np.abs(moved - usual)[walls].mean() < 0.05


def test_a_flip_equals_filming_in_a_mirror():
    mirrored = with_poses(VIDEO.raw_poses()[:, :, mirror_order(VIDEO.parts)] * [-1, 1])
    flipped = describe(flip(clips_of(VIDEO), BODY, True, False), BODY)[0]
    assert np.quantile(np.abs(flipped - features_of(mirrored)), 0.999) < 0.01


def test_the_four_flips_differ_and_two_of_them_only_in_the_arena():
    views = [describe(flip(clips_of(VIDEO), BODY, x, y), BODY)[0] for x, y in FLIPS]
    assert len({view.round(2).tobytes() for view in views}) == 4
    np.testing.assert_allclose(views[0][GEOMETRY], views[3][GEOMETRY], atol=1e-4)


def test_twice_the_frame_rate_gives_the_same_features():
    doubled = with_poses(np.repeat(VIDEO.raw_poses(), 2, axis=0), fps=2 * VIDEO.fps)
    assert np.quantile(np.abs(features_of(doubled) - features_of(VIDEO)), 0.99) < 0.02


@given(st.floats(5, 120), st.integers(1, 400))
def test_resampling_keeps_the_time_of_every_frame(fps, n_frames):
    video = Video("v", fps, ("a",), ("nose",), n_frames)
    seconds = (np.arange(n_frames) + 0.5) / fps
    back = to_video_rate(to_model_rate(seconds, video), video)
    inside = (seconds > 0.3) & (seconds < n_frames / fps - 0.3)
    assert len(back) == n_frames
    np.testing.assert_allclose(back[inside], seconds[inside], atol=0.005)


def test_other_skeletons_find_the_same_body():
    fewer = with_poses(VIDEO.raw_poses()[:, :, 1:], parts=VIDEO.parts[1:])
    whole, partial = features_of(VIDEO), features_of(fewer)
    for name in ("agent.length", "pair.centre-centre.distance"):
        assert np.abs(whole - partial)[NAMES.index(name)].mean() < 0.05
    assert np.abs(whole - partial)[NAMES.index("agent.nose.x")].mean() < 0.05
    assert partial[NAMES.index("agent.nose.seen")].all()


def test_parts_that_the_model_never_saw_still_give_a_heading():
    renamed = with_poses(VIDEO.raw_poses()[:, :, [0, 5]], parts=("head", "tail_base"))
    alignment = NAMES.index("pair.alignment.x")
    assert np.corrcoef(features_of(renamed)[alignment], features_of(VIDEO)[alignment])[0, 1] > 0.95


def test_parts_of_unknown_names_are_placed_along_the_body():
    body = choose_body([replace(VIDEO, parts=tuple("abcdef"))])
    assert {body.places[0], body.places[5]} == {0.0, 1.0}
    assert body.places[4] == pytest.approx(0.5, abs=0.05)


def test_the_axis_is_exact_for_points_on_a_line():
    places = np.array([1, 0.45, np.nan, 0], dtype=np.float32)
    points = (2 + 1j + 3j * np.array([0.5, -0.05, 9, np.nan]))[:, None].astype(np.complex64)
    centre, axis = fit_axis(points, places)
    np.testing.assert_allclose([centre[0], axis[0]], [2 + 1j, 3j], atol=1e-5)


def test_a_lost_point_moves_with_the_body_and_is_marked():
    poses = VIDEO.raw_poses().copy()
    poses[300:450, 0, 3] = np.nan
    neck, gap = BODY.parts.index(VIDEO.parts[3]), slice(201, 299)
    whole, holed = make_tracks(VIDEO, BODY), make_tracks(with_poses(poses), BODY)
    assert not holed.seen[0, neck, gap].any()
    assert np.abs(holed.points - whole.points)[0, neck, gap].max() < 0.5


def test_augmentation_drops_parts_but_always_leaves_a_heading():
    scene = make_scene(VIDEO, make_tracks(VIDEO, BODY), "mouse1", SELF)
    clips = cut_clips([scene] * 200, np.tile(np.arange(10), (200, 1)))
    changed = augment(clips, BODY, np.random.default_rng(0))
    lacking = np.isnan(changed.points[:, 0, :, 0])
    assert 0.1 < lacking.any(axis=1).mean() < 0.4
    assert not changed.seen[:, 0][lacking].any()
    assert (np.abs(fit_axis(changed.points[:, 0], BODY.place_array())[1]) > 0.3).all()


@pytest.mark.parametrize(
    ("apart", "lost_s", "target", "tracked"),
    [
        (0.5, 0.1, SELF, True),
        (0.5, 2, SELF, False),
        (0.5, 2, "mouse2", True),
        (0.5, 8, "mouse2", False),
        (3, 2, "mouse2", False),
    ],
)
def test_an_animal_is_untracked_unless_briefly_lost_or_hidden(apart, lost_s, target, tracked):
    poses = np.zeros((600, 2, 2, 2))
    poses[:, :, 0, 0], poses[:, 1, :, 1] = 10, 10 * apart
    poses[90 : 90 + round(30 * lost_s), 0] = np.nan
    video = with_poses(poses, parts=("nose", "tail_base"))
    marks = tracked_frames(make_scene(video, make_tracks(video, BODY), "mouse1", target), BODY)
    assert marks[int(3 * RATE) + 1] == tracked
    assert marks[: int(3 * RATE)].all()


def test_self_models_get_nothing_about_a_target():
    assert all("agent" in name for name in feature_names(BODY, 1))
    known = {"mouse1": AnimalDetails(sex="Male"), "mouse2": AnimalDetails(sex="female")}
    details = details_of(replace(VIDEO, details=known), ["mouse1"])
    assert "agent.sex=male" in details
    assert not [name for name in details if "target" in name or "same" in name]


def test_details_that_vary_become_columns_with_gaps():
    def pair(**target):
        known = {
            "mouse1": AnimalDetails(sex="male", age_weeks=12),
            "mouse2": AnimalDetails(**target),
        }
        return details_of(replace(VIDEO, details=known), VIDEO.animals)

    everyone = [pair(sex="male", age_weeks=8), pair(sex="female"), pair()]
    assert {"same_sex", "age_difference"} <= set(varying(everyone))
    assert not {"fps", "agent.sex=male"} & set(varying(everyone))
    table = tabulate(everyone, ["target.sex=male", "age_difference"])
    np.testing.assert_array_equal(table, [[1, 4], [0, np.nan], [np.nan, np.nan]])
