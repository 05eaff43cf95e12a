"""Counts, durations and latencies, the stretches to score next, and the clips to play."""

import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise.behavior import spans
from whenwise.behavior.dataset import BOUT_SCHEMA, Act, HeldPoses, Video
from whenwise.behavior.outputs import clips, review, summary
from whenwise.behavior.outputs.player import player, sketch

SNIFF = Act("a", "b", "sniff")
VIDEO = Video("v", 10.0, ("a", "b"), ("nose", "tail_base"), 250)
ALWAYS = spans.merge([(0, 250)])
MEASURES = ("count", "total_s", "mean_duration_s", "latency_s")


def test_a_whole_video_is_measured_from_its_first_frame():
    table = summary.measure(VIDEO, SNIFF, spans.merge([(30, 40), (90, 120)]), ALWAYS)
    assert table.select(*MEASURES, "percent_time").rows() == [(2, 4.0, 2.0, 3.0, 16.0)]


def test_a_bout_across_two_bins_counts_once_and_shares_its_time():
    table = summary.measure(VIDEO, SNIFF, spans.merge([(90, 120), (230, 240)]), ALWAYS, bin_s=10)
    assert table.select("bin_start_s", "bin_stop_s", *MEASURES).rows() == [
        (0, 10, 1, 1.0, 3.0, 9.0),
        (10, 20, 0, 2.0, None, None),
        (20, 25, 1, 1.0, 1.0, 3.0),
    ]


def test_untracked_time_is_unknown_and_not_zero():
    tracked = spans.merge([(0, 50)])
    table = summary.measure(VIDEO, SNIFF, spans.merge([(0, 10)]), tracked, bin_s=20)
    assert table.select("count", "percent_time", "tracked_s").rows() == [
        (1, 20, 5),
        (None, None, 0),
    ]


@given(
    st.lists(st.booleans(), min_size=1, max_size=300),
    st.integers(0, 500),
    st.sampled_from([7.5, 23.976, 29.97]),
    st.sampled_from([1, 1.7, 60]),
)
def test_bins_add_up_to_the_whole_video(marked, first_frame, fps, bin_s):
    video = Video("v", fps, ("a", "b"), (), len(marked), first_frame=first_frame)
    bouts = spans.of_mask(np.array(marked)) + first_frame
    tracked = spans.merge([(first_frame, video.stop_frame)])
    bins = summary.measure(video, SNIFF, bouts, tracked, bin_s)
    assert bins["count"].sum() == len(bouts)
    assert bins["total_s"].sum() == pytest.approx(sum(marked) / fps, abs=0.03)


def test_the_time_budget_adds_animals_up_and_falls_back_on_labs():
    bouts = spans.merge([(0, 25)])
    acts = (SNIFF, Act("b", "a", "sniff"))
    totals = pl.concat(summary.measure(VIDEO, act, bouts, ALWAYS) for act in acts)
    assert summary.time_budget(totals).rows() == [("lab", "v", "sniff", 12.0)]


def doubts(act, levels, **details):
    video = Video("v", 1.0, ("a", "b"), (), review.STRETCH_S * len(levels), **details)
    probability = np.repeat(np.float32(levels), review.STRETCH_S)
    return review.doubtful_stretches(video, act, probability, threshold=0.3)


def test_doubt_is_greatest_at_the_threshold_and_absent_from_what_is_sure_or_scored():
    levels = [0.0, 0.9, 0.3, 1.0, 0.2]
    assert doubts(SNIFF, levels)["start_s"].to_list() == [40, 80, 20]
    assert doubts(SNIFF, levels, scored_stretches=((40, 60),))["start_s"].to_list() == [80, 20]


def test_acts_take_turns_and_no_stretch_is_listed_twice():
    common, rare = (
        doubts(SNIFF, [0.3, 0.29, 0.28, 0]),
        doubts(Act("a", "b", "bite"), [0, 0, 0.05, 0.1]),
    )
    ranked = review.rank_stretches(pl.concat([common, rare]))
    assert ranked.select("rank", "action", "start_s").rows() == [
        (1, "sniff", 0),
        (2, "bite", 60),
        (3, "sniff", 20),
        (4, "bite", 40),
    ]


def bouts_of(*frames):
    return pl.DataFrame([(*SNIFF, *span) for span in frames], BOUT_SCHEMA, orient="row")


@pytest.fixture
def errors():
    poses = np.zeros((250, 2, 2, 2), dtype=np.float32)
    poses[..., 0] = np.arange(250)[:, None, None] + np.array([40, 0])
    poses[:, 1, :, 1] = 50
    poses[100:, 1, 0] = np.nan
    video = Video(
        "</script>",
        10.0,
        VIDEO.animals,
        VIDEO.parts,
        250,
        HeldPoses(poses),
        first_frame=1000,
        scored_acts=frozenset([SNIFF]),
        bouts=bouts_of((1010, 1030), (1050, 1055), (1200, 1240)),
    )
    found = bouts_of((1012, 1030), (1070, 1072), (1120, 1150))
    return clips.error_clips([video], found.with_columns(video_id=pl.lit(video.video_id)))


def test_the_longest_errors_are_chosen(errors):
    assert [(clip.kind, clip.start) for clip in errors] == [
        (clips.AGREED, 1012),
        (clips.FALSE_ALARM, 1120),
        (clips.MISSED, 1200),
    ]


def test_the_player_gets_the_frames_points_and_bouts_of_each_clip(errors):
    markup = player(errors, lambda video: sketch(video).lazy()).markup
    data = json.loads(re.search(r'id="player-data">(.*?)</script>', markup)[1])
    clip = data["clips"][1]
    assert "</script>" in clip["caption"]
    assert (clip["frames"][0], clip["frames"][-1]) == (1110, 1160)
    assert clip["tracks"] == {"Scored": [], "Predicted": [[10, 40]]}
    (nose, tail), (lost_nose, other_tail) = clip["points"][0]
    assert lost_nose is None
    assert 0 < tail[0] < nose[0] < data["width"] and tail[1] < other_tail[1]
    assert player(errors, lambda video: None) is None
