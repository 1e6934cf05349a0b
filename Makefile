PYTHON ?= python3
BIN = .venv/bin

.PHONY: serve test lint

serve: .venv/base
	$(BIN)/motionchain serve $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/base
