"""What trees and networks have in common: how one is asked to learn, and how it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from whenwise.behavior import spans
from whenwise.behavior.method.body import Floats
from whenwise.behavior.method.examples import Example
from whenwise.behavior.method.scenes import Flags, Layout, Scene
from whenwise.core.options import NO_DEADLINE, Deadline

Saved = tuple[dict[str, Any], dict[str, bytes]]
"""Plain data for the manifest, and files by name."""


class Member(Protocol):
    """One voice in the blend."""

    def predict(self, scene: Scene, device: str) -> Floats:
        """Give the probability of each act of the layout, as [acts, frames]."""

    def to_files(self, prefix: str) -> Saved:
        """Save the member, in files whose names start with `prefix`."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """All that one fit may learn from: for each example, the frames that are `allowed`."""

    examples: Sequence[Example]
    allowed: Sequence[Flags]
    layout: Layout
    seed: int
    deadline: Deadline = NO_DEADLINE

    def count_bouts(self, action: str) -> int:
        """Count the bouts of an action in the allowed frames."""
        return sum(
            len(spans.of_mask(marks & (example.labels[action] > 0.5)))
            for example, marks in zip(self.examples, self.allowed, strict=True)
            if action in example.labels
        )


def load_member(content: Mapping[str, Any], files: Mapping[str, bytes], layout: Layout) -> Member:
    """Open a saved member, importing only the library that it needs."""
    if content["family"] == "trees":
        from whenwise.behavior.method.trees import Trees

        return Trees.from_files(content, files, layout)
    from whenwise.behavior.method.committee import Committee

    return Committee.from_files(content, files, layout)
