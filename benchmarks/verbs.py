"""Every verb of every job, by command and from Python, on simulated data of two sizes.

    python -m benchmarks.verbs [JOB...]

Training uses the `fast` preset. A Python figure is the second call in one process, so it leaves out
imports; it writes no files but the prediction that `evaluate` reads.
"""

import json
import sys
import time
from pathlib import Path

import polars as pl

import whenwise
from benchmarks import harness

SIZES = {"usual": 1, "10x": 10}
PEOPLE, VIDEOS, VIDEO_SECONDS, PATIENTS = 8, 4, 300, 5000

# A verb's first argument, then its options under their Python names.
Call = tuple[Path, dict[str, object]]


def sleep_calls(folder: Path, scale: int) -> dict[str, Call]:
    from whenwise.sleep.demonstration import diary, epoch_table
    from whenwise.sleep.simulate import simulate

    people = simulate(PEOPLE * scale, seed=101)
    (folder / "study").mkdir()
    for person in people:
        epoch_table(person.series).write_csv(folder / "study" / f"{person.series.series_id}.csv")
    diary(people).write_csv(folder / "labels.csv")
    return four_verbs(folder, folder / "study", {"labels": folder / "labels.csv"}, {})


def behavior_calls(folder: Path, scale: int) -> dict[str, Call]:
    from whenwise.behavior.demonstration import write_videos
    from whenwise.behavior.simulate import Lab, simulate_video

    lab, names = Lab("simulated"), [f"video{n}" for n in range(VIDEOS * scale)]
    videos = [simulate_video(lab, name, seconds=VIDEO_SECONDS, seed=101) for name in names]
    write_videos(videos, folder / "poses", folder / "labels.csv")
    return four_verbs(folder, folder / "poses", {"labels": folder / "labels.csv"}, {"fps": lab.fps})


def survival_calls(folder: Path, scale: int) -> dict[str, Call]:
    from whenwise.survival.simulate import simulate

    table = folder / "labels.csv"
    simulate(PATIENTS * scale, seed=101).table.write_csv(table)
    return four_verbs(folder, table, {"time": "months", "event": "died", "id": "patient_id"}, {})


def four_verbs(folder: Path, data: Path, truth: dict, reading: dict) -> dict[str, Call]:
    return {
        "check": (data, truth | reading),
        "train": (data, truth | reading | {"preset": "fast"}),
        "predict": (data, reading | {"model": folder / "train"}),
        "evaluate": (folder / "predict", {"labels": folder / "labels.csv"}),
    }


def time_verb(job: str, verb: str, call: Call, folder: Path) -> dict[str, float]:
    first, options = call
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    out = [] if verb == "check" else ["--out", folder / verb]
    command = harness.whenwise(job, verb, first, *flags, *out)
    arguments = json.dumps([job, verb, first, options], default=str)
    python = harness.measure([sys.executable, "-m", "benchmarks.verbs", "--call", arguments])
    return command.figures() | {"python_s": python.json()["seconds"]}


def call_twice(job: str, verb: str, first: str, options: dict) -> None:
    for _ in range(2):
        started = time.perf_counter()
        getattr(getattr(whenwise, job), verb)(first, **options)
    print(json.dumps({"seconds": round(time.perf_counter() - started, 2)}))


def main(jobs: list[str]) -> None:
    makers = {"sleep": sleep_calls, "behavior": behavior_calls, "survival": survival_calls}
    rows = []
    for job in jobs or whenwise.JOBS:
        for size, scale in SIZES.items():
            folder = harness.fresh(f"verbs/{job}-{size}")
            for verb, call in makers[job](folder, scale).items():
                figures = time_verb(job, verb, call, folder)
                rows.append({"command": f"{job} {verb}", "size": size} | figures)
    helps = [harness.whenwise("--help") for _ in range(5)]
    rows.append({"command": "--help"} | sorted(helps, key=lambda run: run.wall_s)[2].figures())
    growth = pl.col("wall_s") / pl.col("wall_s").first().over("command")
    harness.record("verbs", pl.DataFrame(rows).with_columns(growth=growth.round(1)).to_dicts())


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        call_twice(*json.loads(sys.argv[2]))
    else:
        main(sys.argv[1:])
