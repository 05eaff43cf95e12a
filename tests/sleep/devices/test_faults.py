import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numba.extending import is_jitted
from numpy.testing import assert_allclose

from tests.sleep.devices import writers
from tests.sleep.devices.writers import activity, read_samples, record, wrist, write_gt3x
from whenwise.core.errors import InputError
from whenwise.sleep.devices import (
    axivity,
    geneactiv,
    gt3x_log,
    limits,
    movement,
    read_device,
    survey,
)

XYZ = wrist(72)
CONTENT = {
    "cwa": writers.cwa_bytes(XYZ),
    "unpacked.cwa": writers.cwa_bytes(XYZ, layout=0x62),
    "bin": writers.bin_bytes(XYZ),
    "gt3x": b"".join(activity(XYZ)),
    "packed.gt3x": b"".join(activity(XYZ, kind=0)),
}
BLOCK_SAMPLES = {"cwa": 120, "unpacked.cwa": 40, "bin": 300, "gt3x": 25, "packed.gt3x": 25}
HEADER_BYTES = {kind: 1024 * ("cwa" in kind) for kind in CONTENT}
HEADER_BYTES["bin"] = CONTENT["bin"].index(b"Recorded Data")

every_format = pytest.mark.parametrize("kind", CONTENT)
changes = st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=9), st.integers(0, 9)), max_size=5)


@pytest.fixture(scope="module", autouse=True)
def checked_bounds():
    """Compile the kernels again, so that reading or writing out of bounds is an IndexError."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (axivity, geneactiv, gt3x_log, survey, movement):
            for name, kernel in list(vars(module).items()):
                if is_jitted(kernel):
                    patch.setattr(module, name, njit(boundscheck=True)(kernel.py_func))
        yield


def saved(folder, kind, content):
    path = folder / f"a.{kind}"
    if "gt3x" in kind:
        return write_gt3x(path, bytes(content))
    path.write_bytes(content)
    return path


def altered(content, edits):
    content = bytearray(content)
    for where, new, replaced in edits:
        at = int(where * len(content))
        content[at : at + replaced] = new
    return bytes(content)


def assert_read_or_refused(path):
    try:
        epochs = read_device(path)
    except InputError as error:
        assert error.source == str(path)
    else:
        assert {len(values) for values in epochs.signals.values()} == {len(epochs.nonwear)}
        assert np.nanmax(np.abs(epochs.signals["anglez"])) <= 90.001


@every_format
@given(share=st.floats(0.3, 1))
def test_a_cut_loses_only_the_block_that_it_falls_in(tmp_path, kind, share):
    length, header = int(share * len(CONTENT[kind])), HEADER_BYTES[kind]
    blocks = (length - header) / (len(CONTENT[kind]) - header) * len(XYZ) / BLOCK_SAMPLES[kind]
    _, read, damaged = read_samples(saved(tmp_path, kind, CONTENT[kind][:length]))
    assert_allclose(read, XYZ[: len(read)], atol=1e-6)
    assert blocks - 1 < len(read) / BLOCK_SAMPLES[kind] <= blocks + 0.001
    assert damaged == 1 if 0.03 < blocks % 1 < 0.999 else damaged <= 1


@pytest.mark.parametrize("kind", [kind for kind in CONTENT if kind != "bin"])
@given(where=st.floats(0, 0.999), flip=st.integers(1, 255))
def test_a_bad_checksum_loses_only_that_block(tmp_path, kind, where, flip):
    content, header = bytearray(CONTENT[kind]), HEADER_BYTES[kind]
    at = int(where * (len(content) - header))
    content[header + at] ^= flip
    block = at * (len(XYZ) // BLOCK_SAMPLES[kind]) // (len(content) - header)
    _, read, damaged = read_samples(saved(tmp_path, kind, content))
    assert_allclose(read, XYZ[np.arange(len(XYZ)) // BLOCK_SAMPLES[kind] != block])
    assert damaged == 1


@every_format
@given(edits=changes, share=st.floats(0, 1.5))
def test_any_damage_gives_epochs_or_a_message(tmp_path, kind, edits, share):
    content = altered(CONTENT[kind], edits)
    assert_read_or_refused(saved(tmp_path, kind, content[: int(share * len(content))]))


@settings(max_examples=150)
@given(block=st.integers(0, 14), at=st.integers(0, 29), value=st.integers(0, 255))
def test_a_cwa_block_with_any_fields_and_a_sound_checksum_is_safe(tmp_path, block, at, value):
    content, first = bytearray(CONTENT["cwa"]), 1024 + 512 * block
    content[first + at] = value
    content[first : first + 512] = writers.sealed(bytes(content[first : first + 510]))
    assert_read_or_refused(saved(tmp_path, "cwa", content))


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 3, 21, 26]), st.integers(-9, 99), st.binary(max_size=200)),
        max_size=8,
    )
)
def test_any_gt3x_records_with_sound_checksums_are_safe(tmp_path, records):
    assert_read_or_refused(write_gt3x(tmp_path / "a.gt3x", [record(*each) for each in records]))


@pytest.mark.parametrize("member", ["log.bin", "activity.bin"])
@given(edits=changes)
def test_any_damage_to_the_archive_is_safe(tmp_path, member, edits):
    path = write_gt3x(tmp_path / "a.gt3x", activity(XYZ[:50]), 25, member, (), zipfile.ZIP_DEFLATED)
    path.write_bytes(altered(path.read_bytes(), edits))
    assert_read_or_refused(path)


def test_a_byte_that_changed_inside_the_archive_costs_one_record(tmp_path):
    path = write_gt3x(tmp_path / "a.gt3x", CONTENT["gt3x"])
    path.write_bytes(altered(path.read_bytes(), [(0.5, b"?", 1)]))
    epochs = read_device(path)
    assert (epochs.facts["damaged_blocks"], epochs.facts["gaps"]) == (1, 1)
    assert "1 block" in epochs.warnings[0]


@pytest.mark.parametrize(
    "wrong", [b"2924-03-14 21:00:24", b"2004-03-14 21:00:24", b"2024-13-14 21:00:24", b"today"]
)
def test_a_page_with_a_wrong_time_is_the_only_one_lost(tmp_path, monkeypatch, wrong):
    monkeypatch.setattr(geneactiv, "CHUNK_BYTES", 12_000)  # the page is the last of its chunk
    content = CONTENT["bin"].replace(b"2024-03-14 21:00:24", wrong)
    _, read, damaged = read_samples(saved(tmp_path, "bin", content))
    assert_allclose(read, np.r_[XYZ[:600], XYZ[900:]], atol=1e-6)
    assert damaged == 1


def test_a_page_with_a_wrong_digit_is_the_only_one_lost(tmp_path):
    content = CONTENT["bin"][:-100] + b"G" + CONTENT["bin"][-99:]
    _, read, damaged = read_samples(saved(tmp_path, "bin", content))
    assert (len(read), damaged) == (len(XYZ) - 300, 1)


@every_format
def test_a_file_without_samples_is_an_error(tmp_path, kind):
    with pytest.raises(InputError, match="no readable samples"):
        read_device(saved(tmp_path, kind, CONTENT[kind][: HEADER_BYTES[kind]]))


@pytest.mark.parametrize("suffix", ["cwa", "bin", "gt3x", "agd", "csv", "csv.gz"])
@pytest.mark.parametrize("content", [b"", b"something else\n" * 100])
def test_a_file_of_another_kind_is_an_error(tmp_path, suffix, content):
    (tmp_path / f"a.{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"a.{suffix}"):
        read_device(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize("kind", [27, 99])
def test_an_unknown_record_type_is_an_error(tmp_path, kind):
    path = write_gt3x(tmp_path / "a.gt3x", [*activity(XYZ), record(kind, 72, bytes(150))])
    with pytest.raises(InputError, match=f"unknown type {kind}"):
        read_device(path)


def test_an_unknown_block_layout_is_an_error(tmp_path):
    block = bytearray(CONTENT["cwa"][1024:1534])
    block[25] = 0x34
    with pytest.raises(InputError, match="unknown type"):
        read_device(saved(tmp_path, "cwa", CONTENT["cwa"][:1024] + writers.sealed(bytes(block))))


def test_a_timestamp_decades_on_is_refused(tmp_path):
    records = activity(XYZ) + activity(XYZ, first_second=2 * 10**9)
    with pytest.raises(InputError, match="limit for one recording is 400"):
        read_device(write_gt3x(tmp_path / "a.gt3x", records))


def test_archives_that_expand_enormously_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "HARMLESS_BYTES", 1000)
    archive = write_gt3x(tmp_path / "a.gt3x", bytes(10**6), packing=zipfile.ZIP_DEFLATED)
    text = writers.actilife_text(["0,0,1"], rate=30) + "\n" * 10**6
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    for path in (archive, tmp_path / "a.csv.gz"):
        with pytest.raises(InputError, match="expands to more than 500 times"):
            read_device(path)
