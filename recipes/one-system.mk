# One system, from raw text to its gain over a baseline. Copy this file as `Makefile` to a folder that has train.en,
# train.ja, dev.en, dev.ja, test.en and test.ja, change what you like, and run `make`. All output goes to build/.

SOURCE = en
TARGET = ja
K = 4
# Options for the trainers, such as --size and --steps, and for mr-filter-bertscore.
BASELINE =
REFINER =
STUDENT = --steps 1000
FILTER =

SHELL = bash
.SHELLFLAGS = -euo pipefail -c
.DELETE_ON_ERROR:

build/scores.txt: build/offline.tsv build/monotonic.tsv
	mr-score --baseline build/offline.tsv build/monotonic.tsv | tee $@

build/train.tsv build/dev.tsv build/test.tsv: build/%.tsv: %.$(SOURCE) %.$(TARGET)
	mkdir -p build
	paste $^ >$@

build/aligned.tsv: build/train.tsv
	mr-align $< >$@

build/reordered.tsv: build/aligned.tsv
	mr-chunk -k $(K) $< | mr-reorder >$@

build/baseline/config.json: build/train.tsv build/dev.tsv
	mr-waitk-train $(BASELINE) --dev build/dev.tsv --overwrite -o $(@D) $<

build/refiner/config.json: build/train.tsv build/baseline/config.json
	mr-nat-train $(REFINER) --init build/baseline --dev build/dev.tsv --overwrite -o $(@D) $<

build/refined.tsv: build/reordered.tsv build/refiner/config.json
	mr-refine --nat build/refiner $< >$@

build/filtered.tsv: build/refined.tsv
	mr-filter-bertscore $(FILTER) $< >$@

# Both models are fine-tuned from the baseline for the same number of steps, so only their corpora differ.
# The filtered corpus also has the pairs that needed no reordering, so it replaces the original one.
build/offline/config.json: build/train.tsv
build/monotonic/config.json: build/filtered.tsv
build/offline/config.json build/monotonic/config.json: build/baseline/config.json
	mr-waitk-train $(STUDENT) -k $(K) --init build/baseline --dev build/dev.tsv --overwrite -o $(@D) $(filter %.tsv,$^)

build/offline.tsv build/monotonic.tsv: build/%.tsv: build/%/config.json build/test.tsv
	mr-translate --model build/$* -k $(K) build/test.tsv >$@
