"""The `name: value` headers that GENEActiv and ActiGraph write."""

import re

from whenwise.core.errors import InputError

MOST_OFFSET_S = 14 * 3600
SIX_G_SERIALS = ("NEO", "CLE", "MRA")  # the ActiGraph models with a range of ±6 g, not ±8


def header_fields(text: str) -> dict[str, str]:
    """Split lines at their first colon."""
    pairs = (line.partition(":") for line in text.splitlines())
    return {name.strip("\ufeff \0"): value.strip(" \t\0") for name, _, value in pairs}


def header_number(fields: dict[str, str], name: str, default: float | None = None) -> float:
    """Read the number that a field begins with, with a decimal point or comma."""
    number = re.match(r"[-+]?\d{1,20}([.,]\d+)?", fields.get(name, ""))
    if number:
        return float(number[0].replace(",", "."))
    if default is None:
        raise InputError(f"Its header gives no '{name}'", "Download or export it again")
    return default


def utc_offset(text: str) -> int | None:
    """Read the seconds ahead of UTC from text such as "GMT -05:00", "GMT +01" or "02:00:00"."""
    found = re.fullmatch(r"(?:GMT)? *([-+]?)(\d\d?)(?::(\d\d))?(?::00)?", text.strip())
    if not found:
        return None
    seconds = int(found[2]) * 3600 + int(found[3] or 0) * 60
    return None if seconds > MOST_OFFSET_S else -seconds if found[1] == "-" else seconds
