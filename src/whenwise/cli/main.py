"""The `whenwise` command."""

import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from whenwise import JOBS, __version__
from whenwise.cli import behavior, sleep, survival
from whenwise.cli.shared import (
    JobsOption,
    OverwriteOption,
    PlainCommand,
    example,
    new_app,
    plain_errors,
)

app = new_app("Find when things happen in biomedical data: sleep, behaviour and time to event.")
for _name, _job in zip(JOBS, (sleep, behavior, survival), strict=True):
    app.add_typer(_job.app, name=_name)
    for _command in _job.app.registered_commands:
        _command.cls = PlainCommand


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"whenwise {__version__}")
        raise typer.Exit


@app.callback(epilog=example("whenwise demo", "whenwise sleep predict study/ --out results/"))
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


@app.command(epilog=example("whenwise demo sleep --out demo"))
def demo(
    job: Annotated[
        Literal["sleep", "behavior", "survival"] | None,
        typer.Argument(metavar="[JOB]", help="sleep, behavior or survival; all, if not given."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")] = Path(
        "whenwise-demo"
    ),
    jobs: JobsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Simulate data, then train, predict, evaluate and report."""
    reports = []
    with plain_errors():
        for name in [job] if job else JOBS:
            typer.secho(f"{name}, on simulated data", bold=True)
            run_demo = import_module(f"whenwise.{name}").demo
            for result in run_demo(out / name, overwrite=overwrite, jobs=jobs):
                typer.echo(f"  {result.summary().found[0]}")
                reports.append(result.folder / "report.html")
    typer.secho("Reports", bold=True)
    for report in reports:
        typer.echo(f"  {report}")


def main() -> None:
    """Run the command line."""
    # Tasks get one thread each, and idle BLAS threads cost CPU time from the moment they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # No command uses scikit-learn, but the tree libraries spend 0.5 s importing it if they can.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="whenwise")
