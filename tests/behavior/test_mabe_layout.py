import json
import shutil
from dataclasses import replace

import polars as pl
import pytest

from tests.behavior.lab_files import walkers
from tests.behavior.mabe_files import write_mabe
from whenwise.behavior.dataset import BOUT_SCHEMA, Act
from whenwise.behavior.outputs.predicted import describe_videos, recall_videos
from whenwise.behavior.reading.study import read_labels, read_videos
from whenwise.core.errors import InputError
from whenwise.core.export import write_csv

BOUTS = [("mouse1", "mouse2", "attack", 10, 20), ("mouse2", "self", "rear", 30, 40)]
ACTS = frozenset(Act(*bout[:3]) for bout in BOUTS)


@pytest.fixture
def layout(tmp_path):
    bouts = pl.DataFrame(BOUTS, BOUT_SCHEMA, orient="row")
    video = replace(walkers(["mouse1", "mouse2"]), lab="A", bouts=bouts, scored_acts=ACTS)
    write_mabe([replace(video, video_id="1"), replace(video, video_id="2", lab="B")], tmp_path)
    return tmp_path


def edit(path, change):
    if path.suffix == ".csv":
        change(pl.read_csv(path)).write_csv(path)
    else:
        change(pl.read_parquet(path)).write_parquet(path)


@pytest.mark.parametrize(
    ("path", "ids"),
    [
        (".", "12"),
        ("train.csv", "12"),
        ("train_tracking", "12"),
        ("train_tracking/B", "2"),
        ("train_tracking/B/2.parquet", "2"),
    ],
)
def test_any_part_of_the_layout_is_an_input(layout, path, ids):
    study = read_videos(layout / path)
    assert [video.video_id for video in study.videos] == list(ids)
    last = study.videos[-1]
    assert (last.lab, last.fps, last.bouts.rows(), last.scored_acts) == ("B", 30, BOUTS, ACTS)
    assert not study.notes


@pytest.mark.parametrize(
    "path", [".", "train.csv", "train_annotation", "train_annotation/B/2.parquet"]
)
def test_any_part_of_the_layout_is_labels(layout, path):
    write_csv(describe_videos(read_videos(layout).videos[1:]), layout / "out/videos.csv")
    for predicted in ((), recall_videos(layout / "out/videos.csv")):
        last = read_labels(layout / path, predicted).videos[-1]
        assert (last.video_id, last.lab, last.n_frames) == ("2", "B", 300)
        assert (last.bouts.rows(), last.scored_acts) == (BOUTS, ACTS)


def test_a_folder_of_layouts(tmp_path_factory, layout):
    folder = tmp_path_factory.mktemp("studies")
    shutil.copytree(layout, folder / "first")
    found = read_videos(folder)
    assert (len(found.scored), found.notes) == (2, ())


def test_a_table_of_some_rows_selects_them(layout):
    pl.read_csv(layout / "train.csv")[1].write_csv(layout / "fold.csv")
    assert [video.video_id for video in read_videos(layout / "fold.csv").scored] == ["2"]


def test_prediction_takes_the_test_split_and_no_labels(layout):
    assert not read_videos(layout, with_labels=False).scored
    write_mabe(
        [replace(walkers(name="9"), scored_acts=frozenset([Act("a", "b", "x")]))], layout, "test"
    )
    (video,) = read_videos(layout, with_labels=False).videos
    assert (video.video_id, video.scored_acts) == ("9", {("mouse1", "mouse2", "x")})
    assert len(read_videos(layout).scored) == 2


def test_stray_quotes_and_a_missing_list(layout):
    dirty = json.dumps(["mouse1','mouse2','attack'", "'mouse2',self,rear", "mouse3,self,rear"])
    edit(layout / "train.csv", lambda t: t.with_columns(behaviors_labeled=pl.Series([dirty, None])))
    listed, unlisted = read_videos(layout).videos
    assert listed.scored_acts == ACTS
    assert unlisted.scored_acts >= ACTS


def test_a_missing_annotation_is_no_negative_but_an_empty_one_is(layout):
    (layout / "train_annotation/A/1.parquet").unlink()
    edit(layout / "train_annotation/B/2.parquet", pl.DataFrame.clear)
    unscored, quiet = read_videos(layout).videos
    assert not unscored.scored_frames().any()
    assert quiet.scored_frames().all()
    assert (quiet.bouts.height, quiet.scored_acts) == (0, ACTS)


def test_empty_bouts_and_labels_past_the_end(layout):
    frames = {
        "start_frame": pl.Series([10, 290], dtype=pl.Int16),
        "stop_frame": pl.Series([10, 320]),
    }
    edit(layout / "train_annotation/A/1.parquet", lambda t: t.with_columns(**frames))
    videos = read_videos(layout).videos
    assert videos[0].bouts.rows() == [("mouse2", "self", "rear", 290, 300)]
    assert read_labels(layout, videos).videos[0].bouts.rows() == [
        ("mouse2", "self", "rear", 290, 320)
    ]


def test_frames_in_16_bits_and_untracked_ends(layout):
    def shorten(table):
        frame = pl.col("video_frame")
        return table.filter(frame.is_between(5, 289)).with_columns(frame.cast(pl.Int16))

    def move(table):
        return table.with_columns((pl.col("video_frame") + 32468).cast(pl.Int16))

    edit(layout / "train_tracking/A/1.parquet", shorten)
    edit(layout / "train_tracking/B/2.parquet", move)
    padded, late = read_videos(layout, with_labels=False).videos
    assert (padded.first_frame, padded.n_frames) == (0, 300)
    assert (padded.raw_poses()[5:290] == walkers().raw_poses()[5:290]).all()
    assert (late.first_frame, late.stop_frame) == (32468, 32768)


def test_undirected_bouts_appear_once(layout):
    edit(layout / "train.csv", lambda t: t.with_columns(directed=False))
    both_ways = {
        "agent_id": pl.Series([1, 2]),
        "target_id": pl.Series([2, 1]),
        "action": pl.lit("attack"),
    }
    edit(layout / "train_annotation/A/1.parquet", lambda t: t.with_columns(**both_ways))
    assert read_videos(layout).videos[0].bouts[:, :2].rows() == [("mouse1", "mouse2")] * 2


def test_a_listed_video_without_tracks_fails_alone(layout):
    shutil.rmtree(layout / "train_tracking/A")
    study = read_videos(layout)
    assert len(study.videos) == len(study.failures) == 1
    assert "no tracking file" in study.failures[0].reason


def test_a_frame_in_the_billions_is_refused(layout):
    path = layout / "train_tracking/A/1.parquet"
    edit(path, lambda t: t.with_columns(pl.col("video_frame").cast(pl.Int64) * 10**7))
    with pytest.raises(InputError, match="the limits are"):
        read_videos(path)


@pytest.mark.parametrize(("name", "n_videos", "directed"), [("mice", 8, True), ("rats", 39, False)])
def test_real_studies_keep_every_labelled_frame(shared, name, n_videos, directed):
    folder = shared / "data/behavior" / name
    study = read_videos(folder)
    length = (pl.col("stop_frame") - pl.col("start_frame")).sum()
    stored = pl.read_parquet(folder / "train_annotation/*/*.parquet").select(length).item()
    assert sum(video.bouts.select(length).item() for video in study.videos) == stored
    assert [video.directed for video in study.scored] == [directed] * n_videos


@pytest.mark.parametrize("path", [".", "test.csv", "train_tracking/B/2.parquet"])
def test_a_renamed_table_still_describes_the_videos(layout, path):
    (layout / "train.csv").rename(layout / "test.csv")
    last = read_videos(layout / path, with_labels=False).videos[-1]
    assert (last.video_id, last.fps, last.scored_acts) == ("2", 30, ACTS)


def test_a_mouse_that_was_never_tracked_costs_only_its_own_bouts(layout):
    edit(layout / "train_tracking/A/1.parquet", lambda t: t.filter(mouse_id=2))
    study = read_videos(layout)
    assert (study.videos[0].bouts.rows(), study.failures) == (BOUTS[1:], ())
    assert study.notes == ("Video 1: There is no track for mouse1, whose bouts are left out.",)
    to_miss = read_labels(layout, study.videos).videos[0]
    assert (to_miss.bouts.rows(), to_miss.scored_acts) == (BOUTS, ACTS)


def test_the_list_of_acts_and_the_labels_may_differ_in_case(layout):
    shouted = pl.col("action").str.to_uppercase()
    edit(layout / "train_annotation/A/1.parquet", lambda t: t.with_columns(shouted))
    study = read_videos(layout)
    assert (study.videos[0].bouts.rows(), study.notes) == (BOUTS, ())
