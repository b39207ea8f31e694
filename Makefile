PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

LOWEST ?= .venv-lowest

.PHONY: demo test test-lowest bench format docs

demo: $(VENV)/.demo
	@PATH="$(BIN):$$PATH" sh examples/demo.sh

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q -n auto

# Only what users install is held at its floor. The tools that test it, and indirect dependencies, are the newest that fit.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --no-deps --no-annotate \
		--extra s3 --extra cluster --output-file $(LOWEST)/floors.txt pyproject.toml
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/floors.txt --editable '.[dev]'
	$(LOWEST)/bin/pytest -q $(or $(ONLY),-n auto)

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ONLY)

format: $(VENV)/.dev
	$(BIN)/ruff check --fix --exit-zero --quiet .
	$(BIN)/ruff format .

docs: $(VENV)/.dev
	$(BIN)/python docs/generate.py
	$(BIN)/python docs/screenshot.py

# The stamp's name is that of the extra which it installs.
$(VENV)/.%: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
