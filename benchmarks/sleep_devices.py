"""From raw device files to nights, as a whole command with its report.

    python -m benchmarks.sleep_devices [week] [peer] [long] [folder]

`week` times a simulated 100 Hz week in three formats and compares their nights; `peer` times
scikit-digital-health beside it, which needs 7 GB of memory; `long` times 70 days; `folder` times
eight weeks on one core and on two. The files take up to 3 GB, and are deleted afterwards.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from benchmarks.harness import SHARED, Measurement, fresh, peer, record, whenwise

FORMATS = ("cwa", "bin", "gt3x")
PEER_FORMATS = ("cwa", "bin")
REPEATS = 3
FOLDER_WEEKS = 8


@contextmanager
def recordings(days: int, *formats: str) -> Iterator[Path]:
    """A folder with `week.FORMAT` for each format, however many days it lasts."""
    folder = fresh(f"sleep_devices_{days}_days")
    maker = [sys.executable, SHARED / "tools" / "make_week.py", folder]
    subprocess.run([*maker, "--days", str(days), "--formats", *formats], check=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def results_of(path: Path) -> Path:
    """Where an input's results go."""
    return path.with_name(f"{path.name}_results")


def predict(path: Path, *options: object) -> Measurement:
    """The run of median length. Only the first after installing has to compile."""
    command = ("sleep", "predict", path, "--out", results_of(path), "--overwrite", *options)
    runs = sorted((whenwise(*command) for _ in range(REPEATS)), key=lambda run: run.wall_s)
    return runs[REPEATS // 2]


def night_times(path: Path) -> pl.DataFrame:
    """The onset and wake-up that were found for each night."""
    nights = pl.read_csv(results_of(path) / "nights.csv", try_parse_dates=True)
    return nights.select(pl.col("onset", "wakeup").dt.epoch("s"))


def largest_difference_s(ours: pl.DataFrame, other: pl.DataFrame) -> float:
    """Infinite if a night has an answer in only one of the two."""
    if not ours.select(pl.all().is_null()).equals(other.select(pl.all().is_null())):
        return float("inf")
    return max((ours - other).select(pl.all().abs().max()).row(0))


def week(with_peer: bool) -> None:
    """Time each format, and compare its nights with those from the .cwa."""
    rows = []
    with recordings(7, *FORMATS) as folder:
        for suffix in FORMATS:
            path = folder / f"week.{suffix}"
            ours, nights = predict(path), night_times(path)
            row = {"format": suffix, **ours.figures(), "nights": nights["onset"].count()}
            row["from_cwa_s"] = largest_difference_s(nights, night_times(folder / "week.cwa"))
            if with_peer and suffix in PEER_FORMATS:
                theirs = peer("skdh_sleep.py", path)
                row |= {f"skdh_{name}": value for name, value in theirs.figures().items()}
                row["cpu_ratio"] = round(theirs.cpu_s / ours.cpu_s, 1)
            rows.append(row)
    record("sleep_devices_week", rows)


def long() -> None:
    """Time 7 days and 70."""
    rows = []
    for days in (7, 70):
        with recordings(days, "cwa") as folder:
            rows.append({"days": days, **predict(folder / "week.cwa").figures()})
    record("sleep_devices_long", rows)


def folder_of_weeks() -> None:
    """Time a folder with one job and with two."""
    with recordings(7, "cwa") as folder:
        (study := folder / "study").mkdir()
        for number in range(FOLDER_WEEKS):
            shutil.copy(folder / "week.cwa", study / f"{number}.cwa")
        runs = {jobs: predict(study, "--jobs", jobs) for jobs in (1, 2)}
    rows = [
        {"jobs": jobs, **run.figures(), "speed_up": round(runs[1].wall_s / run.wall_s, 2)}
        for jobs, run in runs.items()
    ]
    record("sleep_devices_folder", rows)


def main(parts: list[str]) -> None:
    """Run the parts named, or all."""
    known = ["week", "peer", "long", "folder"]
    if not set(parts) <= set(known):
        sys.exit(__doc__)
    parts = parts or known
    if "week" in parts or "peer" in parts:
        week(with_peer="peer" in parts)
    if "long" in parts:
        long()
    if "folder" in parts:
        folder_of_weeks()


if __name__ == "__main__":
    main(sys.argv[1:])
