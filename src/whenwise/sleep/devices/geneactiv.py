"""GENEActiv `.bin` files: a text header, then text pages of 300 samples in hexadecimal.

Pages have no checksum. One counts as damaged when it is cut short, breaks the layout or holds a
character that is no hexadecimal digit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from whenwise.core.errors import InputError
from whenwise.sleep.devices.headers import header_fields, header_number, utc_offset
from whenwise.sleep.devices.limits import check_rate
from whenwise.sleep.devices.samples import CHUNK_BYTES, Chunk, RawRecording, in_order

HEADER_BYTES = 1 << 16
PAGE_MARK = b"Recorded Data"
PAGE_SAMPLES = 300
SAMPLE_DIGITS = 12
PAGE_DIGITS = PAGE_SAMPLES * SAMPLE_DIGITS
PAGE_BYTES = 3_800  # roughly: the lines above the samples vary
PAGE = re.compile(
    rb"Page Time:(.{1,40})\n.*\nTemperature:(.{0,20})\n.*\n.*\nMeasurement Frequency:.*\n"
    rb"(?s:.{%d})(?![^\r\n])" % PAGE_DIGITS
)
TYPICAL_GAIN = 25_600


@dataclass(frozen=True)
class Settings:
    """What the header says about turning a page's numbers into g and lux."""

    rate_hz: float
    gain: NDArray[np.float32]
    offset: NDArray[np.float32]
    lux_per_unit: float


def open_bin(path: Path) -> RawRecording:
    """Open a GENEActiv `.bin` file."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES).partition(PAGE_MARK)[0]
    if b"Device Identity" not in header and b"GENEActiv" not in header:
        raise InputError(
            "It does not begin as a GENEActiv file does",
            "Of .bin files only GENEActiv's can be read; for ActiGraph, give the whole .gt3x",
        )
    fields = header_fields(header.decode("latin-1"))
    settings = _settings(fields)
    return RawRecording(
        device="GENEActiv",
        serial=fields.get("Device Unique Serial Code"),
        rate_hz=settings.rate_hz,
        range_g=8,
        utc_offset=utc_offset(fields.get("Time Zone", "")),
        chunks=lambda: in_order(_decode(text, settings) for text in _pages(path, len(header))),
    )


def _settings(fields: dict[str, str]) -> Settings:
    """Read the rate and the factory calibration, by which g = (100 × value − offset) / gain."""
    gain = np.array([header_number(fields, f"{axis} gain") for axis in "xyz"])
    offset = np.array([header_number(fields, f"{axis} offset") for axis in "xyz"])
    if (np.abs(gain / TYPICAL_GAIN - 1) > 0.5).any() or (np.abs(offset) > TYPICAL_GAIN).any():
        raise InputError("The calibration in its header is impossible", "Download it again")
    volts = header_number(fields, "Volts", default=0)
    return Settings(
        rate_hz=check_rate(header_number(fields, "Measurement Frequency")),
        gain=(100 / gain).astype(np.float32),
        offset=(-offset / gain).astype(np.float32),
        lux_per_unit=header_number(fields, "Lux", default=np.nan) / volts if volts else np.nan,
    )


def _pages(path: Path, position: int) -> Iterator[memoryview]:
    """Yield the text from `position` on, in pieces that end where a page does."""
    with path.open("rb") as file:
        file.seek(position)
        while text := file.read(CHUNK_BYTES):
            last_page = text.rfind(PAGE_MARK) if len(text) == CHUNK_BYTES else 0
            size = last_page if last_page > 0 else len(text)
            file.seek(size - len(text), 1)
            yield memoryview(text)[:size]


def _decode(text: memoryview, settings: Settings) -> Chunk:
    """Turn pages into samples."""
    found = [(*page.groups(), page.start(), page.end()) for page in PAGE.finditer(text)]
    if not found:
        return Chunk.lost(_pages_between(np.array([len(text)])))
    times, temperatures, begins, ends = zip(*found, strict=True)
    digits_at = np.array(ends) - PAGE_DIGITS
    xyz = np.empty((3, len(found) * PAGE_SAMPLES), np.float32)
    light = np.empty(len(found))
    _read_digits(np.frombuffer(text, np.uint8), digits_at, xyz, light)
    xyz *= settings.gain[:, None]
    xyz += settings.offset[:, None]
    stamps = _texts(times).str.to_datetime("%Y-%m-%d %H:%M:%S:%3f", time_unit="ms", strict=False)
    chunk = Chunk(
        start=stamps.cast(pl.Float64).to_numpy() / 1000,
        count=np.full(len(found), PAGE_SAMPLES),
        step_s=1 / settings.rate_hz,
        xyz=xyz,
        temperature=_texts(temperatures).cast(pl.Float64, strict=False).to_numpy(),
        light=light * settings.lux_per_unit,
        damaged=_pages_between(np.r_[begins, len(text)] - np.r_[0, ends]),
    )
    return chunk.only(np.isfinite(light) & np.isfinite(chunk.start))


def _texts(values: tuple[bytes, ...]) -> pl.Series:
    """Decode header values at one go. Some computers write them with decimal commas."""
    lines = b"\n".join(values).replace(b",", b".").decode("latin-1").split("\n")
    return pl.Series(lines).str.strip_chars()


def _pages_between(unread_bytes: NDArray[np.int64]) -> int:
    """Count the pages in stretches of unread text, which a page's first three lines never fill."""
    first_lines = 100
    lost = unread_bytes[unread_bytes > first_lines]
    return int(np.maximum(1, np.round(lost / PAGE_BYTES)).sum())


@njit(cache=True, nogil=True)
def _read_digits(
    text: NDArray[np.uint8],
    digits_at: NDArray[np.int64],
    xyz: NDArray[np.float32],
    light: NDArray[np.float64],
) -> None:
    """Decode each page's samples and mean light, which is NaN if a character is no digit.

    A sample is four numbers of three digits: signed x, y and z, then light in the top ten bits.
    """
    for page in range(len(digits_at)):
        digits = text[digits_at[page] : digits_at[page] + PAGE_DIGITS]
        wrong = False
        for i in range(PAGE_DIGITS):
            wrong |= (np.uint8(digits[i] - 48) > 9) & (np.uint8((digits[i] | 32) - 97) > 5)
        total = 0
        for i in range(PAGE_SAMPLES):
            for column in range(4):
                value = 0
                for place in range(3):
                    digit = digits[SAMPLE_DIGITS * i + 3 * column + place]
                    value = value << 4 | ((digit & 15) + 9 * (digit >> 6))
                if column < 3:
                    xyz[column, page * PAGE_SAMPLES + i] = (value ^ 2048) - 2048
                else:
                    total += value >> 2
        light[page] = np.nan if wrong else total / PAGE_SAMPLES
