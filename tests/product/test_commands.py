"""What the commands of all three jobs have in common."""

import subprocess
import sys
import time
import zipfile

import pytest

from tests.conftest import ROOT
from tests.product.outputs import digests
from whenwise import JOBS


def test_the_demo_ends_with_the_paths_of_its_reports(demo):
    stages = ("trained", "predicted", "evaluated")
    reports = [demo / job / stage / "report.html" for job in JOBS for stage in stages]
    lines = (demo / "output.txt").read_text().splitlines()
    assert [line.strip() for line in lines[-9:]] == list(map(str, reports))
    assert all(report.is_file() for report in reports)


@pytest.mark.parametrize("content", [None, b"", b"a,b\n1,2\n", bytes(range(256))], ids=range(4))
@pytest.mark.parametrize("verb", ["train", "predict"])
@pytest.mark.parametrize("job", JOBS)
def test_unusable_input_is_named_and_leaves_nothing(commands, cli, tmp_path, job, verb, content):
    if content is not None:
        (tmp_path / "input.csv").write_bytes(content)
    options = commands[job][verb][3:]
    result = cli(job, verb, tmp_path / "input.csv", *options, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert "input.csv" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("job", JOBS)
def test_a_killed_training_resumes_to_the_same_files(commands, cli, tmp_path, job):
    train = [*map(str, commands[job]["train"]), "--jobs", "1", "--out"]
    with subprocess.Popen([sys.executable, "-m", "whenwise", *train, tmp_path / "killed"]) as run:
        while run.poll() is None and not any((tmp_path / "killed").rglob("output.pkl")):
            time.sleep(0.01)
        run.kill()
    assert not list((tmp_path / "killed").glob("[!.]*"))
    for name in ("killed", "whole"):
        assert cli(*train, tmp_path / name).exit_code == 0
    assert digests(tmp_path / "killed") == digests(tmp_path / "whole")


def modules_loaded_by(*arguments):
    code = (
        "import atexit, sys;"
        "atexit.register(lambda: print(*filter(sys.modules.get, list(sys.modules))));"
        "from whenwise.cli.main import main; main()"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return set(output.splitlines()[-1].split())


def test_heavy_libraries_load_only_when_needed(demo, tmp_path):
    assert not modules_loaded_by("sleep", "predict", "--help") & {"numpy", "polars"}
    recording = next((demo / "sleep/data/study").glob("*.csv"))
    loaded = modules_loaded_by("sleep", "predict", recording, "--out", tmp_path)
    assert "polars" in loaded
    assert not loaded & {"torch", "lightgbm", "sklearn"}


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    files = [path for path in (ROOT / "src").rglob("*.*") if "__pycache__" not in path.parts]
    assert {path.relative_to(ROOT / "src").as_posix() for path in files} <= packed
