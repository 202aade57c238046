# For hundreds of thousands of pairs on one GPU: the plan of cpu.mk, with larger batches.
SYSTEMS = offline+seed-2 offline+seed-3 teacher distil align+paper phrase+mix-replace \
    phrase+nat-fixed+mix-replace phrase+nat-fixed+mix-replace+seed-2 phrase+nat-fixed+mix-replace+seed-3
KS = 3 5 7
ONE_MODEL = 3,5,7
ONE_K = 4
FINE_TUNE = yes
TEACHER = --batch-tokens 16384 --steps 6000 --validate-every 6000
BASELINE = --batch-tokens 16384 --lr 0.003 --steps 2000 --validate-every 2000
REFINER = --batch-tokens 8192 --steps 1000 --validate-every 1000
REFINER_CORPUS =
STUDENT = --batch-tokens 16384 --dropout 0.1 --steps 700 --validate-every 700
CANDIDATES = 200000
ADDED = 1
REFINE =
SCORER =
FILTER =
ENCODER = sentence-transformers/LaBSE
MEASURED = 1000
LENGTH = 1
SIMILARITY = sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
