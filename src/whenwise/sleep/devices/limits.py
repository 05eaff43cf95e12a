"""Stated limits on device files, well above real use, each with its refusal."""

from whenwise.core.errors import InputError
from whenwise.core.text import MOST_EXPANSION
from whenwise.sleep.clock import DAY_S

MOST_DAYS = 400
LONGEST_EPOCH_S = 60
LOWEST_RATE_HZ = 1
HIGHEST_RATE_HZ = 4_000
HARMLESS_BYTES = 32 << 20
FIRST_SECOND = 0  # 1970
LAST_SECOND = 7_258_118_400  # 2200


def check_span(first_s: float, last_s: float) -> None:
    """Refuse Unix times that no recording has, before any memory is set aside for them."""
    days = (last_s - first_s) / DAY_S
    if days > MOST_DAYS:
        raise InputError(
            f"Its times span {days:,.0f} days, and the limit for one recording is {MOST_DAYS}",
            "Look for a wrong first or last timestamp, or split the file",
        )
    if not FIRST_SECOND <= first_s <= last_s < LAST_SECOND:
        raise InputError(
            "Its times lie outside the years 1970 to 2199", "Check the date that the file states"
        )


def check_rate(rate_hz: float) -> float:
    """Return a sampling rate, unless it is too low for wrist angles or beyond any device."""
    if not LOWEST_RATE_HZ <= rate_hz <= HIGHEST_RATE_HZ:
        raise InputError(
            f"Its sampling rate is {rate_hz:.4g} Hz, and raw samples must come at "
            f"{LOWEST_RATE_HZ} to {HIGHEST_RATE_HZ:,} Hz",
            "Use the device's own file, or an export of all its samples",
        )
    return rate_hz


def check_expansion(packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse compressed data that grows more than recordings do."""
    if unpacked_bytes > max(HARMLESS_BYTES, MOST_EXPANSION * packed_bytes):
        raise InputError(
            f"It expands to more than {MOST_EXPANSION} times its size, which is the limit",
            "If it really is a recording, store it without compression",
        )


def no_samples() -> InputError:
    """The error for a file that is of the right kind, but from which nothing can be read."""
    return InputError(
        "It holds no readable samples",
        "Check that the device recorded acceleration, and download it again",
    )
