"""`whenwise sleep`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from whenwise.cli.shared import (
    DateOrderOption,
    DecimalOption,
    DeviceOption,
    FoldsOption,
    JobsOption,
    MissingOption,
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

app = new_app("Onset, wake-up and sleep measures for each night, from wrist accelerometers.")

InputsArgument = Annotated[
    list[Path],
    typer.Argument(metavar="INPUT", help="Device files, epoch tables, or folders of them."),
]
_LABELS = typer.Option(metavar="FILE", help="Events, a sleep diary, or a corrected nights.csv.")
LabelsOption = Annotated[Path, _LABELS]
OptionalLabelsOption = Annotated[Path | None, _LABELS]
OptionalModelOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder that train wrote; else the built-in detector."),
]
MethodOption = Annotated[
    Literal["blend", "boosted", "unet"],
    typer.Option(help="Boosted trees on candidate times, a U-Net, or their blend."),
]
TimezoneOption = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="Where the devices were worn, such as Europe/Berlin."),
]
DeviceTimezoneOption = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="Where their clocks were set, if elsewhere; or +02:00."),
]


@app.command(epilog=example("whenwise sleep check study/ --labels diary.csv"))
def check(
    inputs: InputsArgument,
    labels: OptionalLabelsOption = None,
    timezone: TimezoneOption = None,
    device_timezone: DeviceTimezoneOption = None,
    jobs: JobsOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Say what is understood of the files and what is wrong; write nothing."""
    from whenwise import sleep

    with plain_errors():
        result = sleep.check(
            inputs,
            labels=labels,
            timezone=timezone,
            device_timezone=device_timezone,
            jobs=jobs,
            notation=notation(date_order, decimal, missing),
        )
    show(result)


@app.command(
    epilog=example("whenwise sleep predict study/ --timezone Europe/Berlin --out results/")
)
def predict(
    inputs: InputsArgument,
    out: OutOption,
    model: OptionalModelOption = None,
    timezone: TimezoneOption = None,
    device_timezone: DeviceTimezoneOption = None,
    overwrite: OverwriteOption = False,
    jobs: JobsOption = None,
    device: DeviceOption = "auto",
    scheduler: SchedulerOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Measure the sleep of each night. No model is needed."""
    from whenwise import sleep

    with plain_errors():
        result = sleep.predict(
            inputs,
            model=model,
            timezone=timezone,
            device_timezone=device_timezone,
            out=out,
            overwrite=overwrite,
            jobs=jobs,
            device=device,
            scheduler=scheduler,
            notation=notation(date_order, decimal, missing),
        )
    show(result)


@app.command(epilog=example("whenwise sleep train study/ --labels diary.csv --out trained/"))
def train(
    inputs: InputsArgument,
    labels: LabelsOption,
    out: OutOption,
    method: MethodOption = "blend",
    preset: PresetOption = "default",
    time_limit: TimeLimitOption = None,
    folds: FoldsOption = None,
    seed: SeedOption = 0,
    timezone: TimezoneOption = None,
    device_timezone: DeviceTimezoneOption = None,
    overwrite: OverwriteOption = False,
    jobs: JobsOption = None,
    device: DeviceOption = "auto",
    scheduler: SchedulerOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Learn from labelled nights, and score the model on people it has not seen."""
    from whenwise import sleep

    with plain_errors():
        result = sleep.train(
            inputs,
            labels=labels,
            method=method,
            preset=preset,
            time_limit=time_limit,
            folds=folds,
            seed=seed,
            timezone=timezone,
            device_timezone=device_timezone,
            out=out,
            overwrite=overwrite,
            jobs=jobs,
            device=device,
            scheduler=scheduler,
            notation=notation(date_order, decimal, missing),
        )
    show(result)


@app.command(epilog=example("whenwise sleep evaluate results/ --labels diary.csv --out scores/"))
def evaluate(
    predicted: PredictedArgument,
    labels: LabelsOption,
    out: OptionalOutOption = None,
    overwrite: OverwriteOption = False,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    missing: MissingOption = None,
) -> None:
    """Compare predicted nights with labels."""
    from whenwise import sleep

    with plain_errors():
        result = sleep.evaluate(
            predicted,
            labels=labels,
            out=out,
            overwrite=overwrite,
            notation=notation(date_order, decimal, missing),
        )
    show(result)
