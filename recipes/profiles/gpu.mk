# For hundreds of thousands of pairs on one GPU: the plan of cpu.mk, with larger batches.
$(eval $(file <$(checkout)/recipes/profiles/cpu.mk))
TEACHER = --batch-tokens 16384 --steps 6000 --validate-every 6000
BASELINE = --batch-tokens 16384 --lr 0.003 --steps 2000 --validate-every 2000
REFINER = --batch-tokens 8192 --steps 1000 --validate-every 1000
STUDENT = --batch-tokens 16384 --dropout 0.1 --steps 700 --validate-every 700
CANDIDATES = 200000
