PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test test-slow test-cluster lint format bench-parsers bench-analysis bench-comparisons setup

run: $(READY)
	@$(BIN)/vlmcal run config.yaml

test: $(READY)
	$(BIN)/pytest -m "not slow and not cluster"

test-slow: $(READY)
	$(BIN)/pytest -m slow

test-cluster: $(READY)
	$(BIN)/pytest -m cluster

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules

bench-parsers: $(READY)
	$(BIN)/python benchmarks/parsers.py

bench-analysis: $(READY)
	PYTHONPATH=tests $(BIN)/python benchmarks/analysis.py

bench-comparisons: $(READY)
	$(BIN)/python benchmarks/comparisons.py

setup: $(READY)

$(READY): pyproject.toml envs/pins.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("vlmcal needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement envs/pins.txt --editable ".[demo,dev]"
	@touch $@
