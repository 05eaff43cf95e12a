"""train, predict and evaluate from end to end, on the demo's simulated lab."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from polars.testing import assert_frame_equal

from tests.behavior.mabe_files import write_mabe
from whenwise import behavior
from whenwise.behavior import spans
from whenwise.behavior.dataset import Act, HeldPoses
from whenwise.behavior.demonstration import LAB
from whenwise.behavior.formats.writing import write_deeplabcut
from whenwise.behavior.simulate import simulate, simulate_video
from whenwise.core.errors import InputError
from whenwise.core.export import write_csv

BOUT_COLUMNS = ["video_id", "agent_id", "target_id", "action", "start_frame", "stop_frame"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, *behavior.demo(folder, jobs=1)


@pytest.fixture(scope="module")
def folder(demo):
    return demo[0]


@pytest.fixture(scope="module")
def model(demo):
    return demo[1].model


def new_video(name="new", seconds=40, **changes):
    return replace(simulate_video(LAB, name, seconds=seconds), **changes)


def changed(video, change):
    poses = video.raw_poses().copy()
    change(poses)
    return replace(video, source=HeldPoses(poses))


def test_the_demo_learns_and_its_held_out_score_foretells_new_videos(demo):
    folder, training, _, evaluation = demo
    scores = json.loads((folder / "trained/scores.json").read_text())
    assert scores["blend"] == pytest.approx(scores["competition_score"])
    assert [member["name"] for member in scores["members"]] == ["trees"]
    assert evaluation.scores["mean_f1"] > 0.6
    assert evaluation.scores["mean_f1"] == pytest.approx(scores["mean_f1"], abs=0.12)
    assert evaluation.scores["right_actor"] > 0.85
    assert len(pl.read_csv(folder / "trained/out_of_fold.csv")) == len(training.bouts)


def test_the_tables_tell_one_story(folder):
    bouts = pl.read_csv(folder / "predicted/bouts.csv")
    assert bouts.columns == ["row_id", *BOUT_COLUMNS, "start_s", "stop_s", "confidence"]
    assert bouts["row_id"].to_list() == list(range(len(bouts)))
    seconds = (bouts["stop_frame"] - bouts["start_frame"]).sum() / LAB.fps
    for name in ("summary.csv", "summary_bins.csv"):
        measures = pl.read_csv(folder / "predicted" / name)
        assert measures["count"].sum() == len(bouts)
        assert measures["total_s"].sum() == pytest.approx(seconds, abs=0.1)
    first = bouts.row(0, named=True)
    probabilities = pl.read_parquet(folder / f"predicted/probabilities/{first['video_id']}.parquet")
    during = probabilities.filter(
        pl.col("frame").is_between(first["start_frame"], first["stop_frame"], closed="left")
    )
    column = "{agent_id},{target_id},{action}".format(**first)
    assert during[column].mean() == pytest.approx(first["confidence"], abs=1e-3)


def test_reports_hold_their_sections_and_plots_are_figures(demo):
    _, training, prediction, evaluation = demo
    expected = [
        (training, ["Confusions", "Ethograms", "Tracking quality", "Methods", "random seed 0"]),
        (prediction, ["Time in each act", "Ethograms", "What to score next", "Tracking quality"]),
        (evaluation, ["Agreement for each act", "Confusions", "Time per video", "worst miss"]),
    ]
    for result, texts in expected:
        page = (result.folder / "report.html").read_text()
        assert [text for text in [*texts, 'id="player"'] if text not in page] == []
    assert isinstance(prediction.plot_ethogram("sim08"), Figure)
    with pytest.raises(InputError, match="sim07"):
        prediction.plot_ethogram("nowhere")


def test_a_saved_model_predicts_the_same_in_a_new_process_and_names_no_video(demo, tmp_path):
    folder, training, prediction, _ = demo
    saved = training.model.save(tmp_path / "model")
    assert not any(b"sim0" in file.read_bytes() for file in saved.iterdir())
    poses = folder / "data/new_poses/sim07.csv"
    command = ["behavior", "predict", poses, "--model", saved, "--fps", "30", "--out", "found"]
    subprocess.run([sys.executable, "-m", "whenwise", *command], check=True, cwd=tmp_path)
    again = pl.read_csv(tmp_path / "found/bouts.csv")
    assert_frame_equal(again, prediction.bouts.filter(video_id="sim07"), check_dtypes=False)


def test_the_stretches_to_score_hold_more_than_their_share_of_errors(demo):
    _, _, prediction, evaluation = demo
    wrong = {}
    for video in evaluation.videos:
        found = replace(video, bouts=prediction.bouts.filter(video_id=video.video_id))
        for act in video.scored_acts:
            wrong[video.video_id, *act] = video.act_frames(act) != found.act_frames(act)
    first = prediction.to_score.head(10).select(BOUT_COLUMNS).rows()
    listed = [wrong[tuple(names)][start:stop].mean() for *names, start, stop in first]
    assert np.mean(listed) > 1.5 * np.mean(list(wrong.values()))


def test_bouts_survive_the_boris_form(folder):
    reviewed = behavior.evaluate(folder / "predicted", labels=folder / "predicted/bouts.boris")
    assert reviewed.scores["mean_f1"] == 1


def test_frames_are_the_inputs_own_and_untracked_time_is_left_empty(model):
    def hide(poses):
        poses[300:900] = np.nan

    video = changed(new_video(), hide)
    early = model.predict([video], bin_s=10)
    late = model.predict([replace(video, first_frame=3000)], bin_s=10)
    assert (late.bouts["start_frame"] - 3000).equals(early.bouts["start_frame"])
    assert late.bins["count"].equals(early.bins["count"])
    found = early.bouts.select("start_frame", "stop_frame").to_numpy()
    assert len(found) and not spans.covered(found, spans.merge([(310, 890)])).any()
    assert late.probabilities().filter(frame=3600).drop("frame").null_count().min_horizontal()[0]


def test_poses_far_from_the_training_data_are_pointed_out(model):
    result = model.predict([new_video("usual", 120), new_video("odd", 120, parts=LAB.parts[::-1])])
    assert result.tracking["far_from_training"].to_list() == [False, True]
    assert any(
        line.startswith("Video odd: ") and "far from" in line for line in result.summary().attention
    )


def test_a_bad_file_spares_the_others_and_names_stay_text(cli, folder, tmp_path):
    write_deeplabcut(new_video(), tmp_path / "in/=cmd<img src=x>.csv")
    write_deeplabcut(new_video(parts=tuple("uvwxyz")), tmp_path / "in/stranger.csv")
    options = ["--model", folder / "trained", "--fps", 30, "--out", tmp_path / "out"]
    assert cli("behavior", "predict", tmp_path / "in", *options).exit_code == 1
    assert "--names" in (tmp_path / "out/failures.csv").read_text()
    assert pl.read_csv(tmp_path / "out/bouts.csv")["video_id"][0] == "'=cmd<img src=x>"
    assert "<img src=x>" not in (tmp_path / "out/report.html").read_text()
    assert [file.name for file in (tmp_path / "out/probabilities").iterdir()] == [
        "=cmd_img src=x_.parquet"
    ]


def test_a_video_in_which_nothing_is_found_still_gives_every_file(model, tmp_path):
    video = changed(new_video(), lambda poses: poses[5:].fill(np.nan))
    result = model.predict([video])
    saved = result.save(tmp_path / "out")
    assert pl.read_csv(saved / "bouts.csv").is_empty()
    assert pl.read_parquet(saved / "probabilities/new.parquet").equals(result.probabilities())
    assert any("No bout was found" in line for line in result.summary().attention)
    scores = behavior.evaluate(saved, labels=[video], out=tmp_path / "scores").scores
    assert scores["mean_f1"] == 0


def test_evaluate_says_when_the_model_had_seen_the_video_or_never_learned_an_act(folder, model):
    found = model.predict(folder / "data/poses/sim01.csv", fps=30)
    warnings = behavior.evaluate(found, labels=folder / "data/scored.csv").summary().attention
    assert any("trained on 1 of these videos (sim01)" in line for line in warnings)
    video = simulate_video(replace(LAB, actions=("sniff", "selfgroom")), "new")
    result = behavior.evaluate(model.predict([replace(video, scored_acts=None)]), labels=[video])
    assert result.by_act.filter(action="selfgroom")["f1"].to_list() == [0]
    assert "does not know selfgroom" in repr(result) and "not scored" in repr(result)


def test_evaluate_takes_bare_bouts_and_a_mabe_folder_and_writes_nothing(cli, tmp_path):
    video = new_video("007")
    write_mabe([video], tmp_path / "mabe")
    bouts = video.bouts.with_columns(video_id=pl.lit("007")).select(BOUT_COLUMNS)
    (tmp_path / "found").mkdir()
    bouts.write_csv(tmp_path / "found/bouts.csv", separator=";")
    before = set(tmp_path.rglob("*"))
    result = cli("behavior", "evaluate", tmp_path / "found", "--labels", tmp_path / "mabe")
    assert result.exit_code == 0 and "mean F1 of 1.000" in result.output
    assert set(tmp_path.rglob("*")) == before


def test_evaluate_counts_only_the_stretch_that_was_scored(folder, tmp_path):
    shutil.copytree(folder / "predicted", tmp_path / "found")
    shutil.rmtree(tmp_path / "found/skeletons")
    bouts = pl.read_csv(tmp_path / "found/bouts.csv").filter(video_id="sim07")
    early = bouts.filter(pl.col("start_frame") < 1800).select(BOUT_COLUMNS)
    early.write_csv(tmp_path / "early.csv")
    stretch = pl.DataFrame({"video_id": ["sim07"], "scored_stop_s": [60]})
    whole = behavior.evaluate(tmp_path / "found", labels=tmp_path / "early.csv")
    part = behavior.evaluate(
        tmp_path / "found", labels=tmp_path / "early.csv", metadata=stretch, out=tmp_path / "out"
    )
    assert whole.scores["mean_f1"] < 0.9 and part.scores["mean_f1"] == 1


def test_a_model_is_adapted_to_undirected_labels_and_a_rare_act_is_named(cli, folder, tmp_path):
    lab = replace(LAB, name="other", actions=("sniff", "mount"), directed=False)
    write_mabe(simulate([lab], videos_per_lab=2, seconds=70), tmp_path / "mabe")
    options = ["--from", folder / "trained", "--preset", "fast", "--jobs", 1]
    result = cli("behavior", "train", tmp_path / "mabe", *options, "--out", tmp_path / "model")
    assert result.exit_code == 0 and "Too few bouts to learn mount" in result.output
    assert "earlier model" in (tmp_path / "model/report.html").read_text()
    video = new_video(scored_acts=None, lab="other")
    found = behavior.load(tmp_path / "model").predict([video])
    assert found.bouts.select("agent_id", "target_id").unique().rows() == [("mouse1", "mouse2")]
    scores = behavior.evaluate(found, labels=[video_with(video, "sniff")])
    assert scores.scores["mean_f1"] > 0.5 and "mount" in scores.rare_acts


def video_with(video, action):
    acts = frozenset(Act(*pair, action) for pair in (video.animals, video.animals[::-1]))
    return replace(video, scored_acts=acts, bouts=video.bouts.filter(action=action))


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("train data/poses/sim01.csv --fps 30", "--labels"),
        ("predict data/poses/sim01.csv --model trained", "--fps"),
        ("predict data/poses --model trained --fps 30 --bin 0", "--bin"),
        ("predict data/poses --model data --fps 30", "no model"),
        ("evaluate trained --labels data/scored.csv", "bouts.csv"),
        ("evaluate predicted --labels data/scored.csv", "sim07"),
    ],
)
def test_unusable_input_gets_a_remedy_and_no_output(cli, folder, monkeypatch, command, remedy):
    monkeypatch.chdir(folder)
    result = cli("behavior", *command.split(), "--out", "nothing")
    assert result.exit_code == 2 and remedy in result.output
    assert not (folder / "nothing").exists()


@pytest.mark.parametrize("frames", ["9,3", "1.5,3", ",3", "0,99999999999"])
def test_damaged_bouts_are_refused(folder, tmp_path, frames):
    (tmp_path / "bouts.csv").write_text(f"{','.join(BOUT_COLUMNS)}\nsim01,a,b,sniff,{frames}\n")
    with pytest.raises(InputError, match="Bout 1"):
        behavior.evaluate(tmp_path, labels=folder / "data/scored.csv", fps=30)


def test_an_animal_that_nobody_watched_is_no_agent(tmp_path):
    roles = {"mouse1": "host", "mouse2": "visitor"}
    (tmp_path / "scored").mkdir()
    for seed in range(2):
        video = simulate_video(LAB, f"v{seed}", seconds=40, seed=seed)
        write_deeplabcut(replace(video, animals=("host", "visitor")), tmp_path / f"in/v{seed}.csv")
        own = video.bouts.filter(agent_id="mouse1", action="sniff")
        named = own.with_columns(pl.col("agent_id", "target_id").replace(roles))
        write_csv(named, tmp_path / f"scored/v{seed}.csv")
    options = {"fps": 30, "preset": "fast", "jobs": 1, "out": tmp_path / "trained"}
    behavior.train(tmp_path / "in", labels=tmp_path / "scored", **options)
    assert "visitor" not in (tmp_path / "trained/model/manifest.json").read_text()
    model = behavior.load(tmp_path / "trained")
    found = model.predict(tmp_path / "in/v0.csv", fps=30)
    assert found.totals["agent_id"].to_list() == ["host"] and "by visitor" in repr(found)
    bare = pl.DataFrame({"video_id": ["v0"], "behaviors_labeled": ["sniff"]})
    assert model.predict(tmp_path / "in/v0.csv", fps=30, metadata=bare).bouts.equals(found.bouts)
    asked = bare.with_columns(behaviors_labeled=pl.lit("host,visitor,sniff; visitor,host,sniff"))
    for found in (
        model.predict(tmp_path / "in/v0.csv", fps=30, metadata=asked),
        model.predict([new_video(scored_acts=None)]),
    ):
        assert found.totals["agent_id"].n_unique() == 2


def test_labels_take_the_models_spelling(folder, tmp_path):
    labels = pl.read_csv(folder / "data/new_scored.csv")
    shouted = labels.with_columns(pl.col("action").str.to_uppercase())
    shouted.write_csv(tmp_path / "labels.csv")
    scores = [
        behavior.evaluate(folder / "predicted", labels=path).scores
        for path in (folder / "data/new_scored.csv", tmp_path / "labels.csv")
    ]
    assert scores[0] == scores[1]


def test_a_stretch_that_was_scored_is_not_worth_scoring_again(folder, model):
    stretch = pl.DataFrame({"video_id": ["sim07"], "scored_stop_s": [60]})
    found = model.predict(folder / "data/new_poses/sim07.csv", fps=30, metadata=stretch)
    assert found.to_score["start_s"].min() >= 60
