import gzip
import pickle
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest

from tests.behavior import lab_files
from tests.behavior.lab_files import DLC, pose_file, read, single_csv, walkers, write
from whenwise.behavior.dataset import HeldPoses, bridge_gaps
from whenwise.behavior.reading import loading
from whenwise.behavior.skeleton import canonical_part, mirror_order
from whenwise.core.errors import InputError

BLACK_WHITE = ("mouse_black_tail", "mouse_white_tail")
TRACKS = ("track_0", "track_1")


@pytest.mark.parametrize(
    ("name", "n_frames", "animals", "n_parts", "part", "first"),
    [
        ("dlc_multi.csv", 97, BLACK_WHITE, 14, "nose", (188.547, 379.996)),
        ("dlc_multi.h5", 100, BLACK_WHITE, 14, "nose", (188.547, 379.996)),
        ("dlc_multi_empty_first_row.csv", 1500, ("individual1", "individual2"), 5, "top", np.nan),
        ("dlc_multi_with_boris.csv", 5700, ("adult", "juvenile"), 7, "ear_left", (635.18, 691.94)),
        ("dlc_single.csv", 97, ("animal1",), 14, "ear_right", (263.568, 339.823)),
        ("dlc_single.h5", 2330, ("animal1",), 4, "nose", (77.298, 88.876)),
        ("dlc_two_animals_by_prefix.h5", 100, ("B", "W"), 14, None, None),
        ("lightning_pose.csv", 1000, ("animal1",), 2, "paw_right", (53.823, 76.242)),
        ("nwb_from_dlc.nwb", 2330, ("ind1",), 4, "nose", (77.298, 88.876)),
        ("nwb_ndxpose_0.3.nwb", 10, ("animal1",), 2, "forepaw_right", (0.688, 0.389)),
        ("sleap_multi.analysis.h5", 3000, TRACKS, 13, None, None),
        ("sleap_multi.slp", 101, TRACKS, 13, None, None),
        ("sleap_single.slp", 101, TRACKS[:1], 14, None, None),
    ],
)
def test_real_files(shared, name, n_frames, animals, n_parts, part, first):
    if name.endswith(".slp"):
        pytest.importorskip("sleap_io")
    (video,) = read(shared / "formats/pose" / name).videos
    assert (video.first_frame, video.animals) == (0, animals)
    assert video.raw_poses().shape == (n_frames, len(animals), n_parts, 2)
    if part:
        found = video.raw_poses()[0, 0, video.parts.index(part)]
        np.testing.assert_allclose(found, first, atol=0.01)


def test_a_real_project_equals_what_sleap_io_makes_of_it(shared):
    path = shared / "formats/pose/sleap_multi.slp"
    labels = pytest.importorskip("sleap_io").load_slp(path, open_videos=False)
    (video,) = read(path, min_confidence=0).videos
    order = [video.parts.index(canonical_part(name)) for name in labels.skeleton.node_names]
    np.testing.assert_array_equal(video.raw_poses()[:, :, order], labels.numpy())


def test_unsure_points_and_placeholders_are_missing(tmp_path):
    rows = [(1, 2, 0.9), (1, 2, 0.1), (0, 0, 1), (0, 5, 1), (3, 4, np.nan), (np.inf, 1, 1)]
    path = single_csv(tmp_path / "v.csv", ["nose"], rows)

    def missing(**options):
        return np.isnan(read(path, **options).videos[0].raw_poses()[:, 0, 0, 1]).tolist()

    assert missing() == [False, True, True, False, False, True]
    assert missing(min_confidence=0) == [False, False, True, False, False, True]


def test_short_gaps_are_bridged_and_long_ones_are_not():
    line = np.arange(30, dtype=np.float32)[:, None, None, None].repeat(2, axis=3)
    holed = line.copy()
    holed[[0, 3, 4, 5, 10, 11, 12, 13, 29]] = np.nan
    line[[0, 10, 11, 12, 13, 29]] = np.nan
    np.testing.assert_allclose(bridge_gaps(holed, 3), line)
    video = replace(walkers(["a"], ["nose"], 30), source=HeldPoses(holed), max_gap_s=0.1)
    np.testing.assert_allclose(video.poses(), line)
    assert np.isnan(video.raw_poses()[3]).all()


@pytest.mark.parametrize(
    ("part", "spellings"),
    [
        ("nose", "snout Nose nose_tip"),
        ("ear_left", "Left_ear leftear LeftEar earL l-ear EAR_LEFT"),
        ("tail_base", "tailbase Tail_base TailBase base_of_tail"),
        ("forepaw_right", "front_right_paw RightForepaw"),
        ("wing_left", "wingL left_wing leftwing"),
        ("rear", "rear"),
    ],
)
def test_spellings_of_parts(part, spellings):
    assert set(map(canonical_part, spellings.split())) == {part}


def test_mirror_images():
    assert mirror_order(["wing_left", "nose", "wing_right", "ear_left"]) == [2, 1, 0, 3]


@pytest.mark.parametrize(
    ("written", "animals", "parts"),
    [
        ("B_Nose B_Tail_base W_Nose W_Tail_base corner", "B W", "nose tail_base"),
        ("Nose_1 Ear_left_1 Nose_2 Ear_left_2", "animal1 animal2", "nose ear_left"),
        ("m1snout m1neck m2snout m2neck", "m1 m2", "nose neck"),
        (
            "dark_rat_nose dark_rat_neck pale_rat_nose pale_rat_neck",
            "dark_rat pale_rat",
            "nose neck",
        ),
        ("fish1_fin fish1_gill fish2_fin fish2_gill", "fish1 fish2", "fin gill"),
        (
            "left_ear right_ear left_hip right_hip",
            "animal1",
            "ear_left ear_right hip_left hip_right",
        ),
        ("spine_1 spine_2 tail_1 tail_2", "animal1", "spine_1 spine_2 tail_middle_1 tail_middle_2"),
        ("nose upper_body lower_body", "animal1", "nose lower_body upper_body"),
        ("nose neck tl bottom_right Corner1 object_2", "animal1", "nose neck"),
        ("nose snout", "animal1", "nose snout"),
    ],
)
def test_animals_and_parts_from_point_names(tmp_path, written, animals, parts):
    names = written.split()
    path = single_csv(tmp_path / "v.csv", names, lab_files.flat(walkers(["a"], names)))
    (video,) = read(path).videos
    assert (video.animals, video.parts) == (tuple(animals.split()), tuple(parts.split()))


def test_points_that_never_move_are_landmarks_unless_the_user_says_otherwise(tmp_path):
    values = lab_files.flat(walkers(["a"], ["nose", "implant", "A"]))
    values[:, 6:8] = 50
    path = single_csv(tmp_path / "v.csv", ["nose", "implant", "A"], values)
    study = read(path)
    assert study.videos[0].parts == ("nose", "implant")
    assert "landmarks: A." in study.notes[0]
    names = write(tmp_path / "names.txt", "kind,name,means\npart,A,head\npart,implant,ignore\n")
    assert read(path, names=names).videos[0].parts == ("nose", "head")


def test_unique_body_parts_are_no_animal(tmp_path):
    path = pose_file(tmp_path / "v.csv", animals=("a", "b", "single"), parts=("p", "q"))
    assert read(path).videos[0].animals == ("a", "b")


def test_pieces_of_a_track_can_be_joined(tmp_path):
    whole = walkers(["track_0"])
    pieces = whole.raw_poses().repeat(2, axis=1)
    pieces[100:, 0] = pieces[:100, 1] = np.nan
    broken = replace(whole, animals=TRACKS, source=HeldPoses(pieces))
    lab_files.analysis_h5(broken, tmp_path / "v.h5")
    names = write(tmp_path / "names.csv", "kind,name,means\ntrack,track_1,track_0\n")
    (video,) = read(tmp_path / "v.h5", names=names).videos
    np.testing.assert_array_equal(video.raw_poses(), whole.raw_poses())


def test_rows_keep_their_own_frame_numbers(tmp_path):
    path = pose_file(tmp_path / "v.csv")
    lines = path.read_text().splitlines(keepends=True)
    (video,) = read(write(path, "".join(lines[:4] + lines[14:20] + lines[22:]))).videos
    expected = walkers().raw_poses()[10:]
    expected[6:8] = np.nan
    assert video.first_frame == 10
    np.testing.assert_array_equal(video.raw_poses(), expected)


@pytest.mark.parametrize(
    ("name", "resave"),
    [
        ("v.csv", lambda text: text.replace(",", ";").replace(".", ",").encode()),
        ("v.csv", lambda text: text.replace(",", "\t").encode("utf-16")),
        ("v.csv", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
        ("v.csv", lambda text: f"Export of cage 7\n\n{text}\n\n".replace(",", ", ").encode()),
        ("v.csv", lambda text: text.replace("\n", "\r").encode()),
        ("v.csv", lambda text: text.replace("\n", "\r\n").encode()),
        ("v.csv.gz", lambda text: gzip.compress(text.encode())),
    ],
)
def test_a_resaved_table_reads_the_same(tmp_path, name, resave):
    (tmp_path / name).write_bytes(resave(pose_file(tmp_path / "clean.csv").read_text()))
    (video,) = read(tmp_path / name).videos
    np.testing.assert_array_equal(video.raw_poses(), walkers().raw_poses())


def test_a_row_that_was_cut_short_is_left_out(tmp_path):
    path = pose_file(tmp_path / "v.csv")
    study = read(write(path, path.read_text()[:-20]))
    assert study.videos[0].n_frames == 299
    assert "cut short" in study.notes[0]


@pytest.mark.parametrize(("key", "protocol"), [("df", 0), ("tracks", 2), ("poses", 4)])
def test_any_key_and_any_pickle_protocol(tmp_path, key, protocol):
    lab_files.table_h5(walkers(), tmp_path / "v.h5", key, protocol)
    np.testing.assert_array_equal(read(tmp_path).videos[0].raw_poses(), walkers().raw_poses())


def test_code_in_column_names_is_never_run(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    lab_files.table_h5(walkers(), tmp_path / "v.h5", names=[MakesAFile()])
    with pytest.raises(InputError, match="could run code"):
        read(tmp_path / "v.h5")
    assert not (tmp_path / "ran").exists()


def test_links_to_other_files_are_not_followed(tmp_path):
    lab_files.fixed_h5(walkers(), tmp_path / "other.h5")
    with h5py.File(tmp_path / "v.h5", "w") as file:
        file["tracks"] = h5py.ExternalLink("other.h5", "tracks")
    with pytest.raises(InputError, match="other files"):
        read(tmp_path / "v.h5")


@pytest.mark.parametrize("preset", ["matlab", "standard"])
def test_analysis_files_as_sleap_io_writes_them(tmp_path, preset):
    video = walkers(n_frames=20)
    labels = lab_files.sleap_labels(video)
    labels[5][1].points["score"][0] = 0.1
    pytest.importorskip("sleap_io").save_analysis_h5(labels, str(tmp_path / "v.h5"), preset=preset)
    expected = video.raw_poses()
    expected[5, 1, 0] = np.nan
    np.testing.assert_array_equal(read(tmp_path).videos[0].raw_poses(), expected)


def test_sleap_frames_keep_their_numbers_and_corrections_win(tmp_path):
    sleap, video = pytest.importorskip("sleap_io"), walkers(n_frames=20)
    labels = lab_files.sleap_labels(video, first_frame=7)
    moved = sleap.Instance.from_numpy(np.full((2, 2), 9.0), labels.skeleton, labels.tracks[1])
    labels[0].instances.insert(0, moved)
    labels.save(str(tmp_path / "v.slp"), verbose=False)
    poses = read(tmp_path).videos[0].raw_poses()
    assert np.isnan(poses[:7]).all()
    assert (poses[7, 1] == 9).all()
    np.testing.assert_array_equal(poses[8:], video.raw_poses()[1:])


def test_sleap_refusals(tmp_path, monkeypatch):
    labels = lab_files.sleap_labels(walkers(n_frames=3), tracked=False)
    labels.save(str(tmp_path / "v.slp"), verbose=False)
    with pytest.raises(InputError, match="no tracks"):
        read(tmp_path)
    monkeypatch.setitem(sys.modules, "sleap_io", None)
    with pytest.raises(InputError, match="pip install sleap-io"):
        read(tmp_path)


def test_nwb_timestamps_give_the_rate_and_the_dropped_frames(tmp_path):
    lab_files.nwb(walkers(), tmp_path / "v.nwb", np.delete(np.arange(303), [50, 51, 52]) / 25)
    (video,) = read(tmp_path, fps=None).videos
    assert (video.fps, video.n_frames) == (25, 303)
    np.testing.assert_array_equal(video.raw_poses()[53:], walkers().raw_poses()[50:])


def test_a_frame_rate_is_never_assumed(tmp_path):
    lab_files.nwb(walkers(), tmp_path / "numbered.nwb", np.arange(300.0))
    for path in (pose_file(tmp_path / "v.csv"), tmp_path / "numbered.nwb"):
        with pytest.raises(InputError, match="Give --fps"):
            read(path, fps=None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3000000000,1,1,1", "the limits are"),
        ("0,1,1,1", "appears twice"),
        ("img001.png,1,1,1", "not numbers"),
        ("1.5,1,1,1", "not numbered by frame"),
    ],
)
def test_impossible_frames_are_refused(tmp_path, row, message):
    path = single_csv(tmp_path / "v.csv", ["nose"], [(1, 1, 1)])
    with pytest.raises(InputError, match=message):
        read(write(path, f"{path.read_text()}{row}\n"))


def test_a_tiny_file_that_expands_enormously_is_refused(tmp_path):
    lab_files.analysis_h5(walkers(), tmp_path / "v.h5")
    with h5py.File(tmp_path / "v.h5", "a") as file:
        del file["tracks"]
        file.create_dataset("tracks", (2, 2, 2, 10**10), "f8", chunks=(1, 1, 1, 1000))
    with pytest.raises(InputError, match="the limits are"):
        read(tmp_path)


def test_bad_files_fail_alone(tmp_path):
    pose_file(tmp_path / f"good{DLC}.csv")
    for name in ("a.csv", "b.h5", "c.parquet", "d.slp", "e.nwb"):
        write(tmp_path / name, "broken")
    study = read(tmp_path)
    assert [video.video_id for video in study.videos] == ["good"]
    assert len(study.failures) == 5
    assert not any("could not process" in failure.reason for failure in study.failures)


def test_a_study_too_big_to_hold_is_read_again_when_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "HELD_BYTES", 0)
    (video,) = read(pose_file(tmp_path / "v.csv")).videos
    sent = pickle.dumps(video)
    assert len(sent) < walkers().raw_poses().nbytes
    np.testing.assert_array_equal(pickle.loads(sent).raw_poses(), walkers().raw_poses())
    pose_file(tmp_path / "v.csv", n_frames=10)
    with pytest.raises(InputError, match="changed"):
        video.raw_poses()
