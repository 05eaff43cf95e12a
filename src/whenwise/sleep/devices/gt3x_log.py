"""The `log.bin` inside a `.gt3x`: timed records, of which two types hold a second of samples.

A record is a separator, a type, a 32-bit time, a 16-bit size, a payload and a checksum.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from numba import njit
from numpy.typing import NDArray

from whenwise.core.errors import InputError
from whenwise.sleep.devices.samples import CHUNK_BYTES, Chunk, Pause

SEPARATOR = 0x1E
HEAD_BYTES = 8
LONGEST_RECORD = HEAD_BYTES + 0xFFFF + 1
# After damage, only short records are tried. This keeps the search quick and false finds rare.
LONGEST_AFTER_DAMAGE = 1_600

ACTIVITY, EVENT, PARAMETERS, ACTIVITY2 = 0, 3, 21, 26
# ActiGraph's list ends at 30. Type 27 holds samples that need a calibration it has not published.
LAST_TYPE, UNPUBLISHED_ACTIVITY = 30, 27
ENTERS_IDLE, LEAVES_IDLE = 8, 9
LONGEST_SECOND = 1.1  # how far a record may exceed the stated rate
SCALE_KEY = (0, 55)

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Records:
    """The sound records in a piece of the log.

    `lost` counts the damaged bytes before each record, and `lost_after` those after the last.
    """

    data: NDArray[np.uint8]
    payload_at: Integers
    kind: Integers
    time: Integers
    size: Integers
    lost: Integers
    lost_after: int


def stated_scale(file: IO[bytes]) -> float | None:
    """Return the units to the g that the log's opening parameters give, if they do."""
    for records in _records(file):
        for i in np.flatnonzero(records.kind == PARAMETERS):
            payload = records.data[records.payload_at[i] :][: records.size[i] // 8 * 8].tobytes()
            for space, key, fraction, exponent in struct.iter_unpack("<HH3sb", payload):
                if (space, key) == SCALE_KEY:
                    return int.from_bytes(fraction, "little", signed=True) * 2.0 ** (exponent - 23)
        break
    return None


def read_log(file: IO[bytes], rate_hz: int, scale: float, last_sample: int) -> Iterator[Chunk]:
    """Yield the samples, and for each second what any gap before it means."""
    signs = np.zeros(3, np.int64)
    last_record = 0
    for records in _records(file):
        sampled = np.isin(records.kind, [ACTIVITY, ACTIVITY2]) & (records.size > 1)
        count = np.where(records.kind == ACTIVITY, records.size * 2 // 9, records.size // 6)
        usable = sampled & (count > 0) & (count <= LONGEST_SECOND * rate_hz)
        before_each, signs = _signs_of_pauses(records, usable, signs)
        last_record = int(records.time.max(initial=last_record))
        lost = np.r_[records.lost, records.lost_after]
        typical = np.median(records.size[usable]) if usable.any() else 6 * rate_hz
        damaged = np.maximum(1, np.round(lost[lost > 0] / (typical + HEAD_BYTES + 1))).sum()
        yield Chunk(
            start=records.time[usable].astype(np.float64),
            count=count[usable],
            step_s=1 / rate_hz,
            xyz=_samples(records, usable, count[usable], scale),
            pause=_pauses(before_each, rate_hz),
            damaged=int(damaged + (sampled & ~usable).sum()),
        )
    if _pauses(signs[:, None], rate_hz)[0] == Pause.IDLE:
        end = last_sample if last_sample > 0 and not signs[2] else last_record
        yield Chunk.marker(end - 1 / rate_hz, Pause.IDLE)


def _signs_of_pauses(
    records: Records, usable: NDArray[np.bool_], carried: Integers
) -> tuple[Integers, Integers]:
    """Count idle events, USB connections and lost bytes since the previous second of samples.

    Returns the three counts for each usable record, and those to carry into the next piece.
    """
    one_byte = records.size == 1
    event = records.data[records.payload_at]
    idle = one_byte & (records.kind == EVENT) & np.isin(event, [ENTERS_IDLE, LEAVES_IDLE])
    docked = one_byte & np.isin(records.kind, [ACTIVITY, ACTIVITY2])
    signs = np.c_[carried, np.array([idle, docked, records.lost]), [0, 0, records.lost_after]]
    totals = signs.cumsum(axis=1)[:, np.r_[False, usable, True]]
    since = np.diff(totals, axis=1, prepend=0)
    return since[:, :-1], since[:, -1]


def _pauses(signs: Integers, rate_hz: int) -> Integers:
    """A gap is idle sleep if an event says so, unless a cable or much damage shares it."""
    idle, docked, lost = signs
    two_records = 2 * (6 * rate_hz + HEAD_BYTES + 1)
    return np.select(
        [(docked > 0) | (lost > two_records), idle > 0, lost > 0],
        [Pause.LOST, Pause.IDLE, Pause.LOST],
        Pause.UNEXPLAINED,
    )


def _samples(
    records: Records, usable: NDArray[np.bool_], count: Integers, scale: float
) -> NDArray[np.float32]:
    """Decode the usable records, in groups of one type and length; most files have one group."""
    xyz = np.empty((3, count.sum()), np.float32)
    source, target = records.payload_at[usable], count.cumsum() - count
    packed = records.kind[usable] == ACTIVITY
    for unpack, of_type in ((unpack_12_bit, packed), (_unpack_16_bit, ~packed)):
        for length in np.unique(count[of_type]):
            group = of_type & (count == length)
            unpack(records.data, source[group], target[group], length, xyz)
    xyz /= np.float32(scale)
    return xyz


def _records(file: IO[bytes]) -> Iterator[Records]:
    """Yield the log's records, piece by piece, stepping over whatever is damaged."""
    rest, lost, final = b"", 0, False
    while not final:
        fresh = file.read(CHUNK_BYTES)
        final = len(fresh) < CHUNK_BYTES
        data = np.frombuffer(rest + fresh, np.uint8)
        # A record that starts beyond `stop` may go on in the next piece.
        stop = len(data) if final else len(data) - LONGEST_RECORD
        found = np.empty((len(data) // HEAD_BYTES + 1, 2), np.int64)
        count, position, lost = _find_records(data, stop, lost, found)
        at, lost_before = found[:count].T
        heads = data[at[:, None] + np.arange(1, HEAD_BYTES)].view("u1, <u4, <u2").ravel()
        kind, time, size = (heads[name].astype(np.int64) for name in ("f0", "f1", "f2"))
        _refuse_unknown(kind)
        yield Records(data, at + HEAD_BYTES, kind, time, size, lost_before, lost * final)
        rest = data[position:].tobytes()


def _refuse_unknown(kind: Integers) -> None:
    unknown = kind[(kind > LAST_TYPE) | (kind == UNPUBLISHED_ACTIVITY)]
    if len(unknown):
        raise InputError(
            f"It holds records of the unknown type {unknown[0]}, which may be samples",
            "Export it from ActiLife as a raw CSV file",
        )


@njit(cache=True, nogil=True)
def _find_records(
    data: NDArray[np.uint8], stop: int, lost: int, found: Integers
) -> tuple[int, int, int]:
    """Note where each sound record before `stop` starts, and how many bytes were lost before it.

    Returns the number found, the position reached and the bytes lost since the last record.
    """
    count = at = 0
    while at < stop:
        end = len(data) + 1
        if data[at] == SEPARATOR and at + HEAD_BYTES <= len(data):
            end = at + HEAD_BYTES + data[at + 6] + 256 * data[at + 7] + 1
        checksum = np.uint8(0)
        if end <= len(data) and (
            lost == 0
            or (
                end - at <= LONGEST_AFTER_DAMAGE
                and data[at + 1] <= LAST_TYPE
                and data[at + 1] != UNPUBLISHED_ACTIVITY
                and (end == len(data) or data[end] == SEPARATOR)
            )
        ):
            record = data[at:end]
            for i in range(len(record)):
                checksum = np.uint8(checksum ^ record[i])
        if checksum == 0xFF:
            found[count, 0], found[count, 1] = at, lost
            count, at, lost = count + 1, end, 0
        else:
            lost += lost > 0 or data[at] != 0  # zeros between sound records are padding
            at += 1
    return count, at, lost


@njit(cache=True, nogil=True)
def unpack_12_bit(
    data: NDArray[np.uint8], source: Integers, target: Integers, count: int, xyz: NDArray
) -> None:
    """Decode `count` samples from each source: signed big-endian 12-bit y, x and z."""
    for record in range(len(source)):
        payload = data[source[record] :]
        for stored in range(3):
            values = xyz[1 - stored if stored < 2 else 2, target[record] :]
            for i in range(count):
                half_byte = 9 * i + 3 * stored
                pair = np.int64(payload[half_byte >> 1]) << 8 | payload[(half_byte >> 1) + 1]
                values[i] = ((pair >> 4 * (1 - (half_byte & 1)) & 4095) ^ 2048) - 2048


@njit(cache=True, nogil=True)
def _unpack_16_bit(
    data: NDArray[np.uint8], source: Integers, target: Integers, count: int, xyz: NDArray
) -> None:
    """Decode `count` samples from each source: signed little-endian 16-bit x, y and z."""
    for record in range(len(source)):
        for axis in range(3):
            payload, values = data[source[record] + 2 * axis :], xyz[axis, target[record] :]
            for i in range(count):
                values[i] = np.int16(payload[6 * i] | payload[6 * i + 1] << 8)
