# For tens of thousands of pairs on a laptop: small models, each fine-tuned from one baseline and serving every k.
SYSTEMS = full distil align+nat optimal+nat-fixed align optimal fixed+nat-fixed align+at-0.25-fixed pseudo
KS = 4 6 8
ONE_MODEL = 4,6,8
ONE_K = 4
FINE_TUNE = yes
TEACHER = --size small --steps 1400 --validate-every 700
BASELINE = --lr 0.004 --steps 600 --validate-every 600
REFINER = --steps 900 --validate-every 900
REFINER_CORPUS =
STUDENT = --dropout 0.1 --steps 300 --validate-every 300
CANDIDATES = 20000
ADDED = 1
SCORER = --model sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
FILTER =
ENCODER = sentence-transformers/LaBSE
MEASURED = 1000
