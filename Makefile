PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: docs demo test test-postgres test-spark lint bench bench-speed

$(INSTALLED): setup.cfg pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/topictrack demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2

# The tests that use a store, on a PostgreSQL server that they start on loopback.
test-postgres: $(INSTALLED)
	$(BIN)/pytest -n 2 --postgres

# Needs Java 17 or later.
test-spark: $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[spark]'
	$(BIN)/pytest tests/spark

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.tracking
	$(BIN)/python -m benchmarks.ablation
	$(BIN)/python -m benchmarks.self_knowledge
	$(BIN)/python -m benchmarks.spark quality
	$(BIN)/python -m benchmarks.engagement
	$(BIN)/python -m benchmarks.discovery stories
	$(BIN)/python -m benchmarks.discovery tracking
	$(BIN)/python -m benchmarks.expiry
	$(BIN)/python -m benchmarks.crawler found
	$(BIN)/python -m benchmarks.crawler speed

docs: $(INSTALLED)
	$(BIN)/python -m docs.generate

bench-speed: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed
