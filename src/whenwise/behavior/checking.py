"""`behavior check`: say what was understood of the poses and labels, and what is wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import polars as pl

from whenwise.behavior.dataset import SELF, Video
from whenwise.behavior.reading.journal import group_notes
from whenwise.behavior.reading.quality import Quality, assess
from whenwise.behavior.reading.study import ReadOptions, survey
from whenwise.core.errors import counted, listing
from whenwise.core.files import Inputs
from whenwise.core.options import AS_WRITTEN, Notation
from whenwise.core.result import Check
from whenwise.core.tables import TableSource


def check(
    inputs: Inputs,
    *,
    labels: Inputs | None = None,
    fps: float | None = None,
    metadata: TableSource | None = None,
    names: TableSource | None = None,
    min_confidence: float | None = None,
    max_gap: float | None = None,
    notation: Notation = AS_WRITTEN,
) -> Check:
    """Read the files as `train` would, and say what was understood and what is wrong."""
    usual = ReadOptions(fps, metadata, names, notation=notation)
    study = survey(inputs, labels, usual.with_tracking(min_confidence, max_gap))
    qualities = [assess(video) for video in study.videos]
    warnings = group_notes({quality.video_id: quality.warnings() for quality in qualities})
    tables = {"Videos": _video_table(study.videos, qualities)}
    if study.scored:
        tables["Bouts"] = _bout_table(study.scored)
    return Check(_found(study.videos), [*study.notes, *warnings], tables, study.failures)


def _found(videos: Sequence[Video]) -> list[str]:
    scored = sum(video.bouts is not None for video in videos)
    minutes = sum(video.duration_s for video in videos) / 60
    lines = [f"{counted(len(videos), 'video')} of {minutes:,.1f} minutes in all; {scored} scored."]
    skeletons = Counter((video.lab, video.parts) for video in videos)
    several_labs = len({video.lab for video in videos}) > 1
    for (lab, parts), count in skeletons.items():
        where = f" in {counted(count, 'video')}" if len(skeletons) > 1 else ""
        where += f" of {lab}" if several_labs else ""
        lines.append(f"Points{where}: {listing(parts, most=30)}.")
    return lines


def _video_table(videos: Sequence[Video], qualities: Sequence[Quality]) -> pl.DataFrame:
    rows = [
        {
            "video": video.video_id,
            "frames": video.n_frames,
            "fps": f"{video.fps:g}",
            "animals": ", ".join(video.animals),
            "points": len(video.parts),
            "missing": f"{quality.missing_share:.0%}",
            "swaps": _swaps(quality),
            "scored": f"{video.scored_frames().mean():.0%}",
        }
        for video, quality in zip(videos, qualities, strict=True)
    ]
    return pl.DataFrame(rows)


def _swaps(quality: Quality) -> str:
    if not quality.swap_frames:
        return "0"
    return f"{len(quality.swap_frames):,} (first at frame {quality.swap_frames[0]})"


def _bout_table(videos: Sequence[Video]) -> pl.DataFrame:
    """One row for each video and act, also for acts that were looked for and never seen."""
    rows = []
    for video in videos:
        bouts = () if video.bouts is None else video.bouts.rows()
        for action in sorted({act[2] for act in (*(video.scored_acts or ()), *bouts)}):
            own = [bout for bout in bouts if bout[2] == action]
            roles = sorted({_who(video, *bout[:2]) for bout in own})
            seconds = sum(stop - start for *_, start, stop in own) / video.fps
            rows.append((video.video_id, action, listing(roles, 3), len(own), round(seconds, 1)))
    return pl.DataFrame(rows, ["video", "act", "who", "bouts", "seconds"], orient="row")


def _who(video: Video, agent: str, target: str) -> str:
    if target == SELF:
        return agent
    return f"{agent} {'to' if video.directed else 'with'} {target}"
