# From a system's name, such as optimal-2+nat, to the folders of its corpora, models and results.

distinct = $(if $1,$(firstword $1) $(call distinct,$(filter-out $(firstword $1),$1)))
root := $(OUT)/train
systems := $(call distinct,offline $(SYSTEMS))

parts = $(subst +, ,$1)
field = $(word $2,$(subst -, ,$1))
fields_after = $(wordlist 2,9,$(subst -, ,$1))
option = $(call field,$(filter $2-%,$(call parts,$1)),2)

# The folders that a part of a name stands for: $1 is the part, $2 the k and $3 the prefix.
cap = $(CANDIDATES:%=/cap-%)
refine = /refined-$(if $1,$1,both)$2/scored/kept$(if $1,,$(patsubst %,-%,$(filter-out both,$3)))
distil.path = $(cap)/distil
pseudo.path = $(cap)/pseudo-$(or $(call field,$1,2),$2)/scored/kept
align.path = /$1$(cap)
fixed.path = /fixed-$(or $(call field,$1,2),$2)$(cap)
optimal.path = /optimal-$(or $(call field,$1,2),$2)$(cap)
nat.path = $(call refine,$(call field,$1,2),,$3)
at.path = $(call refine,$(call field,$1,3),-$(call field,$1,2)-$2,$3)

# Each takes a system, a k and a prefix.
corpus = $(root)$(subst $(space),,$(foreach part,$(call parts,$1),$(call \
    $(call field,$(part),1).path,$(part),$(if $(ONE_MODEL),$(ONE_K),$2),$3)))
mixing = /mix-$(or $(call option,$1,mix),$(ADDED))
model = $(corpus)$(if $(filter $(root),$(corpus)),,$(mixing))/model-$(if \
    $(filter inf,$2),inf,$(or $(ONE_MODEL),$2))-$(or $(call option,$1,seed),1)

# A system that names no prefix has three models to choose from.
for_prefixes = $(strip $(call distinct,$(foreach prefix,fixed free both,$(call $1,$2,$3,$(prefix)))))
dev_scores_of = $(if $(word 2,$1),$(addsuffix /$2.bleu,$1))

ks_of = $(if $(filter full,$(call parts,$1)),inf,$(KS))
points_of = $(addprefix $(OUT)/systems/$1/,$(ks_of))
for_points = $(foreach s,$(systems),$(foreach n,$(call ks_of,$s),$(call $1,$s,$n)))
corpora_of = $(call for_prefixes,corpus,$1,$2)
models_of = $(call for_prefixes,model,$1,$2)
scores_of = $(call dev_scores_of,$(models_of),$2)
parent = $(patsubst %/,%,$(dir $1))
lineage = $(foreach folder,$(filter $(root)/%,$1),$(folder) $(call lineage,$(call parent,$(folder))))

points := $(foreach s,$(systems),$(call points_of,$s))
models := $(sort $(call for_points,models_of))
dev_scores := $(sort $(call for_points,scores_of))
leaves := $(sort $(call for_points,corpora_of))
corpora := $(sort $(call lineage,$(call parent,$(models)) $(REFINER_CORPUS:%=$(root)/%)))

# Within a rule, from its stem.
stage = $(call field,$(notdir $*),1)
argument = $(word $1,$(call fields_after,$(notdir $*)))
k = $(notdir $*)
rivals = $(call models_of,$(notdir $(call parent,$*)),$(k))
