"""The manual builds, its examples run, and it names every option."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from tests.conftest import ROOT
from whenwise import JOBS
from whenwise.cli.main import app


def all_commands(command=None, path=()):
    command = command or get_command(app)
    if not hasattr(command, "commands"):
        yield path, command
    for name, below in getattr(command, "commands", {}).items():
        yield from all_commands(below, (*path, name))


def run_examples(page, folder):
    """Run the page's shell blocks one by one, then its Python blocks as one script."""
    blocks = re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.S | re.M)
    shell = [["bash", "-euc", code] for language, code in blocks if language == "bash"]
    script = "\n".join(code for language, code in blocks if language == "python")
    assert script
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in [*shell, [sys.executable, "-c", script]]:
        done = subprocess.run(
            command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"


@pytest.mark.parametrize("job", JOBS)
def test_the_guides_examples_run(job, tmp_path):
    run_examples(ROOT / "docs" / f"{job}.md", tmp_path)


def test_the_readmes_examples_run(demo, tmp_path):
    (tmp_path / "whenwise-demo").symlink_to(demo)
    run_examples(ROOT / "README.md", tmp_path)


def test_the_manual_builds_without_a_broken_link(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_commands_help_has_an_example(cli):
    paths = [path for path, _ in all_commands()]
    assert len(paths) >= 13
    for path in paths:
        assert f"whenwise {' '.join(path)}" in cli(*path, "--help").output.partition("Example:")[2]


def test_the_reference_names_every_option():
    options = {name for _, command in all_commands() for p in command.params for name in p.opts}
    documented = set(re.findall(r"--[a-z-]+", (ROOT / "docs/reference.md").read_text()))
    assert {name for name in options if name.startswith("--")} - documented == set()
