"""Speed and size of the behaviour job, and transfer between simulated labs.

python -m benchmarks.behavior_scale [training] [hour] [day] [labs] [--presets fast default]
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA, fresh, peer, record, whenwise
from tests.behavior.mabe_files import write_mabe
from whenwise import behavior
from whenwise.behavior.dataset import HeldPoses, Video
from whenwise.behavior.method.classifier import Classifier
from whenwise.behavior.method.fitting import fit_classifier
from whenwise.behavior.metrics import competition_score, direction_accuracy
from whenwise.behavior.simulate import LABS, simulate, simulate_video

HOUR_S = 3600
PAIR_LAB, FEW_LABELS_LAB = LABS[0], LABS[2]


def training(presets: Sequence[str]) -> None:
    """Train on all the videos of each real data set."""
    rows = []
    for name in ("rats", "mice"):
        for preset in presets:
            out = fresh("behavior_training") / "trained"
            data = DATA / "behavior" / name
            cost = whenwise("behavior", "train", data, "--preset", preset, "--out", out)
            score = json.loads((out / "scores.json").read_text())["blend"]
            rows.append(
                {"data": name, "preset": preset, "score": round(score, 3), **cost.figures()}
            )
    record("behavior_training", rows)


def _trained(folder: Path, preset: str) -> Path:
    """A model of a simulated pair, with four pair acts and one self act."""
    if not (folder / "training").exists():
        write_mabe(simulate([PAIR_LAB], videos_per_lab=5, seconds=240), folder / "training")
    options = ("--preset", preset, "--folds", 2, "--out", folder / preset)
    whenwise("behavior", "train", folder / "training", *options)
    return folder / preset


def _long_video(hours: int, folder: Path) -> Video:
    """Write one simulated hour, repeated."""
    video = simulate_video(PAIR_LAB, "1", seconds=HOUR_S)
    poses = np.tile(video.raw_poses(), (hours, 1, 1, 1))
    write_mabe([replace(video, source=HeldPoses(poses), n_frames=len(poses))], folder)
    return video


def hour(presets: Sequence[str]) -> None:
    """An hour of a pair at 30 fps: the whole command, and the model alone beside the forest."""
    folder, rows = fresh("behavior_hour"), []
    video = _long_video(1, folder / "hour")
    for preset in presets:
        model = _trained(folder, preset)
        options = ("--model", model, "--out", folder / f"{preset}_found")
        cost = whenwise("behavior", "predict", folder / "hour", *options)
        classifier = behavior.load(model).classifier
        started = time.perf_counter()
        classifier.predict(video)
        loaded_s = round(time.perf_counter() - started, 2)
        rows.append({"model": preset, "once_loaded_s": loaded_s, **cost.figures()})
    forest = peer("windowed_forest.py", folder / "training", folder / "hour", folder / "forest.csv")
    rows.append({"model": "forest", "once_loaded_s": round(forest.json()["predict_s"], 2)})
    record("behavior_hour", rows)


def day(presets: Sequence[str]) -> None:
    """One video of 2 hours and one of 24, as whole commands."""
    folder, rows = fresh("behavior_day"), []
    models = {preset: _trained(folder, preset) for preset in presets}
    for hours in (2, 24):
        _long_video(hours, folder / f"{hours}h")
        for preset, model in models.items():
            options = ("--model", model, "--out", folder / f"{preset}_{hours}h")
            cost = whenwise("behavior", "predict", folder / f"{hours}h", *options)
            rows.append({"preset": preset, "hours": hours, **cost.figures()})
    record("behavior_day", rows)


def labs(_: Sequence[str]) -> None:
    """A lab with three scored minutes, beside two labs with 24 each, on new videos of its own."""
    others = simulate(LABS[:2], videos_per_lab=6, seconds=240)
    few = simulate([FEW_LABELS_LAB], videos_per_lab=3, seconds=60)
    test = simulate([FEW_LABELS_LAB], videos_per_lab=6, seconds=300, seed=1)
    unnamed = [replace(video, lab="all") for video in (*others, *few)]

    def fit(videos: Sequence[Video], start_from: Classifier | None = None) -> Classifier:
        return fit_classifier(videos, folds=3, start_from=start_from).classifier

    elsewhere = fit(others)
    classifiers = {
        "its own labels only": fit(few),
        "the other labs only": elsewhere,
        "all labs pooled": fit(unnamed),
        "two stages": fit([*others, *few]),
        "--from the other labs' model": fit(few, elsewhere),
    }
    rows = []
    for name, classifier in classifiers.items():
        found = [
            classifier.predict(v).bouts.with_columns(video_id=pl.lit(v.video_id)) for v in test
        ]
        score, right = (
            rate(test, pl.concat(found)) for rate in (competition_score, direction_accuracy)
        )
        rows.append({"training": name, "mean_f1": round(score, 3), "right_actor": round(right, 3)})
    record("behavior_labs", rows)


def main() -> None:
    parts = {part.__name__: part for part in (training, hour, day, labs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--presets", nargs="+", default=["fast", "default"])
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.presets)


if __name__ == "__main__":
    main()
