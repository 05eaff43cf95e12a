"""The report's skeleton player: small copies of the poses, and the clips cut from them."""

from collections.abc import Callable, Sequence
from importlib import resources
from itertools import groupby, product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwise.behavior import skeleton
from whenwise.behavior.dataset import SELF, Video
from whenwise.behavior.outputs.clips import Clip
from whenwise.core.report import Html, embed_json

SKETCH_FPS = 15
STEPS_PER_BODY = 100  # a sketch holds whole numbers, in these parts of a body length
LEAD_S, LONGEST_S = 1.0, 6.0  # a clip begins this early, and shows at most this much of a bout
WIDTH, HEIGHT = 640, 480
NARROWEST_BODIES = 2  # the least that the picture spans, so a still animal is not all jitter

Sketcher = Callable[[Video], pl.LazyFrame | None]
"""Gives a video's `sketch`, or None where there is none."""


def sketch(video: Video) -> pl.DataFrame:
    """Thin a video's poses to what the player needs: a column for each animal, part and axis."""
    poses = video.raw_poses()[:: _stride(video)]
    unit = (skeleton.body_length(poses, video.parts) or STEPS_PER_BODY) / STEPS_PER_BODY
    frames = video.first_frame + _stride(video) * np.arange(len(poses))
    columns = [pl.Series("frame", frames)]
    places = np.ndindex(poses.shape[1:])
    for name, place in zip(product(video.animals, video.parts, "xy"), places, strict=True):
        steps = pl.Series("/".join(name), np.rint(poses[:, *place] / unit))
        columns.append(steps.cast(pl.Int32, strict=False))  # a lost point becomes null
    return pl.DataFrame(columns)


def _stride(video: Video) -> int:
    return max(round(video.fps / SKETCH_FPS), 1)


def player(clips: Sequence[Clip], sketcher: Sketcher) -> Html | None:
    """Build the player; None if no clip has poses. Each video's sketch is asked for once."""
    encoded: dict[Clip, dict[str, Any] | None] = {}
    by_video = sorted(clips, key=lambda clip: clip.video.video_id)
    for video, its_clips in groupby(by_video, lambda clip: clip.video):
        if (poses := sketcher(video)) is not None:
            encoded |= {clip: _encode(clip, poses) for clip in its_clips}
    playable = [encoded[clip] for clip in clips if encoded.get(clip)]
    if not playable:
        return None
    data = embed_json({"width": WIDTH, "height": HEIGHT, "clips": playable})
    return Html(
        f"<style>{_asset('player.css')}</style>{_asset('player.html')}"
        f'<script type="application/json" id="player-data">{data}</script>'
        f"<script>{_asset('player.js')}</script>"
    )


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _encode(clip: Clip, poses: pl.LazyFrame) -> dict[str, Any] | None:
    video, lead = clip.video, LEAD_S * clip.video.fps
    stop = min(clip.stop, clip.start + LONGEST_S * video.fps)
    table = poses.filter(pl.col("frame").is_between(clip.start - lead, stop + lead)).collect()
    names = [name.split("/") for name in table.columns[1::2]]
    animals = list(dict.fromkeys("/".join(name[:-2]) for name in names))
    parts = list(dict.fromkeys(name[-2] for name in names))
    frames = table["frame"].to_numpy()
    values = table.drop("frame").cast(pl.Float64).to_numpy()
    points = values.reshape(len(frames), len(animals), len(parts), 2)
    actors = points[:, [animal in clip.act[:2] for animal in animals]]
    if np.isnan(actors).all():
        return None
    in_bout = (frames >= clip.start) & (frames < stop)
    return {
        "title": f"{clip.act.action}: {clip.kind}",
        "caption": _caption(clip),
        "fps": video.fps,
        "step_s": _stride(video) / video.fps,
        "frames": frames.tolist(),
        "still": _clearest(actors, in_bout),
        "animals": [_role(clip, animal) for animal in animals],
        "bones": skeleton.bones(parts),
        "front": next((parts.index(part) for part in ("nose", "head") if part in parts), None),
        "points": _as_lists(_framed(points, actors)),
        "tracks": {name: _steps(frames, bouts) for name, bouts in clip.tracks.items()},
    }


def _caption(clip: Clip) -> str:
    agent, target, action = clip.act
    who = agent if target == SELF else f"{agent} {'to' if clip.video.directed else 'and'} {target}"
    start_s, stop_s = clip.start / clip.video.fps, clip.stop / clip.video.fps
    return f"{action}, {who}, in video {clip.video.video_id} from {start_s:.1f} to {stop_s:.1f} s"


def _role(clip: Clip, animal: str) -> dict[str, str]:
    role = {clip.act.target: "target", clip.act.agent: "agent"}.get(animal, "other")
    told = role != "other" and clip.act.target != SELF and clip.video.directed
    return {"name": f"{animal} ({role})" if told else animal, "role": role}


def _clearest(actors: NDArray[np.float64], in_bout: NDArray[np.bool_]) -> int:
    """Choose the step shown at rest and in print: in the bout, well tracked, near the middle."""
    from_middle = np.abs(np.linspace(-0.5, 0.5, len(actors)))
    found = np.isfinite(actors).sum(axis=(1, 2, 3))
    return int(np.lexsort((-from_middle, found, in_bout))[-1])


def _framed(points: NDArray[np.float64], actors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fit the actors into the picture, without letting a few stray points set the zoom."""
    low, high = np.nanquantile(actors.reshape(-1, 2), [0.01, 0.99], axis=0)
    picture = np.array([WIDTH, HEIGHT])
    extent = np.maximum(1.2 * (high - low), NARROWEST_BODIES * STEPS_PER_BODY)
    return np.asarray((points - (low + high) / 2) * (picture / extent).min() + picture / 2)


def _as_lists(points: NDArray[np.float64]) -> list[Any]:
    whole = np.nan_to_num(points).round().astype(int).reshape(-1, 2).tolist()
    cells = np.fromiter(whole, dtype=object).reshape(points.shape[:-1])
    cells[np.isnan(points).any(axis=-1)] = None
    return list(cells.tolist())


def _steps(frames: NDArray[np.int64], bouts: NDArray[np.int64]) -> list[list[int]]:
    """Turn bouts of frames into bouts of the clip's steps."""
    steps = np.searchsorted(frames, bouts)
    return list(steps[steps[:, 0] < steps[:, 1]].tolist())
