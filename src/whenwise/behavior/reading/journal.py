"""What went wrong while a study was read, and what its user should know."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from whenwise.behavior.dataset import Study, Video
from whenwise.core.errors import Failure, attempt, listing

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass
class Journal:
    """Failures, notes on the whole study, and notes on single videos."""

    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    by_video: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def each(
        self,
        work: Callable[[Item], Outcome],
        items: Iterable[Item],
        source: Callable[[Item], object],
    ) -> list[Outcome]:
        """Do the work for every item, and record those that fail."""
        outcomes = [attempt(work, item, source(item)) for item in items]
        self.failures += [outcome for outcome in outcomes if isinstance(outcome, Failure)]
        return [outcome for outcome in outcomes if not isinstance(outcome, Failure)]

    def study(self, videos: Sequence[Video]) -> Study:
        """Hand the record over, with the videos that were read."""
        notes = (*self.notes, *group_notes(self.by_video))
        return Study(tuple(videos), tuple(self.failures), notes)


def group_notes(notes_by_video: Mapping[str, Iterable[str]]) -> list[str]:
    """Say each note once, after the videos that it is about."""
    videos: dict[str, dict[str, None]] = defaultdict(dict)
    for video_id, notes in notes_by_video.items():
        for note in notes:
            videos[note][video_id] = None
    return [
        f"{'Video' if len(ids) == 1 else 'Videos'} {listing(ids, most=3)}: {note}"
        for note, ids in videos.items()
    ]
