# Every target does its own set-up, in .venv, from Python 3.11 or newer. uv is used if it is there.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run chat test test-slow test-live lint bench constraints

run: $(INSTALLED)
	$(BIN)/keepwell lab --samples

chat: $(INSTALLED)
	$(BIN)/keepwell docs add src/keepwell/samples
	$(BIN)/keepwell chat

test: $(INSTALLED)-dev
	$(BIN)/python tests/fetch_models.py
	$(BIN)/python -m tests.support.npm
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

test-slow: $(INSTALLED)-dev
	$(BIN)/python tests/fetch_models.py --slow
	$(BIN)/python -m tests.fetch_local_model
	$(BIN)/pytest -m slow $(ARGS)

# Against a real model, with your key. The other tests' settings would keep it to loopback.
test-live: $(INSTALLED)-dev
	$(if $(MODEL),KEEPWELL_MODEL='$(MODEL)') $(BIN)/pytest --confcutdir tests/live --timeout 1800 -v tests/live/contract.py $(ARGS)

lint: $(INSTALLED)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

WITH_DATA := locomo prefeval mentions handbook xquad forgetting.precision
WITHOUT_DATA := policy safety tidying search_speed large_search cost cache
bench: $(INSTALLED)-dev
	@test -n "$(DATA)" || { echo "Name the data: make bench DATA=folder. See docs/benchmarks.md."; exit 2; }
	for name in $(WITH_DATA); do $(BIN)/python -m benchmarks.$$name --data "$(DATA)" || exit 1; done
	for name in $(WITHOUT_DATA); do $(BIN)/python -m benchmarks.$$name || exit 1; done

# Needs uv. Names and versions only, so that no download address is committed.
constraints:
	uv pip compile pyproject.toml --extra dev --no-annotate --no-header \
		--quiet -o constraints.txt $(ARGS)

INSTALL := $(if $(shell command -v uv),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Keepwell needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(if $(shell command -v uv),uv venv --quiet --seed --python $(PYTHON),$(PYTHON) -m venv) .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a minute or two."
	$(INSTALL) --quiet -c constraints.txt -e .
	@touch $@

$(INSTALLED)-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --quiet -c constraints.txt -e '.[dev]'
	@touch $@ $(INSTALLED)
