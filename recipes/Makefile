# The study of Han et al. (WMT 2021), from a corpus to a table and a plot. docs/recipes.md has the variables.
#
#     make -f recipes/Makefile -j 2 PROFILE=cpu TRAIN="train.en train.ko" DEV=dev.tsv TEST=test.tsv OUT=build/enko

here := $(dir $(lastword $(MAKEFILE_LIST)))

PROFILE = smoke
OUT = build/$(PROFILE)
TRAIN =
DEV =
TEST =
ONLINE =
SWAP =
SPLIT = test
SHARDS = 1
LAUNCH =
TRAINER =
PRECISION = auto

SHELL = bash
.SHELLFLAGS = -euo pipefail -c

$(if $(wildcard $(here)profiles/$(PROFILE).mk),,$(error no such PROFILE: $(PROFILE); choose smoke, cpu or paper))
include $(here)profiles/$(PROFILE).mk $(here)check.mk $(here)names.mk $(here)settings.mk

MAKEFLAGS += --no-builtin-rules
.SECONDEXPANSION:
.DEFAULT_GOAL = results
.PHONY: results corpora
export PATH := $(PATH):$(abspath $(here)../.venv/bin)
export SHARDS LAUNCH

# torch's threads wait by spinning, so jobs on this machine share the cores out.
ifeq ($(LAUNCH)$(TRAINER)$(OMP_NUM_THREADS),)
cores := $(shell nproc)
jobs = $(if $(filter -j,$(MAKEFLAGS)),$(cores),$(or $(patsubst -j%,%,$(filter -j%,$(MAKEFLAGS))),1))
export OMP_NUM_THREADS = $(shell echo $$(($(cores) > $(jobs) ? $(cores) / $(jobs) : 1)))
endif

# A file gets its name only once it is whole, since a Make that is killed cleans nothing up.
save = >$@.part && mv $@.part $@
sharded = $(here)in-shards $@ $(call quote,$1) $^
evenly = awk -v wanted=$1 -v lines=$$(wc -l <$2) -f $(here)evenly.awk $2
train = $(TRAINER) mr-$1-train --dev $(OUT)/dev/pairs.tsv --overwrite -o $(@D)
start_from = $(if $(FINE_TUNE),--init,--vocab-from) $(dir $1)
neural = --precision $(PRECISION)

teacher := $(OUT)/teacher/config.json
baseline := $(OUT)/baseline/config.json
refiner := $(OUT)/refiner/config.json
aligner := $(OUT)/aligner
texts := $(root)/pairs.tsv $(OUT)/dev/pairs.tsv

### Tokenise

input.train := TRAIN
input.dev := DEV
input.test := TEST
input.online := ONLINE
sets := train dev test $(if $(ONLINE),online)

$(sets:%=$(OUT)/%/raw.tsv): $(OUT)/%/raw.tsv: $$(call uses,$$(input.$$*) SWAP)
	@mkdir -p $(@D)
	$(here)read-pairs $(if $(SWAP),target$(comma)source,source$(comma)target) $($(input.$*)) $(save) \
	    || { rm $<; exit 1; }

$(sets:%=$(OUT)/%/pairs.tsv): %/pairs.tsv: %/raw.tsv
	$(call sharded,mr-tokenize)

### Models of the original corpus

$(aligner): $(root)/pairs.tsv
	$(call evenly,4000000,$<) | mr-align --on-error pass --segment none --save $@ >/dev/null

$(teacher): private jobs = 1
$(teacher): $(texts) $(call uses,TEACHER)
	$(call train,nmt) $(TEACHER) $<

$(baseline): $(texts) $(teacher) $(call uses,BASELINE)
	$(call train,waitk) --init $(dir $(teacher)) $(BASELINE) $<

$(refiner): $(root)/$(REFINER_CORPUS:%=%/)pairs.tsv $(texts) $(teacher) $(call uses,REFINER REFINER_CORPUS FINE_TUNE)
	$(call train,nat) $(call start_from,$(teacher)) $(REFINER) $<

### Corpora. A folder named STAGE-ARGUMENT-... holds what that stage makes of its parent's pairs.

cap.make = $(call evenly,$(call argument,1),$<) $(save)

distil.needs = $(teacher) $(call uses,PRECISION)
distil.make = $(call sharded,mr-translate --model $(dir $(teacher)) --beam 5 $(neural))

pseudo.needs = $(distil.needs)
pseudo.make = $(call sharded,mr-translate --model $(dir $(teacher)) -k $(call argument,1) $(neural))

reorder = $(call sharded,cut -f1-2 | mr-align --model $(aligner) | mr-chunk $1 | mr-reorder $2)
align.needs = $(aligner)
align.make = $(call reorder,--min $(or $(call argument,1),$(call commas,2/2 2/3 3/2 3/3)),--changed --unique)

fixed.needs = $(aligner)
fixed.make = $(call reorder,--mode fixed --size $(call argument,1))

optimal.needs = $(aligner) $(OUT)/rate
optimal.make = $(call reorder,--mode optimal -k $(call argument,1) --rate $(file <$(OUT)/rate),--changed)

voter = $(if $(FINE_TUNE),$(baseline),$(call model,offline,$(call argument,3))/config.json)
vote = --alpha $(call argument,2) --at $(dir $(voter)) --at-k $(call argument,3)
refined.needs = $(refiner) $(call uses,PRECISION) $(if $(call argument,2),$(voter))
refined.make = $(call sharded,mr-refine --nat $(dir $(refiner)) $(if $(call argument,2),$(vote)) $(neural) \
    --prefix $(patsubst both,fixed$(comma)free,$(call argument,1)))

scored.needs = $(call uses,SCORER PRECISION)
scored.make = $(call sharded,mr-filter-bertscore --score-only $(SCORER) $(neural))

kept.needs = $(call uses,FILTER)
kept.make = awk '$(if $(call argument,1),/\tmr:variant=([^\t]*$(comma))?$(call argument,1)(\t|$$)/,1)' $< \
    | mr-filter-bertscore $(FILTER) $(save)

mix.needs = $(root)/pairs.tsv
mix.make = $(here)mix-in $(call argument,1) $(root)/pairs.tsv $< $(save)

corpora: $(leaves:%=%/pairs.tsv)

$(corpora:%=%/pairs.tsv): %/pairs.tsv: $$(dir $$*)pairs.tsv $$($$(stage).needs)
	@mkdir -p $(@D)
	$($(stage).make)

### Train, and choose on the dev set

start := $(if $(FINE_TUNE),$(baseline),$(teacher))

$(models:%=%/config.json): %/config.json: $(texts) $$(dir $$*)pairs.tsv $(start) $(call uses,STUDENT FINE_TUNE)
	$(call train,waitk) $(call start_from,$(start)) $(STUDENT) -k $(call argument,1) --seed $(call argument,2) \
	    $(call distinct,$(root)/pairs.tsv $(dir $*)pairs.tsv)

$(dev_scores): %.bleu: $$(@D)/config.json
	mr-translate --model $(@D) -k $(notdir $*) $(OUT)/dev/pairs.tsv | mr-score | awk '$$1 == "bleu" { print $$2 }' $(save)

# The first of the best, as a path within OUT.
$(points:%=%/choice): %/choice: $$(rivals:=/config.json) $$(call dev_scores_of,$$(rivals),$$(k)) \
        $(call uses,CANDIDATES ADDED ONE_MODEL ONE_K)
	@mkdir -p $(@D)
	for model in $(rivals:$(OUT)/%=%); do echo $(if $(word 2,$(rivals)),$$(<$(OUT)/$$model/$(k).bleu),0) $$model; done \
	    | LC_ALL=C sort -s -k1,1gr | awk 'NR == 1 { print $$2 }' $(save)

### Translate and measure

realign = mr-align --segment none --encoder $(ENCODER) $(neural)

$(points:%=%/$(SPLIT).tsv): %/$(SPLIT).tsv: %/choice $(OUT)/$(SPLIT)/pairs.tsv
	mr-translate --model $(OUT)/$$(<$<) -k $(k) $(word 2,$^) $(save)

$(points:%=%/$(SPLIT).json): %/$(SPLIT).json: %/$(SPLIT).tsv
	mr-score --json $< $(save)

$(OUT)/online/same-sources: $(OUT)/online/pairs.tsv $(OUT)/test/pairs.tsv
	@cmp -s <(cut -f1 $<) <(cut -f1 $(word 2,$^)) || { echo "ONLINE must have the sources of TEST" >&2; exit 1; }
	@touch $@

# All of a system's outputs in one run, and by source, which is then encoded once.
$(systems:%=$(OUT)/systems/%/$(SPLIT).links): $(OUT)/systems/%/$(SPLIT).links: \
        $$(addsuffix /$(SPLIT).tsv,$$(call points_of,$$*)) $(call uses,ENCODER PRECISION MEASURED KS)
	for k in $(call ks_of,$*); do $(call evenly,$(MEASURED),$(@D)/$$k/$(SPLIT).tsv) | cut -f1-2 \
	    | sed "s/$$/\t\tmr:k=$$k/"; done | LC_ALL=C sort | $(realign) $(save)

$(points:%=%/$(SPLIT).tau.json): %/$(SPLIT).tau.json: $$(dir $$*)$(SPLIT).links
	awk '/\tmr:k=$(k)(\t|$$)/' $< | mr-tau --json $(save)

$(leaves:%=%/sample.links): %/sample.links: %/pairs.tsv $(call uses,ENCODER PRECISION MEASURED)
	$(call evenly,$(MEASURED),$<) | cut -f1-2 | $(realign) $(save)

$(OUT)/rate: $(root)/pairs.tsv
	awk -F '\t' '{ s += split($$1, a, " "); t += split($$2, a, " ") } END { printf "%.0f/%.0f", t, s }' $< $(save)

# Three objects: the order at a rate of 1 and at the corpus's, and the repetition.
$(leaves:%=%/measures.jsonl): %/measures.jsonl: %/sample.links %/pairs.tsv $(OUT)/rate $(call uses,KS)
	{ for rate in 1 $$(<$(OUT)/rate); do mr-tau --json -k $(call commas,$(KS)) --rate $$rate $<; done; \
	    mr-seqrep --json $*/pairs.tsv; } $(save)

### Report

# The report is made by the Python that the commands are installed in.
online := $(and $(ONLINE),$(filter test,$(SPLIT)),$(OUT)/online/same-sources)

# What may have a slip in it comes first.
results: $(call uses,$(settings)) $(OUT)/dev/pairs.tsv $(OUT)/$(SPLIT)/pairs.tsv $(online) \
        $(points:%=%/$(SPLIT).json) $(if $(ENCODER),$(points:%=%/$(SPLIT).tau.json) $(leaves:%=%/measures.jsonl))
	@PATH=$$(dirname "$$(realpath "$$(command -v mr-score)")"):$$PATH PYTHONPATH=$(here).. \
	    python3 $(here)report.py $(OUT) $(SPLIT) $(points) $(if $(ENCODER),--order) $(if $(online),--online)
	@cat $(OUT)/$(SPLIT)/results.md
