"""`--scheduler`, on a real Dask scheduler and two worker processes on this machine."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.conftest import ROOT
from tests.core.faulty_job import TASKS, run_job, started
from tests.product.outputs import digests
from whenwise import JOBS
from whenwise.core.parallel import connect

DASK = [sys.executable, "-m", "dask"]
LOCAL_ONLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    card = folder / "scheduler.json"
    commands = [
        [*DASK, "scheduler", "--port", "0"],
        [*DASK, "worker", "--nworkers", "2", "--nthreads", "1", "--local-directory", folder],
    ]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "DASK_LOGGING__DISTRIBUTED": "error"}
    processes = [
        subprocess.Popen([*command, *LOCAL_ONLY, "--scheduler-file", card], env=environment)
        for command in commands
    ]
    try:
        for _ in range(600):
            if card.exists() and card.read_text().endswith("}"):
                break
            time.sleep(0.1)
        address = json.loads(card.read_text())["address"]
        with connect(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield address
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait(60)


def test_a_killed_worker_loses_nothing(scheduler, tmp_path):
    (tmp_path / "input.txt").write_text("10")
    (tmp_path / "die").touch()
    assert run_job(tmp_path, scheduler=scheduler).values == [20 * n for n in range(TASKS)]
    assert not (tmp_path / "die").exists()
    assert os.getpid() not in {pid for _, pid in started(tmp_path)}


@pytest.mark.parametrize("verb", ["train", "predict"])
@pytest.mark.parametrize("job", JOBS)
def test_one_core_two_cores_and_the_cluster_write_the_same_files(
    scheduler, commands, cli, tmp_path, job, verb
):
    places = {"one": ["--jobs", 1], "two": ["--jobs", 2], "cluster": ["--scheduler", scheduler]}
    for name, options in places.items():
        result = cli(*commands[job][verb], *options, "--out", tmp_path / name)
        assert result.exit_code == 0, result.output
    assert digests(tmp_path / "two") == digests(tmp_path / "one")
    assert digests(tmp_path / "cluster") == digests(tmp_path / "one")
