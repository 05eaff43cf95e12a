"""A tiny job whose tasks leave a trace, and can be made to hang or to kill their worker."""

import json
import os
import signal
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from whenwise.core.options import Deadline
from whenwise.core.report import Page
from whenwise.core.result import Result, Summary
from whenwise.core.run import open_run

TASKS = 6


@dataclass(repr=False)
class Products(Result):
    values: list

    def summary(self):
        return Summary([f"{len(self.values)} products."])

    def write(self, folder):
        (folder / "tables").mkdir()
        (folder / "tables" / "products.json").write_text(json.dumps(self.values))

    def page(self):
        return Page("Products", self.summary().found)


def multiply(home, factor, deadline, number):
    with (home / "started.log").open("a") as log:
        log.write(f"{number} {os.getpid()}\n")
    if number >= 4 and (home / "hang").exists():
        time.sleep(120)
    if number == 3 and (home / "die").exists():
        if (home / "die").read_text() != "always":
            (home / "die").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return number * factor * int((home / "input.txt").read_text())


def run_job(home, factor=2, jobs=1, overwrite=False, scheduler=None):
    inputs = [home / "input.txt"]
    with open_run(home / "out", overwrite, inputs, jobs, "cpu", scheduler) as run:
        work = partial(multiply, home, factor, Deadline.after(600))
        return run.finish(Products(run.map(work, range(TASKS), "Multiplying")))


def started(home):
    """The task number and process id of each task begun so far."""
    log = home / "started.log"
    lines = log.read_text().splitlines() if log.exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def main():
    run_job(Path(sys.argv[1]), jobs=2)
