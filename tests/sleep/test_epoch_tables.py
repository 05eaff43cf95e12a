from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whenwise import InputError, Notation, sleep
from whenwise.sleep.reading import inputs
from whenwise.sleep.reading.epoch_tables import to_series
from whenwise.sleep.reading.labels import epoch_of_step
from whenwise.sleep.reading.zones import Zones

START = np.datetime64("2024-05-06T23:58:00", "ms")


def angles(rows=12, epoch_s=30):
    times = START + np.arange(rows) * np.timedelta64(epoch_s, "s")
    return pl.DataFrame(
        {"timestamp": times, "anglez": np.arange(rows) * 2.5 - 10, "enmo": np.arange(rows) / 80}
    )


def read(table):
    return to_series(table, "a", Notation())


def read_all(path, **notation):
    sources = inputs.find_sources(path, Zones(), Notation(**notation))
    return [one.series for source in sources for one in inputs.read_source(source)]


@given(st.integers(1, 60), st.sets(st.integers(1, 28), max_size=6), st.integers(0, 99))
def test_rows_in_any_order_keep_their_times_and_gaps_stay_gaps(epoch_s, dropped, seed):
    whole = angles(30, epoch_s)
    kept = [row for row in range(30) if row not in dropped]
    series = read(whole[kept].sample(fraction=1, shuffle=True, seed=seed))
    assert (series.start, series.epoch_s, len(series)) == (START, epoch_s, 30)
    assert set(np.flatnonzero(series.missing)) == dropped
    assert series.signals["anglez"][kept].tolist() == whole["anglez"][kept].to_list()
    assert series.step(kept).tolist() == list(range(len(kept)))
    assert epoch_of_step(series, np.arange(len(kept))).tolist() == kept


def test_a_step_column_is_kept_unless_it_counts_footsteps():
    table = angles().with_columns(step=pl.int_range(100, 112))[[0, 1, 2, 3, 7, 8]]
    assert read(table).step([0, 7]).tolist() == [100, 107]
    assert epoch_of_step(read(table), np.array([105, 108])).tolist() == [5, 8]
    assert read(angles().with_columns(step=pl.int_range(12) % 3)).steps is None


def test_offsets_carry_a_table_across_the_hour_that_repeats():
    utc = pl.datetime_range(
        pl.datetime(2023, 10, 28, 23),
        pl.datetime(2023, 10, 29, 3),
        "1m",
        time_zone="UTC",
        eager=True,
    )
    local = utc.dt.convert_time_zone("Europe/Berlin")
    written = local.dt.to_string("%FT%T%:z")
    for column in (local, written):
        series = read(pl.DataFrame({"timestamp": column, "activity": 1}))
        assert not series.missing.any()
        assert series.clock.iso(series.device_time()).to_list() == written.to_list()
    with pytest.raises(InputError, match="clocks went back"):
        read(pl.DataFrame({"timestamp": local.dt.replace_time_zone(None), "activity": 1}))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.concat([angles(), angles()[3:4]]), "1 duplicate timestamp.*23:59:30"),
        (angles().drop("enmo"), "anglez only"),
        (angles().drop("timestamp"), "no column named 'timestamp'"),
        (angles(epoch_s=300), "300 s apart"),
        (angles()[:1], "single row"),
        (angles().with_columns(pl.col("enmo") * 1000), "mg"),
        (angles().with_columns(pl.col("anglez") / 12), "radians"),
        (angles().with_columns(anglez=-999), "outside -90 to 90"),
        (angles().select("timestamp", activity=-9), "negative"),
        (angles().with_columns(pl.col("timestamp").shift()), "1 row with no timestamp"),
        (
            pl.concat(
                [angles(), angles(1).with_columns(pl.col("timestamp") + timedelta(seconds=4))]
            ),
            "1 row comes sooner",
        ),
        (
            pl.concat([angles(), angles(1).with_columns(pl.col("timestamp").dt.offset_by("300y"))]),
            "limit",
        ),
    ],
)
def test_faulty_tables_are_refused_with_their_cause(table, message):
    with pytest.raises(InputError, match=message):
        read(table)


def test_a_table_from_a_european_spreadsheet_reads_like_the_clean_one(tmp_path):
    table = angles().select(
        pl.lit("007").alias("Series ID"),
        Date=pl.col("timestamp").dt.to_string("%d/%m/%Y"),
        Time=pl.col("timestamp").dt.to_string("%T"),
        ANGLEZ="anglez",
        ENMO="enmo",
    )
    text = "Wrist export\n\n" + table.write_csv(separator=";", decimal_comma=True)
    (tmp_path / "saved.csv").write_text(text, encoding="utf-16")
    (series,) = read_all(tmp_path / "saved.csv")
    assert (series.series_id, series.start) == ("007", START)
    for name, values in read(angles()).signals.items():
        assert series.signals[name].tolist() == values.tolist()


def test_a_big_parquet_file_is_read_one_series_at_a_time(tmp_path, monkeypatch):
    parts = [
        angles().with_columns(series_id=pl.lit(name), enmo=n / 4) for n, name in enumerate("cab")
    ]
    pl.concat(parts).sample(fraction=1, shuffle=True, seed=1).write_parquet(
        tmp_path / "[1].parquet"
    )
    monkeypatch.setattr(inputs, "MOST_ROWS_AT_ONCE", 20)
    assert len(inputs.find_sources(tmp_path, Zones(), Notation())) == 3
    found = {one.series_id: one.signals["enmo"].tolist() for one in read_all(tmp_path)}
    assert found == {"c": [0] * 12, "a": [0.25] * 12, "b": [0.5] * 12}


def test_an_id_column_that_numbers_the_rows_does_not_split_them(tmp_path):
    angles().with_row_index("id").write_csv(tmp_path / "p1.csv")
    assert [(one.series_id, len(one)) for one in read_all(tmp_path)] == [("p1", 12)]


def test_a_folder_may_hold_labels_and_notes_but_a_faulty_recording_fails(tmp_path):
    angles().write_csv(tmp_path / "good.csv")
    angles().rename({"anglez": "tilt", "enmo": "motion"}).write_csv(tmp_path / "misnamed.csv")
    (tmp_path / "events.csv").write_text("series_id,event,timestamp\na,onset,2024-05-06 23:00\n")
    (tmp_path / "diary.csv").write_text("date,onset,wakeup,activity\n2024-05-06,23:00,7:00,gym\n")
    (tmp_path / "people.csv").write_text("id,age\na,30\n")
    (tmp_path / "notes.txt").write_text("Recorded in May.\n")
    pl.DataFrame({"step": [0], "stage": [2]}).write_parquet(tmp_path / "stages.parquet")
    checked = sleep.check(tmp_path, jobs=1)
    assert checked.tables["Recordings"]["series_id"].to_list() == ["good"]
    assert [failure.source for failure in checked.failures] == [str(tmp_path / "misnamed.csv")]
    assert "diary.csv, events.csv, notes.txt, people.csv and stages.parquet" in repr(checked)
    with pytest.raises(InputError, match="no movement signal"):
        sleep.check(tmp_path / "events.csv")
