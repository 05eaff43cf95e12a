"""The table with a row for each video: a user's `--metadata`, or MABe's `train.csv`."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import product
from typing import Any, TypeVar

import polars as pl

from whenwise.behavior.dataset import SELF, Act, AnimalDetails, Arena, Video
from whenwise.behavior.formats.bout_table import VIDEO, find, read_times
from whenwise.behavior.formats.points import MOST_FRAMES
from whenwise.behavior.reading.names import IGNORE, name_key
from whenwise.behavior.reading.subjects import Cast
from whenwise.core.cells import numbers
from whenwise.core.errors import InputError, listing
from whenwise.core.options import Notation
from whenwise.core.tables import TableSource, describe, read_table

LOWEST_FPS, HIGHEST_FPS = 0.1, 2000

_TEXTS = {
    "video_id": VIDEO,
    "lab": ("lab", "lab_id"),
    "group": ("group",),
    "media": ("media",),
    "directed": ("directed",),
    "acts": ("behaviors_labeled", "behaviours_labelled"),
    "shape": ("arena_shape",),
    "kind": ("arena_type",),
}
_NUMBERS = {
    "fps": ("fps", "frames_per_second", "frame_rate"),
    "px_per_cm": ("px_per_cm", "pix_per_cm_approx", "pix_per_cm", "pixels_per_cm"),
    "duration_s": ("video_duration_sec", "duration_s"),
    "width_cm": ("arena_width_cm",),
    "height_cm": ("arena_height_cm",),
    "video_width_px": ("video_width_pix",),
    "video_height_px": ("video_height_pix",),
}
_STRETCHES = tuple(f"scored_{end}_{unit}" for unit in ("s", "frame") for end in ("start", "stop"))
_DETAILS = {"id": "identity", "age": "age_weeks"} | {
    name: name for name in ("strain", "sex", "condition", "color")
}
_DETAIL_COLUMN = re.compile(rf"(?:(.+?)[\W_]+)?({'|'.join(_DETAILS)})", re.IGNORECASE)
_HOW_TO_LIST = "Write each act as agent,target,action or as the action alone, between semicolons"
_NUMBERED_MOUSE = re.compile(r"mouse\d+")
_UNUSED_IN_MABE = ("body_parts_tracked", "tracking_method")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WEEKS_IN = {"d": 1 / 7, "w": 1.0, "m": 365.25 / 84, "y": 365.25 / 7}

Record = TypeVar("Record", "Facts", Arena, AnimalDetails)


@dataclass(frozen=True)
class Facts:
    """What a table says of one video; None or empty where it says nothing.

    Attributes:
        details: By the name in the column; an empty name stands for all animals.
        acts: Each is (agent, target, action), or (action,) for whoever does it.
    """

    fps: float | None = None
    px_per_cm: float | None = None
    duration_s: float | None = None
    lab: str | None = None
    group: str | None = None
    media: str | None = None
    directed: bool | None = None
    arena: Arena = field(default_factory=Arena)
    details: Mapping[str, AnimalDetails] = field(default_factory=dict)
    acts: tuple[tuple[str, ...], ...] | None = None
    scored_s: tuple[tuple[float, float], ...] = ()
    scored_frames: tuple[tuple[int, int], ...] = ()

    def updated(self, newer: Facts) -> Facts:
        """Take from `newer` all that it states."""
        details = {
            name: _overlaid(self.details.get(name, AnimalDetails()), one)
            for name, one in newer.details.items()
        }
        arena = _overlaid(self.arena, newer.arena)
        return replace(_overlaid(self, newer), arena=arena, details={**self.details, **details})

    def listed_acts(self, cast: Cast, among: set[Act] | None = None) -> set[Act]:
        """Give `acts` on a video's own animals. A bare action stands for its entries in `among`."""
        listed = set()
        for *animals, action in self.acts or ():
            action = cast.names.look_up("act", action) or action
            pairs = [tuple(map(cast.find, animals))] if animals else product(cast.animals, repeat=2)
            for agent, target in pairs:
                if agent in cast.animals and target in (*cast.animals, SELF) and action != IGNORE:
                    act = Act(agent, SELF if target == agent else target, action)
                    listed |= {act} if animals or among is None else {act} & among
        return listed

    def limit_acts(self, video: Video, cast: Cast) -> Video:
        """Give a video the acts that are listed for it."""
        named = sorted({animal for act in self.acts or () for animal in act[:-1]} - {SELF})
        if named and video.source and not any(map(cast.find, named)):
            raise InputError(
                f"behaviors_labeled takes {listing(named)} as animals, "
                f"but the tracks are {listing(video.animals)}",
                _HOW_TO_LIST,
            )
        listed = frozenset(map(video.oriented, self.listed_acts(cast)))
        acts = None if self.acts is None else listed
        return replace(video, scored_acts=acts, agents_listed=bool(named))

    def absent_animals(self, cast: Cast) -> tuple[str, ...]:
        """Name the numbered mice that `acts` lists beside the tracked ones, but that have no track.

        A MABe file has no row for a mouse that was never found.
        """
        named = {animal for act in self.acts or () for animal in act[:-1]}
        if not all(map(_NUMBERED_MOUSE.fullmatch, cast.animals)) or named.isdisjoint(cast.animals):
            return ()
        return tuple(sorted(n for n in named if _NUMBERED_MOUSE.fullmatch(n) and not cast.find(n)))

    def animal_details(self, cast: Cast) -> tuple[dict[str, AnimalDetails], list[str]]:
        """Give the details by track name, and the names in columns that are no track."""
        shared = self.details.get("", AnimalDetails())
        details = dict.fromkeys(cast.animals, shared) if "" in self.details else {}
        strangers = []
        for name, own in self.details.items():
            animal = cast.find(name) if name else None
            if animal is None and name_key(name) in ("animal", "mouse", "subject"):
                animal = cast.animals[0] if len(cast.animals) == 1 else None
            if animal in cast.animals:
                details[animal] = _overlaid(shared, own)
            elif name:
                strangers.append(name)
        return details, strangers


def _overlaid(older: Record, newer: Record) -> Record:
    stated = {one.name: getattr(newer, one.name) for one in fields(newer)}
    return replace(older, **{k: v for k, v in stated.items() if v is not None and v != ()})


def check_rate(fps: float, what: str = "The frame rate") -> float:
    """Refuse a frame rate that no behaviour video has."""
    if not LOWEST_FPS <= fps <= HIGHEST_FPS:
        raise InputError(
            f"{what} is {fps:g}", f"Give frames a second, from {LOWEST_FPS:g} to {HIGHEST_FPS:,}"
        )
    return fps


def read_metadata(source: TableSource, notation: Notation) -> tuple[dict[str, Facts], list[str]]:
    """Give the facts by video name, and the columns that were not understood."""
    texts = [name for names in _TEXTS.values() for name in names]
    known = [*texts, *_STRETCHES, *(name for names in _NUMBERS.values() for name in names)]
    table = read_table(source, known, texts, notation)
    try:
        columns = _columns(table, notation)
        rows: dict[str, list[dict[str, Any]]] = {}
        for values in zip(*columns.values(), strict=True):
            row = {key: v for key, v in zip(columns, values, strict=True) if v is not None}
            if "video_id" not in row:
                raise InputError("A row names no video", "Fill in video_id on every row")
            rows.setdefault(row["video_id"], []).append(row)
        facts = {video_id: _facts(video_id, own) for video_id, own in rows.items()}
    except InputError as error:
        raise InputError(error.cause, error.remedy, describe(source)) from None
    understood = {find(table.columns, name) for name in (*known, *_UNUSED_IN_MABE)} | set(columns)
    return facts, [name for name in table.columns if name not in understood]


def _columns(table: pl.DataFrame, notation: Notation) -> dict[str, list[Any]]:
    """Pick the known columns under this module's names; animals' columns keep their own."""
    if find(table.columns, *VIDEO) is None:
        raise InputError(f"It has no video_id column, only {listing(table.columns)}", "Add one")
    columns: dict[str, list[Any]] = {}
    rest = table.columns
    for key, names in (_TEXTS | _NUMBERS | {name: (name,) for name in _STRETCHES}).items():
        if name := find(table.columns, *names):
            rest.remove(name)
            if key in _TEXTS:
                columns[key] = table[name].cast(pl.String).to_list()
            elif key in _NUMBERS:
                columns[key] = numbers(table[name], notation=notation).to_list()
            else:
                columns[key] = read_times(table[name], notation)
    details = filter(_DETAIL_COLUMN.fullmatch, rest)
    return columns | {name: table[name].cast(pl.String).to_list() for name in details}


def _facts(video_id: str, rows: list[dict[str, Any]]) -> Facts:
    """Join a video's rows. It has several when several stretches of it were scored."""
    row: dict[str, Any] = {}
    for key, value in (item for one in rows for item in one.items()):
        if row.setdefault(key, value) != value and key not in _STRETCHES:
            raise InputError(f"The rows for {video_id} disagree on {key}", "Keep one value")
    if "fps" in row:
        check_rate(row["fps"], f"For {video_id}, the frame rate")
    if not 0 < row.get("px_per_cm", 1) < math.inf:
        raise InputError(f"The scale of {video_id} is not above 0", "Leave it empty if unknown")
    if name_key(row.get("directed", "true")) not in _TRUTH:
        raise InputError(f"directed is {row['directed']!r} for {video_id}", "Write true or false")
    return Facts(
        **{
            key: row.get(key) for key in ("fps", "px_per_cm", "duration_s", "lab", "group", "media")
        },
        directed=_TRUTH.get(name_key(row.get("directed", ""))),
        arena=Arena(**{one.name: row.get(one.name) for one in fields(Arena)}),
        details=_details(row),
        acts=_acts(row["acts"]) if "acts" in row else None,
        scored_s=_stretches(video_id, rows, "s"),
        scored_frames=tuple((int(a), int(b)) for a, b in _stretches(video_id, rows, "frame")),
    )


def _stretches(
    video_id: str, rows: list[dict[str, Any]], unit: str
) -> tuple[tuple[float, float], ...]:
    start, stop = f"scored_start_{unit}", f"scored_stop_{unit}"
    stretches = [
        (row.get(start, 0), min(row.get(stop, math.inf), MOST_FRAMES))
        for row in rows
        if start in row or stop in row
    ]
    if any(not 0 <= first < last for first, last in stretches):
        raise InputError(f"A scored stretch of {video_id} stops before it starts", "Correct it")
    return tuple(stretches)


def _details(row: dict[str, Any]) -> dict[str, AnimalDetails]:
    found: dict[str, dict[str, Any]] = {}
    for column, value in row.items():
        if column != "video_id" and (match := _DETAIL_COLUMN.fullmatch(column)):
            detail = _DETAILS[match[2].casefold()]
            own = found.setdefault(match[1] or "", {})
            own[detail] = age_in_weeks(value) if detail == "age_weeks" else value
    return {animal: AnimalDetails(**own) for animal, own in found.items()}


def age_in_weeks(text: str) -> float | None:
    """Read an age such as `8-12 weeks` (10), `> 40 weeks` (40) or `P70`. A bare number is weeks."""
    values = [float(n.replace(",", ".")) for n in re.findall(r"\d+(?:[.,]\d+)?", text)][:2]
    unit = re.search(r"\d\s*([dwmy])", text.casefold())
    letter = unit[1] if unit else "d" if text.casefold().startswith("p") else "w"
    return sum(values) / len(values) * _WEEKS_IN[letter] if values else None


def _acts(text: str) -> tuple[tuple[str, ...], ...]:
    """Read a JSON list, even with stray quotes, or entries between semicolons."""
    if text.lstrip().startswith("["):
        try:
            entries = [str(entry) for entry in json.loads(text)]
        except ValueError:  # as Python prints a list
            entries = re.split(r"""["'],\s+["']""", text.strip("[] "))
    else:
        entries = text.split(";")
    acts = [tuple(word.strip(" \xa0\t\n'\"") for word in entry.split(",")) for entry in entries]
    if odd := [",".join(act) for act in acts if len(act) not in (1, 3)]:
        raise InputError(f"behaviors_labeled has the entry {odd[0][:60]!r}", _HOW_TO_LIST)
    return tuple(act for act in acts if act[-1])
