"""Names of body parts: one spelling for each, their mirror images, and how they join up."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

# Spellings are in lower case with separators and the side removed. Names follow MABe 2025.
_MIDLINE = {
    "nose": "snout nosetip snouttip tipofnose muzzle",
    "head": "headcenter headcentre headmid midhead",
    "neck": "nape neckbase baseneck",
    "spine_1": "upperspine",
    "body_center": "center centre bodycentre centroid body midbody bodymid trunk torso thorax "
    "centerspine spinecenter spinemid midspine midback centerofmass",
    "spine_2": "lowerspine",
    "tail_base": "basetail baseoftail tailstart tailroot tailhead tti",
    "tail_middle_1": "tail1",
    "tail_midpoint": "tailmid midtail tailmiddle tailcenter tailcentre tailm",
    "tail_middle_2": "tail2",
    "tail_tip": "tailend tiptail tipoftail endtail taile",
}
_PAIRED = {
    "ear": "earbase",
    "eye": "",
    "shoulder": "fhip",
    "forepaw": "frontpaw pawfront pawfore forelimb foreleg frontleg hand",
    "lateral": "lat side flank",
    "hip": "bhip haunch",
    "hindpaw": "backpaw rearpaw pawback pawhind pawrear hindlimb hindleg backleg foot",
}
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_FIXTURES = (
    "arena|corner|wall|cage|maze|box|floor|landmark|object|obj|cup|feeder|spout|lever|port|"
    "led|nest|shelter|platform|zone"
)
_LANDMARK = re.compile(
    rf"(^|_)({_FIXTURES})s?(_|$)|^(tl|tr|bl|br|(top|bottom|upper|lower)_(left|right))$"
)

PARTS = (*_MIDLINE, *(f"{part}_{side}" for part in _PAIRED for side in ("left", "right")))
"""Every canonical name: the midline from nose to tail, then the paired parts."""

_ANCHORS = {
    "ear": ("nose", "head", "neck"),
    "eye": ("nose", "head", "neck"),
    "shoulder": ("neck", "spine_1", "body_center"),
    "forepaw": ("neck", "spine_1", "body_center"),
    "lateral": ("body_center", "neck", "tail_base"),
    "hip": ("tail_base", "spine_2", "body_center"),
    "hindpaw": ("tail_base", "spine_2", "body_center"),
}


def _by_spelling(table: dict[str, str]) -> dict[str, str]:
    return {
        spelling: part
        for part, others in table.items()
        for spelling in (part.replace("_", ""), *others.split())
    }


_MIDLINE_SPELLINGS = _by_spelling(_MIDLINE)
_PAIRED_SPELLINGS = _by_spelling(_PAIRED)


def split_words(name: str) -> list[str]:
    """Split a name at separators, capitals and digits, and put the words in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def canonical_part(name: str) -> str:
    """Give a part its canonical name: `snout` is `nose`, and `LeftEar` is `ear_left`.

    An unknown part keeps its words, with the side last, so that it still finds its mirror image.
    """
    words = split_words(name)
    joined = "".join(words)
    if joined in _MIDLINE_SPELLINGS:
        return _MIDLINE_SPELLINGS[joined]
    sides = [word for word in words if word in _SIDES]
    if len(sides) == 1 and len(words) > 1:
        rest = [word for word in words if word not in _SIDES]
        return f"{_PAIRED_SPELLINGS.get(''.join(rest), '_'.join(rest))}_{_SIDES[sides[0]]}"
    for spelling, side in _SIDES.items():
        for stem in (joined.removeprefix(spelling), joined.removesuffix(spelling)):
            if stem != joined and stem in _PAIRED_SPELLINGS and joined != "rear":
                return f"{_PAIRED_SPELLINGS[stem]}_{side}"
        for stem in (joined.removeprefix(spelling), joined.removesuffix(spelling)):
            if stem != joined and stem and spelling == side:
                return f"{stem}_{side}"
    return "_".join(words) or name


def is_landmark(name: str) -> bool:
    """Say whether a point's name marks it as a piece of the arena."""
    part = canonical_part(name)
    return not part.startswith("headpiece") and _LANDMARK.search(part) is not None


def mirror_order(parts: Sequence[str]) -> list[int]:
    """Give, for each part, the index of its mirror image, or its own where it has none."""
    index = {part: position for position, part in enumerate(parts)}
    other = {"left": "right", "right": "left"}
    return [
        index.get(re.sub(r"(left|right)$", lambda side: other[side[0]], part), position)
        for position, part in enumerate(parts)
    ]


def bones(parts: Sequence[str]) -> list[tuple[int, int]]:
    """List the pairs of indices to join when the skeleton is drawn."""
    index = {part: position for position, part in enumerate(parts)}
    midline = [index[part] for part in _MIDLINE if part in index]
    joined = list(pairwise(midline))
    for part in parts:
        anchors = [index[a] for a in _ANCHORS.get(part.rpartition("_")[0], ()) if a in index]
        if anchors:
            joined.append((anchors[0], index[part]))
    return joined


def trunk_parts(parts: Sequence[str]) -> list[int]:
    """Give the indices of the parts that move with the body: all but the tail beyond its base."""
    trunk = [i for i, part in enumerate(parts) if part == "tail_base" or "tail" not in part]
    return trunk or list(range(len(parts)))


def centres(poses: NDArray[np.float32], parts: Sequence[str]) -> NDArray[np.float32]:
    """Average the trunk points that were found, giving [frames, animals, 2]; NaN if none was."""
    total = np.zeros((*poses.shape[:2], 2), dtype=np.float32)
    count = np.zeros_like(total)
    for part in trunk_parts(parts):
        found = ~np.isnan(poses[:, :, part])
        total += np.where(found, poses[:, :, part], 0)
        count += found
    return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)


def body_length(poses: NDArray[np.float32], parts: Sequence[str]) -> float | None:
    """Measure the usual distance between the two trunk points that lie furthest apart.

    It is None where no two points are ever found together.
    """
    sample = poses[:: max(len(poses) // 2000, 1), :, trunk_parts(parts)]
    lengths = []
    for first, second in zip(*np.triu_indices(sample.shape[2], 1), strict=True):
        distance = np.linalg.norm(sample[:, :, first] - sample[:, :, second], axis=-1)
        if not np.isnan(distance).all():
            lengths.append(float(np.nanmedian(distance)))
    return max(lengths, default=0.0) or None
