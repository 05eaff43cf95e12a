"""The options that the jobs share, and how every command ends."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from whenwise.core.errors import InputError
from whenwise.core.options import DateOrder, DecimalMark, Device, Notation, Preset

if TYPE_CHECKING:
    from whenwise.core.result import Result

SOME_FAILED, UNUSABLE = 1, 2
MOST_WARNINGS_SHOWN = 12

OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the results.")]
OptionalOutOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Folder for scores.json and the report."),
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace what whenwise wrote there before.")
]
ModelOption = Annotated[
    Path, typer.Option("--model", metavar="DIR", help="The folder that train wrote.")
]
PredictedArgument = Annotated[
    Path, typer.Argument(metavar="PREDICTED", help="The folder that predict wrote.")
]
PresetOption = Annotated[Preset, typer.Option("--preset", help="How much work to spend.")]
TimeLimitOption = Annotated[
    float | None,
    typer.Option(
        "--time-limit", metavar="SECONDS", help="End by then, with the best model so far."
    ),
]
FoldsOption = Annotated[
    int | None, typer.Option("--folds", metavar="N", help="Folds for cross-validation.")
]
SeedOption = Annotated[
    int, typer.Option("--seed", metavar="N", help="The same seed gives the same result.")
]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", metavar="N", help="Cores to use; all, if not given.")
]
DeviceOption = Annotated[
    Device, typer.Option("--device", help="Where networks run; auto takes a GPU if there is one.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
]
DateOrderOption = Annotated[
    DateOrder | None, typer.Option("--date-order", help="How to read a date such as 03/04/2024.")
]
DecimalOption = Annotated[
    DecimalMark | None, typer.Option("--decimal", help="The decimal mark, where 1,234 is unclear.")
]
MissingOption = Annotated[
    list[str] | None,
    typer.Option("--missing", metavar="TEXT", help="A cell text that means no value. Repeatable."),
]


class PlainCommand(TyperCommand):
    """A command whose help shows arguments without Python's braces and type names."""

    def get_help(self, ctx: Any) -> str:
        return re.sub(
            r" <(list\[)?[Pp]ath]?>", lambda name: " " * len(name[0]), super().get_help(ctx)
        )

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [re.sub("[{}]", "", piece) for piece in super().collect_usage_pieces(ctx)]


def new_app(description: str) -> typer.Typer:
    """A command group with plain help, which starts far quicker than the coloured kind."""
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def example(*commands: str) -> str:
    """A command's `epilog`; the \\b keeps its lines from being wrapped."""
    return "\b\nExample:\n" + "\n".join(f"  {command}" for command in commands)


def notation(
    date_order: DateOrder | None, decimal: DecimalMark | None, missing: list[str] | None
) -> Notation:
    """The three options on how tables are written, as the Python interface takes them."""
    return Notation(date_order, decimal, tuple(missing or ()))


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with a short message and exit status 2 where the input or the disk is at fault."""
    try:
        yield
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory. Use fewer --jobs, or split the input.")
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(
            f"{where}{error.strerror or error}. Check the permissions and the free space, then "
            "run the same command again; finished work is kept."
        )


def _fail(message: str) -> None:
    typer.secho(f"Error: {_printable(message)}", err=True, fg="red")
    raise typer.Exit(UNUSABLE)


def show(result: Result) -> None:
    """Print what was found, what needs attention and where the files are; exit 1 on failures."""
    summary = result.full_summary()
    for number, line in enumerate(summary.found):
        typer.secho(_printable(line), bold=number == 0)
    _show_tables(result)
    # A check writes no report, so the terminal must hold all that it has to say.
    warnings = summary.attention[:MOST_WARNINGS_SHOWN] if result.folder else summary.attention
    for line in warnings:
        typer.secho(f"! {_printable(line)}", fg="yellow")
    if hidden := len(summary.attention) - len(warnings):
        typer.secho(f"! The report has {hidden} more.", fg="yellow")
    if result.folder:
        names = sorted(p.name + "/" * p.is_dir() for p in result.folder.glob("[!.]*"))
        typer.echo(f"Files in {result.folder}: {', '.join(names[:MOST_WARNINGS_SHOWN])}")
        typer.echo(f"Report: {result.folder / 'report.html'}")
    if result.failed():
        raise typer.Exit(SOME_FAILED)


def _show_tables(result: Result) -> None:
    from whenwise.core.report import format_column
    from whenwise.core.result import Check

    for title, table in result.tables.items() if isinstance(result, Check) else ():
        columns = []
        for column in table:
            cells = [_printable(cell) for cell in (column.name, *format_column(column))]
            align = str.rjust if column.dtype.is_numeric() else str.ljust
            columns.append([align(cell, max(map(len, cells))) for cell in cells])
        typer.secho(f"\n{title}", bold=True)
        for row in zip(*columns, strict=True):
            typer.echo("  " + "  ".join(row).rstrip())


def _printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)
