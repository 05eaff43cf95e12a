"""The small table in which a user settles names, and how names are compared without it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from whenwise.core.columns import find_column, require_columns
from whenwise.core.errors import InputError, listing
from whenwise.core.options import Notation
from whenwise.core.tables import TableSource, describe, read_table

KINDS = ("video", "track", "subject", "part", "act", "target")
IGNORE = "ignore"

_COLUMNS = ("kind", "name", "means")


def name_key(name: str) -> str:
    """Reduce a name so that case and separators do not matter, except between two digits."""
    plain = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"(?<!\d)_|_(?!\d)", "", re.sub(r"[\W_]+", "_", plain)) or plain


def natural_order(name: str) -> list[tuple[int, str]]:
    """Sort names so that `mouse2` comes before `mouse10`."""
    pieces = re.split(r"(\d+)", name.casefold())
    return [(len(piece) if piece.isdecimal() else 0, piece) for piece in pieces] + [(0, name)]


def how_to_map(kind: str, name: str, means: str) -> str:
    """Word the remedy that one row of the mapping gives."""
    return f'add the row "{kind},{name},{means}" to a --names table (columns kind,name,means)'


@dataclass(frozen=True)
class Names:
    """What names mean, by (kind, video, name); the video is empty for a row that holds in all."""

    meanings: Mapping[tuple[str, str, str], str] = field(default_factory=dict)
    video: str = ""

    def within(self, video_id: str) -> Names:
        """The same mapping, in which the rows for one video come first."""
        return replace(self, video=name_key(video_id))

    def look_up(self, kind: str, name: str) -> str | None:
        """What the user says that a name means, or None."""
        key = name_key(name)
        return self.meanings.get((kind, self.video, key), self.meanings.get((kind, "", key)))


def read_names(source: TableSource | None, notation: Notation) -> Names:
    """Read the mapping: columns `kind, name, means`, and `video_id` to limit a row to a video."""
    if source is None:
        return Names()
    table = read_table(source, _COLUMNS, (*_COLUMNS, "video_id", "video"), notation)
    table = require_columns(table, _COLUMNS, describe(source))
    limit = find_column(table, "video_id", "video")
    videos = table[limit] if limit else [None] * len(table)
    meanings: dict[tuple[str, str, str], str] = {}
    for (kind, name, means), video in zip(table[_COLUMNS].iter_rows(), videos, strict=True):
        kind = name_key(kind or "")
        if kind not in KINDS or not name or not means:
            raise InputError(
                f"The row for {name or 'an empty name'} is incomplete or of an unknown kind",
                f"Fill in name and means, with one of the kinds {listing(KINDS)}",
                describe(source),
            )
        means = IGNORE if name_key(means) == IGNORE else means
        if meanings.setdefault((kind, name_key(video or ""), name_key(name)), means) != means:
            raise InputError(
                f"The {kind} {name} has two meanings", "Keep one row", describe(source)
            )
    return Names(meanings)
