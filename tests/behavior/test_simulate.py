"""The simulated labs have the differences and the faults that they promise."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from whenwise.behavior import spans
from whenwise.behavior.dataset import SELF
from whenwise.behavior.simulate import LABS, Lab, simulate, simulate_video
from whenwise.behavior.skeleton import body_length

CLEAN = Lab("clean", noise=0.0, lost=0.0)


def scored_frames(video):
    return (video.bouts["stop_frame"] - video.bouts["start_frame"]).sum()


def test_the_seed_and_the_id_decide_what_happens():
    first, same, other_seed, other_id = (
        simulate_video(CLEAN, name, seconds=20, seed=seed).raw_poses()
        for name, seed in [("a", 0), ("a", 0), ("a", 1), ("b", 0)]
    )
    assert np.array_equal(first, same)
    assert not np.allclose(first, other_seed) and not np.allclose(first, other_id)


def test_labs_differ_in_skeleton_scale_rate_and_acts_and_lose_points():
    videos = simulate(videos_per_lab=1)
    assert len({video.parts for video in videos}) == len({video.fps for video in videos}) == 3
    for lab, video in zip(LABS, videos, strict=True):
        poses = video.raw_poses()
        assert body_length(poses, video.parts) == pytest.approx(8 * lab.px_per_cm, rel=0.25)
        assert lab.lost < np.isnan(poses).mean() < 4 * lab.lost
        assert set(video.bouts["action"]) <= set(lab.actions)
        assert (
            set(video.bouts.select("agent_id", "target_id", "action").rows()) <= video.scored_acts
        )


@pytest.mark.parametrize("directed", [True, False])
def test_an_agent_and_target_have_one_act_a_frame(directed):
    video = simulate_video(Lab("a", n_animals=4, directed=directed, margin_s=0.3), "v")
    for (agent, target), bouts in video.bouts.group_by("agent_id", "target_id"):
        frames = bouts.select("start_frame", "stop_frame").to_numpy()
        assert spans.lengths(spans.merge(frames)).sum() == spans.lengths(frames).sum()
        assert directed or target == SELF or agent < target


def test_scoring_style_changes_the_labels_and_not_the_animals():
    usual, strict, generous = (
        simulate_video(replace(CLEAN, **style), "v", seconds=300)
        for style in ({}, {"strictness": 0.5}, {"margin_s": 0.3})
    )
    assert np.array_equal(usual.raw_poses(), strict.raw_poses())
    assert scored_frames(strict) < 0.7 * scored_frames(usual) < 0.65 * scored_frames(generous)


def test_the_sniffer_is_the_one_whose_nose_is_at_the_other():
    video = simulate_video(CLEAN, "v", seconds=600)
    sniffs = video.bouts.filter(action="sniff", agent_id="mouse1")
    middles = sniffs.select((pl.col("start_frame") + pl.col("stop_frame")) // 2).to_series()
    poses = video.raw_poses()[middles.to_numpy()]
    noses, centres = (poses[:, :, video.parts.index(part)] for part in ("nose", "body_center"))
    to_other = np.linalg.norm(noses - centres[:, ::-1], axis=-1)
    assert np.mean(to_other[:, 0] < to_other[:, 1]) > 0.7
