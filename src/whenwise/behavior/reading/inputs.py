"""What the verbs accept as input: files, or videos that are already in memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeGuard, cast

from whenwise.behavior.dataset import Study, Video
from whenwise.behavior.reading.study import ReadOptions, read_videos
from whenwise.core.errors import InputError, listing
from whenwise.core.files import Inputs

Videos = Inputs | Sequence[Video]
"""Pose files, folders of them, a MABe folder, or videos in memory such as simulated ones."""


def in_memory(inputs: Videos) -> TypeGuard[Sequence[Video]]:
    """Say whether the inputs are videos and not paths."""
    return isinstance(inputs, list | tuple) and any(isinstance(one, Video) for one in inputs)


def open_study(
    inputs: Videos,
    labels: Inputs | None,
    options: ReadOptions,
    with_labels: bool = True,
) -> Study:
    """Read the inputs, or take videos in memory as they are."""
    if not in_memory(inputs):
        return read_videos(cast(Inputs, inputs), labels, options, with_labels)
    if any(given is not None for given in (labels, options.fps, options.metadata, options.names)):
        raise InputError(
            "Videos in memory carry their own labels, frame rate and names",
            "Leave out labels, fps, metadata and names",
        )
    if repeated := [name for name, n in Counter(v.video_id for v in inputs).items() if n > 1]:
        raise InputError(f"Several videos are named {listing(repeated)}", "Give each its own id")
    kept = [replace(video, max_gap_s=options.max_gap_s) for video in inputs]
    unscored = [replace(video, bouts=None) for video in kept]
    return Study(tuple(kept if with_labels else unscored))
