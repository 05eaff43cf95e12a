"""ActiGraph `.gt3x` archives, after ActiGraph's two published specifications.

Beside `info.txt`, the present layout has a log of records, and the old one (firmware 2.5 and
before, as in NHANES) has nothing but samples.
"""

import copy
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from whenwise.core.errors import InputError
from whenwise.sleep.devices import gt3x_log
from whenwise.sleep.devices.headers import SIX_G_SERIALS, header_fields, header_number, utc_offset
from whenwise.sleep.devices.limits import check_expansion, check_rate, no_samples
from whenwise.sleep.devices.samples import CHUNK_BYTES, Chunk, RawRecording, in_order
from whenwise.sleep.devices.times import ticks_to_seconds

LOG, OLD_SAMPLES, INFO = "log.bin", "activity.bin", "info.txt"
INFO_BYTES = 1 << 16
SIX_G_SCALE, EIGHT_G_SCALE = 341.0, 256.0
LARGEST_VALUE = 2048
SAMPLE_PAIR_BYTES = 9
# What zipfile raises, depending on where an archive is damaged.
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError)


def open_gt3x(path: Path) -> RawRecording:
    """Open a `.gt3x` file of either layout."""
    with _archive(path) as archive, _member(archive, INFO) as file:
        info = header_fields(file.read(INFO_BYTES).decode("utf-8", "replace"))
        has_log = LOG in archive.namelist()
        if not has_log and OLD_SAMPLES not in archive.namelist():
            raise no_samples()
    rate_hz = round(check_rate(header_number(info, "Sample Rate")))
    scale = _scale(path, info, has_log)
    read = _log_chunks if has_log else _old_chunks
    return RawRecording(
        device=f"ActiGraph {info.get('Device Type', '')}".strip(),
        serial=info.get("Serial Number"),
        rate_hz=rate_hz,
        range_g=header_number(info, "Acceleration Max", default=round(LARGEST_VALUE / scale)),
        stated_offset=utc_offset(info.get("TimeZone", "")),
        chunks=lambda: read(path, info, rate_hz, scale),
    )


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except InputError:
            raise
        except (*ARCHIVE_ERRORS, OSError) as error:
            raise InputError(
                "It is not a whole .gt3x archive: it is cut short, damaged or of another kind",
                "Copy or download it again",
            ) from error


def _member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    entry = copy.copy(archive.getinfo(name))
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    check_expansion(entry.compress_size, entry.file_size)
    if name == LOG:
        # Each record has its own checksum; the archive's would reject all of them for one.
        del entry.CRC
    return archive.open(entry)


def _scale(path: Path, info: dict[str, str], has_log: bool) -> float:
    """Find the units to the g: in the log's parameters, in `info.txt`, or by the model."""
    scale = None
    if has_log:
        with _archive(path) as archive, _member(archive, LOG) as file:
            scale = gt3x_log.stated_scale(file)
    six_g = not has_log or info.get("Serial Number", "").startswith(SIX_G_SERIALS)
    by_model = SIX_G_SCALE if six_g else EIGHT_G_SCALE
    scale = scale or header_number(info, "Acceleration Scale", default=0) or by_model
    if not 1 <= scale <= 2**15:
        raise InputError("The acceleration scale that it states is impossible", "Download it again")
    return scale


def _log_chunks(path: Path, info: dict[str, str], rate_hz: int, scale: float) -> Iterator[Chunk]:
    last_sample = ticks_to_seconds(header_number(info, "Last Sample Time", default=0))
    # One release of the wGT3X-BT's firmware turned the axes a quarter about z.
    turned = info.get("Serial Number", "").startswith("MOS") and info.get("Firmware") == "1.6.0"
    with _archive(path) as archive, _member(archive, LOG) as file:
        for chunk in in_order(gt3x_log.read_log(file, rate_hz, scale, last_sample)):
            x, y, z = chunk.xyz
            yield replace(chunk, xyz=np.stack([y, -x, z])) if turned else chunk


def _old_chunks(path: Path, info: dict[str, str], rate_hz: int, scale: float) -> Iterator[Chunk]:
    """The old layout has no timestamps: its samples run evenly from the start date."""
    start, done = ticks_to_seconds(header_number(info, "Start Date")), 0
    with _archive(path) as archive, _member(archive, OLD_SAMPLES) as file:
        while data := file.read(CHUNK_BYTES // SAMPLE_PAIR_BYTES * SAMPLE_PAIR_BYTES):
            count = 2 * len(data) // SAMPLE_PAIR_BYTES
            xyz = np.empty((3, count), np.float32)
            at = np.zeros(1, np.int64)
            gt3x_log.unpack_12_bit(np.frombuffer(data, np.uint8), at, at, count, xyz)
            xyz /= np.float32(scale)
            yield Chunk(np.array([start + done / rate_hz]), np.array([count]), 1 / rate_hz, xyz)
            done += count
