from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.behavior.lab_files import pose_file, walkers, write
from tests.behavior.mabe_files import write_mabe
from whenwise.behavior.checking import check
from whenwise.behavior.dataset import HeldPoses
from whenwise.behavior.reading.quality import assess
from whenwise.behavior.reading.study import read_videos
from whenwise.behavior.simulate import Lab, simulate_video


@pytest.fixture(scope="module")
def video():
    return simulate_video(Lab("lab"), "v", seconds=400, seed=3)


def delayed(video, seconds):
    frames = pl.col("start_frame", "stop_frame") + round(seconds * video.fps)
    return replace(video, bouts=video.bouts.with_columns(frames))


def test_good_tracks_and_labels_raise_no_alarm(video):
    assert assess(video).warnings() == []


@pytest.mark.parametrize("seconds", [-8, -1, 0.6, 2, 15])
def test_shifted_labels_are_found(video, seconds):
    assert assess(delayed(video, seconds)).label_shift_s == pytest.approx(seconds, abs=0.2)


def test_labels_of_another_video_show_no_shift(video):
    other = simulate_video(Lab("lab"), "w", seconds=400)
    assert assess(replace(video, bouts=other.bouts)).label_shift_s is None


def test_real_labels_that_trail_by_ten_frames_are_found(shared):
    for video in read_videos(shared / "data/behavior/mice").videos:
        assert assess(video).label_shift_s is None
        assert assess(delayed(video, 0.5)).label_shift_s == pytest.approx(0.5, abs=0.15)


def test_swaps_are_found_also_across_a_short_gap():
    poses = walkers().raw_poses()
    poses[100:200] = poses[100:200, ::-1].copy()
    poses[195:200, 0] = np.nan
    quality = assess(replace(walkers(), source=HeldPoses(poses), first_frame=1000))
    assert quality.swap_frames == (1100, 1200)
    assert quality.untracked == pytest.approx([5 / 300, 0])


def test_a_broken_track_and_a_lost_point_are_named():
    poses = walkers().raw_poses()
    poses[150:, 0] = poses[:150, 1] = poses[:, :, 1] = np.nan
    quality = assess(replace(walkers(), source=HeldPoses(poses)))
    assert quality.missing_share == 0.75
    said = " ".join(quality.warnings())
    assert "frames: tail_base" in said
    assert '"track,b,a"' in said


def test_check_describes_each_video_and_writes_nothing(video, tmp_path):
    write_mabe([delayed(video, 2)], tmp_path)
    before = set(tmp_path.rglob("*"))
    checked = check(tmp_path)
    row = checked.tables["Videos"].row(0, named=True)
    assert (row["frames"], row["animals"], row["points"]) == (12000, "mouse1, mouse2", 6)
    assert row["missing"] == f"{np.isnan(video.raw_poses()).mean():.0%}"
    counts = dict(checked.tables["Bouts"]["act", "bouts"].rows())
    assert counts["attack"] == (video.bouts["action"] == "attack").sum()
    assert any("look shifted" in line and "earlier" in line for line in checked.attention)
    assert set(tmp_path.rglob("*")) == before


def test_check_describes_poses_whose_labels_cannot_be_used(tmp_path):
    labels = write(tmp_path / "labels.csv", "subject,action,start_s,stop_s\nhost,dig,1,2\n")
    checked = check(pose_file(tmp_path / "v.csv"), labels=labels, fps=30)
    assert checked.tables["Videos"]["animals"].item() == "a, b"
    assert "the tracks are a and b" in checked.failures[0].reason
