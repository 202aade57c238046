PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/installed

.PHONY: demo test study soak lint man bench gpu

# SRC and TGT reach the script through the environment, so that any file name is safe.
demo: $(READY)
	@PATH="$(BIN):$$PATH" bash demo/run.sh
	@[ -n "$$SRC$$TGT" ] || PATH="$(BIN):$$PATH" bash demo/models.sh

test: $(READY)
	.venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

# Without a corpus of yours, on the synthetic sample.
study: $(READY) $(if $(TRAIN)$(DEV)$(TEST),,build/sample/train.tsv)
	@PATH="$(BIN):$$PATH" $(MAKE) -f recipes/Makefile $(if $(TRAIN)$(DEV)$(TEST),,TRAIN=build/sample/train.tsv DEV=build/sample/dev.tsv TEST=build/sample/test.tsv)

build/sample/train.tsv: | $(READY)
	mkdir -p $(@D)
	.venv/bin/python demo/sample.py 3200 | awk -v to=$(@D)/ '{ print >(to (NR <= 100 ? "dev.tsv" : NR <= 200 ? "test.tsv" : "rest")) }'
	mv $(@D)/rest $@

soak: $(READY)
	.venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 -m soak
	NUMBA_BOUNDSCHECK=1 FUZZ_SECONDS=600 .venv/bin/python -m pytest --numprocesses 4 -rP tests/test_fuzz.py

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
