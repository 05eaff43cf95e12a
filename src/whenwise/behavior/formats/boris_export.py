"""Write bouts as a BORIS project, to be reviewed there and read back as labels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from whenwise.behavior.dataset import BOUT_SCHEMA, SELF, Video
from whenwise.core.export import write_json

PROJECT_FORMAT = "7.0"
PLAYERS = 8
# BORIS requires dates. A fixed one keeps the same prediction the same file.
UNDATED = "2000-01-01T00:00:00"
SINGLE_CHOICE = 0


def write_boris(videos: Sequence[Video], bouts: pl.DataFrame, path: Path) -> None:
    """Write one observation for each video, with the target of each bout as a modifier.

    `bouts` has a `video_id` beside the columns of `BOUT_SCHEMA`. BORIS opens the file as a
    project, or takes its observations into another through Observations > Import observations.
    """
    by_video = bouts.partition_by("video_id", as_dict=True)
    animals = list(dict.fromkeys(animal for video in videos for animal in video.animals))
    actions = bouts["action"].unique().sort()
    project = {
        "project_format_version": PROJECT_FORMAT,
        "project_name": "whenwise",
        "project_description": "Bouts predicted by whenwise",
        "project_date": UNDATED,
        "time_format": "hh:mm:ss",
        "subjects_conf": {
            str(i): {"key": "", "name": name, "description": ""} for i, name in enumerate(animals)
        },
        "behaviors_conf": {str(i): _behavior(name, animals) for i, name in enumerate(actions)},
        "observations": {
            video.video_id: _observation(video, by_video.get((video.video_id,), bouts.clear()))
            for video in videos
        },
        "behavioral_categories": [],
        "independent_variables": {},
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(project, path)


def _behavior(action: str, animals: list[str]) -> dict[str, Any]:
    return {
        "type": "State event",
        "key": "",
        "code": action,
        "description": "",
        "category": "",
        "modifiers": {"0": {"name": "target", "type": SINGLE_CHOICE, "values": [SELF, *animals]}},
        "excluded": "",
        "coding map": "",
    }


def _observation(video: Video, bouts: pl.DataFrame) -> dict[str, Any]:
    media = video.media or f"{video.video_id}.mp4"
    return {
        "file": {str(player): [media] if player == 1 else [] for player in range(1, PLAYERS + 1)},
        "type": "MEDIA",
        "date": UNDATED,
        "description": "",
        "time offset": 0.0,
        "events": _events(video, bouts),
        "observation time interval": [0, 0],
        "independent_variables": {},
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
        "media_info": {
            "length": {media: round(video.stop_frame / video.fps, 3)},
            "fps": {media: video.fps},
            "hasVideo": {media: True},
            "hasAudio": {media: False},
            "offset": {"1": 0.0},
        },
    }


def _events(video: Video, bouts: pl.DataFrame) -> list[tuple[float, str, str, str, str]]:
    no_actor = not video.directed and len(video.animals) == 2
    events = []
    for agent, target, action, *frames in bouts.select(BOUT_SCHEMA.names()).iter_rows():
        subject, modifier = ("", "None") if no_actor and target != SELF else (agent, target)
        events += [(round(frame / video.fps, 3), subject, action, modifier, "") for frame in frames]
    return sorted(events)
