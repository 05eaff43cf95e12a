"""Behaviour on real videos, scored from outside: train on some videos, predict the others.

python -m benchmarks.behavior_accuracy [rats] [mice] [--models forest fast default best]
python -m benchmarks.behavior_accuracy [rats] [mice] --parts    (after `--models default`)
"""

import argparse
import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA, WORK, fresh, peer, record, whenwise
from whenwise import behavior
from whenwise.behavior.method.decode import Decoder, Rule
from whenwise.behavior.method.members import Member
from whenwise.behavior.method.scenes import Scene
from whenwise.behavior.method.specialist import Specialist
from whenwise.behavior.reading.study import read_videos

ACTS = {
    "rats": ("social", "lateralthreat", "keepdown", "clinch", "uprightposture"),
    "mice": ("walk", "rear", "stand", "selfgroom"),
}
MICE_FOLDS = {101: 0, 106: 0, 102: 1, 108: 1, 103: 2, 109: 2, 105: 3, 107: 3}


def folds_of(name: str) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
    """The training and the test rows of the data set's table, for each fold."""
    table, video = pl.read_csv(DATA / "behavior" / name / "train.csv"), pl.col("video_id")
    fold = video // 3 % 3 if name == "rats" else video.replace_strict(MICE_FOLDS)
    numbers = table.select(fold.unique().sort()).to_series()
    return [(table.filter(fold != number), table.filter(fold == number)) for number in numbers]


def copy_videos(name: str, rows: pl.DataFrame, folder: Path) -> Path:
    """Make a MABe folder of some videos."""
    for lab, video in rows.select("lab_id", "video_id").iter_rows():
        for kind in ("train_tracking", "train_annotation"):
            (folder / kind / lab).mkdir(parents=True, exist_ok=True)
            source = DATA / "behavior" / name / kind / lab / f"{video}.parquet"
            shutil.copyfile(source, folder / kind / lab / source.name)
    rows.write_csv(folder / "train.csv")
    return folder


def frame_f1(name: str, predicted: pl.DataFrame) -> dict[str, float]:
    """Each act's F1, pooled over all videos, from the files and without whenwise's own metric."""
    files = sorted((DATA / "behavior" / name / "train_annotation").glob("*/*.parquet"))
    truth = pl.concat(pl.read_parquet(file).with_columns(video_id=int(file.stem)) for file in files)

    def frames(bouts: pl.DataFrame, action: str) -> set[tuple[int, int]]:
        rows = bouts.filter(action=action).select("video_id", "start_frame", "stop_frame").rows()
        return {(int(video), frame) for video, start, stop in rows for frame in range(start, stop)}

    scores = {}
    for action in ACTS[name]:
        labelled, found = frames(truth, action), frames(predicted, action)
        scores[action] = 2 * len(labelled & found) / (len(labelled) + len(found))
    scores = {"mean_f1": float(np.mean(list(scores.values()))), **scores}
    return {column: round(score, 3) for column, score in scores.items()}


def accuracy(name: str, model: str, jobs: int) -> dict[str, object]:
    """Cross-validate a preset, or the forest. Costs are the mean for one fold's training."""
    root, bouts, costs = fresh(f"behavior_{name}_{model}"), [], []
    for number, (training_rows, test_rows) in enumerate(folds_of(name)):
        folder = root / str(number)
        training = copy_videos(name, training_rows, folder / "training")
        test = copy_videos(name, test_rows, folder / "test")
        if model == "forest":
            cost = peer("windowed_forest.py", training, test, folder / "bouts.csv")
            costs.append({"wall_s": cost.json()["train_s"], "peak_mb": cost.peak_mb})
        else:
            trained, options = folder / "trained", ("--jobs", jobs, "--out")
            cost = whenwise("behavior", "train", training, "--preset", model, *options, trained)
            costs.append(cost.figures())
            whenwise("behavior", "predict", test, "--model", trained, *options, folder / "found")
            shutil.copyfile(folder / "found/bouts.csv", folder / "bouts.csv")
        bouts.append(pl.read_csv(folder / "bouts.csv"))
    cost_row = pl.DataFrame(costs).mean().select(pl.all().round(1)).row(0, named=True)
    return {"model": model, **frame_f1(name, pl.concat(bouts)), **cost_row}


@dataclass
class Remembered:
    """A member that answers each scene of one video only once, however many variants ask."""

    member: Member
    answers: dict = field(default_factory=dict)

    def predict(self, scene: Scene, device: str) -> np.ndarray:
        if scene.animals not in self.answers:
            self.answers[scene.animals] = self.member.predict(scene, device)
        return self.answers[scene.animals]


def with_rules(specialist: Specialist, change: Callable[[Rule], Rule]) -> Specialist:
    """The same blend with each decoding rule changed."""
    rules = {action: change(rule) for action, rule in specialist.decoder.pooled.items()}
    return replace(specialist, decoder=Decoder(rules, {}))


def variants(whole: Specialist) -> Iterator[tuple[str, Specialist]]:
    """The model with one part taken away at a time; nothing is learned anew."""
    yield "the whole model", whole
    for name in whole.members:
        rest = 1 - whole.weights[name]
        weights = {
            other: (other != name) * weight / rest for other, weight in whole.weights.items()
        }
        yield f"without {name}", replace(whole, weights=weights)
    changes: dict[str, Callable[[Rule], Rule]] = {
        "all thresholds at 0.5": lambda rule: replace(rule, threshold=0.5),
        "no smoothing or tidying": lambda r: replace(r, smoothing_s=0, shortest_s=0, bridged_s=0),
        "frames won by probability ÷ threshold": lambda r: replace(r, worth=1 / r.threshold),
    }
    for label, change in changes.items():
        yield label, with_rules(whole, change)


def parts(name: str) -> None:
    """Score variants of the `default` models that `accuracy` left, on the same test videos."""
    found: dict[str, list[pl.DataFrame]] = {}
    alone = []
    for folder in sorted((WORK / f"behavior_{name}_default").iterdir()):
        classifier = behavior.load(folder / "trained").classifier
        alone += json.loads((folder / "trained/scores.json").read_text())["members"]
        (specialist,) = classifier.specialists
        for video in read_videos([folder / "test"]).videos:
            members = {key: Remembered(member) for key, member in specialist.members.items()}
            for label, variant in variants(replace(specialist, members=members)):
                bouts = replace(classifier, specialists=[variant]).predict(video).bouts
                found.setdefault(label, []).append(bouts.with_columns(video_id=int(video.video_id)))
    rows = [
        {"variant": label, **frame_f1(name, pl.concat(own)), "bouts": sum(map(len, own))}
        for label, own in found.items()
    ]
    record(f"behavior_parts_{name}", rows)
    inner = pl.DataFrame(alone).group_by("name", maintain_order=True).mean()
    record(f"behavior_members_{name}", inner.with_columns(pl.col(pl.Float64).round(3)).to_dicts())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(ACTS))
    parser.add_argument("--models", nargs="+", default=["forest", "fast", "default"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--parts", action="store_true")
    options = parser.parse_args()
    for name in options.names:
        if options.parts:
            parts(name)
        else:
            rows = [accuracy(name, model, options.jobs) for model in options.models]
            record(f"behavior_{name}", rows)


if __name__ == "__main__":
    main()
