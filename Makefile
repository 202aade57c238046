PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/installed

.PHONY: demo test lint man bench gpu

# SRC and TGT reach the script through the environment, so that any file name is safe.
demo: $(READY)
	@PATH="$(BIN):$$PATH" bash demo/run.sh
	@[ -n "$$SRC$$TGT" ] || PATH="$(BIN):$$PATH" bash demo/models.sh

test: $(READY)
	.venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

man: $(READY)
	.venv/bin/python man/generate.py

bench: $(READY)
	@PATH="$(BIN):$$PATH" python bench/run.py $(if $(DATA),--data "$(DATA)") $(if $(KEEP),--keep "$(KEEP)") $(PARTS)

gpu: $(READY)
	.venv/bin/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch sees no GPU")'
	.venv/bin/python -m pytest tests/test_gpu.py
	@PATH="$(BIN):$$PATH" python bench/run.py gpu

$(READY): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,neural]'
	touch $@
