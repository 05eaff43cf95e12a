import struct
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.sleep.devices import writers
from tests.sleep.devices.writers import (
    START,
    START_S,
    activity,
    read_samples,
    record,
    wrist,
    write_gt3x,
    write_raw,
)
from whenwise.sleep.devices import axivity, geneactiv, gt3x, gt3x_log, is_device_file, read_device

ENTER_IDLE, LEAVE_IDLE, USB = b"\x08", b"\x09", b"\x5a"


def lying(seconds, posture=(0, 0.6, 0.8)):
    return np.tile(np.round(np.array(posture) * 256) / 256, (seconds * 25, 1))


@pytest.mark.parametrize("layout", [0x30, 0x32, 0x62])
def test_cwa_layouts_give_their_samples_at_the_true_rate(tmp_path, layout):
    xyz = wrist(61)
    xyz[:3] = [[-7.5, 3, 0.25], [3.5, -2, 1], [-1.99609375, 1.99609375, 0]]
    path = tmp_path / "a.CWA"
    path.write_bytes(
        writers.cwa_bytes(xyz, true_rate=24.5, layout=layout, celsius=xyz[:, 0] * 0 + 25)
    )
    time, read, damaged = read_samples(path)
    assert_array_equal(read, xyz)
    assert_allclose(time - START_S, np.arange(len(xyz)) / 24.5, atol=0.001)
    assert damaged == 0
    epochs = read_device(path)
    assert_allclose(epochs.signals["temperature"], 25)
    assert epochs.facts["device"] == ("Axivity AX6" if layout == 0x62 else "Axivity AX3")
    assert is_device_file(path)


def test_epochs_follow_the_timestamps_and_not_the_nominal_rate(tmp_path):
    xyz = np.r_[np.tile([0, 0, 1.0], (24 * 600, 1)), np.tile([0, 0, -1.0], (24 * 60, 1))]
    (tmp_path / "a.cwa").write_bytes(writers.cwa_bytes(xyz, rate=25, true_rate=24))
    epochs = read_device(tmp_path / "a.cwa")
    turned = epochs.start + 5 * np.argmax(epochs.signals["anglez"] < 0)
    assert turned == np.datetime64(START) + np.timedelta64(600, "s")


@pytest.mark.parametrize(("newline", "mark"), [("\r\n", "."), ("\n", ",")])
def test_geneactiv_pages_are_read_with_the_factory_calibration(tmp_path, newline, mark):
    xyz, path = wrist(72, 12.5), tmp_path / "a.bin"
    path.write_bytes(writers.bin_bytes(xyz, 12.5, newline, mark, (400, -700, 0)).rstrip())
    time, read, damaged = read_samples(path)
    assert_allclose(read, xyz, atol=1e-6)
    assert_allclose(time - START_S, np.arange(len(xyz)) / 12.5, atol=1e-5)
    epochs = read_device(path)
    assert_allclose(epochs.signals["temperature"], 30.5)
    assert_allclose(epochs.signals["light"], 30 * 800 / 300)
    assert (damaged, epochs.facts["stated_utc_offset_h"], epochs.utc_offset) == (0, -3.5, None)


@pytest.mark.parametrize("kind", [0, 26])
@pytest.mark.parametrize("packing", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_both_gt3x_record_types_are_read_among_others_and_padding(tmp_path, kind, packing):
    xyz = wrist(20)
    records = activity(xyz, kind=kind)
    records[5:5] = [record(2, 5, b"\x10\x10"), b"\0\0\0", record(6, 5, b"")]
    time, read, damaged = read_samples(write_gt3x(tmp_path / "a.gt3x", records, packing=packing))
    assert_array_equal(read, xyz)
    assert_allclose(time - START_S, np.arange(len(xyz)) / 25, atol=1e-5)
    assert damaged == 0


@pytest.mark.parametrize(
    ("opening", "info", "scale"),
    [
        ([], {"Serial Number": "CLE1"}, 341),
        ([], {"Acceleration Scale": "512,0"}, 512),
        ([record(21, 0, struct.pack("<HHI", 0, 55, 0x0B400000))], {"Acceleration Scale": 1}, 1024),
    ],
)
def test_gt3x_scale_comes_from_the_log_the_info_or_the_model(tmp_path, opening, info, scale):
    records = opening + activity(wrist(2), scale=scale)
    _, read, _ = read_samples(write_gt3x(tmp_path / "a.gt3x", records, info=info))
    assert_allclose(read, wrist(2), atol=0.002)


def test_the_firmware_with_turned_axes_is_put_right(tmp_path):
    info = {"Serial Number": "MOS2", "Firmware": "1.6.0"}
    path = write_gt3x(tmp_path / "a.gt3x", activity(lying(1, (0.25, 0.5, 1))), info=info)
    assert read_samples(path)[1][0].tolist() == [0.5, -0.25, 1]


def test_the_old_gt3x_layout_is_read_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(gt3x, "CHUNK_BYTES", 1000)
    units = np.round(wrist(21) * 341).astype(int)
    path = write_gt3x(tmp_path / "a.gt3x", writers.twelve_bit(units), member="activity.bin")
    time, read, _ = read_samples(path)
    assert_allclose(read, units / 341, atol=1e-6)
    assert_allclose(time - START_S, np.arange(len(units)) / 25, atol=1e-5)


@pytest.mark.parametrize(
    ("before", "between", "idle"),
    [
        (lying(20), [record(3, 20, ENTER_IDLE), record(3, 320, LEAVE_IDLE)], True),
        (lying(20), [], True),
        (wrist(20), [], False),
        (lying(20), [record(26, 20, USB)], False),
        (lying(20), [b"damage"], False),
    ],
)
def test_only_idle_sleep_is_filled_with_the_last_posture(tmp_path, before, between, idle):
    records = activity(before) + between + activity(wrist(20), first_second=320)
    epochs = read_device(write_gt3x(tmp_path / "a.gt3x", records))
    assert_allclose(epochs.signals["anglez"][4:64], 53.1 if idle else np.nan, atol=0.1)
    assert_allclose(epochs.signals["enmo"][4:64], 0 if idle else np.nan, atol=0.002)
    assert (epochs.facts["idle_min"], epochs.facts["gap_min"]) == ((5, 0) if idle else (0, 5))
    assert not epochs.nonwear.any()


def test_idle_sleep_at_the_end_lasts_until_the_last_sample_time(tmp_path):
    records = [*activity(lying(20)), record(3, 20, ENTER_IDLE)]
    path = write_gt3x(tmp_path / "a.gt3x", records, info={"Last Sample Time": writers.ticks(600)})
    assert_allclose(read_device(path).signals["anglez"], np.full(120, 53.1), atol=0.1)


def test_the_formats_agree_whatever_the_size_of_their_chunks(tmp_path, monkeypatch):
    paths = [write_raw(tmp_path / f"a.{kind}", wrist(1200)) for kind in ("gt3x", "bin", "cwa")]
    whole = read_device(paths[0])
    for module, size in ((axivity, 4096), (geneactiv, 20_000), (gt3x_log, 70_000)):
        monkeypatch.setattr(module, "CHUNK_BYTES", size)
    for path in paths:
        epochs = read_device(path)
        assert epochs.start == whole.start == np.datetime64(START)
        assert (epochs.facts["damaged_blocks"], epochs.facts["gaps"]) == (0, 0)
        assert_allclose(epochs.signals["anglez"], whole.signals["anglez"], atol=1e-3)
        assert_allclose(epochs.signals["enmo"], whole.signals["enmo"], atol=1e-6)
