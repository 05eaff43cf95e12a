import os

import pytest
from filelock import FileLock


@pytest.fixture(scope="session")
def demo(tmp_path_factory, cli):
    """The folder of `whenwise demo`, made once for all test processes."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "demo"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "output.txt").exists():
            result = cli("demo", "--out", folder, "--jobs", 1, "--overwrite")
            assert result.exit_code == 0, result.output
            (folder / "output.txt").write_text(result.output)
    return folder


@pytest.fixture(scope="session")
def commands(demo):
    """For each job, the arguments of a quick `train` and of a `predict` on the demo's data."""
    sleep, poses, cohort = (demo / job / "data" for job in ("sleep", "behavior", "survival"))
    train = {
        "sleep": [sleep / "labelled", "--labels", sleep / "labelled_diary.csv"],
        "behavior": [poses / "poses", "--labels", poses / "scored.csv", "--fps", 30],
        "survival": [cohort / "cohort.csv", "--time", "months", "--event", "died"],
    }
    predict = {
        "sleep": [sleep / "study"],
        "behavior": [poses / "new_poses", "--fps", 30],
        "survival": [cohort / "new_patients.csv"],
    }
    return {
        job: {
            "train": [job, "train", *train[job], "--preset", "fast", "--folds", 2],
            "predict": [job, "predict", *predict[job], "--model", demo / job / "trained"],
        }
        for job in train
    }
