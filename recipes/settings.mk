# OUT records the inputs and settings that its files were made with. A run with others is refused: going on would
# report old results under new settings, and starting again unasked could cost weeks.

settings := $(inputs) SWAP TEACHER BASELINE REFINER REFINER_CORPUS STUDENT FINE_TUNE ONE_MODEL ONE_K KS CANDIDATES \
    ADDED PRECISION SCORER FILTER MEASURED $(if $(ENCODER),ENCODER)
uses = $(addprefix $(OUT)/settings/,$1)

# Make alone would miss an input that is replaced by an older file.
current = $(strip $(if $(filter $1,$(inputs)),$(shell stat --dereference --format '%s bytes from %Y' -- $($1)),$($1)))
recorded = $(strip $(file <$(uses)))
differs = $(and $(wildcard $(uses)),$(subst |$(recorded)|,,|$(current)|))
$(foreach name,$(settings),$(if $(call differs,$(name)), \
    $(error $(OUT) was made with another $(name), "$(call recorded,$(name))". Give that, or another OUT; \
    or, to redo what depends on it: rm $(call uses,$(name)))))

# A setting is tried before it is recorded, which also downloads the encoders.
TEACHER.try = mr-nmt-train $(TEACHER) --help
BASELINE.try = mr-waitk-train $(BASELINE) --help
STUDENT.try = mr-waitk-train $(STUDENT) --help
REFINER.try = mr-nat-train $(REFINER) --help
FILTER.try = mr-filter-bertscore $(FILTER) --help
SCORER.try = $(if $(filter %/scored,$(corpora)),mr-filter-bertscore $(SCORER) <<<$$'a\tb\t\tmr:ref=c')
ENCODER.try = mr-align --encoder $(ENCODER) </dev/null

$(call uses,$(settings)): $(OUT)/settings/%:
	$(if $($*.try),$($*.try) >/dev/null)
	@mkdir -p $(@D)
	@printf '%s\n' $(call quote,$(call current,$*)) $(save)
