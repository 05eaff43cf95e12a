import errno
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.conftest import ROOT
from tests.core.faulty_job import TASKS, Products, run_job, started
from whenwise import InputError
from whenwise.core.files import list_files, unique_names
from whenwise.core.output import publish
from whenwise.core.run import open_run

EXPECTED = [number * 20 for number in range(TASKS)]


@pytest.fixture
def home(tmp_path):
    (tmp_path / "input.txt").write_text("10")
    return tmp_path


def visible(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def interrupt_midway(home, how):
    (home / "hang").touch()
    # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from tests.core.faulty_job import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", code, home], cwd=ROOT) as job:
        wait_for(lambda: len(started(home)) == TASKS)
        wait_for(lambda: len(list((home / "out").rglob("metadata.json"))) == 4)
        job.send_signal(how)
        job.wait(60)
    workers = {pid for _, pid in started(home)}
    wait_for(lambda: not any(map(is_running, workers)))
    (home / "hang").unlink()
    (home / "started.log").unlink()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_no_results_and_no_workers_and_resumes(home, how):
    interrupt_midway(home, how)
    assert visible(home / "out") == []
    assert run_job(home).values == EXPECTED
    assert [number for number, _ in started(home)] == [4, 5]
    assert sorted(path.name for path in (home / "out").iterdir()) == [
        ".whenwise.json",
        "report.html",
        "tables",
    ]


@pytest.fixture
def after_full_disk(home, monkeypatch):
    def full_disk(self):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Products, "page", full_disk)
        run_job(home)
    (home / "started.log").unlink()
    return home


def test_a_full_disk_leaves_no_file_and_loses_no_work(after_full_disk):
    assert visible(after_full_disk / "out") == []
    assert run_job(after_full_disk).values == EXPECTED
    assert started(after_full_disk) == []


def test_changed_options_never_reuse_work(after_full_disk):
    assert run_job(after_full_disk, factor=3).values[1] == 30


def test_changed_inputs_never_reuse_work(after_full_disk):
    (after_full_disk / "input.txt").write_text("11")
    assert run_job(after_full_disk).values[1] == 22


def test_damaged_work_is_done_again(after_full_disk):
    for kept in (after_full_disk / "out").rglob("output.pkl"):
        kept.write_bytes(b"")
    assert run_job(after_full_disk).values == EXPECTED


def test_a_dead_worker_is_replaced(home):
    (home / "die").touch()
    assert run_job(home, jobs=2).values == EXPECTED


def test_a_task_that_always_kills_its_worker_ends_in_a_message(home):
    (home / "die").write_text("always")
    with pytest.raises(InputError, match="fewer --jobs"):
        run_job(home, jobs=2)
    assert list((home / "out").rglob("output.pkl"))


def test_overwrite_is_needed_and_removes_only_our_files(home):
    run_job(home)
    (home / "out/tables/mine.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        run_job(home, factor=3)
    assert json.loads((home / "out/tables/products.json").read_text()) == EXPECTED
    publish(home / "out", lambda folder: (folder / "new.txt").touch(), overwrite=True)
    assert visible(home / "out") == ["new.txt", "tables"]
    assert visible(home / "out/tables") == ["mine.txt"]


@pytest.mark.parametrize("name", ["report.html", "tables/products.json", "tables"])
def test_a_file_that_is_not_ours_is_never_replaced(home, name):
    (home / "out" / name).parent.mkdir(parents=True)
    (home / "out" / name).write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        run_job(home, overwrite=True)
    assert (home / "out" / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["", "tables", "tables/products.json"])
def test_earlier_results_that_are_now_inputs_are_never_replaced(home, name):
    run_job(home)
    with (
        pytest.raises(InputError, match="an input"),
        open_run(home / "out", True, [home / "out" / name]),
    ):
        pass


def test_an_edited_record_cannot_remove_files_elsewhere(home):
    run_job(home)
    record = {"complete": True, "files": ["../input.txt", str(home / "input.txt")]}
    (home / "out/.whenwise.json").write_text(json.dumps(record))
    publish(home / "out", lambda folder: (folder / "new.txt").touch(), overwrite=True)
    assert (home / "input.txt").exists()


def test_a_publish_cut_short_is_completed_by_the_same_command(home, monkeypatch):
    replace = Path.replace

    def fail_at_the_report(path, target):
        if path.name == "report.html":
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", fail_at_the_report)
        run_job(home)
    assert visible(run_job(home).folder) == ["report.html", "tables"]


def test_bad_input_leaves_no_folder(home):
    with pytest.raises(InputError), open_run(home / "out"):
        raise InputError("Bad", "Mend it")
    assert not (home / "out").exists()


def test_results_inside_an_input_folder_are_not_taken_for_input(home):
    run_job(home)
    for name in ("a.JSON", "._a.json", "~$a.json"):
        (home / name).touch()
    assert list_files([home, home / "a.JSON"], [".json"]) == [home / "a.JSON"]
    (home / "out/mine.json").touch()
    assert list_files(home / "out", [".json"]) == [home / "out/mine.json"]


def test_output_names_are_safe_and_distinct():
    assert unique_names(["a", "A", "../x", "con", ""]) == ["a", "A_2", "_._x", "_con", "_"]
