from dataclasses import replace

import polars as pl
import pytest

from tests.behavior.lab_files import pose_file, project, read, walkers, write
from whenwise.behavior.formats.dispatch import read_scorings
from whenwise.behavior.reading.study import read_labels
from whenwise.core.errors import InputError
from whenwise.core.options import AS_WRITTEN

TABULAR = "Time,FPS,Subject,Behavior,Modifier 1,Status\n"
FRAMES = "agent,action,start_frame,stop_frame\n"


@pytest.fixture
def scored(tmp_path):
    """Read labels for ten seconds of some animals; tables for options are given as text."""

    def study(text, name="v.csv", animals="ab", fps=30, **tables):
        paths = {kind: write(tmp_path / f"{kind}.csv", table) for kind, table in tables.items()}
        poses = pose_file(tmp_path / "poses/v.csv", animals=animals)
        return read(poses, write(tmp_path / "labels" / name, text), fps, **paths)

    return study


def bouts(study):
    return study.videos[0].bouts.rows()


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("boris_aggregated.tsv", 18, ("", "s", 1.8, 8.125)),
        ("boris_project.boris", 3, ("mouse", "mm", 9.955, 11.256)),
        ("boris_tabular.csv", 10, ("adult", "interact", 29.85, 34.725)),
        ("boris_tabular_several_behaviors.csv", 17, ("adult", "interact", 17.075, 22.1)),
        ("boris_tabular_simultaneous.csv", 3, ("mouse", "mm", 9.955, 11.256)),
        ("caltech_annotator.txt", 41, ("S1", "social", 594, 979)),
    ],
)
def test_real_files(shared, name, count, first):
    (scoring,) = read_scorings(shared / "formats/labels" / name, AS_WRITTEN)
    assert (len(scoring.marks), scoring.marks[0][:4]) == (count, first)


def test_a_real_project_equals_its_export(shared):
    names = ("boris_project.boris", "boris_tabular_simultaneous.csv")
    saved, exported = (read_labels(shared / "formats/labels" / name) for name in names)
    assert bouts(saved) == bouts(exported)
    assert bouts(saved)[1:] == [
        ("mouse", "self", "mm", 798, 951),
        ("mouse", "self", "aa", 846, 919),
    ]


def test_a_real_observation_of_two_videos_in_turn(shared):
    labels = shared / "formats/labels/boris_aggregated.tsv"
    videos = [
        replace(
            walkers(["subject1", "subject2"]), video_id=name, fps=25, n_frames=n, directed=False
        )
        for name, n in (("video_test_25fps_180s", 4499), ("video_test_25fps_360s", 8999))
    ]
    first, second = read_labels(labels, videos).videos
    assert (len(first.bouts), second.bouts.row(0)[3:]) == (6, (1195, 1838))
    with pytest.raises(InputError, match="project file"):
        read_labels(labels, videos[1:])


def test_a_bout_across_two_videos_is_shared_between_them(tmp_path):
    for name in ("one", "two"):
        pose_file(tmp_path / f"{name}.csv", animals="a")
    observation = {
        "file": {"1": ["one.mp4", "two.mp4"]},
        "time offset": 60,
        "media_info": {"length": {"one.mp4": 10, "two.mp4": 10}},
        "events": [[69, "", "dig", ""], [71, "", "dig", ""], [75, "", "hop", ""]],
    }
    labels = write(tmp_path / "all.boris", project({"both": observation}, points=["hop"]))
    one, two = (video.bouts[:, 2:].rows() for video in read(tmp_path, labels).videos)
    assert (one, two) == ([("dig", 270, 300)], [("dig", 0, 30), ("hop", 150, 151)])


def test_an_unfinished_observation_fails_alone(tmp_path):
    events = [[1, "", "dig", ""], [2, "", "dig", ""], [3, "", "dig", ""]]
    observations = {"done": {"events": events[:2]}, "begun": {"events": events}}
    for name in observations:
        pose_file(tmp_path / f"{name}.csv", animals="a")
    study = read(tmp_path, write(tmp_path / "all.boris", project(observations)))
    assert [video.video_id for video in study.scored] == ["done"]
    assert "dig at 3.000 s has no stop" in study.failures[0].reason


def test_a_lone_numbered_track_takes_any_name_but_another_animals(scored):
    assert bouts(scored(f"{FRAMES}rat,dig,1,5\n", animals=["track_0"]))[0][0] == "track_0"
    for track, subject in (("mouse1", "2"), ("adult", "juvenile")):
        with pytest.raises(InputError, match=f"The labels name {subject}"):
            scored(f"{FRAMES}{subject},dig,1,5\n", animals=[track])


def test_point_events_and_overlaps(scored):
    rows = "1,30,a,sniff,,START\n1.5,30,a,bite,,POINT\n1.8,30,a,pin,,START\n2,30,a,sniff,,STOP\n"
    assert [bout[2:] for bout in bouts(scored(f"{TABULAR}{rows}3,30,a,pin,,STOP\n"))] == [
        ("sniff", 30, 60),
        ("bite", 45, 46),
        ("pin", 54, 90),
    ]


def test_overlapping_bouts_of_one_act_are_joined(scored):
    study = scored(f"{FRAMES}a,Sniff,10,30\na,sniff,20,40\na,sniff,40,45\na,sniff,50,50\n")
    assert [bout[2:] for bout in bouts(study)] == [("sniff", 10, 40), ("sniff", 40, 45)]
    assert any("stops are exclusive: 1 bout" in note for note in study.notes)


def test_modifiers_name_targets_and_split_acts_on_request(scored):
    text = TABULAR + "".join(
        f"{time},30,a,sniff,{modifier},{status}\n"
        for time, modifier, status in [
            (1, "nose|c", "START"),
            (2, "rump|b", "START"),
            (3, "nose|c", "STOP"),
            (4, "rump|b", "STOP"),
        ]
    )
    plain = scored(text, animals="abc")
    assert bouts(plain) == [("a", "c", "sniff", 30, 90), ("a", "b", "sniff", 60, 120)]
    assert any("sniff:nose and sniff:rump" in note for note in plain.notes)
    split = scored(text, animals="abc", names="kind,name,means\nact,sniff:rump,anogenital\n")
    assert [bout[2] for bout in bouts(split)] == ["sniff", "anogenital"]


def test_an_act_without_a_target_is_explained_and_can_be_settled(scored):
    text = f"{FRAMES}a,rearing,0,5\na,wobble,10,15\n"
    guessed = scored(text)
    assert [bout[1] for bout in bouts(guessed)] == ["self", "b"]
    assert any('"target,wobble,self"' in note for note in guessed.notes)
    told = scored(text, names="kind,name,means\ntarget,wobble,self\ntarget,rearing,other\n")
    assert [bout[1] for bout in bouts(told)] == ["b", "self"]
    assert not told.notes


def test_an_animal_that_is_never_a_subject_was_not_scored(scored):
    assert scored(f"{FRAMES}b,chase,0,5\n").videos[0].scored_acts == {("b", "a", "chase")}


def test_labels_without_actors_are_undirected(scored):
    (video,) = scored(f"{FRAMES},huddle,0,5\n").videos
    assert (video.directed, video.scored_acts) == (False, {("a", "b", "huddle")})
    assert video.bouts.rows() == [("a", "b", "huddle", 0, 5)]


def test_a_mutual_act_among_directed_ones_goes_both_ways(scored):
    study = scored(f"{FRAMES},huddle,0,5\nb,chase,7,9\n")
    assert [bout[:3] for bout in bouts(study)] == [
        ("a", "b", "huddle"),
        ("b", "a", "huddle"),
        ("b", "a", "chase"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "metadata"),
    [
        ("v.csv", f"{FRAMES}a,dig,50,70\n", "video,scored_start_s,scored_stop_s\nv,1,0:02\n"),
        (
            "v.csv",
            f"{FRAMES}a,dig,50,60\n",
            "video,scored_start_frame,scored_stop_frame\nv,30,60\n",
        ),
        ("v.csv", f"{FRAMES}a,dig,50,60\n,scored,30,60\n", "video\nv\n"),
        (
            "v.txt",
            "Caltech Behavior Annotator\na: start end type\n31 50 other\n51 60 dig\n",
            "video\nv\n",
        ),
        (
            "v.annot",
            "Bento annotation file\nAnnotation start frame: 31\nAnnotation stop frame: 60\n"
            "a----------\n>dig\nStart Stop Duration\n51 60 10\n",
            "video\nv\n",
        ),
        (
            "v.boris",
            project(
                {
                    "v": {
                        "observation time interval": [1, 2],
                        "events": [[1.667, "a", "dig", ""], [2, "a", "dig", ""]],
                    }
                }
            ),
            "video\nv\n",
        ),
    ],
)
def test_only_the_scored_stretch_counts(scored, name, text, metadata):
    (video,) = scored(text, name, metadata=metadata).videos
    assert video.scored_frames().nonzero()[0].tolist() == list(range(30, 60))
    assert video.bouts.rows() == [("a", "self", "dig", 50, 60)]


def test_several_scored_stretches(scored):
    metadata = "video,fps,scored_start_s,scored_stop_s\nv,30,,2\nv,,9,\n"
    (video,) = scored(f"{FRAMES}a,dig,5,9\n", metadata=metadata).videos
    assert video.scored_stretches == ((0, 60), (270, 300))


def test_scoring_that_seems_to_stop_early_is_pointed_out(scored):
    study = scored(FRAMES + "".join(f"a,dig,{10 * i},{10 * i + 5}\n" for i in range(6)))
    assert any("scored_stop_s" in note for note in study.notes)


def test_the_frame_rate_comes_from_the_labels_and_is_checked_against_them(scored):
    text = f"{TABULAR}9.009,29.97,a,hop,,POINT\n9.9,29.97,a,hop,,POINT\n"
    assert scored(text, fps=None).videos[0].fps == 29.97
    assert any("Consider --fps 29.97" in note for note in scored(text, fps=30).notes)
    with pytest.raises(InputError, match=r"29\.97 frames a second, not 25"):
        scored(text, fps=25)
    assert bouts(scored(text, metadata="video,fps\nv,10\n"))[0][3] == 90


def test_times_as_people_write_them(scored):
    clock = scored("Subject;Behavior;Start time;End time\na;dig;0:01,5;0:00:02\n")
    comma = scored("Scored on Monday\n\nsubject;behavior;start_s;stop_s\na;dig;1,5;2,0\n")
    assert bouts(clock) == bouts(comma) == [("a", "self", "dig", 45, 60)]


@pytest.mark.parametrize("header", ["start_s stop_s", "Start (s)|Stop (s)|Behavior type"])
def test_workbooks(tmp_path, header):
    names = ["Subject", "Behavior", *header.split("|" if "|" in header else " ")]
    row = ("a", "dig", 1.5, 2, "STATE")[: len(names)]
    pl.DataFrame([row], names, orient="row").write_excel(tmp_path / "v.xlsx")
    study = read(pose_file(tmp_path / "v.csv"), tmp_path / "v.xlsx")
    assert bouts(study) == [("a", "self", "dig", 45, 60)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("v.csv", f"{TABULAR}1,30,a,dig,,START\n", r"dig at 1\.000 s has no stop"),
        ("v.csv", f"{TABULAR}1,30,a,dig,,STOP\n", "has no start"),
        ("v.csv", f"{FRAMES}a,dig,9,5\n", "before it starts"),
        ("v.csv", f"{FRAMES}a,dig,5,4000000000\n", "the limit is"),
        ("v.csv", f"{FRAMES}a,dig,1.036,1.100\n", "not whole"),
        ("v.csv", f"{FRAMES}a,dig,900,950\n", "outside the poses"),
        ("v.csv", f"{FRAMES}resident,dig,5,9\n", '"subject,resident,TRACK"'),
        ("v.csv", f"{FRAMES}a,chase,5,9\n,chase,20,29\n", "name a subject and others do not"),
        ("v.csv", "action,start,stop\ndig,5,9\n", "with their unit"),
        ("v.csv", "a,b\n1,2\n", "nor a table of bouts"),
        ("v.boris", '{"observations": ', "damaged"),
        ("v.annot", "Bento annotation file\nCh1----------\n>dig\n1.5 2.5 1\n", "which frame rate"),
    ],
)
def test_refusals_name_the_cause(scored, name, text, message):
    with pytest.raises(InputError, match=message):
        scored(text, name)
