"""Axivity AX3 and AX6 `.cwa` files, after Open Movement's technical documentation.

A 1,024-byte header is followed by 512-byte blocks, each with its own time, layout and checksum.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from whenwise.core.errors import InputError
from whenwise.sleep.devices.limits import check_rate, no_samples
from whenwise.sleep.devices.samples import CHUNK_BYTES, Chunk, RawRecording, in_order
from whenwise.sleep.devices.times import calendar_seconds

HEADER_BYTES = 1024
PAYLOAD_BYTES = 480
BLOCK = np.dtype(
    [
        ("kind", "S2"),
        ("length", "<u2"),
        ("fraction", "<u2"),
        ("session", "<u4"),
        ("sequence", "<u4"),
        ("time", "<u4"),
        ("scales", "<u2"),
        ("temperature", "<u2"),
        ("events", "u1"),
        ("battery", "u1"),
        ("rate", "u1"),
        ("layout", "u1"),
        ("timed_sample", "<i2"),
        ("count", "<u2"),
        ("payload", "u1", PAYLOAD_BYTES),
        ("checksum", "<u2"),
    ]
)
AX6 = 0x64
PACKED = 0x30
# For each layout, the bytes in a sample and the 16-bit words that a gyroscope puts first.
LAYOUTS = {PACKED: (4, 0), 0x32: (6, 0), 0x62: (12, 3), 0x92: (18, 3)}
MOST_RATE_ERROR = 0.1

Blocks = NDArray[Any]


def open_cwa(path: Path) -> RawRecording:
    """Open a `.cwa` file."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    if len(header) < HEADER_BYTES or not header.startswith(b"MD"):
        raise InputError("It does not begin as an Axivity file does", "Download it again")
    hardware, low_id, _, high_id = struct.unpack_from("<BHIH", header, 4)
    # The header has no checksum, so the settings are taken from the first sound block.
    first = next((blocks[0] for blocks, _ in _sound_blocks(path) if len(blocks)), None)
    if first is None:
        raise no_samples()
    return RawRecording(
        device="Axivity AX6" if hardware == AX6 else "Axivity AX3",
        serial=str(low_id if high_id == 0xFFFF else high_id << 16 | low_id),
        rate_hz=check_rate(_rate_hz(first)),
        range_g=16 >> (int(first["rate"]) >> 6),
        chunks=lambda: in_order(_decode(*part, first) for part in _sound_blocks(path)),
    )


def _sound_blocks(path: Path) -> Iterator[tuple[Blocks, int]]:
    """Yield the blocks that are whole and pass their checksum, and the number that do not."""
    with path.open("rb") as file:
        file.seek(HEADER_BYTES)
        while data := file.read(CHUNK_BYTES):
            whole, cut_off = divmod(len(data), BLOCK.itemsize)
            blocks = np.frombuffer(data, BLOCK, whole)
            words = blocks.view("<u2").reshape(whole, BLOCK.itemsize // 2)
            sound = (words.sum(1, np.uint16) == 0) & (blocks["length"] == BLOCK.itemsize - 4)
            blocks = blocks if sound.all() else blocks[sound]
            if (blocks["kind"] != b"AX").any() or not np.isin(blocks["layout"], [*LAYOUTS]).all():
                raise InputError(
                    "It holds blocks of an unknown type",
                    "Export it with OmGui as a table of time, x, y and z",
                )
            yield blocks, whole - len(blocks) + bool(cut_off)


def _decode(blocks: Blocks, damaged: int, first: Blocks) -> Chunk:
    """Turn blocks into samples, leaving out those that contradict the file's first block."""
    sample_bytes, _ = LAYOUTS[int(first["layout"])]
    seconds = _unix_seconds(blocks["time"])
    usable = (blocks["layout"] == first["layout"]) & (blocks["rate"] == first["rate"])
    usable &= (blocks["count"] <= PAYLOAD_BYTES // sample_bytes) & np.isfinite(seconds)
    damaged += int((~usable).sum())
    usable &= blocks["count"] > 0
    if not usable.any():
        return Chunk.lost(damaged)
    if not usable.all():
        blocks, seconds = blocks[usable], seconds[usable]
    start, step_s = _timing(blocks, seconds)
    count = blocks["count"].astype(np.int64)
    reading = blocks["temperature"] & 0x3FF
    celsius = np.where(reading > 0, reading * (75 / 256) - 50, np.nan)
    return Chunk(start, count, step_s, _samples(blocks, count), celsius, damaged=damaged)


def _rate_hz(block: Blocks) -> float:
    return 3200 / 2 ** (15 - (int(block["rate"]) & 0x0F))


def _unix_seconds(packed: NDArray[np.uint32]) -> NDArray[np.float64]:
    """Unpack the bits YYYYYYMM MMDDDDDh hhhhmmmm mmssssss; NaN where they are no time."""
    bits = packed.astype(np.int64)
    date = 2000 + (bits >> 26), bits >> 22 & 15, bits >> 17 & 31
    return calendar_seconds(*date, bits >> 12 & 31, bits >> 6 & 63, bits & 63)


def _timing(blocks: Blocks, seconds: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """Return when each block starts, and the true time between samples.

    A block gives the time of one of its samples. For the sake of old readers, the device has moved
    that sample's index back to a whole second, which is undone here.
    """
    rate_hz = _rate_hz(blocks[0])
    has_fraction = blocks["fraction"] >> 15
    fraction = has_fraction * (blocks["fraction"] & 0x7FFF) / 0x8000
    time, sample = seconds + fraction, blocks["timed_sample"] + np.floor(fraction * rate_hz)
    samples_apart = np.diff(sample) + blocks["count"][:-1]
    steps = np.diff(time) / np.maximum(samples_apart, 1)
    steps = steps[np.abs(steps * rate_hz - 1) < MOST_RATE_ERROR]
    step_s = float(np.median(steps)) if len(steps) else 1 / rate_hz
    return time - sample * step_s, step_s


def _samples(blocks: Blocks, count: NDArray[np.int64]) -> NDArray[np.float32]:
    """Return the acceleration in g."""
    layout = blocks["layout"][0]
    sample_bytes, skipped = LAYOUTS[layout]
    capacity = PAYLOAD_BYTES // sample_bytes
    payload = np.array(blocks["payload"][:, : capacity * sample_bytes])
    xyz = np.empty((3, len(blocks) * capacity), np.float32)
    if layout == PACKED:
        _unpack(payload.view("<i4").ravel(), xyz)
    else:
        words = payload.view("<i2").reshape(len(blocks), capacity, -1)[:, :, skipped : skipped + 3]
        g_per_unit = np.float32(2) ** -(8 + (blocks["scales"] >> 13)).astype(np.float32)
        np.multiply(words.transpose(2, 0, 1), g_per_unit[:, None], xyz.reshape(3, len(blocks), -1))
    if (count < capacity).any():
        return np.compress((np.arange(capacity) < count[:, None]).ravel(), xyz, axis=1)
    return xyz


@njit(cache=True, nogil=True)
def _unpack(words: NDArray[np.int32], xyz: NDArray[np.float32]) -> None:
    """Each word holds three signed 10-bit values and, in its top two bits, their exponent."""
    for axis in range(3):
        shift = np.int32(10 * axis)
        for i in range(len(words)):
            value = np.int32((words[i] >> shift & 1023) ^ 512) - 512
            xyz[axis, i] = np.float32(np.int32(value << (words[i] >> 30 & 3))) / np.float32(256)
