# OUT records the settings that its files were made with. A run with others is refused: going on would report old
# results under new settings, and starting again unasked could cost weeks.

settings := TRAIN DEV TEST ONLINE SWAP TEACHER BASELINE REFINER REFINER_CORPUS STUDENT FINE_TUNE ONE_MODEL ONE_K KS \
    CANDIDATES ADDED SCORER FILTER ENCODER MEASURED
uses = $(addprefix $(OUT)/settings/,$1)

$(if $(filter-out 1,$(words $(OUT))),$(error OUT must be one path without spaces))
$(if $(filter dev test,$(SPLIT)),,$(error SPLIT must be dev or test))
$(foreach name,TRAIN DEV TEST $(if $(ONLINE),ONLINE), \
    $(if $(filter 1 2,$(words $($(name)))),,$(error $(name) must name one file of pairs, or a source and a target file)) \
    $(foreach path,$($(name)),$(if $(wildcard $(path)),,$(error $(name): there is no file $(path); a name cannot have spaces))))

recorded = $(strip $(file <$(call uses,$1)))
differs = $(and $(wildcard $(uses)),$(strip $($1)),$(subst |$(recorded)|,,|$(strip $($1))|))
emptied = $(if $(strip $($1)),,$(if $(filter ONLINE ENCODER,$1),,$(recorded)))
$(foreach name,$(settings),$(if $(call differs,$(name))$(call emptied,$(name)), \
    $(error $(OUT) was made with $(name)="$(call recorded,$(name))". Give that, or another OUT; \
    or, to redo what depends on it: rm $(call uses,$(name)))))

$(call uses,$(settings)): $(OUT)/settings/%:
	@mkdir -p $(@D)
	@printf '%s\n' $(call quote,$($*)) $(save)
