"""The whole job on a simulated cohort."""

from pathlib import Path

from whenwise.core.export import write_csv
from whenwise.core.files import PathLike
from whenwise.core.output import publish
from whenwise.core.result import Result
from whenwise.survival.evaluation import evaluate
from whenwise.survival.prediction import predict
from whenwise.survival.simulate import simulate
from whenwise.survival.training import train

TRAINING_PATIENTS, NEW_PATIENTS = 2000, 1000
MONTHS = (12, 36)


def demo(out: PathLike, *, overwrite: bool = False, jobs: int | None = None) -> list[Result]:
    """Write simulated tables to `out`/data, then train, predict and evaluate beside it."""
    folder = Path(out)
    data = publish(folder / "data", _write_tables, overwrite)
    trained = train(
        data / "cohort.csv",
        time="months",
        event="died",
        id="patient_id",
        subgroup="region",
        at=MONTHS,
        preset="fast",
        out=folder / "trained",
        overwrite=overwrite,
        jobs=jobs,
    )
    new, outcomes = data / "new_patients.csv", data / "outcomes.csv"
    predicted = predict(
        new, trained.model, out=folder / "predicted", overwrite=overwrite, jobs=jobs
    )
    evaluated = evaluate(predicted, outcomes, out=folder / "evaluated", overwrite=overwrite)
    return [trained, predicted, evaluated]


def _write_tables(folder: Path) -> None:
    table = simulate(TRAINING_PATIENTS + NEW_PATIENTS).table
    new = table.tail(NEW_PATIENTS)
    write_csv(table.head(TRAINING_PATIENTS), folder / "cohort.csv")
    write_csv(new.drop("months", "died"), folder / "new_patients.csv")
    write_csv(new.select("patient_id", "months", "died"), folder / "outcomes.csv")
