"""The demo: a simulated lab's files, and every verb run on them."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from whenwise.behavior.dataset import Video
from whenwise.behavior.evaluation import evaluate
from whenwise.behavior.formats.writing import write_deeplabcut
from whenwise.behavior.prediction import predict
from whenwise.behavior.simulate import Lab, simulate_video
from whenwise.behavior.training import train
from whenwise.core.export import write_csv
from whenwise.core.files import PathLike
from whenwise.core.output import publish
from whenwise.core.result import Result

LAB = Lab("simulated")
VIDEOS, SECONDS = 6, 120  # for training, and as many again for prediction


def demo(out: PathLike, *, overwrite: bool = False, jobs: int | None = None) -> list[Result]:
    """Write simulated DeepLabCut files and labels to `out`/data; train, predict and evaluate."""
    out = Path(out)
    data = publish(out / "data", _write_study, overwrite)
    table = data / "videos.csv"
    trained = train(
        data / "poses",
        labels=data / "scored.csv",
        metadata=table,
        preset="fast",
        out=out / "trained",
        overwrite=overwrite,
        jobs=jobs,
    )
    predicted = predict(
        data / "new_poses",
        model=out / "trained",
        metadata=table,
        out=out / "predicted",
        overwrite=overwrite,
        jobs=jobs,
    )
    evaluated = evaluate(
        out / "predicted",
        labels=data / "new_scored.csv",
        out=out / "evaluated",
        overwrite=overwrite,
    )
    return [trained, predicted, evaluated]


def _write_study(folder: Path) -> None:
    names = [f"sim{number:02}" for number in range(1, 2 * VIDEOS + 1)]
    videos = [simulate_video(LAB, name, seconds=SECONDS) for name in names]
    write_videos(videos[:VIDEOS], folder / "poses", folder / "scored.csv")
    write_videos(videos[VIDEOS:], folder / "new_poses", folder / "new_scored.csv")
    table = {"video_id": names, "fps": LAB.fps, "group": ["morning", "evening"] * VIDEOS}
    write_csv(pl.DataFrame(table), folder / "videos.csv")


def write_videos(videos: Sequence[Video], poses: Path, labels: Path) -> None:
    """Write a DeepLabCut file for each video into `poses`, and all their bouts as one table."""
    for video in videos:
        write_deeplabcut(video, poses / f"{video.video_id}.csv")
    scored = [
        video.bouts.select(pl.lit(video.video_id).alias("video_id"), pl.all())
        for video in videos
        if video.bouts is not None
    ]
    write_csv(pl.concat(scored), labels)
