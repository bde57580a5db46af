# Needs only Python 3.11 or later, and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint requirements.lock --editable
# pip would compile on one core, and the libraries' own tests too. Like pip, pass over what fails.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests/' autograder .venv/lib || true
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test pytest lint assignments benchmark lock

demo: .venv/installed
	$(BIN)/gradekit demo

# The checks run beside pytest, whose tests often wait. One failure does not hide the others.
test: .venv/installed-for-tests
	$(MAKE) --no-print-directory --jobs 2 --keep-going pytest lint assignments

pytest: .venv/installed-for-tests
	$(BIN)/pytest --quiet --numprocesses logical --dist loadfile --no-loadscope-reorder

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

assignments: .venv/installed-for-tests
	$(BIN)/gradekit build --check
	$(BIN)/gradekit verify

benchmark: .venv/installed-for-tests
	$(BIN)/python benchmarks/run.py

lock:
	uv pip compile pyproject.toml --extra test --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

.venv/installed: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(INSTALL) .
	$(COMPILE)
	touch $@

.venv/installed-for-tests: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(INSTALL) '.[test]'
	$(COMPILE)
	touch $@ .venv/installed
