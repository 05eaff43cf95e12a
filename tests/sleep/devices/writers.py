"""Write device files from their specifications, and simulate a wrist to put in them.

Samples are arrays of shape (n, 3) in g. Every file starts at START on the device's clock.
"""

import sqlite3
import struct
import zipfile
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np

from whenwise.sleep.devices import open_device

START = datetime(2024, 3, 14, 21, 0, 0)
START_S = int((START - datetime(1970, 1, 1)).total_seconds())
RATE_CODES = {12.5: 7, 25: 8, 50: 9, 100: 10}


def wrist(seconds, rate=25, seed=0):
    """A slowly turning, shaking wrist, in steps of 1/256 g, which every format holds exactly."""
    rng = np.random.default_rng(seed)
    turn = np.linspace(0, seconds / 20, int(seconds * rate))
    gravity = np.c_[np.cos(turn) * 0.6, np.cos(turn) * 0.8, np.sin(turn)]
    return np.round((gravity + rng.normal(0, 0.1, gravity.shape)) * 256) / 256


def read_samples(path):
    """Return each sample's time, the samples, and the number of damaged blocks."""
    chunks = list(open_device(path).chunks())
    times = [
        start + np.arange(count) * chunk.step_s
        for chunk in chunks
        for start, count in zip(chunk.start, chunk.count, strict=True)
    ]
    xyz = np.hstack([chunk.xyz for chunk in chunks]).T
    return np.concatenate([[], *times]), xyz, sum(chunk.damaged for chunk in chunks)


def sealed(block):
    """A 510-byte Axivity block with its checksum."""
    return block + struct.pack("<H", -int(np.frombuffer(block, "<u2").sum()) & 0xFFFF)


def cwa_bytes(xyz, rate=25, true_rate=None, layout=0x30, celsius=None, range_code=1):
    """`celsius` has a value for each sample."""
    per_block = {0x30: 120, 0x32: 80, 0x62: 40}[layout]
    scale = 4 if layout == 0x62 else 0
    header = struct.pack("<2sHBHIH", b"MD", 1020, 0x64 if scale else 0, 7, 1, 0xFFFF)
    blocks = [header.ljust(1024, b"\xff")]
    for number, first in enumerate(range(0, len(xyz), per_block)):
        units = np.round(xyz[first : first + per_block] * 2 ** (8 + scale)).astype(np.int64)
        timed = 17  # the sample whose time the block gives
        at = START + timedelta(seconds=(first + timed) / (true_rate or rate))
        fraction = int(at.microsecond / 1e6 * 0x8000)
        stamp = (at.year - 2000) << 26 | at.month << 22 | at.day << 17
        stamp |= at.hour << 12 | at.minute << 6 | at.second
        reading = 0 if celsius is None else round((celsius[first] + 50) * 256 / 75)
        head = struct.pack(
            "<2sHHIIIHHBBBBhH",
            *(b"AX", 508, 0x8000 | fraction, 1, number, stamp, scale << 13, reading, 0, 200),
            *(range_code << 6 | RATE_CODES[rate], layout),
            *(timed - int(fraction * rate / 0x8000), len(units)),
        )
        blocks.append(sealed(head + _cwa_payload(units, layout).ljust(480, b"\0")))
    return b"".join(blocks)


def _cwa_payload(units, layout):
    if layout == 0x62:
        return np.c_[np.full_like(units, 999), units].astype("<i2").tobytes()
    if layout == 0x32:
        return units.astype("<i2").tobytes()
    exponent = np.searchsorted([512, 1024, 2048], np.abs(units).max(axis=1), side="right")
    x, y, z = (units >> exponent[:, None]).T & 1023
    return (x | y << 10 | z << 20 | exponent << 30).astype("<u4").tobytes()


def bin_bytes(xyz, rate=25, newline="\r\n", mark=".", offsets=(0, 0, 0)):
    lines = ["Device Identity", "Device Unique Serial Code:012345", "Device Type:GENEActiv", ""]
    lines += [f"Measurement Frequency:{rate} Hz".replace(".", mark), "Time Zone:GMT -03:30", ""]
    for axis, offset in zip("xyz", offsets, strict=True):
        lines += [f"{axis} gain:25600", f"{axis} offset:{offset}"]
    lines += ["Volts:300", "Lux:800", ""]
    units = np.round(xyz * 256 + np.array(offsets) / 100).astype(int) & 4095
    for page in range(len(xyz) // 300):
        at = START + timedelta(seconds=page * 300 / rate)
        lines += ["Recorded Data", "Device Unique Serial Code:012345", f"Sequence Number:{page}"]
        lines += [f"Page Time:{at:%Y-%m-%d %H:%M:%S}:{at.microsecond // 1000:03}", "Unassigned:"]
        lines += [f"Temperature:30{mark}5", "Battery voltage:4.1", "Device Status:Recording"]
        lines += [f"Measurement Frequency:{rate}"]
        samples = units[page * 300 : page * 300 + 300]
        lines += ["".join(f"{x:03X}{y:03X}{z:03X}{30 << 2:03X}" for x, y, z in samples)]
    return (newline.join(lines) + newline).encode()


def record(kind, second, payload):
    """A record of an ActiGraph log, `second` seconds after the start."""
    body = struct.pack("<BBIH", 0x1E, kind, START_S + second, len(payload)) + payload
    return body + bytes([~int(np.bitwise_xor.reduce(np.frombuffer(body, "u1"))) & 255])


def twelve_bit(units):
    digits = "".join(f"{y:03x}{x:03x}{z:03x}" for x, y, z in units & 4095)
    return bytes.fromhex(digits + "0" * (len(digits) % 2))


def activity(xyz, rate=25, kind=26, first_second=0, scale=256):
    """A record for each second of samples."""
    seconds = np.round(xyz * scale).astype(int).reshape(-1, rate, 3)
    encode = twelve_bit if kind == 0 else lambda units: units.astype("<i2").tobytes()
    return [record(kind, first_second + n, encode(units)) for n, units in enumerate(seconds)]


def ticks(second):
    return (START_S + second + 62_135_596_800) * 10_000_000


def write_gt3x(path, content, rate=25, member="log.bin", info=(), packing=zipfile.ZIP_STORED):
    fields = {"Serial Number": "TAS1", "Device Type": "Link", "Firmware": "1.7.2"}
    fields |= {"Sample Rate": rate, "Start Date": ticks(0), "TimeZone": "02:00:00", **dict(info)}
    with zipfile.ZipFile(path, "w", packing) as archive:
        archive.writestr(member, content if isinstance(content, bytes) else b"".join(content))
        archive.writestr("info.txt", "".join(f"{k}: {v}\r\n" for k, v in fields.items()))
    return path


def write_raw(path, xyz, rate=25):
    """Write samples in the binary format that the path's suffix names."""
    if path.suffix == ".gt3x":
        return write_gt3x(path, activity(xyz, rate), rate)
    path.write_bytes({".cwa": cwa_bytes, ".bin": bin_bytes}[path.suffix](xyz, rate))
    return path


def actilife_text(rows, rate=None, epoch="00:00:00", mode=12, date=("M/d/yyyy", "3/14/2024")):
    at_rate = f" at {rate} Hz" if rate else ""
    preamble = [
        "------------ Data File Created By ActiGraph GT3X+ ActiLife v6.13.3 Firmware v1.7.2 "
        f"date format {date[0]}{at_rate}  Filter Normal -----------",
        "Serial Number: MOS2",
        "Start Time 21:00:00",
        f"Start Date {date[1]}",
        f"Epoch Period (hh:mm:ss) {epoch}",
        f"Current Battery Voltage: 4.18     Mode = {mode}",
        "-" * 50,
    ]
    return "\n".join([*preamble, *rows, ""])


def write_agd(path, seconds, counts, epoch_s=60):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE settings (settingID, settingName, settingValue)")
        database.execute("CREATE TABLE data (dataTimestamp INTEGER, axis1, axis2, axis3, steps)")
        settings = {"devicename": "GT3XPlus", "deviceserial": "NEO1", "epochlength": str(epoch_s)}
        database.executemany("INSERT INTO settings VALUES (0, ?, ?)", settings.items())
        rows = [(ticks(second), *row) for second, row in zip(seconds, counts, strict=True)]
        database.executemany("INSERT INTO data VALUES (?, ?, ?, ?, 0)", rows)
    return path
