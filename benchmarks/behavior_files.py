"""Time the loading of simulated DeepLabCut CSV for a pair at 30 frames a second.

python -m benchmarks.behavior_files [HOURS...]
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import fresh, measure, record
from whenwise.behavior.reading.study import ReadOptions, read_videos

FPS = 30
ANIMALS = ("resident", "intruder")
PARTS = ("nose", "leftear", "rightear", "neck", "center", "lefthip", "righthip", "tailbase")


def write_hours(path: Path, hours: int) -> None:
    """Write positions with all the digits that DeepLabCut prints; a twentieth are unsure."""
    rng, n_frames = np.random.default_rng(0), 3600 * FPS
    columns = [("DLC", a, p, c) for a in ANIMALS for p in PARTS for c in ("x", "y", "likelihood")]
    values = rng.uniform(1, 800, (n_frames, len(columns))).astype(np.float32).astype(np.float64)
    values[:, 2::3] = rng.uniform(0.263, 1, values[:, 2::3].shape)
    header = zip(("scorer", "individuals", "bodyparts", "coords"), *columns, strict=True)
    path.write_text("".join(",".join(row) + "\n" for row in header))
    with path.open("ab") as file:
        for hour in range(hours):
            rows = pl.DataFrame(values, orient="row").with_row_index(offset=hour * n_frames)
            rows.write_csv(file, include_header=False)


def load(path: str) -> None:
    """Print the time from the path to poses with their gaps bridged, without the imports."""
    wall, cpu = time.perf_counter(), time.process_time()
    (video,) = read_videos(path, options=ReadOptions(fps=FPS)).videos
    frames = len(video.poses())
    spent = {"load_s": time.perf_counter() - wall, "load_cpu_s": time.process_time() - cpu}
    print(json.dumps({"frames": frames} | {name: round(s, 2) for name, s in spent.items()}))


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--load"]:
        load(arguments[1])
        return
    rows = []
    for hours in map(int, arguments or [1]):
        path = fresh("behavior_files") / "pair.csv"
        write_hours(path, hours)
        run = measure([sys.executable, "-m", "benchmarks.behavior_files", "--load", path])
        size = {"hours": hours, "file_mb": round(path.stat().st_size / 1e6)}
        rows.append(size | run.json() | run.figures())
        path.unlink()
    record("behavior_files", rows)


if __name__ == "__main__":
    main(sys.argv[1:])
