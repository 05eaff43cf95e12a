import subprocess
import sys

import polars as pl
import pytest

from tests.sleep.studies import minutes_between, sleeper
from whenwise import InputError, sleep

NIGHT_COLUMNS = (
    "series_id,night,onset,wakeup,window_min,sleep_min,waso_min,efficiency,awakenings,midpoint,"
    "nonwear_min,confidence,status"
)


def test_the_command_writes_every_table(cli, tmp_path):
    table = sleeper().with_row_index().filter(~pl.col("index").is_between(60, 159)).drop("index")
    table.write_csv(tmp_path / "p01.csv")
    done = cli("sleep", "predict", tmp_path / "p01.csv", "--out", out := tmp_path / "out")
    assert done.exit_code == 0
    assert "3 of 3 nights" in done.output
    assert "device's clock" in done.output
    assert (out / "nights.csv").read_text().startswith(NIGHT_COLUMNS)
    nights = pl.read_csv(out / "nights.csv")
    assert nights["night"].to_list() == ["2024-05-06", "2024-05-07", "2024-05-08"]
    assert minutes_between(nights["onset"][1], "2024-05-07T23:00") <= 10

    events = pl.read_csv(out / "events.csv", try_parse_dates=True)
    assert events.columns == ["row_id", "series_id", "step", "event", "score", "timestamp"]
    assert table["timestamp"][events["step"]].to_list() == events["timestamp"].to_list()
    epochs = pl.read_parquet(out / "epochs" / "p01.parquet")
    assert epochs["step"].to_list() == list(range(table.height))
    assert epochs.filter("main_sleep")["asleep"].sum() == nights["sleep_min"].sum()
    assert pl.read_csv(out / "recordings.csv").select("valid_nights", "missing_min").row(0) == (
        3,
        100,
    )


def test_a_batch_survives_bad_files_and_keeps_namesakes_apart(cli, tmp_path):
    study = tmp_path / "study"
    for site, hours in {"north": (22, 6), "south": (1, 9)}.items():
        (study / site).mkdir(parents=True)
        sleeper(days=1, asleep=hours).write_csv(study / site / "p01.csv")
        sleeper(days=1).with_columns(series_id=pl.lit("x")).write_parquet(study / f"{site}.parquet")
    (study / "broken.cwa").write_bytes(b"not a recording")
    (study / "cut.parquet").write_bytes((study / "north.parquet").read_bytes()[:500])
    one, twice = sleeper(days=1), pl.concat([sleeper(days=1)] * 2)
    both = [one.with_columns(series_id=pl.lit("y")), twice.with_columns(series_id=pl.lit("z"))]
    pl.concat(both).write_csv(study / "two.csv")

    done = cli("sleep", "predict", study, "--out", out := tmp_path / "out", "--jobs", 1)
    assert done.exit_code == 1
    failed = pl.read_csv(out / "failures.csv")["input"].str.strip_prefix(f"{study}/")
    assert failed.to_list() == ["broken.cwa", "cut.parquet", "two.csv, series z"]
    nights = dict(pl.read_csv(out / "nights.csv").select("series_id", "onset").iter_rows())
    assert set(nights) == {"x", "x_2", "y", "north_p01", "south_p01"}
    assert minutes_between(nights["south_p01"], "2024-05-07T01:00") <= 10
    for name in nights:
        assert pl.read_parquet(out / "epochs" / f"{name}.parquet")["series_id"][0] == name


def test_tables_and_files_may_come_in_one_list(tmp_path):
    sleeper(days=1).write_csv(tmp_path / "p01.csv")
    result = sleep.predict([sleeper(days=1), tmp_path / "p01.csv", sleeper(days=1)], jobs=1)
    assert result.nights["series_id"].to_list() == ["p01", "table_1", "table_2"]
    with pytest.raises(InputError, match="no table"):
        sleep.predict([3])


@pytest.mark.parametrize("start", ["2023-10-28T10:00", "2024-03-30T11:00"])
def test_bare_timestamps_that_follow_a_clock_change_are_local_time(start):
    zone, time = "Europe/Berlin", pl.col("timestamp")
    stated = sleeper(start).with_columns(
        time.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    )
    bare = stated.with_columns(time.dt.replace_time_zone(None))
    nights = sleep.predict(bare, timezone=zone).nights
    assert nights.equals(sleep.predict(stated).nights)
    assert nights["window_min"].to_list() == pytest.approx([480] * 3, abs=15)


def test_a_repeated_hour_in_shuffled_rows_is_refused():
    table = sleeper("2023-10-28T12:00")
    with pytest.raises(InputError, match="rows in order of time"):
        sleep.predict(pl.concat([table, table[840:900]]), timezone="Europe/Berlin")


def test_actigraph_counts_of_several_people_in_one_table_stay_apart(tmp_path):
    starts = {"p1": "2024-05-06T12:00", "p2": "2024-05-09T12:00"}
    people = [sleeper(start, 1).with_columns(subject=pl.lit(id_)) for id_, start in starts.items()]
    pl.concat(people).rename({"activity": "Axis1"}).write_csv(tmp_path / "all.csv")
    nights = sleep.predict(tmp_path / "all.csv").nights
    assert nights.select("series_id", "status").rows() == [("p1", "ok"), ("p2", "ok")]


def test_unusable_input_leaves_nothing_behind(cli, tmp_path):
    sleeper().drop("activity").write_csv(tmp_path / "p01.csv")
    done = cli("sleep", "predict", tmp_path / "p01.csv", "--out", tmp_path / "out")
    assert done.exit_code == 2
    assert "p01.csv: It has no movement signal" in done.output
    assert not (tmp_path / "out").exists()


def test_short_recordings_give_epochs_and_the_reason_for_no_night(tmp_path):
    short = pl.concat(sleeper()[:30].with_columns(series_id=pl.lit(name)) for name in "ab")
    result = sleep.predict(short, out=tmp_path)
    assert pl.read_csv(tmp_path / "nights.csv").is_empty()
    assert "shorter than a night" in repr(result)
    assert result.epochs("b").select(pl.len(), pl.col("asleep").count()).row(0) == (30, 0)


def test_ids_stay_text_in_the_report_the_tables_and_the_file_names(tmp_path):
    names = ["<img src=x onerror=alert(1)>", "=1+1", "../up", "007"]
    table = pl.concat(sleeper(days=1).with_columns(series_id=pl.lit(name)) for name in names)
    result = sleep.predict(table, out=tmp_path / "out")
    assert "<img src=x" not in (tmp_path / "out" / "report.html").read_text()
    assert "\n'=1+1," in (tmp_path / "out" / "nights.csv").read_text()
    assert len(list((tmp_path / "out" / "epochs").iterdir())) == len(names)
    assert sleep.evaluate(result.folder, labels=result.nights).scores["answered_nights"] == len(
        names
    )


def test_a_result_saves_the_same_files_whenever_it_is_asked(tmp_path):
    direct = sleep.predict(sleeper(), out=tmp_path / "direct")
    sleep.predict(sleeper()).save(tmp_path / "later")
    direct.save(tmp_path / "copy")
    for name in ("nights.csv", "epochs/table.parquet", "report.html"):
        assert len({(folder / name).read_bytes() for folder in tmp_path.iterdir()}) == 1


def test_its_own_epochs_file_is_an_epoch_table(tmp_path):
    first = sleep.predict(sleeper("2023-10-28T12:00"), timezone="Europe/Berlin", out=tmp_path)
    assert sleep.predict(tmp_path / "epochs").nights.equals(first.nights)


def test_the_report_puts_the_bad_recording_first():
    unworn = sleeper().with_columns(activity=0, series_id=pl.lit("left-on-a-shelf"))
    study = pl.concat(
        [sleeper().with_columns(series_id=pl.lit("worn")), unworn], how="vertical_relaxed"
    )
    result = sleep.predict(study)
    assert result.nights.filter(series_id="left-on-a-shelf")["status"].to_list() == ["not worn"] * 3
    page = result.page().render()
    assert page.index("left-on-a-shelf: 0 of 3") < page.index("worn: 3 of 3")


def test_the_actogram_shows_sleep_where_it_was():
    result = sleep.predict(sleeper("2024-05-06T00:00", asleep=(9, 16)))
    actogram = result.actograms["table"]
    assert actogram.start.hour == 0
    for day, (row, left, width) in enumerate(actogram.pieces("Main sleep")):
        assert (row, left, width) == pytest.approx((day, 9 * 6, 7 * 6), abs=1)
    assert actogram.heights[:, 56:94].max() < actogram.heights[:, :50].min()
    assert len(result.plot_actogram().axes[0].get_yticklabels()) == 3
    with pytest.raises(InputError, match="The ids are table"):
        result.plot_actogram("other")


def test_predicting_without_a_model_loads_no_heavy_library(tmp_path):
    sleeper(days=1).write_csv(tmp_path / "p01.csv")
    script = (
        "import sys; from whenwise import sleep; sleep.predict('p01.csv', out='out'); "
        "print({'torch', 'lightgbm', 'sklearn', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == "set()"


def test_the_childs_unworn_nights_get_no_answer(shared):
    nights = sleep.predict(shared / "data/sleep/child", jobs=1).nights
    assert nights.height == 13
    assert nights.with_row_index(offset=1).filter(pl.col("status") != "ok")["index"].to_list() == [
        5,
        9,
    ]
