PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: train test test-all lint docs site install

train: $(READY)
	$(BIN)/commgscan train $(or $(ARGS),--preset strict-visual)

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not long' $(ARGS)

test-all: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(READY)
	$(BIN)/python -m tuning.commands.settings_page docs/settings.md
	$(MAKE) site

site: $(READY)
	$(BIN)/mkdocs build

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@echo "Installing Ray, torch and the rest into .venv. This happens once, and takes a few minutes."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[dev]'
	@# On all cores, where pip would use one. With no bytecode, importing RLlib takes twice as long.
	@$(BIN)/python -m compileall -qq -j 0 .venv/lib commgscan rllib_models tuning || true
	@touch $@
