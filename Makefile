# Each target sets up what it needs. `make test PYTHON=python3.13` picks another interpreter.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs benchmarks peers constraints

demo: .venv/installed
	$(BIN)/whenwise demo --overwrite

test: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

benchmarks: .venv/installed-dev peers
	$(BIN)/python -m benchmarks

peers: .venv-peers/installed

# Needs uv. Pins stay as they are unless pyproject.toml rules them out.
constraints:
	echo "torch==2.13.0; sys_platform != 'darwin'" | uv pip compile pyproject.toml --constraint - \
		--all-extras --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file constraints.txt

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# The peers have their own environment: some are GPL, and their pins clash with ours.
.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@
