"""What every benchmark shares: where the data are, timing a command, and keeping the figures."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import psutil

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("WHENWISE_SHARED", ROOT.parent / "shared"))
DATA = SHARED / "data"
WORK = ROOT / "benchmarks" / "work"
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Measurement:
    """One run of a command, its worker processes included."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str

    def figures(self) -> dict[str, float]:
        """The three costs, rounded, as part of a row for `record`."""
        return {
            "wall_s": round(self.wall_s, 2),
            "cpu_s": round(self.cpu_s, 2),
            "peak_mb": round(self.peak_mb),
        }

    def json(self) -> dict:
        """What the command printed on its last line."""
        return json.loads(self.stdout.splitlines()[-1])


def measure(command: Sequence[object]) -> Measurement:
    """Run `command` to its end. Peak memory is the most that all its processes held at once."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        child = subprocess.Popen([str(part) for part in command], stdout=output, cwd=ROOT)
        process, peak = psutil.Process(child.pid), 0
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(SAMPLE_SECONDS if time.perf_counter() - started > 3 else SAMPLE_SECONDS / 5)
        wall = time.perf_counter() - started
        _, status, usage = ended
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        output.seek(0)
        return Measurement(wall, usage.ru_utime + usage.ru_stime, peak / 1e6, output.read())


def whenwise(*arguments: object) -> Measurement:
    """Time one whenwise command."""
    return measure([sys.executable, "-m", "whenwise", *arguments])


def peer(script: str, *arguments: object) -> Measurement:
    """Time a script of benchmarks/peers in the peers' own environment (`make peers`)."""
    return measure([PEER_PYTHON, ROOT / "benchmarks" / "peers" / script, *arguments])


def fresh(name: str) -> Path:
    """An empty folder for one benchmark's files."""
    shutil.rmtree(WORK / name, ignore_errors=True)
    (WORK / name).mkdir(parents=True)
    return WORK / name


def record(name: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print the rows as a Markdown table, and keep them in benchmarks/work/NAME.json."""
    WORK.mkdir(exist_ok=True)
    (WORK / f"{name}.json").write_text(json.dumps(list(rows), indent=1, default=float))
    style = pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=250,
        fmt_str_lengths=80,
    )
    with style:
        print(
            f"\n{name}\n\n{pl.DataFrame(rows, infer_schema_length=None, strict=False)}", flush=True
        )
