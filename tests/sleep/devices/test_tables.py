import gzip
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.sleep.devices.writers import START, START_S, actilife_text, wrist, write_agd, write_raw
from whenwise.core.errors import InputError
from whenwise.core.options import Notation
from whenwise.sleep.devices import is_device_file, read_device, text_table

XYZ = wrist(60)
TIMES = [START + timedelta(seconds=n / 25) for n in range(len(XYZ))]
ISO = "%Y-%m-%d %H:%M:%S.%f"


def rows(layout=None, xyz=XYZ, times=TIMES):
    values = [",".join(map(str, sample)) for sample in xyz.tolist()]
    return [f"{t:{layout}},{v}" for t, v in zip(times, values, strict=True)] if layout else values


def plain(layout=ISO, header="time,x,y,z", xyz=XYZ, times=TIMES):
    return "\n".join([header, *rows(layout, xyz, times), ""])


def read(folder, content, name="a.csv", notation=None):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert is_device_file(folder / name)
    return read_device(folder / name, notation or Notation())


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr(text_table, "BATCH_CHARACTERS", 40_000)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return read_device(write_raw(tmp_path_factory.mktemp("raw") / "a.gt3x", XYZ))


def assert_same(epochs, expected):
    assert epochs.start == expected.start
    assert_allclose(epochs.signals["anglez"], expected.signals["anglez"], atol=1e-3)
    assert_allclose(epochs.signals["enmo"], expected.signals["enmo"], atol=1e-6)


NAMED = "Accelerometer X,Accelerometer Y,Accelerometer Z"
SPELLINGS = {
    "plain": plain(),
    "offset": plain("%Y-%m-%dT%H:%M:%S.%f+01:00"),
    "whole seconds": plain("%Y-%m-%d %H:%M:%S"),
    "day first": plain("%d/%m/%Y %H:%M:%S.%f"),
    "date apart": plain("%Y-%m-%d,%H:%M:%S.%f", "Date,Time,X,Y,Z"),
    "unix": "t,x,y,z\n" + "\n".join(f"{START_S + n / 25},{r}" for n, r in enumerate(rows())),
    "other names": plain(header="Timestamp, Accel-X (g), Accel-Y (g), Accel-Z (g)"),
    "no header": "\n".join(rows(ISO)),
    "title and empty rows": "Study 7\n\n" + plain().replace("\n", "\n,,,\n\n", 9),
    "semicolons": plain().replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "utf-16": plain().replace(",", "\t").encode("utf-16"),
    "bom": plain().encode("utf-8-sig"),
    "m/s²": plain(xyz=XYZ * 9.80665),
    "mg": plain(xyz=XYZ * 1000),
    "actilife": actilife_text([NAMED, *rows()], 25),
    "actilife bare": actilife_text([*rows()[:9], "", "  ", *rows()[9:]], 25),
    "actilife timed": actilife_text([f"Timestamp,{NAMED}", *rows("%m/%d/%Y %H:%M:%S.%f")], 25),
    "actilife timed bare": actilife_text(rows("%m/%d/%Y %H:%M:%S.%f"), 25),
    "actilife commas": actilife_text(
        ['"' + row.replace(",", '";"').replace(".", ",").replace(";", ",") + '"' for row in rows()],
        rate=25,
        date=("dd.MM.yyyy", "14.03.2024"),
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_samples_as_text_give_the_same_epochs_as_the_device_file(tmp_path, expected, spelling):
    epochs = read(tmp_path, SPELLINGS[spelling])
    assert_same(epochs, expected)
    assert (epochs.facts["rate_hz"], epochs.facts["gaps"]) == (25, 0)
    assert epochs.utc_offset == {"offset": 3600, "unix": 0}.get(spelling)


def test_gzip_and_parquet_do_too(tmp_path, expected):
    assert_same(read(tmp_path, gzip.compress(plain().encode()), "a.csv.gz"), expected)
    table = pl.DataFrame(XYZ, ["x", "y", "z"]).with_columns(time=pl.Series(TIMES), temperature=31)
    table.write_parquet(tmp_path / "a.parquet")
    epochs = read_device(tmp_path / "a.parquet")
    assert_same(epochs, expected)
    assert_allclose(epochs.signals["temperature"], 31)


def test_a_change_of_offset_keeps_the_clock_fixed(tmp_path, expected):
    winter, summer = (
        rows(f"{ISO}+01:00"),
        rows(f"{ISO}+02:00", times=np.add(TIMES, timedelta(hours=1))),
    )
    assert_same(read(tmp_path, "\n".join(["time,x,y,z", *winter[:700], *summer[700:]])), expected)


def test_missing_rows_are_a_gap_and_a_cut_off_row_is_counted(tmp_path):
    lines = rows(ISO)
    epochs = read(tmp_path, "\n".join(["time,x,y,z", *lines[:250], *lines[500:], lines[-1][:30]]))
    assert np.flatnonzero(np.isnan(epochs.signals["enmo"])).tolist() == [2, 3]
    assert (epochs.facts["gaps"], epochs.facts["damaged_blocks"]) == (1, 1)


def test_actilife_zeros_are_idle_sleep_after_stillness_and_otherwise_a_gap(tmp_path):
    still, zeros = ["0,0.6,0.8"] * 250, ["0,0,0"] * 250
    epochs = read(tmp_path, actilife_text(still + zeros + rows()[:250] + zeros + still + zeros, 25))
    anglez = epochs.signals["anglez"]
    assert_allclose(anglez[[2, 3, 6, 7, 11]], [53.13, 53.13, np.nan, np.nan, np.nan], atol=0.01)
    assert len(anglez) == 12


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (plain(times=TIMES[::-1]), "time goes back"),
        (plain() + "2324-01-01 00:00:00.0,0,0,1\n", "limit for one recording"),
        (plain(xyz=XYZ / 20), "not gravity"),
        (plain("%Y-%m-%d %H:%M"), "too coarse"),
        (plain("03/04/2024 %H:%M:%S.%f"), "--date-order"),
        (plain() + "2024-03-14 21:01:00.0,0,high,1\n", "should hold numbers"),
        ("time,x,y,z\n", "no readable samples"),
        (actilife_text([NAMED], 30), "no readable samples"),
        (actilife_text(["0,0,0"] * 99, 30), "no readable samples"),
        (actilife_text(["5,5,5"], epoch="01:00:00"), "from 1 to 60 s"),
        (actilife_text(["5,1.234,5"], epoch="00:01:00"), "--decimal"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(("layout", "day"), [("d/MM/yyyy", "2024-04-03"), ("M/d/yy", "2024-03-04")])
def test_actilife_dates_follow_its_first_line(tmp_path, layout, day):
    epochs = read(tmp_path, actilife_text(["1,2,3"], epoch="00:01:00", date=(layout, "3/04/2024")))
    assert epochs.start == np.datetime64(f"{day}T21:00:00")


@pytest.mark.parametrize(
    ("lines", "mode", "activity"),
    [
        (["3,4,12,9", "0,0,0,0"], 13, [13, 0]),
        (["3,9", "7,9"], 1, [3, 7]),
        (["Steps,Axis1,Axis2", "9,3,4", "9,6,8"], 5, [5, 10]),
        (["3/14/2024,21:00:00,3,4,0", "3/14/2024,21:01:00,6,8,0"], 12, [5, np.nan, 10]),
        (["Date, Time, Axis1", "3/14/2024,9:00:00 PM,3", "3/14/2024,9:00:30 PM,4"], 0, [3, 4]),
    ],
)
def test_actilife_counts_become_activity(tmp_path, lines, mode, activity):
    epochs = read(tmp_path, actilife_text(lines, epoch="00:00:30", mode=mode))
    assert_array_equal(epochs.signals["activity"], activity)
    assert (epochs.start, epochs.epoch_s, epochs.nonwear) == (np.datetime64(START), 30, None)


def test_counts_without_a_preamble_take_their_epoch_from_their_times(tmp_path):
    epochs = read(tmp_path, "date,epoch,axis1\n3/14/2024,21:00:00,3\n3/14/2024,21:00:10,4\n")
    assert (epochs.epoch_s, epochs.signals["activity"].tolist()) == (10, [3, 4])


def test_agd_counts_keep_their_gaps_and_leave_the_folder_alone(tmp_path):
    path = write_agd(tmp_path / "a #1?.agd", [0, 60, 180], [(3, 4, 12), (0, 0, 0), (6, 8, 0)])
    epochs = read_device(path)
    assert_array_equal(epochs.signals["activity"], [13, 0, np.nan, 10])
    assert (epochs.start, epochs.epoch_s, epochs.facts["gaps"]) == (np.datetime64(START), 60, 1)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("seconds", "message"), [([], "no readable"), ([0, 10**10], "limit"), ([0, 0], "share")]
)
def test_agd_files_that_hold_no_recording_are_refused(tmp_path, seconds, message):
    with pytest.raises(InputError, match=message):
        read_device(write_agd(tmp_path / "a.agd", seconds, [(1, 1, 1)] * len(seconds)))


def test_ggir_time_series_keep_their_invalid_epochs(tmp_path):
    lines = [f"{START_S + 5 * n},{10 * n},0,{n == 2:d},{-n}" for n in range(3)]
    epochs = read(tmp_path, "\n".join(["timenum,ACC,SleepPeriodTime,invalidepoch,angle", *lines]))
    assert_allclose(epochs.signals["enmo"], [0, 0.01, 0.02])
    assert_array_equal(epochs.signals["anglez"], [0, -1, -2])
    assert (epochs.nonwear.tolist(), epochs.utc_offset) == ([False, False, True], 0)


@pytest.mark.parametrize(
    "header", ["timestamp,anglez,ENMO", "series_id,timestamp,activity", "night,event,step"]
)
def test_epoch_tables_are_left_to_their_own_reader(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\n2024-03-14T21:00:00+0100,1,2\n")
    assert not is_device_file(tmp_path / "a.csv")
