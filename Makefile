PYTHON ?= python3
READY := .venv/installed
IN_VENV := PATH="$$PWD/.venv/bin:$$PATH"

# A value on the command line is text: Make must not expand a $(...) in a file's name.
$(foreach name,$(filter-out PYTHON,$(.VARIABLES)),$(if $(filter command,$(origin $(name))), \
    $(eval export override $$(name) := $$(value $$(name)))))
sample := $(if $(value TRAIN)$(value DEV)$(value TEST),,TRAIN=build/sample/train.tsv DEV=build/sample/dev.tsv TEST=build/sample/test.tsv)

.PHONY: demo test study soak oldest lint man bench gpu

# SRC and TGT reach the script through the environment, so that any file name is safe.
demo: $(READY)
	@$(IN_VENV) bash demo/run.sh
	@[ -n "$$SRC$$TGT" ] || $(IN_VENV) bash demo/models.sh

test: $(READY)
	.venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

# Without a corpus of yours, on the synthetic sample.
study: $(READY) $(if $(sample),build/sample/train.tsv)
	@$(IN_VENV) $(MAKE) -f recipes/Makefile $(sample)

build/sample/train.tsv: | $(READY)
	mkdir -p $(@D)
	.venv/bin/python demo/sample.py 3200 | awk -v to=$(@D)/ '{ print >(to (NR <= 100 ? "dev.tsv" : NR <= 200 ? "test.tsv" : "rest")) }'
	mv $(@D)/rest $@

soak: demo
	.venv/bin/python -m pytest --numprocesses auto --maxprocesses 4 -m soak
	NUMBA_BOUNDSCHECK=1 .venv/bin/python -m pytest tests/chunk tests/stream/test_properties.py tests/align/test_align_model.py \
	    tests/measure/test_order.py tests/models/test_models.py::test_attention_for_decoding_equals_torchs
	NUMBA_BOUNDSCHECK=1 FUZZ_SECONDS=600 .venv/bin/python -m pytest --numprocesses 4 -rP tests/stream/test_fuzz.py
	$(MAKE) oldest

# The oldest torch that setup.cfg accepts. PyPI's build takes 5 GB; OLDEST may name an environment that has another.
OLDEST ?= build/oldest
oldest:
	[ -x "$(OLDEST)/bin/python" ] || $(PYTHON) -m venv "$(OLDEST)"
	"$(OLDEST)/bin/python" -m pip install --quiet --editable '.[neural]' pytest "torch==$$(sed -n 's/^ *torch>=//p' setup.cfg).*"
	"$(OLDEST)/bin/python" -m pytest $(addprefix tests/,align/test_encoder.py decode filter gpu models refine/test_refine.py train)

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

man: $(READY)
	.venv/bin/python man/generate.py

bench: $(READY)
	@$(IN_VENV) python bench/run.py $${DATA:+--data="$$DATA"} $${KEEP:+--keep="$$KEEP"} $(PARTS)

gpu: $(READY)
	.venv/bin/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch sees no GPU")'
	.venv/bin/python -m pytest tests/cli/test_gpu.py
	@$(IN_VENV) python bench/run.py gpu

$(READY): setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,llm,neural]'
	touch $@
