"""Sort a file's points into animals and body parts, and blank those that cannot be trusted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whenwise.behavior.dataset import SELF, Poses
from whenwise.behavior.formats.points import Point, Points, check_size
from whenwise.behavior.reading.names import IGNORE, Names, how_to_map, natural_order
from whenwise.behavior.skeleton import PARTS, canonical_part, is_landmark
from whenwise.core.errors import InputError, listing

UNNAMED_ANIMAL = "animal1"
MOST_ANIMALS = 20
MOST_PARTS = 200
STILL_SHARE = 0.03  # a landmark wanders less than this share of the animals' range

# DeepLabCut keeps the points that belong to no individual under this name.
_NO_INDIVIDUAL = "single"
_ANIMAL_AND_PART = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?P<animal>[^\W_]+)[\W_]+(?P<part>.+)",
        r"(?P<animal>[^\W_]+[\W_]+[^\W_]+)[\W_]+(?P<part>.+)",
        r"(?P<animal>\D+\d+)[\W_]*(?P<part>.+)",
        r"(?P<part>.+)[\W_]+(?P<animal>[^\W_]+)",
        r"(?P<part>.+\D)(?P<animal>\d)",
    )
)
_NUMBERED_ANIMAL = re.compile(r"(animal|mouse|rat|fly|fish|ind|individual|subject)[\W_]*\d+", re.I)

Columns = dict[int, Point]
"""The points that are still in use, by their column in the file."""


@dataclass(frozen=True, eq=False)
class Animals:
    """Poses with named axes, and what the user should know of how they were sorted."""

    names: tuple[str, ...]
    parts: tuple[str, ...]
    poses: Poses
    notes: tuple[str, ...]


def sort_points(points: Points, names: Names, min_confidence: float) -> Animals:
    """Give every file the same form: animals in name order, parts from nose to tail."""
    notes = list(points.notes)
    columns = _split_by_affix(dict(enumerate(points.names)), names, notes)
    columns = _drop_landmarks(_rename_tracks(columns, names), points, names, min_confidence, notes)
    columns = _name_parts(columns, names, notes)
    columns = _drop_unseen_animals(columns, points, min_confidence, notes)
    animals = sorted({point.animal for point in columns.values()}, key=natural_order)
    parts = sorted({point.part for point in columns.values()}, key=_part_order)
    _check_counts(animals, parts, len(points.values))
    poses = np.full((len(points.values), len(animals), len(parts), 2), np.nan, dtype=np.float32)
    for column, (animal, part) in columns.items():
        values = points.values[:, column]
        slot = poses[:, animals.index(animal), parts.index(part)]
        # Tracks that were given one name are pieces of one animal's path, and fill in each other.
        np.copyto(slot, values[:, :2], where=_trusted(values, min_confidence)[:, None])
    return Animals(tuple(animals), tuple(parts), poses, tuple(notes))


def _trusted(values: NDArray[np.float32], min_confidence: float) -> NDArray[np.bool_]:
    x, y, confidence = values[:, 0], values[:, 1], values[:, 2]
    placeholder = (x == 0) & (y == 0)
    return np.isfinite(x) & np.isfinite(y) & ~placeholder & ~(confidence < min_confidence)


def _is_body_part(part: str, names: Names) -> bool:
    meant = names.look_up("part", part)
    return canonical_part(part) in (*PARTS, "tail") if meant is None else meant != IGNORE


def _split_by_affix(columns: Columns, names: Names, notes: list[str]) -> Columns:
    """Find animals that are told apart only by a prefix or suffix on their part names."""
    if len({point.animal for point in columns.values()}) > 1:
        return columns
    splits = [_split(columns, pattern, names) for pattern in _ANIMAL_AND_PART]
    best = max(splits, key=len)
    plain = {column for column, point in columns.items() if _is_body_part(point.part, names)}
    if len(plain) >= len(best) or not plain <= best.keys():
        return columns
    if others := [point.part for column, point in columns.items() if column not in best]:
        notes.append(f"Points that belong to no animal are left out: {listing(others)}.")
    return best


def _split(columns: Columns, pattern: re.Pattern[str], names: Names) -> Columns:
    matches = {column: pattern.fullmatch(point.part) for column, point in columns.items()}
    split = {
        column: Point(f"animal{m['animal']}" if m["animal"].isdecimal() else m["animal"], m["part"])
        for column, m in matches.items()
        if m
    }
    evidence = Counter(
        point.animal
        for point in split.values()
        if _is_body_part(point.part, names)
        or (_NUMBERED_ANIMAL.fullmatch(point.animal) and pattern in _ANIMAL_AND_PART[:3])
    )
    return {column: point for column, point in split.items() if evidence[point.animal] >= 2}


def _rename_tracks(columns: Columns, names: Names) -> Columns:
    renamed = {}
    for column, (animal, part) in columns.items():
        own = animal or UNNAMED_ANIMAL
        meant = names.look_up("track", own) or own
        if meant != IGNORE and names.look_up("part", part) != IGNORE:
            renamed[column] = Point(meant, part)
    return renamed


def _drop_landmarks(
    columns: Columns, points: Points, names: Names, min_confidence: float, notes: list[str]
) -> Columns:
    """Drop points of the arena, known by their name, their owner or their never moving."""
    sample = points.values[:: max(len(points.values) // 2000, 1)]
    ranges = {column: _range(sample[:, column], min_confidence) for column in columns}
    body = {column for column, point in columns.items() if _is_body_part(point.part, names)}
    typical = np.median([ranges[column] for column in body]) if body else 0.0
    owners = Counter(columns[column].animal for column in body)
    has_others = any(point.animal != _NO_INDIVIDUAL for point in columns.values())
    ownerless = _NO_INDIVIDUAL if has_others and owners[_NO_INDIVIDUAL] < 2 else None
    landmarks = {
        column: part
        for column, (animal, part) in columns.items()
        if animal == ownerless
        or (
            column not in body
            and (is_landmark(part) or 0 <= ranges[column] < STILL_SHARE * typical)
        )
    }
    if landmarks:
        notes.append(
            f"Left out as arena landmarks: {listing(dict.fromkeys(landmarks.values()))}. "
            f"To keep a body part, {how_to_map('part', 'NAME', 'NAME')}."
        )
    return {column: point for column, point in columns.items() if column not in landmarks}


def _range(values: NDArray[np.float32], min_confidence: float) -> float:
    """How far a point roams, without its outliers; -1 if it is found too seldom to tell."""
    found = values[_trusted(values, min_confidence), :2]
    if len(found) < len(values) / 2:
        return -1.0
    return float(np.linalg.norm(np.subtract(*np.quantile(found, [0.95, 0.05], axis=0))))


def _name_parts(columns: Columns, names: Names, notes: list[str]) -> Columns:
    written = list(dict.fromkeys(point.part for point in columns.values()))
    meant = {part: canonical_part(names.look_up("part", part) or part) for part in written}
    if "tail_base" not in meant.values():
        for part in written:
            if meant[part] == "tail" and names.look_up("part", part) is None:
                meant[part] = "tail_base"
                notes.append(
                    f"The point {part} is taken as the base of the tail. "
                    f"If it is the tip, {how_to_map('part', part, 'tail_tip')}."
                )
    if clashing := _clashing(columns.values(), meant):
        meant |= {part: part for part in clashing}
        notes.append(
            f"The points {listing(clashing)} name one body part, so they keep their spellings. "
            f"To tell them apart, {how_to_map('part', clashing[0], 'PART')}."
        )
    return {column: Point(animal, meant[part]) for column, (animal, part) in columns.items()}


def _clashing(points: Iterable[Point], meant: Mapping[str, str]) -> list[str]:
    distinct = set(points)
    uses = Counter((animal, meant[part]) for animal, part in distinct)
    return sorted({part for animal, part in distinct if uses[animal, meant[part]] > 1})


def _drop_unseen_animals(
    columns: Columns, points: Points, min_confidence: float, notes: list[str]
) -> Columns:
    seen: set[str] = set()
    for column, (animal, _) in columns.items():
        if animal not in seen and _trusted(points.values[:, column], min_confidence).any():
            seen.add(animal)
    if not seen:
        raise InputError(
            f"No body part is ever found with a confidence of {min_confidence:g} or more",
            "Check the tracking, or lower --min-confidence",
        )
    if unseen := sorted({point.animal for point in columns.values()} - seen):
        notes.append(f"Never found by the tracker, and left out: {listing(unseen)}.")
    return {column: point for column, point in columns.items() if point.animal in seen}


def _part_order(part: str) -> tuple[int, str]:
    return (PARTS.index(part) if part in PARTS else len(PARTS), part)


def _check_counts(animals: list[str], parts: list[str], n_frames: int) -> None:
    if len(animals) > MOST_ANIMALS or len(parts) > MOST_PARTS:
        raise InputError(
            f"It has {len(animals)} tracks of {len(parts)} points, "
            f"and the limits are {MOST_ANIMALS} animals and {MOST_PARTS} points",
            "If tracks are pieces of one animal's path, join them in the tracker or "
            + how_to_map("track", animals[-1], animals[0]),
        )
    if SELF in animals:
        raise InputError(
            f"A track is called {SELF}, which marks acts without a target",
            f"To rename it, {how_to_map('track', SELF, 'NAME')}",
        )
    check_size(n_frames, len(animals) * len(parts))
