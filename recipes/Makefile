# The study of Han et al. (WMT 2021), from a corpus to a table and a plot. docs/recipes.md explains the variables.
#
#     make -f recipes/Makefile -j 2 PROFILE=cpu TRAIN="train.en train.ko" DEV=dev.tsv TEST=test.tsv OUT=build/enko
#
# This file only hands the variables to plan.py, which checks them and answers with plain rules. `make -n` shows
# their commands. For a Makefile to copy and change, see one-system.mk.

SHELL = bash
.SHELLFLAGS = -euo pipefail -c
MAKEFLAGS += --no-builtin-rules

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
NEURAL_LAUNCH = $(LAUNCH)
TRAINER =
PRECISION = auto
NO_PIN =
PRETRAINED =
LENGTH =
SIMILARITY =

variables := PROFILE OUT TRAIN DEV TEST ONLINE SWAP SPLIT SHARDS LAUNCH TRAINER PRECISION NO_PIN SYSTEMS KS ONE_MODEL \
    ONE_K FINE_TUNE TEACHER BASELINE REFINER REFINER_CORPUS STUDENT CANDIDATES ADDED REFINE SCORER FILTER ENCODER \
    MEASURED PRETRAINED NEURAL_LAUNCH LENGTH SIMILARITY REPLACED
given := $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name)))
$(foreach name,$(filter-out $(variables) PYTHON OMP_NUM_THREADS,$(given)), \
    $(error no such variable: $(name); one that is for the commands goes before `make`))

# A value on the command line is text: Make must not expand a $(...) in a file's name. Three are shell commands.
$(foreach name,$(filter-out LAUNCH NEURAL_LAUNCH TRAINER OMP_NUM_THREADS,$(given)), \
    $(eval override $(name) := $$(value $(name))))

define newline


endef
quote = $(if $(findstring $(newline),$1),$(error a path or a variable has a line break in it))'$(subst ','\'',$1)'

# If the last word is no file, then the checkout's path has spaces.
makefiles := $(value MAKEFILE_LIST)
this := $(if $(realpath $(lastword $(makefiles))),$(lastword $(makefiles)),$(makefiles))
checkout := $(shell realpath -- "$$(dirname -- $(call quote,$(this)))/..")
$(if $(findstring :,$(checkout)),$(error $(checkout): PATH cannot hold a folder with a colon; move the checkout))
export PATH := $(value PATH):$(checkout)/.venv/bin
export SHARDS LAUNCH NEURAL_LAUNCH

$(eval $(file <$(checkout)/recipes/profiles/$(PROFILE).mk))

# torch's threads wait by spinning, so jobs on this machine share the cores out.
ifeq ($(LAUNCH)$(NEURAL_LAUNCH)$(TRAINER)$(OMP_NUM_THREADS),)
cores := $(shell nproc)
jobs = $(if $(filter -j,$(MAKEFLAGS)),$(cores),$(or $(patsubst -j%,%,$(filter -j%,$(MAKEFLAGS))),1))
export OMP_NUM_THREADS = $(shell echo $$(($(cores) > $(jobs) ? $(cores) / $(jobs) : 1)))
endif

# $(shell) would turn line breaks into spaces, so the rules come with record separators instead.
plan := $(shell PATH=$(call quote,$(PATH)) $(call quote,$(checkout)/recipes/run-python) plan.py \
    $(call quote,$(MAKECMDGOALS)) $(foreach name,$(variables),$(call quote,$(name)=$($(name)))) | tr '\n' '\036')
separator = $(shell printf '\036')
$(if $(filter-out 0,$(.SHELLSTATUS)),$(error $(subst $(separator),,$(or $(plan),recipes/plan.py could not run))))
$(eval $(subst $(separator),$(newline),$(plan)))
