PYTHON ?= python3
BIN := .venv/bin
RELEASES ?= yoga 2024.1 2025.1 2026.2
CASES ?= 2000
PLANS ?= 100
DIFFERENTIAL := tests/nova/scheduler/test_differential.py tests/simulate/test_differential.py
QUICK := -m "not lab and not installs"

.PHONY: install demo tutorial test test-quick test-long test-moves test-releases test-oldest-release test-oldest-python check docs benchmark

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

# Opens a shell with a practice cloud for docs/tutorial.md, or with PAGE=drain-a-host for that page of docs/how-to.
tutorial: .venv/installed-dev
	@$(BIN)/python -m tests.docs.practice $(PAGE)

# Every test, in two processes. Each starts a lab of its own, which is installed on first use.
test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# Unit and seeded property tests.
test-quick: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 $(QUICK)

# Every test on each release in turn. With FLAVORCTL_LAB_DATABASE=mariadb, the labs run on MariaDB.
test-releases: $(RELEASES:%=test-on-%)

test-on-%: .venv/installed-dev
	FLAVORCTL_LAB_RELEASE=$* $(MAKE) test

# The scheduler model against the real scheduler of each release. `make -j2` runs two at once.
test-long: $(RELEASES:%=test-long-on-%)

test-long-on-%: .venv/installed-dev
	FLAVORCTL_LAB_RELEASE=$* FLAVORCTL_CASES=$(CASES) $(BIN)/python -m pytest $(DIFFERENTIAL) tests/simulate/test_refusals_live.py

# Nova carries out every step of random move plans, and brute force looks for shorter ones.
test-moves: .venv/installed-dev
	FLAVORCTL_PLANS=$(PLANS) $(BIN)/python -m pytest tests/audit/test_moves_live.py tests/render/test_move_script_live.py
	FLAVORCTL_CASES=$(CASES) $(BIN)/python -m pytest tests/simulate/moves/test_brute_force.py

# The main job, from an empty folder and from the reference catalog, and a short differential run.
test-oldest-release: .venv/installed-dev
	FLAVORCTL_LAB_RELEASE=yoga FLAVORCTL_CASES=100 $(BIN)/python -m pytest $(DIFFERENTIAL) \
		tests/docs/test_on_the_lab.py::test_the_readme_takes_a_new_user_from_an_empty_folder_to_a_proven_cloud \
		tests/docs/test_on_the_lab.py::test_init_takes_a_new_user_from_an_empty_cloud_to_a_proven_one \
		tests/apply/test_live.py::test_servers_of_the_reference_catalog_land_on_their_own_class

test-oldest-python: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python "$$($(BIN)/python -c 'from tests.lab.programs import python; print(python("3.10"))')" \
		.venv/python-3.10
	$(BIN)/uv pip install --quiet --python .venv/python-3.10 --editable '.[dev]'
	.venv/python-3.10/bin/python -m pytest $(QUICK)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict flavorctl
	$(BIN)/lint-imports --no-cache

docs: .venv/installed
	$(BIN)/python -m tests.docs.generated_pages
	$(BIN)/python -m tests.docs.picture > docs/plan.svg

# PARTS chooses among offline, access, running, hspace, peers, ansible, hosts and scale.
benchmark: .venv/installed-dev
	$(BIN)/python -m compileall -q flavorctl
	$(BIN)/python -m benchmarks $(PARTS)
