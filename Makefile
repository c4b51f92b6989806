PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-quick test-long check docs benchmark

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

# Plans the reference catalog against a saved cloud.
demo: .venv/installed
	$(BIN)/flavorctl plan catalogs/reference --snapshot examples/snapshot.json

# Every test, in two processes. Each starts a lab of its own, which is installed on first use.
test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-quick: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 -m "not lab and not installs"

# The scheduler model against the real scheduler, on 10,000 cases.
test-long: .venv/installed-dev
	FLAVORCTL_CASES=10000 $(BIN)/python -m pytest tests/nova/scheduler/test_differential.py

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict flavorctl
	$(BIN)/lint-imports --no-cache

docs: .venv/installed
	$(BIN)/flavorctl keys --format markdown > docs/keys.md
	$(BIN)/flavorctl rules --format markdown > docs/rules.md
	$(BIN)/python -m tests.picture > docs/plan.svg

# PARTS chooses among offline, peers, ansible, hosts and scale.
benchmark: .venv/installed-dev
	$(BIN)/python -m compileall -q flavorctl
	$(BIN)/python -m benchmarks $(PARTS)
