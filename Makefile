PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/installed

.PHONY: demo test lint man bench

# SRC and TGT reach the script through the environment, so that any file name is safe.
demo: $(READY)
	@PATH="$(BIN):$$PATH" bash demo/run.sh

test: $(READY)
	.venv/bin/python -m pytest

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

man: $(READY)
	.venv/bin/python man/generate.py

bench: $(READY)
	@PATH="$(BIN):$$PATH" python bench/run.py $(if $(DATA),--data "$(DATA)") $(PARTS)

$(READY): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,neural,simuleval]'
	touch $@
