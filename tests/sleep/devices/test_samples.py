"""Real files, against the values that the makers' and others' programs give."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from tests.sleep.devices.writers import read_samples
from whenwise.sleep.devices import is_device_file, read_device


@pytest.fixture
def samples(shared):
    return shared / "formats/accelerometer"


def test_every_sample_reads(samples):
    paths = [path for path in samples.iterdir() if path.suffix != ".npz"]
    assert len(paths) >= 17
    for path in paths:
        assert is_device_file(path)
        epochs = read_device(path)
        assert np.isfinite(next(iter(epochs.signals.values()))).mean() > 0.7
        assert epochs.facts.get("damaged_blocks", 0) == (path.name == "GENEActiv_testfile.bin")


@pytest.mark.parametrize(
    ("name", "values", "seconds"),
    [("ax3_sample.cwa", "ax3_data.npz", 0.05), ("gnactv_sample.bin", "gnactv_data.npz", 1e-5)],
)
def test_samples_equal_those_of_scikit_digital_health(samples, name, values, seconds):
    time, xyz, _ = read_samples(samples / name)
    with np.load(samples / values) as expected:
        assert_allclose(xyz, expected["accel"], atol=1e-4)
        assert_allclose(time - expected["time"], 0, atol=seconds)


@pytest.mark.parametrize(
    ("name", "export", "rate"),
    [("neo", "csv", 30), ("TAS1H30182785_2019-09-17", "csv.gz", 100)],
)
def test_gt3x_files_equal_their_actilife_exports(samples, name, export, rate):
    archive, text = samples / f"{name}.gt3x", samples / f"{name}.{export}"
    time, xyz, _ = read_samples(archive)
    rows = pl.read_csv(text, skip_rows=10, infer_schema_length=None).to_numpy()
    assert_allclose(xyz, rows[np.round((time - time[0]) * rate).astype(int)], atol=0.00051)
    ours, theirs = read_device(archive), read_device(text)
    assert ours.start == theirs.start
    for signal, tolerance in (("anglez", 0.1), ("enmo", 0.001)):
        difference = ours.signals[signal] - theirs.signals[signal][: len(ours.nonwear)]
        assert np.nanpercentile(np.abs(difference), 95) < tolerance
