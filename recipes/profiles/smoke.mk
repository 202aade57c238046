# Every stage once, in minutes. Its models are too small for their scores to mean anything.
SYSTEMS = full pseudo phrase+mix-replace align+nat distil+fixed+at-0.25-fixed
KS = 4 8
ONE_MODEL = 4,8
ONE_K = 4
FINE_TUNE = yes
TEACHER = --size tiny --steps 400 --validate-every 400
BASELINE = --steps 100 --validate-every 100
REFINER = --steps 100 --validate-every 100
REFINER_CORPUS =
STUDENT = --steps 30 --validate-every 30
CANDIDATES = 100
ADDED = all
REFINE =
SCORER = --model distilbert-base-multilingual-cased --layer 2
FILTER =
ENCODER = distilbert/distilbert-base-multilingual-cased --layers 2
MEASURED = 40
