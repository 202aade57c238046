# A slip in a variable is refused now, not after days of training and not by a wrong table.

comma := ,
space := $() $()
commas = $(subst $(space),$(comma),$(strip $1))
quote = '$(subst ','\'',$1)'

matches = $(shell grep -Eqx $(call quote,$1) <<<$(call quote,$(strip $2)) && echo yes || true)
expect = $(if $(call matches,$2,$($1)),,$(error $1=$($1): give $3))
whole := [1-9][0-9]*
number := [0-9]*\.?[0-9]+

variables := PROFILE OUT TRAIN DEV TEST ONLINE SWAP SPLIT SHARDS LAUNCH TRAINER PRECISION SYSTEMS KS ONE_MODEL ONE_K \
    FINE_TUNE TEACHER BASELINE REFINER REFINER_CORPUS STUDENT CANDIDATES ADDED SCORER FILTER ENCODER MEASURED \
    PYTHON OMP_NUM_THREADS
$(foreach name,$(filter-out $(variables),$(.VARIABLES)),$(if $(filter command,$(origin $(name))), \
    $(error no such variable: $(name); one that is for the commands goes before `make`)))

$(call expect,OUT,[^ %:]+,a folder without spaces)
override OUT := $(shell realpath -m --relative-to=. -- $(OUT))
$(call expect,OUT,[^ %:]*[^ %:.],a folder of its own$(comma) without spaces)
$(call expect,SPLIT,dev|test,dev or test)
$(call expect,PRECISION,auto|float32|bfloat16,auto$(comma) float32 or bfloat16)
$(call expect,KS,$(whole)( $(whole))*,whole numbers between spaces)
$(call expect,ADDED,all|$(number),a number like 0.5$(comma) or all)
$(foreach name,CANDIDATES MEASURED,$(call expect,$(name),($(whole))?,digits alone$(comma) or nothing for all))
$(foreach name,SWAP FINE_TUNE,$(call expect,$(name),(yes|no)?,yes or no))
$(call expect,REFINER_CORPUS,(distil)?,distil$(comma) or nothing for the original)
override SWAP := $(filter yes,$(SWAP))
override FINE_TUNE := $(filter yes,$(FINE_TUNE))
ifneq ($(ONE_MODEL),)
$(call expect,ONE_MODEL,$(whole)($(comma)$(whole))*,whole numbers between commas)
$(call expect,ONE_K,$(whole),the k that the corpora are made for)
$(if $(filter-out $(subst $(comma), ,$(ONE_MODEL)),$(KS)),$(error ONE_MODEL=$(ONE_MODEL) must have each of KS=$(KS)))
endif

prefix := (-fixed|-free|-both)?
reordered := (distil\+)?(align|fixed|optimal)(-$(whole))?(\+(nat|at-(0?\.[0-9]+|1))$(prefix))?
added := (distil|pseudo(-$(whole))?|$(reordered))(\+mix-(all|$(number)))?
$(foreach system,$(SYSTEMS),$(if $(call matches,(offline|full|$(added))(\+seed-([2-9]|[1-9][0-9]+))?,$(system)),, \
    $(error SYSTEMS: no such system: $(system); docs/recipes.md has the parts, in their order)))

inputs := TRAIN DEV $(if $(filter test,$(SPLIT)),TEST $(if $(ONLINE),ONLINE))
$(foreach name,$(inputs), \
    $(if $(filter 1 2,$(words $($(name)))),,$(error $(name) must name one file of pairs, or a source and a target file)) \
    $(foreach path,$($(name)),$(if $(wildcard $(path)),,$(error $(name): there is no file $(path); a name cannot have spaces))))
