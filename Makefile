# Needs only Python 3.11 or later, and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test benchmark lock

demo: .venv/installed
	$(BIN)/gradekit demo

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/gradekit build --check
	$(BIN)/gradekit verify
	$(BIN)/pytest --numprocesses logical --dist loadfile

benchmark: .venv/installed-for-tests
	$(BIN)/python benchmarks/run.py

lock:
	uv pip compile pyproject.toml --extra test --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

.venv/installed: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-for-tests: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(INSTALL) '.[test]'
	$(BIN)/python -m compileall -q autograder
	touch $@ .venv/installed
