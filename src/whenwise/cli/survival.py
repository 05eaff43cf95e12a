"""`whenwise survival`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from whenwise import survival
from whenwise.cli.shared import (
    DateOrderOption,
    DecimalOption,
    DeviceOption,
    JobsOption,
    MissingOption,
    ModelOption,
    OptionalOutOption,
    OutOption,
    OverwriteOption,
    PredictedArgument,
    PresetOption,
    SchedulerOption,
    SeedOption,
    TimeLimitOption,
    example,
    new_app,
    notation,
    plain_errors,
    show,
)

app = new_app("Risks and survival curves from a table of patients.")


def _column(name: str, meaning: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar="COL", help=meaning)


TableArgument = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE", help="A row for each patient: CSV, Excel, Parquet, SPSS, Stata or SAS."
    ),
]
_TIME = _column("--time", "The follow-up time, in any unit.")
_EVENT = _column("--event", "Whether follow-up ended in the event.")
EventValueOption = Annotated[
    list[str] | None,
    typer.Option(
        "--event-value", metavar="CODE", help="The event's code, if not 1, true or yes. Repeatable."
    ),
]
IdOption = Annotated[str | None, _column("--id", "The patient's id, which the predictions carry.")]
IgnoreOption = Annotated[
    list[str] | None, _column("--ignore", "Leave this column out. Repeatable.")
]
KeepOption = Annotated[
    list[str] | None,
    _column("--keep", "Use it although it looks like an id or like the outcome. Repeatable."),
]
CategoryOption = Annotated[
    list[str] | None, _column("--category", "Read its numbers as categories. Repeatable.")
]
SubgroupOption = Annotated[str | None, _column("--subgroup", "Also score each of its groups.")]
ClusterOption = Annotated[
    str | None,
    _column("--cluster", "Its groups, such as centres, stay whole in folds and intervals."),
]
AtOption = Annotated[
    list[float] | None,
    typer.Option(
        "--at", metavar="T", help="A time of interest, in the unit of --time. Repeatable."
    ),
]


@app.command(epilog=example("whenwise survival check cohort.csv --time months --event died"))
def check(
    table: TableArgument,
    time: Annotated[str | None, _TIME] = None,
    event: Annotated[str | None, _EVENT] = None,
    event_value: EventValueOption = None,
    id: IdOption = None,
    ignore: IgnoreOption = None,
    keep: KeepOption = None,
    category: CategoryOption = None,
    subgroup: SubgroupOption = None,
    cluster: ClusterOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Say how a table is understood and what is wrong with it."""
    with plain_errors():
        result = survival.check(
            table,
            time=time,
            event=event,
            event_value=event_value or (),
            id=id,
            ignore=ignore or (),
            keep=keep or (),
            category=category or (),
            subgroup=subgroup,
            cluster=cluster,
            notation=notation(date_order, decimal, missing),
        )
        show(result)


@app.command(
    epilog=example(
        "whenwise survival train cohort.csv --time months --event died --subgroup sex --out trained"
    )
)
def train(
    table: TableArgument,
    time: Annotated[str, _TIME],
    event: Annotated[str, _EVENT],
    out: OutOption,
    event_value: EventValueOption = None,
    id: IdOption = None,
    ignore: IgnoreOption = None,
    keep: KeepOption = None,
    category: CategoryOption = None,
    subgroup: SubgroupOption = None,
    cluster: ClusterOption = None,
    at: AtOption = None,
    recipe: Annotated[
        Literal["hct"] | None,
        typer.Option("--recipe", help="Recount HLA matches and round ages in a transplant table."),
    ] = None,
    preset: PresetOption = "default",
    time_limit: TimeLimitOption = None,
    folds: Annotated[
        int | None,
        typer.Option(
            "--folds", metavar="N", help="Usually 5; 10 with best, 3 with fast on a large table."
        ),
    ] = None,
    seed: SeedOption = 0,
    jobs: JobsOption = None,
    device: DeviceOption = "auto",
    scheduler: SchedulerOption = None,
    overwrite: OverwriteOption = False,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Train a model and cross-validate it. Every column not named is a feature."""
    with plain_errors():
        result = survival.train(
            table,
            time=time,
            event=event,
            event_value=event_value or (),
            id=id,
            ignore=ignore or (),
            keep=keep or (),
            category=category or (),
            subgroup=subgroup,
            cluster=cluster,
            at=at or (),
            recipe=recipe,
            preset=preset,
            time_limit=time_limit,
            folds=folds,
            seed=seed,
            out=out,
            overwrite=overwrite,
            jobs=jobs,
            device=device,
            scheduler=scheduler,
            notation=notation(date_order, decimal, missing),
        )
        show(result)


@app.command(
    epilog=example(
        "whenwise survival predict new.csv --model trained --at 12 --at 36 --out predicted"
    )
)
def predict(
    table: TableArgument,
    model: ModelOption,
    out: OutOption,
    at: AtOption = None,
    id: IdOption = None,
    jobs: JobsOption = None,
    device: DeviceOption = "auto",
    scheduler: SchedulerOption = None,
    overwrite: OverwriteOption = False,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Predict a risk and a survival curve for every patient."""
    with plain_errors():
        result = survival.predict(
            table,
            model,
            at=at or (),
            id=id,
            out=out,
            overwrite=overwrite,
            jobs=jobs,
            device=device,
            scheduler=scheduler,
            notation=notation(date_order, decimal, missing),
        )
        show(result)


@app.command(
    epilog=example("whenwise survival evaluate predicted --labels outcomes.csv --out evaluated")
)
def evaluate(
    predicted: PredictedArgument,
    labels: Annotated[
        Path, typer.Option("--labels", metavar="TABLE", help="The patients' outcomes.")
    ],
    out: OptionalOutOption = None,
    time: Annotated[str | None, _TIME] = None,
    event: Annotated[str | None, _EVENT] = None,
    event_value: EventValueOption = None,
    subgroup: SubgroupOption = None,
    cluster: ClusterOption = None,
    at: AtOption = None,
    overwrite: OverwriteOption = False,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Score predictions against outcomes. Column names are remembered from training."""
    with plain_errors():
        result = survival.evaluate(
            predicted,
            labels,
            time=time,
            event=event,
            event_value=event_value or (),
            subgroup=subgroup,
            cluster=cluster,
            at=at or (),
            out=out,
            overwrite=overwrite,
            notation=notation(None, decimal, missing),
        )
        show(result)


@app.command(
    epilog=example("whenwise survival explain new.csv --model trained --patient P017 --at 36")
)
def explain(
    table: TableArgument,
    model: ModelOption,
    patient: Annotated[
        str | None,
        typer.Option("--patient", metavar="ID", help="One patient's id, or row number from 0."),
    ] = None,
    at: Annotated[
        float | None,
        typer.Option("--at", metavar="T", help="Explain the chance of the event by then."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Folder for the table and the report."),
    ] = None,
    overwrite: OverwriteOption = False,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Say which columns matter, in a whole table or for one patient."""
    with plain_errors():
        result = survival.explain(
            table,
            model,
            patient=patient,
            at=at,
            out=out,
            overwrite=overwrite,
            notation=notation(date_order, decimal, missing),
        )
        show(result)
