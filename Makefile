PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.installed

.PHONY: demo quick test lint docs reproduce bench scaling throughput

demo: $(READY)
	rm -rf build/demo && mkdir -p build/demo
	cd build/demo && $(BIN)/relnet demo family
	cd build/demo && $(BIN)/relnet fit --target person --class C3
	cd build/demo && $(BIN)/relnet predict --into predictions

quick: $(READY)
	$(BIN)/pytest -q -n 2 -m "not slow"

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(READY)
	$(BIN)/python docs/make_cli_reference.py > docs/cli.md

reproduce: $(READY)
	$(BIN)/python -m benchmarks.papers $(if $(DATA),--data $(DATA))

bench: $(READY)
	$(if $(DATA),,$(error Name the folder of databases: make bench DATA=folder))
	$(BIN)/python -m benchmarks.compare $(DATA) $(if $(TOOLS),--tools $(TOOLS))

scaling: $(READY)
	$(BIN)/python -m benchmarks.scaling

throughput: $(READY)
	$(BIN)/python -m benchmarks.throughput

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
