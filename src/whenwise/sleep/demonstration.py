"""``whenwise demo sleep``: the whole job on simulated recordings."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from whenwise.core.export import write_csv
from whenwise.core.files import PathLike
from whenwise.core.output import publish
from whenwise.core.result import Result
from whenwise.sleep.evaluation import evaluate
from whenwise.sleep.series import EVENTS, Series
from whenwise.sleep.simulate import Simulated, Study, simulate
from whenwise.sleep.training import train

LABELLED_PEOPLE, NEW_PEOPLE = 8, 5
STUDY = Study(days=7, epoch_s=10)


def demo(out: PathLike, *, overwrite: bool = False, jobs: int | None = None) -> list[Result]:
    """Simulate a study, train on some of its people, and predict and evaluate on the others."""
    folder = Path(out)
    data = publish(folder / "data", _write_study, overwrite)
    trained = train(
        data / "labelled",
        labels=data / "labelled_diary.csv",
        preset="fast",
        folds=3,
        out=folder / "trained",
        overwrite=overwrite,
        jobs=jobs,
    )
    predicted = trained.model.predict(
        data / "study", out=folder / "predicted", overwrite=overwrite, jobs=jobs
    )
    evaluated = evaluate(
        predicted, labels=data / "study_diary.csv", out=folder / "evaluated", overwrite=overwrite
    )
    return [trained, predicted, evaluated]


def epoch_table(series: Series) -> pl.DataFrame:
    """Write a series as users' epoch tables have it."""
    signals = {name: np.round(values, 4) for name, values in series.signals.items()}
    return pl.DataFrame({"timestamp": series.clock.iso(series.device_time()), **signals})


def diary(people: Sequence[Simulated]) -> pl.DataFrame:
    """Write the true nights as a sleep diary: the evening's date, and two times of day."""
    rows = []
    for person in people:
        series = person.series
        for night in person.labels.nights:
            if night.onset is not None and night.wakeup is not None:
                times = series.local_time([night.onset, night.wakeup])
                evening = (times[0] - np.timedelta64(12, "h")).astype("datetime64[D]")
                rows.append(
                    [series.series_id, str(evening), *(f"{t:%H:%M}" for t in times.tolist())]
                )
    return pl.DataFrame(rows, ["series_id", "date", *EVENTS], orient="row")


def _write_study(folder: Path) -> None:
    people = simulate(LABELLED_PEOPLE + NEW_PEOPLE, STUDY)
    groups = {"labelled": people[:LABELLED_PEOPLE], "study": people[LABELLED_PEOPLE:]}
    for name, group in groups.items():
        write_csv(diary(group), folder / f"{name}_diary.csv")
        for person in group:
            write_csv(epoch_table(person.series), folder / name / f"{person.series.series_id}.csv")
