"""Random forests on windowed pose features, one for each act, after SimBA's method.

    windowed_forest.py TRAINING_FOLDER TEST_FOLDER BOUTS.csv

Both folders are in the MABe layout. It prints the seconds that training and prediction took.
"""

import json
import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

WINDOWS_S = (0.2, 0.5, 2.0)
ROWS_A_SECOND = 5  # neighbouring frames are nearly copies; this spares the forest most of its time
THRESHOLDS = np.arange(0.05, 0.8, 0.025)
LEAVES = {"min_samples_leaf": 5, "n_jobs": -1, "random_state": 0}


def read(folder):
    """Yield each video's row, its points as [frames, animals, parts], and its bouts."""
    for row in pd.read_csv(folder / "train.csv").itertuples():
        name = Path(row.lab_id, f"{row.video_id}.parquet")
        table = pd.read_parquet(folder / "train_tracking" / name)
        parts = pd.Categorical(table.bodypart, json.loads(row.body_parts_tracked))
        shape = (int(table.video_frame.max()) + 1, table.mouse_id.max(), len(parts.categories))
        points = np.full(shape, np.nan, np.complex64)
        points[table.video_frame, table.mouse_id - 1, parts.codes] = table.x + 1j * table.y
        yield row, points, pd.read_parquet(folder / "train_annotation" / name)


def scenes(row):
    """Group a video's scored acts by agent and target."""
    grouped = {}
    for entry in json.loads(row.behaviors_labeled):
        agent, target, action = entry.split(",")
        grouped.setdefault((agent, target), []).append(action)
    return grouped


def features(points, names, fps):
    """Distances between points and their speeds, with rolling means and deviations."""
    animals = [int(name.removeprefix("mouse")) - 1 for name in names if name != "self"]
    points = points[:, animals].reshape(len(points), -1)
    x, y = (pd.DataFrame(v).interpolate(limit_direction="both") for v in (points.real, points.imag))
    points = x.to_numpy() + 1j * y.to_numpy()
    first, second = np.array(list(combinations(range(points.shape[1]), 2))).T
    speeds = np.abs(np.diff(points, axis=0, prepend=points[:1])) * fps
    base = pd.DataFrame(np.hstack([np.abs(points[:, first] - points[:, second]), speeds]))
    rolling = [base.rolling(round(s * fps), center=True, min_periods=1) for s in WINDOWS_S]
    blocks = [base, *(one.mean() for one in rolling), *(one.std() for one in rolling[1:])]
    return np.nan_to_num(np.hstack(blocks, dtype=np.float32))


def labels(bouts, names, action, length):
    """Mark the frames of one act."""
    agent = int(names[0].removeprefix("mouse"))
    target = agent if names[1] == "self" else int(names[1].removeprefix("mouse"))
    marked = np.zeros(length, bool)
    own = bouts[(bouts.agent_id == agent) & (bouts.target_id == target) & (bouts.action == action)]
    for start, stop in zip(own.start_frame, own.stop_frame, strict=True):
        marked[start:stop] = True
    return marked


def train(videos):
    """Fit a forest to each act, on all but every fourth video, which chooses its threshold."""
    rows = {}
    for number, (row, points, bouts) in enumerate(videos):
        every = round(row.frames_per_second / ROWS_A_SECOND)
        for names, actions in scenes(row).items():
            table = features(points, names, row.frames_per_second)[::every].copy()
            for action in actions:
                marked = labels(bouts, names, action, len(points))[::every]
                rows.setdefault(action, []).append((table, marked, np.full(len(table), number)))
    forests = {}
    for action, pieces in rows.items():
        table, marked, video = map(np.concatenate, zip(*pieces, strict=True))
        spared = video % 4 == 0
        if marked[~spared].any():
            forest = RandomForestClassifier(100, **LEAVES).fit(table[~spared], marked[~spared])
            found = forest.predict_proba(table[spared])[:, 1] > THRESHOLDS[:, None]
            f1 = (found & marked[spared]).sum(1) / (found.sum(1) + marked[spared].sum() + 1)
            forests[action] = forest, THRESHOLDS[f1.argmax()] if f1.any() else 0.5
    return forests


def predict(forests, row, points):
    """Yield a video's bouts; the highest probability over threshold wins a frame."""
    for names, scored in scenes(row).items():
        table = features(points, names, row.frames_per_second)
        actions = [action for action in scored if action in forests]
        ratios = [forests[a][0].predict_proba(table)[:, 1] / forests[a][1] for a in actions]
        winner = np.argmax([np.ones(len(table)), *ratios], axis=0)
        for number, action in enumerate(actions, start=1):
            edges = np.flatnonzero(np.diff(winner == number, prepend=False, append=False))
            yield from ((row.video_id, *names, action, *span) for span in edges.reshape(-1, 2))


def main(training, test, out):
    started = time.perf_counter()
    forests = train(read(Path(training)))
    trained, videos = time.perf_counter(), list(read(Path(test)))
    loaded = time.perf_counter()
    bouts = [bout for row, points, _ in videos for bout in predict(forests, row, points)]
    print(json.dumps({"train_s": trained - started, "predict_s": time.perf_counter() - loaded}))
    columns = ["video_id", "agent_id", "target_id", "action", "start_frame", "stop_frame"]
    pd.DataFrame(bouts, columns=columns).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
