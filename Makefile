PYTHON ?= python3
BIN := .venv/bin
OLDEST ?= .venv-oldest
PYTEST_OPTIONS := --numprocesses auto --dist loadfile -rs

.PHONY: demo test lint integration test-oldest benchmarks test-benchmarks

demo: .venv/.product
	$(BIN)/rarefind demo

test: .venv/.test
	$(BIN)/pytest $(PYTEST_OPTIONS)

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/check-cycles

# JupyterLab and the other heavy libraries without which some tests skip.
integration: .venv/.test
	$(BIN)/pip install --quiet --group integration

# The tests on the oldest versions that pyproject.toml allows. The browser's tests depend on none of them, and the
# manual is written for the newest.
test-oldest: .venv/.product
	$(BIN)/pip install --quiet "uv>=0.8"
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --refresh-package rarefind . --group test
	$(OLDEST)/bin/pytest $(PYTEST_OPTIONS) --ignore-glob "tests/web/test_page*" --ignore tests/test_docs.py

# The peers and tables for `python -m benchmarks` and `python -m training`.
benchmarks: .venv/.benchmarks

test-benchmarks: .venv/.benchmarks
	$(BIN)/python -m benchmarks all --size tiny
	$(BIN)/python -m training --tiny

.venv/.product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test: .venv/.product
	$(BIN)/pip install --quiet --group test
	touch $@

.venv/.lint: .venv/.test
	$(BIN)/pip install --quiet --group lint
	touch $@

.venv/.benchmarks: .venv/.test
	$(BIN)/pip install --quiet --group benchmarks
	$(BIN)/pip install --quiet --no-deps --group tables
	touch $@
