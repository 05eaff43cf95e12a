"""From probabilities to bouts, by rules that each lab and act has of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.ndimage import uniform_filter1d

from whenwise.behavior import spans
from whenwise.behavior.dataset import BOUT_SCHEMA, Act, Video
from whenwise.behavior.method.body import Floats
from whenwise.behavior.method.scenes import Flags
from whenwise.behavior.method.tracks import RATE, to_video_rate
from whenwise.behavior.spans import Spans

FOUND_SCHEMA = pl.Schema({**BOUT_SCHEMA, "confidence": pl.Float64()})

Direction = Literal["one_way", "either_way", "undirected"]
"""Whether only one of a pair does an act at a time, both can, or its labels name no actor."""

_CONTEST_S = 1.0  # the two directions are compared over about this long


@dataclass(frozen=True)
class Rule:
    """How one act's probability becomes bouts.

    Attributes:
        worth: What a frame adds to the act's F1 for each unit of probability over the threshold.
            Where acts compete, the frame goes to the one that gains most from it.
        bridged_s: Pauses up to this long are closed, unless another act fills them.
        overlaps: The acts that may share a frame with this one.
    """

    threshold: float = 0.3
    worth: float = 10.0
    smoothing_s: float = 0.2
    shortest_s: float = 0.0
    bridged_s: float = 0.0
    overlaps: tuple[str, ...] = ()
    direction: Direction = "either_way"


Rules = Mapping[str, Rule]


@dataclass(frozen=True)
class Decoder:
    """Rules by action: those of each lab, and pooled ones for the acts and labs that have none."""

    pooled: Rules
    labs: Mapping[str, Rules]

    def rules(self, lab: str) -> Rules:
        """Give a lab a rule for every action."""
        return {**self.pooled, **self.labs.get(lab, {})}

    def to_plain(self) -> dict[str, Any]:
        """Write the rules as plain data."""
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Decoder:
        """Undo `to_plain`."""

        def read(rules: Mapping[str, Any]) -> Rules:
            return {
                action: Rule(**rule | {"overlaps": tuple(rule["overlaps"])})
                for action, rule in rules.items()
            }

        return cls(read(plain["pooled"]), {lab: read(own) for lab, own in plain["labs"].items()})


@dataclass(frozen=True, eq=False)
class Decoded:
    """Bouts, with the smoothed probabilities and the tracked frames, all on the video's frames."""

    bouts: pl.DataFrame
    probabilities: dict[Act, Floats]
    tracked: dict[tuple[str, str], Flags]


def reverse(act: Act) -> Act:
    """Swap an act's agent and target."""
    return Act(act.target, act.agent, act.action)


def smooth(probability: Floats, seconds: float, rate: float = RATE) -> Floats:
    """Average under a triangle that reaches about `seconds` to either side."""
    size = 2 * round(seconds * rate / 2) + 1
    if size == 1:
        return probability
    return np.asarray(uniform_filter1d(uniform_filter1d(probability, size), size))


def tidy(marked: Flags, bridged: float, shortest: float, taken: Flags | None = None) -> Spans:
    """Close the pauses that are short and not `taken`, then drop short bouts; all in frames."""
    found = spans.of_mask(marked)
    pauses = found.ravel()[1:-1].reshape(-1, 2)
    closed = spans.lengths(pauses) <= bridged
    if taken is not None:
        closed &= spans.covered(pauses, spans.of_mask(taken)) == 0
    found = spans.merge(np.concatenate([found, pauses[closed]]))
    return found[spans.lengths(found) >= shortest]


def in_order(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join tables in `FOUND_SCHEMA`, earliest bout first."""
    joined = pl.concat([pl.DataFrame(schema=FOUND_SCHEMA), *tables])
    return joined.sort("start_frame", "agent_id", "target_id", "action")


def decode(
    video: Video, raw: Mapping[Act, Floats], tracked: Mapping[tuple[str, str], Flags], rules: Rules
) -> Decoded:
    """Find the bouts of the acts in `raw`. It and `tracked` are at the model's rate."""
    probabilities, present, tables = {}, {}, []
    for names in sorted({act[:2] for act in raw}):
        present[names] = to_video_rate(tracked[names].astype(np.float32), video) > 0.99
        gains = {}
        for act in sorted(act for act in raw if act[:2] == names):
            rule = rules[act.action]
            smoothed = np.clip(smooth(raw[act], rule.smoothing_s), 0, 1)
            probabilities[act] = to_video_rate(smoothed, video) * present[names]
            gains[act] = (probabilities[act] - rule.threshold) * rule.worth
            if rule.direction == "one_way" and reverse(act) in raw:
                lead = smooth(raw[act] - raw[reverse(act)], _CONTEST_S)
                gains[act][to_video_rate(lead, video) < 0] = 0
        for act, found in _allot(gains, ~present[names], rules, video.fps).items():
            tables.append(_tabulate(act, found, probabilities[act], video.first_frame))
    return Decoded(in_order(tables), probabilities, present)


def _allot(gains: Mapping[Act, Floats], lost: Flags, rules: Rules, fps: float) -> dict[Act, Spans]:
    """Share out one agent and target's frames, so that rival acts never have the same one."""
    rivals = {
        act: [other for other in gains if _compete(act.action, other.action, rules)]
        for act in gains
    }
    marked = {act: gain > 0 for act, gain in gains.items()}
    for act, gain in gains.items():
        for rival in rivals[act]:
            marked[act] &= gain > gains[rival] if rival < act else gain >= gains[rival]
    bouts = {}
    for act in gains:
        rule = rules[act.action]
        taken = np.logical_or.reduce([lost, *(marked[rival] for rival in rivals[act])])
        bouts[act] = tidy(marked[act], rule.bridged_s * fps, rule.shortest_s * fps, taken)
        marked[act][:] = False
        for start, stop in bouts[act]:
            marked[act][start:stop] = True
    return bouts


def _compete(action: str, other: str, rules: Rules) -> bool:
    return action != other and not (
        other in rules[action].overlaps or action in rules[other].overlaps
    )


def _tabulate(act: Act, found: Spans, probability: Floats, first_frame: int) -> pl.DataFrame:
    total = np.concatenate([[0], np.cumsum(probability, dtype=np.float64)])
    confidence = (total[found[:, 1]] - total[found[:, 0]]) / spans.lengths(found)
    columns = [*([name] * len(found) for name in act), *(found + first_frame).T, confidence]
    return pl.DataFrame(columns, schema=FOUND_SCHEMA, orient="col")
