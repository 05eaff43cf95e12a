"""GENEActiv `.bin` files: a text header, then text pages of 300 samples in hexadecimal.

Pages have no checksum. One counts as damaged when it is cut short, breaks the layout or holds a
character that is no hexadecimal digit.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from whenwise.core.errors import InputError
from whenwise.sleep.devices.headers import header_fields, header_number, utc_offset
from whenwise.sleep.devices.limits import check_rate
from whenwise.sleep.devices.samples import CHUNK_BYTES, Chunk, RawRecording, in_order
from whenwise.sleep.devices.times import calendar_seconds

HEADER_BYTES = 1 << 16
PAGE_MARK = b"Recorded Data"
PAGE_SAMPLES = 300
SAMPLE_DIGITS = 12
PAGE_DIGITS = PAGE_SAMPLES * SAMPLE_DIGITS
PAGE_BYTES = 3_800  # roughly: the lines above the samples vary
# The lines that matter, by how far they stand above a page's samples. Zeros stand for digits.
TIME_LINE, TIME_PATTERN = 6, b"Page Time:0000-00-00 00:00:00:000"
TEMPERATURE_LINE, TEMPERATURE_NAME = 4, b"Temperature:"
FIRST_LINES_BYTES = 100  # at most, above the time
TYPICAL_GAIN = 25_600

Text = NDArray[np.uint8]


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
        stated_offset=utc_offset(fields.get("Time Zone", "")),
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


def _pages(path: Path, position: int) -> Iterator[Text]:
    """Yield the text from `position` on, in pieces that end where a page does."""
    with path.open("rb") as file:
        file.seek(position)
        while text := file.read(CHUNK_BYTES):
            last_page = text.rfind(PAGE_MARK) if len(text) == CHUNK_BYTES else 0
            size = last_page if last_page > 0 else len(text)
            file.seek(size - len(text), os.SEEK_CUR)
            yield np.frombuffer(text, np.uint8, size)


def _decode(text: Text, settings: Settings) -> Chunk:
    """Turn pages into samples."""
    line_at = np.r_[0, np.flatnonzero(text == ord("\n")) + 1, len(text) + 1]
    lines = np.flatnonzero(np.isin(np.diff(line_at) - 1, [PAGE_DIGITS, PAGE_DIGITS + len("\r")]))
    lines = lines[lines >= TIME_LINE]
    time_at, digits_at = line_at[lines - TIME_LINE], line_at[lines]
    unread = np.r_[time_at, len(text)] - np.r_[0, digits_at + PAGE_DIGITS]
    damaged = int(np.maximum(1, np.round(unread[unread > FIRST_LINES_BYTES] / PAGE_BYTES)).sum())
    if not len(lines):
        return Chunk.lost(damaged)
    xyz, light = np.empty((3, len(lines) * PAGE_SAMPLES), np.float32), np.empty(len(lines))
    _read_digits(text, digits_at, settings.gain, settings.offset, xyz, light)
    chunk = Chunk(
        start=_page_times(text[time_at[:, None] + np.arange(len(TIME_PATTERN))]),
        count=np.full(len(lines), PAGE_SAMPLES),
        step_s=1 / settings.rate_hz,
        xyz=xyz,
        temperature=_temperatures(text, line_at[lines - TEMPERATURE_LINE]),
        light=light * settings.lux_per_unit,
        damaged=damaged,
    )
    return chunk.only(np.isfinite(light) & np.isfinite(chunk.start))


def _page_times(lines: Text) -> NDArray[np.float64]:
    """Read the time lines, given as rows; NaN where one breaks the pattern."""
    pattern = np.frombuffer(TIME_PATTERN, np.uint8)
    digits = lines - np.uint8(ord("0"))
    sound = np.where(pattern == ord("0"), digits <= 9, lines == pattern).all(axis=1)
    *calendar, milliseconds = (
        digits[:, field.start() : field.end()] @ 10 ** np.arange(len(field[0]))[::-1]
        for field in re.finditer(b"0+", TIME_PATTERN)
    )
    return np.where(sound, calendar_seconds(*calendar) + milliseconds / 1000, np.nan)


def _temperatures(text: Text, line_at: NDArray[np.int64]) -> NDArray[np.float64]:
    """Read the temperature lines, of which few differ; NaN where there is no number."""
    cells = text[line_at[:, None] + len(TEMPERATURE_NAME) + np.arange(8)].view("<u8").ravel()
    distinct, which = np.unique(cells, return_inverse=True)
    numbers = [re.match(rb" *(-?\d+([.,]\d+)?)\s", cell) for cell in distinct.view("S8")]
    return np.array([float(n[1].replace(b",", b".")) if n else np.nan for n in numbers])[which]


@njit(cache=True, nogil=True)
def _read_digits(
    text: Text,
    digits_at: NDArray[np.int64],
    gain: NDArray[np.float32],
    offset: NDArray[np.float32],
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
            decimal, letter = np.uint8(digits[i] - 48), np.uint8((digits[i] | 32) - 97)
            wrong |= bool((decimal > 9) & (letter > 5))  # neither 0 to 9, nor A to F in any case
        total = 0
        for i in range(PAGE_SAMPLES):
            for column in range(4):
                value = 0
                for place in range(3):
                    digit = digits[SAMPLE_DIGITS * i + 3 * column + place]
                    value = value << 4 | ((digit & 15) + 9 * (digit >> 6))
                if column < 3:
                    signed = np.float32((value ^ 2048) - 2048)
                    xyz[column, page * PAGE_SAMPLES + i] = gain[column] * signed + offset[column]
                else:
                    total += value >> 2
        light[page] = np.nan if wrong else total / PAGE_SAMPLES
