import json

import pytest

from whenwise import InputError
from whenwise.core.store import open_model, save_model


@pytest.fixture
def model(tmp_path):
    content = {"weights": {1: 0.1, "b": 1e-17}, "name": "Zürich"}
    save_model(tmp_path / "model", "sleep", content, {"trees/a.txt": b"tree"}, 7, {"enmo": "g"})
    return tmp_path / "model"


def edit_manifest(model, **changes):
    manifest = json.loads((model / "manifest.json").read_text())
    (model / "manifest.json").write_text(json.dumps(manifest | changes))


def test_a_model_opens_from_its_own_folder_or_the_one_above(model):
    saved = open_model(model.parent, "sleep")
    assert saved == open_model(model, "sleep")
    assert saved.content == {"weights": {"1": 0.1, "b": 1e-17}, "name": "Zürich"}
    assert (saved.files, saved.seed) == ({"trees/a.txt": b"tree"}, 7)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda model: (model / "trees/a.txt").write_text("Tree"), "trees/a.txt is damaged"),
        (lambda model: (model / "trees/a.txt").unlink(), "trees/a.txt is missing"),
        (lambda model: (model / "manifest.json").write_text("{"), "manifest.json is damaged"),
        (lambda model: (model / "manifest.json").unlink(), "no manifest.json"),
        (lambda model: edit_manifest(model, content={}), "manifest.json has been altered"),
        (lambda model: edit_manifest(model, format_version=99), "version 99, from a newer"),
    ],
)
def test_a_harmed_model_is_refused_by_name(model, harm, message):
    harm(model)
    with pytest.raises(InputError, match=message):
        open_model(model, "sleep")


def test_another_jobs_model_is_refused(model):
    with pytest.raises(InputError, match="This is a sleep model"):
        open_model(model, "survival")
