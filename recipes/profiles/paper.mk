# The paper's sizes, steps and batches, for GPUs: a model for each system and k, trained from the start.
SYSTEMS = full distil pseudo fixed+nat-both align+nat align+at-0.25 align+at-0.5 align optimal+nat
KS = 4 6 8 10 12
ONE_MODEL =
ONE_K =
FINE_TUNE = no
TEACHER = --unit piece --size big --vocab-size 32000 --patience 60 --steps 300000 --batch-tokens 65536
BASELINE = --unit piece
REFINER = --size base --noise fairseq --portable --patience 60 --steps 300000 --batch-tokens 65536
REFINER_CORPUS = distil
STUDENT = --unit piece --size base --patience 60 --steps 300000 --batch-tokens 12288
CANDIDATES =
ADDED = all
REFINE = --allow-content-changes
SCORER = --model bert-base-multilingual-cased
FILTER = --allow-repeats --allow-content-changes --mean-of-all --min-fluency 0 --all-variants
ENCODER = sentence-transformers/LaBSE
MEASURED = 10000
