"""One simulated video gives the same poses and bouts, whatever wrote its files."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.behavior.lab_files import LABEL_WRITERS, POSE_WRITERS, read, walkers, write
from tests.behavior.mabe_files import write_mabe
from whenwise.behavior.dataset import BOUT_SCHEMA
from whenwise.behavior.formats.boris_export import write_boris
from whenwise.behavior.reading.study import read_labels
from whenwise.behavior.simulate import Lab, simulate_video

FPS = 29.97


@pytest.fixture(scope="module")
def video():
    return simulate_video(Lab("lab", fps=FPS), "day 1", seconds=40, seed=1)


def assert_same(found, video):
    order = [found.parts.index(part) for part in video.parts]
    assert (found.video_id, found.animals) == (video.video_id, video.animals)
    np.testing.assert_array_equal(found.raw_poses()[:, :, order], video.raw_poses())
    assert sorted(found.bouts.rows()) == sorted(video.bouts.rows())
    assert found.scored_frames().all()


@pytest.mark.parametrize("ending", POSE_WRITERS)
def test_each_pose_format_with_each_label_format(video, tmp_path, ending):
    assert {"self", "mouse1", "mouse2"} <= set(video.bouts["target_id"])
    poses = tmp_path / f"{video.video_id}{ending}"
    POSE_WRITERS[ending](video, poses)
    for name, writer in LABEL_WRITERS.items():
        labels = write(tmp_path / name.replace("VIDEO", video.video_id), writer(video))
        study = read(poses, labels, fps=FPS)
        assert_same(study.videos[0], video)
        assert not any("only video" in note for note in study.notes), "matched by name"


def test_the_mabe_layout_gives_the_same(video, tmp_path):
    write_mabe([video], tmp_path)
    (found,) = read(tmp_path, fps=None).videos
    assert_same(found, video)
    assert (found.fps, found.px_per_cm, found.arena) == (FPS, video.px_per_cm, video.arena)
    assert found.scored_acts == video.scored_acts


@given(
    fps=st.sampled_from([10, 23.976, 25, 29.97, 59.94, 120]),
    n_animals=st.integers(1, 3),
    directed=st.booleans(),
    bouts=st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(1, 3), st.integers(0, 2)),
        min_size=1,
        max_size=12,
    ),
    first=st.integers(0, 2_000_000),
)
def test_predicted_bouts_survive_boris(tmp_path, fps, n_animals, directed, bouts, first):
    animals, rows, frame = ("a", "b", "c")[:n_animals], [], first
    for one, other, length, gap in bouts:
        pair = [animals[one % n_animals], animals[other % n_animals]]
        agent, target = pair if directed else sorted(pair)
        who = (agent, "self", "dart") if agent == target else (agent, target, "groom")
        rows.append((*who, frame, frame + length))
        frame += length + gap
    video = replace(walkers(animals), fps=fps, n_frames=frame, directed=directed)
    predicted = pl.DataFrame(rows, BOUT_SCHEMA, orient="row").with_columns(video_id=pl.lit("v"))
    write_boris([video], predicted, tmp_path / "bouts.boris")
    (found,) = read_labels(tmp_path / "bouts.boris", [video]).videos
    assert found.bouts.rows() == rows


def test_a_model_trains_on_a_labs_own_files(shared, cli, tmp_path):
    poses = shared / "formats/pose/dlc_multi_with_boris.csv"
    labels = shared / "formats/labels/boris_tabular.csv"
    model, out = tmp_path / "model", tmp_path / "predicted"
    quick = ("--preset", "fast", "--folds", 2, "--jobs", 1)
    trained = cli("behavior", "train", poses, "--labels", labels, *quick, "--out", model)
    assert trained.exit_code == 0, trained.output
    predicted = cli("behavior", "predict", poses, "--model", model, "--fps", 30, "--out", out)
    assert predicted.exit_code == 0, predicted.output
    bouts = pl.read_csv(out / "bouts.csv").select(BOUT_SCHEMA.names())
    assert ("adult", "juvenile", "interact") in bouts[:, :3].rows()
    (reviewed,) = read(poses, out / "bouts.boris").videos
    assert sorted(reviewed.bouts.rows()) == sorted(bouts.rows())
