"""`whenwise behavior`."""

from pathlib import Path
from typing import Annotated

import typer

from whenwise.cli import shared
from whenwise.cli.shared import example, new_app, notation, plain_errors, show

app = new_app("Who did what to whom, and when, from pose tracks.")

_LABELS_HELP = "BORIS, BENTO or Caltech files, a table of bouts, or a folder of them."

Inputs = Annotated[
    list[Path],
    typer.Argument(metavar="INPUT", help="Pose files, folders of them, or a MABe folder."),
]
Labels = Annotated[Path | None, typer.Option("--labels", metavar="PATH", help=_LABELS_HELP)]
Fps = Annotated[
    float | None,
    typer.Option("--fps", metavar="F", help="Frames per second, where no file gives it."),
]
Metadata = Annotated[
    Path | None,
    typer.Option(
        "--metadata",
        metavar="TABLE",
        help="For each video: fps, scale, lab, group, animal details, scored stretch.",
    ),
]
Names = Annotated[
    Path | None,
    typer.Option(
        "--names", metavar="TABLE", help="Settles names that do not match: kind, name, means."
    ),
]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        "--min-confidence",
        metavar="P",
        help="Points below this count as missing. Default: 0.3, or the model's.",
    ),
]
MaxGap = Annotated[
    float | None,
    typer.Option(
        "--max-gap",
        metavar="SECONDS",
        help="Bridge gaps up to this long. Default: 0.2, or the model's.",
    ),
]


@app.command(epilog=example("whenwise behavior check poses/ --labels scored/ --fps 30"))
def check(
    inputs: Inputs,
    labels: Labels = None,
    fps: Fps = None,
    metadata: Metadata = None,
    names: Names = None,
    min_confidence: MinConfidence = None,
    max_gap: MaxGap = None,
    decimal: shared.DecimalOption = None,
    missing: shared.MissingOption = None,
) -> None:
    """Say what was understood and what is wrong; write nothing."""
    from whenwise import behavior

    with plain_errors():
        result = behavior.check(
            inputs,
            labels=labels,
            fps=fps,
            metadata=metadata,
            names=names,
            min_confidence=min_confidence,
            max_gap=max_gap,
            notation=notation(None, decimal, missing),
        )
        show(result)


@app.command(
    epilog=example(
        "whenwise behavior train poses/ --labels scored/ --fps 30 --out trained",
        "whenwise behavior train poses/ --labels scored/ --fps 30 --from their_model --out ours",
    )
)
def train(
    inputs: Inputs,
    out: shared.OutOption,
    labels: Labels = None,
    fps: Fps = None,
    start_from: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="Adapt this model to a new lab or a new act."),
    ] = None,
    metadata: Metadata = None,
    names: Names = None,
    min_confidence: MinConfidence = None,
    max_gap: MaxGap = None,
    decimal: shared.DecimalOption = None,
    missing: shared.MissingOption = None,
    preset: shared.PresetOption = "default",
    time_limit: shared.TimeLimitOption = None,
    folds: shared.FoldsOption = None,
    seed: shared.SeedOption = 0,
    jobs: shared.JobsOption = None,
    device: shared.DeviceOption = "auto",
    scheduler: shared.SchedulerOption = None,
    overwrite: shared.OverwriteOption = False,
) -> None:
    """Learn acts from scored videos, and test on videos held out."""
    from whenwise import behavior

    with plain_errors():
        result = behavior.train(
            inputs,
            labels=labels,
            fps=fps,
            start_from=start_from,
            metadata=metadata,
            names=names,
            min_confidence=min_confidence,
            max_gap=max_gap,
            notation=notation(None, decimal, missing),
            preset=preset,
            time_limit=time_limit,
            folds=folds,
            seed=seed,
            out=out,
            overwrite=overwrite,
            jobs=jobs,
            device=device,
            scheduler=scheduler,
        )
        show(result)


@app.command(
    epilog=example("whenwise behavior predict poses/ --model trained --fps 30 --out found")
)
def predict(
    inputs: Inputs,
    model: shared.ModelOption,
    out: shared.OutOption,
    fps: Fps = None,
    bin_s: Annotated[
        float, typer.Option("--bin", metavar="SECONDS", help="Bin width in summary_bins.csv.")
    ] = 60,
    metadata: Metadata = None,
    names: Names = None,
    min_confidence: MinConfidence = None,
    max_gap: MaxGap = None,
    decimal: shared.DecimalOption = None,
    missing: shared.MissingOption = None,
    jobs: shared.JobsOption = None,
    device: shared.DeviceOption = "auto",
    scheduler: shared.SchedulerOption = None,
    overwrite: shared.OverwriteOption = False,
) -> None:
    """Find the bouts in each video, and sum them up."""
    from whenwise import behavior

    with plain_errors():
        result = behavior.predict(
            inputs,
            model=model,
            fps=fps,
            bin_s=bin_s,
            metadata=metadata,
            names=names,
            min_confidence=min_confidence,
            max_gap=max_gap,
            notation=notation(None, decimal, missing),
            out=out,
            overwrite=overwrite,
            jobs=jobs,
            device=device,
            scheduler=scheduler,
        )
        show(result)


@app.command(epilog=example("whenwise behavior evaluate found --labels scored/ --out evaluated"))
def evaluate(
    predicted: shared.PredictedArgument,
    labels: Annotated[Path, typer.Option("--labels", metavar="PATH", help=_LABELS_HELP)],
    out: shared.OptionalOutOption = None,
    fps: Fps = None,
    metadata: Metadata = None,
    names: Names = None,
    decimal: shared.DecimalOption = None,
    missing: shared.MissingOption = None,
    overwrite: shared.OverwriteOption = False,
) -> None:
    """Compare predicted bouts with a person's."""
    from whenwise import behavior

    with plain_errors():
        result = behavior.evaluate(
            predicted,
            labels=labels,
            fps=fps,
            metadata=metadata,
            names=names,
            notation=notation(None, decimal, missing),
            out=out,
            overwrite=overwrite,
        )
        show(result)
