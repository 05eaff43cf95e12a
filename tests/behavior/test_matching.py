"""Videos, subjects and facts find each other by name, or the user hears why not."""

import polars as pl
import pytest

from tests.behavior import lab_files
from tests.behavior.lab_files import DLC, pose_file, read, walkers, write
from whenwise.behavior.dataset import AnimalDetails
from whenwise.behavior.outputs.predicted import describe_videos, recall_videos
from whenwise.behavior.reading.matching import video_name
from whenwise.behavior.reading.metadata import age_in_weeks
from whenwise.behavior.reading.study import read_labels
from whenwise.core.errors import InputError
from whenwise.core.export import write_csv

FRAMES = "agent,action,start_frame,stop_frame\n"


def starts(study):
    return {video.video_id: video.bouts["start_frame"].to_list() for video in study.scored}


@pytest.mark.parametrize(
    "file",
    [
        "day_1.2DLC_dlcrnetms5_pilot_studySep24shuffle1_100000_el_filtered.csv",
        "day_1.2DeepCut_resnet50_reachAug3shuffle1_500.h5",
        "day_1.2DLC_HrnetW32_openfieldshuffle2_detector_200_snapshot_best-50.h5",
        "day_1.2_superanimal_topviewmouse_hrnetw32.h5",
        "labels.v001.000_day_1.2.analysis.h5",
        "day_1.2.mp4.predictions.slp",
        "C:\\films\\day_1.2.AVI",
    ],
)
def test_tracker_suffixes_are_dropped(file):
    assert video_name(file) == "day_1.2"


def test_similar_names_are_not_confused(tmp_path):
    names = ["cage1", "cage10", "cage_1_11", "cage_11_1", "trial_DLC_1", "ko+", "ko-"]
    for start, name in enumerate(names):
        pose_file(tmp_path / f"poses/{name}{DLC}.csv".replace(DLC, "" if "DLC" in name else DLC))
        write(tmp_path / f"scored/{name}.csv", f"{FRAMES}a,dig,{start},50\n")
    study = read(tmp_path / "poses", tmp_path / "scored")
    assert starts(study) == {name: [start] for start, name in enumerate(names)}


def test_what_is_unmatched_is_listed_with_a_remedy_that_works(tmp_path):
    for name in ("monday", "tuesday"):
        pose_file(tmp_path / f"{name}.csv")
    write(tmp_path / "Monday scored.csv", f"{FRAMES}A,dig,1,50\n")
    write(tmp_path / "tues.csv", f"{FRAMES}a,dig,2,50\n")
    study = read(tmp_path, tmp_path)
    assert starts(study) == {"monday": [1]}
    assert '"video,tues,tuesday"' in study.notes[0]
    assert study.notes[1] == "No labels were found for tuesday."
    names = write(tmp_path / "names.csv", "kind,name,means\nvideo,tues,tuesday\n")
    study = read(tmp_path, tmp_path, names=names)
    assert starts(study) == {"monday": [1], "tuesday": [2]}
    assert not study.failures


def test_labels_that_name_another_video_are_refused(tmp_path):
    labels = write(tmp_path / "all.csv", f"video_id,{FRAMES}other,a,dig,1,5\n")
    with pytest.raises(InputError, match="None of these labels is for v"):
        read(pose_file(tmp_path / "v.csv"), labels)


def test_videos_of_one_name_in_different_folders(tmp_path):
    for day in (1, 2):
        pose_file(tmp_path / f"poses/day{day}/trial.csv")
        write(tmp_path / f"scored/day{day}/trial.csv", f"{FRAMES}a,dig,{day},50\n")
    study = read(tmp_path / "poses", tmp_path / "scored")
    assert starts(study) == {"day1_trial": [1], "day2_trial": [2]}


def test_one_of_a_trackers_copies_is_used(tmp_path):
    pose_file(tmp_path / f"v{DLC}_el.csv")
    lab_files.table_h5(walkers(), tmp_path / f"v{DLC}_el.h5")
    filtered = pose_file(tmp_path / f"v{DLC}_el_filtered.csv")
    write(tmp_path / f"v{DLC}_skeleton.csv", "lengths")
    study = read(tmp_path)
    assert ([video.path for video in study.videos], study.failures) == ([filtered], ())
    pose_file(tmp_path / f"v{DLC}0_el.csv")
    with pytest.raises(InputError, match="tracked more than once"):
        read(tmp_path)


def test_two_files_for_one_video_are_joined_unless_they_disagree(tmp_path):
    poses = pose_file(tmp_path / "v.csv")
    write(tmp_path / "scored/1.csv", f"video,{FRAMES}v,a,dig,1,50\n")
    write(tmp_path / "scored/2.csv", f"video,{FRAMES}v,a,hop,2,50\n")
    assert starts(read(poses, tmp_path / "scored")) == {"v": [1, 2]}
    write(tmp_path / "scored/3.csv", f"video,{FRAMES}v,a,hop,3,50\n")
    with pytest.raises(InputError, match="scored 3 times, differently"):
        read(poses, tmp_path / "scored")


def test_a_subject_can_be_another_track_in_each_video(tmp_path):
    for name in ("one", "two"):
        pose_file(tmp_path / f"{name}.csv", animals=("track_0", "track_1"))
    labels = write(tmp_path / "all.csv", f"video,{FRAMES}one,host,bite,1,5\ntwo,host,bite,1,5\n")
    names = pl.DataFrame(
        [("subject", "Host", "track_0", None), ("subject", "host", "track_1", "two")],
        ["kind", "name", "means", "video_id"],
        orient="row",
    )
    one, two = read(tmp_path, labels, names=names).videos
    assert one.scored_acts == {("track_0", "track_1", "bite")}
    assert two.scored_acts == {("track_1", "track_0", "bite")}


def test_animals_are_matched_by_name_and_not_by_order(tmp_path):
    pose_file(tmp_path / "v.csv", animals=("b", "a"))
    (video,) = read(tmp_path).videos
    assert video.animals == ("a", "b")
    assert (video.raw_poses() == walkers().raw_poses()[:, ::-1]).all()


def test_an_act_scored_in_the_lab_is_a_negative_elsewhere_unless_left_out(tmp_path):
    for name in ("one", "two", "three"):
        pose_file(tmp_path / f"{name}.csv", animals="a")
    rows = "one,a,dig,1,5\ntwo,a,hop,1,5\nthree,,,,\n"
    labels = write(tmp_path / "all.csv", f"video,{FRAMES}{rows}")

    def looked_for(**options):
        videos = read(tmp_path, labels, **options).scored
        return {video.video_id: {act.action for act in video.scored_acts} for video in videos}

    assert looked_for() == {name: {"dig", "hop"} for name in ("one", "two", "three")}
    facts = pl.DataFrame({"video": ["one", "two"], "behaviors_labeled": ["dig", None]})
    assert looked_for(metadata=facts)["one"] == {"dig"}
    assert looked_for(metadata=pl.DataFrame({"video": ["two"], "lab": ["far"]}))["two"] == {"hop"}


def test_the_table_of_videos(tmp_path):
    for name in ("007", "008"):
        pose_file(tmp_path / f"{name}{DLC}.csv")
    table = write(
        tmp_path / "videos.csv",
        "Video;FPS;px per cm;Lab;Group;strain;a_sex;B age;c_sex;weather\n"
        "007.mp4;29,97;12,5;north;drug;CD1;male;8-12 weeks;female;rain\n",
    )
    study = read(tmp_path, fps=25, metadata=table)
    known, other = study.videos
    assert (known.fps, known.px_per_cm, known.lab, known.group) == (29.97, 12.5, "north", "drug")
    assert known.details == {
        "a": AnimalDetails(strain="CD1", sex="male"),
        "b": AnimalDetails(strain="CD1", age_weeks=10),
    }
    assert (other.fps, other.px_per_cm) == (25, None)
    for words in ("not used: weather", "no row for 008", "details of c", "--fps says 25"):
        assert any(words in note for note in study.notes)


@pytest.mark.parametrize(
    ("text", "weeks"),
    [
        ("> 40 weeks", 40),
        ("70 days", 10),
        ("P14", 2),
        ("12", 12),
        ("3 months", 13),
        ("adult", None),
    ],
)
def test_ages(text, weeks):
    assert age_in_weeks(text) == pytest.approx(weeks, abs=0.1)


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("metadata", "video,fps\nv,0\n", "frame rate is 0"),
        ("metadata", "video,fps\nv,25\nv,30\n", "disagree on fps"),
        ("metadata", "fps,lab\n30,x\n", "no video_id column"),
        ("metadata", "video,directed\nv,maybe\n", "true or false"),
        ("metadata", "video,scored_start_s,scored_stop_s\nv,5,2\n", "stops before it starts"),
        ("metadata", 'video,behaviors_labeled\nv,"dig, hop, run"\n', "between semicolons"),
        ("names", "kind,name,means\nbeast,a,b\n", "unknown kind"),
        ("names", "kind,name,means\nact,x,y\nact,X,z\n", "two meanings"),
    ],
)
def test_bad_tables_are_refused(tmp_path, option, text, message):
    with pytest.raises(InputError, match=message):
        read(pose_file(tmp_path / "v.csv"), **{option: write(tmp_path / "table.csv", text)})


def test_a_video_with_labels_is_not_offered_those_of_another(tmp_path):
    labels = write(tmp_path / "all.csv", f"video,{FRAMES}101,a,dig,1,5\n102,a,dig,1,5\n")
    notes = read(pose_file(tmp_path / "101.csv"), labels).notes
    assert notes[0] == "No poses were found for the labels of 102."
    pose_file(tmp_path / "103.csv")
    assert '"video,102,VIDEO"' in read(tmp_path, labels).notes[0]


def test_a_label_file_in_place_of_poses_is_named_as_such(tmp_path):
    with pytest.raises(InputError, match="Give it as --labels"):
        read(write(tmp_path / "v.csv", f"{FRAMES}a,dig,1,5\n"))


def test_a_list_of_bare_actions_means_the_same_to_train_and_to_evaluate(tmp_path):
    poses = pose_file(tmp_path / "v.csv")
    labels = write(tmp_path / "labels.csv", f"{FRAMES}a,bite,1,5\na,dig,1,5\n")
    listed = pl.DataFrame({"video": ["v"], "behaviors_labeled": ["bite;\xa0dig"]})
    write_csv(describe_videos(read(poses, metadata=listed).videos), tmp_path / "videos.csv")
    trained = read(poses, labels, metadata=listed).videos[0]
    evaluated = read_labels(labels, recall_videos(tmp_path / "videos.csv")).videos[0]
    assert (
        trained.scored_acts == evaluated.scored_acts == {("a", "b", "bite"), ("a", "self", "dig")}
    )


def test_a_start_finds_its_stop_whatever_the_case_of_the_subject(tmp_path):
    rows = "Time,Subject,Behavior,Status\n1,A,dig,START\n2,a,dig,STOP\n"
    assert starts(read(pose_file(tmp_path / "v.csv"), write(tmp_path / "b.csv", rows))) == {
        "v": [30]
    }
