"""What every command returns: something that sums itself up, and writes its own files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from whenwise.core.errors import Failure, counted
from whenwise.core.export import write_csv
from whenwise.core.files import PathLike
from whenwise.core.output import publish
from whenwise.core.report import Bullets, Page, Section, Table, render_summary

MOST_FAILURES_TOLD = 5


@dataclass(frozen=True)
class Summary:
    """A result in a few plain sentences: what was found, and what needs attention."""

    found: Sequence[str]
    attention: Sequence[str] = ()


class Result(ABC):
    """The base of all results. Subclasses are dataclasses made with `repr=False`."""

    failures: Sequence[Failure]
    folder: Path | None = None

    @abstractmethod
    def summary(self) -> Summary:
        """The lines for the terminal and the notebook; failures are added to them."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Write the tables, scores and model into an existing folder."""

    @abstractmethod
    def page(self) -> Page:
        """The content of `report.html`; a section on failures is added to it."""

    def save(self, out: PathLike, overwrite: bool = False) -> Path:
        """Write to `out` all the files that the command line would."""
        self.folder = publish(out, self.write_all, overwrite)
        return self.folder

    def write_all(self, folder: Path) -> None:
        """Write the result's own files, `failures.csv` if an input failed, and the report."""
        self.write(folder)
        page = self.page()
        if failures := self.failed():
            table = pl.DataFrame([{"input": f.source, "reason": f.reason} for f in failures])
            write_csv(table, folder / "failures.csv")
            told = [f"{failure.source}: {failure.reason}" for failure in failures]
            page = page.leading_with(
                f"{counted(len(failures), 'input')} could not be used.",
                Section("Inputs that could not be used", [Bullets(told)]),
            )
        (folder / "report.html").write_text(page.render(), encoding="utf-8", errors="replace")

    def failed(self) -> Sequence[Failure]:
        """The inputs that gave no result; only results of batches have any."""
        return getattr(self, "failures", ())

    def full_summary(self) -> Summary:
        """The summary, with the failed inputs first among what needs attention."""
        summary, failures = self.summary(), self.failed()
        told = [f"{f.source} failed: {f.reason}" for f in failures[:MOST_FAILURES_TOLD]]
        if more := len(failures) - len(told):
            told.append(f"{counted(more, 'more input')} failed.")
        return Summary(summary.found, [*told, *summary.attention])

    def __repr__(self) -> str:
        summary = self.full_summary()
        return "\n".join([*summary.found, *(f"! {line}" for line in summary.attention)])

    def _repr_html_(self) -> str:
        summary = self.full_summary()
        return render_summary(summary.found, summary.attention)


@dataclass(repr=False)
class Check(Result):
    """What `check` understood of the input, with tables by title, and what is wrong with it."""

    found: Sequence[str]
    attention: Sequence[str] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    failures: Sequence[Failure] = ()

    def summary(self) -> Summary:
        return Summary(self.found, self.attention)

    def write(self, folder: Path) -> None:
        """A check has no files but its report."""

    def page(self) -> Page:
        sections = [Section(title, [Table(table)]) for title, table in self.tables.items()]
        return Page("Input check", self.found, self.attention, sections)
