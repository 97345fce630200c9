PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench

$(INSTALLED): setup.cfg pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/topictrack demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.tracking
	$(BIN)/python -m benchmarks.self_knowledge
	$(BIN)/python -m benchmarks.engagement
	$(BIN)/python -m benchmarks.discovery stories
	$(BIN)/python -m benchmarks.discovery tracking
	$(BIN)/python -m benchmarks.expiry
	$(BIN)/python -m benchmarks.crawler found
	$(BIN)/python -m benchmarks.crawler speed
