"""Eight real cohorts, scored from outside on their `fold` column, beside the peers.

    python -m benchmarks.survival_cohorts [--models default fast cox forest xgboost] [--cohorts pbc]

Every model gets the same training rows and is scored by the same code. The Brier score is
integrated from the 10th to the 80th percentile of the training rows' follow-up.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import DATA, ROOT, fresh, measure, peer, record
from benchmarks.survival_parts import growing_blends
from whenwise import survival
from whenwise.survival.metrics import brier_losses, censoring_curve, concordance

COHORTS = ("pbc", "colon", "metabric", "rotterdam", "framingham", "ebmt2", "support2", "nafld1")
PRESETS = ("fast", "default", "best")
PEERS = ("cox", "forest", "xgboost")
BRIER_TIMES = 50


def read_cohort(name: str) -> pl.DataFrame:
    return pl.read_csv(DATA / "survival" / f"{name}.csv.gz", infer_schema_length=None)


def outcomes(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return table["time"].cast(pl.Float64).to_numpy(), table["event"].to_numpy() == 1


def write_split(folder: Path, train: pl.DataFrame, test: pl.DataFrame) -> Path:
    """Write what a model is given: two tables, and the times to predict for."""
    folder.mkdir()
    train.drop("fold").write_parquet(folder / "train.parquet")
    test.drop("fold").write_parquet(folder / "test.parquet")
    np.save(folder / "times.npy", np.linspace(*np.quantile(train["time"], [0.1, 0.8]), BRIER_TIMES))
    return folder


def run_preset(preset: str, folder: Path, jobs: int | None) -> survival.Training:
    """Train and predict as a peer does, and keep the concordance that training reported."""
    started = time.perf_counter()
    training = survival.train(
        folder / "train.parquet", time="time", event="event", preset=preset, jobs=jobs
    )
    seconds = time.perf_counter() - started
    cohort, risk = training.study.cohort, training.model.risk(folder / "test.parquet")
    np.savez(
        folder / f"{preset}.npz",
        risk=risk,
        survival=training.model.ensemble.survival(risk, np.load(folder / "times.npy")),
        seconds=seconds,
        reported=concordance(cohort.time, cohort.event, training.fitted.risk),
    )
    return training


def run_peer(model: str, folders: list[Path]) -> None:
    if model == "xgboost":  # it is a dependency of whenwise, and so not among the peers' packages
        measure([sys.executable, ROOT / "benchmarks/peers/survival_models.py", model, *folders])
    else:
        peer("survival_models.py", model, *folders)


def score_split(model: str, folder: Path) -> dict[str, float | None]:
    train, test = (outcomes(pl.read_parquet(folder / f"{p}.parquet")) for p in ("train", "test"))
    given, times = np.load(folder / f"{model}.npz"), np.load(folder / "times.npy")
    # Follow-up past the last time asked for makes no difference, and may outlast the training rows.
    followed = np.minimum(test[0], np.nextafter(times[-1], np.inf))
    losses = brier_losses(followed, test[1], censoring_curve(*train), given["survival"], times)
    return {
        "harrell_c": concordance(*test, given["risk"]),
        "reported_c": float(given["reported"]) if "reported" in given else None,
        "brier": losses.mean(),
        "fit_s": float(given["seconds"]),
    }


def run_cohort(name: str, models: list[str], jobs: int | None) -> tuple[list[dict], list[dict]]:
    """Return each model's scores on each fold, and what each part adds in `default`'s first."""
    table, work = read_cohort(name), fresh(f"survival_{name}")
    folders = [
        write_split(work / str(k), table.filter(table["fold"] != k), table.filter(fold=k))
        for k in table["fold"].unique().sort()
    ]
    scores, parts = [], []
    for model in models:
        if model in PEERS:
            run_peer(model, folders)
        else:
            first, *_ = [run_preset(model, folder, jobs) for folder in folders]
        if model == "default":
            time_, event = first.study.cohort.time, first.study.cohort.event
            parts = [
                {"part": part, "cohort": name, "harrell_c": concordance(time_, event, risk)}
                for part, risk in growing_blends(first)
            ]
        scores += [{"cohort": name, "model": model, **score_split(model, f)} for f in folders]
    print(f"{name} is done", file=sys.stderr)
    return scores, parts


def record_by_cohort(name: str, rows: pl.DataFrame, index: str, value: str, digits: int) -> None:
    table = rows.drop_nulls(value).pivot(
        "cohort", index=index, values=value, aggregate_function="mean"
    )
    if len(table):
        table = table.with_columns(mean=pl.mean_horizontal(pl.exclude(index)))
        record(name, table.with_columns(pl.exclude(index).round(digits)).to_dicts())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=PRESETS + PEERS, default=["default", "fast", *PEERS]
    )
    parser.add_argument("--cohorts", nargs="+", choices=COHORTS, default=COHORTS)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    results = [run_cohort(name, options.models, options.jobs) for name in options.cohorts]
    scores = pl.DataFrame([row for rows, _ in results for row in rows], infer_schema_length=None)
    for value, digits in (("harrell_c", 4), ("reported_c", 4), ("brier", 4), ("fit_s", 1)):
        record_by_cohort(f"survival_cohorts_{value}", scores, "model", value, digits)
    if parts := [row for _, rows in results for row in rows]:
        record_by_cohort("survival_cohorts_parts", pl.DataFrame(parts), "part", "harrell_c", 4)


if __name__ == "__main__":
    main()
