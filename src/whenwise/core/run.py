"""One command's run: where its tasks execute, what it remembers, and where its files go."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike as OsPath
from pathlib import Path
from typing import Any, TypeVar

from whenwise.core import parallel
from whenwise.core.checkpoints import Checkpoints
from whenwise.core.errors import InputError
from whenwise.core.files import PathLike
from whenwise.core.options import Device, check_choice
from whenwise.core.output import Output
from whenwise.core.result import Result

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
SomeResult = TypeVar("SomeResult", bound=Result)


@dataclass
class Run:
    """Runs a job's tasks. `Run()` does them one by one and writes nothing."""

    jobs: int = 1
    wanted_device: Device = "cpu"
    output: Output | None = None
    checkpoints: Checkpoints | None = None
    cluster: Any = None

    @cached_property
    def device(self) -> str:
        """Where networks run, "cpu" or "cuda". Ask only when there is a network to run."""
        if self.wanted_device == "auto":
            return "cuda" if _has_gpu() else "cpu"
        return self.wanted_device

    @property
    def staging(self) -> Path | None:
        """A folder whose files are published with the result, for outputs too big to hold."""
        return self.output.staging if self.output else None

    def map(
        self,
        work: Callable[[Item], Outcome],
        items: Iterable[Item],
        label: str,
        threads: bool = False,
    ) -> list[Outcome]:
        """`work(item)` for each item, in order.

        `work` must be picklable, use one thread, and depend on nothing but its arguments and the
        input files. Set `threads` if it frees the GIL: that spares starting worker processes.
        """
        return list(self.stream(work, items, label, threads))

    def stream(
        self,
        work: Callable[[Item], Outcome],
        items: Iterable[Item],
        label: str,
        threads: bool = False,
    ) -> Iterator[Outcome]:
        """As `map`, but yields the results in order as they come, to keep memory bounded."""
        tasks = list(items)
        kept = self.checkpoints
        keys = kept.keys(work, tasks) if kept else []
        fresh = {n: task for n, task in enumerate(tasks) if not (kept and keys[n] in kept)}
        finishing = self._execute(work, fresh, threads, keys)
        early: dict[int, Outcome] = {}
        with closing(finishing), _progress(label, len(tasks)) as advance:
            for number, task in enumerate(tasks):
                if kept and number not in fresh:
                    yield (kept.load(keys[number]) or (work(task),))[0]
                else:
                    while number not in early:
                        early.update([next(finishing)])
                    yield early.pop(number)
                advance()
            next(finishing, None)  # lets the pool end in good order

    def finish(self, result: SomeResult) -> SomeResult:
        """Publish the result's files, if this run has an output folder."""
        if self.output:
            result.write_all(self.output.staging)
            self.output.commit()
            result.folder = self.output.folder
        return result

    def _execute(
        self, work: parallel.Work, items: parallel.Numbered, threads: bool, keys: Sequence[str]
    ) -> parallel.Finished:
        if not items:
            return
        if self.cluster:
            finished = parallel.run_on_cluster(work, items, self.cluster)
        else:
            finished = parallel.run_locally(work, items, self.jobs, threads)
        for number, outcome in finished:
            if self.checkpoints:
                self.checkpoints.save(keys[number], outcome)
            yield number, outcome


@contextmanager
def open_run(
    out: PathLike | None,
    overwrite: bool = False,
    inputs: Iterable[object] = (),
    jobs: int | None = None,
    device: Device = "auto",
    scheduler: str | None = None,
) -> Iterator[Run]:
    """Check the options and the output folder before any work, and tidy up after it.

    `inputs` are all the files and folders that the command reads, in lists or alone; anything
    else among them, such as a table in memory or None, is passed over.
    """
    check_choice("--device", device, Device)
    if device == "cuda" and scheduler is None and not _has_gpu():
        raise InputError("PyTorch finds no CUDA GPU here", "Use --device cpu or --device auto")
    run = Run(parallel.count_jobs(jobs), device)
    paths = list(_paths_among(inputs))
    with ExitStack() as stack:
        if out is not None:
            run.output = stack.enter_context(Output(out, overwrite, paths))
            run.output.refuse_foreign(["report.html"])
            run.checkpoints = Checkpoints(run.output.work, paths)
        if scheduler is not None:
            run.cluster = parallel.connect(scheduler)
            stack.callback(run.cluster.close)
        yield run


def _paths_among(values: Iterable[object]) -> Iterator[Path]:
    for value in values:
        if isinstance(value, str | OsPath):
            yield Path(value).expanduser().absolute()
        elif isinstance(value, list | tuple):
            yield from _paths_among(value)


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


@contextmanager
def _progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich import progress
    from rich.console import Console

    columns = [
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    ]
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
