import json
import subprocess
import sys

import polars as pl
import pytest

from tests.sleep.studies import sleeper
from whenwise import InputError, sleep
from whenwise.sleep.demonstration import diary, epoch_table
from whenwise.sleep.reading import shelf
from whenwise.sleep.simulate import Study, simulate

QUICK = {"method": "boosted", "preset": "fast", "folds": 2, "jobs": 1}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    people = simulate(7, Study(days=4, epoch_s=60))
    for person in people:
        epoch_table(person.series).write_csv(folder / f"{person.series.series_id}.csv")
    labels = diary(people[:6])
    pairs = pl.format("participant{}", (pl.col("series_id").rank("dense") - 1) // 2)
    labels.with_columns(person=pairs).write_csv(folder / "diary.csv")
    return folder


@pytest.fixture(scope="module")
def trained(cli, study, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    options = [part for name, value in QUICK.items() for part in (f"--{name}", value)]
    done = cli("sleep", "train", study, "--labels", study / "diary.csv", "--out", out, *options)
    assert done.exit_code == 0
    assert "1 recording without labels" in done.output
    return out


def test_training_writes_out_of_fold_scores_with_folds_by_person(trained):
    scores = json.loads((trained / "scores.json").read_text())
    assert (scores["series"], scores["people"], scores["folds"]) == (6, 3, 2)
    assert scores["members"]["boosted"]["event_ap"] == scores["event_ap"] > 0.3
    by_tolerance = [ap for event in scores["ap_by_tolerance_min"].values() for ap in event.values()]
    assert sum(by_tolerance) / len(by_tolerance) == pytest.approx(scores["event_ap"])
    nights = pl.read_csv(trained / "oof_nights.csv")
    assert nights.select("person", "fold").unique().height == 3
    assert pl.read_csv(trained / "oof_events.csv")["series_id"].n_unique() == 6
    report = (trained / "report.html").read_text()
    assert "6 wrist recordings of 3 people" in report
    assert "LightGBM" in report


def test_the_model_names_nobody(trained, study):
    content = b"".join(path.read_bytes() for path in (trained / "model").rglob("*.*"))
    for name in ("participant", *(path.stem for path in study.glob("*1.csv"))):
        assert name.encode() not in content


def test_the_same_model_comes_from_disk_and_predicts_alike_in_a_new_process(
    trained, study, tmp_path, monkeypatch
):
    monkeypatch.setattr(shelf, "MOST_BYTES_HELD", 100_000)
    model = sleep.train(study, labels=study / "diary.csv", **QUICK).model
    model.save(tmp_path / "saved")
    manifests = (folder / "manifest.json" for folder in (tmp_path / "saved", trained / "model"))
    assert len({manifest.read_text() for manifest in manifests}) == 1
    file = min(study.glob("*1.csv"))
    command = ["sleep", "predict", file, "--model", trained, "--out", tmp_path / "there"]
    subprocess.run([sys.executable, "-m", "whenwise", *command], check=True, capture_output=True)
    model.predict(file, out=tmp_path / "here")
    for name in ("events.csv", "nights.csv"):
        assert (tmp_path / "here" / name).read_text() == (tmp_path / "there" / name).read_text()


def test_a_model_refuses_the_wrong_kind_of_signal(trained):
    with pytest.raises(
        InputError, match="trained on anglez and enmo, but this recording has activity"
    ):
        sleep.load(trained).predict(sleeper())


def test_a_label_outside_its_recording_stops_training(cli, study, tmp_path):
    labels = pl.read_csv(study / "diary.csv").with_columns(
        pl.col("date").str.replace("2024", "2023")
    )
    labels.write_csv(tmp_path / "diary.csv")
    done = cli(
        "sleep",
        "train",
        study,
        "--labels",
        tmp_path / "diary.csv",
        "--out",
        tmp_path / "out",
        "--jobs",
        1,
    )
    assert done.exit_code == 2
    assert "outside the recording" in done.output
    assert not (tmp_path / "out").exists()


def test_labels_that_fit_two_recordings_stop_training(tmp_path):
    for name in ("first", "second"):
        sleeper().with_columns(series_id=pl.lit("a")).write_csv(tmp_path / f"{name}.csv")
    labels = pl.DataFrame({"series_id": ["a"], "event": "onset", "step": 660})
    with pytest.raises(InputError, match="Two recordings have the id a"):
        sleep.train(tmp_path, labels=labels, jobs=1)


def test_a_time_limit_too_short_to_read_the_study_still_gives_a_model(study):
    labels = pl.read_csv(study / "diary.csv").drop("person")
    result = sleep.train(study, labels=labels, **QUICK | {"jobs": 2}, time_limit=0.001)
    assert "allowed reading only 5 recordings" in repr(result)
    assert result.model.predict(min(study.glob("*1.csv"))).events.height > 0


def test_check_counts_the_labels(cli, study):
    done = cli("sleep", "check", study, "--labels", study / "diary.csv", "--jobs", 1)
    assert done.exit_code == 0
    assert "Read 7 recordings, 28.0 days" in done.output
    assert f"{pl.read_csv(study / 'diary.csv').height} nights of 3 people" in done.output
